// Turning one record into a node.
#include "runtime/formats/weft/loader.h"
#include "runtime/ir/api/edit.h"
#include "runtime/ir/api/seal.h"
#include "runtime/ir/build/region.h"

enum { DROPOUT_MODE = 2, DROPOUT_SEED, DROPOUT_INPUTS };

static void read_list(weft_item_t list, weft_attribute_t *attribute) {
  size_t count = attribute->count = weft_item_count(list);
  if (attribute->kind == WEFT_ATTRIBUTE_INTS) {
    int64_t *integers = weft_record_allocate(list.record, count, sizeof *integers);
    for (size_t i = 0; integers && i < count; i++)
      integers[i] = weft_item_integer(weft_item_at(list, i), INT64_MIN, INT64_MAX);
    attribute->as.integers = integers;
  } else if (attribute->kind == WEFT_ATTRIBUTE_FLOATS) {
    double *reals = weft_record_allocate(list.record, count, sizeof *reals);
    for (size_t i = 0; reals && i < count; i++) reals[i] = weft_item_real(weft_item_at(list, i));
    attribute->as.reals = reals;
  } else {
    const char **strings = weft_record_allocate(list.record, count, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) strings[i] = weft_item_text(weft_item_at(list, i));
    attribute->as.strings = strings;
  }
}

static weft_attribute_t read_attribute(weft_item_t item) {
  weft_attribute_t attribute = {.name = weft_item_text(weft_item_field(item, "name"))};
  attribute.kind = weft_item_word(weft_item_field(item, "kind"), weft_attribute_kind_words);
  weft_item_t value = weft_item_field(item, "value");
  switch (attribute.kind) {
    case WEFT_ATTRIBUTE_INT: attribute.as.integer = weft_item_integer(value, INT64_MIN, INT64_MAX); break;
    case WEFT_ATTRIBUTE_FLOAT: attribute.as.real = weft_item_real(value); break;
    case WEFT_ATTRIBUTE_BOOL: attribute.as.boolean = weft_item_boolean(value); break;
    case WEFT_ATTRIBUTE_STRING: attribute.as.string = weft_item_text(value); break;
    default: read_list(value, &attribute);
  }
  return attribute;
}

static weft_status_t read_attributes(weft_item_t list, weft_ir_node_t *model) {
  size_t count = weft_item_count(list);
  if (!count) return list.record->status;
  weft_attribute_t *attributes = weft_record_allocate(list.record, count + 1, sizeof *attributes);
  for (size_t i = 0; list.record->status == WEFT_OK && i < count; i++)
    attributes[i] = read_attribute(weft_item_at(list, i));
  WEFT_TRY(list.record->status);
  model->attributes = attributes;
  return weft_attributes_check(attributes, count);
}

static weft_status_t read_operands(weft_item_t node, const weft_graph_t *graph, weft_ir_node_t *model,
                                   weft_value_t **out_inputs) {
  weft_item_t inputs = weft_item_field(node, "inputs");
  weft_item_t outputs = weft_item_field(node, "outputs");
  weft_item_t words = weft_item_field(node, "uses");
  model->input_count = (uint32_t)weft_item_count(inputs);
  model->output_count = (uint32_t)weft_item_count(outputs);
  WEFT_REQUIRE(model->input_count <= WEFT_MANY && model->output_count <= WEFT_MANY, WEFT_ERROR_UNSUPPORTED,
               "a node has at most %u inputs and as many outputs", WEFT_MANY);
  WEFT_REQUIRE(!words.object || weft_item_count(words) == model->input_count, WEFT_ERROR_FORMAT,
               "it needs one use for each input");
  weft_value_t *ids = *out_inputs = weft_record_allocate(node.record, model->input_count, sizeof *ids);
  weft_use_t *uses = words.object ? weft_record_allocate(node.record, model->input_count, sizeof *uses) : NULL;
  for (uint32_t i = 0; ids && i < model->input_count; i++) {
    ids[i] = weft_item_id(weft_item_at(inputs, i));
    if (uses) uses[i] = weft_item_word(weft_item_at(words, i), weft_use_words);
  }
  model->uses = uses;
  for (uint32_t i = 0; i < model->output_count; i++) {
    int64_t next = (int64_t)graph->values.count + 1 + i;
    weft_item_integer(weft_item_at(outputs, i), next, next);
  }
  return node.record->status;
}

