// A plan as plain data: steps, their lanes and edges, and the place of every value. It holds no address.
#pragma once

#include "runtime/backend/target.h"

// Storage starts on this boundary, which is what cuBLASLt's fastest algorithms assume.
enum { WEFT_STORAGE_ALIGNMENT = 256 };

typedef struct weft_step {
  weft_step_info_t info;
  const weft_ir_node_t *node;
  // By operand: the value that owns the storage which the step touches through it. NULL if it touches none.
  const weft_ir_value_t **storages;
  const weft_lowering_t *lowering;
  const void *choice;   // The back end's record of the variant that it selected.
  bool is_choice_open;  // Nothing was chosen. A later plan may fill that record in, so it must not be read.
  bool is_stuck;        // Selection failed, as nothing runs it. Its nodes may yet run apart.
  bool has_company;     // Steps of other lanes may run beside it.
  size_t workspace_bytes;
  // Earlier steps that must end before it starts. Its edges, in `info`, are enough to imply these.
  WEFT_LIST(uint32_t) needs;
  // Each region's plan keeps its arena in the step's workspace, and its constants among this plan's, from an index on.
  weft_plan_t *regions[WEFT_MAX_REGIONS];
  size_t first_constants[WEFT_MAX_REGIONS];
} weft_step_t;

// A session binds each slot to an address. They are the arena, the inputs, the outputs, the constants, the states.
enum { WEFT_SLOT_ARENA, WEFT_SLOT_INPUTS };

typedef struct weft_place {
  uint32_t slot;
  size_t offset;  // In bytes.
} weft_place_t;

struct weft_plan {
  weft_pool_t pool;
  weft_plan_info_t info;
  weft_engine_options_t options;
  weft_target_t target;
  weft_graph_t *source;  // The user's graph.
  weft_graph_t *graph;   // What the passes made of it.
  weft_step_t *steps;
  uint32_t *clocks;      // For each step and lane: how many of the lane's steps have ended when the step has.
  weft_place_t *places;  // By id, for the values that own storage.
  size_t workspace_offsets[WEFT_MAX_LANES], workspace_bytes[WEFT_MAX_LANES];  // In the arena.
  WEFT_LIST(const weft_ir_value_t *) constants;  // And external buffers. Its regions' follow its own.
  size_t own_constant_count;
  WEFT_LIST(weft_stage_info_t) earlier_stages;  // Only from weft_plan_create().
  // A back end's selection may set this, to have the steps' choices handed back when the plan is destroyed.
  void (*deselect)(void *device, weft_plan_t *plan);
};

// Refuses options that are out of range.
weft_status_t weft_options_resolve(const weft_engine_options_t *options, weft_engine_options_t *out_options);

// `source` must not change while the plan lives.
weft_status_t weft_plan_compile(weft_graph_t *source, const weft_engine_options_t *options, const weft_tensor_t *inputs,
                                const weft_target_t *target, weft_plan_t **out_plan);

// The stages of compilation, in order.
weft_status_t weft_plan_list_steps(weft_plan_t *plan);
void weft_plan_estimate(weft_plan_t *plan);
weft_status_t weft_plan_compile_regions(weft_plan_t *plan);
weft_status_t weft_plan_apply_cost_hints(weft_plan_t *plan);
weft_status_t weft_plan_assign_lanes(weft_plan_t *plan);
weft_status_t weft_plan_add_edges(weft_plan_t *plan);
weft_status_t weft_plan_assign_memory(weft_plan_t *plan);

// The metadata that divides a node's cost hint among its steps: a whole number for each, in order, with spaces between.
#define WEFT_COST_PARTS "cost-parts"

// The least that a step must read and write.
double weft_step_bytes(const weft_step_t *step);

// Proves, from the edges and places alone, that every legal order of the steps computes the graph.
weft_status_t weft_plan_check(const weft_plan_t *plan);
weft_status_t weft_plan_check_states(const weft_plan_t *plan);  // A part of that.

static inline uint32_t weft_plan_output_slot(const weft_plan_t *plan, size_t index) {
  return (uint32_t)(WEFT_SLOT_INPUTS + plan->graph->inputs.count + index);
}

static inline uint32_t weft_plan_constant_slot(const weft_plan_t *plan, size_t index) {
  return weft_plan_output_slot(plan, plan->graph->outputs.count + index);
}

static inline uint32_t weft_plan_state_slot(const weft_plan_t *plan, size_t index) {
  return weft_plan_constant_slot(plan, plan->constants.count + index);
}

static inline uint32_t weft_plan_slot_count(const weft_plan_t *plan) {
  return weft_plan_state_slot(plan, plan->graph->states.count);
}

static inline void *weft_step_workspace(const weft_plan_t *plan, void *const *slots, const weft_step_t *step) {
  return (char *)slots[WEFT_SLOT_ARENA] + plan->workspace_offsets[step->info.lane];
}

// The addresses of a region's slots, given those of its plan's. Its inputs and outputs are the step's, except that a
// loop's body writes to the workspace: after each turn, its output i is to be copied over the step's input i. NULL when
// out of memory.
void **weft_region_slots(const weft_plan_t *plan, void *const *slots, const weft_step_t *step, int region,
                         weft_pool_t *pool);

static inline uint32_t *weft_plan_clock(const weft_plan_t *plan, size_t step) {
  return &plan->clocks[step * plan->info.lane_count];
}

// The start of the storage that a value lies in, given the address of each slot.
static inline void *weft_plan_storage(const weft_plan_t *plan, void *const *slots, const weft_ir_value_t *value) {
  const weft_place_t *place = &plan->places[value->view->base->id];
  return (char *)slots[place->slot] + place->offset;
}

// The value fills only some of its storage. Steps write such values only as the parts of a `joined` node.
static inline bool weft_value_is_part(const weft_ir_value_t *value) {
  return value != value->view->base && weft_type_count(&value->type) < weft_type_count(&value->view->base->type);
}

static inline const weft_ir_value_t *weft_step_storage(const weft_step_t *step, uint32_t operand) {
  return step->storages[operand];
}
