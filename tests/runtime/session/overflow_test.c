// The range of 16-bit floats: sums that pass it stay right, and a result that our own narrowing spoils is an error.
#include "tests/support/every_device.h"

enum { WIDTH = 8 };

static weft_status_t run_on(weft_session_t *session, weft_type_t type, double number) {
  weft_tensor_t x = {type, (double[WIDTH]){0}};
  for (int64_t i = 0; i < weft_type_count(&type); i++) weft_tensor_set(&x, i, number);
  return weft_session_infer(session, &(weft_input_t){"x0", x}, 1);
}

static weft_value_t squares(weft_graph_t *graph, weft_value_t x, int spelling) {
  if (spelling == 1) return weft_binary(graph, "pow", x, weft_scalar(graph, WEFT_F16, 2));
  weft_value_t product = weft_mul(graph, x, x);
  return spelling == 2 ? weft_reshape(graph, weft_unary(graph, "abs", product), INTEGERS(1, 1, WIDTH)) : product;
}

// The square of 400 is past the largest fp16.
EVERY_DEVICE_TEST(half_range, values_on_their_way_into_a_sum_stay_wide) {
  weft_type_t type = WEFT_TYPE(WEFT_F16, 1, WIDTH);
  for (int spelling = 0; spelling < 4; spelling++) {
    weft_graph_t *graph = test_graph();
    weft_value_t x = test_input(graph, type);
    bool is_mean = spelling == 3;
    weft_value_t total = (is_mean ? weft_mean : weft_sum)(graph, squares(graph, x, spelling), -1, true);
    test_output(graph, weft_div(graph, x, weft_unary(graph, "sqrt", total)));
    for (uint32_t unoptimized = 0; unoptimized <= (device != WEFT_DEVICE_CUDA); unoptimized++) {
      weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device, .unoptimized = unoptimized));
      EXPECT_OK(run_on(session, type, 400));
      EXPECT_NEAR(test_output_element(session, 0, WIDTH - 1), is_mean ? 1 : 1 / sqrt(WIDTH), 1e-3);
      weft_session_destroy(session);
    }
    weft_graph_destroy(graph);
  }
}

static weft_value_t product(weft_graph_t *graph, const char *name, weft_value_t x, float factor) {
  float diagonal[WIDTH][WIDTH] = {0};
  for (int i = 0; i < WIDTH; i++) diagonal[i][i] = factor;
  weft_value_t weight = weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(WIDTH, WIDTH), diagonal});
  weft_graph_name_next(graph, name);
  return weft_matmul(graph, x, weight);
}

// Gives what it takes, by way of 1024 times as much.
static weft_graph_t *up_and_down(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = product(graph, "first", test_input(graph, F32(1, WIDTH)), 1);
  test_output(graph, product(graph, "down", product(graph, "up", x, 1024), 1.0F / 1024));
  return graph;
}

static weft_node_t node_named(const weft_graph_t *graph, const char *name) {
  weft_node_t node = 1;
  while (!weft_node_name(graph, node) || strcmp(weft_node_name(graph, node), name) != 0) node++;
  return node;
}

static void expect_identity(weft_session_t *session, double number) {
  if (EXPECT_OK(run_on(session, F32(1, WIDTH), number))) EXPECT_NEAR(test_output_element(session, 0, 0), number, 0);
}

EVERY_DEVICE_TEST(half_range, an_overflow_fails_its_launch_alone_and_names_its_node) {
  weft_graph_t *graph = up_and_down();
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device, .precision = WEFT_PRECISION_FP16));
  expect_identity(session, 2);
  EXPECT_FAILS(run_on(session, F32(1, WIDTH), 128), WEFT_ERROR_OVERFLOW,
               "\"up\" overflows fp16, with a value of 131072");
  EXPECT(weft_session_output(session, 0, &(weft_tensor_t){0}) != WEFT_OK);
  expect_identity(session, 3);
  EXPECT_FAILS(run_on(session, F32(1, WIDTH), 1e6), WEFT_ERROR_OVERFLOW, "\"first\" overflows fp16");

  // This one is no fault of the narrowing.
  EXPECT_OK(run_on(session, F32(1, WIDTH), NAN));
  EXPECT(isnan(test_output_element(session, 0, 0)));

  // But it is no excuse for the launch before it.
  float inputs[2][WIDTH] = {{128}, {NAN}};
  for (int i = 0; i < 2; i++) {
    EXPECT_OK(weft_session_set_input(session, "x0", &(weft_tensor_t){F32(1, WIDTH), inputs[i]}));
    EXPECT_OK(weft_session_prepare(session));
    EXPECT_OK(weft_session_launch(session, NULL));
  }
  EXPECT_FAILS(weft_session_wait(session), WEFT_ERROR_OVERFLOW, "fp16");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

// An infinity goes into the tanh and a finite number comes out, which is still not the right one.
EVERY_DEVICE_TEST(half_range, an_overflow_is_seen_where_the_output_is_finite) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = product(graph, "up", test_input(graph, F32(1, WIDTH)), 1024);
  test_output(graph, weft_tanh(graph, product(graph, "down", x, 1.0F / (1 << 18))));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device, .precision = WEFT_PRECISION_FP16));
  EXPECT_FAILS(run_on(session, F32(1, WIDTH), 128), WEFT_ERROR_OVERFLOW, "\"up\" overflows fp16");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

EVERY_DEVICE_TEST(half_range, a_sample_finds_the_nodes_that_must_stay_wide) {
  weft_graph_t *graph = up_and_down();
  size_t count;
  EXPECT_OK(weft_graph_keep_wide(graph, &(weft_tensor_t){F32(1, WIDTH), (float[WIDTH]){1}}, &count));
  EXPECT_EQ(count, 0);
  EXPECT_OK(weft_graph_keep_wide(graph, &(weft_tensor_t){F32(1, WIDTH), (float[WIDTH]){128}}, &count));
  EXPECT_EQ(count, 2);
  EXPECT_EQ(weft_node_precision(graph, node_named(graph, "first")), WEFT_PRECISION_MODEL);
  EXPECT_EQ(weft_node_precision(graph, node_named(graph, "up")), WEFT_PRECISION_FP32);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device, .precision = WEFT_PRECISION_FP16));
  expect_identity(session, 128);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

// 1 + 2^-12 needs more digits than fp16 has.
EVERY_DEVICE_TEST(half_range, a_nodes_precision_overrides_the_engines) {
  weft_graph_t *graph = up_and_down();
  weft_node_set_precision(graph, node_named(graph, "up"), WEFT_PRECISION_FP16);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  EXPECT_OK(run_on(session, F32(1, WIDTH), 1 + 0x1p-12));
  EXPECT_NEAR(test_output_element(session, 0, 0), 1, 0);
  EXPECT_FAILS(run_on(session, F32(1, WIDTH), 128), WEFT_ERROR_OVERFLOW, "\"up\"");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
