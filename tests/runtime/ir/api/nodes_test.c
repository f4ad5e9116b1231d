// Building buffers, native nodes and graphs within graphs.
#include "tests/support/graphs.h"

TEST(buffers, are_a_series_of_versions) {
  weft_graph_t *graph = test_graph();
  char outside[8];
  weft_buffer_t raw = weft_graph_raw_buffer(graph, "raw", 8);
  weft_buffer_t host = weft_graph_external_buffer(graph, "host", F32(2), WEFT_MEMORY_HOST, outside);
  EXPECT_TYPE(graph, raw.value, "u8[8]");
  EXPECT_EQ(weft_value_kind(graph, raw.value), WEFT_VALUE_BUFFER);
  EXPECT_EQ(weft_value_kind(graph, host.value), WEFT_VALUE_EXTERNAL);
  weft_node_t fill = weft_memset(graph, raw, 1);
  weft_node_t patch = weft_memset_range(graph, (weft_buffer_t){weft_node_output(graph, fill, 0)}, 2, 2, 0);
  EXPECT(weft_node_use(graph, fill, 0) == WEFT_USE_WRITE && weft_node_use(graph, patch, 0) == WEFT_USE_UPDATE);
  weft_value_t last = weft_buffer_read(graph, raw);
  EXPECT(weft_value_producer(graph, last) == patch && weft_value_first_version(graph, last) == raw.value);
  weft_memcpy(graph, host, last);
  EXPECT_EQ(weft_value_memory(graph, weft_buffer_read(graph, host)), WEFT_MEMORY_HOST);
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));

  EXPECT_REFUSED(graph, weft_relu(graph, weft_buffer_read(graph, host)), "host memory");
  EXPECT_REFUSED(graph, weft_memset_range(graph, raw, 7, 2, 0), "do not fit");
  EXPECT_REFUSED(graph, weft_memset_range(graph, raw, SIZE_MAX, SIZE_MAX, 0), "do not fit");
  EXPECT_REFUSED(graph, weft_memcpy(graph, raw, test_input(graph, F32(3))), "cannot copy the 12 bytes");
  EXPECT_REFUSED(graph, weft_memcpy_range(graph, raw, 0, last, 1, 2), "overlap");
  EXPECT_REFUSED(graph, weft_memset(graph, (weft_buffer_t){99}, 0), "no value of this graph");
  EXPECT_REFUSED(graph, weft_memset(graph, (weft_buffer_t){WEFT_NONE}, 0), "input 0");
  EXPECT_REFUSED(graph, weft_graph_raw_buffer(graph, "huge", SIZE_MAX).value, "2^48");
  EXPECT_REFUSED(graph, weft_graph_external_buffer(graph, NULL, F32(2), WEFT_MEMORY_HOST, outside).value, "name");
  EXPECT_REFUSED(graph, weft_graph_external_buffer(graph, "e", F32(2), WEFT_MEMORY_OWNED, NULL).value, "memory");
  weft_graph_destroy(graph);
}

#define KERNEL(graph, ...) weft_kernel(graph, &(weft_kernel_spec_t){sizeof(weft_kernel_spec_t), __VA_ARGS__})
#define GOOD_CODE .entry = "k", .code = "code"
#define ARGUMENTS(...) \
  .arguments = (weft_argument_t[]){__VA_ARGS__}, .argument_count = WEFT_COUNT(((weft_argument_t[]){__VA_ARGS__}))

