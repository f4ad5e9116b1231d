// The small matchers that fusion rules are made of.
#include "runtime/passes/rewrite/match.h"

#include <math.h>

bool weft_may_fuse(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  if (weft_node_is_pinned(a) || weft_node_is_pinned(b) || a->lineage.stream != b->lineage.stream) return false;
  if (a->lineage.is_unfused || b->lineage.is_unfused) return false;
  // A constant node runs once, in the prepare graph, and must not be drawn into a launch.
  return a->outputs[0]->constant == b->outputs[0]->constant;
}

const weft_ir_node_t *weft_match(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, const weft_op_def_t *op) {
  const weft_ir_node_t *producer = value ? value->producer : NULL;
  return producer && (!op || producer->op == op) && weft_may_fuse(producer, rewrite->node) ? producer : NULL;
}

const weft_ir_node_t *weft_match_sole(const weft_rewrite_t *rewrite, const weft_ir_value_t *value,
                                      const weft_op_def_t *op) {
  return value && weft_usage(rewrite, value)->count == 1 ? weft_match(rewrite, value, op) : NULL;
}

const weft_ir_value_t *weft_before_reshape(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  const weft_ir_node_t *reshape = weft_match(rewrite, value, &weft_op_reshape);
  return reshape ? reshape->inputs[0] : value;
}

bool weft_numbers_agree(weft_dtype_t dtype, double got, double want) {
  double tolerance = dtype == WEFT_F64 ? 1e-12 : 1e-6;
  return fabs(got - want) <= (weft_dtype_is_half(dtype) ? 4e-3 : tolerance) * fabs(want);
}

bool weft_match_number(const weft_ir_value_t *value, double number) {
  double found;
  return weft_literal_scalar(value, &found) && weft_numbers_agree(value->type.dtype, found, number);
}

const weft_ir_value_t *weft_match_with_number(const weft_ir_node_t *node, double *out_number) {
  if (node && weft_literal_scalar(node->inputs[1], out_number)) return node->inputs[0];
  return node && weft_literal_scalar(node->inputs[0], out_number) ? node->inputs[1] : NULL;
}

const weft_ir_value_t *weft_match_scaled(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, double *factor) {
  enum { DEEPEST = 4 };
  for (int depth = 0; depth < DEEPEST; depth++) {
    double number;
    const weft_ir_node_t *division = weft_match_sole(rewrite, value, &weft_op_div);
    const weft_ir_value_t *scaled = weft_match_with_number(weft_match_sole(rewrite, value, &weft_op_mul), &number);
    if (division && weft_literal_scalar(division->inputs[1], &number)) {
      scaled = division->inputs[0];
      number = 1 / number;
    }
    if (!scaled || !weft_shapes_equal(&scaled->type, &value->type)) break;
    *factor *= number;
    value = scaled;
  }
  return value;
}

bool weft_match_along(const weft_ir_value_t *value, const weft_type_t *type, int32_t axis) {
  int32_t position = type->rank - axis;
  int64_t size = position <= value->type.rank ? weft_dim_from_end(&value->type, position) : 1;
  return value->type.rank <= type->rank && size == type->dims[axis] && weft_type_count(&value->type) == size;
}

weft_ir_value_t *weft_replacement_as_vector(weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  if (!value) return NULL;
  return weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, value),
                            &WEFT_TYPE(value->type.dtype, weft_type_count(&value->type)));
}
