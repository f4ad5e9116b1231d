// The ways to run a step that have failed on this GPU, so that they are not taken again. A refusal is remembered for as
// long as the engine lasts. A fault ends the process's use of the GPU, so it is remembered in the disk cache.
#pragma once

#include "capture/gpu/choice.h"

// Starts with a context and a lock. Any thread may use it.
typedef struct weft_refusals {
  pthread_mutex_t lock;
  weft_pool_t pool;
  WEFT_LIST(struct weft_refusal *) all;
} weft_refusals_t;

// Notes, with the last error, that a variant could not be put in a graph. A failure that may not last counts as a
// refusal only the second time.
weft_status_t weft_refusals_add(weft_refusals_t *refusals, const weft_ir_node_t *node, const weft_lowering_t *lowering,
                                uint32_t rank, bool may_not_last);

// How many ways to run such a step have been refused.
uint32_t weft_refusals_count(weft_refusals_t *refusals, const weft_tuning_key_t *key);

// WEFT_ERROR_UNSUPPORTED, with the cause, for a variant that has been refused.
weft_status_t weft_refusals_check(weft_refusals_t *refusals, const weft_tuning_key_t *key,
                                  const weft_lowering_t *lowering, uint32_t rank);

// A fault bars its whole lowering from every size of the step, as a library ranks its algorithms anew for each.
void weft_faults_add(weft_tuner_t *tuner, const weft_tuning_key_t *key, const weft_lowering_t *lowering);
bool weft_has_faulted(const weft_tuner_t *tuner, const weft_tuning_key_t *key, const weft_lowering_t *lowering);
