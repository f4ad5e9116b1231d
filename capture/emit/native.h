// How a lowering becomes a node that CUDA graphs have by nature. Such a step is never timed.
#pragma once

#include "capture/driver/lowering.h"
#include "weft/session.h"

typedef struct weft_emitter weft_emitter_t;
typedef struct weft_emission weft_emission_t;
typedef struct weft_frontier weft_frontier_t;

// One of the two is set.
struct weft_native_node {
  // Adds the step's nodes after `*frontier`, and moves `*frontier` to their end.
  weft_status_t (*add)(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier);
  // Enqueues work on a stream that is being captured. `storages` is by operand.
  weft_status_t (*enqueue)(const weft_ir_node_t *node, void *const *storages, weft_stream_t stream);
};

extern const weft_lowering_t weft_native_kernel, weft_native_memcpy, weft_native_memset, weft_native_barrier,
    weft_native_event_record, weft_native_event_wait, weft_native_host_call, weft_native_probe, weft_native_child,
    weft_native_conditional;
