// The gradient pass itself: what flows where, hints, regions and refusals. tests/ops checks each rule.
#include <math.h>
#include <stdlib.h>

#include "runtime/ir/tensor/type.h"
#include "tests/support/running.h"

static weft_value_t weight_of(weft_graph_t *graph, float number) {
  return weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(1), &number});
}

static weft_value_t gradient_of(weft_graph_t *graph, weft_value_t y, weft_value_t x) {
  weft_value_t gradient;
  weft_gradients(graph, y, WEFT_NONE, &x, 1, &gradient);
  return gradient;
}

// The first element of the graph's one output, where its input "x" is `x`.
static double evaluate(const weft_graph_t *graph, const weft_engine_options_t *options, float x) {
  weft_session_t *session = test_session(graph, options);
  weft_tensor_t output = {0};
  bool ran = session && EXPECT_OK(weft_session_set_input(session, "x", &(weft_tensor_t){F32(1), &x})) &&
             EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &output));
  double number = ran ? weft_tensor_get(&output, 0) : NAN;
  weft_session_destroy(session);
  return number;
}

// Destroys the graph.
static void expect_value(weft_graph_t *graph, weft_value_t value, float x, double want) {
  test_output(graph, value);
  EXPECT_NEAR(evaluate(graph, TEST_DEFAULTS, x), want, 1e-6);
  EXPECT_NEAR(evaluate(graph, TEST_UNOPTIMIZED, x), want, 1e-6);
  weft_graph_destroy(graph);
}

TEST(gradient, sums_over_every_use_whatever_is_known_of_the_types) {
  const weft_type_t types[] = {F32(1), F32(WEFT_DIM_UNKNOWN), WEFT_UNKNOWN_TYPE};
  for (size_t i = 0; i < WEFT_COUNT(types); i++) {
    weft_graph_t *graph = test_graph();
    weft_value_t x = weft_graph_input(graph, "x", types[i]);
    weft_value_t square = weft_mul(graph, x, x);
    weft_value_t count = weft_cast(graph, weft_cast(graph, x, WEFT_I32), WEFT_F32);
    weft_value_t y = weft_where(graph, weft_binary(graph, "greater", x, count), weft_mul(graph, square, x), count);
    weft_value_t gradient = gradient_of(graph, weft_add(graph, y, square), x);
    EXPECT_EQ(weft_value_gradient(graph, x), gradient);
    EXPECT(weft_value_gradient(graph, square) && !weft_value_gradient(graph, count));
    expect_value(graph, gradient, 2.5F, 3 * 2.5 * 2.5 + 2 * 2.5);
  }
}

TEST(gradient, stops_at_the_hint_and_gives_a_frozen_weight_none) {
  weft_graph_t *graph = test_graph();
  weft_value_t xs[] = {weft_graph_input(graph, "x", F32(1)), weight_of(graph, 3), weight_of(graph, 5)};
  weft_value_set_frozen(graph, xs[1], true);
  weft_value_t detached = weft_cast(graph, weft_mul(graph, xs[0], xs[2]), WEFT_F32);
  weft_node_set_hint(graph, weft_value_producer(graph, detached), WEFT_HINT_NO_GRAD, true);
  weft_value_t gradients[3];
  weft_gradients(graph, weft_mul(graph, weft_mul(graph, xs[0], xs[1]), detached), WEFT_NONE, xs, 3, gradients);
  EXPECT(gradients[1] == WEFT_NONE && gradients[2] == WEFT_NONE);
  expect_value(graph, gradients[0], 2, 3 * 2 * 5);
}

static weft_graph_t *unary_region(const char *op) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1));
  test_input(graph, F32(1));
  test_output(graph, weft_unary(graph, op, x));
  return graph;
}

