// Compiles each row's expression for floats.
#include "ops/elementwise/float_rows_simd.h"

#include "ops/elementwise/row.h"
#include "ops/elementwise/slope_rows.h"
#include "runtime/cpu/functions.h"

// Those that models use much are weft's own, and the rest the C library's.
#define exp(...) weft_expf(__VA_ARGS__)
#define expm1(...) weft_expm1f(__VA_ARGS__)
#define log(...) weft_logf(__VA_ARGS__)
#define log1p(...) weft_log1pf(__VA_ARGS__)
#define tanh(...) weft_tanhf(__VA_ARGS__)
#define erf(...) weft_erff(__VA_ARGS__)
#define fabs(...) fabsf(__VA_ARGS__)
#define sqrt(...) sqrtf(__VA_ARGS__)
#define floor(...) floorf(__VA_ARGS__)
#define ceil(...) ceilf(__VA_ARGS__)
#define rint(...) rintf(__VA_ARGS__)
#define trunc(...) truncf(__VA_ARGS__)
#define fmod(...) fmodf(__VA_ARGS__)
#define pow(...) powf(__VA_ARGS__)
#define sin(...) sinf(__VA_ARGS__)
#define cos(...) cosf(__VA_ARGS__)
#define tan(...) tanf(__VA_ARGS__)
#define asin(...) asinf(__VA_ARGS__)
#define acos(...) acosf(__VA_ARGS__)
#define atan(...) atanf(__VA_ARGS__)
#define sinh(...) sinhf(__VA_ARGS__)
#define cosh(...) coshf(__VA_ARGS__)
#define asinh(...) asinhf(__VA_ARGS__)
#define acosh(...) acoshf(__VA_ARGS__)
#define atanh(...) atanhf(__VA_ARGS__)

// A comparison in an expression counts as 0 or 1, and a loop that calls the C library stays scalar.
#pragma GCC diagnostic ignored "-Wconversion"
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define FLOAT_FUNCTION(name, arity, expression)                                                            \
  static void name(int64_t count, const float *as, const float *bs, const float *cs, float *out_results) { \
    typedef float T;                                                                                       \
    WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) {                                                   \
      __attribute__((unused)) const T a = as[i], b = (arity) > 1 ? bs[i] : 0, c = (arity) > 2 ? cs[i] : 0; \
      out_results[i] = (T)(expression);                                                                    \
    }                                                                                                      \
  }

// NOLINTBEGIN(bugprone-narrowing-conversions)
#define SPLIT_ROW(op, arity, signature, real, integer) FLOAT_FUNCTION(op##_floats, arity, real)
#include "ops/elementwise/rows_table.h"
#undef SPLIT_ROW

#define DEFINE(op, input, source, arity, expression) FLOAT_FUNCTION(op##_slope_##input, arity, expression)
SLOPES(DEFINE)
FLOAT_FUNCTION(times_slope, 2, TIMES_SLOPE)
// NOLINTEND(bugprone-narrowing-conversions)

// False, writing nothing, if some angle is too large, or is no number.
WEFT_INLINE bool quick_sines(int64_t count, const float *angles, float phase, float *out_results) {
  int are_small = 1;
#pragma omp simd reduction(& : are_small)
  for (int64_t i = 0; i < count; i++) are_small &= fabsf(angles[i]) <= WEFT_LARGEST_QUICK_ANGLE;
  if (!are_small) return false;
  WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) out_results[i] = weft_shifted_sinf(angles[i], phase);
  return true;
}

static void sines(int64_t count, const float *as, const float *bs, const float *cs, float *out_results) {
  if (!quick_sines(count, as, 0, out_results)) sin_floats(count, as, bs, cs, out_results);
}

static void cosines(int64_t count, const float *as, const float *bs, const float *cs, float *out_results) {
  if (!quick_sines(count, as, 0.5F, out_results)) cos_floats(count, as, bs, cs, out_results);
}

// The general loop may call the C library, and so is not vectorised.
static void powers(int64_t count, const float *as, const float *bs, const float *cs, float *out_results) {
  int are_squares = 1;
#pragma omp simd reduction(& : are_squares)
  for (int64_t i = 0; i < count; i++) are_squares &= bs[i] == 2;
  (are_squares ? mul_floats : pow_floats)(count, as, are_squares ? as : bs, cs, out_results);
}

// The first of a name counts.
static const struct entry {
  const char *name;
  weft_float_row_t *function;
} entries[] = {{"sin", sines},
               {"cos", cosines},
               {"pow", powers},
#define SPLIT_ROW(op, arity, signature, real, integer) {#op, (signature)&FLOATS ? op##_floats : NULL},
#include "ops/elementwise/rows_table.h"  // NOLINT(readability-duplicate-include)
#define LIST(op, input, source, arity, expression) {#op "_slope_" #input, op##_slope_##input},
               {"times_slope", times_slope},
               SLOPES(LIST)};

weft_float_row_t *weft_float_row(const weft_op_def_t *op) {
  for (const struct entry *entry = entries; entry < entries + WEFT_COUNT(entries); entry++) {
    if (strcmp(entry->name, op->name) == 0) return entry->function;
  }
  return NULL;
}
