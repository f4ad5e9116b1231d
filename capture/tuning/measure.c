// A step is timed as a chain of copies of itself, which spreads the launch's own cost thin. Where the real plan reads
// its weights from memory, each link has a copy of its own, and none is in the L2 cache when the chain starts.
#include "capture/tuning/measure.h"

#include <math.h>

#include "capture/emit/emit.h"
#include "runtime/base/random.h"

// The pattern's length is prime, so that the rows of a matrix differ.
enum { PATTERN_ELEMENTS = 4099, PATTERN_BYTES = 1 << 20, CHAIN_LENGTH = 16, LAUNCHES = 3 };

// A step slower than this is timed well enough alone.
static const double LONG_STEP_US = 200;

static size_t storage_bytes(const weft_measurement_t *measurement, uint32_t operand) {
  return weft_align(weft_type_bytes(weft_storage_type(measurement->node, operand)), WEFT_STORAGE_ALIGNMENT);
}

static bool is_weight(const weft_measurement_t *measurement, uint32_t operand) {
  return operand < measurement->node->input_count && weft_input_is_settled(measurement->node, operand);
}

static weft_status_t allocate(const weft_measurement_t *measurement, size_t bytes, void **out_memory) {
  weft_status_t status = weft_gpu_allocate(measurement->gpu, bytes, out_memory);
  return status == WEFT_OK ? status : weft_fail(status, "scratch data for tuning: %s", weft_last_error());
}

// Zeros would flatter some kernels, as a GPU runs faster on them. Integers, which may be indices, do round to zero.
static weft_status_t fill(const weft_measurement_t *measurement, uint32_t operand, size_t bytes) {
  const weft_type_t *type = weft_storage_type(measurement->node, operand);
  size_t period = PATTERN_ELEMENTS * weft_dtype_size(type->dtype);
  weft_tensor_t pattern = {*type, weft_allocate(measurement->gpu->pool.context, PATTERN_BYTES, 1)};
  WEFT_CHECK_MEMORY(pattern.data);
  uint64_t seed = operand;
  double scale = is_weight(measurement, operand) || weft_dtype_class(type->dtype) != WEFT_CLASS_REAL ? 0.25 : 1;
  for (int64_t i = 0; i < PATTERN_ELEMENTS; i++) weft_tensor_set(&pattern, i, scale * weft_random_signed(&seed));
  for (size_t at = period; at < WEFT_MIN(bytes, PATTERN_BYTES); at += period)
    memcpy((char *)pattern.data + at, pattern.data, WEFT_MIN(period, PATTERN_BYTES - at));
  cudaStream_t stream = measurement->gpu->libraries.stream;
  weft_status_t status = WEFT_OK;
  for (size_t at = 0; status == WEFT_OK && at < bytes; at += PATTERN_BYTES) {
    status = WEFT_CUDA(cudaMemcpyAsync(measurement->storages[operand] + at, pattern.data,
                                       WEFT_MIN(bytes - at, PATTERN_BYTES), cudaMemcpyDefault, stream));
  }
  status = weft_gpu_finish(stream, status);
  weft_release(measurement->gpu->pool.context, pattern.data);
  return status;
}

// Copies that fill the cache twice over push each other out, so no more are needed.
static weft_status_t chill_weights(weft_measurement_t *measurement) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < measurement->node->input_count; i++) {
    if (weft_input(measurement->node, i) && is_weight(measurement, i)) bytes += storage_bytes(measurement, i);
  }
  if (!bytes) return WEFT_OK;
  measurement->weight_copies = WEFT_MIN(2 * measurement->gpu->l2_bytes / bytes + 1, CHAIN_LENGTH);
  return allocate(measurement, 2 * measurement->gpu->l2_bytes, &measurement->sweeper);
}

weft_status_t weft_measurement_open(weft_measurement_t *measurement) {
  for (int i = 0; i < 2; i++) WEFT_TRY_CUDA(cudaEventCreate(&measurement->events[i]));
  void *memory;
  WEFT_TRY(allocate(measurement, 2 * sizeof *measurement->fault, &memory));
  measurement->fault = memory;
  WEFT_TRY_CUDA(cudaMemsetAsync(measurement->fault, 0, sizeof *measurement->fault, measurement->gpu->libraries.stream));
  measurement->weight_copies = 1;
  if (measurement->has_cold_weights) WEFT_TRY(chill_weights(measurement));
  for (uint32_t i = 0; i < weft_operand_count(measurement->node); i++) {
    if (!weft_operand(measurement->node, i)) continue;
    size_t bytes = storage_bytes(measurement, i) * (is_weight(measurement, i) ? measurement->weight_copies : 1);
    WEFT_TRY(allocate(measurement, bytes, &memory));
    measurement->storages[i] = memory;
    if (i < measurement->node->input_count) WEFT_TRY(fill(measurement, i, bytes));
  }
  return WEFT_OK;
}

