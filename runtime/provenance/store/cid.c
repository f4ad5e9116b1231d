// Making content ids, and their text form.
#include "runtime/provenance/store/cid.h"

#include <openssl/sha.h>
#include <string.h>

enum { VERSION = 1, SHA2_256 = 0x12, PREFIX_BYTES = 4, TEXT_LENGTH = 59, DIGIT_BITS = 5 };

static const char digits[] = "abcdefghijklmnopqrstuvwxyz234567";

weft_status_t weft_cid_of_block(int codec, const void *data, size_t bytes, weft_cid_t *out_cid) {
  *out_cid = (weft_cid_t){{VERSION, (uint8_t)codec, SHA2_256, SHA256_DIGEST_LENGTH}};
  WEFT_REQUIRE(SHA256(data, bytes, out_cid->bytes + PREFIX_BYTES), WEFT_ERROR_MEMORY, "libcrypto cannot hash a block");
  return WEFT_OK;
}

bool weft_cid_is_supported(const weft_cid_t *cid) {
  bool has_codec = weft_cid_codec(cid) == WEFT_CODEC_RAW || weft_cid_codec(cid) == WEFT_CODEC_DAG_CBOR;
  return cid->bytes[0] == VERSION && has_codec && cid->bytes[2] == SHA2_256 && cid->bytes[3] == SHA256_DIGEST_LENGTH;
}

bool weft_cid_equal(const weft_cid_t *a, const weft_cid_t *b) {
  return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool weft_cid_is_null(const weft_cid_t *cid) {
  return !cid || weft_cid_equal(cid, &(weft_cid_t){0});
}

weft_label_t weft_cid_label(const weft_cid_t *cid) {
  if (weft_cid_is_null(cid)) return (weft_label_t){"null"};
  weft_label_t label = {"b"};
  for (size_t i = 1, bit = 0; i < TEXT_LENGTH; i++, bit += DIGIT_BITS) {
    size_t byte = bit / 8;
    unsigned pair = (unsigned)cid->bytes[byte] << 8 | (byte + 1 < sizeof cid->bytes ? cid->bytes[byte + 1] : 0U);
    label.text[i] = digits[pair >> (16 - DIGIT_BITS - bit % 8) & 31];
  }
  return label;
}

weft_status_t weft_cid_parse(const char *text, weft_cid_t *out_cid) {
  WEFT_REQUIRE(text && out_cid, WEFT_ERROR_ARGUMENT, "weft_cid_parse needs a text and a place for the CID");
  *out_cid = (weft_cid_t){0};
  WEFT_REQUIRE(text[0] == 'b' && strlen(text) == TEXT_LENGTH && strspn(text, digits) == TEXT_LENGTH,
               WEFT_ERROR_ARGUMENT, "a CID is \"b\" and %d lowercase base32 digits", TEXT_LENGTH - 1);
  weft_cid_t cid = {0};
  unsigned held = 0;
  for (size_t i = 1, bits = 0, byte = 0; i < TEXT_LENGTH; i++) {
    held = (held & 0xff) << DIGIT_BITS | (unsigned)(strchr(digits, text[i]) - digits);
    bits += DIGIT_BITS;
    if (bits < 8) continue;
    bits -= 8;
    cid.bytes[byte++] = (uint8_t)(held >> bits);
  }
  WEFT_REQUIRE(weft_cid_is_supported(&cid) && strcmp(weft_cid_label(&cid).text, text) == 0, WEFT_ERROR_ARGUMENT,
               "%s is not the CIDv1 of a raw or DAG-CBOR block with a SHA-256 digest", text);
  *out_cid = cid;
  return WEFT_OK;
}
