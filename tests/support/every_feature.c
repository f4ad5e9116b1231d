// Building the graph of every feature.
#include "tests/support/every_feature.h"

#include "runtime/ir/graph/graph.h"

static const char *same_type(const weft_custom_call_t *call) {
  call->outputs[0].type = call->inputs[0].type;
  return NULL;
}

weft_context_t *every_feature_context(void *address) {
  weft_context_t *context = NULL;
  EXPECT_OK(weft_context_create(NULL, &context));
  EXPECT_OK(weft_context_register_op(
      context, &(weft_custom_op_t){.struct_size = sizeof(weft_custom_op_t), .name = "mine", .infer = same_type}));
  const char *names[] = {"staging", "table", "remote", "function", "ready", "notify"};  // In the order of the kinds.
  for (size_t i = 0; address && i < WEFT_COUNT(names); i++)
    EXPECT_OK(
        weft_context_bind(context, names[i], (weft_binding_t){(weft_binding_kind_t)(i + 1), address, 1024, NULL}));
  return context;
}

static void add_constants(weft_graph_t *graph) {
  uint8_t bytes[24];
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = i % 3 == 0;
  for (weft_dtype_t dtype = WEFT_F16; dtype <= WEFT_BOOL; dtype++)
    weft_graph_weight(graph, weft_dtype_name(dtype), &(weft_tensor_t){WEFT_TYPE(dtype, 3), bytes});
  weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(0, 2), NULL});
}

static void add_notes(weft_graph_t *graph, weft_node_t node) {
  const weft_attribute_t attributes[] = {
      WEFT_INT("least", INT64_MIN),
      WEFT_FLOAT("zero", -0.0),
      {"flag", WEFT_ATTRIBUTE_BOOL, 0, {.boolean = true}},
      WEFT_STRING("latin", "caf\xe9"),
      WEFT_INTS("ints", ((int64_t[]){-1, INT64_MAX}), 2),
      WEFT_INTS("none", NULL, 0),
      {"floats", WEFT_ATTRIBUTE_FLOATS, 3, {.reals = (double[]){0.1, -INFINITY, NAN}}},
      {"strings",
       WEFT_ATTRIBUTE_STRINGS,
       6,
       {.strings =
            (const char *[]){"", "\xf0\x9f\xa7\xb5", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}}},
  };
  for (size_t i = 0; i < WEFT_COUNT(attributes); i++) weft_node_set_attribute(graph, node, &attributes[i]);
  weft_node_set_name(graph, node,
                     "gr\xc3\xb6\xc3\x9f"
                     "e");
  weft_node_set_stream(graph, node, 3);
  weft_node_set_cost(graph, node, 12.5);
  for (int hint = 1; hint <= WEFT_HINT_RECOMPUTE; hint *= 2) weft_node_set_hint(graph, node, hint, true);
  weft_node_add_custom_hint(graph, node, "warm");
  weft_node_set_metadata(graph, node, "source", "layer.py:7");
  weft_node_set_metadata(graph, node, "\xff", "");
}

static void add_kernels(weft_graph_t *graph, weft_value_t x, weft_buffer_t out, weft_buffer_t table) {
  weft_value_t gain = weft_graph_input(graph, "gain", (weft_type_t){.dtype = WEFT_F32});
  weft_extent_t count = {{weft_graph_symbol(graph, "batch"), 4}, 1};
  const char *codes[] = {"extern \"C\" __global__ void entry() {}", ".version 8.0", "\177ELF\0\1", NULL};
  for (weft_code_t form = WEFT_CODE_SOURCE; form <= WEFT_CODE_FUNCTION; form++) {
    const weft_argument_t arguments[] = {
        {WEFT_ARGUMENT_READ, .value = x},        {WEFT_ARGUMENT_WRITE, .buffer = out},
        {WEFT_ARGUMENT_UPDATE, .buffer = table}, {WEFT_ARGUMENT_SCALAR, .value = gain},
        {WEFT_ARGUMENT_INT, .extent = count},    {WEFT_ARGUMENT_LONG, .extent = count},
    };
    weft_kernel(graph, &(weft_kernel_spec_t){.struct_size = sizeof(weft_kernel_spec_t),
                                             .form = form,
                                             .entry = form == WEFT_CODE_FUNCTION ? "function" : "entry",
                                             .code = codes[form],
                                             .code_bytes = form == WEFT_CODE_CUBIN ? 6 : 0,
                                             .grid = {{{count.factors[0]}, 32}},
                                             .block = {32, 2},
                                             .shared_bytes = 128,
                                             .arguments = arguments,
                                             .argument_count = WEFT_COUNT(arguments)});
  }
}

