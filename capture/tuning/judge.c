// Finding a step's right outputs on its scratch data, and comparing with them.
#include "capture/tuning/judge.h"

#include <math.h>

#include "runtime/base/random.h"
#include "runtime/ir/build/evaluate.h"

// A larger output is compared at about this many places.
enum { MOST_COMPARED = 1 << 19 };

// In arithmetic operations, of which reading or writing an element is worth several.
static const double MOST_QUICK_WORK = 3e7, WORK_PER_ELEMENT = 16;

// An op lists its plainest kernel last.
const weft_lowering_t *weft_judge_witness(const weft_target_t *target, const weft_ir_node_t *node,
                                          const weft_lowering_t *judged) {
  double work = node->op->work ? node->op->work(node) : 0;
  for (uint32_t i = 0; i < weft_operand_count(node); i++)
    work += weft_operand(node, i) ? WORK_PER_ELEMENT * (double)weft_type_count(&weft_operand(node, i)->type) : 0;
  for (int i = WEFT_MAX_LOWERINGS; work > MOST_QUICK_WORK && i--;) {
    const weft_lowering_t *lowering = weft_target_lowering(target, node, i);
    bool are_independent =
        lowering != judged && !(weft_lowering_is_library(lowering) && weft_lowering_is_library(judged));
    if (are_independent && weft_lowering_fit(lowering, node, target) != WEFT_FIT_NONE) return lowering;
  }
  return NULL;
}

// Room for a few roundings in the coarsest of the node's types, or for a long sum in another order.
static double tolerance(const weft_measurement_t *measurement) {
  double most = 0;
  for (uint32_t i = 0; i < weft_operand_count(measurement->node); i++) {
    weft_dtype_t dtype = measurement->storages[i] ? weft_storage_type(measurement->node, i)->dtype : WEFT_DTYPE_UNKNOWN;
    if (dtype == WEFT_F32 && measurement->gpu->libraries.allows_tf32) dtype = WEFT_F16;
    if (dtype == WEFT_BF16) most = fmax(most, 0x1p-4);
    if (dtype == WEFT_F16) most = fmax(most, 0x1p-7);
    if (dtype == WEFT_F32) most = fmax(most, 0x1p-13);
    if (dtype == WEFT_F64) most = fmax(most, 0x1p-40);
  }
  return most;
}

// An element that sums to nearly nothing still carries the rounding of its terms, which the typical element stands for.
// A steep function after the sum magnifies that rounding, as it does the shaking.
static weft_status_t compare(const weft_tensor_t *found, const weft_tensor_t *expected, const weft_tensor_t *shaken,
                             double within) {
  int64_t count = weft_type_count(&expected->type);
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
    double moved = shaken->data ? weft_tensor_get(shaken, i) : want;
    bool is_near = isfinite(want) && fabs(got - want) <= within * (fabs(want) + typical) + fabs(moved - want);
    is_near |= isfinite(moved) != isfinite(want);
    WEFT_REQUIRE(is_near || got == want || (isnan(got) && isnan(want)), WEFT_ERROR_UNSUPPORTED,
                 "element %lld of its output is %g, not %g", (long long)i, got, want);
  }
  return WEFT_OK;
}

static weft_status_t compare_outputs(const weft_judge_t *judge) {
  const weft_ir_node_t *node = judge->measurement->node;
  for (uint32_t i = node->input_count; i < weft_operand_count(node); i++) {
    const weft_type_t *type = weft_storage_type(node, i);
    bool is_float = weft_dtype_is_float(type->dtype);
    WEFT_TRY(compare(&(weft_tensor_t){*type, judge->found[i]}, &(weft_tensor_t){*type, judge->expected[i]},
                     &(weft_tensor_t){*type, is_float && judge->has_shaken ? judge->shaken[i] : NULL},
                     is_float ? tolerance(judge->measurement) : 0));
  }
  return WEFT_OK;
}

