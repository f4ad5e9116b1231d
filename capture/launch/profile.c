// CUPTI names a replayed node by an id that it gives out only as the node is made or cloned. So the plan is emitted
// once more while CUPTI watches, and that twin is what is replayed.
#include "capture/launch/profile.h"

#include <cupti.h>
#include <stdlib.h>

#include "capture/driver/loader.h"

#define CUPTI_FUNCTIONS(X)          \
  X(cuptiGetResultString)           \
  X(cuptiSubscribe)                 \
  X(cuptiUnsubscribe)               \
  X(cuptiEnableCallback)            \
  X(cuptiGetGraphNodeId)            \
  X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityEnable)            \
  X(cuptiActivityDisable)           \
  X(cuptiActivityFlushAll)          \
  X(cuptiActivityGetNextRecord)     \
  X(cuptiActivityGetNumDroppedRecords)

typedef struct record {
  weft_interval_t interval;
  const weft_step_t *step;  // NULL if CUPTI never announced the node.
  uint32_t graph;
} record_t;

typedef struct tracer {
#define DECLARE(name) __typeof__(name) *name;  // NOLINT(bugprone-macro-parentheses): it is a member's name.
  CUPTI_FUNCTIONS(DECLARE)
  pthread_t thread;
  weft_gpu_executable_t twin;
  const weft_step_t *emitting;

  // Guarded by `active_lock`.
  weft_timeline_t *timeline;
  weft_table_t steps_by_node, names;
  WEFT_LIST(record_t) records;  // Of the replay in progress.
} tracer_t;

// Buffers come back on any thread and with no argument of ours. Only CUPTI's one subscriber sets this.
static tracer_t *active;
static pthread_mutex_t active_lock = PTHREAD_MUTEX_INITIALIZER;

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                           CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

static weft_status_t cupti_status(const tracer_t *self, CUptiResult result, const char *call) {
  const char *text = "an unknown error";
  if (result == CUPTI_SUCCESS) return WEFT_OK;
  WEFT_REQUIRE(result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, WEFT_ERROR_UNSUPPORTED,
               "another profiler, such as Nsight or compute-sanitizer, already holds CUPTI in this process");
  self->cuptiGetResultString(result, &text);
  return weft_unless_lost(weft_fail(WEFT_ERROR_DEVICE, "%s failed: %s", call, text));
}

#define TRY_CUPTI(self, name, ...) WEFT_TRY(cupti_status(self, (self)->name(__VA_ARGS__), #name))

static weft_status_t load_cupti(tracer_t *self) {
#define IMPORT(name) {#name, &self->name},
  const weft_import_t imports[] = {CUPTI_FUNCTIONS(IMPORT)};
  WEFT_REQUIRE(weft_load_cupti(imports, WEFT_COUNT(imports)) == WEFT_OK, WEFT_ERROR_UNSUPPORTED,
               "profiling a GPU needs CUPTI: %s", weft_last_error());
  return WEFT_OK;
}

static uint64_t id_of(const tracer_t *self, CUgraphNode node) {
  uint64_t id = 0;
  self->cuptiGetGraphNodeId(node, &id);
  return id;
}

// A new node belongs to the step being emitted. Nesting and instantiating clone it, and a clone belongs to the same.
static void CUPTIAPI note_node(void *opaque, CUpti_CallbackDomain domain, CUpti_CallbackId event, const void *data) {
  tracer_t *self = opaque;
  if (domain != CUPTI_CB_DOMAIN_RESOURCE || !pthread_equal(pthread_self(), self->thread)) return;
  const CUpti_GraphData *made = ((const CUpti_ResourceData *)data)->resourceDescriptor;
  uint64_t id = id_of(self, made->node);
  uint64_t original = event == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED ? id_of(self, made->originalNode) : 0;
  pthread_mutex_lock(&active_lock);
  const weft_step_t *step =
      original ? weft_table_get(&self->steps_by_node, &original, sizeof original) : self->emitting;
  if (step && id) weft_table_put(&self->steps_by_node, &id, sizeof id, (void *)step);
  pthread_mutex_unlock(&active_lock);
}

static void note_interval(tracer_t *self, uint32_t graph, uint64_t node, weft_interval_t interval) {
  if (!graph || !interval.start || interval.end < interval.start) return;
  weft_pool_t *pool = &self->timeline->pool;
  char *name = weft_table_get_string(&self->names, interval.name);
  if (!name) weft_table_put_string(&self->names, interval.name, name = weft_pool_string(pool, interval.name));
  interval.name = name;
  WEFT_PUSH(pool, self->records,
            ((record_t){interval, weft_table_get(&self->steps_by_node, &node, sizeof node), graph}));
}

#define NOTE_INTERVAL(self, activity, text)                         \
  note_interval(self, (activity)->graphId, (activity)->graphNodeId, \
                (weft_interval_t){.start = (activity)->start, .end = (activity)->end, .name = (text)})

