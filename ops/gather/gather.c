// The gather ops' shape rules and their one reference.
#include "ops/gather/gather.h"

#include <inttypes.h>

// The output's axes are the data's before `first`, the indices' from `batch` up to `index_end`, then the data's from
// `rest` on. The first `batch` axes are common to both, and `depth` axes from `first` on are indexed.
typedef struct pattern {
  int32_t first, depth, batch, index_end, rest;
  bool follows_indices;  // Along every axis but the indexed one, the data moves with the indices.
} pattern_t;

typedef struct row {
  weft_status_t (*pattern)(const weft_ir_node_t *node, pattern_t *out_pattern);
} row_t;

static weft_status_t take_pattern(const weft_ir_node_t *node, pattern_t *out_pattern) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  *out_pattern = (pattern_t){.first = axis, .depth = 1, .index_end = node->inputs[1]->type.rank, .rest = axis + 1};
  return WEFT_OK;
}

static weft_status_t elements_pattern(const weft_ir_node_t *node, pattern_t *out_pattern) {
  const weft_type_t *data = &node->inputs[0]->type;
  const weft_type_t *indices = &node->inputs[1]->type;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  bool fits = indices->rank == data->rank;
  for (int32_t i = 0; fits && i < data->rank; i++)
    fits = i == axis || data->dims[i] < 0 || indices->dims[i] <= data->dims[i];
  WEFT_EXPECT(fits, "the indices %s do not fit the data %s", WEFT_SHOW_INPUT(node, 1), WEFT_SHOW_INPUT(node, 0));
  *out_pattern = (pattern_t){axis, 1, axis, indices->rank, data->rank, true};
  return WEFT_OK;
}

static weft_status_t tuples_pattern(const weft_ir_node_t *node, pattern_t *out_pattern) {
  const weft_type_t *data = &node->inputs[0]->type;
  const weft_type_t *indices = &node->inputs[1]->type;
  int64_t batch = weft_attribute_int(node->attributes, "batch_dims", 0);
  bool fits =
      batch >= 0 && batch < indices->rank && batch < data->rank && weft_dim_from_end(indices, 1) <= data->rank - batch;
  for (int32_t i = 0; fits && i < batch; i++) fits = weft_dims_agree(data->dims[i], indices->dims[i]);
  WEFT_EXPECT(fits, "the indices %s do not fit the data %s with %" PRId64 " batch axes", WEFT_SHOW_INPUT(node, 1),
              WEFT_SHOW_INPUT(node, 0), batch);
  int32_t first = (int32_t)batch;
  int32_t depth = (int32_t)WEFT_MAX(weft_dim_from_end(indices, 1), WEFT_DIM_UNKNOWN);
  *out_pattern = (pattern_t){first, depth, first, indices->rank - 1, first + depth, false};
  return WEFT_OK;
}

static weft_status_t gather_infer(const weft_ir_node_t *node) {
  const weft_type_t *data = &node->inputs[0]->type;
  const weft_type_t *indices = &node->inputs[1]->type;
  WEFT_EXPECT(weft_dtype_class(indices->dtype) == WEFT_CLASS_SIGNED, "the indices are %s, not signed integers",
              WEFT_SHOW_INPUT(node, 1));
  pattern_t pattern = {0};
  WEFT_TRY(((const row_t *)node->op->row)->pattern(node, &pattern));
  if (pattern.depth < 0) return WEFT_OK;
  weft_type_t type = {.dtype = data->dtype};
  int32_t rank = pattern.first + pattern.index_end - pattern.batch + data->rank - pattern.rest;
  WEFT_REQUIRE(rank <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "rank %d is over %d", rank, WEFT_MAX_RANK);
  for (int32_t i = pattern.batch; i < pattern.first; i++) type.dims[type.rank++] = data->dims[i];
  for (int32_t i = 0; i < pattern.index_end; i++) type.dims[type.rank++] = indices->dims[i];
  for (int32_t i = pattern.rest; i < data->rank; i++) type.dims[type.rank++] = data->dims[i];
  *weft_output_type(node) = type;
  return WEFT_OK;
}

