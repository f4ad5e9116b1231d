// Which layers reach weft's own product kernels, and what those give as the row count changes.
#include "capture/gpu/gpu.h"
#include "ops/cuda.h"
#include "runtime/engine/engine.h"
#include "tests/capture/candidates.h"
#include "tests/capture/native.h"

static weft_graph_t *layer(weft_dtype_t dtype, int64_t rows, int64_t depth, int64_t width, const char *activation) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(dtype, rows ? rows : weft_graph_symbol(graph, "rows"), depth));
  weft_value_t weights = test_weight(graph, WEFT_TYPE(dtype, depth, width));
  test_output(graph, weft_unary(graph, activation, weft_matmul(graph, x, weights)));
  return graph;
}

// Destroys the graph.
static void expect_untuned(weft_graph_t *graph, const weft_lowering_t *lowering) {
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  EXPECT(plan && plan->info.step_count == 1 && plan->steps[0].lowering == lowering);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(tiles, are_the_untuned_choice_only_where_the_library_needs_a_second_kernel) {
  expect_untuned(layer(WEFT_F16, 32, 16, 16, "relu"), &weft_product_with_cublaslt);
  expect_untuned(layer(WEFT_F16, 32, 16, 16, "gelu"), &weft_product_tiled);
  expect_untuned(layer(WEFT_F16, 32, 12, 16, "gelu"), &weft_product_with_cublaslt_then_epilogue);
}

TEST(matvec, takes_weights_that_are_stored_by_rows) {
  expect_untuned(layer(WEFT_F16, 1, 64, 48, "relu"), &weft_product_matvec);
  expect_untuned(layer(WEFT_F32, 1, 64, 48, "relu"), &weft_product_matvec);
}

// The first layer of a network that normalises its image.
static weft_graph_t *stem(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t image = weft_sub(graph, test_input(graph, F32(2, 3, 9, 10)), test_weight(graph, F32(3, 1, 1)));
  test_output(graph, weft_unary(graph, "gelu", test_conv(graph, image, 16, 3)));
  return graph;
}

TEST(tiles, take_three_channels_with_no_further_step) {
  weft_graph_t *graph = stem();
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  weft_plan_t *unpadded =
      test_plan(graph, TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .kernels = WEFT_KERNELS_LIBRARY));
  if (plan && unpadded && EXPECT_STREQ(test_steps(plan).text, test_steps(unpadded).text))
    EXPECT(plan->steps[1].lowering == &weft_conv_tiled);
  weft_plan_destroy(plan);
  weft_plan_destroy(unpadded);
  weft_graph_destroy(graph);
}

GPU_TEST(gpu_tiles, agree_on_three_channels) {
  weft_graph_t *graph = stem();
  candidates_agree_with_reference(graph, TEST_FP16);
  weft_graph_destroy(graph);
}

static bool agrees_for_rows(weft_engine_t *engine, const weft_graph_t *graph, int64_t rows) {
  weft_session_t *want = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), rows);
  weft_session_t *got = NULL;
  bool agrees = want && EXPECT_OK(weft_session_create(engine, &got)) && EXPECT_OK(test_feed(got, graph, rows)) &&
                EXPECT_OK(weft_session_run(got)) && test_outputs_agree(got, want, TEST_F16_ERROR);
  weft_session_destroy(got);
  weft_session_destroy(want);
  return EXPECT_THAT(agrees, "with %d rows", (int)rows);
}

static bool run_row_counts(weft_engine_t *engine, const void *graph) {
  const weft_programs_t *programs = &((weft_gpu_t *)engine->device)->programs;
  if (!agrees_for_rows(engine, graph, 9)) return false;
  size_t kernels = programs->by_source.count;
  return agrees_for_rows(engine, graph, 32) && agrees_for_rows(engine, graph, 131) &&
         EXPECT_EQ(programs->by_source.count, kernels);
}

GPU_TEST(gpu_tiles, agree_for_new_row_counts_with_no_new_kernel) {
  weft_graph_t *graph = layer(WEFT_F16, 0, 72, 392, "gelu");
  weft_engine_t *engine;
  if (EXPECT_OK(weft_engine_create(graph, ON_THE_GPU, &engine))) candidates_run_rounds(engine, run_row_counts, graph);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

// That is all that sm_86 and sm_120 give a block.
TEST(tiles, need_at_most_99_kb_of_shared_memory) {
  static const int64_t widths[] = {8, 384, 768, 1536, 3072};
  for (size_t i = 0; i < WEFT_COUNT(widths); i++) {
    weft_graph_t *graph = layer(WEFT_F16, 128, 776, widths[i], "gelu");
    weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
    for (uint32_t variant = 0; plan && variant < weft_product_tiled.variants(plan->steps[0].node); variant++) {
      weft_kernel_t kernel;
      if (EXPECT_OK(weft_kernel_describe(&weft_product_tiled, plan->steps[0].node, variant, &plan->pool, &kernel)))
        EXPECT(kernel.shared_bytes <= 99 << 10);
    }
    weft_plan_destroy(plan);
    weft_graph_destroy(graph);
  }
}

TEST(tiles, take_a_multiprocessor_each_only_if_they_nearly_fill_the_gpu_once) {
  enum { SHARED = 228 << 10, RESERVED = 1 << 10 };
  weft_graph_t *graph = layer(WEFT_F16, 128, 768, 3072, "gelu");
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_kernel_t kernel;
  ASSERT(plan && EXPECT_OK(weft_kernel_describe(&weft_product_tiled, plan->steps[0].node, 0, &plan->pool, &kernel)));
  uint32_t blocks = (uint32_t)(kernel.blocks[0] * kernel.blocks[1]);
  const uint32_t multiprocessors[] = {blocks - 1, blocks, 2 * blocks - 1, 2 * blocks};
  for (size_t i = 0; i < WEFT_COUNT(multiprocessors); i++) {
    weft_kernel_t placed = kernel;
    weft_kernel_keep_blocks_apart(&placed, multiprocessors[i], SHARED);
    EXPECT_EQ(SHARED / (placed.shared_bytes + RESERVED), i == 1 || i == 2 ? 1 : 2);
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}
