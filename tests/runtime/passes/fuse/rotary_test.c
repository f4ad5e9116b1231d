// The rotary embedding fuses in each of its spellings, for Q and K at once, and its look-alikes do not.
#include "tests/support/running.h"

enum { TOKENS = 3, DEPTH = 8, PAIRS = DEPTH / 2 };

typedef struct spelling {
  bool is_by_parts, is_interleaved, is_commuted;
  bool turns_back, joins_otherwise, mixes_tensors, mixes_tables, shows_term;
} spelling_t;

static weft_value_t integer(weft_graph_t *graph, int64_t number) {
  return weft_graph_literal(graph, &(weft_tensor_t){.type = WEFT_TYPE(WEFT_I64, 1), .data = &number});
}

static weft_value_t partner(weft_graph_t *graph, weft_value_t x, spelling_t spelling, int64_t which) {
  if (!spelling.is_interleaved) return weft_slice(graph, x, -1, which * PAIRS, (which + 1) * PAIRS);
  return TEST_NODE(graph, "slice", NULL, x, integer(graph, which), integer(graph, DEPTH), integer(graph, -1),
                   integer(graph, 2));
}

static weft_value_t joined(weft_graph_t *graph, weft_value_t first, weft_value_t second, spelling_t spelling) {
  if (spelling.is_interleaved == spelling.joins_otherwise)
    return weft_concat(graph, (weft_value_t[]){first, second}, 2, -1);
  weft_value_t parts[] = {weft_reshape(graph, first, INTEGERS(1, -1, TOKENS, PAIRS, 1)),
                          weft_reshape(graph, second, INTEGERS(1, -1, TOKENS, PAIRS, 1))};
  return weft_reshape(graph, weft_concat(graph, parts, 2, -1), INTEGERS(1, -1, TOKENS, DEPTH));
}

static weft_value_t times(weft_graph_t *graph, weft_value_t x, weft_value_t table, spelling_t spelling) {
  return spelling.is_commuted ? weft_mul(graph, table, x) : weft_mul(graph, x, table);
}

static weft_value_t turned(weft_graph_t *graph, weft_value_t x, weft_value_t cosines, weft_value_t sines,
                           spelling_t spelling) {
  weft_value_t a = partner(graph, x, spelling, spelling.turns_back);
  weft_value_t source = spelling.mixes_tensors ? weft_unary(graph, "tanh", x) : x;
  weft_value_t b = partner(graph, source, spelling, !spelling.turns_back);
  weft_value_t along = times(graph, spelling.is_by_parts ? a : x, cosines, spelling);
  if (spelling.shows_term) test_output(graph, along);
  if (spelling.is_by_parts) {
    weft_value_t across = times(graph, a, spelling.mixes_tables ? cosines : sines, spelling);
    return joined(graph, weft_sub(graph, along, times(graph, b, sines, spelling)),
                  weft_add(graph, times(graph, b, cosines, spelling), across), spelling);
  }
  weft_value_t across = times(graph, joined(graph, weft_unary(graph, "neg", b), a, spelling), sines, spelling);
  return spelling.is_commuted ? weft_add(graph, across, along) : weft_add(graph, along, across);
}

static weft_value_t table(weft_graph_t *graph, spelling_t spelling) {
  return test_input(graph, F32(TOKENS, spelling.is_by_parts ? PAIRS : DEPTH));
}

static weft_graph_t *spelt(spelling_t spelling) {
  weft_graph_t *graph = test_graph();
  weft_value_t cosines = table(graph, spelling);
  weft_value_t sines = table(graph, spelling);
  for (int64_t heads = 4; heads >= 2; heads /= 2)
    test_output(graph, turned(graph, test_input(graph, F32(1, heads, TOKENS, DEPTH)), cosines, sines, spelling));
  return graph;
}

TEST(rotary_fusion, takes_each_spelling) {
  for (int bits = 0; bits < 8; bits++) {
    spelling_t spelling = {.is_by_parts = bits & 1, .is_interleaved = bits & 2, .is_commuted = bits & 4};
    EXPECT_STEPS(spelt(spelling), TEST_DEFAULTS, "rotate");
  }
}

TEST(rotary_fusion, leaves_near_misses_and_outputs) {
  for (int bits = 0; bits < 4; bits++) {
    spelling_t misses[] = {{.turns_back = true},
                           {.joins_otherwise = true},
                           {.mixes_tensors = true},
                           {.shows_term = true},
                           {.is_by_parts = true, .mixes_tables = true}};
    for (size_t i = 0; i < WEFT_COUNT(misses); i++) {
      misses[i].is_by_parts |= bits & 1;
      misses[i].is_interleaved = bits & 2;
      weft_graph_t *graph = spelt(misses[i]);
      weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
      EXPECT_THAT(!strstr(test_steps(plan).text, "rotate"), "miss %zu of spelling %d fuses", i, bits);
      weft_plan_destroy(plan);
      weft_graph_destroy(graph);
    }
  }
}

TEST(rotary_fusion, keeps_apart_a_rotation_of_a_rotation_and_one_by_other_angles) {
  spelling_t spelling = {0};
  for (int is_nested = 0; is_nested < 2; is_nested++) {
    weft_graph_t *graph = test_graph();
    weft_value_t cosines = table(graph, spelling);
    weft_value_t sines = table(graph, spelling);
    weft_value_t x = test_input(graph, F32(1, 2, TOKENS, DEPTH));
    weft_value_t once = turned(graph, x, cosines, sines, spelling);
    test_output(graph, once);
    weft_value_t other = is_nested ? once : test_input(graph, F32(1, 2, TOKENS, DEPTH));
    test_output(graph, turned(graph, other, cosines, is_nested ? sines : cosines, spelling));
    EXPECT_STEPS(graph, TEST_DEFAULTS, "rotate rotate");
  }
}

static weft_value_t projected_heads(weft_graph_t *graph, weft_value_t x, int64_t heads) {
  weft_value_t tokens = weft_reshape(graph, test_linear(graph, x, heads * DEPTH), INTEGERS(1, TOKENS, heads, DEPTH));
  return weft_transpose(graph, tokens, INTEGERS(0, 2, 1, 3));
}

// A cast of the angles would be a step of its own.
CUDA_PLAN_TEST(rotary_fusion, runs_between_narrow_steps_on_float32_angles) {
  spelling_t spelling = {0};
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, TOKENS, 16));
  weft_value_t cosines = table(graph, spelling);
  weft_value_t sines = table(graph, spelling);
  weft_value_t query = turned(graph, projected_heads(graph, x, 4), cosines, sines, spelling);
  weft_value_t key = turned(graph, projected_heads(graph, x, 2), cosines, sines, spelling);
  test_output(graph, TEST_NODE(graph, "attention", NULL, query, key, projected_heads(graph, x, 2)));
  EXPECT_STEPS(graph, TEST_FP16, "product rotate attention cast");
}

TEST(rotary_fusion, merges_two_of_the_rotary_op) {
  weft_graph_t *graph = test_graph();
  weft_value_t cosines = test_input(graph, F32(1, TOKENS, PAIRS));
  weft_value_t sines = test_input(graph, F32(1, TOKENS, PAIRS));
  for (int64_t heads = 4; heads >= 2; heads /= 2) {
    weft_value_t x = test_input(graph, F32(1, heads, TOKENS, DEPTH));
    test_output(graph, TEST_NODE(graph, "rotary_embedding", NULL, x, cosines, sines));
  }
  EXPECT_STEPS(graph, TEST_DEFAULTS, "rotate");
}
