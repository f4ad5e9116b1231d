// Attention as generated kernels. Their source depends on the type and the size of a head, and on no length.
#include "capture/kernels/kernel.h"
#include "ops/attention/attention.h"
#include "ops/cuda.h"

enum {
  QUERY = WEFT_ATTENTION_QUERY,
  KEY = WEFT_ATTENTION_KEY,
  VALUE = WEFT_ATTENTION_VALUE,
  MASK = WEFT_ATTENTION_MASK,
  ENDS = WEFT_ATTENTION_ENDS
};

// As in the device's `attention_by_tiles`, `attention_by_query` and `attention_join`.
enum { WARP_BITS = 3, WARPS = 1 << WARP_BITS, TILE = 16, COLUMNS = 64, KEYS_OF_CREW = 4 };
enum { MOST_PARTS = 64, JOIN_WARPS = 4, JOIN_COLUMNS = 8 * JOIN_WARPS };

// Each tile of queries reads all its keys and values anew, so longer sequences are left to the library.
enum { LONGEST_SHORT_SEQUENCE = 1024 };

// About how many multiprocessors a large GPU has. Each holds two tiled blocks, if their heads are no deeper than this.
enum { MULTIPROCESSORS = 128, DEEPEST_SHARED_HEAD = 96 };

// A single query has few blocks to fill the GPU with, so they are large.
enum { THREADS_FOR_SOLE_QUERY = 512, THREADS_FOR_QUERY = 64 };

// A join costs about as much as this many round trips to memory. And however few its trips, a handful of blocks are
// slow to move many bytes.
enum { TRIPS_OF_JOIN = 2, FEW_BLOCKS = 16, MANY_BYTES = 1 << 19 };

static int64_t parts_of(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

static int64_t group_of(const weft_ir_node_t *node) {
  return weft_output_type(node)->dims[1] / node->inputs[KEY]->type.dims[1];
}

static int64_t row_count(const weft_ir_node_t *node) {
  const int64_t *dims = weft_output_type(node)->dims;
  return dims[0] * dims[1] * dims[2];
}

// Adds the arguments of the device's `attention_operands`.
static void add_operands(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const int64_t *dims = weft_output_type(node)->dims;
  weft_type_t scores = weft_attention_scores(node);
  weft_layout_t mask = weft_attention_mask_layout(node, MASK);
  for (uint32_t i = QUERY; i <= ENDS; i++) {
    weft_layout_t layout = i < MASK ? *weft_operand_layout(node, i) : weft_attention_mask_layout(node, i);
    weft_kernel_input(kernel, i);
    weft_kernel_integers(kernel, layout.strides, 3);
  }
  weft_kernel_output(kernel, 0);
  weft_kernel_integers(kernel, weft_output_layout(node)->strides, 3);
  int64_t group = group_of(node);
  weft_kernel_integers(kernel, (int64_t[]){mask.strides[3], dims[1], group, dims[2], scores.dims[3], dims[3]}, 6);
  weft_kernel_integer(kernel, weft_attention_is_causal(node));
  weft_kernel_integer(kernel, weft_attention_is_guarded(node));
  weft_kernel_real(kernel, weft_attention_scale(node));
}

static bool moves_many_bytes(const weft_ir_node_t *node) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < weft_operand_count(node); i++)
    bytes += weft_operand(node, i) ? weft_type_bytes(&weft_operand(node, i)->type) : 0;
  return bytes > MANY_BYTES;
}

// Into how many parts to divide the keys. Undivided, they would take `blocks` blocks, of the `resident` that run at
// once.
static int64_t key_parts(const weft_ir_node_t *node, int64_t blocks, int64_t resident, int64_t keys_of_trip) {
  weft_type_t scores = weft_attention_scores(node);
  int64_t keys = weft_attention_is_causal(node) ? WEFT_MIN(scores.dims[2], scores.dims[3]) : scores.dims[3];
  int64_t trips = parts_of(keys, keys_of_trip);
  int64_t most = WEFT_MAX(WEFT_MIN(resident / blocks, MOST_PARTS), 1);
  int64_t trips_of_part = parts_of(trips, most);
  int64_t parts = trips - trips_of_part >= TRIPS_OF_JOIN ? parts_of(trips, trips_of_part) : 1;
  return moves_many_bytes(node) ? WEFT_MAX(parts, parts_of(FEW_BLOCKS, blocks)) : parts;
}

