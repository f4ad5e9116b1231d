// Streaming MessagePack into a file that ends with its own checksum.
#pragma once

#include <msgpack.h>
#include <openssl/evp.h>

#include "runtime/base/atomic_file.h"
#include "runtime/formats/weft/file.h"

// It must not move while it is open. A failure is reported by weft_packer_close().
typedef struct weft_packer {
  msgpack_packer out;
  weft_writer_t writer;
  weft_byte_taker_t *take;  // If set, it gets the bytes in the writer's place.
  void *user;
  EVP_MD_CTX *checksum;
  weft_status_t status;
  size_t offset;  // Of the next byte in the file.
  size_t waiting_bytes;
  char waiting[1 << 14];  // Most items are a few bytes, too few to hash and write alone.
} weft_packer_t;

// After success, end with weft_packer_close().
weft_status_t weft_packer_open(const char *path, weft_packer_t *out_packer);
void weft_packer_open_stream(weft_byte_taker_t *take, void *user, weft_packer_t *out_packer);

// Packs the checksum, and puts the file in place if nothing has failed.
weft_status_t weft_packer_close(weft_packer_t *packer);

void weft_pack_array(weft_packer_t *packer, size_t count);
void weft_pack_bytes(weft_packer_t *packer, const void *bytes, size_t count);
void weft_pack_integers(weft_packer_t *packer, const int64_t *integers, size_t count);

// A string if the text is UTF-8, and otherwise bytes, which no library tries to decode.
void weft_pack_text(weft_packer_t *packer, const char *text);
void weft_pack_texts(weft_packer_t *packer, const char *const *texts, size_t count);

// Packs a field's name, and gives the packer back for its value.
weft_packer_t *weft_pack_key(weft_packer_t *packer, const char *key);

// How many bytes weft_pack_bytes() puts before `count` of them.
static inline size_t weft_bytes_header_size(size_t count) {
  return 2 + (count > UINT8_MAX) + 2 * (size_t)(count > UINT16_MAX);
}
