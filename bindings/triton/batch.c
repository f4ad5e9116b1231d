// A request that needs no padding and runs alone is bound where it lies. Others pass through staging memory, which is
// on the GPU if any of theirs is.
#include "batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PREPARED = 256 };
enum { ON_HOST, ON_GPU, PLACES };

typedef struct staging {
  struct room {
    void *memory;
    size_t bytes;
  } rooms[PLACES];
  piece_t piece;  // This batch's tensor. It has no data if the port is bound in place, or is not wanted.
} staging_t;

typedef struct batch {
  batcher_t *batcher;
  weft_session_t *session;
  job_t *const *jobs;
  size_t count;
  int64_t rows;  // This and the lengths are padded.
  int64_t lengths[MOST_DIMENSIONS];
  uint64_t placing_ns;  // Spent within the engine's call, but on Triton's memory.
} batch_t;

weft_status_t batcher_open(const model_t *model, weft_engine_t *engine, int32_t gpu, batcher_t *out_batcher) {
  const ports_t *ports = &model->ports;
  *out_batcher =
      (batcher_t){model, engine, gpu, calloc(ports->input_count + ports->output_count + 1, sizeof(staging_t)),
                  calloc(ports->input_count + 1, sizeof(weft_input_t))};
  CHECK_MEMORY(out_batcher->stagings && out_batcher->inputs);
  return WEFT_OK;
}

static void empty_room(const batcher_t *batcher, staging_t *staging, int place) {
  struct room *room = &staging->rooms[place];
  if (place == ON_GPU) {
    weft_engine_release(batcher->engine, room->memory);
  } else {
    free(room->memory);
  }
  *room = (struct room){0};
}

void batcher_close(batcher_t *batcher) {
  const ports_t *ports = batcher->stagings ? &batcher->model->ports : &(ports_t){0};
  for (size_t i = 0; i < ports->input_count + ports->output_count; i++) {
    for (int place = 0; place < PLACES; place++) empty_room(batcher, &batcher->stagings[i], place);
  }
  free(batcher->stagings);
  free(batcher->inputs);
}

static weft_status_t stage(const batcher_t *batcher, staging_t *staging, const weft_type_t *type, int place) {
  struct room *room = &staging->rooms[place];
  size_t bytes = weft_type_bytes(type) + 1;
  if (bytes > room->bytes) {
    empty_room(batcher, staging, place);
    if (place == ON_GPU) TRY(weft_engine_allocate(batcher->engine, bytes, &room->memory));
    if (place == ON_HOST) CHECK_MEMORY(room->memory = malloc(bytes));
    room->bytes = bytes;
  }
  staging->piece = (piece_t){{*type, room->memory}, place == ON_GPU ? batcher->gpu : -1};
  return WEFT_OK;
}

static size_t bytes_from_axis(const weft_type_t *type, int32_t first) {
  size_t bytes = weft_dtype_size(type->dtype);
  for (int32_t axis = first; axis < type->rank; axis++) bytes *= (size_t)type->dims[axis];
  return bytes;
}

static bool are_alike_from(const weft_type_t *a, const weft_type_t *b, int32_t first) {
  bool are_alike = a->rank == b->rank;
  for (int32_t axis = first; are_alike && axis < a->rank; axis++) are_alike = a->dims[axis] == b->dims[axis];
  return are_alike;
}

static piece_t moved(piece_t piece, int32_t axis, int64_t steps) {
  piece.tensor.data = (char *)piece.tensor.data + (size_t)steps * bytes_from_axis(&piece.tensor.type, axis + 1);
  return piece;
}

// Copies the corner of the size `box`, which is the type of one of the two, from `axis` on.
static weft_status_t copy_box(const batch_t *batch, piece_t to, piece_t from, const weft_type_t *box, int32_t axis) {
  if (!weft_type_count(box)) return WEFT_OK;
  if (!are_alike_from(&to.tensor.type, &from.tensor.type, axis + 1)) {
    for (int64_t i = 0; i < box->dims[axis]; i++)
      TRY(copy_box(batch, moved(to, axis, i), moved(from, axis, i), box, axis + 1));
    return WEFT_OK;
  }
  size_t bytes = bytes_from_axis(box, axis);
  if (to.gpu >= 0 || from.gpu >= 0) return weft_session_copy(batch->session, to.tensor.data, from.tensor.data, bytes);
  memcpy(to.tensor.data, from.tensor.data, bytes);
  return WEFT_OK;
}

static weft_status_t fill_with_zeros(const batch_t *batch, piece_t piece) {
  if (piece.gpu < 0) {
    memset(piece.tensor.data, 0, weft_type_bytes(&piece.tensor.type));
    return WEFT_OK;
  }
  piece_t zeros = {{piece.tensor.type, calloc(weft_type_bytes(&piece.tensor.type) + 1, 1)}, -1};
  CHECK_MEMORY(zeros.tensor.data);
  weft_status_t status = copy_box(batch, piece, zeros, &piece.tensor.type, 0);
  free(zeros.tensor.data);
  return status;
}

