// The graph as the library sees it. Nodes and values never move, and a node follows the producers of its inputs.
#pragma once

#include "runtime/base/table.h"
#include "runtime/ir/graph/attribute.h"
#include "runtime/ir/graph/tuning.h"
#include "runtime/ir/tensor/blob.h"
#include "runtime/ir/tensor/strides.h"
#include "weft/buffers.h"
#include "weft/hints.h"
#include "weft/model_info.h"

typedef struct weft_op_def weft_op_def_t;
typedef struct weft_ir_node weft_ir_node_t;
typedef struct weft_ir_value weft_ir_value_t;

// Where a value of a laid-out graph lies: in the storage of `base`, which is itself unless it is a view.
typedef struct weft_view {
  const weft_ir_value_t *base;
  weft_layout_t layout;
} weft_view_t;

// What every pass reads comes first, so that it shares a cache line.
struct weft_ir_value {
  weft_value_t id;
  weft_value_kind_t kind;
  weft_memory_t memory;  // Passed on from version to version.
  bool constant;         // It depends on weights and literals alone.
  bool is_frozen;
  bool is_unset;    // A weight of zeros that nothing has initialised.
  bool is_aliased;  // A write through another external buffer may change it.
  weft_ir_node_t *producer;
  const weft_view_t *view;  // Set by the layout pass.
  weft_type_t type;
  const char *name;
  weft_blob_t *blob;  // Of a weight or literal, or a state's initial contents unless those are zeros.
  void *address;      // Of an external buffer's first value; NULL while it is unbound.

  // Kept only in a user's graph.
  weft_node_t consumer;
  weft_value_t first_version;  // WEFT_NONE unless a write gave this value.
  weft_value_t last_version;   // On a first version that has been written.
};

// What the user has said about a node.
typedef struct weft_notes {
  int32_t stream;
  uint32_t hints;
  double cost;
  WEFT_LIST(const char *) custom_hints, metadata_keys, metadata_values;
  WEFT_LIST(weft_node_t) after;
  bool is_awaited;  // Another node has it in `after`.
} weft_notes_t;

// What a derived node keeps of the user's nodes that it came from.
typedef struct weft_lineage {
  const weft_ir_node_t *blame;  // The user's node that its errors name.
  const weft_node_t *origins;
  uint32_t origin_count;
  uint32_t stream;           // The stream hint plus 1.
  const weft_node_t *after;  // Control edges, from nodes of its own graph.
  uint32_t after_count;
  bool is_pinned;   // No pass may remove it or fuse it with another.
  bool is_unfused;  // No pass may fuse it, and it is decomposed if it can be.
  bool is_in_place;
  uint8_t precision;  // A weft_precision_t: the widest that an origin asks for.
} weft_lineage_t;

// What a kernel, host call or event node needs that an attribute cannot hold.
typedef struct weft_payload {
  weft_blob_t *code;
  size_t code_bytes;
  weft_binding_t binding;  // Of the name in the attribute "binding"; empty while that is unbound.
  bool is_untrusted;       // The code came from a file, and the caller did not allow it.
} weft_payload_t;

enum { WEFT_MAX_REGIONS = 2 };

struct weft_ir_node {
  weft_node_t id;
  uint32_t input_count, output_count;
  uint32_t watched;      // In a plan, a bit for each operand that is finite unless fp16 has overflowed.
  bool reads_unchecked;  // Some such input may come from a library, which raises no alarm.
  const weft_graph_t *graph;
  const weft_op_def_t *op;
  const char *name;
  weft_ir_value_t **inputs;   // NULL where an optional one is left out.
  weft_ir_value_t **outputs;  // Their ids are consecutive.
  const weft_use_t *uses;     // NULL: it reads every input. Its first outputs are the written inputs' next versions.
  const weft_attribute_t *attributes;
  weft_payload_t payload;
  weft_notes_t *notes;                      // NULL if there are none, as in a derived graph.
  weft_graph_t *regions[WEFT_MAX_REGIONS];  // Never changed once attached, so copies of a node share them.
  weft_lineage_t lineage;                   // Empty in a user's graph.
};

typedef struct weft_port {
  const char *name;
  weft_ir_value_t *value;
  const char *declaration;        // The type that a model file claims for an output. Only shown.
  const weft_port_type_t *claim;  // The same in parts, from an ONNX file.
} weft_port_t;

// The names belong to the graph.
weft_port_type_t weft_port_type_of(const weft_graph_t *graph, weft_type_t type);

// What a region holds at any depth, found once when it is sealed. All zero in any other graph.
typedef struct weft_contents {
  uint32_t depth;                               // 1 if it has no regions itself.
  uint32_t graph_count;                         // Itself and those within, each as often as it is used.
  const weft_ir_node_t *on_host, *conditional;  // The first of each kind.
  bool is_pinned, does_more_than_compute;
} weft_contents_t;

// Sees each node before it is added. True if it filled `out_values` with values to use in the node's place.
typedef bool weft_intercept_t(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values);

