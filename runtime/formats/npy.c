// Reading and writing .npy: a magic string, a version, a Python dictionary as text, then the elements.
#include "runtime/formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "runtime/base/atomic_file.h"
#include "runtime/base/memory.h"

enum { MAGIC_BYTES = sizeof WEFT_NPY_MAGIC - 1, VERSION_BYTES = 2, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [WEFT_F16] = "f2", [WEFT_F32] = "f4", [WEFT_F64] = "f8", [WEFT_I8] = "i1",  [WEFT_I16] = "i2", [WEFT_I32] = "i4",
    [WEFT_I64] = "i8", [WEFT_U8] = "u1",  [WEFT_U16] = "u2", [WEFT_U32] = "u4", [WEFT_U64] = "u8", [WEFT_BOOL] = "b1",
};

typedef struct layout {
  weft_type_t type;
  bool big_endian;
  bool fortran_order;
} layout_t;

// The header

static weft_status_t damaged_header(void) {
  return weft_fail(WEFT_ERROR_FORMAT, "the .npy header is damaged");
}

static void advance(weft_bytes_t *text, size_t count) {
  text->data += count;
  text->size -= count;
}

// Skips spaces, then `token` if that comes next.
static bool take(weft_bytes_t *text, const char *token) {
  while (text->size && isspace(*text->data)) advance(text, 1);
  size_t length = strlen(token);
  if (text->size < length || memcmp(text->data, token, length) != 0) return false;
  advance(text, length);
  return true;
}

static bool take_string(weft_bytes_t *text, weft_bytes_t *out_string) {
  if (!take(text, "'") && !take(text, "\"")) return false;
  const uint8_t *end = memchr(text->data, text->data[-1], text->size);
  if (!end) return false;
  *out_string = (weft_bytes_t){text->data, (size_t)(end - text->data)};
  advance(text, out_string->size + 1);
  return true;
}

static bool spells(weft_bytes_t text, const char *word) {
  return word && take(&text, word) && !text.size;
}

static weft_status_t parse_dtype(weft_bytes_t *text, layout_t *layout) {
  WEFT_REQUIRE(!take(text, "["), WEFT_ERROR_UNSUPPORTED, "the array holds records, and numbers are needed");
  weft_bytes_t name;
  if (!take_string(text, &name)) return damaged_header();
  WEFT_REQUIRE(!spells(name, "|O"), WEFT_ERROR_UNSUPPORTED,
               "the array holds Python objects ('|O'), as a ragged list does, and numbers are needed");
  weft_bytes_t code = name;
  layout->big_endian = take(&code, ">");
  if (code.size && strchr("<|=", *code.data)) advance(&code, 1);
  for (size_t dtype = 0; dtype < WEFT_COUNT(type_codes); dtype++) {
    if (!spells(code, type_codes[dtype])) continue;
    layout->type.dtype = (weft_dtype_t)dtype;
    return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_UNSUPPORTED, "the array's type is '%.*s', and floats, integers or booleans are needed",
                   (int)WEFT_MIN(name.size, 32), (const char *)name.data);
}

static weft_status_t parse_shape(weft_bytes_t *text, weft_type_t *type) {
  if (!take(text, "(")) return damaged_header();
  for (type->rank = 0; !take(text, ")"); type->rank++) {
    if (!text->size || !isdigit(*text->data)) return damaged_header();
    WEFT_REQUIRE(type->rank < WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "the array has more than %d dimensions",
                 WEFT_MAX_RANK);
    int64_t dim = 0;
    for (; text->size && isdigit(*text->data); advance(text, 1)) {
      if (dim >= INT64_MAX / 10) return damaged_header();
      dim = dim * 10 + (*text->data - '0');
    }
    type->dims[type->rank] = dim;
    take(text, "L");  // Python 2 marked long integers.
    take(text, ",");
  }
  return WEFT_OK;
}

static weft_status_t parse_entry(weft_bytes_t *text, layout_t *layout) {
  weft_bytes_t key;
  if (!take_string(text, &key) || !take(text, ":")) return damaged_header();
  if (spells(key, "descr")) return parse_dtype(text, layout);
  if (spells(key, "shape")) return parse_shape(text, &layout->type);
  if (!spells(key, "fortran_order")) return damaged_header();
  layout->fortran_order = take(text, "True");
  return layout->fortran_order || take(text, "False") ? WEFT_OK : damaged_header();
}

static weft_status_t parse_dictionary(weft_bytes_t text, layout_t *out_layout) {
  *out_layout = (layout_t){.type.rank = WEFT_RANK_UNKNOWN};
  if (!take(&text, "{")) return damaged_header();
  while (!take(&text, "}")) {
    WEFT_TRY(parse_entry(&text, out_layout));
    take(&text, ",");
  }
  // Anything but padding here means that the header's length is wrong, and with it the start of the data.
  bool whole = out_layout->type.dtype && out_layout->type.rank != WEFT_RANK_UNKNOWN && spells(text, "");
  return whole ? WEFT_OK : damaged_header();
}

