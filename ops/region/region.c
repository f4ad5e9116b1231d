// The ops that own regions: child, if and while. Each region gets a plan of its own, which the back end runs.
#include "runtime/ir/build/region.h"

#include "ops/region/splice.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/passes/passes.h"

static bool is_condition(const weft_type_t *type) {
  return type->dtype == WEFT_BOOL && weft_dims_agree(weft_type_count(type), 1);
}

// A loop that changes the types it carries may still be copied turn by turn. Its own types are then left unknown.
static bool may_unroll(const weft_ir_node_t *node) {
  return node->op == &weft_op_while && node->inputs[0]->kind == WEFT_VALUE_LITERAL &&
         !node->regions[0]->contents.does_more_than_compute;
}

// A loop's body gives a condition and then what it carries; a second branch gives what the first does.
static weft_status_t take_types(const weft_ir_node_t *node, int index, const weft_graph_t *bound) {
  bool loops = node->op == &weft_op_while;
  WEFT_EXPECT(!loops || is_condition(&bound->outputs.items->value->type), "the body's first output is %s, not one bool",
              WEFT_SHOW(NULL, &bound->outputs.items->value->type));
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *given = &bound->outputs.items[i + loops].value->type;
    const weft_type_t *needed = loops ? &node->inputs[i + 1]->type : &node->outputs[i]->type;
    if (may_unroll(node) && !weft_types_equal(given, needed)) {
      *weft_output_type(node) = WEFT_UNKNOWN_TYPE;
      return WEFT_OK;
    }
    WEFT_EXPECT(
        !(loops || index) || weft_types_equal(given, needed),
        loops ? "the body turns carried value %u from %s to %s" : "output %u is %s in one branch and %s in the other",
        i, WEFT_SHOW(NULL, needed), WEFT_SHOW(NULL, given));
    node->outputs[i]->type = *given;
  }
  return WEFT_OK;
}

static weft_status_t infer_region(const weft_ir_node_t *node, int index, const weft_tensor_t *inputs) {
  WEFT_TRY(weft_signature_check(node->regions[index], inputs));
  weft_graph_t *bound = weft_graph_retain(node->regions[index]);
  weft_status_t status = weft_pass_run(&weft_pass_bind, &(weft_engine_options_t){0}, NULL, inputs, &bound);
  // The graph is the one being built, which rules are otherwise not to change.
  if (status == WEFT_OK) status = weft_count_unrolled((weft_graph_t *)node->graph, bound->unrolled_nodes);
  if (status == WEFT_OK) status = take_types(node, index, bound);
  weft_graph_destroy(bound);
  return status;
}

// A turn may change whatever the body's input leaves open.
static weft_type_t carried_type(const weft_ir_node_t *node, uint32_t index) {
  weft_type_t type = node->inputs[index + 1]->type;
  const weft_type_t *declared = &node->regions[0]->inputs.items[index].value->type;
  if (declared->rank == WEFT_RANK_UNKNOWN) return (weft_type_t){.dtype = type.dtype, .rank = WEFT_RANK_UNKNOWN};
  for (int32_t axis = 0; axis < type.rank; axis++) {
    if (declared->dims[axis] < 0) type.dims[axis] = WEFT_DIM_UNKNOWN;
  }
  return type;
}

