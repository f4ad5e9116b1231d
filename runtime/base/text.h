// A string that grows inside a pool.
#pragma once

#include <string.h>

#include "runtime/base/memory.h"

// Starts as {.pool = ...}. A failed append leaves the pool's `failed` flag set.
typedef struct weft_text {
  weft_pool_t *pool;
  char *data;
  size_t length, capacity;
} weft_text_t;

WEFT_PRINTF(2) void weft_text_append(weft_text_t *text, const char *format, ...);

// Appends raw bytes, to build the key of a table.
void weft_text_append_bytes(weft_text_t *text, const void *bytes, size_t count);

static inline void weft_text_append_string(weft_text_t *text, const char *string) {
  weft_text_append_bytes(text, string, strlen(string));
}

// Appends a user's text as valid UTF-8 that steers no terminal: a control character becomes a space, and a byte that is
// part of no character becomes "?".
void weft_text_append_printable(weft_text_t *text, const char *given);

// Gives a copy for weft_string_free(), unless the pool has failed. Clears the pool either way.
weft_status_t weft_text_hand_over(weft_text_t *text, char **out_string);

static inline const char *weft_text_string(const weft_text_t *text) {
  return text->length ? text->data : "";
}
