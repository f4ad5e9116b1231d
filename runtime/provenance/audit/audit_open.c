// Opening a recorded run: its root, graph, leaves and records, with every field checked for its form.
#include <stdio.h>

#include "runtime/ir/build/backward.h"
#include "runtime/provenance/audit/audit.h"
#include "weft/formats.h"

#define REQUIRE_FORM(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_FORMAT, __VA_ARGS__)

// Passes a failure on, after the place where it arose.
#define TRY_IN(call, format, ...)                                                             \
  do {                                                                                        \
    weft_status_t status_ = (call);                                                           \
    WEFT_REQUIRE(status_ == WEFT_OK, status_, format ": %s", __VA_ARGS__, weft_last_error()); \
  } while (0)

static const char *const ROLES[] = {"input", "weight", "state", "output"};
static const char *const ROLE_KEYS[] = {"inputs", "weights", "states", "outputs"};

weft_label_t weft_leaf_label(const char *prefix, const weft_audit_leaf_t *leaf) {
  weft_label_t label;
  if (*leaf->name) {
    snprintf(label.text, sizeof label.text, "%s%s \"%.200s\"", prefix, ROLES[leaf->role], leaf->name);
  } else {
    snprintf(label.text, sizeof label.text, "%s%s #%u", prefix, ROLES[leaf->role], leaf->value->id);
  }
  return label;
}

weft_label_t weft_audit_node_label(const weft_ir_node_t *node, int64_t output) {
  weft_label_t label;
  int length = snprintf(label.text, sizeof label.text, "node %u, %.200s", node->id,
                        node->name ? weft_node_label(node).text : node->op->name);
  if (output >= 0 && node->output_count > 1)
    snprintf(label.text + length, sizeof label.text - length, ", output %u", (uint32_t)output);
  return label;
}

static weft_status_t get(const weft_dag_t *map, const char *key, int kind, const weft_dag_t **out_item) {
  static const char *const kinds[] = {
      [WEFT_DAG_BOOL] = "a bool", [WEFT_DAG_INT] = "an integer", [WEFT_DAG_TEXT] = "text",
      [WEFT_DAG_LINK] = "a link", [WEFT_DAG_LIST] = "a list",    [WEFT_DAG_MAP] = "a map"};
  *out_item = weft_dag_get(map, key);
  REQUIRE_FORM(*out_item && (int)(*out_item)->kind == kind, "\"%s\" must be %s", key, kinds[kind]);
  return WEFT_OK;
}

// The place of a field's text among `words`, which ends with NULL.
static weft_status_t get_choice(const weft_dag_t *map, const char *key, const char *const *words, int *out_choice) {
  const weft_dag_t *item;
  WEFT_TRY(get(map, key, WEFT_DAG_TEXT, &item));
  for (*out_choice = 0; words[*out_choice]; ++*out_choice) {
    if (strcmp(words[*out_choice], item->text) == 0) return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_FORMAT, "\"%s\" cannot be \"%s\"", key, item->text);
}

// Null or nothing leaves the CID null.
static weft_status_t read_link(const weft_dag_t *item, const char *key, weft_cid_t *out_cid) {
  if (!item || item->kind == WEFT_DAG_NULL) return WEFT_OK;
  REQUIRE_FORM(item->kind == WEFT_DAG_LINK, "\"%s\" has something that is neither a link nor null", key);
  *out_cid = item->link;
  return WEFT_OK;
}

static weft_status_t follow(weft_audit_t *audit, const weft_dag_t *link, weft_pool_t *pool,
                            const weft_dag_t **out_dag) {
  REQUIRE_FORM(link && link->kind == WEFT_DAG_LINK, "the link to it is missing");
  return weft_store_get_dag(audit->store, &link->link, pool, out_dag);
}

// A list of `count` links. Unless `is_listed`, null stands for that many nulls, and one link stands alone.
static weft_status_t read_links(weft_audit_t *audit, const weft_dag_t *map, const char *key, size_t count,
                                bool is_listed, const weft_cid_t **out_cids) {
  const weft_dag_t *item = weft_dag_get(map, key);
  REQUIRE_FORM(item, "\"%s\" is missing", key);
  weft_cid_t *cids = WEFT_NEW(&audit->pool, weft_cid_t, count + 1);
  WEFT_CHECK_MEMORY(*out_cids = cids);
  if (!is_listed && (count == 1 || item->kind == WEFT_DAG_NULL)) return read_link(item, key, cids);
  REQUIRE_FORM(item->kind == WEFT_DAG_LIST && item->items.count == count, "\"%s\" must be a list of %zu", key, count);
  for (size_t i = 0; i < count; i++) WEFT_TRY(read_link(item->items.items[i], key, &cids[i]));
  return WEFT_OK;
}

