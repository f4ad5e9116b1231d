// Recognises the rotary embedding, which turns the pairs (a, b) of x, in either of its spellings:
//
//   x cos + concat(-b, a) sin                  with an angle for each element
//   concat(a cos - b sin, b cos + a sin)       with an angle for each pair
//
// The partners are neighbours, or lie in the two halves of the last axis.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

typedef struct rotary {
  const weft_ir_value_t *x, *cosines, *sines;
  int64_t run;  // Seen as [..., 2, run], x has its pairs along the 2.
} rotary_t;

// A table as the last rotation took it. Rotations can merge only if they share theirs.
typedef struct table {
  weft_ir_value_t *replacement;
} table_t;

// The producer of `value`, or of what it reshapes, if nothing else uses either.
static const weft_ir_node_t *match_reshaped(const weft_rewrite_t *rewrite, const weft_ir_value_t *value,
                                            const weft_op_def_t *op) {
  const weft_ir_node_t *reshape = weft_match_sole(rewrite, value, &weft_op_reshape);
  return weft_match_sole(rewrite, reshape ? reshape->inputs[0] : value, op);
}

static const weft_ir_node_t *slice_behind(const weft_rewrite_t *rewrite, const weft_ir_value_t *value) {
  return weft_match(rewrite, weft_before_reshape(rewrite, value), &weft_op_slice);
}

// `value` lists, in order, the first (0) or the second (1) partner of every pair.
static bool is_partner(const weft_rewrite_t *rewrite, const weft_ir_value_t *value, const rotary_t *rotary, int which) {
  const weft_ir_node_t *slice = slice_behind(rewrite, value);
  if (!slice || weft_before_reshape(rewrite, slice->inputs[0]) != weft_before_reshape(rewrite, rotary->x)) return false;
  weft_layout_t whole = weft_layout_dense(&slice->inputs[0]->type, WEFT_ROW_MAJOR);
  weft_layout_t part;
  if (!slice->op->view(slice, &whole, &part) || part.offset != which * rotary->run) return false;
  weft_loop_t got = {.count = 1};
  weft_loop_t want = {.count = 1};
  for (int32_t i = 0; i < part.type.rank; i++) weft_loop_add_axis(&got, part.type.dims[i], &part.strides[i]);
  weft_loop_add_axis(&want, weft_type_count(&whole.type) / (2 * rotary->run), &(int64_t){2 * rotary->run});
  weft_loop_add_axis(&want, rotary->run, &(int64_t){1});
  bool agrees = got.rank == want.rank && 2 * weft_type_count(&part.type) == weft_type_count(&whole.type);
  for (int32_t i = 0; agrees && i < got.rank; i++)
    agrees = got.dims[i] == want.dims[i] && got.strides[i][0] == want.strides[i][0];
  return agrees;
}

// How many elements in a row a concat of two like parts takes from each. 0 for any other node, or none.
static int64_t run_of(const weft_ir_node_t *concat) {
  int32_t axis = 0;
  if (!concat || concat->input_count != 2 || weft_node_axis(concat, 0, &axis) != WEFT_OK) return 0;
  const weft_type_t *part = &concat->inputs[0]->type;
  if (!weft_shapes_equal(part, &concat->inputs[1]->type) || !weft_type_count(part)) return 0;
  int64_t run = 1;
  for (int32_t i = axis; i < part->rank; i++) run *= part->dims[i];
  return run;
}

// The shape with its last axis, of `width` pairs, cut into two axes, of which the one within a pair has `partners`.
static weft_type_t cut_into_pairs(const weft_type_t *type, int64_t width, int64_t partners, int64_t run) {
  weft_type_t cut = *type;
  cut.rank = WEFT_MAX(cut.rank, 1) + 1;
  cut.dims[cut.rank - 2] = run == 1 ? width : partners;
  cut.dims[cut.rank - 1] = run == 1 ? partners : width;
  return cut;
}

static weft_ir_value_t *table_replacement(weft_rewrite_t *rewrite, const weft_ir_value_t *value, int64_t partners,
                                          int64_t run) {
  int64_t width = value->type.rank ? weft_dim_from_end(&value->type, 1) / partners : 1;
  weft_type_t shape = cut_into_pairs(&value->type, width, partners, run);
  weft_ir_value_t *whole = weft_replacement_of(rewrite, value);
  table_t *table = &((table_t *)rewrite->state)[value->id];
  if (!table->replacement || !weft_shapes_equal(&table->replacement->type, &shape))
    table->replacement = weft_build_reshape(rewrite->graph, whole, &shape);
  return table->replacement;
}

// `terms` is the shape of the spelling's products, whose last axis has `partners` elements for each pair.
static bool replace(weft_rewrite_t *rewrite, const rotary_t *rotary, const weft_type_t *terms, int64_t partners) {
  int64_t width = weft_dim_from_end(terms, 1) / partners;
  if (terms->rank == WEFT_MAX_RANK || (rotary->run != 1 && rotary->run != width)) return false;
  weft_type_t pairs = cut_into_pairs(terms, width, 2, rotary->run);
  weft_ir_value_t *x = weft_build_reshape(rewrite->graph, weft_replacement_of(rewrite, rotary->x), &pairs);
  weft_ir_value_t *cosines = table_replacement(rewrite, rotary->cosines, partners, rotary->run);
  weft_ir_value_t *sines = table_replacement(rewrite, rotary->sines, partners, rotary->run);
  const weft_attribute_t *attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", rotary->run == 1 ? -1 : -2));
  return weft_replace(rewrite, rewrite->node->outputs[0],
                      WEFT_BUILD_WITH(rewrite->graph, rotate, attributes, x, cosines, sines));
}

