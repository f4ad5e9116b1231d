// Graphs whose sizes depend on their data, and so run in stages.
#include "runtime/session/session.h"
#include "tests/support/allocator.h"
#include "tests/support/every_device.h"
#include "weft/state.h"

#define INFER(session, ...) \
  weft_session_infer(session, (weft_input_t[]){__VA_ARGS__}, WEFT_COUNT(((weft_input_t[]){__VA_ARGS__})))
#define FOUR(name, ...) ((weft_input_t){name, {F32(4), (float[]){__VA_ARGS__}}})
#define EXPECT_ELEMENTS(session, index, ...) \
  expect_elements(session, index, (double[]){__VA_ARGS__}, WEFT_COUNT(((double[]){__VA_ARGS__})))

static void expect_elements(weft_session_t *session, size_t index, const double *want, size_t count) {
  weft_tensor_t got;
  ASSERT_OK(weft_session_output(session, index, &got));
  ASSERT(weft_type_count(&got.type) == (int64_t)count);
  for (size_t i = 0; i < count; i++) EXPECT_NEAR(weft_tensor_get(&got, (int64_t)i), want[i], TEST_F32_ERROR);
}

static weft_value_t head(weft_graph_t *graph, weft_value_t x, weft_value_t length) {
  return TEST_NODE(graph, "slice", NULL, x, weft_integers(graph, INTEGERS(0)), length);
}

// The elements of x that are above a limit.
static weft_value_t above(weft_graph_t *graph, weft_value_t x, weft_value_t limit) {
  weft_value_t mask = weft_binary(graph, "greater", x, limit);
  weft_value_t results[2];
  weft_node_spec_t spec = {
      .struct_size = sizeof spec, .op = "true_positions", .inputs = &mask, .input_count = 1, .output_count = 2};
  weft_graph_add_node(graph, &spec, results);
  return TEST_NODE(graph, "gather", NULL, x, head(graph, results[0], results[1]));
}

static weft_graph_t *positives(void) {
  weft_graph_t *graph = test_graph();
  test_output(graph, above(graph, test_input(graph, F32(4)), test_number(graph, 0)));
  return graph;
}

static weft_session_t *open_session(weft_graph_t *graph, weft_device_t device) {
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  weft_graph_destroy(graph);
  return session;
}

EVERY_DEVICE_TEST(stages, counts_of_one_depth_share_a_cut_and_a_new_count_builds_only_what_it_reaches) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t doubled = weft_add(graph, x, x);
  test_output(graph, above(graph, above(graph, doubled, test_number(graph, 0)), test_number(graph, 3)));
  test_output(graph, above(graph, x, test_number(graph, -9)));
  test_output(graph, doubled);
  weft_session_t *session = open_session(graph, device);
  ASSERT_OK(INFER(session, FOUR("x0", 1, -1, 2, 3)));
  EXPECT_EQ(weft_session_stage_count(session), 3);
  EXPECT_ELEMENTS(session, 0, 4, 6);
  EXPECT_ELEMENTS(session, 1, 1, -1, 2, 3);
  EXPECT_ELEMENTS(session, 2, 2, -2, 4, 6);
  ASSERT_OK(INFER(session, FOUR("x0", 1, 1, -2, 5)));
  EXPECT_ELEMENTS(session, 0, 10);
  EXPECT_EQ(weft_session_counters(session)->builds, 4);
  ASSERT_OK(INFER(session, FOUR("x0", -1, 7, 1, 8)));
  EXPECT_ELEMENTS(session, 0, 14, 16);
  EXPECT_EQ(weft_session_counters(session)->builds, 4);
  EXPECT_EQ(weft_session_counters(session)->hits, 1);
  ASSERT_OK(INFER(session, FOUR("x0", -1, -1, -1, -1)));
  expect_elements(session, 0, NULL, 0);
  weft_session_destroy(session);
}

