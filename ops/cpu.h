// The CPU back end's lowerings and rules, each of which is defined with its op, once for every instruction set.
#pragma once

#include "runtime/cpu/vector.h"

#define WEFT_DECLARE_LOWERING(name) extern const weft_lowering_t name WEFT_SIMD(name)
#define WEFT_DECLARE_ACCEPTS(name) \
  bool name(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) WEFT_SIMD(name)
#define WEFT_DECLARE_TEST(name) bool name(const weft_ir_node_t *node) WEFT_SIMD(name)
#define WEFT_DECLARE_PACK(name)                                                                                \
  weft_ir_value_t *name(weft_graph_t *graph, const weft_ir_node_t *node, const weft_engine_options_t *options) \
      WEFT_SIMD(name)

WEFT_DECLARE_LOWERING(weft_attention_by_heads);
WEFT_DECLARE_LOWERING(weft_block_product_by_columns);
WEFT_DECLARE_LOWERING(weft_bit_cast_by_rows);
WEFT_DECLARE_LOWERING(weft_concat_by_blocks);
WEFT_DECLARE_LOWERING(weft_conv_by_channels);
WEFT_DECLARE_LOWERING(weft_conv_by_onednn);
WEFT_DECLARE_LOWERING(weft_conv_by_panels);
WEFT_DECLARE_LOWERING(weft_conv_by_winograd);
WEFT_DECLARE_LOWERING(weft_elementwise_by_blocks);
WEFT_DECLARE_LOWERING(weft_extreme_by_strips);
WEFT_DECLARE_LOWERING(weft_gather_blocks_by_rows);
WEFT_DECLARE_LOWERING(weft_gather_by_rows);
WEFT_DECLARE_LOWERING(weft_merge_by_keys);
WEFT_DECLARE_LOWERING(weft_norm_by_rows);
WEFT_DECLARE_LOWERING(weft_pack_by_onednn);
WEFT_DECLARE_LOWERING(weft_pack_by_panels);
WEFT_DECLARE_LOWERING(weft_pack_by_winograd);
WEFT_DECLARE_LOWERING(weft_pool_by_lines);
WEFT_DECLARE_LOWERING(weft_positions_by_stretches);
WEFT_DECLARE_LOWERING(weft_product_by_panels);
WEFT_DECLARE_LOWERING(weft_recurrence_by_chains);
WEFT_DECLARE_LOWERING(weft_reduce_by_strips);
WEFT_DECLARE_LOWERING(weft_resample_by_rows);
WEFT_DECLARE_LOWERING(weft_roi_align_by_channels);
WEFT_DECLARE_LOWERING(weft_rotate_by_runs);
WEFT_DECLARE_LOWERING(weft_scan_by_lines);
WEFT_DECLARE_LOWERING(weft_scatter_by_rows);
WEFT_DECLARE_LOWERING(weft_softmax_by_rows);
WEFT_DECLARE_LOWERING(weft_suppress_by_lines);

WEFT_DECLARE_ACCEPTS(weft_attention_cpu_accepts);
WEFT_DECLARE_ACCEPTS(weft_conv_cpu_accepts);
WEFT_DECLARE_ACCEPTS(weft_product_cpu_accepts);
WEFT_DECLARE_ACCEPTS(weft_softmax_cpu_accepts);

WEFT_DECLARE_TEST(weft_attention_cpu_decomposes);
WEFT_DECLARE_TEST(weft_block_product_cpu_decomposes);
WEFT_DECLARE_TEST(weft_conv_is_depthwise);
WEFT_DECLARE_TEST(weft_rotate_cpu_decomposes);

WEFT_DECLARE_PACK(weft_conv_cpu_pack);
WEFT_DECLARE_PACK(weft_product_cpu_pack);

void weft_panels_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                         const weft_array_t *input) WEFT_SIMD(weft_panels_restore);

weft_order_t weft_conv_cpu_order(const weft_ir_node_t *node, uint32_t operand) WEFT_SIMD(weft_conv_cpu_order);

// NULL for a convolution that Winograd's method does not suit.
weft_ir_value_t *weft_conv_winograd_pack(weft_graph_t *graph, const weft_ir_node_t *node)
    WEFT_SIMD(weft_conv_winograd_pack);

// For a convolution or a product. NULL if oneDNN is absent or does not take it.
weft_ir_value_t *weft_onednn_pack(weft_graph_t *graph, const weft_ir_node_t *node) WEFT_SIMD(weft_onednn_pack);

// A fit: input 1 is packed in panels.
weft_fit_t weft_fit_panels(const weft_ir_node_t *node, const weft_target_t *target) WEFT_SIMD(weft_fit_panels);
