// Threads on one engine. `make test-threads` runs these under ThreadSanitizer.
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "tests/support/device.h"
#include "tests/support/running.h"

#if WEFT_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

enum { THREADS = 8, WIDTH = 16, MOST_ROWS = 7, ROUNDS = 12, PATIENCE_SECONDS = 60 };

typedef float rows_t[MOST_ROWS][WIDTH];

// Each row of the output depends on that row of the input alone, so one serial run gives the results of all shapes.
static struct model {
  weft_graph_t *graph;
  weft_engine_options_t options;
  rows_t inputs[THREADS], outputs[THREADS];
} model;

static void open_model(const weft_context_t *context, weft_device_t device, weft_kernels_t kernels) {
  weft_graph_create(context, &model.graph);
  weft_graph_t *graph = model.graph;
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), WIDTH));
  test_output(graph, weft_softmax(graph, weft_add(graph, test_linear(graph, x, WIDTH), x), -1));
  model.options = *TEST_OPTIONS(.device = device, .kernels = kernels, .cache_directory = "off");
  weft_session_t *serial = test_session(graph, TEST_DEFAULTS);
  for (size_t i = 0; i < THREADS; i++) {
    weft_tensor_t tensor = test_random_tensor(F32(MOST_ROWS, WIDTH), 1, i);
    memcpy(model.inputs[i], tensor.data, sizeof(rows_t));
    EXPECT_OK(weft_session_set_input(serial, "x0", &tensor));
    free(tensor.data);
    EXPECT_OK(weft_session_run(serial));
    if (EXPECT_OK(weft_session_output(serial, 0, &tensor))) memcpy(model.outputs[i], tensor.data, sizeof(rows_t));
  }
  weft_session_destroy(serial);
}

static void expect_serial_result(size_t request, int64_t rows, void *got) {
  EXPECT(test_tensors_agree(&(weft_tensor_t){F32(rows, WIDTH), got},
                            &(weft_tensor_t){F32(rows, WIDTH), model.outputs[request]}, TEST_F32_ERROR));
}

static void run_copying(weft_session_t *session, size_t request, int64_t rows) {
  weft_tensor_t tensor = {F32(rows, WIDTH), model.inputs[request]};
  ASSERT_OK(weft_session_set_input(session, "x0", &tensor));
  ASSERT_OK(weft_session_run(session));
  ASSERT_OK(weft_session_output(session, 0, &tensor));
  expect_serial_result(request, rows, tensor.data);
}

static void launch_bound(weft_session_t *session, size_t request, int64_t rows, void *output, weft_stream_t stream) {
  ASSERT_OK(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(rows, WIDTH), model.inputs[request]}));
  ASSERT_OK(weft_session_bind_output(session, 0, output, sizeof(rows_t)));
  ASSERT_OK(weft_session_prepare(session));
  EXPECT_OK(weft_session_launch(session, stream));
}

typedef struct worker {
  pthread_t thread;
  size_t index;
  weft_engine_t *engine;
  weft_session_t *session;
} worker_t;