// A port's type for so many rows and such lengths.
static weft_type_t resized(const model_t *model, const port_t *port, weft_type_t type, int64_t rows,
                           const int64_t *lengths) {
  for (int32_t axis = 0; type.rank == port->type.rank && axis < type.rank; axis++) {
    if (port->axes[axis] >= 0) type.dims[axis] = lengths[port->axes[axis]];
  }
  if (model->max_batch_size) type.dims[0] = rows;
  return type;
}

// The engine can bind a lone request's memory unless it is padded, or is on another GPU.
static bool is_in_place(const batch_t *batch, const piece_t *piece, const weft_type_t *type) {
  return batch->count == 1 && are_alike_from(&piece->tensor.type, type, 0) &&
         (piece->gpu < 0 || piece->gpu == batch->batcher->gpu);
}

// Lengths are padded with zeros. Rows are padded with the last one, as zeros might be bad data.
static weft_status_t join_input(const batch_t *batch, size_t index, weft_tensor_t *out_tensor) {
  const model_t *model = batch->batcher->model;
  const piece_t *first = &batch->jobs[0]->inputs[index].piece;
  weft_type_t type = resized(model, &model->ports.inputs[index], first->tensor.type, batch->rows, batch->lengths);
  *out_tensor = first->tensor;
  if (is_in_place(batch, first, &type)) return WEFT_OK;
  int place = ON_HOST;
  bool has_margins = false;
  for (size_t i = 0; i < batch->count; i++) {
    const piece_t *piece = &batch->jobs[i]->inputs[index].piece;
    if (piece->gpu >= 0) place = ON_GPU;
    has_margins |= !are_alike_from(&piece->tensor.type, &type, model->max_batch_size > 0);
  }
  staging_t *staging = &batch->batcher->stagings[index];
  TRY(stage(batch->batcher, staging, &type, place));
  if (has_margins) TRY(fill_with_zeros(batch, staging->piece));
  int64_t row = 0;
  for (size_t i = 0; i < batch->count; row += batch->jobs[i++]->rows) {
    const piece_t *piece = &batch->jobs[i]->inputs[index].piece;
    TRY(copy_box(batch, moved(staging->piece, 0, row), *piece, &piece->tensor.type, 0));
  }
  weft_type_t one_row = resized(model, &model->ports.inputs[index], type, 1, batch->lengths);
  for (; row < batch->rows; row++)
    TRY(copy_box(batch, moved(staging->piece, 0, row), moved(staging->piece, 0, row - 1), &one_row, 0));
  *out_tensor = staging->piece.tensor;
  return WEFT_OK;
}

static bool is_wanted(const model_t *model, const job_t *job, size_t index) {
  return job->outputs[index].is_asked_for || model->ports.outputs[index].is_state;
}

// A protocol cannot take back an output that a response has been given. So the requests of a batch, which may have to
// run again, get theirs only once it has succeeded.
static weft_status_t find_destination(const batch_t *batch, size_t index, const weft_type_t *type, void **out_data) {
  const batcher_t *batcher = batch->batcher;
  const model_t *model = batcher->model;
  const port_t *port = &model->ports.outputs[index];
  staging_t *staging = &batcher->stagings[model->ports.input_count + index];
  staging->piece.tensor.data = NULL;
  bool is_needed = false;
  int place = ON_HOST;
  for (job_t *const *job = batch->jobs; job < batch->jobs + batch->count; job++) {
    if (!is_wanted(model, *job, index)) continue;
    is_needed = true;
    if (job_output_gpu(*job, port, batcher->gpu) >= 0) place = ON_GPU;
  }
  if (!is_needed) return WEFT_OK;
  weft_type_t whole = resized(model, port, *type, batch->rows, batch->lengths);
  REQUIRE((type->rank || !model->max_batch_size) && are_alike_from(&whole, type, 0),
          "output \"%s\" is %s, but it must be %s to be cut into the requests' parts", port->name,
          weft_type_label(NULL, type).text, weft_type_label(NULL, &whole).text);
  job_t *job = batch->jobs[0];
  piece_t own = {{resized(model, port, *type, job->rows, job->lengths), NULL}, job_output_gpu(job, port, batcher->gpu)};
  if (!port->is_state && is_in_place(batch, &own, type)) {
    TRY(job_place_output(job, model, index, TO_RESPONSE, &own));
    *out_data = own.tensor.data;
    return WEFT_OK;
  }
  TRY(stage(batcher, staging, type, place));
  *out_data = staging->piece.tensor.data;
  return WEFT_OK;
}

static weft_status_t place_output(void *opaque, size_t index, const weft_type_t *type, void **out_data) {
  batch_t *batch = opaque;
  uint64_t start = now();
  weft_status_t status = find_destination(batch, index, type, out_data);
  batch->placing_ns += now() - start;
  return status;
}

