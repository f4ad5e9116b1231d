// What a session builds and keeps as shapes change: buckets, counters and the budget.
#include <stdlib.h>

#include "runtime/session/session.h"
#include "tests/support/running.h"

#if WEFT_HAS_CUDA
#include "tests/capture/native.h"
#endif

// The layer's result passes through the arena.
static weft_graph_t *layer(weft_context_t *context) {
  weft_graph_t *graph;
  weft_graph_create(context, &graph);
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 8));
  test_output(graph, weft_softmax(graph, test_linear(graph, x, 8), -1));
  return graph;
}

static void check_batch(weft_session_t *session, const weft_graph_t *graph, int64_t batch) {
  weft_session_t *want = test_run(graph, TEST_UNOPTIMIZED, batch);
  EXPECT_OK(test_feed(session, graph, batch));
  EXPECT_OK(weft_session_run(session));
  EXPECT_THAT(test_outputs_agree(session, want, TEST_F32_ERROR), "with a batch of %d", (int)batch);
  weft_session_destroy(want);
}

static weft_engine_counters_t counters_of(const weft_session_t *session) {
  weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
  EXPECT_OK(weft_engine_counters(session->engine, &counters));
  return counters;
}

static void check_alternation(weft_device_t device) {
  weft_graph_t *graph = layer(NULL);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  for (int i = 0; i < 6; i++) check_batch(session, graph, i % 2 ? 8 : 1);
  const weft_session_counters_t *counters = weft_session_counters(session);
  EXPECT(counters->builds == 2 && counters->misses == 2 && counters->hits == 4);
  check_batch(session, graph, 3);
  check_batch(session, graph, 1);
  EXPECT(counters->builds == 3 && counters->evictions == 0);

  weft_session_t *second;
  EXPECT_OK(weft_session_create(session->engine, &second));
  check_batch(second, graph, 8);
  EXPECT(counters_of(second).misses == 3 && counters_of(second).hits == 1);
  weft_session_destroy(second);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(shapes, on_the_cpu_share_one_arena_that_grows) {
  weft_graph_t *graph = layer(NULL);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU));
  static const int64_t batches[] = {2, 300, 2, 9000, 300};
  for (size_t i = 0; i < WEFT_COUNT(batches); i++) check_batch(session, graph, batches[i]);
  EXPECT_OK(weft_session_add_bucket(session, &(weft_tensor_t){F32(40000, 8), NULL}));
  EXPECT_OK(weft_session_launch(session, NULL));
  check_batch(session, graph, 300);
  const weft_block_t *arena = session->slots[WEFT_SLOT_ARENA].blocks;
  EXPECT(arena->references == 4 && !arena->larger);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(shapes, two_in_turn_build_twice) {
  check_alternation(WEFT_DEVICE_CPU);
}

static int64_t bucket_for(const weft_session_t *session, int64_t batch) {
  const weft_tensor_t *bucket;
  weft_status_t status = weft_session_find_bucket(session, &(weft_tensor_t){F32(batch, 8), NULL}, &bucket);
  return status == WEFT_OK ? bucket->type.dims[0] : -(int)status;
}

static void check_buckets(weft_device_t device) {
  weft_graph_t *graph = layer(NULL);
  weft_session_t *session =
      test_session(graph, TEST_OPTIONS(.device = device, .buckets_only = 1, .plan_cache_bytes = 1));
  static const int64_t buckets[] = {4, 16, 8, 4};
  for (size_t i = 0; i < WEFT_COUNT(buckets); i++)
    EXPECT_OK(weft_session_add_bucket(session, &(weft_tensor_t){F32(buckets[i], 8), NULL}));
  EXPECT(bucket_for(session, 1) == 4 && bucket_for(session, 4) == 4 && bucket_for(session, 5) == 8);
  EXPECT_EQ(bucket_for(session, 17), -WEFT_ERROR_NO_BUCKET);
  EXPECT_CONTAINS(weft_last_error(), "no bucket has room for \"x0\" f32[17,8]");
  EXPECT_FAILS(weft_session_add_bucket(session, &(weft_tensor_t){F32(4, 9), NULL}), WEFT_ERROR_ARGUMENT, "\"x0\"");

  for (size_t i = 0; i < WEFT_COUNT(buckets); i++) check_batch(session, graph, buckets[i]);
  EXPECT_OK(test_feed(session, graph, 5));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_NO_BUCKET, "no bucket is \"x0\" f32[5,8]");
  check_batch(session, graph, 8);
  const weft_session_counters_t *counters = weft_session_counters(session);
  EXPECT(counters->builds == 3 && counters->hits == 5 && counters->misses == 1 && counters_of(session).misses == 3);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(shapes, buckets_are_kept_and_found) {
  check_buckets(WEFT_DEVICE_CPU);
}

