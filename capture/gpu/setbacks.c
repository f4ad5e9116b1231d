// Keeping and looking up refusals and faults. Both are rare, so a list will do.
#include "capture/gpu/setbacks.h"

#include <stdio.h>

#include "runtime/base/context.h"

typedef struct weft_refusal {
  weft_digest_t step;
  const weft_lowering_t *lowering;
  uint32_t rank;
  bool is_final;
  const char *cause;
} refusal_t;

static refusal_t *find(const weft_refusals_t *refusals, const refusal_t *wanted) {
  for (size_t i = 0; i < refusals->all.count; i++) {
    refusal_t *known = refusals->all.items[i];
    if (known->lowering == wanted->lowering && known->rank == wanted->rank &&
        memcmp(&known->step, &wanted->step, sizeof known->step) == 0)
      return known;
  }
  return NULL;
}

static weft_status_t add(weft_refusals_t *refusals, refusal_t refusal) {
  refusal_t *known = find(refusals, &refusal);
  if (known) {
    known->is_final = true;
    return WEFT_OK;
  }
  refusal.cause = weft_pool_string(&refusals->pool, weft_last_error());
  known = weft_pool_copy(&refusals->pool, &refusal, 1, sizeof refusal);
  WEFT_CHECK_MEMORY(refusal.cause && known && WEFT_PUSH(&refusals->pool, refusals->all, known));
  return WEFT_OK;
}

weft_status_t weft_refusals_add(weft_refusals_t *refusals, const weft_ir_node_t *node, const weft_lowering_t *lowering,
                                uint32_t rank, bool may_not_last) {
  weft_log(refusals->pool.context, may_not_last ? WEFT_LOG_DEBUG : WEFT_LOG_NOTICE, "%s cannot run by %s: %s",
           weft_node_label(node).text, weft_lowering_name(lowering), weft_last_error());
  weft_pool_t scratch = {.context = refusals->pool.context};
  weft_tuning_key_t key = {.text.pool = &scratch};
  weft_status_t status = weft_tuning_key_find(&key, node);
  weft_pool_clear(&scratch);
  WEFT_TRY(status);
  pthread_mutex_lock(&refusals->lock);
  status = add(refusals, (refusal_t){key.digest, lowering, rank, !may_not_last, NULL});
  pthread_mutex_unlock(&refusals->lock);
  return status;
}

uint32_t weft_refusals_count(weft_refusals_t *refusals, const weft_tuning_key_t *key) {
  uint32_t count = 0;
  pthread_mutex_lock(&refusals->lock);
  for (size_t i = 0; i < refusals->all.count; i++) {
    const refusal_t *known = refusals->all.items[i];
    count += known->is_final && memcmp(&known->step, &key->digest, sizeof known->step) == 0;
  }
  pthread_mutex_unlock(&refusals->lock);
  return count;
}

weft_status_t weft_refusals_check(weft_refusals_t *refusals, const weft_tuning_key_t *key,
                                  const weft_lowering_t *lowering, uint32_t rank) {
  pthread_mutex_lock(&refusals->lock);
  const refusal_t *known = find(refusals, &(refusal_t){.step = key->digest, .lowering = lowering, .rank = rank});
  weft_status_t status = known && known->is_final ? weft_fail(WEFT_ERROR_UNSUPPORTED, "%s", known->cause) : WEFT_OK;
  pthread_mutex_unlock(&refusals->lock);
  return status;
}

static weft_label_t fault_name(const weft_tuning_key_t *key, const weft_lowering_t *lowering) {
  weft_label_t name;
  snprintf(name.text, sizeof name.text, "fault of %s in %s", weft_lowering_name(lowering), key->family.text);
  return name;
}

void weft_faults_add(weft_tuner_t *tuner, const weft_tuning_key_t *key, const weft_lowering_t *lowering) {
  char cause[512];  // Writing the cache may leave an error of its own.
  snprintf(cause, sizeof cause, "%s", weft_last_error());
  bool is_kept = weft_tuner_remember(tuner, fault_name(key, lowering).text);
  weft_set_error("%s faulted while it was timed%s: %s", weft_lowering_name(lowering),
                 is_kept ? ", and the next start will do without it" : "", cause);
}

bool weft_has_faulted(const weft_tuner_t *tuner, const weft_tuning_key_t *key, const weft_lowering_t *lowering) {
  return weft_tuner_remembers(tuner, fault_name(key, lowering).text);
}
