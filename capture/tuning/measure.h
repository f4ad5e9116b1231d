// Running and timing one way to run a node, inside a graph, on scratch data.
#pragma once

#include "capture/gpu/gpu.h"

// Starts as {.gpu = ..., .node = ..., .has_cold_weights = ...}.
typedef struct weft_measurement {
  weft_gpu_t *gpu;
  const weft_ir_node_t *node;
  bool has_cold_weights;  // In the real plan they leave the L2 cache between one launch and the next.

  char *storages[WEFT_MAX_OPERANDS];
  size_t weight_copies;  // That many lie in the storage of each constant.
  void *sweeper;         // Filling it empties the L2 cache. NULL unless the weights are cold.
  uint32_t *fault;
  void *workspace;
  size_t workspace_bytes;
  cudaEvent_t events[2];

  const weft_lowering_t *culprit;  // The device was lost while this ran.
} weft_measurement_t;

// A byte that makes a NaN of any float.
enum { WEFT_UNWRITTEN = 0xff };

static inline const weft_type_t *weft_storage_type(const weft_ir_node_t *node, uint32_t operand) {
  return &weft_operand(node, operand)->view->base->type;
}

// Gives each operand storage that holds small random numbers.
weft_status_t weft_measurement_open(weft_measurement_t *measurement);

// The first sets the choice's time. The second runs it once, on outputs that start as WEFT_UNWRITTEN.
// WEFT_ERROR_UNSUPPORTED means that it did no harm, but could not be put in a graph or launched.
weft_status_t weft_measurement_time(weft_measurement_t *measurement, weft_choice_t *choice);
weft_status_t weft_measurement_run(weft_measurement_t *measurement, const weft_choice_t *choice);

// Accepts a half-opened measurement.
void weft_measurement_close(weft_measurement_t *measurement);
