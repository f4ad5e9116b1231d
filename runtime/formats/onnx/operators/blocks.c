// ONNX Runtime's operators on weights that are quantised in blocks, as float operators on `unpack_blocks`.
#include <inttypes.h>

#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/blocks.h"

static weft_value_t reshaped(weft_onnx_call_t *call, weft_value_t x, const int64_t *dims, size_t rank) {
  return WEFT_ONNX_APPLY(call, "reshape", x, weft_integers(call->graph, dims, rank));
}

// Files give the parts in several shapes, all of which hold the matrix's rows in order.
static weft_value_t unpacked(weft_onnx_call_t *call, const size_t *inputs, const weft_blocks_t *blocks) {
  weft_value_t parts[WEFT_BLOCKS_PARTS];
  for (size_t i = 0; i < WEFT_BLOCKS_PARTS; i++) {
    parts[i] = weft_onnx_input(call, inputs[i]);
    if (parts[i]) parts[i] = reshaped(call, parts[i], (int64_t[]){blocks->rows, -1}, 2);
  }
  weft_graph_name_next(call->graph, weft_onnx_node_name(call->node));
  return weft_edit_apply(
      call->graph, "unpack_blocks",
      WEFT_ATTRIBUTES(WEFT_INT("bits", blocks->bits), WEFT_INT("block_size", blocks->block_size),
                      WEFT_INT("depth", blocks->depth), WEFT_INT("rounds_inputs", blocks->rounds_inputs)),
      parts, WEFT_BLOCKS_PARTS);
}

static weft_status_t matmul_nbits(weft_onnx_call_t *call) {
  enum { X, CODES, SCALES, ZEROS, GROUP_INDICES, BIAS };
  enum { INT8_ACCURACY = 4 };
  WEFT_REQUIRE(!weft_onnx_input(call, GROUP_INDICES), WEFT_ERROR_UNSUPPORTED,
               "its input g_idx is not supported: quantise the model without reordering its channels");
  WEFT_REQUIRE(!weft_onnx_integer(call, "weight_prepacked", 0), WEFT_ERROR_UNSUPPORTED,
               "its weight is packed for ONNX Runtime's own GPU kernels: export it with weight_prepacked=0");
  weft_blocks_t blocks = {.rows = weft_onnx_integer(call, "N", 0),
                          .depth = weft_onnx_integer(call, "K", 0),
                          .bits = weft_onnx_integer(call, "bits", 4),
                          .block_size = weft_onnx_integer(call, "block_size", 0),
                          .rounds_inputs = weft_onnx_integer(call, "accuracy_level", 0) == INT8_ACCURACY};
  WEFT_REQUIRE(blocks.rows > 0, WEFT_ERROR_FORMAT, "needs a positive N, not %" PRId64, blocks.rows);
  call->outputs[0] =
      WEFT_ONNX_APPLY(call, "linear", weft_onnx_input(call, X),
                      unpacked(call, (size_t[]){CODES, SCALES, ZEROS}, &blocks), weft_onnx_input(call, BIAS));
  return WEFT_OK;
}

enum { TABLE, TABLE_INDICES, TABLE_SCALES, TABLE_ZEROS };

// A table of a coded type is as DequantizeLinear takes it, once its scales are broadcast.
static weft_value_t dequantized_table(weft_onnx_call_t *call, weft_type_t table, int32_t axis, int64_t block_size) {
  if (!block_size) block_size = WEFT_MAX(table.dims[axis], 1);
  if (block_size > 0 && table.dims[axis]) table.dims[axis] = (table.dims[axis] - 1) / block_size + 1;
  weft_value_t inputs[] = {weft_onnx_input(call, TABLE), weft_onnx_input(call, TABLE_SCALES),
                           weft_onnx_input(call, TABLE_ZEROS)};
  weft_type_t scales = weft_value_type(call->graph, inputs[1]);
  if (!weft_shapes_equal(&scales, &table))
    inputs[1] = WEFT_ONNX_APPLY(call, "expand", inputs[1], weft_integers(call->graph, table.dims, table.rank));
  weft_graph_name_next(call->graph, weft_onnx_node_name(call->node));
  return weft_edit_apply(call->graph, "dequantize",
                         WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_INT("block_size", block_size)), inputs,
                         WEFT_COUNT(inputs));
}

// Bytes are packed along their last axis, as those of MatMulNBits are.
static weft_value_t unpacked_table(weft_onnx_call_t *call, weft_type_t table, weft_blocks_t blocks) {
  int32_t last = table.rank - 1;
  blocks.rows = weft_shape_product(&table, 0, last);
  blocks.depth = table.dims[last] = table.dims[last] * 8 / WEFT_MAX(blocks.bits, 1);
  return reshaped(call, unpacked(call, (size_t[]){TABLE, TABLE_SCALES, TABLE_ZEROS}, &blocks), table.dims, table.rank);
}

static weft_status_t gather_block_quantized(weft_onnx_call_t *call) {
  weft_type_t table = weft_value_type(call->graph, weft_onnx_input(call, TABLE));
  WEFT_REQUIRE(weft_type_is_static(&table), WEFT_ERROR_UNSUPPORTED, "the shape of its data must be fixed");
  int32_t axis = 0;
  WEFT_TRY(weft_axis_resolve(weft_onnx_integer(call, "quantize_axis", 1), table.rank, &axis));
  weft_blocks_t blocks = {.bits = weft_onnx_integer(call, "bits", 4),
                          .block_size = weft_onnx_integer(call, "block_size", 128)};
  bool is_bytes = table.dtype == WEFT_U8;
  WEFT_REQUIRE(!is_bytes || axis == table.rank - 1, WEFT_ERROR_UNSUPPORTED,
               "u8 data must be quantised along its last axis");
  weft_value_t data =
      is_bytes ? unpacked_table(call, table, blocks) : dequantized_table(call, table, axis, blocks.block_size);
  call->outputs[0] = weft_onnx_apply(call, "gather", &WEFT_INT("axis", weft_onnx_integer(call, "gather_axis", 0)),
                                     (weft_value_t[]){data, weft_onnx_input(call, TABLE_INDICES)}, 2);
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_block_operators[] = {
    {"GatherBlockQuantized", .translate = gather_block_quantized},
    {"MatMulNBits", .translate = matmul_nbits},
    {0},
};
