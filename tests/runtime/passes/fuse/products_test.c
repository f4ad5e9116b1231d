// What fuses into products and convolutions, and the layouts that they get.
#include <sys/mman.h>

#include "runtime/plan/plan.h"
#include "tests/support/running.h"

// relu(x w + bias + residual), with the value after stage `shown` as a second output unless that is 0.
static weft_graph_t *dense_layer(int shown) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 3, 8));
  weft_value_t stages[4] = {x, weft_matmul(graph, x, test_weight(graph, F32(8, 8)))};
  stages[2] = weft_add(graph, test_weight(graph, F32(8)), stages[1]);
  stages[3] = weft_add(graph, stages[2], x);
  test_output(graph, weft_relu(graph, stages[3]));
  if (shown) test_output(graph, stages[shown]);
  return graph;
}

TEST(epilogue, takes_bias_residual_and_activation) {
  EXPECT_STEPS(dense_layer(0), TEST_DEFAULTS, "product");
}

TEST(epilogue, stops_at_an_output) {
  EXPECT_STEPS(dense_layer(1), TEST_DEFAULTS, "product chain");
  EXPECT_STEPS(dense_layer(2), TEST_DEFAULTS, "product chain");
  EXPECT_STEPS(dense_layer(3), TEST_DEFAULTS, "product relu");
}

static weft_graph_t *linear_then(const char *activation, const char *op, weft_type_t operand) {
  weft_graph_t *graph = test_graph();
  weft_value_t y = weft_unary(graph, activation, test_linear(graph, test_input(graph, F32(8, 4)), 8));
  test_output(graph, weft_binary(graph, op, y, test_weight(graph, operand)));
  return graph;
}

TEST(epilogue, adds_two_constant_biases_ahead_of_launch) {
  EXPECT_STEPS(linear_then("identity", "add", F32(1, 8)), TEST_DEFAULTS, "product");
}

TEST(epilogue, leaves_near_misses) {
  EXPECT_STEPS(linear_then("identity", "add", F32(8, 1)), TEST_DEFAULTS, "product add");
  EXPECT_STEPS(linear_then("identity", "add", F32(2, 8, 8)), TEST_DEFAULTS, "product add");
  EXPECT_STEPS(linear_then("identity", "sub", F32(8)), TEST_DEFAULTS, "product sub");
  EXPECT_STEPS(linear_then("relu", "add", F32(8)), TEST_DEFAULTS, "product add");
}

TEST(epilogue, names_every_node_that_it_fuses) {
  weft_graph_t *graph = dense_layer(0);
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  const weft_step_info_t *step = weft_plan_step(plan, 1);
  if (EXPECT(step) && EXPECT_EQ(step->origin_count, 4)) {
    EXPECT_STREQ(step->label, "product: matmul#1, add#2, add#3, relu#4");
    for (weft_node_t id = 1; id <= 4; id++) EXPECT_EQ(step->origins[id - 1], id);
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

static weft_graph_t *projections(int64_t width, bool shows_key) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 3, 8));
  weft_value_t parts[3];
  for (int i = 0; i < 3; i++) parts[i] = test_linear(graph, x, width);
  test_output(graph, weft_sub(graph, weft_mul(graph, parts[0], parts[1]), parts[2]));
  if (shows_key) test_output(graph, parts[1]);
  return graph;
}

TEST(siblings, become_one_product) {
  weft_graph_t *graph = projections(8, false);
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  if (plan) EXPECT_STREQ(weft_plan_step(plan, 0)->label, "product: linear#1, linear#2, linear#3");
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product chain");
}

TEST(siblings, leave_out_outputs_and_misaligned_widths) {
  EXPECT_STEPS(projections(8, true), TEST_DEFAULTS, "product product chain");
  EXPECT_STEPS(projections(6, false), TEST_DEFAULTS, "product product product chain");
}

// leaky_relu(x w0, slopes[0]) - leaky_relu(x w1, slopes[1])
static weft_graph_t *leaky_siblings(double slope, double other_slope) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 8));
  weft_value_t first = weft_binary(graph, "leaky_relu", test_linear(graph, x, 8), test_number(graph, slope));
  weft_value_t second = weft_binary(graph, "leaky_relu", test_linear(graph, x, 8), test_number(graph, other_slope));
  test_output(graph, weft_sub(graph, first, second));
  return graph;
}

TEST(siblings, must_share_their_activation) {
  EXPECT_STEPS(leaky_siblings(0.5, 0.5), TEST_DEFAULTS, "product sub");
  EXPECT_STEPS(leaky_siblings(0.5, 0.25), TEST_DEFAULTS, "product product sub");
}

