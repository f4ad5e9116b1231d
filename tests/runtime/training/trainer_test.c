// Trainers and their checkpoints. tests/models/test_training.py compares the optimisers with PyTorch's.
#include <stdlib.h>

#include "tests/support/allocator.h"
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/running.h"

enum { FEATURES = 4, HIDDEN = 8, CLASSES = 3, MOST_ROWS = 8 };

#define CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU)

static weft_value_t batch_input(weft_graph_t *graph) {
  return test_input(graph, F32(weft_graph_symbol(graph, "batch"), FEATURES));
}

static weft_graph_t *perceptron(void) {
  weft_graph_t *graph = test_graph();
  test_output(graph, test_linear(graph, weft_relu(graph, test_linear(graph, batch_input(graph), HIDDEN)), CLASSES));
  return graph;
}

// Its weights have one name or none, and it has a state of its own.
static weft_graph_t *model_with_everything(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_linear(graph, batch_input(graph), HIDDEN);
  weft_value_t inputs[5] = {x};
  for (size_t i = 1; i < WEFT_COUNT(inputs); i++) inputs[i] = test_weight(graph, F32(HIDDEN));
  x = weft_edit_apply(graph, "batch_norm", NULL, inputs, WEFT_COUNT(inputs));
  x = weft_binary(graph, "dropout", weft_tanh(graph, x), test_number(graph, 0.25));
  weft_value_t drift = weft_graph_state(graph, "drift", &(weft_tensor_t){F32(HIDDEN), NULL});
  weft_update_state(graph, drift, weft_mean(graph, x, 0, false));
  test_output(graph, test_linear(graph, weft_add(graph, x, drift), CLASSES));
  for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++) {
    if (weft_value_kind(graph, id) == WEFT_VALUE_WEIGHT) weft_value_set_name(graph, id, id % 2 ? "drift" : NULL);
  }
  return graph;
}

// The sum of weight[count] after `dropouts` of half each, side by side. With none, each gradient is 1.
static weft_graph_t *sum_of_weight(int64_t count, int dropouts) {
  weft_graph_t *graph = test_graph();
  void *zeros = calloc((size_t)count, sizeof(float));
  weft_value_t weight = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(count), zeros});
  free(zeros);
  weft_value_t terms = weight;
  for (int i = 0; i < dropouts; i++) {
    weft_value_t dropped = weft_binary(graph, "dropout", weight, test_number(graph, 0.5));
    terms = i ? weft_add(graph, terms, dropped) : dropped;
  }
  test_output(graph, weft_sum(graph, terms, 0, false));
  return graph;
}

static weft_training_options_t every_option(void) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.optimizer = WEFT_OPTIMIZER_ADAMW;
  options.learning_rate = 0.1 / 3;
  options.weight_decay = 0.1;
  options.max_gradient_norm = 0.5;
  options.accumulation_steps = 2;
  options.schedule = WEFT_SCHEDULE_COSINE;
  options.warmup_steps = 2;
  options.total_steps = 6;
  options.seed = UINT64_MAX;
  return options;
}

static weft_training_options_t own_loss(void) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.loss = WEFT_LOSS_OUTPUT;
  options.learning_rate = 1;
  return options;
}

// Destroys the graph.
static weft_trainer_t *trainer_of(weft_graph_t *graph, weft_training_options_t options,
                                  const weft_engine_options_t *engine_options) {
  weft_trainer_t *trainer = NULL;
  EXPECT_OK(weft_trainer_create(graph, &options, engine_options, &trainer));
  weft_graph_destroy(graph);
  return trainer;
}

static void feed(weft_trainer_t *trainer, int64_t rows, uint64_t seed) {
  weft_tensor_t x = test_random_tensor(F32(rows, FEATURES), 1, seed);
  int64_t classes[MOST_ROWS];
  for (int64_t i = 0; i < rows; i++) classes[i] = i % CLASSES;
  weft_session_t *session = weft_trainer_session(trainer);
  EXPECT_OK(weft_session_set_input(session, "x0", &x));
  EXPECT_OK(weft_session_set_input(session, WEFT_TARGET, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, rows), classes}));
  free(x.data);
}

static float step(weft_trainer_t *trainer) {
  weft_tensor_t loss;
  weft_session_t *session = weft_trainer_session(trainer);
  if (!EXPECT_OK(weft_session_run(session)) || !EXPECT_OK(weft_session_output(session, 0, &loss))) return NAN;
  return *(const float *)loss.data;
}

