// Values of the coded types in a graph. Once the dimensions are bound only a few ops touch them, and never through a
// view with an offset or gaps: a cast becomes `decode` or `encode`, and an op that moves elements goes between the two.
#pragma once

#include "runtime/ir/build/build.h"

// (x - zero point) * scale as the float type "to", with the "axis" and "block_size" of `dequantize`. All but x are
// optional. With the last input, which lists valid indices along axis 0, it gives only those rows. It always runs at
// launch, so that no weight is kept expanded.
extern const weft_op_def_t weft_op_decode;

enum { WEFT_CODED_X, WEFT_CODED_SCALE, WEFT_CODED_ZERO, WEFT_CODED_ROWS };

// Float32 or coded elements as the coded type "to".
extern const weft_op_def_t weft_op_encode;

// What `cast` and `encode` do to a number that a coded float cannot hold, as in ONNX.
#define WEFT_ENCODING_ATTRIBUTES "saturate:int round_mode:string"

// Refuses a node that would compute on a coded type.
weft_status_t weft_coded_check(const weft_ir_node_t *node);

// Spells a cast or a move that has a coded operand. False for any other node.
bool weft_coded_spell(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values);

// As weft_build_cast(), with the encoding that some attributes ask for.
weft_ir_value_t *weft_build_cast_with(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype,
                                      const weft_attribute_t *encoding);

// A copy of a value of any type.
weft_ir_value_t *weft_build_copy(weft_graph_t *graph, weft_ir_value_t *x);
