// The samples that .sw cannot spell: the node kinds of a CUDA graph, and graphs within graphs.
#include "runtime/base/table.h"
#include "runtime/doctor/samples.h"
#include "runtime/ir/build/build.h"
#include "weft/hints.h"
#include "weft/nodes.h"
#include "weft/ops.h"

#define VECTOR WEFT_TYPE(WEFT_F32, WEFT_SAMPLE_LENGTH)

static weft_value_t negate(weft_graph_t *graph, weft_value_t x) {
  return weft_unary(graph, "neg", x);
}

static weft_value_t copy_bytes(const weft_sample_builder_t *builder) {
  weft_buffer_t buffer = {negate(builder->graph, builder->x)};
  weft_memcpy_range(builder->graph, buffer, 40, builder->x, 8, 200);
  return weft_buffer_read(builder->graph, buffer);
}

static weft_value_t set_bytes(const weft_sample_builder_t *builder) {
  weft_buffer_t buffer = {negate(builder->graph, builder->x)};
  weft_memset_range(builder->graph, buffer, 40, 200, 0x3f);
  return weft_buffer_read(builder->graph, buffer);
}

static weft_value_t launch_kernel(const weft_sample_builder_t *builder) {
  if (builder->is_for_reference) return negate(builder->graph, builder->x);
  weft_buffer_t y = weft_graph_buffer(builder->graph, "negated", VECTOR);
  weft_argument_t arguments[] = {{.kind = WEFT_ARGUMENT_READ, .value = builder->x},
                                 {.kind = WEFT_ARGUMENT_WRITE, .buffer = y}};
  weft_kernel_spec_t kernel = {
      .struct_size = sizeof kernel,
      .entry = "negate",
      .code = "extern \"C\" __global__ void negate(const float *x, float *y) { y[threadIdx.x] = -x[threadIdx.x]; }",
      .block = {WEFT_SAMPLE_LENGTH},
      .arguments = arguments,
      .argument_count = WEFT_COUNT(arguments)};
  weft_kernel(builder->graph, &kernel);
  return weft_buffer_read(builder->graph, y);
}

// Puts a run of nodes with no operands between two kernels.
static weft_value_t pass_through(const weft_sample_builder_t *builder, weft_value_t before, weft_node_t first,
                                 weft_node_t last) {
  weft_graph_t *graph = builder->graph;
  weft_value_t after = weft_tanh(graph, before);
  weft_graph_add_edge(graph, weft_value_producer(graph, before), first);
  weft_graph_add_edge(graph, last, weft_value_producer(graph, after));
  return after;
}

static weft_value_t pass_barrier(const weft_sample_builder_t *builder) {
  weft_value_t before = negate(builder->graph, builder->x);
  weft_node_t barrier = weft_barrier(builder->graph, NULL, 0);
  return pass_through(builder, before, barrier, barrier);
}

static weft_value_t pass_event(const weft_sample_builder_t *builder) {
  weft_value_t before = negate(builder->graph, builder->x);
  weft_node_t record = weft_event_record(builder->graph, "ready", NULL);
  return pass_through(builder, before, record, weft_event_wait(builder->graph, "ready", NULL));
}

static void count_call(void *witness) {
  ((weft_witness_t *)witness)->tally++;
}

static weft_value_t call_host(const weft_sample_builder_t *builder) {
  weft_value_t before = negate(builder->graph, builder->x);
  weft_node_t call = weft_host_call(builder->graph, "count", count_call, builder->witness, NULL, 0);
  return pass_through(builder, before, call, call);
}

static void take_value(weft_probe_t *probe, const void *data, size_t most) {
  ((weft_witness_t *)probe)->tally += weft_hash(data, WEFT_MIN(most, weft_type_bytes(&probe->type)));
}

static weft_value_t probe_value(const weft_sample_builder_t *builder) {
  weft_value_t y = negate(builder->graph, builder->x);
  weft_ir_value_t *value = weft_graph_value(builder->graph, y);
  builder->witness->probe.take = take_value;
  weft_ir_node_t probe = {
      .op = &weft_op_probe, .inputs = &value, .input_count = 1, .payload.binding.address = builder->witness};
  weft_build_node(builder->graph, &probe, NULL);
  return y;
}

static weft_value_t call_custom_op(const weft_sample_builder_t *builder) {
  return weft_unary(builder->graph, WEFT_SAMPLE_OP, builder->x);
}

const weft_sample_t weft_native_samples[] = {
    {"memcpy", .build = copy_bytes},
    {"memset", .build = set_bytes},
    {"kernel", .build = launch_kernel, .device = WEFT_DEVICE_CUDA},
    {"barrier", .build = pass_barrier},
    {"event_record", .build = pass_event},
    {"event_wait", .build = pass_event},
    {"host_call", .build = call_host},
    {"probe", .build = probe_value},
    {WEFT_SAMPLE_OP, .build = call_custom_op},
    {0},
};

// A graph that gives op(x). A failure shows when it is added to another.
static weft_graph_t *inner_graph(const weft_sample_builder_t *builder, const char *op) {
  weft_graph_t *inner;
  weft_graph_create(builder->graph->pool.context, &inner);
  weft_graph_output(inner, "y", weft_unary(inner, op, weft_graph_input(inner, "x", VECTOR)));
  return inner;
}

static weft_value_t run_child(const weft_sample_builder_t *builder) {
  weft_graph_t *child = inner_graph(builder, "tanh");
  weft_value_t y;
  weft_child(builder->graph, child, &builder->x, 1, &y, 1);
  weft_graph_destroy(child);
  return y;
}

// True of any input, but known only on the device.
static weft_value_t is_small(weft_graph_t *graph, weft_value_t x) {
  return weft_binary(graph, "less", weft_mean(graph, x, 0, false), weft_scalar(graph, WEFT_F32, 3.5));
}

static weft_value_t take_both_branches(const weft_sample_builder_t *builder) {
  weft_graph_t *graph = builder->graph;
  weft_graph_t *then = inner_graph(builder, "tanh");
  weft_graph_t *otherwise = inner_graph(builder, "neg");
  weft_value_t condition = is_small(graph, builder->x);
  weft_value_t first;
  weft_value_t second;
  weft_if(graph, condition, then, otherwise, &builder->x, 1, &first, 1);
  weft_if(graph, weft_unary(graph, "not", condition), then, otherwise, &first, 1, &second, 1);
  weft_graph_destroy(then);
  weft_graph_destroy(otherwise);
  return second;
}

static weft_value_t count_up(const weft_sample_builder_t *builder) {
  weft_graph_t *body;
  weft_graph_create(builder->graph->pool.context, &body);
  weft_value_t next = weft_add(body, weft_graph_input(body, "x", VECTOR), weft_scalar(body, WEFT_F32, 1));
  weft_graph_output(body, "goes_on", is_small(body, next));
  weft_graph_output(body, "next", next);
  weft_value_t y;
  weft_while(builder->graph, is_small(builder->graph, builder->x), body, &builder->x, 1, &y, 1);
  weft_graph_destroy(body);
  return y;
}

const weft_sample_t weft_region_samples[] = {
    {"child", .build = run_child},
    {"if", .build = take_both_branches},
    {"loop", .build = count_up},
    {0},
};
