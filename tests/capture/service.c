// The service's model, allocators and stages.
#include "tests/capture/service.h"

#include <time.h>

#include "runtime/base/table.h"
#include "tests/simulator/simulator.h"
#include "tests/support/files.h"
#include "weft/formats.h"
#include "weft/profile.h"

enum { ELEMENTS = SERVICE_MOST_ROWS * SERVICE_WIDTH };

static float question[ELEMENTS], answer[ELEMENTS];

static weft_tensor_t rows_at(float *data, int64_t rows) {
  return (weft_tensor_t){F32(rows, SERVICE_WIDTH), data};
}

void service_note_answer(const weft_graph_t *graph) {
  for (int i = 0; i < ELEMENTS; i++) question[i] = sinf((float)i);
  weft_session_t *oracle = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
  weft_tensor_t tensor = rows_at(question, SERVICE_MOST_ROWS);
  if (EXPECT_OK(weft_session_infer(oracle, &(weft_input_t){"x0", tensor}, 1)) &&
      EXPECT_OK(weft_session_output(oracle, 0, &tensor)))
    memcpy(answer, tensor.data, sizeof answer);
  weft_session_destroy(oracle);
}

// It calls cuBLASLt and both of cuDNN's interfaces, and has a generated kernel.
void service_set_up(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), SERVICE_WIDTH));
  x = test_conv(graph, weft_reshape(graph, x, INTEGERS(-1, 1, 2, 4)), 1, 3);
  x = test_linear(graph, weft_reshape(graph, x, INTEGERS(-1, SERVICE_WIDTH)), SERVICE_WIDTH);
  test_output(graph, weft_tanh(graph, weft_softmax(graph, x, -1)));
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  service_note_answer(graph);
  weft_graph_destroy(graph);
}

static void expect_answer(const float *got, int64_t rows) {
  for (int64_t i = 0; i < rows * SERVICE_WIDTH && EXPECT_NEAR(got[i], answer[i], TEST_F32_ERROR);) i++;
}

static bool is_on_gpu(const service_t *service) {
  return service->options.device == WEFT_DEVICE_CUDA;
}

static void *grant(service_t *service, uint32_t device_index, size_t bytes, bool is_pinned) {
  void *memory = NULL;
  int current = -1;
  service->calls.is_paused = true;
  EXPECT(!cudaGetDevice(&current) && current == (int)device_index && device_index == service->options.device_index);
  if (test_allocator_grants(&service->device))
    EXPECT_EQ(is_pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) : cudaMalloc(&memory, bytes), cudaSuccess);
  service->calls.is_paused = false;
  return memory;
}

// The service has one thing going at a time, so whatever is in flight may be using the memory, unless weft could
// not check it and hands it straight back.
static void take_back(service_t *service, void *memory, cudaError_t (*free_memory)(void *)) {
  const test_calls_t *calls = &service->calls;
  bool is_unused =
      calls->count == calls->failing_call && calls->failed && strcmp(calls->failed, "cudaPointerGetAttributes") == 0;
  EXPECT_THAT(is_unused || !test_gpu_is_simulated() || !SIMULATOR(weft_simulator_busy_streams)(),
              "memory is released with work in flight, after call %zu %s", calls->failing_call,
              calls->failed ? calls->failed : "");
  service->device.live--;
  free_memory(memory);
}

static void *allocate_device(void *service, uint32_t device_index, size_t bytes) {
  return grant(service, device_index, bytes, false);
}

static void *allocate_pinned(void *service, uint32_t device_index, size_t bytes) {
  return grant(service, device_index, bytes, true);
}

static void release_device(void *service, uint32_t device_index, void *memory) {
  (void)device_index;
  take_back(service, memory, cudaFree);
}

static void release_pinned(void *service, uint32_t device_index, void *memory) {
  (void)device_index;
  take_back(service, memory, cudaFreeHost);
}

// The callbacks' one `user` is the host allocator.
static void note_candidate(void *host, weft_log_level_t level, const char *message) {
  service_t *service = (service_t *)((char *)host - offsetof(service_t, host));
  const char *time = strstr(message, " takes ");
  if (level != WEFT_LOG_DEBUG || !time) return;
  uint64_t hash = weft_hash(message, (size_t)(time - message));
  size_t i = 0;
  while (i < service->candidate_count && service->candidates[i] != hash) i++;
  if (i == service->candidate_count && i < SERVICE_MOST_CANDIDATES)
    service->candidates[service->candidate_count++] = hash;
}

static weft_status_t create_context(service_t *service) {
  weft_context_options_t options = test_allocator_options(&service->host);
  options.log = note_candidate;
  if (service->has_allocators) {
    options.device = (weft_gpu_allocator_t){service, allocate_device, release_device};
    options.pinned = (weft_gpu_allocator_t){service, allocate_pinned, release_pinned};
  }
  return weft_context_create(&options, &service->context);
}

static weft_status_t load(service_t *service) {
  weft_load_options_t options = {.struct_size = sizeof options, .context = service->context};
  return weft_graph_load(test_path("m.weft").text, &options, &service->graph);
}

static weft_status_t create_engine(service_t *service) {
  return weft_engine_create(service->graph, &service->options, &service->engine);
}

static weft_status_t create_sessions(service_t *service) {
  if (!service->session) WEFT_TRY(weft_session_create(service->engine, &service->session));
  return weft_session_create(service->engine, &service->bystander);
}

