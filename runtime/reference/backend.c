// The reference back end: host memory, and launches that are done by the time they return.
#include "runtime/reference/backend.h"

#include <stdio.h>
#include <time.h>

#include "runtime/ir/graph/builtin.h"
#include "runtime/reference/interpreter.h"

typedef struct device {
  const weft_context_t *context;
} device_t;

typedef struct queue {
  const weft_context_t *context;
  weft_status_t fault;
  char message[WEFT_MESSAGE_BYTES];
} queue_t;

typedef struct executable {
  weft_executable_t base;
  weft_pool_t pool;
  weft_runner_t *runner;
  const weft_route_t *route;
} executable_t;

static weft_status_t cpu_open(const weft_context_t *context, const weft_engine_options_t *options,
                              weft_device_info_t *out_info, void **out_device) {
  (void)options;
  device_t *device = *out_device = weft_allocate(context, 1, sizeof *device);
  WEFT_CHECK_MEMORY(device);
  device->context = context;
  *out_info = (weft_device_info_t){.device = WEFT_DEVICE_CPU, .name = "CPU"};
  return WEFT_OK;
}

static weft_status_t cpu_allocate(void *device, size_t bytes, void **out_memory) {
  WEFT_CHECK_MEMORY(*out_memory = weft_allocate(((device_t *)device)->context, bytes, 1));
  return WEFT_OK;
}

static void cpu_release(void *device, void *memory) {
  weft_release(((device_t *)device)->context, memory);
}

static void cpu_close(void *device) {
  cpu_release(device, device);
}

static weft_status_t cpu_open_queue(void *device, void **out_queue) {
  WEFT_TRY(cpu_allocate(device, sizeof(queue_t), out_queue));
  ((queue_t *)*out_queue)->context = ((device_t *)device)->context;
  return WEFT_OK;
}

static void cpu_close_queue(void *queue) {
  weft_release(((queue_t *)queue)->context, queue);
}

static weft_status_t cpu_copy(void *queue, void *to, const void *from, size_t bytes) {
  (void)queue;
  memcpy(to, from, bytes);
  return WEFT_OK;
}

static weft_status_t cpu_locate(void *queue, void *memory, weft_location_t *out_location) {
  (void)queue;
  *out_location = (weft_location_t){.address = memory, .is_on_host = true};
  return WEFT_OK;
}

static weft_status_t cpu_build(void *queue, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                               const weft_route_t *likely, weft_executable_t **out_executable) {
  (void)scalars;
  (void)likely;
  const weft_context_t *context = ((queue_t *)queue)->context;
  executable_t *self = weft_allocate(context, 1, sizeof *self);
  WEFT_CHECK_MEMORY(self);
  *out_executable = &self->base;
  *self = (executable_t){.base.kernel_count = plan->info.step_count, .pool.context = context};
  WEFT_CHECK_MEMORY(self->runner = weft_runner_create(plan, slots, &self->pool));
  return WEFT_OK;
}

static weft_status_t cpu_route(void *queue, weft_executable_t *executable, const weft_route_t *route) {
  (void)queue;
  executable_t *self = (executable_t *)executable;
  self->route = route;
  weft_runner_point(self->runner, route->addresses);
  return WEFT_OK;
}

static void cpu_follow(weft_executable_t *executable, void *const *constants) {
  weft_runner_follow(((executable_t *)executable)->runner, constants);
}

static void make_copies(const weft_route_t *route, int side) {
  for (size_t i = 0; route && i < route->copy_counts[side]; i++)
    memcpy(route->copies[side][i].to, route->copies[side][i].from, route->copies[side][i].bytes);
}

static void cpu_destroy(void *queue, weft_executable_t *executable) {
  weft_pool_clear(&((executable_t *)executable)->pool);
  weft_release(((queue_t *)queue)->context, executable);
}

// As on a GPU, what goes wrong during a launch is reported by the wait.
static weft_status_t cpu_launch(void *opaque_queue, weft_executable_t *executable, weft_stream_t stream) {
  (void)stream;
  queue_t *queue = opaque_queue;
  executable_t *self = (executable_t *)executable;
  make_copies(self->route, WEFT_BEFORE);
  weft_status_t status = weft_runner_run(self->runner);
  make_copies(self->route, WEFT_AFTER);
  if (status == WEFT_OK) return WEFT_OK;
  queue->fault = status;
  snprintf(queue->message, sizeof queue->message, "%s", weft_last_error());
  return WEFT_OK;
}

static weft_status_t cpu_time(void *queue, weft_executable_t *executable, double *out_microseconds) {
  struct timespec begin;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &begin);
  WEFT_TRY(cpu_launch(queue, executable, NULL));
  clock_gettime(CLOCK_MONOTONIC, &end);
  *out_microseconds = (double)(end.tv_sec - begin.tv_sec) * 1e6 + (double)(end.tv_nsec - begin.tv_nsec) / 1e3;
  return WEFT_OK;
}

static weft_status_t cpu_profile(void *queue, weft_executable_t *executable, weft_timeline_t *timeline) {
  (void)queue;
  executable_t *self = (executable_t *)executable;
  make_copies(self->route, WEFT_BEFORE);
  WEFT_TRY(weft_runner_profile(self->runner, timeline));
  make_copies(self->route, WEFT_AFTER);
  return WEFT_OK;
}

static weft_status_t cpu_wait(void *queue) {
  (void)queue;
  return WEFT_OK;
}

static weft_status_t cpu_take_fault(void *opaque_queue) {
  queue_t *queue = opaque_queue;
  weft_status_t fault = queue->fault;
  queue->fault = WEFT_OK;
  return fault == WEFT_OK ? WEFT_OK : weft_fail(fault, "%s", queue->message);
}

static weft_status_t cpu_supports(const weft_ir_node_t *node) {
  const weft_op_def_t *op = node->op;
  WEFT_REQUIRE(op != &weft_op_kernel, WEFT_ERROR_UNSUPPORTED, "is device code, which the CPU cannot run");
  WEFT_REQUIRE(op->reference || op->view || op->expand || (op->traits & WEFT_OP_STRUCTURED), WEFT_ERROR_UNSUPPORTED,
               "has no CPU reference");
  return WEFT_OK;
}

static void cpu_adapt(void *device, weft_target_t *target) {
  (void)device;
  target->patches_every_step = true;
}

const weft_backend_t weft_reference_backend = {
    .shares_host_memory = true,
    .supports = cpu_supports,
    .adapt = cpu_adapt,
    .alignment = _Alignof(max_align_t),
    .open = cpu_open,
    .close = cpu_close,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .open_queue = cpu_open_queue,
    .close_queue = cpu_close_queue,
    .copy = cpu_copy,
    .locate = cpu_locate,
    .build = cpu_build,
    .route = cpu_route,
    .follow = cpu_follow,
    .destroy = cpu_destroy,
    .launch = cpu_launch,
    .time = cpu_time,
    .profile = cpu_profile,
    .wait = cpu_wait,
    .take_fault = cpu_take_fault,
};
