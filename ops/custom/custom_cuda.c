// A custom op on a GPU: what its callback enqueues is captured.
#include "capture/emit/native.h"
#include "ops/cuda.h"
#include "ops/custom/custom.h"

static weft_fit_t custom_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return ((const weft_custom_op_t *)node->op->row)->enqueue ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static const char *invoke_enqueue(const weft_custom_op_t *op, const weft_custom_call_t *call, weft_stream_t stream) {
  return op->enqueue(call, stream);
}

static weft_status_t custom_enqueue(const weft_ir_node_t *node, void *const *storages, weft_stream_t stream) {
  return weft_custom_call(node, storages, invoke_enqueue, stream);
}

const weft_lowering_t weft_custom_captured = {WEFT_CUDA_NATIVE(.enqueue = custom_enqueue), .fit = custom_fit};
