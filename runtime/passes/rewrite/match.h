// Looking back from the node in hand for a pattern in the source graph.
#pragma once

#include "runtime/passes/rewrite/rewrite.h"

// The two may become one step.
bool weft_may_fuse(const weft_ir_node_t *a, const weft_ir_node_t *b);

// The producer of `value` if it is a node of `op`, or of any op for NULL, that may fuse with the node in hand.
const weft_ir_node_t *weft_match(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, const weft_op_def_t *op);

// The same, if nothing else uses the value: not even as an output.
const weft_ir_node_t *weft_match_sole(const weft_rewrite_t *rewrite, const weft_ir_value_t *value,
                                      const weft_op_def_t *op);

// What `value` reshapes, or else `value`.
const weft_ir_value_t *weft_before_reshape(const weft_rewrite_t *rewrite, const weft_ir_value_t *value);

// `value` is a literal that equals `number` to the precision with which a model would spell it.
bool weft_match_number(const weft_ir_value_t *value, double number);

// If one input of a binary node, which may be NULL, is a scalar literal: the other input. Else NULL.
const weft_ir_value_t *weft_match_with_number(const weft_ir_node_t *node, double *out_number);

// Peels multiplications and divisions by scalars off a value, and multiplies `*factor` by them.
const weft_ir_value_t *weft_match_scaled(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, double *factor);

// `value` broadcasts to `type` as one number for each position along `axis`.
bool weft_match_along(const weft_ir_value_t *value, const weft_type_t *type, int32_t axis);

// The replacement of such a value, as a vector. NULL for NULL.
weft_ir_value_t *weft_replacement_as_vector(weft_rewrite_t *rewrite, const weft_ir_value_t *value);

// Two numbers agree to the precision with which a model of `dtype` would spell them.
bool weft_numbers_agree(weft_dtype_t dtype, double got, double want);
