// A graph as stages: parts that each compile to one plan, and between which the host learns sizes.
// docs/reference/shapes.md describes them.
#pragma once

#include "runtime/ir/graph/op.h"

typedef struct weft_program weft_program_t;

// What a plan is compiled from: an engine's whole graph, or a part of it.
typedef struct weft_stage {
  weft_graph_t *graph;                   // Its nodes have the ids of those in `source`.
  const weft_graph_t *source;            // The engine's graph, or a region within it.
  const char *name;                      // Sets it apart in a plan's key. Empty for the whole graph.
  const char *cause;                     // Why the host waits for it. NULL for the graph's last stage.
  const bool *decides_shape;             // By value id.
  const weft_value_t *inputs, *outputs;  // What its ports are in the graph that was cut.
  const bool *is_read_back;              // By output.

  // For a part of a region: the node of the engine's graph that holds it, and the precision that it inherits.
  const weft_ir_node_t *owner;
  uint8_t precision;

  weft_program_t *programs;  // The ways in which it has been cut further.
} weft_stage_t;

static inline bool weft_stage_input_decides_shape(const weft_stage_t *stage, size_t index) {
  return stage->decides_shape[stage->graph->inputs.items[index].value->id];
}

// A stage, or else a node whose regions the host runs.
typedef struct weft_part {
  weft_stage_t *stage;
  const weft_ir_node_t *node;
  const weft_program_t *regions[WEFT_MAX_REGIONS];
} weft_part_t;

// The parts of a graph, in order. The last is a stage that has the graph's outputs and all of its effects.
struct weft_program {
  const weft_graph_t *graph;
  WEFT_LIST(weft_part_t) parts;
  weft_node_t driven;
  weft_program_t *next;
};

// Finds or makes the program of a stage's graph. `driven` is as for weft_cuts_find(). It lasts as long as `pool`.
weft_status_t weft_stage_cut(weft_stage_t *stage, weft_node_t driven, weft_pool_t *pool,
                             const weft_program_t **out_program);
