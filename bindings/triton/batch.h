// Answering several requests with one launch: joining and padding their inputs, and cutting their outputs apart.
#pragma once

#include "job.h"

// What an instance keeps from one batch to the next.
typedef struct batcher {
  const model_t *model;
  weft_engine_t *engine;
  int32_t gpu;               // The engine's, or -1.
  struct staging *stagings;  // By port.
  weft_input_t *inputs;
} batcher_t;

// Close it on failure too.
weft_status_t batcher_open(const model_t *model, weft_engine_t *engine, int32_t gpu, batcher_t *out_batcher);
void batcher_close(batcher_t *batcher);

// They differ only in their rows and in dimensions that are padded.
bool batch_can_join(const model_t *model, const job_t *a, const job_t *b);

// Fills in the jobs' responses, and the times at which the engine's own work began and ended. It fails if the launch
// does. A request that cannot take its answer gets an error of its own.
weft_status_t batch_run(batcher_t *batcher, weft_session_t *session, job_t *const *jobs, size_t count, times_t *times);

// Compiles each shape that padding can give, if those are all that requests can have and are not too many.
weft_status_t batch_prepare_buckets(const model_t *model, weft_session_t *session);
