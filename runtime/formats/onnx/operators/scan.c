// Scan and SequenceMap. Each imports its body as a closed graph, and unrolls a turn that feeds that and takes its
// results.
#include <inttypes.h>

#include "runtime/formats/keep.h"
#include "runtime/formats/onnx/forms.h"
#include "runtime/formats/onnx/import.h"
#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/build/build.h"
#include "weft/nodes.h"

typedef WEFT_LIST(weft_value_t) values_t;

// The body's inputs are its states, then those that take a part of a value in each turn, then those that take it whole.
// Its outputs are its states and then its results.
typedef struct sweep {
  weft_onnx_call_t call;  // Its graph is where the sweep is added.
  const weft_graph_t *body;
  size_t states, parts;
  const weft_onnx_attribute_t *input_axes, *input_directions, *output_axes, *output_directions;  // Each may be NULL.
} sweep_t;

// The graph of one turn.
typedef struct turn {
  weft_onnx_call_t call;
  weft_value_t number, count;
  weft_value_t *inputs, *outputs;  // The carried values come first. The other outputs are stacked.
} turn_t;

static weft_value_t *new_values(const weft_onnx_call_t *call, size_t count) {
  return WEFT_NEW(&call->reader->pool, weft_value_t, count);
}

static weft_value_t add_input(const weft_onnx_call_t *call, weft_graph_t *graph) {
  return weft_graph_input(graph, weft_pool_format(&call->reader->pool, "%zu", graph->inputs.count), WEFT_UNKNOWN_TYPE);
}

static weft_status_t add_outputs(const weft_onnx_call_t *call, weft_graph_t *graph, const weft_value_t *values,
                                 size_t count) {
  weft_pool_t *pool = &call->reader->pool;
  const char **names = WEFT_NEW(pool, const char *, count);
  for (size_t i = 0; names && i < count; i++) names[i] = weft_pool_format(pool, "%zu", i);
  WEFT_CHECK_MEMORY(!pool->failed);
  return weft_graph_declare_outputs(graph, names, values, count);
}

// Adds to `inputs` what the body captures, but for constants, which it shares.
static weft_status_t import_body(weft_onnx_call_t *call, weft_graph_t *body, values_t *inputs) {
  WEFT_REQUIRE(weft_onnx_attribute(call, "body", WEFT_ONNX_KIND(GRAPH)) && call->vertex->inner.count == 1,
               WEFT_ERROR_FORMAT, "it needs one subgraph, its body");
  weft_onnx_scope_t *scope = call->vertex->inner.items[0];
  for (size_t i = 0; i < scope->graph->n_input; i++) {
    weft_onnx_binding_t *binding = weft_onnx_lookup(scope, scope->graph->input[i]->name);
    if (!binding->initializer) binding->value = add_input(call, body);
  }
  WEFT_TRY(weft_graph_report(body));
  WEFT_REQUIRE(body->inputs.count == inputs->count && scope->outputs.count == call->node->n_output, WEFT_ERROR_FORMAT,
               "it has %zu inputs and %zu outputs, and its body has %zu and %zu", inputs->count, call->node->n_output,
               body->inputs.count, scope->outputs.count);
  for (size_t i = 0; i < scope->captures.count; i++) {
    const char *name = scope->captures.items[i];
    const weft_ir_value_t *outer = weft_graph_value(call->graph, weft_onnx_lookup(call->scope, name)->value);
    if (!outer) continue;
    weft_value_t inner = outer->blob ? weft_build_shared(body, outer)->id : add_input(call, body);
    weft_onnx_lookup(scope, name)->value = inner;
    if (outer->blob) weft_value_set_name(body, inner, outer->name);
    if (!outer->blob) WEFT_CHECK_MEMORY(WEFT_PUSH(scope->pool, *inputs, outer->id));
  }
  WEFT_TRY(weft_onnx_import(scope, body));
  weft_value_t *outputs = new_values(call, scope->outputs.count);
  WEFT_CHECK_MEMORY(outputs);
  for (size_t i = 0; i < scope->outputs.count; i++)
    outputs[i] = weft_onnx_lookup(scope, scope->outputs.items[i])->value;
  return add_outputs(call, body, outputs, scope->outputs.count);
}

