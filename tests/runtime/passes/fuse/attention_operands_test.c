// Attention absorbs the repeat of grouped heads and a literal causal mask, and leaves what only looks like them.
#include "runtime/plan/plan.h"
#include "tests/support/running.h"

enum { DEPTH = 8 };

typedef struct fused {
  int64_t key_heads;
  bool is_causal, is_masked;
} fused_t;

// Builds attention from its parts, and checks what it becomes. Destroys the graph.
static void expect_fused(weft_graph_t *graph, weft_value_t query, weft_value_t key, weft_value_t value,
                         weft_value_t mask, fused_t want) {
  weft_value_t scores = weft_matmul(graph, query, weft_transpose(graph, key, INTEGERS(0, 1, 3, 2)));
  if (mask != WEFT_NONE) scores = weft_add(graph, scores, mask);
  test_output(graph, weft_matmul(graph, weft_softmax(graph, scores, -1), value));
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  fused_t got = {0};
  for (size_t i = 0; plan && i < plan->info.step_count; i++) {
    const weft_ir_node_t *node = plan->steps[i].node;
    if (strcmp(node->op->name, "attention") != 0) continue;
    got = (fused_t){node->inputs[1]->type.dims[1], weft_attribute_int(node->attributes, "causal", 0),
                    weft_input(node, 3) != NULL};
  }
  EXPECT_EQ(got.key_heads, want.key_heads);
  EXPECT_EQ(got.is_causal, want.is_causal);
  EXPECT_EQ(got.is_masked, want.is_masked);
  EXPECT(test_agrees_with_unoptimized(graph, TEST_FP16) && test_agrees_with_unoptimized(graph, TEST_DEFAULTS));
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

typedef enum repeat { IN_RUNS = 2, IN_TURN = 1, EACH_TOKEN = 3 } repeat_t;  // The axis that is broadcast.

// [2, 6, 4, DEPTH], from `heads` heads.
static weft_value_t repeated(weft_graph_t *graph, int64_t heads, repeat_t repeat) {
  int64_t dims[] = {2, heads, heads, 4, DEPTH};
  if (repeat == EACH_TOKEN) dims[2] = 4;
  dims[repeat] = 1;
  weft_value_t once = weft_reshape(graph, test_input(graph, F32(2, heads, 4, DEPTH)), dims, WEFT_COUNT(dims));
  dims[repeat] = 6 / heads;
  weft_value_t shape = weft_graph_literal(graph, &(weft_tensor_t){.type = WEFT_TYPE(WEFT_I64, 5), .data = dims});
  return weft_reshape(graph, TEST_NODE(graph, "expand", NULL, once, shape), INTEGERS(2, 6, 4, DEPTH));
}

static void check_repeat(repeat_t repeat, int64_t key_heads, int64_t value_heads, int64_t fused_heads) {
  weft_graph_t *graph = test_graph();
  weft_value_t query = test_input(graph, F32(2, 6, 3, DEPTH));
  weft_value_t key = repeated(graph, key_heads, repeat);
  expect_fused(graph, query, key, repeated(graph, value_heads, repeat), WEFT_NONE, (fused_t){.key_heads = fused_heads});
}

TEST(attention_operands, heads_repeated_in_runs_are_grouped) {
  check_repeat(IN_RUNS, 2, 2, 2);
  check_repeat(IN_RUNS, 1, 1, 1);
}

// One exporter flattens the batch of keys to transpose them.
TEST(attention_operands, keys_may_be_transposed_as_one_batch) {
  weft_graph_t *graph = test_graph();
  weft_value_t batch = weft_reshape(graph, repeated(graph, 2, IN_RUNS), INTEGERS(12, 4, DEPTH));
  weft_value_t keys = weft_reshape(graph, weft_transpose(graph, batch, INTEGERS(0, 2, 1)), INTEGERS(2, 6, DEPTH, 4));
  weft_value_t key = weft_transpose(graph, keys, INTEGERS(0, 1, 3, 2));
  weft_value_t query = test_input(graph, F32(2, 6, 3, DEPTH));
  expect_fused(graph, query, key, repeated(graph, 2, IN_RUNS), WEFT_NONE, (fused_t){.key_heads = 2});
}

TEST(attention_operands, other_repeats_stay) {
  check_repeat(IN_TURN, 2, 2, 6);
  check_repeat(EACH_TOKEN, 2, 2, 6);
  check_repeat(IN_RUNS, 2, 3, 6);
}

TEST(attention_operands, one_head_may_be_broadcast_by_the_products) {
  weft_graph_t *graph = test_graph();
  weft_value_t key = test_input(graph, F32(2, 1, 4, DEPTH));
  expect_fused(graph, test_input(graph, F32(2, 3, 4, DEPTH)), key, key, WEFT_NONE, (fused_t){.key_heads = 1});
}

typedef struct mask {
  int64_t tokens, diagonal;
  double fill;
  bool has_one_row, is_weight;
} mask_t;

// `fill` from a diagonal up, and 0 below.
static void check_mask(mask_t mask, bool is_causal, bool is_masked) {
  weft_graph_t *graph = test_graph();
  int64_t dims[] = {mask.has_one_row ? 1 : mask.tokens, mask.tokens};
  weft_value_t shape = weft_graph_literal(graph, &(weft_tensor_t){.type = WEFT_TYPE(WEFT_I64, 2), .data = dims});
  weft_value_t fill = test_number(graph, mask.fill);
  if (mask.is_weight) fill = weft_add(graph, fill, test_weight(graph, F32(1)));
  weft_value_t upper = TEST_NODE(graph, "trilu", NULL, TEST_NODE(graph, "expand", NULL, fill, shape),
                                 weft_scalar(graph, WEFT_I64, (double)mask.diagonal));
  weft_value_t x = test_input(graph, F32(1, 1, mask.tokens, DEPTH));
  expect_fused(graph, x, x, x, upper, (fused_t){1, is_causal, is_masked});
}

// 40 tokens make a mask too large to fold.
TEST(attention_operands, a_literal_causal_mask_becomes_an_attribute) {
  check_mask((mask_t){.tokens = 5, .diagonal = 1, .fill = -INFINITY}, true, false);
  check_mask((mask_t){.tokens = 40, .diagonal = 1, .fill = -3e38}, true, false);
}

TEST(attention_operands, a_literal_mask_of_zeros_is_dropped) {
  check_mask((mask_t){.tokens = 5, .diagonal = 5, .fill = -INFINITY}, false, false);
}

TEST(attention_operands, other_masks_stay) {
  check_mask((mask_t){.tokens = 40, .diagonal = 2, .fill = -INFINITY}, false, true);
  check_mask((mask_t){.tokens = 5, .diagonal = 0, .fill = -1}, false, true);
  check_mask((mask_t){.tokens = 5, .diagonal = 1, .fill = -2}, false, true);
  check_mask((mask_t){.tokens = 5, .diagonal = 1, .fill = -INFINITY, .has_one_row = true}, false, true);
  check_mask((mask_t){.tokens = 5, .diagonal = 1, .fill = -INFINITY, .is_weight = true}, false, true);
}
