// Finding the fastest right way to run a step, by trying each.
#pragma once

#include "capture/gpu/gpu.h"

// When a lowering gets its turn, under the plan's options.
typedef enum weft_turn { WEFT_TURN_NEVER, WEFT_TURN_PLAIN_KERNEL, WEFT_TURN_SPARE_CALL, WEFT_TURN_FIRST } weft_turn_t;

weft_turn_t weft_autotune_turn(const weft_plan_t *plan, const weft_lowering_t *lowering, const weft_ir_node_t *node);

// There is more than one way to run it that is worth timing.
bool weft_autotune_has_rivals(const weft_plan_t *plan, const weft_ir_node_t *node);

// Fills an empty choice and records the result. `has_cold_weights`: the plan's weights do not stay in the L2 cache.
// WEFT_ERROR_UNSUPPORTED means that no lowering is left, and the message says why the last was not.
weft_status_t weft_autotune_step(weft_gpu_t *gpu, const weft_plan_t *plan, const weft_ir_node_t *node,
                                 bool has_cold_weights, weft_tuning_key_t *key, weft_choice_t *out_choice);
