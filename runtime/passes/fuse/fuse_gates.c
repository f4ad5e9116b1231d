// Turns activation(x Wg) * (x Wu), as in SwiGLU and GeGLU, into one product that applies the gate. The two may also be
// slices of one product. The prepare graph interleaves their columns, so that a thread holds both sums of an output.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/activation.h"
#include "runtime/passes/rewrite/block_form.h"

// A run of a product's columns.
typedef struct columns {
  const weft_ir_node_t *product;
  int64_t start, end;
  bool is_slice;
} columns_t;

static bool has_constant_weights(const weft_ir_node_t *node) {
  if (node->op != &weft_op_product) return false;
  const weft_ir_value_t *weight = node->inputs[1];
  const weft_ir_value_t *bias = weft_input(node, WEFT_INPUT_BIAS);
  return weight->constant && weight->type.rank == 2 && weft_dtype_is_float(weight->type.dtype) &&
         (!bias || bias->constant) && !weft_input(node, WEFT_INPUT_RESIDUAL) &&
         !weft_attribute_int(node->attributes, "gated", 0);
}

static bool is_activated(const weft_ir_node_t *product) {
  return weft_attributes_find(product->attributes, "activation");
}

// The value is a product, or one half of the columns of a product that is used for nothing but its halves.
static bool match_columns(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, columns_t *out_columns) {
  const weft_ir_node_t *node = weft_match(rewrite, value, NULL);
  if (!node || !value->type.rank) return false;
  int64_t width = weft_dim_from_end(&value->type, 1);
  *out_columns = (columns_t){node, 0, width, node->op == &weft_op_slice};
  if (!out_columns->is_slice) return has_constant_weights(node);

  const weft_ir_value_t *whole = node->inputs[0];
  weft_layout_t dense = weft_layout_dense(&whole->type, WEFT_ROW_MAJOR);
  weft_layout_t half;
  node->op->view(node, &dense, &half);
  int32_t last = whole->type.rank - 1;
  for (int32_t i = 0; i <= last; i++) {
    if (half.type.dims[i] * (i == last ? 2 : 1) != dense.type.dims[i] || half.strides[i] != dense.strides[i])
      return false;
  }
  *out_columns = (columns_t){weft_match(rewrite, whole, NULL), half.offset, half.offset + width, true};
  return out_columns->product && has_constant_weights(out_columns->product) && !is_activated(out_columns->product) &&
         weft_usage(rewrite, whole)->count == 2;
}

// The part of a weight or bias that belongs to the columns, with a last axis of size 1 added. Zeros for no bias.
static weft_ir_value_t *part_of(weft_rewrite_t *rewrite, const columns_t *columns, uint32_t input) {
  weft_graph_t *graph = rewrite->graph;
  weft_type_t type = columns->product->inputs[1]->type;
  const weft_ir_value_t *whole = weft_input(columns->product, input);
  int64_t width = columns->end - columns->start;
  type = input == 1 ? WEFT_TYPE(type.dtype, type.dims[0], width, 1) : WEFT_TYPE(type.dtype, width, 1);
  if (!whole) return weft_build_broadcast(graph, weft_build_scalar(graph, type.dtype, 0), &type);
  weft_ir_value_t *part = weft_replacement_of(rewrite, whole);
  if (columns->is_slice) part = weft_build_slice(graph, part, -1, columns->start, columns->end);
  return weft_build_reshape(graph, part, &type);
}

static weft_ir_value_t *interleaved(weft_rewrite_t *rewrite, const columns_t *gate, const columns_t *value,
                                    uint32_t input) {
  weft_type_t type = gate->product->inputs[1]->type;
  weft_ir_value_t *parts[] = {part_of(rewrite, gate, input), part_of(rewrite, value, input)};
  int64_t width = 2 * (gate->end - gate->start);
  type = input == 1 ? WEFT_TYPE(type.dtype, type.dims[0], width) : WEFT_TYPE(type.dtype, width);
  return weft_build_reshape(rewrite->graph, weft_build_concat(rewrite->graph, parts, 2, -1), &type);
}

static bool fuse(weft_rewrite_t *rewrite, const weft_ir_value_t *gating, const weft_ir_value_t *gated) {
  const weft_ir_node_t *activation = weft_match_sole(rewrite, gating, NULL);
  if (!activation || weft_usage(rewrite, gated)->count != 1 || !weft_shapes_equal(&gating->type, &gated->type))
    return false;
  weft_stages_t stages;
  const weft_ir_value_t *argument = weft_match_activation(rewrite, activation, &stages);
  columns_t gate;
  columns_t value;
  if (!match_columns(rewrite, argument ? argument : gating, &gate) || !match_columns(rewrite, gated, &value) ||
      gate.product->inputs[0] != value.product->inputs[0] || is_activated(value.product) ||
      is_activated(gate.product) == (stages.count > 0))
    return false;
  if ((gate.is_slice || value.is_slice) && gate.product != value.product) return false;
  if (!weft_weights_may_join(gate.product->inputs[1], value.product->inputs[1])) return false;

  const weft_attribute_t *attributes = weft_stages_describe(&rewrite->pool, &stages, gate.product->attributes);
  attributes = weft_attributes_merge(&rewrite->pool, attributes, WEFT_ATTRIBUTES(WEFT_INT("gated", 1)));
  weft_ir_value_t *weight = interleaved(rewrite, &gate, &value, 1);
  bool has_bias = weft_input(gate.product, WEFT_INPUT_BIAS) || weft_input(value.product, WEFT_INPUT_BIAS);
  weft_ir_value_t *bias = has_bias ? interleaved(rewrite, &gate, &value, WEFT_INPUT_BIAS) : NULL;
  weft_ir_value_t *x = weft_replacement_of(rewrite, gate.product->inputs[0]);
  return weft_replace(rewrite, rewrite->node->outputs[0],
                      WEFT_BUILD_WITH(rewrite->graph, product, attributes, x, weight, bias));
}

static bool gates_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  return node->op == &weft_op_mul &&
         (fuse(rewrite, node->inputs[0], node->inputs[1]) || fuse(rewrite, node->inputs[1], node->inputs[0]));
}

static bool multiplies_columns(const weft_ir_node_t *node) {
  for (uint32_t i = 0; node->op == &weft_op_mul && i < 2; i++) {
    const weft_ir_node_t *producer = node->inputs[i]->producer;
    if (producer && producer->op == &weft_op_slice) producer = producer->inputs[0]->producer;
    if (producer && has_constant_weights(producer)) return true;
  }
  return false;
}

const weft_pass_t weft_pass_fuse_gates = {.concerns = multiplies_columns, .rule = gates_rule};
