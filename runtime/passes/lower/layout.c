// Decides where every value's elements lie. Views cost nothing, convolutions go channels last, a flexible producer
// writes in the order that its user wishes for, and a copy is added only where neither will do.
#include "runtime/ir/build/coded.h"
#include "runtime/passes/passes.h"

typedef struct placing {
  bool has_wish;
  weft_order_t wish;
  weft_ir_value_t *copy;        // The last one made of it.
  const weft_ir_value_t *root;  // What it is a view of, through any number of views; NULL if it is none.
  weft_node_t last_user;        // Of a root or its views. WEFT_INVALID for an output or a state's next value.
} placing_t;

typedef struct state {
  placing_t *values;
  weft_table_t output_bases;
} state_t;

static placing_t *placing_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return &((state_t *)rewrite->state)->values[value->id];
}

static const weft_layout_rule_t *rule_of(const weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  return &weft_target_support(rewrite->target, node->op)->layout;
}

static void wish_for(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_order_t order) {
  placing_t *placing = placing_of(rewrite, value);
  if (!placing->has_wish) placing->wish = order;
  placing->has_wish = true;
}

static const weft_ir_value_t *root_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return placing_of(rewrite, value)->root ? placing_of(rewrite, value)->root : value;
}

static void find_last_users(const weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  for (size_t n = 0; n < source->nodes.count; n++) {
    const weft_ir_node_t *node = source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id]) continue;
    if (node->op->view) placing_of(rewrite, node->outputs[0])->root = root_of(rewrite, node->inputs[0]);
    for (uint32_t i = 0; i < node->input_count; i++) {
      placing_t *root = node->inputs[i] ? placing_of(rewrite, root_of(rewrite, node->inputs[i])) : NULL;
      if (root)
        root->last_user = node->op == &weft_op_update_state ? WEFT_INVALID : WEFT_MAX(root->last_user, node->id);
    }
  }
  for (size_t i = 0; i < source->outputs.count; i++)
    placing_of(rewrite, root_of(rewrite, source->outputs.items[i].value))->last_user = WEFT_INVALID;
}

static void pass_wish_back(const weft_rewrite_t *rewrite, const weft_ir_node_t *view) {
  const placing_t *output = placing_of(rewrite, view->outputs[0]);
  if (view->op == &weft_op_reshape) {
    wish_for(rewrite, view->inputs[0], WEFT_ROW_MAJOR);
  } else if (output->has_wish && view->inputs[0]->type.rank == weft_output_type(view)->rank) {
    weft_order_t sources = view->op == &weft_op_transpose ? weft_transpose_order(view) : WEFT_ROW_MAJOR;
    weft_order_t order = WEFT_ROW_MAJOR;
    for (int32_t i = 0; i < view->inputs[0]->type.rank; i++) order.axes[i] = sources.axes[output->wish.axes[i]];
    wish_for(rewrite, view->inputs[0], order);
  }
}

static weft_status_t layout_analyze(weft_rewrite_t *rewrite) {
  const weft_graph_t *source = rewrite->source;
  state_t *state = rewrite->state = WEFT_NEW(&rewrite->pool, state_t, 1);
  WEFT_CHECK_MEMORY(state && (state->values = WEFT_BY_VALUE(rewrite, placing_t)));
  state->output_bases.pool = &rewrite->pool;
  find_last_users(rewrite);
  rewrite->graph->intercept = NULL;  // Folding a copy would lose its order.
  for (size_t i = 0; i < source->outputs.count; i++) wish_for(rewrite, source->outputs.items[i].value, WEFT_ROW_MAJOR);
  for (size_t n = source->nodes.count; n--;) {
    const weft_ir_node_t *node = source->nodes.items[n];
    if (!rewrite->liveness.is_live[node->id]) continue;
    if (node->op == &weft_op_update_state) {
      placing_of(rewrite, node->inputs[WEFT_UPDATE_NEXT])->has_wish = false;
      wish_for(rewrite, node->inputs[WEFT_UPDATE_NEXT], WEFT_ROW_MAJOR);
    }
    if (node->op->view) pass_wish_back(rewrite, node);
    for (uint32_t i = 0; rule_of(rewrite, node)->order && i < node->input_count; i++) {
      if (node->inputs[i]) wish_for(rewrite, node->inputs[i], rule_of(rewrite, node)->order(node, i));
    }
  }
  return WEFT_OK;
}