weft_gather_t weft_gather_describe(const weft_ir_node_t *node, const weft_layout_t *data, const weft_layout_t *indices,
                                   const weft_layout_t *output) {
  pattern_t pattern = {0};
  ((const row_t *)node->op->row)->pattern(node, &pattern);
  weft_layout_t layouts[] = {*output, {.type = output->type}, {.type = output->type}};
  int64_t *data_strides = layouts[WEFT_GATHER_DATA].strides;
  int32_t axis = pattern.first - pattern.batch;
  for (int32_t i = 0; i < pattern.first; i++) data_strides[i] = data->strides[i];
  for (int32_t i = 0; i < pattern.index_end; i++, axis++) {
    layouts[WEFT_GATHER_INDICES].strides[axis] = indices->strides[i];
    if (pattern.follows_indices && i != pattern.first) data_strides[axis] = data->strides[i];
  }
  for (int32_t i = pattern.rest; i < data->type.rank; i++) data_strides[axis++] = data->strides[i];

  weft_gather_t gather = {.loop = weft_loop_over(layouts, 3), .depth = pattern.depth};
  if (pattern.index_end < indices->type.rank) gather.index_stride = indices->strides[pattern.index_end];
  for (int32_t i = 0; i < pattern.depth; i++) {
    gather.sizes[i] = data->type.dims[pattern.first + i];
    gather.strides[i] = data->strides[pattern.first + i];
  }
  return gather;
}

static weft_status_t follow_indices(const weft_gather_t *gather, const weft_array_t *indices, int64_t at,
                                    int64_t *offset) {
  for (int32_t level = 0; level < gather->depth; level++) {
    int64_t index = weft_array_at(indices, at + level * gather->index_stride).integer;
    int64_t size = gather->sizes[level];
    WEFT_REQUIRE(index >= -size && index < size, WEFT_ERROR_FAULT,
                 "index %" PRId64 " is out of range for an axis of size %" PRId64, index, size);
    *offset += (index < 0 ? index + size : index) * gather->strides[level];
  }
  return WEFT_OK;
}

static weft_status_t gather_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  weft_gather_t gather = weft_gather_describe(node, &inputs[0].layout, &inputs[1].layout, &outputs->layout);
  for (weft_run_t run = {0}; weft_loop_next(&gather.loop, &run);) {
    weft_number_t numbers[WEFT_MAX_RUN];
    for (int64_t i = 0; i < run.length; i++) {
      int64_t offset = run.offsets[WEFT_GATHER_DATA] + i * run.strides[WEFT_GATHER_DATA];
      int64_t at = run.offsets[WEFT_GATHER_INDICES] + i * run.strides[WEFT_GATHER_INDICES];
      WEFT_TRY(follow_indices(&gather, &inputs[1], at, &offset));
      numbers[i] = weft_array_at(&inputs[0], offset);
    }
    weft_array_store(outputs, run.offsets[WEFT_GATHER_OUTPUT], run.strides[WEFT_GATHER_OUTPUT], run.length, numbers);
  }
  return WEFT_OK;
}

#define GATHER(op, declaration, pattern) \
  const weft_op_def_t weft_op_##op = {   \
      .name = #op,                       \
      .traits = WEFT_OP_MOVES,           \
      .required_inputs = 2,              \
      .attributes = (declaration),       \
      .infer = gather_infer,             \
      .reference = gather_reference,     \
      .gradient = weft_gather_gradient,  \
      .row = &(const row_t){pattern},    \
  };

GATHER(gather, "axis:int", take_pattern)
GATHER(gather_elements, "axis:int", elements_pattern)
GATHER(gather_nd, "batch_dims:int", tuples_pattern)
