// Transposed convolution, and its spelling in ordinary convolutions for a target that does not run it whole.
//
// Outputs that are a stride apart form a phase, and are made by the same few taps. So each phase gets filters of its
// own, and their results are interleaved. Neighbouring phases whose taps lie alike share a convolution, which is all of
// them where the stride divides the filter's size. No zeros are put between inputs or taps, so an infinity reaches only
// the outputs that the definition connects it to.
#include <inttypes.h>

#include "ops/conv/backward.h"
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

weft_window_t weft_conv_transpose_window(const weft_ir_node_t *node) {
  weft_window_t window = {0};
  read_window(node, &window);
  for (weft_window_axis_t *axis = window.axes; axis < window.axes + WEFT_WINDOW_AXES; axis++) {
    int64_t spread = WEFT_MAX(axis->output, 1);
    axis->output = axis->input;
    axis->input = spread;
    axis->after = WEFT_MAX(weft_window_axis_reach(axis) - spread, 0);
  }
  return window;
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

// Along one axis, a run of phases whose taps read the same inputs: those from `nearest` to `farthest` places back.
typedef struct run {
  int64_t first, count;
  int64_t nearest, farthest, taps;
} run_t;

// Each list has an entry for each spatial axis.
typedef struct phases {
  int32_t rank;
  int64_t groups, count;
  weft_window_axis_t axes[WEFT_WINDOW_AXES];  // Of the transposed one. A stride is the number of phases.
  int64_t gaps[WEFT_WINDOW_AXES];             // Between the inputs that a phase's taps read.
  int64_t firsts[WEFT_WINDOW_AXES], lengths[WEFT_WINDOW_AXES];  // The places at which each phase is computed.
  run_t runs[WEFT_WINDOW_AXES];                                 // Those of the convolution in hand.
} phases_t;

static int64_t common_divisor(int64_t a, int64_t b) {
  return b ? common_divisor(b, a % b) : a;
}

static weft_status_t plan_phases(const weft_ir_node_t *node, phases_t *out_phases) {
  weft_window_t window;
  WEFT_TRY(read_window(node, &window));
  phases_t phases = {node->inputs[0]->type.rank - 2, weft_attribute_int(node->attributes, "group", 1), .count = 1};
  int64_t places = 1;
  for (int32_t i = 0; i < phases.rank; i++) {
    weft_window_axis_t axis = window.axes[WEFT_WINDOW_AXES - phases.rank + i];
    if (axis.input == 1) axis.stride = 1;
    phases.axes[i] = axis;
    phases.gaps[i] = axis.dilation / common_divisor(axis.dilation, axis.stride);
    phases.firsts[i] = axis.before / axis.stride;
    phases.lengths[i] = (axis.before + axis.output - 1) / axis.stride + 1 - phases.firsts[i];
    WEFT_REQUIRE(axis.taps <= MOST_PHASE_TAPS / places / axis.stride, WEFT_ERROR_UNSUPPORTED,
                 "its strides spread a filter over more than %d places", MOST_PHASE_TAPS);
    places *= axis.taps * axis.stride;
    phases.count *= axis.stride;
  }
  *out_phases = phases;
  return WEFT_OK;
}

static run_t run_of_one(const weft_window_axis_t *axis, int64_t phase) {
  run_t run = {.first = phase, .count = 1};
  for (int64_t at = 0; at < axis->taps * axis->dilation; at += axis->dilation) {
    if (at % axis->stride != phase) continue;
    run.farthest = at / axis->stride;
    if (!run.taps++) run.nearest = run.farthest;
  }
  return run;
}

static run_t run_from(const weft_window_axis_t *axis, int64_t phase) {
  run_t run = run_of_one(axis, phase);
  for (; phase + run.count < axis->stride; run.count++) {
    run_t next = run_of_one(axis, phase + run.count);
    if (next.taps != run.taps || next.nearest != run.nearest) break;
  }
  return run;
}

// The tap of the given filter that a tap of one of the runs' phases stands for.
static int64_t source_tap(const phases_t *phases, int64_t phase, int64_t tap) {
  int64_t source = 0;
  int64_t scale = 1;
  for (int32_t i = phases->rank; i-- > 0;) {
    const weft_window_axis_t *axis = &phases->axes[i];
    const run_t *run = &phases->runs[i];
    int64_t back = run->farthest - tap % run->taps * phases->gaps[i];
    source += (back * axis->stride + run->first + phase % run->count) / axis->dilation * scale;
    scale *= axis->taps;
    phase /= run->count;
    tap /= run->taps;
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

static int32_t phase_axis(const phases_t *phases, int32_t axis) {
  return axis + (phases_lead(phases) ? 1 : 2);
}

static int32_t channel_axis(const phases_t *phases) {
  return phases_lead(phases) ? 1 + phases->rank : 1;
}

// `table` is [phases, taps].
static weft_ir_value_t *phase_filters(weft_graph_t *graph, const phases_t *phases, const weft_type_t *table,
                                      weft_ir_value_t *w) {
  weft_type_t type = w->type;
  int64_t channels = type.dims[0] / phases->groups;
  weft_blob_t *sources = weft_blob_create(graph->pool.context, weft_type_bytes(table));
  for (int64_t i = 0; sources && i < weft_type_count(table); i++)
    ((int64_t *)sources->data)[i] = source_tap(phases, i / table->dims[1], i % table->dims[1]);
  weft_type_t flat =
      WEFT_TYPE(type.dtype, phases->groups, channels, type.dims[1], weft_shape_product(&type, 2, type.rank));
  w = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", 3)), weft_build_reshape(graph, w, &flat),
                      weft_build_constant(graph, WEFT_VALUE_LITERAL, table, sources));
  if (w == &graph->invalid) return w;
  w = permuted(graph, w, phases_lead(phases) ? (int64_t[]){0, 3, 2, 1, 4} : (int64_t[]){0, 2, 3, 1, 4}, 5);
  type.dims[0] = phases->groups * type.dims[1] * table->dims[0];
  type.dims[1] = channels;
  for (int32_t i = 0; i < phases->rank; i++) type.dims[2 + i] = phases->runs[i].taps;
  return weft_build_reshape(graph, w, &type);
}

// Broadcast to a shape that has the channels where the phases' results do.
static weft_ir_value_t *spread_bias(weft_graph_t *graph, const phases_t *phases, weft_ir_value_t *bias,
                                    const weft_type_t *shape) {
  weft_type_t column = *shape;
  for (int32_t i = 0; i < column.rank; i++) column.dims[i] = i == channel_axis(phases) ? shape->dims[i] : 1;
  return weft_build_broadcast(
      graph, bias ? weft_build_reshape(graph, bias, &column) : weft_build_scalar(graph, shape->dtype, 0), shape);
}

// The results of the runs in hand, as [batch, phases and channels, places].
static weft_ir_value_t *convolve_runs(weft_graph_t *graph, const weft_ir_node_t *node, const phases_t *phases) {
  const weft_type_t *output = weft_output_type(node);
  int32_t rank = phases->rank;
  weft_type_t apart = {output->dtype, 2 + 2 * rank, {output->dims[0]}};
  weft_type_t table = WEFT_TYPE(WEFT_I64, 1, 1);
  int64_t pads[2 * WEFT_WINDOW_AXES];
  apart.dims[channel_axis(phases)] = output->dims[1];
  for (int32_t i = 0; i < rank; i++) {
    const run_t *run = &phases->runs[i];
    table.dims[0] *= apart.dims[phase_axis(phases, i)] = run->count;
    table.dims[1] *= run->taps;
    apart.dims[2 + rank + i] = phases->lengths[i];
    pads[i] = WEFT_MAX(run->farthest - phases->firsts[i], 0);
    pads[rank + i] = WEFT_MAX(phases->firsts[i] + phases->lengths[i] - run->nearest - phases->axes[i].input, 0);
  }
  weft_ir_value_t *bias = weft_input(node, WEFT_INPUT_BIAS);
  if (!table.dims[1]) return spread_bias(graph, phases, bias, &apart);
  if (bias) {
    weft_type_t filters = apart;
    filters.rank = 2 + rank, filters.dims[0] = 1;
    bias = weft_build_reshape(graph, spread_bias(graph, phases, bias, &filters),
                              &WEFT_TYPE(output->dtype, weft_type_count(&filters)));
  }
  weft_ir_value_t *y =
      WEFT_BUILD_WITH(graph, conv,
                      WEFT_ATTRIBUTES(WEFT_INT("group", phases->groups), WEFT_INTS("pads", pads, 2 * (size_t)rank),
                                      WEFT_INTS("dilations", phases->gaps, rank)),
                      node->inputs[0], phase_filters(graph, phases, &table, node->inputs[1]), bias);
  for (int32_t i = 0; i < rank; i++) {
    int64_t start = pads[i] + phases->firsts[i] - phases->runs[i].farthest;
    y = weft_build_slice(graph, y, 2 + i, start, start + phases->lengths[i]);
  }
  return weft_build_reshape(graph, y, &apart);
}

// Those of every run along `axis` and the axes after it.
static weft_ir_value_t *convolve_phases(weft_graph_t *graph, const weft_ir_node_t *node, phases_t *phases,
                                        int32_t axis) {
  if (axis >= WEFT_MIN(phases->rank, WEFT_WINDOW_AXES)) return convolve_runs(graph, node, phases);
  WEFT_LIST(weft_ir_value_t *) parts = {0};
  for (int64_t phase = 0; phase < phases->axes[axis].stride; phase += phases->runs[axis].count) {
    phases->runs[axis] = run_from(&phases->axes[axis], phase);
    weft_ir_value_t *part = convolve_phases(graph, node, phases, axis + 1);
    if (!WEFT_PUSH(&graph->pool, parts, part)) return &graph->invalid;
  }
  return parts.count == 1 ? parts.items[0]
                          : weft_build_concat(graph, parts.items, parts.count, phase_axis(phases, axis));
}

// Copies once, to channels last, which is how the next convolution wants it.
static weft_ir_value_t *interleaved(weft_graph_t *graph, const phases_t *phases, weft_ir_value_t *y) {
  if (y == &graph->invalid) return y;
  int32_t rank = phases->rank;
  weft_type_t joined = {y->type.dtype, 2 + rank, {y->type.dims[0]}};
  int64_t order[WEFT_MAX_RANK] = {0};
  for (int32_t i = 0; i < rank; i++) {
    order[1 + 2 * i] = 2 + rank + i;
    order[2 + 2 * i] = phase_axis(phases, i);
    joined.dims[1 + i] = phases->lengths[i] * phases->axes[i].stride;
  }
  order[1 + 2 * rank] = channel_axis(phases);
  joined.dims[1 + rank] = y->type.dims[channel_axis(phases)];
  y = weft_build_reshape(graph, permuted(graph, y, order, y->type.rank), &joined);
  return permuted(graph, y, (int64_t[]){0, 1 + rank, 1, 2, 3}, joined.rank);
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
  weft_ir_value_t *y = interleaved(graph, &phases, convolve_phases(graph, node, &phases, 0));
  for (int32_t i = 0; i < phases.rank; i++) {
    int64_t start = phases.axes[i].before - phases.firsts[i] * phases.axes[i].stride;
    y = weft_build_slice(graph, y, 2 + i, start, start + phases.axes[i].output);
  }
  *out_values = y;
  return WEFT_OK;
}

static double transposed_work(const weft_ir_node_t *node) {
  const weft_type_t *w = &node->inputs[1]->type;
  return 2 * (double)weft_type_count(&node->inputs[0]->type) * (double)weft_shape_product(w, 1, w->rank);
}

// The weight is [C, K / group, ...].
const weft_op_def_t weft_op_conv_transpose = {
    .name = "conv_transpose",
    .traits = WEFT_OP_TENSOR_CORE | WEFT_OP_KEPT_BY_SOME,
    .required_inputs = 2,
    .optional_inputs = 1,
    .attributes = "group:int output_padding:ints output_shape:ints " WEFT_WINDOW_ATTRIBUTES,
    .infer = transposed_infer,
    .expand = transposed_expand,
    .work = transposed_work,
};
