// Norms and activations that are spelt out, residual + norm, and chains.
#include "tests/support/running.h"

typedef struct norm_spelling {
  bool centers, uses_pow, uses_reciprocal, shows_quotient;
  int64_t axis;
} norm_spelling_t;

static weft_graph_t *spelt_norm(norm_spelling_t spelling) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(8, 8));
  if (spelling.centers) x = weft_sub(graph, x, weft_mean(graph, x, spelling.axis, true));
  weft_value_t square = spelling.uses_pow ? weft_binary(graph, "pow", x, test_number(graph, 2)) : weft_mul(graph, x, x);
  weft_value_t variance = weft_mean(graph, square, spelling.axis, true);
  weft_value_t spread = weft_unary(graph, "sqrt", weft_add(graph, variance, test_number(graph, 0.01)));
  x = spelling.uses_reciprocal ? weft_mul(graph, weft_unary(graph, "reciprocal", spread), x)
                               : weft_div(graph, x, spread);
  if (spelling.shows_quotient) test_output(graph, x);
  x = weft_mul(graph, test_weight(graph, F32(8)), x);
  test_output(graph, spelling.centers ? weft_add(graph, x, test_weight(graph, F32(8))) : x);
  return graph;
}

#define SPELT_NORM(...) spelt_norm((norm_spelling_t){__VA_ARGS__})

TEST(norm_fusion, takes_layer_and_rms_norms) {
  EXPECT_STEPS(SPELT_NORM(.axis = 1, .centers = true, .uses_pow = true), TEST_DEFAULTS, "norm");
  EXPECT_STEPS(SPELT_NORM(.axis = -1, .centers = true), TEST_DEFAULTS, "norm");
  EXPECT_STEPS(SPELT_NORM(.axis = -1, .uses_pow = true, .uses_reciprocal = true), TEST_DEFAULTS, "norm");
}

TEST(norm_fusion, leaves_another_axis_and_stops_at_an_output) {
  EXPECT_STEPS(SPELT_NORM(.axis = 0), TEST_DEFAULTS, "mul reduce_mean chain");
  EXPECT_STEPS(SPELT_NORM(.axis = 1, .centers = true, .shows_quotient = true), TEST_DEFAULTS, "norm chain");
}

typedef enum sum_use { UNUSED, SHOWN, USED_AFTER, USED_BEFORE } sum_use_t;

static weft_graph_t *residual_norm(weft_type_t term, sum_use_t use) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 8));
  weft_value_t sum = weft_add(graph, x, test_input(graph, term));
  if (use == USED_BEFORE) test_output(graph, weft_tanh(graph, sum));
  test_output(graph, weft_layer_norm(graph, sum, test_weight(graph, F32(8)), WEFT_NONE, 1e-5));
  if (use == USED_AFTER) test_output(graph, weft_tanh(graph, sum));
  if (use == SHOWN) test_output(graph, sum);
  return graph;
}

TEST(residual_norm, takes_the_sum_and_writes_it_if_it_is_needed) {
  EXPECT_STEPS(residual_norm(F32(4, 8), UNUSED), TEST_DEFAULTS, "norm");
  EXPECT_STEPS(residual_norm(F32(4, 8), SHOWN), TEST_DEFAULTS, "norm");
  EXPECT_STEPS(residual_norm(F32(4, 8), USED_AFTER), TEST_DEFAULTS, "norm tanh");
}

TEST(residual_norm, leaves_a_bias_and_a_sum_that_is_needed_sooner) {
  EXPECT_STEPS(residual_norm(F32(8), UNUSED), TEST_DEFAULTS, "add norm");
  EXPECT_STEPS(residual_norm(F32(4, 8), USED_BEFORE), TEST_DEFAULTS, "add tanh norm");
}

static weft_graph_t *spelt_gelu(double divisor, bool halves_first, bool shows_curve) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(64));
  weft_value_t half = test_number(graph, 0.5);
  weft_value_t curve = weft_unary(graph, "erf", weft_div(graph, x, test_number(graph, divisor)));
  weft_value_t gate = weft_add(graph, curve, test_number(graph, 1));
  test_output(graph, halves_first ? weft_mul(graph, x, weft_mul(graph, half, gate))
                                  : weft_mul(graph, weft_mul(graph, x, gate), half));
  if (shows_curve) test_output(graph, curve);
  return graph;
}

