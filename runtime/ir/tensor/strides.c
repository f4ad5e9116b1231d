// Layouts and the one strided iterator.
#include "runtime/ir/tensor/strides.h"

#include <stdlib.h>
#include <string.h>

weft_order_t weft_order_channels_last(int32_t rank) {
  weft_order_t order = WEFT_ROW_MAJOR;
  for (int32_t i = 1; i < rank; i++) order.axes[i] = (int8_t)(i + 1 < rank ? i + 1 : 1);
  return order;
}

weft_order_t weft_order_column_major(int32_t rank) {
  weft_order_t order = WEFT_ROW_MAJOR;
  order.axes[rank - 2]++;
  order.axes[rank - 1]--;
  return order;
}

weft_order_t weft_order_of(const weft_layout_t *layout) {
  // Sorts the axes that move, by stride, among their own positions.
  weft_order_t order = WEFT_ROW_MAJOR;
  for (int32_t i = 0; i < layout->type.rank; i++) {
    for (int32_t j = i + 1; j < layout->type.rank; j++) {
      int8_t outer = order.axes[i];
      int8_t inner = order.axes[j];
      bool both_move = layout->type.dims[outer] > 1 && layout->type.dims[inner] > 1 && layout->strides[outer];
      if (both_move && llabs(layout->strides[inner]) > llabs(layout->strides[outer])) {
        order.axes[i] = inner;
        order.axes[j] = outer;
      }
    }
  }
  return order;
}

weft_layout_t weft_layout_dense(const weft_type_t *type, weft_order_t order) {
  weft_layout_t layout = {.type = *type};
  int64_t stride = 1;
  for (int32_t i = type->rank - 1; i >= 0; i--) {
    layout.strides[order.axes[i]] = stride;
    stride *= WEFT_MAX(type->dims[order.axes[i]], 1);
  }
  return layout;
}

bool weft_layout_is_dense(const weft_layout_t *layout, weft_order_t order) {
  weft_layout_t dense = weft_layout_dense(&layout->type, order);
  for (int32_t i = 0; i < layout->type.rank; i++) {
    if (layout->type.dims[i] > 1 && layout->strides[i] != dense.strides[i]) return false;
  }
  return true;
}

weft_layout_t weft_layout_broadcast(const weft_layout_t *layout, const weft_type_t *shape) {
  weft_layout_t result = {.type = *shape, .offset = layout->offset};
  result.type.dtype = layout->type.dtype;
  for (int32_t i = 0; i < layout->type.rank; i++) {
    if (layout->type.dims[i] != 1) result.strides[i + shape->rank - layout->type.rank] = layout->strides[i];
  }
  return result;
}

uint32_t weft_layout_alignment(const weft_layout_t *layout) {
  int64_t distances = layout->offset;
  for (int32_t i = 0; i < layout->type.rank; i++) {
    if (layout->type.dims[i] > 1 && layout->strides[i] != 1) distances |= layout->strides[i];
  }
  return weft_distance_alignment(distances, layout->type.dtype);
}

void weft_loop_add_axis(weft_loop_t *loop, int64_t size, const int64_t *strides) {
  if (size == 1) return;
  bool continues = loop->rank > 0;
  for (int32_t i = 0; continues && i < loop->count; i++) {
    continues = loop->strides[loop->rank - 1][i] == size * strides[i];
  }
  if (!continues) loop->dims[loop->rank++] = 1;
  loop->dims[loop->rank - 1] *= size;
  memcpy(loop->strides[loop->rank - 1], strides, loop->count * sizeof *strides);
}

weft_loop_t weft_loop_over(const weft_layout_t *layouts, int32_t count) {
  weft_loop_t loop = {.count = count};
  weft_order_t order = weft_order_of(&layouts[0]);
  for (int32_t i = 0; i < layouts[0].type.rank; i++) {
    int64_t strides[WEFT_MAX_OPERANDS] = {0};
    for (int32_t operand = 0; operand < count; operand++) strides[operand] = layouts[operand].strides[order.axes[i]];
    weft_loop_add_axis(&loop, layouts[0].type.dims[order.axes[i]], strides);
  }
  return loop;
}

weft_loop_t weft_loop_across(const weft_layout_t *layouts, int32_t count, int32_t axis, int64_t *out_strides) {
  weft_layout_t starts[WEFT_MAX_OPERANDS] = {0};
  for (int32_t i = 0; i < count; i++) {
    starts[i] = layouts[i];
    starts[i].type.dims[axis] = 1;
    out_strides[i] = layouts[i].strides[axis];
  }
  return weft_loop_over(starts, count);
}

int64_t weft_loop_take_innermost(weft_loop_t *loop, int64_t *out_strides) {
  for (int32_t i = 0; i < loop->count; i++) out_strides[i] = loop->rank ? loop->strides[loop->rank - 1][i] : 1;
  return loop->rank ? loop->dims[--loop->rank] : 1;
}

int64_t weft_loop_size(const weft_loop_t *loop) {
  int64_t size = 1;
  for (int32_t axis = 0; axis < loop->rank; axis++) size *= loop->dims[axis];
  return size;
}

void weft_loop_locate(const weft_loop_t *loop, int64_t position, int64_t *out_offsets) {
  memset(out_offsets, 0, loop->count * sizeof *out_offsets);
  for (int32_t axis = loop->rank - 1; axis >= 0; axis--) {
    int64_t coordinate = position % loop->dims[axis];
    position /= loop->dims[axis];
    for (int32_t i = 0; i < loop->count; i++) out_offsets[i] += coordinate * loop->strides[axis][i];
  }
}

bool weft_loop_next(const weft_loop_t *loop, weft_run_t *run) {
  run->position += run->length;
  if (run->position >= weft_loop_size(loop)) return false;
  int32_t inner = WEFT_MAX(loop->rank - 1, 0);
  int64_t width = loop->rank ? loop->dims[inner] : 1;
  run->length = WEFT_MIN(width - run->position % width, WEFT_MAX_RUN);
  memcpy(run->strides, loop->strides[inner], loop->count * sizeof *run->strides);
  weft_loop_locate(loop, run->position, run->offsets);
  return true;
}
