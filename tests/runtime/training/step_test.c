// What one training step does to the weights: nothing if it fails, and the same decay by every way in.
#include "tests/support/every_device.h"

enum { CLASSES = 3, ROWS = 2 };

typedef struct weights {
  float numbers[CLASSES];
} weights_t;

// Its scores are x0 times the weight.
static weft_trainer_t *open_trainer(weft_training_options_t options, const weft_engine_options_t *engine_options) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 1));
  weft_value_t w = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(1, CLASSES), (float[]){1, 2, 4}});
  test_output(graph, weft_matmul(graph, x, w));
  weft_trainer_t *trainer = NULL;
  EXPECT_OK(weft_trainer_create(graph, &options, engine_options, &trainer));
  weft_graph_destroy(graph);
  return trainer;
}

static weft_status_t step(weft_trainer_t *trainer, float x, int64_t target) {
  weft_input_t inputs[] = {{"x0", {F32(ROWS, 1), (float[]){x, x}}},
                           {WEFT_TARGET, {WEFT_TYPE(WEFT_I64, ROWS), (int64_t[]){0, target}}}};
  return weft_session_infer(weft_trainer_session(trainer), inputs, WEFT_COUNT(inputs));
}

static weights_t weights_of(weft_trainer_t *trainer) {
  weights_t weights = {0};
  weft_tensor_t state;
  if (EXPECT_OK(weft_session_state(weft_trainer_session(trainer), "w", &state)))
    memcpy(weights.numbers, state.data, sizeof weights);
  return weights;
}

static weft_training_options_t adamw(void) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.optimizer = WEFT_OPTIMIZER_ADAMW;
  options.learning_rate = 0.125;
  return options;
}

// The step after it shows that the moments and the count did not move either.
static void expect_no_trace(const weft_engine_options_t *options, float x, int64_t target, const char *cause) {
  weft_trainer_t *troubled = open_trainer(adamw(), options);
  weft_trainer_t *steady = open_trainer(adamw(), options);
  EXPECT_OK(step(troubled, 1, 1));
  EXPECT(step(troubled, x, target) != WEFT_OK);
  EXPECT_CONTAINS(weft_last_error(), cause);
  EXPECT_OK(step(troubled, 2, 2));
  EXPECT_OK(step(steady, 1, 1));
  EXPECT_OK(step(steady, 2, 2));
  for (int i = 0; i < CLASSES; i++) EXPECT_NEAR(weights_of(troubled).numbers[i], weights_of(steady).numbers[i], 0);
  uint64_t steps = 0;
  EXPECT_OK(weft_trainer_steps(troubled, &steps));
  EXPECT_EQ(steps, 2);
  weft_trainer_destroy(troubled);
  weft_trainer_destroy(steady);
}

EVERY_DEVICE_TEST(training_step, with_a_class_out_of_range_changes_nothing) {
  expect_no_trace(TEST_OPTIONS(.device = device), 1, CLASSES, "class of each target");
  expect_no_trace(TEST_OPTIONS(.device = device), 1, -1, "class of each target");
}

EVERY_DEVICE_TEST(training_step, that_overflows_fp16_changes_nothing) {
  expect_no_trace(TEST_OPTIONS(.device = device, .precision = WEFT_PRECISION_FP16), 1e6F, 1, "fp16");
}

// An input of zero gives no gradient, which leaves the decay alone to move the weight.
static float weight_after_decay(weft_training_options_t options) {
  weft_trainer_t *trainer = open_trainer(options, TEST_OPTIONS(.device = WEFT_DEVICE_CPU));
  EXPECT_OK(step(trainer, 0, 1));
  float weight = weights_of(trainer).numbers[0];
  weft_trainer_destroy(trainer);
  return weight;
}

TEST(training_step, only_adamw_decays_by_default) {
  weft_training_options_t options = adamw();
  EXPECT_NEAR(weight_after_decay(options), 1 - 0.125 * 0.01, 1e-7);
  options.optimizer = WEFT_OPTIMIZER_ADAM;
  EXPECT_NEAR(weight_after_decay(options), 1, 0);
  options = adamw();
  options.weight_decay = 0;
  EXPECT_NEAR(weight_after_decay(options), 1, 0);
}
