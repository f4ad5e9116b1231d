// The functions that Triton calls: a model's and an instance's lifetimes, and the running of requests.
#include <stdlib.h>

#include "batch.h"
#include "sequences.h"

typedef struct instance {
  triton_instance_t *handle;
  const model_t *model;
  weft_session_t *session;
  batcher_t batcher;
  sequences_t sequences;
} instance_t;

triton_error_t *TRITONBACKEND_Initialize(triton_backend_t *backend) {
  (void)backend;
  uint32_t major;
  uint32_t minor;
  triton_error_t *error = TRITONBACKEND_ApiVersion(&major, &minor);
  if (error || major == TRITON_API_MAJOR) return error;
  return error_of(weft_report_failure(WEFT_ERROR_UNSUPPORTED, "weft needs version %d of the back-end API, not %u.%u",
                                      TRITON_API_MAJOR, major, minor));
}

triton_error_t *TRITONBACKEND_ModelInitialize(triton_model_t *handle) {
  model_t *model;
  weft_status_t status = model_create(handle, &model);
  if (status == WEFT_OK) status = status_of(TRITONBACKEND_ModelSetState(handle, model));
  triton_error_t *error = error_of(status);
  if (error) model_destroy(model);
  return error;
}

triton_error_t *TRITONBACKEND_ModelFinalize(triton_model_t *handle) {
  void *model = NULL;
  triton_error_t *error = TRITONBACKEND_ModelState(handle, &model);
  model_destroy(model);
  return error;
}

static void close_instance(instance_t *instance) {
  if (!instance) return;
  sequences_close(&instance->sequences);
  weft_session_destroy(instance->session);
  batcher_close(&instance->batcher);
  free(instance);
}

static weft_status_t open_instance(triton_instance_t *handle, instance_t **out_instance) {
  instance_t *instance = *out_instance = calloc(1, sizeof *instance);
  CHECK_MEMORY(instance);
  triton_model_t *model_handle;
  void *model;
  triton_kind_t kind;
  int32_t gpu = -1;
  TRY_TRITON(TRITONBACKEND_ModelInstanceModel(handle, &model_handle));
  TRY_TRITON(TRITONBACKEND_ModelState(model_handle, &model));
  TRY_TRITON(TRITONBACKEND_ModelInstanceKind(handle, &kind));
  REQUIRE(kind == TRITON_KIND_CPU || kind == TRITON_KIND_GPU, "an instance must be of KIND_CPU or KIND_GPU");
  if (kind == TRITON_KIND_GPU) TRY_TRITON(TRITONBACKEND_ModelInstanceDeviceId(handle, &gpu));
  weft_engine_t *engine;
  TRY(model_engine(model, gpu, &engine));
  *instance = (instance_t){handle, model, .sequences = {engine, ((model_t *)model)->most_sequences, NULL}};
  TRY(weft_session_create(engine, &instance->session));
  TRY(batcher_open(model, engine, gpu, &instance->batcher));
  TRY(batch_prepare_buckets(model, instance->session));
  return status_of(TRITONBACKEND_ModelInstanceSetState(handle, instance));
}

triton_error_t *TRITONBACKEND_ModelInstanceInitialize(triton_instance_t *handle) {
  instance_t *instance;
  weft_status_t status = open_instance(handle, &instance);
  triton_error_t *error = error_of(status);
  if (status != WEFT_OK) close_instance(instance);
  return error;
}

triton_error_t *TRITONBACKEND_ModelInstanceFinalize(triton_instance_t *handle) {
  void *instance = NULL;
  triton_error_t *error = TRITONBACKEND_ModelInstanceState(handle, &instance);
  close_instance(instance);
  return error;
}

// The engine cannot say which request spoilt a launch, so each half of a batch that fails runs again by itself.
static void answer(instance_t *instance, weft_session_t *session, job_t *const *jobs, size_t count, uint64_t start) {
  times_t times = {start, start, start, start};
  weft_status_t status = batch_run(&instance->batcher, session, jobs, count, &times);
  if (status != WEFT_OK && status != WEFT_ERROR_DEVICE_LOST && count > 1) {
    answer(instance, session, jobs, count / 2, now());
    answer(instance, session, jobs + count / 2, count - count / 2, now());
    return;
  }
  times.end = now();
  uint64_t rows = 0;
  for (size_t i = 0; i < count; i++) rows += (uint64_t)jobs[i]->rows;
  if (status == WEFT_OK) {
    warn_of(TRITONBACKEND_ModelInstanceReportBatchStatistics(instance->handle, rows, times.start, times.compute_start,
                                                             times.compute_end, times.end));
  }
  for (size_t i = 0; i < count; i++) job_end(jobs[i], instance->model, instance->handle, status, &times);
}

// A request to a model with state is answered at once, in its sequence's session. One that fails still starts or ends
// that sequence, as it does for Triton.
static void admit(instance_t *instance, job_t *job, uint64_t start) {
  const model_t *model = instance->model;
  weft_session_t *session = instance->session;
  bool is_filler = model->most_sequences && sequences_is_filler(job->request);
  weft_status_t status = status_of(TRITONBACKEND_ResponseNew(&job->response, job->request));
  if (!is_filler && status == WEFT_OK && model->has_state)
    status = sequences_find(&instance->sequences, job->request, &session);
  if (!is_filler && status == WEFT_OK) status = job_read(job, model, session);
  if (is_filler || status != WEFT_OK) {
    job_end(job, model, instance->handle, status, &(times_t){start, start, start, now()});
  } else if (model->has_state) {
    answer(instance, session, &job, 1, start);
  }
}

static void execute(instance_t *instance, job_t *jobs, job_t **group, size_t count, uint64_t start) {
  for (size_t i = 0; i < count; i++) admit(instance, &jobs[i], i ? now() : start);
  for (size_t first = 0; first < count; first++) {
    if (!jobs[first].request) continue;
    size_t size = 0;
    for (size_t i = first; i < count; i++) {
      if (i == first || (jobs[i].request && batch_can_join(instance->model, &jobs[first], &jobs[i])))
        group[size++] = &jobs[i];
    }
    answer(instance, instance->session, group, size, start);
    start = now();
  }
}

// Unless this fails, the requests are the back end's to release.
triton_error_t *TRITONBACKEND_ModelInstanceExecute(triton_instance_t *handle, triton_request_t **requests,
                                                   uint32_t count) {
  uint64_t start = now();
  void *instance;
  triton_error_t *error = TRITONBACKEND_ModelInstanceState(handle, &instance);
  if (error) return error;
  job_t *jobs = calloc(count, sizeof *jobs);
  job_t **group = (job_t **)calloc(count, sizeof(job_t *));
  if (jobs && group) {
    for (uint32_t i = 0; i < count; i++) jobs[i].request = requests[i];
    execute(instance, jobs, group, count, start);
  } else {
    error = TRITONSERVER_ErrorNew(TRITON_UNAVAILABLE, "out of host memory");
  }
  free(jobs);
  free((void *)group);
  return error;
}
