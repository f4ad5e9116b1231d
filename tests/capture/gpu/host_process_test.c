// Weft inside the application's process: its allocators, its current device and its unread errors.
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "tests/capture/service.h"
#include "tests/simulator/simulator.h"

#define ON_GPU(index) MODEL_ON_GPU(.device_index = (index), .kernels = WEFT_KERNELS_LIBRARY, .cache_directory = "off")

static void open_service(service_t *service, service_stage_t *const *stages) {
  service_set_up();
  service_open(service);
  while (*stages && EXPECT_OK((*stages)(service))) stages++;
}

static bool has_two_gpus(void) {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count >= 2) return true;
  test_skip("one GPU");
  return false;
}

// A new thread has no context, and this one calls nothing but weft.
static void *serve_and_destroy(void *opaque) {
  service_t *service = opaque;
  for (service_stage_t *const *stage = service_start; *stage; stage++) EXPECT_OK((*stage)(service));
  EXPECT_OK(service_launch(service));
  weft_session_destroy(service->session);
  weft_session_destroy(service->bystander);
  weft_engine_destroy(service->engine);
  service->session = service->bystander = NULL;
  service->engine = NULL;
  int device = -1;
  EXPECT(!cudaGetDevice(&device) && device == 0);
  return NULL;
}

GPU_TEST(gpu_host_process, an_engine_on_device_1_makes_no_context_on_device_0) {
  if (!has_two_gpus()) return;
  service_t service = {.options = ON_GPU(1), .has_allocators = true};
  cudaSetDevice(1);
  open_service(&service, (service_stage_t *[]){NULL});
  size_t uses = test_gpu_is_simulated() ? SIMULATOR(weft_simulator_context_uses)(0) : 0;
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, serve_and_destroy, &service) && !pthread_join(thread, NULL));
  if (test_gpu_is_simulated()) EXPECT_EQ(SIMULATOR(weft_simulator_context_uses)(0), uses);
  service_close(&service);
  cudaSetDevice(0);
}

GPU_TEST(gpu_host_process, the_current_device_stays_and_its_memory_is_refused) {
  if (!has_two_gpus()) return;
  service_t service = {.options = ON_GPU(0), .has_allocators = true};
  open_service(&service, (service_stage_t *[]){NULL});
  void *foreign = NULL;
  int device = -1;
  EXPECT(!cudaSetDevice(1) && !cudaMalloc(&foreign, 256));
  for (service_stage_t *const *stage = service_life; *stage && EXPECT_OK((*stage)(&service)); stage++)
    EXPECT(!cudaGetDevice(&device) && device == 1);
  EXPECT_FAILS(weft_session_bind_input(service.session, "x0", &(weft_tensor_t){F32(1, SERVICE_WIDTH), foreign}),
               WEFT_ERROR_ARGUMENT, "input \"x0\": its memory is on GPU 1, but the engine is on GPU 0");
  EXPECT_FAILS(weft_session_bind_output(service.session, 0, foreign, 256), WEFT_ERROR_ARGUMENT, "is on GPU 1");
  service_close(&service);
  EXPECT(!cudaGetDevice(&device) && device == 1);
  EXPECT(!cudaFree(foreign) && !cudaSetDevice(0));
}

GPU_TEST(gpu_host_process, an_unread_error_of_the_applications_stays) {
  service_t service = {.options = ON_GPU(0)};
  EXPECT_EQ(cudaSetDevice(-1), cudaErrorInvalidDevice);
  open_service(&service, service_life);
  service_close(&service);
  weft_graph_t *graph = test_graph();
  test_output(graph, native_scale(graph, test_input(graph, F32(2)), test_number(graph, 3)));
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, 2);
  EXPECT_RUN(session, 3, 6);
  weft_session_destroy(session);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
}

