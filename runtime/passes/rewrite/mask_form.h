// What an additive attention mask does, where literals alone decide it.
#pragma once

#include "runtime/ir/graph/graph.h"

typedef enum weft_mask_form {
  WEFT_MASK_OTHER = 1,  // Or not known before a launch, or read from a weight.
  WEFT_MASK_ZERO,
  WEFT_MASK_CAUSAL,  // Each row is 0 up to the diagonal, and beyond it -inf or as low as float16 goes.
} weft_mask_form_t;

// A causal mask stands for causal attention only if it is not broadcast along its last two axes.
weft_status_t weft_mask_form(const weft_context_t *context, const weft_ir_value_t *mask, weft_mask_form_t *out_form);
