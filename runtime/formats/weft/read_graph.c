// Replaying one graph. Values and nodes are added in the order that gives each its id again.
#include "runtime/formats/weft/loader.h"
#include "runtime/ir/build/build.h"
#include "weft/boundary.h"
#include "weft/gradient.h"
#include "weft/parameters.h"
#include "weft/state.h"

enum { SYMBOLS, VALUES, NODES, INPUTS, OUTPUTS, METADATA, FIELDS };

typedef struct edge {
  weft_node_t before, after;
} edge_t;

typedef struct replay {
  weft_loader_t *loader;
  weft_graph_t *graph;
  weft_cursor_t arrays[FIELDS];
  weft_item_t value;  // The next value's record, if it has been unpacked.
  WEFT_LIST(edge_t) edges;
  WEFT_LIST(weft_ir_value_t *) inputs;
} replay_t;

static weft_status_t read_symbols(replay_t *self) {
  weft_record_t *record = &self->loader->record;
  for (size_t count = 1; self->arrays[SYMBOLS].count; count++) {
    const char *name = weft_item_text(weft_record_next(record, &self->arrays[SYMBOLS], "symbols"));
    weft_graph_symbol(self->graph, name);
    WEFT_TRY(weft_loader_check(record, self->graph));
    WEFT_REQUIRE(self->graph->symbols.count == count, WEFT_ERROR_FORMAT, "symbol \"%s\" is listed twice", name);
  }
  return WEFT_OK;
}

static weft_status_t read_metadata(replay_t *self) {
  while (self->arrays[METADATA].count) {
    weft_item_t entry = weft_record_next(&self->loader->record, &self->arrays[METADATA], "metadata");
    const char *key = weft_item_text(weft_item_field(entry, "key"));
    const char *value = weft_item_text(weft_item_field(entry, "value"));
    WEFT_REQUIRE(entry.record->status == WEFT_OK, entry.record->status, "metadata: %s", weft_last_error());
    weft_graph_set_metadata(self->graph, key, value);
  }
  return weft_graph_report(self->graph);
}

static void read_marks(replay_t *self, weft_value_t id) {
  weft_item_t frozen = weft_item_field(self->value, "frozen");
  if (frozen.object) weft_value_set_frozen(self->graph, id, weft_item_boolean(frozen));
  weft_item_t unset = weft_item_field(self->value, "unset");
  weft_ir_value_t *value = weft_graph_value(self->graph, id);
  if (unset.object && value && value->kind == WEFT_VALUE_WEIGHT) value->is_unset = weft_item_boolean(unset);
}

static weft_status_t read_type(weft_item_t value, weft_type_t *out_type) {
  weft_item_t dtype = weft_item_field(value, "dtype");
  weft_item_t dims = weft_item_field(value, "dims");
  size_t rank = weft_item_count(dims);
  WEFT_REQUIRE(rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "rank %zu is over %d", rank, WEFT_MAX_RANK);
  *out_type = (weft_type_t){.rank = dims.object ? (int32_t)rank : WEFT_RANK_UNKNOWN};
  if (dtype.object) out_type->dtype = weft_item_word(dtype, weft_dtype_words);
  for (size_t i = 0; i < rank; i++) out_type->dims[i] = weft_item_integer(weft_item_at(dims, i), INT64_MIN, INT64_MAX);
  return value.record->status;
}

static weft_status_t add_with_tensor(replay_t *self, weft_value_kind_t kind, const weft_type_t *type,
                                     const char *name) {
  int64_t count = (int64_t)self->loader->tensors.count;
  int64_t index = weft_item_integer(weft_item_field(self->value, "tensor"), 0, count - 1);
  WEFT_TRY(self->value.record->status);
  const weft_stored_tensor_t *stored = &self->loader->tensors.items[index];
  WEFT_TRY(weft_tensor_check(&(weft_tensor_t){*type, stored->blob->data}));
  WEFT_REQUIRE(stored->bytes == weft_type_bytes(type), WEFT_ERROR_FORMAT, "%s needs %zu bytes, but its tensor has %zu",
               WEFT_SHOW(NULL, type), weft_type_bytes(type), stored->bytes);
  weft_blob_t *blob = weft_blob_retain(stored->blob);
  if (kind == WEFT_VALUE_STATE) {
    weft_build_state(self->graph, name, type, blob);
  } else {
    weft_value_set_name(self->graph, weft_build_constant(self->graph, kind, type, blob)->id, name);
  }
  return WEFT_OK;
}

static weft_status_t add_leaf(replay_t *self, weft_value_kind_t kind) {
  const char *name = weft_item_optional_text(weft_item_field(self->value, "name"));
  weft_type_t type;
  WEFT_TRY(read_type(self->value, &type));
  if (kind == WEFT_VALUE_STATE && !weft_item_field(self->value, "tensor").object) {
    weft_graph_state(self->graph, name, &(weft_tensor_t){type, NULL});
  } else if (kind == WEFT_VALUE_WEIGHT || kind == WEFT_VALUE_LITERAL || kind == WEFT_VALUE_STATE) {
    WEFT_TRY(add_with_tensor(self, kind, &type, name));
  } else if (kind == WEFT_VALUE_EXTERNAL) {
    weft_memory_t memory = weft_item_word(weft_item_field(self->value, "memory"), weft_memory_words);
    WEFT_TRY(self->value.record->status);
    weft_graph_external_buffer(self->graph, name, type, memory, NULL);
  } else {
    // Inputs are declared last, in their own order, but a kernel's scalar must be known for one before.
    weft_ir_value_t *value = weft_graph_value(self->graph, weft_graph_buffer(self->graph, name, type).value);
    if (value && kind == WEFT_VALUE_INPUT) {
      value->kind = kind;
      WEFT_CHECK_MEMORY(WEFT_PUSH(&self->loader->pool, self->inputs, value));
    }
  }
  read_marks(self, (weft_value_t)self->graph->values.count);
  return weft_loader_check(self->value.record, self->graph);
}

