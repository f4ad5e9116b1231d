// The part of verifying that computes nothing: hashes, links, and the agreement of records, leaves and graph.
#include "runtime/ir/graph/signature.h"
#include "runtime/ir/tensor/type.h"
#include "runtime/provenance/audit/audit.h"
#include "runtime/provenance/record/recorder.h"

static weft_status_t check_blocks(weft_audit_t *audit, const weft_cid_t *cids, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (!weft_cid_is_null(&cids[i])) WEFT_TRY(weft_store_check_links(audit->store, &cids[i]));
  }
  return WEFT_OK;
}

// `value` may be WEFT_NONE, which only a null CID agrees with.
static weft_status_t check_claim(const weft_audit_t *audit, const char *what, const weft_cid_t *claim,
                                 weft_value_t value) {
  WEFT_REQUIRE(weft_cid_equal(claim, &audit->cids[value]), WEFT_ERROR_FORMAT,
               "%s is recorded as %s, but the graph leads to %s", what, weft_cid_label(claim).text,
               weft_cid_label(&audit->cids[value]).text);
  return WEFT_OK;
}

// The first value of a buffer has no leaf and no producer to agree with.
static bool has_origin(const weft_ir_value_t *value) {
  return !value || (value->kind != WEFT_VALUE_BUFFER && value->kind != WEFT_VALUE_EXTERNAL);
}

// Text that is not UTF-8 is stored mended. False when out of memory too.
static bool is_stored_as(weft_audit_t *audit, const char *text, const char *stored) {
  if (strcmp(text ? text : "", stored) == 0) return true;
  const weft_dag_t *mended = weft_dag_text(&audit->pool, text ? text : "");
  return mended && strcmp(mended->text, stored) == 0;
}

// All but the types, which the tensors decide, must be what the recorder makes of the graph.
static weft_status_t check_description(const weft_audit_t *audit, const weft_node_record_t *record,
                                       const weft_ir_node_t *node, weft_pool_t *pool) {
  const weft_dag_t *wanted = weft_record_describe(pool, node, audit->device, "", "");
  WEFT_CHECK_MEMORY(!pool->failed);
  for (size_t i = 0; i < record->metadata_count; i++) {
    const char *key = record->metadata_keys[i];
    const weft_dag_t *item = weft_dag_get(wanted, key);
    WEFT_REQUIRE(item, WEFT_ERROR_FORMAT, "its record has the metadata \"%s\", which the graph lacks", key);
    WEFT_REQUIRE(
        strcmp(key, "shape") == 0 || strcmp(key, "dtype") == 0 || strcmp(item->text, record->metadata_values[i]) == 0,
        WEFT_ERROR_FORMAT, "its %s is recorded as \"%s\", but is \"%s\"", key, record->metadata_values[i], item->text);
  }
  WEFT_REQUIRE(record->metadata_count == wanted->items.count, WEFT_ERROR_FORMAT,
               "its record has %zu entries of metadata, but the graph calls for %zu", record->metadata_count,
               wanted->items.count);
  return WEFT_OK;
}

static weft_status_t check_metadata(const weft_node_record_t *record, const char *key, const weft_text_t *wanted) {
  WEFT_CHECK_MEMORY(!wanted->pool->failed);
  const char *found = "";
  for (size_t i = 0; i < record->metadata_count; i++) {
    if (strcmp(record->metadata_keys[i], key) == 0) found = record->metadata_values[i];
  }
  WEFT_REQUIRE(strcmp(found, weft_text_string(wanted)) == 0, WEFT_ERROR_FORMAT,
               "its %s is recorded as \"%s\", but is %s", key, found, weft_text_string(wanted));
  return WEFT_OK;
}

