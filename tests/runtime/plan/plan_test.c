// Lanes, edges and the arena, and the checker that audits them.
#include "runtime/plan/plan.h"

#include "tests/support/running.h"

enum { DEPTH = 6, VALUE_BYTES = 16 * 64 * 4 };

// Independent stacks of layers, joined by a concatenation.
static weft_plan_t *plan_towers(size_t count, uint32_t max_lanes) {
  weft_graph_t *graph = test_graph();
  weft_value_t tops[4];
  for (size_t i = 0; i < count; i++) {
    tops[i] = test_input(graph, F32(16, 64));
    for (int layer = 0; layer < DEPTH; layer++)
      tops[i] = weft_layer_norm(graph, test_linear(graph, tops[i], 64), WEFT_NONE, WEFT_NONE, 1e-5);
  }
  test_output(graph, weft_concat(graph, tops, count, 0));
  const weft_engine_options_t *options = TEST_OPTIONS(.max_lanes = max_lanes, .shuffle_seed = 1);
  EXPECT(test_agrees_with_unoptimized(graph, options));
  weft_plan_t *plan = test_plan(graph, options);
  weft_graph_destroy(graph);
  return plan;
}

CUDA_PLAN_TEST(plan, keeps_a_chain_in_one_lane_and_two_rooms) {
  weft_plan_t *plan = plan_towers(1, 0);
  ASSERT(plan);
  const weft_plan_info_t *info = weft_plan_info(plan);
  EXPECT_EQ(info->lane_count, 1);
  EXPECT_EQ(info->step_count, 2 * DEPTH);
  EXPECT_EQ(info->arena_bytes, 2 * VALUE_BYTES);
  EXPECT_EQ(info->constant_bytes, DEPTH * 65 * 64 * 4);
  EXPECT_NEAR(info->critical_ns, info->serial_ns, 1e-6);
  for (size_t i = 0; i < info->step_count; i++) {
    const weft_step_info_t *step = weft_plan_step(plan, i);
    EXPECT(step->critical && !plan->steps[i].has_company);
    if (EXPECT_EQ(step->dependency_count, i > 0) && i) EXPECT_EQ(step->dependencies[0], i - 1);
    EXPECT_STREQ(step->library, i % 2 ? "nvrtc" : "cublaslt");
    EXPECT_EQ(step->programmatic, i % 2);
  }
  EXPECT(!weft_plan_step(plan, info->step_count));
  weft_plan_destroy(plan);
}

CUDA_PLAN_TEST(plan, gives_each_tower_a_lane_and_its_own_rooms) {
  weft_plan_t *plan = plan_towers(4, 0);
  ASSERT(plan);
  const weft_plan_info_t *info = weft_plan_info(plan);
  EXPECT_EQ(info->lane_count, 4);
  EXPECT_EQ(info->arena_bytes, 4 * 2 * VALUE_BYTES);
  EXPECT(info->critical_ns < info->serial_ns / 3);
  for (size_t i = 0; i + 1 < info->step_count; i++) {
    const weft_step_info_t *step = weft_plan_step(plan, i);
    for (size_t e = 0; e < step->dependency_count; e++)
      EXPECT_EQ(weft_plan_step(plan, step->dependencies[e])->lane, step->lane);
    EXPECT(plan->steps[i].has_company);
  }
  EXPECT(!plan->steps[info->step_count - 1].has_company);
  const weft_step_info_t *join = weft_plan_step(plan, info->step_count - 1);
  EXPECT_EQ(join->dependency_count, 4);
  EXPECT(join->programmatic);
  EXPECT_EQ(weft_plan_step(plan, join->dependencies[0])->lane, join->lane);
  weft_plan_destroy(plan);
}

TEST(plan, obeys_max_lanes) {
  for (uint32_t lanes = 1; lanes <= 5; lanes++) {
    weft_plan_t *plan = plan_towers(4, lanes);
    ASSERT(plan);
    EXPECT_EQ(weft_plan_info(plan)->lane_count, WEFT_MIN(lanes, 4));
    weft_plan_destroy(plan);
  }
}

