// Inputs and outputs in the application's memory, on each device and in each kind of memory.
#include <stdlib.h>

#include "tests/support/running.h"

#if WEFT_HAS_CUDA
#include "tests/capture/native.h"
#endif

enum { WIDTH = 8, MOST_ROWS = 256, FLOATS = WIDTH * MOST_ROWS + 1 };

typedef enum kind { PAGEABLE, PINNED, ON_GPU } kind_t;

typedef struct bench {
  weft_device_t device;
  bool has_library_step;
  weft_session_t *session;
} bench_t;

// y0 = 2 * x0, by one generated kernel or by cuBLASLt.
static void open_doubler(bench_t *bench) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), WIDTH));
  float twice[WIDTH * WIDTH] = {0};
  for (int i = 0; i < WIDTH * WIDTH; i += WIDTH + 1) twice[i] = 2;
  weft_value_t weight = weft_graph_weight(graph, "twice", &(weft_tensor_t){F32(WIDTH, WIDTH), twice});
  test_output(graph, bench->has_library_step ? weft_matmul(graph, x, weight) : weft_add(graph, x, x));
  bench->session = test_session(graph, TEST_OPTIONS(.device = bench->device, .kernels = WEFT_KERNELS_LIBRARY));
  weft_graph_destroy(graph);
}

static float *allocate(kind_t kind) {
  void *memory = kind == PAGEABLE ? malloc(FLOATS * sizeof(float)) : NULL;
#if WEFT_HAS_CUDA
  if (kind == PINNED) cudaMallocHost(&memory, FLOATS * sizeof(float));
  if (kind == ON_GPU) cudaMalloc(&memory, FLOATS * sizeof(float));
#endif
  return memory;
}

static void release(kind_t kind, float *memory) {
  if (kind == PAGEABLE) free(memory);
#if WEFT_HAS_CUDA
  if (kind == PINNED) cudaFreeHost(memory);
  if (kind == ON_GPU) cudaFree(memory);
#endif
}

static void copy(const bench_t *bench, float *to, const float *from, int64_t rows) {
  if (bench->device == WEFT_DEVICE_CPU) {
    memcpy(to, from, rows * WIDTH * sizeof *to);
  } else {
#if WEFT_HAS_CUDA
    EXPECT(!cudaMemcpy(to, from, rows * WIDTH * sizeof *to, cudaMemcpyDefault) && !cudaDeviceSynchronize());
#endif
  }
}

static void fill(const bench_t *bench, float *memory, int64_t rows, float factor) {
  float numbers[FLOATS];
  for (int i = 0; i < FLOATS; i++) numbers[i] = factor * (float)i;
  copy(bench, memory, numbers, rows);
}

static bool holds(const bench_t *bench, const float *memory, int64_t rows, float factor) {
  float numbers[FLOATS] = {0};
  copy(bench, numbers, memory, rows);
  int i = 0;
  while (i < rows * WIDTH && numbers[i] == factor * (float)i) i++;
  return i == rows * WIDTH;
}

static void start(const bench_t *bench, float *x, float *y, int64_t rows) {
  EXPECT_OK(weft_session_bind_input(bench->session, "x0", &(weft_tensor_t){F32(rows, WIDTH), x}));
  EXPECT_OK(weft_session_bind_output(bench->session, 0, y, rows * WIDTH * sizeof *y));
  EXPECT_OK(weft_session_prepare(bench->session));
  EXPECT_OK(weft_session_launch(bench->session, NULL));
}

static void check_memory(const bench_t *bench, kind_t kind, int64_t rows, int misalignment) {
  float *blocks[] = {allocate(kind), allocate(kind), allocate(kind)};
  float *a = blocks[0] + misalignment;
  float *b = blocks[1] + misalignment;
  float *c = blocks[2] + misalignment;
  fill(bench, a, rows, 1);
  start(bench, a, b, rows);
  weft_native_graph_t graph = weft_session_native_graph(bench->session);
  start(bench, b, c, rows);  // Fed back, with no wait.
  start(bench, c, c, rows);  // In place.
  EXPECT_OK(weft_session_wait(bench->session));
  EXPECT_THAT(holds(bench, a, rows, 1) && holds(bench, b, rows, 2) && holds(bench, c, rows, 8),
              "%d rows of kind %d, off by %d", (int)rows, kind, misalignment);
  EXPECT(weft_session_native_graph(bench->session) == graph);

  weft_tensor_t output;
  EXPECT(EXPECT_OK(weft_session_output(bench->session, 0, &output)) && holds(bench, output.data, rows, 8));
  fill(bench, a, rows, 3);
  EXPECT_OK(weft_session_bind_output(bench->session, 0, NULL, 0));
  EXPECT_OK(weft_session_bind_input(bench->session, "x0", &(weft_tensor_t){F32(rows, WIDTH), a}));
  EXPECT_OK(weft_session_run(bench->session));
  EXPECT(EXPECT_OK(weft_session_output(bench->session, 0, &output)) && holds(bench, output.data, rows, 6));
  EXPECT(holds(bench, c, rows, 8));
  for (size_t i = 0; i < WEFT_COUNT(blocks); i++) release(kind, blocks[i]);
}

