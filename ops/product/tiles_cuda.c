// Chooses tiles for the tensor-core kernel and describes it; and lowers a product to it.
#include "ops/product/tiles.h"

#include <math.h>

#include "capture/kernels/kernel.h"
#include "ops/cuda.h"

// Every GPU from sm_80 on gives a block this much, and sm_90 holds two such blocks, so a kernel can fetch its weights
// beside its producer.
enum { SHARED_BYTES = 99 << 10 };
enum { THREADS = 256, CHUNK_BYTES = 16, ELEMENT_BYTES = 2, RUN = 4, SUM_PADDING = 8 };
enum { FEWEST_ROWS = 5, NARROWEST = 16, MOST_BATCHES = 65535 };

// The template arguments of `tiled_product`. As many stages of weights as of rows must fit in SHARED_BYTES.
typedef struct tile {
  int rows, columns, warp_rows, warp_columns, depth, stages;
} tile_t;

static const tile_t tiles[] = {
    {16, 16, 16, 16, 256, 4}, {16, 32, 16, 16, 256, 4}, {16, 48, 16, 24, 256, 3},
    {32, 32, 16, 32, 128, 4}, {32, 48, 16, 24, 128, 4}, {32, 64, 16, 32, 128, 4},
    {32, 96, 32, 24, 128, 3}, {64, 64, 32, 32, 64, 4},  {128, 128, 64, 32, 64, 3},
};

static int64_t parts_of(int64_t size, int64_t part) {
  return (size + part - 1) / part;
}

// Round figures for one multiprocessor of an sm_90 GPU, which only have to rank tiles. Weights count for less than rows
// because many of them arrive before the wait.
static double estimate_ns(const tile_t *tile, const weft_product_t *product, int64_t rows) {
  static const double BLOCK_NS = 300, BYTES_PER_NS = 40, PRODUCTS_PER_NS = 4000, WEIGHT_SHARE = 0.6;
  enum { MULTIPROCESSORS = 132 };
  int64_t blocks = parts_of(rows, tile->rows) * parts_of(product->n, tile->columns) * weft_loop_size(&product->batch);
  double load_ns = (double)product->k * ELEMENT_BYTES * (tile->rows + WEIGHT_SHARE * tile->columns) / BYTES_PER_NS;
  double work_ns =
      (double)parts_of(product->k, tile->depth) * tile->depth * tile->rows * tile->columns / PRODUCTS_PER_NS;
  return (double)parts_of(blocks, MULTIPROCESSORS) * (BLOCK_NS + load_ns + work_ns);
}

// Each variant costs compile time, so a tile is left out if it is far behind one that is already taken, or wider than
// the output needs.
static uint32_t choose_tiles(const weft_tiling_t *tiling, const tile_t **out_tiles) {
  static const double FAR_BEHIND = 1.25;
  bool is_taken[WEFT_COUNT(tiles)] = {false};
  uint32_t count = 0;
  for (int i = 0; i < WEFT_TILES_MOST_VARIANTS; i++) {
    const tile_t *best = NULL;
    double best_ns = INFINITY;
    for (size_t t = 0; t < WEFT_COUNT(tiles); t++) {
      double ns = estimate_ns(&tiles[t], &tiling->product, tiling->typical_rows[i]) * (is_taken[t] ? FAR_BEHIND : 1);
      if (ns < best_ns && tiles[t].columns < tiling->product.n + NARROWEST) {
        best = &tiles[t];
        best_ns = ns;
      }
    }
    if (!best || is_taken[best - tiles]) continue;
    is_taken[best - tiles] = true;
    out_tiles[count++] = best;
  }
  return count;
}

uint32_t weft_tiles_variants(const weft_tiling_t *tiling) {
  const tile_t *chosen[WEFT_TILES_MOST_VARIANTS];
  return choose_tiles(tiling, chosen);
}

bool weft_tiles_fit(const weft_ir_node_t *node, const weft_product_t *product) {
  enum { LONGEST_LINE = 1 << 22 };
  bool has_chunks = product->k > 0 && product->k % (CHUNK_BYTES / ELEMENT_BYTES) == 0 &&
                    weft_layout_alignment(weft_operand_layout(node, 0)) >= CHUNK_BYTES &&
                    weft_layout_alignment(weft_operand_layout(node, 1)) >= CHUNK_BYTES &&
                    product->row_strides[WEFT_PRODUCT_B] == 1;
  bool is_in_range = product->batch.rank <= 1 && weft_loop_size(&product->batch) <= MOST_BATCHES &&
                     product->row_strides[WEFT_PRODUCT_A] <= LONGEST_LINE &&
                     product->column_strides[WEFT_PRODUCT_B] <= LONGEST_LINE && weft_has_short_offsets(node);
  return weft_dtype_is_half(node->inputs[0]->type.dtype) && weft_input_is_settled(node, 1) && has_chunks &&
         is_in_range && product->column_strides[WEFT_PRODUCT_OUTPUT] == 1;
}

