// The sessions that hold the states of an instance's sequences.
#pragma once

#include "translate.h"

// Starts with its engine and its limit.
typedef struct sequences {
  weft_engine_t *engine;
  size_t most;  // That Triton gives the instance at a time.
  struct sequence *latest_first;
} sequences_t;

// The sequence batcher fills a slot that has no request with one that belongs to no sequence.
bool sequences_is_filler(triton_request_t *request);

// The session of a request's sequence, with fresh states if the request starts it. It lasts until the next call.
weft_status_t sequences_find(sequences_t *self, triton_request_t *request, weft_session_t **out_session);

void sequences_close(sequences_t *self);