// Each kind comes first once, so that each meets a graph built for it and one built for another.
static void check_every_memory(weft_device_t device) {
  int kinds = device == WEFT_DEVICE_CPU ? 1 : 3;
  for (int turn = 0; turn < 2 * kinds; turn++) {
    bench_t bench = {.device = device, .has_library_step = turn % 2};
    open_doubler(&bench);
    for (int i = 0; i < 4 * kinds; i++)
      check_memory(&bench, (turn / 2 + i / 4) % kinds, i & 1 ? MOST_ROWS : 3, i >> 1 & 1);
    weft_session_destroy(bench.session);
  }
}

TEST(route, new_pointers_take_effect) {
  check_every_memory(WEFT_DEVICE_CPU);
}

#if WEFT_HAS_CUDA
GPU_TEST(gpu_route, new_pointers_take_effect) {
  check_every_memory(WEFT_DEVICE_CUDA);
}

static size_t kernels_with(bool has_library_step, kind_t kind, int64_t rows) {
  bench_t bench = {.device = WEFT_DEVICE_CUDA, .has_library_step = has_library_step};
  open_doubler(&bench);
  float *x = allocate(kind);
  float *y = allocate(kind);
  fill(&bench, x, rows, 1);
  start(&bench, x, y, rows);
  EXPECT_OK(weft_session_wait(bench.session));
  size_t count = weft_session_kernel_count(bench.session);
  weft_profile_t *profile;
  fill(&bench, x, rows, 2);
  EXPECT(EXPECT_OK(weft_session_profile(bench.session, 1, &profile)) && holds(&bench, y, rows, 4));
  weft_profile_destroy(profile);
  EXPECT_EQ(native_count(bench.session, cudaGraphNodeTypeMemcpy), 0);
  weft_session_destroy(bench.session);
  release(kind, x);
  release(kind, y);
  return count;
}

GPU_TEST(gpu_route, copies_are_nodes_only_where_needed) {
  EXPECT_EQ(kernels_with(false, ON_GPU, MOST_ROWS), 1);
  EXPECT_EQ(kernels_with(false, PINNED, 1), 2);
  EXPECT_EQ(kernels_with(false, PAGEABLE, 1), 2);
  EXPECT_EQ(kernels_with(false, PINNED, MOST_ROWS), 3);
  EXPECT(kernels_with(true, ON_GPU, MOST_ROWS) >= 3);
}

// More than one launch of the staging kernel takes.
GPU_TEST(gpu_route, many_ports_pass_through_the_host) {
  enum { PORTS = 20 };
  weft_graph_t *graph = test_graph();
  for (int i = 0; i < PORTS; i++) test_output(graph, weft_unary(graph, "neg", test_input(graph, F32(FLOATS))));
  weft_session_t *session = test_session(graph, ON_THE_GPU);
  float(*numbers)[FLOATS] = calloc(PORTS, sizeof *numbers);
  for (int i = 0; i < PORTS; i++) {
    numbers[i][FLOATS - 1] = (float)i;
    EXPECT_OK(
        weft_session_bind_input(session, weft_graph_input_name(graph, i), &(weft_tensor_t){F32(FLOATS), numbers[i]}));
    EXPECT_OK(weft_session_bind_output(session, i, numbers[i], sizeof *numbers));
  }
  EXPECT_OK(weft_session_run(session));
  for (int i = 0; i < PORTS; i++) EXPECT_NEAR(numbers[i][FLOATS - 1], -i, 0);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
  free(numbers);
}
#endif

TEST(route, outputs_must_fit_and_lie_apart) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  test_output(graph, weft_relu(graph, x));
  test_output(graph, weft_unary(graph, "neg", x));
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 1);
  float memory[8];
  EXPECT_FAILS(weft_session_bind_output(session, 2, memory, 16), WEFT_ERROR_ARGUMENT, "there is no output 2");
  EXPECT_OK(weft_session_bind_output(session, 0, memory, 15));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_ARGUMENT, "output \"y0\" needs 16 bytes, but 15 are bound");
  EXPECT_OK(weft_session_bind_output(session, 0, memory, sizeof memory));
  EXPECT_OK(weft_session_bind_output(session, 1, memory + 3, 16));
  EXPECT_FAILS(weft_session_run(session), WEFT_ERROR_ARGUMENT,
               "outputs \"y0\" and \"y1\" are bound to memory that overlaps");
  EXPECT_OK(weft_session_bind_output(session, 1, memory + 4, 16));
  EXPECT_OK(weft_session_run(session));
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
