// The CPU back end: it picks an instruction set, and turns each step into jobs for the threads.
#include "runtime/cpu/backend.h"

#include <stdlib.h>

#include "runtime/cpu/threads.h"
#include "runtime/ir/build/evaluate.h"
#include "runtime/reference/host.h"

// A thread must have this much to do to repay the handing over.
enum { LEAST_SHARE_NS = 2000 };

typedef struct instruction_set {
  const char *word;
  const weft_support_t *supports;
} instruction_set_t;

// Each includes those before it.
static const instruction_set_t instruction_sets[] = {
    {"baseline", weft_cpu_supports_baseline},
#ifdef __x86_64__
    {"avx2", weft_cpu_supports_avx2},
    {"avx512", weft_cpu_supports_avx512},
#endif
};

typedef struct device {
  weft_host_t host;
  weft_engine_options_t options;  // With the number of threads filled in.
  weft_target_t target;
} device_t;

static size_t widest_instruction_set(void) {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return has_avx512 ? 2 : 1;
#else
  return 0;
#endif
}

static weft_status_t choose_instruction_set(const instruction_set_t **out_set) {
  const char *limit = getenv("WEFT_CPU_INSTRUCTIONS");
  size_t index = WEFT_COUNT(instruction_sets) - 1;
  while (limit && *limit && strcmp(limit, instruction_sets[index].word) != 0) {
    WEFT_REQUIRE(index--, WEFT_ERROR_ARGUMENT, "WEFT_CPU_INSTRUCTIONS is \"%s\", not baseline, avx2 or avx512", limit);
  }
  *out_set = &instruction_sets[WEFT_MIN(index, widest_instruction_set())];
  return WEFT_OK;
}

// Leaves `jobs` empty for a node that runs by its reference. `cost_ns` is for one thread.
static weft_status_t plan_jobs(const device_t *device, const weft_lowering_t *lowering, double cost_ns,
                               weft_jobs_t *jobs) {
  if (!lowering || !lowering->implementation) return WEFT_OK;
  double most = device ? (double)device->options.threads : 1;
  jobs->threads = (uint32_t)WEFT_MAX(WEFT_MIN(cost_ns / LEAST_SHARE_NS, most), 1);
  ((const weft_cpu_lowering_t *)lowering->implementation)->plan(jobs);
  return jobs->pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

// Puts each thread's scratch in the same place for all jobs, so that its lines stay in that core's cache. Otherwise a
// thread writes where another has just worked, and waits for each line. Scratch that no cache holds gains nothing.
static void align_scratch(weft_plan_t *plan) {
  enum { MOST_CACHED_BYTES = 2 << 20 };
  weft_step_t *end = plan->steps + plan->info.step_count;
  size_t widest = 0;
  for (const weft_step_t *step = plan->steps; step < end; step++) {
    for (const weft_job_t *job = step->choice; job; job = job->next) {
      if (job->scratch_bytes <= MOST_CACHED_BYTES) widest = WEFT_MAX(widest, job->scratch_bytes);
    }
  }
  for (weft_step_t *step = plan->steps; step < end; step++) {
    for (weft_job_t *job = (weft_job_t *)step->choice; job; job = job->next) {
      if (!job->scratch_bytes) continue;
      job->scratch_bytes = WEFT_MAX(job->scratch_bytes, widest);
      step->workspace_bytes = WEFT_MAX(step->workspace_bytes, job->threads * job->scratch_bytes);
    }
  }
}

static weft_status_t cpu_select(void *device, weft_plan_t *plan) {
  for (weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    weft_jobs_t jobs = {.node = step->node, .pool = &plan->pool};
    WEFT_TRY(plan_jobs(device, step->lowering, step->info.cost_ns, &jobs));
    step->choice = jobs.first;
    step->workspace_bytes = jobs.workspace_bytes;
    if (jobs.first) step->info.cost_ns /= jobs.first->threads;
  }
  align_scratch(plan);
  return WEFT_OK;
}

static weft_status_t evaluate_jobs(device_t *device, weft_jobs_t *jobs, const weft_array_t *operands) {
  const weft_ir_node_t *node = jobs->node;
  if (!weft_type_count(weft_output_type(node))) return weft_evaluate_node(node, operands, operands + node->input_count);
  double cost_ns = (double)weft_type_bytes(weft_output_type(node)) / device->target.costs.bytes_per_ns;
  WEFT_TRY(plan_jobs(device, weft_target_first_lowering(&device->target, &device->options, node), cost_ns, jobs));
  void **addresses = WEFT_NEW(jobs->pool, void *, weft_operand_count(node));
  char *workspace = weft_pool_allocate(jobs->pool, 1, jobs->workspace_bytes + WEFT_CACHE_LINE);
  WEFT_CHECK_MEMORY(addresses && workspace);
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (operands[i].data) addresses[i] = weft_layout_start(&operands[i].layout, operands[i].data);
  }
  weft_threads_enter();
  bool is_done =
      jobs->first && weft_jobs_run(jobs->first, addresses, workspace + -(uintptr_t)workspace % WEFT_CACHE_LINE);
  weft_threads_leave();
  return is_done ? WEFT_OK : weft_evaluate_node(node, operands, operands + node->input_count);
}

static weft_status_t cpu_evaluate(void *device, const weft_ir_node_t *node, const weft_array_t *operands) {
  weft_pool_t pool = {.context = ((device_t *)device)->host.context};
  weft_status_t status = evaluate_jobs(device, &(weft_jobs_t){.node = node, .pool = &pool}, operands);
  weft_pool_clear(&pool);
  return status;
}

static bool run_step(const void *choice, void *const *operands, void *workspace) {
  return weft_jobs_run(choice, operands, workspace);
}

static weft_status_t cpu_open(const weft_context_t *context, const weft_engine_options_t *options,
                              weft_device_info_t *out_info, void **out_device) {
  static const weft_executor_t executor = {weft_threads_enter, weft_threads_leave, run_step};
  const instruction_set_t *set = NULL;
  WEFT_TRY(choose_instruction_set(&set));
  device_t *device = *out_device = weft_allocate(context, 1, sizeof *device);
  WEFT_CHECK_MEMORY(device);
  *device = (device_t){{context, &executor}, *options, weft_cpu_target};
  device->target.supports = set->supports;
  if (!options->threads) device->options.threads = weft_core_count();
  *out_info = (weft_device_info_t){.name = "CPU", .instruction_set = set->word, .threads = device->options.threads};
  return weft_threads_retain((uint32_t)device->options.threads);
}

static void cpu_close(void *device) {
  weft_threads_release();
  weft_release(((device_t *)device)->host.context, device);
}

static void cpu_adapt(void *device, weft_target_t *target) {
  target->supports = ((device_t *)device)->target.supports;
}

const weft_backend_t weft_cpu_backend = {
    WEFT_HOST_BACKEND, .open = cpu_open, .close = cpu_close, .adapt = cpu_adapt, .evaluate = cpu_evaluate,
};

const weft_target_t weft_cpu_target = {
    .supports = weft_cpu_supports_baseline,
    .costs = {.library_call_ns = 2000,
              .kernel_ns = 100,
              .crossing_ns = 1000,
              .bytes_per_ns = 20,
              .half_work_per_ns = 80,
              .float_work_per_ns = 80},
    .wanted_passes = WEFT_WANTS_PACKING,
    .default_lanes = 1,
    .patches_every_step = true,
    .select = cpu_select,
};
