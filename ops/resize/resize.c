// Resizing as ONNX defines it. Each axis is independent, so it is spelt with a table of weights for each.
#include <inttypes.h>
#include <math.h>

#include "ops/resize/filter.h"
#include "ops/resize/resample.h"
#include "runtime/ir/build/build.h"

enum { ROI = 1, SCALES, SIZES };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

enum {
  LARGEST_TABLE = 1 << 26,  // Of the weights along one axis.
  MOST_JOINT_TAPS = 16,     // Beyond this, two axes cost less in turn than at once.
};

typedef struct resize {
  weft_filter_t filter;
  weft_integers_t listed;  // The axes that the static inputs speak of.
  weft_resize_axis_t axes[WEFT_MAX_RANK];
} resize_t;

// Reading the node

static bool is_given(const weft_ir_node_t *node, uint32_t input) {
  return weft_input(node, input) && weft_type_count(&node->inputs[input]->type);
}

static double number_at(const weft_ir_node_t *node, uint32_t input, int64_t index) {
  const weft_ir_value_t *list = node->inputs[input];
  return weft_number_at(list->type.dtype, list->blob->data, index, WEFT_F64).real;
}

static weft_status_t expect_count(const weft_ir_node_t *node, uint32_t input, const char *name, int32_t count) {
  WEFT_EXPECT(weft_type_count(&node->inputs[input]->type) == count, "%s must list %d numbers, but is %s", name, count,
              WEFT_SHOW_INPUT(node, input));
  return WEFT_OK;
}

static weft_status_t list_axes(const weft_ir_node_t *node, weft_integers_t *out_axes) {
  const weft_attribute_t *axes = weft_attributes_find(node->attributes, "axes");
  int32_t rank = node->inputs[0]->type.rank;
  uint32_t seen = 0;
  for (size_t i = 0; i < (axes ? axes->count : (size_t)rank); i++) {
    int32_t axis = (int32_t)i;
    if (axes) WEFT_TRY(weft_axis_resolve(axes->as.integers[i], rank, &axis));
    WEFT_EXPECT(!(seen & WEFT_BIT(axis)), "axis %d is listed twice", axis);
    seen |= WEFT_BIT(axis);
    out_axes->items[out_axes->count++] = axis;
  }
  return WEFT_OK;
}

static weft_status_t set_output(weft_resize_axis_t *axis, double size) {
  WEFT_EXPECT(size >= 0 && size <= (double)WEFT_MAX_COUNT && (axis->input || size < 1),
              "an axis of size %" PRId64 " cannot be resized to %g", axis->input, size);
  axis->output = (int64_t)size;
  return WEFT_OK;
}

static weft_status_t read_scales(const weft_ir_node_t *node, resize_t *resize) {
  WEFT_TRY(expect_count(node, SCALES, "scales", resize->listed.count));
  for (int32_t i = 0; i < resize->listed.count; i++) {
    weft_resize_axis_t *axis = &resize->axes[resize->listed.items[i]];
    axis->stretched = number_at(node, SCALES, i);
    WEFT_EXPECT(axis->stretched > 0, "the scale %g is not positive", axis->stretched);
    // As a float, 10 times 0.7 is 7.
    double size = (double)axis->input * axis->stretched;
    if (axis->input >= 0) WEFT_TRY(set_output(axis, size < 0x1p22 ? (float)size : size));
    if (axis->input < 0 && axis->stretched != 1) axis->output = WEFT_DIM_UNKNOWN;
  }
  return WEFT_OK;
}

static weft_status_t keep_aspect_ratio(resize_t *resize, int policy) {
  weft_resize_axis_t common = resize->axes[resize->listed.items[0]];
  bool is_known = true;
  for (int32_t i = 0; i < resize->listed.count; i++) {
    const weft_resize_axis_t *axis = &resize->axes[resize->listed.items[i]];
    bool is_smaller = axis->stretched * common.original < common.stretched * axis->original;
    if (is_smaller == (policy == NOT_LARGER)) common = *axis;
    is_known &= axis->input >= 0;
  }
  for (int32_t i = 0; i < resize->listed.count; i++) {
    weft_resize_axis_t *axis = &resize->axes[resize->listed.items[i]];
    axis->stretched = common.stretched;
    axis->original = common.original;
    axis->output = WEFT_DIM_UNKNOWN;
    if (is_known) WEFT_TRY(set_output(axis, (double)axis->input * axis->stretched / axis->original + 0.5));
  }
  return WEFT_OK;
}

