// Sessions: changing shapes, lifetimes, threads and misuse.
#include <pthread.h>

#include "runtime/session/session.h"
#include "tests/support/device.h"
#include "tests/support/running.h"

// Its prepared weights are a concatenation and a cast, which plans have to recognise as the same.
static weft_graph_t *gated_layer(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 8));
  weft_value_t gate = test_linear(graph, x, 8);
  test_output(graph, weft_mul(graph, gate, test_linear(graph, x, 8)));
  return graph;
}

static void check_batch(weft_session_t *session, const weft_graph_t *graph, int64_t batch) {
  weft_session_t *want = test_run(graph, TEST_UNOPTIMIZED, batch);
  EXPECT_OK(test_feed(session, graph, batch));
  EXPECT_OK(weft_session_run(session));
  EXPECT_THAT(test_outputs_agree(session, want, TEST_F32_ERROR), "with a batch of %d", (int)batch);
  weft_session_destroy(want);
}

static void check_changing_shapes(weft_device_t device) {
  static const int64_t batches[] = {2, 1, 2, 40, 0, 1, 40, 3};
  weft_graph_t *graph = gated_layer();
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  for (size_t i = 0; i < WEFT_COUNT(batches); i++) check_batch(session, graph, batches[i]);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(session, follows_changing_shapes) {
  check_changing_shapes(WEFT_DEVICE_CPU);
}

TEST(gpu_session, follows_changing_shapes) {
  if (test_gpu_present()) check_changing_shapes(WEFT_DEVICE_CUDA);
}

static size_t cached_plans(const weft_engine_t *engine) {
  size_t count = 0;
  for (const weft_compiled_t *compiled = engine->cache; compiled; compiled = compiled->next) count++;
  return count;
}

TEST(engine, shares_weights_between_plans_and_plans_between_sessions) {
  weft_graph_t *graph = gated_layer();
  weft_session_t *first = test_run(graph, TEST_FP16, 2);
  weft_session_t *second;
  ASSERT(first);
  ASSERT_OK(weft_session_create(first->engine, &second));
  EXPECT_OK(test_feed(second, graph, 5));
  ASSERT_OK(weft_session_prepare(second));
  const weft_compiled_t *compiled = first->instances->compiled;
  EXPECT(weft_session_plan(first) != weft_session_plan(second));
  if (EXPECT_EQ(compiled->plan->constants.count, 2))
    EXPECT(memcmp(compiled->constants, second->instances->compiled->constants, 2 * sizeof(void *)) == 0);
  EXPECT_OK(test_feed(second, graph, 2));
  EXPECT_OK(weft_session_prepare(second));
  EXPECT(weft_session_plan(first) == weft_session_plan(second));
  EXPECT_EQ(cached_plans(first->engine), 2);
  weft_session_destroy(first);
  weft_session_destroy(second);
  weft_graph_destroy(graph);
}

TEST(engine, keeps_its_cache_within_the_budget) {
  weft_graph_t *graph = gated_layer();
  weft_session_t *measured = test_run(graph, TEST_DEFAULTS, 2);
  ASSERT(measured);
  size_t plan_bytes = measured->instances->compiled->bytes;
  for (size_t room = 0; room <= 3; room++) {
    weft_session_t *session = test_session(graph, TEST_OPTIONS(.plan_cache_bytes = room * plan_bytes + 1));
    for (int64_t batch = 8; batch > 1; batch--) check_batch(session, graph, batch);
    EXPECT_EQ(cached_plans(session->engine), WEFT_MAX(room, 1));
    check_batch(session, graph, 8);
    weft_session_destroy(session);
  }
  weft_session_destroy(measured);
  weft_graph_destroy(graph);
}

TEST(session, replans_when_an_input_decides_a_shape) {
  weft_graph_t *graph = test_graph();
  weft_value_t sizes = weft_graph_input(graph, "sizes", WEFT_TYPE(WEFT_I64, 2));
  weft_value_t rows = weft_binary(graph, "reshape", weft_graph_input(graph, "x", F32(6)), sizes);
  test_output(graph, weft_sum(graph, rows, 1, false));
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  EXPECT_OK(weft_session_set_input(session, "x", &(weft_tensor_t){F32(6), (float[]){1, 2, 3, 4, 5, 6}}));
  static const int64_t widths[] = {3, 2, 4, 3};
  for (size_t i = 0; i < WEFT_COUNT(widths); i++) {
    int64_t width = widths[i];
    weft_tensor_t tensor = {WEFT_TYPE(WEFT_I64, 2), (int64_t[]){-1, width}};
    EXPECT_OK(weft_session_set_input(session, "sizes", &tensor));
    EXPECT(!weft_session_plan(session));
    if (6 % width) {
      EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_GRAPH, "reshape #1");
    } else if (EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &tensor))) {
      EXPECT_EQ(tensor.type.dims[0], 6 / width);
      EXPECT_EQ(2 * weft_tensor_get(&tensor, 0), width * (width + 1));
    }
  }
  weft_plan_t *plan;
  const weft_tensor_t types[] = {{WEFT_TYPE(WEFT_I64, 2), NULL}, {F32(6), NULL}};
  EXPECT_FAILS(weft_plan_create(graph, NULL, types, &plan), WEFT_ERROR_ARGUMENT, "\"sizes\" decides a shape");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(engine, can_be_destroyed_in_any_order) {
  static const char *const orders[] = {"ges", "gse", "egs", "esg", "sge", "seg"};
  for (size_t i = 0; i < WEFT_COUNT(orders); i++) {
    weft_graph_t *graph = gated_layer();
    weft_engine_t *engine;
    weft_session_t *session;
    ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &engine));
    ASSERT_OK(weft_session_create(engine, &session));
    const weft_graph_t *copy = weft_engine_graph(engine);
    for (const char *next = orders[i]; *next; next++) {
      if (strchr(next, 's')) check_batch(session, copy, 1 + next - orders[i]);
      if (*next == 'g') weft_graph_destroy(graph);
      if (*next == 'e') weft_engine_destroy(engine);
      if (*next == 's') weft_session_destroy(session);
    }
  }
}

