// One request on its way through the back end: its inputs, the memory for its answer, and its end.
#pragma once

#include "model.h"

// A tensor in memory of any kind.
typedef struct piece {
  weft_tensor_t tensor;
  int32_t gpu;  // Which one has it, or -1 for the host.
} piece_t;

// An output goes to the response, to Triton's state for the sequence, to both or to neither.
enum { TO_RESPONSE, TO_STATE, DESTINATIONS };

typedef struct job_output {
  bool is_asked_for;
  triton_state_t *state;
} job_output_t;

typedef struct job_input {
  piece_t piece;
  void *gathered;  // The copy of one that came in several buffers.
} job_input_t;

typedef struct job {
  triton_request_t *request;  // NULL once it has ended.
  triton_response_t *response;
  triton_error_t *error;
  int64_t rows;                      // 1 without a batch axis.
  int64_t lengths[MOST_DIMENSIONS];  // Of the padded dimensions.
  job_input_t *inputs;
  job_output_t *outputs;
} job_t;

// When a launch and what belongs to it began and ended, on Triton's clock.
typedef struct times {
  uint64_t start, compute_start, compute_end, end;
} times_t;

uint64_t now(void);

// Reads the inputs of a job that has only its request. `session` copies what must be gathered.
weft_status_t job_read(job_t *job, const model_t *model, weft_session_t *session);

// The GPU on which the request will take an output, or -1 for the host. `gpu` is the instance's.
int32_t job_output_gpu(const job_t *job, const port_t *port, int32_t gpu);

// Asks Triton for an output's memory, and fills in the piece. Its type is given, and its GPU is a wish; with none,
// memory on a GPU is refused.
weft_status_t job_place_output(job_t *job, const model_t *model, size_t index, int destination, piece_t *piece);

// Makes the states that have been placed those of the sequence's next request.
weft_status_t job_keep_states(const job_t *job, const model_t *model);

// Sends the response or the failure, reports the times, and releases the request.
void job_end(job_t *job, const model_t *model, triton_instance_t *instance, weft_status_t status, const times_t *times);
