// A recursive-descent reader of formulas. A malformed one fails the running test.
#include "tests/ops/formula.h"

#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/support/test.h"

enum { MOST_ITEMS = 40 };

typedef struct reader {
  const char *at;
  weft_pool_t *pool;
  weft_dtype_t type;
  formula_graph_t *target;
  const char *name;
  uint64_t seed;
} reader_t;

// Commas are blanks.
static bool take(reader_t *reader, const char *token) {
  reader->at += strspn(reader->at, " ,");
  if (strncmp(reader->at, token, strlen(token)) != 0) return false;
  reader->at += strlen(token);
  return true;
}

static void give_up(reader_t *reader) {
  EXPECT_THAT(false, "cannot read the formula from \"%s\"", reader->at);
  reader->at = "";
}

static bool goes_on(reader_t *reader, const char *closer, size_t count, size_t most) {
  if (take(reader, closer)) return false;
  if (!*reader->at || count == most) give_up(reader);
  return *reader->at;
}

static size_t word_length(const char *text) {
  return strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

static const char *read_word(reader_t *reader) {
  int length = (int)word_length(reader->at);
  reader->at += length;
  return weft_pool_format(reader->pool, "%.*s", length, reader->at - length);
}

static weft_number_t read_number(reader_t *reader, weft_dtype_t dtype) {
  char *end;
  weft_number_t number;
  switch (weft_dtype_class(dtype)) {
    case WEFT_CLASS_REAL: number.real = strtod(reader->at, &end); break;
    case WEFT_CLASS_SIGNED: number.integer = strtoll(reader->at, &end, 10); break;
    default: number.natural = strtoull(reader->at, &end, 10);
  }
  if (end == reader->at) {
    give_up(reader);
  } else {
    reader->at = end;
  }
  return number;
}

// These follow their opening bracket.
static size_t read_integers(reader_t *reader, size_t most, int64_t *out_integers) {
  size_t count = 0;
  while (goes_on(reader, "]", count, most)) out_integers[count++] = read_number(reader, WEFT_I64).integer;
  return count;
}

static void read_elements(reader_t *reader, const weft_tensor_t *tensor) {
  int64_t total = weft_type_count(&tensor->type);
  int64_t count = 0;
  while (goes_on(reader, "}", count, total)) {
    if (count && take(reader, "..")) {
      for (; count < total; count++) weft_tensor_set(tensor, count, weft_tensor_get(tensor, count - 1) + 1);
    } else if (count && take(reader, "*")) {
      for (int64_t i = 0; count < total; i++) weft_tensor_set(tensor, count++, weft_tensor_get(tensor, i));
    } else {
      weft_number_t number = read_number(reader, tensor->type.dtype);
      weft_numbers_store(tensor->type.dtype, tensor->data, count++, 0, 1, &number);
    }
  }
  if (count != total) give_up(reader);
}

weft_dtype_t formula_read_dtype(const char **text) {
  *text += strspn(*text, " ");
  for (weft_dtype_t dtype = WEFT_F16; weft_dtype_size(dtype); dtype++) {
    size_t length = strlen(weft_dtype_name(dtype));
    if (length != word_length(*text) || strncmp(*text, weft_dtype_name(dtype), length) != 0) continue;
    *text += length;
    return dtype;
  }
  return WEFT_DTYPE_UNKNOWN;
}

static weft_tensor_t read_tensor(reader_t *reader) {
  weft_tensor_t tensor = {.type.dtype = take(reader, "T") ? reader->type : formula_read_dtype(&reader->at)};
  if (!tensor.type.dtype || !take(reader, "[")) {
    give_up(reader);
    return (weft_tensor_t){.type.dtype = WEFT_F32};
  }
  tensor.type.rank = (int32_t)read_integers(reader, WEFT_MAX_RANK, tensor.type.dims);
  if (!take(reader, "{")) return tensor;
  tensor.data = weft_pool_allocate(reader->pool, weft_type_bytes(&tensor.type), 1);
  read_elements(reader, &tensor);
  return tensor;
}

weft_tensor_t formula_read_tensor(weft_pool_t *pool, const char **text, weft_dtype_t type) {
  reader_t reader = {.at = *text, .pool = pool, .type = type};
  weft_tensor_t tensor = read_tensor(&reader);
  *text = reader.at;
  return tensor;
}

static void fill_randomly(reader_t *reader, weft_tensor_t *tensor) {
  static const double ranges[][2] = {
      [WEFT_CLASS_REAL] = {-1, 1}, [WEFT_CLASS_SIGNED] = {-9, 9}, [WEFT_CLASS_UNSIGNED] = {0, 9}};
  weft_dtype_t dtype = tensor->type.dtype;
  double low = ranges[weft_dtype_class(dtype)][0];
  double high = dtype == WEFT_BOOL ? 1 : ranges[weft_dtype_class(dtype)][1];
  if (take(reader, "<")) {
    low = read_number(reader, WEFT_F64).real;
    high = read_number(reader, WEFT_F64).real;
    if (!take(reader, ">")) give_up(reader);
  }
  tensor->data = weft_pool_allocate(reader->pool, weft_type_bytes(&tensor->type), 1);
  for (int64_t i = 0; i < weft_type_count(&tensor->type); i++) {
    double share = (weft_random_signed(&reader->seed) + 1) / 2;
    weft_tensor_set(tensor, i,
                    weft_dtype_is_float(dtype) ? low + share * (high - low) : low + floor(share * (high - low + 1)));
  }
}

static weft_ir_value_t *read_leaf(reader_t *reader) {
  weft_graph_t *graph = reader->target->graph;
  bool is_weight = take(reader, "weight ");
  bool is_literal = take(reader, "literal ");
  weft_tensor_t tensor = read_tensor(reader);
  if (!tensor.data) fill_randomly(reader, &tensor);
  if (is_literal) return weft_build_literal(graph, &tensor.type, tensor.data);
  const char *name = weft_pool_format(reader->pool, "x%zu", graph->values.count);
  if (is_weight) return weft_graph_value(graph, weft_graph_weight(graph, name, &tensor));
  WEFT_PUSH(reader->pool, reader->target->inputs, tensor);
  return weft_graph_value(graph, weft_graph_input(graph, name, tensor.type));
}

static weft_attribute_t read_attribute(reader_t *reader) {
  const char *name = read_word(reader);
  take(reader, "=");
  if (take(reader, "[")) {
    int64_t *integers = WEFT_NEW(reader->pool, int64_t, MOST_ITEMS);
    size_t count = read_integers(reader, MOST_ITEMS, integers);
    return WEFT_INTS(name, integers, count);
  }
  if (take(reader, "'")) {
    int length = (int)strcspn(reader->at, "'");
    const char *text = weft_pool_format(reader->pool, "%.*s", length, reader->at);
    reader->at += length + 1;
    return WEFT_STRING(name, text);
  }
  weft_dtype_t dtype = formula_read_dtype(&reader->at);
  if (dtype) return WEFT_INT(name, dtype);
  size_t digits = strspn(reader->at, "-0123456789");
  if (!digits) return WEFT_STRING(name, read_word(reader));
  return reader->at[digits] == '.' ? WEFT_FLOAT(name, read_number(reader, WEFT_F64).real)
                                   : WEFT_INT(name, read_number(reader, WEFT_I64).integer);
}

// Unlike weft_op_find(), this finds the internal ops too.
static const weft_op_def_t *find_op(const char *name) {
  size_t index = 0;
  while (weft_op_at(index) && strcmp(weft_op_at(index)->name, name) != 0) index++;
  return weft_op_at(index);
}

static uint32_t read_call(reader_t *reader, weft_ir_value_t **out_values);

static weft_ir_value_t *read_input(reader_t *reader) {
  if (take(reader, "-")) return NULL;
  if (take(reader, "[")) {
    int64_t integers[MOST_ITEMS];
    size_t count = read_integers(reader, MOST_ITEMS, integers);
    return weft_build_integers(reader->target->graph, integers, count);
  }
  if (reader->at[word_length(reader->at)] != '(') return read_leaf(reader);
  weft_ir_value_t *outputs[MOST_ITEMS] = {0};
  read_call(reader, outputs);
  return outputs[0];
}

// Gives the number of outputs.
static uint32_t read_call(reader_t *reader, weft_ir_value_t **out_values) {
  weft_ir_value_t *inputs[MOST_ITEMS];
  weft_attribute_t attributes[MOST_ITEMS + 1] = {0};
  weft_ir_node_t node = {
      .op = find_op(read_word(reader)), .name = reader->name, .inputs = inputs, .attributes = attributes};
  if (!node.op || !take(reader, "(")) {
    give_up(reader);
    return 0;
  }
  node.output_count = 1;
  for (size_t count = 0; goes_on(reader, ")", count + node.input_count, MOST_ITEMS);) {
    if (take(reader, "outputs=")) {
      node.output_count = (uint32_t)read_number(reader, WEFT_I64).integer;
    } else if (reader->at[word_length(reader->at)] == '=') {
      attributes[count++] = read_attribute(reader);
    } else {
      inputs[node.input_count++] = read_input(reader);
    }
  }
  weft_build_node(reader->target->graph, &node, out_values);
  return node.output_count;
}

void formula_add(formula_graph_t *target, const char *formula, weft_dtype_t type, const char *name) {
  weft_graph_t *graph = target->graph;
  reader_t reader = {formula, &graph->pool, type, target, name, weft_hash(formula, strlen(formula))};
  weft_ir_value_t *outputs[MOST_ITEMS];
  uint32_t count = read_call(&reader, outputs);
  if (*reader.at) give_up(&reader);
  for (uint32_t i = 0; i < count; i++)
    weft_build_output(graph, weft_pool_format(reader.pool, "y%zu", graph->outputs.count), outputs[i]);
}
