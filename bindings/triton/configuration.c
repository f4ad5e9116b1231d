// Completing and checking a configuration.
#include "configuration.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SEQUENCES = 16, DEFAULT_IDLE_MICROSECONDS = 60000000 };

static weft_status_t parse(triton_message_t *message, json_t **out_json) {
  const char *text;
  size_t bytes;
  TRY_TRITON(TRITONSERVER_MessageSerializeToJson(message, &text, &bytes));
  json_error_t error;
  REQUIRE(*out_json = json_loadb(text, bytes, 0, &error), "Triton's configuration cannot be read: %s", error.text);
  return WEFT_OK;
}

weft_status_t configuration_read(triton_model_t *handle, json_t **out_config) {
  triton_message_t *message;
  TRY_TRITON(TRITONBACKEND_ModelConfig(handle, TRITON_CONFIG_VERSION, &message));
  weft_status_t status = parse(message, out_config);
  warn_of(TRITONSERVER_MessageDelete(message));
  return status;
}

static weft_status_t write_back(const model_t *model) {
  char *text = json_dumps(model->config, 0);
  CHECK_MEMORY(text);
  triton_message_t *message;
  weft_status_t status = status_of(TRITONSERVER_MessageNewFromSerializedJson(&message, text, strlen(text)));
  free(text);
  TRY(status);
  status = status_of(TRITONBACKEND_ModelSetConfig(model->handle, TRITON_CONFIG_VERSION, message));
  warn_of(TRITONSERVER_MessageDelete(message));
  return status;
}

static const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

// The server's --backend-config=default-max-batch-size.
static weft_status_t read_default_batch(const model_t *model, int64_t *out_size) {
  triton_backend_t *backend;
  triton_message_t *message;
  json_t *settings;
  TRY_TRITON(TRITONBACKEND_ModelBackend(model->handle, &backend));
  TRY_TRITON(TRITONBACKEND_BackendConfig(backend, &message));
  TRY(parse(message, &settings));
  *out_size = strtoll(text_at(json_object_get(settings, "cmdline"), "default-max-batch-size"), NULL, 10);
  json_decref(settings);
  return WEFT_OK;
}

static json_t *find_entry(const json_t *list, const char *key, const char *name) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    if (strcmp(text_at(json_array_get(list, i), key), name) == 0) return json_array_get(list, i);
  }
  return NULL;
}

static json_t *batcher_list(const model_t *model, const char *key) {
  return json_object_get(json_object_get(model->config, "sequence_batching"), key);
}

// The sequence batcher gives or takes such a port itself.
static bool is_the_batchers(const model_t *model, const port_t *port, bool is_input) {
  return port->is_state || (is_input && find_entry(batcher_list(model, "control_input"), "name", port->name));
}

// Triton has no tensor without dimensions, so one element stands in. Within a batch, Triton reshapes it.
static weft_status_t complete_entry(const model_t *model, const port_t *port, bool is_input, json_t *entry) {
  const char *dtype = dtype_in_config(port->type.dtype);
  bool has_dtype = *text_at(entry, "data_type") && strcmp(text_at(entry, "data_type"), "TYPE_INVALID") != 0;
  bool has_dims = json_array_size(json_object_get(entry, "dims"));
  REQUIRE((has_dtype || dtype) && (has_dims || port->type.rank >= 0),
          "the configuration must give the type and the dimensions of \"%s\", which the model has as %s", port->name,
          weft_type_label(NULL, &port->type).text);
  bool has_failed = !has_dtype && json_object_set_new(entry, "data_type", json_string(dtype));
  if (!has_dims) {
    json_t *dims = json_array();
    for (int32_t axis = model->max_batch_size > 0; axis < port->type.rank; axis++)
      has_failed |= json_array_append_new(dims, json_integer(port->type.dims[axis])) != 0;
    if (!json_array_size(dims) && model->max_batch_size)
      has_failed |= json_object_set_new(entry, "reshape", json_pack("{s:[]}", "shape")) != 0;
    if (!json_array_size(dims)) has_failed |= json_array_append_new(dims, json_integer(1)) != 0;
    has_failed |= json_object_set_new(entry, "dims", dims) != 0;
  }
  for (int32_t axis = 0; is_input && model->max_batch_size && axis < port->type.rank; axis++) {
    if (port->axes[axis] >= 0) has_failed |= json_object_set_new(entry, "allow_ragged_batch", json_true()) != 0;
  }
  CHECK_MEMORY(!has_failed);
  return WEFT_OK;
}

