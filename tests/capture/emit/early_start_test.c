// The simulator catches a kernel that touches its producer's output ahead of the wait.
#include "capture/emit/emit.h"
#include "tests/capture/native.h"
#include "tests/simulator/simulator.h"

static const char source[] =
    "#include \"capture/device/kernel.cuh\"\n"
    "extern \"C\" __global__ void produce(float *x) { x[threadIdx.x] = 7; }\n"
    "extern \"C\" __global__ void read_late(float *x) { wait_for_producers(); x[32 + threadIdx.x] = x[threadIdx.x]; }\n"
    "extern \"C\" __global__ void read_early(float *x) {\n"
    "  float early = x[threadIdx.x];\n"
    "  wait_for_producers();\n"
    "  x[32 + threadIdx.x] = early;\n"
    "}\n"
    "extern \"C\" __global__ void write_early(float *x) { x[threadIdx.x] = 1; wait_for_producers(); }\n";

static void add_kernel(weft_emitter_t *emitter, cudaLibrary_t library, const char *name, void *memory,
                       weft_frontier_t *frontier) {
  cudaKernel_t kernel;
  ASSERT(cudaLibraryGetKernel(&kernel, library, name) == cudaSuccess);
  struct cudaKernelNodeParams parameters = {kernel, {1, 1, 1}, {32, 1, 1}, .kernelParams = (void *[]){&memory}};
  EXPECT_OK(weft_emit_launch(emitter, &parameters, true, frontier));
}

// Gives what the consumer wrote, or -1 if the launch fails.
static float run_behind_producer(const char *consumer) {
  weft_emitter_t emitter = {0};
  weft_frontier_t frontier = {0};
  const void *cubin;
  cudaLibrary_t library = NULL;
  cudaGraphExec_t instance = NULL;
  float *memory = NULL;
  float result = -1;
  EXPECT_OK(weft_source_compile("early.cu", source, 90, &emitter.pool, &cubin));
  EXPECT(!cudaLibraryLoadData(&library, cubin, NULL, NULL, 0, NULL, NULL, 0) && !cudaGraphCreate(&emitter.graph, 0) &&
         !cudaMalloc((void **)&memory, 64 * sizeof *memory));
  add_kernel(&emitter, library, "produce", memory, &frontier);
  add_kernel(&emitter, library, consumer, memory, &frontier);
  EXPECT_OK(weft_emitter_instantiate(&emitter, &instance));
  if (!cudaGraphLaunch(instance, NULL) && !cudaStreamSynchronize(NULL))
    cudaMemcpy(&result, memory + 32, sizeof result, cudaMemcpyDefault);
  SIMULATOR(weft_simulator_clear_fault)();
  cudaGetLastError();
  EXPECT(!cudaGraphExecDestroy(instance) && !cudaGraphDestroy(emitter.graph) && !cudaFree(memory) &&
         !cudaLibraryUnload(library));
  weft_pool_clear(&emitter.pool);
  return result;
}

GPU_TEST(simulator_early_start, a_read_or_a_write_ahead_of_the_wait_is_caught) {
  if (!test_gpu_is_simulated()) SKIP("on a GPU it is a race");
  EXPECT_NEAR(run_behind_producer("read_late"), 7, 0);
  EXPECT(isnan(run_behind_producer("read_early")));
  SIMULATOR(weft_simulator_excuse)(1);
  EXPECT_NEAR(run_behind_producer("write_early"), -1, 0);
}
