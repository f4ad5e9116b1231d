// Finding a decoder's ports by their usual names, and probing it.
#include "runtime/passes/tie/decoder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/passes/passes.h"
#include "weft/parameters.h"

static const char PAST[] = "past_key_values.";

weft_status_t weft_cache_options_read(const weft_kv_cache_options_t *given, weft_kv_cache_options_t *out_options) {
  WEFT_TRY(weft_read_options(given, sizeof *out_options, out_options));
  if (!out_options->batch) out_options->batch = 1;
  WEFT_REQUIRE(out_options->capacity > 0 && out_options->capacity <= WEFT_LARGEST_CAPACITY, WEFT_ERROR_ARGUMENT,
               "a key-value cache needs a capacity from 1 to %d tokens", WEFT_LARGEST_CAPACITY);
  WEFT_REQUIRE(out_options->batch > 0 && out_options->batch <= WEFT_LARGEST_CAPACITY, WEFT_ERROR_ARGUMENT,
               "a key-value cache needs a batch from 1 to %d", WEFT_LARGEST_CAPACITY);
  WEFT_REQUIRE(!out_options->dtype || out_options->dtype == WEFT_F32 || weft_dtype_is_half(out_options->dtype),
               WEFT_ERROR_ARGUMENT, "a key-value cache holds f32, f16 or bf16");
  return WEFT_OK;
}

uint32_t weft_past_input(const weft_ir_node_t *node) {
  if (node->op == &weft_op_group_query_attention) return WEFT_GROUP_QUERY_PAST;
  if (node->op == &weft_op_padded_attention) return WEFT_PADDED_PAST;
  return node->op == &weft_op_multi_head_attention ? WEFT_MULTI_HEAD_PAST : 0;
}

bool weft_node_passes_on(const weft_ir_node_t *node) {
  return node->op == &weft_op_identity || (node->op == &weft_op_concat && node->input_count == 1) ||
         (node->op == &weft_op_cast &&
          weft_dtype_is_float((weft_dtype_t)weft_attribute_int(node->attributes, "to", 0)));
}

const weft_cache_pair_t *weft_decoder_pair(const weft_decoder_t *decoder, const weft_ir_value_t *past) {
  for (size_t i = 0; i < decoder->pairs.count; i++) {
    if (decoder->pairs.items[i].past->value == past) return &decoder->pairs.items[i];
  }
  return NULL;
}

// 0 if the dimension is open and the metadata has no size for it.
static int64_t known_size(weft_decoder_t *self, int64_t dim) {
  const char *symbol = weft_graph_symbol_name(self->graph, dim);
  const char *key = symbol ? weft_pool_format(&self->pool, WEFT_DEFAULT_DIM_PREFIX "%s", symbol) : NULL;
  const char *text = key ? weft_graph_metadata(self->graph, key) : NULL;
  return WEFT_MAX(text ? strtoll(text, NULL, 10) : dim, 0);
}

// The batch comes first, and the tokens lie along the only other axis that is open.
static weft_status_t find_type(weft_decoder_t *self, weft_cache_pair_t *pair) {
  const weft_type_t *declared = &pair->past->value->type;
  int open_axes = 0;
  pair->type = *declared;
  pair->type.dims[0] = self->options.batch;
  for (int32_t i = 1; i < declared->rank; i++) {
    if ((pair->type.dims[i] = known_size(self, declared->dims[i]))) continue;
    pair->type.dims[pair->axis = i] = self->options.capacity;
    open_axes++;
  }
  WEFT_TIE_NEEDS(
      open_axes == 1 && weft_dtype_is_float(declared->dtype) && weft_dims_agree(declared->dims[0], self->options.batch),
      "input \"%s\" is %s, not floats for %" PRId64 " sequences with one open axis for the tokens", pair->past->name,
      WEFT_SHOW(self->graph, declared), self->options.batch);
  return weft_type_check(&pair->type);
}

// A past with no present, such as that of an encoder's keys, stays an input.
static weft_status_t add_pair(weft_decoder_t *self, const weft_port_t *past) {
  const char *name = weft_pool_format(&self->pool, "present.%s", past->name + strlen(PAST));
  WEFT_CHECK_MEMORY(name);
  for (size_t i = 0; i < self->graph->outputs.count; i++) {
    weft_cache_pair_t pair = {.past = past, .present = &self->graph->outputs.items[i]};
    if (strcmp(pair.present->name, name) != 0) continue;
    pair.appended = pair.present->value;
    while (pair.appended->producer && weft_node_passes_on(pair.appended->producer))
      pair.appended = pair.appended->producer->inputs[0];
    WEFT_TRY(find_type(self, &pair));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->pairs, pair));
  }
  return WEFT_OK;
}

