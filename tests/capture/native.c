// The kernels, and running graphs that use them.
#include "tests/capture/native.h"

#include "tests/simulator/simulator.h"

const char native_source[] =
    "extern \"C\" __global__ void __launch_bounds__(64) scale(const float *x, float factor, float *y, int "
    "count) {\n"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  if (i < count) y[i] = x[i] * factor;\n"
    "}\n"
    "extern \"C\" __global__ void reverse(const float *x, float *y, long long count) {\n"
    "  extern __shared__ float staged[];\n"
    "  staged[16383 - threadIdx.x] = x[threadIdx.x];\n"
    "  __syncthreads();\n"
    "  y[threadIdx.x] = staged[16384 - count + threadIdx.x];\n"
    "}\n";

static size_t live_objects(void) {
  return test_gpu_is_simulated() ? SIMULATOR(weft_simulator_live_objects)() : 0;
}

void native_test(void (*body)(void)) {
  if (!test_gpu_present()) return;
  size_t before = live_objects();
  body();
  EXPECT_EQ(live_objects(), before);
}

weft_value_t native_scale_with(weft_graph_t *graph, weft_kernel_spec_t spec, weft_value_t x, weft_value_t factor) {
  enum { THREADS = 2 };
  weft_type_t type = weft_value_type(graph, x);
  weft_buffer_t y = weft_graph_buffer(graph, NULL, type);
  weft_extent_t count = {0};
  for (int32_t i = 0; i < type.rank; i++) count.factors[i] = type.dims[i];  // A failed value has a rank of -1.
  weft_argument_t arguments[] = {READ(x), SCALAR(factor), WRITE(y), {WEFT_ARGUMENT_INT, .extent = count}};
  spec.struct_size = sizeof spec;
  if (!spec.code && spec.form == WEFT_CODE_SOURCE) spec.code = native_source;
  if (!spec.block[0]) spec.block[0] = THREADS;
  spec.grid[0] = count;
  spec.grid[0].divisor = spec.block[0];
  spec.arguments = arguments;
  if (!spec.argument_count) spec.argument_count = WEFT_COUNT(arguments);
  weft_graph_name_next(graph, "scale");
  weft_kernel(graph, &spec);
  return weft_buffer_read(graph, y);
}

weft_session_t *native_open(weft_graph_t *graph) {
  weft_session_t *session = test_session(graph, ON_THE_GPU);
  weft_graph_destroy(graph);
  return session;
}

void native_set(weft_session_t *session, const char *name, weft_dtype_t dtype, double number) {
  weft_tensor_t tensor = {{.dtype = dtype}, &(uint64_t){0}};
  weft_tensor_set(&tensor, 0, number);
  EXPECT_OK(weft_session_set_input(session, name, &tensor));
}

void native_expect_run(weft_session_t *session, const double *want, size_t count, const char *file, int line) {
  weft_tensor_t got;
  if (!test_status(weft_session_run(session), WEFT_OK, "", file, line) ||
      !test_status(weft_session_output(session, 0, &got), WEFT_OK, "", file, line) ||
      !test_equal(weft_type_count(&got.type), (long long)count, "the length", file, line)) {
    return;
  }
  for (size_t i = 0; i < count; i++) test_near(weft_tensor_get(&got, (int64_t)i), want[i], 0, "an element", file, line);
}

void native_expect_refusal(weft_graph_t *graph, weft_status_t status, const char *part) {
  weft_session_t *session = test_session(graph, ON_THE_GPU);
  if (session && EXPECT_OK(test_feed(session, graph, 2))) EXPECT_FAILS(weft_session_prepare(session), status, part);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

size_t native_count(const weft_session_t *session, enum cudaGraphNodeType type) {
  native_graph_t native = native_graph_read(session);
  size_t count = 0;
  for (size_t i = 0; i < native.node_count; i++) {
    enum cudaGraphNodeType found;
    count += cudaGraphNodeGetType(native.nodes[i], &found) == cudaSuccess && found == type;
  }
  return count;
}
