// Einstein summation. Operands are joined two at a time: by `product` if they share a label that is summed.
#include "ops/product/equation.h"
#include "runtime/ir/build/build.h"

// A value and the label of each of its axes. No label repeats and no axis has size 1, so nothing broadcasts.
typedef struct term {
  weft_ir_value_t *value;
  weft_labels_t labels;
} term_t;

typedef struct summation {
  weft_graph_t *graph;
  weft_equation_t equation;
  term_t terms[WEFT_EQUATION_OPERANDS];
  uint32_t count;
} summation_t;

static weft_status_t einsum_infer(const weft_ir_node_t *node) {
  weft_equation_t equation;
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  WEFT_EXPECT(node->inputs[0]->type.dtype != WEFT_BOOL, "does not take bool");
  WEFT_TRY(weft_equation_read(node, &equation));
  weft_type_t *type = weft_output_type(node);
  *type = (weft_type_t){.dtype = node->inputs[0]->type.dtype, .rank = equation.output.count};
  for (int32_t i = 0; i < type->rank; i++) type->dims[i] = equation.sizes[equation.output.items[i]];
  return WEFT_OK;
}

// Appends those of `labels` that are in `set`.
static weft_labels_t with(weft_labels_t list, const weft_labels_t *labels, uint64_t set) {
  for (int32_t i = 0; i < labels->count; i++) {
    if (set & weft_label_bit(labels->items[i])) list.items[list.count++] = labels->items[i];
  }
  return list;
}

static weft_labels_t only(const weft_labels_t *labels, uint64_t set) {
  return with((weft_labels_t){0}, labels, set);
}

static int64_t size_of(const summation_t *self, const weft_labels_t *labels) {
  int64_t size = 1;
  for (int32_t i = 0; i < labels->count; i++) size *= self->equation.sizes[labels->items[i]];
  return size;
}

// An axis for each of `labels`, of size 1 unless it is in `set`.
static weft_type_t shape_of(const summation_t *self, const weft_labels_t *labels, uint64_t set) {
  weft_type_t shape = {.rank = labels->count};
  for (int32_t i = 0; i < shape.rank; i++)
    shape.dims[i] = set & weft_label_bit(labels->items[i]) ? self->equation.sizes[labels->items[i]] : 1;
  return shape;
}

static term_t term_of(const summation_t *self, weft_ir_value_t *value, weft_labels_t labels) {
  weft_type_t shape = shape_of(self, &labels, UINT64_MAX);
  return (term_t){weft_build_reshape(self->graph, value, &shape), labels};
}

