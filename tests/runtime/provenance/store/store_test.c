// Blocks and tensors through a CAR and a folder, whole and damaged.
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/provenance/store/blocks.h"
#include "tests/support/allocator.h"
#include "tests/support/files.h"

static float values[] = {1, 2, 3, 4, 5, 6};
static const weft_tensor_t small = {{WEFT_F32, 2, {2, 3}}, values};
static uint8_t large[3 * WEFT_BLOCK_BYTES + 5];

// Ends run.car with a root that is a link to `cid`.
static weft_status_t finish(weft_sink_t *sink, const weft_cid_t *cid) {
  weft_pool_t pool = {0};
  const void *data;
  size_t bytes;
  weft_status_t status = weft_dag_encode(weft_dag_link(&pool, cid), &pool, &data, &bytes);
  if (status == WEFT_OK) status = weft_sink_finish(sink, data, bytes, &(weft_cid_t){0});
  weft_pool_clear(&pool);
  return status;
}

static weft_status_t write_car(const weft_context_t *context, const char *folder, const weft_tensor_t *tensor,
                               weft_cid_t *out_cid) {
  weft_sink_t *sink;
  WEFT_TRY(weft_sink_open(context, test_path("run.car").text, folder, &sink));
  weft_status_t status = weft_sink_put_tensor(sink, tensor, out_cid);
  if (status == WEFT_OK) status = finish(sink, out_cid);
  weft_sink_close(sink);
  return status;
}

// Checks all of run.car, then reads a tensor, which must equal `want` if that is given.
static weft_status_t read_car(const weft_context_t *context, const char *folder, const weft_cid_t *cid,
                              const weft_tensor_t *want) {
  weft_store_t *store;
  WEFT_TRY(weft_store_open(context, test_path("run.car").text, folder, &store));
  weft_pool_t pool = {.context = context};
  weft_tensor_t got;
  weft_status_t status = weft_store_check_all(store);
  if (status == WEFT_OK) status = weft_store_check_links(store, weft_store_root(store));
  if (status == WEFT_OK) status = weft_store_get_tensor(store, cid, &pool, &got);
  if (status == WEFT_OK && want && EXPECT(memcmp(&got.type, &want->type, sizeof got.type) == 0))
    EXPECT(memcmp(got.data, want->data, weft_type_bytes(&got.type)) == 0);
  weft_pool_clear(&pool);
  weft_store_close(store);
  return status;
}

static long size_of(const char *name) {
  struct stat facts;
  return stat(test_path(name).text, &facts) == 0 ? facts.st_size : -1;
}

TEST(store, keeps_tensors_of_any_size_and_equal_blocks_once) {
  large[sizeof large - 1] = 7;
  const weft_tensor_t tensors[] = {small,
                                   {{.dtype = WEFT_F32}, values},
                                   {WEFT_TYPE(WEFT_I64, 3, 0), values},
                                   {WEFT_TYPE(WEFT_U8, WEFT_BLOCK_BYTES), large},
                                   {WEFT_TYPE(WEFT_U8, sizeof large), large}};
  for (size_t i = 0; i < WEFT_COUNT(tensors); i++) {
    weft_cid_t written;
    weft_cid_t named;
    ASSERT_OK(write_car(NULL, NULL, &tensors[i], &written));
    ASSERT_OK(weft_tensor_cid(&tensors[i], &named));
    EXPECT(weft_cid_equal(&written, &named));
    EXPECT_OK(read_car(NULL, NULL, &written, &tensors[i]));
    EXPECT(size_of("run.car") < WEFT_BLOCK_BYTES + 1000);
  }
}

static weft_status_t put_in_pieces(weft_sink_t *sink, const weft_type_t *type, size_t piece, weft_cid_t *out_cid) {
  weft_stream_writer_t *writer;
  WEFT_TRY(weft_stream_begin(sink, type, &writer));
  for (size_t done = 0; done < sizeof large; done += piece)
    EXPECT_OK(weft_stream_append(writer, large + done, WEFT_MIN(piece, sizeof large - done)));
  return weft_stream_end(writer, out_cid);
}

