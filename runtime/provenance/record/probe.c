// Probes: nodes that stream a value to the record just after it is made, so that its memory is then reused as usual.
#include <stdio.h>

#include "runtime/ir/build/build.h"
#include "runtime/provenance/record/recorder.h"

static weft_status_t stream_piece(weft_recorder_t *recorder, weft_recorded_t *value, const void *data, size_t most) {
  size_t left = weft_type_bytes(&value->probe.type) - recorder->streamed_bytes;
  size_t bytes = WEFT_MIN(left, most);
  if (!recorder->stream) WEFT_TRY(weft_stream_begin(recorder->sink, &value->probe.type, &recorder->stream));
  if (bytes) WEFT_TRY(weft_stream_append(recorder->stream, data, bytes));
  recorder->streamed_bytes += bytes;
  if (bytes < left) return WEFT_OK;
  weft_stream_writer_t *stream = recorder->stream;
  recorder->stream = NULL;
  recorder->streamed_bytes = 0;
  return weft_stream_end(stream, &value->cid);
}

static void take_piece(weft_probe_t *probe, const void *data, size_t most) {
  weft_recorded_t *value = (weft_recorded_t *)probe;
  weft_recorder_t *recorder = value->recorder;
  if (!recorder->is_listening || recorder->probe_status != WEFT_OK) return;
  recorder->probe_status = stream_piece(recorder, value, data, most);
  if (recorder->probe_status != WEFT_OK)
    snprintf(recorder->probe_error, sizeof recorder->probe_error, "%s", weft_last_error());
}

static void add_probe(weft_recorder_t *recorder, weft_graph_t *graph, weft_ir_value_t *value) {
  weft_recorded_t *recorded = &recorder->values[value->id];
  recorded->recorder = recorder;
  recorded->probe = (weft_probe_t){.take = take_piece, .window = recorder->window, .window_bytes = WEFT_BLOCK_BYTES};
  weft_ir_node_t probe = {
      .op = &weft_op_probe, .inputs = &value, .input_count = 1, .payload.binding.address = recorded};
  weft_build_node(graph, &probe, NULL);
}

// `ids` has each node's new id, by its old one.
static void renumber_references(weft_graph_t *graph, const weft_node_t *ids) {
  for (size_t i = 0; i < graph->values.count; i++)
    graph->values.items[i]->consumer = ids[graph->values.items[i]->consumer];
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_notes_t *notes = graph->nodes.items[n]->notes;
    for (size_t i = 0; notes && i < notes->after.count; i++) notes->after.items[i] = ids[notes->after.items[i]];
  }
}

// Steps run in the order of their nodes, so probes go among them. Values keep their ids, and a node that has no name
// takes its old id as one, for errors to speak of.
static weft_status_t interleave_probes(weft_recorder_t *recorder, weft_graph_t *graph) {
  size_t count = graph->nodes.count;
  size_t room = 2 * count + graph->values.count;
  weft_ir_node_t **nodes = graph->nodes.items;
  weft_ir_node_t **interleaved = WEFT_NEW(&graph->pool, weft_ir_node_t *, room);
  weft_node_t *ids = WEFT_NEW(&recorder->pool, weft_node_t, count + 1);
  WEFT_CHECK_MEMORY(interleaved && ids);
  graph->nodes.items = interleaved;
  graph->nodes.count = 0;
  graph->nodes.capacity = room;
  for (size_t n = 0; n < count; n++) {
    weft_ir_node_t *node = nodes[n];
    if (!node->name) node->name = weft_pool_format(&graph->pool, "#%u", node->id);
    if (node->notes) node->notes->stream = WEFT_NO_HINT;
    interleaved[graph->nodes.count++] = node;
    node->id = ids[n + 1] = (weft_node_t)graph->nodes.count;
    for (uint32_t i = 0; i < node->output_count; i++) add_probe(recorder, graph, node->outputs[i]);
    if (node->op == &weft_op_init && node->inputs[0]->kind == WEFT_VALUE_BUFFER)
      add_probe(recorder, graph, node->inputs[0]);
  }
  renumber_references(graph, ids);
  WEFT_CHECK_MEMORY(!graph->pool.failed);
  return weft_graph_report(graph);
}

weft_status_t weft_probed_graph_create(weft_recorder_t *recorder, weft_graph_t **out_graph) {
  WEFT_TRY(weft_graph_copy(recorder->graph, out_graph));
  weft_status_t status = interleave_probes(recorder, *out_graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}
