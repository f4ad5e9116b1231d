// State: what launches do to it, what else must not, and the steps that an update costs.
#include <stdio.h>

#include "runtime/base/random.h"
#include "runtime/plan/plan.h"
#include "tests/support/device.h"
#include "tests/support/running.h"
#include "tests/support/test.h"

#define FLOATS(...) WEFT_TYPE(WEFT_F32, __VA_ARGS__)

static weft_graph_t *new_graph(void) {
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_create(NULL, &graph));
  return graph;
}

static weft_value_t zeros(weft_graph_t *graph, const char *name, weft_type_t type) {
  return weft_graph_state(graph, name, &(weft_tensor_t){type, NULL});
}

static weft_value_t square(weft_graph_t *graph, const char *name, float first) {
  return weft_graph_state(graph, name,
                          &(weft_tensor_t){FLOATS(2, 2), (float[]){first, first + 1, first + 2, first + 3}});
}

static weft_value_t plus(weft_graph_t *graph, weft_value_t x, double number) {
  return weft_add(graph, x, weft_scalar(graph, weft_value_type(graph, x).dtype, number));
}

static weft_value_t transposed(weft_graph_t *graph, weft_value_t x) {
  return weft_transpose(graph, x, (int64_t[]){1, 0}, 2);
}

static weft_value_t scatter(weft_graph_t *graph, const char *op, weft_value_t data, weft_value_t indices,
                            weft_value_t updates) {
  weft_node_spec_t spec = WEFT_NODE_SPEC_INIT;
  spec.op = op;
  spec.inputs = (weft_value_t[]){data, indices, updates};
  spec.input_count = 3;
  weft_value_t result;
  spec.output_count = 1;
  weft_graph_add_node(graph, &spec, &result);
  return result;
}

static void expect_state(weft_session_t *session, const char *name, const float *want, size_t count) {
  weft_tensor_t got;
  ASSERT_OK(weft_session_state(session, name, &got));
  ASSERT((size_t)weft_type_count(&got.type) == count);
  for (size_t i = 0; i < count; i++) EXPECT_NEAR(((const float *)got.data)[i], want[i], 0);
}

#define EXPECT_STATE(session, name, ...) \
  expect_state(session, name, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

// Launches twice and checks the steps. Destroys the graph.
static weft_session_t *run_twice(weft_graph_t *graph, const weft_engine_options_t *options, const char *steps) {
  weft_session_t *session = test_run(graph, options, 2);
  weft_graph_destroy(graph);
  if (!session) return NULL;
  EXPECT_OK(weft_session_run(session));
  EXPECT_STREQ(test_steps(weft_session_plan(session)).text, steps);
  return session;
}

// Counts its launches, beside two branches that give the tuner lanes to doubt.
static weft_graph_t *counter(void) {
  weft_graph_t *graph = new_graph();
  weft_value_t x = weft_graph_input(graph, "x", FLOATS(weft_graph_symbol(graph, "n")));
  weft_value_t count = weft_graph_state(graph, "count", &(weft_tensor_t){FLOATS(1), (float[]){10}});
  weft_update_state(graph, count, plus(graph, count, 1));
  weft_graph_output(graph, "y", weft_add(graph, x, count));
  weft_graph_output(graph, "z", weft_tanh(graph, x));
  return graph;
}

static void expect_only_launches_to_count(weft_device_t device) {
  weft_graph_t *graph = counter();
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = device, .plan_cache_bytes = 1), &engine));
  weft_session_t *session;
  weft_session_t *other;
  ASSERT_OK(weft_session_create(engine, &session));
  ASSERT_OK(weft_session_create(engine, &other));
  EXPECT_OK(weft_session_add_bucket(session, &(weft_tensor_t){FLOATS(64), NULL}));
  EXPECT_STATE(session, "count", 10);
  for (int64_t size = 1; size <= 4; size++) {
    EXPECT_OK(test_feed(session, graph, size));
    EXPECT_OK(weft_session_prepare(session));
    for (int i = 0; i < 3; i++) EXPECT_OK(weft_session_launch(session, NULL));
    EXPECT_STATE(session, "count", (float)(10 + 3 * size));
  }
  EXPECT(weft_session_counters(session)->evictions > 0);
  EXPECT_STATE(other, "count", 10);

  double microseconds;
  EXPECT_OK(weft_session_set_state(session, "count", &(weft_tensor_t){FLOATS(1), (float[]){-5}}));
  EXPECT_OK(weft_session_time(session, &microseconds));
  EXPECT_STATE(session, "count", -4);
  EXPECT_OK(weft_session_reset_state(session, "count"));
  EXPECT_OK(weft_session_run(session));
  EXPECT_STATE(session, "count", 11);
  weft_profile_t *profile;
  EXPECT_OK(weft_session_profile(session, 3, &profile));
  EXPECT_STATE(session, "count", 14);
  weft_profile_destroy(profile);
  weft_session_destroy(other);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

