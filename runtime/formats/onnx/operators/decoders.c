// The attention and rotary operators of com.microsoft, with which onnxruntime-genai builds decoders.
#include "weft/decoders.h"

#include <inttypes.h>

#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/graph/builtin.h"
#include "weft/parameters.h"

static weft_status_t refuse_input(const weft_onnx_call_t *call, size_t index, const char *name) {
  WEFT_REQUIRE(!weft_onnx_input(call, index), WEFT_ERROR_UNSUPPORTED, "the input %s is not supported", name);
  return WEFT_OK;
}

static weft_status_t refuse_option(weft_onnx_call_t *call, const char *name) {
  WEFT_REQUIRE(!weft_onnx_integer(call, name, 0), WEFT_ERROR_UNSUPPORTED, "%s is not supported", name);
  return WEFT_OK;
}

// The builder leaves the size of a cache's heads symbolic, though only one size can run. `tokens` holds `heads` heads.
static void note_head_size(weft_onnx_call_t *call, size_t past, weft_value_t tokens, int64_t heads) {
  weft_type_t type = weft_value_type(call->graph, tokens);
  if (type.rank != 3 || type.dims[2] <= 0 || heads <= 0) return;
  weft_pool_t *pool = &call->reader->pool;
  for (size_t i = past; i < past + 2; i++) {
    weft_type_t cache = weft_value_type(call->graph, weft_onnx_input(call, i));
    const char *symbol = cache.rank == 4 ? weft_graph_symbol_name(call->graph, cache.dims[3]) : NULL;
    const char *key = symbol ? weft_pool_format(pool, WEFT_DEFAULT_DIM_PREFIX "%s", symbol) : NULL;
    const char *size = key ? weft_pool_format(pool, "%" PRId64, type.dims[2] / heads) : NULL;
    if (size) weft_graph_set_metadata(call->graph, key, size);
  }
}

static weft_status_t forward_with_cache(weft_onnx_call_t *call, size_t input_count) {
  call->inputs.count = WEFT_MIN(call->inputs.count, input_count);
  call->forwarded_outputs = WEFT_MIN(call->node->n_output, 3);
  return weft_onnx_forward(call);
}

// The values, or failing those the query, tell the size of a head.
static weft_status_t group_query_attention(weft_onnx_call_t *call) {
  enum { QUERY, VALUE = 2, KEY_SCALE = 12, VALUE_SCALE, QUERY_NORM, KEY_NORM, QUERY_LENGTHS };
  WEFT_TRY(refuse_input(call, KEY_SCALE, "k_scale, of a quantised cache,"));
  WEFT_TRY(refuse_input(call, VALUE_SCALE, "v_scale, of a quantised cache,"));
  WEFT_TRY(refuse_input(call, QUERY_LENGTHS, "query_seqlens"));
  WEFT_TRY(refuse_option(call, "sliding_window_cache"));
  weft_onnx_set_input(call, KEY_SCALE, weft_onnx_input(call, QUERY_NORM));
  weft_onnx_set_input(call, VALUE_SCALE, weft_onnx_input(call, KEY_NORM));
  int64_t heads = WEFT_MIN(WEFT_MAX(weft_onnx_integer(call, "num_heads", 0), 0), INT32_MAX);
  int64_t key_heads = WEFT_MIN(WEFT_MAX(weft_onnx_integer(call, "kv_num_heads", 0), 0), INT32_MAX);
  weft_value_t value = weft_onnx_input(call, VALUE);
  note_head_size(call, WEFT_GROUP_QUERY_PAST, value ? value : weft_onnx_input(call, QUERY),
                 value ? key_heads : heads + 2 * key_heads);
  return forward_with_cache(call, QUERY_NORM);
}

static weft_status_t multi_head_attention(weft_onnx_call_t *call) {
  enum { VALUE = 2, INDIRECTION = WEFT_PADDED_PAST_LENGTHS + 1 };
  WEFT_TRY(refuse_input(call, INDIRECTION, "cache_indirection"));
  note_head_size(call, WEFT_PADDED_PAST, weft_onnx_input(call, VALUE), weft_onnx_integer(call, "num_heads", 0));
  return forward_with_cache(call, INDIRECTION);
}

// ONNX's own takes the positions last.
static weft_status_t rotary_embedding(weft_onnx_call_t *call) {
  WEFT_TRY(refuse_option(call, "is_packed_batching"));
  weft_value_t positions = weft_onnx_input(call, 1);
  WEFT_REQUIRE(positions, WEFT_ERROR_GRAPH, "needs position_ids");
  for (size_t i = 1; i <= 3; i++) weft_onnx_set_input(call, i, i < 3 ? weft_onnx_input(call, i + 1) : positions);
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_decoder_operators[] = {
    {"GroupQueryAttention", .op = "group_query_attention",
     .passed = "num_heads kv_num_heads causal scale softcap local_window_size do_rotary rotary_interleaved "
               "smooth_softmax qk_norm_epsilon q_norm_epsilon k_norm_epsilon",
     .ignored = "qk_output k_quant_type v_quant_type kv_cache_bit_width", .translate = group_query_attention},
    {"MultiHeadAttention", .op = "padded_attention", .passed = "num_heads unidirectional scale mask_filter_value",
     .translate = multi_head_attention},
    {"RotaryEmbedding", .op = "rotary_embedding", .passed = "num_heads rotary_embedding_dim interleaved",
     .ignored = "scale", .translate = rotary_embedding},
    {0},
};
