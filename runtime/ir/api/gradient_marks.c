// What a graph remembers about gradients: which value is whose, and which are to get none.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/ir/build/backward.h"
#include "weft/gradient.h"

// The metadata of the node that gives a value's whole gradient: this and the output's index, to the value's id.
static const char MARK[] = "gradient-of.";

void weft_mark_gradient(weft_graph_t *graph, weft_value_t value, weft_value_t gradient) {
  const weft_ir_value_t *found = weft_graph_value(graph, gradient);
  if (!found) return;
  char key[32];
  char id[16];
  snprintf(key, sizeof key, "%s%u", MARK, gradient - found->producer->outputs[0]->id);
  snprintf(id, sizeof id, "%u", value);
  weft_node_set_metadata(graph, found->producer->id, key, id);
}

// Marks come from files too, so one that names nothing is passed over.
weft_value_t *weft_find_gradients(const weft_graph_t *graph, weft_pool_t *pool) {
  weft_value_t *gradients = WEFT_NEW(pool, weft_value_t, graph->values.count + 1);
  for (size_t n = 0; gradients && n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    const weft_notes_t *notes = weft_notes_read(node);
    for (size_t i = 0; i < notes->metadata_keys.count; i++) {
      if (strncmp(notes->metadata_keys.items[i], MARK, strlen(MARK)) != 0) continue;
      unsigned long output = strtoul(notes->metadata_keys.items[i] + strlen(MARK), NULL, 10);
      unsigned long value = strtoul(notes->metadata_values.items[i], NULL, 10);
      if (output < node->output_count && value && value <= graph->values.count)
        gradients[value] = node->outputs[output]->id;
    }
  }
  return gradients;
}

weft_value_t weft_value_gradient(const weft_graph_t *graph, weft_value_t value) {
  if (!weft_graph_value(graph, value)) return WEFT_NONE;
  weft_pool_t pool = {.context = graph->pool.context};
  const weft_value_t *gradients = weft_find_gradients(graph, &pool);
  weft_value_t gradient = gradients ? gradients[value] : WEFT_NONE;
  weft_pool_clear(&pool);
  return gradient;
}

void weft_value_set_frozen(weft_graph_t *graph, weft_value_t value, bool is_frozen) {
  weft_ir_value_t *found = weft_graph_value(graph, value);
  if (found) found->is_frozen = is_frozen;
}

bool weft_value_is_frozen(const weft_graph_t *graph, weft_value_t value) {
  const weft_ir_value_t *found = weft_graph_value(graph, value);
  return found && found->is_frozen;
}
