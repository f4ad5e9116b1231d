// Attention fuses in each of its spellings, and its look-alikes do not.
#include "tests/support/running.h"

typedef enum scaling { MULTIPLIED, DIVIDED, ON_QUERY, ON_BOTH, UNSCALED, NEGATED } scaling_t;

typedef struct spelling {
  scaling_t scaling;
  bool is_masked, is_guarded, has_three_axes;
  bool shows_scores, shows_weights, shares_keys, sums_down_columns;
  double guard_fill;
} spelling_t;

static weft_value_t scaled_scores(weft_graph_t *graph, weft_value_t query, weft_value_t keys, scaling_t scaling) {
  weft_value_t half = test_number(graph, 0.5);
  if (scaling == ON_QUERY || scaling == ON_BOTH) query = weft_mul(graph, query, half);
  if (scaling == ON_BOTH) keys = weft_mul(graph, keys, half);
  weft_value_t scores = weft_matmul(graph, query, keys);
  if (scaling == NEGATED) return weft_mul(graph, scores, test_number(graph, -0.5));
  if (scaling == DIVIDED) return weft_div(graph, scores, test_number(graph, 3));
  return scaling == MULTIPLIED ? weft_mul(graph, half, scores) : scores;
}

static weft_graph_t *spelt(spelling_t spelling) {
  weft_graph_t *graph = test_graph();
  weft_type_t type = spelling.has_three_axes ? F32(2, 4, 8) : F32(2, 2, 4, 8);
  weft_value_t query = test_input(graph, type);
  weft_value_t value = test_input(graph, type);
  if (spelling.shares_keys) type.dims[1] = 1;
  weft_value_t key = test_input(graph, type);
  weft_value_t keys = spelling.has_three_axes ? weft_transpose(graph, key, INTEGERS(0, 2, 1))
                                              : weft_transpose(graph, key, INTEGERS(0, 1, 3, 2));
  weft_value_t scores = scaled_scores(graph, query, keys, spelling.scaling);
  if (spelling.is_masked) scores = weft_add(graph, test_input(graph, F32(2, 1, 4)), scores);
  weft_value_t weights = weft_softmax(graph, scores, spelling.sums_down_columns ? -2 : -1);
  if (spelling.shows_scores) test_output(graph, scores);
  if (spelling.shows_weights) test_output(graph, weights);
  if (spelling.is_guarded)
    weights = weft_where(graph, weft_unary(graph, "is_nan", weights), test_number(graph, spelling.guard_fill), weights);
  test_output(graph, weft_matmul(graph, weights, value));
  return graph;
}

static void check_spellings(const spelling_t *spellings, size_t count, bool must_fuse) {
  for (size_t i = 0; i < count; i++) {
    weft_graph_t *graph = spelt(spellings[i]);
    weft_plan_t *plan = test_plan(graph, TEST_FP16);
    test_steps_t steps = test_steps(plan);
    bool is_fused = strstr(steps.text, "attention") && !strstr(steps.text, "product");
    EXPECT_THAT(is_fused == must_fuse, "spelling %zu gives \"%s\"", i, steps.text);
    EXPECT_THAT(test_agrees_with_unoptimized(graph, TEST_FP16) && test_agrees_with_unoptimized(graph, TEST_DEFAULTS),
                "spelling %zu differs", i);
    weft_plan_destroy(plan);
    weft_graph_destroy(graph);
  }
}

TEST(attention_fusion, takes_each_spelling) {
  static const spelling_t spellings[] = {
      {.scaling = MULTIPLIED},
      {.scaling = DIVIDED, .is_masked = true},
      {.scaling = ON_QUERY, .is_guarded = true},
      {.scaling = ON_BOTH, .is_masked = true, .is_guarded = true},
      {.scaling = UNSCALED, .is_masked = true, .has_three_axes = true},
  };
  check_spellings(spellings, WEFT_COUNT(spellings), true);
}

TEST(attention_fusion, leaves_near_misses_and_outputs) {
  static const spelling_t spellings[] = {
      {.scaling = NEGATED},
      {.sums_down_columns = true},
      {.shares_keys = true},
      {.shows_scores = true},
      {.shows_weights = true},
      {.is_guarded = true, .shows_weights = true},
      {.is_guarded = true, .guard_fill = 1},
  };
  check_spellings(spellings, WEFT_COUNT(spellings), false);
}

TEST(attention_fusion, names_every_node_that_it_fuses) {
  weft_graph_t *graph = spelt((spelling_t){.scaling = ON_BOTH, .is_masked = true, .is_guarded = true});
  weft_plan_t *plan = test_plan(graph, TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .max_lanes = 1));
  EXPECT_STREQ(test_steps(plan).text, "cast cast cast chain attention cast");
  const weft_step_info_t *step = weft_plan_step(plan, 4);
  if (step)
    EXPECT_STREQ(step->label, "attention: mul#2, mul#3, matmul#4, add#5, softmax#6, is_nan#7, where#8, matmul#9");
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(attention_fusion, is_all_that_the_multi_head_op_launches) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(WEFT_F16, 2, 5, 32));
  test_output(graph, weft_multi_head_attention(graph, x, x, x, WEFT_NONE, 2, true));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "attention");
}

CUDA_PLAN_TEST(attention_fusion, runs_decomposed_in_float32) {
  EXPECT_STEPS(spelt((spelling_t){.is_masked = true}), TEST_DEFAULTS, "product chain softmax product");
}
