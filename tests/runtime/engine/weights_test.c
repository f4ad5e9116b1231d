// Replacing weights. The oracle is a fresh engine, on a graph that was built with the new ones.
#include <pthread.h>
#include <stdlib.h>

#include "runtime/base/memory.h"
#include "tests/support/allocator.h"
#include "tests/support/command.h"
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/model_case.h"
#include "tests/support/running.h"

enum { WIDTH = 8, MOST_WEIGHTS = 128 };

static weft_value_t weight(weft_graph_t *graph, const char *name, weft_type_t type, uint64_t seed) {
  weft_tensor_t tensor = test_random_tensor(type, 0.5, seed * 256 + (uint8_t)name[0]);
  weft_value_t value = weft_graph_weight(graph, name, &tensor);
  free(tensor.data);
  return value;
}

// Sibling products, whose weights are joined, a weight that is read as it is, and a branch with one of its own.
static weft_graph_t *model(const weft_context_t *context, uint64_t seed) {
  weft_graph_t *graph;
  weft_graph_t *branch;
  EXPECT_OK(weft_graph_create(context, &graph));
  EXPECT_OK(weft_graph_create(context, &branch));
  weft_value_t inner = test_input(branch, F32(WEFT_DIM_UNKNOWN, WIDTH));
  weft_value_t passed = test_input(branch, F32(WIDTH));
  test_output(branch, weft_add(branch, weft_mul(branch, inner, weight(branch, "inner", F32(WIDTH), seed)), passed));
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), WIDTH));
  weft_value_t bias = weight(graph, "bias", F32(WIDTH), seed);
  weft_value_t query = weft_linear(graph, x, weight(graph, "query", F32(WIDTH, WIDTH), seed), bias);
  weft_value_t key = weft_linear(graph, x, weight(graph, "key", F32(WIDTH, WIDTH), seed), bias);
  weft_value_t inputs[] = {weft_mul(graph, query, key), weight(graph, "passed", F32(WIDTH), seed)};
  weft_value_t y;
  weft_if(graph, test_input(graph, (weft_type_t){.dtype = WEFT_BOOL}), branch, branch, inputs, 2, &y, 1);
  test_output(graph, y);
  weft_graph_destroy(branch);
  return graph;
}

typedef struct weights {
  weft_weight_t items[MOST_WEIGHTS];
  size_t count;
} weights_t;

static weights_t weights_of(const weft_graph_t *graph) {
  weights_t weights = {0};
  EXPECT_OK(weft_graph_list_weights(graph, MOST_WEIGHTS, weights.items, &weights.count));
  EXPECT(weights.count <= MOST_WEIGHTS);
  return weights;
}

static weft_status_t take_weights(weft_engine_t *engine, const weft_graph_t *from) {
  weights_t weights = weights_of(from);
  return weft_engine_replace_weights(engine, weights.items, weights.count, NULL);
}

static weft_session_t *run_on(weft_engine_t *engine, int64_t rows) {
  weft_session_t *session = NULL;
  EXPECT_OK(weft_session_create(engine, &session));
  EXPECT_OK(test_feed(session, weft_engine_graph(engine), rows));
  EXPECT_OK(weft_session_run(session));
  return session;
}

// Launches with no prepare.
static void expect_as_fresh(weft_session_t *session, const weft_graph_t *graph, const weft_engine_options_t *options,
                            int64_t rows) {
  weft_engine_options_t on_cpu = *options;
  on_cpu.device = WEFT_DEVICE_CPU;
  weft_session_t *fresh = test_run(graph, &on_cpu, rows);
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_OK(weft_session_wait(session));
  EXPECT(test_outputs_agree(session, fresh, options->device == WEFT_DEVICE_CPU ? 0 : TEST_F16_ERROR));
  weft_session_destroy(fresh);
}

#define ON_CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU)

static void check_every_plan(const weft_engine_options_t *options, int64_t later_rows) {
  weft_graph_t *graphs[] = {model(NULL, 0), model(NULL, 1), model(NULL, 2)};
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graphs[0], options, &engine));
  weft_session_t *evicted = run_on(engine, 2);
  weft_session_t *cached = run_on(engine, 3);
  for (int turn = 1; turn <= 2; turn++) {
    EXPECT_OK(take_weights(engine, graphs[turn]));
    expect_as_fresh(evicted, graphs[turn], options, 2);
    expect_as_fresh(cached, graphs[turn], options, 3);
  }
  weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
  EXPECT_OK(weft_engine_counters(engine, &counters));
  EXPECT(counters.misses == 2 && counters.evictions == 1 && weft_session_counters(cached)->builds == 1);
  weft_session_destroy(evicted);
  weft_session_destroy(cached);
  weft_session_t *later = run_on(engine, later_rows);
  expect_as_fresh(later, graphs[2], options, later_rows);
  weft_session_destroy(later);
  weft_engine_destroy(engine);
  for (size_t i = 0; i < WEFT_COUNT(graphs); i++) weft_graph_destroy(graphs[i]);
}