TEST(native_nodes, refuse_a_bad_kernel) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_argument_t write = {WEFT_ARGUMENT_WRITE, .buffer = weft_graph_buffer(graph, "b", F32(4))};
  size_t bytes;
  EXPECT_STREQ(weft_node_code(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS(write)), &bytes), "code");
  EXPECT_EQ(bytes, 4);
  EXPECT_REFUSED(graph, weft_kernel(graph, NULL), "entry");
  EXPECT_REFUSED(graph, weft_kernel(graph, &(weft_kernel_spec_t){GOOD_CODE}), "struct_size");
  EXPECT_REFUSED(graph, KERNEL(graph, .entry = "k"), "code or its size");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .form = WEFT_CODE_CUBIN), "code or its size");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .form = WEFT_CODE_FUNCTION + 1), "no known form");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .block = {64, 32}), "1024 threads");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .block = {1, 1, 65}), "64 along z");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .shared_bytes = UINT32_MAX), "shared memory");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .grid[1].factors = {65536}), "grid is over 65535");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .grid[0].factors = {INT64_MAX, 4}), "grid is over");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .grid[0].factors = {-7}), "nor a symbol");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .grid[0].divisor = -1), "divisor");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, .argument_count = 1), "arguments are NULL");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS({.value = x})), "no kind");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS({.kind = WEFT_ARGUMENT_READ})), "left out");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS({WEFT_ARGUMENT_READ, .value = 99})), "no value");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS({WEFT_ARGUMENT_SCALAR, .value = x})), "rank 0");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS(write, write)), "twice");
  EXPECT_REFUSED(graph, KERNEL(graph, GOOD_CODE, ARGUMENTS({WEFT_ARGUMENT_INT, .extent.factors = {1LL << 31}})),
                 "argument is over");
  weft_graph_destroy(graph);
}

TEST(native_nodes, need_their_names_and_a_graph) {
  weft_graph_t *graph = test_graph();
  weft_node_t record = weft_event_record(graph, "ready", NULL);
  EXPECT_EQ(weft_node_control_edge(graph, weft_event_wait(graph, "ready", NULL), 0), record);
  EXPECT_REFUSED(graph, weft_event_wait(graph, NULL, NULL), "needs a name");
  EXPECT_REFUSED(graph, weft_host_call(graph, NULL, NULL, NULL, NULL, 0), "needs a name");
  EXPECT_REFUSED(graph, weft_barrier(graph, NULL, 1), "NULL");
  EXPECT_REFUSED(graph, weft_child(graph, NULL, NULL, 0, NULL, 0), "NULL");
  EXPECT_REFUSED(graph, weft_edit_apply(graph, "memset", NULL, NULL, 0), "weft_memset");
  const weft_node_t failed[] = {
      weft_init(NULL, 1),
      weft_drop(NULL, 1),
      KERNEL(NULL, GOOD_CODE),
      weft_barrier(NULL, &record, 1),
      weft_memset(NULL, weft_graph_raw_buffer(NULL, "b", 1), 0),
      weft_event_wait(NULL, "e", NULL),
      weft_host_call(NULL, "f", NULL, NULL, NULL, 0),
      weft_child(NULL, graph, NULL, 0, NULL, 0),
  };
  for (size_t i = 0; i < WEFT_COUNT(failed); i++) EXPECT_EQ(failed[i], WEFT_INVALID);
  weft_graph_destroy(graph);
}

static weft_value_t add_condition(weft_graph_t *graph) {
  return test_input(graph, WEFT_TYPE(WEFT_BOOL, 1));
}

// Frees `inner`.
static void expect_no_conditional_takes(weft_graph_t *inner, const char *part) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *empty = test_graph();
  weft_graph_t *body = test_graph();
  weft_value_t condition = add_condition(graph);
  weft_graph_inline(body, inner, NULL, NULL, 0, NULL, 0);
  test_output(body, weft_scalar(body, WEFT_BOOL, 0));
  EXPECT_REFUSED(graph, weft_if(graph, condition, inner, NULL, NULL, 0, NULL, 0), part);
  EXPECT_REFUSED(graph, weft_if(graph, condition, empty, inner, NULL, 0, NULL, 0), part);
  EXPECT_REFUSED(graph, weft_while(graph, condition, body, NULL, 0, NULL, 0), part);
  EXPECT_FAILS(weft_graph_validate(graph, NULL, NULL), WEFT_ERROR_GRAPH, "cannot be inside a conditional");
  weft_graph_destroy(body);
  weft_graph_destroy(empty);
  weft_graph_destroy(graph);
  weft_graph_destroy(inner);
}

