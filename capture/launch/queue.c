// A session's stream and native graphs: building, launching and waiting.
#include "capture/launch/queue.h"

#include "capture/launch/executable.h"
#include "capture/launch/profile.h"

typedef struct queue {
  weft_gpu_t *gpu;
  cudaStream_t stream;
  cudaEvent_t events[2];
  volatile uint32_t *fault;  // Mapped, so that a wait reads it with no copy. A kernel writes its fault code, or
                             // raises the alarm in the next word.
  uint32_t *device_fault;
  cudaStream_t busy_stream;  // Of the last launch that is not yet waited for.
  weft_gpu_executable_t *executables;
  uint32_t fault_base;  // Each executable has fault codes of its own.
} queue_t;

static weft_status_t set_up_queue(queue_t *queue) {
  WEFT_TRY_CUDA(cudaStreamCreateWithFlags(&queue->stream, cudaStreamNonBlocking));
  for (int i = 0; i < 2; i++) WEFT_TRY_CUDA(cudaEventCreate(&queue->events[i]));
  void *word;
  WEFT_TRY(weft_gpu_pin(queue->gpu, 2 * sizeof *queue->fault, &word));
  queue->fault = queue->device_fault = word;
  queue->fault[0] = queue->fault[1] = 0;
  return WEFT_OK;
}

weft_status_t weft_queue_open(void *device, void **out_queue) {
  weft_gpu_t *gpu = device;
  queue_t *queue = *out_queue = weft_allocate(gpu->pool.context, 1, sizeof *queue);
  WEFT_CHECK_MEMORY(queue);
  queue->gpu = gpu;
  weft_status_t status;
  WEFT_ON_GPU(gpu, status = set_up_queue(queue));
  return status;
}

void weft_queue_close(void *opaque) {
  queue_t *queue = opaque;
  weft_device_scope_t previous = weft_gpu_enter(queue->gpu);
  weft_gpu_unpin(queue->gpu, queue->device_fault);
  for (int i = 0; i < 2; i++) {
    if (queue->events[i]) cudaEventDestroy(queue->events[i]);
  }
  if (queue->stream) cudaStreamDestroy(queue->stream);
  weft_gpu_leave(queue->gpu, previous);
  weft_release(queue->gpu->pool.context, queue);
}

weft_status_t weft_queue_copy(void *opaque, void *to, const void *from, size_t bytes) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu,
              status = weft_gpu_finish(queue->stream,
                                       WEFT_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue->stream))));
  return status;
}

static weft_status_t locate(weft_gpu_t *gpu, void *memory, weft_location_t *out_location) {
  struct cudaPointerAttributes found;
  WEFT_TRY_CUDA(cudaPointerGetAttributes(&found, memory));
  bool is_on_gpu = found.type == cudaMemoryTypeDevice;
  WEFT_REQUIRE(!is_on_gpu || found.device == gpu->index, WEFT_ERROR_ARGUMENT,
               "its memory is on GPU %d, but the engine is on GPU %d", found.device, gpu->index);
  *out_location = (weft_location_t){.address = found.type == cudaMemoryTypeUnregistered ? NULL : found.devicePointer,
                                    .is_remote = !is_on_gpu && found.type != cudaMemoryTypeManaged,
                                    .is_on_host = !is_on_gpu};
  return weft_stage_load(gpu);
}

weft_status_t weft_queue_locate(void *opaque, void *memory, weft_location_t *out_location) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = locate(queue->gpu, memory, out_location));
  return status;
}