TEST(state, only_launches_advance_it) {
  expect_only_launches_to_count(WEFT_DEVICE_CPU);
}

TEST(gpu_state, only_launches_advance_it) {
  if (test_gpu_present()) expect_only_launches_to_count(WEFT_DEVICE_CUDA);
}

TEST(state, an_update_waits_for_a_later_reader) {
  weft_graph_t *graph = new_graph();
  weft_value_t p = square(graph, "p", 1);
  weft_update_state(graph, p, weft_sub(graph, p, weft_mul(graph, weft_scalar(graph, WEFT_F32, 0.5), p)));
  weft_graph_output(graph, "y", weft_matmul(graph, p, p));
  weft_session_t *session = run_twice(graph, TEST_DEFAULTS, "product chain");
  EXPECT_STATE(session, "p", 0.25F, 0.5F, 0.75F, 1);
  weft_tensor_t y;
  if (EXPECT_OK(weft_session_output(session, 0, &y))) EXPECT_NEAR(*(const float *)y.data, 1.75, 0);
  weft_session_destroy(session);
}

TEST(state, a_swap_copies_through_the_arena) {
  weft_graph_t *graph = new_graph();
  weft_value_t a = square(graph, "a", 1);
  weft_value_t b = square(graph, "b", 5);
  weft_update_state(graph, a, b);
  weft_update_state(graph, b, a);
  weft_session_t *session = run_twice(graph, TEST_DEFAULTS, "copy copy copy");
  EXPECT_OK(weft_session_run(session));
  EXPECT_STATE(session, "a", 5, 6, 7, 8);
  EXPECT_STATE(session, "b", 1, 2, 3, 4);
  EXPECT_OK(weft_session_reset_state(session, NULL));
  EXPECT_STATE(session, "a", 1, 2, 3, 4);
  EXPECT_STATE(session, "b", 5, 6, 7, 8);
  weft_session_destroy(session);
}

static void expect_a_cache_in_place(const weft_engine_options_t *options) {
  weft_graph_t *graph = new_graph();
  weft_value_t cache = zeros(graph, "cache", FLOATS(3, 2));
  weft_value_t length = zeros(graph, "length", WEFT_TYPE(WEFT_I64, 1, 1));
  weft_update_state(graph, length, plus(graph, length, 1));
  weft_value_t row = weft_graph_weight(graph, "row", &(weft_tensor_t){FLOATS(1, 2), (float[]){3, 4}});
  weft_update_state(graph, cache, scatter(graph, "scatter_nd", cache, length, row));
  weft_session_t *session = run_twice(graph, options, "gather_nd add scatter");
  EXPECT_STATE(session, "cache", 3, 4, 3, 4, 0, 0);
  EXPECT_OK(weft_session_run(session));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_FAULT, "out of range");
  weft_session_destroy(session);
}

TEST(state, a_scatter_touches_only_its_rows) {
  expect_a_cache_in_place(TEST_OPTIONS(.max_lanes = 1));
  expect_a_cache_in_place(TEST_OPTIONS(.max_lanes = 1, .unoptimized = 1));
}

TEST(gpu_state, a_scatter_touches_only_its_rows) {
  if (test_gpu_present()) expect_a_cache_in_place(TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .max_lanes = 1));
}

CUDA_PLAN_TEST(state, keeps_its_precision) {
  weft_graph_t *graph = new_graph();
  weft_value_t p = square(graph, "p", 4097);
  weft_value_t ones = weft_graph_state(graph, "ones", &(weft_tensor_t){FLOATS(2, 2), (float[]){1, 1, 1, 1}});
  weft_value_t next = weft_add(graph, p, weft_matmul(graph, ones, ones));
  weft_update_state(graph, p, next);
  weft_graph_output(graph, "y", weft_matmul(graph, next, ones));
  weft_session_t *session = run_twice(graph, TEST_FP16, "cast product chain cast product");
  EXPECT_STATE(session, "p", 4101, 4102, 4103, 4104);
  weft_session_destroy(session);
}

