// The public calls that add constants and nodes: they check the caller's arguments and turn ids into values.
#include "runtime/ir/api/edit.h"

#include "runtime/base/context.h"

static weft_ir_value_t *refuse_constant(weft_graph_t *graph, weft_status_t status, const char *name) {
  if (name) {
    weft_set_error("weight \"%s\": %s", name, weft_last_error());
  } else {
    weft_set_error("constant: %s", weft_last_error());
  }
  return weft_graph_record(graph, status, NULL);
}

weft_value_t weft_graph_literal(weft_graph_t *graph, const weft_tensor_t *tensor) {
  if (!graph) return WEFT_INVALID;
  weft_status_t status = weft_tensor_check(tensor);
  if (status != WEFT_OK) return refuse_constant(graph, status, NULL)->id;
  return weft_build_literal(graph, &tensor->type, tensor->data)->id;
}

weft_value_t weft_graph_weight(weft_graph_t *graph, const char *name, const weft_tensor_t *tensor) {
  if (!graph) return WEFT_INVALID;
  weft_status_t status = weft_tensor_check(tensor);
  if (status != WEFT_OK) return refuse_constant(graph, status, name)->id;
  weft_ir_value_t *value = weft_build_literal(graph, &tensor->type, tensor->data);
  value->kind = WEFT_VALUE_WEIGHT;
  weft_value_set_name(graph, value->id, name);
  return value->id;
}

weft_value_t weft_graph_adopt_weight(weft_graph_t *graph, const char *name, const weft_tensor_t *tensor,
                                     void (*release)(void *user), void *user) {
  weft_status_t status = weft_tensor_check(tensor);
  if (status == WEFT_OK && (uintptr_t)tensor->data % weft_dtype_size(tensor->type.dtype)) {
    status = weft_fail(WEFT_ERROR_ARGUMENT, "the data is not aligned to its element size");
  }
  if (!graph || status != WEFT_OK) {
    weft_value_t invalid = graph ? refuse_constant(graph, status, name)->id : WEFT_INVALID;
    if (release) release(user);
    return invalid;
  }
  weft_blob_t *blob = weft_blob_adopt(graph->pool.context, tensor->data, release, user);
  weft_value_t id = weft_build_constant(graph, WEFT_VALUE_WEIGHT, &tensor->type, blob)->id;
  weft_value_set_name(graph, id, name);
  return id;
}

void weft_value_set_name(weft_graph_t *graph, weft_value_t value, const char *name) {
  weft_ir_value_t *found = weft_graph_value(graph, value);
  if (found && found->kind != WEFT_VALUE_STATE) found->name = weft_pool_string(&graph->pool, name);
}

void weft_graph_name_next(weft_graph_t *graph, const char *name) {
  if (graph) graph->next_name = weft_pool_string(&graph->pool, name);
}

// A pending name goes to the next unnamed node even if that fails, or it would mislabel a later one.
static const char *take_name(weft_graph_t *graph, const char *own) {
  if (own) return own;
  const char *name = graph->next_name;
  graph->next_name = NULL;
  return name;
}

static weft_status_t resolve_inputs(weft_graph_t *graph, const weft_value_t *ids, weft_ir_node_t *model) {
  WEFT_REQUIRE(ids || !model->input_count, WEFT_ERROR_ARGUMENT, "the inputs are NULL");
  WEFT_CHECK_MEMORY(model->inputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, model->input_count));
  for (uint32_t i = 0; i < model->input_count; i++) {
    model->inputs[i] = weft_edit_follows_failure(graph, ids[i]) ? &graph->invalid : weft_graph_value(graph, ids[i]);
    WEFT_EXPECT(model->inputs[i] || ids[i] == WEFT_NONE, "input %u is %u, which is no value of this graph", i, ids[i]);
  }
  return WEFT_OK;
}

// A consumed value has no later use, and one node consumes it once.
static weft_status_t claim_inputs(const weft_graph_t *graph, const weft_ir_node_t *model) {
  for (uint32_t i = 0; i < model->input_count; i++) {
    const weft_ir_value_t *input = model->inputs[i];
    weft_use_t use = weft_use_of(model, i);
    WEFT_EXPECT((uint32_t)use <= WEFT_USE_UPDATE && (input || use == WEFT_USE_READ), "input %u has no valid use", i);
    WEFT_EXPECT(use == WEFT_USE_READ || input->kind != WEFT_VALUE_STATE,
                "input %u is state %s, which only weft_update_state changes", i, weft_value_label(input).text);
    const weft_ir_node_t *consumer = input ? weft_graph_node(graph, input->consumer) : NULL;
    WEFT_EXPECT(!consumer, "input %u is %s, which %s has consumed", i, weft_value_label(input).text,
                weft_node_label(consumer).text);
    for (uint32_t j = 0; weft_use_writes(use) && j < i; j++) {
      WEFT_EXPECT(model->inputs[j] != input || !weft_use_writes(weft_use_of(model, j)), "writes %s twice",
                  weft_value_label(input).text);
    }
  }
  return WEFT_OK;
}

static void note_uses(const weft_graph_t *graph, const weft_ir_node_t *node) {
  for (uint32_t i = 0, written = 0; node->uses && i < node->input_count; i++) {
    weft_ir_value_t *input = node->inputs[i];
    if (node->uses[i] != WEFT_USE_READ) input->consumer = node->id;
    if (!weft_use_writes(node->uses[i])) continue;
    weft_ir_value_t *next = node->outputs[written++];
    next->first_version = weft_value_first_version(graph, input->id);
    weft_graph_value(graph, next->first_version)->last_version = next->id;
  }
}

