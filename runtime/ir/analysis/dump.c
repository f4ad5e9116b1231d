// A graph as text for people.
#include <inttypes.h>

#include "runtime/ir/graph/op.h"
#include "weft/queries.h"

enum { NODE_INDENT = 7 };

static void dump_graph(weft_text_t *text, const weft_graph_t *graph, int indent);

static void dump_name(weft_text_t *text, const char *before, const char *name) {
  weft_text_append(text, "%s", before);
  weft_text_append_printable(text, name);
}

static void dump_value(weft_text_t *text, const char *before, const weft_ir_value_t *value) {
  if (!value || value->name) {
    dump_name(text, before, value ? value->name : "none");
  } else {
    weft_text_append(text, "%s%%%" PRIu32, before, value->id);
  }
}

static void dump_attribute(weft_text_t *text, const weft_attribute_t *attribute) {
  bool is_list = attribute->kind >= WEFT_ATTRIBUTE_INTS;
  dump_name(text, " ", attribute->name);
  weft_text_append(text, "=%s", is_list ? "[" : "");
  for (size_t i = 0; i < (is_list ? attribute->count : 1); i++) {
    if (i) weft_text_append(text, ",");
    switch (attribute->kind) {
      case WEFT_ATTRIBUTE_INT: weft_text_append(text, "%" PRId64, attribute->as.integer); break;
      case WEFT_ATTRIBUTE_FLOAT: weft_text_append(text, "%g", attribute->as.real); break;
      case WEFT_ATTRIBUTE_BOOL: weft_text_append(text, "%s", attribute->as.boolean ? "true" : "false"); break;
      case WEFT_ATTRIBUTE_STRING: weft_text_append_printable(text, attribute->as.string); break;
      case WEFT_ATTRIBUTE_INTS: weft_text_append(text, "%" PRId64, attribute->as.integers[i]); break;
      case WEFT_ATTRIBUTE_FLOATS: weft_text_append(text, "%g", attribute->as.reals[i]); break;
      case WEFT_ATTRIBUTE_STRINGS: weft_text_append_printable(text, attribute->as.strings[i]); break;
    }
  }
  if (is_list) weft_text_append(text, "]");
}

static void dump_notes(weft_text_t *text, const weft_notes_t *notes) {
  for (size_t i = 0; i < notes->after.count; i++) {
    weft_text_append(text, "%s%" PRIu32, i ? "," : "  after ", notes->after.items[i]);
  }
  if (notes->stream != WEFT_NO_HINT) weft_text_append(text, "  @stream=%" PRId32, notes->stream);
  if (notes->cost != WEFT_NO_HINT) weft_text_append(text, "  @cost=%g", notes->cost);
  for (uint32_t hint = 1; weft_hint_name(hint); hint *= 2) {
    if (notes->hints & hint) dump_name(text, "  @", weft_hint_name(hint));
  }
  for (size_t i = 0; i < notes->custom_hints.count; i++) dump_name(text, "  @custom=", notes->custom_hints.items[i]);
  for (size_t i = 0; i < notes->metadata_keys.count; i++) {
    dump_name(text, i ? ", " : "  {", notes->metadata_keys.items[i]);
    dump_name(text, ": ", notes->metadata_values.items[i]);
  }
  if (notes->metadata_keys.count) weft_text_append(text, "}");
}

static void dump_node(weft_text_t *text, const weft_ir_node_t *node, int indent) {
  weft_text_append(text, "%*s%5" PRIu32 "  ", indent, "", node->id);
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *type = &node->outputs[i]->type;
    dump_value(text, i ? ", " : "", node->outputs[i]);
    if (type->rank != WEFT_RANK_UNKNOWN) dump_name(text, ": ", weft_type_label(node->graph, type).text);
  }
  dump_name(text, node->output_count ? " = " : "", node->op->name);
  weft_text_append(text, "(");
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_use_t use = weft_use_of(node, i);
    if (i) weft_text_append(text, ", ");
    if (use != WEFT_USE_READ) weft_text_append(text, "%s ", weft_use_name(use));
    dump_value(text, "", node->inputs[i]);
  }
  weft_text_append(text, ")");
  for (const weft_attribute_t *entry = node->attributes; entry && entry->name; entry++) dump_attribute(text, entry);
  if (node->payload.code) weft_text_append(text, "  with %zu bytes of code", node->payload.code_bytes);
  dump_notes(text, weft_notes_read(node));
  if (node->name) dump_name(text, "  # ", node->name);
  weft_text_append(text, "\n");
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++) {
    weft_text_append(text, "%*sregion %d\n", indent + NODE_INDENT, "", i);
    dump_graph(text, node->regions[i], indent + NODE_INDENT + 2);
  }
}

// The nodes may know a port by another name.
static void dump_declaration(weft_text_t *text, const weft_graph_t *graph, int indent, const char *role,
                             const weft_port_t *port) {
  const char *name = port->name;
  const weft_ir_value_t *value = port->value;
  bool is_alias = name && (!value->name || strcmp(name, value->name) != 0);
  weft_text_append(text, "%*s%-8s ", indent, "", role);
  if (is_alias) dump_name(text, "", name);
  dump_value(text, is_alias ? " = " : "", value);
  bool is_inferred = weft_type_is_ranked(&value->type);
  if (is_inferred || !port->declaration) dump_name(text, "  ", WEFT_SHOW(graph, &value->type));
  for (int32_t i = 0; i < value->type.rank; i++) is_inferred &= value->type.dims[i] != WEFT_DIM_UNKNOWN;
  if (!is_inferred && port->declaration) dump_name(text, "  declared as ", port->declaration);
  weft_text_append(text, "\n");
}

static void dump_graph(weft_text_t *text, const weft_graph_t *graph, int indent) {
  static const char *const buffer_roles[] = {[WEFT_MEMORY_OWNED] = "buffer",
                                             [WEFT_MEMORY_HOST] = "host",
                                             [WEFT_MEMORY_DEVICE] = "device",
                                             [WEFT_MEMORY_PEER] = "peer"};
  for (size_t i = 0; i < graph->inputs.count; i++) {
    dump_declaration(text, graph, indent, "input", &graph->inputs.items[i]);
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    dump_declaration(text, graph, indent, "output", &graph->outputs.items[i]);
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    if (value->kind == WEFT_VALUE_WEIGHT || value->kind == WEFT_VALUE_STATE) {
      dump_declaration(text, graph, indent, value->constant ? "weight" : "state", &(weft_port_t){.value = value});
    } else if (value->kind == WEFT_VALUE_BUFFER || value->kind == WEFT_VALUE_EXTERNAL) {
      dump_declaration(text, graph, indent, buffer_roles[value->memory], &(weft_port_t){.value = value});
    }
  }
  for (size_t i = 0; i < graph->nodes.count; i++) dump_node(text, graph->nodes.items[i], indent);
}

weft_status_t weft_graph_dump(const weft_graph_t *graph, char **out_text) {
  WEFT_REQUIRE(out_text, WEFT_ERROR_ARGUMENT, "out_text is NULL");
  *out_text = NULL;
  WEFT_REQUIRE(graph, WEFT_ERROR_ARGUMENT, "the graph is NULL");
  if (graph->pool.failed) return weft_graph_report(graph);
  weft_pool_t pool = {.context = graph->pool.context};
  weft_text_t text = {.pool = &pool};
  dump_graph(&text, graph, 0);
  return weft_text_hand_over(&text, out_text);
}
