// What a plan is made for: how a back end runs each op, what that costs, and what its device can do.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/backend/variant.h"
#include "weft/plan.h"

enum { WEFT_MAX_LOWERINGS = 6 };

// How an op's operands are to lie. Operands are numbered with the outputs after the inputs.
typedef struct weft_layout_rule {
  weft_order_t (*order)(const weft_ir_node_t *node, uint32_t operand);
  // NULL: only a dense layout in that order will do.
  bool (*accepts)(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);
} weft_layout_rule_t;

// The layout rule of code that weft does not know: each operand is row-major, and starts its storage.
weft_order_t weft_order_row_major(const weft_ir_node_t *node, uint32_t operand);
bool weft_layout_is_whole(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);
#define WEFT_WHOLE_OPERANDS \
  { weft_order_row_major, weft_layout_is_whole }

// How a back end runs one op, or every op that has one of some traits.
typedef struct weft_support {
  const weft_op_def_t *op;
  uint32_t traits;
  bool widens;  // Its lowerings take float32 but no 16-bit floats, so casts go around such a node.
  const weft_lowering_t *lowerings[WEFT_MAX_LOWERINGS];  // In order of preference when nothing is measured.
  weft_layout_rule_t layout;                             // Zeroed: any layout will do.
  // For an op with an expansion that is not a composite: whether this node must run expanded.
  bool (*decomposes)(const weft_ir_node_t *node);
  // Optional. Input 1 in the form that the lowerings read, added to the graph of the node's inputs; NULL to leave it.
  weft_ir_value_t *(*pack)(weft_graph_t *graph, const weft_ir_node_t *node, const weft_engine_options_t *options);
  // For an op that only moves every element of its inputs: moves those of input `index` back. The engine then need not
  // keep a weight beside what such ops make of it.
  void (*restore)(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output, const weft_array_t *input);
} weft_support_t;

// Round figures, in nanoseconds. They only have to rank steps; a device replaces those that it times.
typedef struct weft_costs {
  double library_call_ns, kernel_ns;
  double crossing_ns;  // What an edge between lanes costs over one within a lane.
  double bytes_per_ns, half_work_per_ns, float_work_per_ns;
} weft_costs_t;

// The passes that only some devices want.
enum {
  WEFT_WANTS_SPLIT_SUMS = 1 << 0,
  WEFT_WANTS_EDGE_CASTS = 1 << 1,
  WEFT_WANTS_PACKING = 1 << 2,
  WEFT_WANTS_BUNDLES = 1 << 3,
  WEFT_WANTS_PADDED_CHANNELS = 1 << 4,
  WEFT_WANTS_LIMITED_MASKS = 1 << 5,
  WEFT_WANTS_SIGNED_BYTES = 1 << 8,
};

struct weft_target {
  // The first row that matches an op is that op's. The last has neither an op nor traits, and serves all others.
  const weft_support_t *supports;
  weft_costs_t costs;
  uint32_t wanted_passes;
  uint32_t compute_capability;  // Of a GPU: 90 for sm_90.
  uint32_t default_lanes;       // The most that the planner uses unless it is told otherwise.
  bool has_programmatic_edges;
  bool patches_every_step;  // Otherwise only its kernels can be pointed at other memory.

  // Optional. May replace each step's lowering and cost, and sets its choice and workspace.
  weft_status_t (*select)(void *device, weft_plan_t *plan);
  // Set only where the device cannot multiply bf16. It tells the user that float32 takes its place.
  void (*report_no_bf16)(void *device);
  void *device;
  weft_plan_variant_t variant;
  const bool *is_unfused;  // Optional, by the id of a user's node: it is to run in the simplest steps.

  // Set to have nothing narrowed to fp16, and the values that would be measured instead. Only on the host.
  struct weft_range_survey *survey;
  const weft_ir_node_t *surveyed_owner;  // For a region, the outermost node that it is in.
};

const weft_support_t *weft_target_support(const weft_target_t *target, const weft_op_def_t *op);

// For a pass that has bf16 to multiply: true if it must use float32, which the user is then told.
static inline bool weft_target_forgoes_bf16(const weft_target_t *target) {
  if (target->report_no_bf16) target->report_no_bf16(target->device);
  return target->report_no_bf16 != NULL;
}

// Lowering `index` of the node's op. NULL past the last.
static inline const weft_lowering_t *weft_target_lowering(const weft_target_t *target, const weft_ir_node_t *node,
                                                          int index) {
  return weft_target_support(target, node->op)->lowerings[index];
}

// The lowering that a node gets when nothing is measured. NULL if none fits.
const weft_lowering_t *weft_target_first_lowering(const weft_target_t *target, const weft_engine_options_t *options,
                                                  const weft_ir_node_t *node);

// The node can work on an operand that lies so.
bool weft_target_accepts(const weft_target_t *target, const weft_ir_node_t *node, uint32_t operand,
                         const weft_layout_t *layout);