static weft_status_t find_input(const weft_decoder_t *self, const char *name, int32_t rank,
                                const weft_ir_value_t **out_value) {
  const weft_ir_value_t *value = weft_table_get_string(&self->graph->input_names, name);
  if (!value) return WEFT_OK;
  WEFT_TIE_NEEDS(value->type.rank == rank && value->type.dtype &&
                     (rank == 1 || weft_dims_agree(value->type.dims[0], self->options.batch)),
                 "input \"%s\" is %s, but needs %d axes and a batch of %" PRId64, name,
                 WEFT_SHOW(self->graph, &value->type), rank, self->options.batch);
  *out_value = value;
  return WEFT_OK;
}

static weft_status_t find_ports(weft_decoder_t *self) {
  const weft_graph_t *graph = self->graph;
  WEFT_TIE_NEEDS(!weft_table_get_string(&graph->state_names, WEFT_KV_LENGTH_STATE), "it is tied already");
  for (size_t i = 0; i < graph->inputs.count; i++) {
    if (strncmp(graph->inputs.items[i].name, PAST, strlen(PAST)) == 0)
      WEFT_TRY(add_pair(self, &graph->inputs.items[i]));
  }
  WEFT_TIE_NEEDS(self->pairs.count, "the model has no input \"%sX\" with an output \"present.X\"", PAST);
  WEFT_TRY(find_input(self, "inputs_embeds", 3, &self->tokens));
  WEFT_TRY(find_input(self, "input_ids", 2, &self->tokens));
  WEFT_TIE_NEEDS(self->tokens, "the model has no input \"input_ids\" or \"inputs_embeds\"");
  WEFT_TRY(find_input(self, "attention_mask", 2, &self->mask));
  WEFT_TRY(find_input(self, "position_ids", 2, &self->positions));
  return find_input(self, "cache_position", 1, &self->cache_positions);
}

// The type of an input that has a role, in a probe. Unranked for any other.
static weft_type_t type_by_role(const weft_decoder_t *self, const weft_probe_binding_t *probe,
                                const weft_ir_value_t *input) {
  const weft_cache_pair_t *pair = weft_decoder_pair(self, input);
  weft_type_t type = pair ? pair->type : input->type;
  if (pair) {
    type.dims[pair->axis] = probe->past;
  } else if (input == self->cache_positions) {
    type.dims[0] = probe->tokens;
  } else if (input == self->tokens || input == self->positions || input == self->mask) {
    type.dims[0] = self->options.batch;
    type.dims[1] = probe->tokens + (input == self->mask ? probe->past : 0);
  } else {
    return WEFT_UNKNOWN_TYPE;
  }
  return type;
}

// An open dimension of another input takes the size that its name has in an input with a role, or else 1.
static int64_t size_by_name(const weft_decoder_t *self, const weft_probe_binding_t *probe, int64_t dim) {
  for (size_t i = 0; dim < WEFT_DIM_UNKNOWN && i < self->graph->inputs.count; i++) {
    const weft_ir_value_t *input = self->graph->inputs.items[i].value;
    weft_type_t type = type_by_role(self, probe, input);
    for (int32_t axis = 0; axis < type.rank; axis++) {
      if (input->type.dims[axis] == dim && type.dims[axis] >= 0) return type.dims[axis];
    }
  }
  return 1;
}

static void release_blob(void *blob) {
  weft_blob_release(blob);
}

// A bound graph is many times larger than what is needed of it.
static weft_status_t keep_outputs(weft_decoder_t *self, const weft_graph_t *bound, weft_probe_binding_t *probe) {
  WEFT_CHECK_MEMORY(probe->values = WEFT_NEW(&self->pool, weft_ir_value_t, bound->outputs.count + 1));
  for (size_t i = 0; i < bound->outputs.count; i++) {
    const weft_ir_value_t *value = bound->outputs.items[i].value;
    weft_blob_t *blob = value->kind == WEFT_VALUE_LITERAL ? weft_blob_retain(value->blob) : NULL;
    WEFT_CHECK_MEMORY(!blob || weft_pool_defer(&self->pool, release_blob, blob));
    probe->values[i + 1] = (weft_ir_value_t){.kind = value->kind, .type = value->type, .blob = blob};
  }
  return WEFT_OK;
}

