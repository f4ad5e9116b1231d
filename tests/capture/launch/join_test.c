// Launching inside the caller's stream capture.
#include <time.h>

#include "tests/capture/native.h"

typedef struct caller {
  cudaStream_t stream;
  float *numbers;  // Pinned: three tensors of WIDTH.
  float *between;  // On the GPU.
  cudaGraph_t graph;
} caller_t;

enum { WIDTH = 16 };

static caller_t open_caller(void) {
  caller_t caller = {0};
  EXPECT(!cudaStreamCreate(&caller.stream) && !cudaMallocHost((void **)&caller.numbers, sizeof(float[3][WIDTH])) &&
         !cudaMalloc((void **)&caller.between, sizeof(float[WIDTH])));
  return caller;
}

static void close_caller(const caller_t *caller) {
  cudaFree(caller->between);
  cudaFreeHost(caller->numbers);
  cudaStreamDestroy(caller->stream);
}

// y0 = x0 times a weight that is `factor` times the identity.
static weft_session_t *open_scaler(weft_context_t *context, float factor, weft_kernels_t kernels) {
  weft_graph_t *graph;
  weft_graph_create(context, &graph);
  float weight[WIDTH * WIDTH] = {0};
  for (int i = 0; i < WIDTH * WIDTH; i += WIDTH + 1) weight[i] = factor;
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), WIDTH));
  test_output(graph, weft_matmul(graph, x, weft_graph_weight(graph, "w", &(weft_tensor_t){F32(WIDTH, WIDTH), weight})));
  weft_session_t *session =
      test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .kernels = kernels, .plan_cache_bytes = 1));
  weft_graph_destroy(graph);
  return session;
}

static weft_status_t launch(weft_session_t *session, float *x, float *y, int64_t rows, cudaStream_t stream) {
  WEFT_TRY(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(rows, WIDTH), x}));
  WEFT_TRY(weft_session_bind_output(session, 0, y, rows * WIDTH * sizeof *y));
  WEFT_TRY(weft_session_prepare(session));
  return weft_session_launch(session, stream);
}

static float replay(const caller_t *caller, cudaGraphExec_t instance, float x) {
  for (int i = 0; i < WIDTH; i++) caller->numbers[i] = x;
  EXPECT(!cudaGraphLaunch(instance, caller->stream) && !cudaStreamSynchronize(caller->stream));
  return caller->numbers[2 * WIDTH - 1];
}

// CUDA reports a graph's end from a thread of its own.
static bool all_are_collected(void) {
  for (int tries = 0; tries < 1000 && weft_collect(); tries++) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  return !weft_collect();
}

// The second model is first prepared inside the capture, and everything of weft's is destroyed before the replays.
GPU_TEST(gpu_join, two_models_join_one_graph_and_live_as_long) {
  caller_t caller = open_caller();
  weft_context_t *context;
  ASSERT_OK(weft_context_create(NULL, &context));
  weft_session_t *twice = open_scaler(context, 2, WEFT_KERNELS_AUTO);
  weft_session_t *thrice = open_scaler(context, 3, WEFT_KERNELS_LIBRARY);
  EXPECT_OK(launch(twice, caller.between, caller.numbers, 1, NULL));
  EXPECT_OK(weft_session_wait(twice));

  ASSERT(cudaStreamBeginCapture(caller.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  EXPECT_OK(launch(twice, caller.numbers, caller.between, 1, caller.stream));
  EXPECT_OK(launch(thrice, caller.between, caller.numbers + WIDTH, 1, caller.stream));
  ASSERT(cudaStreamEndCapture(caller.stream, &caller.graph) == cudaSuccess);
  cudaGraphExec_t instance;
  ASSERT(cudaGraphInstantiate(&instance, caller.graph, 0) == cudaSuccess);
  cudaGraphDestroy(caller.graph);
  EXPECT_NEAR(replay(&caller, instance, 1), 6, 0);

  // Other pointers and other shapes, which would evict its plan, leave the caller's graph as it was.
  for (int64_t rows = 1; rows <= 3; rows++) EXPECT_OK(launch(twice, caller.numbers, caller.numbers, rows, NULL));
  EXPECT_OK(weft_session_wait(twice));
  EXPECT_NEAR(replay(&caller, instance, 2), 12, 0);

  weft_session_destroy(twice);
  weft_session_destroy(thrice);
  weft_context_destroy(context);
  EXPECT_EQ(weft_collect(), 2);
  EXPECT_NEAR(replay(&caller, instance, 3), 18, 0);
  cudaGraphExecDestroy(instance);
  EXPECT(all_are_collected());
  close_caller(&caller);
}

static weft_session_t *open_conditional(void) {
  weft_graph_t *branch = test_graph();
  test_output(branch, weft_relu(branch, test_input(branch, F32(1, WIDTH))));
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, WIDTH));
  weft_value_t is_positive = weft_binary(graph, "greater", weft_sum(graph, x, 1, false), test_number(graph, 0));
  weft_graph_name_next(graph, "choose");
  weft_value_t y;
  weft_if(graph, is_positive, branch, branch, &x, 1, &y, 1);
  test_output(graph, y);
  weft_graph_destroy(branch);
  return native_open(graph);
}

