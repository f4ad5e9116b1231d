// How the CUDA back end runs each op.
#include "ops/cuda.h"

#include "capture/emit/native.h"
#include "ops/attention/attention.h"
#include "ops/integer/lowerings_cuda.h"
#include "ops/quantize/lowerings_cuda.h"
#include "ops/sequence/sequence.h"
#include "ops/window/window.h"

static bool always(const weft_ir_node_t *node) {
  (void)node;
  return true;
}

#define WINDOW_LAYOUT .layout = {weft_window_order, weft_window_accepts}
#define WHOLE_LAYOUT .layout = WEFT_WHOLE_OPERANDS

static const weft_support_t supports[] = {
    {&weft_op_relu, .lowerings = {&weft_relu_with_cudnn, &weft_elementwise_generated}},
    {.traits = WEFT_OP_ELEMENTWISE, .lowerings = {&weft_elementwise_generated}},
    {&weft_op_chain, .lowerings = {&weft_elementwise_generated}},
    {&weft_op_bundle, .lowerings = {&weft_bundle_generated}},
    {&weft_op_product,
     .lowerings = {&weft_product_matvec, &weft_product_with_cublaslt, &weft_product_tiled,
                   &weft_product_with_cublaslt_then_epilogue, &weft_product_generated},
     .layout = {weft_product_cuda_order, weft_product_cuda_accepts}},
    {&weft_op_conv,
     .lowerings = {&weft_conv_depthwise, &weft_conv_with_cudnn, &weft_conv_tiled, &weft_conv_with_cudnn_then_epilogue,
                   &weft_conv_generated},
     WINDOW_LAYOUT},
    {&weft_op_conv_transpose, .lowerings = {&weft_conv_transpose_with_cudnn, &weft_conv_transpose_generated},
     .layout = {.order = weft_window_order}, .decomposes = weft_conv_transpose_cuda_decomposes},
    {&weft_op_conv_weight_gradient,
     .lowerings = {&weft_conv_weight_gradient_with_cudnn, &weft_conv_weight_gradient_generated},
     .layout = {.order = weft_window_order}, .decomposes = weft_conv_backward_cuda_decomposes},
    {&weft_op_attention, .lowerings = {&weft_attention_by_tiles, &weft_attention_with_cudnn, &weft_attention_by_query},
     .layout = {weft_attention_order, weft_attention_cuda_accepts}, .decomposes = weft_attention_cuda_decomposes},
    {&weft_op_block_product, .lowerings = {&weft_block_product_matvec},
     .layout = {weft_order_row_major, weft_blocks_cuda_accepts}, .decomposes = weft_block_product_cuda_decomposes},
    {&weft_op_gather_blocks, .lowerings = {&weft_gather_blocks_generated},
     .layout = {weft_order_row_major, weft_blocks_cuda_accepts}},
    {&weft_op_integer_product, .lowerings = {&weft_integer_product_with_cublaslt, &weft_integer_product_generated},
     .layout = {.order = weft_integer_product_order}},
    {&weft_op_patches, .lowerings = {&weft_patches_generated}, .layout = {.order = weft_patches_order}},
    {&weft_op_decode, .lowerings = {&weft_decode_generated}, WHOLE_LAYOUT},
    {&weft_op_encode, .lowerings = {&weft_encode_generated}, WHOLE_LAYOUT},
    {&weft_op_dynamic_quantize, .lowerings = {&weft_dynamic_quantize_generated}, WHOLE_LAYOUT},
    {&weft_op_rotate, .lowerings = {&weft_rotate_generated}},
    {&weft_op_norm, .lowerings = {&weft_norm_generated}},
    {&weft_op_softmax, .lowerings = {&weft_softmax_by_stretches, &weft_softmax_with_cudnn, &weft_softmax_generated},
     .layout = {.order = weft_order_row_major}},
    {&weft_op_log_softmax, .lowerings = {&weft_softmax_by_stretches, &weft_softmax_generated}},
    {&weft_op_concat, .lowerings = {&weft_concat_generated}, .decomposes = weft_concat_cuda_decomposes},
    {&weft_op_max_pool, .lowerings = {&weft_pool_generated}, WINDOW_LAYOUT},
    {&weft_op_average_pool, .lowerings = {&weft_pool_with_cudnn, &weft_pool_generated}, WINDOW_LAYOUT},
    {&weft_op_max_pool_indices, .lowerings = {&weft_pool_generated}, WINDOW_LAYOUT},
    {&weft_op_gather, .lowerings = {&weft_gather_generated}},
    {&weft_op_gather_elements, .lowerings = {&weft_gather_generated}},
    {&weft_op_gather_nd, .lowerings = {&weft_gather_generated}},
    {&weft_op_reduce_sum, .lowerings = {&weft_reduce_generated}},
    {&weft_op_reduce_mean, .lowerings = {&weft_reduce_generated}},
    {&weft_op_reduce_prod, .lowerings = {&weft_reduce_generated}},
    {&weft_op_reduce_max, .lowerings = {&weft_reduce_generated}},
    {&weft_op_reduce_min, .lowerings = {&weft_reduce_generated}},
    {&weft_op_arg_max, .lowerings = {&weft_reduce_generated}},
    {&weft_op_arg_min, .lowerings = {&weft_reduce_generated}},
    {&weft_op_recurrence, .lowerings = {&weft_recurrence_generated}, .layout = {.order = weft_order_row_major}},
    {&weft_op_sequence, .decomposes = weft_sequence_decomposes},
    {&weft_op_resample, .lowerings = {&weft_resample_generated}},
    {&weft_op_roi_align, .lowerings = {&weft_roi_align_generated}},
    {&weft_op_bit_cast, .lowerings = {&weft_bit_cast_generated}},
    {&weft_op_cumulative_sum, .lowerings = {&weft_scan_generated}},
    {&weft_op_cumulative_product, .lowerings = {&weft_scan_generated}},
    {&weft_op_scatter, .lowerings = {&weft_scatter_generated}},
    {&weft_op_true_positions, .decomposes = always},
    {&weft_op_suppress, .lowerings = {&weft_suppress_generated}, WHOLE_LAYOUT},
    {&weft_op_merge, .lowerings = {&weft_merge_generated}},

    {&weft_op_memcpy, .lowerings = {&weft_native_memcpy}, WHOLE_LAYOUT},
    {&weft_op_memset, .lowerings = {&weft_native_memset}, WHOLE_LAYOUT},
    {&weft_op_kernel, .lowerings = {&weft_native_kernel}, WHOLE_LAYOUT},
    {&weft_op_barrier, .lowerings = {&weft_native_barrier}},
    {&weft_op_event_record, .lowerings = {&weft_native_event_record}},
    {&weft_op_event_wait, .lowerings = {&weft_native_event_wait}},
    {&weft_op_host_call, .lowerings = {&weft_native_host_call}},
    {&weft_op_probe, .lowerings = {&weft_native_probe}, WHOLE_LAYOUT},
    {&weft_op_child, .lowerings = {&weft_native_child}, WHOLE_LAYOUT},
    {.traits = WEFT_OP_CONDITIONAL, .lowerings = {&weft_native_conditional}, WHOLE_LAYOUT},
    {.traits = WEFT_OP_CUSTOM, .lowerings = {&weft_custom_captured}, WHOLE_LAYOUT},
    {0},
};

const weft_target_t weft_cuda_target = {
    .supports = supports,
    .costs = {.library_call_ns = 4000,
              .kernel_ns = 1500,
              .crossing_ns = 1500,
              .bytes_per_ns = 3000,
              .half_work_per_ns = 200e3,
              .float_work_per_ns = 30e3},
    .wanted_passes = WEFT_WANTS_SPLIT_SUMS | WEFT_WANTS_EDGE_CASTS | WEFT_WANTS_BUNDLES | WEFT_WANTS_PADDED_CHANNELS |
                     WEFT_WANTS_LIMITED_MASKS | WEFT_WANTS_SIGNED_BYTES,
    .compute_capability = 90,
    .default_lanes = 8,
    .has_programmatic_edges = true,
};
