// Looking an op up in a target's table, and the layout rules that all back ends share.
#include "runtime/backend/target.h"

const weft_support_t *weft_target_support(const weft_target_t *target, const weft_op_def_t *op) {
  const weft_support_t *row = target->supports;
  while (row->op ? row->op != op : row->traits && !(row->traits & op->traits)) row++;
  return row;
}

bool weft_target_accepts(const weft_target_t *target, const weft_ir_node_t *node, uint32_t operand,
                         const weft_layout_t *layout) {
  const weft_layout_rule_t *rule = &weft_target_support(target, node->op)->layout;
  if (!rule->order || !weft_type_count(&layout->type)) return true;
  return rule->accepts ? rule->accepts(node, operand, layout)
                       : weft_layout_is_dense(layout, rule->order(node, operand));
}

weft_order_t weft_order_row_major(const weft_ir_node_t *node, uint32_t operand) {
  (void)node, (void)operand;
  return WEFT_ROW_MAJOR;
}

bool weft_layout_is_whole(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  (void)node, (void)operand;
  return !layout->offset && weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
}

// Where the options ask for libraries, a generated candidate ranks with the last resorts.
const weft_lowering_t *weft_target_first_lowering(const weft_target_t *target, const weft_engine_options_t *options,
                                                  const weft_ir_node_t *node) {
  bool prefers_libraries = options->kernels == WEFT_KERNELS_LIBRARY || options->unoptimized;
  const weft_lowering_t *last_resort = NULL;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(target, node, i);
    weft_fit_t fit = weft_lowering_fit(lowering, node, target);
    if (fit == WEFT_FIT_CANDIDATE && (weft_lowering_is_library(lowering) || !prefers_libraries)) return lowering;
    if (fit != WEFT_FIT_NONE && !last_resort) last_resort = lowering;
  }
  return last_resort;
}
