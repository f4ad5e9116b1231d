// What the translations of all operators share.
#include "runtime/formats/onnx/call.h"

// Reading the node

static const weft_onnx_attribute_t *mark_read(weft_onnx_call_t *call, size_t index) {
  call->read[index] = true;
  return call->node->attribute[index];
}

const weft_onnx_attribute_t *weft_onnx_attribute(weft_onnx_call_t *call, const char *name, int kind) {
  for (size_t i = 0; i < call->node->n_attribute; i++) {
    const weft_onnx_attribute_t *attribute = call->node->attribute[i];
    if (attribute->type == kind && strcmp(attribute->name, name) == 0) return mark_read(call, i);
  }
  return NULL;
}

int64_t weft_onnx_integer(weft_onnx_call_t *call, const char *name, int64_t fallback) {
  const weft_onnx_attribute_t *attribute = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(INT));
  return attribute ? attribute->i : fallback;
}

double weft_onnx_real(weft_onnx_call_t *call, const char *name, double fallback) {
  const weft_onnx_attribute_t *attribute = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(FLOAT));
  return attribute ? attribute->f : fallback;
}

const char *weft_onnx_string(weft_onnx_call_t *call, const char *name, const char *fallback) {
  const weft_onnx_attribute_t *attribute = weft_onnx_attribute(call, name, WEFT_ONNX_KIND(STRING));
  return attribute ? attribute->s : fallback;
}

weft_value_t weft_onnx_input(const weft_onnx_call_t *call, size_t index) {
  return index < call->inputs.count ? call->inputs.items[index] : WEFT_NONE;
}

bool weft_onnx_needs_output(const weft_onnx_call_t *call, size_t index) {
  if (index >= call->node->n_output) return false;
  const weft_onnx_binding_t *binding = weft_onnx_lookup(call->scope, call->node->output[index]);
  return binding && binding->needed;
}

// Building

void weft_onnx_set_input(weft_onnx_call_t *call, size_t index, weft_value_t value) {
  while (call->inputs.count <= index) {
    if (!WEFT_PUSH(&call->reader->pool, call->inputs, WEFT_NONE)) return;
  }
  call->inputs.items[index] = value;
}

void weft_onnx_set_attribute(weft_onnx_call_t *call, weft_attribute_t attribute) {
  (void)WEFT_PUSH(&call->reader->pool, call->attributes, attribute);
}

static void add_node(weft_onnx_call_t *call, weft_node_spec_t spec, weft_value_t *out_values) {
  spec.struct_size = sizeof spec;
  spec.name = weft_onnx_node_name(call->node);
  weft_graph_add_node(call->graph, &spec, out_values);
}

weft_status_t weft_onnx_forward(weft_onnx_call_t *call) {
  weft_node_spec_t spec = {
      .op = call->op,
      .inputs = call->inputs.items,
      .input_count = call->inputs.count,
      .attributes = call->attributes.items,
      .attribute_count = call->attributes.count,
      .output_count = call->forwarded_outputs,
  };
  add_node(call, spec, call->outputs);
  return WEFT_OK;
}

weft_value_t weft_onnx_apply(weft_onnx_call_t *call, const char *op, const weft_attribute_t *attribute,
                             const weft_value_t *inputs, size_t input_count) {
  weft_node_spec_t spec = {
      .op = op,
      .inputs = inputs,
      .input_count = input_count,
      .attributes = attribute,
      .attribute_count = attribute != NULL,
      .output_count = 1,
  };
  weft_value_t output;
  add_node(call, spec, &output);
  return output;
}

weft_value_t weft_onnx_number(weft_onnx_call_t *call, double value, weft_value_t like) {
  return WEFT_ONNX_APPLY(call, "cast_like", weft_scalar(call->graph, WEFT_F64, value), like);
}

// One node, from its entry in the table

// The place of `word` in a list with spaces between its words, or -1. The list may be NULL.
static int position(const char *list, const char *word) {
  for (int index = 0; list && *list; index++) {
    size_t length = strcspn(list, " ");
    if (strncmp(list, word, length) == 0 && !word[length]) return index;
    list += length + (list[length] == ' ');
  }
  return -1;
}

