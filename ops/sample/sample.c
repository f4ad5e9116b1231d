// The taps of every point are laid out as [batch, 1, taps of each axis..., points], gathered at once, and summed.
#include "ops/sample/sample.h"

enum { MOST_TAPS = 4 };

// A tap's weight is a polynomial, of one term for each tap, in the point's distance past a pixel.
typedef struct filter {
  int64_t taps;
  double offsets[MOST_TAPS];
  double terms[MOST_TAPS][MOST_TAPS];  // By falling power, then by tap.
} filter_t;

static const filter_t filters[] = {
    [WEFT_BLEND_LINEAR] = {2, {0, 1}, {{-1, 1}, {1, 0}}},
    [WEFT_BLEND_NEAREST] = {1, {0}, {{1}}},
    // Keys's cubic convolution, with a = -0.75.
    [WEFT_BLEND_CUBIC] = {4,
                          {-1, 0, 1, 2},
                          {{-0.75, 1.25, -1.25, 0.75}, {1.5, -2.25, 1.5, -0.75}, {-0.75, 0, 0.75, 0}, {0, 1, 0, 0}}},
};

// Each part is NULL until an axis has given it.
typedef struct taps {
  weft_ir_value_t *places, *weights, *is_inside;
} taps_t;

static weft_ir_value_t *joined(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *a, weft_ir_value_t *b) {
  return a ? WEFT_BUILD_OP(graph, op, NULL, a, b) : b;
}

static weft_ir_value_t *for_each_tap(weft_graph_t *graph, const weft_type_t *type, const double *numbers) {
  weft_type_t doubles = *type;
  doubles.dtype = WEFT_F64;
  return weft_build_cast(graph, weft_build_literal(graph, &doubles, numbers), type->dtype);
}

static weft_ir_value_t *brought_inside(weft_graph_t *graph, const weft_sampling_t *sampling, weft_ir_value_t *pixels,
                                       int64_t size) {
  if (sampling->outside == WEFT_OUTSIDE_REFLECTION && size > 1) {
    int64_t period = 2 * (size - sampling->aligns_corners);
    pixels = WEFT_WITH_NUMBER(graph, mod, pixels, period);
    weft_ir_value_t *back =
        WEFT_WITH_NUMBER(graph, add, WEFT_BUILD(graph, neg, pixels), period - !sampling->aligns_corners);
    pixels = WEFT_BUILD(graph, min, pixels, back);
  }
  return WEFT_WITH_NUMBER(graph, min, WEFT_WITH_NUMBER(graph, max, pixels, 0), size - 1);
}

static void add_axis(weft_graph_t *graph, const weft_sampling_t *sampling, const weft_type_t *images, int32_t axis,
                     taps_t *taps) {
  const filter_t *filter = &filters[sampling->blend];
  weft_ir_value_t *at = sampling->coordinates[axis - 2];
  weft_type_t tap_type = {at->type.dtype, images->rank + 1, {1, 1, 1, 1, 1, 1, 1, 1}};
  weft_type_t point_type = tap_type;
  tap_type.dims[axis] = filter->taps;
  point_type.dims[0] = at->type.dims[0];
  point_type.dims[images->rank] = at->type.dims[1];
  at = weft_build_reshape(graph, at, &point_type);
  weft_ir_value_t *pixels = WEFT_BUILD_OP(graph, filter->taps > 1 ? &weft_op_floor : &weft_op_round, NULL, at);
  if (filter->taps > 1) {
    weft_ir_value_t *distance = WEFT_BUILD(graph, sub, at, pixels);
    weft_ir_value_t *weights = for_each_tap(graph, &tap_type, filter->terms[0]);
    for (int64_t i = 1; i < filter->taps; i++)
      weights = WEFT_BUILD(graph, add, WEFT_BUILD(graph, mul, weights, distance),
                           for_each_tap(graph, &tap_type, filter->terms[i]));
    taps->weights = joined(graph, &weft_op_mul, taps->weights, weights);
    pixels = WEFT_BUILD(graph, add, pixels, for_each_tap(graph, &tap_type, filter->offsets));
  }
  weft_ir_value_t *inside = brought_inside(graph, sampling, pixels, images->dims[axis]);
  if (sampling->outside == WEFT_OUTSIDE_ZEROS)
    taps->is_inside = joined(graph, &weft_op_and, taps->is_inside, WEFT_BUILD(graph, equal, inside, pixels));
  // An axis too long for the coordinates' digits may round past its end, so the integers are limited too.
  inside = weft_build_cast(graph, inside, weft_shape_product(images, 2, images->rank) < 1 << 30 ? WEFT_I32 : WEFT_I64);
  if (images->dims[axis] > 1 << 24) inside = WEFT_WITH_NUMBER(graph, min, inside, images->dims[axis] - 1);
  if (taps->places) taps->places = WEFT_WITH_NUMBER(graph, mul, taps->places, images->dims[axis]);
  taps->places = joined(graph, &weft_op_add, taps->places, inside);
}

weft_ir_value_t *weft_build_samples(weft_graph_t *graph, weft_ir_value_t *images, const weft_sampling_t *sampling) {
  if (weft_graph_status(graph) != WEFT_OK) return &graph->invalid;
  const weft_type_t *type = &images->type;
  const weft_type_t *coordinates = &sampling->coordinates[0]->type;
  int64_t batch = type->dims[0];
  int64_t channels = type->dims[1];
  int64_t points = coordinates->dims[1];
  int64_t count = 1;
  taps_t taps = {0};
  for (int32_t axis = 2; axis < type->rank; axis++) {
    add_axis(graph, sampling, type, axis, &taps);
    count *= filters[sampling->blend].taps;
  }
  weft_ir_value_t *places = WEFT_RESHAPE(graph, taps.places, batch, 1, count * points);
  places = WEFT_BROADCAST(graph, places, batch, channels, count * points);
  weft_ir_value_t *x = WEFT_RESHAPE(graph, images, batch, channels, weft_shape_product(type, 2, type->rank));
  x = WEFT_BUILD_WITH(graph, gather_elements, WEFT_ATTRIBUTES(WEFT_INT("axis", 2)), x, places);
  x = WEFT_RESHAPE(graph, x, batch, channels, count, points);
  if (taps.weights)
    x = WEFT_BUILD(graph, mul, weft_build_cast(graph, x, coordinates->dtype),
                   WEFT_RESHAPE(graph, taps.weights, batch, 1, count, points));
  if (taps.is_inside)
    x = WEFT_BUILD(graph, where, WEFT_RESHAPE(graph, taps.is_inside, batch, 1, count, points), x,
                   weft_build_scalar(graph, x->type.dtype, 0));
  if (count > 1) x = weft_build_reduce(graph, &weft_op_reduce_sum, x, WEFT_BIT(2));
  return WEFT_RESHAPE(graph, x, batch, channels, points);
}
