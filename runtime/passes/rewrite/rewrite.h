// Passes rewrite a source graph into a new one, node by node. Nodes whose results nothing needs are left out, and those
// that no rule changes are kept: see keep.h.
#pragma once

#include "runtime/backend/target.h"
#include "runtime/ir/build/build.h"
#include "runtime/ir/build/liveness.h"
#include "runtime/ir/build/region.h"
#include "weft/engine.h"

// An input of a kept node, and what it will be in the new graph.
typedef struct weft_patch {
  weft_ir_value_t **input;
  weft_ir_value_t *value;
} weft_patch_t;

typedef struct weft_rewrite {
  const struct weft_pass *pass;
  weft_pool_t pool;  // For the pass's own use.
  const weft_engine_options_t *options;
  const weft_target_t *target;  // NULL for a pass that does not depend on one.
  const weft_tensor_t *inputs;  // What the graph is being compiled for.
  bool may_narrow;              // The options or some node ask for 16 bits.
  const weft_graph_t *source;
  weft_graph_t *graph;
  weft_liveness_t liveness;
  const weft_ir_node_t *node;  // The source node in hand.

  // A pass's analysis may set these.
  const weft_node_t *order;       // NULL: the source's own.
  bool keeps_constants_in_place;  // Otherwise the constant nodes come first.
  bool is_idle;                   // There is nothing to do.
  void *state;

  weft_ir_value_t **replacements;  // By source id: what each value has become.
  weft_node_t *taken_by;           // By source id: the last node whose rule asked for the value's replacement.
  bool *is_kept;                   // By source id: the value itself goes on in the new graph.
  WEFT_LIST(weft_patch_t) patches;
  weft_ir_value_t **model_inputs;
  struct weft_span *spans;  // By source id: the nodes that each node has become.
  WEFT_LIST(weft_node_t) origins;
  uint8_t precision;  // The widest of theirs.
} weft_rewrite_t;

typedef struct weft_pass {
  // The pass is skipped unless this holds for some node. NULL: it always runs.
  bool (*concerns)(const weft_ir_node_t *node);

  // Optional. Looks at the source before any node is rewritten.
  weft_status_t (*analyze)(weft_rewrite_t *rewrite);

  // Gives replacements to the node's outputs, or returns false to leave the node as it is.
  // The nodes that a rule adds inherit the origins of the node, and of those between it and the replacements it took.
  bool (*rule)(weft_rewrite_t *rewrite, const weft_ir_node_t *node);

  // Optional. The value to declare in place of an output of the source.
  weft_ir_value_t *(*output)(weft_rewrite_t *rewrite, const weft_ir_value_t *value);

  // Optional. The nodes of the new graph whose inputs the rule looks at. They are copied, so that those are up to date.
  bool (*follows)(const weft_ir_node_t *node);

  // The new graph shares no memory with the source. Any other pass uses its source up, so nothing else may hold that.
  bool copies;
} weft_pass_t;

// Replaces `*graph`, and drops the reference to the old one. On failure `*graph` is unchanged.
weft_status_t weft_pass_run(const weft_pass_t *pass, const weft_engine_options_t *options, const weft_target_t *target,
                            const weft_tensor_t *inputs, weft_graph_t **graph);

// What a source value has become. NULL for NULL.
weft_ir_value_t *weft_replacement_of(weft_rewrite_t *rewrite, const weft_ir_value_t *value);

// Makes `replacement`, reshaped if need be, stand for a source value, and yields true. A node whose outputs have
// replacements is skipped.
bool weft_replace(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_ir_value_t *replacement);

// Room in a model for a rule to fill in optional inputs.
enum { WEFT_SPARE_INPUTS = 4 };

// A copy of `node` whose inputs are their replacements, to be altered and then given to weft_rewrite_add().
// It lasts until the next call.
weft_ir_node_t weft_rewrite_model(weft_rewrite_t *rewrite, const weft_ir_node_t *node);

// Adds `model` in place of `node`, output for output. Gives the new node, or NULL if none was added.
weft_ir_node_t *weft_rewrite_add(weft_rewrite_t *rewrite, const weft_ir_node_t *node, const weft_ir_node_t *model);

// Adds the origins of a node that the rule computes too, but that does not lead to the node in hand.
void weft_rewrite_absorb(weft_rewrite_t *rewrite, const weft_ir_node_t *node);

// An array with one zeroed entry for each id of the source's values. NULL when out of memory.
#define WEFT_BY_VALUE(rewrite, type) WEFT_NEW(&(rewrite)->pool, type, (rewrite)->source->values.count + 1)

static inline const weft_usage_t *weft_usage(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return &rewrite->liveness.usage[value->id];
}

// The type in which a derived node does float32 products.
static inline weft_dtype_t weft_working_dtype(const weft_engine_options_t *options, const weft_ir_node_t *node) {
  weft_precision_t precision = node->lineage.precision ? node->lineage.precision : options->precision;
  if (precision == WEFT_PRECISION_FP16) return WEFT_F16;
  return precision == WEFT_PRECISION_BF16 ? WEFT_BF16 : WEFT_F32;
}
