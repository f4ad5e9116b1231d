// The rewrites that remove nodes or shrink them, short of fusing.
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

static weft_node_t last_node(const weft_graph_t *graph) {
  return (weft_node_t)weft_graph_node_count(graph);
}

typedef enum twist { PLAIN, SHOWN, HINTED, UNLIKE, MISALIGNED } twist_t;

// Two heads of one input, each followed by another layer. The twist applies to the second head.
static weft_graph_t *heads(twist_t twist) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2, 8, 3, 3));
  weft_value_t first = test_conv(graph, test_conv(graph, x, 8, 1), 8, 3);
  weft_value_t second = test_conv(graph, x, twist == MISALIGNED ? 12 : 8, twist == UNLIKE ? 3 : 1);
  if (twist == HINTED) weft_node_set_stream(graph, last_node(graph), 0);
  weft_value_t pooled = weft_max_pool2d(graph, second, 3, 1, 1);
  test_output(graph, weft_unary(graph, "global_max_pool", first));
  test_output(graph, weft_unary(graph, "global_max_pool", pooled));
  if (twist == SHOWN) test_output(graph, second);
  return graph;
}

CUDA_PLAN_TEST(sibling_convolutions, become_one_whose_slices_need_no_copy) {
  EXPECT_STEPS(heads(PLAIN), TEST_DEFAULTS, "copy conv conv max_pool reduce_max reduce_max");
  EXPECT_STEPS(heads(PLAIN), TEST_FP16, "cast conv conv max_pool reduce_max reduce_max");
}

CUDA_PLAN_TEST(sibling_convolutions, leave_near_misses) {
  EXPECT_STEPS(heads(SHOWN), TEST_DEFAULTS, "copy conv conv conv max_pool reduce_max reduce_max copy");
  for (twist_t twist = HINTED; twist <= MISALIGNED; twist++)
    EXPECT_STEPS(heads(twist), TEST_DEFAULTS, "copy conv conv conv max_pool reduce_max reduce_max");
}

static weft_graph_t *relu_of_towers(twist_t twist) {
  weft_graph_t *graph = test_graph();
  weft_value_t parts[2];
  for (int i = 0; i < 2; i++) parts[i] = test_linear(graph, test_input(graph, F32(3, 8)), 8);
  if (twist == HINTED) weft_node_set_stream(graph, last_node(graph), 0);
  if (twist == UNLIKE) parts[1] = weft_unary(graph, "gelu_tanh", parts[1]);
  weft_value_t all = weft_concat(graph, parts, 2, 1);
  test_output(graph, weft_relu(graph, all));
  if (twist == SHOWN) test_output(graph, all);
  return graph;
}

TEST(relu_after_concat, joins_the_epilogues) {
  weft_graph_t *graph = relu_of_towers(PLAIN);
  weft_plan_t *plan = test_plan(graph, TEST_OPTIONS(.max_lanes = 1));
  if (plan) EXPECT_STREQ(weft_plan_step(plan, 0)->label, "product: linear#1, relu#4");
  weft_plan_destroy(plan);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product product");
}

TEST(relu_after_concat, leaves_near_misses) {
  for (twist_t twist = SHOWN; twist <= UNLIKE; twist++)
    EXPECT_STEPS(relu_of_towers(twist), TEST_DEFAULTS, "product product relu");
}

// The end of a decoder, with a slice of its logits. `shown` is the stage that is also an output, unless it is 0.
static weft_graph_t *sliced_decoder(int64_t axis, int64_t start, int64_t end, int shown) {
  weft_graph_t *graph = test_graph();
  weft_value_t stages[5] = {test_input(graph, F32(2, 5, 8))};
  stages[1] = weft_mul(graph, stages[0], test_input(graph, F32(5, 1)));
  stages[2] = weft_layer_norm(graph, stages[1], test_weight(graph, F32(8)), WEFT_NONE, 0.25);
  stages[3] = weft_add(graph, test_linear(graph, stages[2], 8), stages[1]);
  stages[4] = test_linear(graph, stages[3], 6);
  test_output(graph, TEST_NODE(graph, "slice", NULL, stages[4], weft_integers(graph, &start, 1),
                               weft_integers(graph, &end, 1), weft_integers(graph, &axis, 1)));
  if (shown) test_output(graph, stages[shown]);
  return graph;
}

