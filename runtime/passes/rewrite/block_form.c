// Following a weight back to its matrices in blocks, and making its parts.
#include "runtime/passes/rewrite/block_form.h"

// This bounds the search, and how deep it recurses.
enum { MOST_NODES = 256 };

static bool forms_agree(weft_block_form_t a, weft_block_form_t b) {
  weft_blocks_t first = weft_blocks_of(a.unpack);
  weft_blocks_t second = weft_blocks_of(b.unpack);
  bool agree = a.is_depth_first == b.is_depth_first && first.depth == second.depth && first.bits == second.bits &&
               first.block_size == second.block_size && first.rounds_inputs == second.rounds_inputs;
  for (uint32_t part = 0; agree && part < WEFT_BLOCKS_PARTS; part++) {
    const weft_ir_value_t *x = weft_input(a.unpack, part);
    const weft_ir_value_t *y = weft_input(b.unpack, part);
    agree = x && y ? x->type.dtype == y->type.dtype && x->type.dims[1] == y->type.dims[1] : x == y;
  }
  return agree;
}

// The one axis that a slice cuts, if it takes a run of it; else -1.
static int32_t cut_axis(const weft_ir_node_t *slice, int64_t *out_start) {
  weft_layout_t whole = {.type = slice->inputs[0]->type};
  weft_layout_t taken;
  for (int32_t axis = 0; axis < whole.type.rank; axis++) whole.strides[axis] = 1;
  slice->op->view(slice, &whole, &taken);
  *out_start = taken.offset;
  int32_t cut = -1;
  for (int32_t axis = 0; axis < whole.type.rank; axis++) {
    bool is_cut = taken.type.dims[axis] != whole.type.dims[axis];
    if (taken.strides[axis] != 1 || (is_cut && cut >= 0)) return -1;
    if (is_cut) cut = axis;
  }
  return cut;
}

static bool scales_by_number(const weft_ir_node_t *node) {
  return (node->op == &weft_op_mul || node->op == &weft_op_div) && weft_literal_is_coefficient(node->inputs[1]) &&
         weft_types_equal(&node->inputs[0]->type, weft_output_type(node));
}

static bool may_keep_rows(const weft_ir_node_t *node) {
  const weft_op_def_t *op = node->op;
  int64_t start;
  if (op == &weft_op_slice) return cut_axis(node, &start) >= 0;
  if (op == &weft_op_transpose) return weft_output_type(node)->rank == 2;
  return op == &weft_op_cast || op == &weft_op_identity || op == &weft_op_reshape || op == &weft_op_concat ||
         scales_by_number(node);
}

static int32_t joined_axis(const weft_ir_node_t *concat) {
  int64_t axis = weft_attribute_int(concat->attributes, "axis", 0);
  return (int32_t)(axis < 0 ? axis + weft_output_type(concat)->rank : axis);
}

static bool match(const weft_ir_value_t *value, int *budget, weft_block_form_t *out_form) {
  const weft_ir_node_t *node = value->producer;
  const weft_type_t *type = &value->type;
  if (!node || --*budget < 0 || type->rank < 2 || weft_dtype_widened(type->dtype) != WEFT_F32) return false;
  *out_form = (weft_block_form_t){node, false};
  if (node->op == &weft_op_unpack_blocks) return true;
  if (!may_keep_rows(node) || !match(node->inputs[0], budget, out_form)) return false;
  if (node->op == &weft_op_transpose && weft_transpose_order(node).axes[0])
    out_form->is_depth_first = !out_form->is_depth_first;
  for (uint32_t i = 1; node->op == &weft_op_concat && i < node->input_count; i++) {
    weft_block_form_t other;
    if (!match(node->inputs[i], budget, &other) || !forms_agree(*out_form, other)) return false;
  }
  // A 16-bit scale might not hold its product with the number.
  if (scales_by_number(node) && out_form->unpack->inputs[WEFT_BLOCKS_SCALES]->type.dtype != WEFT_F32) return false;
  return type->dims[out_form->is_depth_first ? 0 : type->rank - 1] == weft_blocks_of(out_form->unpack).depth;
}

bool weft_match_blocks(const weft_ir_value_t *value, weft_block_form_t *out_form) {
  return match(value, &(int){MOST_NODES}, out_form);
}

bool weft_weights_may_join(const weft_ir_value_t *a, const weft_ir_value_t *b) {
  weft_block_form_t forms[2];
  bool is_in_blocks = weft_match_blocks(a, &forms[0]);
  return is_in_blocks == weft_match_blocks(b, &forms[1]) && (!is_in_blocks || forms_agree(forms[0], forms[1]));
}

const weft_ir_value_t *weft_before_reshapes(const weft_ir_value_t *value) {
  while (value->producer && value->producer->op == &weft_op_reshape) value = value->producer->inputs[0];
  return value;
}

// However a model reshapes a part, every plan sees it one way, and so they share what is made of it.
static weft_ir_value_t *given_part(weft_rewrite_t *rewrite, const weft_ir_value_t *part) {
  return weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, weft_before_reshapes(part)), &part->type);
}

static weft_ir_value_t *joined_part(weft_rewrite_t *rewrite, const weft_ir_node_t *concat, uint32_t part,
                                    int32_t axis) {
  weft_ir_value_t **pieces = WEFT_NEW(&rewrite->pool, weft_ir_value_t *, concat->input_count);
  if (!pieces) return &rewrite->graph->invalid;
  for (uint32_t i = 0; i < concat->input_count; i++)
    pieces[i] = weft_replacement_part(rewrite, concat->inputs[i], part);
  return concat->input_count > 1 ? weft_build_concat(rewrite->graph, pieces, concat->input_count, axis) : pieces[0];
}

weft_ir_value_t *weft_replacement_part(weft_rewrite_t *rewrite, const weft_ir_value_t *value, uint32_t part) {
  weft_graph_t *graph = rewrite->graph;
  const weft_ir_node_t *node = value->producer;
  weft_block_form_t form;
  if (!weft_match_blocks(value, &form) || !weft_input(form.unpack, part)) return NULL;
  if (node == form.unpack) return given_part(rewrite, node->inputs[part]);
  int32_t shift = form.is_depth_first;
  if (node->op == &weft_op_concat) return joined_part(rewrite, node, part, joined_axis(node) - shift);

  weft_ir_value_t *inner = weft_replacement_part(rewrite, node->inputs[0], part);
  if (node->op == &weft_op_slice) {
    int64_t start;
    int32_t axis = cut_axis(node, &start);
    return weft_build_slice(graph, inner, axis - shift, start, start + value->type.dims[axis]);
  }
  if (node->op == &weft_op_reshape) {
    weft_type_t shape = value->type;
    memmove(shape.dims, shape.dims + shift, (shape.rank - 1) * sizeof *shape.dims);
    shape.dims[shape.rank - 1] = form.unpack->inputs[part]->type.dims[1];
    return weft_build_reshape(graph, inner, &shape);
  }
  double number;
  if (part != WEFT_BLOCKS_SCALES || !scales_by_number(node) || !weft_literal_scalar(node->inputs[1], &number))
    return inner;
  return weft_build_with_number(graph, node->op, inner, number);
}
