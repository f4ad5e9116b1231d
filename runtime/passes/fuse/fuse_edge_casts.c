// Removes the casts at the edges of a graph: a 16-bit product reads a float32 input itself, and it or a softmax writes
// a float32 output.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum {
  MOST_VIEWS = 4,
  // No library reads a wide input, so only a product whose time is mostly that of a launch gives up their kernels.
  MOST_MULTIPLICATIONS = 1 << 22,
};

static bool is_narrow_product(const weft_ir_node_t *node) {
  return node && node->op == &weft_op_product && weft_dtype_is_half(weft_output_type(node)->dtype);
}

static bool keeps_rows(const weft_ir_node_t *node) {
  return node && (node->op == &weft_op_reshape || node->op == &weft_op_slice);
}

// The value follows from a float32 input of the graph by one cast and some views.
static bool narrows_an_input(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  int casts = 0;
  for (int i = 0; value->producer && i <= MOST_VIEWS; i++) {
    const weft_ir_node_t *node = weft_match(rewrite, value, NULL);
    if (!node || (node->op != &weft_op_cast && !keeps_rows(node))) return false;
    casts += node->op == &weft_op_cast;
    value = node->inputs[0];
  }
  return casts == 1 && value->kind == WEFT_VALUE_INPUT && value->type.dtype == WEFT_F32;
}

static weft_ir_value_t *without_cast(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_ir_node_t *node = value->producer;
  if (node->op == &weft_op_cast) return weft_replacement_of(rewrite, node->inputs[0]);
  weft_ir_value_t *wide = without_cast(rewrite, node->inputs[0]);
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.inputs[0] = wide;
  weft_ir_value_t *view;
  weft_build_node(rewrite->graph, &model, &view);
  return view;
}

static bool reads_input(const weft_rewrite_t *rewrite, const weft_ir_node_t *product) {
  const weft_ir_value_t *weight = product->inputs[1];
  if (rewrite->options->kernels == WEFT_KERNELS_LIBRARY || !weight->constant || weight->type.rank != 2) return false;
  const weft_type_t *a = &product->inputs[0]->type;
  int64_t rows = weft_shape_product(a, 0, a->rank - 1);
  return rows <= WEFT_FEW_ROWS && rows * weft_type_count(&weight->type) <= MOST_MULTIPLICATIONS &&
         narrows_an_input(rewrite, product->inputs[0]);
}

static bool is_narrow_writer(const weft_ir_node_t *node) {
  return is_narrow_product(node) || (node->op == &weft_op_softmax && weft_dtype_is_half(weft_output_type(node)->dtype));
}

// The writer whose sole use is to be widened by `node` into an output; else NULL. cuDNN's softmax keeps its type.
static const weft_ir_node_t *widened_writer(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (node->op != &weft_op_cast || weft_output_type(node)->dtype != WEFT_F32 ||
      !weft_usage(rewrite, node->outputs[0])->is_output)
    return NULL;
  const weft_ir_node_t *writer = weft_match_sole(rewrite, node->inputs[0], NULL);
  if (writer && writer->op == &weft_op_reshape) writer = weft_match_sole(rewrite, writer->inputs[0], NULL);
  if (!writer || !is_narrow_writer(writer)) return NULL;
  return writer->op == &weft_op_product || rewrite->options->kernels != WEFT_KERNELS_LIBRARY ? writer : NULL;
}

static bool edge_casts_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  const weft_ir_node_t *writer = is_narrow_product(node) ? node : widened_writer(rewrite, node);
  bool reads_wide = is_narrow_product(writer) && reads_input(rewrite, writer);
  if (!writer || (writer == node && !reads_wide)) return false;
  weft_ir_value_t *wide = reads_wide ? without_cast(rewrite, writer->inputs[0]) : NULL;
  weft_ir_node_t model = weft_rewrite_model(rewrite, writer);
  if (wide) model.inputs[0] = wide;
  if (writer != node)
    model.attributes =
        weft_attributes_merge(&rewrite->pool, writer->attributes, WEFT_ATTRIBUTES(WEFT_INT("to", WEFT_F32)));
  weft_ir_value_t *replacement;
  weft_build_node(rewrite->graph, &model, &replacement);
  return weft_replace(rewrite, node->outputs[0], replacement);
}

const weft_pass_t weft_pass_fuse_edge_casts = {.concerns = is_narrow_writer, .rule = edge_casts_rule};