TEST(gradient, follows_the_branch_that_is_taken_and_enters_children) {
  for (int x = -1; x <= 1; x += 2) {
    weft_graph_t *then = unary_region("exp");
    weft_graph_t *otherwise = unary_region("sin");
    weft_graph_t *graph = test_graph();
    weft_value_t input = weft_graph_input(graph, "x", F32(1));
    weft_value_t y;
    weft_if(graph, weft_binary(graph, "greater", input, test_number(graph, 0)), then, otherwise,
            (weft_value_t[]){input, input}, 2, &y, 1);
    weft_child(graph, otherwise, (weft_value_t[]){y, input}, 2, &y, 1);
    expect_value(graph, gradient_of(graph, y, input), (float)x, x > 0 ? cos(exp(1)) * exp(1) : cos(sin(-1)) * cos(-1));
    weft_graph_destroy(then);
    weft_graph_destroy(otherwise);
  }
}

TEST(gradient, names_what_it_cannot_differentiate) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(1));
  weft_value_t first = gradient_of(graph, weft_tanh(graph, x), x);
  EXPECT_REFUSED(graph, gradient_of(graph, first, x), "gradient \"tanh#1.gradient\": gradient has no gradient");
  weft_graph_destroy(graph);
  graph = test_graph();
  x = weft_graph_input(graph, "ids", WEFT_TYPE(WEFT_I64, 1));
  EXPECT_REFUSED(graph, gradient_of(graph, weft_cast(graph, x, WEFT_F32), x), "an x is \"ids\", of type i64[1]");
  weft_graph_destroy(graph);
}

// Blocks of two wide layers. The hint is on the wide values.
static weft_graph_t *deep_network(bool recomputes) {
  enum { BLOCKS = 8, NARROW = 4, WIDE = 256 };
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(64, NARROW));
  weft_value_t weights[2];
  weft_tensor_t tensor = test_random_tensor(F32(NARROW, WIDE), 0.1, 1);
  weights[0] = weft_graph_weight(graph, "up", &tensor);
  tensor.type = F32(WIDE, NARROW);
  weights[1] = weft_graph_weight(graph, "down", &tensor);
  free(tensor.data);
  for (int i = 0; i < BLOCKS; i++) {
    weft_value_t sums = weft_matmul(graph, x, weights[0]);
    weft_value_t wide = weft_tanh(graph, sums);
    weft_node_set_hint(graph, weft_value_producer(graph, sums), WEFT_HINT_RECOMPUTE, recomputes);
    weft_node_set_hint(graph, weft_value_producer(graph, wide), WEFT_HINT_RECOMPUTE, recomputes);
    x = weft_add(graph, x, weft_matmul(graph, wide, weights[1]));
  }
  weft_value_t gradients[2];
  weft_gradients(graph, weft_mul(graph, x, x), WEFT_NONE, weights, 2, gradients);
  test_output(graph, gradients[0]);
  test_output(graph, gradients[1]);
  return graph;
}

TEST(gradient, recomputing_lowers_peak_memory_and_changes_no_result) {
  weft_graph_t *graphs[] = {deep_network(false), deep_network(true)};
  weft_session_t *kept = test_run(graphs[0], TEST_DEFAULTS, 1);
  weft_session_t *recomputed = test_run(graphs[1], TEST_DEFAULTS, 1);
  ASSERT(kept && recomputed);
  EXPECT(test_outputs_agree(recomputed, kept, TEST_F32_ERROR));
  uint64_t before = weft_plan_info(weft_session_plan(kept))->arena_bytes;
  uint64_t after = weft_plan_info(weft_session_plan(recomputed))->arena_bytes;
  EXPECT_THAT(2 * after < before, "the arena goes from %zu bytes to %zu", (size_t)before, (size_t)after);
  weft_session_destroy(kept);
  weft_session_destroy(recomputed);
  weft_graph_destroy(graphs[0]);
  weft_graph_destroy(graphs[1]);
}

// Without CSE, each backward step would compute its node again.
TEST(gradient, the_backward_graph_fuses_and_shares_the_forward_one) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(16, 8));
  weft_value_t weight = test_input(graph, F32(8, 8));
  weft_value_t y = weft_relu(graph, weft_linear(graph, x, weight, WEFT_NONE));
  weft_value_t gradient;
  weft_gradients(graph, y, test_input(graph, F32(16, 8)), &weight, 1, &gradient);
  test_output(graph, y);
  test_output(graph, gradient);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product chain product");
}
