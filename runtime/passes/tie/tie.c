// Rewrites a decoder so that its cache is state of a fixed capacity.
//
// The new graph has the shapes that the old one has when the new tokens just fill the cache. A value that grows with
// the past keeps its elements at the start of that axis, and what follows them is never seen. A number that follows
// from the past's length has two forms: the one for a full cache, which decides shapes, and the true one, which a
// launch computes.
#include <inttypes.h>
#include <math.h>

#include "runtime/ir/graph/metadata.h"
#include "runtime/passes/tie/decoder.h"
#include "weft/state.h"

// What a value of the old graph has become.
typedef struct forms {
  weft_ir_value_t *full, *live;
  const weft_cache_pair_t *pair;  // If it is a past, which stands for the whole state.
} forms_t;

typedef struct tying {
  weft_decoder_t decoder;
  weft_graph_t *graph;
  forms_t *forms;  // These two are by the old ids.
  bool *has_zero_tail;
  size_t appended_count;

  // When the new tokens do not fit, every row to write is out of range, and all else runs as for an empty cache. So
  // nothing is lost, and no other node faults.
  weft_ir_value_t *tokens, *fits;
  weft_ir_value_t *start, *rows;  // Where the new tokens are written: i64[1] and i64[S].
  weft_ir_value_t *places;        // Those rows for all else.
  weft_ir_value_t *total;         // How many tokens there are with the new ones.
  weft_ir_value_t *shift;         // From a length for a full cache to the true one.
  weft_ir_value_t *is_filled;     // bool[capacity].
} tying_t;

static weft_ir_value_t *integer(const tying_t *self, int64_t number) {
  return weft_build_integers(self->graph, &number, 1);
}

static weft_ir_value_t *number_like(const tying_t *self, double number, weft_ir_value_t *like) {
  return WEFT_BUILD(self->graph, cast_like, weft_build_scalar(self->graph, WEFT_F64, number), like);
}

// Weights and literals are copied when they are first used.
static forms_t *forms_of(const tying_t *self, const weft_ir_value_t *value) {
  forms_t *forms = &self->forms[value->id];
  if (forms->live) return forms;
  forms->full = forms->live = weft_build_shared(self->graph, value);
  if (forms->live == &self->graph->invalid) return forms;
  forms->live->name = weft_pool_string(&self->graph->pool, value->name);
  forms->live->is_frozen = value->is_frozen;
  forms->live->is_unset = value->is_unset;
  return forms;
}

static weft_ir_value_t *live(const tying_t *self, const weft_ir_value_t *value) {
  return forms_of(self, value)->live;
}

