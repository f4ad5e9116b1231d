// Importing a model: its boundary, and the part of its main graph that the outputs need.
#include "runtime/formats/keep.h"
#include "runtime/formats/onnx/import.h"
#include "runtime/formats/onnx/onnx.h"
#include "runtime/formats/onnx/refusal.h"
#include "runtime/formats/signature.h"
#include "runtime/ir/graph/signature.h"
#include "weft/parameters.h"

static const char only_tensors[] = "it is not a tensor, as a model's inputs and outputs must be";

static weft_status_t read_type(weft_graph_t *graph, const weft_onnx_value_info_t *info, weft_type_t *out_type) {
  const WeftOnnx__TensorType *tensor = info->type ? info->type->tensor_type : NULL;
  WEFT_REQUIRE(tensor, WEFT_ERROR_UNSUPPORTED, "%s", only_tensors);
  WEFT_TRY(weft_onnx_type(tensor->elem_type, tensor->shape ? tensor->shape->n_dim : 0, out_type));
  if (!tensor->shape) {
    out_type->rank = WEFT_RANK_UNKNOWN;
    return WEFT_OK;
  }
  for (int axis = 0; axis < out_type->rank; axis++) {
    const WeftOnnx__Dimension *dim = tensor->shape->dim[axis];
    // Some exporters write -1 or "?" for each of several unrelated sizes.
    out_type->dims[axis] = WEFT_DIM_UNKNOWN;
    if (dim->has_dim_value && dim->dim_value >= 0) {
      out_type->dims[axis] = dim->dim_value;
    } else if (*dim->dim_param && strcmp(dim->dim_param, "?") != 0) {
      out_type->dims[axis] = weft_graph_symbol(graph, dim->dim_param);
    }
  }
  return WEFT_OK;
}

static bool repeats_a_symbol(const weft_graph_t *graph) {
  size_t uses = 0;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const weft_type_t *type = &graph->inputs.items[i].value->type;
    for (int32_t axis = 0; axis < type->rank; axis++) uses += type->dims[axis] < WEFT_DIM_UNKNOWN;
  }
  return uses > graph->symbols.count;
}

// An input that nothing reads stays, so that callers may pass all that the model declares.
static weft_status_t import_inputs(const weft_onnx_scope_t *scope, weft_graph_t *graph) {
  for (size_t i = 0; i < scope->graph->n_input; i++) {
    const weft_onnx_value_info_t *info = scope->graph->input[i];
    weft_onnx_binding_t *binding = weft_onnx_lookup(scope, info->name);
    if (binding->initializer) continue;
    weft_type_t type;
    weft_status_t status = read_type(graph, info, &type);
    if (status == WEFT_OK) binding->value = weft_graph_input(graph, info->name, type);
    if (status == WEFT_OK || !binding->needed) continue;
    WEFT_TRY(weft_onnx_refuse_value(scope, "input", info->name, graph));
  }
  if (repeats_a_symbol(graph)) weft_graph_set_metadata(graph, WEFT_LOOSE_SYMBOLS, "1");
  return weft_onnx_check_builder(graph);
}

static weft_status_t import_outputs(const weft_onnx_scope_t *scope, weft_graph_t *graph) {
  weft_value_t *values = WEFT_NEW(scope->pool, weft_value_t, scope->outputs.count);
  WEFT_CHECK_MEMORY(values);
  for (size_t i = 0; i < scope->outputs.count; i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, scope->outputs.items[i]);
    values[i] = binding->value;
    if (binding->form == WEFT_ONNX_TENSOR) continue;
    weft_set_error("%s", only_tensors);
    WEFT_TRY(weft_onnx_refuse_value(scope, "output", scope->outputs.items[i], graph));
  }
  return weft_graph_declare_outputs(graph, scope->outputs.items, values, scope->outputs.count);
}

