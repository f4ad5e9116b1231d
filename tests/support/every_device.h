// Tests that hold on every back end.
#pragma once

#include "tests/support/device.h"
#include "tests/support/running.h"

// Its body gets `device`. The CPU and the reference run as `suite`, and CUDA as `gpu_suite`.
#define EVERY_DEVICE_TEST(suite, name)                             \
  static void suite##_##name##_on(weft_device_t device);           \
  TEST(suite, name) {                                              \
    suite##_##name##_on(WEFT_DEVICE_REFERENCE);                    \
    suite##_##name##_on(WEFT_DEVICE_CPU);                          \
  }                                                                \
  TEST(gpu_##suite, name) {                                        \
    if (test_gpu_present()) suite##_##name##_on(WEFT_DEVICE_CUDA); \
  }                                                                \
  static void suite##_##name##_on(weft_device_t device)

// An element of an output, or NaN if there is none.
static inline double test_output_element(weft_session_t *session, size_t index, int64_t at) {
  weft_tensor_t output;
  return EXPECT_OK(weft_session_output(session, index, &output)) ? weft_tensor_get(&output, at) : NAN;
}
