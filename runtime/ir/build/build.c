// Adding values and nodes: the one place where a node is checked and its types are inferred.
#include "runtime/ir/build/build.h"

#include "runtime/ir/build/coded.h"
#include "runtime/ir/build/region.h"

static weft_ir_value_t *out_of_memory(weft_graph_t *graph) {
  return graph->status == WEFT_ERROR_MEMORY ? &graph->invalid : weft_graph_record(graph, WEFT_ERROR_MEMORY, NULL);
}

static bool adopt_value(weft_graph_t *graph, weft_ir_value_t *value) {
  value->id = (weft_value_t)graph->values.count + 1;
  return WEFT_PUSH(&graph->pool, graph->values, value);
}

static weft_ir_value_t *add_value(weft_graph_t *graph, weft_value_kind_t kind, const weft_type_t *type) {
  weft_ir_value_t *value = WEFT_NEW(&graph->pool, weft_ir_value_t, 1);
  if (!value || !adopt_value(graph, value)) return out_of_memory(graph);
  value->kind = kind;
  value->type = (weft_type_t){.dtype = type->dtype, .rank = type->rank};
  for (int32_t i = 0; i < type->rank; i++) value->type.dims[i] = type->dims[i];
  return value;
}

weft_ir_value_t *weft_build_input(weft_graph_t *graph, const char *name, const weft_type_t *type) {
  weft_ir_value_t *value = add_value(graph, WEFT_VALUE_INPUT, type);
  value->name = weft_pool_string(&graph->pool, name);
  return WEFT_PUSH(&graph->pool, graph->inputs, ((weft_port_t){.name = value->name, .value = value}))
             ? value
             : out_of_memory(graph);
}

void weft_build_output(weft_graph_t *graph, const char *name, weft_ir_value_t *value) {
  WEFT_PUSH(&graph->pool, graph->outputs,
            ((weft_port_t){.name = weft_pool_string(&graph->pool, name), .value = value}));
}

weft_ir_value_t *weft_build_constant(weft_graph_t *graph, weft_value_kind_t kind, const weft_type_t *type,
                                     weft_blob_t *blob) {
  weft_ir_value_t *value = blob ? add_value(graph, kind, type) : out_of_memory(graph);
  if (value == &graph->invalid) {
    weft_blob_release(blob);
  } else {
    value->blob = blob;
    value->constant = true;
  }
  return value;
}

weft_ir_value_t *weft_build_buffer(weft_graph_t *graph, const char *name, const weft_type_t *type, weft_memory_t memory,
                                   void *address) {
  weft_ir_value_t *value =
      add_value(graph, memory == WEFT_MEMORY_OWNED ? WEFT_VALUE_BUFFER : WEFT_VALUE_EXTERNAL, type);
  if (value == &graph->invalid) return value;
  value->name = weft_pool_string(&graph->pool, name);
  value->memory = memory;
  value->address = address;
  return value;
}

static weft_status_t check_state_name(const weft_graph_t *graph, const char *name) {
  WEFT_REQUIRE(name && *name, WEFT_ERROR_ARGUMENT, "a state needs a name");
  WEFT_EXPECT(!weft_table_get_string(&graph->state_names, name), "state \"%s\" is declared twice", name);
  return WEFT_OK;
}

weft_ir_value_t *weft_build_state(weft_graph_t *graph, const char *name, const weft_type_t *type,
                                  weft_blob_t *initial) {
  weft_status_t status = check_state_name(graph, name);
  weft_ir_value_t *value =
      status == WEFT_OK ? add_value(graph, WEFT_VALUE_STATE, type) : weft_graph_record(graph, status, NULL);
  if (value == &graph->invalid) {
    weft_blob_release(initial);
    return value;
  }
  value->blob = initial;
  value->name = weft_pool_string(&graph->pool, name);
  return weft_graph_list_state(graph, value) ? value : out_of_memory(graph);
}

weft_ir_value_t *weft_build_shared(weft_graph_t *graph, const weft_ir_value_t *value) {
  if (value->kind == WEFT_VALUE_STATE)
    return weft_build_state(graph, value->name, &value->type, value->blob ? weft_blob_retain(value->blob) : NULL);
  if (!value->blob) return weft_build_buffer(graph, value->name, &value->type, value->memory, value->address);
  return weft_build_constant(graph, value->kind, &value->type, weft_blob_retain(value->blob));
}

