// Which stage of a graph runs each node, and what passes between stages.
#pragma once

#include "runtime/engine/cuts.h"
#include "runtime/engine/stages.h"

// Starts zeroed but for the pools, the stage that is cut and its graph.
typedef struct weft_cutter {
  weft_pool_t scratch, *pool;
  const weft_stage_t *whole;
  const weft_graph_t *graph;
  weft_cuts_t cuts;
  uint32_t last;    // The number of the last stage.
  bool recomputes;  // A gradient follows the nodes behind its inputs, so only sizes may pass between stages.

  // By value id.
  bool *is_input;
  uint32_t *earliest;  // The first stage that can compute it,
  uint32_t *literal;   // the first that can have it as a literal,
  uint32_t *needed;    // and the first that needs its elements.
  bool *is_taken;      // From an earlier stage, by a later one.
  uint8_t *wants;      // Of the stage in hand.
  bool *is_given;      // By the stage in hand, to a driven node.

  // By node id.
  uint32_t *homes;  // The stage that runs it, or after which the host does.
  bool *is_member;  // Of the stage in hand.
} weft_cutter_t;

// `driven` is as for weft_cuts_find().
weft_status_t weft_cutter_schedule(weft_cutter_t *self, weft_node_t driven);

// Takes a stage in hand. The stages after it must have marked what they take.
void weft_cutter_find_members(weft_cutter_t *self, uint32_t stage);

// The stage in hand, if it wants the value, gets it from an earlier part.
bool weft_cutter_is_passed(const weft_cutter_t *self, const weft_ir_value_t *value, uint32_t stage);

bool weft_cutter_is_read_back(const weft_cutter_t *self, const weft_ir_value_t *value);