// The metadata spells the outputs' types.
static weft_status_t check_types(weft_audit_t *audit, const weft_node_record_t *record, weft_pool_t *pool) {
  weft_text_t dtypes = {.pool = pool}, shapes = {.pool = pool};
  for (size_t i = 0; i < record->output_count; i++) {
    if (weft_cid_is_null(&record->output_cids[i])) return WEFT_OK;
    weft_type_t type;
    WEFT_TRY(weft_store_tensor_type(audit->store, &record->output_cids[i], &type));
    weft_text_append(&dtypes, "%s%s", i ? " " : "", weft_dtype_name(type.dtype));
    weft_text_append(&shapes, "%s%s", i ? " " : "", WEFT_SHOW(NULL, &type) + strlen(weft_dtype_name(type.dtype)));
  }
  WEFT_TRY(check_metadata(record, "dtype", &dtypes));
  return check_metadata(record, "shape", &shapes);
}

// An owned buffer that no node has written is zeros.
static weft_status_t check_zeros(weft_audit_t *audit, const weft_cid_t *cid) {
  weft_pool_t pool = {.context = audit->pool.context};
  weft_tensor_t tensor;
  weft_status_t status = weft_store_get_tensor(audit->store, cid, &pool, &tensor);
  for (size_t i = 0; status == WEFT_OK && i < weft_type_bytes(&tensor.type); i++) {
    if (((const char *)tensor.data)[i]) status = weft_fail(WEFT_ERROR_FORMAT, "nothing writes it, but it is not zeros");
  }
  weft_pool_clear(&pool);
  return status;
}

static weft_status_t check_record(weft_audit_t *audit, const weft_ir_node_t *node) {
  const weft_node_record_t *record = weft_audit_record(audit, node->id);
  WEFT_REQUIRE(strcmp(record->op, node->op->name) == 0, WEFT_ERROR_FORMAT, "its op is recorded as \"%s\"", record->op);
  const char *uuid = weft_node_metadata(audit->graph, node->id, WEFT_UUID_KEY);
  WEFT_REQUIRE(uuid && strcmp(uuid, record->uuid) == 0, WEFT_ERROR_FORMAT, "its id in the graph is not %s",
               record->uuid);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!has_origin(node->inputs[i])) continue;
    weft_status_t status = check_claim(audit, "it", &record->input_cids[i], weft_node_input(audit->graph, node->id, i));
    WEFT_REQUIRE(status == WEFT_OK, status, "input %u: %s", i, weft_last_error());
  }
  for (uint32_t i = 0; i < node->output_count; i++)
    WEFT_TRY(check_claim(audit, "its gradient", &record->gradient_cids[i], audit->gradients[node->outputs[i]->id]));
  WEFT_TRY(check_blocks(audit, record->input_cids, record->input_count));
  WEFT_TRY(check_blocks(audit, record->output_cids, record->output_count));
  weft_pool_t pool = {.context = audit->pool.context};
  weft_status_t status = check_types(audit, record, &pool);
  if (status == WEFT_OK) status = check_description(audit, record, node, &pool);
  weft_pool_clear(&pool);
  return status;
}

static weft_status_t check_source(weft_audit_t *audit, size_t index) {
  const weft_audit_leaf_t *leaf = &audit->leaves.items[index];
  const char *name = leaf->role == WEFT_LEAF_INPUT ? audit->graph->inputs.items[index].name : leaf->value->name;
  WEFT_REQUIRE(is_stored_as(audit, name, leaf->name), WEFT_ERROR_FORMAT, "the graph calls it \"%s\"", name ? name : "");
  weft_type_t type;
  WEFT_TRY(weft_store_check_links(audit->store, &leaf->cid));
  WEFT_TRY(weft_store_tensor_type(audit->store, &leaf->cid, &type));
  bool fits = leaf->role == WEFT_LEAF_STATE ? weft_types_equal(&type, &leaf->value->type)
                                            : weft_signature_check_input(audit->graph, index, &type) == WEFT_OK;
  WEFT_REQUIRE(fits, WEFT_ERROR_FORMAT, "it is %s, but the graph declares %s", WEFT_SHOW(NULL, &type),
               WEFT_SHOW(audit->graph, &leaf->value->type));
  return WEFT_OK;
}

