// Runs the float32 products, convolutions and attention of a graph in a 16-bit type.
//
// Only what those read and write is stored narrow. Everything else still computes in float32, between casts that later
// fuse into it, so sums, norms, masks and positions keep their range and precision. So do states.
#include "runtime/passes/lower/range_survey.h"
#include "runtime/passes/passes.h"

typedef struct forms {
  weft_dtype_t wanted;       // By a user that runs narrow.
  bool is_wanted_otherwise;  // By one with another precision of its own.
  weft_ir_value_t *narrow, *mask;
} forms_t;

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

// Float32 if the node itself has no wish for its inputs.
static weft_dtype_t wanted_dtype(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (uses_tensor_cores(node)) {
    weft_dtype_t dtype = weft_working_dtype(rewrite->options, node);
    return dtype == WEFT_BF16 && weft_target_forgoes_bf16(rewrite->target) ? WEFT_F32 : dtype;
  }
  if (!(node->op->traits & WEFT_OP_MOVES)) return WEFT_F32;
  const forms_t *forms = forms_of(rewrite, node->outputs[0]);
  return forms->wanted && !forms->is_wanted_otherwise ? forms->wanted : WEFT_F32;
}

static weft_status_t precision_analyze(weft_rewrite_t *rewrite) {
  rewrite->is_idle = !rewrite->may_narrow;
  if (rewrite->is_idle) return WEFT_OK;
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, forms_t));
  for (size_t n = rewrite->source->nodes.count; n--;) {
    const weft_ir_node_t *node = rewrite->source->nodes.items[n];
    weft_dtype_t dtype = wanted_dtype(rewrite, node);
    if (!rewrite->liveness.is_live[node->id] || (dtype == WEFT_F32 && !uses_tensor_cores(node))) continue;
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (!is_float_data(node, i) || is_mask(node, i) || weft_usage(rewrite, node->inputs[i])->feeds_state) continue;
      forms_t *forms = forms_of(rewrite, node->inputs[i]);
      if (!forms->wanted && dtype != WEFT_F32) forms->wanted = dtype;
      forms->is_wanted_otherwise |= forms->wanted != dtype;
    }
  }
  return WEFT_OK;
}

// Each user gets a cast of its own, which it can then absorb.
static weft_ir_value_t *widened(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, value), value->type.dtype);
}

static weft_ir_value_t *narrowed(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_dtype_t dtype) {
  forms_t *forms = forms_of(rewrite, value);
  if (!forms->narrow || forms->narrow->type.dtype != dtype)
    forms->narrow = weft_build_cast(rewrite->graph, weft_replacement_of(rewrite, value), dtype);
  return forms->narrow;
}

static weft_ir_value_t *narrowed_mask(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_dtype_t dtype) {
  forms_t *forms = forms_of(rewrite, value);
  if (!forms->mask || forms->mask->type.dtype != dtype) {
    double limit = dtype == WEFT_F16 ? WEFT_LARGEST_HALF : WEFT_LARGEST_BF16_MASK;
    weft_ir_value_t *limited =
        weft_build_with_number(rewrite->graph, &weft_op_saturate, widened(rewrite, value), limit);
    forms->mask = weft_build_cast(rewrite->graph, limited, dtype);
  }
  return forms->mask;
}

// A node that is safe in 16 bits follows its inputs, if they are all stored in the same.
static weft_dtype_t running_dtype(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_dtype_t dtype = wanted_dtype(rewrite, node);
  if (dtype != WEFT_F32 || !(node->op->traits & (WEFT_OP_MOVES | WEFT_OP_FOLLOWS)) ||
      node->lineage.precision == WEFT_PRECISION_FP32)
    return dtype;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!is_float_data(node, i)) continue;
    weft_dtype_t stored = weft_replacement_of(rewrite, node->inputs[i])->type.dtype;
    if (stored == WEFT_F32 || (dtype != WEFT_F32 && dtype != stored)) return WEFT_F32;
    dtype = stored;
  }
  return dtype;
}

// The graph's own cast between float32 and the narrow type is needless where its input is stored narrow. One that gives
// an output stays as a copy, so that a kernel sees the value, and with it any overflow.
static bool replace_idle_cast(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (node->op != &weft_op_cast) return false;
  weft_ir_value_t *stored = weft_replacement_of(rewrite, node->inputs[0]);
  weft_dtype_t result = weft_output_type(node)->dtype;
  if (!weft_dtype_is_half(stored->type.dtype) || (result != WEFT_F32 && result != stored->type.dtype)) return false;
  if (node->inputs[0]->type.dtype != WEFT_F32 && stored->type.dtype != weft_working_dtype(rewrite->options, node))
    return false;
  bool ends_narrow = result == WEFT_F16 && weft_usage(rewrite, node->outputs[0])->is_output;
  return weft_replace(rewrite, node->outputs[0], ends_narrow ? WEFT_BUILD(rewrite->graph, copy, stored) : stored);
}

static bool survey(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  enum { MOST_OPERANDS = 8 };
  if (!uses_tensor_cores(node) || wanted_dtype(rewrite, node) != WEFT_F16 || !is_float_data(node, 0)) return false;
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  weft_rewrite_add(rewrite, node, &model);
  weft_ir_value_t *values[MOST_OPERANDS] = {weft_replacement_of(rewrite, node->outputs[0])};
  uint32_t count = 1;
  for (uint32_t i = 0; i < node->input_count && count < MOST_OPERANDS; i++) {
    if (is_float_data(node, i) && !is_mask(node, i)) values[count++] = model.inputs[i];
  }
  weft_build_range_check(rewrite->graph, rewrite->target->survey, rewrite->target->surveyed_owner, values, count);
  return true;
}

static bool precision_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (rewrite->target->survey) return survey(rewrite, node);
  if (replace_idle_cast(rewrite, node)) return true;
  weft_dtype_t dtype = running_dtype(rewrite, node);
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!node->inputs[i] || node->inputs[i]->type.dtype != WEFT_F32) continue;
    if (dtype == WEFT_F32 || !is_float_data(node, i)) {
      model.inputs[i] = widened(rewrite, node->inputs[i]);
    } else {
      model.inputs[i] = (is_mask(node, i) ? narrowed_mask : narrowed)(rewrite, node->inputs[i], dtype);
    }
  }
  weft_rewrite_add(rewrite, node, &model);
  // A value that one user needs narrow is stored only so, which lets its producer absorb the cast.
  for (uint32_t i = 0; i < node->output_count && !(node->op->traits & WEFT_OP_STRUCTURED); i++) {
    const weft_ir_value_t *output = node->outputs[i];
    const forms_t *forms = forms_of(rewrite, output);
    if (forms->wanted && !forms->is_wanted_otherwise && !output->constant && !weft_usage(rewrite, output)->is_output)
      weft_replace(rewrite, output, narrowed(rewrite, output, forms->wanted));
  }
  return true;
}

const weft_pass_t weft_pass_precision = {
    .concerns = uses_tensor_cores, .analyze = precision_analyze, .rule = precision_rule, .output = widened};

bool weft_graph_narrows_to_fp16(const weft_graph_t *graph, const weft_engine_options_t *options) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    if (weft_working_dtype(options, node) == WEFT_F16 && uses_tensor_cores(node) && is_float_data(node, 0)) return true;
  }
  return false;
}
