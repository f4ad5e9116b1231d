// Whether a way to run a step gives the right outputs. The reference back end's code decides. It is too slow for a
// large step, so there a second lowering is asked first, and the reference only if the two differ.
#pragma once

#include "capture/tuning/measure.h"

// Starts as {.measurement = ..., .pool.context = ...}, and ends with the pool.
typedef struct weft_judge {
  weft_measurement_t *measurement;
  weft_pool_t pool;
  // By operand, on the host.
  void *found[WEFT_MAX_OPERANDS], *expected[WEFT_MAX_OPERANDS];
  void *shaken[WEFT_MAX_OPERANDS];  // The reference's again, for inputs that are off by the tolerance.
  bool has_shaken;
  bool has_reference;  // `expected` holds its outputs.
} weft_judge_t;

// The lowering to ask first, which shares no library with the one that is judged. NULL if the step is small, or there
// is none.
const weft_lowering_t *weft_judge_witness(const weft_target_t *target, const weft_ir_node_t *node,
                                          const weft_lowering_t *judged);

// WEFT_ERROR_UNSUPPORTED, naming an element, if the choice is wrong. `witness` may be NULL.
weft_status_t weft_judge_check(weft_judge_t *judge, const weft_choice_t *choice, const weft_lowering_t *witness);
