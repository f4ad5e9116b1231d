// Sessions and plans for tests, with the unoptimised graph as the oracle.
#include "tests/support/running.h"

#include <stdio.h>
#include <stdlib.h>

const char *const test_instruction_sets[] = {"baseline", "avx2", "avx512"};

weft_session_t *test_session(const weft_graph_t *graph, const weft_engine_options_t *options) {
  weft_engine_options_t chosen = *options;
  if (chosen.device == WEFT_DEVICE_AUTO) chosen.device = WEFT_DEVICE_REFERENCE;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  if (EXPECT_OK(weft_engine_create(graph, &chosen, &engine))) EXPECT_OK(weft_session_create(engine, &session));
  weft_engine_destroy(engine);
  return session;
}

static weft_type_t input_type(const weft_graph_t *graph, size_t index, int64_t size) {
  weft_type_t type = weft_value_type(graph, weft_graph_input_at(graph, index));
  for (int32_t i = 0; i < type.rank; i++) {
    if (type.dims[i] < 0) type.dims[i] = size;
  }
  return type;
}

weft_status_t test_feed(weft_session_t *session, const weft_graph_t *graph, int64_t size) {
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < weft_graph_input_count(graph); i++) {
    weft_tensor_t tensor = test_random_tensor(input_type(graph, i, size), 1, i);
    status = weft_session_set_input(session, weft_graph_input_name(graph, i), &tensor);
    free(tensor.data);
  }
  return status;
}

weft_session_t *test_run(const weft_graph_t *graph, const weft_engine_options_t *options, int64_t size) {
  weft_session_t *session = test_session(graph, options);
  if (session && EXPECT_OK(test_feed(session, graph, size)) && EXPECT_OK(weft_session_run(session))) return session;
  weft_session_destroy(session);
  return NULL;
}

bool test_tensors_agree(const weft_tensor_t *got, const weft_tensor_t *want, double tolerance) {
  if (!EXPECT_STREQ(weft_type_label(NULL, &got->type).text, weft_type_label(NULL, &want->type).text)) return false;
  int64_t count = weft_type_count(&want->type);
  double squared_error = 0;
  double squared_norm = 0;
  for (int64_t i = 0; i < count; i++) {
    double a = weft_tensor_get(got, i);
    double b = weft_tensor_get(want, i);
    if (isfinite(b)) squared_norm += b * b;
    if (a != b && !(isnan(a) && isnan(b))) squared_error += (a - b) * (a - b);
  }
  double error = sqrt(squared_error / fmax(squared_norm, (double)WEFT_MAX(count, 1)));
  return EXPECT_THAT(error <= tolerance, "the error is %g, over %g", error, tolerance);
}

bool test_outputs_agree(weft_session_t *got, weft_session_t *want, double tolerance) {
  const weft_plan_info_t *info = weft_plan_info(weft_session_plan(want));
  bool agree = EXPECT(got && info);
  for (size_t i = 0; info && agree && i < info->output_count; i++) {
    weft_tensor_t tensors[2];
    agree = EXPECT_OK(weft_session_output(got, i, &tensors[0])) &&
            EXPECT_OK(weft_session_output(want, i, &tensors[1])) &&
            EXPECT_THAT(test_tensors_agree(&tensors[0], &tensors[1], tolerance), "output %zu differs", i);
  }
  return agree;
}

double test_tolerance(weft_precision_t precision) {
  // bfloat16 has three bits fewer than float16.
  static const double tolerances[] = {[WEFT_PRECISION_MODEL] = TEST_F32_ERROR,
                                      [WEFT_PRECISION_TF32] = TEST_F16_ERROR,
                                      [WEFT_PRECISION_FP16] = TEST_F16_ERROR,
                                      [WEFT_PRECISION_BF16] = 8 * TEST_F16_ERROR};
  return tolerances[precision];
}

bool test_agrees_with_unoptimized(const weft_graph_t *graph, const weft_engine_options_t *options) {
  weft_session_t *want = test_run(graph, TEST_UNOPTIMIZED, 2);
  weft_session_t *got = test_run(graph, options, 2);
  bool agree = test_outputs_agree(got, want, test_tolerance(options->precision));
  weft_session_destroy(got);
  weft_session_destroy(want);
  return agree;
}

weft_plan_t *test_plan(const weft_graph_t *graph, const weft_engine_options_t *options) {
  size_t count = weft_graph_input_count(graph);
  weft_tensor_t *inputs = calloc(count + 1, sizeof *inputs);
  for (size_t i = 0; i < count; i++) inputs[i].type = input_type(graph, i, 2);
  weft_plan_t *plan = NULL;
  EXPECT_OK(weft_plan_create(graph, options, inputs, &plan));
  free(inputs);
  return plan;
}

test_steps_t test_steps(const weft_plan_t *plan) {
  test_steps_t steps = {""};
  const weft_step_info_t *step;
  for (size_t i = 0; (step = weft_plan_step(plan, i)); i++) {
    size_t length = strlen(steps.text);
    snprintf(steps.text + length, sizeof steps.text - length, "%s%s", i ? " " : "", step->op);
  }
  return steps;
}

void test_expect_steps(weft_graph_t *graph, const weft_engine_options_t *options, const char *steps, const char *file,
                       int line) {
  weft_engine_options_t in_order = *options;
  in_order.max_lanes = 1;
  weft_plan_t *plan = test_plan(graph, &in_order);
  test_text(test_steps(plan).text, steps, true, file, line);
  test_check(test_agrees_with_unoptimized(graph, options), file, line, "the results differ");
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}
