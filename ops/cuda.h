// What each family of ops gives to the CUDA back end's table.
#pragma once

#include "runtime/backend/target.h"

// For a GPU of sm_90, until a device says what it is.
extern const weft_target_t weft_cuda_target;

extern const weft_lowering_t weft_attention_by_tiles, weft_attention_with_cudnn, weft_attention_by_query,
    weft_rotate_generated, weft_concat_generated, weft_conv_with_cudnn, weft_conv_depthwise, weft_conv_tiled,
    weft_conv_with_cudnn_then_epilogue, weft_conv_generated, weft_custom_captured, weft_elementwise_generated,
    weft_relu_with_cudnn, weft_gather_generated, weft_norm_generated, weft_pool_with_cudnn, weft_pool_generated,
    weft_product_matvec, weft_product_with_cublaslt, weft_product_tiled, weft_product_with_cublaslt_then_epilogue,
    weft_product_generated, weft_reduce_generated, weft_resample_generated, weft_scan_generated, weft_scatter_generated,
    weft_softmax_by_stretches, weft_softmax_with_cudnn, weft_softmax_generated, weft_merge_generated;

extern const weft_lowering_t weft_suppress_generated;
extern const weft_lowering_t weft_roi_align_generated, weft_bit_cast_generated;

extern const weft_lowering_t weft_bundle_generated, weft_conv_transpose_with_cudnn, weft_conv_transpose_generated,
    weft_conv_weight_gradient_with_cudnn, weft_conv_weight_gradient_generated;

extern const weft_lowering_t weft_block_product_matvec, weft_gather_blocks_generated;
bool weft_block_product_cuda_decomposes(const weft_ir_node_t *node);
bool weft_blocks_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);
extern const weft_lowering_t weft_recurrence_generated;

bool weft_conv_backward_cuda_decomposes(const weft_ir_node_t *node);
bool weft_conv_transpose_cuda_decomposes(const weft_ir_node_t *node);
bool weft_attention_cuda_decomposes(const weft_ir_node_t *node);
bool weft_attention_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);
bool weft_concat_cuda_decomposes(const weft_ir_node_t *node);
weft_order_t weft_product_cuda_order(const weft_ir_node_t *node, uint32_t operand);
bool weft_product_cuda_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);
