// Indexing a model's functions, and making the nodes of one call within a budget for all of them.
#include "runtime/formats/onnx/function.h"

#include "runtime/base/context.h"

// A few functions that each call the next twice stand for billions of nodes.
enum { DEEPEST_CALL = 32, MOST_INLINED_NODES = 1 << 18, MOST_INLINED_MEBIBYTES = 32, LONGEST_CALL_NAME = 128 };

const char *weft_onnx_domain(const char *spelling) {
  return strcmp(spelling, "ai.onnx") == 0 ? "" : spelling;
}

const char *weft_onnx_node_name(const weft_onnx_node_t *node) {
  return *node->name || !node->n_output ? node->name : node->output[0];
}

const char *weft_onnx_full_name(weft_pool_t *pool, const weft_onnx_node_t *node) {
  const char *domain = weft_onnx_domain(node->domain);
  return *domain ? weft_pool_format(pool, "%s.%s", domain, node->op_type) : node->op_type;
}

const char *weft_onnx_custom_op(weft_onnx_reader_t *reader, const weft_onnx_node_t *node) {
  const weft_context_t *context = reader->pool.context;
  const char *name = context && context->ops.count ? weft_onnx_full_name(&reader->pool, node) : NULL;
  return name && weft_table_get_string(&context->ops, name) ? name : NULL;
}

static weft_table_t index_opsets(weft_pool_t *pool, WeftOnnx__Opset *const *opsets, size_t count) {
  weft_table_t table = {.pool = pool};
  for (size_t i = 0; i < count; i++)
    weft_table_put_string(&table, weft_onnx_domain(opsets[i]->domain), &opsets[i]->version);
  return table;
}

static weft_table_t index_attributes(weft_pool_t *pool, weft_onnx_attribute_t *const *attributes, size_t count) {
  weft_table_t table = {.pool = pool};
  for (size_t i = 0; i < count; i++) weft_table_put_string(&table, attributes[i]->name, attributes[i]);
  return table;
}

static const char *key_of(weft_pool_t *pool, const char *domain, const char *name, const char *overload) {
  domain = weft_onnx_domain(domain);
  return weft_pool_format(pool, "%zu %zu %s%s%s", strlen(domain), strlen(name), domain, name, overload);
}

static weft_status_t add_function(weft_onnx_library_t *library, const WeftOnnx__Function *message) {
  weft_pool_t *pool = &library->reader->pool;
  const char *key = key_of(pool, message->domain, message->name, message->overload);
  weft_onnx_function_t *function = WEFT_NEW(pool, weft_onnx_function_t, 1);
  weft_onnx_value_info_t *infos = WEFT_NEW(pool, weft_onnx_value_info_t, message->n_input);
  weft_onnx_value_info_t **inputs = WEFT_NEW(pool, weft_onnx_value_info_t *, message->n_input);
  WEFT_CHECK_MEMORY(key && function && infos && inputs);
  WEFT_REQUIRE(!weft_table_get_string(&library->functions, key), WEFT_ERROR_FORMAT,
               "the function \"%s\" is defined twice", message->name);
  for (size_t i = 0; i < message->n_input; i++) {
    infos[i].name = message->input[i];
    inputs[i] = &infos[i];
  }
  *function = (weft_onnx_function_t){
      .message = message,
      .body = {.n_node = message->n_node, .node = message->node, .n_input = message->n_input, .input = inputs},
      .opsets = index_opsets(pool, message->opset_import, message->n_opset_import),
      .defaults = index_attributes(pool, message->defaults, message->n_defaults),
  };
  weft_table_put_string(&library->functions, key, function);
  return WEFT_OK;
}

