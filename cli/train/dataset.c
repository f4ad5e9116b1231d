// Reading, checking, shuffling and batching training data.
#include "train/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/conversion.h"
#include "train/fingerprint.h"

// Reading

// Negative if the model leaves it open.
static int64_t declared_rows(const weft_graph_t *graph, size_t input) {
  weft_type_t type = weft_value_type(graph, weft_graph_input_at(graph, input));
  return type.rank > 0 ? type.dims[0] : WEFT_DIM_UNKNOWN;
}

// Where some input's first dimension is open, one that fixes its own is no part of the batch: a mask, for instance.
static bool list_columns(const job_t *job, dataset_t *dataset) {
  bool is_open = false;
  for (size_t i = 0; i < job->inputs.count; i++)
    is_open |= job->inputs.tensors[i].type.rank > 0 && declared_rows(job->graph, i) < 0;
  const char *first = NULL;
  for (size_t i = 0; i < job->inputs.count; i++) {
    const weft_tensor_t *all = &job->inputs.tensors[i];
    const char *name = weft_graph_input_name(job->graph, i);
    bool has_rows = all->type.rank > 0 && (!is_open || declared_rows(job->graph, i) < 0);
    dataset->columns[dataset->column_count++] = (column_t){name, *all, has_rows, NULL};
    if (has_rows && !first) {
      first = name;
      dataset->rows = all->type.dims[0];
      dataset->fixed_batch_size = is_open ? 0 : declared_rows(job->graph, i);
    } else if (has_rows && all->type.dims[0] != dataset->rows) {
      return fail("input \"%s\" has %" PRId64 " rows, but input \"%s\" has %" PRId64, name, all->type.dims[0], first,
                  dataset->rows);
    }
  }
  return dataset->rows > 0 || fail("the inputs have no rows to train on");
}

bool read_dataset(job_t *job, const command_t *command, bool target_is_input, dataset_t *dataset) {
  progress("reading the data");
  input_use_t use = command->target && target_is_input ? INPUTS_WITH_TARGET : INPUTS_FOR_RESULTS;
  bool gathered = gather_inputs(command, job->graph, use, &job->inputs);
  dataset->columns = allocate(job->inputs.count + 1, sizeof(column_t));
  if (!gathered || !list_columns(job, dataset)) return false;
  if (target_is_input) return true;
  if (!command->target) return fail("the model's output is not a loss, so it needs --target FILE");
  boundary_t inputs = boundary_of(job->graph, SIDE_INPUTS);
  bool is_read = read_one_tensor(command->target, SIDE_OUTPUTS, NULL, &inputs, &dataset->targets);
  free_boundary(&inputs);
  if (!is_read) return false;
  const weft_type_t *type = &dataset->targets.tensor.type;
  return (type->rank > 0 && type->dims[0] == dataset->rows) ||
         fail("the inputs have %" PRId64 " rows, but the targets are %s", dataset->rows,
              weft_type_label(NULL, type).text);
}

// Targets

// A last axis of 1 is added or dropped where that makes them fit.
static bool shape_targets(const weft_type_t *given, const weft_type_t *wanted, weft_type_t *out_type) {
  *out_type = *given;
  out_type->dtype = wanted->dtype;
  if (wanted->rank == WEFT_RANK_UNKNOWN) return true;
  if (given->rank + 1 == wanted->rank) out_type->dims[out_type->rank++] = 1;
  if (given->rank == wanted->rank + 1 && given->dims[wanted->rank] == 1) out_type->rank--;
  bool fits = out_type->rank == wanted->rank && wanted->rank > 0;
  for (int axis = 1; fits && axis < wanted->rank; axis++)
    fits = wanted->dims[axis] < 0 || wanted->dims[axis] == out_type->dims[axis];
  return fits;
}

static bool check_classes(const weft_tensor_t *targets, int64_t classes) {
  for (int64_t i = 0, count = weft_type_count(&targets->type); i < count; i++) {
    double target = weft_tensor_get(targets, i);
    if (target != floor(target)) return fail("target %" PRId64 " is %g, but cross-entropy takes classes", i, target);
    if (target < 0) return fail("target %" PRId64 " is %g, but classes count from 0", i, target);
    if (classes >= 0 && target >= (double)classes)
      return fail("target %" PRId64 " is %g, but the model's classes are 0 to %" PRId64, i, target, classes - 1);
  }
  return true;
}

bool add_targets(dataset_t *dataset, const weft_graph_t *step, const weft_type_t *output, weft_loss_t loss) {
  if (loss == WEFT_LOSS_OUTPUT) return true;
  const weft_tensor_t *given = &dataset->targets.tensor;
  weft_type_t wanted = weft_value_type(step, weft_graph_input_at(step, dataset->column_count));
  weft_tensor_t all;
  if (!shape_targets(&given->type, &wanted, &all.type)) {
    return fail("the targets are %s, but %s needs %s", weft_type_label(NULL, &given->type).text,
                loss == WEFT_LOSS_MSE ? "mean squared error" : "cross-entropy", weft_type_label(step, &wanted).text);
  }
  int64_t classes = output->rank > 0 ? output->dims[output->rank - 1] : WEFT_DIM_UNKNOWN;
  if (loss == WEFT_LOSS_CROSS_ENTROPY && !check_classes(given, classes)) return false;
  all.data = given->data;
  if (all.type.dtype != given->type.dtype) {
    all.data = dataset->converted_targets = allocate(weft_type_bytes(&all.type), 1);
    if (!convert_elements("the targets", given, &all)) return false;
  }
  dataset->columns[dataset->column_count++] = (column_t){WEFT_TARGET, all, true, NULL};
  return true;
}

// Batches

void shuffle_dataset(dataset_t *dataset, uint64_t seed, int64_t epoch) {
  if (!dataset->order) dataset->order = allocate(dataset->rows, sizeof *dataset->order);
  uint64_t key = stir(stir(0, seed), epoch);
  for (int64_t row = 0; row < dataset->rows; row++) {
    uint64_t place = stir(key, row) % (uint64_t)(row + 1);
    dataset->order[row] = dataset->order[place];
    dataset->order[place] = row;
  }
}

bool set_batch(dataset_t *dataset, int64_t first, int64_t count, int64_t batch_size, weft_session_t *session) {
  for (column_t *column = dataset->columns; column < dataset->columns + dataset->column_count; column++) {
    weft_tensor_t batch = column->all;
    if (column->has_rows) {
      size_t row_bytes = weft_type_bytes(&column->all.type) / (size_t)dataset->rows;
      if (!column->batch) column->batch = allocate((size_t)batch_size * row_bytes, 1);
      for (int64_t i = 0; row_bytes && i < count; i++) {
        const char *row = (const char *)column->all.data + dataset->order[(first + i) % dataset->rows] * row_bytes;
        memcpy((char *)column->batch + i * row_bytes, row, row_bytes);
      }
      batch.type.dims[0] = count;
      batch.data = column->batch;
    }
    if (!succeeded(weft_session_set_input(session, column->name, &batch))) return false;
  }
  return true;
}

void free_dataset(dataset_t *dataset) {
  for (size_t i = 0; i < dataset->column_count; i++) free(dataset->columns[i].batch);
  free(dataset->columns);
  free(dataset->order);
  free(dataset->converted_targets);
  free_held_tensor(&dataset->targets);
}
