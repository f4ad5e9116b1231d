// Transposed convolution, spelt with one ordinary convolution.
//
// Outputs that are a stride apart form a phase, and are made by the same few taps. So each phase gets filters of its
// own, and their results are interleaved. No zeros are put between the inputs, and where the stride divides the
// filter's size no product is wasted.
#include <inttypes.h>

#include "ops/conv/conv.h"
#include "runtime/ir/build/build.h"

enum { MOST_PHASE_TAPS = 1 << 22 };

// The window's `before` is what is cut from the start of the full result.
static weft_status_t size_axis(const weft_ir_node_t *node, int64_t extra, const int64_t *wanted,
                               weft_window_axis_t *axis) {
  weft_padding_t padding;
  WEFT_TRY(weft_window_padding(node, &padding));
  axis->output = WEFT_DIM_UNKNOWN;
  if (axis->input < 0 || axis->taps < 0) return WEFT_OK;
  WEFT_EXPECT(axis->input >= 1 && axis->input <= WEFT_MAX_COUNT / axis->stride, "cannot spread %s by %" PRId64,
              WEFT_SHOW_INPUT(node, 0), axis->stride);
  int64_t full = (axis->input - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 + extra;
  if (padding == WEFT_PADDING_VALID) axis->before = axis->after = 0;
  axis->output = full - axis->before - axis->after;
  if (wanted || padding == WEFT_PADDING_SAME_UPPER || padding == WEFT_PADDING_SAME_LOWER) {
    axis->output = wanted ? *wanted : axis->input * axis->stride;
    WEFT_EXPECT(axis->output >= 1, "\"output_shape\" holds %" PRId64, axis->output);
    axis->before = (WEFT_MAX(full - axis->output, 0) + (padding != WEFT_PADDING_SAME_UPPER)) / 2;
  }
  WEFT_EXPECT(axis->output >= 1, "\"pads\" leave nothing of %" PRId64 " outputs", full);
  return WEFT_OK;
}

static weft_status_t read_window(const weft_ir_node_t *node, weft_window_t *out_window) {
  WEFT_TRY(weft_window_read_figures(node, &node->inputs[1]->type.dims[2], out_window));
  size_t count = node->inputs[0]->type.rank - 2;
  int64_t extras[WEFT_WINDOW_AXES] = {0};
  WEFT_TRY(weft_window_read_list(node, "output_padding", count, 0, extras));
  const weft_attribute_t *shape = weft_attributes_find(node->attributes, "output_shape");
  WEFT_EXPECT(!shape || shape->count == count || shape->count == count + 2,
              "\"output_shape\" has %zu entries, but %s needs %zu", shape->count, WEFT_SHOW_INPUT(node, 0), count);
  for (size_t i = 0; i < count; i++) {
    const int64_t *wanted = shape ? &shape->as.integers[shape->count - count + i] : NULL;
    WEFT_TRY(size_axis(node, extras[i], wanted, &out_window->axes[WEFT_WINDOW_AXES - count + i]));
  }
  return WEFT_OK;
}

static weft_status_t transposed_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  const weft_type_t *w = &node->inputs[1]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  bool fits = x->rank == w->rank && x->rank >= 3 && groups >= 1 && weft_dims_agree(x->dims[1], w->dims[0]) &&
              (w->dims[0] < 0 || w->dims[0] % groups == 0) && w->dims[1] <= WEFT_MAX_COUNT / groups;
  WEFT_TRY(weft_conv_expect_fit(node, fits));
  weft_window_t window;
  WEFT_TRY(read_window(node, &window));
  *weft_output_type(node) = weft_window_type(&window, x, w->dims[1] < 0 ? WEFT_DIM_UNKNOWN : w->dims[1] * groups);
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  return weft_epilogue_check(node, 1);
}

// The ordinary convolution. Each list has an entry for each spatial axis.
typedef struct phases {
  int32_t rank;
  int64_t groups, count, tap_count;
  weft_window_axis_t axes[WEFT_WINDOW_AXES];  // Of the transposed one. A stride is the number of phases.
  int64_t taps[WEFT_WINDOW_AXES], dilations[WEFT_WINDOW_AXES], pads[2 * WEFT_WINDOW_AXES];
  int64_t cuts[WEFT_WINDOW_AXES];  // Where the output starts among the interleaved results.
} phases_t;

