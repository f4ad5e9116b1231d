// A step is timed as a chain of copies of itself, which spreads the launch's own cost thin. Where the real plan reads
// its weights from memory, each link has a copy of its own, and none is in the L2 cache when the chain starts.
#include "capture/tuning/measure.h"

#include <math.h>

#include "capture/emit/emit.h"
#include "runtime/base/random.h"

// The pattern's length is prime, so that the rows of a matrix differ.
enum { PATTERN_ELEMENTS = 4099, PATTERN_BYTES = 1 << 20, CHAIN_LENGTH = 16, LAUNCHES = 3 };

// A larger output is compared at about this many places.
enum { MOST_COMPARED = 1 << 19 };

// A step slower than this is timed well enough alone.
static const double LONG_STEP_US = 200;

static const weft_type_t *storage_type(const weft_trial_t *trial, uint32_t operand) {
  return &weft_operand(trial->node, operand)->view->base->type;
}

static size_t storage_bytes(const weft_trial_t *trial, uint32_t operand) {
  return weft_align(weft_type_bytes(storage_type(trial, operand)), WEFT_STORAGE_ALIGNMENT);
}

static bool is_weight(const weft_trial_t *trial, uint32_t operand) {
  return operand < trial->node->input_count && weft_input_is_settled(trial->node, operand);
}

static weft_status_t allocate(const weft_trial_t *trial, size_t bytes, void **out_memory) {
  weft_status_t status = weft_gpu_allocate(trial->gpu, bytes, out_memory);
  return status == WEFT_OK ? status : weft_fail(status, "scratch data for tuning: %s", weft_last_error());
}

// Zeros would flatter some kernels, as a GPU runs faster on them. Integers, which may be indices, do round to zero.
static weft_status_t fill(const weft_trial_t *trial, uint32_t operand, size_t bytes) {
  const weft_type_t *type = storage_type(trial, operand);
  size_t period = PATTERN_ELEMENTS * weft_dtype_size(type->dtype);
  weft_tensor_t pattern = {*type, weft_allocate(trial->gpu->pool.context, PATTERN_BYTES, 1)};
  WEFT_CHECK_MEMORY(pattern.data);
  uint64_t seed = operand;
  double scale = is_weight(trial, operand) || weft_dtype_class(type->dtype) != WEFT_CLASS_REAL ? 0.25 : 1;
  for (int64_t i = 0; i < PATTERN_ELEMENTS; i++) weft_tensor_set(&pattern, i, scale * weft_random_signed(&seed));
  for (size_t at = period; at < WEFT_MIN(bytes, PATTERN_BYTES); at += period)
    memcpy((char *)pattern.data + at, pattern.data, WEFT_MIN(period, PATTERN_BYTES - at));
  cudaStream_t stream = trial->gpu->libraries.stream;
  weft_status_t status = WEFT_OK;
  for (size_t at = 0; status == WEFT_OK && at < bytes; at += PATTERN_BYTES) {
    status = WEFT_CUDA(cudaMemcpyAsync(trial->storages[operand] + at, pattern.data, WEFT_MIN(bytes - at, PATTERN_BYTES),
                                       cudaMemcpyDefault, stream));
  }
  status = weft_gpu_finish(stream, status);
  weft_release(trial->gpu->pool.context, pattern.data);
  return status;
}

// Copies that fill the cache twice over push each other out, so no more are needed.
static weft_status_t chill_weights(weft_trial_t *trial) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < trial->node->input_count; i++) {
    if (weft_input(trial->node, i) && is_weight(trial, i)) bytes += storage_bytes(trial, i);
  }
  if (!bytes) return WEFT_OK;
  trial->weight_copies = WEFT_MIN(2 * trial->gpu->l2_bytes / bytes + 1, CHAIN_LENGTH);
  return allocate(trial, 2 * trial->gpu->l2_bytes, &trial->sweeper);
}

