// Building and printing JSON with Jansson.
#include "common/json.h"

#include <stdlib.h>
#include <string.h>

json_t *json_from_text(const char *text) {
  json_t *string = text ? json_string(text) : json_null();
  if (string || !text) return string;
  char *ascii = allocate(strlen(text) + 1, 1);
  for (size_t i = 0; text[i]; i++) ascii[i] = (char)((unsigned char)text[i] < 0x80 ? text[i] : '?');
  string = json_string(ascii);
  free(ascii);
  return string;
}

void json_put(json_t *object, const char *name, json_t *value) {
  json_t *key = json_from_text(name);
  json_object_set_new(object, json_string_value(key), value);
  json_decref(key);
}

json_t *json_from_shape(const weft_graph_t *graph, const weft_type_t *type) {
  if (type->rank == WEFT_RANK_UNKNOWN) return json_null();
  json_t *shape = json_array();
  for (int axis = 0; axis < type->rank; axis++) {
    int64_t dim = type->dims[axis];
    json_array_append_new(shape, dim >= 0 ? json_integer(dim) : json_from_text(weft_graph_symbol_name(graph, dim)));
  }
  return shape;
}

bool print_json(json_t *root) {
  release_notices();
  bool printed = root && json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) == 0;
  json_decref(root);
  if (printed) end_line();
  return printed || fail("cannot write the results as JSON");
}