// Writes `fresh` into `whole` at some rows of an axis, which has `inner_rank` axes within it.
static weft_ir_value_t *write_rows(const tying_t *self, const char *name, weft_ir_value_t *whole, weft_ir_value_t *rows,
                                   weft_ir_value_t *fresh, int32_t inner_rank) {
  weft_type_t column = {.rank = inner_rank + 1, .dims = {-1}};
  for (int32_t i = 1; i < column.rank; i++) column.dims[i] = 1;
  rows = WEFT_BUILD(self->graph, reshape, rows, weft_build_integers(self->graph, column.dims, column.rank));
  weft_ir_value_t *inputs[] = {whole, WEFT_BUILD(self->graph, expand, rows, WEFT_BUILD(self->graph, shape, fresh)),
                               WEFT_BUILD(self->graph, cast_like, fresh, whole)};
  weft_ir_node_t model = {
      .op = &weft_op_scatter_elements,
      .name = name,
      .inputs = inputs,
      .input_count = WEFT_COUNT(inputs),
      .output_count = 1,
      .attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", -column.rank), WEFT_STRING("fault", WEFT_CACHE_IS_FULL))};
  weft_ir_value_t *written;
  weft_build_node(self->graph, &model, &written);
  return written;
}

// The inputs

static void count_tokens(tying_t *self) {
  weft_graph_t *graph = self->graph;
  int64_t capacity = self->decoder.options.capacity;
  weft_ir_value_t *ids = live(self, self->decoder.tokens);
  weft_ir_value_t *length = weft_build_state(graph, WEFT_KV_LENGTH_STATE, &WEFT_TYPE(WEFT_I64, 1), NULL);
  self->tokens = WEFT_BUILD_WITH(graph, shape, WEFT_ATTRIBUTES(WEFT_INT("start", 1), WEFT_INT("end", 2)), ids);
  weft_ir_value_t *room = WEFT_BUILD(graph, sub, integer(self, capacity), self->tokens);
  const char *message = weft_pool_format(
      &self->decoder.pool, "the key-value cache holds only %" PRId64 " tokens, and the request has more", capacity);
  WEFT_BUILD_WITH(graph, assert, WEFT_ATTRIBUTES(WEFT_STRING("message", message ? message : "")),
                  WEFT_BUILD(graph, greater_equal, room, integer(self, 0)));
  self->fits = WEFT_BUILD(graph, and, WEFT_BUILD(graph, less_equal, length, room),
                          WEFT_BUILD(graph, greater_equal, length, integer(self, 0)));
  self->start = WEFT_BUILD(graph, where, self->fits, length, integer(self, capacity));
  weft_ir_value_t *past = WEFT_BUILD(graph, where, self->fits, length, integer(self, 0));
  weft_ir_value_t *steps = WEFT_BUILD_WITH(graph, positions, WEFT_ATTRIBUTES(WEFT_INT("axis", 1)), ids);
  self->rows = WEFT_BUILD(graph, add, self->start, steps);
  self->places = WEFT_BUILD(graph, add, past, steps);
  self->total = WEFT_BUILD(graph, add, past, self->tokens);
  self->shift = WEFT_BUILD(graph, sub, past, room);
  weft_ir_value_t *all_rows =
      WEFT_BUILD(graph, range, weft_build_scalar(graph, WEFT_I32, 0),
                 weft_build_scalar(graph, WEFT_I32, (double)capacity), weft_build_scalar(graph, WEFT_I32, 1));
  self->is_filled = WEFT_BUILD(graph, less, all_rows, weft_build_cast(graph, self->total, WEFT_I32));
  weft_update_state(graph, length->id, WEFT_BUILD(graph, where, self->fits, self->total, length)->id);
}

static bool takes_mask(const weft_decoder_t *decoder) {
  return decoder->mask && decoder->options.batch > 1;
}

static void replace_input(const tying_t *self, const weft_ir_value_t *input, weft_ir_value_t *value) {
  if (input)
    self->forms[input->id].full = self->forms[input->id].live = weft_build_cast(self->graph, value, input->type.dtype);
}

// A batch keeps its mask as one more state, and its padding takes no positions.
static void compute_mask_and_positions(const tying_t *self) {
  const weft_decoder_t *decoder = &self->decoder;
  weft_graph_t *graph = self->graph;
  weft_type_t type = WEFT_TYPE(WEFT_I64, decoder->options.batch, decoder->options.capacity);
  weft_ir_value_t *mask = weft_build_reshape(graph, self->is_filled, &WEFT_TYPE(WEFT_BOOL, 1, type.dims[1]));
  weft_ir_value_t *positions =
      WEFT_BUILD(graph, expand, self->places, weft_build_integers(graph, (int64_t[]){type.dims[0], 1}, 2));
  if (takes_mask(decoder)) {
    weft_ir_value_t *state = weft_build_state(graph, "kv_cache.mask", &type, NULL);
    weft_ir_value_t *next = write_rows(self, decoder->mask->name, state, self->rows, live(self, decoder->mask), 0);
    weft_update_state(graph, state->id, next->id);
    mask = WEFT_BUILD(graph, where, self->is_filled, next, integer(self, 0));
    weft_ir_value_t *counts = WEFT_BUILD(graph, cumulative_sum, mask, weft_build_scalar(graph, WEFT_I64, 1));
    counts = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", 1)), counts, self->places);
    positions = WEFT_BUILD(graph, max, WEFT_BUILD(graph, sub, counts, integer(self, 1)), integer(self, 0));
  }
  replace_input(self, decoder->mask, mask);
  replace_input(self, decoder->positions, positions);
  replace_input(self, decoder->cache_positions, self->places);
  if (decoder->mask) self->has_zero_tail[decoder->mask->id] = true;
}

static weft_status_t declare_input(const tying_t *self, const weft_port_t *port) {
  const weft_decoder_t *decoder = &self->decoder;
  const weft_ir_value_t *input = port->value;
  forms_t *forms = &self->forms[input->id];
  weft_type_t type = input->type;
  if ((forms->pair = weft_decoder_pair(decoder, input))) {
    type = forms->pair->type;
    type.dtype =
        decoder->options.dtype ? decoder->options.dtype : weft_probed(decoder, 0, forms->pair->appended)->type.dtype;
    forms->full = forms->live = weft_build_state(self->graph, port->name, &type, NULL);
    return WEFT_OK;
  }
  if (input == decoder->positions || input == decoder->cache_positions ||
      (input == decoder->mask && !takes_mask(decoder)))
    return WEFT_OK;
  if (input == decoder->mask) type.dims[1] = decoder->tokens->type.dims[1];
  if (input == decoder->mask || input == decoder->tokens) type.dims[0] = decoder->options.batch;
  WEFT_TIE_NEEDS(input == decoder->mask || !weft_growth_of(decoder, input).kind, "input \"%s\" grows with the past",
                 port->name);
  forms->full = forms->live = weft_graph_value(self->graph, weft_graph_input(self->graph, port->name, type));
  return weft_graph_report(self->graph);
}

// The nodes

// A copy of the node with the inputs for a full cache, or else the true ones wherever they decide no shape.
static weft_status_t draft(tying_t *self, const weft_ir_node_t *node, bool is_full, weft_ir_node_t *out_model) {
  *out_model = *node;
  WEFT_CHECK_MEMORY(out_model->inputs =
                        WEFT_NEW(&self->decoder.pool, weft_ir_value_t *, node->input_count + WEFT_PADDED_PAST_LENGTHS));
  WEFT_CHECK_MEMORY(out_model->outputs = WEFT_NEW(&self->decoder.pool, weft_ir_value_t *, node->output_count));
  for (uint32_t i = 0; i < node->input_count; i++) {
    const forms_t *forms = node->inputs[i] ? forms_of(self, node->inputs[i]) : &(forms_t){0};
    out_model->inputs[i] = is_full || weft_input_is_static(node, i) ? forms->full : forms->live;
  }
  return WEFT_OK;
}

static void add(const tying_t *self, const weft_ir_node_t *node, const weft_ir_node_t *model) {
  weft_ir_node_t *added = weft_build_node(self->graph, model, model->outputs);
  if (added) weft_notes_copy(self->graph, added, node->notes);
}

static void give_input(weft_ir_node_t *model, uint32_t index, weft_ir_value_t *value) {
  model->inputs[index] = value;
  model->input_count = WEFT_MAX(model->input_count, index + 1);
}

static weft_status_t keep_appended(tying_t *self, const weft_ir_value_t *past, const weft_ir_value_t *present,
                                   weft_ir_value_t *next) {
  const weft_cache_pair_t *pair = self->forms[past->id].pair;
  WEFT_TIE_NEEDS(pair, "its past is no input of the model");
  weft_growth_t growth = present ? weft_growth_of(&self->decoder, present) : (weft_growth_t){0};
  WEFT_TIE_NEEDS(present == pair->appended && growth.kind == WEFT_GROWS_AS_TOTAL && growth.axis == pair->axis,
                 "it does not give \"%s\" as \"%s\" with the new tokens after it", pair->present->name,
                 pair->past->name);
  weft_update_state(self->graph, self->forms[past->id].live->id, next->id);
  self->appended_count++;
  return WEFT_OK;
}

static weft_status_t add_layer_with_past(tying_t *self, const weft_ir_node_t *node, weft_ir_node_t *model) {
  if (node->op == &weft_op_group_query_attention) {
    weft_ir_value_t **last_keys = &model->inputs[WEFT_GROUP_QUERY_LAST_KEYS];
    *last_keys = WEFT_BUILD(self->graph, where, self->fits, *last_keys,
                            number_like(self, 2.0 * WEFT_LARGEST_CAPACITY, *last_keys));
  } else {
    give_input(model, node->op == &weft_op_padded_attention ? WEFT_PADDED_PAST_LENGTHS : WEFT_MULTI_HEAD_PAST_LENGTHS,
               self->start);
  }
  add(self, node, model);
  for (uint32_t i = 1; i <= 2; i++) {
    bool is_given = i < node->output_count;
    WEFT_TRY(keep_appended(self, node->inputs[weft_past_input(node) + i - 1], is_given ? node->outputs[i] : NULL,
                           is_given ? model->outputs[i] : NULL));
  }
  return WEFT_OK;
}

static weft_status_t add_append(tying_t *self, const weft_ir_node_t *node, const weft_ir_node_t *model) {
  const weft_decoder_t *decoder = &self->decoder;
  int32_t inner_rank =
      weft_probed(decoder, 0, node->outputs[0])->type.rank - 1 - weft_growth_of(decoder, node->outputs[0]).axis;
  if (!self->forms[node->inputs[0]->id].pair) {
    add(self, node, model);
    model->outputs[0] = write_rows(self, node->name, model->outputs[0], self->places, model->inputs[1], inner_rank);
    return WEFT_OK;
  }
  weft_ir_value_t *next = write_rows(self, node->name, model->inputs[0], self->rows, model->inputs[1], inner_rank);
  model->outputs[0] = WEFT_BUILD(self->graph, cast_like, next, model->inputs[1]);
  return keep_appended(self, node->inputs[0], node->outputs[0], next);
}

static bool is_append(const weft_decoder_t *decoder, const weft_ir_node_t *node) {
  return node->op == &weft_op_concat && weft_growth_of(decoder, node->outputs[0]).kind == WEFT_GROWS_AS_TOTAL &&
         weft_growth_of(decoder, node->inputs[0]).kind == WEFT_GROWS_AS_PAST;
}

// `amount` at each size that grows, of the shape that the node gives, and zero at the others.
static weft_ir_value_t *where_it_grows(const tying_t *self, const weft_ir_node_t *shape, weft_ir_value_t *amount) {
  const weft_ir_value_t *longer = weft_probed(&self->decoder, 0, shape->outputs[0]);
  const int64_t *shorter = weft_probed(&self->decoder, 1, shape->outputs[0])->blob->data;
  int64_t grows[WEFT_MAX_RANK];
  for (int64_t i = 0; i < longer->type.dims[0]; i++) grows[i] = ((const int64_t *)longer->blob->data)[i] != shorter[i];
  return WEFT_BUILD(self->graph, mul, weft_build_integers(self->graph, grows, longer->type.dims[0]), amount);
}

static weft_ir_value_t *gather_moving_slice(const tying_t *self, const weft_ir_node_t *model, int32_t axis) {
  const weft_attribute_t *along = WEFT_ATTRIBUTES(WEFT_INT("axis", axis));
  weft_ir_value_t *rows = WEFT_BUILD_WITH(self->graph, positions, along, model->inputs[0]);
  rows = WEFT_BUILD(self->graph, slice, rows, model->inputs[1], model->inputs[2]);
  return WEFT_BUILD_WITH(self->graph, gather, along, model->inputs[0], WEFT_BUILD(self->graph, add, rows, self->shift));
}

// Fills in the model's outputs with what the node truly gives.
static weft_status_t add_live(tying_t *self, const weft_ir_node_t *node, weft_ir_node_t *model) {
  const weft_decoder_t *decoder = &self->decoder;
  weft_graph_t *graph = self->graph;
  if (is_append(decoder, node)) return add_append(self, node, model);
  if (weft_past_input(node) && weft_growth_of(decoder, weft_input(node, weft_past_input(node))).kind)
    return add_layer_with_past(self, node, model);
  int32_t axis = -1;
  if (node->op == &weft_op_slice) WEFT_TRY(weft_find_moving_axis(decoder, node, &axis));
  if (axis >= 0) {
    model->outputs[0] = gather_moving_slice(self, model, axis);
  } else if (node->op == &weft_op_shape) {
    model->outputs[0] =
        WEFT_BUILD(graph, add, self->forms[node->outputs[0]->id].full, where_it_grows(self, node, self->shift));
  } else {
    if (node->op == &weft_op_softmax && weft_growth_of(decoder, node->inputs[0]).kind)
      model->inputs[0] =
          WEFT_BUILD(graph, where, self->is_filled, model->inputs[0], number_like(self, -INFINITY, model->inputs[0]));
    // A causal layer with no past sees no more keys than it has queries.
    if (weft_past_input(node) && weft_growth_of(decoder, weft_input(node, WEFT_ATTENTION_KEY)).kind &&
        !weft_attribute_int(node->attributes, "is_causal", 0))
      give_input(model, WEFT_MULTI_HEAD_KEY_COUNTS,
                 WEFT_BUILD(graph, expand, self->total, integer(self, decoder->options.batch)));
    add(self, node, model);
  }
  if (node->op == &weft_op_range && weft_follows_past(decoder, node->inputs[0])) {
    weft_ir_value_t *moved = WEFT_BUILD(graph, sub, live(self, node->inputs[0]), model->inputs[0]);
    model->outputs[0] = WEFT_BUILD(graph, add, model->outputs[0], moved);
  }
  return WEFT_OK;
}

static weft_status_t add_full(tying_t *self, const weft_ir_node_t *node) {
  weft_ir_node_t model;
  WEFT_TRY(draft(self, node, true, &model));
  add(self, node, &model);
  // A state has room for the new tokens too.
  if (node->op == &weft_op_shape && self->forms[node->inputs[0]->id].pair)
    model.outputs[0] = WEFT_BUILD(self->graph, sub, model.outputs[0], where_it_grows(self, node, self->tokens));
  for (uint32_t i = 0; i < node->output_count; i++)
    self->forms[node->outputs[i]->id] = (forms_t){.full = model.outputs[i], .live = model.outputs[i]};
  return WEFT_OK;
}

static weft_status_t check_use_of_pasts(const tying_t *self, const weft_ir_node_t *node) {
  uint32_t first = weft_past_input(node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_cache_pair_t *pair = node->inputs[i] ? self->forms[node->inputs[i]->id].pair : NULL;
    bool appends = first ? i == first || i == first + 1 : i == 0 && is_append(&self->decoder, node);
    WEFT_TIE_NEEDS(!pair || appends || node->op == &weft_op_shape,
                   "it reads \"%s\" without appending the new tokens to it", pair->past->name);
  }
  return WEFT_OK;
}

static weft_status_t rewrite_node(tying_t *self, const weft_ir_node_t *node) {
  const weft_decoder_t *decoder = &self->decoder;
  if (weft_node_passes_on(node) && self->forms[node->inputs[0]->id].pair) {
    self->forms[node->outputs[0]->id] = self->forms[node->inputs[0]->id];
    return WEFT_OK;
  }
  WEFT_TRY(check_use_of_pasts(self, node));
  bool is_known = node->output_count;
  bool varies = false;
  for (uint32_t i = 0; i < node->output_count; i++) {
    is_known &= weft_follows_shapes(decoder, node->outputs[i]);
    varies |= weft_follows_past(decoder, node->outputs[i]);
  }
  if (is_known) WEFT_TRY(add_full(self, node));
  if (is_known && !varies) return WEFT_OK;
  weft_ir_node_t model;
  WEFT_TRY(weft_check_padded(decoder, node, self->has_zero_tail));
  WEFT_TRY(draft(self, node, false, &model));
  WEFT_TRY(add_live(self, node, &model));
  for (uint32_t i = 0; i < node->output_count; i++) {
    forms_t *forms = &self->forms[node->outputs[i]->id];
    forms->live = model.outputs[i];
    if (!is_known) forms->full = forms->live;
    weft_value_set_name(self->graph, forms->live->id, node->outputs[i]->name);
  }
  return WEFT_OK;
}

static weft_status_t declare_outputs(const tying_t *self) {
  const weft_decoder_t *decoder = &self->decoder;
  for (size_t i = 0; i < decoder->graph->outputs.count; i++) {
    const weft_port_t *port = &decoder->graph->outputs.items[i];
    bool is_present = false;
    for (size_t p = 0; p < decoder->pairs.count; p++) is_present |= decoder->pairs.items[p].present == port;
    if (is_present) continue;
    WEFT_TIE_NEEDS(!weft_growth_of(decoder, port->value).kind, "output \"%s\" grows with the past", port->name);
    weft_graph_output(self->graph, port->name, live(self, port->value)->id);
  }
  WEFT_TIE_NEEDS(self->appended_count == decoder->pairs.count,
                 "some output \"present.X\" is not its past with the new tokens after it");
  return WEFT_OK;
}

static weft_status_t tie(tying_t *self) {
  weft_decoder_t *decoder = &self->decoder;
  const weft_graph_t *source = decoder->graph;
  WEFT_TRY(weft_decoder_survey(decoder));
  WEFT_TRY(weft_graph_create(source->pool.context, &self->graph));
  WEFT_CHECK_MEMORY(self->forms = WEFT_NEW(&decoder->pool, forms_t, source->values.count + 1));
  WEFT_CHECK_MEMORY(self->has_zero_tail = WEFT_NEW(&decoder->pool, bool, source->values.count + 1));
  for (size_t i = 0; i < source->symbols.count; i++) weft_graph_symbol(self->graph, source->symbols.items[i]);
  for (size_t i = 0; i < source->states.count; i++) forms_of(self, source->states.items[i]);
  for (size_t i = 0; i < source->inputs.count; i++) WEFT_TRY(declare_input(self, &source->inputs.items[i]));
  count_tokens(self);
  compute_mask_and_positions(self);
  for (size_t i = 0; i < source->nodes.count; i++) {
    WEFT_TRY(weft_graph_report(self->graph));
    weft_status_t status = rewrite_node(self, source->nodes.items[i]);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(source->nodes.items[i]).text, weft_last_error());
  }
  WEFT_TRY(declare_outputs(self));
  weft_graph_copy_metadata(self->graph, source);
  const char *capacity = weft_pool_format(&decoder->pool, "%" PRId64, decoder->options.capacity);
  WEFT_CHECK_MEMORY(!decoder->pool.failed);
  weft_graph_set_metadata(self->graph, WEFT_KV_CAPACITY_KEY, capacity);
  return weft_graph_report(self->graph);
}

weft_status_t weft_graph_tie_kv_cache(const weft_graph_t *graph, const weft_kv_cache_options_t *options,
                                      weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  *out_graph = NULL;
  WEFT_REQUIRE(graph, WEFT_ERROR_ARGUMENT, "the graph is NULL");
  WEFT_TRY(weft_graph_report(graph));
  tying_t self = {.decoder.pool.context = graph->pool.context};
  WEFT_TRY(weft_cache_options_read(options, &self.decoder.options));
  // An engine's graph has weights that may change, which the copy takes as they are now.
  weft_graph_t *source;
  WEFT_TRY(weft_graph_copy(graph, &source));
  self.decoder.graph = source;
  weft_status_t status = tie(&self);
  weft_pool_clear(&self.decoder.pool);
  weft_graph_destroy(source);
  if (status == WEFT_OK) *out_graph = weft_graph_retain(self.graph);
  weft_graph_destroy(self.graph);
  WEFT_REQUIRE(status == WEFT_OK, status, "cannot tie the key-value cache: %s", weft_last_error());
  return WEFT_OK;
}
