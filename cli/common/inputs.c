// Reading, converting and generating inputs. Whether one fits the graph is for the library to say.
#include "common/inputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A symbolic dimension and its size.
typedef struct binding {
  int64_t symbol, size;
  bool from_option;
} binding_t;

typedef struct gathering {
  const weft_graph_t *graph;
  tensors_t *inputs;
  boundary_t boundary;
  binding_t *bindings;  // By symbol. One that no input has is zeroed.
  size_t binding_count;
  const bool *needs_data;  // By input. NULL: all do.
  list_t defaulted;        // The dimensions that nothing sized.
} gathering_t;

static weft_type_t declared_type(const weft_graph_t *graph, size_t input) {
  return weft_value_type(graph, weft_graph_input_at(graph, input));
}

// Symbolic dimensions

static binding_t *find_binding(const gathering_t *gathering, int64_t symbol) {
  return symbol < WEFT_DIM_UNKNOWN ? &gathering->bindings[WEFT_DIM_UNKNOWN - 1 - symbol] : NULL;
}

// Lists the symbols of the inputs, with no size yet.
static void list_symbols(gathering_t *gathering) {
  while (weft_graph_symbol_name(gathering->graph, WEFT_DIM_UNKNOWN - 1 - (int64_t)gathering->binding_count))
    gathering->binding_count++;
  gathering->bindings = allocate(gathering->binding_count, sizeof(binding_t));
  for (size_t input = 0; input < gathering->inputs->count; input++) {
    weft_type_t type = declared_type(gathering->graph, input);
    for (int axis = 0; axis < type.rank; axis++) {
      binding_t *binding = find_binding(gathering, type.dims[axis]);
      if (binding) *binding = (binding_t){type.dims[axis], NOT_GIVEN, false};
    }
  }
}

static bool apply_dim(gathering_t *gathering, const assignment_t *dim) {
  list_t names = {0};
  for (size_t i = 0; i < gathering->binding_count; i++) {
    binding_t *binding = &gathering->bindings[i];
    if (!binding->symbol) continue;
    const char *name = weft_graph_symbol_name(gathering->graph, binding->symbol);
    if (strcmp(name, dim->name) == 0) {
      *binding = (binding_t){binding->symbol, dim->shape.dims[0], true};
      return true;
    }
    append_to_list(&names, name);
  }
  return fail("the model has no dimension \"%s\"; its symbolic dimensions are: %s", dim->name,
              *names.text ? names.text : "none");
}

// Lets the shape of one input size the others.
static bool learn_shape(gathering_t *gathering, size_t input, const weft_type_t *shape) {
  weft_type_t declared = declared_type(gathering->graph, input);
  for (int axis = 0; declared.rank == shape->rank && axis < shape->rank; axis++) {
    binding_t *binding = find_binding(gathering, declared.dims[axis]);
    if (!binding) continue;
    if (binding->size == NOT_GIVEN) binding->size = shape->dims[axis];
    if (binding->from_option && binding->size != shape->dims[axis]) {
      return fail("--dim makes %s %" PRId64 ", but input \"%s\" is %s",
                  weft_graph_symbol_name(gathering->graph, binding->symbol), binding->size,
                  weft_graph_input_name(gathering->graph, input), weft_type_label(NULL, shape).text);
    }
  }
  return true;
}

static bool apply_shape(gathering_t *gathering, const assignment_t *shape) {
  size_t input;
  if (!find_place(&gathering->boundary, shape->name, &input)) return false;
  weft_type_t *type = &gathering->inputs->tensors[input].type;
  if (type->dtype) return fail("input \"%s\" is given twice", shape->name);
  *type = shape->shape;
  type->dtype = declared_type(gathering->graph, input).dtype;
  return learn_shape(gathering, input, type);
}

// Inputs from files

static bool read_target(gathering_t *gathering, const char *text) {
  size_t input = 0;
  while (input < gathering->inputs->count && gathering->inputs->tensors[input].data) input++;
  if (input == gathering->inputs->count)
    return fail("the model's output is its loss, and it has no input left for --target");
  held_tensor_t held;
  if (!read_one_tensor(text, SIDE_OUTPUTS, name_at(&gathering->boundary, input), &gathering->boundary, &held))
    return false;
  put_tensor(gathering->inputs, input, held);
  return true;
}

