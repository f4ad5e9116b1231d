// Concats whose parts are written in place: when that happens, and what the planner and the checker make of it.
#include "runtime/plan/plan.h"
#include "tests/support/device.h"
#include "tests/support/running.h"

typedef enum twist { PLAIN, READS_PART, NESTED, SHOWS_PART, REPEATS_PART, VIEWS_PART, HAS_INPUT, HINTED } twist_t;

static weft_graph_t *joining(int64_t axis, twist_t twist) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 3, 5));
  weft_value_t parts[] = {weft_tanh(graph, x), weft_relu(graph, x)};
  if (twist == READS_PART) parts[1] = weft_relu(graph, parts[0]);
  if (twist == REPEATS_PART) parts[1] = parts[0];
  if (twist == HAS_INPUT) parts[1] = x;
  weft_value_t all = weft_concat(graph, parts, 2, axis);
  if (twist == HINTED) weft_node_set_stream(graph, (weft_node_t)weft_graph_node_count(graph), 0);
  if (twist == NESTED) all = weft_concat(graph, (weft_value_t[]){weft_sigmoid(graph, all), all}, 2, (axis + 1) % 3);
  test_output(graph, all);
  if (twist == SHOWS_PART) test_output(graph, parts[0]);
  if (twist == VIEWS_PART) test_output(graph, weft_sigmoid(graph, weft_reshape(graph, parts[0], INTEGERS(-1))));
  return graph;
}

TEST(parts, are_written_in_place_along_any_axis) {
  for (int64_t axis = 0; axis < 3; axis++) {
    EXPECT_STEPS(joining(axis, PLAIN), TEST_DEFAULTS, "tanh relu");
    EXPECT_STEPS(joining(axis, READS_PART), TEST_DEFAULTS, "tanh relu");
    EXPECT_STEPS(joining(axis, NESTED), TEST_DEFAULTS, "tanh relu sigmoid");
  }
}

TEST(parts, are_copied_where_they_need_storage_of_their_own) {
  EXPECT_STEPS(joining(1, SHOWS_PART), TEST_DEFAULTS, "tanh relu concat");
  EXPECT_STEPS(joining(1, REPEATS_PART), TEST_DEFAULTS, "tanh concat");
  EXPECT_STEPS(joining(1, VIEWS_PART), TEST_DEFAULTS, "tanh relu concat sigmoid");
  EXPECT_STEPS(joining(1, HAS_INPUT), TEST_DEFAULTS, "tanh concat");
  EXPECT_STEPS(joining(1, HINTED), TEST_DEFAULTS, "tanh relu concat");
}

TEST(parts, are_copied_if_one_is_read_after_the_whole_is_overwritten) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 4));
  weft_value_t parts[] = {weft_tanh(graph, x), weft_relu(graph, x)};
  test_output(graph, weft_sigmoid(graph, weft_concat(graph, parts, 2, 1)));
  weft_node_set_hint(graph, (weft_node_t)weft_graph_node_count(graph), WEFT_HINT_IN_PLACE, true);
  test_output(graph, weft_unary(graph, "neg", parts[0]));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "tanh relu concat sigmoid neg");
}

// The head that feeds the concat is not merged with the others, as its slice would have to be copied.
static weft_graph_t *inception(int64_t filters) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 8, 3, 3));
  weft_value_t parts[4] = {test_conv(graph, x, filters, 1)};
  parts[1] = weft_relu(graph, test_conv(graph, test_conv(graph, x, 8, 1), 8, 3));
  parts[2] = weft_max_pool2d(graph, test_conv(graph, x, 8, 1), 3, 1, 1);
  parts[3] = weft_clip(graph, test_conv(graph, x, 8, 3), test_number(graph, 0), test_number(graph, 0.5));
  test_output(graph, test_conv(graph, weft_concat(graph, parts, 4, 1), 8, 1));
  return graph;
}

CUDA_PLAN_TEST(parts, of_libraries_must_be_aligned) {
  EXPECT_STEPS(inception(8), TEST_FP16, "cast conv conv conv max_pool conv conv cast");
  EXPECT_STEPS(inception(6), TEST_FP16, "cast conv conv conv max_pool conv concat conv cast");
}

TEST(gpu_parts, are_written_by_libraries_and_kernels) {
  if (!test_gpu_present()) return;
  weft_graph_t *graphs[] = {inception(8), joining(2, READS_PART)};
  for (size_t i = 0; i < WEFT_COUNT(graphs); i++) {
    EXPECT(test_agrees_with_unoptimized(graphs[i],
                                        TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .precision = WEFT_PRECISION_FP16)));
    weft_graph_destroy(graphs[i]);
  }
}

// Two towers in lanes of their own. The first is deeper, so it leaves rooms that the second's part must not take.
static weft_plan_t *plan_towers(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t parts[2];
  for (int i = 0; i < 2; i++) {
    parts[i] = test_input(graph, F32(4, 8));
    for (int layer = 0; layer < (i ? 1 : 4); layer++) {
      parts[i] = test_linear(graph, parts[i], 8);
      weft_node_set_stream(graph, (weft_node_t)weft_graph_node_count(graph), i);
    }
  }
  test_output(graph, weft_softmax(graph, weft_concat(graph, parts, 2, 1), 1));
  for (uint32_t seed = 1; seed <= 8; seed++)
    EXPECT(test_agrees_with_unoptimized(graph, TEST_OPTIONS(.shuffle_seed = seed)));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  return plan;
}

static weft_step_t *step_of(const weft_plan_t *plan, weft_node_t origin) {
  weft_step_t *step = plan->steps;
  while (step->info.origins[0] != origin) step++;
  return step;
}

TEST(parts, are_written_in_parallel) {
  weft_plan_t *plan = plan_towers();
  ASSERT(plan && EXPECT_EQ(plan->info.step_count, 6));
  EXPECT_EQ(step_of(plan, 4)->info.dependency_count, 1);
  EXPECT_EQ(step_of(plan, 5)->info.dependency_count, 0);
  EXPECT_EQ(plan->steps[5].info.dependency_count, 2);
  weft_plan_destroy(plan);
}

TEST(checker, rejects_parts_that_are_misplaced_or_unordered) {
  weft_plan_t *plan = plan_towers();
  ASSERT(plan && EXPECT_EQ(plan->info.step_count, 6));
  weft_ir_value_t *part = step_of(plan, 5)->node->outputs[0];
  const weft_view_t *sound = part->view;
  weft_view_t shifted = *sound;
  shifted.layout.offset--;
  part->view = &shifted;
  EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, "not in its place");
  part->view = sound;

  weft_step_info_t *reader = &plan->steps[5].info;
  const weft_step_info_t whole = *reader;
  if (plan->steps[reader->dependencies[0]].info.lane != reader->lane) reader->dependencies++;
  reader->dependency_count = 1;
  EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, "uses the same part");
  *reader = whole;

  plan->places[sound->base->id] = plan->places[step_of(plan, 2)->node->outputs[0]->id];
  EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, "overlap in the arena");
  weft_plan_destroy(plan);
}
