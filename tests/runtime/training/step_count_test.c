// How many steps a GPU takes to update parameters and to go back through convolutions, and that they compute the same.
#include <stdlib.h>

#include "tests/support/every_device.h"

enum { BATCH = 2 };

static size_t count_steps(const weft_plan_t *plan, const char *op) {
  size_t count = 0;
  for (size_t i = 0; plan && i < weft_plan_info(plan)->step_count; i++)
    count += !op || strcmp(weft_plan_step(plan, i)->op, op) == 0;
  return count;
}

static weft_graph_t *perceptron(int layers) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(BATCH, 37));
  for (int i = 1; i < layers; i++) x = weft_add(graph, weft_relu(graph, test_linear(graph, x, 37)), x);
  test_output(graph, test_linear(graph, x, 3));
  return graph;
}

static weft_value_t convolve(weft_graph_t *graph, weft_value_t x, int64_t filters, int64_t groups, int64_t stride) {
  weft_value_t w = test_weight(graph, F32(filters, weft_value_type(graph, x).dims[1] / groups, 3, 3));
  int64_t strides[] = {stride, stride};
  int64_t pads[] = {1, 1, 1, 1};
  return TEST_NODE(
      graph, "conv",
      WEFT_ATTRIBUTES(WEFT_INT("group", groups), WEFT_INTS("strides", strides, 2), WEFT_INTS("pads", pads, 4)), x, w);
}

// A dense, a depthwise and a grouped convolution.
static weft_graph_t *convolutions(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = convolve(graph, test_input(graph, F32(BATCH, 3, 8, 7)), 8, 1, 1);
  x = convolve(graph, weft_tanh(graph, convolve(graph, weft_tanh(graph, x), 8, 8, 2)), 4, 2, 2);
  test_output(graph, weft_reshape(graph, x, INTEGERS(BATCH, -1)));
  return graph;
}

static weft_training_options_t options_for(weft_optimizer_t optimizer) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.optimizer = optimizer;
  options.learning_rate = 1e-3;
  options.epsilon = 1e-3;  // Otherwise Adam would magnify the rounding of a gradient that is nearly zero.
  return options;
}

static weft_training_options_t every_option(weft_optimizer_t optimizer) {
  weft_training_options_t options = options_for(optimizer);
  options.momentum = optimizer == WEFT_OPTIMIZER_SGD ? 0.9 : 0;
  options.weight_decay = 0.1;
  options.max_gradient_norm = 0.5;
  options.accumulation_steps = 2;
  return options;
}

// Destroys the model.
static weft_plan_t *plan_of(weft_graph_t *model, weft_training_options_t options, const weft_engine_options_t *engine) {
  weft_trainer_t *trainer = NULL;
  weft_plan_t *plan = NULL;
  if (EXPECT_OK(weft_trainer_create(model, &options, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &trainer)))
    plan = test_plan(weft_trainer_graph(trainer), engine);
  weft_trainer_destroy(trainer);
  weft_graph_destroy(model);
  return plan;
}

// The reference plans as a GPU does. What an optimiser adds to plain SGD is all within that one step.
TEST(training_steps, one_updates_every_parameter) {
  if (!WEFT_HAS_CUDA) SKIP("only a GPU's plan has bundles");
  for (weft_optimizer_t optimizer = WEFT_OPTIMIZER_SGD; optimizer <= WEFT_OPTIMIZER_ADAMW; optimizer++) {
    weft_plan_t *plan = plan_of(perceptron(3), options_for(optimizer), TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
    EXPECT_EQ(count_steps(plan, "bundle"), 1);
    EXPECT_THAT(count_steps(plan, NULL) <= 29, "%s", test_steps(plan).text);
    weft_plan_destroy(plan);
  }
}

// The matrices' gradients are narrow, and those of the biases are not.
TEST(training_steps, two_update_every_parameter_under_fp16) {
  if (!WEFT_HAS_CUDA) SKIP("only a GPU's plan has bundles");
  weft_plan_t *plan = plan_of(perceptron(3), options_for(WEFT_OPTIMIZER_ADAMW),
                              TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE, .precision = WEFT_PRECISION_FP16));
  EXPECT_EQ(count_steps(plan, "bundle"), 2);
  EXPECT_EQ(count_steps(plan, "where"), 0);
  weft_plan_destroy(plan);
}