bool weft_onnx_pass_attribute(weft_onnx_call_t *call, const weft_onnx_attribute_t *given) {
  weft_attribute_t attribute = {.name = given->name};
  switch (given->type) {
    case WEFT_ONNX_KIND(INT): attribute = weft_onnx_integer_attribute(given->name, given->i); break;
    case WEFT_ONNX_KIND(FLOAT):
      attribute.kind = WEFT_ATTRIBUTE_FLOAT;
      attribute.as.real = given->f;
      break;
    case WEFT_ONNX_KIND(STRING):
      attribute.kind = WEFT_ATTRIBUTE_STRING;
      attribute.as.string = given->s;
      break;
    case WEFT_ONNX_KIND(INTS):
      attribute.kind = WEFT_ATTRIBUTE_INTS;
      attribute.count = given->n_ints;
      attribute.as.integers = given->ints;
      break;
    case WEFT_ONNX_KIND(FLOATS): {
      double *reals = WEFT_NEW(&call->reader->pool, double, given->n_floats);
      for (size_t i = 0; reals && i < given->n_floats; i++) reals[i] = given->floats[i];
      attribute = (weft_attribute_t){given->name, WEFT_ATTRIBUTE_FLOATS, given->n_floats, {.reals = reals}};
      break;
    }
    case WEFT_ONNX_KIND(STRINGS):
      attribute.kind = WEFT_ATTRIBUTE_STRINGS;
      attribute.count = given->n_strings;
      attribute.as.strings = (const char *const *)given->strings;
      break;
    default: return false;
  }
  weft_onnx_set_attribute(call, attribute);
  return true;
}

static bool lift_attribute(weft_onnx_call_t *call, const weft_onnx_attribute_t *given) {
  size_t input = (size_t)position(call->entry->lifted, given->name) + 1;
  if (!input || given->type != WEFT_ONNX_KIND(INTS) || weft_onnx_input(call, input) != WEFT_NONE) return false;
  weft_onnx_set_input(call, input, weft_integers(call->graph, given->ints, given->n_ints));
  return true;
}

static weft_status_t start_call(weft_onnx_call_t *call) {
  const weft_onnx_node_t *node = call->node;
  call->op = call->entry->op;
  call->forwarded_outputs = 1;
  WEFT_CHECK_MEMORY(call->read = WEFT_NEW(&call->reader->pool, bool, node->n_attribute));
  WEFT_CHECK_MEMORY(call->outputs = WEFT_NEW(&call->reader->pool, weft_value_t, node->n_output));
  for (size_t i = 0; i < node->n_input; i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(call->scope, node->input[i]);
    if (binding) weft_onnx_set_input(call, i, binding->value);
  }
  for (size_t i = 0; i < node->n_attribute; i++) {
    const weft_onnx_attribute_t *given = node->attribute[i];
    call->read[i] = position(call->entry->ignored, given->name) >= 0 || lift_attribute(call, given) ||
                    (position(call->entry->passed, given->name) >= 0 && weft_onnx_pass_attribute(call, given));
  }
  return call->reader->pool.failed ? WEFT_ERROR_MEMORY : WEFT_OK;
}

static weft_status_t finish_call(weft_onnx_call_t *call) {
  const weft_onnx_node_t *node = call->node;
  if (call->reader->pool.failed) return WEFT_ERROR_MEMORY;
  for (size_t i = 0; i < node->n_attribute; i++) {
    WEFT_REQUIRE(call->read[i], WEFT_ERROR_UNSUPPORTED, "its attribute \"%s\" is not supported in this form",
                 node->attribute[i]->name);
  }
  for (size_t i = 0; i < node->n_output; i++) {
    WEFT_REQUIRE(call->outputs[i] != WEFT_NONE || !weft_onnx_needs_output(call, i), WEFT_ERROR_UNSUPPORTED,
                 "its output %zu, \"%s\", is not supported", i, node->output[i]);
    weft_onnx_binding_t *binding = weft_onnx_lookup(call->scope, node->output[i]);
    if (!binding || call->outputs[i] == WEFT_NONE) continue;
    binding->value = call->outputs[i];
    weft_value_set_name(call->graph, binding->value, weft_onnx_frame_name(call->scope->frame, node->output[i]));
  }
  return WEFT_OK;
}

weft_status_t weft_onnx_translate(weft_onnx_call_t *call) {
  weft_status_t status = start_call(call);
  if (status == WEFT_OK) status = call->entry->translate ? call->entry->translate(call) : weft_onnx_forward(call);
  if (status == WEFT_OK) status = finish_call(call);
  if (status == WEFT_OK) return WEFT_OK;
  return weft_fail(status, "%s \"%.200s\": %s", call->node->op_type, weft_onnx_node_name(call->node),
                   weft_last_error());
}