static const weft_view_t *set_view(weft_rewrite_t *rewrite, weft_ir_value_t *value, weft_view_t view) {
  static const weft_view_t none = {0};  // Read only until the rewrite notices that memory ran out.
  value->view = weft_pool_copy(&rewrite->graph->pool, &view, 1, sizeof view);
  if (!value->view) value->view = &none;
  return value->view;
}

static const weft_view_t *give_storage(weft_rewrite_t *rewrite, weft_ir_value_t *value, weft_order_t order) {
  return set_view(rewrite, value, (weft_view_t){value, weft_layout_dense(&value->type, order)});
}

// Inputs, weights and literals are row-major.
static const weft_view_t *view_of(weft_rewrite_t *rewrite, weft_ir_value_t *replacement) {
  return replacement->view ? replacement->view : give_storage(rewrite, replacement, WEFT_ROW_MAJOR);
}

static weft_ir_value_t *copy_of(weft_rewrite_t *rewrite, weft_ir_value_t *replacement, weft_order_t order) {
  weft_ir_value_t *copy = weft_build_copy(rewrite->graph, replacement);
  give_storage(rewrite, copy, order);
  return copy;
}

// Made anew by each launch, even of a constant.
static weft_ir_value_t *writable_copy_of(weft_rewrite_t *rewrite, weft_ir_value_t *replacement) {
  weft_ir_value_t *copy = copy_of(rewrite, replacement, WEFT_ROW_MAJOR);
  copy->constant = false;
  return copy;
}

static weft_ir_value_t *shared_copy_of(weft_rewrite_t *rewrite, const weft_ir_value_t *value, weft_order_t order) {
  placing_t *placing = placing_of(rewrite, value);
  if (!placing->copy || !weft_layout_is_dense(&placing->copy->view->layout, order)) {
    placing->copy = copy_of(rewrite, weft_replacement_of(rewrite, value), order);
  }
  return placing->copy;
}

static weft_order_t output_order(const weft_rewrite_t *rewrite, const weft_ir_node_t *node, uint32_t index,
                                 const weft_ir_node_t *added) {
  const weft_type_t *type = &node->outputs[index]->type;
  const placing_t *placing = placing_of(rewrite, node->outputs[index]);
  weft_layout_t wished = weft_layout_dense(type, placing->has_wish ? placing->wish : WEFT_ROW_MAJOR);
  if (placing->has_wish && weft_target_accepts(rewrite->target, node, node->input_count + index, &wished))
    return placing->wish;
  if (rule_of(rewrite, node)->order) return rule_of(rewrite, node)->order(node, node->input_count + index);
  for (uint32_t i = 0; i < added->input_count; i++) {
    const weft_ir_value_t *input = added->inputs[i];
    if (input && !input->constant && input->type.rank == type->rank) return weft_order_of(&input->view->layout);
  }
  return WEFT_ROW_MAJOR;
}

static void place_view(weft_rewrite_t *rewrite, const weft_ir_node_t *node, weft_ir_node_t *model) {
  weft_view_t view;
  weft_ir_value_t *input = weft_replacement_of(rewrite, node->inputs[0]);
  if (!node->op->view(node, &input->view->layout, &view.layout)) {
    input = model->inputs[0] = shared_copy_of(rewrite, node->inputs[0], WEFT_ROW_MAJOR);
    node->op->view(node, &input->view->layout, &view.layout);
  }
  view.base = input->view->base;
  const weft_ir_node_t *added = weft_rewrite_add(rewrite, node, model);
  if (added) set_view(rewrite, added->outputs[0], view);
}

bool weft_node_works_by_position(const weft_ir_node_t *node) {
  return (node->op->traits & WEFT_OP_ELEMENTWISE) || node->op == &weft_op_chain;
}

// The value fills storage that a launch may write.
static bool fills_writable_storage(const weft_ir_value_t *replacement) {
  const weft_ir_value_t *base = replacement->view->base;
  return base && !base->constant && (base->producer || base->kind == WEFT_VALUE_BUFFER) &&
         weft_type_count(&base->type) == weft_type_count(&replacement->type) &&
         weft_layout_is_dense(&replacement->view->layout, weft_order_of(&replacement->view->layout));
}