GPU_TEST(gpu_host_process, a_session_outwaits_its_launch_on_a_stream_that_is_now_captured) {
  service_t service = {.options = ON_GPU(0), .has_allocators = true};
  open_service(&service, service_start);
  EXPECT_OK(service_launch(&service));
  EXPECT_EQ(cudaStreamBeginCapture(service.stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  weft_session_destroy(service.session);
  service.session = NULL;
  cudaGraph_t graph;
  EXPECT(!cudaStreamEndCapture(service.stream, &graph) && !cudaGraphDestroy(graph));
  service_close(&service);
}

typedef struct offer {
  char *memory;
  int returns;
} offer_t;

static void *give(void *offer, uint32_t device_index, size_t bytes) {
  (void)device_index, (void)bytes;
  return ((offer_t *)offer)->memory;
}

static void take(void *opaque, uint32_t device_index, void *memory) {
  (void)device_index;
  offer_t *offer = opaque;
  offer->returns += memory == offer->memory;
}

static void expect_refused(bool is_pinned, void *memory, weft_status_t status, const char *part) {
  offer_t offer = {memory, 0};
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  *(is_pinned ? &options.pinned : &options.device) = (weft_gpu_allocator_t){&offer, give, take};
  weft_context_t *context;
  weft_graph_t *graph;
  weft_engine_t *engine;
  weft_session_t *session;
  ASSERT_OK(weft_context_create(&options, &context));
  ASSERT_OK(weft_graph_create(context, &graph));
  test_output(graph, weft_relu(graph, test_input(graph, F32(4))));
  ASSERT_OK(weft_engine_create(graph, ON_THE_GPU, &engine));
  weft_status_t found = weft_session_create(engine, &session);
  EXPECT_FAILS(found == WEFT_OK ? test_feed(session, graph, 1) : found, status, part);
  EXPECT_EQ(offer.returns, memory != NULL);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}

GPU_TEST(gpu_host_process, what_an_allocator_gives_is_checked) {
  static _Alignas(WEFT_GPU_ALIGNMENT) char pageable[WEFT_GPU_ALIGNMENT];
  char *memory;
  ASSERT(cudaMalloc((void **)&memory, 1024) == cudaSuccess);
  expect_refused(false, memory + 64, WEFT_ERROR_ARGUMENT, "which is not aligned to 256 bytes");
  expect_refused(false, pageable, WEFT_ERROR_ARGUMENT, "which is not on GPU 0");
  expect_refused(true, pageable + 1, WEFT_ERROR_ARGUMENT, "the context's pinned allocator gave");
  expect_refused(true, memory, WEFT_ERROR_ARGUMENT, "which is not pinned and mapped");
  expect_refused(false, NULL, WEFT_ERROR_MEMORY,
                 "input \"x0\": out of GPU memory: 16 bytes were needed from the context's allocator, and GPU 0 has ");
  cudaFree(memory);
  weft_context_options_t half = {.struct_size = sizeof half, .device.allocate = give};
  EXPECT_FAILS(weft_context_create(&half, &(weft_context_t *){NULL}), WEFT_ERROR_ARGUMENT, "both allocate and release");
}

GPU_TEST(gpu_host_process, a_shortage_says_what_for_and_how_much) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_relu(graph, test_input(graph, F32(weft_graph_symbol(graph, "rows"), 1 << 20))));
  weft_session_t *session = test_session(graph, ON_THE_GPU);
  EXPECT_FAILS(weft_session_add_bucket(session, &(weft_tensor_t){F32(1 << 18, 1 << 20), NULL}), WEFT_ERROR_MEMORY,
               "\"x0\": out of GPU memory: 1099511627776 bytes were needed, and GPU 0 has ");
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

static void note_end(void *has_ended) {
  atomic_store((atomic_bool *)has_ended, true);
}

// Weft leaves such a graph alone, which would be a leak if CUDA did too.
GPU_TEST(gpu_host_process, a_broken_capture_destroys_the_graph_that_it_went_into) {
  static atomic_bool has_ended;
  atomic_store(&has_ended, false);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaUserObject_t witness;
  ASSERT(!cudaStreamCreate(&stream) && !cudaGraphCreate(&graph, 0));
  ASSERT(!cudaUserObjectCreate(&witness, &has_ended, note_end, 1, cudaUserObjectNoDestructorSync));
  ASSERT(!cudaGraphRetainUserObject(graph, witness, 1, cudaGraphUserObjectMove));
  ASSERT(!cudaStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, cudaStreamCaptureModeThreadLocal));
  if (test_gpu_is_simulated()) SIMULATOR(weft_simulator_excuse)(1);
  EXPECT(cudaStreamSynchronize(stream) && cudaStreamEndCapture(stream, &graph) && cudaGetLastError());
  for (int i = 0; i < 1000 && !atomic_load(&has_ended); i++) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  EXPECT(atomic_load(&has_ended));
  cudaStreamDestroy(stream);
}

static void *destroy_session(void *session) {
  weft_session_destroy(session);
  return NULL;
}

// The session holds the engine's last reference, and has called both libraries.
GPU_TEST(gpu_host_process, the_end_of_an_engine_spoils_no_capture_on_another_thread) {
  service_t service = {.options = ON_GPU(0)};
  open_service(&service, service_start);
  weft_engine_destroy(service.engine);
  weft_session_destroy(service.bystander);
  EXPECT_EQ(cudaStreamBeginCapture(service.stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, destroy_session, service.session) && !pthread_join(thread, NULL));
  cudaGraph_t graph;
  EXPECT(!cudaStreamEndCapture(service.stream, &graph) && !cudaGraphDestroy(graph));
  service.session = service.bystander = NULL;
  service.engine = NULL;
  service_close(&service);
}

GPU_TEST(simulator_host_process, engines_in_turn_share_the_libraries_handles) {
  if (!test_gpu_is_simulated()) SKIP("only the simulator counts handles");
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_relu(graph, test_input(graph, F32(4))));
  size_t handles = 0;
  for (int turn = 0; turn < 3; turn++) {
    weft_session_destroy(test_session(graph, ON_THE_GPU));
    if (turn) EXPECT_EQ(SIMULATOR(weft_simulator_library_handles)(), handles);
    handles = SIMULATOR(weft_simulator_library_handles)();
  }
  EXPECT(handles > 0);
  weft_graph_destroy(graph);
}
