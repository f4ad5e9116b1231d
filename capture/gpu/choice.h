// How a kind of step is run. Steps that are alike share one choice, which lasts as long as their plans do.
#pragma once

#include <pthread.h>

#include "capture/driver/library.h"
#include "runtime/tuning/tuner.h"

typedef struct weft_choice {
  const weft_lowering_t *lowering;  // NULL until it is made.
  weft_variants_t variants;
  uint32_t variant;
  double nanoseconds;  // 0 if nothing has been measured.
} weft_choice_t;

enum { WEFT_CHOICE_BUCKETS = 1024 };

// Starts with a context and a lock. Only the thread that selects makes a choice, which then stays as it is.
typedef struct weft_choices {
  const weft_context_t *context;
  pthread_mutex_t lock;  // Guards the buckets and the counts of references.
  struct weft_shared_choice *buckets[WEFT_CHOICE_BUCKETS];
} weft_choices_t;

// A reference to the choice for a key, which is empty if it is new. NULL when out of memory.
weft_choice_t *weft_choices_acquire(weft_choices_t *choices, const weft_digest_t *key);
void weft_choices_release(weft_choices_t *choices, const weft_choice_t *choice);

// Frees those that are left.
void weft_choices_clear(weft_choices_t *choices);

// Lists the variants of the choice's lowering that `variants.wanted` asks for. A library that refuses the node gives
// none.
weft_status_t weft_choice_plan(weft_choice_t *choice, const weft_libraries_t *libraries, const weft_ir_node_t *node);

// Frees its library state, and leaves it empty.
void weft_choice_empty(weft_choice_t *choice, const weft_context_t *context);

// What a step is to the tuner. Steps with one key are alike, and those of one family differ only in size.
typedef struct weft_question {
  weft_text_t key;
  weft_digest_t digest;  // Of the key.
  weft_digest_name_t family;
  double size, reach;  // A result may serve sizes within a ratio of `reach`.
} weft_question_t;

// The question starts as {.key.pool = ...}, and can be used again.
weft_status_t weft_question_ask(weft_question_t *question, const weft_ir_node_t *node);

static inline weft_tuning_t weft_question_result(const weft_question_t *question) {
  return (weft_tuning_t){.key = question->key.data,
                         .key_bytes = question->key.length,
                         .family = question->family.text,
                         .size = question->size};
}
