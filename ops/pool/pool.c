// Pooling's shape rule and reference, and the global pools, which are reductions.
#include "ops/pool/pool.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/ir/build/build.h"

static weft_status_t read_window(const weft_ir_node_t *node, weft_window_t *out_window) {
  const weft_attribute_t *taps = weft_attributes_find(node->attributes, "kernel_shape");
  bool fits = taps && taps->count + 2 == (size_t)node->inputs[0]->type.rank;
  for (size_t i = 0; fits && i < taps->count; i++) fits = taps->as.integers[i] > 0;
  WEFT_EXPECT(fits, "\"kernel_shape\" needs a positive size for each spatial axis of %s", WEFT_SHOW_INPUT(node, 0));
  return weft_window_read(node, taps->as.integers, out_window);
}

weft_window_t weft_pool_window(const weft_ir_node_t *node) {
  weft_window_t window = {0};
  read_window(node, &window);
  return window;
}

weft_pooling_t weft_pool_kind(const weft_ir_node_t *node) {
  if (node->op == &weft_op_max_pool) return WEFT_POOLING_MAX;
  if (node->op == &weft_op_max_pool_indices) return WEFT_POOLING_INDEX;
  return weft_attribute_int(node->attributes, "count_include_pad", 0) ? WEFT_POOLING_AVERAGE_WITH_PADDING
                                                                      : WEFT_POOLING_AVERAGE;
}

weft_layout_t weft_pool_numbering(const weft_ir_node_t *node) {
  weft_layout_t x = weft_window_layout(&(weft_layout_t){.type = node->inputs[0]->type});
  bool is_column_major = weft_attribute_int(node->attributes, "storage_order", 0);
  return weft_layout_dense(&x.type, is_column_major ? (weft_order_t){{0, 1, 4, 3, 2}} : WEFT_ROW_MAJOR);
}

static bool is_average(weft_pooling_t kind) {
  return kind == WEFT_POOLING_AVERAGE || kind == WEFT_POOLING_AVERAGE_WITH_PADDING;
}

// Padding can make a window far larger than the input, and every tap of it is visited.
static weft_status_t check_size(const weft_ir_node_t *node, const weft_window_t *window) {
  enum { ALWAYS_ALLOWED = 1 << 24 };
  const weft_type_t *x = &node->inputs[0]->type;
  int64_t taps = weft_window_taps(window);
  WEFT_EXPECT(taps <= ALWAYS_ALLOWED || !weft_type_is_static(x) || taps <= weft_shape_product(x, 2, x->rank),
              "a window of %" PRId64 " elements is too large for %s", taps, WEFT_SHOW_INPUT(node, 0));
  return WEFT_OK;
}

static weft_status_t pool_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  // The integer types that a float holds exactly.
  if (is_average(weft_pool_kind(node)) || weft_dtype_size(x->dtype) > 2) WEFT_TRY(weft_expect_float(node, 0));
  weft_window_t window;
  WEFT_TRY(read_window(node, &window));
  *weft_output_type(node) = weft_window_type(&window, x, x->dims[1]);
  if (weft_pool_kind(node) == WEFT_POOLING_INDEX) weft_output_type(node)->dtype = WEFT_I64;
  return check_size(node, &window);
}

int64_t weft_pool_divisor(weft_pooling_t kind, const weft_window_t *window, int64_t position) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < weft_window_taps(window); tap++) {
    int64_t offset;
    weft_reach_t reach = weft_window_reach(window, position, tap, (int64_t[WEFT_WINDOW_AXES]){0}, &offset);
    count += reach == WEFT_REACH_INPUT || (reach == WEFT_REACH_PADDING && kind == WEFT_POOLING_AVERAGE_WITH_PADDING);
  }
  return WEFT_MAX(count, 1);
}

static double average(weft_pooling_t kind, const weft_window_t *window, const weft_array_t *x, int64_t position) {
  double sum = 0;
  for (int64_t tap = 0; tap < weft_window_taps(window); tap++) {
    int64_t offset;
    if (weft_window_reach(window, position, tap, x->layout.strides + 2, &offset) == WEFT_REACH_INPUT)
      sum += weft_array_at(x, offset).real;
  }
  return sum / (double)weft_pool_divisor(kind, window, position);
}

