// Building and launching native graphs, on any GPU.
#include "tests/capture/models.h"

static void expect_mlp_steps(weft_session_t *session) {
  static const char *const labels[] = {"product: hidden, rectify", "product: logits", "softmax: scores"};
  const weft_plan_t *plan = weft_session_plan(session);
  ASSERT(weft_plan_info(plan)->step_count == WEFT_COUNT(labels));
  for (size_t i = 0; i < WEFT_COUNT(labels); i++) EXPECT_STREQ(weft_plan_step(plan, i)->label, labels[i]);
  size_t kernels = weft_session_kernel_count(session);
  EXPECT(kernels >= WEFT_COUNT(labels) && kernels <= native_graph_read(session).node_count);
}

TEST(gpu_capture, an_mlp_is_one_native_graph) {
  if (test_gpu_present()) model_check(model_mlp, MODEL_ON_GPU(.max_lanes = 0), expect_mlp_steps);
}

TEST(gpu_capture, branches_give_the_cpus_result_in_any_number_of_lanes) {
  if (!test_gpu_present()) return;
  model_check(model_mixed, MODEL_ON_GPU(.max_lanes = 1), NULL);
  model_check(model_mixed, MODEL_ON_GPU(.max_lanes = 4), NULL);
}

static void expect_a_line_of_kernels(weft_session_t *session) {
  struct cudaDeviceProp device;
  ASSERT(cudaGetDeviceProperties(&device, 0) == cudaSuccess);
  native_graph_t native = native_graph_read(session);
  EXPECT_EQ(native.node_count, 4);
  EXPECT_EQ(native.edge_count, 3);
  EXPECT_EQ(native_graph_programmatic_edges(&native), device.major >= 9 ? 3 : 0);
}

TEST(gpu_capture, generated_kernels_start_early_where_the_gpu_can) {
  if (test_gpu_present()) model_check(model_generated, MODEL_ON_GPU(.max_lanes = 0), expect_a_line_of_kernels);
}

static void expect_only_libraries(weft_session_t *session) {
  const weft_step_info_t *step;
  for (size_t i = 0; (step = weft_plan_step(weft_session_plan(session), i)); i++)
    EXPECT_STREQ(step->library, strcmp(step->op, "product") == 0 ? "cublaslt" : "cudnn");
}

TEST(gpu_capture, the_library_option_rules_out_generated_rivals) {
  if (!test_gpu_present()) return;
  model_check(model_mlp, MODEL_ON_GPU(.kernels = WEFT_KERNELS_LIBRARY), expect_only_libraries);
  model_check(model_mlp, MODEL_ON_GPU(.unoptimized = 1), expect_only_libraries);
}

TEST(gpu_capture, reduced_precisions_stay_close) {
  if (!test_gpu_present()) return;
  for (weft_precision_t precision = WEFT_PRECISION_TF32; precision <= WEFT_PRECISION_BF16; precision++) {
    weft_session_t *session = model_open(model_mixed, MODEL_ON_GPU(.precision = precision));
    if (EXPECT_OK(weft_session_run(session))) model_expect_output(model_mixed, session, 1e-2);
    weft_session_destroy(session);
  }
}

TEST(gpu_capture, launches_on_the_callers_stream) {
  if (!test_gpu_present()) return;
  weft_session_t *session = model_open(model_mlp, MODEL_ON_GPU(.max_lanes = 0));
  cudaStream_t stream;
  ASSERT(session && cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  for (int i = 0; i < 3; i++) EXPECT_OK(weft_session_launch(session, stream));
  EXPECT_OK(weft_session_wait(session));
  EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  model_expect_output(model_mlp, session, 1e-5);
  EXPECT_OK(weft_session_run(session));
  weft_session_destroy(session);
}

static weft_status_t look_up(weft_session_t *session, int64_t index) {
  WEFT_TRY(weft_session_set_input(session, "index", &(weft_tensor_t){{.dtype = WEFT_I64}, &index}));
  WEFT_TRY(weft_session_prepare(session));
  return weft_session_launch(session, NULL);
}

static void expect_faults_then_recovery(weft_session_t *session) {
  static const int64_t bad_indices[] = {-3, 4, INT64_MAX};
  for (size_t i = 0; i < WEFT_COUNT(bad_indices); i++) {
    ASSERT_OK(look_up(session, bad_indices[i]));
    EXPECT_FAILS(weft_session_wait(session), WEFT_ERROR_FAULT, "gather \"embed\": an index is out of range");
    weft_tensor_t y;
    EXPECT_FAILS(weft_session_output(session, 0, &y), WEFT_ERROR_ARGUMENT, "no outputs yet");
    ASSERT_OK(look_up(session, 1));
    ASSERT_OK(weft_session_output(session, 0, &y));
    EXPECT_NEAR(weft_tensor_get(&y, 0), 30, 0);
  }
}

// The model negates the index, so that the gather is not its first step.
TEST(gpu_capture, the_wait_reports_a_bad_index_and_the_session_goes_on) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(NULL, &graph));
  weft_value_t table =
      weft_graph_weight(graph, "table", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 3), (float[]){10, 20, 30}});
  weft_value_t index = weft_unary(graph, "neg", weft_graph_input(graph, "index", (weft_type_t){.dtype = WEFT_I64}));
  weft_graph_name_next(graph, "embed");
  weft_graph_output(graph, "y", weft_gather(graph, table, index, 0));
  weft_engine_t *engine;
  weft_session_t *session = NULL;
  if (EXPECT_OK(weft_engine_create(graph, &MODEL_ON_GPU(.max_lanes = 0), &engine)) &&
      EXPECT_OK(weft_session_create(engine, &session))) {
    expect_faults_then_recovery(session);
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}
