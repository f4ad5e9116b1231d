// The messages that a user gets for a wrong input name, type or shape.
#include "runtime/ir/graph/signature.h"

#include <inttypes.h>

weft_status_t weft_signature_refuse_name(const weft_graph_t *graph, const char *name) {
  WEFT_REQUIRE(name, WEFT_ERROR_ARGUMENT, "the input's name is NULL");
  weft_set_error("there is no input \"%s\"; the model has%s", name, graph->inputs.count ? "" : " none");
  for (size_t i = 0; i < WEFT_MIN(graph->inputs.count, 256); i++) {
    weft_set_error("%s%s \"%s\"", weft_last_error(), i ? "," : "", graph->inputs.items[i].name);
  }
  return WEFT_ERROR_ARGUMENT;
}

weft_status_t weft_signature_check_open(const weft_graph_t *graph, size_t index, const weft_graph_t *owner,
                                        const weft_type_t *given) {
  const weft_port_t *port = &graph->inputs.items[index];
  const weft_type_t *declared = &port->value->type;
  bool fits = declared->rank == WEFT_RANK_UNKNOWN || given->rank == WEFT_RANK_UNKNOWN || declared->rank == given->rank;
  for (int32_t i = 0; fits && i < WEFT_MIN(declared->rank, given->rank); i++)
    fits = weft_dims_agree(declared->dims[i], given->dims[i]);
  const char *fault = fits ? "element type" : "shape";
  fits &=
      declared->dtype == WEFT_DTYPE_UNKNOWN || given->dtype == WEFT_DTYPE_UNKNOWN || declared->dtype == given->dtype;
  WEFT_REQUIRE(fits, WEFT_ERROR_ARGUMENT, "input \"%s\" has the wrong %s: got %s, needs %s", port->name, fault,
               WEFT_SHOW(owner, given), WEFT_SHOW(graph, declared));
  return WEFT_OK;
}

weft_status_t weft_signature_check_input(const weft_graph_t *graph, size_t index, const weft_type_t *given) {
  WEFT_REQUIRE(weft_type_check(given) == WEFT_OK && weft_type_is_static(given), WEFT_ERROR_ARGUMENT,
               "input \"%s\" has the wrong shape: %s is open or too large", graph->inputs.items[index].name,
               WEFT_SHOW(NULL, given));
  return weft_signature_check_open(graph, index, NULL, given);
}

typedef struct binding {
  const char *input;
  int64_t size;
} binding_t;

static weft_status_t bind_symbols(const weft_graph_t *graph, const weft_port_t *port, const weft_type_t *given,
                                  binding_t *bindings) {
  for (int32_t i = 0; i < port->value->type.rank; i++) {
    int64_t dim = port->value->type.dims[i];
    if (dim >= WEFT_DIM_UNKNOWN) continue;
    binding_t *binding = &bindings[-2 - dim];
    if (!binding->input) *binding = (binding_t){port->name, given->dims[i]};
    WEFT_REQUIRE(binding->size == given->dims[i], WEFT_ERROR_ARGUMENT,
                 "dimension \"%s\" is %" PRId64 " in input \"%s\" but %" PRId64 " in input \"%s\"",
                 weft_graph_symbol_name(graph, dim), binding->size, binding->input, given->dims[i], port->name);
  }
  return WEFT_OK;
}

weft_status_t weft_signature_check(const weft_graph_t *graph, const weft_tensor_t *inputs) {
  WEFT_REQUIRE(inputs || !graph->inputs.count, WEFT_ERROR_ARGUMENT, "the inputs are NULL");
  binding_t *bindings = weft_allocate(graph->pool.context, graph->symbols.count, sizeof *bindings);
  WEFT_CHECK_MEMORY(bindings);
  bool is_loose = weft_table_get_string(&graph->metadata, WEFT_LOOSE_SYMBOLS);
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < graph->inputs.count; i++) {
    status = weft_signature_check_input(graph, i, &inputs[i].type);
    if (status == WEFT_OK && !is_loose)
      status = bind_symbols(graph, &graph->inputs.items[i], &inputs[i].type, bindings);
  }
  weft_release(graph->pool.context, bindings);
  return status;
}

int64_t *weft_signature_sizes(const weft_graph_t *graph, const weft_tensor_t *inputs, weft_pool_t *pool) {
  bool *is_seen = WEFT_NEW(pool, bool, graph->symbols.count);
  int64_t *sizes = is_seen ? WEFT_NEW(pool, int64_t, graph->symbols.count) : NULL;
  for (size_t i = 0; sizes && i < graph->symbols.count; i++) sizes[i] = WEFT_DIM_UNKNOWN;
  for (size_t i = 0; sizes && i < graph->inputs.count; i++) {
    const weft_type_t *declared = &graph->inputs.items[i].value->type;
    for (int32_t d = 0; d < declared->rank; d++) {
      if (declared->dims[d] >= WEFT_DIM_UNKNOWN) continue;
      int64_t symbol = -2 - declared->dims[d];
      sizes[symbol] =
          is_seen[symbol] && sizes[symbol] != inputs[i].type.dims[d] ? WEFT_DIM_UNKNOWN : inputs[i].type.dims[d];
      is_seen[symbol] = true;
    }
  }
  return sizes;
}

void weft_dims_resolve(const int64_t *symbols, int64_t *dims, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (dims[i] < WEFT_DIM_UNKNOWN) dims[i] = symbols[-2 - dims[i]];
  }
}

const weft_attribute_t *weft_attributes_resolve(const weft_ir_node_t *node, const int64_t *symbols, weft_pool_t *pool) {
  if (!(node->op->traits & WEFT_OP_SYMBOLIC)) return node->attributes;
  const weft_attribute_t *given = weft_attributes_find(node->attributes, "dims");
  int64_t *dims = weft_pool_copy(pool, given->as.integers, given->count, sizeof *dims);
  if (!dims) return NULL;
  weft_dims_resolve(symbols, dims, given->count);
  return weft_attributes_merge(pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INTS("dims", dims, given->count)));
}
