// Heads and positions.
#include "ops/attention/heads.h"

#include <inttypes.h>

weft_status_t weft_heads_type(const weft_ir_node_t *node, uint32_t input, int64_t heads, weft_type_t *out_type) {
  const weft_type_t *type = &node->inputs[input]->type;
  WEFT_TRY(weft_expect_float(node, input));
  WEFT_EXPECT(type->rank == 3 || type->rank == 4, "%s is neither [B,S,H*D] nor [B,H,S,D]",
              WEFT_SHOW_INPUT(node, input));
  *out_type = *type;
  if (type->rank == 4) return WEFT_OK;
  int64_t width = type->dims[2];
  WEFT_EXPECT(heads > 0 && heads <= WEFT_MAX_COUNT && (width < 0 || width % heads == 0),
              "%s does not divide into %" PRId64 " heads", WEFT_SHOW_INPUT(node, input), heads);
  *out_type = WEFT_TYPE(type->dtype, type->dims[0], heads, type->dims[1], width < 0 ? WEFT_DIM_UNKNOWN : width / heads);
  return WEFT_OK;
}

weft_ir_value_t *weft_heads_split(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *type) {
  if (x->type.rank != 3) return x;
  weft_type_t tokens = WEFT_TYPE(type->dtype, type->dims[0], type->dims[2], type->dims[1], type->dims[3]);
  return weft_build_swap_axes(graph, weft_build_reshape(graph, x, &tokens), 1, 2);
}

weft_ir_value_t *weft_heads_merge(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *form) {
  return form->rank == 3 ? weft_build_reshape(graph, weft_build_swap_axes(graph, x, 1, 2), form) : x;
}

weft_ir_value_t *weft_positions(weft_graph_t *graph, int64_t start, int64_t count) {
  return WEFT_BUILD(graph, range, weft_build_scalar(graph, WEFT_I64, (double)start),
                    weft_build_scalar(graph, WEFT_I64, (double)(start + count)), weft_build_scalar(graph, WEFT_I64, 1));
}

weft_ir_value_t *weft_by_sequence(weft_graph_t *graph, weft_ir_value_t *list) {
  return weft_build_reshape(graph, weft_build_cast(graph, list, WEFT_I64),
                            &WEFT_TYPE(WEFT_I64, weft_type_count(&list->type), 1, 1, 1));
}

weft_ir_value_t *weft_keys_before(weft_graph_t *graph, weft_ir_value_t *bounds, int64_t keys) {
  return WEFT_BUILD(graph, less, weft_positions(graph, 0, keys), weft_by_sequence(graph, bounds));
}
