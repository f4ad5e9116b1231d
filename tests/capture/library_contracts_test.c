// What weft does about the limits of cuBLASLt and cuDNN, which the simulator keeps too.
#include <stdlib.h>

#include "tests/capture/candidates.h"
#include "tests/capture/native.h"
#include "tests/ops/formula.h"

#define WITH_LIBRARIES(...) TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .kernels = WEFT_KERNELS_LIBRARY, __VA_ARGS__)

static void with_setting(const char *name, const char *value, void (*body)(void)) {
  if (!test_gpu_is_simulated()) SKIP("no simulated GPU");
  const char *set = getenv(name);
  char *before = set ? strdup(set) : NULL;
  setenv(name, value, 1);
  body();
  EXPECT_EQ(before ? setenv(name, before, 1) : unsetenv(name), 0);
  free(before);
}

// The graph gives what the reference does, and some steps are products or convolutions, all with this lowering.
static void expect_lowering(const weft_graph_t *graph, const weft_engine_options_t *options, double tolerance,
                            const char *name) {
  weft_session_t *want = test_run(graph, TEST_UNOPTIMIZED, 2);
  weft_session_t *session = test_run(graph, options, 2);
  if (test_outputs_agree(session, want, tolerance)) {
    const weft_plan_t *plan = weft_session_plan(session);
    size_t count = 0;
    for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
      if (step->node->op->traits & WEFT_OP_TENSOR_CORE)
        count += EXPECT_CONTAINS(weft_lowering_name(step->lowering), name);
    }
    EXPECT(count > 0);
  }
  weft_session_destroy(session);
  weft_session_destroy(want);
}

static void expect_formula(const weft_context_t *context, const char *formula, double tolerance, const char *name) {
  formula_graph_t formulas = {0};
  ASSERT_OK(weft_graph_create(context, &formulas.graph));
  formula_add(&formulas, formula, WEFT_DTYPE_UNKNOWN, "subject");
  expect_lowering(formulas.graph, WITH_LIBRARIES(), tolerance, name);
  weft_graph_destroy(formulas.graph);
}

static void expect_epilogues_apart(void) {
  expect_formula(NULL, "product(f32[9,8], f32[8,12], f32[12], f32[9,12], activation=relu)", TEST_F32_ERROR,
                 "cublaslt then epilogue");
  expect_formula(NULL, "product(f16[2,9,7], weight f16[7,12], weight f16[12])", TEST_F16_ERROR,
                 "cublaslt then epilogue");
  expect_formula(NULL, "conv(f32[1,3,5,5], f32[8,3,3,3], f32[8], f32[1,8,3,3], activation=relu)", TEST_F32_ERROR,
                 "cudnn then epilogue");
}

TEST(simulator_libraries, a_refused_epilogue_follows_the_bare_call) {
  with_setting("WEFT_SIMULATED_REFUSE", "fused", expect_epilogues_apart);
}

static void count_notices(void *count, weft_log_level_t level, const char *message) {
  *(int *)count += level == WEFT_LOG_NOTICE && strstr(message, "bf16") && strstr(message, "float32");
}

static void expect_bf16_in_float32(void) {
  int notices = 0;
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  options.log = count_notices;
  options.user = &notices;
  weft_context_t *context;
  ASSERT_OK(weft_context_create(&options, &context));
  double tolerance = test_tolerance(WEFT_PRECISION_BF16);
  expect_formula(context, "linear(linear(bf16[9,8], weight bf16[16,8], weight bf16[16]), weight bf16[8,16])", tolerance,
                 "cublaslt");
  EXPECT_EQ(notices, 1);
  expect_formula(context, "conv(bf16[1,8,5,5], weight bf16[8,8,3,3], weight bf16[8])", tolerance, "cudnn");
  expect_formula(context, "attention(bf16[1,2,9,16], bf16[1,2,9,16], bf16[1,2,9,16], bf16[9])", tolerance, "cublaslt");
  EXPECT_EQ(notices, 3);

  // Nothing is narrowed, so the results are float32's.
  weft_graph_t *graph;
  if (EXPECT_OK(weft_graph_create(context, &graph))) {
    test_output(graph, test_linear(graph, test_linear(graph, test_input(graph, F32(9, 8)), 16), 8));
    expect_lowering(graph, WITH_LIBRARIES(.precision = WEFT_PRECISION_BF16), TEST_F32_ERROR, "cublaslt");
    EXPECT_EQ(notices, 4);
    expect_lowering(graph, WITH_LIBRARIES(.precision = WEFT_PRECISION_FP16), TEST_F16_ERROR, "cublaslt");
    EXPECT_EQ(notices, 4);
  }
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}

TEST(simulator_libraries, sm_75_multiplies_bf16_in_float32_and_says_so) {
  with_setting("WEFT_SIMULATED_SM", "75", expect_bf16_in_float32);
}

enum { ROWS = 16, WIDTH = 8 };

// relu(x w), where the columns of w alternate in sign if `mixes`.
static weft_value_t layer(weft_graph_t *graph, weft_value_t x, float size, bool mixes) {
  float weights[WIDTH][WIDTH];
  for (int i = 0; i < WIDTH * WIDTH; i++) weights[i / WIDTH][i % WIDTH] = mixes && i / WIDTH % 2 ? -size : size;
  weft_value_t weight = weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(WIDTH, WIDTH), weights});
  return weft_relu(graph, weft_matmul(graph, x, weight));
}

static bool overflows(weft_engine_t *engine, const void *input) {
  weft_session_t *session = NULL;
  bool does = EXPECT_OK(weft_session_create(engine, &session)) &&
              EXPECT_OK(weft_session_set_input(session, "x0", input)) &&
              EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_OVERFLOW, "overflows fp16");
  weft_session_destroy(session);
  return does;
}

// The first layer gives infinities, whose sums in the second are all NaN. A ReLU that made those 0 would hide them.
TEST(gpu_libraries, a_fused_relu_hides_no_overflow) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  weft_value_t x = layer(graph, test_input(graph, F32(ROWS, WIDTH)), 1024, false);
  test_output(graph, layer(graph, layer(graph, x, 1, true), 1, false));
  float elements[ROWS * WIDTH];
  for (size_t i = 0; i < WEFT_COUNT(elements); i++) elements[i] = 16;
  const weft_tensor_t input = {F32(ROWS, WIDTH), elements};
  weft_engine_t *engine;
  if (EXPECT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .precision = WEFT_PRECISION_FP16),
                                   &engine)))
    candidates_run_rounds(engine, overflows, &input);
  weft_engine_destroy(engine);

  // The layers are alike in all else, so the tuner must not give the second the choice that it made for the first.
  if (EXPECT_OK(weft_engine_create(graph, WITH_LIBRARIES(.precision = WEFT_PRECISION_FP16), &engine)))
    overflows(engine, &input);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}
