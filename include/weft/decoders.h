/**
 * Decoders at one launch a token: keeping an exported model's key-value cache in the session.
 *
 *     weft_kv_cache_options_t options = WEFT_KV_CACHE_OPTIONS_INIT;
 *     options.capacity = 2048;
 *     weft_graph_tie_kv_cache(loaded, &options, &decoder);
 *
 * Each request to a session of `decoder` then gives only the new tokens: first a prompt, and then one at a time.
 */
#ifndef WEFT_DECODERS_H
#define WEFT_DECODERS_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

/** The state i64[1] that counts the cache's tokens. Reset it to start afresh, or lower it to take tokens back. */
#define WEFT_KV_LENGTH_STATE "kv_cache.length"

/** The key of a tied graph's metadata that has its capacity, in decimal digits. */
#define WEFT_KV_CAPACITY_KEY "kv_cache.capacity"

/** With a symbolic dimension's name after it, the key of metadata that has the size to assume for that dimension. */
#define WEFT_DEFAULT_DIM_PREFIX "default_dim."

typedef struct weft_kv_cache_options {
  uint32_t struct_size; /**< Set by WEFT_KV_CACHE_OPTIONS_INIT. */
  weft_dtype_t dtype;   /**< Of the cache. 0: the model's. Under a reduced precision give that type, or each launch
                           converts the whole cache. */
  int64_t capacity;     /**< How many tokens the cache holds for each sequence. Required. */
  int64_t batch;        /**< How many sequences. 0: one. With more, `attention_mask` stays an input, but covers only the
                           new tokens. */
} weft_kv_cache_options_t;

#define WEFT_KV_CACHE_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_kv_cache_options_t)

/**
 * Makes a graph in which each input `past_key_values.X` and its output `present.X` are one state, of the input's name.
 * The graph also computes `attention_mask` and `position_ids` itself. A launch appends its tokens in place, and the
 * plan depends only on how many they are. If they do not fit, the launch fails with WEFT_ERROR_FAULT and leaves the
 * cache as it was.
 *
 * Fails with WEFT_ERROR_UNSUPPORTED, naming the node or the port, if the new graph might not compute what the old does.
 *
 * @param graph      Borrowed; may be destroyed once this returns. The two share their weights.
 * @param out_graph  Free with weft_graph_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_graph_tie_kv_cache(const weft_graph_t *graph, const weft_kv_cache_options_t *options,
                                               weft_graph_t **out_graph);

WEFT_END_DECLS
#endif