static weft_status_t bind_probe(weft_decoder_t *self, weft_probe_binding_t *probe) {
  const weft_graph_t *graph = self->graph;
  weft_tensor_t *inputs = WEFT_NEW(&self->pool, weft_tensor_t, graph->inputs.count);
  WEFT_CHECK_MEMORY(inputs);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const weft_port_t *port = &graph->inputs.items[i];
    weft_type_t *type = &inputs[i].type;
    WEFT_TIE_NEEDS(weft_type_is_ranked(&port->value->type), "input \"%s\" declares no shape", port->name);
    *type = type_by_role(self, probe, port->value);
    if (!weft_type_is_ranked(type)) *type = port->value->type;
    for (int32_t axis = 0; axis < type->rank; axis++) {
      if (type->dims[axis] < 0) type->dims[axis] = size_by_name(self, probe, type->dims[axis]);
    }
  }
  weft_graph_t *bound;
  WEFT_TRY(weft_graph_copy_exactly(graph, &bound));
  bound->outputs.count = 0;
  for (size_t i = 0; i < graph->values.count; i++) weft_build_output(bound, NULL, bound->values.items[i]);
  weft_status_t status = weft_graph_report(bound);
  if (status == WEFT_OK) status = weft_pass_run(&weft_pass_bind, &(weft_engine_options_t){0}, NULL, inputs, &bound);
  if (status == WEFT_OK) status = keep_outputs(self, bound, probe);
  weft_graph_destroy(bound);
  WEFT_REQUIRE(status == WEFT_OK, status == WEFT_ERROR_MEMORY ? status : WEFT_ERROR_UNSUPPORTED,
               "with a past of %" PRId64 " tokens: %s", probe->past, weft_last_error());
  return WEFT_OK;
}

weft_status_t weft_decoder_survey(weft_decoder_t *decoder) {
  for (size_t i = 0; i < decoder->graph->nodes.count; i++) {
    const weft_ir_node_t *node = decoder->graph->nodes.items[i];
    bool has_effect =
        (node->op->traits & WEFT_OP_EFFECT) && node->op != &weft_op_assert && node->op != &weft_op_update_state;
    for (uint32_t input = 0; input < node->input_count; input++)
      has_effect |= weft_use_of(node, input) != WEFT_USE_READ;
    WEFT_TIE_NEEDS(!has_effect && !weft_notes_read(node)->after.count, "%s has an effect or a control edge",
                   weft_node_label(node).text);
  }
  WEFT_TRY(find_ports(decoder));
  int64_t declared = decoder->tokens->type.dims[1];
  int64_t several = declared > 0 ? declared : 2;
  int64_t one = declared > 0 ? declared : 1;
  // The last is full, which finds what changes only at some length.
  const weft_probe_binding_t probes[WEFT_PROBES] = {{several, 3, NULL},
                                                    {several, 0, NULL},
                                                    {one, 4, NULL},
                                                    {one, WEFT_MAX(decoder->options.capacity - one, 5), NULL}};
  for (int i = 0; i < WEFT_PROBES; i++) {
    decoder->probes[i] = probes[i];
    WEFT_TRY(bind_probe(decoder, &decoder->probes[i]));
  }
  return WEFT_OK;
}

static weft_growth_kind_t growth_along(const weft_decoder_t *decoder, const weft_ir_value_t *value, int32_t axis) {
  bool is_steady = true;
  bool is_past = true;
  bool is_total = true;
  for (int i = 0; i < WEFT_PROBES; i++) {
    int64_t size = weft_probed(decoder, i, value)->type.dims[axis];
    is_steady &= size == weft_probed(decoder, i ^ 1, value)->type.dims[axis];
    is_past &= size == decoder->probes[i].past;
    is_total &= size == decoder->probes[i].past + decoder->probes[i].tokens;
  }
  if (is_steady) return WEFT_GROWS_NOT;
  return is_past ? WEFT_GROWS_AS_PAST : is_total ? WEFT_GROWS_AS_TOTAL : WEFT_GROWS_OTHERWISE;
}

weft_growth_t weft_growth_of(const weft_decoder_t *decoder, const weft_ir_value_t *value) {
  weft_growth_t growth = {WEFT_GROWS_NOT, -1};
  int32_t rank = value ? weft_probed(decoder, 0, value)->type.rank : 0;
  for (int i = 1; value && i < WEFT_PROBES; i++) {
    if (weft_probed(decoder, i, value)->type.rank != rank) return (weft_growth_t){WEFT_GROWS_OTHERWISE, -1};
  }
  for (int32_t axis = 0; axis < rank; axis++) {
    weft_growth_kind_t kind = growth_along(decoder, value, axis);
    if (kind) growth = (weft_growth_t){growth.kind ? WEFT_GROWS_OTHERWISE : kind, axis};
  }
  return growth;
}

bool weft_follows_past(const weft_decoder_t *decoder, const weft_ir_value_t *value) {
  if (!value || !value->producer || !weft_follows_shapes(decoder, value)) return false;
  for (int i = 0; i < WEFT_PROBES; i += 2) {
    const weft_ir_value_t *a = weft_probed(decoder, i, value);
    const weft_ir_value_t *b = weft_probed(decoder, i + 1, value);
    if (a->kind != WEFT_VALUE_LITERAL || b->kind != WEFT_VALUE_LITERAL || !weft_types_equal(&a->type, &b->type))
      return true;
    if (a->blob != b->blob && memcmp(a->blob->data, b->blob->data, weft_type_bytes(&a->type)) != 0) return true;
  }
  return false;
}