TEST(store, cuts_a_stream_alike_whatever_its_pieces) {
  large[sizeof large - 1] = 7;
  const weft_tensor_t tensor = {WEFT_TYPE(WEFT_U8, sizeof large), large};
  weft_cid_t whole;
  weft_cid_t cid;
  weft_sink_t *sink;
  ASSERT_OK(weft_tensor_cid(&tensor, &whole));
  ASSERT_OK(weft_sink_open(NULL, test_path("run.car").text, NULL, &sink));
  for (size_t piece = 1001; piece < sizeof large; piece *= 37)
    EXPECT(EXPECT_OK(put_in_pieces(sink, &tensor.type, piece, &cid)) && weft_cid_equal(&cid, &whole));
  EXPECT_FAILS(put_in_pieces(sink, &WEFT_TYPE(WEFT_U16, sizeof large), 1001, &cid), WEFT_ERROR_ARGUMENT, "given only");
  EXPECT_OK(put_in_pieces(sink, NULL, 99999, &cid));
  EXPECT_EQ(size_of("run.car"), -1);
  EXPECT_OK(finish(sink, &cid));
  weft_sink_close(sink);
  weft_store_t *store;
  ASSERT_OK(weft_store_open(NULL, test_path("run.car").text, NULL, &store));
  weft_pool_t pool = {0};
  const void *data;
  size_t bytes;
  if (EXPECT_OK(weft_store_get_bytes(store, &cid, &pool, &data, &bytes)))
    EXPECT(bytes == sizeof large && memcmp(data, large, bytes) == 0);
  weft_pool_clear(&pool);
  weft_store_close(store);
}

TEST(store, leaves_nothing_when_unfinished) {
  test_make_folder("runs");
  weft_sink_t *sink;
  ASSERT_OK(weft_sink_open(NULL, test_path("runs/run.car").text, NULL, &sink));
  EXPECT_OK(weft_sink_put_tensor(sink, &small, &(weft_cid_t){0}));
  weft_sink_close(sink);
  EXPECT_EQ(rmdir(test_path("runs").text), 0);
}

// Writing over a file would wait for the disk.
static void replace_car(const char *bytes, size_t count) {
  unlink(test_path("run.car").text);
  test_write_file("run.car", bytes, count);
}

TEST(store, locates_every_flipped_byte_and_every_cut) {
  weft_cid_t cid;
  ASSERT_OK(write_car(NULL, NULL, &small, &cid));
  char bytes[1024];
  size_t size = test_read_file("run.car", bytes, sizeof bytes);
  const size_t header_bytes = 59;
  for (size_t i = 0; i < size; i++) {
    bytes[i] ^= 4;
    replace_car(bytes, size);
    EXPECT_FAILS(read_car(NULL, NULL, &cid, NULL), WEFT_ERROR_FORMAT, i < header_bytes ? "run.car" : "at offset");
    bytes[i] ^= 4;
    replace_car(bytes, i);
    EXPECT_FAILS(read_car(NULL, NULL, &cid, NULL), WEFT_ERROR_FORMAT, "run.car");
  }
}

TEST(store, names_a_folders_damaged_or_missing_block_and_replaces_it) {
  test_path_t folder = test_path("blocks");
  weft_cid_t cid;
  weft_cid_t raw;
  ASSERT_OK(write_car(NULL, folder.text, &small, &cid));
  EXPECT_OK(read_car(NULL, folder.text, &cid, &small));
  EXPECT_FAILS(read_car(NULL, NULL, &cid, NULL), WEFT_ERROR_FORMAT, "block folder may be needed");
  ASSERT_OK(weft_cid_of_block(WEFT_CODEC_RAW, values, sizeof values, &raw));
  weft_label_t label = weft_cid_label(&raw);
  char name[300];
  snprintf(name, sizeof name, "blocks/%s", label.text);
  test_write_file(name, large, sizeof values);
  EXPECT_FAILS(read_car(NULL, folder.text, &cid, NULL), WEFT_ERROR_FORMAT, label.text);
  ASSERT_OK(write_car(NULL, folder.text, &small, &cid));
  EXPECT_OK(read_car(NULL, folder.text, &cid, &small));
  test_write_file(name, large, sizeof large);
  EXPECT_FAILS(read_car(NULL, folder.text, &cid, NULL), WEFT_ERROR_FORMAT, "more than 2 MiB");
  unlink(test_path(name).text);
  EXPECT_FAILS(read_car(NULL, folder.text, &cid, NULL), WEFT_ERROR_FORMAT, "is missing");
  EXPECT_CONTAINS(weft_last_error(), label.text);
  EXPECT_CONTAINS(weft_last_error(), weft_cid_label(&cid).text);
}

