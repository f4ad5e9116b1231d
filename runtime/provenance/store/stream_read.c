// Reading a tensor or a byte string. Its manifest must fit blocks that exist before any room is made for it.
#include "runtime/base/table.h"
#include "runtime/provenance/store/stream.h"

// A tensor of zeros rightly names one block many times, but a small file must not ask for unbounded memory that way.
enum { REPEATED_BYTES = 1 << 30 };

typedef struct manifest {
  weft_pool_t pool;
  const weft_dag_t *blocks;
  weft_type_t type;
  size_t bytes;
} manifest_t;

static weft_status_t parse_type(const weft_dag_t *dag, manifest_t *manifest) {
  const weft_dag_t *dtype = weft_dag_get(dag, "dtype");
  const weft_dag_t *shape = weft_dag_get(dag, "shape");
  WEFT_REQUIRE(dag->items.count == 3 && dtype && dtype->kind == WEFT_DAG_TEXT && shape && shape->kind == WEFT_DAG_LIST,
               WEFT_ERROR_FORMAT, "it must hold just blocks, a dtype and a shape");
  weft_type_t *type = &manifest->type;
  for (weft_dtype_t known = WEFT_F16; weft_dtype_size(known); known++) {
    if (strcmp(weft_dtype_name(known), dtype->text) == 0) type->dtype = known;
  }
  WEFT_REQUIRE(type->dtype, WEFT_ERROR_FORMAT, "its dtype is unknown");
  WEFT_REQUIRE(shape->items.count <= WEFT_MAX_RANK, WEFT_ERROR_FORMAT, "it has more than %d dimensions", WEFT_MAX_RANK);
  for (size_t axis = 0; axis < shape->items.count; axis++) {
    const weft_dag_t *size = shape->items.items[axis];
    WEFT_REQUIRE(size->kind == WEFT_DAG_INT && size->integer >= 0, WEFT_ERROR_FORMAT, "dimension %zu is no size", axis);
    type->dims[type->rank++] = size->integer;
  }
  WEFT_REQUIRE(weft_type_count(type) >= 0, WEFT_ERROR_FORMAT, "it has more than 2^48 elements");
  manifest->bytes = weft_type_bytes(type);
  return WEFT_OK;
}

static weft_status_t parse_size(const weft_dag_t *dag, manifest_t *manifest) {
  const weft_dag_t *size = weft_dag_get(dag, "size");
  WEFT_REQUIRE(dag->items.count == 2 && size && size->kind == WEFT_DAG_INT && size->integer >= 0, WEFT_ERROR_FORMAT,
               "it must hold just blocks and a size");
  manifest->bytes = (size_t)size->integer;
  return WEFT_OK;
}

// There is one way to cut the bytes, so that equal tensors have equal CIDs.
static weft_status_t check_blocks(weft_store_t *store, const manifest_t *manifest) {
  const weft_dag_t *blocks = manifest->blocks;
  size_t count = weft_align(manifest->bytes, WEFT_BLOCK_BYTES) / WEFT_BLOCK_BYTES;
  WEFT_REQUIRE(blocks && blocks->kind == WEFT_DAG_LIST && blocks->items.count == count, WEFT_ERROR_FORMAT,
               "its %zu bytes need a list of %zu blocks", manifest->bytes, count);
  for (size_t i = 0; i < count; i++) {
    const weft_dag_t *block = blocks->items.items[i];
    WEFT_REQUIRE(block->kind == WEFT_DAG_LINK && weft_cid_codec(&block->link) == WEFT_CODEC_RAW, WEFT_ERROR_FORMAT,
                 "item %zu is no link to a raw block", i);
    size_t needed = WEFT_MIN(manifest->bytes - i * WEFT_BLOCK_BYTES, WEFT_BLOCK_BYTES);
    size_t found;
    WEFT_TRY(weft_store_block_size(store, &block->link, &found));
    WEFT_REQUIRE(found == needed, WEFT_ERROR_FORMAT, "block %s has %zu bytes, not %zu",
                 weft_cid_label(&block->link).text, found, needed);
  }
  return WEFT_OK;
}

