// The rules of nesting.
#include "runtime/ir/build/region.h"

#include "runtime/ir/graph/builtin.h"

// Each use of a region is planned apart, so a graph that uses the one before it twice doubles the work.
enum { MOST_NESTED_GRAPHS = 1 << 14 };

static bool is_conditional(const weft_ir_node_t *node) {
  return node->op->traits & WEFT_OP_CONDITIONAL;
}

bool weft_node_reads_passing_external(const weft_ir_node_t *node, uint32_t input) {
  const weft_ir_value_t *value = node->inputs[input];
  return value && value->memory == WEFT_MEMORY_DEVICE && (value->consumer || value->is_aliased) &&
         !(node->op->traits & WEFT_OP_EFFECT) && node->output_count;
}

static bool is_pinned_itself(const weft_ir_node_t *node) {
  const weft_notes_t *notes = node->notes;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (weft_node_reads_passing_external(node, i)) return true;
  }
  return (node->op->traits & WEFT_OP_EFFECT) ||
         (notes && (notes->after.count || notes->is_awaited || (notes->hints & WEFT_HINT_MUST_PRESERVE)));
}

static weft_contents_t contents_of(const weft_graph_t *region) {
  return region ? region->contents : (weft_contents_t){0};
}

bool weft_node_is_pinned(const weft_ir_node_t *node) {
  if (node->lineage.blame) return node->lineage.is_pinned || (node->op->traits & WEFT_OP_EFFECT);
  return is_pinned_itself(node) || contents_of(node->regions[0]).is_pinned || contents_of(node->regions[1]).is_pinned;
}

static void add_contents(weft_contents_t *whole, weft_contents_t part) {
  whole->depth = WEFT_MAX(whole->depth, part.depth + 1);
  whole->graph_count = WEFT_MIN(whole->graph_count + part.graph_count, MOST_NESTED_GRAPHS + 1);
  if (!whole->on_host) whole->on_host = part.on_host;
  if (!whole->conditional) whole->conditional = part.conditional;
  whole->is_pinned |= part.is_pinned;
  whole->does_more_than_compute |= part.does_more_than_compute;
}

void weft_region_survey(weft_graph_t *region) {
  region->contents = (weft_contents_t){.depth = 1, .graph_count = 1};
  for (size_t n = 0; n < region->nodes.count; n++) {
    const weft_ir_node_t *node = region->nodes.items[n];
    bool is_pinned = is_pinned_itself(node);
    weft_contents_t own = {
        .on_host = node->op->traits & WEFT_OP_ON_HOST ? node : NULL,
        .conditional = is_conditional(node) ? node : NULL,
        .is_pinned = is_pinned,
        .does_more_than_compute = is_pinned || node->op == &weft_op_init || node->op == &weft_op_drop,
    };
    add_contents(&region->contents, own);
    for (int i = 0; i < WEFT_MAX_REGIONS; i++) add_contents(&region->contents, contents_of(node->regions[i]));
  }
}

static weft_status_t check_region(const weft_ir_node_t *node, const weft_graph_t *region) {
  size_t inputs = node->input_count - weft_region_first_input(node);
  size_t outputs = node->output_count + (node->op == &weft_op_while || node->op == &weft_op_unroll);
  WEFT_EXPECT(region->inputs.count == inputs && region->outputs.count == outputs,
              "the inner graph has %zu inputs and %zu outputs, but needs %zu and %zu", region->inputs.count,
              region->outputs.count, inputs, outputs);
  WEFT_REQUIRE(!region->states.count, WEFT_ERROR_UNSUPPORTED,
               "state \"%s\" cannot be in an inner graph: declare it outside, and pass its value in",
               region->states.items[0]->name);
  WEFT_REQUIRE(region->contents.depth <= WEFT_MAX_NESTING, WEFT_ERROR_UNSUPPORTED, "graphs nest more than %d deep",
               WEFT_MAX_NESTING);
  WEFT_REQUIRE(region->contents.graph_count <= MOST_NESTED_GRAPHS, WEFT_ERROR_UNSUPPORTED,
               "it holds more than %d inner graphs", MOST_NESTED_GRAPHS);
  const weft_ir_node_t *misfit = is_conditional(node) ? region->contents.on_host : region->contents.conditional;
  WEFT_EXPECT(!misfit, "%s cannot be inside %s", weft_node_label(misfit).text,
              is_conditional(node) ? "a conditional" : "a child graph");
  return WEFT_OK;
}

weft_status_t weft_regions_check(const weft_ir_node_t *node) {
  bool has_regions = is_conditional(node) || node->op == &weft_op_child;
  if (node->op->traits & WEFT_OP_INTERNAL) return WEFT_OK;
  WEFT_EXPECT(!node->regions[0] == !has_regions && (!node->regions[1] || node->op == &weft_op_if),
              "has the wrong number of inner graphs");
  WEFT_EXPECT(node->op != &weft_op_if || node->regions[1] || !node->output_count,
              "has outputs, so it needs both branches");
  WEFT_EXPECT(node->op != &weft_op_while || node->output_count < node->input_count,
              "has more outputs than inputs to carry");
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++) WEFT_TRY(check_region(node, node->regions[i]));
  return WEFT_OK;
}

weft_tensor_t *weft_region_inputs(const weft_ir_node_t *node, weft_pool_t *pool) {
  uint32_t first = weft_region_first_input(node);
  weft_tensor_t *inputs = WEFT_NEW(pool, weft_tensor_t, node->input_count - first);
  bool loops = node->op == &weft_op_while || node->op == &weft_op_loop;
  uint32_t carried = loops ? node->output_count - (node->op == &weft_op_loop) : 0;
  for (uint32_t i = 0; inputs && i < node->input_count - first; i++) {
    const weft_ir_value_t *value = node->inputs[first + i];
    inputs[i] =
        (weft_tensor_t){value->type, value->kind == WEFT_VALUE_LITERAL && i >= carried ? value->blob->data : NULL};
  }
  return inputs;
}

bool weft_region_dissolves(const weft_ir_node_t *node) {
  double condition;
  bool loops = node->op == &weft_op_while;
  if (!(loops || node->op == &weft_op_if) || !weft_literal_scalar(node->inputs[0], &condition)) return false;
  return loops ? condition == 0 : !contents_of(node->regions[condition == 0]).does_more_than_compute;
}