// Declarations are often wrong, so they decide nothing, and their symbols go to a graph of their own.
static weft_status_t note_declarations(const weft_onnx_graph_t *message, weft_graph_t *graph) {
  weft_graph_t *symbols;
  WEFT_TRY(weft_graph_create(graph->pool.context, &symbols));
  for (size_t i = 0; i < message->n_output; i++) {
    weft_type_t type;
    if (read_type(symbols, message->output[i], &type) != WEFT_OK) continue;
    graph->outputs.items[i].declaration = weft_pool_string(&graph->pool, WEFT_SHOW(symbols, &type));
    weft_port_type_t claim = weft_port_type_of(symbols, type);
    for (int32_t axis = 0; axis < type.rank; axis++) {
      if (claim.symbols[axis]) claim.symbols[axis] = weft_pool_string(&graph->pool, claim.symbols[axis]);
    }
    graph->outputs.items[i].claim = weft_pool_copy(&graph->pool, &claim, 1, sizeof claim);
  }
  weft_status_t status = weft_graph_report(symbols);
  weft_graph_destroy(symbols);
  return status == WEFT_OK ? weft_graph_report(graph) : status;
}

static void describe_model(const weft_onnx_model_t *model, weft_graph_t *graph) {
  weft_pool_t *pool = &graph->pool;
  weft_model_info_t info = {.producer = weft_pool_string(pool, model->producer_name),
                            .domain = weft_pool_string(pool, model->domain),
                            .description = weft_pool_string(pool, model->doc_string),
                            .graph_name = weft_pool_string(pool, model->graph->name),
                            .graph_description = weft_pool_string(pool, model->graph->doc_string),
                            .version = model->model_version};
  graph->model_info = weft_pool_copy(pool, &info, 1, sizeof info);
  for (size_t i = 0; i < model->n_metadata_props; i++) {
    const WeftOnnx__Entry *entry = model->metadata_props[i];
    if (*entry->key && strcmp(entry->key, WEFT_REFUSAL) != 0) weft_graph_set_metadata(graph, entry->key, entry->value);
  }
}

static weft_status_t import_model(weft_onnx_reader_t *reader, weft_graph_t *graph) {
  const weft_source_t *source = reader->source;
  ProtobufCMessage *unpacked;
  WEFT_TRY(weft_onnx_unpack(reader, &weft_onnx__model__descriptor, source->bytes, &unpacked));
  const weft_onnx_model_t *model = (const weft_onnx_model_t *)unpacked;
  if (!model || !model->graph) {
    return weft_refuse_file(source->bytes,
                            source->bytes.size > INT32_MAX
                                ? "an ONNX file must be under 2 GiB: save the model with its weights as external data"
                                : "this is not an ONNX model, or it is damaged or cut short");
  }
  WEFT_REQUIRE(source->options.keep_count || model->graph->n_output, WEFT_ERROR_FORMAT, "the model has no outputs");
  reader->producer = model->producer_name;
  describe_model(model, graph);
  weft_onnx_library_t library;
  WEFT_TRY(weft_onnx_library_start(reader, model, &library));
  library.refusals = &(weft_onnx_refusals_t){.by_subject.pool = &reader->pool};
  weft_onnx_frame_t frame = {.library = &library};
  weft_onnx_scope_t scope = {.frame = &frame, .graph = model->graph};
  WEFT_TRY(weft_onnx_scope_open(&scope, source->options.keep, source->options.keep_count));
  WEFT_TRY(import_inputs(&scope, graph));
  WEFT_TRY(weft_onnx_import(&scope, graph));
  WEFT_TRY(import_outputs(&scope, graph));
  weft_status_t status = weft_onnx_report(&scope);
  if (status != WEFT_OK && (status != WEFT_ERROR_UNSUPPORTED || !source->options.allow_unsupported)) return status;
  if (status != WEFT_OK) weft_graph_set_metadata(graph, WEFT_REFUSAL, weft_last_error());
  return source->options.keep_count ? WEFT_OK : note_declarations(model->graph, graph);
}

weft_status_t weft_onnx_read_model(const weft_source_t *source, weft_graph_t *graph) {
  weft_onnx_reader_t reader;
  weft_onnx_reader_start(source, &reader);
  weft_status_t status = import_model(&reader, graph);
  weft_onnx_reader_end(&reader);
  return status;
}
