// Recognising the element-wise nodes that an epilogue can apply. See ops/epilogue/epilogue.h for the attributes.
#pragma once

#include "runtime/passes/rewrite/match.h"

// The ops of an activation so far, in order.
typedef struct weft_stages {
  size_t count;
  const weft_op_def_t *ops[WEFT_MAX_STAGES];
  double operands[WEFT_MAX_STAGES][2];
  bool is_self_gated;
} weft_stages_t;

// Peels an activation off the end of `node`, and gives its argument, which nothing else uses. NULL if there is none.
const weft_ir_value_t *weft_match_activation(const weft_rewrite_t *rewrite, const weft_ir_node_t *node,
                                             weft_stages_t *out_stages);

// `attributes` with those of the activation. NULL when out of memory.
const weft_attribute_t *weft_stages_describe(weft_pool_t *pool, const weft_stages_t *stages,
                                             const weft_attribute_t *attributes);

// Two products, or two convolutions, apply the same activation or none.
bool weft_activations_agree(const weft_ir_node_t *a, const weft_ir_node_t *b);
