// JSON forms of what several verbs report.
#pragma once

#include <jansson.h>

#include "common/console.h"

// null for NULL. Text that is not UTF-8 has its other bytes replaced.
json_t *json_from_text(const char *text);

// Sets a member whose name is a user's text. Takes over `value`.
void json_put(json_t *object, const char *name, json_t *value);

// A list of sizes, symbols' names and nulls; null if even the rank is unknown.
json_t *json_from_shape(const weft_graph_t *graph, const weft_type_t *type);

// Prints and frees.
bool print_json(json_t *root);
