// What the tuner times, and when a result stands in for timing.
#include <stdlib.h>

#include "capture/tuning/measure.h"
#include "ops/cuda.h"
#include "runtime/engine/engine.h"
#include "tests/capture/starts.h"

#define ON_GPU MODEL_ON_GPU(.max_lanes = 0)

static int run_and_save(weft_engine_options_t options, int64_t batch) {
  return start_once(options, batch, true).steps_timed;
}

TEST(tuning, no_two_lowerings_of_an_op_share_a_name) {
  for (size_t n = 0; weft_op_at(n); n++) {
    const weft_lowering_t *const *lowerings = weft_target_support(&weft_cuda_target, weft_op_at(n))->lowerings;
    for (int i = 0; i < WEFT_MAX_LOWERINGS && lowerings[i]; i++) {
      const char *name = weft_lowering_name(lowerings[i]);
      for (int earlier = 0; earlier < i; earlier++)
        EXPECT_THAT(strcmp(name, weft_lowering_name(lowerings[earlier])), "%s has two \"%s\"", weft_op_at(n)->name,
                    name);
    }
  }
}

TEST(tuning, the_nearest_result_is_the_same_in_any_order) {
  const weft_tuning_t results[] = {
      {"gpu", "a", 1, .family = "f", .size = 32},  {"gpu", "b", 1, .family = "f", .size = 128},
      {"gpu", "c", 1, .family = "g", .size = 64},  {"other", "d", 1, .family = "f", .size = 64},
      {"gpu", "e", 1, .family = "f", .size = -64}, {"gpu", "f", 1, .family = "f", .size = NAN}};
  const struct {
    double size;
    const char *key;
  } cases[] = {{7, "-"}, {8, "a"}, {64, "a"}, {65, "b"}, {512, "b"}, {513, "-"}};
  for (size_t first = 0; first < WEFT_COUNT(results); first++) {
    weft_pool_t pool = {0};
    weft_tuning_list_t list = {.targets.pool = &pool};
    for (size_t i = 0; i < WEFT_COUNT(results); i++)
      EXPECT_OK(weft_tuning_put(&list, &results[(first + i) % WEFT_COUNT(results)]));
    for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
      const weft_tuning_t *found =
          weft_tuning_find_nearest(&list, &(weft_tuning_t){"gpu", .family = "f", .size = cases[i].size}, 4);
      EXPECT_EQ(found ? *(const char *)found->key : '-', *cases[i].key);
    }
    weft_pool_clear(&pool);
  }
}

TEST(gpu_tuning, weights_that_overflow_the_l2_cache_are_timed_cold) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  start_t start;
  start_open(&start, ON_GPU, false);
  ((weft_gpu_t *)start.engine->device)->l2_bytes = 4096;
  EXPECT(start_run(&start, 4).steps_timed > 0);
  weft_measurement_t trial = {
      .gpu = start.engine->device, .node = weft_session_plan(start.session)->steps[0].node, .has_cold_weights = true};
  EXPECT_OK(weft_measurement_open(&trial));
  EXPECT(trial.sweeper && trial.weight_copies > 1);
  weft_measurement_close(&trial);
  start_close(&start);
}

TEST(gpu_tuning, choices_leave_with_their_plans) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  start_t start;
  start_open(&start, MODEL_ON_GPU(.plan_cache_bytes = 1), false);
  for (int64_t size = 20; size < 40; size++) start_run(&start, size);
  size_t steps = weft_plan_info(weft_session_plan(start.session))->step_count;
  weft_session_destroy(start.session);
  start.session = NULL;
  size_t choices = ((weft_gpu_t *)start.engine->device)->choices.count;
  EXPECT(choices > 0 && choices <= steps);
  start_close(&start);
}

TEST(gpu_tuning, a_size_nearby_is_not_timed_and_a_far_one_is) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  start_t start;
  start_open(&start, ON_GPU, false);
  EXPECT(start_run(&start, 40).steps_timed > 0);
  EXPECT_NO_WORK(start_run(&start, 37));
  EXPECT_NO_WORK(start_run(&start, 160));
  EXPECT(start_run(&start, 9).steps_timed > 0);
  start_close(&start);
}

TEST(gpu_tuning, the_kernels_for_an_odd_size_are_compiled_ahead) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_tanh(graph, test_input(graph, F32(weft_graph_symbol(graph, "length")))));
  start_save(graph);
  start_t start;
  start_open(&start, ON_GPU, false);
  EXPECT_EQ(start_run(&start, 32).compilations, 2);
  EXPECT_NO_WORK(start_run(&start, 45));
  start_close(&start);
}