// The one use that its call in weft/nodes.h gives an input of a node with fixed operands.
static weft_use_t fixed_use(const weft_ir_node_t *model, uint32_t input) {
  if (model->op == &weft_op_drop) return WEFT_USE_CONSUME;
  if (input || (model->op != &weft_op_memcpy && model->op != &weft_op_memset)) return WEFT_USE_READ;
  return weft_attributes_find(model->attributes, "bytes") ? WEFT_USE_UPDATE : WEFT_USE_WRITE;
}

// What those calls ensure by the way that they spell a node, and so no op checks.
static weft_status_t check_spelling(const weft_ir_node_t *model) {
  if (!(model->op->traits & WEFT_OP_STRUCTURED)) return WEFT_OK;
  bool has_arguments = model->op == &weft_op_kernel || model->op == &weft_op_host_call;
  const weft_attribute_t *kinds =
      model->op == &weft_op_kernel ? weft_attributes_find(model->attributes, "arguments") : NULL;
  WEFT_REQUIRE(!has_arguments || WEFT_MAX(model->input_count, kinds ? kinds->count : 0) <= WEFT_MAX_ARGUMENTS,
               WEFT_ERROR_UNSUPPORTED, "a %s takes at most %d arguments", model->op->name, WEFT_MAX_ARGUMENTS);
  for (uint32_t i = 0; i < model->input_count; i++) {
    weft_use_t use = weft_use_of(model, i);
    WEFT_EXPECT(has_arguments ? use != WEFT_USE_CONSUME : use == fixed_use(model, i), "%s cannot %s input %u",
                model->op->name, weft_use_words.items[use], i);
  }
  return WEFT_OK;
}

// A function of the application's own is not trusted either, as the file chooses its arguments.
static weft_status_t read_code(const weft_loader_t *loader, weft_item_t node, weft_ir_node_t *model) {
  if (model->op != &weft_op_kernel) return WEFT_OK;
  model->payload.is_untrusted = !loader->source->options.allow_device_code;
  weft_item_t field = weft_item_field(node, "code");
  if (!field.object) return WEFT_OK;
  weft_bytes_t code = weft_item_bytes(field);
  WEFT_CHECK_MEMORY(model->payload.code = weft_blob_create(loader->pool.context, code.size + 1));
  memcpy(model->payload.code->data, code.data, code.size);
  model->payload.code_bytes = code.size;
  return node.record->status;
}

static weft_status_t take_regions(weft_loader_t *loader, weft_item_t list, weft_ir_node_t *model) {
  size_t count = weft_item_count(list);
  WEFT_REQUIRE(count <= WEFT_MAX_REGIONS, WEFT_ERROR_FORMAT, "it has %zu inner graphs", count);
  for (size_t i = 0; i < count; i++) {
    size_t index = (size_t)weft_item_integer(weft_item_at(list, i), 0, (int64_t)loader->graphs.count - 1);
    WEFT_TRY(list.record->status);
    weft_graph_t **region = &loader->graphs.items[index];
    WEFT_REQUIRE(*region, WEFT_ERROR_FORMAT, "inner graph %zu is used twice", index);
    WEFT_TRY(weft_loader_blame(weft_region_seal(*region, &model->regions[i]), "inner graph", index));
    weft_graph_destroy(*region);
    *region = NULL;
  }
  return list.record->status;
}

static weft_status_t read_notes(weft_item_t node, weft_graph_t *graph, weft_node_t id) {
  weft_item_t stream = weft_item_field(node, "stream");
  weft_item_t cost = weft_item_field(node, "cost");
  weft_item_t hints = weft_item_field(node, "hints");
  weft_item_t words = weft_item_field(node, "custom_hints");
  weft_item_t metadata = weft_item_field(node, "metadata");
  if (stream.object) weft_node_set_stream(graph, id, (int32_t)weft_item_integer(stream, 0, INT32_MAX));
  if (cost.object) weft_node_set_cost(graph, id, weft_item_real(cost));
  for (size_t i = 0; i < weft_item_count(hints); i++)
    weft_node_set_hint(graph, id, WEFT_BIT(weft_item_word(weft_item_at(hints, i), weft_hint_words)), true);
  for (size_t i = 0; i < weft_item_count(words); i++) {
    weft_node_add_custom_hint(graph, id, weft_item_text(weft_item_at(words, i)));
    WEFT_TRY(weft_loader_check(node.record, graph));
  }
  for (size_t i = 0; i < weft_item_count(metadata); i++) {
    const char *key = weft_item_text(weft_item_field(weft_item_at(metadata, i), "key"));
    weft_node_set_metadata(graph, id, key, weft_item_text(weft_item_field(weft_item_at(metadata, i), "value")));
    WEFT_TRY(weft_loader_check(node.record, graph));
  }
  return weft_loader_check(node.record, graph);
}

