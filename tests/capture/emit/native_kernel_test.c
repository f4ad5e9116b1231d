// The application's kernels: each form of code, their arguments, and what is wrong with either.
#include <nvrtc.h>

#include "capture/kernels/program.h"
#include "tests/capture/native.h"

#define SCALAR_F32 ((weft_type_t){.dtype = WEFT_F32})

// relu(-x * 3), with the product in the given code.
static weft_graph_t *tripling(weft_kernel_spec_t spec) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_unary(graph, "neg", test_input(graph, F32(3)));
  if (!spec.entry) spec.entry = "scale";
  test_output(graph, weft_relu(graph, native_scale_with(graph, spec, x, test_number(graph, 3))));
  return graph;
}

static void expect_tripled(weft_code_t form, const void *code, size_t bytes) {
  weft_session_t *session =
      native_open(tripling((weft_kernel_spec_t){.form = form, .code = code, .code_bytes = bytes}));
  SET_FLOATS(session, "x0", -1, 2, -3);
  EXPECT_RUN(session, 3, 0, 9);
  weft_session_destroy(session);
}

// These stand for a __global__ function, and for a CUDA runtime in the program, which alone knows that address.
static const char global_function;
static cudaKernel_t registered_kernel;

cudaError_t cudaGetKernel(cudaKernel_t *kernelPtr, const void *entryFuncAddr) {
  if (entryFuncAddr != &global_function) return cudaErrorInvalidDeviceFunction;
  *kernelPtr = registered_kernel;
  return cudaSuccess;
}

static void check_function_addresses(cudaKernel_t kernel) {
  registered_kernel = kernel;
  expect_tripled(WEFT_CODE_FUNCTION, &global_function, 0);

  weft_context_t *context;
  weft_graph_t *graph;
  ASSERT_OK(weft_context_create(NULL, &context));
  EXPECT_OK(weft_context_bind(context, "scale",
                              (weft_binding_t){WEFT_BINDING_FUNCTION, .address = (void *)&global_function}));
  if (EXPECT_OK(weft_graph_create(context, &graph))) {
    weft_kernel_spec_t spec = {.form = WEFT_CODE_FUNCTION, .entry = "scale"};
    test_output(graph, native_scale_with(graph, spec, test_input(graph, F32(2)), test_number(graph, 3)));
    weft_session_t *session = native_open(graph);
    SET_FLOATS(session, "x0", 1, 2);
    EXPECT_RUN(session, 3, 6);
    weft_session_destroy(session);
  }
  weft_context_destroy(context);
}

static void check_compiled_forms(nvrtcProgram program, weft_pool_t *pool) {
  struct cudaDeviceProp device;
  ASSERT(cudaGetDeviceProperties(&device, 0) == cudaSuccess);
  const char *option = weft_pool_format(pool, "-arch=sm_%d%d", device.major, device.minor);
  size_t ptx_bytes = 0;
  size_t cubin_bytes = 0;
  ASSERT(!nvrtcCompileProgram(program, 1, &option) && !nvrtcGetPTXSize(program, &ptx_bytes) &&
         !nvrtcGetCUBINSize(program, &cubin_bytes));
  char *ptx = weft_pool_allocate(pool, ptx_bytes, 1);
  char *cubin = weft_pool_allocate(pool, cubin_bytes, 1);
  ASSERT(!nvrtcGetPTX(program, ptx) && !nvrtcGetCUBIN(program, cubin));
  expect_tripled(WEFT_CODE_PTX, ptx, 0);
  expect_tripled(WEFT_CODE_CUBIN, cubin, cubin_bytes);
  native_expect_refusal(
      tripling((weft_kernel_spec_t){.form = WEFT_CODE_CUBIN, .code = cubin, .code_bytes = cubin_bytes / 2}),
      WEFT_ERROR_GRAPH, "kernel \"scale\": its code is not a whole cubin");

  cudaLibrary_t library;
  cudaKernel_t function;
  ASSERT(cudaLibraryLoadData(&library, cubin, NULL, NULL, 0, NULL, NULL, 0) == cudaSuccess);
  if (EXPECT_EQ(cudaLibraryGetKernel(&function, library, "scale"), cudaSuccess)) {
    expect_tripled(WEFT_CODE_FUNCTION, function, 0);
    check_function_addresses(function);
  }
  cudaLibraryUnload(library);
}

