// Pooling as a generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/pool/pool.h"

// A thread's channels and the taps that it loads at once are limited by its registers.
enum { MOST_CHANNELS = 8, MOST_TAPS = 9 };

static int64_t run_width(const weft_ir_node_t *node) {
  int64_t width = MOST_CHANNELS;
  for (uint32_t i = 0; i < 2; i++) {
    const weft_layout_t *layout = weft_operand_layout(node, i);
    width =
        weft_window_run_width(layout, WEFT_MIN(width, WEFT_RUN_BYTES / (int64_t)weft_dtype_size(layout->type.dtype)));
  }
  return width;
}

static bool pool_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_window_t window = weft_pool_window(node);
  int64_t width = run_width(node);
  int64_t columns = WEFT_MIN(window.axes[2].taps, MOST_TAPS);
  int64_t rows = WEFT_MIN(window.axes[1].taps, MOST_TAPS / columns);
  weft_kernel_input(kernel, 0);
  weft_kernel_output(kernel, 0);
  const char *index = weft_window_add_arguments(kernel, &window, width);
  weft_layout_t numbering = weft_pool_numbering(node);
  weft_kernel_integers(kernel, numbering.strides, numbering.type.rank);
  kernel->resident_blocks = 4;
  return weft_kernel_instantiate(
      kernel, "ops/pool/pool.cuh", "pool<%s, %s, %s, %d, %s, %d, %d, %d, %d>", weft_operand_dtype(node, 0),
      weft_operand_dtype(node, 1), node->inputs[0]->type.dtype == WEFT_F64 ? "f64" : "f32", (int)weft_pool_kind(node),
      index, (int)width, (int)rows, (int)columns, rows * columns == weft_window_taps(&window));
}

const weft_lowering_t weft_pool_generated = {WEFT_CUDA_KERNEL(pool_kernel)};
