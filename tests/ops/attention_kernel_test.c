// What the generated attention kernels promise besides their results.
#include "capture/kernels/kernel.h"
#include "runtime/plan/plan.h"
#include "tests/ops/formula.h"
#include "tests/support/test.h"

// The untuned plan runs the formula's attention as a generated kernel, and each variant has this type.
static void expect_kernel(const char *formula, const char *type) {
  formula_graph_t formulas = {0};
  ASSERT_OK(weft_graph_create(NULL, &formulas.graph));
  formula_add(&formulas, formula, WEFT_DTYPE_UNKNOWN, "subject");
  weft_plan_t *plan;
  if (EXPECT_OK(weft_plan_create(formulas.graph, NULL, formulas.inputs.items, &plan))) {
    const weft_step_t *step = &plan->steps[0];
    EXPECT_STREQ(step->lowering->library, "nvrtc");
    for (uint32_t variant = 0; variant < weft_lowering_variants(step->lowering, step->node); variant++) {
      weft_kernel_t kernel;
      if (EXPECT_OK(weft_kernel_describe(step->lowering, step->node, variant, &plan->pool, &kernel)))
        EXPECT_CONTAINS(weft_text_string(&kernel.source), type);
    }
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(formulas.graph);
}

TEST(attention_kernel, is_the_same_for_every_length_and_option) {
  const char *tiles = "typedef attention_by_tiles<f16, 16> kernel;";
  expect_kernel("attention(f16[1,2,5,16], f16[1,2,5,16], f16[1,2,5,16])", tiles);
  expect_kernel("attention(f16[2,2,512,16], f16[2,1,512,16], f16[2,1,512,16], f16[512], causal=1, guard=1)", tiles);
  expect_kernel("attention(f16[1,2,1,16], f16[1,2,2000,16], f16[1,2,2000,16])", tiles);
  const char *decoding = "typedef attention_by_query<f32, 2, 512> kernel;";
  expect_kernel("attention(f32[1,2,1,16], f32[1,2,3,16], f32[1,2,3,16])", decoding);
  expect_kernel("attention(f32[1,2,1,16], f32[1,2,2000,16], f32[1,2,2000,16], f32[2000])", decoding);
}
