// Nodes that a pass leaves alone move to the new graph, with the same outcome as if they were copied.
#include "runtime/cpu/backend.h"
#include "runtime/passes/passes.h"
#include "tests/support/random_graph.h"
#include "tests/support/running.h"

static weft_status_t run(const weft_pass_t *pass, const weft_graph_t *user, weft_graph_t **graph) {
  weft_tensor_t inputs[32] = {0};
  for (size_t i = 0; i < WEFT_MIN(user->inputs.count, WEFT_COUNT(inputs)); i++)
    inputs[i].type = user->inputs.items[i].value->type;
  return weft_pass_run(pass, TEST_DEFAULTS, &weft_cpu_target, inputs, graph);
}

static weft_graph_t *bound(weft_graph_t *user) {
  weft_graph_t *graph = weft_graph_retain(user);
  EXPECT_OK(run(&weft_pass_bind, user, &graph));
  return graph;
}

// A ReLU, a product with 1, a tanh and a softmax.
static weft_graph_t *four_nodes(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_mul(graph, weft_relu(graph, test_input(graph, F32(2, 3))), test_number(graph, 1));
  test_output(graph, weft_softmax(graph, weft_tanh(graph, x), -1));
  return graph;
}

TEST(keep, moves_untouched_nodes_and_gives_them_their_new_inputs) {
  weft_graph_t *user = four_nodes();
  weft_graph_t *graph = bound(user);
  const weft_ir_node_t *kept = weft_graph_node(graph, 3);
  EXPECT_OK(run(&weft_pass_simplify, user, &graph));
  EXPECT_EQ(graph->nodes.count, 3);
  EXPECT(weft_graph_node(graph, 2) == kept && kept->id == 2 && kept->graph == graph);
  EXPECT(kept->inputs[0] == weft_graph_node(graph, 1)->outputs[0]);
  weft_graph_destroy(graph);
  weft_graph_destroy(user);
}

// Drops the product, and replaces a softmax by the input of the node before it in the new graph.
static bool following_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_ir_value_t *x = weft_replacement_of(rewrite, node->inputs[0]);
  if (node->op == &weft_op_softmax) return weft_replace(rewrite, node->outputs[0], x->producer->inputs[0]);
  return node->op == &weft_op_mul && weft_replace(rewrite, node->outputs[0], x);
}

static bool is_tanh(const weft_ir_node_t *node) {
  return node->op == &weft_op_tanh;
}

TEST(keep, refuses_a_rule_that_follows_a_node_which_its_pass_does_not_declare) {
  weft_graph_t *user = four_nodes();
  weft_graph_t *graph = bound(user);
  EXPECT_EQ(run(&(weft_pass_t){.rule = following_rule}, user, &graph), WEFT_ERROR_INTERNAL);
  EXPECT_EQ(graph->nodes.count, 4);
  EXPECT_OK(run(&(weft_pass_t){.rule = following_rule, .follows = is_tanh}, user, &graph));
  EXPECT(graph->outputs.items[0].value == weft_graph_node(graph, 1)->outputs[0]);
  weft_graph_destroy(graph);
  weft_graph_destroy(user);
}

// The values' own ids may differ.
static bool values_match(const weft_graph_t *graph, const weft_ir_value_t *a, const weft_ir_value_t *b) {
  if (!a || !b) return a == b;
  return weft_graph_value(graph, a->id) == a && a->kind == b->kind && weft_types_equal(&a->type, &b->type) &&
         (!a->producer || a->producer->id == b->producer->id);
}

static bool lists_match(const weft_node_t *a, uint32_t a_count, const weft_node_t *b, uint32_t b_count) {
  return a_count == b_count && (!a_count || memcmp(a, b, a_count * sizeof *a) == 0);
}

static bool nodes_match(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  const weft_lineage_t *x = &a->lineage;
  const weft_lineage_t *y = &b->lineage;
  bool match = a->id == b->id && a->op == b->op && weft_operand_count(a) == weft_operand_count(b) &&
               x->blame == y->blame && x->stream == y->stream && x->is_pinned == y->is_pinned &&
               lists_match(x->origins, x->origin_count, y->origins, y->origin_count) &&
               lists_match(x->after, x->after_count, y->after, y->after_count);
  for (uint32_t i = 0; match && i < weft_operand_count(a); i++)
    match = values_match(a->graph, weft_operand(a, i), weft_operand(b, i));
  return match;
}

TEST(keep, gives_the_graph_that_copying_gives) {
  const weft_pass_t *passes[] = {&weft_pass_simplify,       &weft_pass_cse,           &weft_pass_fuse_norm,
                                 &weft_pass_fuse_attention, &weft_pass_fuse_epilogue, &weft_pass_hoist_slices,
                                 &weft_pass_fuse_siblings,  &weft_pass_fuse_chains,   &weft_pass_pack};
  for (uint64_t seed = 0; seed < test_seed_count(100); seed++) {
    weft_graph_t *user = seed % 2 ? test_hinted_graph(seed) : test_random_graph(seed);
    weft_graph_t *kept = bound(user);
    weft_graph_t *copied = bound(user);
    for (size_t p = 0; p < WEFT_COUNT(passes); p++) {
      weft_pass_t copying = *passes[p];
      copying.copies = true;
      EXPECT_OK(run(passes[p], user, &kept));
      EXPECT_OK(run(&copying, user, &copied));
      bool match = kept->nodes.count == copied->nodes.count && kept->values.count == copied->values.count;
      for (size_t i = 0; match && i < kept->nodes.count; i++)
        match = nodes_match(kept->nodes.items[i], copied->nodes.items[i]);
      EXPECT(match);
    }
    weft_graph_destroy(kept);
    weft_graph_destroy(copied);
    weft_graph_destroy(user);
  }
}

TEST(keep, plans_a_later_shape_as_a_new_engine_does) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "length"), 16));
  for (int layer = 0; layer < 3; layer++) {
    weft_value_t gate = weft_tanh(graph, test_linear(graph, x, 16));
    x = weft_add(graph, x, weft_softmax(graph, weft_mul(graph, gate, test_linear(graph, x, 16)), -1));
  }
  test_output(graph, x);
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 5);
  for (int64_t length = 1; session && length < 40; length += 9) {
    EXPECT_OK(test_feed(session, graph, length));
    EXPECT_OK(weft_session_run(session));
    weft_session_t *fresh = test_run(graph, TEST_DEFAULTS, length);
    EXPECT(fresh && test_outputs_agree(session, fresh, 0));
    weft_session_destroy(fresh);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
