// Moves a margin of zeros into the padding of the convolution or average pool that reads it. A `pad` has by now become
// a concat for each axis.
#include "runtime/ir/tensor/number.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

// Well within what a window may have.
enum { WIDEST_PAD = 1 << 16 };

static bool reads_concat(const weft_ir_node_t *node) {
  return (node->op == &weft_op_conv || node->op == &weft_op_average_pool) && node->inputs[0]->producer &&
         node->inputs[0]->producer->op == &weft_op_concat;
}

static bool is_zeros(const weft_ir_value_t *value) {
  while (value->producer && value->producer->op->view) value = value->producer->inputs[0];
  bool is_zero = value->kind == WEFT_VALUE_LITERAL;
  for (int64_t i = 0; is_zero && i < weft_type_count(&value->type); i++)
    is_zero = weft_number_at(value->type.dtype, value->blob->data, i, WEFT_F64).real == 0;
  return is_zero;
}

// If `x` is one value between spatial margins of zeros: that value, with the margins added to `pads`. Else NULL.
static const weft_ir_value_t *within_margins(const weft_rewrite_t *rewrite, const weft_ir_value_t *x, int64_t *pads) {
  const weft_ir_node_t *concat = weft_match(rewrite, x, &weft_op_concat);
  int32_t axis = 0;
  if (!concat || weft_node_axis(concat, 0, &axis) != WEFT_OK || axis < 2) return NULL;
  const weft_ir_value_t *inner = NULL;
  int64_t margins[2] = {0};
  for (uint32_t i = 0; i < concat->input_count; i++) {
    const weft_ir_value_t *part = concat->inputs[i];
    if (is_zeros(part)) {
      margins[inner != NULL] += part->type.dims[axis];
    } else if (inner || !weft_type_count(&part->type)) {
      return NULL;
    } else {
      inner = part;
    }
  }
  for (int side = 0; inner && side < 2; side++) pads[side * (x->type.rank - 2) + axis - 2] += margins[side];
  return inner;
}

// Reads the node's own pads. False if they depend on the input's size, or if a pool would count them unlike the
// margins.
static bool read_pads(const weft_ir_node_t *node, int64_t *out_pads) {
  if (strcmp(weft_attribute_string(node->attributes, "auto_pad", "NOTSET"), "NOTSET") != 0 ||
      weft_attribute_int(node->attributes, "ceil_mode", 0))
    return false;
  bool counts_pads = node->op == &weft_op_conv || weft_attribute_int(node->attributes, "count_include_pad", 0);
  const weft_attribute_t *pads = weft_attributes_find(node->attributes, "pads");
  for (size_t i = 0; pads && i < pads->count; i++) {
    out_pads[i] = pads->as.integers[i];
    if (out_pads[i] && !counts_pads) return false;
  }
  return true;
}

static bool padding_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  int64_t pads[2 * WEFT_MAX_RANK] = {0};
  if (!reads_concat(node) || !read_pads(node, pads)) return false;
  const weft_ir_value_t *x = node->inputs[0];
  for (const weft_ir_value_t *inner; (inner = within_margins(rewrite, x, pads));) x = inner;
  if (x == node->inputs[0]) return false;
  for (size_t i = 0; i < WEFT_COUNT(pads); i++) {
    if (pads[i] > WIDEST_PAD) return false;
  }

  weft_ir_value_t *inputs[WEFT_INPUT_RESIDUAL + 1] = {weft_replacement_of(rewrite, x)};
  for (uint32_t i = 1; i < node->input_count; i++) inputs[i] = weft_replacement_of(rewrite, node->inputs[i]);
  const weft_attribute_t *attributes = weft_attributes_merge(
      &rewrite->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INTS("pads", pads, 2 * ((size_t)x->type.rank - 2))));
  if (node->op == &weft_op_average_pool)
    attributes = weft_attributes_merge(&rewrite->pool, attributes, WEFT_ATTRIBUTES(WEFT_INT("count_include_pad", 1)));
  return weft_replace(rewrite, node->outputs[0],
                      weft_build(rewrite->graph, node->op, attributes, inputs, node->input_count));
}

const weft_pass_t weft_pass_fold_padding = {.concerns = reads_concat, .rule = padding_rule};
