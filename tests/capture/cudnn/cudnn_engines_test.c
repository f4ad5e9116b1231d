// Asks cuDNN's real heuristics, with a described GPU in place of a present one, for engines for weft's graphs.
#include <dlfcn.h>

#include "capture/cudnn/cudnn_state.h"
#include "ops/cuda.h"
#include "runtime/plan/plan.h"
#include "tests/ops/formula.h"
#include "tests/support/running.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

// With no GPU, the cublasLtCreate that cuDNN's engines call for themselves fails and loses its own memory.
const char *__lsan_default_suppressions(void) {
  return "leak:libcudnn_engines_precompiled.so";
}
#endif

static const char hopper[] =
    "{\"deviceName\":\"NVIDIA H200\",\"deviceVer\":900,\"driverVer\":13000,\"cudaDeviceId\":0,"
    "\"pciDeviceId\":0,\"isTccDriver\":0,\"supportCoopLaunch\":1,\"multiProcessorCount\":132,\"warpSize\":32,"
    "\"maxGridSize\":[2147483647,65535,65535],\"maxBlockSize\":[1024,1024,64],\"maxCtasPerSM\":32,"
    "\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":2048,\"regsPerBlock\":65536,\"maxRegistersPerSM\":65536,"
    "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":232448,"
    "\"reservedSharedMemoryPerBlock\":1024,\"maxSharedMemoryPerSM\":233472,\"l2CacheSize\":52428800,"
    "\"totalGlobalMem\":150323855360,\"smClockRateKHz\":1980000,\"memClockRateKHz\":3201000}";

enum { MOST_ENGINES = 128 };

static weft_status_t count_if_deterministic(weft_cudnn_graph_t *graph, weft_cudnn_t configuration, int64_t *count) {
  weft_cudnn_t engine = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t found = 0;
  WEFT_TRY_CUDNN(cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                          &found, &engine));
  WEFT_TRY_CUDNN(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                          WEFT_COUNT(notes), &found, notes));
  bool is_deterministic = true;
  for (int64_t i = 0; i < found; i++) is_deterministic &= notes[i] != CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
  *count += is_deterministic;
  return WEFT_OK;
}

static weft_status_t count_engines(weft_cudnn_graph_t *graph, int64_t *out_count) {
  weft_cudnn_t device = weft_cudnn_create(graph, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, device, DEVICEPROP_JSON_REPRESENTATION, CHAR, sizeof hopper, hopper);
  weft_cudnn_t operations = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, operations, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, (int64_t)graph->operations.count,
                 graph->operations.items);
  weft_cudnn_t heuristic = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, heuristic, ENGINEHEUR_OPERATION_GRAPH, weft_cudnn_finish(graph, operations));
  WEFT_CUDNN_LINK(graph, heuristic, ENGINEHEUR_DEVICEPROP, weft_cudnn_finish(graph, device));
  WEFT_CUDNN_SET(graph, heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &(cudnnBackendHeurMode_t){CUDNN_HEUR_MODE_A});
  weft_cudnn_finish(graph, heuristic);
  weft_cudnn_t configurations[MOST_ENGINES];
  for (int i = 0; i < MOST_ENGINES; i++)
    configurations[i] = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  int64_t listed = 0;
  WEFT_TRY(graph->status);
  WEFT_TRY_CUDNN(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                          MOST_ENGINES, &listed, configurations));
  for (int64_t i = 0; i < WEFT_MIN(listed, MOST_ENGINES); i++)
    WEFT_TRY(count_if_deterministic(graph, configurations[i], out_count));
  return WEFT_OK;
}

// Gives the number of cuDNN lowerings that fit the node.
static int check_lowerings(const weft_ir_node_t *node, const char *formula) {
  int checked = 0;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&weft_cuda_target, node, i);
    if (weft_lowering_fit(lowering, node, &weft_cuda_target) == WEFT_FIT_NONE ||
        strcmp(lowering->library, "cudnn") != 0)
      continue;
    weft_variants_t variants = {0};
    int64_t count = 0;
    weft_status_t status = weft_cuda_of(lowering)->call->plan(&(weft_libraries_t){0}, node, &variants);
    if (status == WEFT_OK) status = count_engines(variants.state, &count);
    EXPECT_THAT(count > 0, "%s: lowering %d has no engine. %s", formula, i, status == WEFT_OK ? "" : weft_last_error());
    if (variants.state) weft_cuda_of(lowering)->call->release(NULL, variants.state);
    checked++;
  }
  return checked;
}

