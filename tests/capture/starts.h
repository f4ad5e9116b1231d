// Starting an engine on the test's file m.weft, and counting the work that the tuner does for it.
#pragma once

#include "tests/capture/models.h"
#include "tests/support/files.h"
#include "tests/support/running.h"

typedef struct work {
  int compilations, steps_timed, plans_timed, rejections;
} work_t;

// Adds to `work` for as long as the context is in use.
weft_context_t *counting_context(work_t *work);

// It must not move while it is open.
typedef struct start {
  work_t work;
  bool is_exact;  // It runs in the precision of the model.
  bool tolerates_rejections;
  weft_context_t *context;
  weft_graph_t *graph;
  weft_engine_t *engine;
  weft_session_t *session;
} start_t;

// Saves the graph as m.weft, and destroys it.
void start_save(weft_graph_t *graph);

// Saves two products and a softmax, on a batch of any size.
void start_save_classifier(void);

void start_open(start_t *start, weft_engine_options_t options, bool allows_device_code);

// Runs with `size` for each open dimension, and checks the outputs. Gives the work since the last run.
work_t start_run(start_t *start, int64_t size);

void start_close(start_t *start);

// Opens, runs and closes. If `saves`, m.weft gets what was learnt.
work_t start_once(weft_engine_options_t options, int64_t size, bool saves);

#define EXPECT_NO_WORK(work)                                                                                        \
  do {                                                                                                              \
    work_t done = (work);                                                                                           \
    EXPECT_THAT(!done.compilations && !done.steps_timed && !done.plans_timed, "%d compilations, %d and %d timings", \
                done.compilations, done.steps_timed, done.plans_timed);                                             \
  } while (0)