static weft_status_t plan_phases(const weft_ir_node_t *node, phases_t *out_phases) {
  weft_window_t window;
  WEFT_TRY(read_window(node, &window));
  phases_t phases = {node->inputs[0]->type.rank - 2, weft_attribute_int(node->attributes, "group", 1), 1,
                     .tap_count = 1};
  for (int32_t i = 0; i < phases.rank; i++) {
    weft_window_axis_t axis = window.axes[WEFT_WINDOW_AXES - phases.rank + i];
    if (axis.input == 1) axis.stride = 1;
    int64_t reach = (axis.taps - 1) * axis.dilation / axis.stride;
    int64_t first = WEFT_MIN(axis.before / axis.stride, reach);
    phases.axes[i] = axis;
    phases.dilations[i] = axis.dilation % axis.stride ? 1 : axis.dilation / axis.stride;
    phases.taps[i] = reach / phases.dilations[i] + 1;
    phases.pads[i] = reach - first;
    phases.pads[phases.rank + i] = WEFT_MAX((axis.before + axis.output - 1) / axis.stride + 1 - axis.input, 0);
    phases.cuts[i] = axis.before - first * axis.stride;
    WEFT_REQUIRE(phases.taps[i] * axis.stride <= MOST_PHASE_TAPS / (phases.count * phases.tap_count),
                 WEFT_ERROR_UNSUPPORTED, "its strides and dilations spread a filter over more than %d places",
                 MOST_PHASE_TAPS);
    phases.count *= axis.stride;
    phases.tap_count *= phases.taps[i];
  }
  *out_phases = phases;
  return WEFT_OK;
}

// The tap of the given filter that a tap of a phase stands for, or -1.
static int64_t source_tap(const phases_t *phases, int64_t phase, int64_t tap) {
  int64_t source = 0;
  int64_t scale = 1;
  for (int32_t i = phases->rank - 1; i >= 0; i--) {
    const weft_window_axis_t *axis = &phases->axes[i];
    int64_t back = (phases->taps[i] - 1 - tap % phases->taps[i]) * phases->dilations[i];
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): reading the window has checked each stride.
    int64_t at = back * axis->stride + phase % axis->stride;
    if (at % axis->dilation || at / axis->dilation >= axis->taps) return -1;
    source += at / axis->dilation * scale;
    scale *= axis->taps;
    phase /= axis->stride;
    tap /= phases->taps[i];
  }
  return source;
}

static weft_ir_value_t *permuted(weft_graph_t *graph, weft_ir_value_t *x, const int64_t *order, size_t rank) {
  return WEFT_BUILD_WITH(graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", order, rank)), x);
}

// With one group the phases are outside the channels, so that interleaving moves whole pixels.
static bool phases_lead(const phases_t *phases) {
  return phases->groups == 1;
}

static weft_ir_value_t *phase_filters(weft_graph_t *graph, const phases_t *phases, weft_ir_value_t *w) {
  weft_type_t type = w->type;
  int64_t channels = type.dims[0] / phases->groups;
  weft_type_t table = WEFT_TYPE(WEFT_I64, phases->count, phases->tap_count);
  weft_blob_t *sources = weft_blob_create(graph->pool.context, weft_type_bytes(&table));
  for (int64_t i = 0; sources && i < weft_type_count(&table); i++)
    ((int64_t *)sources->data)[i] = source_tap(phases, i / phases->tap_count, i % phases->tap_count);
  // Index -1 reads the zero that is put after each filter.
  weft_type_t flat = WEFT_TYPE(type.dtype, phases->groups, channels, type.dims[1], 1);
  weft_ir_value_t *zeros = weft_build_broadcast(graph, weft_build_scalar(graph, type.dtype, 0), &flat);
  flat.dims[3] = weft_shape_product(&type, 2, type.rank);
  w = weft_build_concat(graph, (weft_ir_value_t *[]){weft_build_reshape(graph, w, &flat), zeros}, 2, 3);
  w = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", 3)), w,
                      weft_build_constant(graph, WEFT_VALUE_LITERAL, &table, sources));
  if (w == &graph->invalid) return w;
  w = permuted(graph, w, phases_lead(phases) ? (int64_t[]){0, 3, 2, 1, 4} : (int64_t[]){0, 2, 3, 1, 4}, 5);
  type.dims[0] = phases->groups * type.dims[1] * phases->count;
  type.dims[1] = channels;
  memcpy(type.dims + 2, phases->taps, sizeof phases->taps);
  return weft_build_reshape(graph, w, &type);
}

