// Custom ops on the GPU, with callbacks that behave and callbacks that do not.
#include "tests/capture/native.h"
#include "tests/simulator/simulator.h"

typedef const char *enqueue_t(const weft_custom_call_t *call, weft_stream_t stream);

static struct fixture {
  weft_context_t *context;
  int calls;
  cudaStream_t side;
  cudaEvent_t event;
} fixture;

static const char *same_type(const weft_custom_call_t *call) {
  call->outputs[0].type = call->inputs[0].type;
  return NULL;
}

static const char *swap(const weft_custom_call_t *call, weft_stream_t stream) {
  fixture.calls++;
  const float *x = call->inputs[0].data;
  float *y = call->outputs[0].data;
  bool failed = cudaMemcpyAsync(y, x + 1, sizeof *x, cudaMemcpyDeviceToDevice, stream) ||
                cudaMemcpyAsync(y + 1, x, sizeof *x, cudaMemcpyDeviceToDevice, stream);
  return failed ? "a copy failed" : NULL;
}

// Leaves the nodes that came before among the stream's last ones.
static const char *swap_aside(const weft_custom_call_t *call, weft_stream_t stream) {
  bool failed = cudaEventRecord(fixture.event, stream) || cudaStreamWaitEvent(fixture.side, fixture.event, 0) ||
                swap(call, fixture.side) || cudaEventRecord(fixture.event, fixture.side) ||
                cudaStreamWaitEvent(stream, fixture.event, 0);
  return failed ? "the fork failed" : NULL;
}

static const char *do_nothing(const weft_custom_call_t *call, weft_stream_t stream) {
  (void)call, (void)stream;
  return NULL;
}

static const char *give_up(const weft_custom_call_t *call, weft_stream_t stream) {
  swap(call, stream);
  return "the moon is full";
}

static const char *synchronise(const weft_custom_call_t *call, weft_stream_t stream) {
  (void)call;
  cudaStreamSynchronize(stream);
  return NULL;
}

// Two nodes of the op, on two lanes between a common producer and their sum. Destroy the fixture's context after it.
static weft_graph_t *diamond(enqueue_t *enqueue) {
  weft_graph_t *graph = NULL;
  fixture.calls = 0;
  EXPECT_OK(weft_context_create(NULL, &fixture.context));
  EXPECT_OK(weft_context_register_op(
      fixture.context, &(weft_custom_op_t){sizeof(weft_custom_op_t), "swap", .infer = same_type, .enqueue = enqueue}));
  EXPECT_OK(weft_graph_create(fixture.context, &graph));
  weft_value_t x = weft_unary(graph, "neg", test_input(graph, F32(2)));
  weft_value_t sides[2];
  for (int i = 0; i < 2; i++) {
    weft_graph_name_next(graph, "mine");
    sides[i] = TEST_NODE(graph, "swap", WEFT_ATTRIBUTES(WEFT_INT("side", i)), x);
    weft_node_set_stream(graph, weft_value_producer(graph, sides[i]), i);
  }
  test_output(graph, weft_add(graph, sides[0], sides[1]));
  return graph;
}

static void expect_swapped(enqueue_t *enqueue) {
  weft_session_t *session = native_open(diamond(enqueue));
  SET_FLOATS(session, "x0", 1, 2);
  for (int i = 0; i < 2; i++) EXPECT_RUN(session, -4, -2);
  EXPECT_EQ(fixture.calls, 2);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeMemcpy), 4);
  weft_session_destroy(session);
  weft_context_destroy(fixture.context);
}

GPU_TEST(gpu_custom, each_node_is_captured_once_and_never_timed) {
  expect_swapped(swap);
}

GPU_TEST(gpu_custom, it_may_fork_to_a_stream_of_its_own) {
  ASSERT(!cudaStreamCreateWithFlags(&fixture.side, cudaStreamNonBlocking) && !cudaEventCreate(&fixture.event));
  expect_swapped(swap_aside);
  cudaStreamDestroy(fixture.side);
  cudaEventDestroy(fixture.event);
}

GPU_TEST(gpu_custom, one_that_enqueues_nothing_is_an_empty_node) {
  weft_session_t *session = native_open(diamond(do_nothing));
  SET_FLOATS(session, "x0", 1, 2);
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeEmpty), 2);
  EXPECT_EQ(native_graph_read(session).edge_count, 4);
  weft_session_destroy(session);
  weft_context_destroy(fixture.context);
}

static void expect_refused(enqueue_t *enqueue, weft_status_t status, const char *part) {
  native_expect_refusal(diamond(enqueue), status, part);
  weft_context_destroy(fixture.context);
}

GPU_TEST(gpu_custom, a_failure_or_a_missing_callback_names_the_node) {
  expect_refused(give_up, WEFT_ERROR_FAULT, "swap \"mine\": the moon is full");
  expect_refused(NULL, WEFT_ERROR_UNSUPPORTED, "swap \"mine\": there is no way to run it on a GPU");
}

static void expect_broken_capture(weft_graph_t *graph) {
  if (test_gpu_is_simulated()) SIMULATOR(weft_simulator_excuse)(1);
  native_expect_refusal(graph, WEFT_ERROR_DEVICE, "swap \"mine\": it broke the capture of its stream");
}

GPU_TEST(gpu_custom, one_that_breaks_the_capture_is_named_and_leaks_nothing) {
  expect_broken_capture(diamond(synchronise));
  weft_context_destroy(fixture.context);

  weft_graph_t *branch = diamond(synchronise);
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(fixture.context, &graph));
  weft_value_t x = test_input(graph, F32(2));
  weft_if(graph, test_input(graph, (weft_type_t){.dtype = WEFT_BOOL}), branch, branch, (weft_value_t[]){x}, 1, &x, 1);
  test_output(graph, x);
  weft_graph_destroy(branch);
  expect_broken_capture(graph);
  weft_context_destroy(fixture.context);
  expect_swapped(swap);
}