static void *serve(void *engine) {
  for (int round = 0; round < 10; round++) {
    weft_session_t *session;
    if (!EXPECT_OK(weft_session_create(engine, &session))) break;
    for (int64_t batch = 1; batch <= 5; batch++) check_batch(session, weft_engine_graph(engine), batch);
    weft_session_destroy(session);
  }
  return NULL;
}

// The cache holds one plan, so the threads keep compiling and evicting.
TEST(engine, serves_threads_with_a_session_each) {
  weft_graph_t *graph = gated_layer();
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .plan_cache_bytes = 1), &engine));
  pthread_t threads[4];
  for (size_t i = 0; i < WEFT_COUNT(threads); i++) ASSERT(pthread_create(&threads[i], NULL, serve, engine) == 0);
  for (size_t i = 0; i < WEFT_COUNT(threads); i++) pthread_join(threads[i], NULL);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

static weft_status_t set_zeros(weft_session_t *session, const char *name, weft_type_t type) {
  int64_t zeros[64] = {0};
  return weft_session_set_input(session, name, &(weft_tensor_t){type, zeros});
}

TEST(session, refuses_a_wrong_input_and_keeps_the_last) {
  weft_graph_t *graph = gated_layer();
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 2);
  weft_session_t *want = test_run(graph, TEST_DEFAULTS, 2);
  EXPECT_FAILS(set_zeros(session, "z", F32(2, 8)), WEFT_ERROR_ARGUMENT,
               "there is no input \"z\"; the model has \"x0\"");
  EXPECT_FAILS(set_zeros(session, "x0", F32(2, 7)), WEFT_ERROR_ARGUMENT,
               "wrong shape: got f32[2,7], needs f32[batch,8]");
  EXPECT_FAILS(set_zeros(session, "x0", F32(8)), WEFT_ERROR_ARGUMENT, "wrong shape");
  EXPECT_FAILS(set_zeros(session, "x0", WEFT_TYPE(WEFT_I64, 2, 8)), WEFT_ERROR_ARGUMENT, "wrong element type");
  EXPECT_FAILS(set_zeros(session, "x0", F32(-1, 8)), WEFT_ERROR_ARGUMENT, "open type");
  EXPECT_FAILS(set_zeros(session, NULL, F32(2, 8)), WEFT_ERROR_ARGUMENT, "name is NULL");
  EXPECT_FAILS(weft_session_set_input(session, "x0", NULL), WEFT_ERROR_ARGUMENT, "the tensor is NULL");
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT(test_outputs_agree(session, want, 0));
  weft_session_destroy(want);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(session, needs_one_size_for_each_symbol) {
  weft_graph_t *graph = gated_layer();
  test_input(graph, F32(weft_graph_symbol(graph, "batch")));
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 2);
  EXPECT_OK(set_zeros(session, "x1", F32(3)));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_ARGUMENT,
               "dimension \"batch\" is 2 in input \"x0\" but 3 in input \"x1\"");
  check_batch(session, graph, 3);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(session, refuses_calls_out_of_order) {
  weft_graph_t *graph = gated_layer();
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  weft_tensor_t output;
  double microseconds;
  EXPECT_OK(weft_session_wait(session));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_ARGUMENT, "input \"x0\" is not set: it needs f32[batch,8]");
  EXPECT_OK(test_feed(session, graph, 2));
  EXPECT_FAILS(weft_session_launch(session, NULL), WEFT_ERROR_ARGUMENT, "not prepared");
  EXPECT_FAILS(weft_session_time(session, &microseconds), WEFT_ERROR_ARGUMENT, "not prepared");
  EXPECT(!weft_session_plan(session) && !weft_session_kernel_count(session) && !weft_session_device_bytes(session));
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_FAILS(weft_session_output(session, 0, &output), WEFT_ERROR_ARGUMENT, "no outputs yet");
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_FAILS(weft_session_output(session, 1, &output), WEFT_ERROR_ARGUMENT, "no output 1");

  EXPECT_OK(test_feed(session, graph, 9));
  EXPECT_FAILS(weft_session_launch(session, NULL), WEFT_ERROR_ARGUMENT, "not prepared");
  if (EXPECT_OK(weft_session_output(session, 0, &output))) EXPECT_EQ(output.type.dims[0], 2);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(session, reports_a_fault_once_and_recovers) {
  weft_graph_t *graph = test_graph();
  weft_value_t table = test_weight(graph, F32(4));
  weft_graph_name_next(graph, "lookup");
  test_output(graph, weft_gather(graph, table, test_input(graph, WEFT_TYPE(WEFT_I64, 1)), 0));
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  weft_tensor_t tensor = {WEFT_TYPE(WEFT_I64, 1), (int64_t[]){4}};
  EXPECT_OK(weft_session_set_input(session, "x0", &tensor));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_FAULT, "gather \"lookup\"");
  EXPECT_FAILS(weft_session_output(session, 0, &tensor), WEFT_ERROR_ARGUMENT, "no outputs yet");
  check_batch(session, graph, 1);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(engine, refuses_null_and_a_graph_with_no_output) {
  weft_graph_t *graph = test_graph();
  weft_engine_t *engine;
  weft_session_t *session;
  EXPECT_FAILS(weft_engine_create(graph, NULL, &engine), WEFT_ERROR_GRAPH, "no output");
  EXPECT_FAILS(weft_engine_create(NULL, NULL, &engine), WEFT_ERROR_ARGUMENT, "the graph is NULL");
  EXPECT_FAILS(weft_session_create(engine, &session), WEFT_ERROR_ARGUMENT, "the engine is NULL");
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_ARGUMENT, "the session is NULL");
  EXPECT_FAILS(weft_session_launch(session, NULL), WEFT_ERROR_ARGUMENT, "the session is NULL");
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}