// The rows that each step computes, as "10 10 2". Destroys the graph.
static void expect_rows(weft_graph_t *graph, const char *want) {
  EXPECT(test_agrees_with_unoptimized(graph, TEST_DEFAULTS));
  EXPECT(test_agrees_with_unoptimized(graph, TEST_FP16));
  weft_plan_t *plan = test_plan(graph, TEST_OPTIONS(.max_lanes = 1));
  weft_text_t rows = {.pool = plan ? &plan->pool : NULL};
  for (size_t i = 0; weft_plan_step(plan, i); i++) {
    const weft_type_t *type = &weft_plan_step(plan, i)->type;
    weft_text_append(&rows, "%s%d", i ? " " : "", (int)weft_shape_product(type, 0, type->rank - 1));
  }
  EXPECT_STREQ(weft_text_string(&rows), want);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(slices, move_ahead_of_what_works_by_rows) {
  expect_rows(sliced_decoder(1, -1, 5, 0), "2 2 2 2");
  expect_rows(sliced_decoder(1, 1, 4, 0), "6 6 6 6");
  expect_rows(sliced_decoder(0, 1, 2, 0), "5 5 5 5");
}

TEST(slices, stop_at_a_value_that_is_needed_whole_and_at_columns) {
  expect_rows(sliced_decoder(1, -1, 5, 2), "10 10 2 2");
  expect_rows(sliced_decoder(1, -1, 5, 4), "10 10 10 10 2");
  expect_rows(sliced_decoder(2, 0, 3, 0), "10 10 10 10 10");
}

TEST(slices, take_batches_of_a_second_factor_but_not_its_rows) {
  for (int64_t axis = 0; axis < 2; axis++) {
    weft_graph_t *graph = test_graph();
    weft_value_t x = weft_tanh(graph, test_input(graph, F32(4, 4, 4)));
    test_output(graph, weft_gather(graph, weft_matmul(graph, x, x), weft_integers(graph, INTEGERS(1, 2)), axis));
    expect_rows(graph, axis ? "16 8" : "8 8");
  }
}

static weft_graph_t *gathering(const int64_t *indices, size_t count, bool as_pairs) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(3, 2, 4));
  weft_value_t places = weft_integers(graph, indices, count);
  x = as_pairs ? weft_binary(graph, "gather_nd", x, weft_reshape(graph, places, INTEGERS(-1, 2)))
               : weft_gather(graph, x, places, -1);
  test_output(graph, weft_tanh(graph, x));
  return graph;
}

TEST(gathers, of_a_literal_run_are_views) {
  EXPECT_STEPS(gathering(INTEGERS(-1), false), TEST_DEFAULTS, "tanh");
  EXPECT_STEPS(gathering(INTEGERS(1, -2, 3), false), TEST_DEFAULTS, "tanh");
  EXPECT_STEPS(gathering(INTEGERS(0, 1, 1, 0, 1, -1), true), TEST_DEFAULTS, "tanh");
  EXPECT_STEPS(gathering(INTEGERS(-1, 0), false), TEST_DEFAULTS, "gather tanh");
  EXPECT_STEPS(gathering(INTEGERS(0, 1, 1, 1), true), TEST_DEFAULTS, "gather_nd tanh");
}