static weft_status_t read_sizes(const weft_ir_node_t *node, resize_t *resize) {
  static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
  int policy;
  WEFT_TRY(weft_node_choice(node, "keep_aspect_ratio_policy", policies, &policy));
  WEFT_TRY(expect_count(node, SIZES, "sizes", resize->listed.count));
  for (int32_t i = 0; i < resize->listed.count; i++) {
    weft_resize_axis_t *axis = &resize->axes[resize->listed.items[i]];
    WEFT_TRY(set_output(axis, number_at(node, SIZES, i)));
    axis->stretched = (double)axis->output;
    axis->original = (double)WEFT_MAX(axis->input, 1);
  }
  return policy == STRETCH ? WEFT_OK : keep_aspect_ratio(resize, policy);
}

static weft_status_t read_region(const weft_ir_node_t *node, resize_t *resize) {
  WEFT_TRY(expect_count(node, ROI, "roi", 2 * resize->listed.count));
  for (int32_t i = 0; i < resize->listed.count; i++) {
    weft_resize_axis_t *axis = &resize->axes[resize->listed.items[i]];
    axis->begin = number_at(node, ROI, i);
    axis->end = number_at(node, ROI, resize->listed.count + i);
    WEFT_EXPECT(isfinite(axis->end - axis->begin), "roi is not finite");
  }
  return WEFT_OK;
}

static weft_status_t read_resize(const weft_ir_node_t *node, resize_t *out_resize) {
  const weft_type_t *x = &node->inputs[0]->type;
  *out_resize = (resize_t){0};
  for (int32_t i = 0; i < x->rank; i++) out_resize->axes[i] = (weft_resize_axis_t){x->dims[i], x->dims[i], 1, 1, 0, 1};
  WEFT_TRY(weft_filter_read(node, &out_resize->filter));
  WEFT_EXPECT(x->dtype != WEFT_BOOL || out_resize->filter.mode == WEFT_FILTER_NEAREST, "cannot interpolate bool");
  WEFT_TRY(list_axes(node, &out_resize->listed));
  if (out_resize->filter.crops && is_given(node, ROI)) WEFT_TRY(read_region(node, out_resize));
  WEFT_EXPECT(is_given(node, SCALES) != is_given(node, SIZES), "needs either scales or sizes");
  return is_given(node, SCALES) ? read_scales(node, out_resize) : read_sizes(node, out_resize);
}

static weft_status_t resize_infer(const weft_ir_node_t *node) {
  resize_t resize;
  WEFT_TRY(read_resize(node, &resize));
  weft_type_t *type = weft_output_type(node);
  *type = node->inputs[0]->type;
  for (int32_t i = 0; i < type->rank; i++) type->dims[i] = resize.axes[i].output;
  return WEFT_OK;
}

// Spelling it

typedef struct table {
  int64_t axis, taps;
  weft_ir_value_t *starts, *weights;
} table_t;

// A literal to be filled in. It has no blob if memory ran out.
static weft_ir_value_t *blank_literal(weft_graph_t *graph, const weft_type_t *type) {
  return weft_build_constant(graph, WEFT_VALUE_LITERAL, type,
                             weft_blob_create(graph->pool.context, weft_type_bytes(type)));
}

static weft_status_t fill_table(weft_graph_t *graph, const resize_t *resize, weft_dtype_t dtype, table_t *table) {
  const weft_resize_axis_t *axis = &resize->axes[table->axis];
  int64_t taps = table->taps = weft_filter_taps(&resize->filter, axis);
  WEFT_REQUIRE(axis->output <= LARGEST_TABLE / taps, WEFT_ERROR_UNSUPPORTED,
               "resizing %" PRId64 " elements to %" PRId64 " takes over %d weights", axis->input, axis->output,
               LARGEST_TABLE);
  table->starts = blank_literal(graph, &WEFT_TYPE(WEFT_I64, axis->output));
  table->weights = blank_literal(graph, &WEFT_TYPE(dtype, axis->output, taps));
  WEFT_CHECK_MEMORY(table->starts->blob && table->weights->blob);
  weft_number_t *weights = weft_allocate(graph->pool.context, taps, sizeof *weights);
  WEFT_CHECK_MEMORY(weights);
  for (int64_t i = 0; i < axis->output; i++) {
    ((int64_t *)table->starts->blob->data)[i] = weft_filter_weigh(&resize->filter, axis, i, weights);
    weft_numbers_store(dtype, table->weights->blob->data, i * taps, 1, taps, weights);
  }
  weft_release(graph->pool.context, weights);
  return WEFT_OK;
}