// A configuration that lists some outputs hides the others.
static weft_status_t complete_ports(const model_t *model, bool are_inputs) {
  json_t *list = json_object_get(model->config, are_inputs ? "input" : "output");
  bool adds = are_inputs || !json_array_size(list);
  const port_t *ports = are_inputs ? model->ports.inputs : model->ports.outputs;
  for (size_t i = 0; i < (are_inputs ? model->ports.input_count : model->ports.output_count); i++) {
    json_t *entry = find_entry(list, "name", ports[i].name);
    if (!entry && adds && !is_the_batchers(model, &ports[i], are_inputs)) {
      entry = json_pack("{s:s}", "name", ports[i].name);
      REQUIRE(json_array_append_new(list, entry) == 0, "the name \"%s\" is not UTF-8", ports[i].name);
    }
    if (entry) TRY(complete_entry(model, &ports[i], are_inputs, entry));
  }
  return WEFT_OK;
}

// Dimensions that the configuration gives say whether they leave out a batch, so only one without any gets a default.
static weft_status_t complete(model_t *model) {
  json_t *config = model->config;
  bool has_scheduler = json_object_get(config, "dynamic_batching") || json_object_get(config, "sequence_batching");
  bool has_ports =
      json_array_size(json_object_get(config, "input")) || json_array_size(json_object_get(config, "output"));
  if (!model->max_batch_size && !has_ports && !model->has_state && ports_have_batch(&model->ports)) {
    TRY(read_default_batch(model, &model->max_batch_size));
    CHECK_MEMORY(!json_object_set_new(config, "max_batch_size", json_integer(model->max_batch_size)));
  }
  if (!has_scheduler && model->has_state) {
    json_t *batcher = json_pack("{s:i, s:{s:i}}", "max_sequence_idle_microseconds", DEFAULT_IDLE_MICROSECONDS, "oldest",
                                "max_candidate_sequences", DEFAULT_SEQUENCES);
    CHECK_MEMORY(!json_object_set_new(config, "sequence_batching", batcher));
  } else if (!has_scheduler && !has_ports && model->max_batch_size > 1) {
    CHECK_MEMORY(!json_object_set_new(config, "dynamic_batching", json_object()));
  }
  TRY(complete_ports(model, true));
  TRY(complete_ports(model, false));
  return write_back(model);
}

// The requests to a model with state run one by one, whatever the batch size.
static bool do_dims_fit(const model_t *model, const json_t *dims, const weft_type_t *type) {
  size_t first = model->max_batch_size > 0;
  if (type->rank < 0) return true;
  if (!type->rank && !first) return json_array_size(dims) == 1 && json_integer_value(json_array_get(dims, 0)) == 1;
  bool fits = json_array_size(dims) + first == (size_t)type->rank;
  if (fits && first)
    fits = type->dims[0] < 0 || (type->dims[0] == 1 && (model->max_batch_size == 1 || model->has_state));
  for (size_t axis = first; fits && axis < (size_t)type->rank; axis++) {
    int64_t size = json_integer_value(json_array_get(dims, axis - first));
    fits = type->dims[axis] < 0 || size < 0 || size == type->dims[axis];
  }
  return fits;
}

static weft_status_t check_entry(const model_t *model, const json_t *entry, const char *role, const port_t *port) {
  REQUIRE(port, "the configuration has the %s \"%s\", and the model does not", role, text_at(entry, "name"));
  const char *dtype = dtype_in_config(port->type.dtype);
  const json_t *reshape = json_object_get(entry, "reshape");
  bool fits = !port->type.dtype || (dtype && strcmp(dtype, text_at(entry, "data_type")) == 0);
  fits &= do_dims_fit(model, reshape ? json_object_get(reshape, "shape") : json_object_get(entry, "dims"), &port->type);
  REQUIRE(fits, "the configuration's %s \"%s\" does not fit the model's, which is %s%s", role, port->name,
          weft_type_label(NULL, &port->type).text,
          model->max_batch_size ? "; with max_batch_size, dims leaves out an open first axis" : "");
  return WEFT_OK;
}