static weft_ir_value_t *phase_bias(weft_graph_t *graph, const phases_t *phases, weft_ir_value_t *bias) {
  if (!bias) return NULL;
  int64_t channels = bias->type.dims[0];
  weft_type_t shape = WEFT_TYPE(bias->type.dtype, 1, 1);
  shape.dims[phases_lead(phases)] = channels;
  bias = weft_build_reshape(graph, bias, &shape);
  shape.dims[!phases_lead(phases)] = phases->count;
  bias = weft_build_broadcast(graph, bias, &shape);
  return weft_build_reshape(graph, bias, &WEFT_TYPE(shape.dtype, channels * phases->count));
}

// Copies once, to channels last, which is how the next convolution wants it.
static weft_ir_value_t *interleaved(weft_graph_t *graph, const phases_t *phases, weft_ir_value_t *y) {
  if (phases->count == 1 || y == &graph->invalid) return y;
  int32_t rank = phases->rank;
  int32_t first_phase = phases_lead(phases) ? 1 : 2;
  int32_t channel = phases_lead(phases) ? 1 + rank : 1;
  weft_type_t apart = {y->type.dtype, 2 + 2 * rank, {y->type.dims[0]}};
  weft_type_t joined = y->type;
  int64_t order[WEFT_MAX_RANK] = {0};
  for (int32_t i = 0; i < rank; i++) {
    apart.dims[first_phase + i] = phases->axes[i].stride;
    apart.dims[2 + rank + i] = y->type.dims[2 + i];
    order[1 + 2 * i] = 2 + rank + i;
    order[2 + 2 * i] = first_phase + i;
    joined.dims[1 + i] = y->type.dims[2 + i] * phases->axes[i].stride;
  }
  order[1 + 2 * rank] = channel;
  joined.dims[1 + rank] = apart.dims[channel] = y->type.dims[1] / phases->count;
  y = permuted(graph, weft_build_reshape(graph, y, &apart), order, apart.rank);
  return permuted(graph, weft_build_reshape(graph, y, &joined), (int64_t[]){0, 1 + rank, 1, 2, 3}, joined.rank);
}

static weft_status_t transposed_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  if (!weft_type_count(type)) {
    *out_values = weft_build_literal(graph, type, NULL);
    return WEFT_OK;
  }
  phases_t phases = {0};
  WEFT_TRY(plan_phases(node, &phases));
  WEFT_EXPECT(type->dims[1] <= WEFT_MAX_COUNT / phases.count, "%s has too many filters", WEFT_SHOW_INPUT(node, 1));
  const weft_attribute_t *attributes =
      WEFT_ATTRIBUTES(WEFT_INT("group", phases.groups), WEFT_INTS("pads", phases.pads, 2 * (size_t)phases.rank),
                      WEFT_INTS("dilations", phases.dilations, phases.rank));
  weft_ir_value_t *filters = phase_filters(graph, &phases, node->inputs[1]);
  weft_ir_value_t *bias = phase_bias(graph, &phases, weft_input(node, WEFT_INPUT_BIAS));
  weft_ir_value_t *y =
      interleaved(graph, &phases, WEFT_BUILD_WITH(graph, conv, attributes, node->inputs[0], filters, bias));
  for (int32_t i = 0; i < phases.rank; i++)
    y = weft_build_slice(graph, y, 2 + i, phases.cuts[i], phases.cuts[i] + phases.axes[i].output);
  *out_values = y;
  return WEFT_OK;
}

// The weight is [C, K / group, ...].
const weft_op_def_t weft_op_conv_transpose = {
    .name = "conv_transpose",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "group:int output_padding:ints output_shape:ints " WEFT_WINDOW_ATTRIBUTES,
    .infer = transposed_infer,
    .expand = transposed_expand,
};