// Adds the arguments of the device's `attention_in_parts`.
static void add_parts(const weft_ir_node_t *node, weft_kernel_t *kernel, int64_t parts) {
  size_t slots = parts > 1 ? (size_t)(row_count(node) * parts) : 0;
  size_t sums_bytes = slots * (size_t)weft_output_type(node)->dims[3] * sizeof(float);
  add_operands(node, kernel);
  weft_kernel_integer(kernel, parts);
  weft_kernel_workspace(kernel, 0, sums_bytes);
  weft_kernel_workspace(kernel, sums_bytes, slots * 2 * sizeof(float));
}

// With one part it has no blocks, but is compiled for when a cache has grown.
static bool join_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel, int64_t parts) {
  add_parts(node, kernel, parts);
  kernel->threads = 32 * JOIN_WARPS;
  kernel->resident_blocks = 1;
  kernel->blocks[0] = parts > 1 ? row_count(node) : 0;
  kernel->blocks[1] = parts_of(weft_output_type(node)->dims[3], JOIN_COLUMNS);
  return weft_kernel_instantiate(kernel, "ops/attention/attention.cuh", "attention_join<%s>",
                                 weft_operand_dtype(node, QUERY));
}

// From one key or value to the next.
static int64_t token_bytes(const weft_ir_node_t *node, uint32_t operand) {
  const weft_layout_t *layout = weft_operand_layout(node, operand);
  return layout->type.dims[2] > 1 ? layout->strides[2] * (int64_t)weft_dtype_size(layout->type.dtype) : 0;
}

// The queries that share a head of keys.
static int64_t tile_rows(const weft_ir_node_t *node) {
  return group_of(node) * weft_output_type(node)->dims[2];
}

static weft_fit_t tiles_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (target->compute_capability < 80) return WEFT_FIT_NONE;
  if (!weft_dtype_is_half(weft_output_type(node)->dtype)) return WEFT_FIT_NONE;
  if (WEFT_MAX(token_bytes(node, KEY), token_bytes(node, VALUE)) > UINT32_MAX || tile_rows(node) > INT32_MAX)
    return WEFT_FIT_NONE;
  weft_type_t scores = weft_attention_scores(node);
  bool is_short = scores.dims[2] <= TILE || scores.dims[3] <= LONGEST_SHORT_SEQUENCE;
  return is_short || weft_input(node, ENDS) ? WEFT_FIT_CANDIDATE : WEFT_FIT_LAST_RESORT;
}

// For each head of keys, if 1 << split_bits warps share a tile.
static int64_t row_blocks(const weft_ir_node_t *node, uint32_t split_bits) {
  return parts_of(tile_rows(node), TILE * WARPS >> split_bits);
}

static int64_t slice_count(const weft_ir_node_t *node) {
  return parts_of(weft_output_type(node)->dims[3], COLUMNS);
}

static int64_t tile_blocks(const weft_ir_node_t *node, uint32_t split_bits) {
  const int64_t *dims = node->inputs[KEY]->type.dims;
  return dims[0] * dims[1] * row_blocks(node, split_bits);
}

static uint32_t tiles_on_multiprocessor(const weft_ir_node_t *node) {
  return node->inputs[QUERY]->type.dims[3] <= DEEPEST_SHARED_HEAD ? 2 : 1;
}

static int64_t resident_tiles(const weft_ir_node_t *node) {
  return (int64_t)MULTIPROCESSORS * tiles_on_multiprocessor(node);
}

// Splitting the keys between warps shortens each one's path, but makes more blocks. Variant 0 splits them as far as the
// blocks all run at once, and the others are the remaining powers of two.
static uint32_t split_bits_of(const weft_ir_node_t *node, uint32_t variant) {
  uint32_t bits = WARP_BITS;
  while (bits > 0 && tile_blocks(node, bits) * slice_count(node) > resident_tiles(node) &&
         row_blocks(node, bits - 1) < row_blocks(node, bits)) {
    bits--;
  }
  return (bits + WARP_BITS + 1 - variant) % (WARP_BITS + 1);
}

static uint32_t tiles_variants(const weft_ir_node_t *node) {
  return tile_rows(node) > TILE ? WARP_BITS + 1 : 1;
}

// The size of the device's `memory`: for each warp its queries or its result, and the places of its rows.
static uint32_t tiles_shared_bytes(int64_t depth) {
  enum { RESULT_BYTES = TILE * (COLUMNS + 18) * 4, ROW_BYTES = 36, BLOCK_BYTES = 32 };
  int64_t query_bytes = parts_of(depth, 32) * 32 * TILE * 2;
  return (uint32_t)(WARPS * (WEFT_MAX(query_bytes, RESULT_BYTES) + (int64_t)TILE * ROW_BYTES) + BLOCK_BYTES);
}

