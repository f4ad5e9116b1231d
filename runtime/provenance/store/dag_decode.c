// Reading DAG-CBOR strictly, from libcbor's stream of tokens. Its own trees would allocate by the counts that a file
// claims, and accept every spelling of a value.
#include <cbor.h>
#include <string.h>

#include "runtime/base/utf8.h"
#include "runtime/provenance/store/dag.h"

typedef struct token {
  enum { OTHER, NOTHING, BOOLEAN, UNSIGNED, NEGATIVE, BYTES, TEXT, LIST, MAP, TAG } kind;
  uint64_t number;  // The value, the length or the count.
  cbor_data data;   // Of bytes and text.
} token_t;

typedef struct decoder {
  weft_pool_t *pool;
  struct cbor_callbacks callbacks;
  cbor_data data;
  size_t bytes, next, token_start, item_count;
} decoder_t;

#define ON_NUMBER(name, type, token_kind)                    \
  static void name(void *token, type number) {               \
    *(token_t *)token = (token_t){token_kind, number, NULL}; \
  }

ON_NUMBER(on_uint8, uint8_t, UNSIGNED)
ON_NUMBER(on_uint16, uint16_t, UNSIGNED)
ON_NUMBER(on_uint32, uint32_t, UNSIGNED)
ON_NUMBER(on_uint64, uint64_t, UNSIGNED)
ON_NUMBER(on_negint8, uint8_t, NEGATIVE)
ON_NUMBER(on_negint16, uint16_t, NEGATIVE)
ON_NUMBER(on_negint32, uint32_t, NEGATIVE)
ON_NUMBER(on_negint64, uint64_t, NEGATIVE)
ON_NUMBER(on_boolean, bool, BOOLEAN)
ON_NUMBER(on_list, size_t, LIST)
ON_NUMBER(on_map, size_t, MAP)
ON_NUMBER(on_tag, uint64_t, TAG)

static void on_null(void *token) {
  *(token_t *)token = (token_t){.kind = NOTHING};
}

static void on_bytes(void *token, cbor_data data, size_t length) {
  *(token_t *)token = (token_t){BYTES, length, data};
}

static void on_text(void *token, cbor_data data, size_t length) {
  *(token_t *)token = (token_t){TEXT, length, data};
}

// Floats, indefinite lengths and the like leave a token as OTHER.
static struct cbor_callbacks token_callbacks(void) {
  struct cbor_callbacks callbacks = cbor_empty_callbacks;
  callbacks.uint8 = on_uint8;
  callbacks.uint16 = on_uint16;
  callbacks.uint32 = on_uint32;
  callbacks.uint64 = on_uint64;
  callbacks.negint8 = on_negint8;
  callbacks.negint16 = on_negint16;
  callbacks.negint32 = on_negint32;
  callbacks.negint64 = on_negint64;
  callbacks.boolean = on_boolean;
  callbacks.array_start = on_list;
  callbacks.map_start = on_map;
  callbacks.tag = on_tag;
  callbacks.null = on_null;
  callbacks.byte_string = on_bytes;
  callbacks.string = on_text;
  return callbacks;
}

static weft_status_t require(const decoder_t *decoder, bool condition, const char *fault) {
  WEFT_REQUIRE(condition, WEFT_ERROR_FORMAT, "bad DAG-CBOR at its byte %zu: %s", decoder->token_start, fault);
  return WEFT_OK;
}

static weft_status_t read_token(decoder_t *decoder, token_t *out_token) {
  *out_token = (token_t){.kind = OTHER};
  decoder->token_start = decoder->next;
  size_t left = decoder->bytes - decoder->next;
  WEFT_TRY(require(decoder, left > 0, "it is cut short"));
  struct cbor_decoder_result result =
      cbor_stream_decode(decoder->data + decoder->next, left, &decoder->callbacks, out_token);
  WEFT_TRY(require(decoder, result.status != CBOR_DECODER_NEDATA, "it is cut short"));
  WEFT_TRY(require(decoder, out_token->kind != OTHER, "an item of a kind that no record holds"));
  decoder->next += result.read;
  unsigned char head[WEFT_CBOR_HEAD_BYTES];
  size_t shortest = cbor_encode_uint(out_token->number, head, sizeof head) + (out_token->data ? out_token->number : 0);
  return require(decoder, result.read == shortest, "a number is not in its shortest form");
}