weft_status_t weft_trial_open(weft_trial_t *trial) {
  for (int i = 0; i < 2; i++) WEFT_TRY_CUDA(cudaEventCreate(&trial->events[i]));
  void *memory;
  WEFT_TRY(allocate(trial, sizeof *trial->fault, &memory));
  trial->fault = memory;
  WEFT_TRY_CUDA(cudaMemsetAsync(trial->fault, 0, sizeof *trial->fault, trial->gpu->libraries.stream));
  trial->weight_copies = 1;
  if (trial->has_cold_weights) WEFT_TRY(chill_weights(trial));
  for (uint32_t i = 0; i < weft_operand_count(trial->node); i++) {
    if (!weft_operand(trial->node, i)) continue;
    size_t bytes = storage_bytes(trial, i) * (is_weight(trial, i) ? trial->weight_copies : 1);
    WEFT_TRY(allocate(trial, bytes, &memory));
    trial->storages[i] = memory;
    if (i < trial->node->input_count) WEFT_TRY(fill(trial, i, bytes));
  }
  return WEFT_OK;
}

static weft_status_t build_chain(const weft_trial_t *trial, const weft_choice_t *choice, int length,
                                 cudaGraphExec_t *out_instance) {
  weft_emitter_t emitter = {.gpu = trial->gpu, .pool.context = trial->gpu->pool.context, .fault = trial->fault};
  void *storages[WEFT_MAX_OPERANDS] = {0};
  weft_emission_t emission = {.node = trial->node,
                              .lowering = choice->lowering,
                              .choice = choice,
                              .storages = storages,
                              .workspace = trial->workspace,
                              .is_programmatic = weft_lowering_is_kernel(choice->lowering) &&
                                                 weft_capability_starts_early(trial->gpu->programs.compute_capability)};
  WEFT_TRY_CUDA(cudaGraphCreate(&emitter.graph, 0));
  weft_tails_t tails = {0};
  weft_status_t status = WEFT_OK;
  for (int link = 0; status == WEFT_OK && link < length; link++) {
    for (uint32_t i = 0; i < weft_operand_count(trial->node); i++) {
      size_t copy = is_weight(trial, i) ? link % trial->weight_copies : 0;
      if (trial->storages[i]) storages[i] = trial->storages[i] + copy * storage_bytes(trial, i);
    }
    status = weft_emit_step(&emitter, &emission, &tails);
  }
  if (status == WEFT_OK) status = WEFT_CUDA(cudaGraphInstantiate(out_instance, emitter.graph, 0));
  if (emitter.graph) cudaGraphDestroy(emitter.graph);
  weft_pool_clear(&emitter.pool);
  return status == WEFT_ERROR_DEVICE ? WEFT_ERROR_UNSUPPORTED : status;
}

static weft_status_t time_chain(const weft_trial_t *trial, const weft_choice_t *choice, int length, int launches,
                                double *out_microseconds) {
  cudaStream_t stream = trial->gpu->libraries.stream;
  cudaGraphExec_t instance = NULL;
  WEFT_TRY(build_chain(trial, choice, length, &instance));
  weft_status_t status = WEFT_OK;
  *out_microseconds = INFINITY;
  for (int i = 0; status == WEFT_OK && i < launches; i++) {
    double microseconds = 0;
    if (trial->sweeper) status = WEFT_CUDA(cudaMemsetAsync(trial->sweeper, i, 2 * trial->gpu->l2_bytes, stream));
    if (status == WEFT_OK) status = weft_gpu_time(instance, stream, trial->events, &microseconds);
    *out_microseconds = fmin(*out_microseconds, microseconds / length);
  }
  cudaGraphExecDestroy(instance);
  return status;
}

// Room for a few roundings in the coarsest of the node's types, or for a long sum in another order.
static double tolerance(const weft_trial_t *trial) {
  double most = 0;
  for (uint32_t i = 0; i < weft_operand_count(trial->node); i++) {
    weft_dtype_t dtype = trial->storages[i] ? storage_type(trial, i)->dtype : WEFT_DTYPE_UNKNOWN;
    if (dtype == WEFT_F32 && trial->gpu->libraries.allows_tf32) dtype = WEFT_F16;
    if (dtype == WEFT_BF16) most = fmax(most, 0x1p-4);
    if (dtype == WEFT_F16) most = fmax(most, 0x1p-7);
    if (dtype == WEFT_F32) most = fmax(most, 0x1p-13);
    if (dtype == WEFT_F64) most = fmax(most, 0x1p-40);
  }
  return most;
}