GPU_TEST(gpu_join, what_cannot_join_is_refused_and_spoils_nothing) {
  caller_t caller = open_caller();
  weft_session_t *conditional = open_conditional();
  weft_session_t *twice = open_scaler(NULL, 2, WEFT_KERNELS_AUTO);
  float pageable[WIDTH] = {0};
  EXPECT_OK(launch(twice, caller.between, caller.numbers, 1, caller.stream));
  ASSERT(cudaStreamBeginCapture(caller.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  EXPECT_FAILS(launch(conditional, caller.numbers, caller.between, 1, caller.stream), WEFT_ERROR_UNSUPPORTED,
               "if \"choose\": CUDA lets no conditional");
  EXPECT_FAILS(weft_session_wait(twice), WEFT_ERROR_ARGUMENT, "is being captured");
  weft_session_t *other = open_scaler(NULL, 2, WEFT_KERNELS_AUTO);
  EXPECT_FAILS(launch(other, pageable, caller.between, 1, caller.stream), WEFT_ERROR_ARGUMENT,
               "\"x0\" is bound to pageable memory");
  ASSERT(cudaStreamEndCapture(caller.stream, &caller.graph) == cudaSuccess);
  size_t nodes = 1;
  EXPECT(!cudaGraphGetNodes(caller.graph, NULL, &nodes) && !nodes);
  cudaGraphDestroy(caller.graph);
  EXPECT_OK(weft_session_wait(twice));
  weft_session_destroy(other);
  weft_session_destroy(twice);
  weft_session_destroy(conditional);
  close_caller(&caller);
}

GPU_TEST(gpu_join, the_native_graph_follows_the_bindings) {
  caller_t caller = open_caller();
  weft_session_t *session = open_scaler(NULL, 5, WEFT_KERNELS_LIBRARY);
  EXPECT_OK(launch(session, caller.between, caller.between, 1, NULL));
  EXPECT_OK(weft_session_wait(session));
  EXPECT_OK(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(1, WIDTH), caller.numbers}));
  EXPECT_OK(weft_session_bind_output(session, 0, caller.numbers + WIDTH, sizeof(float[WIDTH])));
  EXPECT_OK(weft_session_prepare(session));
  cudaGraphExec_t instance;
  ASSERT(cudaGraphInstantiate(&instance, weft_session_native_graph(session), 0) == cudaSuccess);
  EXPECT_NEAR(replay(&caller, instance, 2), 10, 0);
  cudaGraphExecDestroy(instance);
  weft_session_destroy(session);
  close_caller(&caller);
}

GPU_TEST(gpu_join, a_state_advances_with_each_replay) {
  caller_t caller = open_caller();
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(NULL, &graph));
  weft_value_t sum = weft_graph_state(graph, "sum", &(weft_tensor_t){F32(1, WIDTH), NULL});
  weft_value_t next = weft_add(graph, sum, test_input(graph, F32(1, WIDTH)));
  weft_update_state(graph, sum, next);
  test_output(graph, next);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA));
  weft_graph_destroy(graph);

  ASSERT(cudaStreamBeginCapture(caller.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  EXPECT_OK(launch(session, caller.numbers, caller.numbers + WIDTH, 1, caller.stream));
  ASSERT(cudaStreamEndCapture(caller.stream, &caller.graph) == cudaSuccess);
  cudaGraphExec_t instance;
  ASSERT(cudaGraphInstantiate(&instance, caller.graph, 0) == cudaSuccess);
  EXPECT_NEAR(replay(&caller, instance, 2), 2, 0);
  EXPECT_NEAR(replay(&caller, instance, 3), 5, 0);
  EXPECT_OK(weft_session_reset_state(session, "sum"));
  weft_session_destroy(session);
  EXPECT_NEAR(replay(&caller, instance, 4), 4, 0);
  EXPECT_NEAR(replay(&caller, instance, 4), 8, 0);
  EXPECT(!cudaGraphExecDestroy(instance) && !cudaGraphDestroy(caller.graph));
  EXPECT(all_are_collected());
  close_caller(&caller);
}