void weft_edit_note_event(weft_graph_t *graph, weft_ir_node_t *node) {
  const char *name = node->op == &weft_op_event_record ? weft_attribute_string(node->attributes, "binding", "") : NULL;
  if (name) weft_table_put_string(&graph->event_records, name, node);
}

static weft_binding_kind_t binding_kind(const weft_op_def_t *op) {
  if (op == &weft_op_kernel) return WEFT_BINDING_FUNCTION;
  return op == &weft_op_host_call ? WEFT_BINDING_CALLBACK : WEFT_BINDING_EVENT;
}

weft_ir_node_t *weft_edit_add(weft_graph_t *graph, weft_ir_node_t model, const weft_value_t *inputs,
                              weft_value_t *out_values) {
  weft_ir_node_t *node = NULL;
  if (graph) {
    model.id = (weft_node_t)graph->nodes.count + 1;
    model.name = take_name(graph, model.name);
    const char *binding = weft_attribute_string(model.attributes, "binding", NULL);
    model.payload.binding.kind = binding_kind(model.op);
    model.payload.binding = weft_context_resolve(graph->pool.context, binding, model.payload.binding);
    weft_ir_value_t **outputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, model.output_count);
    weft_status_t status = outputs ? resolve_inputs(graph, inputs, &model) : WEFT_ERROR_MEMORY;
    if (status == WEFT_OK) status = claim_inputs(graph, &model);
    if (status == WEFT_OK) {
      node = weft_build_node(graph, &model, outputs);
    } else {
      weft_graph_record(graph, status, &model);
    }
  }
  if (node) {
    note_uses(graph, node);
    weft_edit_note_event(graph, node);
  }
  for (uint32_t i = 0; out_values && i < model.output_count; i++)
    out_values[i] = node ? node->outputs[i]->id : WEFT_INVALID;
  return node;
}

static weft_status_t read_spec(weft_graph_t *graph, const weft_node_spec_t *spec, weft_ir_node_t *out_model) {
  const weft_op_def_t *op = spec->op ? weft_op_find_in(graph->pool.context, spec->op) : NULL;
  if (!op) {
    weft_set_error("there is no op \"%s\"", spec->op ? spec->op : "");
    if (spec->name) weft_set_error("node \"%s\": %s", spec->name, weft_last_error());
    return WEFT_ERROR_UNSUPPORTED;
  }
  *out_model = (weft_ir_node_t){.id = (weft_node_t)graph->nodes.count + 1, .op = op, .name = spec->name};
  WEFT_REQUIRE(spec->input_count <= WEFT_MANY && spec->output_count <= WEFT_MANY, WEFT_ERROR_UNSUPPORTED,
               "a node has at most %u inputs and as many outputs", WEFT_MANY);
  WEFT_REQUIRE(!(op->traits & WEFT_OP_STRUCTURED), WEFT_ERROR_ARGUMENT, "is added with weft_%s, not by name", op->name);
  out_model->uses = spec->uses;
  out_model->input_count = (uint32_t)spec->input_count;
  out_model->output_count = (uint32_t)spec->output_count;
  WEFT_TRY(weft_attributes_check(spec->attributes, spec->attribute_count));
  out_model->attributes = weft_attributes_copy(&graph->pool, spec->attributes, spec->attribute_count);
  WEFT_CHECK_MEMORY(out_model->attributes);
  return WEFT_OK;
}

weft_node_t weft_graph_add_node(weft_graph_t *graph, const weft_node_spec_t *spec, weft_value_t *out_values) {
  weft_node_spec_t read;
  weft_ir_node_t model = {0};
  weft_status_t status = weft_read_options(spec, sizeof read, &read);
  if (read.output_count && !out_values) status = weft_fail(WEFT_ERROR_ARGUMENT, "out_values is NULL");
  if (graph) read.name = take_name(graph, read.name);
  if (graph && status == WEFT_OK) status = read_spec(graph, &read, &model);
  if (!graph || status != WEFT_OK) {
    weft_edit_invalidate(out_values, read.output_count);
    return graph ? weft_graph_record(graph, status, model.op ? &model : NULL)->id : WEFT_INVALID;
  }
  const weft_ir_node_t *node = weft_edit_add(graph, model, read.inputs, out_values);
  return node ? node->id : WEFT_INVALID;
}

weft_node_t weft_edit_refuse(weft_graph_t *graph, weft_status_t status, const weft_op_def_t *op) {
  if (!graph) return WEFT_INVALID;
  weft_ir_node_t model = {.id = (weft_node_t)graph->nodes.count + 1, .op = op, .name = take_name(graph, NULL)};
  return weft_graph_record(graph, status, &model)->id;
}

weft_value_t weft_edit_apply(weft_graph_t *graph, const char *op, const weft_attribute_t *attributes,
                             const weft_value_t *inputs, size_t input_count) {
  weft_node_spec_t spec = {.struct_size = sizeof spec,
                           .op = op,
                           .inputs = inputs,
                           .input_count = input_count,
                           .attributes = attributes,
                           .attribute_count = weft_attributes_count(attributes),
                           .output_count = 1};
  weft_value_t output = WEFT_INVALID;
  weft_graph_add_node(graph, &spec, &output);
  return output;
}
