// The shape rules and the reference of the ops that read a matrix in blocks.
#include "ops/blocks/blocks.h"

#include <inttypes.h>

#include "runtime/ir/build/build.h"

#define FORMAT_ATTRIBUTES "bits:int block_size:int depth:int rounds_inputs:int"
#define INTERNAL_ATTRIBUTES FORMAT_ATTRIBUTES " interleaved_rows:int"

static weft_status_t check_format(const weft_ir_node_t *node) {
  int64_t bits = weft_attribute_int(node->attributes, "bits", 4);
  WEFT_REQUIRE(bits == 2 || bits == 4 || bits == 8, WEFT_ERROR_UNSUPPORTED, "codes have 2, 4 or 8 bits, not %" PRId64,
               bits);
  static const char *const sizes[] = {"depth", "block_size"};
  for (size_t i = 0; i < WEFT_COUNT(sizes); i++) {
    int64_t size = weft_attribute_int(node->attributes, sizes[i], 0);
    WEFT_EXPECT(size > 0 && size <= WEFT_MAX_COUNT, "needs a positive \"%s\" of at most 2^48, not %" PRId64, sizes[i],
                size);
  }
  return WEFT_OK;
}

static bool is_scale_type(weft_dtype_t dtype) {
  return weft_dtype_widened(dtype) == WEFT_F32;
}

static weft_status_t check_part(const weft_ir_node_t *node, uint32_t part, const weft_blocks_t *blocks) {
  static const char *const names[] = {"codes", "scales", "zero points"};
  static const char *const dtypes[] = {"u8", "f32, f16 or bf16", "u8, f32, f16 or bf16"};
  const weft_type_t *type = &weft_blocks_part(node, part)->type;
  bool is_packed = type->dtype == WEFT_U8;
  WEFT_EXPECT(is_packed ? part != WEFT_BLOCKS_SCALES : part != WEFT_BLOCKS_CODES && is_scale_type(type->dtype),
              "the %s are %s, not %s", names[part], WEFT_SHOW(node->graph, type), dtypes[part]);
  int64_t count = part == WEFT_BLOCKS_CODES ? blocks->depth : weft_blocks_count(blocks);
  int64_t width = is_packed ? weft_packed_bytes(count, blocks->bits) : count;
  bool may_be_wider = part == WEFT_BLOCKS_CODES || blocks->is_interleaved;
  bool fits = type->rank == 2 && (blocks->is_interleaved || weft_dims_agree(type->dims[0], blocks->rows)) &&
              (weft_dims_agree(type->dims[1], width) || (may_be_wider && type->dims[1] > width));
  WEFT_EXPECT(fits, "the %s are %s, but each row of the matrix needs a row of %s%" PRId64, names[part],
              WEFT_SHOW(node->graph, type), may_be_wider ? "at least " : "", width);
  return WEFT_OK;
}

static weft_status_t check_parts(const weft_ir_node_t *node, weft_blocks_t *out_blocks) {
  WEFT_EXPECT(weft_blocks_part(node, WEFT_BLOCKS_SCALES), "needs scales");
  *out_blocks = weft_blocks_of(node);
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++) {
    if (weft_blocks_part(node, part)) WEFT_TRY(check_part(node, part, out_blocks));
  }
  return WEFT_OK;
}

static weft_status_t unpack_infer(const weft_ir_node_t *node) {
  weft_blocks_t blocks;
  WEFT_TRY(check_parts(node, &blocks));
  *weft_output_type(node) = WEFT_TYPE(node->inputs[WEFT_BLOCKS_SCALES]->type.dtype, blocks.rows, blocks.depth);
  return WEFT_OK;
}

static weft_status_t gather_infer(const weft_ir_node_t *node) {
  WEFT_TRY(unpack_infer(node));
  weft_type_t *type = weft_output_type(node);
  type->dtype = (weft_dtype_t)weft_attribute_int(node->attributes, "to", type->dtype);
  const weft_ir_value_t *indices = weft_input(node, WEFT_BLOCKS_INDICES);
  if (!indices) return WEFT_OK;
  WEFT_EXPECT(indices->type.rank < WEFT_MAX_RANK, "the indices have too many dimensions");
  int64_t depth = type->dims[1];
  memcpy(type->dims, indices->type.dims, sizeof type->dims);
  type->rank = indices->type.rank + 1;
  type->dims[indices->type.rank] = depth;
  return WEFT_OK;
}

static weft_number_t element_of(const weft_blocks_t *blocks, const weft_array_t *part, int64_t row, int64_t index) {
  const weft_layout_t *layout = &part->layout;
  int64_t size = (int64_t)weft_dtype_size(layout->type.dtype);
  return weft_array_at(part, blocks->is_interleaved ? weft_interleaved_offset(layout->type.dims[1], size, row, index)
                                                    : row * layout->strides[0] + index * layout->strides[1]);
}

static double number_of(const weft_blocks_t *blocks, const weft_array_t *part, int64_t row, int64_t index) {
  if (part->layout.type.dtype != WEFT_U8) return element_of(blocks, part, row, index).real;
  int64_t bit = index * blocks->bits;
  return (double)(element_of(blocks, part, row, bit / 8).natural >> bit % 8 & (WEFT_BIT(blocks->bits) - 1));
}