weft_status_t weft_queue_build(void *opaque, const weft_plan_t *plan, void *const *slots, void *const *scalars,
                               const weft_route_t *likely, weft_executable_t **out_executable) {
  queue_t *queue = opaque;
  const weft_context_t *context = queue->gpu->pool.context;
  size_t slot_count = weft_plan_slot_count(plan);
  size_t input_count = plan->graph->inputs.count;
  weft_gpu_executable_t *self = weft_allocate(context, 1, sizeof *self + (slot_count + input_count) * sizeof *slots);
  WEFT_CHECK_MEMORY(self);
  *out_executable = &self->base;
  void **addresses = (void **)(self + 1);
  memcpy(addresses, slots, slot_count * sizeof *slots);
  memcpy(addresses + slot_count, scalars, input_count * sizeof *scalars);
  *self = (weft_gpu_executable_t){.gpu = queue->gpu,
                                  .frame = {.plan = plan, .slots = addresses, .scalars = addresses + slot_count},
                                  .stream = queue->stream,
                                  .fault = queue->device_fault,
                                  .fault_base = queue->fault_base,
                                  .resources.pool.context = context,
                                  .next = queue->executables};
  queue->executables = self;
  for (int side = 0; likely && side < WEFT_SIDES; side++) self->has_stage[side] = likely->copy_counts[side];
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = weft_executable_build(self));
  queue->fault_base = (queue->fault_base + self->step_count) % INT32_MAX;
  return status;
}

weft_status_t weft_queue_route(void *opaque, weft_executable_t *executable, const weft_route_t *route) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = weft_executable_route((weft_gpu_executable_t *)executable, route));
  return status;
}

weft_status_t weft_queue_refresh(void *opaque, weft_executable_t *executable) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = weft_executable_refresh((weft_gpu_executable_t *)executable));
  return status;
}

// An error is left for the next call on the stream to meet.
static bool is_capturing(cudaStream_t stream) {
  enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
  return cudaStreamIsCapturing(stream, &state) == cudaSuccess && state != cudaStreamCaptureStatusNone;
}

// A stream that is being captured cannot be waited for. But an upload follows its graph's launches on any stream, and
// launch() leaves an event behind what comes after the graph.
static void outwait(const queue_t *queue, const weft_gpu_executable_t *executable) {
  cudaStream_t stream = queue->busy_stream;
  if (stream != queue->stream && is_capturing(stream)) {
    stream = queue->stream;
    if (executable->instance) cudaGraphUpload(executable->instance, stream);
    cudaStreamWaitEvent(stream, queue->events[1], 0);
  }
  weft_gpu_finish(stream, WEFT_ERROR_DEVICE);
}

void weft_queue_destroy(void *opaque, weft_executable_t *executable) {
  queue_t *queue = opaque;
  weft_gpu_executable_t *self = (weft_gpu_executable_t *)executable;
  weft_gpu_executable_t **link = &queue->executables;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  if (queue->busy_stream) WEFT_ON_GPU(queue->gpu, outwait(queue, self));
  WEFT_ON_GPU(queue->gpu, weft_executable_clear(self));
  weft_release(queue->gpu->pool.context, self);
}

weft_status_t weft_queue_is_capturing(void *opaque, weft_stream_t stream, bool *out_is_capturing) {
  queue_t *queue = opaque;
  enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = WEFT_CUDA(cudaStreamIsCapturing(stream, &state)));
  *out_is_capturing = state != cudaStreamCaptureStatusNone;
  return status;
}

// Waiting for such a stream would spoil its capture.
static weft_status_t check_busy_stream(const queue_t *queue) {
  WEFT_REQUIRE(queue->busy_stream == queue->stream || !is_capturing(queue->busy_stream), WEFT_ERROR_ARGUMENT,
               "the stream of the session's last launch is being captured: call weft_session_wait before that begins");
  return WEFT_OK;
}

weft_status_t weft_queue_join(void *opaque, weft_executable_t *executable, weft_stream_t stream,
                              weft_callback_t *release_capture, void *user) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu,
              status = weft_executable_join((weft_gpu_executable_t *)executable, stream, release_capture, user));
  return status;
}

// Launches share the arena, so one on another stream follows the last. Waiting for that stream then waits for them all.
static weft_status_t move_to(queue_t *queue, cudaStream_t stream) {
  if (queue->busy_stream && queue->busy_stream != stream) {
    WEFT_TRY(check_busy_stream(queue));
    WEFT_TRY_CUDA(cudaEventRecord(queue->events[0], queue->busy_stream));
    WEFT_TRY_CUDA(cudaStreamWaitEvent(stream, queue->events[0], 0));
  }
  queue->busy_stream = stream;
  return WEFT_OK;
}