// `next` is the value that updates the leaf, if there is one.
static weft_status_t check_results(weft_audit_t *audit, size_t index, weft_value_t next) {
  const weft_audit_leaf_t *leaf = &audit->leaves.items[index];
  weft_value_t gradient = audit->gradients[leaf->value->id];
  bool has_nodes = audit->level == WEFT_RECORD_NODES;
  bool has_gradient = !weft_cid_is_null(&leaf->gradient_cid), has_next = !weft_cid_is_null(&leaf->next_cid);
  if (leaf->role == WEFT_LEAF_OUTPUT) {
    const char *name = audit->graph->outputs.items[index + audit->graph->outputs.count - audit->leaves.count].name;
    WEFT_REQUIRE(is_stored_as(audit, name, leaf->name), WEFT_ERROR_FORMAT, "the graph calls it \"%s\"", name);
    WEFT_TRY(has_origin(leaf->value) ? check_claim(audit, "it", &leaf->cid, leaf->value->id)
                                     : check_zeros(audit, &leaf->cid));
  }
  if (!gradient || (has_nodes && (has_gradient || leaf->role != WEFT_LEAF_OUTPUT)))
    WEFT_TRY(check_claim(audit, "its gradient", &leaf->gradient_cid, gradient));
  if (leaf->role == WEFT_LEAF_STATE && (next ? has_nodes : has_next))
    WEFT_TRY(check_claim(audit, "its next value", &leaf->next_cid, next ? next : leaf->value->id));
  WEFT_REQUIRE(leaf->role != WEFT_LEAF_STATE || !next || has_next, WEFT_ERROR_FORMAT, "its next value is not recorded");
  return check_blocks(audit, (weft_cid_t[]){leaf->cid, leaf->gradient_cid, leaf->next_cid}, 3);
}

static weft_status_t blame_leaf(weft_status_t status, const weft_audit_leaf_t *leaf, weft_finding_t *out_finding) {
  if (status == WEFT_OK) return WEFT_OK;
  out_finding->value = leaf->value->id;
  return weft_fail(status, "%s: %s", weft_leaf_label("", leaf).text, weft_last_error());
}

// In the order of the run, so that a damaged tensor is blamed on where it first arose.
static weft_status_t check_run(weft_audit_t *audit, weft_value_t *nexts, weft_finding_t *out_finding) {
  const weft_audit_leaf_t *leaves = audit->leaves.items;
  for (size_t i = 0; i < audit->leaves.count && leaves[i].role != WEFT_LEAF_OUTPUT; i++)
    WEFT_TRY(blame_leaf(check_source(audit, i), &leaves[i], out_finding));
  for (size_t n = 0; n < audit->graph->nodes.count; n++) {
    const weft_ir_node_t *node = audit->graph->nodes.items[n];
    if (node->op == &weft_op_update_state)
      nexts[node->inputs[WEFT_UPDATE_STATE]->id] = node->inputs[WEFT_UPDATE_NEXT]->id;
    weft_status_t status = audit->level == WEFT_RECORD_NODES ? check_record(audit, node) : WEFT_OK;
    if (status == WEFT_OK) continue;
    out_finding->node = node->id;
    return weft_fail(status, "%s: %s", weft_audit_node_label(node, -1).text, weft_last_error());
  }
  for (size_t i = 0; i < audit->leaves.count; i++)
    WEFT_TRY(blame_leaf(check_results(audit, i, nexts[leaves[i].value->id]), &leaves[i], out_finding));
  WEFT_TRY(weft_store_check_links(audit->store, weft_store_root(audit->store)));
  return weft_store_check_all(audit->store);
}

weft_status_t weft_audit_check(weft_audit_t *audit, weft_finding_t *out_finding) {
  weft_value_t *nexts = weft_allocate(audit->pool.context, audit->graph->values.count + 1, sizeof *nexts);
  WEFT_CHECK_MEMORY(nexts);
  weft_status_t status = check_run(audit, nexts, out_finding);
  weft_release(audit->pool.context, nexts);
  return status;
}
