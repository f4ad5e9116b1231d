// Between Triton's errors, log and element types, and weft's. Within the back end, failures are weft's.
#pragma once

#include "triton_api.h"
#include "weft/weft.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define TRY(call)                                   \
  do {                                              \
    weft_status_t try_status_ = (call);             \
    if (try_status_ != WEFT_OK) return try_status_; \
  } while (0)

#define TRY_TRITON(call) TRY(status_of(call))

// Fails as a mistake in the request or the configuration.
#define REQUIRE(condition, ...)                              \
  do {                                                       \
    if (!(condition)) {                                      \
      weft_report_failure(WEFT_ERROR_ARGUMENT, __VA_ARGS__); \
      return WEFT_ERROR_ARGUMENT;                            \
    }                                                        \
  } while (0)

#define CHECK_MEMORY(pointer)                                       \
  do {                                                              \
    if (!(pointer)) {                                               \
      weft_report_failure(WEFT_ERROR_MEMORY, "out of host memory"); \
      return WEFT_ERROR_MEMORY;                                     \
    }                                                               \
  } while (0)

// Deletes the error, and makes its message weft's last.
weft_status_t status_of(triton_error_t *error);

// A new error with weft's last message, or NULL for WEFT_OK.
triton_error_t *error_of(weft_status_t status);

// For a failure that has no one to be told to. Deletes the error, and accepts NULL.
void warn_of(triton_error_t *error);

// A context's log sink.
void log_to_triton(void *user, weft_log_level_t level, const char *message);

// These give 0, or NULL, for a type that the other side lacks. The name is a configuration's, such as "TYPE_FP32".
weft_dtype_t dtype_from_triton(triton_dtype_t dtype);
triton_dtype_t dtype_to_triton(weft_dtype_t dtype);
const char *dtype_in_config(weft_dtype_t dtype);
