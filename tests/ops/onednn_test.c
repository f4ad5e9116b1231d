// Which steps go to oneDNN. The families' cases check its results.
#include "tests/support/running.h"

static void expect_library(weft_graph_t *graph, weft_kernels_t kernels, const char *library) {
  weft_session_t *session = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .kernels = kernels), 0);
  const weft_plan_t *plan = weft_session_plan(session);
  size_t count = 0;
  for (size_t i = 0; i < weft_plan_info(plan)->step_count; i++) {
    const weft_step_info_t *step = weft_plan_step(plan, i);
    if (strcmp(step->op, "conv") == 0 || strcmp(step->op, "product") == 0)
      count += EXPECT_STREQ(step->library, library);
  }
  EXPECT(count > 0);
  weft_session_destroy(session);
}

TEST(cpu_onednn, takes_narrow_groups_and_whatever_else_it_is_asked_to) {
  const char *onednn = WEFT_HAS_ONEDNN ? "onednn" : "weft";
  weft_graph_t *graph = test_graph();
  test_output(graph, test_linear(graph, test_conv(graph, test_input(graph, F32(1, 8, 9, 9)), 20, 3), 30));
  expect_library(graph, WEFT_KERNELS_AUTO, "weft");
  expect_library(graph, WEFT_KERNELS_LIBRARY, onednn);
  weft_graph_destroy(graph);
  graph = test_graph();
  test_output(graph, TEST_NODE(graph, "conv", WEFT_ATTRIBUTES(WEFT_INT("group", 8)),
                               test_input(graph, F32(1, 32, 9, 9)), test_weight(graph, F32(32, 4, 3, 3))));
  expect_library(graph, WEFT_KERNELS_AUTO, onednn);
  weft_graph_destroy(graph);
}
