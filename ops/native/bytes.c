// Copying and setting bytes.
#include "ops/native/native.h"

weft_byte_range_t weft_byte_range_of(const weft_ir_node_t *node) {
  return (weft_byte_range_t){
      (size_t)weft_attribute_int(node->attributes, "offset", 0),
      (size_t)weft_attribute_int(node->attributes, "source_offset", 0),
      (size_t)weft_attribute_int(node->attributes, "bytes", (int64_t)weft_type_bytes(&node->inputs[0]->type))};
}

static weft_status_t bytes_check(const weft_ir_node_t *node) {
  WEFT_EXPECT(node->output_count == 1 && weft_written_input(node, 0) == 0, "must write its first input");
  return WEFT_OK;
}

static weft_status_t bytes_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!weft_type_is_static(&node->inputs[i]->type)) return WEFT_OK;
  }
  weft_byte_range_t range = weft_byte_range_of(node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    size_t size = weft_type_bytes(&node->inputs[i]->type);
    size_t offset = i ? range.source_offset : range.offset;
    WEFT_EXPECT(size == range.bytes || weft_attributes_find(node->attributes, "bytes"),
                "cannot copy the %zu bytes of %s over the %zu of %s", size, WEFT_SHOW_INPUT(node, i), range.bytes,
                WEFT_SHOW_INPUT(node, 0));
    WEFT_EXPECT(offset <= size && range.bytes <= size - offset, "%zu bytes from offset %zu do not fit the %zu of %s",
                range.bytes, offset, size, WEFT_SHOW_INPUT(node, i));
  }
  bool is_one_buffer = weft_input(node, 1) == node->inputs[0];
  WEFT_EXPECT(
      !is_one_buffer ||
          WEFT_MAX(range.offset, range.source_offset) - WEFT_MIN(range.offset, range.source_offset) >= range.bytes,
      "the bytes to read overlap those to write");
  return WEFT_OK;
}

static weft_status_t memcpy_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  weft_byte_range_t range = weft_byte_range_of(node);
  memmove((char *)outputs->data + range.offset, (char *)inputs[1].data + range.source_offset, range.bytes);
  return WEFT_OK;
}

const weft_op_def_t weft_op_memcpy = {
    .name = "memcpy",
    .traits = WEFT_NATIVE_TRAITS,
    .required_inputs = 2,
    .extra_outputs = 1,
    .memories = WEFT_ANY_MEMORY,
    .attributes = "offset:int source_offset:int bytes:int",
    .check = bytes_check,
    .infer = bytes_infer,
    .reference = memcpy_reference,
};

static weft_status_t memset_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  (void)inputs;
  weft_byte_range_t range = weft_byte_range_of(node);
  memset((char *)outputs->data + range.offset, (uint8_t)weft_attribute_int(node->attributes, "byte", 0), range.bytes);
  return WEFT_OK;
}

const weft_op_def_t weft_op_memset = {
    .name = "memset",
    .traits = WEFT_NATIVE_TRAITS,
    .required_inputs = 1,
    .extra_outputs = 1,
    .attributes = "offset:int bytes:int byte:int",
    .check = bytes_check,
    .infer = bytes_infer,
    .reference = memset_reference,
};
