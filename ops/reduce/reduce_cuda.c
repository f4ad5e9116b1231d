// The reductions, arg_max and arg_min as generated kernels.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

static weft_rows_t rows_of(const weft_ir_node_t *node, uint32_t variant) {
  const weft_layout_t *input = weft_operand_layout(node, 0);
  weft_rows_t rows = {.offsets = {input->offset}, .items = 16, .state_bytes = 2 * sizeof(int64_t), .is_folded = true};
  weft_reduce_loops(node, input, weft_output_layout(node), &rows.starts, &rows.row);
  rows.row.count = rows.starts.count;  // The output stands still along a row.
  weft_rows_share(&rows, node, variant);
  return rows;
}

static uint32_t fold_variants(const weft_ir_node_t *node) {
  return rows_of(node, 0).variants;
}

static int64_t row_length(const weft_ir_node_t *node) {
  weft_loop_t kept;
  weft_loop_t folded;
  weft_reduce_loops(node, weft_operand_layout(node, 0), weft_output_layout(node), &kept, &folded);
  return weft_loop_size(&folded);
}

static weft_dtype_t folded_dtype(const weft_ir_node_t *node) {
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  if (weft_dtype_is_float(dtype)) return weft_dtype_widened(dtype);
  return weft_dtype_class(dtype) == WEFT_CLASS_SIGNED ? WEFT_I64 : WEFT_U64;
}

// The source has defined the type `fold`, which holds the start and one more word.
static void describe_fold(weft_kernel_t *kernel, int64_t word) {
  const weft_ir_node_t *node = kernel->node;
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  weft_kernel_alarm(kernel);
  weft_kernel_integer(kernel, weft_reduction_start(node->op->row, node->inputs[0]->type.dtype).integer);
  weft_kernel_integer(kernel, word);
  weft_kernel_instantiate(kernel, "ops/reduce/reduce.cuh", "reduce<rows, %s, %s, fold>", weft_operand_dtype(node, 0),
                          weft_operand_dtype(node, node->input_count));
}

static void describe_reduction(weft_kernel_t *kernel) {
  const weft_reduction_t *reduction = kernel->node->op->row;
  weft_row_define(kernel, "combine", reduction->combine, folded_dtype(kernel->node));
  weft_text_append(&kernel->source, "typedef reduction<combine> fold;\n");
  describe_fold(kernel, reduction->averages ? row_length(kernel->node) : 1);
}

static void describe_position(weft_kernel_t *kernel) {
  const weft_ir_node_t *node = kernel->node;
  int64_t length = row_length(node);
  weft_text_append(&kernel->source, "typedef extreme_position<%s, %s, %d, %d> fold;\n",
                   weft_dtype_name(folded_dtype(node)), length <= INT32_MAX ? "i32" : "i64",
                   weft_extreme_is_largest(node), weft_extreme_takes_last(node));
  describe_fold(kernel, weft_extreme_takes_last(node) ? -1 : length);
}

static bool reduce_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_rows_t rows = rows_of(node, kernel->variant);
  const weft_reduction_t *reduction = node->op->row;
  return weft_rows_describe(&rows, kernel, reduction->gives_position ? describe_position : describe_reduction);
}

const weft_lowering_t weft_reduce_generated = {WEFT_CUDA_KERNEL(reduce_kernel), .variants = fold_variants};