static bool is_uuid(const char *text) {
  static const char form[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  if (strlen(text) != strlen(form)) return false;
  for (size_t i = 0; form[i]; i++) {
    bool is_digit = form[i] == 'x' || form[i] == 'y';
    if (is_digit ? !strchr(form[i] == 'x' ? "0123456789abcdef" : "89ab", text[i]) : text[i] != form[i]) return false;
  }
  return true;
}

static weft_status_t read_metadata(weft_audit_t *audit, const weft_dag_t *dag, weft_node_record_t *record) {
  const weft_dag_t *map, *item;
  WEFT_TRY(get(dag, "metadata", WEFT_DAG_MAP, &map));
  size_t count = record->metadata_count = map->items.count;
  const char **texts = WEFT_NEW(&audit->pool, const char *, 2 * count + 1);
  WEFT_CHECK_MEMORY(texts);
  for (size_t i = 0; i < count; i++) {
    REQUIRE_FORM(map->items.items[i]->kind == WEFT_DAG_TEXT, "the metadata \"%s\" must be text", map->keys.items[i]);
    texts[i] = weft_pool_string(&audit->pool, map->keys.items[i]);
    texts[count + i] = weft_pool_string(&audit->pool, map->items.items[i]->text);
  }
  record->metadata_keys = texts;
  record->metadata_values = texts + count;
  char id[16];
  snprintf(id, sizeof id, "%u", record->node);
  WEFT_TRY(get(map, "node", WEFT_DAG_TEXT, &item));
  REQUIRE_FORM(strcmp(item->text, id) == 0, "it says that it is of node %s", item->text);
  return WEFT_OK;
}

static weft_status_t read_record(weft_audit_t *audit, const weft_dag_t *link, weft_ir_node_t *node, weft_pool_t *pool) {
  const weft_dag_t *dag, *uuid, *op;
  WEFT_TRY(follow(audit, link, pool, &dag));
  WEFT_TRY(get(dag, "id", WEFT_DAG_TEXT, &uuid));
  WEFT_TRY(get(dag, "op", WEFT_DAG_TEXT, &op));
  REQUIRE_FORM(is_uuid(uuid->text), "\"%s\" is no UUID of version 4", uuid->text);
  REQUIRE_FORM(!weft_table_get_string(&audit->nodes_by_uuid, uuid->text), "an earlier one has the id %s", uuid->text);
  weft_node_record_t record = {.node = node->id,
                               .cid = link->link,
                               .uuid = weft_pool_string(&audit->pool, uuid->text),
                               .op = weft_pool_string(&audit->pool, op->text),
                               .input_count = node->input_count,
                               .output_count = node->output_count};
  WEFT_TRY(read_metadata(audit, dag, &record));
  WEFT_TRY(read_links(audit, dag, "input_cids", node->input_count, true, &record.input_cids));
  WEFT_TRY(read_links(audit, dag, "output_cid", node->output_count, false, &record.output_cids));
  WEFT_TRY(read_links(audit, dag, "gradient_cid", node->output_count, false, &record.gradient_cids));
  for (uint32_t i = 0; i < node->output_count; i++) audit->cids[node->outputs[i]->id] = record.output_cids[i];
  weft_table_put_string(&audit->nodes_by_uuid, uuid->text, node);
  WEFT_CHECK_MEMORY(WEFT_PUSH(&audit->pool, audit->records, record) && !audit->pool.failed);
  return WEFT_OK;
}

static weft_status_t add_record(weft_audit_t *audit, const weft_dag_t *link, int unused) {
  (void)unused;
  weft_ir_node_t *node = weft_graph_node(audit->graph, (weft_node_t)audit->records.count + 1);
  REQUIRE_FORM(node && audit->level == WEFT_RECORD_NODES, "there are more than the graph and the level call for");
  weft_pool_t pool = {.context = audit->pool.context};
  weft_status_t status = read_record(audit, link, node, &pool);
  weft_pool_clear(&pool);
  TRY_IN(status, "%s", weft_audit_node_label(node, -1).text);
  return WEFT_OK;
}

// The value that leaf `index` must be of, or NULL if there can be no such leaf in that role.
static const weft_ir_value_t *leaf_value(const weft_graph_t *graph, size_t index, weft_leaf_role_t role) {
  if (index < graph->inputs.count) return role <= WEFT_LEAF_WEIGHT ? graph->inputs.items[index].value : NULL;
  index -= graph->inputs.count;
  if (index < graph->states.count) return role == WEFT_LEAF_STATE ? graph->states.items[index] : NULL;
  index -= graph->states.count;
  return index < graph->outputs.count && role == WEFT_LEAF_OUTPUT ? graph->outputs.items[index].value : NULL;
}

static weft_status_t add_leaf(weft_audit_t *audit, const weft_dag_t *entry, int role) {
  const weft_dag_t *name, *id, *cid;
  WEFT_TRY(get(entry, "name", WEFT_DAG_TEXT, &name));
  WEFT_TRY(get(entry, "value", WEFT_DAG_INT, &id));
  WEFT_TRY(get(entry, "cid", WEFT_DAG_LINK, &cid));
  weft_audit_leaf_t leaf = {.role = (weft_leaf_role_t)role,
                            .name = weft_pool_string(&audit->pool, name->text),
                            .value = leaf_value(audit->graph, audit->leaves.count, (weft_leaf_role_t)role),
                            .cid = cid->link};
  REQUIRE_FORM(leaf.value && leaf.value->id == id->integer, "\"%s\" is not what the graph has in that place",
               name->text);
  WEFT_TRY(read_link(weft_dag_get(entry, "gradient_cid"), "gradient_cid", &leaf.gradient_cid));
  WEFT_TRY(read_link(weft_dag_get(entry, "next_cid"), "next_cid", &leaf.next_cid));
  REQUIRE_FORM(role == WEFT_LEAF_STATE || weft_cid_is_null(&leaf.next_cid), "only a state has a \"next_cid\"");
  if (role != WEFT_LEAF_OUTPUT || (audit->level == WEFT_RECORD_BOUNDARY && leaf.value->producer))
    audit->cids[leaf.value->id] = leaf.cid;
  WEFT_CHECK_MEMORY(leaf.name && WEFT_PUSH(&audit->pool, audit->leaves, leaf));
  return WEFT_OK;
}

typedef weft_status_t add_item_t(weft_audit_t *audit, const weft_dag_t *item, int role);

// Adds each item under `item_key` in each page under `key`.
static weft_status_t read_pages(weft_audit_t *audit, const weft_dag_t *map, const char *key, const char *item_key,
                                add_item_t *add, int role) {
  const weft_dag_t *pages, *page, *items;
  WEFT_TRY(get(map, key, WEFT_DAG_LIST, &pages));
  for (size_t p = 0; p < pages->items.count; p++) {
    weft_pool_t pool = {.context = audit->pool.context};
    weft_status_t status = follow(audit, pages->items.items[p], &pool, &page);
    if (status == WEFT_OK) status = get(page, item_key, WEFT_DAG_LIST, &items);
    for (size_t i = 0; status == WEFT_OK && i < items->items.count; i++)
      status = add(audit, items->items.items[i], role);
    weft_pool_clear(&pool);
    TRY_IN(status, "the %s", key);
  }
  return WEFT_OK;
}

static weft_status_t read_graph(weft_audit_t *audit, const weft_dag_t *root, bool allows_code, weft_pool_t *pool) {
  const weft_dag_t *link;
  const void *data;
  size_t bytes;
  WEFT_TRY(get(root, "graph", WEFT_DAG_LINK, &link));
  WEFT_TRY(weft_store_get_bytes(audit->store, &link->link, pool, &data, &bytes));
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = pool->context;
  options.allow_device_code = allows_code;
  WEFT_TRY(weft_graph_load_memory(data, bytes, &options, &audit->graph));
  WEFT_CHECK_MEMORY(audit->cids = WEFT_NEW(&audit->pool, weft_cid_t, audit->graph->values.count + 1));
  WEFT_CHECK_MEMORY(audit->gradients = weft_find_gradients(audit->graph, &audit->pool));
  for (size_t i = 0; i < audit->graph->values.count; i++) {
    const weft_ir_value_t *value = audit->graph->values.items[i];
    REQUIRE_FORM(value->kind != WEFT_VALUE_WEIGHT, "it holds a weight, which must be a leaf");
    if (value->kind == WEFT_VALUE_LITERAL)
      WEFT_TRY(weft_tensor_cid(&(weft_tensor_t){value->type, value->blob->data}, &audit->cids[value->id]));
  }
  return WEFT_OK;
}

static weft_status_t read_options(weft_audit_t *audit, const weft_dag_t *root, weft_pool_t *pool) {
  const weft_dag_t *options, *item;
  int choice;
  WEFT_TRY(follow(audit, weft_dag_get(root, "options"), pool, &options));
  WEFT_TRY(get_choice(options, "kernels", (const char *[]){"auto", "library", NULL}, &choice));
  static const char *const devices[] = {"cpu", "cuda", "reference", NULL};
  WEFT_TRY(get_choice(options, "device", devices, &choice));
  audit->device = devices[choice];
  WEFT_TRY(get_choice(options, "precision", (const char *[]){"model", "tf32", "fp16", "bf16", NULL}, &choice));
  WEFT_TRY(get(options, "device_name", WEFT_DAG_TEXT, &item));
  WEFT_TRY(get(options, "weft", WEFT_DAG_TEXT, &item));
  WEFT_TRY(get(options, "unoptimized", WEFT_DAG_BOOL, &item));
  audit->precision = (weft_precision_t)choice;
  audit->is_unoptimized = item->integer;
  return WEFT_OK;
}

static weft_status_t read_root(weft_audit_t *audit, weft_pool_t *pool, const weft_dag_t **out_root) {
  const weft_dag_t *item;
  int choice;
  WEFT_TRY(weft_store_get_dag(audit->store, weft_store_root(audit->store), pool, out_root));
  WEFT_TRY(get_choice(*out_root, "format", (const char *[]){"weft-run", NULL}, &choice));
  WEFT_TRY(get(*out_root, "version", WEFT_DAG_INT, &item));
  REQUIRE_FORM(item->integer == 1, "its version is %lld, and this release reads 1", (long long)item->integer);
  WEFT_TRY(get(*out_root, "fused", WEFT_DAG_BOOL, &item));
  WEFT_TRY(get_choice(*out_root, "level", (const char *[]){"nodes", "boundary", NULL}, &choice));
  audit->level = (weft_record_level_t)choice;
  return WEFT_OK;
}

static weft_status_t read_run(weft_audit_t *audit, bool allows_code, weft_pool_t *pool) {
  const weft_dag_t *root, *leaves;
  TRY_IN(read_root(audit, pool, &root), "the %s", "root");
  TRY_IN(read_options(audit, root, pool), "the %s", "options");
  TRY_IN(read_graph(audit, root, allows_code, pool), "the %s", "graph");
  TRY_IN(follow(audit, weft_dag_get(root, "leaves"), pool, &leaves), "the %s", "leaves");
  for (int role = 0; role < (int)WEFT_COUNT(ROLE_KEYS); role++)
    WEFT_TRY(read_pages(audit, leaves, ROLE_KEYS[role], "entries", add_leaf, role));
  const weft_graph_t *graph = audit->graph;
  size_t leaf_count = graph->inputs.count + graph->states.count + graph->outputs.count;
  REQUIRE_FORM(audit->leaves.count == leaf_count, "the graph has %zu leaves, but %zu are recorded", leaf_count,
               audit->leaves.count);
  WEFT_TRY(read_pages(audit, root, "records", "records", add_record, 0));
  REQUIRE_FORM(audit->level == WEFT_RECORD_BOUNDARY || audit->records.count == graph->nodes.count, "%s has no record",
               weft_audit_node_label(graph->nodes.items[audit->records.count], -1).text);
  return WEFT_OK;
}

weft_status_t weft_audit_open(const char *path, const weft_audit_options_t *options, weft_audit_t **out_audit) {
  WEFT_REQUIRE(out_audit, WEFT_ERROR_ARGUMENT, "out_audit is NULL");
  *out_audit = NULL;
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "the path is NULL");
  weft_audit_options_t read;
  WEFT_TRY(weft_read_options(options, sizeof read, &read));
  weft_audit_t *audit = weft_allocate(read.context, 1, sizeof *audit);
  WEFT_CHECK_MEMORY(audit);
  weft_pool_t scratch = {.context = read.context};
  audit->pool = audit->tensor_pool = audit->chain_pool = scratch;
  audit->nodes_by_uuid.pool = &audit->pool;
  weft_status_t status = weft_store_open(read.context, path, read.block_folder, &audit->store);
  if (status == WEFT_OK) status = read_run(audit, read.allow_device_code, &scratch);
  weft_pool_clear(&scratch);
  if (status != WEFT_OK) {
    weft_audit_close(audit);
    return status;
  }
  *out_audit = audit;
  return WEFT_OK;
}

void weft_audit_close(weft_audit_t *audit) {
  if (!audit) return;
  weft_graph_destroy(audit->graph);
  weft_store_close(audit->store);
  weft_pool_clear(&audit->chain_pool);
  weft_pool_clear(&audit->tensor_pool);
  weft_pool_clear(&audit->pool);
  weft_release(audit->pool.context, audit);
}
