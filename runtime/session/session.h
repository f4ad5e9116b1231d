// The session's fields.
#pragma once

#include "runtime/session/buffers.h"

// The application's memory, bound to an input or an output.
typedef struct weft_bound {
  void *data;  // NULL: none is.
  size_t bytes;
  weft_location_t location;
} weft_bound_t;

static inline bool weft_bound_is_pageable(const weft_bound_t *bound) {
  return bound->data && !bound->location.address;
}

// What stands behind one of a plan's slots: the arena, an input or an output.
typedef struct weft_slot {
  weft_block_t *blocks;
  weft_block_t *held;  // Has the value of an input that was set.
  weft_bound_t bound;
  bool is_offered;      // By the request that is being checked.
  uint64_t scalar;      // An input of rank 0, for kernels that take it by value.
  void *host;           // An input that decides a shape, or the output that was last read.
  void *bounce_buffer;  // Pinned memory, through which the device reaches pageable memory.
  size_t host_bytes, bounce_bytes;

  const void *result;  // Where the last launch leaves an output,
  void *pending_copy;  // and the pageable memory that is still to get it.
  size_t pending_bytes;
} weft_slot_t;

typedef struct weft_state {
  const weft_ir_value_t *value;  // In the engine's graph.
  void *memory;
  void *host;  // What was last read.
} weft_state_t;

// How a plan uses a slot.
typedef struct weft_slot_use {
  weft_block_t *block;
  size_t bytes;
  bool is_fixed;  // Some node that cannot be patched holds the block's address.
  bool is_read;
} weft_slot_use_t;

// A plan bound to the session's memory.
typedef struct weft_instance {
  struct weft_instance *next;
  weft_compiled_t *compiled;
  weft_executable_t *executable;
  const weft_tensor_t *bucket;       // Its inputs, if it was prepared ahead.
  atomic_size_t capture_references;  // From the application's captured graphs.
  void **constants;                  // Where they lay,
  size_t moves;                      // after this many of the engine's moves.
  bool is_kept;                      // It is a stage of such a bucket.
  bool is_broken;                    // Patching it failed.
  weft_slot_use_t slot_uses[];       // By slot.
} weft_instance_t;

static inline void weft_instance_find_constants(weft_instance_t *instance, const weft_engine_t *engine) {
  instance->moves = engine->moves;
  for (size_t i = 0; i < instance->compiled->plan->constants.count; i++)
    instance->constants[i] = instance->compiled->constants[i]->memory;
}

// Device memory that holds a value between the turns of a loop that the host drives.
typedef struct weft_store {
  struct weft_store *next;
  weft_block_t *blocks, *block;
} weft_store_t;

struct weft_session {
  weft_engine_t *engine;
  weft_stage_t *stage;  // The engine's whole graph, unless the session is a part of another.
  weft_pool_t pool;
  void *queue;
  weft_queue_link_t queue_link;
  weft_tensor_t *inputs;  // Their types. Only one that decides a shape has its data.
  weft_slot_t *slots;     // The arena, the inputs, the outputs.
  size_t slot_count;
  weft_route_t route;
  weft_state_t *states;
  weft_table_t state_names;

  weft_session_counters_t counters;
  weft_session_t *next_orphan;

  weft_instance_t *instances;  // Most recently used first.
  bool is_prepared;            // The first of them fits the inputs,
  bool is_routed;              // follows the bindings,
  bool has_results;            // and has been launched.
  bool uses_bounce_buffers;    // The route passes through a bounce buffer.
  bool has_pending_copies;
  uint64_t unchecked_launches;  // Since a wait last looked for faults.

  // For a graph in stages: see drive.h.
  weft_session_t *parent, *parts, *next_part;
  const weft_program_t *program;  // NULL while the inputs take one plan.
  weft_session_t *last_part;      // Launches in this one's place, once the program has reached it.
  weft_table_t by_owner;          // Parts by their stages, and what programs keep between runs.
  weft_table_t programs_by_key;   // For inputs that have failed to compile as one plan.
  weft_store_t *stores;
  bool is_fresh;          // The earlier stages have run for the next launch,
  size_t weight_version;  // with these weights.
  uint64_t round;         // How often the application's session has run its program; for a part, when it last ran.

  // Only in the application's session.
  WEFT_LIST(weft_session_t *) parts_run;       // The parts that have a plan in this round.
  weft_stream_t stream;                        // Of the launch in progress.
  bool has_missed, adds_bucket, times_stages;  // In the call in progress.
  double stage_microseconds;
};

// The application's session.
static inline weft_session_t *weft_session_root(weft_session_t *session) {
  while (session->parent) session = session->parent;
  return session;
}

// The session that holds the plan which this one launches: itself, unless it runs in stages.
static inline weft_session_t *weft_session_front(const weft_session_t *session) {
  while (session->last_part) session = session->last_part;
  return (weft_session_t *)session;
}