static void add_native_nodes(weft_graph_t *graph, weft_value_t x) {
  weft_buffer_t staging = weft_graph_external_buffer(graph, "staging", F32(4), WEFT_MEMORY_HOST, NULL);
  weft_buffer_t table = weft_graph_external_buffer(graph, "table", F32(4), WEFT_MEMORY_DEVICE, NULL);
  weft_buffer_t remote = weft_graph_external_buffer(graph, "remote", F32(4), WEFT_MEMORY_PEER, NULL);
  weft_buffer_t raw = weft_graph_raw_buffer(graph, "raw", 16);
  weft_buffer_t out = weft_graph_buffer(graph, NULL, weft_value_type(graph, x));
  weft_init(graph, raw.value);
  weft_node_t first = weft_memset_range(graph, raw, 4, 8, 0xff);
  weft_memset(graph, table, 0);
  weft_memcpy(graph, remote, weft_buffer_read(graph, raw));
  weft_memcpy_range(graph, staging, 4, weft_buffer_read(graph, raw), 8, 4);
  weft_drop(graph, weft_buffer_read(graph, raw));
  add_kernels(graph, x, out, table);
  weft_node_t record = weft_event_record(graph, "ready", NULL);
  weft_node_t wait = weft_event_wait(graph, "ready", NULL);
  weft_node_t call =
      weft_host_call(graph, "notify", NULL, NULL, &(weft_argument_t){WEFT_ARGUMENT_UPDATE, .buffer = staging}, 1);
  weft_barrier(graph, (weft_node_t[]){call, wait}, 2);
  weft_graph_add_edge(graph, record, first);
  weft_graph_output(graph, "out", weft_buffer_read(graph, out));
}

// A loop around a branch around a child graph, which the two branches share.
static weft_value_t add_regions(weft_graph_t *graph, const weft_context_t *context, weft_value_t go, weft_value_t x) {
  weft_graph_t *inner[3];
  weft_value_t inputs[3];
  weft_value_t y;
  for (int i = 0; i < 3; i++) {
    EXPECT_OK(weft_graph_create(context, &inner[i]));
    inputs[i] = weft_graph_input(inner[i], "x", F32(weft_graph_symbol(inner[i], "rows"), 4));
  }
  weft_value_t weight = weft_graph_weight(inner[0], "step", &(weft_tensor_t){F32(4), (float[]){1, 2, 3, 4}});
  weft_add(inner[0], inputs[0], weight);
  weft_child(inner[1], inner[0], &inputs[1], 1, &y, 1);
  weft_value_t stop = weft_scalar(inner[2], WEFT_BOOL, 0);
  weft_if(inner[2], weft_graph_input(inner[2], "go", (weft_type_t){.dtype = WEFT_BOOL}), inner[1], inner[1], &inputs[2],
          1, &y, 1);
  weft_graph_output(inner[2], "again", stop);
  weft_graph_output(inner[2], "next", y);
  weft_while(graph, go, inner[2], (weft_value_t[]){x, go}, 2, &y, 1);
  for (int i = 0; i < 3; i++) weft_graph_destroy(inner[i]);
  return y;
}

weft_graph_t *every_feature_graph(const weft_context_t *context) {
  weft_graph_t *graph = NULL;
  EXPECT_OK(weft_graph_create(context, &graph));
  weft_buffer_t go = weft_graph_buffer(graph, "flag", (weft_type_t){.dtype = WEFT_BOOL});
  weft_value_t x = weft_graph_input(graph, "x", F32(weft_graph_symbol(graph, "batch"), 4));
  weft_graph_input(graph, "unranked", (weft_type_t){.rank = WEFT_RANK_UNKNOWN});
  weft_graph_input(graph, "open", F32(WEFT_DIM_UNKNOWN));
  add_constants(graph);
  weft_value_t low = test_number(graph, 0);
  weft_value_t clipped = weft_clip(graph, x, low, test_number(graph, 6));
  weft_value_set_name(graph, clipped, "clipped");
  add_notes(graph, weft_value_producer(graph, clipped));
  weft_value_t halves[2];
  weft_split(graph, clipped, 1, 2, halves);
  TEST_NODE(graph, "squeeze", NULL, clipped, WEFT_NONE);
  add_native_nodes(graph, clipped);
  weft_graph_output(graph, "looped", add_regions(graph, context, go.value, clipped));
  weft_graph_declare_input(graph, "go", go.value);
  weft_graph_output(graph, "half", halves[0]);
  weft_graph_add_node(graph,
                      &(weft_node_spec_t){.struct_size = sizeof(weft_node_spec_t),
                                          .op = "mine",
                                          .inputs = &halves[1],
                                          .input_count = 1,
                                          .output_count = 1,
                                          .uses = &(weft_use_t){WEFT_USE_CONSUME}},
                      &halves[0]);
  EXPECT_OK(weft_tuning_put(&graph->tuning, &(weft_tuning_t){"some GPU", "key\0\1", 5, 2, 1500.5, NULL, NULL, 0}));
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
  return graph;
}
