// Counting what weft refuses, and finding where a model can be cut before that.
#include "runtime/formats/onnx/refusal.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/build/build.h"

enum {
  OLDEST_OPSET = 6,
  NEWEST_OPSET = 27,
  MOST_ADVISED = 3,
  // Of the message's bytes. What does not fit the first is told by name and count alone.
  ROOM_FOR_STORIES = 1500,
  ROOM_FOR_NAMES = 3200,
  LONGEST_ADVISED_NAME = 200,
};

// Each list has patterns of names, in any domain, with a space after each.
static const struct {
  const char *patterns, *reason;
} inexpressible[] = {
    {"ImageDecoder ", "it decodes image files"},
    {"String* RegexFullMatch Tokenizer ", "it works on strings, which weft does not have"},
    {"ZipMap ", "it makes maps, which weft does not have: export the model with options={\"zipmap\": False}"},
    {"CastMap DictVectorizer ", "it works on maps, which weft does not have"},
};

// Any other operator means in the first opsets what it does in the sixth.
static const char changed_before_oldest[] =
    "Abs Add BatchNormalization Cast Ceil Clip Concat Div Dropout Elu Exp Floor GRU Gemm GlobalLpPool "
    "HardSigmoid InstanceNormalization LeakyRelu Log LpPool Max Mean Min Mul Neg PRelu Pad Reciprocal Relu "
    "Reshape Selu Sigmoid Split Sqrt Sub Sum Tanh Tile ";

static bool matches(const char *patterns, const char *name) {
  for (const char *end; (end = strchr(patterns, ' ')); patterns = end + 1) {
    char pattern[32] = {0};
    memcpy(pattern, patterns, (size_t)(end - patterns));
    if (fnmatch(pattern, name, 0) == 0) return true;
  }
  return false;
}

weft_status_t weft_onnx_check_opset(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node) {
  int64_t opset = weft_onnx_frame_opset(frame, node);
  WEFT_REQUIRE(opset > 0, WEFT_ERROR_FORMAT, "the model names no opset for its domain; the file may be cut short");
  if (*weft_onnx_domain(node->domain)) return WEFT_OK;
  bool is_old = opset < OLDEST_OPSET && matches(changed_before_oldest, node->op_type);
  WEFT_REQUIRE(!is_old && opset <= NEWEST_OPSET, WEFT_ERROR_UNSUPPORTED,
               "it is of opset %" PRId64
               ", and weft reads %d to %d; export the model for one of those, or "
               "convert it with onnx.version_converter",
               opset, OLDEST_OPSET, NEWEST_OPSET);
  return WEFT_OK;
}

weft_status_t weft_onnx_lacks_operator(const weft_onnx_node_t *node) {
  const char *reason = "";
  for (size_t i = 0; i < WEFT_COUNT(inexpressible); i++) {
    if (matches(inexpressible[i].patterns, node->op_type)) reason = inexpressible[i].reason;
  }
  return weft_fail(WEFT_ERROR_UNSUPPORTED, "%s \"%.48s\"%s%s", node->op_type, weft_onnx_node_name(node),
                   *reason ? ": " : "", reason);
}

// Counting

static weft_onnx_refusals_t *refusals_of(const weft_onnx_scope_t *scope) {
  return scope->frame->library->refusals;
}

static weft_status_t note(const weft_onnx_scope_t *scope, const char *subject) {
  weft_onnx_refusals_t *self = refusals_of(scope);
  self->fault_count++;
  weft_onnx_refusal_t *refusal = weft_table_get_string(&self->by_subject, subject);
  if (!refusal) {
    WEFT_CHECK_MEMORY(refusal = WEFT_NEW(scope->pool, weft_onnx_refusal_t, 1));
    *refusal = (weft_onnx_refusal_t){subject, weft_pool_string(scope->pool, weft_last_error()), 0};
    WEFT_CHECK_MEMORY(refusal->story && WEFT_PUSH(scope->pool, self->list, refusal) &&
                      weft_table_put_string(&self->by_subject, subject, refusal));
  }
  refusal->count++;
  return WEFT_OK;
}

