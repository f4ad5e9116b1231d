// Profiles: of timelines whose answers are known, and of the CPU's own runs.
#include "runtime/session/profile.h"
#include "runtime/backend/timeline.h"
#include "tests/support/running.h"

// Steps 0 and 1 are two branches, and 2 joins them.
static weft_graph_t *two_branches(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(10, 10));
  weft_value_t left = weft_softmax(graph, x, 0);
  weft_value_t right = weft_softmax(graph, x, 1);
  test_output(graph, weft_matmul(graph, left, right));
  weft_node_set_stream(graph, 1, 0);
  weft_node_set_stream(graph, 2, 1);
  return graph;
}

TEST(profile, overlap_is_counted_once_and_the_later_branch_is_critical) {
  weft_graph_t *graph = two_branches();
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  ASSERT(plan && weft_plan_info(plan)->step_count == 3);
  // Step 1 is a fill and a kernel. Step 2 starts early, at 1300, and waits for it.
  weft_interval_t intervals[] = {
      {0, 2, 1300, 2000, "c"}, {0, 0, 1000, 1200, "a"}, {0, 1, 1100, 1150, "memset"}, {0, 1, 1200, 1600, "b"}};
  weft_timeline_t timeline = {.replay_count = 1, .intervals = {intervals, 4, 4}, .peaks = {100, 1000, 10}};
  weft_profile_t *profile;
  ASSERT_OK(weft_profile_create(plan, &timeline, &profile));
  weft_plan_destroy(plan);
  EXPECT_NEAR(weft_profile_info(profile)->replay_ns, 1000, 0);
  static const double times[] = {200, 500, 400};
  static const double gaps[] = {0, 100, 0};
  static const double shares[] = {0, 0.6, 0.4};
  static const double rooflines[] = {800.0 / 100, 800.0 / 100, 2000.0 / 10};
  for (size_t i = 0; i < 3; i++) {
    const weft_step_profile_t *step = weft_profile_step(profile, i);
    EXPECT_NEAR(step->time_ns, times[i], 0);
    EXPECT_NEAR(step->gap_ns, gaps[i], 0);
    EXPECT_NEAR(step->critical_share, shares[i], 1e-12);
    EXPECT_NEAR(step->roofline_ns, rooflines[i], 1e-12);
  }
  EXPECT_EQ(weft_profile_step(profile, 1)->activity_count, 2);
  EXPECT_NEAR(weft_profile_step(profile, 2)->start_ns, 600, 0);
  EXPECT(!weft_profile_step(profile, 3));
  weft_profile_destroy(profile);
  weft_graph_destroy(graph);
}

CUDA_PLAN_TEST(profile, saved_costs_give_each_step_its_time) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_relu(graph, test_linear(graph, test_input(graph, F32(1, 2, 6, 5)), 5));
  // Attention in float32 is one node that becomes several steps.
  test_output(graph, TEST_NODE(graph, "attention", NULL, x, x, x));
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 1);
  weft_profile_t *profile;
  ASSERT_OK(weft_session_profile(session, 3, &profile));
  weft_session_destroy(session);
  EXPECT_OK(weft_profile_set_costs(profile, graph));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  ASSERT(plan && weft_plan_info(plan)->step_count > 2);
  double shares = 0;
  for (size_t i = 0; i < weft_plan_info(plan)->step_count; i++) {
    EXPECT_NEAR(weft_plan_step(plan, i)->cost_ns, weft_profile_step(profile, i)->time_ns, 0.01);
    shares += weft_profile_step(profile, i)->critical_share;
  }
  EXPECT_NEAR(shares, 1, 1e-9);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
  graph = test_graph();
  EXPECT_FAILS(weft_profile_set_costs(profile, graph), WEFT_ERROR_ARGUMENT, "the graph has 0 nodes");
  weft_profile_destroy(profile);
  weft_graph_destroy(graph);
}

TEST(profile, wrong_arguments_are_refused) {
  weft_graph_t *graph = two_branches();
  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  weft_profile_t *profile;
  EXPECT_FAILS(weft_session_profile(NULL, 1, &profile), WEFT_ERROR_ARGUMENT, "NULL");
  EXPECT_FAILS(weft_session_profile(session, 1, &profile), WEFT_ERROR_ARGUMENT, "not prepared");
  EXPECT_OK(test_feed(session, graph, 1));
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_FAILS(weft_session_profile(session, 0, &profile), WEFT_ERROR_ARGUMENT, "from 1 to 10000");
  EXPECT(!profile);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
