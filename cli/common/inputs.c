// Reading, converting and generating inputs. Whether one fits the graph is for the library to say.
#include "common/inputs.h"
#include "common/conversion.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A symbolic dimension and its size.
typedef struct binding {
  int64_t symbol, size;
  bool from_option;
} binding_t;

typedef struct named_input {
  const char *name;
  size_t index;
} named_input_t;

typedef struct gathering {
  const weft_graph_t *graph;
  inputs_t *inputs;
  named_input_t *by_name;  // Sorted.
  binding_t *bindings;     // By symbol. One that no input has is zeroed.
  size_t binding_count;
  const bool *needs_data;  // By input. NULL: all do.
  list_t defaulted;        // The dimensions that nothing sized.
} gathering_t;

static weft_type_t declared_type(const weft_graph_t *graph, size_t input) {
  return weft_value_type(graph, weft_graph_input_at(graph, input));
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const named_input_t *)a)->name, ((const named_input_t *)b)->name);
}

static const named_input_t *input_named(const gathering_t *gathering, const char *name) {
  return bsearch(&(named_input_t){name, 0}, gathering->by_name, gathering->inputs->count, sizeof(named_input_t),
                 compare_names);
}

static bool find_input(const gathering_t *gathering, const char *name, size_t *out_input) {
  size_t count = gathering->inputs->count;
  const named_input_t *found = name ? input_named(gathering, name) : NULL;
  *out_input = found ? found->index : 0;
  if (found || (!name && count == 1)) return true;
  list_t names = {0};
  for (size_t i = 0; i < count; i++) append_to_list(&names, weft_graph_input_name(gathering->graph, i));
  if (!name) return fail("--input needs NAME=FILE; the model's inputs are: %s", count ? names.text : "none");
  return fail("the model has no input \"%s\"; its inputs are: %s", name, count ? names.text : "none");
}