static weft_status_t launch(queue_t *queue, const weft_gpu_executable_t *executable, cudaStream_t stream) {
  WEFT_TRY(move_to(queue, stream));
  weft_status_t status = weft_executable_launch(executable, stream);
  bool ends_with_graph = status == WEFT_OK && (!executable->route || executable->route->copy_counts[WEFT_AFTER] <=
                                                                         executable->stages[WEFT_AFTER].count);
  if (!ends_with_graph || stream == cudaStreamPerThread) cudaEventRecord(queue->events[1], stream);
  return status;
}

weft_status_t weft_queue_launch(void *opaque, weft_executable_t *executable, weft_stream_t stream) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = launch(queue, (weft_gpu_executable_t *)executable, stream ? stream : queue->stream));
  return status;
}

static weft_status_t time_launch(queue_t *queue, const weft_gpu_executable_t *executable, double *out_microseconds) {
  WEFT_TRY(move_to(queue, queue->stream));
  WEFT_TRY_CUDA(cudaEventRecord(queue->events[0], queue->stream));
  WEFT_TRY(weft_executable_launch(executable, queue->stream));
  return weft_gpu_finish_timing(queue->stream, queue->events, out_microseconds);
}

weft_status_t weft_queue_time(void *opaque, weft_executable_t *executable, double *out_microseconds) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = time_launch(queue, (weft_gpu_executable_t *)executable, out_microseconds));
  return status;
}

weft_status_t weft_queue_profile(void *opaque, weft_executable_t *executable, weft_timeline_t *timeline) {
  queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = weft_executable_profile((weft_gpu_executable_t *)executable, timeline));
  return status;
}

static weft_status_t wait(queue_t *queue) {
  WEFT_TRY(check_busy_stream(queue));
  cudaStream_t stream = queue->busy_stream;
  queue->busy_stream = NULL;
  return weft_gpu_finish(stream, WEFT_OK);
}

weft_status_t weft_queue_wait(void *opaque) {
  queue_t *queue = opaque;
  weft_status_t status = WEFT_OK;
  if (queue->busy_stream) WEFT_ON_GPU(queue->gpu, status = wait(queue));
  return status;
}

// Another thread's default stream can be reached only through the event that launch() left in it.
static weft_status_t drain(const queue_t *queue) {
  if (queue->busy_stream == cudaStreamPerThread) return WEFT_CUDA(cudaEventSynchronize(queue->events[1]));
  WEFT_TRY(check_busy_stream(queue));
  return WEFT_CUDA(cudaStreamSynchronize(queue->busy_stream));
}

weft_status_t weft_queue_drain(void *opaque) {
  queue_t *queue = opaque;
  weft_status_t status = WEFT_OK;
  if (queue->busy_stream) WEFT_ON_GPU(queue->gpu, status = drain(queue));
  return status;
}

weft_status_t weft_queue_await_stream(void *opaque, weft_stream_t stream) {
  const queue_t *queue = opaque;
  weft_status_t status;
  WEFT_ON_GPU(queue->gpu, status = weft_gpu_finish(stream, WEFT_OK));
  return status;
}

weft_status_t weft_queue_take_fault(void *opaque) {
  queue_t *queue = opaque;
  uint32_t code = queue->fault[0];
  if (!code && !queue->fault[1]) return WEFT_OK;
  queue->fault[0] = queue->fault[1] = 0;
  if (!code) return WEFT_ERROR_OVERFLOW;
  for (const weft_gpu_executable_t *suspect = queue->executables; suspect; suspect = suspect->next)
    WEFT_TRY(weft_executable_blame(suspect, code));
  return weft_fail(WEFT_ERROR_FAULT, "an index was out of range in a plan that has since been dropped");
}