static const weft_choice_t *choice_of_step(const start_t *start, size_t step) {
  return weft_session_plan(start->session)->steps[step].choice;
}

TEST(gpu_tuning, a_size_nearby_takes_the_same_kernel_and_variant) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  start_once(ON_GPU, 4, true);
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &graph));
  graph->tuning.entries.items[0]->name = "matvec";
  graph->tuning.entries.items[0]->variant = 1;
  start_save(graph);
  start_t start;
  start_open(&start, ON_GPU, true);
  for (int64_t size = 4; size >= 3; size--) {
    EXPECT_EQ(start_run(&start, size).steps_timed, 0);
    EXPECT_STREQ(weft_lowering_name(choice_of_step(&start, 0)->lowering), "matvec");
    EXPECT_EQ(choice_of_step(&start, 0)->variant, 1);
  }
  start_close(&start);
}

TEST(gpu_tuning, a_new_length_does_not_wait_for_cudnn_to_compile) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(WEFT_F16, 1, 2, weft_graph_symbol(graph, "length"), 16));
  test_output(graph, weft_attention(graph, x, x, x, WEFT_NONE));
  start_save(graph);
  start_t start;
  start_open(&start, MODEL_ON_GPU(.precision = WEFT_PRECISION_FP16), false);
  EXPECT(start_run(&start, 16).steps_timed > 0);
  EXPECT_NO_WORK(start_run(&start, 13));
  const weft_choice_t *choice = choice_of_step(&start, 0);
  EXPECT(!choice->variants.plans_slowly[choice->variant]);
  EXPECT(!weft_cuda_of(choice->lowering)->call || choice->variants.count == 1);
  start_close(&start);
}

static uint64_t hash_of_output(start_t *start, int64_t size) {
  work_t work = start_run(start, size);
  EXPECT_EQ(work.steps_timed + work.plans_timed, 0);
  weft_tensor_t output;
  return EXPECT_OK(weft_session_output(start->session, 0, &output))
             ? weft_hash(output.data, weft_type_bytes(&output.type))
             : 0;
}

TEST(gpu_tuning, a_tuned_file_gives_the_same_bits_whatever_is_cached_or_came_before) {
  if (!test_gpu_present()) return;
  const int64_t sizes[] = {40, 37, 2, 200};
  enum { COUNT = WEFT_COUNT(sizes) };
  test_path_t folder = test_path("cache");
  start_save_classifier();
  start_once(MODEL_ON_GPU(.cache_directory = folder.text), 2, false);
  start_once(ON_GPU, 40, true);
  uint64_t hashes[COUNT];
  start_t start;
  start_open(&start, ON_GPU, false);
  for (size_t i = 0; i < COUNT; i++) hashes[i] = hash_of_output(&start, sizes[i]);
  start_close(&start);
  start_open(&start, MODEL_ON_GPU(.cache_directory = folder.text), true);
  for (size_t i = COUNT; i--;) EXPECT(hash_of_output(&start, sizes[i]) == hashes[i]);
  EXPECT_EQ(start.engine->tuner.used.entries.count, start.graph->tuning.entries.count);
  start_close(&start);
  EXPECT(start_once(MODEL_ON_GPU(.tune_every_shape = 1), 37, false).steps_timed > 0);
}

TEST(gpu_tuning, the_kernels_of_a_file_run_only_if_allowed) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  start_once(ON_GPU, 40, true);
  EXPECT_EQ(start_once(ON_GPU, 40, false).compilations, 1);
  start_t start;
  start_open(&start, ON_GPU, true);
  EXPECT_NO_WORK(start_run(&start, 40));
  start_close(&start);
}

// Long branches, and an index that is out of range when the input is zero.
static weft_graph_t *branches(bool is_hinted) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 32));
  weft_value_t is_zero = weft_cast(graph, TEST_NODE(graph, "equal", NULL, x, test_number(graph, 0)), WEFT_I64);
  test_output(graph, TEST_NODE(graph, "gather", NULL, test_weight(graph, F32(1, 2)), is_zero));
  for (int i = 0; i < 3; i++) {
    test_output(graph, test_linear(graph, x, 8));
    weft_node_t node = (weft_node_t)weft_graph_node_count(graph);
    weft_node_set_cost(graph, node, 1e9);
    if (is_hinted) weft_node_set_stream(graph, node, i);
  }
  return graph;
}

