// Computing a digest, and spelling it in hexadecimal.
#include "runtime/base/digest.h"

// The calls of OpenSSL 3 look the algorithm up under a lock, which takes longer than hashing a short key.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <stdio.h>

weft_status_t weft_digest(const weft_text_t *text, weft_digest_t *out_digest) {
  WEFT_CHECK_MEMORY(!text->pool->failed);
  SHA256_CTX state;
  WEFT_REQUIRE(SHA256_Init(&state) && SHA256_Update(&state, weft_text_string(text), text->length) &&
                   SHA256_Final(out_digest->bytes, &state),
               WEFT_ERROR_INTERNAL, "libcrypto could not compute a SHA-256");
  return WEFT_OK;
}

weft_digest_name_t weft_digest_name(const weft_digest_t *digest) {
  weft_digest_name_t name;
  for (size_t i = 0; i < WEFT_DIGEST_BYTES; i++) snprintf(name.text + 2 * i, 3, "%02x", digest->bytes[i]);
  return name;
}
