// A norm along the positions of an image that is channels last, as between two convolutions.
#include "tests/support/running.h"

static void check_instance_norm(int64_t channels, int64_t width, bool has_residual) {
  weft_graph_t *graph = test_graph();
  weft_type_t type = F32(2, width, channels);
  weft_value_t x =
      weft_transpose(graph, weft_add(graph, test_input(graph, type), test_number(graph, 30)), INTEGERS(0, 2, 1));
  if (has_residual) {
    x = weft_add(graph, x, weft_transpose(graph, test_input(graph, type), INTEGERS(0, 2, 1)));
    test_output(graph, weft_transpose(graph, x, INTEGERS(0, 2, 1)));
  }
  x = weft_layer_norm(graph, x, test_weight(graph, F32(width)), test_weight(graph, F32(width)), 1e-5);
  test_output(graph, weft_transpose(graph, x, INTEGERS(0, 2, 1)));
  EXPECT(test_agrees_with_unoptimized(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU)));
  weft_graph_destroy(graph);
}

TEST(cpu_norm, takes_rows_that_lie_side_by_side) {
  check_instance_norm(3, 50, false);
  check_instance_norm(32, 300, false);
  check_instance_norm(77, 129, true);
}