// An element that sums to nearly nothing still carries the rounding of its terms, which the typical element stands for.
static weft_status_t compare(const weft_tensor_t *found, const weft_tensor_t *expected, double within) {
  int64_t count = weft_shape_product(&expected->type, 0, expected->type.rank);
  int64_t stride = count / MOST_COMPARED | 1;
  double squares = 0;
  double finite = 0;
  for (int64_t i = count - 1; i >= 0; i -= stride) {
    double want = weft_tensor_get(expected, i);
    squares += isfinite(want) ? want * want : 0;
    finite += isfinite(want) ? 1 : 0;
  }
  double typical = sqrt(squares / fmax(finite, 1));
  for (int64_t i = count - 1; i >= 0; i -= stride) {
    double want = weft_tensor_get(expected, i);
    double got = weft_tensor_get(found, i);
    bool is_near = isfinite(want) && fabs(got - want) <= within * (fabs(want) + typical);
    WEFT_REQUIRE(is_near || got == want || (isnan(got) && isnan(want)), WEFT_ERROR_UNSUPPORTED,
                 "element %lld of its output is %g, not %g", (long long)i, got, want);
  }
  return WEFT_OK;
}

static weft_status_t check_output(weft_trial_t *trial, uint32_t operand) {
  const weft_type_t *type = storage_type(trial, operand);
  cudaStream_t stream = trial->gpu->libraries.stream;
  size_t bytes = weft_type_bytes(type);
  if (!bytes) return WEFT_OK;
  void *found = weft_allocate(trial->gpu->pool.context, bytes, 1);
  WEFT_CHECK_MEMORY(found);
  weft_status_t status = WEFT_CUDA(cudaMemcpyAsync(found, trial->storages[operand], bytes, cudaMemcpyDefault, stream));
  status = weft_gpu_finish(stream, status);
  if (!trial->expected[operand]) {
    trial->expected[operand] = found;
    return status;
  }
  if (status == WEFT_OK)
    status =
        compare(&(weft_tensor_t){*type, found}, &(weft_tensor_t){*type, trial->expected[operand]}, tolerance(trial));
  weft_release(trial->gpu->pool.context, found);
  return status;
}

// The outputs start as NaNs, so that an element that is not written shows.
static weft_status_t time_and_check(weft_trial_t *trial, const weft_choice_t *choice, double *out_microseconds) {
  const weft_ir_node_t *node = trial->node;
  for (uint32_t i = node->input_count; i < weft_operand_count(node); i++)
    WEFT_TRY_CUDA(cudaMemsetAsync(trial->storages[i], 0xff, storage_bytes(trial, i), trial->gpu->libraries.stream));
  WEFT_TRY(time_chain(trial, choice, 1, 2, out_microseconds));
  if (trial->has_expected && !weft_cuda_of(choice->lowering)->kernel) return WEFT_OK;
  for (uint32_t i = node->input_count; i < weft_operand_count(node); i++) WEFT_TRY(check_output(trial, i));
  trial->has_expected = true;
  return WEFT_OK;
}

weft_status_t weft_trial_run(weft_trial_t *trial, weft_choice_t *choice) {
  size_t bytes = choice->variants.workspace_bytes[choice->variant];
  if (!trial->workspace || bytes > trial->workspace_bytes) {
    WEFT_TRY(weft_gpu_finish(trial->gpu->libraries.stream, WEFT_OK));
    weft_gpu_release(trial->gpu, trial->workspace);
    WEFT_TRY(allocate(trial, bytes, &trial->workspace));
    trial->workspace_bytes = bytes;
  }
  double microseconds = 0;
  WEFT_TRY(time_and_check(trial, choice, &microseconds));
  if (microseconds < LONG_STEP_US) WEFT_TRY(time_chain(trial, choice, CHAIN_LENGTH, LAUNCHES, &microseconds));
  choice->nanoseconds = fmax(1e3 * microseconds, 1);
  return WEFT_OK;
}

void weft_trial_close(weft_trial_t *trial) {
  weft_gpu_finish(trial->gpu->libraries.stream, WEFT_ERROR_DEVICE);
  for (int i = 0; i < WEFT_MAX_OPERANDS; i++) {
    weft_gpu_release(trial->gpu, trial->storages[i]);
    weft_release(trial->gpu->pool.context, trial->expected[i]);
  }
  weft_gpu_release(trial->gpu, trial->sweeper);
  weft_gpu_release(trial->gpu, trial->fault);
  weft_gpu_release(trial->gpu, trial->workspace);
  for (int i = 0; i < 2; i++) {
    if (trial->events[i]) cudaEventDestroy(trial->events[i]);
  }
}
