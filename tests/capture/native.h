// What the tests of native nodes share: a few kernels, and short ways to run a graph on the GPU.
#pragma once

#include "tests/capture/models.h"
#include "tests/support/running.h"

// A test that needs a GPU. On the simulated one, it also fails if it leaves anything unfreed.
#define GPU_TEST(suite, name)              \
  static void suite##_##name##_body(void); \
  TEST(suite, name) {                      \
    native_test(suite##_##name##_body);    \
  }                                        \
  static void suite##_##name##_body(void)

void native_test(void (*body)(void));

#define SIMULATOR(function) ((__typeof__(&(function)))test_simulator_function(#function))

#define ON_THE_GPU TEST_OPTIONS(.device = WEFT_DEVICE_CUDA)

#define READ(id) \
  { WEFT_ARGUMENT_READ, .value = (id) }
#define WRITE(to) \
  { WEFT_ARGUMENT_WRITE, .buffer = (to) }
#define SCALAR(id) \
  { WEFT_ARGUMENT_SCALAR, .value = (id) }
#define ARGUMENTS(...) \
  .arguments = (weft_argument_t[]){__VA_ARGS__}, .argument_count = WEFT_COUNT(((weft_argument_t[]){__VA_ARGS__}))

// Holds scale(x, factor, y, int count), which sets y to x times factor; and
// reverse(x, y, long long count), one block of which goes through the end of 64 KiB of shared memory.
extern const char native_source[];

// Runs `scale` over the whole of x, as the node "scale". The code is native_source unless `spec` has some.
weft_value_t native_scale_with(weft_graph_t *graph, weft_kernel_spec_t spec, weft_value_t x, weft_value_t factor);

static inline weft_value_t native_scale(weft_graph_t *graph, weft_value_t x, weft_value_t factor) {
  return native_scale_with(graph, (weft_kernel_spec_t){.entry = "scale"}, x, factor);
}

// A session on the GPU, or NULL. Destroys the graph.
weft_session_t *native_open(weft_graph_t *graph);

// Sets an input to a list of floats, or to one number.
#define SET_FLOATS(session, name, ...) \
  EXPECT_OK(weft_session_set_input(    \
      session, name, &(weft_tensor_t){F32(WEFT_COUNT(((float[]){__VA_ARGS__}))), (float[]){__VA_ARGS__}}))

void native_set(weft_session_t *session, const char *name, weft_dtype_t dtype, double number);

// Runs the session, and compares its first output exactly.
#define EXPECT_RUN(session, ...) \
  native_expect_run(session, (double[]){__VA_ARGS__}, WEFT_COUNT(((double[]){__VA_ARGS__})), __FILE__, __LINE__)

void native_expect_run(weft_session_t *session, const double *want, size_t count, const char *file, int line);

// Preparing the graph on the GPU fails in this way. Destroys the graph.
void native_expect_refusal(weft_graph_t *graph, weft_status_t status, const char *part);

// How many of the native graph's own nodes have a type.
size_t native_count(const weft_session_t *session, enum cudaGraphNodeType type);
