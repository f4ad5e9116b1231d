// Reading ports from a graph. Where an output's type is not declared, two plans for telling sizes show it.
#include "ports.h"

#include <stdlib.h>
#include <string.h>

// A pair of probes with large sizes suits an image, and then a pair with small ones a decoder with a small cache.
enum { PAIR = 2, PROBES = 2 * PAIR };

static bool are_equal(const char *a, const char *b) {
  return a && b && strcmp(a, b) == 0;
}

static int classify(const weft_graph_t *graph, const parameters_t *parameters, const char *symbol) {
  for (size_t i = 0; i < parameters->dimension_count; i++) {
    if (are_equal(symbol, parameters->dimensions[i].name.text)) return (int)i;
  }
  if (are_equal(symbol, weft_graph_input_type(graph, 0).symbols[0])) return AXIS_BATCH;
  for (size_t i = 0; symbol && i < weft_graph_input_count(graph); i++) {
    weft_port_type_t input = weft_graph_input_type(graph, i);
    for (int32_t axis = 0; axis < input.type.rank; axis++) {
      if (are_equal(symbol, input.symbols[axis])) return AXIS_OF_INPUT;
    }
  }
  return AXIS_UNKNOWN;
}

static weft_status_t read_port(const weft_graph_t *graph, const parameters_t *parameters, bool is_input, size_t index,
                               port_t *out_port) {
  weft_port_type_t declared = (is_input ? weft_graph_input_type : weft_graph_output_type)(graph, index);
  out_port->type = declared.type;
  for (int32_t axis = 0; axis < WEFT_MAX_RANK; axis++) {
    int follows = classify(graph, parameters, declared.symbols[axis]);
    bool is_unnamed_input = is_input && !declared.symbols[axis] && declared.type.dims[axis] < 0;
    if (is_unnamed_input) follows = axis ? AXIS_OF_INPUT : AXIS_BATCH;
    out_port->axes[axis] = follows;
  }
  CHECK_MEMORY(out_port->name = strdup((is_input ? weft_graph_input_name : weft_graph_output_name)(graph, index)));
  return WEFT_OK;
}

// Each kind of axis has a size of its own, which differs from probe to probe.
static int64_t probe_size(int follows, int probe) {
  int64_t size = 1 + probe % PAIR;
  if (follows == AXIS_BATCH) return size + 1;
  size += follows - AXIS_OF_INPUT;
  return probe < PAIR ? 32 * size : size + 2;
}

static bool is_axis_clear(const port_t *port, int32_t axis) {
  return port->type.dims[axis] >= 0 || port->axes[axis] != AXIS_UNKNOWN;
}

bool port_has_clear_shape(const port_t *port) {
  bool is_clear = port->type.rank >= 0;
  for (int32_t axis = 0; axis < port->type.rank; axis++) is_clear &= is_axis_clear(port, axis);
  return is_clear;
}

// In a graph with stages, a size that both probes give may still depend on the data.
static void learn(port_t *output, const weft_type_t *first, const weft_type_t *second, int probe, bool has_stages) {
  if (first->rank != second->rank) return;
  bool is_new = output->type.rank != first->rank;
  output->type.dtype = first->dtype;
  output->type.rank = first->rank;
  for (int32_t axis = 0; axis < first->rank; axis++) {
    if (!is_new && is_axis_clear(output, axis)) continue;
    bool is_fixed = !has_stages && first->dims[axis] == second->dims[axis];
    output->type.dims[axis] = is_fixed ? first->dims[axis] : WEFT_DIM_UNKNOWN;
    output->axes[axis] = AXIS_UNKNOWN;
    for (int follows = AXIS_OF_INPUT; follows < MOST_DIMENSIONS; follows++) {
      if (first->dims[axis] == probe_size(follows, probe) && second->dims[axis] == probe_size(follows, probe + 1))
        output->axes[axis] = follows;
    }
  }
}

