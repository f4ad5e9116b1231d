// Decision trees as tables, which every row walks through every tree at once, with a few gathers for each level.
#pragma once

#include "runtime/formats/onnx/operators/ml/scores.h"

// How a feature compares with a node's threshold.
enum { WEFT_FOREST_LESS, WEFT_FOREST_EQUAL, WEFT_FOREST_GREATER, WEFT_FOREST_MISSING, WEFT_FOREST_OUTCOMES };

// In the order of TreeEnsemble's codes.
typedef enum weft_forest_aggregate {
  WEFT_FOREST_AVERAGE,
  WEFT_FOREST_SUM,
  WEFT_FOREST_MIN,
  WEFT_FOREST_MAX
} weft_forest_aggregate_t;

// A leaf is its own child for every outcome.
typedef struct weft_forest_node {
  double threshold;
  int32_t feature;
  int32_t leaf;  // Its row of the votes, or -1.
  int32_t children[WEFT_FOREST_OUTCOMES];
} weft_forest_node_t;

// The caller sets `aggregate`, `dtype` and the nodes and roots, and then starts the votes.
typedef struct weft_forest {
  WEFT_LIST(weft_forest_node_t) nodes;
  WEFT_LIST(int32_t) roots;
  int32_t leaves;
  weft_forest_aggregate_t aggregate;
  weft_dtype_t dtype;   // Of the comparisons and sums: float32 or float64.
  weft_tensor_t votes;  // [leaves, targets].
} weft_forest_t;

weft_status_t weft_forest_start_votes(weft_onnx_call_t *call, weft_forest_t *forest, int64_t targets);
weft_status_t weft_forest_vote(weft_forest_t *forest, int32_t leaf, double target, double weight);

// Gives [rows, targets] for the call's input.
weft_status_t weft_forest_build(weft_onnx_call_t *call, const weft_forest_t *forest, weft_value_t *out_scores);