GPU_TEST(gpu_kernel, each_form_of_code_runs) {
  expect_tripled(WEFT_CODE_SOURCE, native_source, 0);
  nvrtcProgram program;
  weft_pool_t pool = {0};
  ASSERT(nvrtcCreateProgram(&program, native_source, "scale.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
  check_compiled_forms(program, &pool);
  nvrtcDestroyProgram(&program);
  weft_pool_clear(&pool);
}

TEST(kernel_source, may_include_the_toolkits_headers) {
  weft_pool_t pool = {0};
  const void *cubin;
  EXPECT_OK(weft_source_compile("half.cu",
                                "#include <cuda_fp16.h>\n"
                                "extern \"C\" __global__ void twice(__half *x) { *x = __hadd(*x, *x); }",
                                90, &pool, &cubin));
  weft_pool_clear(&pool);
}

GPU_TEST(gpu_kernel, a_mistake_is_a_message_that_names_the_node) {
  static const struct {
    weft_kernel_spec_t spec;
    weft_status_t status;
    const char *part;
  } mistakes[] = {
      {{.code = "__global__ void scale() { oops; }"}, WEFT_ERROR_DEVICE, "kernel \"scale\": NVRTC failed"},
      {{.code = "__global__ void scale() { oops; }"}, WEFT_ERROR_DEVICE, "kernel.cu(1): error: identifier \"oops\""},
      {{.entry = "absent"}, WEFT_ERROR_GRAPH, "\"scale\": its code has no extern \"C\" kernel \"absent\""},
      {{.argument_count = 3}, WEFT_ERROR_GRAPH, "\"scale\": the kernel takes 4 arguments, but is given 3"},
      {{.code = "extern \"C\" __global__ void scale(float *x) { *x = 0; }"},
       WEFT_ERROR_GRAPH,
       "takes 1 arguments, but is given 4"},
      {{.entry = "reverse"}, WEFT_ERROR_GRAPH, "argument 1 has 4 bytes, but the kernel's parameter has 8"},
      {{.block = {128}}, WEFT_ERROR_UNSUPPORTED, "a block has 128 threads, but the kernel allows 64"},
      {{.shared_bytes = 1 << 20}, WEFT_ERROR_UNSUPPORTED, "a block needs 1048576 bytes of shared memory"},
  };
  for (size_t i = 0; i < WEFT_COUNT(mistakes); i++)
    native_expect_refusal(tripling(mistakes[i].spec), mistakes[i].status, mistakes[i].part);
}

GPU_TEST(gpu_kernel, shared_memory_may_exceed_48_kib) {
  weft_graph_t *graph = test_graph();
  weft_buffer_t y = weft_graph_buffer(graph, NULL, F32(3));
  weft_value_t x = test_input(graph, F32(3));
  weft_kernel(graph,
              &(weft_kernel_spec_t){sizeof(weft_kernel_spec_t), .entry = "reverse", .code = native_source, .block = {3},
                                    .shared_bytes = 64 << 10,
                                    ARGUMENTS(READ(x), WRITE(y), {WEFT_ARGUMENT_LONG, .extent = {.factors = {3}}})});
  test_output(graph, weft_buffer_read(graph, y));
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, 2, 3);
  EXPECT_RUN(session, 3, 2, 1);
  weft_session_destroy(session);
}

static weft_session_t *open_scaling(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "length")));
  test_output(graph, native_scale(graph, x, weft_graph_input(graph, "factor", SCALAR_F32)));
  return native_open(graph);
}