enum { STATES = 4, NODES = 10, LAUNCHES = 3 };

// The same graph for a seed, either with states or with inputs and outputs in their place.
static weft_graph_t *random_machine(uint64_t seed, bool has_states) {
  weft_graph_t *graph = new_graph();
  weft_value_t values[STATES + NODES];
  for (int i = 0; i < STATES; i++) {
    const char name[] = {(char)('a' + i), 0};
    values[i] = has_states ? square(graph, name, (float)i / 4) : weft_graph_input(graph, name, FLOATS(2, 2));
  }
  weft_value_t places = weft_graph_literal(graph, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 1, 2), (int64_t[]){1, 0}});
  for (uint64_t i = STATES; i < STATES + NODES; i++) {
    weft_value_t a = values[weft_random(&seed) % i];
    weft_value_t b = values[weft_random(&seed) % i];
    weft_value_t row = weft_slice(graph, b, 0, 0, 1);
    switch (weft_random(&seed) % 7) {
      case 0: values[i] = weft_add(graph, a, b); break;
      case 1: values[i] = weft_sub(graph, a, row); break;
      case 2: values[i] = weft_tanh(graph, weft_matmul(graph, a, b)); break;
      case 3: values[i] = transposed(graph, a); break;
      case 4: values[i] = scatter(graph, "scatter_elements", a, places, row); break;
      case 5: values[i] = weft_concat(graph, (weft_value_t[]){weft_tanh(graph, row), plus(graph, row, 1)}, 2, 0); break;
      default: values[i] = weft_sigmoid(graph, a);
    }
    weft_node_set_hint(graph, weft_value_producer(graph, values[i]), WEFT_HINT_IN_PLACE, weft_random(&seed) % 3 == 0);
    weft_node_set_stream(graph, weft_value_producer(graph, values[i]), (int32_t)(weft_random(&seed) % 3));
  }
  weft_graph_output(graph, "y", values[weft_random(&seed) % WEFT_COUNT(values)]);
  for (int i = 0; i < STATES; i++) {
    weft_value_t next = values[weft_random(&seed) % WEFT_COUNT(values)];
    if (has_states) weft_update_state(graph, values[i], next);
    if (!has_states) weft_graph_output(graph, (char[]){(char)('a' + i), 0}, weft_unary(graph, "identity", next));
  }
  return graph;
}

static bool launches_agree(weft_session_t *machine, weft_session_t *model) {
  weft_tensor_t got;
  weft_tensor_t want;
  for (size_t i = 0; i < STATES; i++) {
    const char *name = weft_session_state_name(machine, i);
    if (!EXPECT_OK(weft_session_state(machine, name, &got))) return false;
    EXPECT_OK(weft_session_set_input(model, name, &got));
  }
  bool agree = EXPECT_OK(weft_session_run(machine)) && EXPECT_OK(weft_session_run(model));
  for (size_t i = 0; agree && i <= STATES; i++) {
    agree = EXPECT_OK(i ? weft_session_state(machine, weft_session_state_name(machine, i - 1), &got)
                        : weft_session_output(machine, 0, &got)) &&
            EXPECT_OK(weft_session_output(model, i, &want)) && test_tensors_agree(&got, &want, TEST_F32_ERROR);
  }
  return agree;
}

TEST(state, random_machines_agree_with_feeding_outputs_back) {
  for (uint32_t seed = 1; seed <= 400; seed++) {
    weft_graph_t *stateful = random_machine(seed, true);
    weft_graph_t *stateless = random_machine(seed, false);
    weft_session_t *machine =
        test_session(stateful, TEST_OPTIONS(.shuffle_seed = seed, .unoptimized = seed % 4 == 0, .max_lanes = seed % 3));
    weft_session_t *model = test_session(stateless, TEST_UNOPTIMIZED);
    bool agree = machine && model;
    for (int i = 0; agree && i < LAUNCHES; i++) agree = launches_agree(machine, model);
    weft_session_destroy(machine);
    weft_session_destroy(model);
    weft_graph_destroy(stateful);
    weft_graph_destroy(stateless);
    if (!EXPECT_THAT(agree, "seed %u", seed)) return;
  }
}

