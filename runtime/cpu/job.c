// Planning a node's jobs.
#include "runtime/cpu/job.h"

void weft_jobs_add(weft_jobs_t *jobs, weft_task_function_t *run, const void *parameters, size_t parameter_bytes,
                   int64_t task_count, size_t scratch_bytes) {
  weft_job_t *job = WEFT_NEW(jobs->pool, weft_job_t, 1);
  if (!job) return;
  *job = (weft_job_t){.run = run,
                      .parameters = weft_pool_copy(jobs->pool, parameters, 1, parameter_bytes),
                      .task_count = task_count,
                      .scratch_bytes = weft_align(scratch_bytes, WEFT_CACHE_LINE),
                      .threads = (uint32_t)WEFT_MAX(WEFT_MIN(jobs->threads, task_count), 1)};
  jobs->workspace_bytes = WEFT_MAX(jobs->workspace_bytes, job->threads * job->scratch_bytes);
  *(jobs->last ? &jobs->last->next : &jobs->first) = job;
  jobs->last = job;
}

weft_parts_t weft_parts(int64_t items, int64_t unit, int64_t parts) {
  return (weft_parts_t){items, unit, WEFT_MAX(WEFT_MIN(parts, weft_divide_up(items, unit)), 1)};
}

weft_fit_t weft_fit_float(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  bool fits = node->inputs[0]->type.dtype == WEFT_F32;
  for (uint32_t i = 0; fits && i < weft_operand_count(node); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    fits = !value || value->type.dtype == WEFT_F32 || !weft_dtype_is_float(value->type.dtype);
  }
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}
