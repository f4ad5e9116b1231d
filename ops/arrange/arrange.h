// Views of a value of static type that the rearranging ops are spelt with.
#pragma once

#include "runtime/ir/build/build.h"

// Reverses one axis.
weft_ir_value_t *weft_build_flip(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis);

// `times` copies of `x`, end to end along one axis.
weft_ir_value_t *weft_build_repeat(weft_graph_t *graph, weft_ir_value_t *x, int32_t axis, int64_t times);

// `count` 64-bit integers from `first` up, followed by `trailing` axes of size 1.
weft_ir_value_t *weft_build_positions(weft_graph_t *graph, int64_t first, int64_t count, int32_t trailing);