static const float *weight_of(weft_trainer_t *trainer) {
  weft_tensor_t weight;
  EXPECT_OK(weft_session_state(weft_trainer_session(trainer), "w", &weight));
  return weight.data;
}

TEST(trainer, learns_from_batches_of_any_size) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.optimizer = WEFT_OPTIMIZER_ADAM;
  options.learning_rate = 0.05;
  weft_trainer_t *trainer = trainer_of(perceptron(), options, CPU);
  float loss = NAN;
  for (int i = 0; i < 100; i++) {
    feed(trainer, i % 2 ? MOST_ROWS : 3, 1);
    loss = step(trainer);
  }
  EXPECT_NEAR(loss, 0, 0.05);
  uint64_t steps = 0;
  EXPECT_OK(weft_trainer_steps(trainer, &steps));
  EXPECT_EQ(steps, 100);
  weft_trainer_destroy(trainer);
}

static size_t count_steps(const weft_plan_t *plan, const char *op) {
  size_t count = 0;
  test_steps_t steps = test_steps(plan);
  for (const char *at = steps.text; (at = strstr(at, op)); at++) count++;
  return count;
}

TEST(trainer, each_state_takes_one_step_and_no_copy) {
  size_t chains[2];
  for (int i = 0; i < 2; i++) {
    weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
    options.optimizer = i ? WEFT_OPTIMIZER_ADAMW : WEFT_OPTIMIZER_SGD;
    options.weight_decay = 0.1;
    options.max_gradient_norm = 1;
    weft_trainer_t *trainer = trainer_of(perceptron(), options, CPU);
    weft_plan_t *plan = test_plan(weft_trainer_graph(trainer), CPU);
    ASSERT(plan);
    EXPECT_EQ(count_steps(plan, "copy"), 0);
    chains[i] = count_steps(plan, "chain");
    weft_plan_destroy(plan);
    weft_trainer_destroy(trainer);
  }
  EXPECT_EQ(chains[1] - chains[0], 2 * 4);  // Two moments for each parameter.
}

TEST(trainer, follows_its_schedule_from_a_rate_that_can_be_set) {
  weft_training_options_t options = own_loss();
  options.schedule = WEFT_SCHEDULE_COSINE;
  options.warmup_steps = 2;
  options.total_steps = 4;
  options.min_learning_rate = 0.25;
  options.accumulation_steps = 2;
  weft_trainer_t *trainer = trainer_of(sum_of_weight(1, 0), options, CPU);
  EXPECT_OK(weft_session_set_state(weft_trainer_session(trainer), WEFT_LEARNING_RATE,
                                   &(weft_tensor_t){{.dtype = WEFT_F64}, &(double){2}}));
  const float rates[] = {1, 2, 2, 1.125F, 0.25F, 0.25F};
  float expected = 0;
  for (size_t i = 0; i < 2 * WEFT_COUNT(rates); i++) {
    step(trainer);
    if (i % 2) expected -= rates[i / 2];
    EXPECT_NEAR(*weight_of(trainer), expected, 1e-6);
  }
  weft_trainer_destroy(trainer);
}

// A step takes 0, 2 or 4 from an element, as neither, one or both of the dropouts keep it.
TEST(trainer, dropout_draws_anew_for_each_node_launch_and_seed) {
  enum { COUNT = 4096 };
  static float before[COUNT];
  for (uint64_t seed = 0; seed < 2; seed++) {
    weft_training_options_t options = own_loss();
    options.seed = seed;
    weft_trainer_t *trainer = trainer_of(sum_of_weight(COUNT, 2), options, CPU);
    step(trainer);
    const float *weight = weight_of(trainer);
    int kept_once = 0;
    int as_before = 0;
    for (int i = 0; i < COUNT; i++) {
      kept_once += weight[i] == -2;
      as_before += weight[i] == before[i];
      before[i] = weight[i];
    }
    EXPECT_NEAR(kept_once, 0.5 * COUNT, 0.05 * COUNT);
    EXPECT(as_before < COUNT / 2);

    // The loss saw the masks that the gradient did.
    float loss = step(trainer);
    weight = weight_of(trainer);
    float expected = 0;
    int repeated = 0;
    for (int i = 0; i < COUNT; i++) {
      expected += before[i] * (before[i] - weight[i]);
      repeated += weight[i] == 2 * before[i];
    }
    EXPECT_NEAR(loss, expected, 0);
    EXPECT_NEAR(repeated, 0.375 * COUNT, 0.05 * COUNT);
    weft_trainer_destroy(trainer);
  }
}