// Leaves `file` at the first element.
static weft_status_t parse_header(weft_bytes_t *file, layout_t *out_layout) {
  if (file->size < MAGIC_BYTES + VERSION_BYTES + sizeof(uint32_t)) return damaged_header();
  int version = file->data[MAGIC_BYTES];
  WEFT_REQUIRE(version >= 1 && version <= 3, WEFT_ERROR_UNSUPPORTED,
               "this is .npy version %d, and weft reads versions 1 to 3", version);
  advance(file, MAGIC_BYTES + VERSION_BYTES);
  uint32_t length = 0;
  size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  memcpy(&length, file->data, length_bytes);
  advance(file, length_bytes);
  if (length > file->size) return damaged_header();
  weft_bytes_t dictionary = {file->data, length};
  advance(file, length);
  return parse_dictionary(dictionary, out_layout);
}

// The elements

// Where the element with a row-major index lies in Fortran order.
static size_t fortran_index(const weft_type_t *type, size_t index) {
  size_t result = 0;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    size_t dim = (size_t)type->dims[axis];
    result = result * dim + index % dim;
    index /= dim;
  }
  return result;
}

static void copy_elements(const layout_t *layout, const uint8_t *from, uint8_t *to) {
  size_t size = weft_dtype_size(layout->type.dtype);
  size_t count = (size_t)weft_type_count(&layout->type);
  if (!layout->fortran_order && !layout->big_endian) {
    memcpy(to, from, count * size);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    const uint8_t *element = from + size * (layout->fortran_order ? fortran_index(&layout->type, i) : i);
    for (size_t byte = 0; byte < size; byte++) *to++ = element[layout->big_endian ? size - 1 - byte : byte];
  }
}

bool weft_npy_matches(weft_bytes_t file) {
  return file.size >= MAGIC_BYTES && memcmp(file.data, WEFT_NPY_MAGIC, MAGIC_BYTES) == 0;
}

weft_status_t weft_npy_read(weft_bytes_t file, weft_tensor_t *out_tensor) {
  layout_t layout;
  WEFT_TRY(parse_header(&file, &layout));
  const weft_type_t *type = &layout.type;
  WEFT_REQUIRE(weft_type_count(type) >= 0, WEFT_ERROR_FORMAT, "%s has too many elements",
               weft_type_label(NULL, type).text);
  size_t bytes = weft_type_bytes(type);
  WEFT_REQUIRE(bytes == file.size, WEFT_ERROR_FORMAT, "%s needs %zu bytes of data, and the file has %zu",
               weft_type_label(NULL, type).text, bytes, file.size);
  uint8_t *data = weft_allocate(NULL, bytes, 1);
  WEFT_CHECK_MEMORY(data);
  copy_elements(&layout, file.data, data);
  for (size_t i = 0; type->dtype == WEFT_BOOL && i < bytes; i++) data[i] = data[i] != 0;
  *out_tensor = (weft_tensor_t){*type, data};
  return WEFT_OK;
}

// Writing

// Bytes go to the writer or to the memory, if there is either, and are counted.
typedef struct sink {
  weft_writer_t *writer;
  uint8_t *memory;
  size_t bytes;
} sink_t;

static void put(sink_t *sink, const void *bytes, size_t count) {
  if (sink->writer) weft_writer_write(sink->writer, bytes, count);
  if (sink->memory && count) memcpy(sink->memory + sink->bytes, bytes, count);
  sink->bytes += count;
}

static void write_header(sink_t *sink, weft_dtype_t dtype, const weft_type_t *shape) {
  enum { PREFIX_BYTES = MAGIC_BYTES + VERSION_BYTES + sizeof(uint16_t) };
  char text[8 * HEADER_ALIGNMENT];  // The longest shape takes less than half of this.
  int used = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      weft_dtype_size(dtype) == 1 ? '|' : '<', type_codes[dtype]);
  for (int axis = 0; axis < shape->rank; axis++) {
    used += snprintf(text + used, sizeof text - used, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
  }
  used += snprintf(text + used, sizeof text - used, "%s), }", shape->rank == 1 ? "," : "");
  uint16_t length = (uint16_t)(weft_align(PREFIX_BYTES + used + 1, HEADER_ALIGNMENT) - PREFIX_BYTES);
  memset(text + used, ' ', length - used);
  text[length - 1] = '\n';
  put(sink, WEFT_NPY_MAGIC "\1\0", MAGIC_BYTES + VERSION_BYTES);
  put(sink, &length, sizeof length);
  put(sink, text, length);
}

static void write_array(sink_t *sink, const weft_tensor_t *tensor) {
  if (tensor->type.dtype == WEFT_BF16 || weft_dtype_is_coded(tensor->type.dtype)) {
    write_header(sink, WEFT_F32, &tensor->type);
    for (int64_t i = 0, count = weft_type_count(&tensor->type); i < count; i++) {
      float element = (float)weft_tensor_get(tensor, i);
      put(sink, &element, sizeof element);
    }
  } else {
    write_header(sink, tensor->type.dtype, &tensor->type);
    put(sink, tensor->data, weft_type_bytes(&tensor->type));
  }
}

weft_status_t weft_npy_write(const char *path, const weft_tensor_t *tensor) {
  weft_writer_t writer;
  WEFT_TRY(weft_writer_open(path, &writer));
  write_array(&(sink_t){.writer = &writer}, tensor);
  return weft_writer_close(&writer, WEFT_OK);
}

size_t weft_npy_encode(const weft_tensor_t *tensor, void *out_data) {
  sink_t sink = {.memory = out_data};
  write_array(&sink, tensor);
  return sink.bytes;
}
