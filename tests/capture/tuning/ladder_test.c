// Lowerings that are wrong, do not compile, are refused or fault: the answer stays right, or the error is clear.
#include <stdlib.h>

#include "capture/backend.h"
#include "capture/gpu/gpu.h"
#include "ops/cuda.h"
#include "runtime/engine/engine.h"
#include "runtime/ir/graph/builtin.h"
#include "tests/capture/native.h"
#include "tests/capture/starts.h"
#include "tests/simulator/simulator.h"

#define UNCACHED MODEL_ON_GPU(.cache_directory = "off")

static struct fixture {
  weft_support_t supports[64];
  weft_backend_t backend;
  int64_t refused_count;  // The library refuses a step of this many elements when it is called.
} fixture;

static bool right_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  kernel->variant = 0;
  return weft_cuda_of(&weft_elementwise_generated)->kernel(node, kernel);
}

static bool mirroring_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  weft_ir_node_t described = *node;
  described.op = &weft_op_abs;
  return right_kernel(&described, kernel);
}

static bool lazy_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  bool is_needed = right_kernel(node, kernel);
  kernel->blocks[0] = 1;
  return is_needed;
}

static bool garbled_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  (void)node;
  kernel->threads = 1;
  return weft_kernel_instantiate(kernel, "capture/device/kernel.cuh", "no_such_template<1>");
}

static bool faulting_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  (void)node;
  kernel->threads = 1;
  weft_kernel_integer(kernel, 0);
  weft_text_append(&kernel->source, "struct trapping { i64 unused; __device__ void run() const { __trap(); } };\n");
  return weft_kernel_instantiate(kernel, "capture/device/kernel.cuh", "trapping");
}

static weft_status_t plan_two(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                              weft_variants_t *variants) {
  (void)libraries, (void)node;
  variants->count = variants->wanted == WEFT_WANT_FIRST ? 1 : 2;
  variants->ranks[1] = 1;
  return WEFT_OK;
}

// As a copy, its first algorithm is wrong.
static weft_status_t zero_or_copy(const weft_invocation_t *call) {
  size_t bytes = weft_type_bytes(weft_output_type(call->node));
  cudaStream_t stream = call->libraries->stream;
  if (!call->variant) return WEFT_CUDA(cudaMemsetAsync(call->storages[1], 0, bytes, stream));
  return WEFT_CUDA(cudaMemcpyAsync(call->storages[1], call->storages[0], bytes, cudaMemcpyDefault, stream));
}

static weft_status_t refuse_a_size(const weft_invocation_t *call) {
  bool is_refused = weft_type_count(weft_output_type(call->node)) == fixture.refused_count;
  return is_refused ? weft_cublas_status(CUBLAS_STATUS_NOT_SUPPORTED, "call") : WEFT_OK;
}

static weft_fit_t as_last_resort(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)node, (void)target;
  return WEFT_FIT_LAST_RESORT;
}

static const weft_library_call_t zeroing_call = {plan_two, zero_or_copy, NULL},
                                 choosy_call = {plan_two, refuse_a_size, NULL};
static const weft_lowering_t mirroring = {WEFT_CUDA_KERNEL(mirroring_kernel), .name = "mirroring"},
                             lazy = {WEFT_CUDA_KERNEL(lazy_kernel), .name = "lazy"},
                             garbled = {WEFT_CUDA_KERNEL(garbled_kernel), .name = "garbled"},
                             faulting = {WEFT_CUDA_KERNEL(faulting_kernel), .name = "faulting"},
                             right = {WEFT_CUDA_KERNEL(right_kernel), .name = "right"},
                             plain = {WEFT_CUDA_KERNEL(right_kernel), .name = "plain", .fit = as_last_resort},
                             zeroing = {WEFT_CUDA_LIBRARY("zeroing", .call = &zeroing_call)},
                             choosy = {WEFT_CUDA_LIBRARY("choosy", .call = &choosy_call, .kernel = right_kernel)};

static void adapt(void *device, weft_target_t *target) {
  weft_cuda_backend.adapt(device, target);
  target->supports = fixture.supports;
}

// Starts an engine that runs one op by the given lowerings, and all others as usual.
static void start_with(start_t *start, weft_engine_options_t options, weft_support_t support) {
  size_t count = 1;
  fixture.supports[0] = support;
  for (const weft_support_t *row = weft_cuda_target.supports; row->op || row->traits; row++)
    fixture.supports[count++] = *row;
  fixture.backend = weft_cuda_backend;
  fixture.backend.adapt = adapt;
  start_open(start, options, false);
  start->tolerates_rejections = true;
  if (start->engine) start->engine->backend = &fixture.backend;
}

static void save_unary(const char *op, int64_t width) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_unary(graph, op, test_input(graph, F32(weft_graph_symbol(graph, "rows"), width))));
  start_save(graph);
}

