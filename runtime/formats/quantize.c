// Finding the weights that products and lookups read, and rounding them to blocks.
#include "weft/quantize.h"

#include <math.h>

#include "runtime/formats/keep.h"
#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/blocks.h"
#include "runtime/ir/tensor/number.h"
#include "weft/gradient.h"

// Smaller matrices save little, and are often those to which a model is most sensitive.
enum { LEAST_COUNT = 4096, LEAST_DEPTH = 16, BLOCK_UNIT = 16 };

// What a weight's uses ask for. The first two are a bit for the axis along which its blocks would run.
enum { ALONG_FIRST = 1, ALONG_SECOND = 2, AS_IT_IS = 4 };

typedef struct quantizing {
  weft_quantize_options_t options;
  weft_pool_t pool;
  uint8_t *wishes;  // By id.
  size_t count;
} quantizing_t;

static uint8_t swapped(uint8_t wishes) {
  return wishes == ALONG_FIRST || wishes == ALONG_SECOND ? wishes ^ (ALONG_FIRST | ALONG_SECOND) : wishes;
}

static uint8_t wish_of(const quantizing_t *self, const weft_ir_node_t *node, uint32_t input) {
  const weft_op_def_t *op = node->op;
  if (node->inputs[input]->type.rank != 2) return AS_IT_IS;
  if (input == 1 && op == &weft_op_matmul) return ALONG_FIRST;
  if (input == 1 && op == &weft_op_linear) return ALONG_SECOND;
  if (input == 1 && op == &weft_op_gemm)
    return weft_attribute_int(node->attributes, "transB", 0) ? ALONG_SECOND : ALONG_FIRST;
  int32_t axis = 0;
  if (input == 0 && op == &weft_op_gather && weft_node_axis(node, 0, &axis) == WEFT_OK && !axis) return ALONG_SECOND;
  if (op != &weft_op_identity && op != &weft_op_cast && op != &weft_op_transpose) return AS_IT_IS;
  if (weft_dtype_widened(weft_output_type(node)->dtype) != WEFT_F32) return AS_IT_IS;
  uint8_t wishes = self->wishes[node->outputs[0]->id];
  return op == &weft_op_transpose && weft_transpose_order(node).axes[0] ? swapped(wishes) : wishes;
}

static void find_wishes(quantizing_t *self, const weft_graph_t *graph) {
  for (size_t i = 0; i < graph->outputs.count; i++) self->wishes[graph->outputs.items[i].value->id] = AS_IT_IS;
  for (size_t n = graph->nodes.count; n--;) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i]) self->wishes[node->inputs[i]->id] |= wish_of(self, node, i);
    }
  }
}

// The parts must start as zeros.
typedef struct rounding {
  weft_blocks_t blocks;
  weft_tensor_t parts[WEFT_BLOCKS_PARTS];
} rounding_t;

static void put_code(const rounding_t *self, uint32_t part, int64_t row, int64_t index, double code) {
  const weft_tensor_t *tensor = &self->parts[part];
  int64_t bit = index * self->blocks.bits;
  ((uint8_t *)tensor->data)[row * tensor->type.dims[1] + bit / 8] |= (uint8_t)((int)code << bit % 8);
}

// The codes span the block's range and zero. They are found with the scale as it is stored. False unless all is finite.
static bool round_block(const rounding_t *self, int64_t row, int64_t block, const weft_number_t *weights,
                        int64_t count) {
  double most = WEFT_BIT(self->blocks.bits) - 1;
  double low = 0;
  double high = 0;
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(weights[i].real)) return false;
    low = WEFT_MIN(low, weights[i].real);
    high = WEFT_MAX(high, weights[i].real);
  }
  const weft_tensor_t *scales = &self->parts[WEFT_BLOCKS_SCALES];
  weft_tensor_set(scales, row * scales->type.dims[1] + block, (high - low) / most);
  double scale = weft_tensor_get(scales, row * scales->type.dims[1] + block);
  if (scale == 0) return true;
  double zero = fmin(rint(-low / scale), most);
  put_code(self, WEFT_BLOCKS_ZEROS, row, block, zero);
  for (int64_t i = 0; i < count; i++) {
    double code = rint(weights[i].real / scale) + zero;
    put_code(self, WEFT_BLOCKS_CODES, row, block * self->blocks.block_size + i, WEFT_MAX(WEFT_MIN(code, most), 0));
  }
  return true;
}

// `room` holds a block.
static bool round_matrix(const rounding_t *self, const weft_ir_value_t *weight, bool is_depth_first,
                         weft_number_t *room) {
  const weft_blocks_t *blocks = &self->blocks;
  int64_t row_stride = is_depth_first ? 1 : blocks->depth;
  int64_t stride = is_depth_first ? blocks->rows : 1;
  for (int64_t block = 0; block < weft_blocks_count(blocks); block++) {
    int64_t first = block * blocks->block_size;
    int64_t count = WEFT_MIN(blocks->block_size, blocks->depth - first);
    for (int64_t row = 0; row < blocks->rows; row++) {
      weft_numbers_load(weight->type.dtype, weight->blob->data, row * row_stride + first * stride, stride, count, room);
      if (!round_block(self, row, block, room, count)) return false;
    }
  }
  return true;
}