static void unpack_row(const weft_ir_node_t *node, const weft_array_t *parts, int64_t row, const weft_array_t *output,
                       int64_t offset) {
  weft_blocks_t blocks = weft_blocks_of(node);
  int64_t stride = output->layout.strides[output->layout.type.rank - 1];
  for (int64_t block = 0, k = 0; k < blocks.depth; block++) {
    double scale = number_of(&blocks, &parts[WEFT_BLOCKS_SCALES], row, block);
    double zero = weft_input(node, WEFT_BLOCKS_ZEROS) ? number_of(&blocks, &parts[WEFT_BLOCKS_ZEROS], row, block)
                                                      : WEFT_BIT(blocks.bits - 1);
    for (int64_t end = WEFT_MIN(k + blocks.block_size, blocks.depth); k < end; k++) {
      weft_number_t value = {.real = (number_of(&blocks, &parts[WEFT_BLOCKS_CODES], row, k) - zero) * scale};
      weft_array_store(output, offset + k * stride, 0, 1, &value);
    }
  }
}

static weft_status_t gather_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  const weft_array_t *indices = weft_input(node, WEFT_BLOCKS_INDICES) ? &inputs[WEFT_BLOCKS_INDICES] : NULL;
  const weft_layout_t *output = &outputs->layout;
  int64_t rows = weft_blocks_of(node).rows;
  weft_loop_t loop = {.count = 2};
  for (int32_t axis = 0; axis + 1 < output->type.rank; axis++) {
    weft_loop_add_axis(&loop, output->type.dims[axis],
                       (int64_t[]){output->strides[axis], indices ? indices->layout.strides[axis] : 1});
  }
  for (int64_t position = 0, at[2]; position < weft_loop_size(&loop); position++) {
    weft_loop_locate(&loop, position, at);
    int64_t row = indices ? weft_array_at(indices, at[1]).integer : at[1];
    WEFT_REQUIRE(row >= -rows && row < rows, WEFT_ERROR_FAULT,
                 "index %" PRId64 " is out of range for an axis of size %" PRId64, row, rows);
    unpack_row(node, inputs, row < 0 ? row + rows : row, outputs, at[0]);
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_unpack_blocks = {
    .name = "unpack_blocks",
    .traits = WEFT_OP_NO_GRADIENT,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = FORMAT_ATTRIBUTES,
    .check = check_format,
    .infer = unpack_infer,
    .reference = gather_reference,
};

const weft_op_def_t weft_op_gather_blocks = {
    .name = "gather_blocks",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH | WEFT_OP_MOVES,
    .required_inputs = 2,
    .optional_inputs = 3,
    .attributes = INTERNAL_ATTRIBUTES " to:int",
    .check = check_format,
    .infer = gather_infer,
    .reference = gather_reference,
};

static weft_status_t product_infer(const weft_ir_node_t *node) {
  weft_blocks_t blocks;
  WEFT_TRY(check_parts(node, &blocks));
  weft_type_t *type = weft_output_type(node);
  *type = node->inputs[0]->type;
  WEFT_EXPECT(type->rank >= 2 && is_scale_type(type->dtype) && weft_dim_from_end(type, 1) == blocks.depth,
              "%s is not rows of %" PRId64 " floats", WEFT_SHOW_INPUT(node, 0), blocks.depth);
  type->dims[type->rank - 1] = blocks.rows;
  WEFT_TRY(weft_epilogue_check(node, type->rank - 1));
  if (weft_epilogue_is_gated(node)) type->dims[type->rank - 1] /= 2;
  return WEFT_OK;
}

// The matrix waits for the other factor. Otherwise a launch would start by unpacking every layer, and hold them all.
static weft_status_t product_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_ir_value_t *x = node->inputs[0];
  const weft_attribute_t *format = weft_attributes_merge(
      &graph->pool, weft_attributes_without(&graph->pool, node->attributes, WEFT_EPILOGUE_ATTRIBUTES " gated:int"),
      WEFT_ATTRIBUTES(WEFT_INT("to", x->type.dtype)));
  const weft_attribute_t *epilogue = weft_attributes_without(&graph->pool, node->attributes, INTERNAL_ATTRIBUTES);
  WEFT_CHECK_MEMORY(!graph->pool.failed);
  weft_ir_value_t *matrix =
      WEFT_BUILD_WITH(graph, gather_blocks, format, weft_blocks_part(node, WEFT_BLOCKS_CODES),
                      weft_blocks_part(node, WEFT_BLOCKS_SCALES), weft_blocks_part(node, WEFT_BLOCKS_ZEROS), NULL, x);
  *out_values = WEFT_BUILD_WITH(graph, product, epilogue, x, weft_build_swap_axes(graph, matrix, 0, 1),
                                weft_input(node, WEFT_INPUT_BIAS), weft_input(node, WEFT_INPUT_RESIDUAL));
  return WEFT_OK;
}

static double product_work(const weft_ir_node_t *node) {
  return 2 * (double)weft_type_count(&node->inputs[0]->type) * (double)weft_blocks_of(node).rows;
}

const weft_op_def_t weft_op_block_product = {
    .name = "block_product",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH,
    .required_inputs = 2,
    .optional_inputs = 4,
    .attributes = INTERNAL_ATTRIBUTES " " WEFT_EPILOGUE_ATTRIBUTES " gated:int",
    .check = check_format,
    .infer = product_infer,
    .expand = product_expand,
    .work = product_work,
};
