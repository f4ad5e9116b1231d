// The operators and opsets that weft refuses, by reason.
#include "runtime/formats/onnx/refusal.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "runtime/base/text.h"
#include "runtime/formats/onnx/operators.h"

enum { OLDEST_OPSET = 6, NEWEST_OPSET = 27, MOST_ADVISED = 3 };

// Each list has patterns of names, in any domain, with a space after each.
static const char quantised[] =
    "*Quantize* *Dequantize* QLinear* QOrdered* QAttention QEmbedLayerNormalization QGemm QMoE "
    "MatMulInteger* "
    "ConvInteger MatMulNBits MatMulBnb4 MatMulFpQ4 GemmFloat8 MulInteger ReduceSumInteger ";

static const struct {
  const char *patterns, *reason;
} inexpressible[] = {
    {"ImageDecoder ", "the size of its output depends on the data, and a static graph needs every size before launch"},
    {"String* RegexFullMatch Tokenizer ", "it works on strings, which weft does not have"},
    {"Sequence* SplitToSequence ConcatFromSequence ", "it works on sequences, which a static graph cannot hold"},
    {"Optional* ", "it works on optional values, which a static graph cannot hold"},
    {"ZipMap CastMap DictVectorizer ", "it works on maps, which a static graph cannot hold"},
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

static bool is_computed(const weft_onnx_vertex_t *vertex) {
  return vertex && weft_onnx_vertex_read(vertex, 0);
}

static bool is_input(const weft_onnx_binding_t *binding) {
  return binding && !binding->producer && !binding->initializer;
}

// A node that reads nothing, such as SequenceEmpty, may come first, so the cut is better made where it is used.
static size_t place_of_cut(const weft_onnx_scope_t *scope, size_t position) {
  const weft_onnx_vertex_t *source = scope->order.items[position];
  for (size_t later = position + 1; !is_computed(source) && later < scope->order.count; later++) {
    const char *name;
    for (size_t i = 0; (name = weft_onnx_vertex_read(scope->order.items[later], i)); i++) {
      if (*name && weft_onnx_lookup(scope, name)->producer == source) return later;
    }
  }
  return position;
}

// The computed values that the node reads; failing those, the last one before it, or else an input.
void weft_onnx_advise_keep(const weft_onnx_scope_t *scope, size_t position) {
  position = place_of_cut(scope, position);
  const char *names[MOST_ADVISED] = {"VALUE"};
  size_t count = 0;
  const char *name;
  for (size_t i = 0; count < MOST_ADVISED && (name = weft_onnx_vertex_read(scope->order.items[position], i)); i++) {
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, name);
    bool is_new = binding && is_computed(binding->producer);
    for (size_t j = 0; j < count; j++) is_new &= strcmp(names[j], name) != 0;
    if (is_new) names[count++] = name;
    if (!count && is_input(binding)) names[0] = name;
  }
  while (!count && position--) {
    const weft_onnx_vertex_t *earlier = scope->order.items[position];
    const weft_onnx_binding_t *binding = weft_onnx_lookup(scope, earlier->node->output[0]);
    if (is_computed(earlier) && binding && binding->needed) names[count++] = earlier->node->output[0];
  }
  weft_set_error("%s; to run the model up to there, use", weft_last_error());
  for (size_t i = 0; i < WEFT_MAX(count, 1); i++) weft_set_error("%s --keep \"%s\"", weft_last_error(), names[i]);
}

static weft_status_t check_opset(const weft_onnx_frame_t *frame, const weft_onnx_node_t *node) {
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

typedef struct survey {
  weft_table_t listed;
  weft_text_t missing;
  const weft_onnx_node_t *inexpressible;  // The first, and why.
  const char *reason;
} survey_t;

static weft_status_t note_missing(survey_t *survey, const weft_onnx_node_t *node) {
  WEFT_REQUIRE(!matches(quantised, node->op_type), WEFT_ERROR_UNSUPPORTED, WEFT_ONNX_QUANTISED);
  for (size_t i = 0; i < WEFT_COUNT(inexpressible); i++) {
    if (!matches(inexpressible[i].patterns, node->op_type)) continue;
    if (!survey->inexpressible) survey->reason = inexpressible[i].reason;
    if (!survey->inexpressible) survey->inexpressible = node;
    return WEFT_OK;
  }
  const char *domain = weft_onnx_domain(node->domain);
  char *name = weft_pool_format(survey->listed.pool, "%s%s%s", domain, *domain ? "." : "", node->op_type);
  WEFT_CHECK_MEMORY(name);
  if (weft_table_get_string(&survey->listed, name)) return WEFT_OK;
  weft_text_append(&survey->missing, "%s%s (first at \"%.48s\")", survey->listed.count ? ", " : "", name,
                   weft_onnx_node_name(node));
  return weft_table_put_string(&survey->listed, name, name) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

// Fails at once for what no cut can mend.
static weft_status_t survey_vertex(survey_t *survey, const weft_onnx_scope_t *scope, const weft_onnx_vertex_t *vertex) {
  const weft_onnx_node_t *node = vertex->node;
  if (!vertex->function) {
    weft_status_t status = weft_onnx_find_operator(node) ? check_opset(scope->frame, node) : note_missing(survey, node);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s \"%s\": %s", node->op_type, weft_onnx_node_name(node),
                 weft_last_error());
  }
  for (size_t i = 0; i < vertex->inner.count; i++) {
    const weft_onnx_scope_t *inner = vertex->inner.items[i];
    for (size_t n = 0; n < inner->order.count; n++) WEFT_TRY(survey_vertex(survey, inner, inner->order.items[n]));
  }
  return WEFT_OK;
}

weft_status_t weft_onnx_check_operators(const weft_onnx_scope_t *scope) {
  survey_t survey = {.listed.pool = scope->pool, .missing.pool = scope->pool};
  size_t sound = 0;  // How many nodes come before the first with a fault.
  for (size_t i = 0; i < scope->order.count; i++) {
    WEFT_TRY(survey_vertex(&survey, scope, scope->order.items[i]));
    sound += !survey.inexpressible && !survey.listed.count;
  }
  if (scope->pool->failed) return WEFT_ERROR_MEMORY;
  if (sound == scope->order.count) return WEFT_OK;
  weft_set_error("%s", "");
  const weft_onnx_node_t *node = survey.inexpressible;
  if (node) weft_set_error("%s \"%s\": %s", node->op_type, weft_onnx_node_name(node), survey.reason);
  if (survey.listed.count) {
    weft_set_error("%s%sunsupported operator%s: %s", weft_last_error(), node ? "; " : "",
                   survey.listed.count > 1 ? "s" : "", weft_text_string(&survey.missing));
  }
  weft_onnx_advise_keep(scope, sound);
  return WEFT_ERROR_UNSUPPORTED;
}
