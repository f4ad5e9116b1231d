// One ONNX file while it is read: its unpacked messages, and the tensors in and beside it.
#pragma once

#include "onnx.pb-c.h"
#include "runtime/base/table.h"
#include "runtime/formats/source.h"

typedef WeftOnnx__Attribute weft_onnx_attribute_t;
typedef WeftOnnx__Graph weft_onnx_graph_t;
typedef WeftOnnx__Model weft_onnx_model_t;
typedef WeftOnnx__Node weft_onnx_node_t;
typedef WeftOnnx__Tensor weft_onnx_tensor_t;
typedef WeftOnnx__ValueInfo weft_onnx_value_info_t;

#define WEFT_ONNX_KIND(kind) WEFT_ONNX__ATTRIBUTE__KIND__##kind

// Must not move once started. All that it hands out lasts until weft_onnx_reader_end().
typedef struct weft_onnx_reader {
  const weft_source_t *source;
  weft_pool_t pool;
  const char *producer;            // The program that wrote the model.
  size_t allowance;                // What unpacking may still allocate.
  size_t external_allowance;       // What tensors may still take from external files.
  weft_status_t unpack_status;     // Why an allocation was refused.
  WEFT_LIST(weft_blob_t *) blobs;  // The reader holds one reference to each.
  weft_table_t blobs_by_address;   // The large allocations.
  weft_table_t files_by_location;  // The external data.
  weft_table_t files_by_identity;  // The same by device and inode, as one file has many spellings.
  weft_table_t copies_by_range;    // Tied weights share one.
  weft_table_t large_sizes;        // Of what protobuf-c has allocated. A small allocation has its size before it.
} weft_onnx_reader_t;

// reader.c

void weft_onnx_reader_start(const weft_source_t *source, weft_onnx_reader_t *out_reader);
void weft_onnx_reader_end(weft_onnx_reader_t *reader);

// Succeeds with a NULL message if the bytes are not one.
weft_status_t weft_onnx_unpack(weft_onnx_reader_t *reader, const ProtobufCMessageDescriptor *descriptor,
                               weft_bytes_t bytes, ProtobufCMessage **out_message);

// Large allocations are blobs of their own, so that a weight can outlive the reader. NULL when out of memory.
void *weft_onnx_allocate(weft_onnx_reader_t *reader, size_t bytes);

// The blob that starts at `data`, or NULL.
weft_blob_t *weft_onnx_blob_at(const weft_onnx_reader_t *reader, const void *data);

// Takes over a reference, on failure too.
weft_status_t weft_onnx_hold(weft_onnx_reader_t *reader, weft_blob_t *blob);

// tensor.c

typedef struct weft_onnx_contents {
  weft_tensor_t tensor;
  weft_blob_t *blob;  // What the data lies in, if that can outlive the reader.
} weft_onnx_contents_t;

// Translates TensorProto.DataType.
weft_status_t weft_onnx_dtype(int64_t code, weft_dtype_t *out_dtype);

// Starts a type whose dimensions the caller fills in.
weft_status_t weft_onnx_type(int64_t code, size_t rank, weft_type_t *out_type);

weft_status_t weft_onnx_contents(weft_onnx_reader_t *reader, const weft_onnx_tensor_t *message,
                                 weft_onnx_contents_t *out_contents);

// external.c

// Reads the data of a tensor, whose type `contents` already has, from a file beside the model.
weft_status_t weft_onnx_find_external(weft_onnx_reader_t *reader, const weft_onnx_tensor_t *message,
                                      weft_onnx_contents_t *contents);
