// Writing a tree as canonical DAG-CBOR. libcbor gives each item's head in its shortest form.
#include <cbor.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/text.h"
#include "runtime/provenance/store/dag.h"

typedef struct encoder {
  weft_text_t bytes;
  size_t item_count;
  unsigned char head[WEFT_CBOR_HEAD_BYTES];
} encoder_t;

typedef struct pair {
  const char *key;
  const weft_dag_t *item;
} pair_t;

static weft_status_t put_item(encoder_t *encoder, const weft_dag_t *dag, int depth);

// Appends what one of libcbor's cbor_encode_* functions makes of `value`.
#define PUT_HEAD(encoder, encode, value) \
  weft_text_append_bytes(&(encoder)->bytes, (encoder)->head, encode(value, (encoder)->head, WEFT_CBOR_HEAD_BYTES))

static void put_text(encoder_t *encoder, const char *text) {
  PUT_HEAD(encoder, cbor_encode_string_start, strlen(text));
  weft_text_append_bytes(&encoder->bytes, text, strlen(text));
}

static void put_link(encoder_t *encoder, const weft_cid_t *cid) {
  PUT_HEAD(encoder, cbor_encode_tag, WEFT_DAG_LINK_TAG);
  PUT_HEAD(encoder, cbor_encode_bytestring_start, 1 + sizeof cid->bytes);
  weft_text_append_bytes(&encoder->bytes, "", 1);  // The multibase prefix of plain bytes.
  weft_text_append_bytes(&encoder->bytes, cid->bytes, sizeof cid->bytes);
}

static int compare_pairs(const void *a, const void *b) {
  return weft_dag_compare_keys(((const pair_t *)a)->key, ((const pair_t *)b)->key);
}

static weft_status_t put_map(encoder_t *encoder, const weft_dag_t *map, int depth) {
  size_t count = map->keys.count;
  pair_t *pairs = WEFT_NEW(encoder->bytes.pool, pair_t, count);
  WEFT_CHECK_MEMORY(pairs);
  for (size_t i = 0; i < count; i++) pairs[i] = (pair_t){map->keys.items[i], map->items.items[i]};
  qsort(pairs, count, sizeof *pairs, compare_pairs);
  PUT_HEAD(encoder, cbor_encode_map_start, count);
  for (size_t i = 0; i < count; i++) {
    put_text(encoder, pairs[i].key);
    WEFT_TRY(put_item(encoder, pairs[i].item, depth + 1));
  }
  return WEFT_OK;
}

static weft_status_t put_item(encoder_t *encoder, const weft_dag_t *dag, int depth) {
  WEFT_REQUIRE(depth <= WEFT_DAG_DEPTH && ++encoder->item_count <= WEFT_DAG_ITEMS, WEFT_ERROR_UNSUPPORTED,
               "a block holds at most %d items, nested %d deep", WEFT_DAG_ITEMS, WEFT_DAG_DEPTH);
  switch (dag->kind) {
    case WEFT_DAG_NULL: PUT_HEAD(encoder, cbor_encode_ctrl, CBOR_CTRL_NULL); break;
    case WEFT_DAG_BOOL: PUT_HEAD(encoder, cbor_encode_bool, dag->integer != 0); break;
    case WEFT_DAG_INT:
      if (dag->integer >= 0) {
        PUT_HEAD(encoder, cbor_encode_uint, (uint64_t)dag->integer);
      } else {
        PUT_HEAD(encoder, cbor_encode_negint, ~(uint64_t)dag->integer);
      }
      break;
    case WEFT_DAG_TEXT: put_text(encoder, dag->text); break;
    case WEFT_DAG_LINK: put_link(encoder, &dag->link); break;
    case WEFT_DAG_LIST:
      PUT_HEAD(encoder, cbor_encode_array_start, dag->items.count);
      for (size_t i = 0; i < dag->items.count; i++) WEFT_TRY(put_item(encoder, dag->items.items[i], depth + 1));
      break;
    case WEFT_DAG_MAP: return put_map(encoder, dag, depth);
  }
  return WEFT_OK;
}

weft_status_t weft_dag_encode(const weft_dag_t *dag, weft_pool_t *pool, const void **out_data, size_t *out_bytes) {
  WEFT_CHECK_MEMORY(dag && !pool->failed);
  encoder_t encoder = {.bytes = {.pool = pool}};
  WEFT_TRY(put_item(&encoder, dag, 1));
  WEFT_CHECK_MEMORY(!pool->failed);
  *out_data = encoder.bytes.data;
  *out_bytes = encoder.bytes.length;
  return WEFT_OK;
}
