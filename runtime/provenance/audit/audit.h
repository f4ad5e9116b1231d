// An opened run as the library sees it. Its records and leaves fit its graph in number and in ids.
#pragma once

#include "runtime/ir/graph/builtin.h"
#include "runtime/provenance/store/blocks.h"
#include "weft/audit.h"

typedef enum weft_leaf_role { WEFT_LEAF_INPUT, WEFT_LEAF_WEIGHT, WEFT_LEAF_STATE, WEFT_LEAF_OUTPUT } weft_leaf_role_t;

typedef struct weft_audit_leaf {
  weft_leaf_role_t role;
  const char *name;
  const weft_ir_value_t *value;
  weft_cid_t cid, gradient_cid, next_cid;
} weft_audit_leaf_t;

struct weft_audit {
  weft_pool_t pool, tensor_pool, chain_pool;
  weft_store_t *store;
  weft_graph_t *graph;
  weft_record_level_t level;
  const char *device;
  weft_precision_t precision;
  bool is_unoptimized;
  WEFT_LIST(weft_node_record_t) records;  // Node `id` is at `id - 1`.
  WEFT_LIST(weft_audit_leaf_t) leaves;    // The graph's inputs, states and outputs, each in its order.
  weft_table_t nodes_by_uuid;
  weft_cid_t *cids;               // By value, as its leaf, its producer or the literal itself says.
  const weft_value_t *gradients;  // By value.
};

// Such as `weight "w"`, after a prefix that may be empty.
weft_label_t weft_leaf_label(const char *prefix, const weft_audit_leaf_t *leaf);

// Such as `node 7, matmul "query"`. An output that is not negative is named too, if the node has several.
weft_label_t weft_audit_node_label(const weft_ir_node_t *node, int64_t output);

// Checks every hash and link, and that the records and the leaves agree with each other and with the graph.
weft_status_t weft_audit_check(weft_audit_t *audit, weft_finding_t *out_finding);
