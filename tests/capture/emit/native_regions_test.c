// Child graphs, conditionals and loops, alone and nested.
#include "tests/capture/native.h"

#define ONE(element) ((weft_type_t){.dtype = (element)})

// x0 times the scalar x1, by a kernel. As a loop's body, it goes on while the sum is under 100.
static weft_graph_t *scaling(bool loops) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t y = native_scale(graph, x, test_input(graph, ONE(WEFT_F32)));
  if (loops) test_output(graph, weft_binary(graph, "less", weft_sum(graph, y, 0, false), test_number(graph, 100)));
  test_output(graph, y);
  return graph;
}

// Each of these takes x0 and x1 as scaling() does, and destroys the graphs that it is given.
static weft_graph_t *negation(void) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_unary(graph, "neg", test_input(graph, F32(2))));
  test_input(graph, ONE(WEFT_F32));
  return graph;
}

typedef enum kind { CHILD, IF, WHILE } kind_t;

// The condition is that the sum of x0 is above `least`.
static weft_graph_t *around(kind_t kind, double least, weft_graph_t *first, weft_graph_t *second) {
  weft_graph_t *graph = test_graph();
  weft_value_t inputs[2];
  inputs[0] = test_input(graph, F32(2));
  inputs[1] = test_input(graph, ONE(WEFT_F32));
  weft_value_t holds = weft_binary(graph, "less", test_number(graph, least), weft_sum(graph, inputs[0], 0, false));
  weft_value_t y = WEFT_NONE;
  weft_graph_name_next(graph, "region");
  if (kind == CHILD) weft_child(graph, first, inputs, 2, &y, 1);
  if (kind == IF) weft_if(graph, holds, first, second, inputs, 2, &y, 1);
  if (kind == WHILE) weft_while(graph, holds, first, inputs, 2, &y, 1);
  test_output(graph, y);
  weft_graph_destroy(first);
  weft_graph_destroy(second);
  return graph;
}

static weft_session_t *open_with(weft_graph_t *graph, double factor) {
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, 2);
  native_set(session, "x1", WEFT_F32, factor);
  return session;
}

GPU_TEST(gpu_regions, a_child_is_one_node_and_sees_a_scalar_change) {
  weft_session_t *session = open_with(around(CHILD, 0, around(CHILD, 0, scaling(false), NULL), NULL), 2);
  EXPECT_RUN(session, 2, 4);
  native_set(session, "x1", WEFT_F32, 5);
  EXPECT_RUN(session, 5, 10);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeGraph), 1);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeKernel), 0);
  EXPECT_EQ(weft_session_kernel_count(session), 1);
  weft_session_destroy(session);
}

GPU_TEST(gpu_regions, one_instance_takes_either_branch) {
  weft_session_t *session = open_with(around(IF, 0, scaling(false), negation()), 3);
  EXPECT_RUN(session, 3, 6);
  SET_FLOATS(session, "x0", 1, -2);
  EXPECT_RUN(session, -1, 2);
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeConditional), 1);
  EXPECT_EQ(weft_session_kernel_count(session), native_count(session, cudaGraphNodeTypeKernel) + 2);
  weft_session_destroy(session);
}

GPU_TEST(gpu_regions, a_loop_turns_as_often_as_the_device_says) {
  weft_session_t *session = open_with(around(WHILE, 0, scaling(true), NULL), 2);
  for (int i = 0; i < 2; i++) EXPECT_RUN(session, 64, 128);
  native_set(session, "x1", WEFT_F32, 10);
  EXPECT_RUN(session, 100, 200);
  SET_FLOATS(session, "x0", -1, -2);
  EXPECT_RUN(session, -1, -2);
  weft_session_destroy(session);
}

GPU_TEST(gpu_regions, conditionals_nest) {
  weft_graph_t *inner = around(IF, 10, around(CHILD, 0, scaling(false), NULL), around(WHILE, 0, scaling(true), NULL));
  weft_session_t *session = open_with(around(IF, 0, inner, negation()), 2);
  EXPECT_RUN(session, 64, 128);
  SET_FLOATS(session, "x0", 10, 20);
  EXPECT_RUN(session, 20, 40);
  SET_FLOATS(session, "x0", -1, -2);
  EXPECT_RUN(session, 1, 2);
  weft_session_destroy(session);
}

