// Checking and converting new weights, and saying what is wrong with each that does not fit.
#include "runtime/ir/api/match_weights.h"

#include "runtime/ir/build/shape_inputs.h"
#include "runtime/ir/tensor/array.h"

// Matching

static weft_status_t gather_namesakes(void *user, const weft_graph_t *graph) {
  weft_new_weights_t *self = user;
  const bool *decides = graph->has_handles ? weft_find_folded_deciders(graph, &self->pool) : NULL;
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    weft_namesakes_t *namesakes =
        value->blob && value->name ? weft_table_get_string(&self->by_name, value->name) : NULL;
    if (!namesakes) continue;
    if (value->kind == WEFT_VALUE_LITERAL) WEFT_PUSH(&self->pool, namesakes->literals, value);
    if (value->kind == WEFT_VALUE_WEIGHT) WEFT_PUSH(&self->pool, namesakes->weights, value);
    namesakes->decides_shape |= decides && decides[value->id];
  }
  return self->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

static void convert(const weft_tensor_t *given, const weft_type_t *type, void *to) {
  if (!weft_type_bytes(type)) return;
  if (given->type.dtype == type->dtype) {
    memcpy(to, given->data, weft_type_bytes(type));
    return;
  }
  weft_array_t source = weft_array_dense(&given->type, given->data);
  weft_array_t target = weft_array_dense(type, to);
  weft_array_copy(&source, &target);
}

#define REQUIRE_FIT(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_ARGUMENT, __VA_ARGS__)

static weft_status_t check_type(const weft_tensor_t *given, const weft_type_t *type) {
  bool converts = weft_dtype_is_float(given->type.dtype) && weft_dtype_is_float(type->dtype);
  REQUIRE_FIT(weft_shapes_equal(&given->type, type) && (converts || given->type.dtype == type->dtype),
              "is %s, and the model has %s", WEFT_SHOW(NULL, &given->type), WEFT_SHOW(NULL, type));
  return WEFT_OK;
}

// A checkpoint may hold what compilation has folded, such as a table of positions. That fits if it is no different.
static weft_status_t check_unchanged(weft_pool_t *pool, const weft_tensor_t *given, const weft_ir_value_t *value,
                                     const char *reason) {
  WEFT_TRY(check_type(given, &value->type));
  size_t bytes = weft_type_bytes(&value->type);
  void *converted = weft_pool_allocate(pool, bytes, 1);
  WEFT_CHECK_MEMORY(converted && weft_blob_data(value->blob));
  convert(given, &value->type, converted);
  REQUIRE_FIT(!bytes || memcmp(converted, value->blob->data, bytes) == 0, "%s, so it cannot change", reason);
  return WEFT_OK;
}

// The message of a misfit follows its name.
static weft_status_t check(weft_new_weights_t *self, size_t index, weft_namesakes_t *namesakes) {
  const weft_tensor_t *given = &self->given[index].tensor;
  REQUIRE_FIT(!namesakes->is_given, "is given twice");
  namesakes->is_given = true;
  REQUIRE_FIT(namesakes->weights.count || namesakes->literals.count, "is not a weight of the model");
  REQUIRE_FIT(!self->lacks || !self->lacks[index], "has %s, which weft lacks", self->lacks[index]);
  REQUIRE_FIT(weft_tensor_check(given) == WEFT_OK, "is not valid: %s", weft_last_error());
  REQUIRE_FIT((uintptr_t)given->data % weft_dtype_size(given->type.dtype) == 0, "is not aligned to its element size");
  for (size_t i = 0; i < namesakes->literals.count; i++)
    WEFT_TRY(check_unchanged(&self->pool, given, namesakes->literals.items[i], "is a literal"));
  for (size_t i = 0; i < namesakes->weights.count; i++) {
    const weft_ir_value_t *weight = namesakes->weights.items[i];
    REQUIRE_FIT(weft_types_equal(&weight->type, &namesakes->weights.items[0]->type),
                "names weights of different types");
    WEFT_TRY(namesakes->decides_shape ? check_unchanged(&self->pool, given, weight, "decides a shape")
                                      : check_type(given, &weight->type));
  }
  return WEFT_OK;
}

static weft_status_t find_misfits(weft_new_weights_t *self) {
  for (size_t i = 0; i < self->count; i++) {
    const char *name = self->given[i].name;
    weft_status_t status = check(self, i, weft_table_get_string(&self->by_name, name));
    if (status == WEFT_OK) continue;
    if (status != WEFT_ERROR_ARGUMENT) return status;
    WEFT_PUSH(&self->pool, self->misfits, weft_pool_format(&self->pool, "\"%s\" %s", name, weft_last_error()));
    WEFT_CHECK_MEMORY(!self->pool.failed);
  }
  return self->misfits.count ? WEFT_ERROR_ARGUMENT : WEFT_OK;
}

