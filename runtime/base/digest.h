// SHA-256 digests, by which plans, constants, kernels and tuning results are known.
#pragma once

#include "runtime/base/text.h"

enum { WEFT_DIGEST_BYTES = 32 };

typedef struct weft_digest {
  unsigned char bytes[WEFT_DIGEST_BYTES];
} weft_digest_t;

typedef struct weft_digest_name {
  char text[2 * WEFT_DIGEST_BYTES + 1];
} weft_digest_name_t;

weft_status_t weft_digest(const weft_text_t *text, weft_digest_t *out_digest);
weft_digest_name_t weft_digest_name(const weft_digest_t *digest);