TEST(weights, reach_every_plan) {
  check_every_plan(TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .plan_cache_bytes = 1), 5);
  check_every_plan(TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .plan_cache_bytes = 1, .precision = WEFT_PRECISION_FP16), 5);
}

TEST(gpu_weights, reach_every_plan) {
  if (!test_gpu_present()) return;
  check_every_plan(TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .plan_cache_bytes = 1, .precision = WEFT_PRECISION_FP16),
                   2);
}

static void expect_same_weights(const weft_graph_t *graph, uint64_t seed) {
  weft_graph_t *want = model(NULL, seed);
  EXPECT_THAT(weft_graph_equal(graph, want), "%s", weft_last_error());
  weft_graph_destroy(want);
}

TEST(weights, change_in_one_owner_only_and_are_saved) {
  weft_graph_t *graph = model(NULL, 0);
  weft_graph_t *next = model(NULL, 1);
  weft_engine_t *engine;
  weft_engine_t *derived;
  weft_graph_t *clone;
  weft_graph_t *loaded;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  ASSERT_OK(weft_engine_create(weft_engine_graph(engine), ON_CPU, &derived));
  ASSERT_OK(weft_graph_clone(weft_engine_graph(engine), &clone));
  weft_session_destroy(run_on(engine, 2));
  weft_session_t *bystander = run_on(derived, 2);
  EXPECT_OK(take_weights(engine, next));
  expect_same_weights(graph, 0);
  expect_same_weights(clone, 0);
  EXPECT_OK(weft_engine_save(engine, test_path("m.weft").text));
  ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &loaded));
  expect_same_weights(loaded, 1);

  weights_t weights = weights_of(next);
  EXPECT_EQ(weights.count, 5);
  EXPECT_OK(weft_graph_replace_weights(graph, weights.items, weights.count, NULL));
  expect_same_weights(graph, 1);
  expect_as_fresh(bystander, clone, ON_CPU, 2);
  weft_session_destroy(bystander);
  weft_engine_destroy(engine);
  weft_engine_destroy(derived);
  weft_graph_t *graphs[] = {graph, next, clone, loaded};
  for (size_t i = 0; i < WEFT_COUNT(graphs); i++) weft_graph_destroy(graphs[i]);
}

static double first_output(weft_session_t *session) {
  weft_tensor_t output;
  return EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &output))
             ? weft_tensor_get(&output, 0)
             : NAN;
}

TEST(weights, that_share_bytes_are_replaced_apart) {
  weft_graph_t *part = test_graph();
  weft_graph_t *graph = test_graph();
  weft_value_t w = weft_graph_weight(part, "w", &(weft_tensor_t){F32(1), (float[]){2}});
  test_output(part, weft_mul(part, test_input(part, F32(1)), weft_mul(part, w, w)));
  weft_value_t y = weft_graph_literal(graph, &(weft_tensor_t){F32(1), (float[]){1}});
  weft_value_t halves[2];
  weft_graph_inline(graph, part, "a.", &y, 1, &halves[0], 1);
  weft_graph_inline(graph, part, "b.", &y, 1, &halves[1], 1);
  test_output(graph, weft_sub(graph, halves[0], halves[1]));
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  weft_session_t *session = run_on(engine, 1);
  EXPECT_EQ(first_output(session), 0);
  weft_weight_t three = {"a.w", {WEFT_TYPE(WEFT_F16, 1), (uint16_t[]){0x4200}}};
  EXPECT_OK(weft_engine_replace_weights(engine, &three, 1, NULL));
  EXPECT_EQ(first_output(session), 9 - 4);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  weft_graph_destroy(part);
}

