// How the untuned plan spreads a few long rows over a GPU.
#include "capture/kernels/kernel.h"
#include "runtime/plan/plan.h"
#include "tests/ops/formula.h"
#include "tests/support/running.h"

// The formula must be one step of `kernels` generated kernels, the first of which has at least `blocks` blocks.
static void expect_spread(const char *formula, int kernels, int64_t blocks) {
  formula_graph_t formulas = {.graph = test_graph()};
  formula_add(&formulas, formula, WEFT_DTYPE_UNKNOWN, "rows");
  weft_plan_t *plan = test_plan(formulas.graph, TEST_DEFAULTS);
  weft_kernel_t first;
  if (plan && EXPECT_THAT(plan->info.step_count == 1, "%s is %zu steps", formula, plan->info.step_count) &&
      EXPECT_OK(weft_kernel_describe(plan->steps[0].lowering, plan->steps[0].node, 0, &plan->pool, &first))) {
    int count = 0;
    for (const weft_kernel_t *kernel = &first; kernel && kernel->header; kernel = kernel->next) count++;
    int64_t found = first.blocks[0] * first.blocks[1];
    EXPECT_THAT(count == kernels && found >= blocks, "%s is %d kernels, on %lld blocks", formula, count,
                (long long)found);
    EXPECT((weft_kernel_workspace_bytes(&first) > 0) == (kernels > 1));
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(formulas.graph);
}

TEST(rows, that_are_few_and_long_take_many_blocks) {
  static const char *const formulas[] = {
      "softmax(f32[1,152000])",
      "softmax(f16[2,50257])",
      "log_softmax(f32[1,152000])",
      "arg_max(f16[1,152000], axis=1)",
      "reduce_sum(f32[512,512])",
      "reduce_sum(f32[4096,64], [0])",
      "reduce_max(f32[100000,3], [0])",
      "reduce_mean(transpose(f16[1,112,112,32], perm=[0,3,1,2]), [2,3])",
      "cumulative_sum(f32[200000], [0])",
      "cumulative_sum(f32[4096,64], [0])",
      "group_norm(f16[1,32,64,64], weight f16[32], weight f16[32], num_groups=4)",
      "layer_norm(f32[1,100000])",
      "layer_norm(f32[15,8192], f32[8192])",
      "softmax(f64[15,5000])",
  };
  for (size_t i = 0; i < WEFT_COUNT(formulas); i++) expect_spread(formulas[i], 2, 16);
}

TEST(rows, that_are_short_or_many_take_one_kernel) {
  expect_spread("arg_max(f32[1,1000], axis=1)", 1, 1);
  expect_spread("log_softmax(f32[64,10])", 1, 16);
  expect_spread("reduce_mean(transpose(f16[1,7,7,1280], perm=[0,3,1,2]), [2,3])", 1, 40);
  expect_spread("reduce_sum(f16[128,16384], [1])", 1, 128);
  expect_spread("layer_norm(f32[1,8192])", 1, 1);
}
