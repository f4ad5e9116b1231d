// Ops that pick as many elements as the data says. Each gives a result padded to the most that there can be, and as its
// last output the count, an i64[1]. A slice by that count gives the exact result, at the price of a cut.
#pragma once

#include "ops/arrange/arrange.h"

// The operands of `suppress`, all row-major. Each line has its boxes from the best to the worst.
enum {
  WEFT_SUPPRESS_CORNERS,   // f32[lines, 4, boxes]: two lower bounds, then two upper ones.
  WEFT_SUPPRESS_ELIGIBLE,  // bool[lines, boxes]
  WEFT_SUPPRESS_OVERLAP,   // The intersection over union above which the worse box goes.
  WEFT_SUPPRESS_MOST,      // How many a line may keep.
  WEFT_SUPPRESS_INPUTS
};

typedef struct weft_box {
  float low[2], high[2];
} weft_box_t;

// In float32 on every device, as a limit may be met exactly. Being volatile, no product is fused into a sum.
static inline bool weft_boxes_overlap(weft_box_t a, weft_box_t b, float limit) {
  float height = WEFT_MIN(a.high[0], b.high[0]) - WEFT_MAX(a.low[0], b.low[0]);
  float width = WEFT_MIN(a.high[1], b.high[1]) - WEFT_MAX(a.low[1], b.low[1]);
  if (height <= 0 || width <= 0) return false;
  volatile float areas[] = {(a.high[0] - a.low[0]) * (a.high[1] - a.low[1]),
                            (b.high[0] - b.low[0]) * (b.high[1] - b.low[1]), height * width};
  return areas[2] / (areas[0] + areas[1] - areas[2]) > limit;
}

// Adds `true_positions`, and gives the positions.
weft_ir_value_t *weft_build_true_positions(weft_graph_t *graph, weft_ir_value_t *mask, weft_ir_value_t **out_count);

// Adds a stable `sort`, and gives its indices.
weft_ir_value_t *weft_build_sorting_order(weft_graph_t *graph, weft_ir_value_t *x, int32_t axis, bool descends);

static inline weft_ir_value_t *weft_build_flat(weft_graph_t *graph, weft_ir_value_t *x) {
  return weft_build_reshape(graph, x, &WEFT_TYPE(x->type.dtype, weft_type_count(&x->type)));
}

// The shape rule of the count, if the node has it as output `index`.
static inline void weft_set_count_type(const weft_ir_node_t *node, uint32_t index) {
  if (index < node->output_count) node->outputs[index]->type = WEFT_TYPE(WEFT_I64, 1);
}

// The number of elements, which may be unknown.
static inline int64_t weft_count_as_dim(const weft_type_t *type) {
  return WEFT_MAX(weft_type_count(type), WEFT_DIM_UNKNOWN);
}
