// Every gradient rule against central finite differences in float64, on every family's cases and on those below.
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/ops/batch.h"
#include "tests/support/projection.h"

// Both sides of each kink, the inside of each domain, and broadcasting for each input.
#define WIDE "f64[3,4]<-4 4>"
#define POSITIVE "f64[3,1]<0.5 2>"
#define ROW "f64[4]<0.5 2>"
#define HEADS "f64[2,4,3,5], f64[2,2,4,5], f64[2,2,4,3]"

// clang-format off
static const char *const formulas[] = {
  "relu(" WIDE ")", "abs(" WIDE ")", "softsign(" WIDE ")", "hard_swish(f64[40]<-5 5>)", "mish(" WIDE ")",
  "softplus(" WIDE ")", "gelu_tanh(" WIDE ")", "silu(" WIDE ")", "sigmoid(" WIDE ")", "reciprocal(" ROW ")",
  "sqrt(" ROW ")", "log(" ROW ")", "acosh(f64[4]<1.5 4>)",
  "add(f64[3,1], f64[4])", "sub(f64[3,1], f64[4])", "mul(f64[3,1], f64[2,1,4])", "div(f64[3,1], " ROW ")",
  "pow(" POSITIVE ", f64[4]<-3 3>)", "pow(" WIDE ", literal f64[4]{0 1 2 3})", "mixed_pow(" POSITIVE ", f64[4])",
  "max(f64[3,1], f64[9])", "min(f64[3,1], f64[9])", "mod(" WIDE ", " ROW ")", "fmod(" WIDE ", " ROW ")",
  "leaky_relu(" WIDE ", " ROW ")", "elu(" WIDE ", " ROW ")", "celu(" WIDE ", " ROW ")", "saturate(" WIDE ", " ROW ")",
  "selu(" WIDE ", " ROW ", " POSITIVE ")", "hard_sigmoid(f64[3,4], f64[4], f64[3,1]<0 1>)",
  "clip(f64[5,1,1], f64[5,1], f64[5])", "where(bool[3,4], f64[3,1], f64[4])",
  "cast_like(f64[3], f64[1])", "identity(f64[3])", "squeeze(f64[1,3])", "unsqueeze(f64[3], [0])", "flatten(f64[2,3,2])",
  "split(f64[2,5], axis=1, outputs=3)", "constant_of_shape([2,3], f64[1])", "instance_norm(f64[2,3,4], f64[3], f64[3])",

  "reduce_prod(f64[3,3]{1 2 3 0 4 5 0 6 0}, [1])", "reduce_max(f64[2,3,4], [0,2], keepdims=0)", "reduce_min(f64[2,3,4], [1])",
  "reduce_l1(f64[3,4], [0])", "reduce_l2(f64[3,4], [1], keepdims=0)", "reduce_log_sum(" ROW ")",
  "reduce_log_sum_exp(" WIDE ", [0])", "variance(f64[3,4], [1], correction=1)", "log_softmax(f64[2,3,4], axis=1)",
  "lp_norm(f64[3,4])", "nll_loss(f64[4,3,2], i64[4,2]<0 2>, f64[3]<0.5 2>, ignore_index=1)",
  "layer_norm(f64[2,3,4], f64[4], f64[4], outputs=3)", "rms_norm(f64[2,3,4], f64[3,4], axis=1)",
  "gemm(f64[3,2], f64[4,3], f64[2,1], transA=1, transB=1, alpha=0.5, beta=2.0)",
  "attention(" HEADS ", f64[2,1,3,4], causal=1)", "attention(" HEADS ", f64[3,1]{0 -inf 1}, guard=1)",
  "multi_head_attention(" HEADS ", f64[3,6], f64[2,2,2,5], f64[2,2,2,3], softcap=2.0, outputs=4)",
  "packed_attention(f64[2,3,12], i32[2]{5 4}, f64[2,2,2,2,2], f64[1,2,3,5], num_heads=2, outputs=2)",

  "slice(f64[4,9,5], [1,7,-1], [4,0,-99], [0,1,2], [2,-3,-1])", "pad(f64[2,3], [1,-1,0,2], f64[])",
  "gather(f64[2,3,2], i32[2,4]<-3 2>, axis=1)", "gather_nd(f64[2,3,2], i64[2,7,1]<-3 2>, batch_dims=1)",
  "cumulative_product(f64[2,5]{2 3 0 4 0 5 0 2 3 4}, [1])",
  "cumulative_product(f64[2,5]{2 3 0 4 0 5 0 2 3 4}, [1], exclusive=1, reverse=1)",
  "cumulative_sum(f64[3,4], [0], exclusive=1, reverse=1)", "sort(f64[3,9], descending=1)", "top_k(f64[9,2], [3], axis=0)",
  "scatter_elements(f64[2,3], i64[2,5]<-3 2>, f64[2,5], axis=1, reduction=max)",
  "scatter_nd(f64[3,2], i64[5,1]<-3 2>, f64[5,2], reduction=min)",
  "scatter_nd(f64[3]{2 0 3}, i64[5,1]{0 0 1 1 2}, f64[5]{0 4 0 5 6}, reduction=mul)",

  "conv(T[2,2,4,4], T[3,2,3,3], T[3], T[2,3,4,4], pads=[1,1,1,1])",
  "conv(T[2,2,4,4], T[3,2,1,1], strides=[2,2])",
  "conv(T[1,3,5,4], T[3,1,3,3], group=3, strides=[2,1], auto_pad=SAME_UPPER)",
  "conv(T[2,4,6], T[6,2,2], -, T[2,6,2], group=2, strides=[4], dilations=[3], auto_pad=SAME_LOWER)",
  "conv(T[2,2,3,4,3], T[4,1,2,2,2], T[4], group=2, strides=[1,2,2], dilations=[2,1,1], pads=[1,0,1,0,1,0])",
  "conv(T[1,1,7], T[2,1,2], strides=[3], auto_pad=VALID)",
  "conv(T[1,1,1], T[1,1,1], T[1], strides=[5], pads=[2,0])",
  "conv(T[0,2,3], T[2,2,2], T[2])",
  "conv(T[2,2,4], T[3,2,2], T[3], T[2,3,3], activation=clip, low=-0.5, high=0.5)",
  "conv(T[2,2,4], T[3,2,2], T[3], T[2,3,3], activation=hard_swish, residual_last=1)",
  "conv(T[2,2,4], T[3,2,2], activation='mul sigmoid', low=1.702, self_gated=1)",
  "conv(T[2,2,4], T[3,2,2], activation='floor exp')",
  "max_pool(T[2,2,5,5], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1])",
  "max_pool(T[2,2,5,4], kernel_shape=[2,2], strides=[2,2], ceil_mode=1)",
  "max_pool(T[1,2,3,3,4], kernel_shape=[2,2,2], dilations=[1,1,2], auto_pad=SAME_LOWER)",
  "max_pool(T[0,2,3], kernel_shape=[2])",
  "average_pool(T[2,2,5,4], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1)",
  "average_pool(T[2,2,5,4], kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1)",
  "average_pool(T[1,2,3,3,4], kernel_shape=[2,2,2], strides=[2,1,1], dilations=[1,1,2], auto_pad=SAME_UPPER)",
  "average_pool(T[2,0,3], kernel_shape=[2])",
  "global_max_pool(T[2,3,2,3])",
  "global_average_pool(T[2,3,2,3])",
  "batch_norm(T[3,2,2,2], T[2], T[2], T[2], T[2]{0.5 2})",
  "batch_norm(T[3,2,2,2], T[2], T[2], T[2], T[2]{0.5 2}, training_mode=1, outputs=3)",
  "conv_transpose(T[2,2,3,2], T[2,3,3,2], T[3], strides=[2,2], pads=[1,0,1,0], output_padding=[1,0])",
  "conv_transpose(T[1,4,3], T[4,2,3], T[4], group=2, strides=[3], dilations=[2])",
};
// clang-format on