// The term with an axis for each label of `order`, which holds all of its own.
static weft_ir_value_t *arranged(const summation_t *self, const term_t *term, const weft_labels_t *order) {
  uint64_t own = weft_labels_set(&term->labels);
  weft_labels_t wanted = only(order, own);
  int64_t sources[WEFT_MAX_RANK];
  for (int32_t i = 0; i < wanted.count; i++) sources[i] = weft_labels_find(&term->labels, wanted.items[i]);
  weft_ir_value_t *x = term->value;
  if (wanted.count > 1)
    x = WEFT_BUILD_WITH(self->graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", sources, wanted.count)), x);
  weft_type_t shape = shape_of(self, order, own);
  return weft_build_reshape(self->graph, x, &shape);
}

// Joins the axes that have one label into their diagonal, which is every so many of their elements.
static term_t diagonal(const summation_t *self, term_t term, int8_t label) {
  weft_labels_t others = only(&term.labels, ~weft_label_bit(label));
  int64_t sources[WEFT_MAX_RANK];
  int64_t size = 1;
  int64_t step = 0;
  for (int32_t i = 0, front = 0, back = others.count; i < term.labels.count; i++) {
    sources[term.labels.items[i] == label ? back++ : front++] = i;
    if (term.labels.items[i] != label) continue;
    step += size;
    size *= self->equation.sizes[label];
  }
  weft_graph_t *graph = self->graph;
  weft_type_t shape = shape_of(self, &others, UINT64_MAX);
  shape.dims[shape.rank++] = size;
  weft_ir_value_t *x =
      WEFT_BUILD_WITH(graph, transpose, WEFT_ATTRIBUTES(WEFT_INTS("perm", sources, term.labels.count)), term.value);
  x = WEFT_BUILD(graph, slice, weft_build_reshape(graph, x, &shape), weft_build_integers(graph, (int64_t[]){0}, 1),
                 weft_build_integers(graph, &size, 1), weft_build_integers(graph, (int64_t[]){-1}, 1),
                 weft_build_integers(graph, &step, 1));
  others.items[others.count++] = label;
  return (term_t){x, others};
}

static term_t operand_term(const summation_t *self, weft_ir_value_t *value, const weft_labels_t *labels) {
  weft_labels_t wide = {0};
  for (int32_t i = 0; i < labels->count; i++) {
    if (value->type.dims[i] != 1) wide.items[wide.count++] = labels->items[i];
  }
  term_t term = term_of(self, value, wide);
  for (int32_t i = 0; i < wide.count; i++) {
    if (only(&term.labels, weft_label_bit(wide.items[i])).count > 1) term = diagonal(self, term, wide.items[i]);
  }
  return term;
}

// The labels that the output or a term besides these two has.
static uint64_t needed_beyond(const summation_t *self, uint32_t first, uint32_t second) {
  uint64_t set = weft_labels_set(&self->equation.output);
  for (uint32_t i = 0; i < self->count; i++) {
    if (i != first && i != second) set |= weft_labels_set(&self->terms[i].labels);
  }
  return set;
}

static term_t summed(const summation_t *self, term_t term, uint64_t kept) {
  uint32_t axes = 0;
  for (int32_t i = 0; i < term.labels.count; i++) {
    if (!(kept & weft_label_bit(term.labels.items[i]))) axes |= WEFT_BIT(i);
  }
  return term_of(self, weft_build_reduce(self->graph, &weft_op_reduce_sum, term.value, axes), only(&term.labels, kept));
}

static weft_ir_value_t *as_matrices(const summation_t *self, const term_t *term, weft_labels_t batch,
                                    const weft_labels_t *rows, const weft_labels_t *columns) {
  weft_labels_t order = with(with(batch, rows, UINT64_MAX), columns, UINT64_MAX);
  weft_type_t shape = shape_of(self, &batch, UINT64_MAX);
  if (shape.rank > WEFT_MAX_RANK - 2) shape = (weft_type_t){.rank = 1, .dims = {size_of(self, &batch)}};
  shape.dims[shape.rank++] = size_of(self, rows);
  shape.dims[shape.rank++] = size_of(self, columns);
  return weft_build_reshape(self->graph, arranged(self, term, &order), &shape);
}

static weft_status_t join(const summation_t *self, term_t *a, const term_t *b, uint64_t kept) {
  uint64_t shared = weft_labels_set(&a->labels) & weft_labels_set(&b->labels);
  weft_labels_t batch = only(&a->labels, shared & kept);
  weft_labels_t inner = only(&a->labels, shared & ~kept);
  weft_labels_t rows = only(&a->labels, ~shared);
  weft_labels_t columns = only(&b->labels, ~shared);
  weft_labels_t labels = with(with(batch, &rows, UINT64_MAX), &columns, UINT64_MAX);
  WEFT_REQUIRE(labels.count <= WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "a partial result has rank %d, which is over %d",
               labels.count, WEFT_MAX_RANK);
  weft_ir_value_t *left = inner.count ? as_matrices(self, a, batch, &rows, &inner) : arranged(self, a, &labels);
  weft_ir_value_t *right = inner.count ? as_matrices(self, b, batch, &inner, &columns) : arranged(self, b, &labels);
  const weft_op_def_t *op = inner.count ? &weft_op_product : &weft_op_mul;
  *a = term_of(self, WEFT_BUILD_OP(self->graph, op, NULL, left, right), labels);
  return WEFT_OK;
}

// The term that leaves the least when it is joined with the first.
static uint32_t best_partner(const summation_t *self) {
  uint32_t best = 0;
  double least = 0;
  for (uint32_t i = 1; i < self->count; i++) {
    uint64_t both = weft_labels_set(&self->terms[0].labels) | weft_labels_set(&self->terms[i].labels);
    uint64_t left = both & needed_beyond(self, 0, i);
    double size = 1;
    for (int label = 0; label < WEFT_LABELS; label++)
      size *= left & weft_label_bit(label) ? (double)self->equation.sizes[label] : 1;
    if (best && size >= least) continue;
    best = i;
    least = size;
  }
  return best;
}

static weft_status_t einsum_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  summation_t self = {.graph = graph, .count = node->input_count};
  WEFT_TRY(weft_equation_read(node, &self.equation));
  for (uint32_t i = 0; i < self.count; i++) {
    if (weft_type_count(&node->inputs[i]->type)) continue;
    const weft_type_t *type = weft_output_type(node);
    *out_values = weft_build_broadcast(graph, weft_build_scalar(graph, type->dtype, 0), type);
    return WEFT_OK;
  }
  for (uint32_t i = 0; i < self.count; i++)
    self.terms[i] = operand_term(&self, node->inputs[i], &self.equation.operands[i]);
  for (uint32_t i = 0; i < self.count; i++) self.terms[i] = summed(&self, self.terms[i], needed_beyond(&self, i, i));
  while (self.count > 1) {
    uint32_t partner = best_partner(&self);
    WEFT_TRY(join(&self, &self.terms[0], &self.terms[partner], needed_beyond(&self, 0, partner)));
    self.terms[partner] = self.terms[--self.count];
  }
  *out_values = arranged(&self, &self.terms[0], &self.equation.output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_einsum = {
    .name = "einsum",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = WEFT_MANY,
    .attributes = "equation:string",
    .infer = einsum_infer,
    .expand = einsum_expand,
};
