// The passes, and the pipeline that takes a user's graph to one that is ready to plan.
#pragma once

#include "runtime/ir/build/shape_inputs.h"
#include "runtime/passes/rewrite/rewrite.h"

extern const weft_pass_t weft_pass_bind, weft_pass_simplify, weft_pass_cse, weft_pass_fuse_activation,
    weft_pass_fuse_norm, weft_pass_fuse_attention, weft_pass_fuse_rotary, weft_pass_merge_rotations,
    weft_pass_fold_batch_norm, weft_pass_fuse_residual_norm, weft_pass_fuse_epilogue, weft_pass_fuse_gates,
    weft_pass_fuse_edge_casts, weft_pass_fuse_siblings, weft_pass_widen_sums, weft_pass_precision,
    weft_pass_guard_updates, weft_pass_decompose, weft_pass_fuse_casts, weft_pass_fuse_chains, weft_pass_split_sums,
    weft_pass_pad_channels, weft_pass_pack, weft_pass_layout;

extern const weft_pass_t weft_pass_decompose_early;

// After this no quantised weight would be unpacked ahead of a launch.
extern const weft_pass_t weft_pass_keep_blocks;

// These leave fewer nodes, or smaller ones.
extern const weft_pass_t weft_pass_view_gathers, weft_pass_regroup, weft_pass_fold_padding, weft_pass_hoist_activation,
    weft_pass_hoist_slices, weft_pass_merge_convolutions;

// These fit a model's own bf16 nodes to the target.
extern const weft_pass_t weft_pass_limit_masks, weft_pass_widen_bf16;

// cuDNN's attention gives NaN for a mask near the least bf16. One of this size still outweighs any score.
#define WEFT_LARGEST_BF16_MASK 0x1p40

// Makes a model of a 16-bit node a float32 one. Once that is added as `wide`, casts of its results replace the node's.
void weft_widen_inputs(weft_rewrite_t *rewrite, weft_ir_node_t *model);
void weft_narrow_outputs(weft_rewrite_t *rewrite, const weft_ir_node_t *node, const weft_ir_node_t *wide);

// Has steps write each state's next value over the state. It edits a laid-out graph, and may reorder its nodes.
weft_status_t weft_place_state(weft_graph_t *graph);

// Joins the element-wise steps that write states into bundles. It edits a laid-out graph, last of all.
weft_status_t weft_bundle_updates(weft_graph_t *graph);

// Has the producers of a concat's inputs write straight into its output. It edits a laid-out graph.
weft_status_t weft_join_in_place(weft_graph_t *graph, const weft_target_t *target);

// The precision pass will narrow something of this graph to fp16.
bool weft_graph_narrows_to_fp16(const weft_graph_t *graph, const weft_engine_options_t *options);

// Fills in each node's `watched`. It edits a laid-out graph.
weft_status_t weft_watch_halves(weft_graph_t *graph);

// Each element of its output follows from its inputs' at the same position.
bool weft_node_works_by_position(const weft_ir_node_t *node);

// The result has static types and a view for every value, and refers to the nodes of `graph`, which must outlive it.
weft_status_t weft_passes_run(weft_graph_t *graph, const weft_engine_options_t *options, const weft_target_t *target,
                              const weft_tensor_t *inputs, weft_graph_t **out_graph);
