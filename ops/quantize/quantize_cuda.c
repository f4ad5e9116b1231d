// Describes the kernels that decode, encode and quantise dynamically.
#include <stdio.h>

#include "capture/kernels/kernel.h"
#include "ops/quantize/lowerings_cuda.h"

#define HEADER "ops/quantize/quantize.cuh"

// The device's type that reads elements of `dtype`.
static weft_label_t reader_of(weft_dtype_t dtype) {
  weft_label_t name;
  if (weft_dtype_is_coded(dtype)) {
    weft_code_format_t format = weft_code_format(dtype);
    snprintf(name.text, sizeof name.text, "coded<%d, %d, %d, %d>", format.kind, format.bits, format.fraction_bits,
             format.bias);
  } else {
    snprintf(name.text, sizeof name.text, "plain<%s>", weft_dtype_name(dtype));
  }
  return name;
}

static bool decode_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_decoding_t decoding = weft_decoding_of(node);
  const weft_ir_value_t *scale = weft_input(node, WEFT_CODED_SCALE);
  int64_t count = weft_type_count(weft_output_type(node));
  for (uint32_t i = 0; i <= WEFT_CODED_ROWS; i++) weft_kernel_input(kernel, i);
  weft_kernel_output(kernel, 0);
  int64_t divisors[] = {decoding.length, decoding.inner, decoding.block, decoding.row_size};
  for (size_t i = 0; i < WEFT_COUNT(divisors); i++) weft_kernel_divisor(kernel, divisors[i]);
  int64_t figures[] = {decoding.outer_stride, decoding.block_stride, decoding.inner_stride, decoding.row_count, count};
  weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  weft_kernel_spread(kernel, count, 1);
  return weft_kernel_instantiate(
      kernel, HEADER, "decoding<%s, %s, %s, %s>", reader_of(node->inputs[0]->type.dtype).text,
      reader_of(scale ? scale->type.dtype : WEFT_F32).text, weft_operand_dtype(node, node->input_count),
      weft_has_short_offsets(node) ? "i32" : "i64");
}

const weft_lowering_t weft_decode_generated = {WEFT_CUDA_KERNEL(decode_kernel)};

static bool encode_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_type_t *type = weft_output_type(node);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_kernel_integer(kernel, weft_type_count(type));
  weft_kernel_integer(kernel, weft_attribute_int(node->attributes, "saturate", 1));
  weft_kernel_integer(kernel, weft_encoding_rounding(node));
  weft_kernel_spread(kernel, (int64_t)weft_type_bytes(type), 1);
  return weft_kernel_instantiate(kernel, HEADER, "encoding<%s, %s>", reader_of(node->inputs[0]->type.dtype).text,
                                 reader_of(type->dtype).text);
}

const weft_lowering_t weft_encode_generated = {WEFT_CUDA_KERNEL(encode_kernel)};

static bool dynamic_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  enum { THREADS = 256, ITEMS = 4, SHARE = THREADS * ITEMS };
  int64_t count = weft_type_count(weft_output_type(node));
  int64_t shares = WEFT_MAX((count + SHARE - 1) / SHARE, 1);
  int64_t sizes[] = {count, WEFT_MIN(shares, THREADS), (int64_t)weft_dtype_lowest(weft_output_type(node)->dtype)};
  size_t part_bytes = (size_t)sizes[1] * 2 * sizeof(float);
  weft_kernel_input(kernel, 0);
  weft_kernel_workspace(kernel, 0, part_bytes);
  weft_kernel_integers(kernel, sizes, 2);
  weft_kernel_spread(kernel, sizes[1], THREADS);
  weft_kernel_instantiate(kernel, HEADER, "ranging<%d, %d>", THREADS, ITEMS);

  kernel = weft_kernel_then(kernel);
  weft_kernel_input(kernel, 0);
  weft_kernel_workspace(kernel, 0, part_bytes);
  for (uint32_t i = 0; i < WEFT_DYNAMIC_OUTPUTS; i++) weft_kernel_output(kernel, i);
  weft_kernel_integers(kernel, sizes, WEFT_COUNT(sizes));
  weft_kernel_spread(kernel, shares, THREADS);
  return weft_kernel_instantiate(kernel, HEADER, "stepping<%d, %d>", THREADS, ITEMS);
}

const weft_lowering_t weft_dynamic_quantize_generated = {WEFT_CUDA_KERNEL(dynamic_kernel)};