static weft_status_t copy_contents(weft_new_weights_t *self, const weft_weight_t *given) {
  weft_namesakes_t *namesakes = weft_table_get_string(&self->by_name, given->name);
  if (!namesakes->weights.count || namesakes->decides_shape) return WEFT_OK;
  const weft_type_t *type = &namesakes->weights.items[0]->type;
  WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->changed, namesakes));
  WEFT_CHECK_MEMORY(namesakes->contents = weft_blob_create(self->pool.context, weft_type_bytes(type)));
  convert(&given->tensor, type, namesakes->contents->data);
  return WEFT_OK;
}

weft_status_t weft_new_weights_match(weft_new_weights_t *replacement, const weft_graph_t *graph) {
  WEFT_REQUIRE(replacement->given || !replacement->count, WEFT_ERROR_ARGUMENT, "the weights are NULL");
  weft_pool_t *pool = replacement->by_name.pool = &replacement->pool;
  pool->context = graph->pool.context;
  for (size_t i = 0; i < replacement->count; i++) {
    const char *name = replacement->given[i].name;
    WEFT_REQUIRE(name, WEFT_ERROR_ARGUMENT, "the name of weight %zu is NULL", i);
    weft_namesakes_t *namesakes = WEFT_NEW(pool, weft_namesakes_t, 1);
    WEFT_CHECK_MEMORY(namesakes && weft_table_put_string(&replacement->by_name, name, namesakes));
  }
  WEFT_TRY(weft_graph_visit(graph, gather_namesakes, replacement));
  WEFT_TRY(find_misfits(replacement));
  for (size_t i = 0; i < replacement->count; i++) WEFT_TRY(copy_contents(replacement, &replacement->given[i]));
  return WEFT_OK;
}

// Reporting

static weft_status_t report_misfits(weft_new_weights_t *self, char **out_misfits) {
  enum { MOST_SHOWN_BYTES = WEFT_MESSAGE_BYTES / 2 };  // Callers add to a message.
  size_t count = self->misfits.count;
  size_t shown = 0;
  size_t shown_bytes = 0;
  weft_text_t list = {.pool = &self->pool};
  for (size_t i = 0; i < count; i++) {
    if (i) weft_text_append(&list, "; ");
    weft_text_append_printable(&list, self->misfits.items[i]);
    if (list.length > MOST_SHOWN_BYTES) continue;
    shown = i + 1;
    shown_bytes = list.length;
  }
  WEFT_CHECK_MEMORY(!self->pool.failed);
  weft_set_error("%zu of %zu weights cannot be replaced: %.*s", count, self->count, (int)shown_bytes, list.data);
  if (shown < count) weft_set_error("%s%s%zu not shown", weft_last_error(), shown ? "; and " : "", count - shown);
  if (out_misfits) WEFT_TRY(weft_text_hand_over(&list, out_misfits));
  return WEFT_ERROR_ARGUMENT;
}

void weft_new_weights_drop(weft_new_weights_t *replacement) {
  while (replacement->changed.count)
    weft_blob_release(replacement->changed.items[--replacement->changed.count]->contents);
}

weft_status_t weft_new_weights_finish(weft_new_weights_t *replacement, weft_status_t status, char **out_misfits) {
  if (out_misfits) *out_misfits = NULL;
  weft_new_weights_drop(replacement);
  if (status == WEFT_ERROR_ARGUMENT && replacement->misfits.count) status = report_misfits(replacement, out_misfits);
  weft_pool_clear(&replacement->pool);
  return status;
}

// In a graph

static weft_blob_t *choose_new(void *user, const weft_ir_value_t *weight) {
  const weft_namesakes_t *namesakes = weft_table_get_string(user, weight->name);
  return namesakes ? namesakes->contents : weight->blob;
}

weft_status_t weft_graph_replace(weft_graph_t *graph, weft_new_weights_t *replacement) {
  WEFT_TRY(weft_graph_report(graph));
  WEFT_TRY(weft_new_weights_match(replacement, graph));
  WEFT_TRY(weft_graph_exchange_weights(graph, choose_new, &replacement->by_name));
  weft_new_weights_note(replacement, graph);
  return WEFT_OK;
}

void weft_new_weights_note(const weft_new_weights_t *replacement, weft_graph_t *graph) {
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    if (value->is_unset && value->name && weft_table_get_string(&replacement->by_name, value->name))
      value->is_unset = false;
  }
}

weft_status_t weft_graph_replace_weights(weft_graph_t *graph, const weft_weight_t *weights, size_t count,
                                         char **out_misfits) {
  weft_new_weights_t replacement = {.given = weights, .count = count};
  return weft_new_weights_finish(&replacement, weft_graph_replace(graph, &replacement), out_misfits);
}