static weft_status_t build_chain(const weft_measurement_t *measurement, const weft_choice_t *choice, int length,
                                 bool wants_full_edges, cudaGraphExec_t *out_instance) {
  weft_emitter_t emitter = {.gpu = measurement->gpu,
                            .pool.context = measurement->gpu->pool.context,
                            .fault = measurement->fault,
                            .wants_full_edges = wants_full_edges};
  void *storages[WEFT_MAX_OPERANDS] = {0};
  weft_emission_t emission = {
      .node = measurement->node,
      .lowering = choice->lowering,
      .choice = choice,
      .storages = storages,
      .workspace = measurement->workspace,
      .is_programmatic = weft_lowering_is_kernel(choice->lowering) &&
                         weft_capability_starts_early(measurement->gpu->programs.compute_capability)};
  WEFT_TRY_CUDA(cudaGraphCreate(&emitter.graph, 0));
  weft_frontier_t frontier = {0};
  weft_status_t status = WEFT_OK;
  for (int link = 0; status == WEFT_OK && link < length; link++) {
    for (uint32_t i = 0; i < weft_operand_count(measurement->node); i++) {
      size_t copy = is_weight(measurement, i) ? link % measurement->weight_copies : 0;
      if (measurement->storages[i]) storages[i] = measurement->storages[i] + copy * storage_bytes(measurement, i);
    }
    status = weft_emit_step(&emitter, &emission, &frontier);
  }
  if (status == WEFT_OK) status = weft_emitter_instantiate(&emitter, out_instance);
  if (emitter.graph) cudaGraphDestroy(emitter.graph);
  weft_pool_clear(&emitter.pool);
  if (emitter.wants_full_edges && !wants_full_edges)
    return build_chain(measurement, choice, length, true, out_instance);
  return status == WEFT_ERROR_DEVICE ? WEFT_ERROR_UNSUPPORTED : status;
}

static weft_status_t reserve_workspace(weft_measurement_t *measurement, size_t bytes) {
  if (measurement->workspace && bytes <= measurement->workspace_bytes) return WEFT_OK;
  WEFT_TRY(weft_gpu_finish(measurement->gpu->libraries.stream, WEFT_OK));
  weft_gpu_release(measurement->gpu, measurement->workspace);
  measurement->workspace_bytes = bytes;
  return allocate(measurement, bytes, &measurement->workspace);
}

static weft_status_t time_chain(weft_measurement_t *measurement, const weft_choice_t *choice, int length, int launches,
                                double *out_microseconds) {
  cudaStream_t stream = measurement->gpu->libraries.stream;
  cudaGraphExec_t instance = NULL;
  WEFT_TRY(reserve_workspace(measurement, choice->variants.workspace_bytes[choice->variant]));
  WEFT_TRY(build_chain(measurement, choice, length, false, &instance));
  weft_status_t status = WEFT_OK;
  *out_microseconds = INFINITY;
  for (int i = 0; status == WEFT_OK && i < launches; i++) {
    double microseconds = 0;
    if (measurement->sweeper)
      status = WEFT_CUDA(cudaMemsetAsync(measurement->sweeper, i, 2 * measurement->gpu->l2_bytes, stream));
    if (status == WEFT_OK) status = weft_gpu_time(instance, stream, measurement->events, &microseconds);
    *out_microseconds = fmin(*out_microseconds, microseconds / length);
  }
  if (status == WEFT_ERROR_DEVICE_LOST) measurement->culprit = choice->lowering;
  cudaGraphExecDestroy(instance);
  return status == WEFT_ERROR_DEVICE ? WEFT_ERROR_UNSUPPORTED : status;
}

weft_status_t weft_measurement_time(weft_measurement_t *measurement, weft_choice_t *choice) {
  double microseconds = 0;
  WEFT_TRY(time_chain(measurement, choice, 1, 2, &microseconds));
  if (microseconds < LONG_STEP_US) WEFT_TRY(time_chain(measurement, choice, CHAIN_LENGTH, LAUNCHES, &microseconds));
  choice->nanoseconds = fmax(1e3 * microseconds, 1);
  return WEFT_OK;
}

weft_status_t weft_measurement_run(weft_measurement_t *measurement, const weft_choice_t *choice) {
  const weft_ir_node_t *node = measurement->node;
  for (uint32_t i = node->input_count; i < weft_operand_count(node); i++)
    WEFT_TRY_CUDA(cudaMemsetAsync(measurement->storages[i], WEFT_UNWRITTEN, storage_bytes(measurement, i),
                                  measurement->gpu->libraries.stream));
  return time_chain(measurement, choice, 1, 1, &(double){0});
}

void weft_measurement_close(weft_measurement_t *measurement) {
  weft_gpu_finish(measurement->gpu->libraries.stream, WEFT_ERROR_DEVICE);
  for (int i = 0; i < WEFT_MAX_OPERANDS; i++) weft_gpu_release(measurement->gpu, measurement->storages[i]);
  weft_gpu_release(measurement->gpu, measurement->sweeper);
  weft_gpu_release(measurement->gpu, measurement->fault);
  weft_gpu_release(measurement->gpu, measurement->workspace);
  for (int i = 0; i < 2; i++) {
    if (measurement->events[i]) cudaEventDestroy(measurement->events[i]);
  }
}