TEST(regions, keep_the_host_out_of_conditionals) {
  static const char *const labels[] = {"host_call #1", "event_record #1", "event_wait #1"};
  for (int kind = 0; kind < 3; kind++) {
    weft_graph_t *inner = test_graph();
    weft_graph_t *parent = test_graph();
    if (kind == 0) weft_host_call(inner, "f", NULL, NULL, NULL, 0);
    if (kind) (kind == 1 ? weft_event_record : weft_event_wait)(inner, "e", NULL);
    EXPECT_EQ(weft_child(parent, inner, NULL, 0, NULL, 0), 1);
    expect_no_conditional_takes(inner, labels[kind]);
    expect_no_conditional_takes(parent, labels[kind]);
  }
}

TEST(regions, are_copied_and_checked) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *inner = test_graph();
  test_output(inner, weft_relu(inner, test_input(inner, F32(2))));
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t y;
  weft_node_t child = weft_child(graph, inner, &x, 1, &y, 1);
  EXPECT_TYPE(graph, y, "f32[2]");
  EXPECT(weft_graph_equal(weft_node_region(graph, child, 0), inner) && !weft_node_region(graph, child, 1));
  EXPECT_REFUSED(graph, weft_child(graph, inner, &x, 1, NULL, 0), "needs 1 and 0");
  EXPECT_REFUSED(graph, weft_if(graph, x, inner, inner, &x, 1, &y, 1), "not one bool");
  EXPECT_REFUSED(graph, weft_if(graph, add_condition(graph), inner, NULL, &x, 1, &y, 1), "both branches");
  weft_graph_t *empty = test_graph();
  weft_if(inner, weft_scalar(inner, WEFT_BOOL, 1), empty, NULL, NULL, 0, NULL, 0);
  EXPECT_EQ(weft_graph_node_count(weft_node_region(graph, child, 0)), 1);
  EXPECT_REFUSED(graph, weft_child(graph, inner, &x, 1, &y, 1), "if #2 cannot be inside a child graph");
  weft_graph_destroy(empty);
  weft_graph_destroy(inner);
  weft_graph_destroy(graph);
}

TEST(inlining, wires_values_and_keeps_notes) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *other = test_graph();
  weft_graph_name_next(other, "act");
  test_output(other, weft_relu(other, test_input(other, F32(weft_graph_symbol(other, "n"), 2))));
  weft_node_set_stream(other, weft_barrier(other, (weft_node_t[]){1}, 1), 3);
  weft_value_t values[3] = {test_input(graph, F32(5, 2))};
  weft_graph_inline(graph, other, "a.", &values[0], 1, &values[1], 1);
  weft_graph_inline(graph, other, "b.", &values[1], 1, &values[2], 1);
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
  EXPECT_TYPE(graph, values[2], "f32[5,2]");
  EXPECT(weft_graph_find_node(graph, "b.act") == 3 && weft_node_input(graph, 3, 0) == values[1]);
  EXPECT(weft_node_control_edge(graph, 4, 0) == 3 && weft_node_stream(graph, 4) == 3);

  weft_value_t misfit = test_input(graph, F32(5, 3));
  weft_value_t y;
  EXPECT_REFUSED(graph, (weft_graph_inline(graph, other, "c.", &misfit, 1, &y, 1), y), "inlined graph \"c.\"");
  EXPECT_REFUSED(graph, (weft_graph_inline(graph, other, NULL, values, 2, &y, 1), y), "not 2 and 1");
  EXPECT_REFUSED(graph, (weft_graph_inline(graph, other, NULL, (weft_value_t[]){99}, 1, &y, 1), y), "no value");
  EXPECT_REFUSED(graph, (weft_graph_inline(graph, NULL, NULL, values, 1, &y, 1), y), "NULL");
  weft_graph_destroy(other);
  weft_graph_destroy(graph);
}

TEST(inlining, lets_an_initialised_input_take_what_is_wired_to_it) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *other = test_graph();
  weft_value_t state = weft_graph_buffer(other, "state", F32(2)).value;
  weft_init(other, state);
  weft_graph_declare_input(other, "state", state);
  test_output(other, weft_tanh(other, state));
  weft_value_t x = weft_relu(graph, test_input(graph, F32(2)));
  weft_value_t y;
  weft_graph_inline(graph, other, NULL, &x, 1, &y, 1);
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
  EXPECT_EQ(weft_node_input(graph, weft_value_producer(graph, y), 0), x);
  weft_graph_destroy(other);
  weft_graph_destroy(graph);
}