static const char *first_route(const start_t *start) {
  const weft_plan_t *plan = weft_session_plan(start->session);
  return plan ? weft_lowering_name(plan->steps[0].lowering) : "";
}

// The wider step is too large for the reference to be asked first.
GPU_TEST(gpu_ladder, wrong_kernels_are_rejected_whichever_comes_first) {
  for (int64_t width = 1 << 10; width <= 1 << 17; width <<= 7) {
    save_unary("relu", width);
    start_t start;
    start_with(&start, UNCACHED, (weft_support_t){&weft_op_relu, .lowerings = {&mirroring, &lazy, &plain}});
    EXPECT_EQ(start_run(&start, 8).rejections, 2);
    EXPECT_STREQ(first_route(&start), "plain");
    start_close(&start);
  }
}

GPU_TEST(gpu_ladder, a_wrong_witness_convicts_nothing) {
  save_unary("relu", 1 << 17);
  start_t start;
  weft_lowering_t wrong_witness = mirroring;
  wrong_witness.fit = as_last_resort;
  start_with(&start, UNCACHED, (weft_support_t){&weft_op_relu, .lowerings = {&choosy, &wrong_witness}});
  EXPECT_EQ(start_run(&start, 8).rejections, 0);
  EXPECT_STREQ(first_route(&start), "choosy");
  start_close(&start);
}

// Some sums are nearly zero, and their logarithms differ with the order of summing.
GPU_TEST(gpu_ladder, rounding_behind_a_steep_activation_is_not_wrong) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_matmul(graph, test_input(graph, F32(100, 513)), test_weight(graph, F32(513, 128)));
  test_output(graph, weft_unary(graph, "log", x));
  start_save(graph);
  start_t start;
  weft_lowering_t in_order = weft_product_generated;
  in_order.fit = NULL;
  weft_support_t support = *weft_target_support(&weft_cuda_target, &weft_op_product);
  support.lowerings[0] = support.lowerings[1] = &in_order;
  memset(&support.lowerings[2], 0, sizeof support.lowerings - 2 * sizeof *support.lowerings);
  start_with(&start, UNCACHED, support);
  start.is_exact = false;
  EXPECT_EQ(start_run(&start, 1).rejections, 0);
  EXPECT_STREQ(test_steps(weft_session_plan(start.session)).text, "product");
  start_close(&start);
}

// Its second algorithm is right and may win, but another size would get its first.
GPU_TEST(gpu_ladder, a_library_with_a_wrong_algorithm_serves_no_other_size) {
  save_unary("identity", 64);
  start_t start;
  start_with(&start, UNCACHED, (weft_support_t){&weft_op_copy, .lowerings = {&zeroing, &plain}});
  EXPECT_EQ(start_run(&start, 8).rejections, 1);
  EXPECT_STREQ(first_route(&start), "zeroing");
  EXPECT(start_run(&start, 7).steps_timed > 0);
  start_close(&start);
}

GPU_TEST(gpu_ladder, a_kernel_that_does_not_compile_takes_no_other_with_it) {
  save_unary("relu", 64);
  const weft_lowering_t *const rivals[] = {&right, &plain};
  for (size_t i = 0; i < WEFT_COUNT(rivals); i++) {
    start_t start;
    start_with(&start, UNCACHED, (weft_support_t){&weft_op_relu, .lowerings = {&garbled, rivals[i]}});
    start_run(&start, 8);
    EXPECT_STREQ(first_route(&start), rivals[i]->name);
    start_close(&start);
  }
}

GPU_TEST(gpu_ladder, a_refusal_at_a_borrowed_size_is_tuned_away) {
  save_unary("relu", 64);
  start_t start;
  start_with(&start, UNCACHED, (weft_support_t){&weft_op_relu, .lowerings = {&choosy, &plain}});
  fixture.refused_count = (int64_t)7 * 64;
  const struct {
    int64_t rows;
    const char *route;
  } turns[] = {{8, "choosy"}, {7, "plain"}, {8, "choosy"}, {7, "plain"}};
  for (size_t i = 0; i < WEFT_COUNT(turns); i++) {
    start_run(&start, turns[i].rows);
    EXPECT_STREQ(first_route(&start), turns[i].route);
  }
  fixture.refused_count = 0;
  start_close(&start);
}

