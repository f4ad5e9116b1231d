// Running a graph through every lowering and variant that fits its steps, whether or not the tuner would pick it.
#pragma once

#include "capture/kernels/program.h"
#include "runtime/plan/plan.h"

// A lowering that fits a step.
typedef struct pairing {
  size_t step;
  const weft_ir_node_t *node;
  const weft_lowering_t *lowering;
} pairing_t;

typedef WEFT_LIST(pairing_t) pairings_t;

// In the plan's pool, by step.
pairings_t candidates_list(weft_plan_t *plan, uint32_t compute_capability);

// Requests the kernel of every variant of every pairing.
weft_status_t candidates_request_kernels(weft_plan_t *plan, weft_programs_t *programs);

// Makes sessions on the engine, checks what they give, and destroys them. False ends the rounds.
typedef bool candidates_round_t(weft_engine_t *engine, const void *user);

// Calls `round` until each step of each plan has taken all its candidates: in round n, the nth. The engine must be a
// new one on a GPU, and is good only for destroying afterwards. False if a round was.
bool candidates_run_rounds(weft_engine_t *engine, candidates_round_t *round, const void *user);

// As test_agrees_with_unoptimized(), for every candidate.
bool candidates_agree_with_reference(const weft_graph_t *graph, const weft_engine_options_t *options);