enum { MOST_ELEMENTS = 3000, DIRECTIONS = 3 };
static const double step = 1e-6;
static const double tolerance = 1e-6;

// The inputs of an op, a bit for each, that have been floats in a case and that have had a slope compared.
typedef struct coverage {
  uint32_t floats, compared;
} coverage_t;

typedef struct check {
  const char *formula;
  weft_dtype_t dtype;
  formula_graph_t built;
  weft_session_t *session;
  size_t node_count, projection;
  weft_table_t *coverage;
  uint64_t seed;
} check_t;

static coverage_t *coverage_of(weft_table_t *table, const weft_op_def_t *op) {
  coverage_t *coverage = weft_table_get(table, op->name, strlen(op->name));
  if (!coverage) weft_table_put(table, op->name, strlen(op->name), coverage = WEFT_NEW(table->pool, coverage_t, 1));
  return coverage;
}

// Gives whether any node reads the graph's input.
static bool note_readers(const check_t *check, size_t input, bool is_compared) {
  const weft_graph_t *graph = check->built.graph;
  bool is_read = false;
  for (size_t n = 0; n < check->node_count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (!weft_input_is_read(node, i) || node->inputs[i]->id != weft_graph_input_at(graph, input)) continue;
      coverage_of(check->coverage, node->op)->floats |= WEFT_BIT(i);
      if (is_compared) coverage_of(check->coverage, node->op)->compared |= WEFT_BIT(i);
      is_read = true;
    }
  }
  return is_read;
}

