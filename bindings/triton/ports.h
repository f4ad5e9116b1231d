// A model's inputs and outputs, and what each of their axes follows.
#pragma once

#include "parameters.h"

// What an axis whose size is open follows, unless it is a padded dimension, which goes by its index in the parameters.
enum { AXIS_BATCH = -1, AXIS_OF_INPUT = -2, AXIS_UNKNOWN = -3 };

typedef struct port {
  char *name;
  weft_type_t type;  // An output's may have an unknown element type or rank.
  int axes[WEFT_MAX_RANK];
  bool is_state;  // Triton keeps it from one request of a sequence to the next.
} port_t;

typedef struct ports {
  size_t input_count, output_count;
  port_t *inputs, *outputs;
} ports_t;

// Free the ports on failure too.
weft_status_t ports_read(const weft_graph_t *graph, const parameters_t *parameters, ports_t *out_ports);
void ports_free(ports_t *ports);

// Its rank is known, and each axis is fixed or follows an input's.
bool port_has_clear_shape(const port_t *port);

// NULL if there is none.
port_t *ports_find(port_t *ports, size_t count, const char *name);

// Each begins with the same open axis.
bool ports_have_batch(const ports_t *ports);
