// A region's nodes join a graph as binding would add them: what decides a shape is folded, whatever its size.
#include "ops/region/splice.h"

#include "runtime/ir/build/expand.h"
#include "runtime/ir/build/shape_inputs.h"

enum { MOST_UNROLLED_NODES = 1 << 17 };

weft_status_t weft_count_unrolled(weft_graph_t *graph, size_t nodes) {
  graph->unrolled_nodes += nodes;
  WEFT_REQUIRE(graph->unrolled_nodes <= MOST_UNROLLED_NODES, WEFT_ERROR_UNSUPPORTED,
               "the loops unroll to more than %d nodes", MOST_UNROLLED_NODES);
  return WEFT_OK;
}

weft_status_t weft_splice_start(weft_graph_t *graph, const weft_graph_t *region, weft_splice_t *out_splice) {
  *out_splice = (weft_splice_t){graph, region, weft_find_shape_deciders(region, &graph->pool),
                                WEFT_NEW(&graph->pool, weft_ir_value_t *, region->values.count + 1)};
  return out_splice->decides && out_splice->twins ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_ir_value_t *twin_of(weft_splice_t *splice, const weft_ir_value_t *value) {
  if (!value) return NULL;
  weft_ir_value_t **twin = &splice->twins[value->id];
  if (*twin) return *twin;
  weft_ir_value_t shared = *value;
  if (value->kind == WEFT_VALUE_WEIGHT && splice->decides[value->id]) shared.kind = WEFT_VALUE_LITERAL;
  if (shared.kind == WEFT_VALUE_LITERAL && !weft_blob_data(value->blob))
    return weft_graph_record(splice->graph, WEFT_ERROR_MEMORY, NULL);
  return *twin = weft_build_shared(splice->graph, &shared);
}

static weft_status_t add_node(weft_splice_t *splice, const weft_ir_node_t *node) {
  weft_graph_t *graph = splice->graph;
  weft_ir_node_t model = *node;
  WEFT_CHECK_MEMORY(model.inputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, node->input_count));
  for (uint32_t i = 0; i < node->input_count; i++) model.inputs[i] = twin_of(splice, node->inputs[i]);
  weft_intercept_t *outer = graph->intercept;
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (splice->decides[node->outputs[i]->id]) graph->intercept = weft_expand_and_fold_all;
  }
  weft_build_node(graph, &model, &splice->twins[node->output_count ? node->outputs[0]->id : 0]);
  graph->intercept = outer;
  return weft_graph_status(graph);
}

weft_status_t weft_splice_add(weft_splice_t *splice, weft_ir_value_t *const *inputs, weft_ir_value_t **out_values) {
  const weft_graph_t *region = splice->region;
  for (size_t i = 0; i < region->inputs.count; i++) splice->twins[region->inputs.items[i].value->id] = inputs[i];
  for (size_t n = 0; n < region->nodes.count; n++) WEFT_TRY(add_node(splice, region->nodes.items[n]));
  for (size_t i = 0; i < region->outputs.count; i++) out_values[i] = twin_of(splice, region->outputs.items[i].value);
  return weft_graph_status(splice->graph);
}
