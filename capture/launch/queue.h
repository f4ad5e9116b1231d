// The CUDA back end's queue, of which each session has one. weft_backend_t gives each function's contract.
#pragma once

#include "runtime/backend/backend.h"

weft_status_t weft_queue_open(void *device, void **out_queue);
void weft_queue_close(void *opaque);
weft_status_t weft_queue_copy(void *opaque, void *to, const void *from, size_t bytes);
weft_status_t weft_queue_locate(void *opaque, void *memory, weft_location_t *out_location);
weft_status_t weft_queue_build(void *opaque, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                               const weft_route_t *likely, weft_executable_t **out_executable);
weft_status_t weft_queue_route(void *opaque, weft_executable_t *executable, const weft_route_t *route);
weft_status_t weft_queue_refresh(void *opaque, weft_executable_t *executable);
void weft_queue_destroy(void *opaque, weft_executable_t *executable);
weft_status_t weft_queue_is_capturing(void *opaque, weft_stream_t stream, bool *out_is_capturing);
weft_status_t weft_queue_join(void *opaque, weft_executable_t *executable, weft_stream_t stream,
                              weft_callback_t *release_capture, void *user);
weft_status_t weft_queue_launch(void *opaque, weft_executable_t *executable, weft_stream_t stream);
weft_status_t weft_queue_time(void *opaque, weft_executable_t *executable, double *out_microseconds);
weft_status_t weft_queue_profile(void *opaque, weft_executable_t *executable, weft_timeline_t *timeline);
weft_status_t weft_queue_wait(void *opaque);
weft_status_t weft_queue_take_fault(void *opaque);
weft_status_t weft_queue_drain(void *opaque);
weft_status_t weft_queue_await_stream(void *opaque, weft_stream_t stream);
