// Naming a block by its hash.
#pragma once

#include "runtime/base/error.h"
#include "weft/cid.h"

enum {
  WEFT_BLOCK_BYTES = 1 << 20,       // The most that weft writes.
  WEFT_READ_BLOCK_BYTES = 2 << 20,  // The most that it reads.
  WEFT_CODEC_RAW = 0x55,
  WEFT_CODEC_DAG_CBOR = 0x71,
};

weft_status_t weft_cid_of_block(int codec, const void *data, size_t bytes, weft_cid_t *out_cid);

// Whether it is a CIDv1 of one of the two codecs, with a SHA-256 digest.
bool weft_cid_is_supported(const weft_cid_t *cid);

static inline int weft_cid_codec(const weft_cid_t *cid) {
  return cid->bytes[1];
}
