// The blocks that describe a recorded launch, in the layout of docs/reference/records.md.
#include <inttypes.h>

#include "runtime/base/text.h"
#include "runtime/formats/weft/file.h"
#include "runtime/ir/build/backward.h"
#include "runtime/provenance/record/recorder.h"

// A page is closed once its items may take this much. No entry takes more than ENTRY_BYTES and its name, mended.
enum { PAGE_BYTES = WEFT_BLOCK_BYTES / 4, LINK_BYTES = 41, ENTRY_BYTES = 192, MENDED_BYTES = 3 };

typedef struct writing {
  weft_recorder_t *recorder;
  const weft_value_t *gradients;  // By value id.
  weft_pool_t page_pool;          // Holds the open page.
  weft_pool_t record_pool;        // Holds one record.
} writing_t;

// A list of any length, as links to blocks that each hold a part of it under `key`.
typedef struct pages {
  const char *key;
  weft_dag_t *links, *items;
  size_t bytes;
} pages_t;

static pages_t begin_pages(writing_t *self, const char *key) {
  return (pages_t){.key = key, .links = weft_dag_list(&self->recorder->pool)};
}

static weft_status_t close_page(writing_t *self, pages_t *pages) {
  if (!pages->bytes) return WEFT_OK;
  weft_dag_t *page = weft_dag_map(&self->page_pool);
  weft_dag_put(&self->page_pool, page, pages->key, pages->items);
  WEFT_CHECK_MEMORY(!self->page_pool.failed);
  weft_cid_t cid;
  WEFT_TRY(weft_sink_put_dag(self->recorder->sink, page, &self->page_pool, &cid));
  weft_dag_push(&self->recorder->pool, pages->links, weft_dag_link(&self->recorder->pool, &cid));
  weft_pool_clear(&self->page_pool);
  pages->bytes = 0;
  return WEFT_OK;
}

static weft_status_t add_to_page(writing_t *self, pages_t *pages, weft_dag_t *item, size_t bytes) {
  if (!pages->bytes) pages->items = weft_dag_list(&self->page_pool);
  weft_dag_push(&self->page_pool, pages->items, item);
  pages->bytes += bytes;
  return pages->bytes < PAGE_BYTES ? WEFT_OK : close_page(self, pages);
}

static void put_text(weft_pool_t *pool, weft_dag_t *map, const char *key, const char *text) {
  weft_dag_put(pool, map, key, weft_dag_text(pool, text ? text : ""));
}

// A weight or literal is stored when it is first linked to, so the file holds nothing that the root does not reach.
static weft_status_t link_value(writing_t *self, weft_pool_t *pool, const weft_ir_value_t *value,
                                weft_dag_t **out_link) {
  weft_cid_t *cid = &self->recorder->values[value ? value->id : WEFT_NONE].cid;
  if (value && value->blob && weft_cid_is_null(cid))
    WEFT_TRY(weft_sink_put_tensor(self->recorder->sink, &(weft_tensor_t){value->type, value->blob->data}, cid));
  *out_link = weft_dag_link(pool, cid);
  return WEFT_OK;
}

static const weft_cid_t *gradient_cid(const writing_t *self, const weft_ir_value_t *value) {
  return &self->recorder->values[self->gradients[value->id]].cid;
}

static const char *device_word(const writing_t *self) {
  return self->recorder->session->engine->kind->name;
}

// Records

// Of a node's outputs or their gradients: null if there is none, else a link for a single output, else a list.
static weft_dag_t *link_outputs(writing_t *self, const weft_ir_node_t *node, bool of_gradients) {
  weft_pool_t *pool = &self->record_pool;
  weft_dag_t *list = weft_dag_list(pool);
  bool has_any = false;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_ir_value_t *output = node->outputs[i];
    const weft_cid_t *cid = of_gradients ? gradient_cid(self, output) : &self->recorder->values[output->id].cid;
    if (node->output_count == 1) return weft_dag_link(pool, cid);
    has_any |= !weft_cid_is_null(cid);
    weft_dag_push(pool, list, weft_dag_link(pool, cid));
  }
  return has_any ? list : weft_dag_null(pool);
}

weft_dag_t *weft_record_describe(weft_pool_t *pool, const weft_ir_node_t *node, const char *device, const char *shape,
                                 const char *dtype) {
  weft_dag_t *metadata = weft_dag_map(pool);
  const weft_notes_t *notes = weft_notes_read(node);
  for (size_t i = 0; i < notes->metadata_keys.count; i++) {
    if (strcmp(notes->metadata_keys.items[i], WEFT_UUID_KEY) != 0)
      put_text(pool, metadata, notes->metadata_keys.items[i], notes->metadata_values.items[i]);
  }
  put_text(pool, metadata, "name", node->name);
  put_text(pool, metadata, "shape", shape);
  put_text(pool, metadata, "dtype", dtype);
  put_text(pool, metadata, "device", device);
  put_text(pool, metadata, "node", weft_pool_format(pool, "%u", node->id));
  return metadata;
}