static weft_status_t read_manifest(weft_store_t *store, const weft_cid_t *cid, bool is_tensor, manifest_t *manifest) {
  const weft_dag_t *dag;
  WEFT_TRY(weft_store_get_dag(store, cid, &manifest->pool, &dag));
  manifest->blocks = weft_dag_get(dag, "blocks");
  weft_status_t status = is_tensor ? parse_type(dag, manifest) : parse_size(dag, manifest);
  if (status == WEFT_OK) status = check_blocks(store, manifest);
  WEFT_REQUIRE(status == WEFT_OK, status, "manifest %s: %s", weft_cid_label(cid).text, weft_last_error());
  return WEFT_OK;
}

static weft_status_t check_repeats(const weft_cid_t *cid, manifest_t *manifest) {
  weft_table_t distinct = {.pool = &manifest->pool};
  size_t count = manifest->blocks->items.count;
  for (size_t i = 0; i < count; i++)
    WEFT_CHECK_MEMORY(weft_table_put(&distinct, &manifest->blocks->items.items[i]->link, sizeof *cid, manifest));
  WEFT_REQUIRE(count - distinct.count <= REPEATED_BYTES / WEFT_BLOCK_BYTES, WEFT_ERROR_FORMAT,
               "manifest %s: its repeated blocks come to more than 1 GiB", weft_cid_label(cid).text);
  return WEFT_OK;
}

static weft_status_t gather(weft_store_t *store, const manifest_t *manifest, weft_pool_t *pool, void **out_data) {
  char *whole = *out_data = weft_pool_allocate(pool, manifest->bytes, 1);
  WEFT_CHECK_MEMORY(whole);
  for (size_t i = 0; i < manifest->blocks->items.count; i++) {
    const void *data;
    size_t bytes;
    WEFT_TRY(weft_store_get(store, &manifest->blocks->items.items[i]->link, &data, &bytes));
    memcpy(whole + i * WEFT_BLOCK_BYTES, data, bytes);
  }
  return WEFT_OK;
}

// Without a pool, it reads only the manifest. Of that, only the type and the size last.
static weft_status_t read_stream(weft_store_t *store, const weft_cid_t *cid, bool is_tensor, weft_pool_t *pool,
                                 manifest_t *out_manifest, void **out_data) {
  *out_manifest = (manifest_t){.pool = {.context = weft_store_context(store)}};
  weft_status_t status = read_manifest(store, cid, is_tensor, out_manifest);
  if (status == WEFT_OK && pool) status = check_repeats(cid, out_manifest);
  if (status == WEFT_OK && pool) status = gather(store, out_manifest, pool, out_data);
  weft_pool_clear(&out_manifest->pool);
  return status;
}

weft_status_t weft_store_tensor_type(weft_store_t *store, const weft_cid_t *cid, weft_type_t *out_type) {
  manifest_t manifest;
  WEFT_TRY(read_stream(store, cid, true, NULL, &manifest, NULL));
  *out_type = manifest.type;
  return WEFT_OK;
}

weft_status_t weft_store_get_tensor(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool,
                                    weft_tensor_t *out_tensor) {
  manifest_t manifest;
  void *data = NULL;
  WEFT_TRY(read_stream(store, cid, true, pool, &manifest, &data));
  *out_tensor = (weft_tensor_t){manifest.type, data};
  return WEFT_OK;
}

weft_status_t weft_store_get_bytes(weft_store_t *store, const weft_cid_t *cid, weft_pool_t *pool, const void **out_data,
                                   size_t *out_bytes) {
  manifest_t manifest;
  void *data = NULL;
  WEFT_TRY(read_stream(store, cid, false, pool, &manifest, &data));
  *out_data = data;
  *out_bytes = manifest.bytes;
  return WEFT_OK;
}
