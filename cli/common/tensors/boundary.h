// A model's inputs or its outputs, found by name.
#pragma once

#include "common/console.h"

typedef enum side { SIDE_INPUTS, SIDE_OUTPUTS } side_t;

#define NOWHERE SIZE_MAX

typedef struct boundary {
  const weft_graph_t *graph;
  side_t side;
  size_t count;
  struct named_place *by_name;  // Sorted.
} boundary_t;

// "input" or "output".
const char *side_noun(side_t side);

// The graph must outlive the result.
boundary_t boundary_of(const weft_graph_t *graph, side_t side);
void free_boundary(boundary_t *boundary);

const char *name_at(const boundary_t *boundary, size_t place);

// NOWHERE if none has that name.
size_t place_named(const boundary_t *boundary, const char *name);

// As place_named(), but a name that is absent is a failure. NULL stands for the only one that there is.
bool find_place(const boundary_t *boundary, const char *name, size_t *out_place);

// All the names, or "none".
list_t list_names(const boundary_t *boundary);