// Takes `count` turns of what `fill` builds. The first `carried` of the inputs and of the results are carried.
static weft_status_t repeat(const sweep_t *sweep, void (*fill)(const sweep_t *, turn_t *), weft_value_t count,
                            const weft_value_t *inputs, size_t input_count, size_t carried, weft_value_t *out_results) {
  weft_graph_t *graph = sweep->call.graph;
  size_t output_count = sweep->body->outputs.count + 1;
  turn_t turn = {.call = sweep->call};
  // The number goes before the inputs, as it is carried too, and the count after them.
  weft_value_t *given = new_values(&turn.call, input_count + 2);
  weft_value_t *inner = new_values(&turn.call, input_count + 2);
  weft_value_t *values = new_values(&turn.call, output_count + 2);
  WEFT_CHECK_MEMORY(given && inner && values);
  WEFT_TRY(weft_graph_create(graph->pool.context, &turn.call.graph));
  weft_graph_t *own = turn.call.graph;
  given[0] = weft_scalar(graph, WEFT_I64, 0);
  memcpy(given + 1, inputs, input_count * sizeof *inputs);
  given[input_count + 1] = count;
  for (size_t i = 0; i < input_count + 2; i++) inner[i] = add_input(&turn.call, own);
  turn.number = inner[0];
  turn.inputs = inner + 1;
  turn.count = inner[input_count + 1];
  turn.outputs = values + 2;
  fill(sweep, &turn);
  values[1] = weft_add(own, turn.number, weft_scalar(own, WEFT_I64, 1));
  values[0] = weft_binary(own, "less", values[1], turn.count);
  weft_status_t status = add_outputs(&turn.call, own, values, output_count + 1);
  if (status == WEFT_OK) {
    weft_value_t runs = weft_binary(graph, "less", given[0], count);
    weft_graph_name_next(graph, weft_onnx_node_name(turn.call.node));
    weft_unroll(graph, runs, own, given, input_count + 2, carried + 1, values, output_count);
    memcpy(out_results, values + 1, (output_count - 1) * sizeof *values);
  }
  weft_graph_destroy(own);
  return status;
}

static void add_body(const sweep_t *sweep, const turn_t *turn, const weft_value_t *inputs) {
  const weft_graph_t *body = sweep->body;
  weft_graph_inline(turn->call.graph, body, NULL, inputs, body->inputs.count, turn->outputs, body->outputs.count);
}

static weft_status_t with_graph(const sweep_t *sweep, weft_status_t (*build)(sweep_t *, weft_graph_t *, values_t *),
                                values_t inputs) {
  weft_graph_t *graph;
  WEFT_TRY(weft_graph_create(sweep->call.graph->pool.context, &graph));
  sweep_t own = *sweep;
  weft_status_t status = build(&own, graph, &inputs);
  weft_graph_destroy(graph);
  return status;
}

// The turns follow the longest input, so a shorter one is read out of range and reported.
static weft_value_t longer(weft_onnx_call_t *call, weft_value_t count, weft_value_t other) {
  return count ? WEFT_ONNX_APPLY(call, "max", count, other) : other;
}

// Scan

static int64_t entry(const weft_onnx_attribute_t *list, size_t index) {
  return list && index < list->n_ints ? list->ints[index] : 0;
}

static weft_value_t take(weft_onnx_call_t *call, weft_value_t x, int64_t axis, weft_value_t index) {
  return weft_onnx_apply(call, "gather", &WEFT_INT("axis", axis), (weft_value_t[]){x, index}, 2);
}

static weft_value_t length_of(sweep_t *sweep, const weft_value_t *inputs) {
  weft_onnx_call_t *call = &sweep->call;
  weft_value_t count = WEFT_NONE;
  for (size_t i = 0; i < sweep->parts; i++) {
    weft_value_t axis = weft_scalar(call->graph, WEFT_I64, (double)entry(sweep->input_axes, i));
    count = longer(call, count, take(call, WEFT_ONNX_APPLY(call, "shape", inputs[sweep->states + i]), 0, axis));
  }
  return count;
}

