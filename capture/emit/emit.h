// Writing steps into a cudaGraph_t as native nodes. Threads may emit at once, each with its own emitter.
#pragma once

#include "capture/emit/native.h"
#include "capture/gpu/gpu.h"

// What a native graph needs for as long as it lives. Starts as {.pool.context = ...}.
typedef struct weft_graph_resources {
  weft_pool_t pool;
  // For the names that have none from the application. They outlast a rebuild, as a clone of the graph may.
  struct weft_events {
    weft_pool_t pool;
    weft_table_t by_name;
    WEFT_LIST(cudaEvent_t) all;
  } events;
  WEFT_LIST(struct weft_launch *) launches;       // Of the kernels that take a scalar by value.
  WEFT_LIST(struct weft_patchable *) patchables;  // The generated kernels that point into an input or an output.
} weft_graph_resources_t;

struct weft_emitter {
  weft_gpu_t *gpu;
  weft_pool_t pool;
  cudaGraph_t graph;  // The innermost one. Becomes NULL if a failed capture takes it with it.
  uint32_t *fault;    // Two words: a fault code, and the alarm for an overflow.
  uint32_t fault_base;
  uint32_t step_count;  // So far, with those of regions. A step's fault code is the base plus its number in this count.
  size_t kernel_count;
  weft_graph_resources_t *resources;  // Needed for native nodes.
  bool wants_full_edges;              // None is to be programmatic.
  bool has_programmatic_edges;
  bool dissolves_children;  // A child step's nodes go into the graph itself.
};

// The native nodes that the next one must follow. With none, `nodes` is NULL.
struct weft_frontier {
  const cudaGraphNode_t *nodes;
  size_t count;
};

// A plan or a region's plan, with addresses.
typedef struct weft_frame {
  const weft_plan_t *plan;
  void *const *slots;
  void *const *scalars;  // By input: where the host keeps its value, or NULL.
  bool is_region;
  bool is_conditional;           // It lies, at any depth, in the body of a conditional node.
  const weft_step_t **emitting;  // Optional. Set to each step while its nodes are made, and else to NULL.
} weft_frame_t;

// One step, with addresses.
struct weft_emission {
  const weft_ir_node_t *node;
  const weft_lowering_t *lowering;
  const weft_choice_t *choice;  // Needed for a library call, or a variant but the first.
  const weft_frame_t *frame;    // This and the step are needed for a native node.
  const weft_step_t *step;
  void *const *storages;  // By operand.
  void *workspace;
  bool is_programmatic;
  bool has_company;  // Steps of other lanes may run beside it.
  uint32_t fault_code;
};

// Adds the step's nodes after `*frontier`, and moves `*frontier` to their end.
weft_status_t weft_emit_step(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier);

// Adds a plan's steps after `*frontier`, which has one kernel or nothing, and moves `*frontier` to the nodes that end
// them.
weft_status_t weft_emit_plan(weft_emitter_t *emitter, const weft_frame_t *frame, weft_frontier_t *frontier);

// Each of these adds one node after `*frontier`, and moves `*frontier` to it.
weft_status_t weft_emit_empty(weft_emitter_t *emitter, weft_frontier_t *frontier);
weft_status_t weft_emit_copy(weft_emitter_t *emitter, void *to, const void *from, size_t bytes,
                             weft_frontier_t *frontier);
weft_status_t weft_emit_launch(weft_emitter_t *emitter, const struct cudaKernelNodeParams *parameters,
                               bool is_programmatic, weft_frontier_t *frontier);

// Leaves `wants_full_edges` set just if it fails, and the programmatic edges may be why. Emit the graph again then.
weft_status_t weft_emitter_instantiate(weft_emitter_t *emitter, cudaGraphExec_t *out_instance);

// Moves `*frontier` to a node that was just added.
weft_status_t weft_frontier_move(weft_emitter_t *emitter, cudaGraphNode_t node, weft_frontier_t *frontier);

// Adds the kernel nodes of the emitter's graph, but not of the graphs within it, to its count.
weft_status_t weft_emitter_count_kernels(weft_emitter_t *emitter);

// Where the host keeps a value of rank 0. NULL if only the device knows it.
void *weft_frame_scalar(const weft_frame_t *frame, const weft_ir_value_t *value);

// Patches the kernels whose scalars have changed, in the graph and in its instance. One in a region cannot be patched:
// then `out_is_stale` says that the plan must be emitted again.
weft_status_t weft_graph_resources_refresh(const weft_graph_resources_t *resources, cudaGraphExec_t instance,
                                           bool *out_is_stale);

// Adds a child node, whose graph is the emitter's while `fill` runs.
typedef weft_status_t weft_fill_t(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier);
weft_status_t weft_emit_child(weft_emitter_t *emitter, const weft_emission_t *emission, weft_fill_t *fill,
                              weft_frontier_t *frontier);
