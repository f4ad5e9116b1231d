// softmax(scale * query key' + mask) value, for query[B, G * H, S, D], key[B, H, T, D] and value[B, H, T, E]. Each head
// of keys serves a run of G heads of queries. With the attribute "causal", query i sees only the keys up to i. With
// "guard", a row whose every key is masked by -inf gives zeros instead of NaN. The optional ends, i32[B, 1, S, 1] or
// less, hide each query's keys from that one on. The kernels skip those, so a cache costs only as much as it holds.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

typedef struct weft_kernel weft_kernel_t;

enum { WEFT_ATTENTION_WIDEST_HEAD = 256 };

double weft_attention_scale(const weft_ir_node_t *node);

static inline bool weft_attention_is_causal(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "causal", 0) != 0;
}

static inline bool weft_attention_is_guarded(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "guard", 0) != 0;
}

// The mask or the ends.
static inline bool weft_attention_is_mask(const weft_ir_node_t *node, uint32_t operand) {
  return operand >= WEFT_ATTENTION_MASK && operand < node->input_count;
}

// How the mask or the ends lie when broadcast to the scores. Zeroed if that input is left out.
weft_layout_t weft_attention_mask_layout(const weft_ir_node_t *node, uint32_t input);

// Heads lie side by side within a token, as the projections before and after have them.
weft_order_t weft_attention_order(const weft_ir_node_t *node, uint32_t operand);

// [B, G * H, S, T].
weft_type_t weft_attention_scores(const weft_ir_node_t *node);

typedef struct weft_attention_formula {
  weft_dtype_t dtype;  // In which it computes and gives its results.
  // The products read the query, keys and values in their own 16-bit type, and sum in float32. The scores stay in
  // `dtype`, but the weights are rounded, and the result has the inputs' type.
  bool multiplies_halves;
  double scale;
  double softcap;  // If positive, scores become softcap * tanh(score / softcap) before the mask is added.
  bool is_causal, is_guarded;
  weft_ir_value_t *sinks;  // NULL, or for each head the score of one more key, whose value is zero.
} weft_attention_formula_t;

enum { WEFT_SCORES_SCALED, WEFT_SCORES_CAPPED, WEFT_SCORES_MASKED, WEFT_SCORES_WEIGHTS, WEFT_SCORE_STAGES };

// Attention over the op's five inputs, in unfused ops. Also gives the scores at each stage.
weft_ir_value_t *weft_attention_spell(weft_graph_t *graph, const weft_attention_formula_t *formula,
                                      weft_ir_value_t *const *inputs, weft_ir_value_t **out_stages);

// Gives fully masked rows their zeros or NaN after cuDNN, which does not say what it leaves there.
bool weft_attention_guard_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel);
