// Computes a mask that is too large to have been folded, in a graph of its own, and looks at its elements.
#include "runtime/passes/rewrite/mask_form.h"

#include "runtime/ir/build/build.h"
#include "runtime/ir/build/expand.h"

enum { MOST_NODES = 64, MOST_INPUTS = 8 };

// Every row sees a key that is not lowered, beside which one that is lowered by this much weighs nothing.
static const double HIGHEST_HIDDEN = -65504;

typedef struct folding {
  weft_graph_t *graph;
  weft_table_t literals;  // By the id of the value that each stands for.
  int node_count;
} folding_t;

// NULL if the value does not follow from literals in a few nodes.
static weft_ir_value_t *folded(folding_t *folding, const weft_ir_value_t *value) {
  if (value->kind == WEFT_VALUE_LITERAL) return weft_build_shared(folding->graph, value);
  weft_ir_value_t *result = weft_table_get(&folding->literals, &value->id, sizeof value->id);
  if (result) return result;
  const weft_ir_node_t *node = value->producer;
  if (!value->constant || !node || node->output_count != 1 || node->input_count > MOST_INPUTS || node->regions[0] ||
      ++folding->node_count > MOST_NODES) {
    return NULL;
  }
  weft_ir_value_t *inputs[MOST_INPUTS] = {0};
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] && !(inputs[i] = folded(folding, node->inputs[i]))) return NULL;
  }
  result = weft_build(folding->graph, node->op, node->attributes, inputs, node->input_count);
  if (result->kind != WEFT_VALUE_LITERAL) return NULL;
  weft_table_put(&folding->literals, &value->id, sizeof value->id, result);
  return result;
}

static weft_mask_form_t form_of(const weft_ir_value_t *literal) {
  const weft_type_t *type = &literal->type;
  int64_t keys = type->rank > 0 ? weft_dim_from_end(type, 1) : 1;
  int64_t queries = type->rank > 1 ? weft_dim_from_end(type, 2) : 1;
  int64_t count = weft_type_count(type);
  bool is_zero = true;
  bool is_causal = true;
  for (int64_t row = 0; row * keys < count && (is_zero || is_causal); row++) {
    int64_t query = row % queries;
    for (int64_t key = 0; key < keys; key++) {
      double number = weft_number_at(type->dtype, literal->blob->data, row * keys + key, WEFT_F64).real;
      is_zero &= number == 0;
      is_causal &= key <= query ? number == 0 : number <= HIGHEST_HIDDEN;
    }
  }
  if (is_zero) return WEFT_MASK_ZERO;
  return is_causal ? WEFT_MASK_CAUSAL : WEFT_MASK_OTHER;
}

weft_status_t weft_mask_form(const weft_context_t *context, const weft_ir_value_t *mask, weft_mask_form_t *out_form) {
  *out_form = WEFT_MASK_OTHER;
  if (!mask->constant) return WEFT_OK;
  folding_t folding = {0};
  WEFT_TRY(weft_graph_create(context, &folding.graph));
  folding.graph->intercept = weft_expand_and_fold_all;
  folding.literals.pool = &folding.graph->pool;
  const weft_ir_value_t *literal = folded(&folding, mask);
  // Any other failure is reported when the mask is prepared.
  bool has_memory = weft_graph_status(folding.graph) != WEFT_ERROR_MEMORY;
  if (literal && weft_graph_status(folding.graph) == WEFT_OK) *out_form = form_of(literal);
  weft_graph_destroy(folding.graph);
  WEFT_CHECK_MEMORY(has_memory);
  return WEFT_OK;
}
