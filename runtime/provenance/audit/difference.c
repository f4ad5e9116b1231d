// Measuring how far a tensor is from its reference. Sums are long doubles, which hold the square of any double.
#include "runtime/provenance/audit/difference.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/ir/graph/op.h"
#include "runtime/ir/tensor/type.h"

#include "runtime/ir/tensor/number.h"

double weft_typical_size(const weft_tensor_t *tensor) {
  long double squares = 0;
  int64_t count = weft_type_count(&tensor->type);
  for (int64_t i = 0; i < count; i++) {
    double element = weft_tensor_get(tensor, i);
    if (isfinite(element)) squares += (long double)element * element;
  }
  return count ? (double)sqrtl(squares / count) : 0;
}

// Where elements do not mix, a huge one, as in a mask, is no excuse for an error in another.
weft_yardstick_t weft_yardstick_of(const weft_op_def_t *op) {
  bool keeps_apart = op && (op->traits & (WEFT_OP_ELEMENTWISE | WEFT_OP_MOVES));
  return (weft_yardstick_t){.most_typical = keeps_apart ? 1 : INFINITY, .overflow = INFINITY};
}

static double gap_between(double got, double reference, double overflow) {
  if (got == reference || (isnan(got) && isnan(reference))) return 0;
  if (isinf(got) && fabs(reference) > overflow && (got > 0) == (reference > 0)) return 0;
  return isfinite(got) && isfinite(reference) ? fabs(got - reference) : INFINITY;
}

// Gives the index of the element with the largest error.
static int64_t measure_elements(const weft_tensor_t *got, const weft_tensor_t *reference,
                                const weft_yardstick_t *yardstick, weft_difference_t *difference) {
  int64_t count = weft_type_count(&got->type), worst = 0;
  double typical = weft_typical_size(reference);
  long double squares = 0;
  for (int64_t i = 0; i < count; i++) {
    if (weft_elements_equal(got, reference, i)) continue;
    double wanted = weft_tensor_get(reference, i);
    double gap = gap_between(weft_tensor_get(got, i), wanted, yardstick->overflow);
    double error = INFINITY;
    if (weft_dtype_is_float(got->type.dtype) && isfinite(gap)) {
      long double scale = (long double)fabs(wanted) + fmin(typical, yardstick->most_typical);
      error = gap > yardstick->noise ? (double)((gap - yardstick->noise) / scale) : 0;
    }
    squares += (long double)gap * gap;
    difference->largest = fmax(difference->largest, gap);
    if (error > difference->error) worst = i;
    difference->error = fmax(difference->error, error);
  }
  if (squares > 0) difference->relative = (double)(sqrtl(squares / count) / typical);
  return worst;
}

void weft_measure(const weft_tensor_t *got, const weft_tensor_t *reference, const weft_yardstick_t *yardstick,
                  const char *subject, weft_finding_t *finding) {
  weft_difference_t *difference = &finding->difference;
  if (!weft_types_equal(&got->type, &reference->type)) {
    *difference = (weft_difference_t){INFINITY, INFINITY, INFINITY};
    weft_finding_append(finding, "%s is %s, not %s", subject, WEFT_SHOW(NULL, &got->type),
                        WEFT_SHOW(NULL, &reference->type));
    return;
  }
  *difference = (weft_difference_t){0};
  int64_t worst = measure_elements(got, reference, yardstick, difference);
  if (!weft_type_count(&got->type)) return;
  weft_finding_append(finding, "%s: element %lld is %.9g, not %.9g (error %.3g, relative %.3g, largest %.3g)", subject,
                      (long long)worst, weft_tensor_get(got, worst), weft_tensor_get(reference, worst),
                      difference->error, difference->relative, difference->largest);
}

weft_status_t weft_tensor_compare(const weft_tensor_t *tensor, const weft_tensor_t *reference, const char *subject,
                                  weft_finding_t *out_finding) {
  WEFT_REQUIRE(tensor && reference && subject && out_finding, WEFT_ERROR_ARGUMENT, "an argument is NULL");
  *out_finding = (weft_finding_t){0};
  WEFT_REQUIRE(weft_tensor_check(tensor) == WEFT_OK && weft_tensor_check(reference) == WEFT_OK, WEFT_ERROR_ARGUMENT,
               "%s: a tensor has no data, or a type that is not fully known", subject);
  weft_yardstick_t yardstick = weft_yardstick_of(NULL);
  weft_measure(tensor, reference, &yardstick, subject, out_finding);
  return WEFT_OK;
}

void weft_finding_append(weft_finding_t *finding, const char *format, ...) {
  size_t length = strlen(finding->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(finding->text + length, sizeof finding->text - length, format, arguments);
  va_end(arguments);
}

void weft_write_report(const void *report, size_t size, void *out_report) {
  uint32_t room;
  memcpy(&room, out_report, sizeof room);
  memcpy(out_report, report, WEFT_MIN(size, room));
  memcpy(out_report, &room, sizeof room);
}
