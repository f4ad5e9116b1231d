// The doctor's checks, and the small graphs that each is made of.
#pragma once

#include "runtime/ir/graph/builtin.h"
#include "weft/engine.h"

// The custom op that the doctor's context has. It copies its input.
#define WEFT_SAMPLE_OP "copy_by_callback"

enum { WEFT_SAMPLE_LENGTH = 100 };  // Of the input of a sample that a function builds.

// What a sample's graph may call on the host. Everything that it hands over goes into the tally.
typedef struct weft_witness {
  weft_probe_t probe;
  uint64_t tally;
} weft_witness_t;

typedef struct weft_sample_builder {
  weft_graph_t *graph;
  weft_value_t x;  // Its first input, which has the float type.
  weft_witness_t *witness;
  bool is_for_reference;
} weft_sample_builder_t;

typedef struct weft_sample {
  const char *op;     // Of the steps whose routes it checks. NULL: the whole graph, as an engine would run it.
  const char *label;  // Tells it from others of that op. Optional.
  const char *text;   // The statements of a .sw graph, in which $ stands for each float type in turn,
  weft_value_t (*build)(const weft_sample_builder_t *builder);  // or else a function that gives the output.
  bool builds_halves;                                           // The function is called for fp16 too.
  weft_device_t device;                                         // The only one that it is for, unless AUTO.
  weft_kernels_t kernels;
} weft_sample_t;

typedef struct weft_check {
  const char *name;
  const weft_sample_t *samples;  // The last has neither text nor a function.
} weft_check_t;

extern const weft_sample_t weft_native_samples[], weft_region_samples[];

// NULL past the last.
const weft_check_t *weft_check_at(size_t index);

// Float inputs are to be filled with numbers in [-1, 1), and all others with 0 to 3. Free the graph whatever the
// status.
weft_status_t weft_sample_build(const weft_context_t *context, const weft_sample_t *sample, weft_dtype_t dtype,
                                weft_sample_builder_t *builder);