TEST(stages, one_that_takes_many_counts_keeps_only_its_latest_plans) {
  for (int classes = 8; classes <= 9; classes++) {
    weft_graph_t *graph = test_graph();
    weft_value_t x = test_input(graph, F32(4));
    for (int i = 0; i < classes; i++) test_output(graph, above(graph, x, test_number(graph, i)));
    weft_session_t *session = open_session(graph, WEFT_DEVICE_CPU);
    for (int request = 0; request < 7; request++) {
      float value = (float)(request % 6) + 0.5F;
      ASSERT_OK(INFER(session, FOUR("x0", -1, value, -1, -1)));
      EXPECT_ELEMENTS(session, 0, value);
    }
    weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
    EXPECT_OK(weft_engine_counters(session->engine, &counters));
    EXPECT_EQ(counters.evictions, classes == 8 ? 0 : 3);
    weft_session_destroy(session);
  }
}

EVERY_DEVICE_TEST(stages, a_state_decides_a_size_and_advances_once_a_launch) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t length = weft_graph_state(graph, "length", &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 1), &(int64_t){1}});
  test_output(graph, head(graph, x, length));
  weft_update_state(graph, length, weft_add(graph, length, weft_scalar(graph, WEFT_I64, 1)));
  weft_session_t *session = open_session(graph, device);
  ASSERT_OK(INFER(session, FOUR("x0", 5, 6, 7, 8)));
  EXPECT_ELEMENTS(session, 0, 5);
  ASSERT_OK(weft_session_launch(session, NULL));
  EXPECT_ELEMENTS(session, 0, 5, 6);
  ASSERT_OK(weft_session_prepare(session));
  ASSERT_OK(weft_session_reset_state(session, NULL));
  ASSERT_OK(weft_session_time(session, &(double){0}));
  EXPECT_ELEMENTS(session, 0, 5);
  weft_session_destroy(session);
}

EVERY_DEVICE_TEST(stages, a_launch_sees_weights_that_were_replaced_after_its_prepare) {
  weft_graph_t *graph = test_graph();
  weft_value_t weight = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(4), (float[]){1, 1, 1, -1}});
  test_output(graph, above(graph, weft_mul(graph, test_input(graph, F32(4)), weight), test_number(graph, 0)));
  weft_session_t *session = open_session(graph, device);
  ASSERT_OK(INFER(session, FOUR("x0", 1, 2, 3, 4)));
  EXPECT_ELEMENTS(session, 0, 1, 2, 3);
  ASSERT_OK(weft_session_prepare(session));
  weft_weight_t replacement = {"w", {F32(4), (float[]){-1, 2, -1, 2}}};
  ASSERT_OK(weft_engine_replace_weights(weft_session_engine(session), &replacement, 1, NULL));
  ASSERT_OK(weft_session_launch(session, NULL));
  EXPECT_ELEMENTS(session, 0, 4, 8);
  weft_session_destroy(session);
}

EVERY_DEVICE_TEST(stages, a_bound_output_gets_the_result_or_is_too_small) {
  weft_session_t *session = open_session(positives(), device);
  float room[2] = {0};
  ASSERT_OK(weft_session_bind_output(session, 0, room, sizeof room));
  ASSERT_OK(INFER(session, FOUR("x0", 0, 3, 0, 4)));
  EXPECT(room[0] == 3 && room[1] == 4);
  EXPECT_FAILS(INFER(session, FOUR("x0", 1, 3, 0, 4)), WEFT_ERROR_ARGUMENT, "needs 12 bytes, but 8 are bound");
  ASSERT_OK(INFER(session, FOUR("x0", 9, 0, 0, 0)));
  EXPECT(room[0] == 9);
  weft_profile_t *profile;
  if (device != WEFT_DEVICE_CUDA && EXPECT_OK(weft_session_profile(session, 2, &profile))) {
    EXPECT_EQ(weft_profile_info(profile)->step_count, weft_plan_info(weft_session_plan(session))->step_count);
    weft_profile_destroy(profile);
  }
  weft_session_destroy(session);
}

