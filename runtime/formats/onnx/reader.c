// Unpacking messages within a memory allowance. protobuf-c copies each tensor out of the file once; that copy becomes
// the weight, and the file's pages are evicted behind it, so the peak stays near the file's size.
#include "runtime/formats/onnx/reader.h"

#include <limits.h>

#include "runtime/base/text.h"

enum {
  LARGE_BYTES = 1 << 14,
  SWEPT_BYTES = 1 << 24,
  // Two bytes of a file can claim a struct of hundreds. A graph of nothing but terse nodes grows about 15-fold.
  ALLOWED_GROWTH = 32,
  BASE_ALLOWANCE = 1 << 24,
};

void weft_onnx_reader_start(const weft_source_t *source, weft_onnx_reader_t *out_reader) {
  *out_reader = (weft_onnx_reader_t){
      .source = source,
      .pool = {.context = source->options.context},
      .allowance = BASE_ALLOWANCE + ALLOWED_GROWTH * source->bytes.size,
      .external_allowance = BASE_ALLOWANCE,
      .blobs_by_address = {.pool = &out_reader->pool},
      .files_by_location = {.pool = &out_reader->pool},
      .files_by_identity = {.pool = &out_reader->pool},
      .copies_by_range = {.pool = &out_reader->pool},
      .large_sizes = {.pool = &out_reader->pool},
  };
}

void weft_onnx_reader_end(weft_onnx_reader_t *reader) {
  for (size_t i = 0; i < reader->blobs.count; i++) weft_blob_release(reader->blobs.items[i]);
  weft_pool_clear(&reader->pool);
}

weft_status_t weft_onnx_hold(weft_onnx_reader_t *reader, weft_blob_t *blob) {
  if (WEFT_PUSH(&reader->pool, reader->blobs, blob)) return WEFT_OK;
  weft_blob_release(blob);
  return WEFT_ERROR_MEMORY;
}

void *weft_onnx_allocate(weft_onnx_reader_t *reader, size_t bytes) {
  if (bytes < LARGE_BYTES) return weft_pool_allocate(&reader->pool, bytes, 1);
  weft_blob_t *blob = weft_blob_create(reader->pool.context, bytes);
  if (!blob || weft_onnx_hold(reader, blob) != WEFT_OK) return NULL;
  void *data = blob->data;
  return weft_table_put(&reader->blobs_by_address, (const void *)&data, sizeof data, blob) ? data : NULL;
}

weft_blob_t *weft_onnx_blob_at(const weft_onnx_reader_t *reader, const void *data) {
  return weft_table_get(&reader->blobs_by_address, (const void *)&data, sizeof data);
}

static void *allocate_with_size(weft_onnx_reader_t *reader, size_t bytes) {
  if (bytes < LARGE_BYTES) {
    size_t *size = weft_pool_allocate(&reader->pool, sizeof *size + bytes, 1);
    if (size) *size = bytes;
    return size ? size + 1 : NULL;
  }
  void *memory = weft_onnx_allocate(reader, bytes);
  size_t *size = memory ? weft_pool_copy(&reader->pool, &bytes, 1, sizeof bytes) : NULL;
  return size && weft_table_put_pointer(&reader->large_sizes, memory, size) ? memory : NULL;
}

static void *allocate_for_protobuf(void *user, size_t bytes) {
  weft_onnx_reader_t *reader = user;
  if (bytes > reader->allowance) {
    reader->unpack_status =
        weft_fail(WEFT_ERROR_FORMAT, "the file is damaged: it would unpack to over %d times its size", ALLOWED_GROWTH);
    return NULL;
  }
  reader->allowance -= bytes;
  void *memory = allocate_with_size(reader, bytes);
  if (!memory) reader->unpack_status = WEFT_ERROR_MEMORY;
  return memory;
}

static void free_with_reader(void *user, void *memory) {
  (void)user;
  (void)memory;
}

// A zero byte would end a name early, and so make two names one. It becomes U+2400, the symbol for it.
static weft_status_t mend_text(weft_onnx_reader_t *reader, char **text) {
  const size_t *large = weft_table_get_pointer(&reader->large_sizes, *text);
  const char *end = *text + (large ? *large : ((const size_t *)*text)[-1]) - 1;
  if (*text + strlen(*text) == end) return WEFT_OK;
  weft_text_t mended = {.pool = &reader->pool};
  for (const char *part = *text; part <= end; part += strlen(part) + 1)
    weft_text_append(&mended, "%s%s", part > *text ? "\xe2\x90\x80" : "", part);
  *text = mended.data;
  return reader->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

static weft_status_t mend_texts(weft_onnx_reader_t *reader, ProtobufCMessage *message) {
  const ProtobufCMessageDescriptor *descriptor = message->descriptor;
  for (const ProtobufCFieldDescriptor *field = descriptor->fields; field < descriptor->fields + descriptor->n_fields;
       field++) {
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE) continue;
    void **items = (void **)((char *)message + field->offset);
    size_t count = *items && *items != field->default_value;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
      count = *(size_t *)((char *)message + field->quantifier_offset);
      items = *items;
    }
    for (size_t i = 0; items && i < count && items[i]; i++)
      WEFT_TRY(field->type == PROTOBUF_C_TYPE_STRING ? mend_text(reader, (char **)&items[i])
                                                     : mend_texts(reader, items[i]));
  }
  return WEFT_OK;
}

weft_status_t weft_onnx_unpack(weft_onnx_reader_t *reader, const ProtobufCMessageDescriptor *descriptor,
                               weft_bytes_t bytes, ProtobufCMessage **out_message) {
  ProtobufCAllocator allocator = {allocate_for_protobuf, free_with_reader, reader};
  weft_sweeper_t sweeper;
  weft_sweeper_start(bytes.size >= SWEPT_BYTES ? reader->source->file : NULL, &sweeper);
  // No protobuf message reaches 2 GiB.
  *out_message =
      bytes.size > INT_MAX ? NULL : protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
  weft_sweeper_stop(&sweeper);
  return *out_message ? mend_texts(reader, *out_message) : reader->unpack_status;
}