// Clipping needs the accumulated gradients sooner, so storing those is a formula of its own.
TEST(training_steps, clipping_and_accumulation_leave_the_update_whole) {
  if (!WEFT_HAS_CUDA) SKIP("only a GPU's plan has bundles");
  weft_plan_t *plan =
      plan_of(perceptron(3), every_option(WEFT_OPTIMIZER_ADAMW), TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
  EXPECT_EQ(count_steps(plan, "bundle"), 2);
  EXPECT_EQ(count_steps(plan, "where") + count_steps(plan, "copy"), 0);
  weft_plan_destroy(plan);
}

TEST(training_steps, each_gradient_of_a_convolution_is_one) {
  if (!WEFT_HAS_CUDA) SKIP("only a GPU's plan keeps them whole");
  weft_plan_t *plan =
      plan_of(convolutions(), options_for(WEFT_OPTIMIZER_ADAMW), TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
  EXPECT_EQ(count_steps(plan, "conv"), 3);
  EXPECT_EQ(count_steps(plan, "conv_transpose"), 2);
  EXPECT_EQ(count_steps(plan, "conv_weight_gradient"), 3);
  EXPECT_EQ(count_steps(plan, "bundle"), 1);
  EXPECT_THAT(count_steps(plan, NULL) <= 29, "%s", test_steps(plan).text);
  weft_plan_destroy(plan);
}

// The CPU has neither bundles nor backward convolutions, so it computes all of this in other steps.
static void expect_as_on_cpu(weft_graph_t *model, weft_training_options_t options, weft_device_t device) {
  weft_trainer_t *trainers[2] = {0};
  weft_tensor_t x = test_random_tensor(weft_value_type(model, weft_graph_input_at(model, 0)), 1, 1);
  weft_input_t inputs[] = {{"x0", x}, {WEFT_TARGET, {WEFT_TYPE(WEFT_I64, BATCH), (int64_t[]){0, 2}}}};
  bool ran = true;
  for (int i = 0; ran && i < 2; i++) {
    ran = EXPECT_OK(
        weft_trainer_create(model, &options, TEST_OPTIONS(.device = i ? device : WEFT_DEVICE_CPU), &trainers[i]));
    for (int step = 0; ran && step < 4; step++)
      ran = EXPECT_OK(weft_session_infer(weft_trainer_session(trainers[i]), inputs, WEFT_COUNT(inputs)));
  }
  const weft_graph_t *graph = weft_trainer_graph(trainers[0]);
  for (weft_value_t id = 1; ran && id <= weft_graph_value_count(graph); id++) {
    if (weft_value_kind(graph, id) != WEFT_VALUE_STATE) continue;
    const char *name = weft_value_name(graph, id);
    weft_tensor_t states[2];
    for (int i = 0; i < 2; i++)
      ran &= EXPECT_OK(weft_session_state(weft_trainer_session(trainers[i]), name, &states[i]));
    EXPECT_THAT(ran && test_tensors_agree(&states[1], &states[0], TEST_F32_ERROR), "%s differs", name);
  }
  for (int i = 0; i < 2; i++) weft_trainer_destroy(trainers[i]);
  free(x.data);
  weft_graph_destroy(model);
}

EVERY_DEVICE_TEST(training_steps, leave_the_states_that_the_cpu_does) {
  if (device == WEFT_DEVICE_CPU) return;
  expect_as_on_cpu(perceptron(2), options_for(WEFT_OPTIMIZER_SGD), device);
  expect_as_on_cpu(perceptron(2), every_option(WEFT_OPTIMIZER_SGD), device);
  expect_as_on_cpu(perceptron(2), every_option(WEFT_OPTIMIZER_ADAM), device);
  expect_as_on_cpu(convolutions(), options_for(WEFT_OPTIMIZER_ADAMW), device);
}
