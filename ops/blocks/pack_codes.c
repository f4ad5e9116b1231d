// Packing integers of 2, 4 or 8 bits as a part of a matrix in blocks. Signed ones move up by half their range.
#include "ops/blocks/blocks.h"
#include "runtime/ir/tensor/coded.h"

static int64_t size_of(const weft_ir_node_t *node, const char *name) {
  return weft_attribute_int(node->attributes, name, 0);
}

static weft_status_t pack_infer(const weft_ir_node_t *node) {
  int64_t bits = (int64_t)weft_dtype_bits(node->inputs[0]->type.dtype);
  *weft_output_type(node) = WEFT_TYPE(WEFT_U8, size_of(node, "rows"), weft_packed_bytes(size_of(node, "width"), bits));
  return WEFT_OK;
}

// A few rows go together, so that neither side is read against its grain for long.
static void move_codes(const weft_ir_node_t *node, void *given, void *packed, bool goes_back) {
  enum { ROWS_AT_ONCE = 32 };
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  int bits = (int)weft_dtype_bits(dtype);
  int sign = weft_dtype_class(dtype) == WEFT_CLASS_SIGNED ? 1 << (bits - 1) : 0;
  int64_t rows = size_of(node, "rows");
  int64_t width = size_of(node, "width");
  int64_t row_stride = size_of(node, "row_stride");
  int64_t stride = size_of(node, "stride");
  int64_t pitch = weft_output_type(node)->dims[1] * 8 / bits;
  void *ends[] = {packed, given};
  for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
    for (int64_t i = 0; i < width; i++) {
      for (int64_t row = first; row < WEFT_MIN(first + ROWS_AT_ONCE, rows); row++) {
        int64_t places[] = {row * pitch + i, row * row_stride + i * stride};
        int code = weft_code_at(bits, ends[!goes_back], places[!goes_back]) ^ sign;
        weft_code_put(bits, ends[goes_back], places[goes_back], code);
      }
    }
  }
}

static weft_status_t pack_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                    const weft_array_t *outputs) {
  move_codes(node, inputs->data, memset(outputs->data, 0, weft_type_bytes(weft_output_type(node))), false);
  return WEFT_OK;
}

void weft_pack_codes_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                             const weft_array_t *input) {
  (void)index;
  move_codes(node, input->data, output->data, true);
}

const weft_op_def_t weft_op_pack_codes = {
    .name = "pack_codes",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_READS_CODES,
    .required_inputs = 1,
    .attributes = "rows:int width:int row_stride:int stride:int",
    .infer = pack_infer,
    .reference = pack_reference,
};
