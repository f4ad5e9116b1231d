// Copies, fills, events, host calls and barriers among tensor ops, and the edges that hints give.
#include "tests/capture/native.h"

static void add_one(void *user) {
  for (int i = 0; i < 4; i++) ((float *)user)[i] += 1;
}

// Peer memory is on the last GPU, which may be the only one.
static void *allocate_on_peer(size_t bytes) {
  int count = 0;
  void *memory = NULL;
  EXPECT(!cudaGetDeviceCount(&count) && !cudaSetDevice(count - 1) && !cudaMalloc(&memory, bytes) && !cudaSetDevice(0));
  return memory;
}

GPU_TEST(gpu_native, a_value_is_copied_through_every_memory_and_past_a_host_call) {
  void *pinned = NULL;
  void *device = NULL;
  float pageable[4];
  ASSERT(!cudaMallocHost(&pinned, sizeof pageable) && !cudaMalloc(&device, sizeof pageable));
  void *peer = allocate_on_peer(sizeof pageable);
  weft_graph_t *graph = test_graph();
  weft_buffer_t stops[] = {weft_graph_external_buffer(graph, "pinned", F32(4), WEFT_MEMORY_HOST, pinned),
                           weft_graph_external_buffer(graph, "pageable", F32(4), WEFT_MEMORY_HOST, pageable),
                           weft_graph_external_buffer(graph, "device", F32(4), WEFT_MEMORY_DEVICE, device),
                           weft_graph_external_buffer(graph, "peer", F32(4), WEFT_MEMORY_PEER, peer),
                           weft_graph_buffer(graph, "owned", F32(4))};
  weft_value_t x = weft_relu(graph, test_input(graph, F32(4)));
  for (size_t i = 0; i < WEFT_COUNT(stops); i++) {
    weft_memcpy(graph, stops[i], x);
    if (!i)
      weft_host_call(graph, "add_one", add_one, pinned, &(weft_argument_t){WEFT_ARGUMENT_UPDATE, .buffer = stops[i]},
                     1);
    x = weft_buffer_read(graph, stops[i]);
  }
  test_output(graph, weft_mul(graph, x, x));
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, -2, 3, 4);
  EXPECT_RUN(session, 4, 1, 16, 25);
  EXPECT_NEAR(pageable[3], 5, 0);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeMemcpy), WEFT_COUNT(stops));
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeHost), 1);
  weft_session_destroy(session);
  cudaFreeHost(pinned);
  cudaFree(device);
  cudaFree(peer);
}

GPU_TEST(gpu_native, ranges_keep_the_rest_and_empty_ones_are_empty_nodes) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_buffer_t bytes = weft_graph_raw_buffer(graph, NULL, 6);
  weft_memset(graph, bytes, 7);
  weft_memset_range(graph, bytes, 1, 1, 200);
  weft_memcpy_range(graph, bytes, 3, x, 6, 2);  // The upper half of 1.0f.
  weft_memset_range(graph, bytes, 6, 0, 9);
  weft_memcpy_range(graph, bytes, 0, x, 0, 0);
  test_output(graph, weft_buffer_read(graph, bytes));
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 0, 1);
  EXPECT_RUN(session, 7, 200, 7, 0x80, 0x3f, 7);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeMemset), 2);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeEmpty), 2);
  weft_session_destroy(session);
}

GPU_TEST(gpu_native, events_are_the_applications_or_the_graphs_own) {
  cudaEvent_t events[2];
  ASSERT(!cudaEventCreate(&events[0]) && !cudaEventCreate(&events[1]));
  weft_graph_t *graph = test_graph();
  weft_value_t y = weft_relu(graph, test_input(graph, F32(2)));
  weft_graph_add_edge(graph, weft_event_wait(graph, "start", events[0]), weft_value_producer(graph, y));
  weft_graph_add_edge(graph, weft_value_producer(graph, y), weft_event_record(graph, "inner", NULL));
  weft_node_t barrier = weft_barrier(graph, (weft_node_t[]){weft_event_wait(graph, "inner", NULL)}, 1);
  weft_graph_add_edge(graph, barrier, weft_event_record(graph, "end", events[1]));
  test_output(graph, y);
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", -1, 1);
  EXPECT_EQ(cudaEventRecord(events[0], NULL), cudaSuccess);
  EXPECT_RUN(session, 0, 1);
  float milliseconds = -1;
  EXPECT(cudaEventElapsedTime(&milliseconds, events[0], events[1]) == cudaSuccess && milliseconds >= 0);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeEventRecord), 2);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeWaitEvent), 2);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeEmpty), 1);
  weft_session_destroy(session);
  for (int i = 0; i < 2; i++) cudaEventDestroy(events[i]);
}

// Two kernels that need nothing of each other, and their sum. Gives how many native nodes wait for none.
static size_t roots_with_hints(int32_t first_stream, int32_t second_stream, double cost) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t branches[2];
  for (int i = 0; i < 2; i++) {
    branches[i] = native_scale(graph, x, test_number(graph, 2 + i));
    weft_node_set_stream(graph, weft_value_producer(graph, branches[i]), i ? second_stream : first_stream);
    weft_node_set_cost(graph, weft_value_producer(graph, branches[i]), cost);
  }
  test_output(graph, weft_add(graph, branches[0], branches[1]));
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, 2);
  EXPECT_RUN(session, 5, 10);
  size_t roots = 0;
  EXPECT_EQ(cudaGraphGetRootNodes(weft_session_native_graph(session), NULL, &roots), cudaSuccess);
  weft_session_destroy(session);
  return roots;
}

GPU_TEST(gpu_native, a_stream_hint_changes_the_edges_and_not_the_result) {
  EXPECT_EQ(roots_with_hints(0, 0, WEFT_NO_HINT), 1);
  EXPECT_EQ(roots_with_hints(0, 1, WEFT_NO_HINT), 2);
}

GPU_TEST(gpu_native, a_cost_hint_changes_the_edges_and_not_the_result) {
  EXPECT_EQ(roots_with_hints(WEFT_NO_HINT, WEFT_NO_HINT, 1), 1);
  EXPECT_EQ(roots_with_hints(WEFT_NO_HINT, WEFT_NO_HINT, 1e6), 2);
}
