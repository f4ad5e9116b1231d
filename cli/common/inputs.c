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
  inputs_t *inputs;
  binding_t *bindings;  // Has room for every dimension of every input.
  size_t binding_count;
  char defaulted[LIST_BYTES];  // The dimensions that nothing sized.
} gathering_t;

static weft_type_t declared_type(const weft_graph_t *graph, size_t input) {
  return weft_value_type(graph, weft_graph_input_at(graph, input));
}

static bool find_input(const weft_graph_t *graph, const char *name, size_t *out_input) {
  size_t count = weft_graph_input_count(graph);
  char names[LIST_BYTES] = "";
  for (*out_input = 0; *out_input < count; ++*out_input) {
    const char *candidate = weft_graph_input_name(graph, *out_input);
    if (name ? strcmp(candidate, name) == 0 : count == 1) return true;
    append_to_list(names, candidate);
  }
  if (!name) return fail("--input needs NAME=FILE; the model's inputs are: %s", count ? names : "none");
  return fail("the model has no input \"%s\"; its inputs are: %s", name, count ? names : "none");
}

// Symbolic dimensions

static binding_t *find_binding(const gathering_t *gathering, int64_t symbol) {
  for (size_t i = 0; i < gathering->binding_count; i++) {
    if (gathering->bindings[i].symbol == symbol) return &gathering->bindings[i];
  }
  return NULL;
}

// Lists the symbols of the inputs, with no size yet.
static void list_symbols(gathering_t *gathering) {
  for (size_t input = 0; input < gathering->inputs->count; input++) {
    weft_type_t type = declared_type(gathering->graph, input);
    for (int axis = 0; axis < type.rank; axis++) {
      if (type.dims[axis] >= WEFT_DIM_UNKNOWN || find_binding(gathering, type.dims[axis])) continue;
      gathering->bindings[gathering->binding_count++] = (binding_t){type.dims[axis], NOT_GIVEN, false};
    }
  }
}

static bool apply_dim(gathering_t *gathering, const assignment_t *dim) {
  char names[LIST_BYTES] = "";
  for (size_t i = 0; i < gathering->binding_count; i++) {
    binding_t *binding = &gathering->bindings[i];
    const char *name = weft_graph_symbol_name(gathering->graph, binding->symbol);
    if (strcmp(name, dim->name) == 0) {
      *binding = (binding_t){binding->symbol, dim->shape.dims[0], true};
      return true;
    }
    append_to_list(names, name);
  }
  return fail("the model has no dimension \"%s\"; its symbolic dimensions are: %s", dim->name, *names ? names : "none");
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
  if (!find_input(gathering->graph, shape->name, &input)) return false;
  weft_type_t type = shape->shape;
  type.dtype = declared_type(gathering->graph, input).dtype;
  return claim(gathering, input, &type);
}

// Inputs from files

// NumPy's defaults are float64 and int64, and it has no bf16.
static bool is_convertible(weft_dtype_t given, weft_dtype_t declared) {
  if (given == declared) return false;
  if (weft_dtype_is_float(declared)) return given == WEFT_F64 || (given == WEFT_F32 && declared == WEFT_BF16);
  return given == WEFT_I64;
}

static bool holds(weft_dtype_t dtype, int64_t number) {
  static const struct {
    int64_t least, most;
  } ranges[] = {
      [WEFT_I8] = {INT8_MIN, INT8_MAX},    [WEFT_I16] = {INT16_MIN, INT16_MAX},
      [WEFT_I32] = {INT32_MIN, INT32_MAX}, [WEFT_U8] = {0, UINT8_MAX},
      [WEFT_U16] = {0, UINT16_MAX},        [WEFT_U32] = {0, UINT32_MAX},
      [WEFT_U64] = {0, INT64_MAX},         [WEFT_BOOL] = {0, 1},
  };
  return number >= ranges[dtype].least && number <= ranges[dtype].most;
}