static bool tiles_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t depth = node->inputs[QUERY]->type.dims[3];
  uint32_t bits = split_bits_of(node, kernel->variant);
  int64_t keys_of_trip = TILE << bits;
  int64_t parts = key_parts(node, tile_blocks(node, bits) * slice_count(node), resident_tiles(node), keys_of_trip);
  add_parts(node, kernel, parts);
  weft_kernel_integers(kernel,
                       (int64_t[]){node->inputs[KEY]->type.dims[1], tile_rows(node), row_blocks(node, bits), bits}, 4);
  weft_kernel_integers(kernel, (int64_t[]){token_bytes(node, KEY), token_bytes(node, VALUE), parts * keys_of_trip}, 3);
  kernel->threads = 32 * WARPS;
  kernel->resident_blocks = tiles_on_multiprocessor(node);
  kernel->shared_bytes = tiles_shared_bytes(depth);
  kernel->blocks[0] = tile_blocks(node, bits);
  kernel->blocks[1] = slice_count(node) * parts;
  weft_kernel_instantiate(kernel, "ops/attention/attention_tiles.cuh", "attention_by_tiles<%s, %d, %s>",
                          weft_operand_dtype(node, QUERY), (int)depth, weft_input(node, ENDS) ? "true" : "false");
  weft_text_append(&kernel->source, "static_assert(sizeof(kernel::memory) == %u, \"shared memory\");\n",
                   kernel->shared_bytes);
  return join_kernel(node, weft_kernel_then(kernel), parts);
}

const weft_lowering_t weft_attention_by_tiles = {WEFT_CUDA_KERNEL(tiles_kernel), .name = "tiles", .fit = tiles_fit,
                                                 .variants = tiles_variants};

// A 16-bit type comes here only where neither of the other lowerings can take it.
static weft_fit_t query_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_dtype_is_half(weft_output_type(node)->dtype) ? WEFT_FIT_LAST_RESORT : WEFT_FIT_CANDIDATE;
}

static bool query_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t depth = node->inputs[QUERY]->type.dims[3];
  int threads = weft_output_type(node)->dims[2] == 1 ? THREADS_FOR_SOLE_QUERY : THREADS_FOR_QUERY;
  int64_t lanes = 1;
  while (8 * lanes < WEFT_MAX(depth, weft_output_type(node)->dims[3])) lanes *= 2;
  int64_t parts = key_parts(node, row_count(node), MULTIPROCESSORS, threads / lanes * KEYS_OF_CREW);
  add_parts(node, kernel, parts);
  weft_kernel_integer(kernel, depth);
  weft_kernel_spread(kernel, row_count(node), threads);
  kernel->blocks[1] = parts;
  kernel->resident_blocks = 1;
  weft_kernel_instantiate(kernel, "ops/attention/attention.cuh", "attention_by_query<%s, %d, %d>",
                          weft_operand_dtype(node, QUERY), (int)lanes, threads);
  return join_kernel(node, weft_kernel_then(kernel), parts);
}

const weft_lowering_t weft_attention_by_query = {WEFT_CUDA_KERNEL(query_kernel), .fit = query_fit};

bool weft_attention_guard_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  if (!weft_input(node, MASK)) return false;
  add_operands(node, kernel);
  weft_kernel_integer(kernel, row_count(node));
  weft_kernel_spread(kernel, row_count(node), 32);
  return weft_kernel_instantiate(kernel, "ops/attention/attention.cuh", "attention_guard<%s>",
                                 weft_operand_dtype(node, QUERY));
}

// The kernels count tokens in 32 bits.
enum { MOST_TOKENS = 1 << 30 };

// The fused kernels take heads of whole runs of 8, in a 16-bit type or for one query in float32.
bool weft_attention_cuda_decomposes(const weft_ir_node_t *node) {
  for (uint32_t i = WEFT_ATTENTION_KEY; i <= WEFT_ATTENTION_VALUE; i++) {
    const weft_type_t *type = &node->inputs[i]->type;
    if (!weft_type_count(type) || type->dims[3] % 8 || type->dims[3] > WEFT_ATTENTION_WIDEST_HEAD) return true;
  }
  weft_type_t scores = weft_attention_scores(node);
  if (!weft_type_count(&scores) || WEFT_MAX(scores.dims[2], scores.dims[3]) > MOST_TOKENS) return true;
  if (scores.dtype == WEFT_F32) return scores.dims[2] > 1;
  return !weft_dtype_is_half(scores.dtype);
}

bool weft_attention_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  if (weft_attention_is_mask(node, operand)) return weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
  for (int32_t i = 0; i < 3; i++) {
    if (layout->type.dims[i] > 1 && layout->strides[i] < 8) return false;
  }
  return layout->strides[3] == 1 && weft_layout_alignment(layout) >= 16;
}
