// Attention as generated kernels. Their source depends on the type and the size of a head, and on no length.
#include "capture/kernels/kernel.h"
#include "ops/attention/attention.h"
#include "ops/cuda.h"

enum { QUERY = WEFT_ATTENTION_QUERY, KEY = WEFT_ATTENTION_KEY, MASK = WEFT_ATTENTION_MASK };

// As in the device's `attention_by_tiles`.
enum { WARPS = 8, TILE = 16, COLUMNS = 64, SPLIT_CHOICES = 4 };

// Each tile of queries reads all its keys and values anew, so longer sequences are left to the library.
enum { LONGEST_SHORT_SEQUENCE = 1024 };

// About what a large GPU runs at once: the registers allow one block on each SM.
enum { RESIDENT_BLOCKS = 128 };

// A single query has few blocks to fill the GPU with, so they are large.
enum { THREADS_FOR_SOLE_QUERY = 512, THREADS_FOR_QUERY = 64 };

static int64_t parts_of(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

static int64_t row_count(const weft_ir_node_t *node) {
  const int64_t *dims = weft_output_type(node)->dims;
  return dims[0] * dims[1] * dims[2];
}

// Adds the arguments of the device's `attention_operands`.
static void add_operands(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const int64_t *dims = weft_output_type(node)->dims;
  weft_type_t scores = weft_attention_scores(node);
  weft_layout_t mask = {0};
  if (weft_input(node, MASK)) mask = weft_layout_broadcast(weft_operand_layout(node, MASK), &scores);
  for (uint32_t i = QUERY; i <= MASK; i++) {
    weft_kernel_input(kernel, i);
    weft_kernel_integers(kernel, i == MASK ? mask.strides : weft_operand_layout(node, i)->strides, 3);
  }
  weft_kernel_output(kernel, 0);
  weft_kernel_integers(kernel, weft_output_layout(node)->strides, 3);
  int64_t group = dims[1] / node->inputs[KEY]->type.dims[1];
  weft_kernel_integers(kernel, (int64_t[]){mask.strides[3], dims[1], group, dims[2], scores.dims[3], dims[3]}, 6);
  weft_kernel_integer(kernel, weft_attention_is_causal(node));
  weft_kernel_integer(kernel, weft_attention_is_guarded(node));
  weft_kernel_real(kernel, weft_attention_scale(node));
}

static weft_fit_t tiles_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (target->compute_capability < 80) return WEFT_FIT_NONE;
  if (!weft_dtype_is_half(weft_output_type(node)->dtype)) return WEFT_FIT_NONE;
  weft_type_t scores = weft_attention_scores(node);
  bool is_short = scores.dims[2] <= TILE || scores.dims[3] <= LONGEST_SHORT_SEQUENCE;
  return is_short ? WEFT_FIT_CANDIDATE : WEFT_FIT_LAST_RESORT;
}

static int64_t tile_blocks(const weft_ir_node_t *node, int64_t splits) {
  const int64_t *dims = weft_output_type(node)->dims;
  return dims[0] * dims[1] * parts_of(dims[2], (int64_t)TILE * WARPS / splits);
}

// Splitting the keys between warps shortens each one's path, but makes more blocks. Variant 0 splits them as far as the
// blocks all run at once, and the others are the remaining powers of two.
static int64_t splits_of(const weft_ir_node_t *node, uint32_t variant) {
  int64_t slices = parts_of(weft_output_type(node)->dims[3], COLUMNS);
  int64_t splits = WARPS;
  while (splits > 1 && tile_blocks(node, splits) * slices > RESIDENT_BLOCKS &&
         tile_blocks(node, splits / 2) < tile_blocks(node, splits)) {
    splits /= 2;
  }
  for (uint32_t i = 0; i < variant; i++) splits = splits > 1 ? splits / 2 : WARPS;
  return splits;
}

static uint32_t tiles_variants(const weft_ir_node_t *node) {
  return weft_output_type(node)->dims[2] > TILE ? SPLIT_CHOICES : 1;
}

static bool tiles_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t splits = splits_of(node, kernel->variant);
  add_operands(node, kernel);
  weft_kernel_integer(kernel, splits);
  kernel->threads = 32 * WARPS;
  kernel->blocks[0] = tile_blocks(node, splits);
  kernel->blocks[1] = parts_of(weft_output_type(node)->dims[3], COLUMNS);
  return weft_kernel_instantiate(kernel, "ops/attention/attention_tiles.cuh", "attention_by_tiles<%s, %d>",
                                 weft_operand_dtype(node, QUERY), (int)node->inputs[QUERY]->type.dims[3]);
}

const weft_lowering_t weft_attention_by_tiles = {WEFT_CUDA_KERNEL(tiles_kernel), .name = "tiles", .fit = tiles_fit,
                                                 .variants = tiles_variants};

// A 16-bit type comes here only on a GPU whose tensor cores neither of the other lowerings can use.
static weft_fit_t query_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return weft_dtype_is_half(weft_output_type(node)->dtype) ? WEFT_FIT_LAST_RESORT : WEFT_FIT_CANDIDATE;
}

static bool query_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  int64_t depth = node->inputs[QUERY]->type.dims[3];
  int threads = weft_output_type(node)->dims[2] == 1 ? THREADS_FOR_SOLE_QUERY : THREADS_FOR_QUERY;
  int64_t lanes = 1;
  while (8 * lanes < WEFT_MAX(depth, weft_output_type(node)->dims[3])) lanes *= 2;
  add_operands(node, kernel);
  weft_kernel_integer(kernel, depth);
  weft_kernel_spread(kernel, row_count(node), threads);
  kernel->resident_blocks = 1;
  return weft_kernel_instantiate(kernel, "ops/attention/attention.cuh", "attention_by_query<%s, %d, %d>",
                                 weft_operand_dtype(node, QUERY), (int)lanes, threads);
}

const weft_lowering_t weft_attention_by_query = {WEFT_CUDA_KERNEL(query_kernel), .fit = query_fit};

bool weft_attention_guard_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  if (!weft_attention_is_guarded(node) || !weft_input(node, MASK)) return false;
  add_operands(node, kernel);
  weft_kernel_integer(kernel, row_count(node));
  weft_kernel_spread(kernel, row_count(node), 32);
  return weft_kernel_instantiate(kernel, "ops/attention/attention.cuh", "attention_guard<%s>",
                                 weft_operand_dtype(node, QUERY));
}

// One query in float32 has a kernel. It has only a block for each head, so more keys than this go to products.
enum { MOST_FLOAT32_KEYS = 4096 };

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
  if (scores.dtype == WEFT_F32) return scores.dims[2] > 1 || scores.dims[3] > MOST_FLOAT32_KEYS;
  return !weft_dtype_is_half(scores.dtype);
}

bool weft_attention_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  if (weft_attention_is_mask(node, operand)) return weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
  for (int32_t i = 0; i < 3; i++) {
    if (layout->type.dims[i] > 1 && layout->strides[i] < 8) return false;
  }
  return layout->strides[3] == 1 && weft_layout_alignment(layout) >= 16;
}
