// A kernel finds the offsets that the host does, on both sides of the limit of 32 bits. Only the loops are that large.
#include "tests/capture/candidates.h"
#include "tests/capture/native.h"

enum { OPERANDS = 2, POSITIONS = 64 };

static weft_graph_t *locating(weft_kernel_t *described, int32_t rank) {
  weft_graph_t *graph = test_graph();
  weft_value_t space = test_input(graph, WEFT_TYPE(WEFT_I64, (int64_t)described->arguments.count));
  weft_value_t positions = test_input(graph, WEFT_TYPE(WEFT_I64, POSITIONS));
  weft_buffer_t offsets = weft_graph_buffer(graph, NULL, WEFT_TYPE(WEFT_I64, POSITIONS, OPERANDS));
  weft_text_append(
      &described->source,
      "#include \"capture/device/kernel.cuh\"\n"
      "typedef loop<%d, %d> space;\n"
      "extern \"C\" __global__ void find(const space *all, const i64 *positions, space::offsets *found) {\n"
      "  found[threadIdx.x] = all->locate(positions[threadIdx.x]);\n"
      "}\n",
      rank, OPERANDS);
  weft_kernel(graph, &(weft_kernel_spec_t){.struct_size = sizeof(weft_kernel_spec_t),
                                           .code = weft_text_string(&described->source),
                                           .entry = "find",
                                           .block = {POSITIONS},
                                           ARGUMENTS(READ(space), READ(positions), WRITE(offsets))});
  test_output(graph, weft_buffer_read(graph, offsets));
  return graph;
}

static void expect_offsets(weft_session_t *session, const weft_loop_t *loop, const weft_tensor_t *words) {
  // The ends of lines, where a quotient is nearest to being wrong, from the last line to one near the first.
  int64_t positions[POSITIONS];
  int64_t line = loop->dims[loop->rank - 1];
  for (int i = 0; i < POSITIONS; i++)
    positions[i] = WEFT_MAX(weft_loop_size(loop) / line / (i / 2 + 1), 1) * line - (i % 2 ? line : 1);
  ASSERT_OK(weft_session_set_input(session, "x0", words));
  ASSERT_OK(weft_session_set_input(session, "x1", &(weft_tensor_t){WEFT_TYPE(WEFT_I64, POSITIONS), positions}));
  ASSERT_OK(weft_session_run(session));
  weft_tensor_t got;
  ASSERT_OK(weft_session_output(session, 0, &got));
  for (int64_t i = 0; i < POSITIONS; i++) {
    int64_t want[OPERANDS];
    weft_loop_locate(loop, positions[i], want);
    for (int j = 0; j < OPERANDS; j++) EXPECT_EQ(((const int64_t *)got.data)[i * OPERANDS + j], want[j]);
  }
}

static void check_loop(weft_loop_t loop, bool is_short) {
  weft_pool_t pool = {0};
  weft_kernel_t kernel = {.source.pool = &pool};
  int32_t rank = weft_kernel_loop(&kernel, &loop, 3);
  EXPECT_EQ(rank, is_short ? 3 : -3);
  int64_t *words = WEFT_NEW(&pool, int64_t, kernel.arguments.count);
  for (size_t i = 0; i < kernel.arguments.count; i++) words[i] = kernel.arguments.items[i].word;
  weft_session_t *session = native_open(locating(&kernel, rank));
  if (session)
    expect_offsets(session, &loop, &(weft_tensor_t){WEFT_TYPE(WEFT_I64, (int64_t)kernel.arguments.count), words});
  weft_session_destroy(session);
  weft_pool_clear(&pool);
}

GPU_TEST(gpu_loop, finds_the_offsets_that_the_host_does) {
  check_loop((weft_loop_t){OPERANDS, 3, {43826196, 7, 7}, {{49, -1}, {7, 0}, {1, -1000}}}, true);
  check_loop((weft_loop_t){OPERANDS, 1, {INT32_MAX}, {{1, -1}}}, true);
  check_loop((weft_loop_t){OPERANDS, 2, {3, 715827882}, {{715827882, 1}, {1, 3}}}, true);
  check_loop((weft_loop_t){OPERANDS, 2, {2, 2}, {{INT32_MAX - 1, 1 - INT32_MAX}, {1, -1}}}, true);
  check_loop((weft_loop_t){OPERANDS, 2, {2, 2}, {{INT32_MAX, 0}, {1, 1}}}, false);
  check_loop((weft_loop_t){OPERANDS, 2, {65536, 32769}, {{0, 1}, {1, 0}}}, false);
  check_loop((weft_loop_t){OPERANDS, 3, {5, 3, 6000000007}, {{18000000021, 1}, {6000000007, -5}, {1, 15}}}, false);
}

TEST(long_loops, compile_in_every_kernel_that_moves_elements) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, WEFT_TYPE(WEFT_F16, 5, 8, 16384, 16384));
  weft_value_t pooled =
      TEST_NODE(graph, "max_pool", WEFT_ATTRIBUTES(WEFT_INTS("kernel_shape", ((int64_t[]){2, 2}), 2)), x);
  test_output(graph, TEST_NODE(graph, "concat", NULL, x, x));
  test_output(graph, TEST_NODE(graph, "gather", NULL, x, test_input(graph, WEFT_TYPE(WEFT_I64, 2))));
  test_output(graph, weft_unary(graph, "neg", x));
  test_output(graph, pooled);
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_programs_t programs = {.lock = PTHREAD_MUTEX_INITIALIZER, .compute_capability = 90};
  if (plan && EXPECT_OK(candidates_request_kernels(plan, &programs)))
    EXPECT_OK(weft_programs_compile(&programs, &plan->pool, &(weft_code_image_t){0}));
  weft_programs_clear(&programs);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}