static weft_late_seed_t withhold_late_seed(const weft_graph_t *graph, const weft_ir_node_t *model,
                                           weft_value_t *inputs) {
  weft_late_seed_t late = {0};
  if (model->op != &weft_op_dropout || model->input_count != DROPOUT_INPUTS ||
      inputs[DROPOUT_SEED] <= graph->values.count)
    return late;
  late.mode = inputs[DROPOUT_MODE];
  late.seed = inputs[DROPOUT_SEED];
  inputs[DROPOUT_MODE] = inputs[DROPOUT_SEED] = WEFT_NONE;
  return late;
}

static weft_status_t give_late_seed(const weft_graph_t *graph, const weft_late_seed_t *late) {
  weft_ir_value_t *mode = weft_graph_value(graph, late->mode);
  weft_ir_value_t *seed = weft_graph_value(graph, late->seed);
  WEFT_EXPECT(late->mode < late->node->outputs[0]->id && !(mode && mode->consumer), "it cannot read value %u",
              late->mode);
  WEFT_EXPECT(seed && seed->kind == WEFT_VALUE_STATE, "its seed, %u, is neither an earlier value nor a state",
              late->seed);
  late->node->inputs[DROPOUT_MODE] = mode;
  late->node->inputs[DROPOUT_SEED] = seed;
  return WEFT_OK;
}

weft_status_t weft_loader_give_late_seeds(weft_loader_t *loader, const weft_graph_t *graph) {
  while (loader->late_seeds.count) {
    const weft_late_seed_t *late = &loader->late_seeds.items[--loader->late_seeds.count];
    WEFT_TRY(weft_loader_blame(give_late_seed(graph, late), "node", late->node->id));
  }
  return WEFT_OK;
}

// Leaves references to code and regions in `model`, on failure too.
static weft_status_t add_node(weft_loader_t *loader, weft_item_t node, weft_graph_t *graph, weft_ir_node_t *model) {
  const char *op = weft_item_text(weft_item_field(node, "op"));
  model->name = weft_item_optional_text(weft_item_field(node, "name"));
  WEFT_TRY(node.record->status);
  model->op = weft_op_find_in(graph->pool.context, op);
  WEFT_REQUIRE(model->op, WEFT_ERROR_UNSUPPORTED,
               "there is no op \"%.200s\": a custom op must be registered before the file is loaded", op);
  weft_value_t *inputs = NULL;
  WEFT_TRY(read_operands(node, graph, model, &inputs));
  WEFT_TRY(read_attributes(weft_item_field(node, "attributes"), model));
  WEFT_TRY(check_spelling(model));
  WEFT_TRY(read_code(loader, node, model));
  WEFT_TRY(take_regions(loader, weft_item_field(node, "regions"), model));
  weft_late_seed_t late = withhold_late_seed(graph, model, inputs);
  const weft_ir_node_t *added = late.node = weft_edit_add(graph, *model, inputs, NULL);
  if (added && late.seed) WEFT_CHECK_MEMORY(WEFT_PUSH(&loader->pool, loader->late_seeds, late));
  return added ? read_notes(node, graph, added->id) : weft_loader_check(node.record, graph);
}

weft_status_t weft_loader_read_node(weft_loader_t *loader, weft_item_t record, weft_graph_t *graph) {
  weft_ir_node_t model = {0};
  weft_status_t status = add_node(loader, record, graph, &model);
  weft_blob_release(model.payload.code);
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) weft_graph_destroy(model.regions[i]);
  return status;
}
