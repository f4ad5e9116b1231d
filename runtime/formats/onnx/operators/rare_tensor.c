// Operators that few models have, which rearrange, reinterpret or count the elements of tensors.
#include <inttypes.h>

#include "runtime/formats/onnx/compose.h"

static weft_status_t bit_cast(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  weft_dtype_t dtype;
  WEFT_TRY(weft_onnx_dtype(weft_onnx_integer(call, "to", 0), &dtype));
  weft_value_t y =
      WEFT_ONNX_APPLY_WITH(call, "bit_cast", "to", dtype == WEFT_BOOL ? WEFT_U8 : dtype, weft_onnx_input(call, 0));
  call->outputs[0] = dtype == WEFT_BOOL ? weft_onnx_cast(call, y, dtype) : y;
  return WEFT_OK;
}

// A negative pad crops. The odd element goes to, or comes from, the end.
static weft_status_t center_crop_pad(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  const weft_onnx_attribute_t *listed = weft_onnx_attribute(call, "axes", WEFT_ONNX_KIND(INTS));
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t axes = listed ? weft_integers(call->graph, listed->ints, listed->n_ints) : WEFT_NONE;
  weft_value_t sizes = WEFT_ONNX_APPLY(call, "shape", x);
  if (axes) sizes = WEFT_ONNX_APPLY(call, "gather", sizes, axes);
  weft_value_t growth = WEFT_ONNX_APPLY(call, "sub", weft_onnx_cast(call, weft_onnx_input(call, 1), WEFT_I64), sizes);
  weft_value_t before = weft_onnx_with_number(call, "div", growth, 2);
  weft_value_t pads =
      WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, before, WEFT_ONNX_APPLY(call, "sub", growth, before));
  call->outputs[0] = WEFT_ONNX_APPLY(call, "pad", x, pads, WEFT_NONE, axes);
  return WEFT_OK;
}

// Each element of the first two axes is fetched by a pair of indices.
static weft_status_t reverse_sequence(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  int64_t time = weft_onnx_integer(call, "time_axis", 0);
  int64_t batch = weft_onnx_integer(call, "batch_axis", 1);
  WEFT_REQUIRE((time == 0 && batch == 1) || (time == 1 && batch == 0), WEFT_ERROR_FORMAT,
               "of time_axis and batch_axis, one must be 0 and the other 1");
  weft_value_t x = weft_onnx_input(call, 0);
  weft_value_t pairs[2];
  for (int64_t axis = 0; axis < 2; axis++)
    pairs[axis] = weft_onnx_unsqueeze(call, WEFT_ONNX_APPLY_WITH(call, "positions", "axis", axis, x), 1 - axis);
  weft_value_t lengths = weft_onnx_unsqueeze(call, weft_onnx_input(call, 1), time);
  weft_value_t back = WEFT_ONNX_APPLY(call, "sub", weft_onnx_with_number(call, "sub", lengths, 1), pairs[time]);
  pairs[time] = WEFT_ONNX_APPLY(call, "where", WEFT_ONNX_APPLY(call, "less", pairs[time], lengths), back, pairs[time]);
  weft_value_t shape = WEFT_ONNX_APPLY_WITH(call, "shape", "end", 2, x);
  for (int axis = 0; axis < 2; axis++)
    pairs[axis] = weft_onnx_unsqueeze(call, WEFT_ONNX_APPLY(call, "expand", pairs[axis], shape), 2);
  call->outputs[0] =
      WEFT_ONNX_APPLY(call, "gather_nd", x, WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 2, pairs[0], pairs[1]));
  return WEFT_OK;
}

// Lays a list along one axis of a tensor of the rank of `like`.
static weft_value_t along(weft_onnx_call_t *call, weft_value_t list, weft_value_t like, int64_t axis) {
  weft_value_t ones = WEFT_ONNX_APPLY(call, "expand", WEFT_ONNX_LIST(call, 1),
                                      WEFT_ONNX_APPLY(call, "shape", WEFT_ONNX_APPLY(call, "shape", like)));
  weft_value_t shape =
      WEFT_ONNX_APPLY(call, "scatter_elements", ones, WEFT_ONNX_LIST(call, axis), WEFT_ONNX_APPLY(call, "shape", list));
  return WEFT_ONNX_APPLY_WITH(call, "reshape", "allowzero", 1, list, shape);
}

