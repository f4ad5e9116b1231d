// Runs the float32 products, convolutions and attention of a graph in a 16-bit type.
//
// Only what those read and write is stored narrow. Everything else still computes in float32, between casts that later
// fuse into it, so sums, norms, masks and positions keep their range and precision. So do states.
#include "runtime/passes/passes.h"

typedef struct forms {
  bool is_wanted_narrow;
  weft_ir_value_t *narrow, *mask;
} forms_t;

static weft_dtype_t narrow_dtype(const weft_rewrite_t *rewrite) {
  return rewrite->options->precision == WEFT_PRECISION_BF16 ? WEFT_BF16 : WEFT_F16;
}

static forms_t *forms_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return &((forms_t *)rewrite->state)[value->id];
}

static bool is_float_data(const weft_ir_node_t *node, uint32_t input) {
  return weft_input_is_read(node, input) && node->inputs[input]->type.dtype == WEFT_F32;
}

static bool is_mask(const weft_ir_node_t *node, uint32_t input) {
  return input < 32 && (node->op->mask_inputs & WEFT_BIT(input));
}

// A product that sums nothing gains nothing, and is how rotary angles are made from positions.
static bool uses_tensor_cores(const weft_ir_node_t *node) {
  return (node->op->traits & WEFT_OP_TENSOR_CORE) && !node->outputs[0]->constant &&
         node->op->work(node) > 2 * (double)weft_type_count(weft_output_type(node));
}

static bool wants_narrow_inputs(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  return uses_tensor_cores(node) ||
         ((node->op->traits & WEFT_OP_MOVES) && forms_of(rewrite, node->outputs[0])->is_wanted_narrow);
}

static weft_status_t precision_analyze(weft_rewrite_t *rewrite) {
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, forms_t));
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id] || !wants_narrow_inputs(rewrite, node)) continue;
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (is_float_data(node, i) && !is_mask(node, i) && !weft_usage(rewrite, node->inputs[i])->feeds_state)
        forms_of(rewrite, node->inputs[i])->is_wanted_narrow = true;
    }
  }
  return WEFT_OK;
}

// Each user gets a cast of its own, which it can then absorb.
static weft_ir_value_t *widened(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, value), value->type.dtype);
}

static weft_ir_value_t *narrowed(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  forms_t *forms = forms_of(rewrite, value);
  if (!forms->narrow)
    forms->narrow = weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, value), narrow_dtype(rewrite));
  return forms->narrow;
}

static weft_ir_value_t *narrowed_mask(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  forms_t *forms = forms_of(rewrite, value);
  if (!forms->mask) {
    double limit = narrow_dtype(rewrite) == WEFT_F16 ? 65504 : 0x1p100;
    weft_ir_value_t *limited =
        weft_build_with_number(rewrite->graph, &weft_op_saturate, widened(rewrite, value), limit);
    forms->mask = weft_build_cast(rewrite->graph, limited, narrow_dtype(rewrite));
  }
  return forms->mask;
}

static bool runs_narrow(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (wants_narrow_inputs(rewrite, node)) return true;
  bool follows = node->op->traits & (WEFT_OP_MOVES | WEFT_OP_FOLLOWS);
  for (uint32_t i = 0; follows && i < node->input_count; i++) {
    if (is_float_data(node, i)) follows = weft_replacement_of(rewrite, node->inputs[i])->type.dtype != WEFT_F32;
  }
  return follows;
}

// The graph's own cast between float32 and the narrow type is needless where its input is stored narrow.
static bool is_idle_cast(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (node->op != &weft_op_cast || weft_replacement_of(rewrite, node->inputs[0])->type.dtype != narrow_dtype(rewrite))
    return false;
  return weft_output_type(node)->dtype == WEFT_F32 || weft_output_type(node)->dtype == narrow_dtype(rewrite);
}

static bool precision_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (is_idle_cast(rewrite, node))
    return weft_replace(rewrite, node->outputs[0], weft_replacement_of(rewrite, node->inputs[0]));
  bool is_narrow = runs_narrow(rewrite, node);
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i] || node->inputs[i]->type.dtype != WEFT_F32) continue;
    if (!is_narrow || !is_float_data(node, i)) {
      model.inputs[i] = widened(rewrite, node->inputs[i]);
    } else {
      model.inputs[i] = is_mask(node, i) ? narrowed_mask(rewrite, node->inputs[i]) : narrowed(rewrite, node->inputs[i]);
    }
  }
  weft_rewrite_add(rewrite, node, &model);
  // A value that one user needs narrow is stored only so, which lets its producer absorb the cast.
  for (uint32_t i = 0; i < node->output_count && !(node->op->traits & WEFT_OP_STRUCTURED); i++) {
    const weft_ir_value_t *output = node->outputs[i];
    if (forms_of(rewrite, output)->is_wanted_narrow && !output->constant && !weft_usage(rewrite, output)->is_output) {
      weft_replace(rewrite, output, narrowed(rewrite, output));
    }
  }
  return true;
}

const weft_pass_t weft_pass_precision = {
    .concerns = uses_tensor_cores, .analyze = precision_analyze, .rule = precision_rule, .output = widened};
