// Looking up the names of inputs and outputs, of which a model may have thousands.
#include "common/tensors/boundary.h"

#include <stdlib.h>
#include <string.h>

typedef struct named_place {
  const char *name;
  size_t place;
} named_place_t;

static int compare_names(const void *a, const void *b) {
  return strcmp(((const named_place_t *)a)->name, ((const named_place_t *)b)->name);
}

const char *side_noun(side_t side) {
  return side == SIDE_INPUTS ? "input" : "output";
}

boundary_t boundary_of(const weft_graph_t *graph, side_t side) {
  size_t count = side == SIDE_INPUTS ? weft_graph_input_count(graph) : weft_graph_output_count(graph);
  boundary_t boundary = {graph, side, count, allocate(count, sizeof(named_place_t))};
  for (size_t i = 0; i < count; i++) boundary.by_name[i] = (named_place_t){name_at(&boundary, i), i};
  qsort(boundary.by_name, count, sizeof(named_place_t), compare_names);
  return boundary;
}

void free_boundary(boundary_t *boundary) {
  free(boundary->by_name);
}

const char *name_at(const boundary_t *boundary, size_t place) {
  return (boundary->side == SIDE_INPUTS ? weft_graph_input_name : weft_graph_output_name)(boundary->graph, place);
}

size_t place_named(const boundary_t *boundary, const char *name) {
  const named_place_t *found =
      bsearch(&(named_place_t){name, 0}, boundary->by_name, boundary->count, sizeof(named_place_t), compare_names);
  return found ? found->place : NOWHERE;
}

list_t list_names(const boundary_t *boundary) {
  list_t names = {0};
  for (size_t i = 0; i < boundary->count; i++) append_to_list(&names, name_at(boundary, i));
  if (!boundary->count) append_to_list(&names, "none");
  return names;
}

bool find_place(const boundary_t *boundary, const char *name, size_t *out_place) {
  const char *noun = side_noun(boundary->side);
  *out_place = name ? place_named(boundary, name) : 0;
  if (name) {
    return *out_place != NOWHERE ||
           fail("the model has no %s \"%s\"; its %ss are: %s", noun, name, noun, list_names(boundary).text);
  }
  return boundary->count == 1 ||
         fail("--%s needs NAME=FILE; the model's %ss are: %s", boundary->side == SIDE_INPUTS ? "input" : "expect", noun,
              list_names(boundary).text);
}
