// One version of a model, which its instances share: the configuration, the ports, and an engine for each device.
#pragma once

#include <pthread.h>

#include "ports.h"

typedef struct model {
  triton_model_t *handle;
  json_t *config;
  parameters_t parameters;
  ports_t ports;
  int64_t max_batch_size;  // 0: requests have no batch axis, and are never joined.
  bool has_state;          // The graph has states of its own, so each sequence needs a session.
  size_t most_sequences;   // That an instance is given at a time. 0 without the sequence batcher.

  pthread_mutex_t lock;  // Guards the rest.
  weft_context_t *context;
  weft_graph_t *graph;  // Only until an engine has it, as the CPU's then holds just its packed weights.
  struct device_engine *engines;
} model_t;

// Free the model on failure too.
weft_status_t model_create(triton_model_t *handle, model_t **out_model);
void model_destroy(model_t *model);

// The engine for a GPU, or for the CPU if `gpu` is negative. It belongs to the model.
weft_status_t model_engine(model_t *model, int32_t gpu, weft_engine_t **out_engine);
