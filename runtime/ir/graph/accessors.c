// The public calls that read a graph's parts by id.
#include "runtime/ir/graph/op.h"
#include "weft/nodes.h"

size_t weft_graph_node_count(const weft_graph_t *graph) {
  return graph ? graph->nodes.count : 0;
}

size_t weft_graph_value_count(const weft_graph_t *graph) {
  return graph ? graph->values.count : 0;
}

size_t weft_graph_input_count(const weft_graph_t *graph) {
  return graph ? graph->inputs.count : 0;
}

size_t weft_graph_output_count(const weft_graph_t *graph) {
  return graph ? graph->outputs.count : 0;
}

weft_value_t weft_graph_input_at(const weft_graph_t *graph, size_t index) {
  return index < weft_graph_input_count(graph) ? graph->inputs.items[index].value->id : WEFT_NONE;
}

weft_value_t weft_graph_output_at(const weft_graph_t *graph, size_t index) {
  return index < weft_graph_output_count(graph) ? graph->outputs.items[index].value->id : WEFT_NONE;
}

const char *weft_graph_input_name(const weft_graph_t *graph, size_t index) {
  return index < weft_graph_input_count(graph) ? graph->inputs.items[index].name : NULL;
}

const char *weft_graph_output_name(const weft_graph_t *graph, size_t index) {
  return index < weft_graph_output_count(graph) ? graph->outputs.items[index].name : NULL;
}

// An id that the graph does not have reads as a value or node with nothing in it.
static const weft_ir_value_t *value_or_blank(const weft_graph_t *graph, weft_value_t id) {
  static const weft_ir_value_t blank = {.type = {.rank = WEFT_RANK_UNKNOWN}};
  const weft_ir_value_t *value = weft_graph_value(graph, id);
  return value ? value : &blank;
}

static const weft_ir_node_t *node_or_blank(const weft_graph_t *graph, weft_node_t id) {
  static const weft_op_def_t no_op = {0};
  static const weft_ir_node_t blank = {.op = &no_op};
  const weft_ir_node_t *node = weft_graph_node(graph, id);
  return node ? node : &blank;
}

weft_value_kind_t weft_value_kind(const weft_graph_t *graph, weft_value_t value) {
  return value_or_blank(graph, value)->kind;
}

weft_type_t weft_value_type(const weft_graph_t *graph, weft_value_t value) {
  return value_or_blank(graph, value)->type;
}

const char *weft_value_name(const weft_graph_t *graph, weft_value_t value) {
  return value_or_blank(graph, value)->name;
}

weft_node_t weft_value_producer(const weft_graph_t *graph, weft_value_t value) {
  const weft_ir_node_t *producer = value_or_blank(graph, value)->producer;
  if (value == WEFT_INVALID) return WEFT_INVALID;
  return producer ? producer->id : WEFT_NONE;
}

const void *weft_value_data(const weft_graph_t *graph, weft_value_t value) {
  weft_blob_t *blob = value_or_blank(graph, value)->blob;
  return blob ? weft_blob_data(blob) : NULL;
}

const char *weft_node_op(const weft_graph_t *graph, weft_node_t node) {
  return node_or_blank(graph, node)->op->name;
}

const char *weft_node_name(const weft_graph_t *graph, weft_node_t node) {
  return node_or_blank(graph, node)->name;
}

size_t weft_node_input_count(const weft_graph_t *graph, weft_node_t node) {
  return node_or_blank(graph, node)->input_count;
}

size_t weft_node_output_count(const weft_graph_t *graph, weft_node_t node) {
  return node_or_blank(graph, node)->output_count;
}

size_t weft_node_attribute_count(const weft_graph_t *graph, weft_node_t node) {
  return weft_attributes_count(node_or_blank(graph, node)->attributes);
}

weft_value_t weft_node_input(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_ir_node_t *found = node_or_blank(graph, node);
  return index < found->input_count && found->inputs[index] ? found->inputs[index]->id : WEFT_NONE;
}

const char *weft_use_name(weft_use_t use) {
  static const char *const names[] = {[WEFT_USE_READ] = "read",
                                      [WEFT_USE_CONSUME] = "consume",
                                      [WEFT_USE_WRITE] = "write",
                                      [WEFT_USE_UPDATE] = "update"};
  return (size_t)use < WEFT_COUNT(names) ? names[use] : NULL;
}

weft_use_t weft_node_use(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_ir_node_t *found = node_or_blank(graph, node);
  return index < found->input_count ? weft_use_of(found, (uint32_t)index) : WEFT_USE_READ;
}

weft_value_t weft_node_output(const weft_graph_t *graph, weft_node_t node, size_t index) {
  const weft_ir_node_t *found = node_or_blank(graph, node);
  return index < found->output_count ? found->outputs[index]->id : WEFT_NONE;
}

const weft_attribute_t *weft_node_attribute(const weft_graph_t *graph, weft_node_t node, size_t index) {
  return index < weft_node_attribute_count(graph, node) ? &node_or_blank(graph, node)->attributes[index] : NULL;
}

const weft_attribute_t *weft_node_find_attribute(const weft_graph_t *graph, weft_node_t node, const char *name) {
  return name ? weft_attributes_find(node_or_blank(graph, node)->attributes, name) : NULL;
}

const weft_graph_t *weft_node_region(const weft_graph_t *graph, weft_node_t node, size_t index) {
  return index < WEFT_MAX_REGIONS ? node_or_blank(graph, node)->regions[index] : NULL;
}

const void *weft_node_code(const weft_graph_t *graph, weft_node_t node, size_t *out_bytes) {
  const weft_payload_t *payload = &node_or_blank(graph, node)->payload;
  if (out_bytes) *out_bytes = payload->code_bytes;
  return payload->code ? payload->code->data : NULL;
}

weft_memory_t weft_value_memory(const weft_graph_t *graph, weft_value_t value) {
  return value_or_blank(graph, value)->memory;
}

weft_value_t weft_value_first_version(const weft_graph_t *graph, weft_value_t value) {
  const weft_ir_value_t *found = value_or_blank(graph, value);
  return found->first_version ? found->first_version : found->id;
}

// An id that the graph does not have passes through, for the call that takes it to report.
weft_value_t weft_buffer_read(const weft_graph_t *graph, weft_buffer_t buffer) {
  weft_value_t last = value_or_blank(graph, weft_value_first_version(graph, buffer.value))->last_version;
  return last ? last : buffer.value;
}