static void read_record(tracer_t *self, const CUpti_Activity *record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const CUpti_ActivityKernel10 *kernel = (const void *)record;
    NOTE_INTERVAL(self, kernel, kernel->name ? kernel->name : "kernel");
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const CUpti_ActivityMemcpy6 *copy = (const void *)record;
    NOTE_INTERVAL(self, copy, "memcpy");
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    const CUpti_ActivityMemcpyPtoP4 *copy = (const void *)record;
    NOTE_INTERVAL(self, copy, "memcpy");
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    NOTE_INTERVAL(self, fill, "memset");
  }
}

// Not from the context's allocator: CUPTI may hold a buffer for longer than a context lives.
static void CUPTIAPI lend_buffer(uint8_t **out_buffer, size_t *out_bytes, size_t *out_most_records) {
  *out_buffer = malloc(*out_bytes = 1 << 20);
  *out_most_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used) {
  (void)context, (void)stream, (void)bytes;
  pthread_mutex_lock(&active_lock);
  CUpti_Activity *record = NULL;
  while (active && active->cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
    read_record(active, record);
  pthread_mutex_unlock(&active_lock);
  free(buffer);
}

static void activate(tracer_t *tracer) {
  pthread_mutex_lock(&active_lock);
  active = tracer;
  pthread_mutex_unlock(&active_lock);
}

static int by_start(const void *left, const void *right) {
  uint64_t a = ((const record_t *)left)->interval.start;
  uint64_t b = ((const record_t *)right)->interval.start;
  return (a > b) - (a < b);
}

// The nodes of a conditional's body run under ids that CUPTI never announces. They belong to the conditional whose own
// kernel ran last. What other threads ran meanwhile is left out.
static void end_replay(tracer_t *self, uint32_t replay) {
  if (self->records.count) qsort(self->records.items, self->records.count, sizeof(record_t), by_start);
  const record_t *conditional = NULL;
  for (size_t i = 0; i < self->records.count; i++) {
    record_t *record = &self->records.items[i];
    if (record->step && (record->step->node->op->traits & WEFT_OP_CONDITIONAL)) conditional = record;
    if (!record->step && conditional && conditional->graph == record->graph) record->step = conditional->step;
    if (!record->step) continue;
    record->interval.replay = replay;
    record->interval.step = (uint32_t)(record->step - self->twin.frame.plan->steps);
    WEFT_PUSH(&self->timeline->pool, self->timeline->intervals, record->interval);
  }
  self->records.count = 0;
}

// Flushing after each replay tells them apart, however many turns a loop took.
static weft_status_t trace(tracer_t *self, CUpti_SubscriberHandle subscriber) {
  TRY_CUPTI(self, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
  TRY_CUPTI(self, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  TRY_CUPTI(self, cuptiActivityRegisterCallbacks, lend_buffer, read_buffer);
  for (size_t i = 0; i < WEFT_COUNT(kinds); i++) TRY_CUPTI(self, cuptiActivityEnable, kinds[i]);
  WEFT_TRY(weft_executable_build(&self->twin));
  for (uint32_t replay = 0; replay < self->timeline->replay_count; replay++) {
    activate(self);
    WEFT_TRY(weft_gpu_finish(self->twin.stream, weft_executable_launch(&self->twin, self->twin.stream)));
    TRY_CUPTI(self, cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    activate(NULL);
    end_replay(self, replay);
  }
  size_t dropped = 0;
  TRY_CUPTI(self, cuptiActivityGetNumDroppedRecords, NULL, 0, &dropped);
  WEFT_REQUIRE(!dropped, WEFT_ERROR_DEVICE, "CUPTI dropped %zu records", dropped);
  return WEFT_OK;
}

weft_status_t weft_executable_profile(const weft_gpu_executable_t *executable, weft_timeline_t *timeline) {
  tracer_t self = {.thread = pthread_self(),
                   .twin = *executable,
                   .timeline = timeline,
                   .steps_by_node.pool = &timeline->pool,
                   .names.pool = &timeline->pool};
  self.twin.base = (weft_executable_t){0};
  self.twin.instance = NULL;
  self.twin.resources = (weft_graph_resources_t){.pool.context = timeline->pool.context};
  self.twin.frame.emitting = &self.emitting;
  WEFT_TRY(weft_gpu_peaks(executable->gpu, &timeline->peaks));
  WEFT_TRY(load_cupti(&self));
  CUpti_SubscriberHandle subscriber;
  TRY_CUPTI(&self, cuptiSubscribe, &subscriber, note_node, &self);
  weft_status_t status = trace(&self, subscriber);
  for (size_t i = 0; i < WEFT_COUNT(kinds); i++) self.cuptiActivityDisable(kinds[i]);
  self.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  activate(NULL);
  self.cuptiUnsubscribe(subscriber);
  weft_executable_clear(&self.twin);
  WEFT_TRY(status);
  WEFT_REQUIRE(!timeline->pool.failed, WEFT_ERROR_MEMORY, "out of host memory for CUPTI's records");
  WEFT_REQUIRE(timeline->intervals.count || !executable->base.kernel_count, WEFT_ERROR_DEVICE,
               "CUPTI recorded none of the graph's kernels");
  return WEFT_OK;
}
