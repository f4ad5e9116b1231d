// Cuts a deep product that feeds a norm into a batch of shallow ones, whose float32 sums the norm adds with the bias.
// More blocks then share the work, and each reads less of the rows, with no kernel of its own to add the parts.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum { PARTS = 4, LEAST_PART_DEPTH = 256, PART_ALIGNMENT = 8, FEWEST_ROWS = 8, MOST_OUTPUTS = 1 << 19, WIDEST = 4096 };

static bool is_norm(const weft_ir_node_t *node) {
  return node->op == &weft_op_norm;
}

// A product with more outputs fills a GPU as it is, and one no deeper than it is wide has enough tiles of little depth.
static bool is_deep(const weft_ir_node_t *product) {
  const weft_type_t *weights = &product->inputs[1]->type;
  if (weights->rank != 2) return false;
  int64_t depth = weights->dims[0];
  int64_t width = weights->dims[1];
  int64_t outputs = weft_type_count(weft_output_type(product));
  return depth >= (int64_t)PARTS * LEAST_PART_DEPTH && depth % ((int64_t)PARTS * PART_ALIGNMENT) == 0 &&
         depth > width && width <= WIDEST && outputs >= FEWEST_ROWS * width && outputs > 0 && outputs <= MOST_OUTPUTS;
}

// The product that gives an input of the norm, perhaps reshaped, and nothing else; if its sums can be split.
static const weft_ir_node_t *match_product(const weft_rewrite_t *rewrite, const weft_ir_node_t *norm, uint32_t input) {
  const weft_ir_value_t *value = weft_input(norm, input);
  if (!value || !weft_shapes_equal(&value->type, weft_output_type(norm)) || value->type.rank == WEFT_MAX_RANK)
    return NULL;
  for (const weft_ir_node_t *view; (view = weft_match_sole(rewrite, value, &weft_op_reshape));) value = view->inputs[0];
  const weft_ir_node_t *product = weft_match_sole(rewrite, value, &weft_op_product);
  if (!product || !is_deep(product) || !product->inputs[1]->constant || value->constant) return NULL;
  bool is_plain = !weft_attributes_find(product->attributes, "activation") &&
                  !weft_attribute_int(product->attributes, "gated", 0) &&
                  !(weft_input(product, WEFT_INPUT_RESIDUAL) && weft_input(norm, WEFT_NORM_RESIDUAL));
  bool keeps_rows = weft_dim_from_end(&value->type, 1) == weft_dim_from_end(weft_output_type(norm), 1);
  return is_plain && keeps_rows && weft_dtype_is_half(product->inputs[0]->type.dtype) ? product : NULL;
}

// Views a matrix as [PARTS, rows, depth / PARTS].
static weft_ir_value_t *split_lines(weft_graph_t *graph, weft_ir_value_t *lines, int64_t count, int64_t depth) {
  return weft_build_swap_axes(
      graph, weft_build_reshape(graph, lines, &WEFT_TYPE(WEFT_F32, count, PARTS, depth / PARTS)), 0, 1);
}

// The weights stay laid out along the whole sum, as the product had them.
static weft_ir_value_t *partial_sums(weft_rewrite_t *rewrite, const weft_ir_node_t *product, const weft_type_t *shape) {
  weft_graph_t *graph = rewrite->graph;
  int64_t depth = product->inputs[1]->type.dims[0];
  int64_t width = product->inputs[1]->type.dims[1];
  weft_ir_value_t *rows =
      split_lines(graph, weft_replacement_of(rewrite, product->inputs[0]), weft_type_count(shape) / width, depth);
  weft_ir_value_t *columns = split_lines(
      graph, weft_build_swap_axes(graph, weft_replacement_of(rewrite, product->inputs[1]), 0, 1), width, depth);
  weft_ir_value_t *sums = WEFT_BUILD_WITH(graph, product, WEFT_ATTRIBUTES(WEFT_INT("to", WEFT_F32)), rows,
                                          weft_build_swap_axes(graph, columns, 1, 2));
  weft_type_t parts = {WEFT_F32, shape->rank + 1, {PARTS}};
  memcpy(parts.dims + 1, shape->dims, shape->rank * sizeof *shape->dims);
  return weft_build_reshape(graph, sums, &parts);
}

static void split(weft_rewrite_t *rewrite, const weft_ir_node_t *norm, const weft_ir_node_t *product, uint32_t other) {
  const weft_type_t *type = weft_output_type(norm);
  weft_ir_value_t *residual = weft_replacement_of(rewrite, weft_input(product, WEFT_INPUT_RESIDUAL));
  weft_ir_value_t *inputs[WEFT_NORM_INPUTS] = {
      [WEFT_NORM_X] = partial_sums(rewrite, product, type),
      [WEFT_NORM_SCALE] = weft_replacement_of(rewrite, weft_input(norm, WEFT_NORM_SCALE)),
      [WEFT_NORM_BIAS] = weft_replacement_of(rewrite, weft_input(norm, WEFT_NORM_BIAS)),
      [WEFT_NORM_RESIDUAL] = residual ? weft_build_reshape(rewrite->graph, residual, type)
                                      : weft_replacement_of(rewrite, weft_input(norm, other)),
      [WEFT_NORM_SHIFT] = weft_replacement_of(rewrite, weft_input(product, WEFT_INPUT_BIAS))};
  weft_ir_node_t model = *norm;
  model.inputs = inputs;
  model.input_count = WEFT_NORM_INPUTS;
  model.attributes =
      weft_attributes_merge(&rewrite->pool, norm->attributes,
                            WEFT_ATTRIBUTES(WEFT_INT("split", 1), WEFT_INT("to", type->dtype),
                                            WEFT_INT("sum_to", norm->outputs[norm->output_count - 1]->type.dtype)));
  weft_rewrite_add(rewrite, norm, &model);
}

static bool split_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_norm(node)) return false;
  const uint32_t terms[] = {WEFT_NORM_X, WEFT_NORM_RESIDUAL};
  for (size_t i = 0; i < WEFT_COUNT(terms); i++) {
    const weft_ir_node_t *product = match_product(rewrite, node, terms[i]);
    if (!product) continue;
    split(rewrite, node, product, terms[1 - i]);
    return true;
  }
  return false;
}

static weft_status_t split_analyze(weft_rewrite_t *rewrite) {
  rewrite->is_idle = !rewrite->target->variant.splits_sums;
  return WEFT_OK;
}

const weft_pass_t weft_pass_split_sums = {.concerns = is_norm, .analyze = split_analyze, .rule = split_rule};
