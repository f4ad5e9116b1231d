// Where a plan takes the tensor-core kernel, and what its variants ask of a GPU.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/product/product.h"
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

// The plan of one 16-bit layer, which is its only step.
static weft_plan_t *layer_plan(int64_t rows, int64_t depth, int64_t width, const char *activation) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(WEFT_F16, rows, depth));
  weft_value_t weights = test_weight(graph, WEFT_TYPE(WEFT_F16, depth, width));
  test_output(graph, weft_unary(graph, activation, weft_matmul(graph, x, weights)));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  if (plan && EXPECT(plan->info.step_count == 1)) return plan;
  weft_plan_destroy(plan);
  return NULL;
}

static void expect_untuned(int64_t depth, const char *activation, const weft_lowering_t *lowering) {
  weft_plan_t *plan = layer_plan(32, depth, 16, activation);
  EXPECT(plan && plan->steps[0].lowering == lowering);
  weft_plan_destroy(plan);
}

TEST(tiles, are_the_untuned_choice_only_where_the_library_needs_a_second_kernel) {
  expect_untuned(16, "relu", &weft_product_with_cublaslt);
  expect_untuned(16, "gelu", &weft_product_tiled);
  expect_untuned(12, "gelu", &weft_product_with_cublaslt_then_epilogue);
}

static void expect_same_kernels(weft_plan_t *plan, const weft_plan_t *other) {
  const weft_ir_node_t *nodes[] = {plan->steps[0].node, other->steps[0].node};
  uint32_t count = weft_lowering_variants(&weft_product_tiled, nodes[0]);
  EXPECT(count > 0 && count == weft_lowering_variants(&weft_product_tiled, nodes[1]));
  for (uint32_t variant = 0; variant < count; variant++) {
    weft_kernel_t kernels[2];
    for (int i = 0; i < 2; i++)
      ASSERT_OK(weft_kernel_describe(&weft_product_tiled, nodes[i], variant, &plan->pool, &kernels[i]));
    EXPECT_STREQ(weft_text_string(&kernels[0].source), weft_text_string(&kernels[1].source));
    EXPECT(kernels[0].shared_bytes <= 99 << 10);
  }
}

TEST(tiles, fit_any_gpu_and_stay_the_same_kernels_for_a_new_row_count) {
  static const int64_t widths[] = {8, 384, 768, 1536, 3072};
  for (size_t i = 0; i < WEFT_COUNT(widths); i++) {
    weft_plan_t *plan = layer_plan(9, 776, widths[i], "gelu");
    weft_plan_t *longer = layer_plan(1000, 776, widths[i], "gelu");
    if (plan && longer) expect_same_kernels(plan, longer);
    weft_plan_destroy(plan);
    weft_plan_destroy(longer);
  }
}
