// Spells the dequantised weight of a float product as a matrix in blocks, so that the product reads its integers.
#include "runtime/ir/graph/blocks.h"
#include "runtime/passes/quantized/quantized.h"

typedef struct weight {
  const weft_ir_node_t *dequantize;
  int32_t depth_axis;  // Of its input.
  bool has_blocks;     // Otherwise one scale serves each column, or all.
} weight_t;

static bool is_stored(const weft_ir_value_t *value) {
  return !value || value->kind == WEFT_VALUE_WEIGHT || value->kind == WEFT_VALUE_LITERAL;
}

static bool match_weight(const weft_ir_node_t *product, weight_t *out_weight) {
  if (product->op != &weft_op_product) return false;
  const weft_type_t *type = &product->inputs[1]->type;
  const weft_ir_node_t *node = product->inputs[1]->producer;
  if (!node || type->rank != 2 || !weft_type_count(type) || weft_dtype_widened(type->dtype) != WEFT_F32) return false;
  int32_t depth_axis = node->op == &weft_op_transpose && weft_transpose_order(node).axes[0];
  if (node->op == &weft_op_transpose) node = node->inputs[0]->producer;
  if (!node || node->op != &weft_op_dequantize) return false;
  weft_dtype_t dtype = node->inputs[WEFT_CODED_X]->type.dtype;
  const weft_ir_value_t *scale = node->inputs[WEFT_CODED_SCALE];
  if (weft_dtype_class(dtype) == WEFT_CLASS_REAL || weft_dtype_bits(dtype) > 8 || !scale->constant ||
      weft_dtype_widened(scale->type.dtype) != WEFT_F32 || !is_stored(node->inputs[WEFT_CODED_X]) ||
      !is_stored(weft_input(node, WEFT_CODED_ZERO)))
    return false;
  bool is_single = weft_type_count(&scale->type) == 1;
  *out_weight = (weight_t){node, depth_axis, !is_single && weft_attribute_int(node->attributes, "block_size", 0)};
  int32_t axis = 0;
  return is_single || (weft_node_axis(node, 1, &axis) == WEFT_OK && (axis == depth_axis) == out_weight->has_blocks);
}

static bool has_dequantized_weight(const weft_ir_node_t *node) {
  return match_weight(node, &(weight_t){0});
}

// `integers` is a matrix like the weight, or has one number for each row or for all.
static weft_ir_value_t *packed(weft_rewrite_t *rewrite, const weight_t *weight, const weft_ir_value_t *integers,
                               int64_t rows, int64_t width) {
  int64_t count = weft_type_count(&integers->type);
  bool is_by_rows = weight->depth_axis || width == 1;
  int64_t row_stride = is_by_rows ? width : 1;
  return WEFT_BUILD_WITH(
      rewrite->graph, pack_codes,
      WEFT_ATTRIBUTES(WEFT_INT("rows", rows), WEFT_INT("width", width),
                      WEFT_INT("row_stride", count == 1 ? 0 : row_stride), WEFT_INT("stride", is_by_rows ? 1 : rows)),
      weft_replacement_of(rewrite, integers));
}

static weft_ir_value_t *unpacked(weft_rewrite_t *rewrite, const weight_t *weight) {
  weft_graph_t *graph = rewrite->graph;
  const weft_ir_node_t *node = weight->dequantize;
  const weft_type_t *type = &node->inputs[WEFT_CODED_X]->type;
  weft_blocks_t blocks = {.rows = type->dims[!weight->depth_axis],
                          .depth = type->dims[weight->depth_axis],
                          .bits = (int64_t)weft_dtype_bits(type->dtype)};
  blocks.block_size = weight->has_blocks ? weft_attribute_int(node->attributes, "block_size", 0) : blocks.depth;
  int64_t count = weft_blocks_count(&blocks);
  weft_ir_value_t *scales = weft_replacement_of(rewrite, node->inputs[WEFT_CODED_SCALE]);
  if (!weight->has_blocks) {
    scales = weft_build_reshape(graph, scales, &WEFT_TYPE(0, weft_type_count(&scales->type), 1));
    scales = weft_build_broadcast(graph, scales, &WEFT_TYPE(0, blocks.rows, 1));
  } else if (!weight->depth_axis) {
    scales = weft_build_swap_axes(graph, scales, 0, 1);
  }
  // With no zero points, signed integers are centred as codes are.
  weft_ir_value_t *zeros = NULL;
  if (weft_input(node, WEFT_CODED_ZERO)) {
    zeros = packed(rewrite, weight, node->inputs[WEFT_CODED_ZERO], blocks.rows, count);
  } else if (weft_dtype_class(type->dtype) == WEFT_CLASS_UNSIGNED) {
    zeros = weft_build_broadcast(graph, weft_build_scalar(graph, WEFT_U8, 0),
                                 &WEFT_TYPE(0, blocks.rows, weft_packed_bytes(count, blocks.bits)));
  }
  weft_ir_value_t *matrix =
      WEFT_BUILD_WITH(graph, unpack_blocks,
                      WEFT_ATTRIBUTES(WEFT_INT("bits", blocks.bits), WEFT_INT("depth", blocks.depth),
                                      WEFT_INT("block_size", WEFT_MIN(blocks.block_size, blocks.depth))),
                      packed(rewrite, weight, node->inputs[WEFT_CODED_X], blocks.rows, blocks.depth), scales, zeros);
  return weft_build_swap_axes(graph, weft_build_cast(graph, matrix, weft_output_type(node)->dtype), 0, 1);
}

static bool adopt_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weight_t weight;
  if (!match_weight(node, &weight)) return false;
  return weft_replace(
      rewrite, node->outputs[0],
      WEFT_BUILD_WITH(rewrite->graph, product, node->attributes, weft_replacement_of(rewrite, node->inputs[0]),
                      unpacked(rewrite, &weight), weft_replacement_of(rewrite, weft_input(node, WEFT_INPUT_BIAS)),
                      weft_replacement_of(rewrite, weft_input(node, WEFT_INPUT_RESIDUAL))));
}

const weft_pass_t weft_pass_adopt_blocks = {.concerns = has_dequantized_weight, .rule = adopt_rule};
