// Taking a CAR file as far as its readers go. Its hashes are corrected first, or no mutation would pass them.
#include <string.h>
#include <unistd.h>

#include "runtime/provenance/store/blocks.h"
#include "runtime/provenance/store/car.h"
#include "tests/fuzz/targets.h"
#include "weft/audit.h"

static void replace_all(uint8_t *data, size_t size, const weft_cid_t *old, const weft_cid_t *corrected) {
  if (weft_cid_equal(old, corrected)) return;
  for (size_t i = 0; i + sizeof *old <= size; i++) {
    if (data[i] == old->bytes[0] && memcmp(data + i, old, sizeof *old) == 0) memcpy(data + i, corrected, sizeof *old);
  }
}

// A block comes before those that link to it, so one pass serves.
static void correct_hashes(const weft_file_t *file, uint8_t *data, weft_pool_t *pool) {
  uint64_t next;
  if (weft_car_read_header(file, pool, &(weft_cid_t){0}, &next) != WEFT_OK) return;
  weft_car_section_t section;
  while (next < file->size && weft_car_read_section(file, next, &section) == WEFT_OK) {
    weft_cid_t cid;
    if (weft_cid_of_block(weft_cid_codec(&section.cid), data + section.offset, section.bytes, &cid) == WEFT_OK)
      replace_all(data, file->size, &section.cid, &cid);
    next = section.offset + section.bytes;
  }
}

// Verifying is left out, as a valid graph may ask for any amount of work.
static weft_status_t read_run(const char *path) {
  weft_audit_t *audit;
  WEFT_TRY(weft_audit_open(path, NULL, &audit));
  const weft_graph_t *graph = weft_audit_graph(audit);
  weft_status_t status = weft_audit_diff(audit, audit, 0, &(weft_diff_report_t)WEFT_DIFF_REPORT_INIT);
  for (size_t i = 0; status == WEFT_OK && i < weft_graph_output_count(graph); i++) {
    weft_value_t value = weft_graph_output_at(graph, i);
    const weft_cid_t *cid = weft_audit_value_cid(audit, value);
    const weft_node_t *nodes;
    status = weft_audit_chain(audit, value, &nodes, &(size_t){0});
    if (status == WEFT_OK && cid) status = weft_audit_tensor(audit, cid, &(weft_tensor_t){0});
    if (cid) (void)weft_audit_consumers(audit, cid, NULL, 0);
  }
  weft_audit_close(audit);
  return status;
}

// What the strict reader takes has one encoding.
static weft_status_t read_root(weft_store_t *store, const char *path, weft_pool_t *pool) {
  const weft_cid_t *cid = weft_store_root(store);
  WEFT_TRY(weft_store_check_all(store));
  WEFT_TRY(weft_store_check_links(store, cid));
  const weft_dag_t *root;
  const void *data;
  size_t bytes;
  weft_cid_t again;
  WEFT_TRY(weft_store_get_dag(store, cid, pool, &root));
  WEFT_TRY(weft_dag_encode(root, pool, &data, &bytes));
  WEFT_TRY(weft_cid_of_block(WEFT_CODEC_DAG_CBOR, data, bytes, &again));
  WEFT_REQUIRE(weft_cid_equal(cid, &again), WEFT_ERROR_INTERNAL, "the root has a second encoding");
  if (weft_dag_get(root, "size")) return weft_store_get_bytes(store, cid, pool, &data, &bytes);
  if (weft_dag_get(root, "shape")) return weft_store_get_tensor(store, cid, pool, &(weft_tensor_t){0});
  return read_run(path);
}

static weft_status_t rewrite(const weft_file_t *file, const uint8_t *data) {
  WEFT_REQUIRE(pwrite(file->descriptor, data, file->size, 0) == (ssize_t)file->size, WEFT_ERROR_INTERNAL,
               "cannot write a temporary file");
  return WEFT_OK;
}

static weft_status_t try_file(const weft_file_t *file, const uint8_t *data, weft_pool_t *pool) {
  uint8_t *corrected = weft_pool_copy(pool, data, file->size, 1);
  WEFT_TRY(rewrite(file, corrected));
  correct_hashes(file, corrected, pool);
  WEFT_TRY(rewrite(file, corrected));
  weft_store_t *store;
  WEFT_TRY(weft_store_open(NULL, file->path, NULL, &store));
  weft_status_t status = read_root(store, file->path, pool);
  weft_store_close(store);
  return status;
}

weft_status_t fuzz_car(const uint8_t *data, size_t size) {
  FILE *temporary = tmpfile();
  WEFT_REQUIRE(temporary, WEFT_ERROR_INTERNAL, "cannot make a temporary file");
  weft_pool_t pool = {0};
  weft_file_t file = {weft_pool_format(&pool, "/proc/self/fd/%d", fileno(temporary)), fileno(temporary), size};
  weft_status_t status = try_file(&file, data, &pool);
  weft_pool_clear(&pool);
  fclose(temporary);
  return status;
}