static weft_status_t note_node(const weft_onnx_scope_t *scope, const weft_onnx_node_t *node) {
  const char *subject = weft_onnx_full_name(scope->pool, node);
  WEFT_CHECK_MEMORY(subject);
  size_t length = strlen(node->op_type);
  // The builder's messages start with the name of an op instead.
  bool is_named = strncmp(weft_last_error(), node->op_type, length) == 0 && weft_last_error()[length] == ' ';
  weft_set_error("%s%s%s", subject, is_named ? "" : ": ", weft_last_error() + (is_named ? length : 0));
  return note(scope, subject);
}

// The subgraphs of a refused node may never have been reached.
static weft_status_t note_within(const weft_onnx_vertex_t *vertex) {
  for (size_t s = 0; s < vertex->inner.count; s++) {
    const weft_onnx_scope_t *scope = vertex->inner.items[s];
    for (size_t i = 0; i < scope->order.count; i++) {
      const weft_onnx_vertex_t *inner = scope->order.items[i];
      if (inner->is_reached) continue;
      if (!inner->function && !weft_onnx_find_entry(scope->frame->library->reader, inner->node)) {
        (void)weft_onnx_lacks_operator(inner->node);
        WEFT_TRY(note_node(scope, inner->node));
      }
      WEFT_TRY(note_within(inner));
    }
  }
  return WEFT_OK;
}

// Standing in

static weft_status_t stay_unknown(const weft_ir_node_t *node) {
  (void)node;
  return WEFT_OK;
}

static weft_status_t never_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  (void)graph, (void)out_values;
  return weft_fail(WEFT_ERROR_UNSUPPORTED, "it stands in for %s", weft_attribute_string(node->attributes, "what", ""));
}

static const weft_op_def_t stand_in = {.name = "unsupported",
                                       .traits = WEFT_OP_COMPOSITE | WEFT_OP_AT_LAUNCH,
                                       .optional_inputs = WEFT_MANY,
                                       .extra_outputs = WEFT_MANY,
                                       .attributes = "what:string",
                                       .infer = stay_unknown,
                                       .expand = never_expand};

static weft_status_t add_stand_in(const weft_onnx_scope_t *scope, weft_graph_t *graph, weft_ir_node_t model,
                                  const char *what, const char *const *names) {
  weft_ir_value_t **outputs = WEFT_NEW(scope->pool, weft_ir_value_t *, model.output_count);
  WEFT_CHECK_MEMORY(outputs && what && weft_graph_status(graph) != WEFT_ERROR_MEMORY);
  graph->status = WEFT_OK;
  graph->errors.count = 0;
  graph->next_name = NULL;
  model.op = &stand_in;
  model.attributes = WEFT_ATTRIBUTES(WEFT_STRING("what", what));
  weft_build_node(graph, &model, outputs);
  for (uint32_t i = 0; i < model.output_count; i++) {
    weft_onnx_binding_t *binding = weft_onnx_lookup(scope, names[i]);
    if (!binding) continue;
    binding->value = outputs[i]->id;
    weft_value_set_name(graph, binding->value, weft_onnx_frame_name(scope->frame, names[i]));
  }
  return weft_graph_report(graph);
}

weft_status_t weft_onnx_refuse_node(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex,
                                    weft_graph_t *graph, weft_status_t status) {
  weft_onnx_refusals_t *self = refusals_of(scope);
  const weft_onnx_node_t *node = vertex->node;
  if (status == WEFT_ERROR_UNSUPPORTED) {
    WEFT_TRY(note_node(scope, node));
  } else if (!self->fault_count++) {
    self->error_status = status;
    WEFT_CHECK_MEMORY(self->error = weft_pool_string(scope->pool, weft_last_error()));
  }
  WEFT_TRY(note_within(vertex));
  weft_ir_node_t model = {.name = weft_onnx_node_name(node), .output_count = (uint32_t)node->n_output};
  WEFT_CHECK_MEMORY(model.inputs = WEFT_NEW(scope->pool, weft_ir_value_t *, node->n_input + vertex->captures.count));
  const char *name;
  for (size_t i = 0; (name = weft_onnx_vertex_read(vertex, i)); i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
    weft_ir_value_t *input = binding ? weft_graph_value(graph, binding->value) : NULL;
    if (input) model.inputs[model.input_count++] = input;
  }
  return add_stand_in(scope, graph, model, weft_onnx_full_name(scope->pool, node), (const char *const *)node->output);
}

