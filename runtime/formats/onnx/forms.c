// Following sequences and optionals through the operators that know of them.
#include "runtime/formats/onnx/forms.h"

typedef enum takes { TENSORS, A_SEQUENCE, ANYTHING } takes_t;

static unsigned input_form(const weft_onnx_scope_t *scope, const weft_onnx_node_t *node, size_t index) {
  return index < node->n_input ? weft_onnx_form_of(scope, node->input[index]) : WEFT_ONNX_TENSOR;
}

static unsigned inner_output_form(const weft_onnx_vertex_t *vertex, size_t index) {
  unsigned form = WEFT_ONNX_TENSOR;
  for (size_t i = 0; i < vertex->inner.count; i++) {
    const weft_onnx_scope_t *inner = vertex->inner.items[i];
    if (index < inner->outputs.count) form |= weft_onnx_form_of(inner, inner->outputs.items[index]);
  }
  return form;
}

static bool is(const weft_onnx_vertex_t *vertex, const char *op_type) {
  return !vertex->function && !*weft_onnx_domain(vertex->node->domain) && strcmp(vertex->node->op_type, op_type) == 0;
}

static bool edits_a_sequence(const weft_onnx_vertex_t *vertex) {
  return is(vertex, "SequenceInsert") || is(vertex, "SequenceErase") || is(vertex, "SequenceMap");
}

static takes_t takes(const weft_onnx_vertex_t *vertex, size_t input) {
  if (vertex->function || is(vertex, "Identity") || is(vertex, "Loop") || is(vertex, "Optional") ||
      is(vertex, "OptionalHasElement") || is(vertex, "OptionalGetElement") || (input && is(vertex, "SequenceMap")))
    return ANYTHING;
  bool reads_one = is(vertex, "SequenceAt") || is(vertex, "SequenceLength") || is(vertex, "ConcatFromSequence");
  return !input && (reads_one || edits_a_sequence(vertex)) ? A_SEQUENCE : TENSORS;
}

static void set_form(const weft_onnx_scope_t *scope, const char *name, unsigned form) {
  weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
  if (binding) binding->form = (uint8_t)form;
}

weft_status_t weft_onnx_forms_enter(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex) {
  const weft_onnx_node_t *node = vertex->node;
  for (size_t i = 0; i < node->n_input; i++) {
    bool is_sequence = input_form(scope, node, i) & WEFT_ONNX_SEQUENCE;
    if (i && !is_sequence) continue;
    WEFT_REQUIRE(takes(vertex, i) != (is_sequence ? TENSORS : A_SEQUENCE), WEFT_ERROR_GRAPH, "its input \"%s\" is %s",
                 node->input[i], is_sequence ? "a sequence, not a tensor" : "not a sequence");
  }
  for (size_t s = 0; s < vertex->inner.count; s++) {
    const weft_onnx_scope_t *inner = vertex->inner.items[s];
    for (size_t i = 0; i < inner->captures.count; i++)
      set_form(inner, inner->captures.items[i], weft_onnx_form_of(scope, inner->captures.items[i]));
    for (size_t i = 0; i < inner->graph->n_input && (vertex->function || is(vertex, "Loop")); i++)
      set_form(inner, inner->graph->input[i]->name, input_form(scope, node, i));
  }
  return WEFT_OK;
}

static unsigned output_form(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex, size_t index) {
  const weft_onnx_node_t *node = vertex->node;
  unsigned first = input_form(scope, node, 0);
  if (vertex->function) return weft_onnx_form_of(vertex->inner.items[0], vertex->function->message->output[index]);
  if (is(vertex, "If")) return inner_output_form(vertex, index);
  if (is(vertex, "Loop")) return inner_output_form(vertex, index + 1);
  if (is(vertex, "Identity")) return first;
  if (is(vertex, "OptionalGetElement")) return first & WEFT_ONNX_SEQUENCE;
  if (is(vertex, "Optional")) {
    const WeftOnnx__Type *type = node->n_attribute ? node->attribute[0]->tp : NULL;
    return WEFT_ONNX_OPTIONAL | (type && type->has_sequence_type ? WEFT_ONNX_SEQUENCE : first);
  }
  bool makes_one = is(vertex, "SequenceEmpty") || is(vertex, "SequenceConstruct") || is(vertex, "SplitToSequence");
  return makes_one || edits_a_sequence(vertex) ? WEFT_ONNX_SEQUENCE : WEFT_ONNX_TENSOR;
}

void weft_onnx_forms_leave(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex) {
  for (size_t i = 0; i < vertex->node->n_output; i++)
    set_form(scope, vertex->node->output[i], output_form(scope, vertex, i));
}