// Unpacks the next value's record unless that is done, and gives its kind; 0 if there is none, or on a fault.
static weft_value_kind_t peek_value(replay_t *self) {
  if (!self->value.object && self->arrays[VALUES].count)
    self->value = weft_record_next(&self->loader->value_record, &self->arrays[VALUES], "values");
  return self->value.object ? weft_item_word(weft_item_field(self->value, "kind"), weft_value_kind_words) : 0;
}

// Adds values up to the next one that a node computes.
static weft_status_t add_leaves(replay_t *self) {
  for (;; self->value.object = NULL) {
    size_t id = self->graph->values.count + 1;
    weft_value_kind_t kind = peek_value(self);
    if (!kind || kind == WEFT_VALUE_COMPUTED) return weft_loader_blame(self->loader->value_record.status, "value", id);
    WEFT_TRY(weft_loader_blame(add_leaf(self, kind), "value", id));
  }
}

// Their types are inferred again; those in the file are for other readers.
static weft_status_t name_outputs(replay_t *self, const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->output_count; i++, self->value.object = NULL) {
    weft_value_t id = node->outputs[i]->id;
    bool is_computed = peek_value(self) == WEFT_VALUE_COMPUTED;
    if (is_computed) {
      weft_value_set_name(self->graph, id, weft_item_optional_text(weft_item_field(self->value, "name")));
      read_marks(self, id);
    }
    WEFT_TRY(weft_loader_blame(self->loader->value_record.status, "value", id));
    WEFT_REQUIRE(is_computed, WEFT_ERROR_FORMAT, "value %u is not listed as computed", id);
  }
  return WEFT_OK;
}

static weft_status_t add_node(replay_t *self, weft_node_t id) {
  weft_loader_t *loader = self->loader;
  weft_item_t record = weft_record_next(&loader->record, &self->arrays[NODES], "nodes");
  WEFT_TRY(weft_loader_read_node(loader, record, self->graph));
  weft_item_t after = weft_item_field(record, "after");
  for (size_t i = 0; i < weft_item_count(after); i++)
    WEFT_CHECK_MEMORY(WEFT_PUSH(&loader->pool, self->edges, ((edge_t){weft_item_id(weft_item_at(after, i)), id})));
  WEFT_TRY(loader->record.status);
  return name_outputs(self, weft_graph_node(self->graph, id));
}

static weft_status_t declare_ports(replay_t *self, weft_cursor_t *ports, const char *key,
                                   void (*declare)(weft_graph_t *, const char *, weft_value_t)) {
  while (ports->count) {
    weft_item_t port = weft_record_next(&self->loader->record, ports, key);
    const char *name = weft_item_text(weft_item_field(port, "name"));
    weft_value_t value = weft_item_id(weft_item_field(port, "value"));
    WEFT_REQUIRE(port.record->status == WEFT_OK, port.record->status, "%s: %s", key, weft_last_error());
    declare(self->graph, name, value);
    WEFT_TRY(weft_loader_check(port.record, self->graph));
  }
  return WEFT_OK;
}

static weft_status_t declare_boundary(replay_t *self) {
  for (size_t i = 0; i < self->inputs.count; i++) self->inputs.items[i]->kind = WEFT_VALUE_BUFFER;
  WEFT_TRY(declare_ports(self, &self->arrays[INPUTS], "inputs", weft_graph_declare_input));
  for (size_t i = 0; i < self->inputs.count; i++) {
    WEFT_REQUIRE(self->inputs.items[i]->kind == WEFT_VALUE_INPUT, WEFT_ERROR_FORMAT,
                 "value %u is an input, but is not among the inputs", self->inputs.items[i]->id);
  }
  return declare_ports(self, &self->arrays[OUTPUTS], "outputs", weft_graph_output);
}

weft_status_t weft_loader_read_graph(weft_loader_t *loader, weft_cursor_t *cursor, weft_graph_t *graph) {
  static const char *const keys[FIELDS] = {"symbols", "values", "nodes", "inputs", "outputs", "metadata"};
  replay_t self = {.loader = loader, .graph = graph};
  WEFT_TRY(weft_cursor_arrays(cursor, keys, FIELDS, self.arrays));
  WEFT_TRY(read_symbols(&self));
  WEFT_TRY(read_metadata(&self));
  WEFT_TRY(add_leaves(&self));
  for (weft_node_t id = 1; self.arrays[NODES].count; id++) {
    WEFT_TRY(weft_loader_blame(add_node(&self, id), "node", id));
    WEFT_TRY(add_leaves(&self));
  }
  WEFT_REQUIRE(!self.value.object, WEFT_ERROR_FORMAT, "no node computes value %zu", graph->values.count + 1);
  WEFT_TRY(weft_loader_give_late_seeds(loader, graph));
  for (size_t i = 0; i < self.edges.count; i++) {
    weft_graph_add_edge(graph, self.edges.items[i].before, self.edges.items[i].after);
    WEFT_TRY(weft_loader_blame(weft_loader_check(&loader->record, graph), "node", self.edges.items[i].after));
  }
  return declare_boundary(&self);
}