typedef enum block { PLAIN, SHOWS_CONV, RELU_FIRST } block_t;

// A residual block between two other convolutions, with a pooled output that needs no change of layout.
static weft_graph_t *residual_network(block_t block) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_max_pool2d(graph, test_conv(graph, test_input(graph, F32(2, 8, 6, 6)), 8, 3), 2, 2, 0);
  weft_value_t y = test_conv(graph, x, 8, 3);
  if (block == SHOWS_CONV) test_output(graph, weft_unary(graph, "global_max_pool", y));
  if (block == RELU_FIRST) y = weft_relu(graph, y);
  y = weft_relu(graph, weft_add(graph, test_batch_norm(graph, y), x));
  y = weft_clip(graph, test_conv(graph, y, 8, 1), test_number(graph, 0), test_number(graph, 0.5));
  test_output(graph, weft_unary(graph, "global_max_pool", y));
  return graph;
}

CUDA_PLAN_TEST(convolution, takes_batch_norm_residual_and_activation) {
  EXPECT_STEPS(residual_network(PLAIN), TEST_DEFAULTS, "copy conv max_pool conv conv reduce_max");
}

CUDA_PLAN_TEST(convolution, leaves_a_batch_norm_that_does_not_follow_it_alone) {
  EXPECT_STEPS(residual_network(SHOWS_CONV), TEST_DEFAULTS, "copy conv max_pool conv reduce_max chain conv reduce_max");
  EXPECT_STEPS(residual_network(RELU_FIRST), TEST_DEFAULTS, "copy conv max_pool conv chain conv reduce_max");
}

CUDA_PLAN_TEST(convolution, folds_only_a_factor_for_each_channel) {
  weft_graph_t *graph = test_graph();
  weft_value_t y = test_conv(graph, test_input(graph, F32(1, 4, 4, 4)), 4, 3);
  test_output(graph, weft_mul(graph, y, test_weight(graph, F32(4))));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "copy conv mul");
}

CUDA_PLAN_TEST(layout, is_channels_last_and_the_casts_change_it_for_free) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_sigmoid(graph, test_conv(graph, test_input(graph, F32(2, 8, 5, 5)), 8, 3));
  weft_value_t branches[] = {x, test_conv(graph, x, 8, 1)};
  test_output(graph, test_conv(graph, weft_concat(graph, branches, 2, 1), 8, 3));
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  for (size_t i = 0; weft_plan_step(plan, i + 1); i++) {
    const weft_ir_value_t *storage = plan->steps[i].node->outputs[0]->view->base;
    EXPECT_THAT(weft_layout_is_dense(&storage->view->layout, weft_order_channels_last(4)),
                "%s does not write channels last", plan->steps[i].info.label);
  }
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_FP16, "cast conv conv conv cast");
}

TEST(layout, copies_an_output_that_has_no_storage_of_its_own) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 3));
  weft_value_t y = weft_relu(graph, x);
  weft_value_t outputs[] = {weft_reshape(graph, y, INTEGERS(6)), y, x, test_weight(graph, F32(2))};
  for (size_t i = 0; i < WEFT_COUNT(outputs); i++) test_output(graph, outputs[i]);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "relu copy copy copy");
}

// Every weight lies in memory that cannot be read.
TEST(passes, read_no_weight) {
  enum { BYTES = 4096 };
  void *sealed = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT(sealed != MAP_FAILED);
  weft_graph_t *graph = test_graph();
  const weft_type_t types[] = {F32(8, 8, 3, 3), F32(8), F32(1), F32(8, 8), F32(8, 8)};
  weft_value_t weights[WEFT_COUNT(types)];
  for (size_t i = 0; i < WEFT_COUNT(types); i++)
    weights[i] = weft_graph_adopt_weight(graph, NULL, &(weft_tensor_t){types[i], sealed}, NULL, NULL);
  weft_value_t vector = weights[1];
  weft_value_t x = weft_conv2d(graph, test_input(graph, F32(1, 8, 8, 8)), weights[0], vector, 1, 1, 1);
  x = weft_mul(graph, TEST_NODE(graph, "batch_norm", NULL, x, vector, vector, vector, vector), weights[2]);
  weft_value_t query = weft_linear(graph, x, weights[3], vector);
  test_output(graph, weft_attention(graph, query, weft_linear(graph, x, weights[4], vector), x, weights[3]));
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  EXPECT_CONTAINS(test_steps(plan).text, "product attention");
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
  munmap(sealed, BYTES);
}