static weft_status_t check_arity(const weft_ir_node_t *node) {
  const weft_op_def_t *op = node->op;
  uint32_t most = op->required_inputs + op->optional_inputs;
  WEFT_EXPECT(node->input_count >= op->required_inputs, "needs %u inputs, but has %u", op->required_inputs,
              node->input_count);
  WEFT_EXPECT(node->input_count <= most, "takes at most %u inputs, but has %u", most, node->input_count);
  for (uint32_t i = 0; i < node->input_count; i++) {
    bool is_optional = i >= op->required_inputs && op->optional_inputs != WEFT_MANY;
    WEFT_EXPECT(node->inputs[i] || is_optional, "input %u cannot be left out", i);
  }
  uint32_t least = op->traits & (WEFT_OP_EFFECT | WEFT_OP_STRUCTURED) ? 0 : 1;
  WEFT_EXPECT(node->output_count >= least && node->output_count <= op->extra_outputs + least,
              "gives %u to %u outputs, not %u", least, op->extra_outputs + least, node->output_count);
  return WEFT_OK;
}

// A written input's next version is like it, whatever else is known.
static weft_status_t check_storage(const weft_ir_node_t *node) {
  uint32_t written = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    bool is_remote = input->memory == WEFT_MEMORY_HOST || input->memory == WEFT_MEMORY_PEER;
    WEFT_EXPECT(!is_remote || (node->op->memories & WEFT_BIT(input->memory)),
                "input %u is in %s memory: copy it to a buffer first", i,
                input->memory == WEFT_MEMORY_HOST ? "host" : "a peer's");
    if (!weft_use_writes(weft_use_of(node, i))) continue;
    WEFT_EXPECT(written < node->output_count && (node->op->traits & WEFT_OP_STRUCTURED), "cannot write input %u", i);
    node->outputs[written]->type = input->type;
    node->outputs[written++]->memory = input->memory;
  }
  return WEFT_OK;
}

static weft_status_t infer_by_expansion(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] && !weft_type_is_static(&node->inputs[i]->type)) return WEFT_OK;
  }
  weft_graph_t *expansion;
  WEFT_TRY(weft_node_expansion(node, &expansion));
  for (uint32_t i = 0; i < node->output_count; i++) node->outputs[i]->type = expansion->outputs.items[i].value->type;
  weft_graph_destroy(expansion);
  return WEFT_OK;
}

static weft_status_t infer(const weft_ir_node_t *node, bool is_bound) {
  WEFT_TRY(check_arity(node));
  WEFT_TRY(check_storage(node));
  WEFT_TRY(weft_regions_check(node));
  WEFT_TRY(weft_attributes_match(node->attributes, node->op->attributes));
  if (node->op->check) WEFT_TRY(node->op->check(node));
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (input && !weft_type_is_ranked(&input->type)) return WEFT_OK;
    if (input && weft_input_is_static(node, i) && input->kind != WEFT_VALUE_LITERAL) {
      WEFT_REQUIRE(!is_bound, WEFT_ERROR_UNSUPPORTED, "input %u decides a shape, but is not known before launch", i);
      return WEFT_OK;
    }
  }
  WEFT_TRY(weft_coded_check(node));
  if (node->op->infer) {
    WEFT_TRY(node->op->infer(node));
  } else if (!is_bound && node->op->expand) {
    WEFT_TRY(infer_by_expansion(node));
  }
  for (uint32_t i = 0; i < node->output_count; i++) WEFT_TRY(weft_type_check(&node->outputs[i]->type));
  return WEFT_OK;
}

// A node in the graph's pool that is not yet among its nodes. NULL when out of memory.
static weft_ir_node_t *draft_node(weft_graph_t *graph, const weft_ir_node_t *model) {
  weft_pool_t *pool = &graph->pool;
  weft_ir_node_t *node = weft_pool_copy(pool, model, 1, sizeof *model);
  weft_ir_value_t *values = WEFT_NEW(pool, weft_ir_value_t, model->output_count);
  weft_ir_value_t **operands = WEFT_NEW(pool, weft_ir_value_t *, model->input_count + model->output_count);
  if (!node || !values || !operands) return NULL;
  node->id = (weft_node_t)graph->nodes.count + 1;
  node->graph = graph;
  node->name = weft_pool_string(pool, model->name);
  node->attributes = weft_attributes_copy(pool, model->attributes, weft_attributes_count(model->attributes));
  node->lineage = graph->lineage;
  node->notes = NULL;
  if (model->uses) node->uses = weft_pool_copy(pool, model->uses, model->input_count, sizeof *model->uses);
  node->inputs = operands;
  node->outputs = operands + node->input_count;
  bool constant = !(node->op->traits & (WEFT_OP_AT_LAUNCH | WEFT_OP_EFFECT));
  for (uint32_t i = 0; i < node->input_count; i++) {
    node->inputs[i] = model->inputs[i];
    if (node->inputs[i] && !node->inputs[i]->constant) constant = false;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    values[i].kind = WEFT_VALUE_COMPUTED;
    values[i].type.rank = WEFT_RANK_UNKNOWN;
    values[i].producer = node;
    values[i].constant = constant;
    node->outputs[i] = &values[i];
  }
  return pool->failed ? NULL : node;
}