// Sets the block's shared memory, and gives how many stages of weights it holds.
static int64_t plan_shared_memory(weft_kernel_t *kernel, const tile_t *tile, int64_t depth) {
  int64_t line_bytes = (int64_t)tile->depth * ELEMENT_BYTES;
  int64_t row_ring = line_bytes * tile->rows * tile->stages;
  int64_t stages = WEFT_MIN(parts_of(depth, tile->depth), (SHARED_BYTES - row_ring) / (line_bytes * tile->columns));
  int slices = THREADS / 32 / (tile->rows / tile->warp_rows) / (tile->columns / tile->warp_columns);
  int64_t sums = (int64_t)sizeof(float) * slices * tile->rows * (tile->columns + SUM_PADDING);
  kernel->shared_bytes = (uint32_t)WEFT_MAX(row_ring + stages * line_bytes * tile->columns, sums);
  return stages;
}

static bool stores_runs(const weft_ir_node_t *node, const weft_product_t *product) {
  const weft_layout_t *output = weft_output_layout(node);
  return product->n % RUN == 0 && weft_layout_alignment(output) >= RUN * weft_dtype_size(output->type.dtype);
}

bool weft_tiles_describe(weft_kernel_t *kernel, const weft_tiling_t *tiling, const char *header, const char *rows) {
  const weft_product_t *product = &tiling->product;
  const tile_t *chosen[WEFT_TILES_MOST_VARIANTS];
  if (kernel->variant >= choose_tiles(tiling, chosen)) return false;
  const tile_t *tile = chosen[kernel->variant];
  weft_kernel_input(kernel, 0);
  weft_kernel_input(kernel, 1);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  const int64_t figures[] = {product->m,
                             product->n,
                             product->k,
                             product->n > 1 ? product->column_strides[WEFT_PRODUCT_B] : 0,  // As weft_layout_steady().
                             product->row_strides[WEFT_PRODUCT_OUTPUT],
                             product->row_strides[WEFT_PRODUCT_RESIDUAL],
                             product->column_strides[WEFT_PRODUCT_RESIDUAL]};
  weft_kernel_integers(kernel, figures, WEFT_COUNT(figures));
  for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++)
    weft_kernel_integer(kernel, product->batch.rank ? product->batch.strides[0][i] : 0);
  weft_kernel_integer(kernel, plan_shared_memory(kernel, tile, product->k));
  weft_kernel_integer(kernel, stores_runs(kernel->node, product));
  weft_kernel_divisor(kernel, parts_of(product->m, tile->rows));
  kernel->threads = THREADS;
  kernel->resident_blocks = 2;
  kernel->least_shared_bytes = (uint32_t)(sizeof(float) * tile->rows * tile->columns);  // The sums.
  kernel->leaves_shared_memory = true;
  kernel->fills_multiprocessor = true;
  kernel->blocks[0] = parts_of(product->m, tile->rows) * parts_of(product->n, tile->columns);
  kernel->blocks[1] = weft_loop_size(&product->batch);
  return weft_kernel_instantiate(kernel, header, "tiled_product<%s, activation, %s, %d, %d, %d, %d, %d, %d>",
                                 weft_operand_dtype(kernel->node, 0), rows, tile->rows, tile->columns, tile->warp_rows,
                                 tile->warp_columns, tile->depth, tile->stages);
}

static weft_tiling_t product_tiling(const weft_ir_node_t *node) {
  return (weft_tiling_t){weft_product_of(node), {128, 128, 16, 2048}};
}

static weft_fit_t product_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  if (target->compute_capability < WEFT_TILES_CAPABILITY) return WEFT_FIT_NONE;
  weft_product_t product = weft_product_of(node);
  bool fits = product.m >= FEWEST_ROWS && product.column_strides[WEFT_PRODUCT_A] == 1 && weft_tiles_fit(node, &product);
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static uint32_t product_variants(const weft_ir_node_t *node) {
  weft_tiling_t tiling = product_tiling(node);
  return weft_tiles_variants(&tiling);
}

static bool product_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_tiling_t tiling = product_tiling(node);
  bool is_described = weft_tiles_describe(kernel, &tiling, "ops/product/tiles.cuh", "matrix_rows");
  weft_kernel_integer(kernel, tiling.product.row_strides[WEFT_PRODUCT_A]);
  return is_described;
}

const weft_lowering_t weft_product_tiled = {WEFT_CUDA_KERNEL(product_kernel), .name = "tiles", .fit = product_fit,
                                            .variants = product_variants};