TEST(state, the_checker_refuses_an_unsafe_merge) {
  weft_graph_t *graph = new_graph();
  weft_value_t p = square(graph, "p", 1);
  weft_update_state(graph, p, plus(graph, transposed(graph, p), 1));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  ASSERT(plan);
  EXPECT_STREQ(test_steps(plan).text, "add copy");
  plan->info.step_count = 1;
  EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, "state \"p\" does not end with its next value");
  plan->steps[0].node->outputs[0]->view = plan->graph->states.items[0]->view;
  EXPECT_FAILS(weft_plan_check(plan), WEFT_ERROR_INTERNAL, "overwrites state \"p\" while it reads it");
  plan->info.step_count = 2;
  plan->steps[0] = plan->steps[1];
  plan->steps[0].storages[0] = plan->graph->states.items[0];
  EXPECT_FAILS(weft_plan_check_states(plan), WEFT_ERROR_INTERNAL, "reads state \"p\" after it was overwritten");
  weft_plan_destroy(plan);
}

TEST(state, passes_through_a_loop_in_place) {
  weft_graph_t *body = new_graph();
  weft_value_t doubled = weft_mul(body, weft_graph_input(body, "x", FLOATS(1)), weft_scalar(body, WEFT_F32, 2));
  weft_graph_output(body, "again", weft_binary(body, "less", doubled, weft_scalar(body, WEFT_F32, 10)));
  weft_graph_output(body, "x", doubled);
  weft_graph_t *graph = new_graph();
  weft_value_t x = weft_graph_state(graph, "x", &(weft_tensor_t){FLOATS(1), (float[]){1}});
  weft_value_t next;
  weft_while(graph, weft_scalar(graph, WEFT_BOOL, 1), body, &x, 1, &next, 1);
  weft_update_state(graph, x, next);
  weft_session_t *session = run_twice(graph, TEST_DEFAULTS, "copy loop");
  EXPECT_STATE(session, "x", 32);
  weft_session_destroy(session);
  weft_graph_destroy(body);
}

TEST(state, is_saved_cloned_inlined_and_shown) {
  weft_graph_t *graph = counter();
  zeros(graph, "spare", FLOATS(1 << 20));
  char path[1024];
  snprintf(path, sizeof path, "%s/state.weft", test_directory());
  ASSERT_OK(weft_graph_save(graph, path));
  weft_graph_t *loaded;
  weft_graph_t *clone;
  ASSERT_OK(weft_graph_load(path, NULL, &loaded));
  ASSERT_OK(weft_graph_clone(loaded, &clone));
  EXPECT(weft_graph_equal(graph, clone));
  EXPECT_EQ(weft_graph_state_count(clone), 2);
  EXPECT_EQ(weft_graph_find_state(clone, "spare"), weft_graph_state_at(graph, 1));
  EXPECT(!weft_value_data(clone, weft_graph_state_at(clone, 1)));
  char *text;
  ASSERT_OK(weft_graph_dump(clone, &text));
  EXPECT_CONTAINS(text, "state    count  f32[1]");
  weft_string_free(text);
  ASSERT_OK(weft_graph_to_dot(clone, &text));
  EXPECT_CONTAINS(text, "g0n2 -> g0v2 [constraint=false, label=\" next\"]");
  weft_string_free(text);

  weft_graph_t *host = new_graph();
  weft_value_t x = weft_graph_input(host, "x", FLOATS(2));
  weft_value_t results[2];
  weft_graph_inline(host, clone, "first.", &x, 1, results, 2);
  weft_graph_inline(host, clone, "second.", results, 1, results, 2);
  weft_graph_output(host, "y", results[0]);
  weft_session_t *session = test_run(host, TEST_DEFAULTS, 2);
  EXPECT_STATE(session, "first.count", 11);
  EXPECT_STATE(session, "second.count", 11);
  weft_session_destroy(session);
  weft_graph_destroy(host);
  weft_graph_destroy(clone);
  weft_graph_destroy(loaded);
  weft_graph_destroy(graph);
}

