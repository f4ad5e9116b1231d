// The tensor-core primitives, and so on the simulated GPU their twins, lay fragments out as their comments say.
#include "tests/capture/native.h"

// y = x[:16] x[16:]ᵀ + x[:16] x[16:], where the last row of x is copied as zeros.
static const char source[] =
    "#include \"capture/device/tensor_core.cuh\"\n"
    "extern \"C\" __global__ void multiply(const f16 *x, f32 *y) {\n"
    "#if __CUDA_ARCH__ >= 800\n"
    "  f16 *tile = (f16 *)dynamic_shared();\n"
    "  int lane = threadIdx.x;\n"
    "  for (int i = 8 * lane; i < 512; i += 256) copy_async(tile + i, x + i, i < 496);\n"
    "  commit_copies();\n"
    "  await_copies<0>();\n"
    "  __syncthreads();\n"
    "  u32 a[4], by_rows[4], by_columns[4];\n"
    "  f16 *row = tile + lane % 16 * 16 + lane / 16 * 8;\n"
    "  load_matrices(a, row);\n"
    "  load_matrices(by_rows, row + 256);\n"
    "  load_matrices_transposed(by_columns, row + 256);\n"
    "  for (int half = 0; half < 2; half++) {\n"
    "    f32 sums[4] = {};\n"
    "    multiply_fragments<f16>(sums, a, by_rows[half], by_rows[half + 2]);\n"
    "    multiply_fragments<f16>(sums, a, by_columns[2 * half], by_columns[2 * half + 1]);\n"
    "    for (int i = 0; i < 4; i++) y[(lane / 4 + i / 2 * 8) * 16 + half * 8 + lane % 4 * 2 + i % 2] = sums[i];\n"
    "  }\n"
    "#endif\n"
    "}\n";

static double element(int row, int column) {
  return row == 31 ? 0 : (row * 7 + column * column) % 11 - 5;
}

GPU_TEST(gpu_tensor_cores, fragments_lie_as_documented) {
  struct cudaDeviceProp device;
  ASSERT(cudaGetDeviceProperties(&device, 0) == cudaSuccess);
  if (device.major < 8) SKIP("the GPU is older than sm_80");
  weft_tensor_t x = {WEFT_TYPE(WEFT_F16, 32, 16), (uint16_t[512]){0}};
  for (int i = 0; i < 512; i++) weft_tensor_set(&x, i, i < 496 ? element(i / 16, i % 16) : 1);
  double want[256] = {0};
  for (int i = 0; i < 256; i++) {
    for (int k = 0; k < 16; k++) want[i] += element(i / 16, k) * (element(16 + i % 16, k) + element(16 + k, i % 16));
  }

  weft_graph_t *graph = test_graph();
  weft_value_t input = test_input(graph, x.type);
  weft_buffer_t y = weft_graph_buffer(graph, NULL, F32(256));
  weft_kernel(graph, &(weft_kernel_spec_t){.struct_size = sizeof(weft_kernel_spec_t),
                                           .entry = "multiply",
                                           .code = source,
                                           .block = {32},
                                           .shared_bytes = 1024,
                                           ARGUMENTS(READ(input), WRITE(y))});
  test_output(graph, weft_buffer_read(graph, y));
  weft_session_t *session = native_open(graph);
  EXPECT_OK(weft_session_set_input(session, "x0", &x));
  native_expect_run(session, want, WEFT_COUNT(want), __FILE__, __LINE__);
  weft_session_destroy(session);
}