static weft_dag_t *describe_node(writing_t *self, const weft_ir_node_t *node) {
  weft_pool_t *pool = &self->record_pool;
  weft_text_t shape = {.pool = pool};
  weft_text_t dtype = {.pool = pool};
  for (uint32_t i = 0; i < node->output_count; i++) {
    const weft_type_t *type = &self->recorder->values[node->outputs[i]->id].probe.type;
    weft_text_append(&dtype, "%s%s", i ? " " : "", weft_dtype_name(type->dtype));
    weft_text_append(&shape, "%s[", i ? " " : "");
    for (int32_t d = 0; d < type->rank; d++) weft_text_append(&shape, "%s%" PRId64, d ? "," : "", type->dims[d]);
    weft_text_append(&shape, "]");
  }
  return weft_record_describe(pool, node, device_word(self), weft_text_string(&shape), weft_text_string(&dtype));
}

static weft_status_t write_record(writing_t *self, const weft_ir_node_t *node, weft_cid_t *out_cid) {
  weft_pool_t *pool = &self->record_pool;
  weft_pool_clear(pool);
  weft_dag_t *inputs = weft_dag_list(pool);
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_dag_t *link;
    WEFT_TRY(link_value(self, pool, node->inputs[i], &link));
    weft_dag_push(pool, inputs, link);
  }
  weft_dag_t *record = weft_dag_map(pool);
  put_text(pool, record, "id", weft_node_metadata(node->graph, node->id, WEFT_UUID_KEY));
  put_text(pool, record, "op", node->op->name);
  weft_dag_put(pool, record, "input_cids", inputs);
  weft_dag_put(pool, record, "output_cid", link_outputs(self, node, false));
  weft_dag_put(pool, record, "gradient_cid", link_outputs(self, node, true));
  weft_dag_put(pool, record, "metadata", describe_node(self, node));
  WEFT_CHECK_MEMORY(!pool->failed);
  return weft_sink_put_dag(self->recorder->sink, record, pool, out_cid);
}

static weft_status_t write_records(writing_t *self, pages_t *pages) {
  const weft_graph_t *graph = self->recorder->graph;
  for (size_t n = 0; self->recorder->level == WEFT_RECORD_NODES && n < graph->nodes.count; n++) {
    weft_cid_t cid;
    weft_status_t status = write_record(self, graph->nodes.items[n], &cid);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(graph->nodes.items[n]).text, weft_last_error());
    WEFT_TRY(add_to_page(self, pages, weft_dag_link(&self->page_pool, &cid), LINK_BYTES));
  }
  return close_page(self, pages);
}

// Leaves

static weft_status_t add_leaf(writing_t *self, pages_t *pages, const char *name, const weft_ir_value_t *value,
                              const weft_cid_t *next) {
  weft_pool_t *pool = &self->page_pool;
  weft_dag_t *link;
  WEFT_TRY(link_value(self, pool, value, &link));
  weft_dag_t *entry = weft_dag_map(pool);
  put_text(pool, entry, "name", name);
  weft_dag_put(pool, entry, "value", weft_dag_int(pool, value->id));
  weft_dag_put(pool, entry, "cid", link);
  if (!weft_cid_is_null(gradient_cid(self, value)))
    weft_dag_put(pool, entry, "gradient_cid", weft_dag_link(pool, gradient_cid(self, value)));
  if (next) weft_dag_put(pool, entry, "next_cid", weft_dag_link(pool, next));
  return add_to_page(self, pages, entry, ENTRY_BYTES + (name ? MENDED_BYTES * strlen(name) : 0));
}

static weft_status_t list_ports(writing_t *self, weft_dag_t *leaves, const char *key, const weft_port_t *ports,
                                size_t count) {
  pages_t pages = begin_pages(self, "entries");
  for (size_t i = 0; i < count; i++) WEFT_TRY(add_leaf(self, &pages, ports[i].name, ports[i].value, NULL));
  weft_dag_put(&self->recorder->pool, leaves, key, pages.links);
  return close_page(self, &pages);
}

static weft_status_t list_kind(writing_t *self, weft_dag_t *leaves, const char *key, weft_value_kind_t kind) {
  const weft_graph_t *graph = self->recorder->graph;
  pages_t pages = begin_pages(self, "entries");
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    const weft_cid_t *next = kind == WEFT_VALUE_STATE ? &self->recorder->values[value->id].next_cid : NULL;
    if (value->kind == kind) WEFT_TRY(add_leaf(self, &pages, value->name, value, next));
  }
  weft_dag_put(&self->recorder->pool, leaves, key, pages.links);
  return close_page(self, &pages);
}

static weft_status_t write_leaves(writing_t *self, weft_cid_t *out_cid) {
  const weft_graph_t *graph = self->recorder->graph;
  weft_pool_t *pool = &self->recorder->pool;
  weft_dag_t *leaves = weft_dag_map(pool);
  WEFT_TRY(list_ports(self, leaves, "inputs", graph->inputs.items, graph->inputs.count));
  WEFT_TRY(list_kind(self, leaves, "weights", WEFT_VALUE_WEIGHT));
  WEFT_TRY(list_kind(self, leaves, "states", WEFT_VALUE_STATE));
  WEFT_TRY(list_ports(self, leaves, "outputs", graph->outputs.items, graph->outputs.count));
  WEFT_CHECK_MEMORY(!pool->failed);
  return weft_sink_put_dag(self->recorder->sink, leaves, pool, out_cid);
}

