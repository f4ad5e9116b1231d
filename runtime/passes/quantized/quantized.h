// The passes for quantised models, in the order in which they run.
#pragma once

#include "runtime/ir/build/coded.h"
#include "runtime/passes/rewrite/match.h"

// Gives each pattern one spelling, as float ops on dequantised values, which the float passes then fuse.
extern const weft_pass_t weft_pass_place_dequantize;

// Quantises activations to the kind of byte that the target multiplies.
extern const weft_pass_t weft_pass_sign_bytes;

// Turns the float ops whose factors are both dequantised bytes into integer products. It follows the epilogues.
extern const weft_pass_t weft_pass_fuse_integers;

// Has the float products that are left read their dequantised weights as matrices in blocks.
extern const weft_pass_t weft_pass_adopt_blocks;

// Expands the quantised ops that no pattern has taken.
extern const weft_pass_t weft_pass_spell_quantized;

// The type of an integer product's a: i8 or u8.
weft_dtype_t weft_multiplied_byte(const weft_target_t *target);

// Bytes of either kind as those of `dtype`, which are 128 apart from the other kind's.
weft_ir_value_t *weft_build_bytes(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype);

// The same for the zero point of bytes of the type `own`. NULL stands for 0.
weft_ir_value_t *weft_build_zero_point(weft_graph_t *graph, weft_ir_value_t *zero, weft_dtype_t own,
                                       weft_dtype_t dtype);

// It is one of the nodes that weft_build_bytes() looks back through.
bool weft_node_may_shift_bytes(const weft_ir_node_t *node);