// Copies a request's part of each output that is staged. The part starts at `row`.
static weft_status_t deliver(const batch_t *batch, job_t *job, int64_t row) {
  const batcher_t *batcher = batch->batcher;
  const model_t *model = batcher->model;
  for (size_t i = 0; i < model->ports.output_count; i++) {
    const port_t *port = &model->ports.outputs[i];
    piece_t whole = batcher->stagings[model->ports.input_count + i].piece;
    const bool is_due[DESTINATIONS] = {[TO_RESPONSE] = job->outputs[i].is_asked_for, [TO_STATE] = port->is_state};
    for (int destination = 0; whole.tensor.data && destination < DESTINATIONS; destination++) {
      if (!is_due[destination]) continue;
      piece_t own = {{resized(model, port, whole.tensor.type, job->rows, job->lengths), NULL}, batcher->gpu};
      TRY(job_place_output(job, model, i, destination, &own));
      TRY(copy_box(batch, own, moved(whole, 0, row), &own.tensor.type, 0));
    }
  }
  return job_keep_states(job, model);
}

bool batch_can_join(const model_t *model, const job_t *a, const job_t *b) {
  bool can_join = model->max_batch_size && !model->has_state;
  for (size_t i = 0; can_join && i < model->ports.input_count; i++) {
    weft_type_t type = resized(model, &model->ports.inputs[i], b->inputs[i].piece.tensor.type, a->rows, a->lengths);
    can_join = are_alike_from(&type, &a->inputs[i].piece.tensor.type, 0);
  }
  return can_join;
}

static void choose_sizes(batch_t *batch) {
  const parameters_t *parameters = &batch->batcher->model->parameters;
  for (job_t *const *job = batch->jobs; job < batch->jobs + batch->count; job++) {
    batch->rows += (*job)->rows;
    for (size_t i = 0; i < parameters->dimension_count; i++) {
      int64_t padded = buckets_round_up(&parameters->dimensions[i].buckets, (*job)->lengths[i]);
      if (padded > batch->lengths[i]) batch->lengths[i] = padded;
    }
  }
  if (batch->batcher->model->max_batch_size) batch->rows = buckets_round_up(&parameters->batch_buckets, batch->rows);
}

weft_status_t batch_run(batcher_t *batcher, weft_session_t *session, job_t *const *jobs, size_t count, times_t *times) {
  const ports_t *ports = &batcher->model->ports;
  batch_t batch = {.batcher = batcher, .session = session, .jobs = jobs, .count = count};
  choose_sizes(&batch);
  for (size_t i = 0; i < ports->input_count; i++) {
    batcher->inputs[i].name = ports->inputs[i].name;
    TRY(join_input(&batch, i, &batcher->inputs[i].tensor));
  }
  weft_request_t request = {sizeof request, batcher->inputs, ports->input_count, .place_output = place_output,
                            .user = &batch};
  times->compute_start = now();
  TRY(weft_session_submit(session, &request));
  TRY(weft_session_wait(session));
  times->compute_end = now() - batch.placing_ns;
  int64_t row = 0;
  for (size_t i = 0; i < count; row += jobs[i++]->rows) jobs[i]->error = error_of(deliver(&batch, jobs[i], row));
  return WEFT_OK;
}

// Gives false if some input is still open.
static bool describe_bucket(const model_t *model, size_t number, weft_tensor_t *out_inputs) {
  const parameters_t *parameters = &model->parameters;
  int64_t lengths[MOST_DIMENSIONS];
  for (size_t i = 0; i < parameters->dimension_count; number /= parameters->dimensions[i++].buckets.count)
    lengths[i] = parameters->dimensions[i].buckets.sizes[number % parameters->dimensions[i].buckets.count];
  bool is_fixed = true;
  for (size_t i = 0; i < model->ports.input_count; i++) {
    const port_t *port = &model->ports.inputs[i];
    out_inputs[i].type = resized(model, port, port->type, parameters->batch_buckets.sizes[number], lengths);
    is_fixed &= weft_type_count(&out_inputs[i].type) >= 0;
  }
  return is_fixed;
}

// A bucket that the model does not take fails only the requests that come to it.
weft_status_t batch_prepare_buckets(const model_t *model, weft_session_t *session) {
  const parameters_t *parameters = &model->parameters;
  size_t count = model->max_batch_size ? parameters->batch_buckets.count : 1;
  for (size_t i = 0; i < parameters->dimension_count; i++) count *= parameters->dimensions[i].buckets.count;
  weft_tensor_t *inputs = calloc(model->ports.input_count + 1, sizeof *inputs);
  CHECK_MEMORY(inputs);
  for (size_t number = 0; count <= MOST_PREPARED && number < count && describe_bucket(model, number, inputs);
       number++) {
    if (weft_session_add_bucket(session, inputs) != WEFT_OK) log_to_triton(NULL, WEFT_LOG_DEBUG, weft_last_error());
  }
  free(inputs);
  return WEFT_OK;
}
