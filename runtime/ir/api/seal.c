// Copying a valid graph, and declaring the inputs and outputs that the user has not.
#include "runtime/ir/api/seal.h"

#include "runtime/ir/api/boundary.h"
#include "runtime/ir/build/build.h"
#include "runtime/ir/build/region.h"

// A port is named after its value or that value's buffer, unless the name is taken.
static const char *port_name(weft_graph_t *graph, const weft_table_t *taken, weft_value_t id) {
  const char *name = weft_value_name(graph, id);
  if (!name) name = weft_value_name(graph, weft_value_first_version(graph, id));
  if (name && *name && !weft_table_get_string(taken, name)) return name;
  return weft_pool_format(&graph->pool, "%s#%u", name ? name : "", id);
}

static weft_status_t declare_boundary(weft_graph_t *graph, const weft_boundary_t *boundary, weft_pool_t *scratch) {
  const bool *is_uninitialized = weft_find_uninitialized(graph, scratch);
  WEFT_CHECK_MEMORY(is_uninitialized);
  for (size_t i = 0, count = graph->inputs.count ? 0 : boundary->input_count; i < count; i++) {
    weft_value_t id = boundary->inputs[i];
    if (is_uninitialized[id]) weft_graph_declare_input(graph, port_name(graph, &graph->input_names, id), id);
  }
  for (size_t i = 0, count = weft_graph_declares_outputs(graph) ? 0 : boundary->output_count; i < count; i++) {
    weft_value_t id = boundary->outputs[i];
    if (weft_value_memory(graph, id) == WEFT_MEMORY_OWNED)
      weft_graph_output(graph, port_name(graph, &graph->output_names, id), id);
  }
  return weft_graph_report(graph);
}

weft_status_t weft_graph_seal(const weft_graph_t *graph, weft_graph_t **out_graph) {
  *out_graph = NULL;
  WEFT_TRY(weft_graph_validate(graph, NULL, NULL));
  WEFT_TRY(weft_graph_copy(graph, out_graph));
  if (graph->inputs.count && graph->outputs.count) return WEFT_OK;
  weft_pool_t scratch = {.context = graph->pool.context};
  weft_boundary_t boundary;
  weft_status_t status = weft_boundary_find(graph, &scratch, &boundary);
  if (status == WEFT_OK) status = declare_boundary(*out_graph, &boundary, &scratch);
  weft_pool_clear(&scratch);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}

weft_status_t weft_region_seal(const weft_graph_t *graph, weft_graph_t **out_region) {
  WEFT_TRY(weft_graph_seal(graph, out_region));
  weft_region_survey(*out_region);
  return WEFT_OK;
}
