// A trainer, and what it shares with its checkpoints.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "weft/training.h"

struct weft_trainer {
  const weft_context_t *context;
  weft_graph_t *model;  // With its first weights and the options as metadata, and nothing else of a checkpoint.
  weft_session_t *session;
};

// Otherwise the graph is only a model.
bool weft_checkpoint_has_states(const weft_graph_t *checkpoint);

// Leaves of a checkpoint only the model, and refuses a model that uses the names which training does.
weft_status_t weft_checkpoint_strip(weft_graph_t *graph);

weft_status_t weft_checkpoint_restore_tuning(const weft_graph_t *checkpoint, weft_graph_t *step);
weft_status_t weft_checkpoint_restore_uuids(const weft_graph_t *checkpoint, weft_graph_t *step);
weft_status_t weft_checkpoint_restore_states(const weft_graph_t *checkpoint, weft_trainer_t *trainer);