GPU_TEST(gpu_ladder, a_group_that_nothing_runs_is_decomposed_and_the_others_stay_fused) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(WEFT_F16, 1, 1, 4, 64));
  test_output(graph, weft_tanh(graph, weft_sigmoid(graph, weft_attention(graph, x, x, x, WEFT_NONE))));
  start_save(graph);
  start_t start;
  weft_engine_options_t options = MODEL_ON_GPU(.cache_directory = "off", .precision = WEFT_PRECISION_FP16);
  start_with(&start, options, (weft_support_t){&weft_op_chain, .lowerings = {&garbled}});
  start_run(&start, 1);
  EXPECT_STREQ(test_steps(weft_session_plan(start.session)).text, "attention sigmoid tanh");
  start_close(&start);

  start_with(&start, options, (weft_support_t){&weft_op_attention, .lowerings = {&garbled}});
  start_run(&start, 1);
  EXPECT_CONTAINS(test_steps(weft_session_plan(start.session)).text, "softmax");
  EXPECT_CONTAINS(test_steps(weft_session_plan(start.session)).text, "chain");
  start_close(&start);
}

static void expect_failure(start_t *start, weft_status_t status, const char *part) {
  EXPECT_OK(test_feed(start->session, start->graph, 8));
  EXPECT_FAILS(weft_session_run(start->session), status, part);
}

GPU_TEST(gpu_ladder, ends_in_an_error_that_names_the_node_and_the_cause) {
  save_unary("relu", 64);
  start_t start;
  start_with(&start, UNCACHED, (weft_support_t){&weft_op_relu, .lowerings = {&garbled}});
  for (int turn = 0; turn < 2; turn++) {
    expect_failure(&start, WEFT_ERROR_DEVICE, "relu #1: no way to run it works on this GPU: NVRTC failed");
    EXPECT_CONTAINS(weft_last_error(), "no_such_template");
  }
  start_close(&start);
}

TEST(simulator_ladder, the_next_start_does_without_what_faulted_at_any_size) {
  if (!test_gpu_is_simulated()) SKIP("a GPU would not recover");
  save_unary("relu", 64);
  test_path_t cache = test_path("cache");
  weft_support_t support = {&weft_op_relu, .lowerings = {&faulting, &right}};
  start_t start;
  start_with(&start, MODEL_ON_GPU(.cache_directory = cache.text), support);
  SIMULATOR(weft_simulator_excuse)(1);
  expect_failure(&start, WEFT_ERROR_DEVICE_LOST,
                 "faulting faulted while it was timed, and the next start will do without");
  start_close(&start);
  SIMULATOR(weft_simulator_clear_fault)();

  start_with(&start, MODEL_ON_GPU(.cache_directory = cache.text), support);
  for (int64_t rows = 8; rows <= 800; rows *= 100) {
    start_run(&start, rows);
    EXPECT_STREQ(first_route(&start), "right");
  }
  start_close(&start);
}

TEST(simulator_ladder, a_fault_never_bars_the_last_lowering) {
  if (!test_gpu_is_simulated()) SKIP("a GPU would not recover");
  save_unary("relu", 64);
  test_path_t cache = test_path("cache");
  start_t start;
  start_with(&start, MODEL_ON_GPU(.cache_directory = cache.text),
             (weft_support_t){&weft_op_relu, .lowerings = {&faulting, &faulting}});
  SIMULATOR(weft_simulator_excuse)(1);
  expect_failure(&start, WEFT_ERROR_DEVICE_LOST, "the process must restart");
  EXPECT(!strstr(weft_last_error(), "do without"));
  start_close(&start);
  SIMULATOR(weft_simulator_clear_fault)();
}

static size_t programmatic_edges(const char *refusal) {
  setenv("WEFT_SIMULATED_FAN_OUT", refusal, 1);
  start_t start;
  start_open(&start, MODEL_ON_GPU(.cache_directory = "off", .unoptimized = 1), false);
  start_run(&start, 1);
  cudaGraphEdgeData edges[8];
  cudaGraphNode_t ends[2][WEFT_COUNT(edges)];
  size_t count = WEFT_COUNT(edges);
  EXPECT_EQ(cudaGraphGetEdges(weft_session_native_graph(start.session), ends[0], ends[1], edges, &count), cudaSuccess);
  EXPECT_EQ(count, 3);
  size_t found = 0;
  for (size_t i = 0; i < count; i++) found += edges[i].type == cudaGraphDependencyTypeProgrammatic;
  start_close(&start);
  unsetenv("WEFT_SIMULATED_FAN_OUT");
  return found;
}

GPU_TEST(simulator_ladder, programmatic_edges_that_the_driver_refuses_become_full_ones) {
  if (!test_gpu_is_simulated()) SKIP("no simulated GPU");
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_tanh(graph, weft_sigmoid(graph, test_input(graph, F32(8))));
  for (int lane = 0; lane < 2; lane++) {
    weft_value_t y = weft_unary(graph, lane ? "exp" : "neg", x);
    weft_node_set_stream(graph, weft_value_producer(graph, y), lane);
    test_output(graph, y);
  }
  start_save(graph);
  EXPECT_EQ(programmatic_edges(""), 3);
  EXPECT_EQ(programmatic_edges("add"), 2);
  EXPECT_EQ(programmatic_edges("instantiate"), 0);
}