static bool fit_to_model(gathering_t *gathering, size_t input) {
  weft_type_t given = gathering->inputs->tensors[input].type;
  weft_dtype_t declared = declared_type(gathering->graph, input).dtype;
  if (!learn_shape(gathering, input, &given)) return false;
  if (!declared || given.dtype == declared) return true;
  weft_label_t subject;
  snprintf(subject.text, sizeof subject.text, "input \"%.200s\"", weft_graph_input_name(gathering->graph, input));
  if (!convert_tensor(gathering->inputs, input, declared, subject.text)) return false;
  notice("%s was converted from %s to %s", subject.text, weft_dtype_name(given.dtype), weft_dtype_name(declared));
  return true;
}

static bool apply_files(gathering_t *gathering, const command_t *command, bool takes_target) {
  if (!read_given(command, &gathering->boundary, gathering->inputs) ||
      (takes_target && !read_target(gathering, command->target)))
    return false;
  for (size_t input = 0; input < gathering->inputs->count; input++) {
    if (gathering->inputs->tensors[input].data && !fit_to_model(gathering, input)) return false;
  }
  return true;
}

// Generated inputs

weft_tensor_t generate_tensor(weft_type_t type, double scale, unsigned seed) {
  weft_tensor_t tensor = {type, allocate(weft_type_bytes(&type), 1)};
  unsigned short state[3] = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)};
  for (int64_t i = 0, count = weft_type_count(&type); i < count; i++) {
    weft_tensor_set(&tensor, i, weft_dtype_is_float(type.dtype) ? scale * (2 * erand48(state) - 1) : 1);
  }
  return tensor;
}

static weft_type_t default_type(gathering_t *gathering, size_t input) {
  weft_type_t type = declared_type(gathering->graph, input);
  for (int axis = 0; axis < type.rank; axis++) {
    if (type.dims[axis] >= 0) continue;
    binding_t *binding = find_binding(gathering, type.dims[axis]);
    if (!binding) {
      weft_label_t label;
      snprintf(label.text, sizeof label.text, "axis %d of %s", axis, weft_graph_input_name(gathering->graph, input));
      append_to_list(&gathering->defaulted, label.text);
    } else if (binding->size == NOT_GIVEN) {
      append_to_list(&gathering->defaulted, weft_graph_symbol_name(gathering->graph, binding->symbol));
      binding->size = 1;
    }
    type.dims[axis] = binding ? binding->size : 1;
  }
  return type;
}

static void apply_default_dims(gathering_t *gathering) {
  for (binding_t *binding = gathering->bindings; binding < gathering->bindings + gathering->binding_count; binding++) {
    if (binding->size != NOT_GIVEN) continue;
    weft_label_t key;
    snprintf(key.text, sizeof key.text, WEFT_DEFAULT_DIM_PREFIX "%s",
             weft_graph_symbol_name(gathering->graph, binding->symbol));
    const char *text = weft_graph_metadata(gathering->graph, key.text);
    int64_t size;
    if (text && parse_number(text, 0, INT32_MAX, &size)) binding->size = size;
  }
}

// The size of an axis of an input: as declared, given or bound. NOT_GIVEN if it is none of those.
static int64_t size_so_far(const gathering_t *gathering, size_t input, int axis) {
  const weft_type_t *given = &gathering->inputs->tensors[input].type;
  int64_t dim = declared_type(gathering->graph, input).dims[axis];
  if (given->dtype && axis < given->rank) return given->dims[axis];
  return find_binding(gathering, dim) ? find_binding(gathering, dim)->size : dim;
}

// Gives a size to an axis that has none so far.
static void settle_size(gathering_t *gathering, size_t input, int axis, int64_t size) {
  binding_t *binding = find_binding(gathering, declared_type(gathering->graph, input).dims[axis]);
  if (binding && binding->size == NOT_GIVEN) binding->size = size;
}

// The tokens of a decoder's own cache lie along axis 2. Those of an encoder's keys are another length.
static bool is_past(const gathering_t *gathering, size_t input) {
  const char *name = weft_graph_input_name(gathering->graph, input);
  return strncmp(name, "past_key_values.", strlen("past_key_values.")) == 0 && !strstr(name, ".encoder.") &&
         declared_type(gathering->graph, input).rank == 4;
}