static weft_ir_value_t *apply_tables(weft_graph_t *graph, weft_ir_value_t *x, const table_t *tables, int count) {
  for (const table_t *table = tables; table < tables + count; table++) {
    if (!weft_dtype_is_float(x->type.dtype)) {
      x = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", table->axis)), x, table->starts);
      continue;
    }
    const table_t *first = table;
    if (table + 1 < tables + count && table[0].taps * table[1].taps <= MOST_JOINT_TAPS) table++;
    const int64_t axes[] = {first->axis, table->axis};
    size_t joined = table - first + 1;
    weft_ir_value_t *inputs[] = {x, first->starts, first->weights, table->starts, table->weights};
    x = weft_build(graph, &weft_op_resample, WEFT_ATTRIBUTES(WEFT_INTS("axes", axes, joined)), inputs, 1 + 2 * joined);
  }
  return x;
}

static weft_ir_value_t *rounded(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype) {
  bool is_signed = weft_dtype_class(dtype) == WEFT_CLASS_SIGNED;
  double limit = ldexp(1, 8 * (int)weft_dtype_size(dtype) - is_signed);
  x = WEFT_BUILD(graph, floor, weft_build_with_number(graph, &weft_op_add, x, 0.5));
  x = weft_build_with_number(graph, &weft_op_max, x, is_signed ? -limit : 0);
  return weft_build_cast(graph, weft_build_with_number(graph, &weft_op_min, x, limit - 1), dtype);
}

// Gives `value` to the outputs along an axis that lie outside the input.
static weft_ir_value_t *extrapolated(weft_graph_t *graph, const resize_t *resize, weft_ir_value_t *y, int64_t index,
                                     double value) {
  const weft_resize_axis_t *axis = &resize->axes[index];
  weft_type_t shape = {WEFT_BOOL, y->type.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  shape.dims[index] = axis->output;
  if (y == &graph->invalid) return y;
  weft_ir_value_t *is_inside = blank_literal(graph, &shape);
  for (int64_t i = 0; is_inside->blob && i < axis->output; i++) {
    double at = weft_filter_coordinate(&resize->filter, axis, i);
    ((bool *)is_inside->blob->data)[i] = at >= 0 && at <= (double)axis->input - 1;
  }
  return WEFT_BUILD(graph, where, is_inside, y, weft_build_scalar(graph, y->type.dtype, value));
}

static bool changes(const weft_resize_axis_t *axis) {
  return axis->output != axis->input || axis->stretched != axis->original || axis->begin != 0 || axis->end != 1;
}

static weft_status_t resize_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const weft_type_t *type = weft_output_type(node);
  if (!weft_type_count(type)) {
    *out_values = weft_build_literal(graph, type, NULL);
    return WEFT_OK;
  }
  resize_t resize;
  WEFT_TRY(read_resize(node, &resize));
  bool is_float = weft_dtype_is_float(type->dtype);
  table_t tables[WEFT_MAX_RANK];
  int count = 0;
  for (int32_t i = 0; i < type->rank; i++) {
    if (!changes(&resize.axes[i])) continue;
    tables[count].axis = i;
    WEFT_TRY(fill_table(graph, &resize, is_float ? weft_dtype_widened(type->dtype) : WEFT_F64, &tables[count++]));
  }
  weft_ir_value_t *y = node->inputs[0];
  bool rounds = count && !is_float && resize.filter.mode != WEFT_FILTER_NEAREST;
  y = apply_tables(graph, rounds ? weft_build_cast(graph, y, WEFT_F64) : y, tables, count);
  if (rounds && y != &graph->invalid) y = rounded(graph, y, type->dtype);
  double outside = weft_attribute_float(node->attributes, "extrapolation_value", 0);
  for (int i = 0; resize.filter.crops && i < count; i++) y = extrapolated(graph, &resize, y, tables[i].axis, outside);
  *out_values = y;
  return WEFT_OK;
}

// With "fractional_length", the mappings that divide by the output's length take it before it is rounded.
const weft_op_def_t weft_op_resize = {
    .name = "resize",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 3,
    .static_inputs = WEFT_BIT(ROI) | WEFT_BIT(SCALES) | WEFT_BIT(SIZES),
    .attributes =
        "mode:string coordinate_transformation_mode:string nearest_mode:string axes:ints antialias:int "
        "cubic_coeff_a:float exclude_outside:int extrapolation_value:float "
        "keep_aspect_ratio_policy:string fractional_length:int",
    .infer = resize_infer,
    .expand = resize_expand,
};
