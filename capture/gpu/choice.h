// How a kind of step is run. Steps that are alike share one choice, which lasts as long as their plans do.
#pragma once

#include "capture/driver/library.h"
#include "runtime/base/shared_table.h"
#include "runtime/tuning/tuner.h"

typedef struct weft_choice {
  const weft_lowering_t *lowering;  // NULL until it is made.
  weft_variants_t variants;
  uint32_t variant;
  double nanoseconds;   // 0 if nothing has been measured.
  const char *failure;  // While a plan is selected: why nothing could be chosen.
} weft_choice_t;

// Opens a table of choices. Only the thread that selects makes a choice, which then stays as it is.
void weft_choices_open(weft_shared_table_t *choices, const weft_context_t *context);

// Lists the variants of the choice's lowering that `variants.wanted` asks for. A library that refuses the node gives
// none.
weft_status_t weft_choice_plan(weft_choice_t *choice, const weft_libraries_t *libraries, const weft_ir_node_t *node);

// Frees its library state, and leaves it empty.
void weft_choice_empty(weft_choice_t *choice, const weft_context_t *context);

// What a step is to the tuner. Steps with one key are alike, and those of one family differ only in size.
typedef struct weft_tuning_key {
  weft_text_t text;
  weft_digest_t digest;  // Of the text.
  weft_digest_name_t family;
  double size, reach;  // A result may serve sizes within a ratio of `reach`.
} weft_tuning_key_t;

// The key starts as {.text.pool = ...}, and can be used again.
weft_status_t weft_tuning_key_find(weft_tuning_key_t *key, const weft_ir_node_t *node);

static inline weft_tuning_t weft_tuning_key_result(const weft_tuning_key_t *key) {
  return (weft_tuning_t){
      .key = key->text.data, .key_bytes = key->text.length, .family = key->family.text, .size = key->size};
}