static weft_status_t copy_text(decoder_t *decoder, const token_t *token, const char **out_text) {
  unsigned char *text = weft_pool_allocate(decoder->pool, token->number + 1, 1);
  WEFT_CHECK_MEMORY(text);
  memcpy(text, token->data, token->number);
  for (size_t i = 0, length; i < token->number; i += length) {
    length = text[i] ? weft_utf8_read(text + i, &(uint32_t){0}) : 0;
    WEFT_TRY(require(decoder, length > 0, "a text is not UTF-8, or holds a zero"));
  }
  *out_text = (const char *)text;
  return WEFT_OK;
}

static weft_status_t read_link(decoder_t *decoder, uint64_t tag, weft_cid_t *out_cid) {
  WEFT_TRY(require(decoder, tag == WEFT_DAG_LINK_TAG, "a tag other than 42"));
  token_t token;
  WEFT_TRY(read_token(decoder, &token));
  if (token.kind == BYTES && token.number == 1 + sizeof out_cid->bytes && token.data[0] == 0)
    memcpy(out_cid->bytes, token.data + 1, sizeof out_cid->bytes);
  return require(decoder, weft_cid_is_supported(out_cid), "a link is not a raw or DAG-CBOR CIDv1 with SHA-256");
}

static weft_status_t read_key(decoder_t *decoder, weft_dag_t *map) {
  token_t token;
  const char *key;
  WEFT_TRY(read_token(decoder, &token));
  WEFT_TRY(require(decoder, token.kind == TEXT, "a key is not text"));
  WEFT_TRY(copy_text(decoder, &token, &key));
  bool is_next = !map->keys.count || weft_dag_compare_keys(map->keys.items[map->keys.count - 1], key) < 0;
  WEFT_TRY(require(decoder, is_next, "a key is repeated or out of order"));
  WEFT_CHECK_MEMORY(WEFT_PUSH(decoder->pool, map->keys, key));
  return WEFT_OK;
}

static weft_status_t read_item(decoder_t *decoder, int depth, weft_dag_t *dag);

// Lists grow as their items are met, so a false count costs nothing.
static weft_status_t read_children(decoder_t *decoder, uint64_t count, int depth, weft_dag_t *dag) {
  for (uint64_t i = 0; i < count; i++) {
    if (dag->kind == WEFT_DAG_MAP) WEFT_TRY(read_key(decoder, dag));
    weft_dag_t *child = weft_dag_null(decoder->pool);
    WEFT_CHECK_MEMORY(child && WEFT_PUSH(decoder->pool, dag->items, child));
    WEFT_TRY(read_item(decoder, depth + 1, child));
  }
  return WEFT_OK;
}

// `dag` starts as null.
static weft_status_t read_item(decoder_t *decoder, int depth, weft_dag_t *dag) {
  WEFT_REQUIRE(depth <= WEFT_DAG_DEPTH && ++decoder->item_count <= WEFT_DAG_ITEMS, WEFT_ERROR_FORMAT,
               "a block holds at most %d items, nested %d deep", WEFT_DAG_ITEMS, WEFT_DAG_DEPTH);
  token_t token;
  WEFT_TRY(read_token(decoder, &token));
  switch (token.kind) {
    case BOOLEAN: *dag = (weft_dag_t){.kind = WEFT_DAG_BOOL, .integer = (int64_t)token.number}; return WEFT_OK;
    case UNSIGNED:
    case NEGATIVE:
      dag->kind = WEFT_DAG_INT;
      dag->integer = (int64_t)(token.kind == NEGATIVE ? ~token.number : token.number);
      return require(decoder, token.number <= INT64_MAX, "an integer is past 64 signed bits");
    case TEXT: dag->kind = WEFT_DAG_TEXT; return copy_text(decoder, &token, &dag->text);
    case TAG: dag->kind = WEFT_DAG_LINK; return read_link(decoder, token.number, &dag->link);
    case LIST:
    case MAP:
      dag->kind = token.kind == MAP ? WEFT_DAG_MAP : WEFT_DAG_LIST;
      return read_children(decoder, token.number, depth, dag);
    default: return require(decoder, token.kind == NOTHING, "an item of a kind that no record holds");
  }
}

weft_status_t weft_dag_decode(const void *data, size_t bytes, weft_pool_t *pool, const weft_dag_t **out_dag) {
  *out_dag = NULL;
  decoder_t decoder = {.pool = pool, .callbacks = token_callbacks(), .data = data, .bytes = bytes};
  weft_dag_t *dag = weft_dag_null(pool);
  WEFT_CHECK_MEMORY(dag);
  WEFT_TRY(read_item(&decoder, 1, dag));
  decoder.token_start = decoder.next;
  WEFT_TRY(require(&decoder, decoder.next == bytes, "more follows its end"));
  *out_dag = dag;
  return WEFT_OK;
}
