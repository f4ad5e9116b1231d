// Concat on the CPU: a copy for each part.
#include "ops/concat/concat.h"
#include "ops/cpu.h"
#include "ops/elementwise/program_simd.h"

static void concat_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  weft_layout_t output = *weft_output_layout(node);
  output.offset = 0;
  int64_t threads = jobs->threads;
  int64_t position = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_layout_t part = weft_concat_part(node, &output, &node->inputs[i]->type, &position);
    int64_t count = weft_type_count(&part.type);
    // A part of at least a quarter of the average keeps the threads.
    jobs->threads =
        4.0 * (double)count * node->input_count >= (double)weft_type_count(&output.type) ? (uint32_t)threads : 1;
    if (count) weft_jobs_add_copy(jobs, i, &part);
  }
}

const weft_lowering_t weft_concat_by_blocks = WEFT_CPU_LOWERING("blocks", NULL, concat_plan);
