// Triton does not say when it gives up on a sequence that has gone quiet. So there is room for twice as many as it
// keeps, and beyond that a new one takes the session of the one that has been quiet for longest.
#include "sequences.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Triton allows a string of 128 bytes.
typedef struct id {
  char text[160];
} sequence_id_t;

typedef struct sequence {
  struct sequence *next;
  sequence_id_t id;  // Empty once the sequence has ended.
  weft_session_t *session;
} sequence_t;

// A string is quoted, so that it equals no number. The id is empty if the request has none.
static weft_status_t read_id(triton_request_t *request, sequence_id_t *out_id) {
  *out_id = (sequence_id_t){""};
  uint64_t number;
  if (status_of(TRITONBACKEND_RequestCorrelationId(request, &number)) == WEFT_OK) {
    if (number) snprintf(out_id->text, sizeof out_id->text, "%" PRIu64, number);
    return WEFT_OK;
  }
  const char *text;
  TRY_TRITON(TRITONBACKEND_RequestCorrelationIdString(request, &text));
  REQUIRE(!*text || snprintf(out_id->text, sizeof out_id->text, "\"%s\"", text) < (int)sizeof out_id->text,
          "the sequence's id is too long");
  return WEFT_OK;
}

bool sequences_is_filler(triton_request_t *request) {
  sequence_id_t id;
  return read_id(request, &id) == WEFT_OK && !*id.text;
}

// The link to the sequence, or else the list's last.
static sequence_t **find(sequences_t *self, const char *id) {
  sequence_t **link = &self->latest_first;
  while (*link && strcmp((*link)->id.text, id) != 0) link = &(*link)->next;
  return link;
}

static sequence_t **find_room(sequences_t *self) {
  sequence_t **link = find(self, "");
  if (*link) return link;
  link = &self->latest_first;
  for (size_t count = 1; *link && count < 2 * self->most; count++) link = &(*link)->next;
  return link;
}

weft_status_t sequences_find(sequences_t *self, triton_request_t *request, weft_session_t **out_session) {
  sequence_id_t id;
  uint32_t flags;
  TRY(read_id(request, &id));
  TRY_TRITON(TRITONBACKEND_RequestFlags(request, &flags));
  sequence_t **link = find(self, id.text);
  bool starts = flags & TRITON_SEQUENCE_START;
  REQUIRE(*link || starts, "the sequence %s has no state here, and must start again", id.text);
  if (!*link) link = find_room(self);
  if (!*link) CHECK_MEMORY(*link = calloc(1, sizeof **link));
  sequence_t *sequence = *link;
  *link = sequence->next;
  *sequence = (sequence_t){self->latest_first, {""}, sequence->session};
  self->latest_first = sequence;
  if (!sequence->session) TRY(weft_session_create(self->engine, &sequence->session));
  if (starts) TRY(weft_session_reset_state(sequence->session, NULL));
  if (!(flags & TRITON_SEQUENCE_END)) sequence->id = id;
  *out_session = sequence->session;
  return WEFT_OK;
}

void sequences_close(sequences_t *self) {
  while (self->latest_first) {
    sequence_t *first = self->latest_first;
    self->latest_first = first->next;
    weft_session_destroy(first->session);
    free(first);
  }
}