TEST(gathers, keep_a_bad_index_for_the_launch_to_report) {
  weft_graph_t *graph = gathering(INTEGERS(3, 4), false);
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  EXPECT_STREQ(test_steps(plan).text, "gather tanh");
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

// A convolution, or with attributes an average pool, of a padded input.
static weft_graph_t *padded(const char *mode, double fill, const weft_attribute_t *pool) {
  weft_graph_t *graph = test_graph();
  weft_value_t x =
      TEST_NODE(graph, "pad", WEFT_ATTRIBUTES(WEFT_STRING("mode", mode)), test_input(graph, F32(1, 1, 4, 5)),
                weft_integers(graph, INTEGERS(0, 0, 1, 0, 0, 0, 2, 1)), test_number(graph, fill));
  test_output(graph, pool ? TEST_NODE(graph, "average_pool", pool, x) : test_conv(graph, x, 1, 3));
  return graph;
}

#define POOL_OF_TWO(...) WEFT_ATTRIBUTES(WEFT_INTS("kernel_shape", ((int64_t[]){2, 2}), 2), __VA_ARGS__)

TEST(padding, of_zeros_joins_the_window) {
  EXPECT_STEPS(padded("constant", 0, NULL), TEST_DEFAULTS, "conv");
  EXPECT_STEPS(padded("constant", 0, POOL_OF_TWO(WEFT_INT("count_include_pad", 0))), TEST_DEFAULTS, "average_pool");
}

TEST(padding, of_any_other_kind_stays) {
  EXPECT_STEPS(padded("constant", 1, NULL), TEST_DEFAULTS, "concat concat conv");
  EXPECT_STEPS(padded("edge", 0, NULL), TEST_DEFAULTS, "concat concat conv");
  const weft_attribute_t *pools[] = {POOL_OF_TWO(WEFT_INT("ceil_mode", 1)),
                                     POOL_OF_TWO(WEFT_STRING("auto_pad", "SAME_UPPER")),
                                     POOL_OF_TWO(WEFT_INTS("pads", ((int64_t[]){1, 0, 0, 0}), 4))};
  for (size_t i = 0; i < WEFT_COUNT(pools); i++)
    EXPECT_STEPS(padded("constant", 0, pools[i]), TEST_DEFAULTS, "concat concat average_pool");
}

static weft_graph_t *embeddings(bool shows_first_sum) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_gather(graph, test_weight(graph, F32(4, 8)), test_input(graph, WEFT_TYPE(WEFT_I64, 2, 3)), 0);
  weft_value_t sum = weft_add(graph, x, test_weight(graph, F32(2, 3, 8)));
  x = weft_add(graph, sum, test_weight(graph, F32(3, 8)));
  test_output(graph, weft_layer_norm(graph, x, test_weight(graph, F32(8)), WEFT_NONE, 0.25));
  if (shows_first_sum) test_output(graph, sum);
  return graph;
}

TEST(regrouping, adds_constant_embeddings_ahead_of_launch) {
  EXPECT_STEPS(embeddings(false), TEST_DEFAULTS, "gather norm");
  EXPECT_STEPS(embeddings(true), TEST_DEFAULTS, "gather add add norm");
}

TEST(residual_norm, takes_positions_that_a_batch_shares) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_gather(graph, test_weight(graph, F32(4, 8)), test_input(graph, WEFT_TYPE(WEFT_I64, 2, 3)), 0);
  x = weft_add(graph, x, test_weight(graph, F32(3, 8)));
  test_output(graph, weft_layer_norm(graph, x, test_weight(graph, F32(8)), WEFT_NONE, 0.25));
  test_output(graph, x);
  EXPECT_STEPS(graph, TEST_DEFAULTS, "gather norm");
}

static weft_graph_t *masking(bool shows_mask) {
  weft_graph_t *graph = test_graph();
  weft_value_t mask = weft_cast(graph, test_input(graph, WEFT_TYPE(WEFT_I64, 2, 3)), WEFT_BOOL);
  weft_value_t x = test_input(graph, F32(2, 3, 3));
  test_output(graph, weft_where(graph, weft_reshape(graph, mask, INTEGERS(2, 1, 3)), x, test_number(graph, -1)));
  if (shows_mask) test_output(graph, mask);
  return graph;
}

TEST(regrouping, lets_a_masks_cast_join_its_chain) {
  EXPECT_STEPS(masking(false), TEST_DEFAULTS, "chain");
  EXPECT_STEPS(masking(true), TEST_DEFAULTS, "cast where");
}