// A library call cannot be pointed at another stage's memory, so a copy bridges the two.
TEST(gpu_stages, a_library_call_takes_an_input_of_a_stage) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  test_output(graph, weft_softmax(graph, x, 0));
  test_output(graph, head(graph, x, weft_cast(graph, weft_sum(graph, weft_softmax(graph, x, 0), 0, true), WEFT_I64)));
  weft_session_t *session =
      test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .kernels = WEFT_KERNELS_LIBRARY));
  ASSERT_OK(INFER(session, FOUR("x0", 2, 2, 2, 2)));
  EXPECT_ELEMENTS(session, 0, 0.25, 0.25, 0.25, 0.25);
  EXPECT_ELEMENTS(session, 1, 2);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(stages, a_trainer_updates_the_weights_that_lead_to_a_count) {
  weft_graph_t *graph = test_graph();
  weft_value_t weight = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(4), (float[]){1, -1, 1, 1}});
  weft_value_t scores = weft_mul(graph, test_input(graph, F32(4)), weight);
  test_output(graph, weft_sum(graph, above(graph, scores, test_number(graph, 0)), 0, false));
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.loss = WEFT_LOSS_OUTPUT;
  options.learning_rate = 0.5;
  weft_trainer_t *trainer;
  ASSERT_OK(weft_trainer_create(graph, &options, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &trainer));
  weft_session_t *session = weft_trainer_session(trainer);
  EXPECT_OK(INFER(session, FOUR("x0", 1, 1, 4, -1)));
  EXPECT_ELEMENTS(session, 0, 5);
  EXPECT_OK(weft_session_run(session));
  EXPECT_ELEMENTS(session, 0, 0.5);
  weft_trainer_destroy(trainer);
  weft_graph_destroy(graph);
}

TEST(stages, a_bucket_keeps_the_plans_that_its_data_takes) {
  weft_graph_t *graph = positives();
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .buckets_only = 1));
  ASSERT_OK(weft_session_add_bucket(session, &FOUR("x0", 1, 1, 0, 0).tensor));
  ASSERT_OK(INFER(session, FOUR("x0", 0, 3, 0, 4)));
  EXPECT_ELEMENTS(session, 0, 3, 4);
  EXPECT_FAILS(INFER(session, FOUR("x0", 1, 3, 0, 4)), WEFT_ERROR_NO_BUCKET, "no bucket");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(stages, a_plan_lists_its_earlier_stages_and_their_causes) {
  weft_graph_t *graph = positives();
  weft_plan_t *plan;
  EXPECT_FAILS(weft_plan_create(graph, NULL, &(weft_tensor_t){F32(4), NULL}, &plan), WEFT_ERROR_ARGUMENT, "its data");
  ASSERT_OK(weft_plan_create(graph, NULL, &FOUR("x0", 1, 1, 0, 1).tensor, &plan));
  weft_graph_destroy(graph);
  EXPECT_EQ(weft_plan_info(plan)->output_types->dims[0], 3);
  const weft_stage_info_t *stage = weft_plan_earlier_stage(plan, 0);
  ASSERT(stage && !weft_plan_earlier_stage(plan, 1));
  EXPECT_STREQ(stage->cause, "slice #3 takes a size from true_positions #2");
  EXPECT_STREQ(weft_node_op(stage->graph, weft_plan_step(stage->plan, 0)->origins[0]), "greater");
  weft_plan_destroy(plan);
}

TEST(stages, a_gradient_reaches_back_through_a_cut) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t loss = weft_sum(graph, above(graph, weft_mul(graph, x, x), test_number(graph, 2)), 0, false);
  weft_value_t gradient;
  weft_gradients(graph, loss, WEFT_NONE, &x, 1, &gradient);
  test_output(graph, gradient);
  weft_session_t *session = open_session(graph, WEFT_DEVICE_CPU);
  ASSERT_OK(INFER(session, FOUR("x0", 1, 2, -3, 0)));
  EXPECT_ELEMENTS(session, 0, 0, 4, -6, 0);
  weft_session_destroy(session);
}

static weft_graph_t *branch(bool selects) {
  weft_graph_t *region = test_graph();
  weft_value_t x = test_input(region, F32(4));
  test_output(region, selects ? above(region, x, test_number(region, 0)) : weft_slice(region, x, 0, 1, 2));
  return region;
}