static double evaluate_moved(const check_t *check, size_t input, const weft_tensor_t *direction, double distance) {
  const weft_tensor_t *x = &check->built.inputs.items[input];
  weft_tensor_t moved = test_random_tensor(x->type, 0, 0);
  for (int64_t i = 0; i < weft_type_count(&x->type); i++)
    weft_tensor_set(&moved, i, weft_tensor_get(x, i) + distance * weft_tensor_get(direction, i));
  EXPECT_OK(weft_session_set_input(check->session, weft_graph_input_name(check->built.graph, input), &moved));
  free(moved.data);
  return test_evaluate(check->session, check->projection);
}

// Nothing is compared at a kink or a jump, or where rounding would swamp the difference.
static void check_direction(check_t *check, size_t input, size_t output) {
  weft_tensor_t direction = test_random_tensor(check->built.inputs.items[input].type, 1, weft_random(&check->seed));
  double above = evaluate_moved(check, input, &direction, step);
  double below = evaluate_moved(check, input, &direction, -step);
  double middle = evaluate_moved(check, input, &direction, 0);
  weft_tensor_t gradient;
  double got = 0;
  if (EXPECT_OK(weft_session_output(check->session, output, &gradient))) {
    for (int64_t i = 0; i < weft_type_count(&gradient.type); i++)
      got += weft_tensor_get(&gradient, i) * weft_tensor_get(&direction, i);
  }
  free(direction.data);
  double want = (above - below) / (2 * step);
  double scale = 1 + fabs(want);
  if (!(fabs(above + below - 2 * middle) < 1e-4 * step * scale && fabs(middle) < 1e3 * scale && fabs(want) < 1e4))
    return;
  EXPECT_THAT(fabs(got - want) <= tolerance * scale, "%s: the slope along input %zu is %.9g, not %.9g", check->formula,
              input, got, want);
  note_readers(check, input, fabs(want) > 1e3 * tolerance);
}

static bool start(check_t *check) {
  weft_session_destroy(check->session);
  check->session = NULL;
  weft_engine_t *engine = NULL;
  weft_status_t status = weft_engine_create(check->built.graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), &engine);
  if (status == WEFT_OK) status = batch_run(&(batch_t){.formulas = check->built}, engine, &check->session);
  weft_engine_destroy(engine);
  return EXPECT_THAT(status == WEFT_OK, "%s: %s", check->formula, weft_last_error());
}

static bool absorbs_the_step(const weft_tensor_t *x) {
  for (int64_t i = 0; x->type.dtype == WEFT_F64 && i < weft_type_count(&x->type); i++) {
    double size = fabs(weft_tensor_get(x, i));
    if (isfinite(size) && size * DBL_EPSILON > step * tolerance / 10) return true;
  }
  return false;
}

// Users' graphs hold no internal ops, and a gradient has none of its own.
static bool is_worth_checking(const check_t *check) {
  const weft_graph_t *graph = check->built.graph;
  if (strstr(check->formula, "unpack_blocks(")) return false;  // It has no gradient, and no form in double.
  int64_t elements = 0;
  for (size_t i = 0; i < check->built.inputs.count; i++) {
    if (absorbs_the_step(&check->built.inputs.items[i])) return false;
    elements += weft_type_count(&check->built.inputs.items[i].type);
  }
  for (size_t n = 0; n < graph->nodes.count; n++) {
    if (graph->nodes.items[n]->op->traits & (WEFT_OP_INTERNAL | WEFT_OP_NO_GRADIENT)) return false;
  }
  return elements <= MOST_ELEMENTS;
}

static void check_inputs(check_t *check) {
  weft_graph_t *graph = check->built.graph;
  WEFT_LIST(weft_value_t) xs = {0};
  WEFT_LIST(size_t) inputs = {0};
  for (size_t i = 0; i < check->built.inputs.count; i++) {
    if (check->built.inputs.items[i].type.dtype != check->dtype || !note_readers(check, i, false)) continue;
    WEFT_PUSH(&graph->pool, xs, weft_graph_input_at(graph, i));
    WEFT_PUSH(&graph->pool, inputs, i);
  }
  if (!xs.count || !start(check)) return;
  check->projection = test_output_gradients(graph, test_add_projection(graph, check->session), xs.items, xs.count);
  if (!start(check) || check->dtype != WEFT_F64) return;
  for (size_t i = 0; i < xs.count * DIRECTIONS; i++)
    check_direction(check, inputs.items[i % xs.count], check->projection + 1 + i % xs.count);
}

