// Winograd's method subtracts inputs from each other, which must not make NaN of what the definition leaves infinite.
#include <math.h>
#include <stdlib.h>

#include "ops/product/pack.h"
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

// A few infinities and a NaN, among zeros. Some lie at an edge.
static weft_value_t spikes(weft_graph_t *graph, weft_type_t type) {
  static const double values[] = {INFINITY, -INFINITY, INFINITY, NAN, -INFINITY, INFINITY};
  weft_tensor_t tensor = test_random_tensor(type, 0, 1);
  for (int64_t i = 0; i < (int64_t)WEFT_COUNT(values); i++)
    weft_tensor_set(&tensor, i * 1237 % weft_type_count(&type), values[i]);
  weft_value_t value = weft_graph_weight(graph, "spikes", &tensor);
  free(tensor.data);
  return value;
}

// Zero times infinity is NaN, at whichever tap.
static weft_value_t pruned_filters(weft_graph_t *graph, weft_type_t type) {
  weft_tensor_t tensor = test_random_tensor(type, 0.2, 2);
  for (int64_t i = 0; i < weft_type_count(&type); i += 7) weft_tensor_set(&tensor, i, 0);
  weft_value_t value = weft_graph_weight(graph, "filters", &tensor);
  free(tensor.data);
  return value;
}

static bool uses_winograd(const weft_plan_t *plan) {
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    if (!strcmp(step->info.op, "conv")) return weft_packed_form(step->node) == &weft_op_pack_winograd;
  }
  return false;
}

static void check(weft_type_t type, int64_t filters, int64_t padding, bool has_tanh) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_add(graph, test_input(graph, type), spikes(graph, type));
  weft_value_t y = weft_conv2d(graph, x, pruned_filters(graph, F32(filters, type.dims[1], 3, 3)),
                               test_weight(graph, F32(filters)), 1, padding, 1);
  test_output(graph, has_tanh ? weft_tanh(graph, y) : y);
  weft_session_t *want = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), 1);
  weft_session_t *got = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 3), 1);
  if (got && want) {
    EXPECT(uses_winograd(weft_session_plan(got)));
    EXPECT(test_outputs_agree(got, want, TEST_F32_ERROR));
  }
  weft_session_destroy(got);
  weft_session_destroy(want);
  weft_graph_destroy(graph);
}

TEST(cpu_winograd, gives_the_infinities_of_the_definition) {
  for (size_t i = 0; i < WEFT_COUNT(test_instruction_sets); i++) {
    setenv("WEFT_CPU_INSTRUCTIONS", test_instruction_sets[i], true);
    check(F32(1, 16, 12, 12), 16, 1, false);
    check(F32(2, 19, 11, 13), 83, 0, false);
    check(F32(1, 24, 9, 15), 37, 1, true);
  }
  unsetenv("WEFT_CPU_INSTRUCTIONS");
}