static void scan_turn(const sweep_t *sweep, turn_t *turn) {
  weft_graph_t *graph = turn->call.graph;
  for (size_t i = 0; i < sweep->parts; i++) {
    weft_value_t index = turn->number;
    if (entry(sweep->input_directions, i))
      index = weft_sub(graph, weft_sub(graph, turn->count, index), weft_scalar(graph, WEFT_I64, 1));
    weft_value_t *input = &turn->inputs[sweep->states + i];
    *input = take(&turn->call, *input, entry(sweep->input_axes, i), index);
  }
  add_body(sweep, turn, turn->inputs);
}

// Results come stacked along their first axis, and so can be read as a sequence.
static weft_status_t add_scan(sweep_t *sweep, const weft_value_t *inputs, weft_value_t count, weft_value_t *outputs) {
  weft_onnx_call_t *call = &sweep->call;
  WEFT_TRY(repeat(sweep, scan_turn, count, inputs, sweep->body->inputs.count, sweep->states, outputs));
  for (size_t i = 0; sweep->states + i < sweep->body->outputs.count; i++) {
    weft_value_t *result = &outputs[sweep->states + i];
    if (entry(sweep->output_directions, i)) {
      weft_value_t back = weft_integers(call->graph, (int64_t[]){-1}, 1);
      weft_value_t front = weft_integers(call->graph, (int64_t[]){INT64_MIN}, 1);
      *result = WEFT_ONNX_APPLY(call, "slice", *result, back, front, WEFT_NONE, back);
    }
    const weft_attribute_t attributes[] = {WEFT_INT("axis", entry(sweep->output_axes, i)), WEFT_INT("new_axis", 1)};
    weft_value_t stack = *result;
    weft_node_spec_t spec = {sizeof spec,
                             .op = "concat_from_sequence",
                             .name = weft_onnx_node_name(call->node),
                             .inputs = &stack,
                             .input_count = 1,
                             .attributes = attributes,
                             .attribute_count = 2,
                             .output_count = 1};
    if (entry(sweep->output_axes, i)) weft_graph_add_node(call->graph, &spec, result);
  }
  return WEFT_OK;
}

// In opset 8 every value has a batch axis first, which an outer scan takes apart. `item` is that one's body. The node's
// first input has each item's length, and the results are zeros beyond it.
static weft_status_t add_batched_scan(sweep_t *sweep, weft_graph_t *item, values_t *inputs) {
  weft_onnx_call_t *call = &sweep->call;
  weft_value_t lengths = weft_onnx_input(call, 0);
  sweep_t outer = {.call = *call, .body = item, .parts = sweep->states + sweep->parts + (lengths != WEFT_NONE)};
  weft_value_t *given = new_values(call, inputs->count + 1);
  weft_value_t *own = new_values(call, inputs->count + 1);
  weft_value_t *results = new_values(call, call->node->n_output);
  WEFT_CHECK_MEMORY(given && own && results);
  size_t first = lengths != WEFT_NONE;
  given[0] = lengths;
  memcpy(given + first, inputs->items, inputs->count * sizeof *given);
  call->graph = item;
  for (size_t i = 0; i < first + inputs->count; i++) own[i] = add_input(call, item);
  weft_value_t longest = length_of(sweep, own + first);
  WEFT_TRY(add_scan(sweep, own + first, lengths ? own[0] : longest, results));
  for (size_t i = sweep->states; lengths && i < call->node->n_output; i++) {
    weft_value_t pads = weft_mul(item, weft_sub(item, longest, own[0]), weft_integers(item, (int64_t[]){0, 1}, 2));
    results[i] = WEFT_ONNX_APPLY(call, "pad", results[i], pads, WEFT_NONE, weft_integers(item, (int64_t[]){0}, 1));
  }
  WEFT_TRY(add_outputs(call, item, results, call->node->n_output));
  return add_scan(&outer, given, length_of(&outer, given), call->outputs);
}

static weft_status_t build_scan(sweep_t *sweep, weft_graph_t *body, values_t *inputs) {
  WEFT_TRY(import_body(&sweep->call, body, inputs));
  sweep->body = body;
  if (sweep->call.opset < 9) return with_graph(sweep, add_batched_scan, *inputs);
  return add_scan(sweep, inputs->items, length_of(sweep, inputs->items), sweep->call.outputs);
}

