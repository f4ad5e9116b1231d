// Deep products whose partial sums the following norm adds.
#include <stdlib.h>

#include "runtime/backend/backend.h"
#include "runtime/ir/build/evaluate.h"
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

enum { WIDTH = 16, DEPTH = 1024 };

typedef struct layer {
  int64_t rows, depth;
  enum { NO_RESIDUAL, RESIDUAL_FIRST, RESIDUAL_LAST } residual;
  bool has_activation, shows_product, shows_sum;
} layer_t;

// The product is reshaped on its way to the norm, as exporters leave it.
static weft_graph_t *layer_graph(layer_t layer) {
  weft_graph_t *graph = test_graph();
  weft_value_t product = test_linear(graph, test_input(graph, F32(layer.rows, layer.depth)), WIDTH);
  if (layer.has_activation) product = weft_relu(graph, product);
  weft_value_t sum = weft_reshape(graph, product, INTEGERS(1, layer.rows, WIDTH));
  if (layer.residual) {
    weft_value_t residual = test_input(graph, F32(1, layer.rows, WIDTH));
    sum = layer.residual == RESIDUAL_FIRST ? weft_add(graph, residual, sum) : weft_add(graph, sum, residual);
  }
  test_output(graph, TEST_NODE(graph, "layer_norm", NULL, sum, test_weight(graph, F32(WIDTH))));
  if (layer.shows_product) test_output(graph, product);
  if (layer.shows_sum) test_output(graph, sum);
  return graph;
}

static void expect_outputs(const weft_plan_t *plan, const weft_tensor_t *inputs, weft_session_t *oracle) {
  weft_array_t given[2];
  weft_array_t results[2];
  weft_tensor_t wanted[2];
  for (size_t i = 0; i < plan->graph->inputs.count; i++)
    given[i] = (weft_array_t){weft_layout_dense(&inputs[i].type, WEFT_ROW_MAJOR), inputs[i].data};
  for (size_t i = 0; i < plan->graph->outputs.count; i++) {
    ASSERT_OK(weft_session_output(oracle, i, &wanted[i]));
    results[i] = (weft_array_t){weft_layout_dense(&wanted[i].type, WEFT_ROW_MAJOR),
                                weft_pool_allocate(&plan->graph->pool, weft_type_bytes(&wanted[i].type), 1)};
  }
  ASSERT_OK(weft_evaluate_graph(plan->graph, given, results));
  for (size_t i = 0; i < plan->graph->outputs.count; i++)
    EXPECT(test_tensors_agree(&(weft_tensor_t){.type = wanted[i].type, .data = results[i].data}, &wanted[i],
                              TEST_F16_ERROR));
}

// Checks that the variant's plan gives the graph's outputs, and says whether a norm in it adds partial sums.
static bool splits(layer_t layer, bool is_asked) {
  weft_graph_t *graph = layer_graph(layer);
  weft_tensor_t inputs[] = {test_random_tensor(F32(layer.rows, layer.depth), 1, 0),
                            test_random_tensor(F32(1, layer.rows, WIDTH), 1, 1)};
  weft_session_t *oracle = test_run(graph, TEST_UNOPTIMIZED, 1);
  weft_target_t target = *weft_device_kind_at(0)->target;
  weft_plan_t *whole = test_plan(graph, TEST_FP16);
  weft_plan_t *plan = NULL;
  target.variant.splits_sums = is_asked;
  bool is_split = false;
  if (oracle && whole && EXPECT_OK(weft_plan_compile(graph, TEST_FP16, inputs, &target, &plan))) {
    expect_outputs(plan, inputs, oracle);
    EXPECT(plan->info.step_count <= whole->info.step_count);
    for (size_t i = 0; i < plan->info.step_count; i++)
      is_split |= weft_attribute_int(plan->steps[i].node->attributes, "split", 0) != 0;
  }
  weft_plan_destroy(plan);
  weft_plan_destroy(whole);
  weft_session_destroy(oracle);
  weft_graph_destroy(graph);
  for (size_t i = 0; i < WEFT_COUNT(inputs); i++) free(inputs[i].data);
  return is_split;
}

CUDA_PLAN_TEST(split_sums, takes_a_deep_product_on_either_side_of_a_residual) {
  EXPECT(splits((layer_t){.rows = 9, .depth = DEPTH}, true));
  EXPECT(splits((layer_t){.rows = 9, .depth = DEPTH, .residual = RESIDUAL_FIRST}, true));
  EXPECT(splits((layer_t){.rows = 9, .depth = DEPTH, .residual = RESIDUAL_LAST, .shows_sum = true}, true));
}

TEST(split_sums, is_off_unless_asked_for) {
  EXPECT(!splits((layer_t){.rows = 9, .depth = DEPTH}, false));
}

TEST(split_sums, leaves_near_misses) {
  EXPECT(!splits((layer_t){.rows = 1, .depth = DEPTH}, true));
  EXPECT(!splits((layer_t){.rows = 9, .depth = DEPTH / 2}, true));
  EXPECT(!splits((layer_t){.rows = 9, .depth = DEPTH + 8}, true));
  EXPECT(!splits((layer_t){.rows = 9, .depth = DEPTH, .has_activation = true}, true));
  EXPECT(!splits((layer_t){.rows = 9, .depth = DEPTH, .shows_product = true}, true));
}
