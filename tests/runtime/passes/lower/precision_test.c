// What a reduced precision narrows, and what it must leave alone.
#include <float.h>

#include "runtime/plan/plan.h"
#include "tests/support/running.h"

TEST(precision, narrows_products_and_keeps_declared_types) {
  static const weft_dtype_t dtypes[] = {[WEFT_PRECISION_MODEL] = WEFT_F32,
                                        [WEFT_PRECISION_TF32] = WEFT_F32,
                                        [WEFT_PRECISION_FP16] = WEFT_F16,
                                        [WEFT_PRECISION_BF16] = WEFT_BF16};
  weft_graph_t *graph = test_graph();
  weft_value_t hidden = test_linear(graph, test_input(graph, F32(4, 8)), 8);
  weft_value_t wide = test_input(graph, WEFT_TYPE(WEFT_F64, 4, 4));
  test_output(graph, hidden);
  test_output(graph, test_linear(graph, hidden, 8));
  test_output(graph, weft_matmul(graph, wide, wide));
  for (size_t precision = 0; precision < WEFT_COUNT(dtypes); precision++) {
    const weft_engine_options_t *options = TEST_OPTIONS(.precision = (weft_precision_t)precision);
    weft_plan_t *plan = test_plan(graph, options);
    const weft_step_info_t *step;
    for (size_t i = 0; (step = weft_plan_step(plan, i)); i++) {
      if (strcmp(step->op, "product") != 0) continue;
      EXPECT_EQ(plan->steps[i].node->inputs[1]->type.dtype,
                strstr(step->label, "matmul") ? WEFT_F64 : dtypes[precision]);
    }
    EXPECT(test_agrees_with_unoptimized(graph, options));
    weft_plan_destroy(plan);
  }
  weft_graph_destroy(graph);
}

CUDA_PLAN_TEST(precision, lets_a_norm_convert_for_itself) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_linear(graph, test_input(graph, F32(4, 8)), 8);
  test_output(graph, test_linear(graph, weft_layer_norm(graph, x, WEFT_NONE, WEFT_NONE, 1e-5), 8));
  EXPECT_STEPS(graph, TEST_FP16, "product norm product");
}

// The copy is where an overflow would be seen.
TEST(precision, cancels_casts_at_a_16_bit_boundary) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_cast(graph, test_input(graph, WEFT_TYPE(WEFT_F16, 4, 8)), WEFT_F32);
  test_output(graph, weft_cast(graph, weft_softmax(graph, test_linear(graph, x, 8), -1), WEFT_F16));
  EXPECT_STEPS(graph, TEST_FP16, "product softmax copy");
}

typedef enum attention_form { FUSED, GUARDED, WEIGHTS_SHOWN, RESHAPED, ATTENTION_FORMS } attention_form_t;

// The first row is wholly masked by `fill`, and the second in part.
static weft_graph_t *masked_attention(attention_form_t form, float fill, bool is_mask_constant) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, 1, 2, 8));
  weft_value_t mask =
      weft_graph_weight(graph, "mask", &(weft_tensor_t){F32(1, 1, 2, 2), (float[]){fill, fill, 0, fill}});
  if (!is_mask_constant) mask = weft_binary(graph, "min", mask, test_input(graph, F32(1)));
  weft_value_t query = weft_mul(graph, x, test_input(graph, F32(1)));
  weft_value_t scores = weft_matmul(graph, query, weft_transpose(graph, x, INTEGERS(0, 1, 3, 2)));
  scores = weft_add(graph, scores, mask);
  if (form == RESHAPED) scores = weft_reshape(graph, scores, INTEGERS(2, 2));
  weft_value_t weights = weft_softmax(graph, scores, -1);
  if (form == GUARDED)
    weights = weft_where(graph, weft_unary(graph, "is_nan", weights), test_number(graph, 0), weights);
  test_output(graph, weft_matmul(graph, weights, x));
  if (form == WEIGHTS_SHOWN) test_output(graph, weights);
  return graph;
}

static double first_result(weft_graph_t *graph, weft_precision_t precision) {
  weft_session_t *session = test_run(graph, TEST_OPTIONS(.precision = precision), 1);
  weft_tensor_t y;
  double first = EXPECT_OK(weft_session_output(session, 0, &y)) ? weft_tensor_get(&y, 0) : 0;
  weft_session_destroy(session);
  weft_graph_destroy(graph);
  return first;
}

TEST(precision, keeps_a_finite_mask_finite_and_an_infinite_one_infinite) {
  for (int i = 0; i < 4 * ATTENTION_FORMS; i++) {
    attention_form_t form = (attention_form_t)(i / 4);
    weft_precision_t precision = i & 1 ? WEFT_PRECISION_BF16 : WEFT_PRECISION_FP16;
    double finite = first_result(masked_attention(form, -FLT_MAX, i & 2), precision);
    double infinite = first_result(masked_attention(form, -INFINITY, i & 2), precision);
    EXPECT_THAT(isfinite(finite) && finite != 0, "variant %d: a finite mask gives %g", i, finite);
    EXPECT_THAT(form == GUARDED ? infinite == 0 : isnan(infinite), "variant %d: -inf gives %g", i, infinite);
  }
}

TEST(precision, still_fuses_the_bias_of_a_layer_before_a_softmax) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 8));
  x = weft_matmul(graph, x, test_weight(graph, F32(8, 8)));
  test_output(graph, weft_softmax(graph, weft_add(graph, x, test_weight(graph, F32(8))), -1));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product softmax");
}

// Float16 holds these positions only to the nearest 32, which would give other angles altogether.
TEST(precision, keeps_positions_in_float32) {
  weft_graph_t *graph = test_graph();
  weft_value_t offsets = test_input(graph, WEFT_TYPE(WEFT_I64, 1, 8));
  weft_value_t positions = weft_cast(graph, weft_add(graph, offsets, weft_scalar(graph, WEFT_I64, 50001)), WEFT_F32);
  weft_value_t angles = weft_matmul(graph, test_weight(graph, F32(4, 1)), positions);
  angles = weft_transpose(graph, angles, INTEGERS(1, 0));
  weft_value_t turns = weft_unary(graph, "cos", weft_concat(graph, (weft_value_t[]){angles, angles}, 2, 1));
  test_output(graph,
              test_linear(graph, weft_mul(graph, test_linear(graph, test_input(graph, F32(8, 8)), 8), turns), 8));
  EXPECT(test_agrees_with_unoptimized(graph, TEST_FP16));
  EXPECT(test_agrees_with_unoptimized(graph, TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .unoptimized = 1)));
  weft_graph_destroy(graph);
}