GPU_TEST(gpu_kernel, a_scalar_is_patched_into_the_graph_and_its_instance) {
  weft_session_t *session = open_scaling();
  SET_FLOATS(session, "x0", 1, 2);
  native_set(session, "factor", WEFT_F32, 2);
  EXPECT_RUN(session, 2, 4);
  cudaGraphNode_t node = native_graph_read(session).nodes[0];
  native_set(session, "factor", WEFT_F32, -5);
  EXPECT_RUN(session, -5, -10);
  EXPECT(native_graph_read(session).nodes[0] == node);

  cudaGraphExec_t own;
  weft_tensor_t y;
  SET_FLOATS(session, "x0", 3, 4);
  ASSERT(cudaGraphInstantiate(&own, weft_session_native_graph(session), 0) == cudaSuccess);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && cudaGraphLaunch(own, NULL) == cudaSuccess &&
         cudaDeviceSynchronize() == cudaSuccess);
  if (EXPECT_OK(weft_session_output(session, 0, &y))) EXPECT_NEAR(weft_tensor_get(&y, 0), -15, 0);
  cudaGraphExecDestroy(own);
  weft_session_destroy(session);
}

GPU_TEST(gpu_kernel, the_grid_follows_a_symbol_and_each_shape_sees_the_latest_scalar) {
  weft_session_t *session = open_scaling();
  native_set(session, "factor", WEFT_F32, 2);
  SET_FLOATS(session, "x0", 1, 2, 3, 4, 5);
  EXPECT_RUN(session, 2, 4, 6, 8, 10);
  SET_FLOATS(session, "x0", 7);
  EXPECT_RUN(session, 14);
  native_set(session, "factor", WEFT_F32, 3);
  SET_FLOATS(session, "x0", 1, 2, 3, 4, 5);
  EXPECT_RUN(session, 3, 6, 9, 12, 15);

  EXPECT_OK(weft_session_set_input(session, "x0", &(weft_tensor_t){F32(0), NULL}));
  EXPECT_OK(weft_session_run(session));
  EXPECT_EQ(native_count(session, cudaGraphNodeTypeEmpty), 1);
  EXPECT_EQ(weft_session_kernel_count(session), 0);
  weft_session_destroy(session);
}

// The kernel moves elements, so a channels-last operand would show even if its output were laid out alike.
static weft_graph_t *rotated_between_convolutions(bool with_kernel) {
  enum { COUNT = 8 * 2 * 2 };
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_reshape(graph, test_input(graph, F32(COUNT)), INTEGERS(1, 8, 2, 2));
  float filters[8 * 8];
  int64_t next[COUNT];
  for (int i = 0; i < 8 * 8; i++) filters[i] = (float)(i % 7 - 3) / 4;
  for (int i = 0; i < COUNT; i++) next[i] = (i + 1) % COUNT;
  weft_value_t weight = weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(8, 8, 1, 1), filters});
  x = weft_conv2d(graph, x, weight, WEFT_NONE, 1, 0, 1);
  if (with_kernel) {
    weft_buffer_t y = weft_graph_buffer(graph, NULL, F32(1, 8, 2, 2));
    weft_kernel(graph, &(weft_kernel_spec_t){
                           sizeof(weft_kernel_spec_t), .entry = "rotate",
                           .code = "extern \"C\" __global__ void rotate(const float *x, float by, float *y) {\n"
                                   "  y[threadIdx.x] = by * x[(threadIdx.x + 1) % blockDim.x];\n}",
                           .block = {COUNT}, ARGUMENTS(READ(x), SCALAR(test_number(graph, 1)), WRITE(y))});
    x = weft_buffer_read(graph, y);
  } else {
    x = weft_gather(graph, weft_reshape(graph, x, INTEGERS(-1)), weft_integers(graph, next, COUNT), 0);
    x = weft_reshape(graph, x, INTEGERS(1, 8, 2, 2));
  }
  test_output(graph, weft_conv2d(graph, x, weight, WEFT_NONE, 1, 0, 1));
  return graph;
}

GPU_TEST(gpu_kernel, it_sees_row_major_floats_after_a_convolution_in_fp16) {
  weft_graph_t *graph = rotated_between_convolutions(true);
  weft_graph_t *oracle = rotated_between_convolutions(false);
  weft_session_t *got = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .precision = WEFT_PRECISION_FP16), 1);
  weft_session_t *want = test_run(oracle, TEST_DEFAULTS, 1);
  EXPECT(got && want && test_outputs_agree(got, want, TEST_F16_ERROR));
  weft_session_destroy(got);
  weft_session_destroy(want);
  weft_graph_destroy(graph);
  weft_graph_destroy(oracle);
}
