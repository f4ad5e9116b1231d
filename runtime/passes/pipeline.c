// The order of the passes.
#include "runtime/passes/passes.h"
#include "runtime/passes/quantized/quantized.h"

// Patterns are matched before precision adds casts to them, and layouts are chosen last, for the final steps.
static const struct stage {
  const weft_pass_t *pass;
  bool is_optional;
  uint32_t wish;  // Not 0: it runs only for a target that wants this.
} stages[] = {
    // clang-format off
    {&weft_pass_bind, false, 0},
    {&weft_pass_decompose_early, false, 0},
    {&weft_pass_guard_updates, false, 0},
    {&weft_pass_view_gathers, true, 0},
    {&weft_pass_simplify, true, 0},
    {&weft_pass_cse, true, 0},
    {&weft_pass_place_dequantize, true, 0},
    {&weft_pass_sign_bytes, true, 0},
    {&weft_pass_regroup, true, 0},
    {&weft_pass_fuse_activation, true, 0},
    {&weft_pass_fuse_norm, true, 0},
    {&weft_pass_fuse_attention, true, 0},
    {&weft_pass_fuse_rotary, true, 0},
    {&weft_pass_fold_padding, true, 0},
    {&weft_pass_fold_batch_norm, true, 0},
    {&weft_pass_fuse_residual_norm, true, 0},
    {&weft_pass_fuse_epilogue, true, 0},
    {&weft_pass_fuse_integers, true, 0},
    {&weft_pass_adopt_blocks, true, 0},
    {&weft_pass_spell_quantized, false, 0},
    {&weft_pass_hoist_activation, true, 0},
    {&weft_pass_hoist_slices, true, 0},
    {&weft_pass_merge_convolutions, true, 0},
    {&weft_pass_fuse_gates, true, 0},
    {&weft_pass_fuse_siblings, true, 0},
    {&weft_pass_merge_rotations, true, 0},
    {&weft_pass_widen_sums, false, 0},
    {&weft_pass_limit_masks, false, WEFT_WANTS_LIMITED_MASKS},
    {&weft_pass_precision, false, 0},
    {&weft_pass_widen_bf16, false, 0},
    {&weft_pass_keep_blocks, false, 0},
    {&weft_pass_decompose, false, 0},
    {&weft_pass_fuse_casts, true, 0},
    {&weft_pass_fuse_edge_casts, true, WEFT_WANTS_EDGE_CASTS},
    {&weft_pass_pad_channels, true, WEFT_WANTS_PADDED_CHANNELS},
    {&weft_pass_fuse_chains, true, 0},
    {&weft_pass_split_sums, true, WEFT_WANTS_SPLIT_SUMS},
    {&weft_pass_pack, false, WEFT_WANTS_PACKING},
    {&weft_pass_layout, false, 0},
    // clang-format on
};

weft_status_t weft_passes_run(weft_graph_t *graph, const weft_engine_options_t *options, const weft_target_t *target,
                              const weft_tensor_t *inputs, weft_graph_t **out_graph) {
  *out_graph = weft_graph_retain(graph);
  weft_status_t status = WEFT_OK;
  bool narrows = false;
  for (const struct stage *stage = stages; status == WEFT_OK && stage < stages + WEFT_COUNT(stages); stage++) {
    if ((stage->is_optional && options->unoptimized) || (stage->wish & ~target->wanted_passes)) continue;
    if (stage->pass == &weft_pass_precision)
      narrows = !target->survey && weft_graph_narrows_to_fp16(*out_graph, options);
    status = weft_pass_run(stage->pass, options, target, inputs, out_graph);
  }
  if (status == WEFT_OK) status = weft_place_state(*out_graph);
  if (status == WEFT_OK && !options->unoptimized) status = weft_join_in_place(*out_graph, target);
  if (status == WEFT_OK && narrows) status = weft_watch_halves(*out_graph);
  if (status == WEFT_OK && !options->unoptimized && (target->wanted_passes & WEFT_WANTS_BUNDLES))
    status = weft_bundle_updates(*out_graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}
