// What an engine needs of a device. ops/backends.c lists the back ends.
#pragma once

#include "runtime/backend/target.h"
#include "runtime/backend/timeline.h"
#include "weft/session.h"

typedef struct weft_tuner weft_tuner_t;

// The first member of each back end's own record of a plan that is bound to addresses.
typedef struct weft_executable {
  weft_native_graph_t native_graph;
  size_t kernel_count;
} weft_executable_t;

// How a device reaches the application's memory.
typedef struct weft_location {
  void *address;    // The device's own for it. NULL for pageable memory, which it cannot reach.
  bool is_remote;   // Across a bus.
  bool is_on_host;  // The host can read it.
} weft_location_t;

typedef struct weft_copy {
  void *to;
  const void *from;
  size_t bytes;
} weft_copy_t;

enum { WEFT_BEFORE, WEFT_AFTER, WEFT_SIDES };

// Where a launch finds its inputs and leaves its outputs.
typedef struct weft_route {
  void **addresses;                 // Of the arena's, the inputs' and the outputs' slots.
  weft_copy_t *copies[WEFT_SIDES];  // To make before the steps, and after them.
  size_t copy_counts[WEFT_SIDES];
} weft_route_t;

// A device is shared between threads. A queue and its executables belong to one session.
// Each destructor accepts what its constructor left behind on failure, but not NULL.
typedef struct weft_backend {
  bool shares_host_memory;
  size_t alignment;  // What its steps assume of a slot's address.

  // Optional. Fails, saying why, for a node of a user's graph that the device cannot run.
  weft_status_t (*supports)(const weft_ir_node_t *node);

  weft_status_t (*open)(const weft_context_t *context, const weft_engine_options_t *options,
                        weft_device_info_t *out_info, void **out_device);
  void (*close)(void *device);

  // Optional. Lends what the target's select() recalls from and records in. Gives all about the device that a result
  // depends on.
  const char *(*use_tuner)(void *device, const weft_device_info_t *info, weft_tuner_t *tuner);
  // Changes the target of its kind of device into that of this one.
  void (*adapt)(void *device, weft_target_t *target);

  // Optional. Computes a laid-out node on host memory, as weft_evaluate_node() does but faster: for preparing
  // constants.
  weft_status_t (*evaluate)(void *device, const weft_ir_node_t *node, const weft_array_t *operands);

  weft_status_t (*allocate)(void *device, size_t bytes, void **out_memory);
  void (*release)(void *device, void *memory);  // No work that uses it may be in flight.
  // Only with `shares_host_memory`. Trades memory for more, with any contents. A failure changes nothing.
  weft_status_t (*enlarge)(void *device, size_t bytes, void **memory);

  // Host memory that the device can reach at the same address. Only for a back end with pageable locations.
  weft_status_t (*pin)(void *device, size_t bytes, void **out_memory);
  void (*unpin)(void *device, void *memory);

  weft_status_t (*open_queue)(void *device, void **out_queue);
  void (*close_queue)(void *queue);

  // Between the host and the device, in either direction. Blocks until done.
  weft_status_t (*copy)(void *queue, void *to, const void *from, size_t bytes);

  weft_status_t (*locate)(void *queue, void *memory, weft_location_t *out_location);

  // The plan must outlive the executable; the two arrays need not. `scalars` has, for each input of rank 0, where the
  // session keeps its value on the host. `likely` is a route to be quickest on, or NULL.
  weft_status_t (*build)(void *queue, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                         const weft_route_t *likely, weft_executable_t **out_executable);
  // Makes later launches take a route, which must not change before them. Only a slot that generated kernels alone use
  // may move. It allocates nothing, and launches may be in flight.
  weft_status_t (*route)(void *queue, weft_executable_t *executable, const weft_route_t *route);
  // Only with `shares_host_memory`, where constants may move. Makes later launches read them at these addresses.
  void (*follow)(weft_executable_t *executable, void *const *constants);
  // Optional. Makes later launches see the present values of those scalars. Nothing may be in flight.
  weft_status_t (*refresh)(void *queue, weft_executable_t *executable);
  // Waits for its launches.
  void (*destroy)(void *queue, weft_executable_t *executable);

  // A queue's launches run one after another, whatever their streams.
  weft_status_t (*launch)(void *queue, weft_executable_t *executable, weft_stream_t stream);
  weft_status_t (*time)(void *queue, weft_executable_t *executable, double *out_microseconds);
  // Optional, as a pair. Joining adds a launch to the graph that a stream is capturing. It calls `release_capture`
  // once, on any thread: when no graph holds that launch any more, which on failure may be at once.
  weft_status_t (*is_capturing)(void *queue, weft_stream_t stream, bool *out_is_capturing);
  weft_status_t (*join)(void *queue, weft_executable_t *executable, weft_stream_t stream,
                        weft_callback_t *release_capture, void *user);

  // Launches as often as the timeline asks, waits for each, and fills in the rest. Nothing may be in flight.
  weft_status_t (*profile)(void *queue, weft_executable_t *executable, weft_timeline_t *timeline);

  // Waits for the launches so far. A fault that they met stays on record until take_fault() reports it.
  // WEFT_ERROR_ARGUMENT means that they cannot be waited for now.
  weft_status_t (*wait)(void *queue);
  // WEFT_ERROR_OVERFLOW, with no message, means that a watched operand was not finite.
  weft_status_t (*take_fault)(void *queue);
  // Only for launches that outlast their call. As wait(), from another thread and changing nothing. The queue's own
  // thread is not launching or waiting meanwhile.
  weft_status_t (*drain)(void *queue);
  // Likewise optional. Waits for the application's work on a stream that is not being captured.
  weft_status_t (*await_stream)(void *queue, weft_stream_t stream);
} weft_backend_t;

typedef struct weft_device_kind {
  weft_device_t device;
  const char *name;
  const weft_backend_t *backend;
  const weft_target_t *target;                 // What it plans for with no device at hand.
  const struct weft_diagnostics *diagnostics;  // NULL: the doctor does not check it.
} weft_device_kind_t;

// The kinds that this build has, in the order that WEFT_DEVICE_AUTO tries them. NULL past the last.
const weft_device_kind_t *weft_device_kind_at(size_t index);

// WEFT_DEVICE_AUTO gives the first.
weft_status_t weft_device_kind_find(weft_device_t device, const weft_device_kind_t **out_kind);