TEST(shapes, a_bucket_matches_the_data_that_decides_a_shape) {
  weft_graph_t *graph = test_graph();
  weft_value_t sizes = weft_graph_input(graph, "sizes", WEFT_TYPE(WEFT_I64, 2));
  test_output(graph, weft_binary(graph, "reshape", weft_graph_input(graph, "x", F32(6)), sizes));
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  weft_tensor_t inputs[] = {{WEFT_TYPE(WEFT_I64, 2), NULL}, {F32(6), (float[6]){0}}};
  EXPECT_FAILS(weft_session_add_bucket(session, inputs), WEFT_ERROR_ARGUMENT, "\"sizes\" decides a shape");
  int64_t dims[] = {2, 3};
  inputs[0].data = dims;
  EXPECT_OK(weft_session_add_bucket(session, inputs));
  const weft_tensor_t *bucket;
  EXPECT_OK(weft_session_find_bucket(session, inputs, &bucket));
  EXPECT_OK(weft_session_bind_input(session, "sizes", &inputs[0]));
  EXPECT_OK(weft_session_bind_input(session, "x", &inputs[1]));
  EXPECT_OK(weft_session_run(session));
  EXPECT_EQ(weft_session_counters(session)->builds, 1);
  dims[0] = -1;
  EXPECT_FAILS(weft_session_find_bucket(session, inputs, &bucket), WEFT_ERROR_NO_BUCKET, "no bucket");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

// Counts the bytes in use. On the CPU, those include the arenas.
static void *allocate_counted(void *used, size_t bytes) {
  max_align_t *block = malloc(sizeof *block + bytes);
  if (!block) return NULL;
  *(size_t *)used += *(size_t *)block = bytes;
  return block + 1;
}

static void release_counted(void *used, void *memory) {
  max_align_t *block = (max_align_t *)memory - 1;
  *(size_t *)used -= *(size_t *)block;
  free(block);
}

TEST(shapes, a_thousand_stay_within_the_budget) {
  enum { BUDGET = 1 << 20, SHAPES = 1000, LARGEST_TENSOR = sizeof(float[SHAPES][8]) };
  size_t used = 0;
  weft_context_t *context;
  ASSERT_OK(weft_context_create(&(weft_context_options_t){.struct_size = sizeof(weft_context_options_t),
                                                          .user = &used,
                                                          .allocate = allocate_counted,
                                                          .release = release_counted},
                                &context));
  weft_graph_t *graph = layer(context);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.plan_cache_bytes = BUDGET));
  size_t before = used;
  size_t most = 0;
  for (int64_t batch = 1; batch <= SHAPES; batch++) {
    ASSERT_OK(test_feed(session, graph, batch));
    ASSERT_OK(weft_session_run(session));
    most = WEFT_MAX(most, used - before);
  }
  // Each of three slots has a block of up to twice its need, and the one that it outgrew.
  EXPECT_THAT(most < BUDGET + 9 * LARGEST_TENSOR, "%zu bytes were in use", most);
  EXPECT(counters_of(session).cached_bytes <= BUDGET && counters_of(session).evictions > SHAPES / 2);
  check_batch(session, graph, 1);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
  EXPECT_EQ(used, 0);
}

TEST(shapes, a_session_keeps_64_within_any_budget) {
  weft_graph_t *graph = layer(NULL);
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  for (int64_t batch = 70; batch > 0; batch--) check_batch(session, graph, batch);
  EXPECT_EQ(weft_session_counters(session)->evictions, 6);
  check_batch(session, graph, 64);
  check_batch(session, graph, 70);
  EXPECT_EQ(weft_session_counters(session)->builds, 71);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

#if WEFT_HAS_CUDA
GPU_TEST(gpu_shapes, two_in_turn_build_twice) {
  check_alternation(WEFT_DEVICE_CUDA);
}

GPU_TEST(gpu_shapes, buckets_are_kept_and_found) {
  check_buckets(WEFT_DEVICE_CUDA);
}

// Each prepare evicts the plan of the launch before, which nothing has waited for.
GPU_TEST(gpu_shapes, eviction_and_destruction_wait_for_work_in_flight) {
  weft_graph_t *graph = layer(NULL);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .plan_cache_bytes = 1));
  weft_graph_destroy(graph);
  float(*rows)[4][8];
  ASSERT(cudaMallocHost((void **)&rows, 5 * sizeof *rows) == cudaSuccess);
  memset(rows, 0, 5 * sizeof *rows);
  for (int64_t batch = 1; batch <= 4; batch++) {
    EXPECT_OK(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(batch, 8), rows[0]}));
    EXPECT_OK(weft_session_bind_output(session, 0, rows[batch], sizeof *rows));
    EXPECT_OK(weft_session_prepare(session));
    EXPECT_OK(weft_session_launch(session, NULL));
  }
  EXPECT_EQ(weft_session_counters(session)->evictions, 3);
  weft_session_destroy(session);
  for (int batch = 1; batch <= 4; batch++)
    EXPECT(rows[1][0][0] > 0 && fabsf(rows[batch][batch - 1][0] - rows[1][0][0]) < 1e-5);
  cudaFreeHost(rows);
}

// Two branches give the engine whole plans to time against each other.
GPU_TEST(gpu_shapes, a_fault_outlasts_the_tuning_of_another_shape) {
  weft_graph_t *graph = test_graph();
  weft_value_t ids = test_input(graph, WEFT_TYPE(WEFT_I64, weft_graph_symbol(graph, "batch")));
  weft_value_t rows = weft_embedding(graph, test_weight(graph, F32(4, 8)), ids);
  for (int i = 0; i < 2; i++) {
    weft_value_t branch = weft_softmax(graph, rows, i);
    weft_node_set_cost(graph, weft_value_producer(graph, branch), 1e6);
    test_output(graph, branch);
  }
  weft_session_t *session = native_open(graph);
  EXPECT_OK(weft_session_set_input(session, "x0", &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 1), &(int64_t){4}}));
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_OK(weft_session_add_bucket(session, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 9), NULL}));
  EXPECT_FAILS(weft_session_wait(session), WEFT_ERROR_FAULT, "out of range");
  weft_session_destroy(session);
}
#endif
