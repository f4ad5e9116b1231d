// A small service that uses weft stage by stage, for tests that make something fail on the way. Each stage can be
// tried again, and checks its own results.
#pragma once

#include "tests/capture/native.h"
#include "tests/support/allocator.h"
#include "tests/support/calls.h"

enum { SERVICE_WIDTH = 8, SERVICE_MOST_ROWS = 2, SERVICE_MOST_CANDIDATES = 64 };

typedef struct service {
  weft_engine_options_t options;
  bool has_allocators;
  test_allocator_t host, device;  // `device` counts pinned memory too.
  test_calls_t calls;

  cudaStream_t stream;
  float *pinned;  // An input, and then an output.
  weft_context_t *context;
  weft_graph_t *graph;
  weft_engine_t *engine;
  weft_session_t *session, *bystander;

  uint64_t candidates[SERVICE_MOST_CANDIDATES];  // The hash of each that was timed.
  size_t candidate_count;
} service_t;

typedef weft_status_t service_stage_t(service_t *service);

// Lists that end with NULL. The first stops after one run, and the second goes on to everything else of a plain model.
// The third has a model with state and every kind of native node, and replaces its weights.
extern service_stage_t *const service_start[], *const service_life[], *const service_upkeep[];

// Each notes the right outputs of its lists' model. The first also writes that to the test's folder.
void service_set_up(void);
void service_set_up_upkeep(void);
void service_note_answer(const weft_graph_t *graph);

// Makes the caller's own stream and memory, and frees them with all else.
void service_open(service_t *service);
void service_close(service_t *service);

// Runs a session on fresh inputs, and checks what it gives.
weft_status_t service_ask(weft_session_t *session, int64_t rows);

// Leaves a launch in flight on the caller's stream.
service_stage_t service_launch;

service_stage_t service_build, service_use_state, service_replace_weights;
