// The activations, gates and casts that a product takes.
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

static weft_value_t with_number(weft_graph_t *graph, const char *op, weft_value_t x, double number) {
  return weft_binary(graph, op, x, test_number(graph, number));
}

static weft_graph_t *activated(const char *op, double factor) {
  weft_graph_t *graph = test_graph();
  weft_value_t y = weft_unary(graph, op, test_linear(graph, test_input(graph, F32(3, 8)), 8));
  test_output(graph, weft_mul(graph, test_number(graph, factor), y));
  return graph;
}

TEST(epilogue, takes_any_run_of_elementwise_ops) {
  static const char *const ops[] = {"gelu", "silu", "sigmoid", "tanh", "hard_swish", "exp"};
  for (size_t i = 0; i < WEFT_COUNT(ops); i++) EXPECT_STEPS(activated(ops[i], 3), TEST_DEFAULTS, "product");
}

CUDA_PLAN_TEST(epilogue, leaves_what_could_outgrow_16_bits) {
  EXPECT_STEPS(activated("gelu", 3), TEST_FP16, "product");
  EXPECT_STEPS(activated("exp", 3), TEST_FP16, "product chain");
  EXPECT_STEPS(activated("gelu", 1e6), TEST_FP16, "product chain");
}

TEST(epilogue, takes_as_many_stages_as_it_has_room_for) {
  weft_graph_t *graph = test_graph();
  weft_value_t y = test_linear(graph, test_input(graph, F32(3, 8)), 8);
  for (int i = 0; i <= WEFT_MAX_STAGES; i++) y = weft_unary(graph, "tanh", y);
  test_output(graph, y);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product tanh");
}

TEST(epilogue, leaves_a_number_that_comes_first_in_a_subtraction) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_sub(graph, test_number(graph, 1), test_linear(graph, test_input(graph, F32(3, 8)), 8)));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product sub");
}

// x + y * sigmoid(1.702 y), where y is a layer of x.
static weft_graph_t *quick_gelu_block(bool shows_sum) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 8));
  weft_value_t y = test_linear(graph, x, 8);
  test_output(graph, weft_add(graph, x, weft_mul(graph, y, weft_sigmoid(graph, with_number(graph, "mul", y, 1.702)))));
  if (shows_sum) test_output(graph, y);
  return graph;
}

TEST(epilogue, takes_a_self_gate_and_a_residual_after_it) {
  EXPECT_STEPS(quick_gelu_block(false), TEST_DEFAULTS, "product");
  EXPECT_STEPS(quick_gelu_block(true), TEST_DEFAULTS, "product chain");
}

TEST(epilogue, folds_a_factor_into_weights_that_have_siblings) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 8));
  weft_value_t query = with_number(graph, "mul", test_linear(graph, x, 8), 0.125);
  test_output(graph, weft_sub(graph, query, test_linear(graph, x, 8)));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product sub");
}

typedef enum gate { TWO_LAYERS, ONE_BIAS, TWO_INPUTS, SHOWS_VALUE } gate_t;

static weft_graph_t *swiglu(gate_t form) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 3, 8));
  weft_value_t gate = weft_unary(graph, "silu", test_linear(graph, x, 5));
  if (form == TWO_INPUTS) x = test_input(graph, F32(2, 3, 8));
  weft_value_t value =
      form == ONE_BIAS ? weft_matmul(graph, x, test_weight(graph, F32(8, 5))) : test_linear(graph, x, 5);
  test_output(graph, weft_mul(graph, value, gate));
  if (form == SHOWS_VALUE) test_output(graph, value);
  return graph;
}

CUDA_PLAN_TEST(gates, join_two_products_of_one_input) {
  EXPECT_STEPS(swiglu(TWO_LAYERS), TEST_DEFAULTS, "product");
  EXPECT_STEPS(swiglu(TWO_LAYERS), TEST_FP16, "product");
  EXPECT_STEPS(swiglu(ONE_BIAS), TEST_DEFAULTS, "product");
  EXPECT_STEPS(swiglu(TWO_INPUTS), TEST_DEFAULTS, "product product mul");
  EXPECT_STEPS(swiglu(SHOWS_VALUE), TEST_DEFAULTS, "product product mul");
}

static weft_value_t part(weft_graph_t *graph, weft_value_t x, int64_t axis, int64_t start, int64_t size) {
  return weft_slice(graph, x, axis, start, start + size);
}

static weft_graph_t *split_geglu(int64_t axis, int64_t gate_start, int64_t value_start) {
  weft_graph_t *graph = test_graph();
  weft_value_t whole = test_linear(graph, test_input(graph, F32(6, 8)), 6);
  weft_value_t gate = weft_unary(graph, "gelu", part(graph, whole, axis, gate_start, 3));
  test_output(graph, weft_mul(graph, gate, part(graph, whole, axis, value_start, 3)));
  return graph;
}

TEST(gates, join_the_halves_of_one_product) {
  EXPECT_STEPS(split_geglu(1, 0, 3), TEST_DEFAULTS, "product");
  EXPECT_STEPS(split_geglu(1, 3, 0), TEST_DEFAULTS, "product");
  EXPECT_STEPS(split_geglu(0, 0, 3), TEST_DEFAULTS, "product chain");
}

static weft_graph_t *perceptron(int64_t rows) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_reshape(graph, test_input(graph, F32(rows, 4, 4)), INTEGERS(rows, 16));
  test_output(graph, test_linear(graph, weft_relu(graph, test_linear(graph, x, 8)), 3));
  return graph;
}

CUDA_PLAN_TEST(edge_casts, vanish_around_a_few_rows) {
  EXPECT_STEPS(perceptron(WEFT_FEW_ROWS), TEST_FP16, "product product");
  EXPECT_STEPS(perceptron(WEFT_FEW_ROWS + 1), TEST_FP16, "cast product product");
  EXPECT_STEPS(perceptron(1), TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .kernels = WEFT_KERNELS_LIBRARY),
               "cast product product");
}

static weft_graph_t *classifier(void) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_softmax(graph, test_linear(graph, test_input(graph, F32(1, 8)), 3), -1));
  return graph;
}

CUDA_PLAN_TEST(edge_casts, vanish_after_a_softmax) {
  EXPECT_STEPS(classifier(), TEST_FP16, "product softmax");
  EXPECT_STEPS(classifier(), TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .kernels = WEFT_KERNELS_LIBRARY),
               "cast product softmax cast");
}

static void expect_library(int64_t rows, weft_kernels_t kernels, const char *library) {
  weft_graph_t *graph = perceptron(rows);
  weft_plan_t *plan = test_plan(graph, TEST_OPTIONS(.kernels = kernels));
  if (plan) EXPECT_STREQ(weft_plan_step(plan, 0)->library, library);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

CUDA_PLAN_TEST(matvec, is_the_untuned_choice_for_a_few_rows) {
  expect_library(WEFT_FEW_ROWS, WEFT_KERNELS_AUTO, "nvrtc");
  expect_library(WEFT_FEW_ROWS + 1, WEFT_KERNELS_AUTO, "cublaslt");
  expect_library(1, WEFT_KERNELS_LIBRARY, "cublaslt");
}
