// Which writes of states become one step, and that they leave what they would apart.
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/every_device.h"

static weft_value_t add_state(weft_graph_t *graph, weft_type_t type) {
  char name[32];
  snprintf(name, sizeof name, "s%zu", weft_graph_value_count(graph));
  weft_tensor_t initial = test_random_tensor(type, 1, weft_graph_value_count(graph));
  weft_value_t state = weft_graph_state(graph, name, &initial);
  free(initial.data);
  return state;
}

// Keeps the moving average of `news`.
static weft_value_t follow(weft_graph_t *graph, weft_value_t news, double kept) {
  weft_type_t type = weft_value_type(graph, news);
  weft_value_t state = add_state(graph, type);
  weft_value_t next = weft_add(graph, weft_mul(graph, state, weft_scalar(graph, type.dtype, kept)), news);
  weft_update_state(graph, state, next);
  return next;
}

// Destroys the graph. `steps` are those of a GPU.
static void expect_states(weft_graph_t *graph, weft_device_t device, const char *steps) {
  weft_session_t *got = test_run(graph, TEST_OPTIONS(.device = device, .max_lanes = 1), 2);
  weft_session_t *want = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE, .unoptimized = 1), 2);
  if (got && want && EXPECT_OK(weft_session_run(got)) && EXPECT_OK(weft_session_run(want))) {
    if (WEFT_HAS_CUDA && device != WEFT_DEVICE_CPU) EXPECT_STREQ(test_steps(weft_session_plan(got)).text, steps);
    EXPECT(test_outputs_agree(got, want, TEST_F32_ERROR));
    for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++) {
      weft_tensor_t a;
      weft_tensor_t b;
      const char *name = weft_value_name(graph, id);
      if (weft_value_kind(graph, id) == WEFT_VALUE_STATE && EXPECT_OK(weft_session_state(got, name, &a)) &&
          EXPECT_OK(weft_session_state(want, name, &b))) {
        double error = a.type.dtype == WEFT_F16 ? TEST_F16_ERROR : TEST_F32_ERROR;
        EXPECT_THAT(test_tensors_agree(&a, &b, error), "%s differs after %s", name, steps);
      }
    }
  }
  weft_session_destroy(got);
  weft_session_destroy(want);
  weft_graph_destroy(graph);
}

// With an output that takes a step, `neg`, of its own.
static weft_graph_t *open_graph(void) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_unary(graph, "neg", test_input(graph, F32(1))));
  return graph;
}

EVERY_DEVICE_TEST(bundles, take_any_shapes_and_strides) {
  weft_graph_t *graph = open_graph();
  follow(graph, test_input(graph, F32(2050)), 0.5);
  follow(graph, test_input(graph, (weft_type_t){.dtype = WEFT_F32}), 0.5);
  follow(graph, weft_transpose(graph, test_input(graph, F32(5, 7, 33)), INTEGERS(2, 0, 1)), 0.5);
  follow(graph, weft_slice(graph, test_input(graph, F32(3, 9)), 1, 1, 4), 0.5);
  follow(graph, test_input(graph, F32(1024)), 0.5);
  expect_states(graph, device, "neg bundle");
}

EVERY_DEVICE_TEST(bundles, keep_formulas_and_types_apart) {
  weft_graph_t *graph = open_graph();
  for (int i = 0; i < 2; i++) {
    follow(graph, test_input(graph, F32(3 + i)), 0.5);
    follow(graph, test_input(graph, F32(3 + i)), 0.25);
    follow(graph, test_input(graph, WEFT_TYPE(WEFT_F16, 3 + i)), 0.5);
  }
  expect_states(graph, device, "neg bundle bundle bundle");
}

EVERY_DEVICE_TEST(bundles, hold_more_than_one_kernels_arguments) {
  weft_graph_t *graph = open_graph();
  weft_value_t x = test_input(graph, F32(200));
  for (int i = 1; i <= 151; i++) follow(graph, weft_slice(graph, x, 0, i / 4, i + 1), 0.5);
  expect_states(graph, device, "neg bundle");
}

EVERY_DEVICE_TEST(bundles, pass_values_on_and_read_old_ones) {
  weft_graph_t *graph = open_graph();
  weft_value_t x = test_input(graph, F32(6));
  weft_value_t first = add_state(graph, F32(6));
  weft_value_t second = add_state(graph, F32(6));
  weft_value_t next = weft_add(graph, first, x);
  weft_update_state(graph, second, weft_sub(graph, weft_mul(graph, first, x), second));
  weft_update_state(graph, first, next);
  follow(graph, next, 0.5);
  expect_states(graph, device, "neg bundle");
}

EVERY_DEVICE_TEST(bundles, leave_out_what_is_needed_sooner_or_elsewhere) {
  weft_graph_t *graph = open_graph();
  test_output(graph, weft_sum(graph, follow(graph, test_input(graph, F32(4)), 0.5), 0, false));
  follow(graph, test_input(graph, F32(5)), 0.5);
  expect_states(graph, device, "neg chain reduce_sum chain");

  // One state's old value is read across its rows by the step that writes another.
  graph = open_graph();
  weft_value_t square = add_state(graph, F32(40, 40));
  follow(graph, weft_transpose(graph, square, INTEGERS(1, 0)), 0.5);
  weft_update_state(graph, square,
                    weft_add(graph, weft_mul(graph, square, test_number(graph, 0.5)), test_input(graph, F32(40, 40))));
  expect_states(graph, device, "neg chain chain");
}