weft_status_t service_ask(weft_session_t *session, int64_t rows) {
  weft_tensor_t tensor = rows_at(question, rows);
  WEFT_TRY(weft_session_bind_output(session, 0, NULL, 0));
  WEFT_TRY(weft_session_infer(session, &(weft_input_t){"x0", tensor}, 1));
  WEFT_TRY(weft_session_output(session, 0, &tensor));
  expect_answer(tensor.data, rows);
  return WEFT_OK;
}

static weft_status_t run(service_t *service) {
  return service_ask(service->session, 1);
}

static weft_status_t use_a_bucket(service_t *service) {
  weft_tensor_t request = rows_at(NULL, SERVICE_MOST_ROWS);
  const weft_tensor_t *bucket;
  WEFT_TRY(weft_session_add_bucket(service->session, &request));
  WEFT_TRY(weft_session_find_bucket(service->session, &request, &bucket));
  return service_ask(service->session, bucket->type.dims[0]);
}

static weft_status_t bind_to(service_t *service, float *x, float *y, int64_t rows) {
  memcpy(x, question, sizeof question);
  memset(y, 0, sizeof answer);
  weft_tensor_t input = rows_at(x, rows);
  WEFT_TRY(weft_session_bind_input(service->session, "x0", &input));
  WEFT_TRY(weft_session_bind_output(service->session, 0, y, weft_type_bytes(&input.type)));
  return weft_session_prepare(service->session);
}

static weft_status_t use_pageable_memory(service_t *service) {
  static float x[ELEMENTS];
  static float y[ELEMENTS];
  for (int64_t rows = 1; rows <= SERVICE_MOST_ROWS; rows++) {
    WEFT_TRY(bind_to(service, x, y, rows));
    WEFT_TRY(weft_session_launch(service->session, service->stream));
    WEFT_TRY(weft_session_wait(service->session));
    expect_answer(y, rows);
  }
  return WEFT_OK;
}

static weft_status_t time_and_profile(service_t *service) {
  WEFT_TRY(weft_session_time(service->session, &(double){0}));
  weft_profile_t *profile;
  WEFT_TRY(weft_session_profile(service->session, 1, &profile));
  weft_profile_destroy(profile);
  return WEFT_OK;
}

static void replay(const service_t *service, cudaGraph_t graph) {
  cudaGraphExec_t instance;
  ASSERT(cudaGraphInstantiate(&instance, graph, 0) == cudaSuccess);
  EXPECT(!cudaGraphLaunch(instance, service->stream) && !cudaStreamSynchronize(service->stream));
  expect_answer(service->pinned + ELEMENTS, 1);
  cudaGraphExecDestroy(instance);
}

static weft_status_t join_a_capture(service_t *service) {
  if (!is_on_gpu(service)) return WEFT_OK;
  WEFT_TRY(bind_to(service, service->pinned, service->pinned + ELEMENTS, 1));
  if (cudaStreamBeginCapture(service->stream, cudaStreamCaptureModeGlobal)) return weft_session_run(service->session);
  weft_status_t status = weft_session_launch(service->session, service->stream);
  service->calls.is_paused = true;
  cudaGraph_t graph = NULL;
  EXPECT_EQ(cudaStreamEndCapture(service->stream, &graph), cudaSuccess);
  if (status == WEFT_OK && !(service->calls.is_sticky && service->calls.failed)) replay(service, graph);
  cudaGraphDestroy(graph);
  service->calls.is_paused = false;
  return status;
}

// The output is misaligned, so a copy follows the graph.
weft_status_t service_launch(service_t *service) {
  if (!is_on_gpu(service)) return WEFT_OK;
  WEFT_TRY(bind_to(service, service->pinned, service->pinned + ELEMENTS + 1, 1));
  WEFT_TRY(weft_session_launch(service->session, NULL));
  return weft_session_launch(service->session, service->stream);
}

service_stage_t *const service_start[] = {create_context, load, create_engine, create_sessions, run, NULL};
service_stage_t *const service_life[] = {create_context,
                                         load,
                                         create_engine,
                                         create_sessions,
                                         run,
                                         use_a_bucket,
                                         use_pageable_memory,
                                         time_and_profile,
                                         join_a_capture,
                                         service_launch,
                                         NULL};

service_stage_t *const service_upkeep[] = {create_context,          service_build, create_engine,
                                           create_sessions,         run,           service_use_state,
                                           service_replace_weights, run,           NULL};

void service_open(service_t *service) {
  if (!is_on_gpu(service)) return;
  EXPECT(!cudaDeviceSynchronize() && !cudaStreamCreate(&service->stream) &&
         !cudaMallocHost((void **)&service->pinned, 3 * sizeof question));
}

void service_close(service_t *service) {
  weft_session_destroy(service->session);
  weft_session_destroy(service->bystander);
  weft_engine_destroy(service->engine);
  weft_graph_destroy(service->graph);
  weft_context_destroy(service->context);
  test_calls_watch(NULL);
  for (int tries = 0; tries < 1000 && weft_collect(); tries++) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  EXPECT_EQ(service->host.live, 0);
  EXPECT_EQ(service->device.live, 0);
  if (!is_on_gpu(service)) return;
  cudaFreeHost(service->pinned);
  cudaStreamDestroy(service->stream);
}
