// Interleaving a row-major part of a matrix in blocks, so that one vector holds a word from each of several rows.
#include "ops/blocks/blocks.h"

static int64_t padded(int64_t size, int64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

static weft_status_t interleave_infer(const weft_ir_node_t *node) {
  const weft_type_t *part = &node->inputs[0]->type;
  int64_t multiple = weft_attribute_int(node->attributes, "bytes", 0) / (int64_t)weft_dtype_size(part->dtype);
  *weft_output_type(node) =
      WEFT_TYPE(part->dtype, padded(part->dims[0], WEFT_INTERLEAVED_ROWS), padded(part->dims[1], multiple));
  return WEFT_OK;
}

static void move_words(const weft_array_t *plain, const weft_array_t *interleaved, bool goes_back) {
  int64_t size = (int64_t)weft_dtype_size(plain->layout.type.dtype);
  int64_t bytes = plain->layout.type.dims[1] * size;
  int64_t width = interleaved->layout.type.dims[1] * size;
  char *row_start = weft_layout_start(&plain->layout, plain->data);
  for (int64_t row = 0; row < plain->layout.type.dims[0]; row++, row_start += bytes) {
    char *word = (char *)interleaved->data + weft_interleaved_offset(width, 1, row, 0);
    for (int64_t at = 0; at < bytes; at += WEFT_INTERLEAVED_BYTES) {
      char *ends[] = {word + at * WEFT_INTERLEAVED_ROWS, row_start + at};
      if (at + WEFT_INTERLEAVED_BYTES <= bytes) {
        memcpy(ends[goes_back], ends[!goes_back], WEFT_INTERLEAVED_BYTES);
      } else {
        memcpy(ends[goes_back], ends[!goes_back], bytes - at);
      }
    }
  }
}

static weft_status_t interleave_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                          const weft_array_t *outputs) {
  memset(outputs->data, 0, weft_type_bytes(weft_output_type(node)));
  move_words(inputs, outputs, false);
  return WEFT_OK;
}

void weft_interleave_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                             const weft_array_t *input) {
  (void)node, (void)index;
  move_words(input, output, true);
}

const weft_op_def_t weft_op_interleave = {
    .name = "interleave",
    .traits = WEFT_OP_INTERNAL,
    .required_inputs = 1,
    .attributes = "bytes:int",
    .infer = interleave_infer,
    .reference = interleave_reference,
};