static void train(weft_trainer_t *trainer, uint64_t from, uint64_t to) {
  for (uint64_t i = from; i < to; i++) {
    feed(trainer, i % 3 ? MOST_ROWS : 4, i);
    EXPECT(isfinite(step(trainer)));
  }
}

// Destroys the trainer.
static void save(weft_trainer_t *trainer, const char *name) {
  weft_graph_t *checkpoint = NULL;
  EXPECT_OK(weft_trainer_checkpoint(trainer, &checkpoint));
  weft_trainer_destroy(trainer);
  EXPECT_OK(weft_graph_save(checkpoint, test_path(name).text));
  weft_graph_destroy(checkpoint);
}

static weft_trainer_t *resume(const char *name, const weft_engine_options_t *engine_options) {
  weft_graph_t *checkpoint = NULL;
  weft_trainer_t *trainer = NULL;
  EXPECT_OK(weft_graph_load(test_path(name).text, NULL, &checkpoint));
  EXPECT_OK(weft_trainer_resume(checkpoint, engine_options, &trainer));
  weft_graph_destroy(checkpoint);
  return trainer;
}

static void expect_equal_files(const char *a, const char *b) {
  static char bytes[2][1 << 18];
  size_t length = test_read_file(a, bytes[0], sizeof bytes[0]);
  EXPECT(length && length < sizeof bytes[0] - 1);
  EXPECT_EQ(test_read_file(b, bytes[1], sizeof bytes[1]), length);
  EXPECT(memcmp(bytes[0], bytes[1], length) == 0);
}

TEST(trainer, resumes_at_any_step_to_the_same_bytes) {
  enum { STEPS = 10 };
  weft_graph_t *model = model_with_everything();
  weft_graph_set_metadata(model, "author", "someone");
  weft_training_options_t options = every_option();
  weft_trainer_t *steady = NULL;
  weft_trainer_t *stopping = NULL;
  ASSERT_OK(weft_trainer_create(model, &options, CPU, &steady));
  ASSERT_OK(weft_trainer_create(model, &options, CPU, &stopping));
  weft_graph_destroy(model);
  train(steady, 0, STEPS);
  save(steady, "steady.weft");
  for (uint64_t i = 0; i < STEPS; i++) {
    save(stopping, "stopping.weft");
    stopping = resume("stopping.weft", CPU);
    train(stopping, i, i + 1);
  }
  EXPECT_STREQ(weft_graph_metadata(weft_trainer_graph(stopping), "author"), "someone");
  save(stopping, "stopping.weft");
  expect_equal_files("steady.weft", "stopping.weft");
}

TEST(trainer, a_checkpoint_infers_with_the_new_weights_and_trains_afresh) {
  weft_trainer_t *trainer = trainer_of(sum_of_weight(64, 1), own_loss(), CPU);
  step(trainer);
  float sum = 0;
  for (int i = 0; i < 64; i++) sum += weight_of(trainer)[i];
  save(trainer, "model.weft");
  weft_graph_t *checkpoint;
  ASSERT_OK(weft_graph_load(test_path("model.weft").text, NULL, &checkpoint));
  weft_session_t *session = test_run(checkpoint, CPU, 1);
  weft_tensor_t output;
  ASSERT_OK(weft_session_output(session, 0, &output));
  EXPECT(sum < 0 && *(const float *)output.data == sum);
  weft_session_destroy(session);

  uint64_t steps = 1;
  trainer = trainer_of(checkpoint, own_loss(), CPU);
  EXPECT_OK(weft_trainer_steps(trainer, &steps));
  EXPECT_EQ(steps, 0);
  weft_trainer_destroy(trainer);
}

TEST(trainer, its_graph_can_be_saved) {
  weft_trainer_t *trainer = trainer_of(perceptron(), every_option(), CPU);
  weft_graph_t *loaded = NULL;
  EXPECT_OK(weft_graph_save(weft_trainer_graph(trainer), test_path("step.weft").text));
  EXPECT_OK(weft_graph_load(test_path("step.weft").text, NULL, &loaded));
  EXPECT(test_agrees_with_unoptimized(loaded, CPU));
  weft_graph_destroy(loaded);
  weft_trainer_destroy(trainer);

  trainer = trainer_of(model_with_everything(), every_option(), CPU);
  EXPECT_OK(weft_graph_save(weft_trainer_graph(trainer), test_path("step.weft").text));
  EXPECT_OK(weft_graph_load(test_path("step.weft").text, NULL, &loaded));
  EXPECT(weft_graph_equal(loaded, weft_trainer_graph(trainer)));
  weft_graph_destroy(loaded);
  weft_trainer_destroy(trainer);
}

