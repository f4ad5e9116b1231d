// Every node kind on the CPU executor.
#include "tests/support/running.h"

#define ON_CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .shuffle_seed = 1)
#define FLOATS(...) (float[]){__VA_ARGS__}, WEFT_COUNT(((float[]){__VA_ARGS__}))

static void set_floats(weft_session_t *session, const char *name, float *values, size_t count) {
  EXPECT_OK(weft_session_set_input(session, name, &(weft_tensor_t){F32((int64_t)count), values}));
}

static void expect_floats(weft_session_t *session, size_t index, const float *want, size_t count) {
  weft_tensor_t got;
  ASSERT_OK(weft_session_output(session, index, &got));
  ASSERT(weft_type_count(&got.type) == (int64_t)count);
  for (size_t i = 0; i < count; i++) EXPECT_NEAR(weft_tensor_get(&got, (int64_t)i), want[i], 0);
}

static void expect_refused(weft_graph_t *graph, weft_status_t status, const char *message) {
  weft_engine_t *engine;
  weft_session_t *session = NULL;
  weft_status_t got = weft_engine_create(graph, ON_CPU, &engine);
  if (got == WEFT_OK) got = weft_session_create(engine, &session);
  if (got == WEFT_OK) got = test_feed(session, graph, 2);
  EXPECT_FAILS(got == WEFT_OK ? weft_session_run(session) : got, status, message);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

static void double_first(void *user) {
  *(float *)user *= 2;
}

TEST(nodes, copies_events_and_a_host_call_run_in_order_at_each_launch) {
  float source[] = {1, 2, 3};
  float result[3];
  weft_graph_t *graph = test_graph();
  weft_buffer_t from = weft_graph_external_buffer(graph, "source", F32(3), WEFT_MEMORY_HOST, source);
  weft_buffer_t to = weft_graph_external_buffer(graph, "result", F32(3), WEFT_MEMORY_HOST, result);
  weft_buffer_t staged = weft_graph_buffer(graph, "staged", F32(3));
  weft_node_t upload = weft_memcpy(graph, staged, weft_buffer_read(graph, from));
  weft_memset_range(graph, staged, sizeof(float), sizeof(float), 0);
  weft_node_t download = weft_memcpy(graph, to, weft_unary(graph, "neg", weft_buffer_read(graph, staged)));
  weft_graph_add_edge(graph, weft_barrier(graph, (weft_node_t[]){upload, download}, 2),
                      weft_event_record(graph, "done", NULL));
  weft_node_t wait = weft_event_wait(graph, "done", NULL);
  weft_node_t call = weft_host_call(graph, "double", double_first, result, NULL, 0);
  weft_graph_add_edge(graph, wait, call);
  weft_node_set_stream(graph, upload, 0);
  weft_node_set_stream(graph, call, 1);
  weft_session_t *session = test_session(graph, ON_CPU);
  for (int launch = 1; launch < 8; launch++) {
    source[0] = (float)launch;
    EXPECT_OK(weft_session_run(session));
    EXPECT(result[0] == -2 * source[0] && result[1] == 0 && result[2] == -3);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(nodes, a_write_spares_the_input_or_weight_that_it_starts_from) {
  weft_graph_t *graph = test_graph();
  weft_buffer_t input = {test_input(graph, F32(2))};
  weft_buffer_t weight = {weft_graph_weight(graph, "w", &(weft_tensor_t){F32(2), (float[]){5, 6}})};
  weft_value_t sum = weft_add(graph, input.value, weight.value);
  weft_memcpy_range(graph, input, 0, sum, sizeof(float), sizeof(float));
  weft_memset_range(graph, weight, 0, sizeof(float), 0);
  test_output(graph,
              weft_add(graph, weft_add(graph, weft_buffer_read(graph, input), weft_buffer_read(graph, weight)), sum));
  weft_session_t *session = test_session(graph, ON_CPU);
  set_floats(session, "x0", FLOATS(1, 2));
  for (int launch = 0; launch < 2; launch++) {
    EXPECT_OK(weft_session_run(session));
    expect_floats(session, 0, FLOATS(8 + 0 + 6, 2 + 6 + 8));
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(nodes, an_undeclared_boundary_is_classified_and_init_gives_zeros) {
  weft_graph_t *graph = test_graph();
  weft_type_t type = F32(weft_graph_symbol(graph, "n"));
  weft_value_t x = weft_graph_buffer(graph, "x", type).value;
  weft_value_t zeros = weft_graph_buffer(graph, "zeros", type).value;
  weft_init(graph, zeros);
  weft_value_t difference = weft_sub(graph, zeros, x);
  weft_relu(graph, difference);
  weft_drop(graph, difference);
  weft_session_t *session = test_session(graph, ON_CPU);
  set_floats(session, "x", FLOATS(1, -2, -3));
  EXPECT_OK(weft_session_run(session));
  expect_floats(session, 0, FLOATS(0, 2, 3));
  EXPECT_EQ(weft_plan_info(weft_session_plan(session))->output_count, 1);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

// While the sum is under 100: x = x * factor if the sum is over 10, else x + 1.
static weft_graph_t *growth(void) {
  weft_graph_t *graphs[4];
  weft_value_t x[4];
  weft_value_t factor[4];
  for (int i = 0; i < 4; i++) {
    graphs[i] = test_graph();
    x[i] = test_input(graphs[i], F32(weft_graph_symbol(graphs[i], "n")));
    factor[i] = i < 3 ? test_input(graphs[i], F32(1))
                      : weft_graph_weight(graphs[i], "factor", &(weft_tensor_t){F32(1), &(float){3}});
  }
  test_output(graphs[0], weft_mul(graphs[0], x[0], factor[0]));
  test_output(graphs[1],
              weft_add(graphs[1], x[1], weft_graph_weight(graphs[1], "one", &(weft_tensor_t){F32(1), &(float){1}})));
  weft_graph_t *body = graphs[2];
  weft_value_t is_large = weft_binary(body, "greater", weft_sum(body, x[2], 0, false), test_number(body, 10));
  weft_value_t next;
  weft_if(body, is_large, graphs[0], graphs[1], (weft_value_t[]){x[2], factor[2]}, 2, &next, 1);
  test_output(body, weft_binary(body, "less", weft_sum(body, next, 0, false), test_number(body, 100)));
  test_output(body, next);
  weft_graph_t *graph = graphs[3];
  weft_value_t goes_on = weft_binary(graph, "less", weft_sum(graph, x[3], 0, false), test_number(graph, 100));
  weft_while(graph, goes_on, body, (weft_value_t[]){x[3], factor[3]}, 2, &next, 1);
  test_output(graph, next);
  for (int i = 0; i < 3; i++) weft_graph_destroy(graphs[i]);
  return graph;
}

TEST(nodes, conditionals_nest_and_follow_the_data_and_the_shape) {
  weft_graph_t *graph = growth();
  weft_session_t *session = test_session(graph, ON_CPU);
  set_floats(session, "x0", FLOATS(4, 5));
  EXPECT_OK(weft_session_run(session));
  expect_floats(session, 0, FLOATS(135, 162));
  set_floats(session, "x0", FLOATS(60, 70));
  EXPECT_OK(weft_session_run(session));
  expect_floats(session, 0, FLOATS(60, 70));
  set_floats(session, "x0", FLOATS(40));
  EXPECT_OK(weft_session_run(session));
  expect_floats(session, 0, FLOATS(120));
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

static weft_graph_t *slicing(int64_t end) {
  weft_graph_t *region = test_graph();
  test_output(region, weft_tanh(region, weft_slice(region, test_input(region, F32(4)), 0, 0, end)));
  return region;
}

static weft_graph_t *unequal_branches(bool is_known) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *regions[] = {slicing(1), slicing(2)};
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t condition = is_known ? weft_scalar(graph, WEFT_BOOL, 0) : test_input(graph, WEFT_TYPE(WEFT_BOOL, 1));
  weft_graph_name_next(graph, "choice");
  weft_if(graph, condition, regions[0], regions[1], &x, 1, &x, 1);
  test_output(graph, x);
  weft_graph_destroy(regions[0]);
  weft_graph_destroy(regions[1]);
  return graph;
}

TEST(nodes, branches_of_different_shapes_take_stages_unless_the_condition_is_known) {
  EXPECT_STEPS(unequal_branches(true), TEST_DEFAULTS, "tanh");
  weft_graph_t *graph = unequal_branches(false);
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 1);
  for (uint8_t flag = 0; session && flag < 2; flag++) {
    weft_tensor_t y;
    EXPECT_OK(weft_session_set_input(session, "x1", &(weft_tensor_t){WEFT_TYPE(WEFT_BOOL, 1), &flag}));
    if (EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &y)))
      EXPECT_EQ(y.type.dims[0], 2 - flag);
    EXPECT_EQ(weft_session_stage_count(session), 2);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(nodes, an_inlined_graph_fuses_with_its_surroundings) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *model = test_graph();
  test_output(model, test_linear(model, test_input(model, F32(weft_graph_symbol(model, "batch"), 8)), 8));
  weft_value_t x = test_input(graph, F32(3, 8));
  weft_graph_inline(graph, model, "model/", &x, 1, &x, 1);
  weft_graph_destroy(model);
  test_output(graph, weft_relu(graph, x));
  EXPECT_STEPS(graph, TEST_DEFAULTS, "product");
}

static const char *reverse_infer(const weft_custom_call_t *call) {
  if (call->inputs[0].type.dtype != WEFT_F32) return "needs floats";
  call->outputs[0].type = call->inputs[0].type;
  return NULL;
}

static const char *reverse_reference(const weft_custom_call_t *call) {
  int64_t count = weft_type_count(&call->inputs[0].type);
  for (int64_t i = 0; i < count; i++) weft_tensor_set(call->outputs, i, weft_tensor_get(call->inputs, count - 1 - i));
  return NULL;
}

static weft_graph_t *reversing(const weft_context_t *context, const char *op, weft_dtype_t dtype) {
  weft_graph_t *graph = NULL;
  EXPECT_OK(weft_graph_create(context, &graph));
  weft_value_t x = weft_reshape(graph, test_input(graph, WEFT_TYPE(dtype, WEFT_DIM_UNKNOWN)), INTEGERS(2, -1));
  x = weft_transpose(graph, x, INTEGERS(1, 0));
  weft_graph_name_next(graph, "flip");
  test_output(graph, weft_unary(graph, op, x));
  return graph;
}

TEST(nodes, a_custom_op_runs_its_reference_on_dense_operands) {
  weft_context_t *context;
  ASSERT_OK(weft_context_create(NULL, &context));
  weft_custom_op_t op = {sizeof op, "reverse", NULL, reverse_infer, reverse_reference, NULL};
  EXPECT_OK(weft_context_register_op(context, &op));
  EXPECT_FAILS(weft_context_register_op(context, &op), WEFT_ERROR_ARGUMENT, "\"reverse\" already");
  EXPECT_OK(
      weft_context_register_op(context, &(weft_custom_op_t){sizeof op, "gpu_only", NULL, reverse_infer, NULL, NULL}));

  weft_graph_t *graph = reversing(context, "reverse", WEFT_F32);
  weft_session_t *session = test_session(graph, ON_CPU);
  set_floats(session, "x0", FLOATS(1, 2, 3, 4));
  EXPECT_OK(weft_session_run(session));
  expect_floats(session, 0, FLOATS(4, 2, 3, 1));
  weft_session_destroy(session);
  weft_graph_destroy(graph);
  expect_refused(reversing(context, "reverse", WEFT_I32), WEFT_ERROR_GRAPH, "reverse \"flip\": needs floats");
  expect_refused(reversing(context, "gpu_only", WEFT_F32), WEFT_ERROR_UNSUPPORTED,
                 "gpu_only \"flip\": has no CPU reference");
  weft_context_destroy(context);
}

TEST(nodes, a_binding_serves_only_its_own_kind_and_size) {
  float memory[2] = {0};
  weft_context_t *context;
  ASSERT_OK(weft_context_create(NULL, &context));
  EXPECT_FAILS(weft_context_bind(context, "out", (weft_binding_t){.address = memory}), WEFT_ERROR_ARGUMENT,
               "has no kind");
  EXPECT_OK(weft_context_bind(context, "out", (weft_binding_t){WEFT_BINDING_HOST_BUFFER, memory, sizeof memory, NULL}));
  weft_graph_t *graphs[3];
  for (int64_t i = 0; i < 3; i++) {
    EXPECT_OK(weft_graph_create(context, &graphs[i]));
    weft_buffer_t out = weft_graph_external_buffer(graphs[i], "out", F32(i == 1 ? 3 : 2), WEFT_MEMORY_HOST, NULL);
    weft_memcpy_range(graphs[i], out, sizeof(float), test_number(graphs[i], 7), 0, sizeof(float));
  }
  weft_session_destroy(test_run(graphs[0], ON_CPU, 1));
  EXPECT_NEAR(memory[1], 7, 0);
  weft_graph_destroy(graphs[0]);
  expect_refused(graphs[1], WEFT_ERROR_GRAPH, "buffer \"out\": is bound to nothing of its memory and size");
  weft_event_wait(graphs[2], "out", NULL);
  expect_refused(graphs[2], WEFT_ERROR_GRAPH, "\"out\" is bound to nothing of its kind");
  weft_context_destroy(context);
}

TEST(nodes, a_hint_on_a_failed_call_adds_no_error) {
  weft_graph_t *graph = test_graph();
  weft_node_set_stream(graph, weft_value_producer(graph, weft_relu(graph, 99)), 0);
  EXPECT_EQ(weft_graph_error_count(graph), 1);
  weft_graph_destroy(graph);
}

TEST(nodes, device_code_and_unbound_names_are_refused_by_name) {
  weft_graph_t *graph = test_graph();
  weft_graph_name_next(graph, "mine");
  weft_kernel(graph, &(weft_kernel_spec_t){.struct_size = sizeof(weft_kernel_spec_t), .entry = "f", .code = ""});
  expect_refused(graph, WEFT_ERROR_UNSUPPORTED, "kernel \"mine\": is device code, which the CPU cannot run");

  graph = test_graph();
  weft_host_call(graph, "notify", NULL, NULL, NULL, 0);
  expect_refused(graph, WEFT_ERROR_GRAPH, "host_call #1: \"notify\" is bound to nothing");

  graph = test_graph();
  weft_event_wait(graph, "ready", NULL);
  expect_refused(graph, WEFT_ERROR_GRAPH, "event_wait #1: \"ready\" is bound to nothing");

  graph = test_graph();
  weft_memcpy(graph, weft_graph_external_buffer(graph, "out", F32(2), WEFT_MEMORY_HOST, NULL),
              test_input(graph, F32(2)));
  expect_refused(graph, WEFT_ERROR_GRAPH, "buffer \"out\": is bound to nothing");

  graph = test_graph();
  weft_memset(graph, weft_graph_buffer(graph, "scratch", F32(weft_graph_symbol(graph, "n"))), 0);
  expect_refused(graph, WEFT_ERROR_GRAPH, "buffer \"scratch\": the inputs do not give f32[n] a size");
}