TEST(state, misuse_is_refused_by_name) {
  weft_graph_t *inner = counter();
  weft_graph_t *graph = new_graph();
  weft_value_t h = square(graph, "h", 0);
  weft_value_t x = weft_graph_input(graph, "x", FLOATS(3));
  square(graph, "h", 0);
  zeros(graph, NULL, FLOATS(1));
  zeros(graph, "open", FLOATS(weft_graph_symbol(graph, "n")));
  weft_update_state(graph, x, x);
  weft_update_state(graph, h, x);
  weft_memset(graph, (weft_buffer_t){h}, 0);
  weft_child(graph, inner, &x, 1, (weft_value_t[2]){0}, 2);
  weft_update_state(graph, h, h);
  weft_update_state(graph, h, h);
  static const char *const faults[] = {"state \"h\" is declared twice",
                                       "a state needs a name",
                                       "state \"open\": its type must be fixed",
                                       "\"x\" is no state",
                                       "state \"h\" is f32[2,2], but its next value is f32[3]",
                                       "which only weft_update_state changes",
                                       "state \"count\" cannot be in an inner graph",
                                       "state \"h\" is updated by update_state #1 already"};
  for (size_t i = 0; i < WEFT_COUNT(faults); i++)
    EXPECT_FAILS(weft_graph_validate(graph, NULL, NULL), WEFT_ERROR_GRAPH, faults[i]);

  weft_session_t *session = test_session(inner, TEST_DEFAULTS);
  EXPECT_FAILS(weft_session_reset_state(session, "h"), WEFT_ERROR_ARGUMENT, "no state \"h\"");
  EXPECT_FAILS(weft_session_set_state(session, "count", &(weft_tensor_t){FLOATS(2), (float[2]){0}}),
               WEFT_ERROR_ARGUMENT, "state \"count\" is f32[1], not f32[2]");
  EXPECT_STATE(session, "count", 10);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
  weft_graph_destroy(inner);
}

// Each layer's update is added before the node that takes the gradient back through its old parameters.
TEST(state, an_optimiser_of_many_parameters_copies_none) {
  enum { LAYERS = 200 };
  weft_graph_t *graph = new_graph();
  weft_value_t x = weft_graph_input(graph, "x", FLOATS(2, 2));
  weft_value_t rate = weft_graph_state(graph, "rate", &(weft_tensor_t){FLOATS(1), (float[]){-0.125F}});
  weft_value_t gradient = weft_tanh(graph, x);
  for (int i = 0; i < LAYERS; i++) {
    char name[32];
    snprintf(name, sizeof name, "momentum%d", i);
    weft_value_t momentum = zeros(graph, name, FLOATS(2, 2));
    snprintf(name, sizeof name, "weight%d", i);
    weft_value_t weight = square(graph, name, 0);
    weft_value_t step = weft_add(graph, weft_mul(graph, momentum, rate), weft_matmul(graph, x, gradient));
    weft_update_state(graph, momentum, step);
    weft_update_state(graph, weight, weft_add(graph, weight, weft_mul(graph, rate, step)));
    gradient = weft_tanh(graph, weft_matmul(graph, gradient, transposed(graph, weight)));
  }
  weft_graph_output(graph, "gradient", gradient);
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  ASSERT(plan);
  EXPECT_EQ(plan->info.step_count, 1 + 2 * LAYERS + (WEFT_HAS_CUDA ? 1 : 2 * LAYERS));  // A GPU bundles the updates.
  weft_plan_destroy(plan);
}

TEST(state, a_kept_value_keeps_the_updates_that_it_needs) {
  weft_graph_t *graph = counter();
  char path[1024];
  snprintf(path, sizeof path, "%s/state.weft", test_directory());
  ASSERT_OK(weft_graph_save(graph, path));
  weft_graph_destroy(graph);
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.keep_count = 1;
  options.keep = (const char *[]){"z"};
  ASSERT_OK(weft_graph_load(path, &options, &graph));
  EXPECT_EQ(weft_graph_state_count(graph), 0);
  weft_graph_destroy(graph);
  options.keep = (const char *[]){"y"};
  ASSERT_OK(weft_graph_load(path, &options, &graph));
  weft_session_t *session = run_twice(graph, TEST_DEFAULTS, "add add");
  EXPECT_STATE(session, "count", 12);
  weft_session_destroy(session);
}
