// Random tensors have the distribution that they claim, whatever their shape.
#include <math.h>

#include "tests/support/running.h"

enum { SIDE = 128 };

typedef weft_value_t draw_t(weft_graph_t *graph, weft_dtype_t dtype, weft_value_t shape, weft_value_t seed);

// Each tolerance is about five standard errors.
static void expect_moments(draw_t *draw, double mean, double variance) {
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(NULL, &graph));
  weft_type_t open = WEFT_TYPE(WEFT_F32, weft_graph_symbol(graph, "side"), SIDE);
  weft_value_t shape = weft_unary(graph, "shape", weft_graph_input(graph, "like", open));
  weft_value_t flat = weft_integers(graph, &(int64_t){(int64_t)SIDE * SIDE}, 1);
  weft_value_t seed = weft_scalar(graph, WEFT_I64, 1);
  weft_value_t x = weft_reshape(graph, draw(graph, WEFT_F32, shape, seed), &(int64_t){-1}, 1);
  weft_value_t same = draw(graph, WEFT_F32, flat, seed);
  weft_value_t other = draw(graph, WEFT_F32, flat, weft_scalar(graph, WEFT_I64, 2));
  weft_graph_output(graph, "mean", weft_mean(graph, x, 0, false));
  weft_graph_output(graph, "variance", weft_variance(graph, x, 0, 1, false));
  weft_graph_output(graph, "of_sum", weft_variance(graph, weft_add(graph, x, other), 0, 1, false));
  weft_graph_output(graph, "repeats", weft_all(graph, weft_binary(graph, "equal", x, same), 0, false));
  weft_graph_output(graph, "meets", weft_any(graph, weft_binary(graph, "equal", x, other), 0, false));
  const double expected[] = {mean, variance, 2 * variance, 1, 0};
  const double tolerances[] = {0.04 * sqrt(variance), 0.06 * variance, 0.12 * variance, 0, 0};
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, SIDE);
  for (size_t i = 0; session && i < sizeof expected / sizeof *expected; i++) {
    weft_tensor_t output;
    if (EXPECT_OK(weft_session_output(session, i, &output)))
      EXPECT_NEAR(weft_tensor_get(&output, 0), expected[i], tolerances[i]);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(random, uniform_numbers_follow_from_the_seed_alone) {
  expect_moments(weft_random_uniform, 0.5, 1.0 / 12);
}

TEST(random, normal_numbers_follow_from_the_seed_alone) {
  expect_moments(weft_random_normal, 0, 1);
}