// The graph, the options and the root

// The leaves hold the contents, so each weight becomes an input, and each state starts as zeros.
static weft_status_t drop_contents(weft_graph_t *graph) {
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    if (value->kind != WEFT_VALUE_WEIGHT && value->kind != WEFT_VALUE_STATE) continue;
    weft_blob_release(value->blob);
    value->blob = NULL;
    if (value->kind == WEFT_VALUE_STATE) continue;
    value->kind = WEFT_VALUE_INPUT;
    weft_port_t port = {.name = weft_pool_format(&graph->pool, "#%u", value->id), .value = value};
    WEFT_CHECK_MEMORY(port.name && WEFT_PUSH(&graph->pool, graph->inputs, port));
    WEFT_REQUIRE(!weft_table_get_string(&graph->input_names, port.name), WEFT_ERROR_UNSUPPORTED,
                 "input \"%s\" has the name that a record gives to weight %s", port.name, weft_value_label(value).text);
  }
  return WEFT_OK;
}

static weft_status_t append(void *stream, const void *bytes, size_t count) {
  return weft_stream_append(stream, bytes, count);
}

// It spoils the recorder's graph, and so comes last.
static weft_status_t write_graph(weft_recorder_t *recorder, weft_cid_t *out_cid) {
  weft_stream_writer_t *stream;
  WEFT_TRY(drop_contents(recorder->graph));
  WEFT_TRY(weft_stream_begin(recorder->sink, NULL, &stream));
  weft_status_t status = weft_file_stream(recorder->graph, append, stream);
  weft_status_t ended = weft_stream_end(stream, status == WEFT_OK ? out_cid : NULL);
  return status == WEFT_OK ? ended : status;
}

static weft_status_t write_options(const writing_t *self, weft_cid_t *out_cid) {
  static const char *const precisions[] = {"model", "tf32", "fp16", "bf16"};
  const weft_engine_t *engine = self->recorder->session->engine;
  weft_pool_t *pool = &self->recorder->pool;
  weft_dag_t *options = weft_dag_map(pool);
  put_text(pool, options, "precision", precisions[engine->options.precision]);
  put_text(pool, options, "kernels", engine->options.kernels == WEFT_KERNELS_LIBRARY ? "library" : "auto");
  weft_dag_put(pool, options, "unoptimized", weft_dag_bool(pool, engine->options.unoptimized));
  put_text(pool, options, "device", device_word(self));
  put_text(pool, options, "device_name", engine->info.name);
  put_text(pool, options, "weft", weft_version());
  WEFT_CHECK_MEMORY(!pool->failed);
  return weft_sink_put_dag(self->recorder->sink, options, pool, out_cid);
}

static weft_status_t write_root(writing_t *self, weft_cid_t *out_root) {
  weft_recorder_t *recorder = self->recorder;
  weft_pool_t *pool = &recorder->pool;
  pages_t records = begin_pages(self, "records");
  weft_cid_t leaves;
  weft_cid_t options;
  weft_cid_t graph;
  WEFT_TRY(write_records(self, &records));
  WEFT_TRY(write_leaves(self, &leaves));
  WEFT_TRY(write_options(self, &options));
  WEFT_TRY(write_graph(recorder, &graph));

  bool is_boundary = recorder->level == WEFT_RECORD_BOUNDARY;
  weft_dag_t *root = weft_dag_map(pool);
  put_text(pool, root, "format", "weft-run");
  weft_dag_put(pool, root, "version", weft_dag_int(pool, 1));
  put_text(pool, root, "level", is_boundary ? "boundary" : "nodes");
  weft_dag_put(pool, root, "fused",
               weft_dag_bool(pool, is_boundary && !recorder->session->engine->options.unoptimized));
  weft_dag_put(pool, root, "graph", weft_dag_link(pool, &graph));
  weft_dag_put(pool, root, "options", weft_dag_link(pool, &options));
  weft_dag_put(pool, root, "records", records.links);
  weft_dag_put(pool, root, "leaves", weft_dag_link(pool, &leaves));
  WEFT_CHECK_MEMORY(!pool->failed);
  const void *data;
  size_t bytes;
  WEFT_TRY(weft_dag_encode(root, pool, &data, &bytes));
  return weft_sink_finish(recorder->sink, data, bytes, out_root);
}

weft_status_t weft_recorder_finish(weft_recorder_t *recorder, weft_cid_t *out_root) {
  const weft_pool_t empty = {.context = recorder->pool.context};
  writing_t writing = {recorder, weft_find_gradients(recorder->graph, &recorder->pool), empty, empty};
  WEFT_CHECK_MEMORY(writing.gradients);
  weft_status_t status = write_root(&writing, out_root);
  weft_pool_clear(&writing.page_pool);
  weft_pool_clear(&writing.record_pool);
  return status;
}
