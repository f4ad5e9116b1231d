// Computing hinted nodes again for the backward pass. A copy reads its inputs through views that wait for a gradient,
// so it is not merged with the original and does not run early. The copy itself is free to fuse.

#include "runtime/ir/api/edit.h"
#include "runtime/passes/autodiff/gradient.h"
#include "weft/ops.h"

static bool is_recomputed(const weft_ir_node_t *node) {
  return node && (weft_notes_read(node)->hints & WEFT_HINT_RECOMPUTE) && !node->outputs[0]->constant &&
         !(node->op->traits & (WEFT_OP_STRUCTURED | WEFT_OP_EFFECT));
}

static weft_node_t add_view(weft_graph_t *graph, weft_value_t value) {
  return weft_value_producer(graph, weft_unary(graph, "identity", value));
}

// It follows all the backward work so far. Otherwise other lanes could lag behind, and hold on to every earlier copy.
static weft_node_t add_gate(weft_reversal_t *reversal, weft_value_t trigger) {
  weft_graph_t *graph = reversal->graph;
  weft_node_t first = (weft_node_t)graph->nodes.count + 1;
  while (reversal->side_results.count) add_view(graph, reversal->side_results.items[--reversal->side_results.count]);
  weft_node_t gate = add_view(graph, trigger);
  for (weft_node_t view = first; gate != WEFT_INVALID && view < gate; view++) weft_graph_add_edge(graph, view, gate);
  return gate;
}

static weft_value_t delayed(weft_reversal_t *reversal, weft_value_t value, weft_value_t trigger) {
  weft_graph_t *graph = reversal->graph;
  if (!reversal->gate) reversal->gate = add_gate(reversal, trigger);
  if (reversal->delayed_by[value] != reversal->gate) {
    reversal->delayed_by[value] = reversal->gate;
    reversal->delayed[value] = weft_unary(graph, "identity", value);
    weft_graph_add_edge(graph, reversal->gate, weft_value_producer(graph, reversal->delayed[value]));
  }
  return reversal->delayed[value];
}

// What a copy of `node`, or its backward step, reads. Copies that it needs have been made.
static void redirect(weft_reversal_t *reversal, const weft_ir_node_t *node, weft_value_t trigger,
                     weft_value_t *inputs) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    inputs[i] = input ? input->id : WEFT_NONE;
    if (!weft_input_is_read(node, i) || input->constant) continue;
    if (reversal->recomputed[input->id]) {
      inputs[i] = reversal->recomputed[input->id];
    } else if (is_recomputed(node)) {
      // The backward step of a node that has a copy reads what the copy does, so the two merge.
      bool has_copy = reversal->recomputed[node->outputs[0]->id];
      inputs[i] = has_copy ? reversal->delayed[input->id] : delayed(reversal, input->id, trigger);
    }
  }
}

static weft_status_t copy_node(weft_reversal_t *reversal, const weft_ir_node_t *node, weft_value_t trigger) {
  weft_value_t *inputs = WEFT_NEW(&reversal->pool, weft_value_t, node->input_count);
  WEFT_CHECK_MEMORY(inputs);
  weft_value_t *outputs = &reversal->recomputed[node->outputs[0]->id];
  outputs[0] = WEFT_NONE;
  redirect(reversal, node, trigger, inputs);
  weft_ir_node_t model = {.op = node->op,
                          .attributes = node->attributes,
                          .input_count = node->input_count,
                          .output_count = node->output_count};
  const weft_ir_node_t *copy = weft_edit_add(reversal->graph, model, inputs, outputs);
  if (copy) weft_reversal_name(reversal, copy->id, node, "again");
  return weft_graph_report(reversal->graph);
}

weft_status_t weft_recompute_inputs(weft_reversal_t *reversal, const weft_ir_node_t *node, weft_value_t trigger,
                                    weft_value_t *inputs) {
  WEFT_LIST(const weft_ir_node_t *) needed = {0};
  for (size_t n = 0; n <= needed.count; n++) {
    const weft_ir_node_t *reader = n ? needed.items[n - 1] : node;
    for (uint32_t i = 0; i < reader->input_count; i++) {
      const weft_ir_node_t *producer = weft_input_is_read(reader, i) ? reader->inputs[i]->producer : NULL;
      if (!is_recomputed(producer) || reversal->recomputed[producer->outputs[0]->id]) continue;
      reversal->recomputed[producer->outputs[0]->id] = WEFT_INVALID;  // Listed, but not yet made.
      WEFT_CHECK_MEMORY(WEFT_PUSH(&reversal->pool, needed, producer));
    }
  }
  reversal->gate = WEFT_NONE;
  weft_nodes_sort(needed.items, needed.count);
  for (size_t n = 0; n < needed.count; n++) WEFT_TRY(copy_node(reversal, needed.items[n], trigger));
  redirect(reversal, node, trigger, inputs);
  return WEFT_OK;
}
