// Measuring how far a tensor is from its reference, and saying so.
#pragma once

#include "runtime/base/error.h"
#include "weft/audit.h"

// An element's error is its difference, less `noise`, over its reference's size plus the typical one. That is the root
// mean square of the reference, but at most `most_typical`.
typedef struct weft_yardstick {
  double noise, most_typical;
  double overflow;  // A reference that is larger in size matches the infinity of its sign.
} weft_yardstick_t;

// The root mean square of the finite elements.
double weft_typical_size(const weft_tensor_t *tensor);

// For the result of `op`, which may be NULL, with no noise and no overflow.
struct weft_op_def;
weft_yardstick_t weft_yardstick_of(const struct weft_op_def *op);

// Fills the finding's difference, and its text with `subject` and the element that is furthest off.
void weft_measure(const weft_tensor_t *got, const weft_tensor_t *reference, const weft_yardstick_t *yardstick,
                  const char *subject, weft_finding_t *finding);

WEFT_PRINTF(2) void weft_finding_append(weft_finding_t *finding, const char *format, ...);

// Copies a report over a caller's size-prefixed one, as far as both go.
void weft_write_report(const void *report, size_t size, void *out_report);
