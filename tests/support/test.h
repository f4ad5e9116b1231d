// Tests are C. This shim registers them with GoogleTest, which runs, filters and reports them.
#pragma once

#include <math.h>
#include <string.h>

#include "weft/status.h"

WEFT_BEGIN_DECLS

// Registers `body(argument)` as the test suite.name. Call it before main, from a constructor.
void test_register(const char *suite, const char *name, const char *file, int line, void (*body)(const void *argument),
                   const void *argument);

// Marks the running test as failed unless `passed`, and returns `passed`.
__attribute__((format(printf, 4, 5))) bool test_check(bool passed, const char *file, int line, const char *format, ...);
void test_skip(const char *reason);
const char *test_suite(void);  // The running test's.

// A folder that is the running test's own, removed when it ends.
const char *test_directory(void);

WEFT_END_DECLS

#ifndef __cplusplus

#define TEST(suite, name)                                                    \
  static void suite##_##name(const void *argument);                          \
  __attribute__((constructor)) static void register_##suite##_##name(void) { \
    test_register(#suite, #name, __FILE__, __LINE__, suite##_##name, NULL);  \
  }                                                                          \
  static void suite##_##name(__attribute__((unused)) const void *argument)

// A test of what the compiler makes for CUDA. It needs no GPU, but skips in a build without that back end.
#define CUDA_PLAN_TEST(suite, name)                              \
  static void suite##_##name##_body(void);                       \
  TEST(suite, name) {                                            \
    if (!WEFT_HAS_CUDA) SKIP("this build has no CUDA back end"); \
    suite##_##name##_body();                                     \
  }                                                              \
  static void suite##_##name##_body(void)

// An EXPECT records a failure and yields whether it passed. An ASSERT also returns from a void function.
#define EXPECT_THAT(condition, ...) test_check(condition, __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) EXPECT_THAT(condition, "%s", #condition)
#define EXPECT_EQ(got, want) test_equal((long long)(got), (long long)(want), #got, __FILE__, __LINE__)
#define EXPECT_NEAR(got, want, within) test_near(got, want, within, #got, __FILE__, __LINE__)
#define EXPECT_STREQ(got, want) test_text(got, want, true, __FILE__, __LINE__)
#define EXPECT_CONTAINS(got, part) test_text(got, part, false, __FILE__, __LINE__)
#define EXPECT_OK(call) test_status(call, WEFT_OK, "", __FILE__, __LINE__)

// The call gives this status, and weft_last_error() holds `part`.
#define EXPECT_FAILS(call, status, part) test_status(call, status, part, __FILE__, __LINE__)

#define ASSERT(condition)                   \
  do {                                      \
    if (!(condition)) {                     \
      EXPECT_THAT(false, "%s", #condition); \
      return;                               \
    }                                       \
  } while (0)

#define ASSERT_OK(call)           \
  do {                            \
    if (!EXPECT_OK(call)) return; \
  } while (0)

#define SKIP(reason)   \
  do {                 \
    test_skip(reason); \
    return;            \
  } while (0)

static inline bool test_equal(long long got, long long want, const char *what, const char *file, int line) {
  return test_check(got == want, file, line, "%s is %lld, not %lld", what, got, want);
}

static inline bool test_near(double got, double want, double within, const char *what, const char *file, int line) {
  bool passed = got == want || fabs(got - want) <= within;
  return test_check(passed, file, line, "%s is %.9g, not within %g of %.9g", what, got, within, want);
}

static inline bool test_text(const char *got, const char *want, bool whole, const char *file, int line) {
  bool passed = got && (whole ? strcmp(got, want) == 0 : strstr(got, want) != NULL);
  return test_check(passed, file, line, "\"%s\" %s \"%s\"", got ? got : "(null)", whole ? "is not" : "lacks", want);
}

static inline bool test_status(weft_status_t got, weft_status_t want, const char *part, const char *file, int line) {
  const char *message = got == WEFT_OK ? "" : weft_last_error();
  return test_check(got == want && strstr(message, part) != NULL, file, line,
                    "status %d \"%s\", not status %d with \"%s\"", (int)got, message, (int)want, part);
}

#endif
