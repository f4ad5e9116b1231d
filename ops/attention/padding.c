// Checking a padding mask, and making it additive.
#include "ops/attention/padding.h"

#include <inttypes.h>

#include "ops/attention/heads.h"

weft_status_t weft_padding_check(const weft_ir_node_t *node, uint32_t input, int64_t batch, int64_t keys) {
  const weft_ir_value_t *mask = weft_input(node, input);
  if (!mask || !weft_type_is_static(&mask->type) || batch < 0 || keys < 0) return WEFT_OK;
  const int64_t *dims = mask->type.dims;
  int32_t rank = mask->type.rank;
  bool is_list = rank == 1 && (dims[0] == batch || dims[0] == 2 * batch || dims[0] == 3 * batch + 2);
  WEFT_EXPECT(is_list || rank == 2 || rank == 3 || (rank == 4 && dims[2] >= keys && dims[3] >= keys),
              "%s is not a mask for %" PRId64 " sequences of %" PRId64 " keys", WEFT_SHOW_INPUT(node, input), batch,
              keys);
  return WEFT_OK;
}

// A list has the end of each sequence's keys. Their starts follow in one of 2B; what follows in one of 3B + 2 says
// nothing more.
static weft_ir_value_t *keys_within(weft_graph_t *graph, weft_ir_value_t *list, int64_t batch, int64_t keys) {
  weft_ir_value_t *visible = weft_keys_before(graph, weft_build_slice(graph, list, 0, 0, batch), keys);
  if (list->type.dims[0] != 2 * batch) return visible;
  weft_ir_value_t *early = weft_keys_before(graph, weft_build_slice(graph, list, 0, batch, 2 * batch), keys);
  return WEFT_BUILD(graph, and, visible, WEFT_BUILD(graph, not, early));
}

static weft_ir_value_t *visible_keys(weft_graph_t *graph, const weft_type_t *result, weft_ir_value_t *mask,
                                     int64_t keys) {
  const int64_t *dims = mask->type.dims;
  int32_t rank = mask->type.rank;
  if (rank == 1) return keys_within(graph, mask, result->dims[0], keys);
  if (rank == 4) {
    mask = weft_build_slice(graph, weft_build_slice(graph, mask, 2, keys - result->dims[1], keys), 3, 0, keys);
  } else {
    mask = weft_build_reshape(graph, mask,
                              &WEFT_TYPE(mask->type.dtype, dims[0], 1, rank == 3 ? dims[1] : 1, dims[rank - 1]));
  }
  return weft_build_with_number(graph, &weft_op_greater, mask, 0);
}

weft_ir_value_t *weft_padding_mask(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *mask,
                                   weft_ir_value_t *bias, int64_t keys) {
  if (!mask) return bias;
  weft_ir_value_t *visible = visible_keys(graph, weft_output_type(node), mask, keys);
  weft_dtype_t dtype = weft_output_type(node)->dtype;
  double filter = weft_attribute_float(node->attributes, "mask_filter_value", -10000);
  // A finite mask stays finite.
  if (weft_dtype_is_half(dtype)) filter = WEFT_MAX(filter, dtype == WEFT_F16 ? -65504 : -0x1p100);
  mask = WEFT_BUILD(graph, where, visible, weft_build_scalar(graph, dtype, 0), weft_build_scalar(graph, dtype, filter));
  return bias ? WEFT_BUILD(graph, add, bias, mask) : mask;
}