TEST(trainer, any_precision_and_legal_order_gives_the_same_losses) {
  weft_graph_t *model = model_with_everything();
  weft_training_options_t options = every_option();
  options.optimizer = WEFT_OPTIMIZER_SGD;
  options.momentum = 0.9;
  const weft_engine_options_t *variants[] = {
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .unoptimized = 1),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .shuffle_seed = 7),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .precision = WEFT_PRECISION_FP16),
  };
  float expected[MOST_ROWS];
  for (size_t v = 0; v < WEFT_COUNT(variants); v++) {
    weft_trainer_t *trainer = NULL;
    EXPECT_OK(weft_trainer_create(model, &options, variants[v], &trainer));
    for (size_t i = 0; i < WEFT_COUNT(expected); i++) {
      feed(trainer, MOST_ROWS, i);
      float loss = step(trainer);
      if (!v) expected[i] = loss;
      EXPECT_NEAR(loss, expected[i], variants[v]->precision ? TEST_F16_ERROR : TEST_F32_ERROR);
    }
    weft_trainer_destroy(trainer);
  }
  weft_graph_destroy(model);
}

// The target's type is then open too, and one that would broadcast is still refused.
TEST(trainer, takes_an_output_whose_type_is_known_only_when_bound) {
  for (weft_loss_t loss = WEFT_LOSS_CROSS_ENTROPY; loss <= WEFT_LOSS_MSE; loss++) {
    weft_graph_t *graph = test_graph();
    weft_value_t scores = weft_matmul(graph, batch_input(graph), test_scaled_weight(graph, F32(FEATURES, CLASSES), 0));
    test_output(graph, weft_binary(graph, "reshape", scores, weft_unary(graph, "shape", scores)));
    weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
    options.loss = loss;
    weft_trainer_t *trainer = trainer_of(graph, options, CPU);
    weft_session_t *session = weft_trainer_session(trainer);
    EXPECT_OK(weft_session_set_input(session, "x0", &(weft_tensor_t){F32(2, FEATURES), (float[2 * FEATURES]){0}}));
    weft_tensor_t target = {WEFT_TYPE(WEFT_I64, 2), (int64_t[]){0, 1}};
    float values[2 * CLASSES] = {3, 3};
    if (loss == WEFT_LOSS_MSE) target = (weft_tensor_t){F32(2, CLASSES), values};
    EXPECT_OK(weft_session_set_input(session, WEFT_TARGET, &target));
    EXPECT_NEAR(step(trainer), loss == WEFT_LOSS_MSE ? 3 : log(CLASSES), 1e-6);
    target.type.dims[0] = 1;
    EXPECT(weft_session_set_input(session, WEFT_TARGET, &target) != WEFT_OK || weft_session_run(session) != WEFT_OK);
    EXPECT_CONTAINS(weft_last_error(), "\"target\"");
    weft_trainer_destroy(trainer);
  }
}

TEST(trainer, cross_entropy_stays_finite_where_a_probability_underflows) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_graph_weight(graph, "w", &(weft_tensor_t){F32(3), (float[]){1000, 0, -INFINITY}}));
  weft_training_options_t options = own_loss();
  options.loss = WEFT_LOSS_CROSS_ENTROPY;
  weft_trainer_t *trainer = trainer_of(graph, options, CPU);
  EXPECT_OK(weft_session_set_input(weft_trainer_session(trainer), WEFT_TARGET,
                                   &(weft_tensor_t){{.dtype = WEFT_I64}, &(int64_t){1}}));
  EXPECT_NEAR(step(trainer), 1000, 0);
  EXPECT_NEAR(step(trainer), 998, 0);
  weft_trainer_destroy(trainer);
}

static weft_status_t stop_and_resume(const weft_graph_t *model) {
  weft_training_options_t options = every_option();
  weft_trainer_t *trainer;
  weft_graph_t *checkpoint;
  WEFT_TRY(weft_trainer_create(model, &options, CPU, &trainer));
  weft_status_t status = weft_trainer_checkpoint(trainer, &checkpoint);
  weft_trainer_destroy(trainer);
  WEFT_TRY(status);
  status = weft_trainer_resume(checkpoint, CPU, &trainer);
  weft_trainer_destroy(trainer);
  weft_graph_destroy(checkpoint);
  return status;
}

