// What is known of an exported decoder before its cache is tied: its ports, and how each value follows the past's
// length.
//
// No exporter says which sizes grow with the past. So the graph is bound a few times, with pasts of different lengths,
// and the results are compared.
#pragma once

#include "runtime/ir/build/build.h"
#include "weft/decoders.h"

// One `past_key_values.X` with its `present.X`.
typedef struct weft_cache_pair {
  const weft_port_t *past, *present;
  const weft_ir_value_t *appended;  // The value that the present passes on.
  weft_type_t type;                 // Of the past when it fills the capacity.
  int32_t axis;                     // Of the tokens.
} weft_cache_pair_t;

// Probes 0 and 1 differ only in the past's length, and so do 2 and 3. The first is small, but nothing in it is empty.
enum { WEFT_PROBES = 4 };

typedef struct weft_probe_binding {
  int64_t tokens, past;
  weft_ir_value_t *values;  // By id: the kind and the type that each was bound to, and a literal's elements.
} weft_probe_binding_t;

typedef struct weft_decoder {
  const weft_graph_t *graph;
  weft_kv_cache_options_t options;
  weft_pool_t pool;
  const weft_ir_value_t *tokens;
  const weft_ir_value_t *mask, *positions, *cache_positions;  // Each may be NULL.
  WEFT_LIST(weft_cache_pair_t) pairs;
  weft_probe_binding_t probes[WEFT_PROBES];
} weft_decoder_t;

enum { WEFT_LARGEST_CAPACITY = 1 << 24 };

// Checks a caller's options, and fills in their defaults.
weft_status_t weft_cache_options_read(const weft_kv_cache_options_t *given, weft_kv_cache_options_t *out_options);

// Fills in a decoder that has its graph, options and pool. Clear the pool on failure too.
weft_status_t weft_decoder_survey(weft_decoder_t *decoder);

// NULL if the value is no past.
const weft_cache_pair_t *weft_decoder_pair(const weft_decoder_t *decoder, const weft_ir_value_t *past);

// The first of the two inputs that take the past of a layer of attention. 0 for any other node.
uint32_t weft_past_input(const weft_ir_node_t *node);

// The node gives its input, at most in another float type.
bool weft_node_passes_on(const weft_ir_node_t *node);

static inline weft_ir_value_t *weft_probed(const weft_decoder_t *decoder, int probe, const weft_ir_value_t *value) {
  return &decoder->probes[probe].values[value->id];
}

typedef enum weft_growth_kind {
  WEFT_GROWS_NOT,
  WEFT_GROWS_AS_PAST,
  WEFT_GROWS_AS_TOTAL,  // The past and the new tokens.
  WEFT_GROWS_OTHERWISE,
} weft_growth_kind_t;

// How a value's shape follows the past's length. The first two ways concern one axis.
typedef struct weft_growth {
  weft_growth_kind_t kind;
  int32_t axis;
} weft_growth_t;

// Accepts NULL, which does not grow.
weft_growth_t weft_growth_of(const weft_decoder_t *decoder, const weft_ir_value_t *value);

// Its elements follow from shapes alone.
static inline bool weft_follows_shapes(const weft_decoder_t *decoder, const weft_ir_value_t *value) {
  return weft_probed(decoder, 0, value)->kind == WEFT_VALUE_LITERAL;
}

// They follow from shapes, and change with the past's length. Accepts NULL.
bool weft_follows_past(const weft_decoder_t *decoder, const weft_ir_value_t *value);

// Fails unless the node gives the same when each growing axis has its full size, with anything after the tokens so far.
// `has_zero_tail` says by id which values have zeros there, and is filled in for the node's output.
weft_status_t weft_check_padded(const weft_decoder_t *decoder, const weft_ir_node_t *node, bool *has_zero_tail);

// The axis along which a slice's start advances with the past, or -1.
weft_status_t weft_find_moving_axis(const weft_decoder_t *decoder, const weft_ir_node_t *slice, int32_t *out_axis);

#define WEFT_TIE_NEEDS(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_UNSUPPORTED, __VA_ARGS__)
