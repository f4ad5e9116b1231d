// Folding, identity removal, common subexpressions and dead nodes.
#include "tests/support/running.h"

TEST(folding, computes_shape_arithmetic_before_launch) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 3, 4));
  weft_value_t batch = weft_slice(graph, weft_unary(graph, "shape", x), 0, 0, 1);
  weft_value_t sizes[] = {weft_mul(graph, batch, weft_integers(graph, INTEGERS(3))),
                          weft_integers(graph, INTEGERS(-1))};
  weft_value_t rows = weft_binary(graph, "reshape", x, weft_concat(graph, sizes, 2, 0));
  test_output(graph, weft_softmax(graph, rows, -1));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  if (plan) EXPECT_STREQ(weft_type_label(NULL, weft_plan_info(plan)->output_types).text, "f32[6,4]");
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "softmax");
}

TEST(folding, leaves_no_step_for_work_on_constants) {
  weft_graph_t *graph = test_graph();
  weft_value_t weight = weft_tanh(graph, test_linear(graph, test_weight(graph, F32(4, 8)), 8));
  weft_value_t scaled = weft_mul(graph, weight, weft_unary(graph, "sqrt", test_number(graph, 2)));
  test_output(graph, weft_sub(graph, test_input(graph, F32(4, 8)), scaled));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "sub");
}

static weft_graph_t *identities(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_softmax(graph, test_input(graph, F32(2, 3, 4)), -1);
  x = weft_cast(graph, weft_unary(graph, "identity", x), WEFT_F32);
  x = weft_div(graph, weft_mul(graph, test_number(graph, 1), x), test_number(graph, 1));
  x = weft_transpose(graph, weft_transpose(graph, x, INTEGERS(1, 2, 0)), INTEGERS(2, 0, 1));
  x = weft_reshape(graph, weft_reshape(graph, x, INTEGERS(-1)), INTEGERS(2, 3, 4));
  x = weft_slice(graph, x, 1, 0, 99);
  test_output(graph, weft_concat(graph, &x, 1, 0));
  return graph;
}

TEST(simplify, removes_nodes_that_change_nothing) {
  EXPECT_STEPS(identities(), TEST_DEFAULTS, "softmax");
}

TEST(simplify, is_off_when_unoptimized) {
  EXPECT_STEPS(identities(), TEST_UNOPTIMIZED, "softmax cast mul div concat");
}

TEST(simplify, keeps_nodes_that_only_look_idle) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 3));
  weft_value_t last = weft_integers(graph, INTEGERS(-1));
  weft_value_t start = weft_integers(graph, INTEGERS(INT64_MIN));
  test_output(graph, weft_relu(graph, TEST_NODE(graph, "slice", NULL, x, last, start, last, last)));
  test_output(graph, weft_div(graph, test_number(graph, 1), x));
  test_output(graph, weft_cast(graph, weft_cast(graph, x, WEFT_BF16), WEFT_F32));
  test_output(graph, weft_mul(graph, x, weft_graph_weight(graph, "one", &(weft_tensor_t){F32(1), (float[]){1}})));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "relu div chain mul");
}

TEST(cse, merges_equal_nodes_with_equal_literals) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 4));
  weft_value_t a = weft_sum(graph, weft_softmax(graph, x, 1), 0, true);
  weft_value_t b = weft_sum(graph, weft_softmax(graph, x, 1), 0, true);
  test_output(graph, weft_mul(graph, a, b));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "softmax reduce_sum mul");
}

TEST(cse, tells_attributes_literals_and_operand_order_apart) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 4));
  weft_value_t pair[] = {x, test_input(graph, F32(4, 4))};
  for (int i = 0; i < 2; i++) {
    test_output(graph, weft_softmax(graph, x, i));
    test_output(graph, weft_sum(graph, x, i, false));
    test_output(graph, weft_sub(graph, pair[i], pair[1 - i]));
  }
  EXPECT_STEPS(graph, TEST_DEFAULTS, "softmax reduce_sum sub softmax reduce_sum sub");
}

TEST(prune, drops_dead_nodes_and_their_weights) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 8));
  weft_softmax(graph, test_linear(graph, x, 8), -1);
  test_output(graph, weft_relu(graph, x));
  weft_plan_t *plan = test_plan(graph, TEST_UNOPTIMIZED);
  if (plan) EXPECT_EQ(weft_plan_info(plan)->constant_bytes, 0);
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "relu");
}