static weft_value_t add_parts(weft_graph_t *graph, const rounding_t *rounding, const char *name, weft_pool_t *pool) {
  static const char *const endings[] = {"codes", "scales", "zero_points"};
  const weft_blocks_t *blocks = &rounding->blocks;
  weft_value_t parts[WEFT_BLOCKS_PARTS];
  for (size_t i = 0; i < WEFT_BLOCKS_PARTS; i++) {
    parts[i] =
        weft_graph_weight(graph, name ? weft_pool_format(pool, "%s.%s", name, endings[i]) : NULL, &rounding->parts[i]);
    weft_value_set_frozen(graph, parts[i], true);
  }
  return weft_edit_apply(graph, "unpack_blocks",
                         WEFT_ATTRIBUTES(WEFT_INT("bits", blocks->bits), WEFT_INT("block_size", blocks->block_size),
                                         WEFT_INT("depth", blocks->depth)),
                         parts, WEFT_BLOCKS_PARTS);
}

static weft_value_t quantized(void *user, weft_graph_t *graph, const weft_ir_value_t *weight) {
  quantizing_t *self = user;
  const weft_type_t *type = &weight->type;
  bool is_depth_first = self->wishes[weight->id] == ALONG_FIRST;
  if (weight->kind != WEFT_VALUE_WEIGHT || weight->is_unset || weft_dtype_widened(type->dtype) != WEFT_F32 ||
      (!is_depth_first && self->wishes[weight->id] != ALONG_SECOND) || weft_type_count(type) < LEAST_COUNT ||
      type->dims[!is_depth_first] < LEAST_DEPTH)
    return WEFT_NONE;
  weft_blocks_t blocks = {.rows = type->dims[is_depth_first],
                          .depth = type->dims[!is_depth_first],
                          .bits = self->options.bits,
                          .block_size = self->options.block_size};
  int64_t count = weft_blocks_count(&blocks);
  rounding_t rounding = {blocks,
                         {{WEFT_TYPE(WEFT_U8, blocks.rows, weft_packed_bytes(blocks.depth, blocks.bits)), NULL},
                          {WEFT_TYPE(type->dtype, blocks.rows, count), NULL},
                          {WEFT_TYPE(WEFT_U8, blocks.rows, weft_packed_bytes(count, blocks.bits)), NULL}}};
  weft_pool_t pool = {.context = self->pool.context};
  for (weft_tensor_t *part = rounding.parts; part < rounding.parts + WEFT_BLOCKS_PARTS; part++)
    part->data = weft_pool_allocate(&pool, weft_type_bytes(&part->type), 1);
  weft_number_t *room = WEFT_NEW(&pool, weft_number_t, WEFT_MIN(blocks.block_size, blocks.depth));
  weft_value_t matrix = WEFT_NONE;
  if (!pool.failed && round_matrix(&rounding, weight, is_depth_first, room)) {
    matrix = add_parts(graph, &rounding, weight->name, &pool);
    if (is_depth_first) matrix = weft_edit_apply(graph, "transpose", NULL, &matrix, 1);
    self->count++;
  }
  if (pool.failed) matrix = weft_graph_record(graph, WEFT_ERROR_MEMORY, NULL)->id;
  weft_pool_clear(&pool);
  return matrix;
}

static weft_status_t quantize(quantizing_t *self, const weft_graph_t *graph, weft_graph_t **out_graph) {
  weft_quantize_options_t *options = &self->options;
  if (!options->bits) options->bits = 8;
  if (!options->block_size) options->block_size = options->bits == 4 ? 32 : 128;
  WEFT_REQUIRE(options->bits == 4 || options->bits == 8, WEFT_ERROR_ARGUMENT, "weights can have 4 or 8 bits, not %u",
               options->bits);
  WEFT_REQUIRE(options->block_size % BLOCK_UNIT == 0, WEFT_ERROR_ARGUMENT, "the block size %u is no multiple of %d",
               options->block_size, BLOCK_UNIT);
  WEFT_CHECK_MEMORY(self->wishes = WEFT_NEW(&self->pool, uint8_t, graph->values.count + 1));
  find_wishes(self, graph);
  return weft_graph_substitute(graph, quantized, self, out_graph);
}

weft_status_t weft_graph_quantize(const weft_graph_t *graph, const weft_quantize_options_t *options,
                                  weft_graph_t **out_graph, size_t *out_count) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  *out_graph = NULL;
  WEFT_REQUIRE(graph, WEFT_ERROR_ARGUMENT, "the graph is NULL");
  quantizing_t self = {.pool.context = graph->pool.context};
  WEFT_TRY(weft_read_options(options, sizeof self.options, &self.options));
  weft_graph_t *plain;  // An engine's graph holds its weights through handles.
  WEFT_TRY(weft_graph_copy(graph, &plain));
  weft_status_t status = quantize(&self, plain, out_graph);
  if (out_count) *out_count = status == WEFT_OK ? self.count : 0;
  weft_graph_destroy(plain);
  weft_pool_clear(&self.pool);
  return status;
}