TEST(gpu_tuning, lanes_race_the_serial_plan_once) {
  if (!test_gpu_present()) return;
  start_save(branches(false));
  start_t start;
  start_open(&start, MODEL_ON_GPU(.unoptimized = 1), false);
  EXPECT_EQ(start_run(&start, 12).plans_timed, 2);
  size_t lanes = weft_plan_info(weft_session_plan(start.session))->lane_count;
  EXPECT_NO_WORK(start_run(&start, 13));
  EXPECT_EQ(weft_plan_info(weft_session_plan(start.session))->lane_count > 1, lanes > 1);
  EXPECT_OK(weft_engine_save(start.engine, test_path("m.weft").text));
  start_close(&start);
  start_open(&start, MODEL_ON_GPU(.unoptimized = 1), true);
  EXPECT_NO_WORK(start_run(&start, 12));
  EXPECT_EQ(weft_plan_info(weft_session_plan(start.session))->lane_count, lanes);
  start_close(&start);
}

TEST(gpu_tuning, a_graph_with_a_pinned_node_is_not_launched_for_a_race) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = branches(false);
  weft_node_set_hint(graph, (weft_node_t)weft_graph_node_count(graph), WEFT_HINT_MUST_PRESERVE, true);
  start_save(graph);
  EXPECT_EQ(start_once(MODEL_ON_GPU(.unoptimized = 1), 12, false).plans_timed, 0);
}

TEST(gpu_tuning, lanes_that_the_user_chose_do_not_race) {
  if (!test_gpu_present()) return;
  start_save(branches(false));
  EXPECT_EQ(start_once(MODEL_ON_GPU(.unoptimized = 1, .max_lanes = 3), 12, false).plans_timed, 0);
  start_save(branches(true));
  EXPECT_EQ(start_once(MODEL_ON_GPU(.unoptimized = 1), 12, false).plans_timed, 0);
}

TEST(gpu_tuning, a_tuned_file_is_not_timed_again) {
  if (!test_gpu_present()) return;
  const weft_engine_options_t options[] = {MODEL_ON_GPU(.max_lanes = 0), MODEL_ON_GPU(.precision = WEFT_PRECISION_TF32),
                                           MODEL_ON_GPU(.kernels = WEFT_KERNELS_LIBRARY)};
  start_save_classifier();
  for (size_t i = 0; i < WEFT_COUNT(options); i++) EXPECT(run_and_save(options[i], 4) > 0);
  run_and_save(*TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), 4);
  for (size_t i = 0; i < WEFT_COUNT(options); i++) EXPECT_EQ(run_and_save(options[i], 4), 0);
}

TEST(gpu_tuning, a_result_that_cannot_be_used_is_timed_again) {
  if (!test_gpu_present()) return;
  const weft_tuning_t faults[] = {{.name = "no such lowering", .nanoseconds = 5},
                                  {.name = NULL, .nanoseconds = 5},  // By position, as version 1.0 has it.
                                  {.name = "", .variant = 1000, .nanoseconds = 5},
                                  {.name = "", .nanoseconds = NAN},
                                  {.name = "", .nanoseconds = -1}};
  start_save_classifier();
  int timings = run_and_save(ON_GPU, 4);
  for (const weft_tuning_t *fault = faults; fault < faults + WEFT_COUNT(faults); fault++) {
    weft_graph_t *graph;
    ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &graph));
    EXPECT(graph->tuning.entries.count > 0);
    for (size_t i = 0; i < graph->tuning.entries.count; i++) {
      weft_tuning_t *entry = graph->tuning.entries.items[i];
      if (!fault->name || *fault->name) entry->name = fault->name;
      entry->variant = fault->variant;
      entry->nanoseconds = fault->nanoseconds;
    }
    EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
    weft_graph_destroy(graph);
    EXPECT_EQ(run_and_save(ON_GPU, 4), timings);
  }
  EXPECT_EQ(run_and_save(ON_GPU, 4), 0);
}

static int run_with_setting(const char *name, const char *value) {
  setenv(name, value, 1);
  int timings = run_and_save(ON_GPU, 4);
  unsetenv(name);
  return timings;
}

TEST(simulator_tuning, each_gpu_has_results_of_its_own) {
  if (!test_gpu_is_simulated()) SKIP("no simulated GPU");
  start_save_classifier();
  EXPECT(run_with_setting("WEFT_SIMULATED_SM", "90") > 0);
  EXPECT(run_with_setting("WEFT_SIMULATED_SM", "80") > 0);
  EXPECT_EQ(run_with_setting("WEFT_SIMULATED_SM", "90"), 0);
  EXPECT_EQ(run_with_setting("WEFT_SIMULATED_SM", "80"), 0);
}

TEST(simulator_tuning, a_result_that_its_library_refuses_is_timed_again) {
  if (!test_gpu_is_simulated()) SKIP("no simulated GPU");
  start_save_classifier();
  run_and_save(ON_GPU, 4);
  EXPECT(run_with_setting("WEFT_SIMULATED_REFUSE", "all") > 0);
}
