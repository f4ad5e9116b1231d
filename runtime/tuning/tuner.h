// What an engine knows about speed: the results and kernels that its graph came with, those in the disk cache, and
// those that it makes. It decides when something is timed. One thread at a time uses it.
#pragma once

#include <stdatomic.h>

#include "runtime/base/digest.h"
#include "runtime/ir/graph/graph.h"
#include "weft/engine.h"

typedef struct weft_tuner {
  weft_pool_t pool;
  const char *target;  // NULL on a device that tunes nothing.
  const char *path;    // Of the model's entry in the disk cache. NULL if there is no cache.

  const weft_tuning_list_t *given;  // The graph's.
  weft_tuning_list_t learnt;        // The disk cache's and the engine's own. Nothing of the graph's gets in.
  weft_tuning_list_t used;          // The graph's and what the engine's plans rest on: what a saved file holds.
  bool has_news;                    // The disk cache lacks something of `learnt`.

  bool tunes_every_shape;
  // The graph came tuned for the target, so each choice follows from its results alone and nothing new is timed.
  bool is_settled;
  bool is_anticipating;  // The plan in hand is made only to compile its kernels, so nothing is timed for it.

  // How often the device has found that it cannot build a plan as it was chosen. Any thread may add to it. A plan that
  // is compiled afterwards does without what failed.
  atomic_size_t setbacks;
} weft_tuner_t;

// `device` says all about the device that a result depends on, or is NULL. The graph must outlive the tuner.
weft_status_t weft_tuner_open(weft_tuner_t *tuner, const weft_graph_t *graph, const weft_engine_options_t *options,
                              const char *device);

// Accepts a zeroed tuner.
void weft_tuner_close(weft_tuner_t *tuner);

typedef struct weft_tuning_match {
  const weft_tuning_t *result;  // NULL if there is none.
  bool is_exact;
} weft_tuning_match_t;

// Finds the result for the key of `wanted`, or else the nearest of its family within a ratio of `reach`.
weft_status_t weft_tuner_recall(weft_tuner_t *tuner, weft_tuning_t wanted, double reach,
                                weft_tuning_match_t *out_match);

// Keeps a result for the tuner's target.
weft_status_t weft_tuner_record(weft_tuner_t *tuner, weft_tuning_t result);

// Keeps a fact about this machine in the disk cache, and never in a saved file. False if it cannot.
bool weft_tuner_remember(weft_tuner_t *tuner, const char *fact);
bool weft_tuner_remembers(const weft_tuner_t *tuner, const char *fact);

// Gives an image that may run and holds the kernel, or NULL.
weft_status_t weft_tuner_recall_image(weft_tuner_t *tuner, const weft_digest_t *kernel,
                                      const weft_code_image_t **out_image);
weft_status_t weft_tuner_record_image(weft_tuner_t *tuner, const weft_code_image_t *image);

// Brings the disk cache up to date, if it can.
void weft_tuner_flush(weft_tuner_t *tuner);

static inline bool weft_code_image_holds(const weft_code_image_t *image, const weft_digest_t *kernel) {
  for (size_t at = 0; at + sizeof *kernel <= image->digest_bytes; at += sizeof *kernel) {
    if (memcmp((const char *)image->digests + at, kernel, sizeof *kernel) == 0) return true;
  }
  return false;
}