// The last launch is still in flight when the session is destroyed. Every other thread has pinned memory and a stream.
static void *serve(void *argument) {
  const worker_t *self = argument;
  rows_t pageable;
  void *output = pageable;
  weft_stream_t stream = NULL;
#if WEFT_HAS_CUDA
  if (model.options.device == WEFT_DEVICE_CUDA && self->index % 2)
    EXPECT(!cudaMallocHost(&output, sizeof(rows_t)) && !cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
#endif
  int64_t rows = 0;
  size_t request = 0;
  for (size_t round = 0; round < ROUNDS; round++) {
    request = (self->index + round) % THREADS;
    rows = 1 + (int64_t)((3 * self->index + round * round) % MOST_ROWS);
    if (round % 3 == 0) run_copying(self->session, request, rows);
    launch_bound(self->session, request, rows, output, stream);
    if (round == ROUNDS - 1) break;
#if WEFT_HAS_CUDA
    if (stream) EXPECT(!cudaStreamSynchronize(stream));
#endif
    EXPECT_OK(weft_session_wait(self->session));
    expect_serial_result(request, rows, output);
  }
  weft_session_destroy(self->session);
  expect_serial_result(request, rows, output);
#if WEFT_HAS_CUDA
  if (stream) EXPECT(!cudaStreamDestroy(stream) && !cudaFreeHost(output));
#endif
  return NULL;
}

// Other engines start, compile and end meanwhile. The engine under test is freed by whichever thread ends last.
static void serve_on_all_threads(weft_device_t device, weft_kernels_t kernels, uint64_t plan_cache_bytes) {
  open_model(NULL, device, kernels);
  model.options.plan_cache_bytes = plan_cache_bytes;
  weft_engine_t *engine;
  ASSERT_OK(weft_engine_create(model.graph, &model.options, &engine));
  worker_t workers[THREADS];
  for (size_t i = 0; i < THREADS; i++) {
    workers[i].index = i;
    ASSERT_OK(weft_session_create(engine, &workers[i].session));
    ASSERT(!pthread_create(&workers[i].thread, NULL, serve, &workers[i]));
  }
  weft_session_t *stranger = test_session(model.graph, &model.options);
  run_copying(stranger, 0, 2);
  weft_session_destroy(stranger);
  weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
  EXPECT_OK(weft_engine_counters(engine, &counters));
  EXPECT(counters.evictions <= counters.misses);
  weft_engine_destroy(engine);
  weft_graph_destroy(model.graph);
  for (size_t i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
}

TEST(threads, eight_get_serial_results) {
  serve_on_all_threads(WEFT_DEVICE_CPU, WEFT_KERNELS_AUTO, 0);
}

TEST(threads, eight_get_serial_results_while_plans_are_evicted) {
  serve_on_all_threads(WEFT_DEVICE_CPU, WEFT_KERNELS_AUTO, 1);
}

static void *open_engine(void *argument) {
  worker_t *self = argument;
  EXPECT_OK(weft_engine_create(model.graph, &model.options, &self->engine));
  return NULL;
}

// As the first GPU test of weft_thread_tests, this one races to load NVIDIA's libraries.
TEST(gpu_threads, eight_open_the_gpu_at_once) {
  if (!test_gpu_present()) return;
  open_model(NULL, WEFT_DEVICE_CUDA, WEFT_KERNELS_AUTO);
  worker_t workers[THREADS];
  for (size_t i = 0; i < THREADS; i++) ASSERT(!pthread_create(&workers[i].thread, NULL, open_engine, &workers[i]));
  for (size_t i = 0; i < THREADS; i++) {
    pthread_join(workers[i].thread, NULL);
    weft_engine_destroy(workers[i].engine);
  }
  weft_graph_destroy(model.graph);
}

TEST(gpu_threads, eight_get_serial_results) {
  if (test_gpu_present()) serve_on_all_threads(WEFT_DEVICE_CUDA, WEFT_KERNELS_AUTO, 0);
}

TEST(gpu_threads, eight_get_serial_results_while_plans_are_evicted) {
  if (test_gpu_present()) serve_on_all_threads(WEFT_DEVICE_CUDA, WEFT_KERNELS_LIBRARY, 1);
}

// Stops one thread inside a callback until another lets it go.
static struct gate {
  sem_t reached, opened;
  atomic_bool was_forced;
} gate;

static void close_gate(void) {
  sem_init(&gate.reached, 0, 0);
  sem_init(&gate.opened, 0, 0);
  gate.was_forced = false;
}

static bool await(sem_t *event, long milliseconds) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  long nanoseconds = until.tv_nsec + milliseconds * 1000000;
  until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  return sem_timedwait(event, &until) == 0;
}

static void stop_at_gate(long milliseconds) {
  sem_post(&gate.reached);
  gate.was_forced = !await(&gate.opened, milliseconds);
}

static _Thread_local const char *stopping_message;

static void stop_at_message(void *user, weft_log_level_t level, const char *message) {
  (void)user, (void)level;
  if (!stopping_message || !strstr(message, stopping_message)) return;
  stopping_message = NULL;
  stop_at_gate(1000L * PATIENCE_SECONDS);
}

typedef struct compiler {
  weft_session_t *session;
  const char *message;
} compiler_t;

static void *compile_new_shape(void *argument) {
  const compiler_t *self = argument;
  stopping_message = self->message;
  run_copying(self->session, 0, MOST_ROWS);
  return NULL;
}

// `old` holds the last reference to an evicted plan, and the engine has the plan for two rows.
static void do_all_but_compile(weft_engine_t *engine, weft_session_t *old) {
  run_copying(old, 1, 1);
  weft_session_destroy(old);
  weft_session_t *fresh;
  ASSERT_OK(weft_session_create(engine, &fresh));
  rows_t output;
  launch_bound(fresh, 2, 2, output, NULL);
  EXPECT_OK(weft_session_wait(fresh));
  expect_serial_result(2, 2, output);
  weft_session_destroy(fresh);
  weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
  EXPECT_OK(weft_engine_counters(engine, &counters));
  EXPECT(counters.hits == 1 && counters.misses == 2 && counters.evictions == 1);
}

static void expect_no_stall(weft_context_t *context, const char *message) {
  model.options.plan_cache_bytes = model.options.tune_every_shape = 1;
  weft_engine_t *engine;
  weft_session_t *old;
  compiler_t compiler = {.message = message};
  ASSERT_OK(weft_engine_create(model.graph, &model.options, &engine));
  ASSERT_OK(weft_session_create(engine, &old));
  ASSERT_OK(weft_session_create(engine, &compiler.session));
  run_copying(old, 0, 1);
  run_copying(compiler.session, 0, 2);
  close_gate();
  pthread_t thread;
  ASSERT(!pthread_create(&thread, NULL, compile_new_shape, &compiler));
  EXPECT(await(&gate.reached, 1000L * PATIENCE_SECONDS));
  do_all_but_compile(engine, old);
  sem_post(&gate.opened);
  pthread_join(thread, NULL);
  EXPECT_THAT(!gate.was_forced, "the others waited for the thread that was %s", message);
  weft_session_destroy(compiler.session);
  weft_engine_destroy(engine);
  weft_graph_destroy(model.graph);
  weft_context_destroy(context);
}

static weft_context_t *open_stopping_context(void) {
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  options.log = stop_at_message;
  weft_context_t *context;
  EXPECT_OK(weft_context_create(&options, &context));
  return context;
}

TEST(gpu_threads, tuning_stalls_no_other_session) {
  if (!test_gpu_present()) return;
  weft_context_t *context = open_stopping_context();
  open_model(context, WEFT_DEVICE_CUDA, WEFT_KERNELS_LIBRARY);
  expect_no_stall(context, "takes");  // In the middle of autotuning.
}

TEST(gpu_threads, compiling_kernels_stalls_no_other_session) {
  if (!test_gpu_present()) return;
  weft_context_t *context = open_stopping_context();
  open_model(context, WEFT_DEVICE_CUDA, WEFT_KERNELS_AUTO);
  expect_no_stall(context, "compiling");
}
