// TensorProto: its element types, and the three places that its data can be in.
#include <inttypes.h>

#include "runtime/formats/onnx/onnx.h"
#include "runtime/formats/onnx/reader.h"
#include "runtime/formats/signature.h"

static const weft_dtype_t data_types[] = {
    [1] = WEFT_F32,     [2] = WEFT_U8,          [3] = WEFT_I8,    [4] = WEFT_U16,       [5] = WEFT_I16,
    [6] = WEFT_I32,     [7] = WEFT_I64,         [9] = WEFT_BOOL,  [10] = WEFT_F16,      [11] = WEFT_F64,
    [12] = WEFT_U32,    [13] = WEFT_U64,        [16] = WEFT_BF16, [17] = WEFT_F8E4M3FN, [18] = WEFT_F8E4M3FNUZ,
    [19] = WEFT_F8E5M2, [20] = WEFT_F8E5M2FNUZ, [21] = WEFT_U4,   [22] = WEFT_I4,       [23] = WEFT_F4E2M1,
    [24] = WEFT_F8E8M0, [25] = WEFT_U2,         [26] = WEFT_I2,
};

weft_status_t weft_onnx_dtype(int64_t code, weft_dtype_t *out_dtype) {
  static const char *const unsupported[] = {[8] = "string", [14] = "complex64", [15] = "complex128"};
  WEFT_REQUIRE(code > 0 && code < (int64_t)WEFT_COUNT(data_types), WEFT_ERROR_UNSUPPORTED,
               "element type %" PRId64 " is unknown", code);
  *out_dtype = data_types[code];
  WEFT_REQUIRE(*out_dtype, WEFT_ERROR_UNSUPPORTED, "element type %s is not supported", unsupported[code]);
  return WEFT_OK;
}

weft_status_t weft_onnx_type(int64_t code, size_t rank, weft_type_t *out_type) {
  WEFT_REQUIRE(rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "it has %zu dimensions, and the limit is %d", rank,
               WEFT_MAX_RANK);
  *out_type = (weft_type_t){.rank = (int32_t)rank};
  return weft_onnx_dtype(code, &out_type->dtype);
}

// Elements that may be wider than their type: a 16-bit float's bits take a whole int32, for one. Elements that
// share a byte count as one.
typedef struct elements {
  void *data;
  size_t bytes, stride;
} elements_t;

#define ELEMENTS_OF(message, field) \
  ((elements_t){(message)->field, (message)->n_##field * sizeof *(message)->field, sizeof *(message)->field})

static elements_t inline_elements(const weft_onnx_tensor_t *message, weft_dtype_t dtype) {
  if (message->raw_data.len) return (elements_t){message->raw_data.data, message->raw_data.len, weft_dtype_size(dtype)};
  switch (dtype) {
    case WEFT_F32: return ELEMENTS_OF(message, float_data);
    case WEFT_F64: return ELEMENTS_OF(message, double_data);
    case WEFT_I64: return ELEMENTS_OF(message, int64_data);
    case WEFT_U32:
    case WEFT_U64: return ELEMENTS_OF(message, uint64_data);
    default: return ELEMENTS_OF(message, int32_data);
  }
}

// Copies each element's low bytes, and makes every boolean 0 or 1.
static void *narrow(weft_onnx_reader_t *reader, elements_t elements, const weft_type_t *type) {
  uint8_t *data = weft_onnx_allocate(reader, weft_type_bytes(type));
  size_t size = weft_dtype_size(type->dtype);
  for (size_t i = 0; data && i < elements.bytes / elements.stride; i++) {
    uint64_t bits = 0;
    memcpy(&bits, (const uint8_t *)elements.data + i * elements.stride, elements.stride);
    if (type->dtype == WEFT_BOOL) bits = bits != 0;
    memcpy(data + i * size, &bits, size);
  }
  return data;
}

static weft_status_t read_type(const weft_onnx_tensor_t *message, weft_type_t *out_type) {
  WEFT_TRY(weft_onnx_type(message->data_type, message->n_dims, out_type));
  for (size_t axis = 0; axis < message->n_dims; axis++) {
    out_type->dims[axis] = message->dims[axis];
    WEFT_REQUIRE(message->dims[axis] >= 0, WEFT_ERROR_FORMAT, "dimension %zu is negative", axis);
  }
  WEFT_REQUIRE(weft_type_count(out_type) >= 0, WEFT_ERROR_FORMAT, "%s has too many elements",
               weft_type_label(NULL, out_type).text);
  return WEFT_OK;
}

weft_status_t weft_onnx_contents(weft_onnx_reader_t *reader, const weft_onnx_tensor_t *message,
                                 weft_onnx_contents_t *out_contents) {
  *out_contents = (weft_onnx_contents_t){0};
  weft_tensor_t *tensor = &out_contents->tensor;
  WEFT_TRY(read_type(message, &tensor->type));
  size_t size = weft_dtype_size(tensor->type.dtype);
  size_t count = weft_type_bytes(&tensor->type) / size;
  elements_t elements = inline_elements(message, tensor->type.dtype);
  if (message->is_external) {
    WEFT_TRY(weft_onnx_find_external(reader, message, out_contents));
    elements = (elements_t){tensor->data, count * size, size};
  }
  WEFT_REQUIRE(elements.bytes == count * elements.stride, WEFT_ERROR_FORMAT,
               "%s needs %zu bytes of data, and the file has %zu", weft_type_label(NULL, &tensor->type).text,
               count * elements.stride, elements.bytes);
  bool usable = count && elements.stride == size && tensor->type.dtype != WEFT_BOOL;
  WEFT_CHECK_MEMORY(tensor->data = usable ? elements.data : narrow(reader, elements, &tensor->type));
  out_contents->blob = weft_onnx_blob_at(reader, tensor->data);
  return WEFT_OK;
}

static weft_status_t copy_tensor(weft_onnx_reader_t *reader, weft_text_t *name, weft_tensor_t *out_tensor) {
  weft_bytes_t file = reader->source->bytes;
  ProtobufCMessage *unpacked;
  WEFT_TRY(weft_onnx_unpack(reader, &weft_onnx__tensor__descriptor, file, &unpacked));
  const weft_onnx_tensor_t *message = (const weft_onnx_tensor_t *)unpacked;
  if (!message || !message->has_data_type) {
    return weft_refuse_file(file, "this is neither a .npy file nor an ONNX tensor");
  }
  weft_onnx_contents_t contents;
  WEFT_TRY(weft_onnx_contents(reader, message, &contents));
  size_t bytes = weft_type_bytes(&contents.tensor.type);
  void *data = weft_allocate(NULL, bytes, 1);
  WEFT_CHECK_MEMORY(data);
  *out_tensor = (weft_tensor_t){contents.tensor.type, memcpy(data, contents.tensor.data, bytes)};
  if (name) weft_text_append_string(name, message->name);
  return WEFT_OK;
}

weft_status_t weft_onnx_read_tensor(const weft_source_t *source, weft_text_t *name, weft_tensor_t *out_tensor) {
  weft_onnx_reader_t reader;
  weft_onnx_reader_start(source, &reader);
  weft_status_t status = copy_tensor(&reader, name, out_tensor);
  weft_onnx_reader_end(&reader);
  return status;
}
