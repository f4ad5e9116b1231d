// Host memory, and launches that are done by the time they return.
#include "runtime/reference/host.h"

#include <stdio.h>
#include <time.h>

#include "runtime/ir/graph/builtin.h"

typedef struct queue {
  const weft_host_t *host;
  bool alarm;
  weft_status_t fault;
  char message[WEFT_MESSAGE_BYTES];
} queue_t;

typedef struct executable {
  weft_executable_t base;
  weft_pool_t pool;
  weft_runner_t *runner;
  const weft_route_t *route;
} executable_t;

// The byte before the memory says how far into its allocation it starts.
static weft_status_t align_block(uint8_t *block, void **out_memory) {
  WEFT_CHECK_MEMORY(block);
  uint8_t lead = (uint8_t)(WEFT_CACHE_LINE - (uintptr_t)block % WEFT_CACHE_LINE);
  block[lead - 1] = lead;
  *out_memory = block + lead;
  return WEFT_OK;
}

weft_status_t weft_host_allocate(void *device, size_t bytes, void **out_memory) {
  return align_block(weft_allocate(((weft_host_t *)device)->context, 1, bytes + WEFT_CACHE_LINE), out_memory);
}

weft_status_t weft_host_enlarge(void *device, size_t bytes, void **memory) {
  uint8_t *start = *memory;
  return align_block(weft_enlarge(((weft_host_t *)device)->context, start - start[-1], bytes + WEFT_CACHE_LINE),
                     memory);
}

void weft_host_release(void *device, void *memory) {
  uint8_t *start = memory;
  weft_release(((weft_host_t *)device)->context, start - start[-1]);
}

weft_status_t weft_host_open_queue(void *device, void **out_queue) {
  const weft_host_t *host = device;
  queue_t *queue = *out_queue = weft_allocate(host->context, 1, sizeof *queue);
  WEFT_CHECK_MEMORY(queue);
  queue->host = host;
  return WEFT_OK;
}

void weft_host_close_queue(void *queue) {
  weft_release(((queue_t *)queue)->host->context, queue);
}

weft_status_t weft_host_copy(void *queue, void *to, const void *from, size_t bytes) {
  (void)queue;
  memcpy(to, from, bytes);
  return WEFT_OK;
}

weft_status_t weft_host_locate(void *queue, void *memory, weft_location_t *out_location) {
  (void)queue;
  *out_location = (weft_location_t){.address = memory, .is_on_host = true};
  return WEFT_OK;
}

weft_status_t weft_host_build(void *queue, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                              const weft_route_t *likely, weft_executable_t **out_executable) {
  (void)scalars;
  (void)likely;
  const weft_host_t *host = ((queue_t *)queue)->host;
  executable_t *self = weft_allocate(host->context, 1, sizeof *self);
  WEFT_CHECK_MEMORY(self);
  *out_executable = &self->base;
  *self = (executable_t){.base.kernel_count = plan->info.step_count, .pool.context = host->context};
  WEFT_CHECK_MEMORY(self->runner =
                        weft_runner_create(plan, slots, host->executor, &((queue_t *)queue)->alarm, &self->pool));
  return WEFT_OK;
}

weft_status_t weft_host_route(void *queue, weft_executable_t *executable, const weft_route_t *route) {
  (void)queue;
  executable_t *self = (executable_t *)executable;
  self->route = route;
  weft_runner_point(self->runner, route->addresses);
  return WEFT_OK;
}

void weft_host_follow(weft_executable_t *executable, void *const *constants) {
  weft_runner_follow(((executable_t *)executable)->runner, constants);
}

static void make_copies(const weft_route_t *route, int side) {
  for (size_t i = 0; route && i < route->copy_counts[side]; i++)
    memcpy(route->copies[side][i].to, route->copies[side][i].from, route->copies[side][i].bytes);
}

void weft_host_destroy(void *queue, weft_executable_t *executable) {
  weft_pool_clear(&((executable_t *)executable)->pool);
  weft_release(((queue_t *)queue)->host->context, executable);
}

// As on a GPU, what goes wrong during a launch is reported by the wait.
weft_status_t weft_host_launch(void *opaque_queue, weft_executable_t *executable, weft_stream_t stream) {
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

weft_status_t weft_host_time(void *queue, weft_executable_t *executable, double *out_microseconds) {
  struct timespec begin;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &begin);
  WEFT_TRY(weft_host_launch(queue, executable, NULL));
  clock_gettime(CLOCK_MONOTONIC, &end);
  *out_microseconds = (double)(end.tv_sec - begin.tv_sec) * 1e6 + (double)(end.tv_nsec - begin.tv_nsec) / 1e3;
  return WEFT_OK;
}

weft_status_t weft_host_profile(void *queue, weft_executable_t *executable, weft_timeline_t *timeline) {
  (void)queue;
  executable_t *self = (executable_t *)executable;
  make_copies(self->route, WEFT_BEFORE);
  WEFT_TRY(weft_runner_profile(self->runner, timeline));
  make_copies(self->route, WEFT_AFTER);
  return WEFT_OK;
}

weft_status_t weft_host_wait(void *queue) {
  (void)queue;
  return WEFT_OK;
}

weft_status_t weft_host_take_fault(void *opaque_queue) {
  queue_t *queue = opaque_queue;
  weft_status_t fault = queue->fault;
  bool alarm = queue->alarm;
  queue->fault = WEFT_OK;
  queue->alarm = false;
  WEFT_REQUIRE(fault == WEFT_OK, fault, "%s", queue->message);
  return alarm ? WEFT_ERROR_OVERFLOW : WEFT_OK;
}

weft_status_t weft_host_supports(const weft_ir_node_t *node) {
  const weft_op_def_t *op = node->op;
  WEFT_REQUIRE(op != &weft_op_kernel, WEFT_ERROR_UNSUPPORTED, "is device code, which the CPU cannot run");
  WEFT_REQUIRE(op->reference || op->view || op->expand || (op->traits & WEFT_OP_STRUCTURED), WEFT_ERROR_UNSUPPORTED,
               "has no CPU reference");
  return WEFT_OK;
}
