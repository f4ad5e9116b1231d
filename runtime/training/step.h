// Building the graph of a training step. Its parts add ordinary nodes, and record their failures in the graph.
#pragma once

#include "runtime/ir/build/build.h"
#include "weft/ops.h"
#include "weft/training.h"

// Begins the names of all that training adds to a model: states, a checkpoint's weights, and metadata.
#define WEFT_TRAINING_PREFIX "training."
#define WEFT_STEP_COUNT WEFT_TRAINING_PREFIX "step"

static inline bool weft_is_training_name(const char *name) {
  return name && strncmp(name, WEFT_TRAINING_PREFIX, strlen(WEFT_TRAINING_PREFIX)) == 0;
}

typedef struct weft_parameter {
  weft_value_t state, gradient;
} weft_parameter_t;

typedef struct weft_training_step {
  weft_graph_t *graph;
  const weft_training_options_t *options;
  weft_pool_t pool;
  WEFT_LIST(weft_parameter_t) parameters;
} weft_training_step_t;

// The model must have declared its outputs, and the options must name one. The graph has no tuning results.
weft_status_t weft_training_step_create(const weft_graph_t *model, const weft_training_options_t *options,
                                        weft_graph_t **out_graph);

// Makes a weight a state that starts with its contents. It keeps its name unless it has none, or a state has that.
void weft_training_make_state(weft_training_step_t *step, weft_ir_value_t *weight);

// Makes dropout drop, and batch norm learn its statistics.
weft_status_t weft_training_switch_layers(weft_training_step_t *step);

// The loss's gradient is that of sum(y * seed), as weft_gradients() takes them.
typedef struct weft_objective {
  weft_value_t loss, y, seed;
} weft_objective_t;

weft_status_t weft_training_add_loss(weft_training_step_t *step, weft_value_t output, weft_objective_t *out_objective);

// The learning rate of an update, given the count of those before it. Both are f64.
weft_value_t weft_training_add_schedule(weft_training_step_t *step, weft_value_t updates);

// Accumulates and clips the parameters' gradients, and updates the parameters.
void weft_training_add_update(weft_training_step_t *step);

// Folds every axis with the reduction of that name.
weft_value_t weft_training_reduce(weft_graph_t *graph, const char *op, weft_value_t x);