// Finds or adds the session of one of its stages.
weft_status_t weft_session_find_part(weft_session_t *session, weft_stage_t *stage, weft_session_t **out_part);

// Binds a part's input. `host` has the elements of one that decides a shape, or that kernels may take by value.
weft_status_t weft_session_lend_input(weft_session_t *part, size_t index, const weft_type_t *type, void *data,
                                      const void *host);

weft_status_t weft_slot_bind(weft_session_t *session, weft_slot_t *slot, weft_bound_t bound);

// Finds the plan or the program for the inputs, unless the session is prepared.
weft_status_t weft_session_switch_shape(weft_session_t *session);

// Sets these inputs, with zeros for those that have no data, and prepares.
weft_status_t weft_session_rehearse(weft_session_t *session, const weft_tensor_t *inputs);

#define WEFT_REQUIRE_SESSION(session) WEFT_REQUIRE(session, WEFT_ERROR_ARGUMENT, "the session is NULL")

static inline size_t weft_session_first_output(const weft_session_t *session) {
  return WEFT_SLOT_INPUTS + session->stage->graph->inputs.count;
}

// Accepts NULL, and fails for it.
weft_status_t weft_session_require_prepared(const weft_session_t *session);

// Waits for the launches so far, and hands their outputs to pageable memory. A fault stays on record.
weft_status_t weft_session_settle(weft_session_t *session);

// The name of an input's or an output's slot.
const char *weft_slot_name(const weft_session_t *session, size_t slot);

weft_status_t weft_slot_reserve_bounce_buffer(weft_session_t *session, weft_slot_t *slot, size_t bytes);

// The first gives each state its memory and initial contents. The second accepts what that left on failure.
weft_status_t weft_states_create(weft_session_t *session);
void weft_states_destroy(weft_session_t *session);

// Fills in a plan's state slots.
void weft_states_bind(const weft_session_t *session, const weft_plan_t *plan, void **slots);

// Compiles the plan if the engine has not. Destroying it needs that no launch of it be in flight.
weft_status_t weft_instance_create(weft_session_t *session, const weft_digest_t *key, const weft_tensor_t *inputs,
                                   weft_instance_t **out_instance);
void weft_instance_destroy(weft_session_t *session, weft_instance_t *instance);

// Finds or adds the plan for some inputs, and leaves the first plan first.
weft_status_t weft_session_prepare_shape(weft_session_t *session, const weft_tensor_t *inputs,
                                         weft_instance_t **out_instance);

// Fails with "no bucket", the verb, and the inputs' names and types.
weft_status_t weft_refuse_shapes(const weft_session_t *session, const weft_tensor_t *inputs, const char *verb);

// Brings the first instance up to date with the scalars that kernels take by value.
weft_status_t weft_session_refresh(weft_session_t *session);

// Fills in the session's route: how a plan reaches what is set and bound.
void weft_session_find_route(weft_session_t *session, const weft_instance_t *instance);

// Fails unless the first plan's outputs fit what is bound to them. If they do, the second makes it follow the bindings.
weft_status_t weft_session_check_outputs(const weft_session_t *session);
weft_status_t weft_session_route(weft_session_t *session);

// Just before a launch: does those two if need be, fills the inputs' bounce buffers, and notes the outputs' places.
// A session in stages does so for its front, once its earlier stages are fresh.
// After success, no weight changes until weft_session_end_launch().
weft_status_t weft_session_begin_launch(weft_session_t *session);

// Passes the launch's status on.
weft_status_t weft_session_end_launch(weft_session_t *session, weft_status_t status);

// After a launch in which a watched value was not finite. Fails, naming the node if it can, unless fp16 is not to
// blame.
weft_status_t weft_session_explain_alarm(weft_session_t *session);

// Launches into a stream that is being captured.
weft_status_t weft_session_join(weft_session_t *session, weft_stream_t stream);

// As weft_session_bind_input(). With `may_fetch`, one that must lie in host memory is read back from the device, after
// the work on the session's `stream`.
weft_status_t weft_session_take_input(weft_session_t *session, const char *name, const weft_tensor_t *tensor,
                                      bool may_fetch);

// Finds an input by name, and checks that the tensor suits it.
weft_status_t weft_session_find_input(const weft_session_t *session, const char *name, const weft_tensor_t *tensor,
                                      size_t *out_index);

// All of a prepare but pointing the plan at the memory that is bound, which a launch does if it must.
weft_status_t weft_session_find_plan(weft_session_t *session);

weft_status_t weft_session_is_capturing(weft_session_t *session, weft_stream_t stream, bool *out_is_capturing);

// Launches a prepared session on a stream that is not being captured. Earlier stages that are fresh do not run again.
weft_status_t weft_session_start(weft_session_t *session, weft_stream_t stream);