// A region is bound to learn its types, which has to wait until the outer graph is.
static weft_status_t region_infer(const weft_ir_node_t *node) {
  uint32_t first = weft_region_first_input(node);
  WEFT_EXPECT(!first || is_condition(&node->inputs[0]->type), "the condition is %s, not one bool",
              WEFT_SHOW_INPUT(node, 0));
  if (!node->graph->intercept) {
    for (uint32_t i = first; i < node->input_count; i++) {
      WEFT_TRY(weft_signature_check_open(node->regions[0], i - first, node->graph, &node->inputs[i]->type));
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
      const weft_type_t *type = &node->regions[0]->outputs.items[i].value->type;
      bool is_agreed = !node->regions[1] || weft_types_equal(type, &node->regions[1]->outputs.items[i].value->type);
      if (node->op == &weft_op_while) node->outputs[i]->type = carried_type(node, i);
      if (node->op != &weft_op_while && is_agreed && weft_type_is_static(type)) node->outputs[i]->type = *type;
    }
    return WEFT_OK;
  }
  if (weft_region_dissolves(node)) return WEFT_OK;
  weft_pool_t pool = {.context = node->graph->pool.context};
  const weft_tensor_t *inputs = weft_region_inputs(node, &pool);
  weft_status_t status = inputs ? WEFT_OK : WEFT_ERROR_MEMORY;
  for (int i = 0; status == WEFT_OK && i < WEFT_MAX_REGIONS && node->regions[i]; i++)
    status = infer_region(node, i, inputs);
  weft_pool_clear(&pool);
  return status;
}

// Only for a condition that is known: see weft_region_dissolves().
static weft_status_t if_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  double condition = 0;
  weft_literal_scalar(node->inputs[0], &condition);
  const weft_graph_t *chosen = node->regions[condition == 0];
  if (!chosen) return WEFT_OK;
  weft_splice_t splice;
  WEFT_TRY(weft_splice_start(graph, chosen, &splice));
  return weft_splice_add(&splice, node->inputs + 1, out_values);
}

// `loop` updates the condition and the carried values in place; layout copies those that are needed elsewhere.
static weft_status_t while_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  if (weft_region_dissolves(node)) {
    for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = node->inputs[i + 1];
    return WEFT_OK;
  }
  if (node->output_count && !weft_type_is_ranked(weft_output_type(node))) {
    weft_ir_node_t unroll = {.op = &weft_op_unroll,
                             .attributes = WEFT_ATTRIBUTES(WEFT_INT("carried", node->output_count)),
                             .inputs = node->inputs,
                             .input_count = node->input_count,
                             .output_count = node->output_count,
                             .regions = {node->regions[0]}};
    weft_build_node(graph, &unroll, out_values);
    return WEFT_OK;
  }
  weft_ir_node_t loop = {.op = &weft_op_loop,
                         .input_count = node->input_count,
                         .output_count = node->output_count + 1,
                         .regions = {node->regions[0]}};
  weft_use_t *uses = WEFT_NEW(&graph->pool, weft_use_t, loop.input_count);
  weft_ir_value_t **outputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, loop.output_count);
  WEFT_CHECK_MEMORY(
      uses && outputs &&
      (loop.inputs = weft_pool_copy(&graph->pool, node->inputs, loop.input_count, sizeof(weft_ir_value_t *))));
  for (uint32_t i = 0; i < loop.output_count; i++) {
    uses[i] = WEFT_USE_UPDATE;
    // The application's own memory is the one kind that layout never copies.
    if (loop.inputs[i]->memory != WEFT_MEMORY_OWNED) loop.inputs[i] = WEFT_BUILD(graph, copy, loop.inputs[i]);
  }
  loop.uses = uses;
  weft_build_node(graph, &loop, outputs);
  for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = outputs[i + 1];
  return WEFT_OK;
}

#define REGION_OP(op, more_traits, conditions, ...)                                                     \
  const weft_op_def_t weft_op_##op = {.name = #op,                                                      \
                                      .traits = WEFT_OP_STRUCTURED | WEFT_OP_AT_LAUNCH | (more_traits), \
                                      .required_inputs = (conditions),                                  \
                                      .optional_inputs = WEFT_MANY,                                     \
                                      .extra_outputs = WEFT_MANY,                                       \
                                      __VA_ARGS__};

REGION_OP(child, 0, 0, .infer = region_infer)
REGION_OP(if, WEFT_OP_CONDITIONAL, 1, .infer = region_infer, .expand = if_expand)
REGION_OP(while, WEFT_OP_CONDITIONAL | WEFT_OP_COMPOSITE, 1, .infer = region_infer, .expand = while_expand)
REGION_OP(loop, WEFT_OP_CONDITIONAL | WEFT_OP_INTERNAL, 1, .infer = NULL)
