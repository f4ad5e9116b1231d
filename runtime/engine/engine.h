// The engine's fields, its cache of compiled shapes, and the constants that those share.
#pragma once

#include <pthread.h>

#include "runtime/backend/backend.h"
#include "runtime/base/shared_table.h"
#include "runtime/engine/stages.h"
#include "runtime/ir/api/match_weights.h"
#include "runtime/plan/plan.h"
#include "runtime/tuning/tuner.h"

// A weight, or something prepared from weights, on the device. It is known by a digest of how it is made.
typedef struct weft_constant {
  _Atomic(void *) memory;
  weft_blob_t *blob;  // On the CPU, what `memory` lies in. Other graphs may share it, so a replacement moves `memory`.
  bool is_external;   // `memory` is the application's.
  bool is_ready;      // Only a plan that is being compiled, or that failed to, can hold one that is not.
} weft_constant_t;

// A plan, with a reference to each of its constants.
typedef struct weft_compiled {
  const struct weft_stage *crowded_stage;  // Its stage, if that takes so many counts that they seldom all come again.
  struct weft_compiled *next, *next_alive;
  size_t references;
  weft_digest_t key;
  size_t bytes;  // What it counts for against the cache's budget.
  atomic_bool is_evicted;
  weft_plan_t *plan;
  weft_constant_t *constants[];
} weft_compiled_t;

// The weights that the engine need not hold, as it can work them back from its constants.
typedef struct weft_spare weft_spare_t;
typedef struct weft_spares {
  weft_keeper_t keeper;
  weft_pool_t pool;
  weft_table_t by_handle;
  WEFT_LIST(weft_spare_t *) all;
} weft_spares_t;

// A session's queue, in its engine's list.
typedef struct weft_queue_link {
  void *queue;
  struct weft_queue_link *next;
} weft_queue_link_t;

struct weft_engine {
  atomic_size_t references;
  const weft_context_t *context;
  weft_engine_options_t options;
  weft_graph_t *graph;
  weft_stage_t whole;                // That graph, uncut.
  bool has_cuts;                     // It never runs as one plan.
  weft_table_t ports_by_name;        // The graph's inputs.
  struct weft_range_survey *survey;  // Its plans measure what fp16 would have to hold.
  bool allows_overflow;
  bool passes_scalars;  // Some kernel may take an input by value.
  const weft_device_kind_t *kind;
  const weft_backend_t *backend;  // The kind's.
  void *device;
  weft_device_info_t info;

  atomic_size_t moves;  // How often the memory of some constants has changed its address.
  weft_tuner_t tuner;   // Guarded by `compile_lock`.

  pthread_mutex_t compile_lock;  // Held to compile, and to read or replace weights. Recursive. Taken before `lock`.
  pthread_mutex_t lock;          // Guards the lists below and their reference counts; never held for long.
  weft_compiled_t *cache;        // Most recently used first.
  weft_compiled_t *alive;        // Every plan, whoever holds it.
  weft_engine_counters_t counters;
  weft_queue_link_t *queues;

  // Sessions share it while they launch or wait. New weights take it alone, after `compile_lock` and before `lock`.
  pthread_rwlock_t launch_lock;
  atomic_size_t weight_version;  // How often that has happened.
  bool is_torn;                  // The device failed while it took new weights, and again while it took back the old.

  pthread_mutex_t stage_lock;  // Held to cut a stage. No other is taken meanwhile.
  weft_pool_t stage_pool;

  weft_shared_table_t constants;  // Of weft_constant_t, each filled in under `compile_lock`.
  weft_spares_t spares;           // Guarded by `compile_lock`.
};

// The options that a stage is compiled with.
weft_engine_options_t weft_stage_options(const weft_stage_t *stage, const weft_engine_options_t *options);

// As weft_engine_create(), on a kind of device that need not be one of this build's. NULL: the options say which.
weft_status_t weft_engine_create_on(const weft_device_kind_t *kind, const weft_graph_t *graph,
                                    const weft_engine_options_t *options, weft_engine_t **out_engine);

// Refuses a graph with a node that the device cannot or may not run, or with a name that is bound to nothing.
weft_status_t weft_graph_check_support(const weft_graph_t *graph, const weft_backend_t *backend);

// Equal for two sets of inputs just if they can share a plan.
weft_status_t weft_cache_key(const weft_stage_t *stage, const weft_tensor_t *inputs, weft_digest_t *out_key);

// Makes a plan the most recently used, if it is cached.
void weft_cache_touch(weft_engine_t *engine, const weft_digest_t *key);

// Takes a plan out of the cache, if it is there.
void weft_cache_forget(weft_engine_t *engine, const weft_digest_t *key);

// Gives a reference to the plan for these inputs, and compiles it if need be. Uploads go through `queue`.
weft_status_t weft_cache_acquire(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                 const weft_digest_t *key, const weft_tensor_t *inputs, weft_compiled_t **out_compiled);

weft_target_t weft_engine_target(const weft_engine_t *engine, weft_plan_variant_t variant);

// Each of these compiles a plan that is not yet in the cache, under `compile_lock`: a given variant, or the fastest.
weft_status_t weft_compiled_create(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                   const weft_tensor_t *inputs, weft_plan_variant_t variant,
                                   weft_compiled_t **out_compiled);
weft_status_t weft_compile_fastest(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                   const weft_digest_t *key, const weft_tensor_t *inputs,
                                   weft_compiled_t **out_compiled);

void weft_compiled_retain(weft_engine_t *engine, weft_compiled_t *compiled);

// Accepts NULL. No launch of the plan may be in flight.
void weft_compiled_release(weft_engine_t *engine, weft_compiled_t *compiled);

void weft_engine_add_queue(weft_engine_t *engine, weft_queue_link_t *link);
void weft_engine_remove_queue(weft_engine_t *engine, const weft_queue_link_t *link);

// Opens the engine's table of constants.
void weft_constants_open(weft_engine_t *engine);

// Finds or prepares each constant of a new plan. Those made from no weight count towards its bytes.
weft_status_t weft_constants_acquire(weft_engine_t *engine, void *queue, weft_compiled_t *compiled);

// Computes the storage of a constant of a laid-out graph on the host, and gives a reference to it.
weft_status_t weft_compute_constant(weft_engine_t *engine, const weft_ir_value_t *constant, weft_blob_t **out_blob);

void weft_spares_open(weft_engine_t *engine);
void weft_spares_close(weft_engine_t *engine);

// Lets go of the weights that a constant, which `value` has just filled, makes spare.
weft_status_t weft_spares_find(weft_engine_t *engine, weft_compiled_t *compiled, const weft_constant_t *constant,
                               const weft_ir_value_t *value);

// Accepts any blob. Gives a handle its contents back, until the next weft_spares_let_go().
weft_status_t weft_spares_restore(weft_engine_t *engine, weft_blob_t *blob);
void weft_spares_let_go(weft_engine_t *engine);

// As weft_graph_replace(), for the weights that the engine's plans use.
weft_status_t weft_engine_replace(weft_engine_t *engine, weft_new_weights_t *replacement);