TEST(trainer, survives_each_failed_allocation) {
  weft_graph_t *model = model_with_everything();
  ASSERT_OK(weft_graph_save(model, test_path("model.weft").text));
  weft_graph_destroy(model);
  test_allocator_t allocator = {0};
  weft_context_t *context;
  ASSERT_OK(test_allocator_context(&allocator, &context));
  weft_load_options_t options = {.struct_size = sizeof options, .context = context};
  ASSERT_OK(weft_graph_load(test_path("model.weft").text, &options, &model));
  size_t live = allocator.live;
  do {
    allocator.requests = 0;
    allocator.failing_request++;
    weft_status_t status = stop_and_resume(model);
    EXPECT_THAT(status == (allocator.requests < allocator.failing_request ? WEFT_OK : WEFT_ERROR_MEMORY),
                "request %zu: status %d, \"%s\"", allocator.failing_request, status, weft_last_error());
    EXPECT_EQ(allocator.live, live);
  } while (allocator.requests >= allocator.failing_request);
  weft_graph_destroy(model);
  weft_context_destroy(context);
}

TEST(trainer, half_weights_have_float32_moments) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_graph_weight(graph, "w", &(weft_tensor_t){WEFT_TYPE(WEFT_F16, 1), &(uint16_t){0}}));
  weft_training_options_t options = own_loss();
  options.optimizer = WEFT_OPTIMIZER_ADAM;
  weft_trainer_t *trainer = trainer_of(graph, options, CPU);
  step(trainer);
  EXPECT_NEAR(step(trainer), -1, 0);
  weft_tensor_t moment;
  EXPECT_OK(weft_session_state(weft_trainer_session(trainer), "training.second_moment.w", &moment));
  EXPECT_EQ(moment.type.dtype, WEFT_F32);
  weft_trainer_destroy(trainer);
}

// Destroys the graph.
static void expect_refusal(weft_graph_t *graph, weft_training_options_t options, const char *cause) {
  weft_trainer_t *trainer;
  EXPECT(weft_trainer_create(graph, &options, CPU, &trainer) != WEFT_OK && !trainer);
  EXPECT_CONTAINS(weft_last_error(), cause);
  weft_graph_destroy(graph);
}

#define EXPECT_BAD_OPTION(option, value, cause)       \
  do {                                                \
    weft_training_options_t options = every_option(); \
    options.option = value;                           \
    expect_refusal(perceptron(), options, cause);     \
  } while (0)

TEST(trainer, names_an_option_that_is_out_of_range) {
  EXPECT_BAD_OPTION(learning_rate, NAN, "learning_rate is nan");
  EXPECT_BAD_OPTION(weight_decay, -0.5, "weight_decay is -0.5");
  EXPECT_BAD_OPTION(beta2, 1, "beta2 is 1, but must be at least 0 and below 1");
  EXPECT_BAD_OPTION(accumulation_steps, 0, "accumulation_steps is 0");
  EXPECT_BAD_OPTION(total_steps, 0, "a cosine schedule needs it");
  EXPECT_BAD_OPTION(output, "z", "no output \"z\"");
}

TEST(trainer, names_what_it_cannot_train) {
  weft_graph_t *graph = sum_of_weight(1, 0);
  weft_value_set_frozen(graph, 1, true);
  expect_refusal(graph, own_loss(), "nothing to train");

  graph = test_graph();
  test_weight(graph, F32(1));
  test_output(graph, weft_relu(graph, batch_input(graph)));
  expect_refusal(graph, own_loss(), "no gradient of output \"y0\" reaches a weight");

  graph = test_graph();
  test_output(graph, weft_cast(graph, test_weight(graph, F32(1)), WEFT_I32));
  expect_refusal(graph, own_loss(), "a loss needs floats");

  graph = sum_of_weight(1, 0);
  weft_value_set_name(graph, 1, "training.step");
  expect_refusal(graph, own_loss(), "are the trainer's");
  expect_refusal(sum_of_weight(1, 0), every_option(), "needs an axis of classes");

  graph = test_graph();
  test_output(graph, test_batch_norm(graph, batch_input(graph)));
  expect_refusal(graph, own_loss(), "is no weight, so it cannot be learnt");

  graph = test_graph();
  weft_graph_t *inner = perceptron();
  weft_value_t x = batch_input(graph);
  weft_child(graph, inner, &x, 1, &x, 1);
  test_output(graph, x);
  expect_refusal(graph, every_option(), "is in an inner graph");

  weft_trainer_t *trainer;
  EXPECT_FAILS(weft_trainer_resume(inner, CPU, &trainer), WEFT_ERROR_ARGUMENT, "no checkpoint");
  weft_graph_destroy(inner);
}