static weft_status_t tensor_scatter(weft_onnx_call_t *call) {
  WEFT_TRY(weft_onnx_expect_inputs(call, 2));
  int is_circular = 0;
  WEFT_TRY(weft_onnx_choice(call, "mode", (const char *const[]){"linear", "circular", NULL}, &is_circular));
  int64_t axis = weft_onnx_integer(call, "axis", -2);
  weft_value_t cache = weft_onnx_input(call, 0);
  weft_value_t update = weft_onnx_input(call, 1);
  weft_value_t starts = weft_onnx_input(call, 2);
  weft_value_t places = along(call, WEFT_ONNX_APPLY_WITH(call, "positions", "axis", axis, update), update, axis);
  if (starts) places = WEFT_ONNX_APPLY(call, "add", places, along(call, starts, update, 0));
  if (is_circular) places = WEFT_ONNX_APPLY(call, "mod", places, weft_onnx_dimension(call, cache, axis));
  places = WEFT_ONNX_APPLY(call, "expand", places, WEFT_ONNX_APPLY(call, "shape", update));
  call->outputs[0] = WEFT_ONNX_APPLY_WITH(call, "scatter_elements", "axis", axis, cache, places, update);
  return WEFT_OK;
}

// TfIdfVectorizer

enum { LONGEST_GRAM = 16, LONGEST_SKIP = 64, MOST_COUNTERS = 1 << 24 };

// How often each of some grams, [count, length], occurs in the rows of [..., items, 1], as [..., 1, count].
static weft_value_t count_grams(weft_onnx_call_t *call, weft_value_t items, weft_value_t grams, int64_t length,
                                int64_t skips) {
  weft_value_t total = WEFT_NONE;
  for (int64_t stride = 1; stride <= (length > 1 ? skips + 1 : 1); stride++) {
    weft_value_t matches = WEFT_NONE;
    for (int64_t i = 0; i < length; i++) {
      weft_value_t found =
          weft_onnx_slice(call, items, -2, i * stride, i + 1 < length ? (i + 1 - length) * stride : INT64_MAX);
      weft_value_t wanted =
          WEFT_ONNX_APPLY_WITH(call, "gather", "axis", 1, grams, weft_scalar(call->graph, WEFT_I64, (double)i));
      weft_value_t match = WEFT_ONNX_APPLY(call, "equal", found, wanted);
      matches = matches ? WEFT_ONNX_APPLY(call, "and", matches, match) : match;
    }
    weft_value_t count = weft_onnx_reduce(call, "reduce_sum", weft_onnx_cast(call, matches, WEFT_F32), -2);
    total = total ? WEFT_ONNX_APPLY(call, "add", total, count) : count;
  }
  return total;
}

// Gives [..., 1, grams] for all the pool's grams. Those of a length that is not wanted count 0.
static weft_status_t count_pool(weft_onnx_call_t *call, weft_value_t *out_counts, size_t *out_grams) {
  const weft_onnx_attribute_t *pool = weft_onnx_attribute(call, "pool_int64s", WEFT_ONNX_KIND(INTS));
  const weft_onnx_attribute_t *starts = weft_onnx_attribute(call, "ngram_counts", WEFT_ONNX_KIND(INTS));
  int64_t shortest = weft_onnx_integer(call, "min_gram_length", 1);
  int64_t longest = weft_onnx_integer(call, "max_gram_length", 1);
  int64_t skips = weft_onnx_integer(call, "max_skip_count", 0);
  WEFT_REQUIRE(
      pool && starts && starts->n_ints && starts->n_ints <= LONGEST_GRAM && skips >= 0 && skips <= LONGEST_SKIP,
      WEFT_ERROR_UNSUPPORTED, "it needs a pool of integers, with grams of at most %d that skip at most %d",
      LONGEST_GRAM, LONGEST_SKIP);
  weft_value_t items = weft_onnx_unsqueeze(call, weft_onnx_cast(call, weft_onnx_input(call, 0), WEFT_I64), -1);
  weft_value_t counts[LONGEST_GRAM];
  for (int64_t length = 1; length <= (int64_t)starts->n_ints; length++) {
    int64_t start = starts->ints[length - 1];
    int64_t end = length < (int64_t)starts->n_ints ? starts->ints[length] : (int64_t)pool->n_ints;
    WEFT_REQUIRE(start >= 0 && start <= end && end <= (int64_t)pool->n_ints && (end - start) % length == 0,
                 WEFT_ERROR_FORMAT, "its ngram_counts do not divide the pool into grams of %" PRId64, length);
    weft_tensor_t grams = {WEFT_TYPE(WEFT_I64, (end - start) / length, length),
                           start < end ? pool->ints + start : NULL};
    *out_grams += (size_t)grams.type.dims[0];
    weft_value_t sought = length >= shortest && length <= longest ? items : weft_onnx_slice(call, items, -2, 0, 0);
    counts[length - 1] = count_grams(call, sought, weft_graph_literal(call->graph, &grams), length, skips);
  }
  *out_counts = weft_onnx_apply_with(call, "concat", "axis", -1, counts, starts->n_ints);
  return WEFT_OK;
}

