// Where a tensor's elements lie, and loops over several tensors at once. Strides and offsets count elements.
#pragma once

#include "runtime/ir/tensor/type.h"

// A static type and the place of each element, relative to the start of its storage.
typedef struct weft_layout {
  weft_type_t type;
  int64_t offset;
  int64_t strides[WEFT_MAX_RANK];
} weft_layout_t;

// Axes from the outermost in memory to the innermost.
typedef struct weft_order {
  int8_t axes[WEFT_MAX_RANK];
} weft_order_t;

#define WEFT_ROW_MAJOR ((weft_order_t){{0, 1, 2, 3, 4, 5, 6, 7}})

// Axis 1 moved to the end.
weft_order_t weft_order_channels_last(int32_t rank);

// The last two axes swapped.
weft_order_t weft_order_column_major(int32_t rank);

// The order that a layout's strides follow.
weft_order_t weft_order_of(const weft_layout_t *layout);

weft_layout_t weft_layout_dense(const weft_type_t *type, weft_order_t order);

// It has no gaps and follows `order`, wherever it starts. Axes of size 1 may have any stride.
bool weft_layout_is_dense(const weft_layout_t *layout, weft_order_t order);

// The same elements seen with a shape that they broadcast to.
weft_layout_t weft_layout_broadcast(const weft_layout_t *layout, const weft_type_t *shape);

// The address of the first element, given that of the storage.
static inline void *weft_layout_start(const weft_layout_t *layout, void *storage) {
  return (char *)storage + layout->offset * (int64_t)weft_dtype_size(layout->type.dtype);
}

// The same elements with a stride of 0 along each axis of size 1, where it is otherwise arbitrary. Code that relies on
// alignment and forms addresses beyond an edge, even ones that it does not read, must take its strides from this.
static inline weft_layout_t weft_layout_steady(const weft_layout_t *layout) {
  return weft_layout_broadcast(layout, &layout->type);
}

// The largest power of two, up to 256 bytes, that divides a distance in elements.
static inline uint32_t weft_distance_alignment(int64_t elements, weft_dtype_t dtype) {
  return 1U << __builtin_ctzll((uint64_t)elements * weft_dtype_size(dtype) | 256);
}

// The alignment of each run of neighbouring elements: that of the offset, and of weft_layout_steady()'s strides but for
// a unit one. It says nothing of a step along that unit stride, which may be a batch's if the other axes have size 1.
uint32_t weft_layout_alignment(const weft_layout_t *layout);

enum { WEFT_MAX_OPERANDS = 16, WEFT_MAX_RUN = 256 };

// An index space, and how far each of `count` operands moves along each of its axes. Starts as {.count = ...}.
typedef struct weft_loop {
  int32_t count, rank;
  int64_t dims[WEFT_MAX_RANK];
  int64_t strides[WEFT_MAX_RANK][WEFT_MAX_OPERANDS];
} weft_loop_t;

// Adds an innermost axis. One of size 1 is dropped, and one that continues the last axis is merged with it.
void weft_loop_add_axis(weft_loop_t *loop, int64_t size, const int64_t *strides);

// A loop over layouts of one shape, in the memory order of the first. Their offsets are not included.
weft_loop_t weft_loop_over(const weft_layout_t *layouts, int32_t count);

// A loop over the lines along one axis, for layouts that agree in all others. Gives each one's stride along it.
weft_loop_t weft_loop_across(const weft_layout_t *layouts, int32_t count, int32_t axis, int64_t *out_strides);

// Removes the innermost axis, and gives its size and each operand's stride along it. With no axis, all of those are 1.
int64_t weft_loop_take_innermost(weft_loop_t *loop, int64_t *out_strides);

int64_t weft_loop_size(const weft_loop_t *loop);

// Each operand's offset at a row-major position in the loop.
void weft_loop_locate(const weft_loop_t *loop, int64_t position, int64_t *out_offsets);

// Up to WEFT_MAX_RUN positions along the innermost axis.
typedef struct weft_run {
  int64_t position, length;
  int64_t offsets[WEFT_MAX_OPERANDS], strides[WEFT_MAX_OPERANDS];
} weft_run_t;

// for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) visits every position in order.
bool weft_loop_next(const weft_loop_t *loop, weft_run_t *run);
