// Gives the inputs their sizes. As each node is added again, composites expand and shape arithmetic folds.
#include "runtime/ir/build/expand.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/build/shape_inputs.h"
#include "runtime/ir/graph/dependencies.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/passes/passes.h"

typedef struct state {
  const bool *decides;
  const int64_t *sizes;  // Of the symbols.
} state_t;

// An input that decides a shape is read now, as a literal. So is a region's scalar that is one outside, which lets the
// conditions within fold.
static weft_status_t bind_input(weft_rewrite_t *rewrite, size_t index) {
  const weft_port_t *port = &rewrite->source->inputs.items[index];
  const weft_tensor_t *given = &rewrite->inputs[index];
  bool is_literal = weft_graph_is_region(rewrite->source) && given->data && !port->value->consumer &&
                    weft_type_count(&given->type) == 1;
  if (!is_literal && !((state_t *)rewrite->state)->decides[port->value->id]) return WEFT_OK;
  WEFT_REQUIRE(given->data || !weft_type_count(&given->type), WEFT_ERROR_ARGUMENT,
               "input \"%s\" decides a shape, so its data is needed", port->name ? port->name : "");
  rewrite->replacements[port->value->id] = weft_build_literal(rewrite->graph, &given->type, given->data);
  return WEFT_OK;
}

static weft_status_t bind_value(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const state_t *state = rewrite->state;
  weft_ir_value_t **replacement = &rewrite->replacements[value->id];
  if (value->kind == WEFT_VALUE_WEIGHT && state->decides[value->id]) {
    WEFT_CHECK_MEMORY(weft_blob_data(value->blob));
    *replacement = weft_build_constant(rewrite->graph, WEFT_VALUE_LITERAL, &value->type, weft_blob_retain(value->blob));
  }
  if (value->kind != WEFT_VALUE_BUFFER) return WEFT_OK;
  weft_type_t type = value->type;
  weft_dims_resolve(state->sizes, type.dims, WEFT_MAX(type.rank, 0));
  WEFT_EXPECT(weft_type_is_static(&type), "buffer %s: the inputs do not give %s a size in range",
              weft_value_label(value).text, WEFT_SHOW(rewrite->source, &value->type));
  *replacement = weft_build_buffer(rewrite->graph, NULL, &type, WEFT_MEMORY_OWNED, NULL);
  return WEFT_OK;
}

static weft_status_t bind_analyze(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  state_t *state = rewrite->state = WEFT_NEW(&rewrite->pool, state_t, 1);
  WEFT_CHECK_MEMORY(state &&
                    (state->decides = weft_find_deciders_among(source, rewrite->liveness.is_live, &rewrite->pool)));
  WEFT_CHECK_MEMORY(state->sizes = weft_signature_sizes(source, rewrite->inputs, &rewrite->pool));
  for (size_t i = 0; i < source->inputs.count; i++) WEFT_TRY(bind_input(rewrite, i));
  for (size_t i = 0; i < source->values.count; i++) {
    if (rewrite->liveness.usage[i + 1].count) WEFT_TRY(bind_value(rewrite, source->values.items[i]));
  }
  // From here on, each node follows all that it waits for.
  rewrite->keeps_constants_in_place = true;
  weft_dependencies_t dependencies = {0};
  if (weft_has_backward_edge(source)) WEFT_TRY(weft_dependencies_find(source, &rewrite->pool, &dependencies));
  rewrite->order = dependencies.order;
  return WEFT_OK;
}

static void initialize(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  weft_ir_value_t *replacement = weft_replacement_of(rewrite, value);
  weft_ir_node_t zeroing = {.op = &weft_op_memset,
                            .inputs = &replacement,
                            .input_count = 1,
                            .output_count = 1,
                            .uses = &(weft_use_t){WEFT_USE_WRITE}};
  if (value->kind == WEFT_VALUE_BUFFER) weft_build_node(rewrite->graph, &zeroing, &rewrite->replacements[value->id]);
}

static bool bind_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const state_t *state = rewrite->state;
  if (node->op == &weft_op_init) initialize(rewrite, node->inputs[0]);
  if (node->op == &weft_op_init || node->op == &weft_op_drop) return true;
  rewrite->graph->intercept = weft_expand_and_fold;
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (state->decides[node->outputs[i]->id]) rewrite->graph->intercept = weft_expand_and_fold_all;
  }
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  // Layout saves other values from being overwritten too soon, but an external buffer is always written in place.
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (weft_node_reads_passing_external(node, i)) model.inputs[i] = WEFT_BUILD(rewrite->graph, copy, model.inputs[i]);
  }
  model.attributes = weft_attributes_resolve(node, state->sizes, &rewrite->pool);
  if (!model.attributes) weft_graph_record(rewrite->graph, WEFT_ERROR_MEMORY, NULL);
  if (model.attributes) weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_bind = {.analyze = bind_analyze, .rule = bind_rule, .copies = true};