// Each turn swaps two values, which a copy back from one to the other would spoil, and scales one unless it is
// negative.
static weft_graph_t *swapping_body(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t turns = weft_sub(graph, test_input(graph, ONE(WEFT_F32)), test_number(graph, 1));
  weft_value_t first = test_input(graph, F32(2));
  weft_value_t second = test_input(graph, F32(2));
  weft_graph_t *choice = around(IF, 0, scaling(false), negation());
  weft_graph_inline(graph, choice, NULL, (weft_value_t[]){first, test_number(graph, 2)}, 2, &first, 1);
  weft_graph_destroy(choice);
  test_output(graph, weft_binary(graph, "less", test_number(graph, 0), turns));
  test_output(graph, turns);
  test_output(graph, second);
  test_output(graph, first);
  return graph;
}

GPU_TEST(gpu_regions, a_loop_carries_several_values_and_decides_afresh_each_turn) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *body = swapping_body();
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t carried[] = {test_input(graph, ONE(WEFT_F32)), x, weft_unary(graph, "neg", x)};
  weft_value_t results[3];
  weft_while(graph, weft_scalar(graph, WEFT_BOOL, 1), body, carried, 3, results, 3);
  test_output(graph, weft_concat(graph, results + 1, 2, 0));
  weft_graph_destroy(body);
  weft_session_t *session = open_with(graph, 3);
  EXPECT_RUN(session, 1, 2, 4, 8);
  weft_session_destroy(session);
}

// A branch with no outputs that clears the application's buffer, and copies it to the host.
static weft_graph_t *touching(void *device, void *host) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *then = test_graph();
  weft_buffer_t buffer = weft_graph_external_buffer(then, "device", F32(1), WEFT_MEMORY_DEVICE, device);
  weft_memset(then, buffer, 0);
  weft_graph_name_next(then, "report");
  weft_memcpy(then, weft_graph_external_buffer(then, "host", F32(1), WEFT_MEMORY_HOST, host),
              weft_buffer_read(then, buffer));
  weft_if(graph, test_input(graph, ONE(WEFT_BOOL)), then, NULL, NULL, 0, NULL, 0);
  weft_graph_destroy(then);
  return graph;
}

GPU_TEST(gpu_regions, a_lone_branch_may_write_to_pinned_memory) {
  void *device = NULL;
  void *host = NULL;
  ASSERT(!cudaMalloc(&device, sizeof(float)) && !cudaMallocHost(&host, sizeof(float)));
  weft_session_t *session = native_open(touching(device, host));
  for (int holds = 0; holds < 2; holds++) {
    *(float *)host = 1;
    native_set(session, "x0", WEFT_BOOL, holds);
    EXPECT_OK(weft_session_run(session));
    EXPECT_NEAR(*(float *)host, !holds, 0);
  }
  weft_session_destroy(session);
  native_expect_refusal(touching(device, &(float){0}), WEFT_ERROR_UNSUPPORTED,
                        "memcpy \"report\": inside a conditional, host memory must be pinned");
  cudaFree(device);
  cudaFreeHost(host);
}

GPU_TEST(gpu_regions, a_scalar_that_the_device_computes_cannot_be_passed_by_value) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *child = scaling(false);
  weft_value_t x = test_input(graph, F32(2));
  weft_child(graph, child, (weft_value_t[]){x, weft_sum(graph, x, 0, false)}, 2, &x, 1);
  test_output(graph, x);
  weft_graph_destroy(child);
  native_expect_refusal(graph, WEFT_ERROR_GRAPH, "kernel \"scale\": argument 1 is passed by value");
}

// x0 plus its element x1.
static weft_graph_t *lookup(const char *name) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t index = weft_cast(graph, test_input(graph, ONE(WEFT_F32)), WEFT_I64);
  weft_graph_name_next(graph, name);
  test_output(graph, weft_add(graph, x, weft_gather(graph, x, index, 0)));
  return graph;
}

GPU_TEST(gpu_regions, a_fault_names_its_node_and_the_regions_around_it) {
  weft_session_t *session = open_with(around(IF, 0, around(CHILD, 0, lookup("first"), NULL), lookup("second")), 9);
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_FAULT,
               "if \"region\": child \"region\": gather \"first\": an index is out of range");
  SET_FLOATS(session, "x0", -1, -2);
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_FAULT, "if \"region\": gather \"second\": an index");
  native_set(session, "x1", WEFT_F32, 1);
  EXPECT_RUN(session, -3, -4);
  weft_session_destroy(session);
}
