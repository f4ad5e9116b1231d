// Checks and readers that the ops' rules share.
#include "runtime/ir/graph/op.h"

#include "runtime/base/context.h"

const weft_op_def_t *weft_op_find_in(const weft_context_t *context, const char *name) {
  const weft_op_def_t *op = weft_op_find(name);
  return op || !context ? op : weft_table_get_string(&context->ops, name);
}

weft_status_t weft_expect_same_dtype(const weft_ir_node_t *node, uint32_t begin) {
  for (uint32_t i = begin + 1; i < node->input_count; i++) {
    WEFT_EXPECT(!node->inputs[i] || node->inputs[i]->type.dtype == node->inputs[begin]->type.dtype,
                "element types differ: %s and %s", WEFT_SHOW_INPUT(node, begin), WEFT_SHOW_INPUT(node, i));
  }
  return WEFT_OK;
}

weft_status_t weft_expect_float(const weft_ir_node_t *node, uint32_t index) {
  WEFT_EXPECT(!weft_input(node, index) || weft_dtype_is_float(node->inputs[index]->type.dtype),
              "needs a float type, not %s", WEFT_SHOW_INPUT(node, index));
  return WEFT_OK;
}

weft_status_t weft_converted_dtype(const weft_ir_node_t *node, const char *attribute, weft_dtype_t *out_dtype) {
  weft_dtype_t own = node->inputs[0]->type.dtype;
  int64_t to = weft_attribute_int(node->attributes, attribute, own);
  WEFT_EXPECT(to == own || (weft_dtype_is_float(own) && to >= WEFT_F16 && to <= WEFT_F64),
              "attribute \"%s\" can only turn one float type into another", attribute);
  *out_dtype = (weft_dtype_t)to;
  return WEFT_OK;
}

weft_status_t weft_node_axis(const weft_ir_node_t *node, int64_t otherwise, int32_t *out_axis) {
  int64_t axis = weft_attribute_int(node->attributes, "axis", otherwise);
  return weft_axis_resolve(axis, node->inputs[0]->type.rank, out_axis);
}

weft_status_t weft_node_choice(const weft_ir_node_t *node, const char *name, const char *const *words,
                               int *out_choice) {
  const char *word = weft_attribute_string(node->attributes, name, words[0]);
  for (*out_choice = 0; words[*out_choice]; ++*out_choice) {
    if (strcmp(words[*out_choice], word) == 0) return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_GRAPH, "there is no %s \"%s\"", name, word);
}

weft_status_t weft_static_integers(const weft_ir_node_t *node, uint32_t index, int32_t most,
                                   weft_integers_t *out_integers) {
  *out_integers = (weft_integers_t){0};
  const weft_ir_value_t *value = weft_input(node, index);
  if (!value) return WEFT_OK;
  int64_t count = weft_type_count(&value->type);
  WEFT_EXPECT(!weft_dtype_is_float(value->type.dtype) && value->type.rank <= 1 && count <= most,
              "input %u must list at most %d integers, but is %s", index, most, WEFT_SHOW_INPUT(node, index));
  for (int64_t i = 0; i < count; i++) {
    out_integers->items[out_integers->count++] =
        weft_number_at(value->type.dtype, value->blob->data, i, WEFT_I64).integer;
  }
  return WEFT_OK;
}

weft_status_t weft_static_shape(const weft_ir_node_t *node, uint32_t index, weft_dtype_t dtype, weft_type_t *out_type) {
  weft_integers_t dims;
  WEFT_TRY(weft_static_integers(node, index, WEFT_MAX_RANK, &dims));
  *out_type = (weft_type_t){.dtype = dtype, .rank = dims.count};
  for (int32_t i = 0; i < dims.count; i++) {
    WEFT_EXPECT(dims.items[i] >= 0, "the size at position %d is negative", i);
    out_type->dims[i] = dims.items[i];
  }
  return weft_type_check(out_type);
}

weft_status_t weft_static_axes(const weft_ir_node_t *node, uint32_t index, int32_t rank, uint32_t *out_axes) {
  weft_integers_t axes;
  *out_axes = 0;
  WEFT_TRY(weft_static_integers(node, index, WEFT_MAX_RANK, &axes));
  for (int32_t i = 0; i < axes.count; i++) {
    int32_t axis = 0;
    WEFT_TRY(weft_axis_resolve(axes.items[i], rank, &axis));
    WEFT_EXPECT(!(*out_axes & WEFT_BIT(axis)), "axis %d is listed twice", axis);
    *out_axes |= WEFT_BIT(axis);
  }
  return WEFT_OK;
}

bool weft_literal_scalar(const weft_ir_value_t *value, double *out_number) {
  if (!value || value->kind != WEFT_VALUE_LITERAL || weft_type_count(&value->type) != 1) return false;
  *out_number = weft_number_at(value->type.dtype, value->blob->data, 0, WEFT_F64).real;
  return true;
}