static void expect_bad_targets_to_fail(weft_trainer_t *trainer) {
  weft_session_t *session = weft_trainer_session(trainer);
  feed(trainer, MOST_ROWS, 1);
  EXPECT(weft_session_set_input(session, WEFT_TARGET, &(weft_tensor_t){F32(1), &(float){0}}) != WEFT_OK);
  EXPECT_CONTAINS(weft_last_error(), "i64[batch]");
  for (int64_t bad = -1; bad <= CLASSES; bad += CLASSES + 1) {
    int64_t classes[MOST_ROWS] = {0, bad};
    EXPECT_OK(weft_session_set_input(session, WEFT_TARGET, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, MOST_ROWS), classes}));
    EXPECT(weft_session_run(session) != WEFT_OK);
    EXPECT_CONTAINS(weft_last_error(), "class of each target");
  }
}

TEST(trainer, names_a_bad_target) {
  weft_trainer_t *trainer = trainer_of(perceptron(), every_option(), CPU);
  expect_bad_targets_to_fail(trainer);
  weft_trainer_destroy(trainer);
}

TEST(trainer, reads_options_from_metadata) {
  weft_graph_t *graph = test_graph();
  weft_training_options_t options = own_loss();
  weft_graph_set_metadata(graph, "training.optimizer", "adamw");
  weft_graph_set_metadata(graph, "training.epsilon", "3e-4");
  EXPECT_OK(weft_training_options_read(graph, &options));
  EXPECT(options.optimizer == WEFT_OPTIMIZER_ADAMW && options.epsilon == 3e-4 && options.learning_rate == 1);

  weft_graph_set_metadata(graph, "training.optimizer", "sgd");
  weft_graph_set_metadata(graph, "training.seed", "-1");
  EXPECT_FAILS(weft_training_options_read(graph, &options), WEFT_ERROR_ARGUMENT, "training.seed is \"-1\"");
  EXPECT_EQ(options.optimizer, WEFT_OPTIMIZER_ADAMW);
  weft_graph_set_metadata(graph, "training.epsilon", "0,5");
  EXPECT_FAILS(weft_training_options_read(graph, &options), WEFT_ERROR_ARGUMENT, "no number");
  weft_graph_set_metadata(graph, "training.loss", "hinge");
  EXPECT_FAILS(weft_training_options_read(graph, &options), WEFT_ERROR_ARGUMENT, "none of cross_entropy, mse, output");
  weft_graph_destroy(graph);
}

TEST(gpu_trainer, replays_follow_the_cpu_and_resume) {
  if (!test_gpu_present()) return;
  const weft_engine_options_t *on_gpu = TEST_OPTIONS(.device = WEFT_DEVICE_CUDA);
  weft_graph_t *model = test_graph();
  weft_value_t x = weft_binary(model, "dropout", batch_input(model), test_number(model, 0.25));
  test_output(model, weft_matmul(model, x, test_weight(model, F32(FEATURES, CLASSES))));
  weft_training_options_t options = every_option();
  weft_trainer_t *cpu = NULL;
  ASSERT_OK(weft_trainer_create(model, &options, CPU, &cpu));
  weft_trainer_t *gpu = trainer_of(model, options, on_gpu);
  feed(cpu, MOST_ROWS, 1);
  feed(gpu, MOST_ROWS, 1);
  for (int i = 0; i < 7; i++) EXPECT_NEAR(step(gpu), step(cpu), TEST_F32_ERROR);
  weft_trainer_destroy(cpu);

  weft_graph_t *checkpoint = NULL;
  weft_trainer_t *resumed = NULL;
  EXPECT_OK(weft_trainer_checkpoint(gpu, &checkpoint));
  EXPECT_OK(weft_trainer_resume(checkpoint, on_gpu, &resumed));
  weft_graph_destroy(checkpoint);
  feed(resumed, MOST_ROWS, 1);
  for (int i = 0; i < 3; i++) EXPECT_NEAR(step(resumed), step(gpu), 0);
  save(gpu, "steady.weft");
  save(resumed, "resumed.weft");
  expect_equal_files("steady.weft", "resumed.weft");

  resumed = resume("resumed.weft", on_gpu);
  expect_bad_targets_to_fail(resumed);
  weft_trainer_destroy(resumed);
}