static weft_graph_t *spelt_gelu_tanh(double coefficient, bool uses_pow) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(64));
  weft_value_t cube =
      uses_pow ? weft_binary(graph, "pow", x, test_number(graph, 3)) : weft_mul(graph, x, weft_mul(graph, x, x));
  weft_value_t sum = weft_add(graph, x, weft_mul(graph, cube, test_number(graph, coefficient)));
  weft_value_t curve = weft_tanh(graph, weft_mul(graph, sum, test_number(graph, sqrt(M_2_PI))));
  weft_value_t gate = weft_add(graph, test_number(graph, 1), curve);
  test_output(graph, weft_mul(graph, weft_mul(graph, x, test_number(graph, 0.5)), gate));
  return graph;
}

static weft_graph_t *spelt_silu(bool gates_itself) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(64));
  test_output(graph, weft_mul(graph, weft_sigmoid(graph, gates_itself ? x : test_input(graph, F32(64))), x));
  return graph;
}

TEST(activation_fusion, takes_each_spelling) {
  EXPECT_STEPS(spelt_gelu(M_SQRT2, false, false), TEST_DEFAULTS, "gelu");
  EXPECT_STEPS(spelt_gelu(M_SQRT2, true, false), TEST_DEFAULTS, "gelu");
  EXPECT_STEPS(spelt_gelu_tanh(0.044715, true), TEST_DEFAULTS, "gelu_tanh");
  EXPECT_STEPS(spelt_gelu_tanh(0.044715, false), TEST_DEFAULTS, "gelu_tanh");
  EXPECT_STEPS(spelt_silu(true), TEST_DEFAULTS, "silu");
}

TEST(activation_fusion, leaves_near_misses_and_outputs) {
  EXPECT_STEPS(spelt_gelu(1.414, false, false), TEST_DEFAULTS, "chain");
  EXPECT_STEPS(spelt_gelu(M_SQRT2, false, true), TEST_DEFAULTS, "chain chain");
  EXPECT_STEPS(spelt_gelu_tanh(0.045, true), TEST_DEFAULTS, "chain");
  EXPECT_STEPS(spelt_silu(false), TEST_DEFAULTS, "chain");
}

static weft_graph_t *diamond(bool shows_top) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 5));
  weft_value_t top = weft_sub(graph, x, test_input(graph, F32(5)));
  weft_value_t sign = weft_binary(graph, "less", top, test_number(graph, 0));
  weft_graph_name_next(graph, "curve");
  test_output(graph, weft_where(graph, sign, weft_tanh(graph, top), x));
  if (shows_top) test_output(graph, top);
  return graph;
}

TEST(chains, take_a_diamond_and_name_its_nodes) {
  weft_graph_t *graph = diamond(false);
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  if (plan) EXPECT_STREQ(weft_plan_step(plan, 0)->label, "chain: sub#1, less#2, curve, where#4");
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "chain");
}

TEST(chains, stop_at_an_output) {
  EXPECT_STEPS(diamond(true), TEST_DEFAULTS, "sub chain");
}

TEST(chains, do_not_reach_around_another_step) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_tanh(graph, test_input(graph, F32(3, 5)));
  test_output(graph, weft_mul(graph, x, weft_softmax(graph, x, -1)));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "tanh softmax mul");
}

TEST(chains, are_cut_when_too_long_or_too_wide) {
  for (int is_wide = 0; is_wide < 2; is_wide++) {
    weft_graph_t *graph = test_graph();
    weft_value_t x = test_input(graph, F32(5));
    for (int i = 0; i < (is_wide ? 20 : 60); i++)
      x = weft_sub(graph, is_wide ? test_input(graph, F32(5)) : test_number(graph, i), x);
    test_output(graph, x);
    EXPECT_STEPS(graph, TEST_DEFAULTS, "chain chain");
  }
}