EVERY_DEVICE_TEST(stages, a_branch_may_hold_a_cut) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *regions[] = {branch(true), branch(false)};
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t y;
  weft_if(graph, weft_binary(graph, "greater", weft_sum(graph, x, 0, false), test_number(graph, 0)), regions[0],
          regions[1], &x, 1, &y, 1);
  test_output(graph, weft_add(graph, y, y));
  weft_graph_destroy(regions[0]);
  weft_graph_destroy(regions[1]);
  weft_session_t *session = open_session(graph, device);
  ASSERT_OK(INFER(session, FOUR("x0", 1, -2, 3, 0)));
  EXPECT_ELEMENTS(session, 0, 2, 6);
  ASSERT_OK(INFER(session, FOUR("x0", 1, -9, 3, 0)));
  EXPECT_ELEMENTS(session, 0, -18);
  weft_session_destroy(session);
}

// Appends the sum of all so far, until that passes 20.
EVERY_DEVICE_TEST(stages, a_loop_may_grow_what_it_carries) {
  weft_graph_t *body = test_graph();
  weft_value_t so_far = test_input(body, F32(WEFT_DIM_UNKNOWN));
  weft_value_t sum = weft_sum(body, so_far, 0, true);
  test_output(body, weft_binary(body, "less", sum, test_number(body, 20)));
  test_output(body, TEST_NODE(body, "concat", WEFT_ATTRIBUTES(WEFT_INT("axis", 0)), so_far, sum));
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_while(graph, weft_scalar(graph, WEFT_BOOL, 1), body, &x, 1, &x, 1);
  test_output(graph, weft_slice(graph, x, 0, 3, INT64_MAX));
  weft_graph_destroy(body);
  weft_session_t *session = open_session(graph, device);
  ASSERT_OK(INFER(session, FOUR("x0", 1, 2, 1, 2)));
  EXPECT_ELEMENTS(session, 0, 2, 6, 12, 24);
  ASSERT_OK(INFER(session, FOUR("x0", 5, 5, 5, 3)));
  EXPECT_ELEMENTS(session, 0, 3, 18, 36);
  weft_session_destroy(session);
}

// A failure in any stage leaves a session that answers the next request, and leaks nothing.
TEST(stages, survive_each_failed_allocation) {
  for (size_t failing = 1, requests = 1; failing <= requests; failing++) {
    test_allocator_t allocator = {0};
    weft_context_t *context;
    weft_graph_t *graph;
    ASSERT_OK(test_allocator_context(&allocator, &context));
    ASSERT_OK(weft_graph_create(context, &graph));
    weft_graph_t *regions[] = {branch(true), branch(false)};
    weft_value_t x = test_input(graph, F32(4));
    weft_if(graph, weft_scalar(graph, WEFT_BOOL, 1), regions[0], regions[1], &x, 1, &x, 1);
    test_output(graph, x);
    weft_graph_destroy(regions[0]);
    weft_graph_destroy(regions[1]);
    weft_session_t *session = open_session(graph, WEFT_DEVICE_REFERENCE);
    size_t before = allocator.requests;
    allocator.failing_request = before + failing;
    weft_status_t status = INFER(session, FOUR("x0", 1, -2, 3, 0));
    EXPECT_THAT(status == WEFT_OK || status == WEFT_ERROR_MEMORY, "request %zu: %s", failing, weft_last_error());
    requests = WEFT_MAX(requests, allocator.requests - before + (status != WEFT_OK));
    allocator.failing_request = 0;
    if (EXPECT_OK(INFER(session, FOUR("x0", 1, -2, 3, 4)))) EXPECT_ELEMENTS(session, 0, 1, 3, 4);
    weft_session_destroy(session);
    weft_context_destroy(context);
    EXPECT_EQ(allocator.live, 0);
  }
}

TEST(gpu_stages, read_an_input_on_the_gpu_again_for_each_launch) {
  if (!test_gpu_present()) return;
  weft_session_t *session = open_session(positives(), WEFT_DEVICE_CUDA);
  const weft_engine_t *engine = session->engine;
  void *memory;
  ASSERT_OK(engine->backend->allocate(engine->device, sizeof(float[4]), &memory));
  EXPECT_OK(engine->backend->copy(session->queue, memory, (float[]){1, 0, 0, 0}, sizeof(float[4])));
  EXPECT_OK(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(4), memory}));
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_OK(engine->backend->copy(session->queue, memory, (float[]){0, 5, 0, 6}, sizeof(float[4])));
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_ELEMENTS(session, 0, 5, 6);
  engine->backend->release(engine->device, memory);
  weft_session_destroy(session);
}
