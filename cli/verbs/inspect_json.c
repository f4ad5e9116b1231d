// weft inspect --json. Nodes and values appear by id, since names may be missing or shared.
#include <math.h>

#include "common/json.h"
#include "verbs/inspect.h"

weft_type_t inspected_input_type(const job_t *job, const weft_plan_t *plan, size_t index) {
  return plan ? job->inputs.tensors[index].type : weft_value_type(job->graph, weft_graph_input_at(job->graph, index));
}

weft_type_t inspected_output_type(const job_t *job, const weft_plan_t *plan, size_t index) {
  return plan ? weft_plan_info(plan)->output_types[index]
              : weft_value_type(job->graph, weft_graph_output_at(job->graph, index));
}

uint64_t weight_bytes(const weft_graph_t *graph) {
  uint64_t bytes = 0;
  for (weft_value_t value = 1; value <= weft_graph_value_count(graph); value++) {
    weft_type_t type = weft_value_type(graph, value);
    if (weft_value_kind(graph, value) == WEFT_VALUE_WEIGHT) bytes += weft_type_bytes(&type);
  }
  return bytes;
}

static json_t *json_from_value(const weft_graph_t *graph, weft_value_t value, const char *name, weft_type_t type) {
  return json_pack("{s:I, s:o, s:s?, s:o}", "id", (json_int_t)value, "name", json_from_text(name), "dtype",
                   type.dtype ? weft_dtype_name(type.dtype) : NULL, "shape", json_from_shape(graph, &type));
}

// JSON has no infinity or NaN.
static json_t *json_from_number(double number) {
  return isfinite(number) ? json_real(number) : json_null();
}

static json_t *json_from_attribute(const weft_attribute_t *attribute) {
  if (attribute->kind == WEFT_ATTRIBUTE_INT) return json_integer(attribute->as.integer);
  if (attribute->kind == WEFT_ATTRIBUTE_FLOAT) return json_from_number(attribute->as.real);
  if (attribute->kind == WEFT_ATTRIBUTE_BOOL) return json_boolean(attribute->as.boolean);
  if (attribute->kind == WEFT_ATTRIBUTE_STRING) return json_from_text(attribute->as.string);
  json_t *list = json_array();
  for (size_t i = 0; i < attribute->count; i++) {
    if (attribute->kind == WEFT_ATTRIBUTE_INTS) json_array_append_new(list, json_integer(attribute->as.integers[i]));
    if (attribute->kind == WEFT_ATTRIBUTE_FLOATS) json_array_append_new(list, json_from_number(attribute->as.reals[i]));
    if (attribute->kind == WEFT_ATTRIBUTE_STRINGS)
      json_array_append_new(list, json_from_text(attribute->as.strings[i]));
  }
  return list;
}

static json_t *json_from_operand(const weft_graph_t *graph, weft_value_t value) {
  if (value == WEFT_NONE) return json_null();
  return json_from_value(graph, value, weft_value_name(graph, value), weft_value_type(graph, value));
}

static json_t *json_from_hints(const weft_graph_t *graph, weft_node_t node) {
  json_t *hints = json_object();
  json_t *custom = json_array();
  int32_t stream = weft_node_stream(graph, node);
  double cost = weft_node_cost(graph, node);
  json_object_set_new(hints, "stream", stream == WEFT_NO_HINT ? json_null() : json_integer(stream));
  json_object_set_new(hints, "cost", cost == WEFT_NO_HINT ? json_null() : json_real(cost));
  for (weft_hint_t hint = 1; weft_hint_name(hint); hint *= 2) {
    json_object_set_new(hints, weft_hint_name(hint), json_boolean(weft_node_has_hint(graph, node, hint)));
  }
  for (size_t i = 0; weft_node_custom_hint(graph, node, i); i++) {
    json_array_append_new(custom, json_from_text(weft_node_custom_hint(graph, node, i)));
  }
  json_object_set_new(hints, "custom", custom);
  return hints;
}

static json_t *json_from_metadata(const weft_graph_t *graph, weft_node_t node) {
  json_t *metadata = json_object();
  const char *key;
  for (size_t i = 0; (key = weft_node_metadata_key(graph, node, i)); i++) {
    json_put(metadata, key, json_from_text(weft_node_metadata(graph, node, key)));
  }
  return metadata;
}

static json_t *json_from_graph(const job_t *job, const weft_plan_t *plan);

