// Reading a request, and answering it.
#include "job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static weft_status_t read_buffers(triton_input_t *given, uint32_t count, const port_t *port, weft_session_t *session,
                                  job_input_t *input) {
  size_t bytes = weft_type_bytes(&input->piece.tensor.type);
  size_t done = 0;
  if (count > 1) CHECK_MEMORY(input->piece.tensor.data = input->gathered = malloc(bytes + 1));
  for (uint32_t i = 0; i < count; i++) {
    const void *data;
    uint64_t size;
    triton_memory_t memory = TRITON_MEMORY_CPU;
    int64_t device = 0;
    TRY_TRITON(TRITONBACKEND_InputBuffer(given, i, &data, &size, &memory, &device));
    if (port->is_state && size > bytes - done) size = bytes - done;  // Growable memory comes in whole blocks.
    REQUIRE(size <= bytes - done, "it has more than the %zu bytes that its shape needs", bytes);
    bool is_on_gpu = memory == TRITON_MEMORY_GPU;
    REQUIRE(!is_on_gpu || weft_engine_device(weft_session_engine(session))->device == WEFT_DEVICE_CUDA,
            "its memory is on GPU %" PRId64 ", but the instance is on the CPU", device);
    if (count == 1) {
      input->piece = (piece_t){{input->piece.tensor.type, (void *)data}, is_on_gpu ? (int32_t)device : -1};
    } else if (is_on_gpu) {
      TRY(weft_session_copy(session, (char *)input->gathered + done, data, size));
    } else if (size) {
      memcpy((char *)input->gathered + done, data, size);
    }
    done += size;
  }
  REQUIRE(done == bytes, "it has %zu bytes, and its shape needs %zu", done, bytes);
  return WEFT_OK;
}

static weft_status_t read_input(triton_request_t *request, const port_t *port, weft_session_t *session,
                                job_input_t *out_input) {
  triton_input_t *given;
  triton_dtype_t dtype;
  const int64_t *dims;
  uint32_t rank;
  uint32_t buffer_count;
  TRY_TRITON(TRITONBACKEND_RequestInput(request, port->name, &given));
  TRY_TRITON(TRITONBACKEND_InputProperties(given, NULL, &dtype, &dims, &rank, NULL, &buffer_count));
  REQUIRE(rank <= WEFT_MAX_RANK, "it has %u dimensions, and the most is %d", rank, WEFT_MAX_RANK);
  out_input->piece = (piece_t){{{dtype_from_triton(dtype), (int32_t)rank, {0}}, NULL}, -1};
  weft_type_t *type = &out_input->piece.tensor.type;
  for (uint32_t axis = 0; axis < rank; axis++) type->dims[axis] = dims[axis];
  if (!port->type.rank && weft_type_count(type) == 1) type->rank = 0;  // Triton has no scalars.
  REQUIRE(type->dtype == port->type.dtype && weft_type_count(type) >= 0, "it is %s, and the model takes %s",
          weft_type_label(NULL, type).text, weft_type_label(NULL, &port->type).text);
  return read_buffers(given, buffer_count, port, session, out_input);
}

// Padding would hide a disagreement between inputs from the engine.
static weft_status_t note_sizes(job_t *job, const model_t *model, size_t index) {
  const weft_type_t *type = &job->inputs[index].piece.tensor.type;
  if (model->max_batch_size) {
    REQUIRE(type->rank && type->dims[0] && (!index || type->dims[0] == job->rows), "it has no batch of %" PRId64,
            job->rows);
    job->rows = type->dims[0];
  }
  for (int32_t axis = 0; axis < type->rank; axis++) {
    int dimension = model->ports.inputs[index].axes[axis];
    if (dimension < 0) continue;
    REQUIRE(job->lengths[dimension] < 0 || job->lengths[dimension] == type->dims[axis],
            "its %s is %" PRId64 ", but that is %" PRId64 " elsewhere",
            model->parameters.dimensions[dimension].name.text, type->dims[axis], job->lengths[dimension]);
    job->lengths[dimension] = type->dims[axis];
  }
  return WEFT_OK;
}