TEST(weights, that_do_not_fit_are_all_named) {
  enum { STRANGERS = 500, KNOWN = 5 };
  weft_graph_t *graph = model(NULL, 0);
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  static float zeros[WIDTH * WIDTH];
  static weft_weight_t given[KNOWN + STRANGERS] = {{"bias", {{WEFT_F32, 1, {WIDTH}}, zeros}},
                                                   {"bias", {{WEFT_F32, 1, {WIDTH}}, zeros}},
                                                   {"key", {{WEFT_F32, 1, {64}}, zeros}},
                                                   {"inner", {{WEFT_I32, 1, {WIDTH}}, zeros}},
                                                   {"passed", {{WEFT_F32, 1, {WIDTH}}, NULL}}};
  weft_pool_t pool = {0};
  for (int i = 0; i < STRANGERS; i++) given[KNOWN + i].name = weft_pool_format(&pool, "stranger%d", i);
  char *misfits;
  EXPECT_FAILS(weft_engine_replace_weights(engine, given, WEFT_COUNT(given), &misfits), WEFT_ERROR_ARGUMENT,
               " not shown");
  EXPECT_CONTAINS(
      weft_last_error(),
      "504 of 505 weights cannot be replaced: \"bias\" is given twice; \"key\" is f32[64], and the model has "
      "f32[8,8]; \"inner\" is i32[8], and the model has f32[8]; \"passed\" is not valid");
  for (int i = 0; i < STRANGERS; i++) EXPECT_CONTAINS(misfits, weft_pool_format(&pool, "\"stranger%d\" is not a", i));
  expect_same_weights(weft_engine_graph(engine), 0);
  weft_string_free(misfits);
  weft_pool_clear(&pool);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

TEST(weights, that_are_folded_must_stay) {
  weft_graph_t *graph = test_graph();
  weft_weight_t given[] = {{"shape", {WEFT_TYPE(WEFT_I64, 2), (int64_t[]){2, 3}}},
                           {"scale", {{.dtype = WEFT_F32}, &(float){2}}}};
  weft_value_t scale = test_number(graph, 2);
  weft_value_set_name(graph, scale, "scale");
  weft_value_t x = weft_mul(graph, test_input(graph, F32(6)), scale);
  test_output(graph, TEST_NODE(graph, "reshape", NULL, x, weft_graph_weight(graph, "shape", &given[0].tensor)));
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  EXPECT_OK(weft_engine_replace_weights(engine, given, 2, NULL));
  given[0].tensor.data = (int64_t[]){3, 2};
  given[1].tensor.data = &(float){3};
  EXPECT_FAILS(weft_engine_replace_weights(engine, given, 2, NULL), WEFT_ERROR_ARGUMENT,
               "\"shape\" decides a shape, so it cannot change; \"scale\" is a literal");
  EXPECT_OK(weft_graph_replace_weights(graph, given, 1, NULL));
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

TEST(weights, stay_when_memory_runs_out) {
  test_allocator_t allocator = {0};
  weft_context_t *context;
  ASSERT_OK(test_allocator_context(&allocator, &context));
  weft_graph_t *old = model(NULL, 0);
  weft_graph_t *graph = model(context, 0);
  weft_graph_t *next = model(NULL, 1);
  weights_t weights = weights_of(next);
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  weft_session_t *session = run_on(engine, 2);
  for (int is_engine = 0; is_engine < 2; is_engine++) {
    weft_status_t status = WEFT_ERROR_MEMORY;
    for (size_t i = 1; status == WEFT_ERROR_MEMORY; i++) {
      expect_same_weights(is_engine ? weft_engine_graph(engine) : graph, 0);
      if (is_engine) expect_as_fresh(session, old, ON_CPU, 2);
      allocator.failing_request = allocator.requests + i;
      status = is_engine ? take_weights(engine, next)
                         : weft_graph_replace_weights(graph, weights.items, weights.count, NULL);
      allocator.failing_request = 0;
    }
    EXPECT_OK(status);
  }
  expect_as_fresh(session, graph, ON_CPU, 2);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_t *graphs[] = {old, graph, next};
  for (size_t i = 0; i < WEFT_COUNT(graphs); i++) weft_graph_destroy(graphs[i]);
  weft_context_destroy(context);
  EXPECT_EQ(allocator.live, 0);
}

// It prepares and does not launch, as a launch may see weights that are half written.
static void *prepare_shapes(void *engine) {
  for (int64_t rows = 1; rows <= 40; rows++) {
    weft_session_t *session = NULL;
    EXPECT_OK(weft_session_create(engine, &session));
    EXPECT_OK(test_feed(session, weft_engine_graph(engine), rows));
    EXPECT_OK(weft_session_prepare(session));
    weft_session_destroy(session);
  }
  return NULL;
}

TEST(weights, are_replaced_while_another_thread_compiles) {
  weft_graph_t *graphs[] = {model(NULL, 0), model(NULL, 1)};
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graphs[0], TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .plan_cache_bytes = 1), &engine));
  pthread_t thread;
  ASSERT(pthread_create(&thread, NULL, prepare_shapes, engine) == 0);
  for (int i = 0; i < 400; i++) EXPECT_OK(take_weights(engine, graphs[i % 2]));
  pthread_join(thread, NULL);
  weft_session_t *session = run_on(engine, 40);
  expect_as_fresh(session, graphs[1], ON_CPU, 40);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  for (int i = 0; i < 2; i++) weft_graph_destroy(graphs[i]);
}