static json_t *json_from_node(const weft_graph_t *graph, weft_node_t node) {
  json_t *inputs = json_array();
  json_t *outputs = json_array();
  json_t *attributes = json_object();
  json_t *uses = json_array();
  json_t *after = json_array();
  json_t *regions = json_array();
  for (size_t i = 0; i < weft_node_input_count(graph, node); i++) {
    json_array_append_new(inputs, json_from_operand(graph, weft_node_input(graph, node, i)));
    json_array_append_new(uses, json_string(weft_use_name(weft_node_use(graph, node, i))));
  }
  for (size_t i = 0; i < weft_node_output_count(graph, node); i++) {
    json_array_append_new(outputs, json_from_operand(graph, weft_node_output(graph, node, i)));
  }
  for (size_t i = 0; i < weft_node_attribute_count(graph, node); i++) {
    const weft_attribute_t *attribute = weft_node_attribute(graph, node, i);
    json_put(attributes, attribute->name, json_from_attribute(attribute));
  }
  for (size_t i = 0; weft_node_control_edge(graph, node, i); i++) {
    json_array_append_new(after, json_integer(weft_node_control_edge(graph, node, i)));
  }
  for (size_t i = 0; weft_node_region(graph, node, i); i++) {
    json_array_append_new(regions,
                          json_from_graph(&(job_t){.graph = (weft_graph_t *)weft_node_region(graph, node, i)}, NULL));
  }
  return json_pack("{s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id", (json_int_t)node, "name",
                   json_from_text(weft_node_name(graph, node)), "op", json_from_text(weft_node_op(graph, node)),
                   "inputs", inputs, "uses", uses, "outputs", outputs, "attributes", attributes, "hints",
                   json_from_hints(graph, node), "metadata", json_from_metadata(graph, node), "after", after, "regions",
                   regions);
}

static json_t *json_from_ids(const uint32_t *ids, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) json_array_append_new(list, json_integer(ids[i]));
  return list;
}

static json_t *json_from_step(const weft_graph_t *graph, const weft_step_info_t *step) {
  json_t *object = json_object();
  json_object_set_new(object, "op", json_from_text(step->op));
  json_object_set_new(object, "library", json_from_text(step->library));
  json_object_set_new(object, "label", json_from_text(step->label));
  json_object_set_new(object, "origins", json_from_ids(step->origins, step->origin_count));
  json_object_set_new(object, "dependencies", json_from_ids(step->dependencies, step->dependency_count));
  json_object_set_new(object, "lane", json_integer(step->lane));
  json_object_set_new(object, "programmatic", json_boolean(step->programmatic));
  json_object_set_new(object, "critical", json_boolean(step->critical));
  json_object_set_new(object, "cost_ns", json_from_number(step->cost_ns));
  json_object_set_new(object, "dtype", json_string(weft_dtype_name(step->type.dtype)));
  json_object_set_new(object, "shape", json_from_shape(graph, &step->type));
  return object;
}

static void add_plan(json_t *root, const weft_graph_t *graph, const weft_plan_t *plan) {
  const weft_plan_info_t *info = weft_plan_info(plan);
  json_t *steps = json_array();
  for (size_t i = 0; i < info->step_count; i++)
    json_array_append_new(steps, json_from_step(graph, weft_plan_step(plan, i)));
  json_object_set_new(root, "steps", json_integer((json_int_t)info->step_count));
  json_object_set_new(root, "lanes", json_integer((json_int_t)info->lane_count));
  json_object_set_new(root, "arena_bytes", json_integer((json_int_t)info->arena_bytes));
  json_object_set_new(root, "constant_bytes", json_integer((json_int_t)info->constant_bytes));
  json_object_set_new(root, "serial_ns", json_from_number(info->serial_ns));
  json_object_set_new(root, "critical_ns", json_from_number(info->critical_ns));
  json_object_set_new(root, "plan", steps);
}

static void add_earlier_stages(json_t *root, const weft_plan_t *last) {
  if (!weft_plan_earlier_stage(last, 0)) return;
  json_t *stages = json_array();
  const weft_stage_info_t *stage;
  for (size_t i = 0; (stage = weft_plan_earlier_stage(last, i)); i++) {
    json_t *object = json_pack("{s:o}", "cut", json_from_text(stage->cause));
    add_plan(object, stage->graph, stage->plan);
    json_array_append_new(stages, object);
  }
  json_object_set_new(root, "earlier_stages", stages);
}

static json_t *json_from_states(const weft_graph_t *graph) {
  json_t *states = json_array();
  for (size_t i = 0; i < weft_graph_state_count(graph); i++)
    json_array_append_new(states, json_from_operand(graph, weft_graph_state_at(graph, i)));
  return states;
}

static json_t *json_from_graph(const job_t *job, const weft_plan_t *plan) {
  const weft_graph_t *graph = job->graph;
  json_t *inputs = json_array();
  json_t *outputs = json_array();
  json_t *nodes = json_array();
  for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
    json_array_append_new(inputs, json_from_value(graph, weft_graph_input_at(graph, i), weft_graph_input_name(graph, i),
                                                  inspected_input_type(job, plan, i)));
  }
  for (size_t i = 0; i < weft_graph_output_count(graph); i++) {
    json_array_append_new(outputs,
                          json_from_value(graph, weft_graph_output_at(graph, i), weft_graph_output_name(graph, i),
                                          inspected_output_type(job, plan, i)));
  }
  for (weft_node_t node = 1; node <= weft_graph_node_count(graph); node++) {
    json_array_append_new(nodes, json_from_node(graph, node));
  }
  json_t *root = json_pack("{s:o, s:o, s:I}", "inputs", inputs, "outputs", outputs, "weight_bytes",
                           (json_int_t)weight_bytes(graph));
  if (weft_graph_state_count(graph)) json_object_set_new(root, "states", json_from_states(graph));
  if (plan) add_plan(root, graph, plan);
  add_earlier_stages(root, plan);
  json_object_set_new(root, "nodes", nodes);
  return root;
}

bool inspect_as_json(const job_t *job, const weft_plan_t *plan) {
  return print_json(json_from_graph(job, plan));
}