// The node's inputs from `first` on, none of which may be left out.
static weft_status_t list_inputs(weft_onnx_call_t *call, size_t first, values_t *out_inputs) {
  *out_inputs = (values_t){0};
  for (size_t i = first; i < call->node->n_input; i++) {
    WEFT_REQUIRE(weft_onnx_input(call, i), WEFT_ERROR_FORMAT, "its input %zu is left out", i);
    WEFT_CHECK_MEMORY(WEFT_PUSH(&call->reader->pool, *out_inputs, weft_onnx_input(call, i)));
  }
  return WEFT_OK;
}

static weft_status_t scan(weft_onnx_call_t *call) {
  bool is_batched = call->opset < 9;
  values_t inputs;
  WEFT_TRY(list_inputs(call, is_batched, &inputs));
  int64_t parts = weft_onnx_integer(call, "num_scan_inputs", 0);
  WEFT_REQUIRE(parts > 0 && (size_t)parts <= inputs.count && inputs.count - parts <= call->node->n_output,
               WEFT_ERROR_FORMAT, "num_scan_inputs is %" PRId64 ", with %zu inputs and %zu outputs", parts,
               inputs.count, call->node->n_output);
  sweep_t sweep = {.call = *call, .states = inputs.count - parts, .parts = parts};
  sweep.input_directions =
      weft_onnx_attribute(call, is_batched ? "directions" : "scan_input_directions", WEFT_ONNX_KIND(INTS));
  if (!is_batched) {
    sweep.input_axes = weft_onnx_attribute(call, "scan_input_axes", WEFT_ONNX_KIND(INTS));
    sweep.output_axes = weft_onnx_attribute(call, "scan_output_axes", WEFT_ONNX_KIND(INTS));
    sweep.output_directions = weft_onnx_attribute(call, "scan_output_directions", WEFT_ONNX_KIND(INTS));
  }
  return with_graph(&sweep, build_scan, inputs);
}

// SequenceMap carries a sequence for each output.

static bool maps_over(const weft_onnx_call_t *call, size_t input) {
  return weft_onnx_form_of(call->scope, call->node->input[input]) & WEFT_ONNX_SEQUENCE;
}

static void map_turn(const sweep_t *sweep, turn_t *turn) {
  weft_onnx_call_t *call = &turn->call;
  weft_value_t *inputs = turn->inputs + call->node->n_output;
  for (size_t i = 0; i < call->node->n_input; i++) {
    if (maps_over(call, i)) inputs[i] = WEFT_ONNX_APPLY(call, "sequence_at", inputs[i], turn->number);
  }
  add_body(sweep, turn, inputs);
  for (size_t i = 0; i < call->node->n_output; i++)
    turn->outputs[i] = WEFT_ONNX_APPLY(call, "sequence_insert", turn->inputs[i], turn->outputs[i]);
}

static weft_status_t build_map(sweep_t *sweep, weft_graph_t *body, values_t *inputs) {
  weft_onnx_call_t *call = &sweep->call;
  WEFT_TRY(import_body(call, body, inputs));
  sweep->body = body;
  weft_value_t count = WEFT_NONE;
  for (size_t i = 0; i < call->node->n_input; i++) {
    if (maps_over(call, i)) count = longer(call, count, WEFT_ONNX_APPLY(call, "sequence_length", inputs->items[i]));
  }
  size_t carried = call->node->n_output;
  weft_value_t *all = new_values(call, carried + inputs->count);
  WEFT_CHECK_MEMORY(all);
  for (size_t i = 0; i < carried; i++) all[i] = weft_onnx_apply(call, "sequence_construct", NULL, NULL, 0);
  memcpy(all + carried, inputs->items, inputs->count * sizeof *all);
  return repeat(sweep, map_turn, count, all, carried + inputs->count, carried, call->outputs);
}

static weft_status_t sequence_map(weft_onnx_call_t *call) {
  values_t inputs;
  WEFT_TRY(list_inputs(call, 0, &inputs));
  WEFT_REQUIRE(inputs.count, WEFT_ERROR_FORMAT, "it has no inputs");
  return with_graph(&(sweep_t){.call = *call}, build_map, inputs);
}

const weft_onnx_operator_t weft_onnx_scan_operators[] = {
    {"Scan", .translate = scan},
    {"SequenceMap", .translate = sequence_map},
    {0},
};
