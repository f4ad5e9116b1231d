// How the CPU back end runs each op.
#include "ops/attention/attention.h"
#include "ops/blocks/blocks.h"
#include "ops/concat/concat.h"
#include "ops/cpu.h"
#include "ops/integer/lowerings_simd.h"
#include "ops/norm/norm.h"
#include "ops/product/pack.h"
#include "ops/quantize/lowerings_simd.h"
#include "ops/window/taps_cpu.h"

// For what no kernel takes: rare ops, effects, and most work on integers and doubles.
static const weft_lowering_t reference = {.library = "reference", .kind = WEFT_LOWERING_NATIVE};

static bool always(const weft_ir_node_t *node) {
  (void)node;
  return true;
}

static void restore_copy(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                         const weft_array_t *input) {
  (void)node, (void)index;
  weft_array_copy(output, input);
}

static void restore_part(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                         const weft_array_t *input) {
  weft_array_t part = *output;
  int64_t position = 0;
  for (uint32_t i = 0; i <= index; i++)
    part.layout = weft_concat_part(node, &output->layout, &node->inputs[i]->type, &position);
  weft_array_copy(&part, input);
}

#define ON_FLOATS(...) .lowerings = {__VA_ARGS__, &reference}, .widens = true
#define POOL ON_FLOATS(&weft_pool_by_lines), .layout = {weft_window_order, weft_sliding_accepts}
#define WHOLE .lowerings = {&reference}, .layout = WEFT_WHOLE_OPERANDS

extern const weft_support_t weft_cpu_supports[] WEFT_SIMD(weft_cpu_supports);

const weft_support_t weft_cpu_supports[] = {
    {&weft_op_copy, .lowerings = {&weft_elementwise_by_blocks}, .restore = restore_copy},
    {.traits = WEFT_OP_ELEMENTWISE, .lowerings = {&weft_elementwise_by_blocks}},
    {&weft_op_chain, .lowerings = {&weft_elementwise_by_blocks}},
    {&weft_op_product, ON_FLOATS(&weft_conv_by_onednn, &weft_product_by_panels),
     .layout = {weft_order_row_major, weft_product_cpu_accepts}, .pack = weft_product_cpu_pack},
    {&weft_op_conv,
     ON_FLOATS(&weft_conv_by_onednn, &weft_conv_by_channels, &weft_conv_by_winograd, &weft_conv_by_panels),
     .layout = {weft_conv_cpu_order, weft_conv_cpu_accepts}, .pack = weft_conv_cpu_pack},
    {.traits = WEFT_OP_KEPT_BY_SOME, .lowerings = {&reference}, .decomposes = always},
    {&weft_op_pack_panels, .lowerings = {&weft_pack_by_panels}, .restore = weft_panels_restore},
    {&weft_op_pack_onednn, .lowerings = {&weft_pack_by_onednn}},
    {&weft_op_pack_winograd, .lowerings = {&weft_pack_by_winograd}, .layout = {.order = weft_order_row_major}},
    {&weft_op_attention, ON_FLOATS(&weft_attention_by_heads),
     .layout = {weft_attention_order, weft_attention_cpu_accepts}, .decomposes = weft_attention_cpu_decomposes},
    {&weft_op_block_product, ON_FLOATS(&weft_block_product_by_columns), .layout = {.order = weft_order_row_major},
     .decomposes = weft_block_product_cpu_decomposes},
    {&weft_op_gather_blocks, ON_FLOATS(&weft_gather_blocks_by_rows), .layout = {.order = weft_order_row_major}},
    {&weft_op_interleave, .lowerings = {&reference}, .layout = {.order = weft_order_row_major},
     .restore = weft_interleave_restore},
    {&weft_op_pack_codes, .lowerings = {&reference}, .restore = weft_pack_codes_restore},
    {&weft_op_integer_product, .lowerings = {&weft_integer_product_by_quads},
     .layout = {weft_order_row_major, weft_integer_product_cpu_accepts}, .pack = weft_integer_product_cpu_pack},
    {&weft_op_pack_quads, .lowerings = {&weft_pack_by_quads}, .restore = weft_quads_restore},
    {&weft_op_patches, .lowerings = {&weft_patches_by_lines}, .layout = {.order = weft_patches_order}},
    {&weft_op_decode, .lowerings = {&weft_decode_by_runs, &reference}, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_encode, .lowerings = {&weft_encode_by_parts, &reference}, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_dynamic_quantize, .lowerings = {&weft_dynamic_quantize_by_parts}, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_rotate, ON_FLOATS(&weft_rotate_by_runs), .decomposes = weft_rotate_cpu_decomposes},
    {&weft_op_norm, ON_FLOATS(&weft_norm_by_rows), .decomposes = weft_norm_cpu_decomposes},
    {&weft_op_softmax, ON_FLOATS(&weft_softmax_by_rows), .layout = {weft_order_row_major, weft_softmax_cpu_accepts}},
    {&weft_op_log_softmax, .lowerings = {&reference}, .decomposes = always},
    {&weft_op_concat, .lowerings = {&weft_concat_by_blocks}, .restore = restore_part},
    {&weft_op_max_pool, POOL},
    {&weft_op_average_pool, POOL},
    {&weft_op_max_pool_indices, POOL},
    {&weft_op_gather, .lowerings = {&weft_gather_by_rows}},
    {&weft_op_gather_elements, .lowerings = {&weft_gather_by_rows}},
    {&weft_op_gather_nd, .lowerings = {&weft_gather_by_rows}},
    {&weft_op_reduce_sum, ON_FLOATS(&weft_reduce_by_strips)},
    {&weft_op_reduce_mean, ON_FLOATS(&weft_reduce_by_strips)},
    {&weft_op_reduce_prod, ON_FLOATS(&weft_reduce_by_strips)},
    {&weft_op_reduce_max, ON_FLOATS(&weft_reduce_by_strips)},
    {&weft_op_reduce_min, ON_FLOATS(&weft_reduce_by_strips)},
    {&weft_op_arg_max, ON_FLOATS(&weft_extreme_by_strips)},
    {&weft_op_arg_min, ON_FLOATS(&weft_extreme_by_strips)},
    {&weft_op_recurrence, ON_FLOATS(&weft_recurrence_by_chains), .layout = {.order = weft_order_row_major}},
    {&weft_op_resample, ON_FLOATS(&weft_resample_by_rows)},
    {&weft_op_roi_align, ON_FLOATS(&weft_roi_align_by_channels), .layout = {.order = weft_window_order}},
    {&weft_op_bit_cast, .lowerings = {&weft_bit_cast_by_rows}},
    {&weft_op_cumulative_sum, ON_FLOATS(&weft_scan_by_lines)},
    {&weft_op_cumulative_product, ON_FLOATS(&weft_scan_by_lines)},
    {&weft_op_scatter, .lowerings = {&weft_scatter_by_rows, &reference}},
    {&weft_op_merge, .lowerings = {&weft_merge_by_keys, &reference}},
    {&weft_op_true_positions, .lowerings = {&weft_positions_by_stretches}, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_suppress, .lowerings = {&weft_suppress_by_lines}, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_probe, WHOLE},
    {.traits = WEFT_OP_STRUCTURED | WEFT_OP_CUSTOM, WHOLE},
    {.lowerings = {&reference}},
};