static weft_status_t plan_probe(const weft_graph_t *graph, const ports_t *ports, int probe, weft_plan_t **out_plan) {
  weft_tensor_t *inputs = calloc(ports->input_count + 1, sizeof *inputs);
  CHECK_MEMORY(inputs);
  for (size_t i = 0; i < ports->input_count; i++) {
    weft_type_t *type = &inputs[i].type;
    *type = ports->inputs[i].type;
    for (int32_t axis = 0; axis < type->rank; axis++) {
      if (type->dims[axis] < 0) type->dims[axis] = probe_size(ports->inputs[i].axes[axis], probe);
    }
  }
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CPU;
  weft_status_t status = weft_plan_create(graph, &options, inputs, out_plan);
  free(inputs);
  return status;
}

static weft_status_t probe_pair(const weft_graph_t *graph, ports_t *ports, int first) {
  weft_plan_t *plans[PAIR] = {0};
  weft_status_t status = WEFT_OK;
  for (int i = 0; status == WEFT_OK && i < PAIR; i++) status = plan_probe(graph, ports, first + i, &plans[i]);
  for (size_t i = 0; status == WEFT_OK && i < ports->output_count; i++) {
    learn(&ports->outputs[i], &weft_plan_info(plans[0])->output_types[i], &weft_plan_info(plans[1])->output_types[i],
          first, weft_plan_earlier_stage(plans[0], 0));
  }
  for (int i = 0; i < PAIR; i++) weft_plan_destroy(plans[i]);
  return status;
}

static weft_status_t check_dimensions(const ports_t *ports, const parameters_t *parameters) {
  for (size_t dimension = 0; dimension < parameters->dimension_count; dimension++) {
    bool is_used = false;
    for (const port_t *input = ports->inputs; input < ports->inputs + ports->input_count; input++) {
      for (int32_t axis = 0; axis < input->type.rank; axis++) is_used |= input->axes[axis] == (int)dimension;
    }
    REQUIRE(is_used, "shape_buckets: no input has the dimension \"%s\"", parameters->dimensions[dimension].name.text);
  }
  return WEFT_OK;
}

weft_status_t ports_read(const weft_graph_t *graph, const parameters_t *parameters, ports_t *out_ports) {
  size_t input_count = weft_graph_input_count(graph);
  size_t output_count = weft_graph_output_count(graph);
  port_t *all = calloc(input_count + output_count + 1, sizeof *all);
  CHECK_MEMORY(all);
  *out_ports = (ports_t){input_count, output_count, all, all + input_count};
  bool are_clear = true;
  for (size_t i = 0; i < input_count; i++) TRY(read_port(graph, parameters, true, i, &out_ports->inputs[i]));
  for (size_t i = 0; i < output_count; i++) {
    TRY(read_port(graph, parameters, false, i, &out_ports->outputs[i]));
    are_clear &= out_ports->outputs[i].type.dtype && port_has_clear_shape(&out_ports->outputs[i]);
  }
  TRY(check_dimensions(out_ports, parameters));
  // The model need not take any of these sizes. The configuration must then say what the probes could not.
  for (int first = 0; !are_clear && first < PROBES; first += PAIR)
    are_clear = probe_pair(graph, out_ports, first) == WEFT_OK;
  return WEFT_OK;
}

void ports_free(ports_t *ports) {
  for (size_t i = 0; i < ports->input_count + ports->output_count; i++) free(ports->inputs[i].name);
  free(ports->inputs);
}

port_t *ports_find(port_t *ports, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++) {
    if (are_equal(ports[i].name, name)) return &ports[i];
  }
  return NULL;
}

bool ports_have_batch(const ports_t *ports) {
  bool have_batch = ports->input_count;
  for (const port_t *port = ports->inputs; port < ports->outputs + ports->output_count; port++) {
    have_batch &= port->type.rank > 0;
    for (int32_t axis = 0; axis < port->type.rank; axis++) have_batch &= (port->axes[axis] == AXIS_BATCH) == !axis;
  }
  return have_batch;
}