// Copies the operands from `first` on to the host.
static weft_status_t download(weft_judge_t *judge, uint32_t first, void **to) {
  const weft_measurement_t *measurement = judge->measurement;
  cudaStream_t stream = measurement->gpu->libraries.stream;
  for (uint32_t i = first; i < weft_operand_count(measurement->node); i++) {
    if (!weft_operand(measurement->node, i)) continue;
    size_t bytes = weft_type_bytes(weft_storage_type(measurement->node, i));
    if (!to[i]) WEFT_CHECK_MEMORY(to[i] = weft_pool_allocate(&judge->pool, bytes, 1));
    if (!bytes) continue;
    WEFT_TRY(weft_gpu_finish(
        stream, WEFT_CUDA(cudaMemcpyAsync(to[i], measurement->storages[i], bytes, cudaMemcpyDefault, stream))));
  }
  return WEFT_OK;
}

static weft_status_t run(weft_judge_t *judge, const weft_choice_t *choice, void **outputs) {
  WEFT_TRY(weft_measurement_run(judge->measurement, choice));
  return download(judge, judge->measurement->node->input_count, outputs);
}

static void shake(const weft_tensor_t *tensor, double by) {
  uint64_t seed = 0;
  for (int64_t i = 0; weft_dtype_is_float(tensor->type.dtype) && i < weft_type_count(&tensor->type); i++)
    weft_tensor_set(tensor, i, weft_tensor_get(tensor, i) * (1 + by * weft_random_signed(&seed)));
}

// An output may be a part of its storage. The rest stays unwritten here, as it must on the GPU.
static weft_status_t ask_reference(weft_judge_t *judge, void **storages) {
  const weft_ir_node_t *node = judge->measurement->node;
  WEFT_TRY(download(judge, 0, storages));
  weft_array_t operands[WEFT_MAX_OPERANDS] = {0};
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    if (!weft_operand(node, i)) continue;
    operands[i] = (weft_array_t){*weft_operand_layout(node, i), storages[i]};
    if (i >= node->input_count) memset(storages[i], WEFT_UNWRITTEN, weft_type_bytes(weft_storage_type(node, i)));
  }
  if (storages == judge->shaken)
    shake(&(weft_tensor_t){*weft_storage_type(node, 0), storages[0]}, tolerance(judge->measurement));
  return weft_evaluate_node(node, operands, operands + node->input_count);
}

static weft_status_t compare_with_reference(weft_judge_t *judge) {
  if (!judge->has_reference) WEFT_TRY(ask_reference(judge, judge->expected));
  judge->has_reference = true;
  weft_status_t status = compare_outputs(judge);
  if (status == WEFT_OK || judge->has_shaken) return status;
  WEFT_TRY(ask_reference(judge, judge->shaken));
  judge->has_shaken = true;
  return compare_outputs(judge);
}

// WEFT_ERROR_UNSUPPORTED unless it runs and agrees.
static weft_status_t ask_witness(weft_judge_t *judge, const weft_lowering_t *witness) {
  const weft_measurement_t *measurement = judge->measurement;
  weft_choice_t choice = {.lowering = witness, .variants.wanted = WEFT_WANT_FIRST};
  weft_status_t status = weft_choice_plan(&choice, &measurement->gpu->libraries, measurement->node);
  if (status == WEFT_OK) status = choice.variants.count ? run(judge, &choice, judge->expected) : WEFT_ERROR_UNSUPPORTED;
  weft_choice_empty(&choice, judge->pool.context);
  return status == WEFT_OK ? compare_outputs(judge) : status;
}

weft_status_t weft_judge_check(weft_judge_t *judge, const weft_choice_t *choice, const weft_lowering_t *witness) {
  WEFT_TRY(run(judge, choice, judge->found));
  if (witness && !judge->has_reference) {
    weft_status_t status = ask_witness(judge, witness);
    if (status != WEFT_ERROR_UNSUPPORTED) return status;
  }
  weft_status_t status = compare_with_reference(judge);
  return status == WEFT_ERROR_FAULT ? WEFT_OK : status;  // The scratch data then has no right answer.
}