static void expect_engines(const char *formula) {
  formula_graph_t formulas = {0};
  ASSERT_OK(weft_graph_create(NULL, &formulas.graph));
  formula_add(&formulas, formula, WEFT_DTYPE_UNKNOWN, "subject");
  weft_plan_t *plan;
  if (EXPECT_OK(weft_plan_create(formulas.graph, NULL, formulas.inputs.items, &plan))) {
    int checked = 0;
    for (size_t i = 0; i < plan->info.step_count; i++) checked += check_lowerings(plan->steps[i].node, formula);
    EXPECT_THAT(checked > 0, "no cuDNN lowering fits %s", formula);
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(formulas.graph);
}

TEST(cudnn_engines, precompiled) {
  expect_engines(
      "conv(f16[1,256,14,14], weight f16[1024,256,1,1], weight f16[1024], f16[1,1024,14,14], "
      "activation=relu)");
  expect_engines(
      "conv(f16[1,3,224,224], weight f16[64,3,7,7], weight f16[64], pads=[3,3,3,3], strides=[2,2], "
      "activation=relu)");
}

TEST(cudnn_engines, go_back_through_convolutions) {
  expect_engines(
      "conv_transpose(f32[8,128,28,28], f32[128,64,3,3], strides=[2,2], pads=[1,1,1,1], output_padding=[1,1])");
  expect_engines("conv_transpose(f32[8,96,56,56], f32[96,1,3,3], pads=[1,1,1,1], group=96)");
  expect_engines("conv_transpose(f32[8,24,56,56], f32[24,96,1,1])");
  expect_engines(
      "conv_weight_gradient(f32[8,3,224,224], f32[8,32,112,112], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1])");
  expect_engines(
      "conv_weight_gradient(f32[8,96,56,56], f32[8,96,56,56], kernel_shape=[3,3], pads=[1,1,1,1], group=96)");
  expect_engines(
      "conv_weight_gradient(f32[8,128,14,14], f32[8,128,7,7], kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1], "
      "group=4)");
  expect_engines("conv_weight_gradient(f32[8,96,56,56], f32[8,24,56,56], kernel_shape=[1,1])");
  expect_engines(
      "conv_transpose(f16[8,128,28,28], f16[128,64,3,3], strides=[2,2], pads=[1,1,1,1], output_padding=[1,1])");
  expect_engines("conv_transpose(f16[8,96,56,56], f16[96,1,3,3], pads=[1,1,1,1], group=96)");
  expect_engines("conv_transpose(f16[8,24,56,56], f16[24,96,1,1])");
  expect_engines(
      "conv_weight_gradient(f16[8,3,224,224], f16[8,32,112,112], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1])");
  expect_engines(
      "conv_weight_gradient(f16[8,96,56,56], f16[8,96,56,56], kernel_shape=[3,3], pads=[1,1,1,1], group=96)");
  expect_engines(
      "conv_weight_gradient(f16[8,128,14,14], f16[8,128,7,7], kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1], "
      "group=4)");
  expect_engines("conv_weight_gradient(f16[8,96,56,56], f16[8,24,56,56], kernel_shape=[1,1])");
}

static weft_value_t layer(weft_graph_t *graph, weft_value_t x, int64_t filters, int64_t window) {
  return weft_relu(graph, test_batch_norm(graph, test_conv(graph, x, filters, window)));
}

// The heads are merged, and the second layers read slices of them and write parts of a concat.
TEST(cudnn_engines, take_some_of_a_tensors_channels) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, 192, 28, 28));
  weft_value_t parts[] = {layer(graph, layer(graph, x, 96, 1), 128, 3), layer(graph, layer(graph, x, 16, 1), 32, 3),
                          layer(graph, x, 64, 1)};
  test_output(graph, layer(graph, weft_concat(graph, parts, WEFT_COUNT(parts), 1), 8, 1));
  weft_plan_t *plan = test_plan(graph, TEST_FP16);
  if (EXPECT_STREQ(test_steps(plan).text, "cast conv conv conv conv conv cast")) {
    for (size_t i = 1; i <= 5; i++) EXPECT_EQ(check_lowerings(plan->steps[i].node, plan->steps[i].info.label), 2);
  }
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(cudnn_engines, compiled_at_run_time) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver) SKIP("cuDNN lists these engines only where a libcuda.so.1 loads");
  expect_engines("attention(f16[1,12,128,64], f16[1,12,128,64], f16[1,12,128,64])");
  expect_engines("attention(f16[1,12,128,64], f16[1,12,128,64], f16[1,12,128,64], f16[1,1,1,128])");
  expect_engines("attention(f16[2,12,33,64], f16[2,12,33,64], f16[2,12,33,64], f16[33,33])");
  expect_engines("attention(f16[1,12,128,64], f16[1,12,128,64], f16[1,12,128,64], causal=1)");
  expect_engines("attention(f16[1,12,128,64], f16[1,4,128,64], f16[1,4,128,64])");
  expect_engines("attention(f16[1,12,128,64], f16[1,4,128,64], f16[1,4,128,64], f16[1,1,1,128], causal=1)");
  expect_engines("average_pool(f16[1,64,112,112], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1])");
  expect_engines("relu(f16[1,512])");
  dlclose(driver);
}