// Every float gets one type, and every weight becomes an input.
static const char *retyped(weft_pool_t *pool, const char *formula, const char *type) {
  const char *const changes[][2] = {{"bf16", type}, {"f16", type}, {"f32", type}, {"f64", type}, {"weight ", ""}};
  weft_text_t text = {.pool = pool};
  while (*formula) {
    size_t i = 0;
    while (i < WEFT_COUNT(changes) && strncmp(formula, changes[i][0], strlen(changes[i][0])) != 0) i++;
    bool is_changed = i < WEFT_COUNT(changes);
    weft_text_append(&text, "%.*s", is_changed ? 3 : 1, is_changed ? changes[i][1] : formula);
    formula += is_changed ? strlen(changes[i][0]) : 1;
  }
  return weft_text_string(&text);
}

static void check_formula(weft_table_t *coverage, const char *formula, weft_dtype_t dtype) {
  check_t check = {.formula = retyped(coverage->pool, formula, weft_dtype_name(dtype)),
                   .dtype = dtype,
                   .built.graph = test_graph(),
                   .coverage = coverage};
  formula_add(&check.built, check.formula, dtype, NULL);
  check.node_count = check.built.graph->nodes.count;
  if (is_worth_checking(&check)) check_inputs(&check);
  weft_session_destroy(check.session);
  weft_graph_destroy(check.built.graph);
}

static void check_every_formula(weft_table_t *coverage, weft_dtype_t dtype) {
  for (size_t i = 0; i < WEFT_COUNT(formulas); i++) check_formula(coverage, formulas[i], dtype);
  for (const op_family_t *family = op_families(); family; family = family->next) {
    for (const op_case_t *entry = family->cases; entry < family->cases + family->count; entry++) {
      if (entry->error) continue;
      if (!entry->types || strchr(entry->types, 'f')) check_formula(coverage, entry->formula, dtype);
    }
  }
}

// Differences say nothing in float16, but a rule that mixes up its types fails here.
TEST(op_gradients, every_rule_runs_in_float16) {
  weft_pool_t pool = {0};
  check_every_formula(&(weft_table_t){.pool = &pool}, WEFT_F16);
  weft_pool_clear(&pool);
}

TEST(op_gradients, every_rule_agrees_with_finite_differences) {
  weft_pool_t pool = {0};
  weft_table_t table = {.pool = &pool};
  check_every_formula(&table, WEFT_F64);
  const weft_op_def_t *op;
  for (size_t index = 0; (op = weft_op_at(index)); index++) {
    // A formula cannot spell a structured op, and internal ops are reached through the expansions.
    uint32_t apart = WEFT_OP_INTERNAL | WEFT_OP_STRUCTURED | WEFT_OP_EFFECT | WEFT_OP_NO_GRADIENT;
    if ((op->traits & apart) || op->gradient == weft_gradient_is_zero) continue;
    coverage_t *coverage = coverage_of(&table, op);
    // The indices of one_hot may be floats, and have no slope.
    uint32_t missed = coverage->floats & ~coverage->compared & (op == &weft_op_one_hot ? ~1U : ~0U);
    EXPECT_THAT(coverage->compared && !missed, "no case checks %s, or its inputs of the bits %#x", op->name, missed);
  }
  weft_pool_clear(&pool);
}

static int draw(uint64_t *state, int least, int most) {
  return least + (int)(weft_random(state) % (uint64_t)(most - least + 1));
}

TEST(op_gradients, random_windows_agree_with_finite_differences) {
  weft_pool_t pool = {0};
  weft_table_t table = {.pool = &pool};
  uint64_t state = 1;
  for (int i = 0; i < 60; i++) {
    int taps = draw(&state, 1, 3);
    int stride = draw(&state, 1, 4);
    int dilation = draw(&state, 1, 3);
    int before = draw(&state, 0, 4);
    int after = draw(&state, 0, 4);
    int size = draw(&state, 0, 4) + WEFT_MAX((taps - 1) * dilation + 1 - before - after, 1);
    int groups = draw(&state, 1, 2);
    char window[96];
    char formula[192];
    snprintf(window, sizeof window, "kernel_shape=[%d], strides=[%d], dilations=[%d], pads=[%d,%d]", taps, stride,
             dilation, before, after);
    snprintf(formula, sizeof formula, "conv(T[2,2,%d], T[4,%d,%d], group=%d, %s)", size, 2 / groups, taps, groups,
             window);
    check_formula(&table, formula, WEFT_F64);
    // A window of padding alone gives -inf, which would leave nothing to compare.
    snprintf(formula, sizeof formula, "max(max_pool(T[1,2,%d], ceil_mode=%d, %s), literal T[]{-2})", size, i % 2,
             window);
    check_formula(&table, formula, WEFT_F64);
    snprintf(formula, sizeof formula, "average_pool(T[1,2,%d], ceil_mode=%d, count_include_pad=%d, %s)", size, i % 2,
             i / 2 % 2, window);
    check_formula(&table, formula, WEFT_F64);
  }
  weft_pool_clear(&pool);
}