weft_status_t job_read(job_t *job, const model_t *model, weft_session_t *session) {
  const ports_t *ports = &model->ports;
  CHECK_MEMORY(job->inputs = calloc(ports->input_count + 1, sizeof *job->inputs));
  CHECK_MEMORY(job->outputs = calloc(ports->output_count + 1, sizeof *job->outputs));
  job->rows = 1;
  for (size_t i = 0; i < MOST_DIMENSIONS; i++) job->lengths[i] = -1;
  for (size_t i = 0; i < ports->input_count; i++) {
    weft_status_t status = read_input(job->request, &ports->inputs[i], session, &job->inputs[i]);
    if (status == WEFT_OK) status = note_sizes(job, model, i);
    if (status != WEFT_OK)
      return weft_report_failure(status, "input \"%s\": %s", ports->inputs[i].name, weft_last_error());
  }
  uint32_t count;
  TRY_TRITON(TRITONBACKEND_RequestOutputCount(job->request, &count));
  for (uint32_t i = 0; i < count; i++) {
    const char *name;
    TRY_TRITON(TRITONBACKEND_RequestOutputName(job->request, i, &name));
    const port_t *port = ports_find(ports->outputs, ports->output_count, name);
    REQUIRE(port, "there is no output \"%s\"", name);
    job->outputs[port - ports->outputs].is_asked_for = true;
  }
  return WEFT_OK;
}

// Not every protocol can say ahead, and then the wish stands.
int32_t job_output_gpu(const job_t *job, const port_t *port, int32_t gpu) {
  if (gpu < 0 || port->is_state) return gpu;
  triton_memory_t memory = TRITON_MEMORY_GPU;
  int64_t device = gpu;
  if (status_of(TRITONBACKEND_RequestOutputBufferProperties(job->request, port->name, NULL, &memory, &device)))
    return gpu;
  return memory == TRITON_MEMORY_GPU ? (int32_t)device : -1;
}

weft_status_t job_place_output(job_t *job, const model_t *model, size_t index, int destination, piece_t *piece) {
  const char *name = model->ports.outputs[index].name;
  const weft_type_t *type = piece->tensor.type.rank ? &piece->tensor.type : &WEFT_TYPE(piece->tensor.type.dtype, 1);
  triton_dtype_t dtype = dtype_to_triton(type->dtype);
  bool may_be_on_gpu = piece->gpu >= 0;
  triton_memory_t memory = may_be_on_gpu ? TRITON_MEMORY_GPU : TRITON_MEMORY_CPU;
  int64_t device = may_be_on_gpu ? piece->gpu : 0;
  if (destination == TO_STATE) {
    triton_state_t **state = &job->outputs[index].state;
    TRY_TRITON(TRITONBACKEND_StateNew(state, job->request, name, dtype, type->dims, (uint32_t)type->rank));
    TRY_TRITON(TRITONBACKEND_StateBuffer(*state, &piece->tensor.data, weft_type_bytes(type), &memory, &device));
  } else {
    triton_output_t *output;
    TRY_TRITON(TRITONBACKEND_ResponseOutput(job->response, &output, name, dtype, type->dims, (uint32_t)type->rank));
    TRY_TRITON(TRITONBACKEND_OutputBuffer(output, &piece->tensor.data, weft_type_bytes(type), &memory, &device));
  }
  CHECK_MEMORY(piece->tensor.data || !weft_type_bytes(type));
  piece->gpu = memory == TRITON_MEMORY_GPU ? (int32_t)device : -1;
  REQUIRE(piece->gpu < 0 || may_be_on_gpu, "output \"%s\": its memory is on GPU %d, but the instance is on the CPU",
          name, piece->gpu);
  return WEFT_OK;
}

weft_status_t job_keep_states(const job_t *job, const model_t *model) {
  for (size_t i = 0; i < model->ports.output_count; i++) {
    if (job->outputs[i].state) TRY_TRITON(TRITONBACKEND_StateUpdate(job->outputs[i].state));
  }
  return WEFT_OK;
}

void job_end(job_t *job, const model_t *model, triton_instance_t *instance, weft_status_t status,
             const times_t *times) {
  triton_error_t *error = job->error ? job->error : error_of(status);
  warn_of(TRITONBACKEND_ModelInstanceReportStatistics(instance, job->request, !error, times->start,
                                                      times->compute_start, times->compute_end, times->end));
  if (job->response) warn_of(TRITONBACKEND_ResponseSend(job->response, TRITON_RESPONSE_FINAL, error));
  if (error) TRITONSERVER_ErrorDelete(error);
  warn_of(TRITONBACKEND_RequestRelease(job->request, TRITON_RELEASE_ALL));
  for (size_t i = 0; job->inputs && i < model->ports.input_count; i++) free(job->inputs[i].gathered);
  free(job->inputs);
  free(job->outputs);
  *job = (job_t){0};
}