// A manifest of `elements` bytes that names one block `count` times.
static void expect_refusal(int64_t elements, size_t count, size_t block_bytes, const char *part) {
  weft_sink_t *sink;
  weft_cid_t cid;
  ASSERT_OK(weft_sink_open(NULL, test_path("run.car").text, NULL, &sink));
  EXPECT_OK(weft_sink_put(sink, WEFT_CODEC_RAW, large, block_bytes, &cid));
  weft_pool_t pool = {0};
  weft_dag_t *manifest = weft_dag_map(&pool);
  weft_dag_t *blocks = weft_dag_list(&pool);
  weft_dag_t *shape = weft_dag_list(&pool);
  for (size_t i = 0; i < count; i++) weft_dag_push(&pool, blocks, weft_dag_link(&pool, &cid));
  weft_dag_push(&pool, shape, weft_dag_int(&pool, elements));
  weft_dag_put(&pool, manifest, "blocks", blocks);
  weft_dag_put(&pool, manifest, "shape", shape);
  weft_dag_put(&pool, manifest, "dtype", weft_dag_text(&pool, "u8"));
  EXPECT_OK(weft_sink_put_dag(sink, manifest, &pool, &cid));
  EXPECT_OK(finish(sink, &cid));
  weft_pool_clear(&pool);
  weft_sink_close(sink);
  EXPECT_FAILS(read_car(NULL, NULL, &cid, NULL), WEFT_ERROR_FORMAT, part);
}

TEST(store, refuses_a_manifest_that_does_not_fit_its_blocks) {
  expect_refusal(-1, 1, 4, "is no size");
  expect_refusal(INT64_MAX, 1, 4, "2^48");
  expect_refusal((int64_t)1 << 40, 1, 4, "need a list of 1048576 blocks");
  expect_refusal(5, 1, 4, "has 4 bytes, not 5");
  expect_refusal((int64_t)WEFT_STREAM_BLOCKS << 20, WEFT_STREAM_BLOCKS, WEFT_BLOCK_BYTES, "repeated blocks");
}

TEST(store, walks_a_long_chain_of_doubled_links_once) {
  weft_sink_t *sink;
  weft_cid_t tensor;
  ASSERT_OK(weft_sink_open(NULL, test_path("run.car").text, NULL, &sink));
  EXPECT_OK(weft_sink_put_tensor(sink, &small, &tensor));
  weft_pool_t pool = {0};
  weft_cid_t cid = tensor;
  for (int level = 0; level < 5000; level++) {
    weft_dag_t *pair = weft_dag_list(&pool);
    for (int side = 0; side < 2; side++) weft_dag_push(&pool, pair, weft_dag_link(&pool, &cid));
    EXPECT_OK(weft_sink_put_dag(sink, pair, &pool, &cid));
  }
  EXPECT_OK(finish(sink, &cid));
  weft_pool_clear(&pool);
  weft_sink_close(sink);
  EXPECT_OK(read_car(NULL, NULL, &tensor, &small));
}

TEST(store, survives_each_failed_allocation) {
  test_allocator_t allocator = {0};
  weft_context_t *context;
  ASSERT_OK(test_allocator_context(&allocator, &context));
  size_t live = allocator.live;
  weft_status_t status = WEFT_ERROR_MEMORY;
  for (size_t request = 1; status == WEFT_ERROR_MEMORY; request++) {
    allocator.failing_request = allocator.requests + request;
    weft_cid_t cid;
    status = write_car(context, NULL, &small, &cid);
    if (status == WEFT_OK) status = read_car(context, NULL, &cid, &small);
    EXPECT_EQ(allocator.live, live);
  }
  EXPECT_OK(status);
  EXPECT(allocator.requests < allocator.failing_request);
  weft_context_destroy(context);
}