static weft_status_t tf_idf_vectorizer(weft_onnx_call_t *call) {
  enum { TF, IDF, TFIDF };
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  int mode = TF;
  WEFT_TRY(weft_onnx_choice(call, "mode", (const char *const[]){"TF", "IDF", "TFIDF", NULL}, &mode));
  weft_value_t counts = WEFT_NONE;
  size_t grams = 0;
  WEFT_TRY(count_pool(call, &counts, &grams));
  const weft_onnx_attribute_t *places = weft_onnx_attribute(call, "ngram_indexes", WEFT_ONNX_KIND(INTS));
  const weft_onnx_attribute_t *weights = weft_onnx_attribute(call, "weights", WEFT_ONNX_KIND(FLOATS));
  WEFT_REQUIRE(places && places->n_ints == grams, WEFT_ERROR_FORMAT, "it needs an index for each of its %zu grams",
               grams);
  int64_t size = 0;
  for (size_t i = 0; i < grams; i++) {
    WEFT_REQUIRE(places->ints[i] >= 0 && places->ints[i] < MOST_COUNTERS, WEFT_ERROR_FORMAT,
                 "its index %" PRId64 " is not from 0 to below %d", places->ints[i], MOST_COUNTERS);
    size = WEFT_MAX(size, places->ints[i] + 1);
  }
  counts = WEFT_ONNX_APPLY(call, "transpose", WEFT_ONNX_APPLY(call, "squeeze", counts, WEFT_ONNX_LIST(call, -2)));
  weft_value_t shape = WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, WEFT_ONNX_LIST(call, size),
                                            WEFT_ONNX_APPLY_WITH(call, "shape", "start", 1, counts));
  weft_value_t operands[] = {WEFT_ONNX_APPLY(call, "constant_of_shape", shape, weft_scalar(call->graph, WEFT_F32, 0)),
                             weft_onnx_unsqueeze(call, weft_integers(call->graph, places->ints, grams), 1), counts};
  weft_attribute_t adds = {.name = "reduction", .kind = WEFT_ATTRIBUTE_STRING, .as.string = "add"};
  weft_value_t y = WEFT_ONNX_APPLY(call, "transpose", weft_onnx_apply(call, "scatter_nd", &adds, operands, 3));
  if (mode == IDF) y = weft_onnx_with_number(call, "min", y, 1);
  if (mode != TF && weights && weights->n_floats) y = WEFT_ONNX_APPLY(call, "mul", y, weft_onnx_floats(call, weights));
  call->outputs[0] = y;
  return WEFT_OK;
}

const weft_onnx_operator_t weft_onnx_rare_tensor_operators[] = {
    {"BitCast", .translate = bit_cast},
    {"CenterCropPad", .translate = center_crop_pad},
    {"Col2Im", .op = "columns_to_image", .passed = "strides pads dilations"},
    {"Det", .op = "determinant"},
    {"ReverseSequence", .translate = reverse_sequence},
    {"TensorScatter", .translate = tensor_scatter},
    {"TfIdfVectorizer", .translate = tf_idf_vectorizer},
    {0},
};