// Either side may hold "=". A reading that names both an input and a file comes first, then a file alone, and then one
// that names an input.
static bool split_input(const gathering_t *gathering, const char *text, size_t *out_input, const char **out_path) {
  char *name = memcpy(allocate(strlen(text) + 1, 1), text, strlen(text));
  const char *sign = strchr(text, '=');
  bool has_file = false;
  for (const char *equals = sign; equals && !has_file; equals = strchr(equals + 1, '=')) {
    name[equals - text] = '\0';
    if (input_named(gathering, name)) has_file = access((sign = equals) + 1, F_OK) == 0;
    name[equals - text] = '=';
  }
  if (!has_file && access(text, F_OK) == 0) sign = NULL;
  if (sign) name[sign - text] = '\0';
  *out_path = sign ? sign + 1 : text;
  bool found = find_input(gathering, sign ? name : NULL, out_input);
  free(name);
  return found;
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

// Gives an input its type, from --input or --shape.
static bool claim(gathering_t *gathering, size_t input, const weft_type_t *type) {
  weft_tensor_t *tensor = &gathering->inputs->tensors[input];
  if (tensor->type.dtype) return fail("input \"%s\" is given twice", weft_graph_input_name(gathering->graph, input));
  tensor->type = *type;
  return learn_shape(gathering, input, type);
}

static bool apply_shape(gathering_t *gathering, const assignment_t *shape) {
  size_t input;
  if (!find_input(gathering, shape->name, &input)) return false;
  weft_type_t type = shape->shape;
  type.dtype = declared_type(gathering->graph, input).dtype;
  return claim(gathering, input, &type);
}

// Inputs from files

static bool convert(gathering_t *gathering, size_t input, weft_dtype_t dtype) {
  weft_tensor_t *tensor = &gathering->inputs->tensors[input];
  weft_tensor_t converted = *tensor;
  converted.type.dtype = dtype;
  converted.data = allocate(weft_type_bytes(&converted.type), 1);
  weft_label_t subject;
  snprintf(subject.text, sizeof subject.text, "input \"%.200s\"", weft_graph_input_name(gathering->graph, input));
  bool survives = convert_elements(subject.text, tensor, &converted);
  if (survives)
    notice("%s was converted from %s to %s", subject.text, weft_dtype_name(tensor->type.dtype), weft_dtype_name(dtype));
  weft_tensor_free(tensor);
  *tensor = converted;
  gathering->inputs->from_library[input] = false;
  return survives;
}

static bool apply_file(gathering_t *gathering, const assignment_t *file) {
  size_t input;
  const char *path = file->path;
  weft_tensor_t loaded;
  bool is_found = file->name ? find_input(gathering, file->name, &input) : split_input(gathering, path, &input, &path);
  if (!is_found || !succeeded(weft_tensor_load(path, &loaded))) return false;
  if (!claim(gathering, input, &loaded.type)) {
    weft_tensor_free(&loaded);
    return false;
  }
  gathering->inputs->tensors[input] = loaded;
  gathering->inputs->from_library[input] = true;
  weft_dtype_t declared = declared_type(gathering->graph, input).dtype;
  return !declared || loaded.type.dtype == declared || convert(gathering, input, declared);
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
  const named_input_t *ids = input_named(gathering, "input_ids");
  const named_input_t *mask = input_named(gathering, "attention_mask");
  if (!ids) ids = input_named(gathering, "inputs_embeds");
  size_t first = 0;
  while (first < gathering->inputs->count && !is_past(gathering, first)) first++;
  if (!ids || !mask || first == gathering->inputs->count || declared_type(gathering->graph, ids->index).rank < 2 ||
      declared_type(gathering->graph, mask->index).rank != 2) {
    return;
  }
  int64_t tokens = size_so_far(gathering, ids->index, 1);
  int64_t past = size_so_far(gathering, first, 2);
  int64_t total = size_so_far(gathering, mask->index, 1);
  if (tokens < 0) tokens = past >= 0 && total > past ? total - past : 1;
  if (past < 0) past = total >= tokens ? total - tokens : 1;
  if (tokens > INT32_MAX || past > INT32_MAX) return;
  if (total < 0) notice("attention_mask covers %" PRId64 " past and %" PRId64 " new tokens (see --dim)", past, tokens);
  settle_size(gathering, ids->index, 1, tokens);
  settle_size(gathering, mask->index, 1, past + tokens);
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

bool gather_inputs(const command_t *command, const weft_graph_t *graph, input_use_t use, inputs_t *out_inputs) {
  size_t count = weft_graph_input_count(graph);
  *out_inputs = (inputs_t){allocate(count, sizeof(weft_tensor_t)), count, allocate(count, sizeof(bool))};
  bool *decides = use == INPUTS_FOR_PLANNING ? allocate(count, sizeof(bool)) : NULL;
  gathering_t gathering = {graph, out_inputs, allocate(count, sizeof(named_input_t)), .needs_data = decides};
  for (size_t i = 0; i < count; i++) gathering.by_name[i] = (named_input_t){weft_graph_input_name(graph, i), i};
  qsort(gathering.by_name, count, sizeof(named_input_t), compare_names);
  list_symbols(&gathering);
  bool gathered =
      (!decides || succeeded(weft_graph_find_shape_inputs(graph, decides))) &&
      apply_all(&gathering, command->dims, apply_dim) && apply_all(&gathering, command->shapes, apply_shape) &&
      apply_all(&gathering, command->inputs, apply_file) &&
      generate_the_rest(&gathering, use != INPUTS_FOR_RESULTS || !command->inputs.count, use < INPUTS_UNANNOUNCED);
  free(gathering.bindings);
  free(gathering.by_name);
  free(decides);
  return gathered;
}

void free_inputs(inputs_t *inputs) {
  for (size_t i = 0; i < inputs->count; i++) {
    if (inputs->from_library[i]) {
      weft_tensor_free(&inputs->tensors[i]);
    } else {
      free(inputs->tensors[i].data);
    }
  }
  free(inputs->tensors);
  free(inputs->from_library);
}
