// The ops on blocks as generated kernels. A product of more rows unpacks its matrix for a float product.
#include <stdio.h>

#include "capture/kernels/kernel.h"
#include "ops/blocks/blocks.h"
#include "ops/cuda.h"
#include "ops/product/division.h"

enum {
  RUN = 8,               // The codes of one load by the matrix-vector kernel.
  MOST_DEPTH = 1 << 27,  // It counts all of its input in 32 bits.
  MOST_SUMS = 16,
  HELD_REGISTERS = 64,  // For codes, their terms and inputs.
};

// Every operand is row-major, and codes and a product's input start where a wide load may.
bool weft_blocks_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  if (node->op == &weft_op_gather_blocks && operand == WEFT_BLOCKS_AFTER && operand < node->input_count) return true;
  bool is_aligned = weft_distance_alignment(layout->offset, layout->type.dtype) >= WEFT_RUN_BYTES;
  return weft_layout_is_dense(layout, WEFT_ROW_MAJOR) &&
         (is_aligned || operand > weft_blocks_input(node, WEFT_BLOCKS_CODES));
}

// A row is made of aligned runs of this many codes, each within a block.
static bool has_runs(const weft_ir_node_t *node, int64_t run) {
  weft_blocks_t blocks = weft_blocks_of(node);
  return blocks.depth % run == 0 && weft_blocks_hold_runs(&blocks, run) &&
         weft_blocks_part(node, WEFT_BLOCKS_CODES)->type.dims[1] % weft_packed_bytes(run, blocks.bits) == 0;
}

bool weft_block_product_cuda_decomposes(const weft_ir_node_t *node) {
  return weft_block_product_rows(node) > WEFT_FEW_ROWS || !has_runs(node, RUN) ||
         weft_blocks_of(node).depth > MOST_DEPTH;
}

// Adds the arguments of a `block_matrix`, and gives the name of its type.
static weft_label_t add_matrix(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  weft_blocks_t blocks = weft_blocks_of(node);
  const char *dtypes[WEFT_BLOCKS_PARTS];
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++) weft_kernel_input(kernel, weft_blocks_input(node, part));
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++) {
    const weft_ir_value_t *value = weft_blocks_part(node, part);
    weft_kernel_integer(kernel, value ? value->type.dims[1] : 0);
    dtypes[part] = value ? weft_dtype_name(value->type.dtype) : "no_zeros";
  }
  weft_kernel_integer(kernel, blocks.rows);
  weft_kernel_integer(kernel, blocks.depth);
  weft_kernel_divisor(kernel, WEFT_MIN(blocks.block_size, blocks.depth));
  weft_kernel_integer(kernel, 0x4b000000);
  weft_label_t name;
  snprintf(name.text, sizeof name.text, "block_matrix<%d, %s, %s, %s>", (int)blocks.bits, dtypes[WEFT_BLOCKS_SCALES],
           dtypes[WEFT_BLOCKS_ZEROS], blocks.depth > MOST_DEPTH ? "i64" : "int");
  return name;
}

static bool has_settled_parts(const weft_ir_node_t *node) {
  bool is_settled = true;
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++)
    is_settled &= weft_input_is_settled(node, weft_blocks_input(node, part));
  return is_settled;
}

static bool gather_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  const weft_type_t *type = weft_output_type(node);
  int64_t depth = weft_dim_from_end(type, 1);
  int64_t width = WEFT_RUN_BYTES / (int64_t)weft_dtype_size(type->dtype);
  if (!has_runs(node, width)) width = 1;
  weft_loop_t space = {.count = 2};
  weft_loop_add_axis(&space, weft_type_count(type) / depth, (int64_t[]){1, 0});
  weft_loop_add_axis(&space, depth / width, (int64_t[]){0, width});
  weft_label_t matrix = add_matrix(kernel);
  weft_kernel_output(kernel, 0);
  weft_kernel_input(kernel, WEFT_BLOCKS_INDICES);
  int32_t rank = weft_kernel_loop(kernel, &space, 2);
  weft_kernel_fault(kernel);
  weft_kernel_alarm(kernel);
  weft_kernel_spread(kernel, weft_loop_size(&space), 1);
  const weft_ir_value_t *indices = weft_input(node, WEFT_BLOCKS_INDICES);
  return weft_kernel_instantiate(kernel, "ops/blocks/blocks.cuh", "gather_blocks<%s, %s, %s, %d, %d, %d>",
                                 weft_dtype_name(type->dtype), matrix.text,
                                 indices ? weft_dtype_name(indices->type.dtype) : "i64", (int)width, rank,
                                 !indices && has_settled_parts(node));
}

const weft_lowering_t weft_gather_blocks_generated = {WEFT_CUDA_KERNEL(gather_kernel)};

static weft_matvec_t work_of(const weft_ir_node_t *node) {
  weft_blocks_t blocks = weft_blocks_of(node);
  return (weft_matvec_t){blocks.rows, blocks.depth, RUN};
}

// The likeliest first. A load of codes is small beside one of inputs, so a thread takes as many columns as leave enough
// warps.
static uint32_t list_divisions(const weft_ir_node_t *node, weft_division_t *out_divisions) {
  weft_matvec_t work = work_of(node);
  int most_columns = WEFT_MIN(MOST_SUMS / weft_padded_rows(weft_block_product_rows(node)), 8);
  weft_division_t best = weft_likeliest_division(work, 2);
  if (most_columns > best.columns && weft_division_warps(work, best) > WEFT_ENOUGH_WARPS) best.columns *= 2;
  return weft_nearby_divisions(work, best, most_columns > best.columns, out_divisions);
}

static uint32_t matvec_variants(const weft_ir_node_t *node) {
  weft_division_t divisions[WEFT_NEARBY_DIVISIONS];
  return list_divisions(node, divisions);
}

static bool matvec_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_blocks_t blocks = weft_blocks_of(node);
  weft_division_t divisions[WEFT_NEARBY_DIVISIONS];
  list_divisions(node, divisions);
  weft_division_t division = divisions[kernel->variant];
  int rows = weft_padded_rows(weft_block_product_rows(node));
  int input_registers = RUN * (int)weft_dtype_size(node->inputs[0]->type.dtype) / 4;
  int column_registers = 2 + (blocks.bits == 8) + (weft_blocks_part(node, WEFT_BLOCKS_ZEROS) != NULL);
  int64_t most_loads = HELD_REGISTERS / (rows * input_registers + division.columns * column_registers);
  int64_t loads =
      WEFT_MAX(WEFT_MIN(weft_loads_to_cover(work_of(node), division.warps), WEFT_MIN(most_loads, WEFT_USUAL_LOADS)), 1);
  bool fetches = weft_input_is_settled(node, WEFT_INPUT_BIAS) && has_settled_parts(node);

  weft_label_t matrix = add_matrix(kernel);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_epilogue_add_arguments(kernel);
  weft_kernel_integer(kernel, weft_block_product_rows(node));
  weft_kernel_spread(kernel, (blocks.rows + division.columns - 1) / division.columns, 32 * (uint32_t)division.warps);
  kernel->resident_blocks = 512 / kernel->threads;
  return weft_kernel_instantiate(kernel, "ops/blocks/matvec.cuh",
                                 "block_matvec<%s, %s, activation, %d, %d, %d, %d, %d>", weft_operand_dtype(node, 0),
                                 matrix.text, rows, division.columns, division.warps, (int)loads, fetches);
}

const weft_lowering_t weft_block_product_matvec = {WEFT_CUDA_KERNEL(matvec_kernel), .name = "matvec",
                                                   .variants = matvec_variants};