// In place, which is safe because no element grows.
static bool convert(const char *name, weft_tensor_t *tensor, weft_dtype_t dtype) {
  const weft_tensor_t given = *tensor;
  size_t size = weft_dtype_size(dtype);
  tensor->type.dtype = dtype;
  for (int64_t i = 0, count = weft_type_count(&given.type); i < count; i++) {
    if (weft_dtype_is_float(dtype)) {
      weft_tensor_set(tensor, i, weft_tensor_get(&given, i));
      continue;
    }
    int64_t number = ((const int64_t *)given.data)[i];
    if (!holds(dtype, number)) {
      return fail("input \"%s\" must be %s, which cannot hold the %" PRId64 " at index %" PRId64 " of the i64 given",
                  name, weft_dtype_name(dtype), number, i);
    }
    memcpy((char *)tensor->data + i * size, &number, size);
  }
  notice("input \"%s\" was converted from %s to %s", name, weft_dtype_name(given.type.dtype), weft_dtype_name(dtype));
  return true;
}

static bool apply_file(gathering_t *gathering, const assignment_t *file) {
  size_t input;
  weft_tensor_t loaded;
  if (!find_input(gathering->graph, file->name, &input) || !succeeded(weft_tensor_load(file->path, &loaded)))
    return false;
  if (!claim(gathering, input, &loaded.type)) {
    weft_tensor_free(&loaded);
    return false;
  }
  weft_tensor_t *tensor = &gathering->inputs->tensors[input];
  *tensor = loaded;
  gathering->inputs->from_library[input] = true;
  weft_dtype_t declared = declared_type(gathering->graph, input).dtype;
  return !is_convertible(loaded.type.dtype, declared) ||
         convert(weft_graph_input_name(gathering->graph, input), tensor, declared);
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
      append_to_list(gathering->defaulted, label.text);
    } else if (binding->size == NOT_GIVEN) {
      append_to_list(gathering->defaulted, weft_graph_symbol_name(gathering->graph, binding->symbol));
      binding->size = 1;
    }
    type.dims[axis] = binding ? binding->size : 1;
  }
  return type;
}

static bool generate_input(gathering_t *gathering, size_t input) {
  const char *name = weft_graph_input_name(gathering->graph, input);
  weft_tensor_t *tensor = &gathering->inputs->tensors[input];
  weft_type_t type = tensor->type.dtype ? tensor->type : default_type(gathering, input);
  if (type.rank == WEFT_RANK_UNKNOWN) return fail("input \"%s\" declares no shape: give --input or --shape", name);
  if (weft_type_count(&type) < 0)
    return fail("input \"%s\" is too large as %s", name, weft_type_label(NULL, &type).text);
  *tensor = generate_tensor(type, 1, (unsigned)input);
  return true;
}

static bool generate_the_rest(gathering_t *gathering, bool allowed, bool values_matter) {
  char missing[LIST_BYTES] = "";
  for (size_t input = 0; input < gathering->inputs->count; input++) {
    if (gathering->inputs->from_library[input]) continue;
    append_to_list(missing, weft_graph_input_name(gathering->graph, input));
    if (allowed && !generate_input(gathering, input)) return false;
  }
  if (*missing && !allowed) return fail("the model also needs --input for: %s", missing);
  if (*missing && values_matter) notice("no --input for %s: floats are seeded random, and integers are 1", missing);
  if (*gathering->defaulted) notice("unbound dimensions are 1 (see --dim and --shape): %s", gathering->defaulted);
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
  binding_t *bindings = allocate(count * WEFT_MAX_RANK, sizeof(binding_t));
  gathering_t gathering = {.graph = graph, .inputs = out_inputs, .bindings = bindings};
  list_symbols(&gathering);
  bool gathered =
      apply_all(&gathering, command->dims, apply_dim) && apply_all(&gathering, command->shapes, apply_shape) &&
      apply_all(&gathering, command->inputs, apply_file) &&
      generate_the_rest(&gathering, use != INPUTS_FOR_RESULTS || !command->inputs.count, use != INPUTS_UNANNOUNCED);
  free(bindings);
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