static bool spans_last_axis(const weft_ir_value_t *table, const weft_type_t *type) {
  return table->type.rank && weft_dim_from_end(&table->type, 1) == weft_dim_from_end(type, 1);
}

// `swapped` is concat(-b, a).
static bool match_swap(const weft_rewrite_t *rewrite, const weft_ir_value_t *swapped, rotary_t *rotary) {
  const weft_ir_node_t *concat = match_reshaped(rewrite, swapped, &weft_op_concat);
  rotary->run = run_of(concat);
  const weft_ir_node_t *neg = rotary->run ? match_reshaped(rewrite, concat->inputs[0], &weft_op_neg) : NULL;
  return neg && is_partner(rewrite, neg->inputs[0], rotary, 1) && is_partner(rewrite, concat->inputs[1], rotary, 0);
}

static bool fuse_sum(weft_rewrite_t *rewrite, const weft_ir_node_t *add) {
  const weft_type_t *type = weft_output_type(add);
  if (!type->rank || weft_dim_from_end(type, 1) % 2) return false;
  // Each bit of `order` swaps the operands of one of the three nodes.
  for (int order = 0; order < 8; order++) {
    const weft_ir_node_t *along = weft_match_sole(rewrite, add->inputs[order & 1], &weft_op_mul);
    const weft_ir_node_t *across = weft_match_sole(rewrite, add->inputs[!(order & 1)], &weft_op_mul);
    if (!along || !across) return false;
    rotary_t rotary = {.x = along->inputs[order >> 1 & 1],
                       .cosines = along->inputs[!(order & 2)],
                       .sines = across->inputs[!(order & 4)]};
    const weft_ir_value_t *swapped = across->inputs[order >> 2];
    if (weft_shapes_equal(&rotary.x->type, type) && weft_shapes_equal(&swapped->type, type) &&
        spans_last_axis(rotary.cosines, type) && spans_last_axis(rotary.sines, type) &&
        match_swap(rewrite, swapped, &rotary)) {
      return replace(rewrite, &rotary, type, 2);
    }
  }
  return false;
}

// The table in `term`, if that is a partner times a table, which broadcasts to it. Else NULL.
static const weft_ir_value_t *factor_of(const weft_rewrite_t *rewrite, const weft_ir_value_t *term,
                                        const weft_type_t *shape, const rotary_t *rotary, int which) {
  const weft_ir_node_t *mul = weft_match_sole(rewrite, term, &weft_op_mul);
  for (int i = 0; mul && i < 2; i++) {
    if (weft_shapes_equal(&mul->inputs[i]->type, shape) && is_partner(rewrite, mul->inputs[i], rotary, which))
      return mul->inputs[1 - i];
  }
  return NULL;
}

static bool match_parts(const weft_rewrite_t *rewrite, const weft_ir_node_t *sub, const weft_ir_node_t *add,
                        rotary_t *rotary) {
  const weft_type_t *shape = weft_output_type(sub);
  rotary->cosines = factor_of(rewrite, sub->inputs[0], shape, rotary, 0);
  rotary->sines = factor_of(rewrite, sub->inputs[1], shape, rotary, 1);
  for (int i = 0; rotary->cosines && rotary->sines && i < 2; i++) {
    if (factor_of(rewrite, add->inputs[i], shape, rotary, 1) == rotary->cosines &&
        factor_of(rewrite, add->inputs[1 - i], shape, rotary, 0) == rotary->sines) {
      return true;
    }
  }
  return false;
}

static bool fuse_concat(weft_rewrite_t *rewrite, const weft_ir_node_t *concat) {
  rotary_t rotary = {.run = run_of(concat)};
  const weft_ir_node_t *sub = rotary.run ? match_reshaped(rewrite, concat->inputs[0], &weft_op_sub) : NULL;
  const weft_ir_node_t *add = sub ? match_reshaped(rewrite, concat->inputs[1], &weft_op_add) : NULL;
  const weft_ir_node_t *mul = add ? weft_match(rewrite, sub->inputs[0], &weft_op_mul) : NULL;
  for (int i = 0; mul && weft_output_type(sub)->rank && i < 2; i++) {
    const weft_ir_node_t *slice = slice_behind(rewrite, mul->inputs[i]);
    if (!slice) continue;
    rotary.x = slice->inputs[0];
    if (match_parts(rewrite, sub, add, &rotary)) return replace(rewrite, &rotary, weft_output_type(sub), 1);
  }
  return false;
}

static bool rotary_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  bool may_end = node->op == &weft_op_add || node->op == &weft_op_concat;
  if (!may_end || !weft_dtype_is_float(weft_output_type(node)->dtype)) return false;
  return node->op == &weft_op_add ? fuse_sum(rewrite, node) : fuse_concat(rewrite, node);
}

static bool may_join_partners(const weft_ir_node_t *node) {
  const weft_ir_node_t *first = node->op == &weft_op_concat ? node->inputs[0]->producer : NULL;
  if (first && first->op == &weft_op_reshape) first = first->inputs[0]->producer;
  return first && (first->op == &weft_op_neg || first->op == &weft_op_sub);
}

static weft_status_t rotary_analyze(weft_rewrite_t *rewrite) {
  WEFT_CHECK_MEMORY(rewrite->state = WEFT_BY_VALUE(rewrite, table_t));
  return WEFT_OK;
}

const weft_pass_t weft_pass_fuse_rotary = {
    .concerns = may_join_partners, .analyze = rotary_analyze, .rule = rotary_rule};
