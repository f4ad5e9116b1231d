// An index of where each block lies, and a buffer for one of them.
#include "runtime/provenance/store/store.h"

#include <inttypes.h>

#include "runtime/base/table.h"
#include "runtime/provenance/store/car.h"
#include "runtime/provenance/store/folder.h"

typedef struct block {
  weft_car_section_t section;  // With offset 0 if it is in the folder.
  bool is_hashed;
  bool is_whole;  // It is hashed, and so is all that it reaches.
  size_t walk;    // The last that met it.
} block_t;

typedef WEFT_LIST(block_t *) blocks_t;

struct weft_store {
  weft_pool_t pool;
  weft_file_t car;
  const char *folder;
  weft_cid_t root;
  blocks_t sections;   // Of the CAR, repeats included.
  weft_table_t index;  // By CID.
  size_t walks;
  const block_t *loaded;
  void *buffer;
};

static weft_status_t add_block(weft_store_t *store, const weft_car_section_t *section, block_t **out_block) {
  block_t *block = *out_block = WEFT_NEW(&store->pool, block_t, 1);
  WEFT_CHECK_MEMORY(block);
  block->section = *section;
  WEFT_CHECK_MEMORY(weft_table_put(&store->index, &section->cid, sizeof section->cid, block));
  return WEFT_OK;
}

static weft_status_t find_in_folder(weft_store_t *store, const weft_cid_t *cid, block_t **out_block) {
  char path[PATH_MAX];
  weft_file_t file;
  WEFT_TRY(weft_folder_block_path(store->folder, cid, path));
  WEFT_REQUIRE(weft_file_open(path, &file) == WEFT_OK, WEFT_ERROR_FORMAT, "block %s is missing: %s",
               weft_cid_label(cid).text, weft_last_error());
  weft_file_close(&file);
  WEFT_REQUIRE(file.size <= WEFT_READ_BLOCK_BYTES, WEFT_ERROR_FORMAT, "block %s holds more than 2 MiB", path);
  return add_block(store, &(weft_car_section_t){.cid = *cid, .bytes = file.size}, out_block);
}

static weft_status_t find(weft_store_t *store, const weft_cid_t *cid, block_t **out_block) {
  *out_block = weft_table_get(&store->index, cid, sizeof *cid);
  if (*out_block) return WEFT_OK;
  if (store->folder) return find_in_folder(store, cid, out_block);
  return weft_fail(WEFT_ERROR_FORMAT, "block %s is missing from %s%s", weft_cid_label(cid).text, store->car.path,
                   store->sections.count == 1 ? ", which holds one block: its block folder may be needed" : "");
}

// Puts the block's name and place before the current message.
static weft_status_t locate(const weft_store_t *store, const block_t *block, weft_status_t status) {
  weft_label_t name = weft_cid_label(&block->section.cid);
  if (!block->section.offset)
    return weft_fail(status, "block %s in %s: %s", name.text, store->folder, weft_last_error());
  return weft_fail(status, "block %s at offset %" PRIu64 " of %s: %s", name.text, block->section.offset,
                   store->car.path, weft_last_error());
}

static weft_status_t fill_buffer(weft_store_t *store, const weft_car_section_t *section) {
  if (section->offset) return weft_file_read_at(&store->car, section->offset, section->bytes, store->buffer);
  char path[PATH_MAX];
  weft_file_t file;
  WEFT_TRY(weft_folder_block_path(store->folder, &section->cid, path));
  WEFT_TRY(weft_file_open(path, &file));
  weft_status_t status = weft_file_read_at(&file, 0, section->bytes, store->buffer);
  weft_file_close(&file);
  return status;
}

// Whatever comes from the disk is hashed, as the file may have changed since the last read.
static weft_status_t load(weft_store_t *store, block_t *block) {
  if (store->loaded == block) return WEFT_OK;
  store->loaded = NULL;
  const weft_car_section_t *section = &block->section;
  weft_cid_t found;
  WEFT_TRY(fill_buffer(store, section));
  WEFT_TRY(weft_cid_of_block(weft_cid_codec(&section->cid), store->buffer, section->bytes, &found));
  block->is_hashed = weft_cid_equal(&found, &section->cid);
  if (!block->is_hashed)
    return locate(store, block, weft_fail(WEFT_ERROR_FORMAT, "it is damaged: its bytes do not match its hash"));
  store->loaded = block;
  return WEFT_OK;
}

static weft_status_t decode(weft_store_t *store, block_t *block, weft_pool_t *pool, const weft_dag_t **out_dag) {
  if (weft_cid_codec(&block->section.cid) != WEFT_CODEC_DAG_CBOR)
    return locate(store, block, weft_fail(WEFT_ERROR_FORMAT, "it is raw, where DAG-CBOR is needed"));
  WEFT_TRY(load(store, block));
  weft_status_t status = weft_dag_decode(store->buffer, block->section.bytes, pool, out_dag);
  return status == WEFT_OK ? status : locate(store, block, status);
}

