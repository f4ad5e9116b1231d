// Running graphs in tests, and comparing what they give. Each call records its own failures.
#pragma once

#include "tests/support/graphs.h"

// Options for the CPU unless a device is named: TEST_OPTIONS(.max_lanes = 2).
#define TEST_OPTIONS(...) (&(weft_engine_options_t){.struct_size = sizeof(weft_engine_options_t), __VA_ARGS__})
#define TEST_DEFAULTS TEST_OPTIONS(.precision = WEFT_PRECISION_MODEL)
#define TEST_FP16 TEST_OPTIONS(.precision = WEFT_PRECISION_FP16)
#define TEST_UNOPTIMIZED TEST_OPTIONS(.unoptimized = 1)

// What rounding may cost a small graph: see test_tensors_agree().
#define TEST_F32_ERROR 1e-5
#define TEST_F16_ERROR 1e-2

// The values of WEFT_CPU_INSTRUCTIONS.
extern const char *const test_instruction_sets[3];

// A session on an engine of its own. NULL on failure.
weft_session_t *test_session(const weft_graph_t *graph, const weft_engine_options_t *options);

// Gives every input seeded random contents, with `size` for each open dimension.
weft_status_t test_feed(weft_session_t *session, const weft_graph_t *graph, int64_t size);

// A new session that has been fed and has run. NULL on failure.
weft_session_t *test_run(const weft_graph_t *graph, const weft_engine_options_t *options, int64_t size);

// The types are equal, and the root-mean-square error is within `tolerance` of that of `want`, or of 1 if that is
// larger. Elements that are not finite must be the same.
bool test_tensors_agree(const weft_tensor_t *got, const weft_tensor_t *want, double tolerance);
bool test_outputs_agree(weft_session_t *got, weft_session_t *want, double tolerance);

// What rounding may cost a small float32 graph under a precision.
double test_tolerance(weft_precision_t precision);

// The graph gives what it does unoptimised on the CPU, to the rounding of the options' precision.
bool test_agrees_with_unoptimized(const weft_graph_t *graph, const weft_engine_options_t *options);

// A plan with 2 for each open dimension. NULL on failure.
weft_plan_t *test_plan(const weft_graph_t *graph, const weft_engine_options_t *options);

// The ops of a plan's steps, as "product norm chain".
typedef struct test_steps {
  char text[1024];
} test_steps_t;

test_steps_t test_steps(const weft_plan_t *plan);

// The graph compiles to these steps in one lane, and agrees with its unoptimised form. Destroys the graph.
#define EXPECT_STEPS(graph, options, steps) test_expect_steps(graph, options, steps, __FILE__, __LINE__)

void test_expect_steps(weft_graph_t *graph, const weft_engine_options_t *options, const char *steps, const char *file,
                       int line);
