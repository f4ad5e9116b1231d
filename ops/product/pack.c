// The ops that pack an operand, and the view of what they make.
#include "ops/product/pack.h"

static weft_status_t pack_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = WEFT_TYPE(WEFT_F32, weft_attribute_int(node->attributes, "count", 0));
  return WEFT_OK;
}

#define FORM(op)                                                             \
  const weft_op_def_t weft_op_##op = {.name = #op,                           \
                                      .traits = WEFT_OP_INTERNAL,            \
                                      .required_inputs = 1,                  \
                                      .attributes = "count:int layout:ints", \
                                      .infer = pack_infer}

FORM(pack_onednn);
FORM(pack_panels);
FORM(pack_winograd);

static weft_status_t packed_infer(const weft_ir_node_t *node) {
  const weft_attribute_t *shape = weft_attributes_find(node->attributes, "shape");
  weft_type_t *type = weft_output_type(node);
  *type = (weft_type_t){.dtype = (weft_dtype_t)weft_attribute_int(node->attributes, "to", WEFT_F32),
                        .rank = (int32_t)shape->count};
  memcpy(type->dims, shape->as.integers, shape->count * sizeof *type->dims);
  return WEFT_OK;
}

static bool packed_view(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout) {
  *out_layout = weft_layout_dense(weft_output_type(node), WEFT_ROW_MAJOR);
  int64_t stride = input->type.dims[0];
  for (int64_t axis = 0; axis < weft_attribute_int(node->attributes, "batch_rank", 0); axis++)
    out_layout->strides[axis] = stride /= out_layout->type.dims[axis];
  return true;
}

static const weft_op_def_t packed = {.name = "packed",
                                     .traits = WEFT_OP_INTERNAL,
                                     .required_inputs = 1,
                                     .attributes = "shape:ints batch_rank:int to:int",
                                     .infer = packed_infer,
                                     .view = packed_view};

weft_ir_value_t *weft_build_packed(weft_graph_t *graph, const weft_op_def_t *form, weft_ir_value_t *source,
                                   int64_t item_count, const weft_type_t *shape, int32_t batch_rank) {
  int64_t count = item_count * weft_shape_product(shape, 0, batch_rank);
  weft_ir_value_t *elements = WEFT_BUILD_OP(graph, form, WEFT_ATTRIBUTES(WEFT_INT("count", count)), source);
  return weft_build_packed_view(graph, elements, shape, batch_rank);
}

weft_ir_value_t *weft_build_packed_view(weft_graph_t *graph, weft_ir_value_t *elements, const weft_type_t *shape,
                                        int32_t batch_rank) {
  weft_dtype_t dtype = weft_dtype_is_byte_integer(shape->dtype) ? shape->dtype : WEFT_F32;
  return WEFT_BUILD_OP(graph, &packed,
                       WEFT_ATTRIBUTES(WEFT_INTS("shape", shape->dims, shape->rank), WEFT_INT("batch_rank", batch_rank),
                                       WEFT_INT("to", dtype)),
                       elements);
}

const weft_op_def_t *weft_packed_form(const weft_ir_node_t *node) {
  const weft_ir_node_t *view = node->inputs[1]->producer;
  return view && view->op == &packed ? view->inputs[0]->producer->op : NULL;
}