struct weft_graph {
  weft_pool_t pool;
  atomic_size_t references;
  WEFT_LIST(weft_ir_node_t *) nodes;    // Node `id` is at `id - 1`.
  WEFT_LIST(weft_ir_value_t *) values;  // Likewise.
  WEFT_LIST(weft_port_t) inputs, outputs;
  WEFT_LIST(weft_ir_value_t *) states;
  WEFT_LIST(const char *) symbols, errors, metadata_keys;
  weft_table_t input_names, output_names, state_names, symbol_names, metadata;
  weft_table_t event_records;           // The last node to record each name.
  const weft_model_info_t *model_info;  // NULL unless it was loaded from ONNX.
  weft_tuning_list_t tuning;
  weft_contents_t contents;
  size_t unrolled_nodes;  // Made so far while binding it and its regions.
  weft_status_t status;
  weft_ir_value_t invalid;  // What a failed call yields. It reads as a scalar, so callers need not check.
  const char *next_name;
  weft_lineage_t lineage;       // Given to each new node.
  weft_intercept_t *intercept;  // Set on graphs whose dimensions are bound.
  bool is_anonymous;            // Its errors name no node, because its caller adds one.
  bool has_handles;             // It is an engine's, and its named weights can change: see ir/api/weights.h.
};

weft_graph_t *weft_graph_retain(weft_graph_t *graph);

// Takes over a reference, and drops it when the pool is cleared. When out of memory it does so at once, and gives
// false.
bool weft_pool_hold_graph(weft_pool_t *pool, weft_graph_t *graph);

// A graph with the same ids that shares only the weights' bytes, device code and regions. The first takes an
// engine's weights as they are now, and the second shares their handles.
weft_status_t weft_graph_copy(const weft_graph_t *graph, weft_graph_t **out_graph);
weft_status_t weft_graph_copy_exactly(const weft_graph_t *graph, weft_graph_t **out_graph);

// WEFT_OK, or the graph's status with its errors as the thread's message.
weft_status_t weft_graph_report(const weft_graph_t *graph);

// Adds the thread's message to the graph's errors, after the label of `node` unless that is NULL.
// Yields the invalid value.
weft_ir_value_t *weft_graph_record(weft_graph_t *graph, weft_status_t status, const weft_ir_node_t *node);

// Adds one of its values to its states. False when out of memory.
bool weft_graph_list_state(weft_graph_t *graph, weft_ir_value_t *state);

// NULL for an id that the graph does not have.
weft_ir_value_t *weft_graph_value(const weft_graph_t *graph, weft_value_t id);
weft_ir_node_t *weft_graph_node(const weft_graph_t *graph, weft_node_t id);

// Puts distinct nodes of one graph in that graph's order.
void weft_nodes_sort(const weft_ir_node_t **nodes, size_t count);

// `matmul "query"`, or `matmul #7` with no name. A derived node is spoken of as the user's node.
weft_label_t weft_node_label(const weft_ir_node_t *node);

// Input `index`, or NULL if it is left out.
static inline weft_ir_value_t *weft_input(const weft_ir_node_t *node, uint32_t index) {
  return index < node->input_count ? node->inputs[index] : NULL;
}

static inline weft_type_t *weft_output_type(const weft_ir_node_t *node) {
  return &node->outputs[0]->type;
}

static inline uint32_t weft_operand_count(const weft_ir_node_t *node) {
  return node->input_count + node->output_count;
}

// Operands are numbered with the outputs after the inputs.
static inline weft_ir_value_t *weft_operand(const weft_ir_node_t *node, uint32_t index) {
  return index < node->input_count ? node->inputs[index] : node->outputs[index - node->input_count];
}

static inline weft_use_t weft_use_of(const weft_ir_node_t *node, uint32_t input) {
  return node->uses ? node->uses[input] : WEFT_USE_READ;
}

static inline bool weft_use_writes(weft_use_t use) {
  return use == WEFT_USE_WRITE || use == WEFT_USE_UPDATE;
}

// The input whose next version is output `index`, or -1.
int64_t weft_written_input(const weft_ir_node_t *node, uint32_t index);

// A user's node's notes, made if it has none. NULL when out of memory.
weft_notes_t *weft_notes_of(weft_graph_t *graph, weft_ir_node_t *node);

// Its notes, or empty ones if it has none or is NULL.
const weft_notes_t *weft_notes_read(const weft_ir_node_t *node);

// Gives a node that has no notes those of one in another graph, except for control edges.
void weft_notes_copy(weft_graph_t *graph, weft_ir_node_t *node, const weft_notes_t *notes);

// The value's name in quotes, or else its id as #7.
weft_label_t weft_value_label(const weft_ir_value_t *value);

// A sweep over a large graph mostly waits for inputs that lie anywhere in memory. This fetches those of a node that it
// will reach soon.
enum { WEFT_LOOK_AHEAD = 4 };

static inline void weft_node_prefetch(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) __builtin_prefetch(node->inputs[i]);
}