weft_status_t weft_onnx_library_start(weft_onnx_reader_t *reader, const weft_onnx_model_t *model,
                                      weft_onnx_library_t *out_library) {
  *out_library = (weft_onnx_library_t){
      .reader = reader,
      .opsets = index_opsets(&reader->pool, model->opset_import, model->n_opset_import),
      .functions = {.pool = &reader->pool},
  };
  for (size_t i = 0; i < model->n_functions; i++) WEFT_TRY(add_function(out_library, model->functions[i]));
  return reader->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

const weft_onnx_function_t *weft_onnx_find_function(const weft_onnx_library_t *library, const weft_onnx_node_t *node) {
  if (!library->functions.count || weft_onnx_custom_op(library->reader, node)) return NULL;
  const char *key = key_of(&library->reader->pool, node->domain, node->op_type, node->overload);
  return key ? weft_table_get_string(&library->functions, key) : NULL;
}

static weft_status_t charge(weft_onnx_library_t *library, size_t nodes, size_t bytes) {
  library->inlined_nodes += nodes;
  library->inlined_bytes += bytes;
  size_t most_bytes = ((size_t)MOST_INLINED_MEBIBYTES << 20) + library->reader->source->bytes.size;
  WEFT_REQUIRE(library->inlined_nodes <= MOST_INLINED_NODES && library->inlined_bytes <= most_bytes,
               WEFT_ERROR_UNSUPPORTED, "inlining the functions would add more than %d nodes or %d MiB",
               MOST_INLINED_NODES, MOST_INLINED_MEBIBYTES);
  return WEFT_OK;
}

// The end of a long name says the most.
static const char *tail_of(const char *name) {
  size_t length = strlen(name);
  name += length - WEFT_MIN(length, LONGEST_CALL_NAME);
  while ((*name & 0xc0) == 0x80) name++;
  return name;
}

weft_status_t weft_onnx_frame_enter(const weft_onnx_frame_t *caller, const weft_onnx_node_t *node,
                                    const weft_onnx_function_t *function, weft_onnx_frame_t **out_frame) {
  const WeftOnnx__Function *message = function->message;
  int depth = 1;
  for (const weft_onnx_frame_t *frame = caller; frame->function; frame = frame->caller, depth++)
    WEFT_REQUIRE(frame->function != function, WEFT_ERROR_UNSUPPORTED, "the function calls itself");
  WEFT_REQUIRE(depth <= DEEPEST_CALL, WEFT_ERROR_UNSUPPORTED, "calls nest more than %d deep", DEEPEST_CALL);
  WEFT_REQUIRE(node->n_input <= message->n_input && node->n_output <= message->n_output, WEFT_ERROR_FORMAT,
               "it has %zu inputs and %zu outputs, and the function only %zu and %zu", node->n_input, node->n_output,
               message->n_input, message->n_output);
  WEFT_TRY(charge(caller->library, 0, protobuf_c_message_get_packed_size(&message->base)));
  weft_pool_t *pool = &caller->library->reader->pool;
  weft_onnx_frame_t frame = {caller->library, function, caller, tail_of(weft_onnx_node_name(node)),
                             index_attributes(pool, node->attribute, node->n_attribute)};
  *out_frame = weft_pool_copy(pool, &frame, 1, sizeof frame);
  return pool->failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

// One that refers to an attribute with neither a value nor a default is left out.
static weft_status_t add_attribute(const weft_onnx_frame_t *frame, weft_onnx_attribute_t *attribute,
                                   weft_onnx_node_t *node) {
  const char *reference = attribute->ref_attr_name;
  if (*reference) {
    const weft_onnx_attribute_t *given = weft_table_get_string(&frame->attributes, reference);
    if (!given) given = weft_table_get_string(&frame->function->defaults, reference);
    if (!given) return WEFT_OK;
    WEFT_REQUIRE(given->type != WEFT_ONNX_KIND(GRAPH), WEFT_ERROR_UNSUPPORTED,
                 "its attribute \"%s\" is a graph, which a function cannot be given", reference);
    WEFT_TRY(charge(frame->library, 0, protobuf_c_message_get_packed_size(&given->base)));
    char *name = attribute->name;
    WEFT_CHECK_MEMORY(attribute = weft_pool_copy(&frame->library->reader->pool, given, 1, sizeof *given));
    attribute->name = name;
  }
  node->attribute[node->n_attribute++] = attribute;
  return WEFT_OK;
}

weft_status_t weft_onnx_frame_resolve(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node,
                                      const weft_onnx_node_t **out_node) {
  *out_node = node;
  if (!frame->function) return WEFT_OK;
  weft_pool_t *pool = &frame->library->reader->pool;
  WEFT_TRY(charge(frame->library, 1, 0));
  weft_onnx_node_t *copy = weft_pool_copy(pool, node, 1, sizeof *node);
  WEFT_CHECK_MEMORY(copy && (copy->attribute = WEFT_NEW(pool, weft_onnx_attribute_t *, node->n_attribute)));
  copy->name = (char *)weft_onnx_frame_name(frame, weft_onnx_node_name(node));
  copy->n_attribute = 0;
  for (size_t i = 0; i < node->n_attribute; i++) WEFT_TRY(add_attribute(frame, node->attribute[i], copy));
  *out_node = copy;
  return WEFT_OK;
}

const char *weft_onnx_frame_name(const weft_onnx_frame_t *frame, const char *name) {
  if (!frame->function) return name;
  const char *whole = weft_pool_format(&frame->library->reader->pool, "%s/%s", frame->name, name);
  return whole ? whole : name;
}

int64_t weft_onnx_frame_opset(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node) {
  const char *domain = weft_onnx_domain(node->domain);
  const int64_t *version = frame->function ? weft_table_get_string(&frame->function->opsets, domain) : NULL;
  if (!version) version = weft_table_get_string(&frame->library->opsets, domain);
  return version ? *version : 0;
}