// `out_tap` is -1 if the window has only padding.
static double maximum(const weft_window_t *window, const weft_array_t *x, int64_t position, int64_t *out_tap) {
  double result = -INFINITY;
  *out_tap = -1;
  for (int64_t tap = 0; tap < weft_window_taps(window); tap++) {
    int64_t offset;
    if (weft_window_reach(window, position, tap, x->layout.strides + 2, &offset) != WEFT_REACH_INPUT) continue;
    double value = weft_number_at(x->layout.type.dtype, x->data, x->layout.offset + offset, WEFT_F64).real;
    if (*out_tap < 0 || value > result || isnan(value)) {
      result = value;
      *out_tap = tap;
    }
  }
  return result;
}

// `numbering` starts at the index of the plane that `x` is.
static weft_number_t pool_one(weft_pooling_t kind, const weft_window_t *window, const weft_array_t *x,
                              const weft_layout_t *numbering, int64_t position) {
  if (is_average(kind)) return (weft_number_t){.real = average(kind, window, x, position)};
  int64_t tap;
  weft_number_t result = {.real = maximum(window, x, position, &tap)};
  if (kind == WEFT_POOLING_MAX) {
    weft_numbers_convert(WEFT_F64, x->layout.type.dtype, 1, &result);
    return result;
  }
  if (tap < 0) return (weft_number_t){.integer = -1};
  weft_window_reach(window, position, tap, numbering->strides + 2, &result.integer);
  result.integer += numbering->offset;
  return result;
}

static weft_status_t pool_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                    const weft_array_t *outputs) {
  weft_window_t window = weft_pool_window(node);
  weft_pooling_t kind = weft_pool_kind(node);
  weft_layout_t x = weft_window_layout(&inputs->layout);
  weft_layout_t y = weft_window_layout(&outputs->layout);
  weft_layout_t numbering = weft_pool_numbering(node);
  for (int64_t plane = 0; plane < weft_shape_product(&x.type, 0, 2); plane++) {
    int64_t image = plane / x.type.dims[1];
    int64_t channel = plane % x.type.dims[1];
    weft_array_t source = {x, inputs->data};
    source.layout.offset += image * x.strides[0] + channel * x.strides[1];
    numbering.offset = plane * numbering.strides[1];
    for (int64_t position = 0; position < weft_window_positions(&window); position++) {
      weft_number_t result = pool_one(kind, &window, &source, &numbering, position);
      int64_t offset =
          image * y.strides[0] + channel * y.strides[1] + weft_window_offset(&window, position, y.strides + 2);
      weft_array_store(outputs, offset, 0, 1, &result);
    }
  }
  return WEFT_OK;
}

#define POOL(op, declaration, rule)                                      \
  const weft_op_def_t weft_op_##op = {                                   \
      .name = #op,                                                       \
      .traits = WEFT_OP_FOLLOWS,                                         \
      .required_inputs = 1,                                              \
      .attributes = "ceil_mode:int " WEFT_WINDOW_ATTRIBUTES declaration, \
      .infer = pool_infer,                                               \
      .reference = pool_reference,                                       \
      .gradient = (rule),                                                \
  };

POOL(max_pool, "", weft_max_pool_gradient)
POOL(max_pool_indices, " storage_order:int", weft_gradient_is_zero)
POOL(average_pool, " count_include_pad:int", weft_average_pool_gradient)

static weft_status_t global_pool_infer(const weft_ir_node_t *node) {
  weft_type_t type = node->inputs[0]->type;
  WEFT_EXPECT(type.rank >= 2, "%s has no channel axis", WEFT_SHOW_INPUT(node, 0));
  for (int32_t i = 2; i < type.rank; i++) type.dims[i] = 1;
  *weft_output_type(node) = type;
  return WEFT_OK;
}

static weft_status_t global_pool_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  *out_values = weft_build_reduce(graph, node->op->row, node->inputs[0], ~(WEFT_BIT(0) | WEFT_BIT(1)));
  return WEFT_OK;
}

#define GLOBAL_POOL(op, reduction)     \
  const weft_op_def_t weft_op_##op = { \
      .name = #op,                     \
      .traits = WEFT_OP_COMPOSITE,     \
      .required_inputs = 1,            \
      .infer = global_pool_infer,      \
      .expand = global_pool_expand,    \
      .row = &weft_op_##reduction,     \
  };

GLOBAL_POOL(global_max_pool, reduce_max)
GLOBAL_POOL(global_average_pool, reduce_mean)
