// The shape rule and reference of arg_max and arg_min. As in NumPy, a NaN is both the largest and the smallest.
#include <math.h>

#include "ops/reduce/reduce.h"

static weft_status_t extreme_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  WEFT_EXPECT(node->inputs[0]->type.dims[axis] != 0, "axis %d of %s is empty", axis, WEFT_SHOW_INPUT(node, 0));
  return weft_reduce_type(node, WEFT_I64, weft_output_type(node));
}

static bool beats(const weft_ir_node_t *node, weft_number_t a, weft_number_t b) {
  weft_dtype_t dtype = node->inputs[0]->type.dtype;
  bool is_largest = weft_extreme_is_largest(node);
  if (weft_dtype_is_float(dtype)) return !isnan(b.real) && !(is_largest ? a.real <= b.real : a.real >= b.real);
  if (weft_dtype_class(dtype) == WEFT_CLASS_SIGNED) return is_largest ? a.integer > b.integer : a.integer < b.integer;
  return is_largest ? a.natural > b.natural : a.natural < b.natural;
}

static weft_status_t extreme_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  bool takes_last = weft_extreme_takes_last(node);
  weft_loop_t kept;
  weft_loop_t folded;
  weft_reduce_loops(node, &inputs->layout, &outputs->layout, &kept, &folded);
  for (int64_t row = 0; row < weft_loop_size(&kept); row++) {
    int64_t offsets[2];
    weft_loop_locate(&kept, row, offsets);
    weft_number_t best = weft_array_at(inputs, offsets[0]);
    weft_number_t position = {.integer = 0};
    for (weft_run_t run = {0}; weft_loop_next(&folded, &run);) {
      weft_number_t numbers[WEFT_MAX_RUN];
      weft_array_load(inputs, offsets[0] + run.offsets[0], run.strides[0], run.length, numbers);
      for (int64_t i = 0; i < run.length; i++) {
        if (takes_last ? beats(node, best, numbers[i]) : !beats(node, numbers[i], best)) continue;
        best = numbers[i];
        position.integer = run.position + i;
      }
    }
    weft_array_store(outputs, offsets[1], 0, 1, &position);
  }
  return WEFT_OK;
}

#define EXTREME(op, combine, start)                                             \
  const weft_op_def_t weft_op_##op = {                                          \
      .name = #op,                                                              \
      .traits = WEFT_OP_FOLLOWS,                                                \
      .required_inputs = 1,                                                     \
      .attributes = "axis:int keepdims:int select_last_index:int",              \
      .infer = extreme_infer,                                                   \
      .reference = extreme_reference,                                           \
      .gradient = weft_gradient_is_zero,                                        \
      .row = &(const weft_reduction_t){combine, start, .gives_position = true}, \
  };

EXTREME(arg_max, &weft_op_max, -INFINITY)
EXTREME(arg_min, &weft_op_min, INFINITY)