static bool adopt_node(weft_graph_t *graph, weft_ir_node_t *node) {
  node->id = (weft_node_t)graph->nodes.count + 1;
  if (!WEFT_PUSH(&graph->pool, graph->nodes, node)) return false;
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) weft_graph_retain(node->regions[i]);
  if (node->payload.code) weft_blob_retain(node->payload.code);
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (!adopt_value(graph, node->outputs[i])) return false;
  }
  return true;
}

static weft_ir_node_t *build_node(weft_graph_t *graph, const weft_ir_node_t *model, bool is_same,
                                  weft_ir_value_t **out_values) {
  bool is_doomed = false;
  for (uint32_t i = 0; i < model->input_count; i++) is_doomed |= model->inputs[i] == &graph->invalid;
  weft_ir_node_t *node = is_doomed ? NULL : draft_node(graph, model);
  for (uint32_t i = 0; i < model->output_count; i++) out_values[i] = &graph->invalid;
  if (!node) {
    if (!is_doomed) out_of_memory(graph);
    return NULL;
  }
  // Inferring a region's types binds it again, so a copy of a bound node keeps those that it has.
  bool keeps_types = is_same || (node->regions[0] && model->lineage.blame);
  for (uint32_t i = 0; keeps_types && i < node->output_count; i++) {
    node->outputs[i]->type = model->outputs[i]->type;
    node->outputs[i]->memory = model->outputs[i]->memory;
  }
  weft_status_t status = keeps_types ? WEFT_OK : infer(node, graph->intercept != NULL);
  if (status != WEFT_OK) {
    weft_graph_record(graph, status, graph->is_anonymous ? NULL : node);
    return NULL;
  }
  if (!is_same && graph->intercept && graph->intercept(graph, node, out_values)) return NULL;
  if (!adopt_node(graph, node)) {
    out_of_memory(graph);
    return NULL;
  }
  for (uint32_t i = 0; i < node->output_count; i++) out_values[i] = node->outputs[i];
  return node;
}

weft_ir_node_t *weft_build_node(weft_graph_t *graph, const weft_ir_node_t *model, weft_ir_value_t **out_values) {
  return build_node(graph, model, false, out_values);
}

bool weft_values_look_alike(const weft_ir_value_t *a, const weft_ir_value_t *b) {
  if (!a || !b) return a == b;
  return a->kind == b->kind && a->blob == b->blob && a->constant == b->constant && a->memory == b->memory &&
         weft_types_equal(&a->type, &b->type);
}

bool weft_node_is_settled(const weft_graph_t *graph, const weft_ir_node_t *node) {
  return graph->intercept ? graph->intercept == node->graph->intercept : node->lineage.blame != NULL;
}

weft_ir_node_t *weft_build_again(weft_graph_t *graph, const weft_ir_node_t *original, const weft_ir_node_t *model,
                                 weft_ir_value_t **out_values) {
  bool is_same = weft_node_is_settled(graph, original) && !original->regions[0] && model->op == original->op &&
                 model->uses == original->uses && model->attributes == original->attributes &&
                 model->outputs == original->outputs && model->input_count == original->input_count &&
                 model->output_count == original->output_count;
  for (uint32_t i = 0; is_same && i < model->input_count; i++)
    is_same = weft_values_look_alike(model->inputs[i], original->inputs[i]);
  return build_node(graph, model, is_same, out_values);
}

weft_ir_value_t *weft_build(weft_graph_t *graph, const weft_op_def_t *op, const weft_attribute_t *attributes,
                            weft_ir_value_t **inputs, size_t input_count) {
  weft_ir_node_t model = {
      .op = op, .attributes = attributes, .inputs = inputs, .input_count = (uint32_t)input_count, .output_count = 1};
  weft_ir_value_t *output = &graph->invalid;
  weft_build_node(graph, &model, &output);
  return output;
}
