// The vectorised functions and conversions beside the reference's, element by element and over every magnitude.
#include <stdlib.h>

#include "tests/support/running.h"

enum { COUNT = 1 << 16 };

// Each error is relative, but below `smallest` nothing is asked. Destroys the graph.
static void expect_close(weft_graph_t *graph, const char *what, const weft_tensor_t *x, double within,
                         double smallest) {
  weft_session_t *oracle = test_session(graph, TEST_DEFAULTS);
  weft_tensor_t want;
  ASSERT_OK(weft_session_set_input(oracle, "x0", x) || weft_session_run(oracle) ||
            weft_session_output(oracle, 0, &want));
  for (size_t set = 0; set < WEFT_COUNT(test_instruction_sets); set++) {
    setenv("WEFT_CPU_INSTRUCTIONS", test_instruction_sets[set], true);
    weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU));
    weft_tensor_t got;
    bool is_close = EXPECT_OK(weft_session_set_input(session, "x0", x) || weft_session_run(session) ||
                              weft_session_output(session, 0, &got));
    for (int64_t i = 0; is_close && i < COUNT; i++) {
      double a = weft_tensor_get(&got, i);
      double b = weft_tensor_get(&want, i);
      is_close = EXPECT_THAT(
          isfinite(b) ? fabs(a - b) <= within * fabs(b) + smallest : a == b || (isnan(a) && isnan(b)),
          "%s(%.9g) with %s is %.9g, not %.9g", what, weft_tensor_get(x, i), test_instruction_sets[set], a, b);
    }
    weft_session_destroy(session);
  }
  unsetenv("WEFT_CPU_INSTRUCTIONS");
  weft_session_destroy(oracle);
  weft_graph_destroy(graph);
}

// Every sign and exponent, with both infinities and some NaN. One in three is halfway between two 16-bit floats.
static weft_tensor_t every_magnitude(void) {
  static uint32_t bits[COUNT];
  for (uint32_t i = 0; i < COUNT; i++)
    bits[i] = i << 16 | (i % 128 == 0 ? 0 : i % 3 ? i * 40503 % COUNT : 0x1000U << i % 4);
  return (weft_tensor_t){F32(COUNT), bits};
}

TEST(cpu_functions, are_right_to_a_millionth) {
  static const char *const ops[] = {"exp", "log", "tanh", "erf", "sigmoid", "softplus", "sqrt", "sin", "cos"};
  weft_tensor_t x = every_magnitude();
  for (size_t i = 0; i < WEFT_COUNT(ops); i++) {
    weft_graph_t *graph = test_graph();
    test_output(graph, TEST_NODE(graph, ops[i], NULL, test_input(graph, x.type)));
    expect_close(graph, ops[i], &x, 1e-6, 0x1p-126);
  }
}

static void expect_exact_cast(const weft_tensor_t *x, weft_dtype_t to) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_cast(graph, test_input(graph, x->type), to));
  expect_close(graph, "cast", x, 0, 0);
}

TEST(cpu_functions, convert_16_bit_floats_exactly) {
  static const weft_dtype_t halves[] = {WEFT_F16, WEFT_BF16};
  static uint16_t bits[COUNT];
  for (uint32_t i = 0; i < COUNT; i++) bits[i] = (uint16_t)i;
  weft_tensor_t wide = every_magnitude();
  for (size_t i = 0; i < WEFT_COUNT(halves); i++) {
    expect_exact_cast(&(weft_tensor_t){WEFT_TYPE(halves[i], COUNT), bits}, WEFT_F32);
    expect_exact_cast(&wide, halves[i]);
  }
}
