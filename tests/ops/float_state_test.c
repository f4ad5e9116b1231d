// The CPU's kernels leave the calling thread able to compute with long doubles, which x86 keeps in the MMX registers.
#include <stdlib.h>

#include "tests/support/running.h"

TEST(float_state, long_doubles_work_after_a_search) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", WEFT_TYPE(WEFT_F32, 2, 3, 1));
  weft_graph_output(graph, "y", TEST_NODE(graph, "arg_max", WEFT_ATTRIBUTES(WEFT_INT("axis", 1)), x));
  for (size_t i = 0; i < WEFT_COUNT(test_instruction_sets); i++) {
    setenv("WEFT_CPU_INSTRUCTIONS", test_instruction_sets[i], true);
    weft_session_destroy(test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 1), 1));
    volatile long double three = 3;
    EXPECT_NEAR((double)(three * three), 9, 0);
  }
  unsetenv("WEFT_CPU_INSTRUCTIONS");
  weft_graph_destroy(graph);
}