// Nothing needs an input's elements once the node has them. An element-wise node may read them more than once.
static bool may_overwrite(weft_rewrite_t *rewrite, const weft_ir_node_t *node, uint32_t input) {
  const weft_ir_value_t *root = root_of(rewrite, node->inputs[input]);
  for (uint32_t i = 0; i < node->input_count; i++) {
    bool is_harmless = i == input || (weft_node_works_by_position(node) && node->inputs[i] == node->inputs[input]);
    if (!is_harmless && node->inputs[i] && root_of(rewrite, node->inputs[i]) == root) return false;
  }
  return placing_of(rewrite, root)->last_user == node->id &&
         fills_writable_storage(weft_replacement_of(rewrite, node->inputs[input]));
}

static bool amends_in_place(const weft_ir_node_t *node) {
  return (node->op->traits & WEFT_OP_AMENDS) && !node->outputs[0]->constant;
}

// An output or a state's next value is row-major, and fills storage that a step writes and no other of them shares.
static weft_ir_value_t *layout_output(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  weft_table_t *bases = &((state_t *)rewrite->state)->output_bases;
  weft_ir_value_t *replacement = weft_replacement_of(rewrite, value);
  const weft_view_t *view = view_of(rewrite, replacement);
  const weft_ir_value_t *base = view->base;
  if (fills_writable_storage(replacement) && weft_layout_is_dense(&view->layout, WEFT_ROW_MAJOR) &&
      !weft_table_get(bases, &base->id, sizeof base->id)) {
    weft_table_put(bases, &base->id, sizeof base->id, replacement);
    return replacement;
  }
  return writable_copy_of(rewrite, replacement);
}

static weft_ir_value_t *place_input(weft_rewrite_t *rewrite, const weft_ir_node_t *node, uint32_t input) {
  weft_ir_value_t *replacement = weft_replacement_of(rewrite, node->inputs[input]);
  if (!replacement) return NULL;
  const weft_view_t *view = view_of(rewrite, replacement);
  if (weft_graph_status(rewrite->graph) != WEFT_OK) return replacement;
  if (node->op == &weft_op_update_state && input == WEFT_UPDATE_NEXT)
    return layout_output(rewrite, node->inputs[input]);
  if (input == 0 && amends_in_place(node))
    return may_overwrite(rewrite, node, input) ? replacement : writable_copy_of(rewrite, replacement);
  bool is_accepted = weft_target_accepts(rewrite->target, node, input, &view->layout);
  if (!weft_use_writes(weft_use_of(node, input))) {
    return is_accepted ? replacement
                       : shared_copy_of(rewrite, node->inputs[input], rule_of(rewrite, node)->order(node, input));
  }
  bool is_written_in_place =
      replacement->memory != WEFT_MEMORY_OWNED || (is_accepted && may_overwrite(rewrite, node, input));
  return is_written_in_place ? replacement : writable_copy_of(rewrite, replacement);
}

// The input whose storage an output takes, or -1.
static int64_t donor_of(weft_rewrite_t *rewrite, const weft_ir_node_t *node, uint32_t output) {
  for (uint32_t i = 0; node->lineage.is_in_place && weft_node_works_by_position(node) && i < node->input_count; i++) {
    if (weft_types_equal(&node->inputs[i]->type, weft_output_type(node)) && may_overwrite(rewrite, node, i)) return i;
  }
  return amends_in_place(node) ? 0 : weft_written_input(node, output);
}

static bool layout_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  for (uint32_t i = 0; i < node->input_count; i++) model.inputs[i] = place_input(rewrite, node, i);
  if (weft_graph_status(rewrite->graph) != WEFT_OK) return true;
  if (node->op->view) {
    place_view(rewrite, node, &model);
    return true;
  }
  const weft_ir_node_t *added = weft_rewrite_add(rewrite, node, &model);
  for (uint32_t i = 0; added && i < node->output_count; i++) {
    int64_t donor = donor_of(rewrite, node, i);
    if (donor >= 0) {
      added->outputs[i]->view = added->inputs[donor]->view;
    } else {
      give_storage(rewrite, added->outputs[i], output_order(rewrite, node, i, added));
    }
  }
  return true;
}

// It copies, so that a plan holds nothing that earlier passes have dropped.
const weft_pass_t weft_pass_layout = {
    .analyze = layout_analyze, .rule = layout_rule, .output = layout_output, .copies = true};
