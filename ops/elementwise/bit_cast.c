// bit_cast(x) gives the bits of each element another type. It is no row, as a row's floats pass through doubles.
#include "runtime/ir/graph/builtin.h"

static bool is_plain_number(int64_t dtype) {
  return dtype >= WEFT_F16 && dtype < WEFT_BOOL;
}

static weft_status_t bit_cast_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  int64_t to = weft_attribute_int(node->attributes, "to", 0);
  WEFT_EXPECT(is_plain_number(to), "attribute \"to\" is not a float of 16 bits or more, or an integer of 8 or more");
  WEFT_EXPECT(type.dtype <= WEFT_BOOL && weft_dtype_size(type.dtype) == weft_dtype_size((weft_dtype_t)to),
              "cannot read the bits of %s as %s", weft_dtype_name(type.dtype), weft_dtype_name((weft_dtype_t)to));
  type.dtype = (weft_dtype_t)to;
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_status_t bit_cast_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                        const weft_array_t *outputs) {
  static const weft_dtype_t words[] = {[1] = WEFT_U8, [2] = WEFT_U16, [4] = WEFT_U32, [8] = WEFT_U64};
  weft_array_t from = *inputs;
  weft_array_t to = *outputs;
  from.layout.type.dtype = to.layout.type.dtype = words[weft_dtype_size(weft_output_type(node)->dtype)];
  weft_array_copy(&from, &to);
  return WEFT_OK;
}

const weft_op_def_t weft_op_bit_cast = {
    .name = "bit_cast",
    .required_inputs = 1,
    .attributes = "to:int",
    .infer = bit_cast_infer,
    .reference = bit_cast_reference,
    .gradient = weft_gradient_is_zero,
};
