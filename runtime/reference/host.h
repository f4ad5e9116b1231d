// What the back ends that run on the host have in common: all but how they open and what they plan.
#pragma once

#include "runtime/backend/backend.h"
#include "runtime/reference/interpreter.h"

// The first member of such a back end's device.
typedef struct weft_host {
  const weft_context_t *context;
  const weft_executor_t *executor;  // NULL: every step runs by its reference.
} weft_host_t;

weft_status_t weft_host_supports(const weft_ir_node_t *node);
weft_status_t weft_host_allocate(void *device, size_t bytes, void **out_memory);
weft_status_t weft_host_enlarge(void *device, size_t bytes, void **memory);
void weft_host_release(void *device, void *memory);
weft_status_t weft_host_open_queue(void *device, void **out_queue);
void weft_host_close_queue(void *queue);
weft_status_t weft_host_copy(void *queue, void *to, const void *from, size_t bytes);
weft_status_t weft_host_locate(void *queue, void *memory, weft_location_t *out_location);
weft_status_t weft_host_build(void *queue, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                              const weft_route_t *likely, weft_executable_t **out_executable);
weft_status_t weft_host_route(void *queue, weft_executable_t *executable, const weft_route_t *route);
void weft_host_follow(weft_executable_t *executable, void *const *constants);
void weft_host_destroy(void *queue, weft_executable_t *executable);
weft_status_t weft_host_launch(void *opaque_queue, weft_executable_t *executable, weft_stream_t stream);
weft_status_t weft_host_time(void *queue, weft_executable_t *executable, double *out_microseconds);
weft_status_t weft_host_profile(void *queue, weft_executable_t *executable, weft_timeline_t *timeline);
weft_status_t weft_host_wait(void *queue);
weft_status_t weft_host_take_fault(void *opaque_queue);

// Those members of a weft_backend_t.
#define WEFT_HOST_BACKEND                                                                                         \
  .shares_host_memory = true, .alignment = _Alignof(max_align_t), .supports = weft_host_supports,                 \
  .allocate = weft_host_allocate, .release = weft_host_release, .enlarge = weft_host_enlarge,                     \
  .open_queue = weft_host_open_queue, .close_queue = weft_host_close_queue, .copy = weft_host_copy,               \
  .locate = weft_host_locate, .build = weft_host_build, .route = weft_host_route, .follow = weft_host_follow,     \
  .destroy = weft_host_destroy, .launch = weft_host_launch, .time = weft_host_time, .profile = weft_host_profile, \
  .wait = weft_host_wait, .take_fault = weft_host_take_fault