// A decoder's mask covers its past and its new tokens. A past or new tokens that nothing sizes are 1.
static void fit_decoder_lengths(gathering_t *gathering) {
  size_t ids = place_named(&gathering->boundary, "input_ids");
  size_t mask = place_named(&gathering->boundary, "attention_mask");
  if (ids == NOWHERE) ids = place_named(&gathering->boundary, "inputs_embeds");
  size_t first = 0;
  while (first < gathering->inputs->count && !is_past(gathering, first)) first++;
  if (ids == NOWHERE || mask == NOWHERE || first == gathering->inputs->count ||
      declared_type(gathering->graph, ids).rank < 2 || declared_type(gathering->graph, mask).rank != 2) {
    return;
  }
  int64_t tokens = size_so_far(gathering, ids, 1);
  int64_t past = size_so_far(gathering, first, 2);
  int64_t total = size_so_far(gathering, mask, 1);
  if (tokens < 0) tokens = past >= 0 && total > past ? total - past : 1;
  if (past < 0) past = total >= tokens ? total - tokens : 1;
  if (tokens > INT32_MAX || past > INT32_MAX) return;
  if (total < 0) notice("attention_mask covers %" PRId64 " past and %" PRId64 " new tokens (see --dim)", past, tokens);
  settle_size(gathering, ids, 1, tokens);
  settle_size(gathering, mask, 1, past + tokens);
  for (size_t input = first; input < gathering->inputs->count; input++) {
    if (is_past(gathering, input)) settle_size(gathering, input, 2, past);
  }
}

static bool generate_input(gathering_t *gathering, size_t input) {
  const char *name = weft_graph_input_name(gathering->graph, input);
  weft_tensor_t *tensor = &gathering->inputs->tensors[input];
  weft_type_t type = tensor->type.dtype ? tensor->type : default_type(gathering, input);
  if (type.rank == WEFT_RANK_UNKNOWN) return fail("input \"%s\" declares no shape: give --input or --shape", name);
  if (weft_type_count(&type) < 0)
    return fail("input \"%s\" is too large as %s", name, weft_type_label(NULL, &type).text);
  bool needs_data = !gathering->needs_data || gathering->needs_data[input];
  *tensor = needs_data ? generate_tensor(type, 1, (unsigned)input) : (weft_tensor_t){type, NULL};
  return true;
}

static bool generate_the_rest(gathering_t *gathering, bool allowed, bool values_matter) {
  list_t missing = {0};
  apply_default_dims(gathering);
  if (allowed) fit_decoder_lengths(gathering);
  for (size_t input = 0; input < gathering->inputs->count; input++) {
    if (gathering->inputs->tensors[input].data) continue;
    append_to_list(&missing, weft_graph_input_name(gathering->graph, input));
    if (allowed && !generate_input(gathering, input)) return false;
  }
  if (*missing.text && !allowed) return fail("the model also needs --input for: %s", missing.text);
  if (*missing.text && values_matter)
    notice("no --input for %s: floats are seeded random, and integers are 1", missing.text);
  if (*gathering->defaulted.text)
    notice("unbound dimensions are 1 (see --dim and --shape): %s", gathering->defaulted.text);
  return true;
}

static bool apply_all(gathering_t *gathering, assignments_t list, bool (*apply)(gathering_t *, const assignment_t *)) {
  for (size_t i = 0; i < list.count; i++) {
    if (!apply(gathering, &list.items[i])) return false;
  }
  return true;
}

bool gather_inputs(const command_t *command, const weft_graph_t *graph, input_use_t use, tensors_t *out_inputs) {
  *out_inputs = no_tensors(weft_graph_input_count(graph));
  bool *decides = use == INPUTS_FOR_PLANNING ? allocate(out_inputs->count, sizeof(bool)) : NULL;
  gathering_t gathering = {graph, out_inputs, boundary_of(graph, SIDE_INPUTS), .needs_data = decides};
  list_symbols(&gathering);
  bool gathered =
      (!decides || succeeded(weft_graph_find_shape_inputs(graph, decides))) &&
      apply_all(&gathering, command->dims, apply_dim) && apply_files(&gathering, command, use == INPUTS_WITH_TARGET) &&
      apply_all(&gathering, command->shapes, apply_shape) &&
      generate_the_rest(&gathering, use > INPUTS_FOR_RESULTS || !command->inputs.count, use < INPUTS_UNANNOUNCED);
  free(gathering.bindings);
  free_boundary(&gathering.boundary);
  free(decides);
  return gathered;
}
