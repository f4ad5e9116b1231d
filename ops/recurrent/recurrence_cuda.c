// A recurrence as one generated kernel.
#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/recurrent/recurrence.h"

static bool recurrence_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_recurrence_t shape = weft_recurrence_of(node);
  const weft_cell_t *cell = &shape.cell;
  int64_t chains = cell->directions * shape.batch;
  for (uint32_t i = 0; i < WEFT_RECURRENCE_INPUTS; i++) weft_kernel_input(kernel, i);
  for (uint32_t i = 0; i < 3; i++) weft_kernel_output(kernel, i);
  weft_kernel_workspace(kernel, 0, (cell->gates + 1) * weft_type_bytes(&node->outputs[1]->type));
  weft_kernel_fault(kernel);
  const int64_t sizes[] = {shape.steps,  shape.batch,    cell->directions, shape.hidden,
                           shape.strips, cell->reverses, cell->couples};
  weft_kernel_integers(kernel, sizes, WEFT_COUNT(sizes));
  weft_kernel_real(kernel, cell->clip);
  for (size_t d = 0; d < WEFT_COUNT(cell->functions); d++) {
    for (size_t i = 0; i < WEFT_COUNT(cell->functions[d]); i++) {
      weft_kernel_integer(kernel, cell->functions[d][i].code);
      weft_kernel_real(kernel, cell->functions[d][i].alpha);
      weft_kernel_real(kernel, cell->functions[d][i].beta);
    }
  }
  // A warp takes a strip at a time.
  int threads = cell->gates * shape.strips > 16 ? 1024 : 256;
  weft_kernel_spread(kernel, chains, threads);
  kernel->resident_blocks = 1;
  return weft_kernel_instantiate(kernel, "ops/recurrent/recurrence.cuh", "recurrence<%s, %s, %d, %d>",
                                 weft_operand_dtype(node, WEFT_RECURRENCE_PROJECTED),
                                 weft_operand_dtype(node, WEFT_RECURRENCE_WEIGHTS), (int)cell->kind, threads);
}

const weft_lowering_t weft_recurrence_generated = {WEFT_CUDA_KERNEL(recurrence_kernel)};