TEST(plan, refuses_bad_arguments) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_relu(graph, test_input(graph, F32(2))));
  weft_tensor_t input = {F32(3), NULL};
  weft_plan_t *plan;
  EXPECT_FAILS(weft_plan_create(graph, TEST_OPTIONS(.max_lanes = 33), &input, &plan), WEFT_ERROR_ARGUMENT, "33 lanes");
  EXPECT_FAILS(weft_plan_create(graph, &(weft_engine_options_t){0}, &input, &plan), WEFT_ERROR_ARGUMENT, "struct_size");
  EXPECT_FAILS(weft_plan_create(graph, NULL, &input, &plan), WEFT_ERROR_ARGUMENT, "wrong shape");
  EXPECT_FAILS(weft_plan_create(graph, NULL, NULL, &plan), WEFT_ERROR_ARGUMENT, "the inputs are NULL");
  EXPECT_FAILS(weft_plan_create(NULL, NULL, &input, &plan), WEFT_ERROR_ARGUMENT, "the graph is NULL");
  EXPECT(!plan && !weft_plan_info(NULL) && !weft_plan_step(NULL, 0));
  weft_graph_destroy(graph);
}

static weft_place_t *place_of_result(const weft_plan_t *plan, size_t step) {
  return &plan->places[plan->steps[step].node->outputs[0]->id];
}

#define EXPECT_UNSOUND(plan, part) EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, part)

CUDA_PLAN_TEST(checker, rejects_an_overlap_between_lanes) {
  weft_plan_t *plan = plan_towers(2, 0);
  ASSERT(plan && plan->steps[0].info.lane != plan->steps[1].info.lane);
  EXPECT_OK(weft_plan_check(plan));
  place_of_result(plan, 0)->offset = place_of_result(plan, 1)->offset + WEFT_STORAGE_ALIGNMENT;
  EXPECT_UNSOUND(plan, "overlap in the arena");
  weft_plan_destroy(plan);
}

TEST(checker, rejects_a_step_that_overwrites_its_input) {
  weft_plan_t *plan = plan_towers(1, 0);
  ASSERT(plan);
  *place_of_result(plan, 2) = *place_of_result(plan, 1);
  EXPECT_UNSOUND(plan, "overlap in the arena");
  weft_plan_destroy(plan);
}

CUDA_PLAN_TEST(checker, rejects_a_place_outside_the_arena_and_a_shared_workspace) {
  weft_plan_t *plan = plan_towers(2, 0);
  ASSERT(plan);
  plan->info.arena_bytes--;
  EXPECT_UNSOUND(plan, "misplaced operand");
  plan->info.arena_bytes += 1 + WEFT_STORAGE_ALIGNMENT;
  plan->steps[0].workspace_bytes = plan->steps[1].workspace_bytes = 1;
  EXPECT_UNSOUND(plan, "lacks workspace");
  plan->workspace_bytes[0] = plan->workspace_bytes[1] = 1;
  EXPECT_UNSOUND(plan, "overlap in the arena");
  weft_plan_destroy(plan);
}

// The planner adds no edge that others imply, so each one must be missed.
TEST(checker, rejects_any_dropped_edge) {
  weft_plan_t *plan = plan_towers(4, 3);
  ASSERT(plan);
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_step_info_t *info = &plan->steps[i].info;
    const weft_step_info_t whole = *info;
    for (size_t dropped = 0; dropped < whole.dependency_count; dropped++) {
      uint32_t edges[WEFT_MAX_LANES];
      memcpy(edges, whole.dependencies, whole.dependency_count * sizeof *edges);
      edges[dropped] = edges[whole.dependency_count - 1];
      info->dependencies = edges;
      info->dependency_count = whole.dependency_count - 1;
      EXPECT_UNSOUND(plan, "unsound plan");
      *info = whole;
    }
  }
  EXPECT_OK(weft_plan_check(plan));
  weft_plan_destroy(plan);
}

TEST(checker, rejects_an_early_start_of_a_library_call) {
  weft_plan_t *plan = plan_towers(1, 0);
  ASSERT(plan);
  plan->steps[2].info.programmatic = true;
  EXPECT_UNSOUND(plan, "may start early");
  weft_plan_destroy(plan);
}
