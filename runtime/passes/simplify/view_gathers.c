// Turns a gather whose indices are a literal run into a slice, which costs no step. That is how exporters spell x[:,
// -1], and how they index a padding mask.
#include "runtime/ir/tensor/number.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

static bool has_literal_indices(const weft_ir_node_t *node) {
  return (node->op == &weft_op_gather || node->op == &weft_op_gather_nd) &&
         node->inputs[1]->kind == WEFT_VALUE_LITERAL && !node->outputs[0]->constant &&
         weft_type_count(weft_output_type(node)) && weft_type_count(&node->inputs[1]->type) &&
         !weft_attribute_int(node->attributes, "batch_dims", 0) && !weft_node_is_pinned(node);
}

// Where a tuple of `depth` indices points, counting row-major through `sizes`. -1 if it is out of range, which is left
// for the launch to report.
static int64_t position_of(const weft_ir_value_t *indices, int64_t tuple, const int64_t *sizes, int32_t depth) {
  int64_t position = 0;
  for (int32_t i = 0; i < depth; i++) {
    int64_t index = weft_number_at(indices->type.dtype, indices->blob->data, tuple * depth + i, WEFT_I64).integer;
    if (index < -sizes[i] || index >= sizes[i]) return -1;
    position = position * sizes[i] + (index < 0 ? index + sizes[i] : index);
  }
  return position;
}

static bool gathers_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!has_literal_indices(node)) return false;
  const weft_ir_value_t *indices = node->inputs[1];
  const weft_type_t *data = &node->inputs[0]->type;
  int32_t axis = 0;
  int32_t depth = node->op == &weft_op_gather ? 1 : (int32_t)weft_dim_from_end(&indices->type, 1);
  if (node->op == &weft_op_gather && weft_node_axis(node, 0, &axis) != WEFT_OK) return false;
  int64_t count = weft_type_count(&indices->type) / depth;
  int64_t start = position_of(indices, 0, &data->dims[axis], depth);
  for (int64_t i = 0; i < count; i++) {
    if (start < 0 || position_of(indices, i, &data->dims[axis], depth) != start + i) return false;
  }
  weft_type_t rows = *data;
  rows.rank -= depth - 1;
  rows.dims[axis] = weft_shape_product(data, axis, axis + depth);
  for (int32_t i = axis + 1; i < rows.rank; i++) rows.dims[i] = data->dims[i + depth - 1];
  weft_ir_value_t *x = weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, node->inputs[0]), &rows);
  return weft_replace(rewrite, node->outputs[0], weft_build_slice(rewrite->graph, x, axis, start, start + count));
}

const weft_pass_t weft_pass_view_gathers = {.concerns = has_literal_indices, .rule = gathers_rule};