TEST(weights, come_from_a_file) {
  static const char from_python[] = "tests/fuzz/corpus/safetensors/good_from_python";
  static const char one[] = "\x35\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F16\",\"shape\":[],\"data_offsets\":[0,2]}}\0\x42";
  test_path_t path = test_write_file("w.safetensors", one, sizeof one - 1);
  weft_graph_t *graph = test_graph();
  test_output(graph,
              weft_relu(graph, weft_graph_weight(graph, "w", &(weft_tensor_t){{.dtype = WEFT_F32}, &(float){1}})));
  weft_graph_weight(graph, "f8", &(weft_tensor_t){F32(2, 3), (float[6]){0}});
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, ON_CPU, &engine));
  weft_session_t *session = run_on(engine, 1);
  EXPECT_FAILS(weft_engine_load_weights(engine, from_python, NULL), WEFT_ERROR_ARGUMENT,
               "\"f8\" has the element type F8");
  EXPECT_OK(weft_engine_load_weights(engine, path.text, NULL));
  EXPECT_EQ(first_output(session), 3);
  weft_session_destroy(session);
  weft_engine_destroy(engine);

  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  expect_success("convert m.weft n.weft --weights w.safetensors");
  expect_one_line("run m.weft --weights m.weft", 1, "m.weft: this is not a safetensors file");
  weft_value_set_name(graph, 1, "v");
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  expect_one_line("inspect m.weft --weights w.safetensors", 1, "w.safetensors: \"w\" is not a weight of the model");
  weft_graph_destroy(graph);
  ASSERT_OK(weft_graph_load(test_path("n.weft").text, NULL, &graph));
  EXPECT_EQ(*(const float *)weft_value_data(graph, 1), 3);
  weft_graph_destroy(graph);
}

// Each weight is scaled, in an engine that has run and in the graph of a fresh one.
static void check_export(const char *folder, const char *name) {
  if (!strstr(name, "_dynamo") && !strstr(name, "_script")) return;
  weft_pool_t pool = {0};
  weft_graph_t *graph;
  weft_engine_t *engines[2];
  weft_session_t *sessions[2];
  ASSERT_OK(weft_graph_load(weft_pool_format(&pool, "%s/model.onnx", folder), NULL, &graph));
  weights_t weights = weights_of(graph);
  for (weft_weight_t *item = weights.items; item < weights.items + weights.count; item++) {
    weft_tensor_t *tensor = &item->tensor;
    tensor->data = weft_pool_copy(&pool, tensor->data, weft_type_bytes(&tensor->type), 1);
    for (int64_t i = weft_type_count(&tensor->type); i--;) weft_tensor_set(tensor, i, 0.9 * weft_tensor_get(tensor, i));
  }
  for (int e = 0; e < 2; e++) {
    if (e) EXPECT_OK(weft_graph_replace_weights(graph, weights.items, weights.count, NULL));
    ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .precision = WEFT_PRECISION_FP16),
                                 &engines[e]));
    ASSERT_OK(weft_session_create(engines[e], &sessions[e]));
    for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
      weft_tensor_t input;
      ASSERT_OK(weft_tensor_load(weft_pool_format(&pool, "%s/test_data_set_0/input_%zu.pb", folder, i), &input));
      EXPECT_OK(weft_session_set_input(sessions[e], weft_graph_input_name(graph, i), &input));
      weft_tensor_free(&input);
    }
    EXPECT_OK(weft_session_prepare(sessions[e]));
    if (!e) EXPECT_OK(weft_engine_replace_weights(engines[e], weights.items, weights.count, NULL));
    EXPECT_OK(weft_session_run(sessions[e]));
    weft_engine_destroy(engines[e]);
  }
  EXPECT_THAT(weights.count && test_outputs_agree(sessions[0], sessions[1], 0), "%s", name);
  for (int e = 0; e < 2; e++) weft_session_destroy(sessions[e]);
  weft_graph_destroy(graph);
  weft_pool_clear(&pool);
}

TEST(weights, of_exported_models_equal_a_fresh_build) {
  weft_pool_t pool = {0};
  size_t count = model_case_find(&pool, model_case_folder(), check_export);
  weft_pool_clear(&pool);
  if (!count) model_case_skip(NULL);
}