// Padding must be cut from an output again, so each of its open axes must be known to follow an input's.
static weft_status_t check_padding(const model_t *model, const port_t *output) {
  REQUIRE(port_has_clear_shape(output) || !model->parameters.dimension_count,
          "shape_buckets: the output \"%s\" has an axis that follows no input's, so padding could not be cut from it",
          output->name);
  return WEFT_OK;
}

static weft_status_t check_ports(const model_t *model) {
  const ports_t *ports = &model->ports;
  const json_t *inputs = json_object_get(model->config, "input");
  const json_t *outputs = json_object_get(model->config, "output");
  for (size_t i = 0; i < json_array_size(inputs); i++) {
    const json_t *entry = json_array_get(inputs, i);
    TRY(check_entry(model, entry, "input", ports_find(ports->inputs, ports->input_count, text_at(entry, "name"))));
  }
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    const json_t *entry = json_array_get(outputs, i);
    const port_t *port = ports_find(ports->outputs, ports->output_count, text_at(entry, "name"));
    TRY(check_entry(model, entry, "output", port));
    TRY(check_padding(model, port));
  }
  for (const port_t *input = ports->inputs; input < ports->inputs + ports->input_count; input++) {
    REQUIRE(find_entry(inputs, "name", input->name) || is_the_batchers(model, input, true),
            "the model has the input \"%s\", and the configuration does not", input->name);
    REQUIRE(!model->max_batch_size || input->axes[0] < 0,
            "shape_buckets: \"%s\" is the batch, whose sizes batch_buckets gives",
            model->parameters.dimensions[input->axes[0]].name.text);
  }
  return WEFT_OK;
}

// 1, 2, 3, 4, 6, 8, 12 and so on, so that padding is less than a third of any launch.
static void choose_batch_buckets(buckets_t *buckets, int64_t most) {
  for (int64_t size = 1, power = 1; size < most; size += (power + 1) / 2) {
    buckets->sizes[buckets->count++] = size;
    if (size == 2 * power) power = size;
  }
  buckets->sizes[buckets->count++] = most;
}

static weft_status_t read_scheduling(model_t *model) {
  const json_t *batcher = json_object_get(model->config, "sequence_batching");
  REQUIRE(batcher || !model->has_state, "the model has state, so its configuration needs sequence_batching");
  REQUIRE(!model->has_state || (!model->parameters.dimension_count && !model->parameters.batch_buckets.count),
          "the model has state, which padding would change, so it takes no buckets");
  if (batcher) {
    const json_t *oldest = json_object_get(batcher, "oldest");
    int64_t slots =
        oldest ? json_integer_value(json_object_get(oldest, "max_candidate_sequences")) : model->max_batch_size;
    model->most_sequences = slots > 1 ? (size_t)slots : 1;
  }
  if (model->max_batch_size && !model->has_state && !model->parameters.batch_buckets.count)
    choose_batch_buckets(&model->parameters.batch_buckets, model->max_batch_size);
  return WEFT_OK;
}

weft_status_t configuration_settle(model_t *model) {
  model->max_batch_size = json_integer_value(json_object_get(model->config, "max_batch_size"));
  const json_t *states = batcher_list(model, "state");
  for (size_t i = 0; i < json_array_size(states); i++) {
    const char *name = text_at(json_array_get(states, i), "output_name");
    port_t *port = ports_find(model->ports.outputs, model->ports.output_count, name);
    REQUIRE(port, "the configuration has the state \"%s\", and the model has no such output", name);
    port->is_state = true;
    port = ports_find(model->ports.inputs, model->ports.input_count, text_at(json_array_get(states, i), "input_name"));
    if (port) port->is_state = true;
  }
  bool may_complete;
  TRY_TRITON(TRITONBACKEND_ModelAutoCompleteConfig(model->handle, &may_complete));
  if (may_complete) TRY(complete(model));
  TRY(check_ports(model));
  return read_scheduling(model);
}
