// Questions about an opened run: its records, its tensors, and where they came from.
#include "runtime/provenance/audit/audit.h"

const weft_cid_t *weft_audit_root(const weft_audit_t *audit) {
  return audit ? weft_store_root(audit->store) : NULL;
}

weft_record_level_t weft_audit_level(const weft_audit_t *audit) {
  return audit ? audit->level : WEFT_RECORD_NODES;
}

const weft_graph_t *weft_audit_graph(const weft_audit_t *audit) {
  return audit ? audit->graph : NULL;
}

const weft_node_record_t *weft_audit_record(const weft_audit_t *audit, weft_node_t node) {
  return audit && node && node <= audit->records.count ? &audit->records.items[node - 1] : NULL;
}

const weft_node_record_t *weft_audit_find_record(const weft_audit_t *audit, const char *uuid_or_name) {
  if (!audit || !uuid_or_name) return NULL;
  const weft_ir_node_t *found = weft_table_get_string(&audit->nodes_by_uuid, uuid_or_name);
  for (size_t i = 0; !found && i < audit->records.count; i++) {
    const weft_ir_node_t *node = audit->graph->nodes.items[i];
    if (node->name && strcmp(node->name, uuid_or_name) == 0) found = node;
  }
  return found ? weft_audit_record(audit, found->id) : NULL;
}

static bool has_value(const weft_audit_t *audit, weft_value_t value) {
  return audit && weft_graph_value(audit->graph, value);
}

const weft_cid_t *weft_audit_value_cid(const weft_audit_t *audit, weft_value_t value) {
  return has_value(audit, value) && !weft_cid_is_null(&audit->cids[value]) ? &audit->cids[value] : NULL;
}

const weft_cid_t *weft_audit_gradient_cid(const weft_audit_t *audit, weft_value_t value) {
  if (!has_value(audit, value)) return NULL;
  for (size_t i = 0; audit->level == WEFT_RECORD_BOUNDARY && i < audit->leaves.count; i++) {
    const weft_audit_leaf_t *leaf = &audit->leaves.items[i];
    if (leaf->value->id == value && !weft_cid_is_null(&leaf->gradient_cid)) return &leaf->gradient_cid;
  }
  return weft_audit_value_cid(audit, audit->gradients[value]);
}

weft_status_t weft_audit_tensor(weft_audit_t *audit, const weft_cid_t *cid, weft_tensor_t *out_tensor) {
  WEFT_REQUIRE(audit && cid && out_tensor, WEFT_ERROR_ARGUMENT, "the run, the CID or out_tensor is NULL");
  weft_pool_clear(&audit->tensor_pool);
  return weft_store_get_tensor(audit->store, cid, &audit->tensor_pool, out_tensor);
}

static bool consumes(const weft_node_record_t *record, const weft_cid_t *cid) {
  for (size_t i = 0; i < record->input_count; i++) {
    if (weft_cid_equal(&record->input_cids[i], cid)) return true;
  }
  return false;
}

size_t weft_audit_consumers(const weft_audit_t *audit, const weft_cid_t *cid, weft_node_t *out_nodes, size_t capacity) {
  if (!audit || !cid || weft_cid_is_null(cid)) return 0;
  size_t count = 0;
  for (size_t i = 0; i < audit->records.count; i++) {
    if (!consumes(&audit->records.items[i], cid)) continue;
    if (out_nodes && count < capacity) out_nodes[count] = audit->records.items[i].node;
    count++;
  }
  return count;
}

// A node follows the producers of its inputs, so one sweep backwards finds them all, and fills the list from its end.
weft_status_t weft_audit_chain(weft_audit_t *audit, weft_value_t value, const weft_node_t **out_nodes,
                               size_t *out_count) {
  WEFT_REQUIRE(out_nodes && out_count, WEFT_ERROR_ARGUMENT, "out_nodes or out_count is NULL");
  WEFT_REQUIRE(has_value(audit, value), WEFT_ERROR_ARGUMENT, "the run has no value %u", value);
  weft_node_t last = weft_value_producer(audit->graph, value);
  weft_pool_clear(&audit->chain_pool);
  bool *is_needed = WEFT_NEW(&audit->chain_pool, bool, last + 1);
  weft_node_t *nodes = WEFT_NEW(&audit->chain_pool, weft_node_t, last + 1);
  WEFT_CHECK_MEMORY(is_needed && nodes);
  is_needed[last] = true;
  size_t first = last;
  for (weft_node_t id = last; id; id--) {
    if (!is_needed[id]) continue;
    nodes[--first] = id;
    const weft_ir_node_t *node = weft_graph_node(audit->graph, id);
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] && node->inputs[i]->producer) is_needed[node->inputs[i]->producer->id] = true;
    }
  }
  *out_nodes = nodes + first;
  *out_count = last - first;
  return WEFT_OK;
}

weft_status_t weft_audit_gradient_chain(weft_audit_t *audit, weft_value_t value, const weft_node_t **out_nodes,
                                        size_t *out_count) {
  WEFT_REQUIRE(has_value(audit, value) && audit->gradients[value], WEFT_ERROR_ARGUMENT,
               "the run has no gradient of value %u", value);
  return weft_audit_chain(audit, audit->gradients[value], out_nodes, out_count);
}
