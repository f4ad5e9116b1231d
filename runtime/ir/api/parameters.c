// Weights that are drawn from a seed.
#include "weft/parameters.h"

#include <math.h>

#include "runtime/base/random.h"
#include "runtime/ir/api/weights.h"
#include "runtime/ir/build/build.h"
#include "runtime/ir/tensor/number.h"

// An element is `center` plus `spread` times a number from [-1, 1), or from the standard normal distribution.
typedef struct distribution {
  double center, spread;
  bool is_normal;
} distribution_t;

static weft_status_t describe(weft_initializer_t initializer, const weft_type_t *type, distribution_t *out) {
  double fan_in = (double)weft_shape_product(type, type->rank > 1, type->rank);
  double fan_out = type->rank > 1 ? (double)(type->dims[0] * weft_shape_product(type, 2, type->rank)) : fan_in;
  double first = initializer.first;
  double second = initializer.second;
  switch (initializer.kind) {
    case WEFT_INITIALIZER_ZEROS: *out = (distribution_t){0}; return WEFT_OK;
    case WEFT_INITIALIZER_ONES: *out = (distribution_t){.center = 1}; return WEFT_OK;
    case WEFT_INITIALIZER_NORMAL:
      WEFT_REQUIRE(isfinite(first) && isfinite(second) && second >= 0, WEFT_ERROR_ARGUMENT,
                   "normal(%g, %g) needs a finite mean and a finite deviation of at least 0", first, second);
      *out = (distribution_t){first, second, true};
      break;
    case WEFT_INITIALIZER_UNIFORM:
      WEFT_REQUIRE(isfinite(first) && isfinite(second) && first <= second, WEFT_ERROR_ARGUMENT,
                   "uniform(%g, %g) needs finite bounds, the lower one first", first, second);
      *out = (distribution_t){first / 2 + second / 2, second / 2 - first / 2, false};
      break;
    case WEFT_INITIALIZER_XAVIER_UNIFORM: *out = (distribution_t){0, sqrt(6 / (fan_in + fan_out)), false}; break;
    case WEFT_INITIALIZER_XAVIER_NORMAL: *out = (distribution_t){0, sqrt(2 / (fan_in + fan_out)), true}; break;
    case WEFT_INITIALIZER_KAIMING_UNIFORM: *out = (distribution_t){0, sqrt(6 / fan_in), false}; break;
    case WEFT_INITIALIZER_KAIMING_NORMAL: *out = (distribution_t){0, sqrt(2 / fan_in), true}; break;
    default: return weft_fail(WEFT_ERROR_ARGUMENT, "there is no initialiser %d", (int)initializer.kind);
  }
  WEFT_REQUIRE(weft_dtype_class(type->dtype) == WEFT_CLASS_REAL, WEFT_ERROR_ARGUMENT,
               "a random initialiser needs a float type, not %s", WEFT_SHOW(NULL, type));
  return WEFT_OK;
}

// Marsaglia's polar method.
static double draw_normal(uint64_t *state) {
  for (;;) {
    double x = weft_random_signed(state);
    double y = weft_random_signed(state);
    double square = x * x + y * y;
    if (square > 0 && square < 1) return x * sqrt(-2 * log(square) / square);
  }
}

static void fill(const weft_type_t *type, distribution_t distribution, uint64_t state, void *data) {
  enum { RUN = 256 };
  weft_number_t numbers[RUN];
  int64_t total = weft_shape_product(type, 0, type->rank);
  for (int64_t at = 0; at < total; at += RUN) {
    int64_t count = WEFT_MIN(RUN, total - at);
    for (int64_t i = 0; i < count; i++) {
      double drawn = distribution.is_normal ? draw_normal(&state) : weft_random_signed(&state);
      numbers[i].real = distribution.center + distribution.spread * drawn;
    }
    weft_numbers_convert(WEFT_F64, type->dtype, count, numbers);
    weft_numbers_store(type->dtype, data, at, 1, count, numbers);
  }
}

static weft_status_t check_parameter(const char *name, const weft_type_t *type) {
  WEFT_REQUIRE(name, WEFT_ERROR_ARGUMENT, "the name is NULL");
  WEFT_TRY(weft_type_check(type));
  WEFT_REQUIRE(weft_type_is_static(type), WEFT_ERROR_ARGUMENT, "its element type and every dimension must be known");
  return WEFT_OK;
}

weft_value_t weft_graph_parameter(weft_graph_t *graph, const char *name, weft_type_t type,
                                  weft_initializer_t initializer, uint64_t seed) {
  if (!graph) return WEFT_INVALID;
  distribution_t distribution;
  weft_status_t status = check_parameter(name, &type);
  if (status == WEFT_OK) status = describe(initializer, &type, &distribution);
  if (status != WEFT_OK) {
    weft_set_error("parameter \"%s\": %s", name ? name : "", weft_last_error());
    return weft_graph_record(graph, status, NULL)->id;
  }
  weft_blob_t *blob = weft_blob_create(graph->pool.context, weft_type_bytes(&type));
  if (blob && initializer.kind != WEFT_INITIALIZER_ZEROS)
    fill(&type, distribution, weft_mix(seed) ^ weft_hash(name, strlen(name)), blob->data);
  weft_value_t id = weft_build_constant(graph, WEFT_VALUE_WEIGHT, &type, blob)->id;
  weft_value_set_name(graph, id, name);
  return id;
}

bool weft_value_is_unset(const weft_graph_t *graph, weft_value_t value) {
  const weft_ir_value_t *found = graph ? weft_graph_value(graph, value) : NULL;
  return found && found->is_unset;
}

weft_status_t weft_weight_draw(const weft_context_t *context, weft_ir_value_t *weight, uint64_t seed) {
  distribution_t distribution;
  WEFT_TRY(describe((weft_initializer_t){.kind = WEFT_INITIALIZER_XAVIER_UNIFORM}, &weight->type, &distribution));
  weft_blob_t *blob = weft_blob_create(context, weft_type_bytes(&weight->type));
  WEFT_CHECK_MEMORY(blob);
  const char *name = weight->name ? weight->name : "";
  fill(&weight->type, distribution, weft_mix(seed) ^ weft_hash(name, strlen(name)), blob->data);
  weft_blob_release(weight->blob);
  weight->blob = blob;
  return WEFT_OK;
}