weft_status_t weft_onnx_refuse_value(const weft_onnx_scope_t *scope, const char *subject, const char *name,
                                     weft_graph_t *graph) {
  weft_set_error("%s \"%.200s\": %s", subject, name, weft_last_error());
  WEFT_TRY(note(scope, subject));
  weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
  binding->is_refused = true;
  if (binding->value) return WEFT_OK;
  return add_stand_in(scope, graph, (weft_ir_node_t){.name = name, .output_count = 1}, subject, &name);
}

// Advice

void weft_onnx_trace_node(const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex, bool has_failed) {
  bool is_data = false;
  const char *name;
  for (size_t i = 0; (name = weft_onnx_vertex_read(vertex, i)); i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
    has_failed |= binding && binding->is_refused;
    is_data |= binding && (binding->is_data || (!binding->producer && !binding->initializer));
  }
  for (size_t i = 0; i < vertex->node->n_output; i++) {
    weft_onnx_binding_t *binding = weft_onnx_lookup(scope, vertex->node->output[i]);
    if (binding) binding->is_refused = has_failed, binding->is_data = is_data;
  }
}

// A tensor that is computed from the inputs, with nothing refused on the way.
static bool is_worth_keeping(const weft_onnx_scope_t *scope, const char *name) {
  const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
  return binding && binding->needed && binding->is_data && !binding->is_refused && binding->form == WEFT_ONNX_TENSOR &&
         strlen(name) <= LONGEST_ADVISED_NAME;
}

static bool is_cut_off(const weft_onnx_scope_t *scope, const weft_onnx_node_t *node) {
  bool is_refused = false;
  for (size_t i = 0; i < node->n_output; i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, node->output[i]);
    is_refused |= binding && binding->is_refused;
  }
  return is_refused;
}

// What the first node that cannot run reads of such values; failing any, the last of them.
static void advise_keep(const weft_onnx_scope_t *scope, weft_text_t *text) {
  const char *names[MOST_ADVISED];
  size_t count = 0;
  const char *name;
  for (size_t n = 0; !count && n < scope->order.count; n++) {
    const weft_onnx_vertex_t *vertex = scope->order.items[n];
    if (!is_cut_off(scope, vertex->node)) continue;
    for (size_t i = 0; count < MOST_ADVISED && (name = weft_onnx_vertex_read(vertex, i)); i++) {
      bool is_new = is_worth_keeping(scope, name);
      for (size_t j = 0; j < count; j++) is_new &= strcmp(names[j], name) != 0;
      if (is_new) names[count++] = name;
    }
  }
  for (size_t n = scope->order.count; !count && n--;) {
    name = scope->order.items[n]->node->output[0];
    if (is_worth_keeping(scope, name)) names[count++] = name;
  }
  for (size_t i = 0; i < count; i++)
    weft_text_append(text, "%s --keep \"%s\"", i ? "" : "; to run the model up to there, use", names[i]);
}

weft_status_t weft_onnx_report(const weft_onnx_scope_t *scope) {
  const weft_onnx_refusals_t *self = refusals_of(scope);
  if (!self->list.count) return self->error ? weft_fail(self->error_status, "%s", self->error) : WEFT_OK;
  weft_text_t text = {.pool = scope->pool};
  size_t told = 0;
  for (; told < self->list.count && text.length < ROOM_FOR_NAMES; told++) {
    const weft_onnx_refusal_t *refusal = self->list.items[told];
    bool fits = text.length + strlen(refusal->story) < ROOM_FOR_STORIES;
    weft_text_append(&text, "%s%zu x %.*s", told ? "; " : "unsupported: ", refusal->count,
                     fits || !told ? ROOM_FOR_STORIES : LONGEST_ADVISED_NAME / 2,
                     fits || !told ? refusal->story : refusal->subject);
  }
  if (told < self->list.count) weft_text_append(&text, "; and %zu more", self->list.count - told);
  advise_keep(scope, &text);
  WEFT_CHECK_MEMORY(!scope->pool->failed);
  return weft_fail(WEFT_ERROR_UNSUPPORTED, "%s", text.data);
}