static weft_status_t index_car(weft_store_t *store, const char *path, const char *folder) {
  path = weft_pool_string(&store->pool, path);
  store->folder = weft_pool_string(&store->pool, folder);
  store->buffer = weft_allocate(store->pool.context, WEFT_READ_BLOCK_BYTES, 1);
  WEFT_CHECK_MEMORY(store->buffer && !store->pool.failed);
  WEFT_TRY(weft_file_open(path, &store->car));
  uint64_t next;
  WEFT_TRY(weft_car_read_header(&store->car, &store->pool, &store->root, &next));
  for (block_t *block = NULL; next < store->car.size;) {
    weft_car_section_t section;
    weft_status_t status = weft_car_read_section(&store->car, next, &section);
    // A wrong length shows only at the next section, but then its own block fails too, and is the one to name.
    if (status == WEFT_ERROR_FORMAT && block) WEFT_TRY(load(store, block));
    WEFT_TRY(status);
    WEFT_TRY(add_block(store, &section, &block));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&store->pool, store->sections, block));
    next = section.offset + section.bytes;
  }
  return WEFT_OK;
}

weft_status_t weft_store_open(const weft_context_t *context, const char *path, const char *folder,
                              weft_store_t **out_store) {
  *out_store = NULL;
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "the path of a CAR file is needed");
  weft_store_t *store = weft_allocate(context, 1, sizeof *store);
  WEFT_CHECK_MEMORY(store);
  *store = (weft_store_t){.pool = {.context = context}, .car = {.descriptor = -1}, .index = {.pool = &store->pool}};
  weft_status_t status = index_car(store, path, folder);
  if (status != WEFT_OK) {
    weft_store_close(store);
    return status;
  }
  *out_store = store;
  return WEFT_OK;
}

void weft_store_close(weft_store_t *store) {
  if (!store) return;
  weft_file_close(&store->car);
  weft_release(store->pool.context, store->buffer);
  weft_pool_clear(&store->pool);
  weft_release(store->pool.context, store);
}

const weft_context_t *weft_store_context(const weft_store_t *store) {
  return store->pool.context;
}

const weft_cid_t *weft_store_root(const weft_store_t *store) {
  return &store->root;
}

weft_status_t weft_store_get(weft_store_t *store, const weft_cid_t *cid, const void **out_data, size_t *out_bytes) {
  block_t *block;
  WEFT_TRY(find(store, cid, &block));
  WEFT_TRY(load(store, block));
  *out_data = store->buffer;
  *out_bytes = block->section.bytes;
  return WEFT_OK;
}

weft_status_t weft_store_get_dag(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool,
                                 const weft_dag_t **out_dag) {
  block_t *block;
  WEFT_TRY(find(store, cid, &block));
  return decode(store, block, pool, out_dag);
}

weft_status_t weft_store_block_size(weft_store_t *store, const weft_cid_t *cid, size_t *out_bytes) {
  block_t *block;
  WEFT_TRY(find(store, cid, &block));
  *out_bytes = block->section.bytes;
  return WEFT_OK;
}

weft_status_t weft_store_check_all(weft_store_t *store) {
  for (size_t i = 0; i < store->sections.count; i++) {
    if (!store->sections.items[i]->is_hashed) WEFT_TRY(load(store, store->sections.items[i]));
  }
  return WEFT_OK;
}

// A queue that takes each block once, so neither a long chain of links nor a repeated one costs more than its size.
typedef struct walk {
  weft_store_t *store;
  weft_pool_t pool;
  blocks_t queue;
} walk_t;

static weft_status_t enqueue_links(walk_t *walk, const weft_dag_t *dag) {
  for (size_t i = 0; i < dag->items.count; i++) WEFT_TRY(enqueue_links(walk, dag->items.items[i]));
  if (dag->kind != WEFT_DAG_LINK) return WEFT_OK;
  block_t *block;
  WEFT_TRY(find(walk->store, &dag->link, &block));
  if (block->is_whole || block->walk == walk->store->walks) return WEFT_OK;
  block->walk = walk->store->walks;
  WEFT_CHECK_MEMORY(WEFT_PUSH(&walk->pool, walk->queue, block));
  return WEFT_OK;
}

static weft_status_t visit(walk_t *walk, block_t *block) {
  weft_store_t *store = walk->store;
  if (weft_cid_codec(&block->section.cid) == WEFT_CODEC_RAW) return block->is_hashed ? WEFT_OK : load(store, block);
  weft_pool_t pool = {.context = store->pool.context};
  const weft_dag_t *dag = NULL;
  weft_status_t status = decode(store, block, &pool, &dag);
  if (dag) status = enqueue_links(walk, dag);
  if (dag && status == WEFT_ERROR_FORMAT)
    weft_set_error("%s; block %s links to it", weft_last_error(), weft_cid_label(&block->section.cid).text);
  weft_pool_clear(&pool);
  return status;
}

weft_status_t weft_store_check_links(weft_store_t *store, const weft_cid_t *cid) {
  walk_t walk = {.store = store, .pool = {.context = store->pool.context}};
  store->walks++;
  weft_status_t status = enqueue_links(&walk, &(weft_dag_t){.kind = WEFT_DAG_LINK, .link = *cid});
  for (size_t i = 0; status == WEFT_OK && i < walk.queue.count; i++) status = visit(&walk, walk.queue.items[i]);
  for (size_t i = 0; status == WEFT_OK && i < walk.queue.count; i++) walk.queue.items[i]->is_whole = true;
  weft_pool_clear(&walk.pool);
  return status;
}
