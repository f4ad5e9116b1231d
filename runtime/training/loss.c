// The losses. An output's type may be unknown until its dimensions are bound, so sizes come from `shape` nodes.
#include "runtime/ir/api/edit.h"
#include "runtime/training/step.h"

weft_value_t weft_training_reduce(weft_graph_t *graph, const char *op, weft_value_t x) {
  return weft_edit_apply(graph, op, WEFT_ATTRIBUTES(WEFT_INT("keepdims", 0)), &x, 1);
}

// Where the target's declared type has open dimensions, this keeps one of another size from being broadcast.
static weft_value_t fit_target(weft_graph_t *graph, weft_value_t target, weft_value_t shape) {
  weft_graph_name_next(graph, WEFT_TARGET);
  return weft_edit_apply(graph, "reshape", WEFT_ATTRIBUTES(WEFT_INT("allowzero", 1)), (weft_value_t[]){target, shape},
                         2);
}

// True at each target's class. Looking the class up fails the launch if there is no such class. A negative one is moved
// past the end first, or it would count from there.
static weft_value_t mark_classes(weft_graph_t *graph, weft_value_t scores, weft_value_t target,
                                 weft_value_t *out_shape) {
  weft_value_t shape = weft_unary(graph, "shape", scores);
  weft_value_t column[] = {weft_slice(graph, shape, 0, 0, -1), weft_integers(graph, &(int64_t){1}, 1)};
  target = fit_target(graph, target, *out_shape = weft_concat(graph, column, 2, 0));
  weft_value_t zero = weft_scalar(graph, WEFT_I64, 0);
  weft_value_t count = weft_gather(graph, shape, weft_scalar(graph, WEFT_I64, -1), 0);
  weft_value_t classes =
      weft_edit_apply(graph, "range", NULL, (weft_value_t[]){zero, count, weft_scalar(graph, WEFT_I64, 1)}, 3);
  target = weft_where(graph, weft_binary(graph, "less", target, zero), count, target);
  weft_graph_name_next(graph, "class of each " WEFT_TARGET);
  return weft_binary(graph, "equal", weft_gather(graph, classes, target, 0), classes);
}

// The elements of `x` that count: how many, and if some do not, which.
typedef struct counted {
  weft_value_t count, is_real;
} counted_t;

static counted_t count_elements(const weft_training_step_t *step, weft_value_t x, weft_value_t shape,
                                weft_dtype_t dtype) {
  weft_graph_t *graph = step->graph;
  weft_value_t size = weft_unary(graph, "size", x);
  if (!step->options->counts_rows) return (counted_t){weft_cast(graph, size, dtype), WEFT_NONE};
  weft_value_t zero = weft_scalar(graph, WEFT_I64, 0);
  weft_value_t rows = weft_graph_input(graph, WEFT_ROWS, (weft_type_t){.dtype = WEFT_I64});
  weft_value_t count = weft_mul(graph, weft_div(graph, size, weft_gather(graph, shape, zero, 0)), rows);
  weft_value_t places =
      weft_edit_apply(graph, "range", NULL, (weft_value_t[]){zero, size, weft_scalar(graph, WEFT_I64, 1)}, 3);
  return (counted_t){weft_cast(graph, count, dtype),
                     weft_binary(graph, "less", weft_binary(graph, "reshape", places, shape), count)};
}

static weft_value_t only_real(weft_graph_t *graph, counted_t counted, weft_value_t x, weft_dtype_t dtype) {
  return counted.is_real ? weft_where(graph, counted.is_real, x, weft_scalar(graph, dtype, 0)) : x;
}

static weft_value_t largest_of_row(weft_graph_t *graph, weft_value_t x) {
  return weft_binary(graph, "reduce_max", x, weft_integers(graph, &(int64_t){-1}, 1));
}

// The gradient has the closed form (softmax - one-hot) / count, so the backward steps wait for no more than a softmax.
// A target's probability may underflow, but the largest in its row cannot, and their logarithms differ as their scores
// do.
static weft_objective_t cross_entropy(const weft_training_step_t *step, weft_value_t scores, weft_value_t target,
                                      weft_dtype_t dtype) {
  weft_graph_t *graph = step->graph;
  weft_value_t shape;
  weft_value_t is_class = mark_classes(graph, scores, target, &shape);
  counted_t counted = count_elements(step, target, shape, dtype);
  weft_value_t count = counted.count;
  scores = weft_cast(graph, scores, dtype);
  weft_value_t probabilities = weft_softmax(graph, scores, -1);
  weft_value_t errors = weft_sub(graph, probabilities, weft_cast(graph, is_class, dtype));
  weft_value_t margins = weft_sub(graph, largest_of_row(graph, scores), scores);
  weft_value_t surprises = weft_sub(graph, margins, weft_unary(graph, "log", largest_of_row(graph, probabilities)));
  weft_value_t terms = weft_where(graph, is_class, weft_div(graph, surprises, count), weft_scalar(graph, dtype, 0));
  weft_value_t loss = weft_training_reduce(graph, "reduce_sum", only_real(graph, counted, terms, dtype));
  return (weft_objective_t){loss, scores, only_real(graph, counted, weft_div(graph, errors, count), dtype)};
}

static weft_objective_t mean_of(const weft_training_step_t *step, weft_value_t terms, weft_dtype_t dtype) {
  weft_graph_t *graph = step->graph;
  weft_value_t mean;
  if (step->options->counts_rows) {
    counted_t counted = count_elements(step, terms, weft_unary(graph, "shape", terms), dtype);
    mean = weft_div(graph, weft_training_reduce(graph, "reduce_sum", only_real(graph, counted, terms, dtype)),
                    counted.count);
  } else {
    mean = weft_training_reduce(graph, "reduce_mean", terms);
  }
  return (weft_objective_t){.loss = mean, .y = mean};
}

static weft_objective_t mean_squared_error(const weft_training_step_t *step, weft_value_t values, weft_value_t target,
                                           weft_dtype_t dtype) {
  weft_graph_t *graph = step->graph;
  target = fit_target(graph, target, weft_unary(graph, "shape", values));
  weft_value_t errors = weft_sub(graph, weft_cast(graph, values, dtype), weft_cast(graph, target, dtype));
  return mean_of(step, weft_mul(graph, errors, errors), dtype);
}

weft_status_t weft_training_add_loss(weft_training_step_t *step, weft_value_t output, weft_objective_t *out_objective) {
  weft_graph_t *graph = step->graph;
  weft_loss_t loss = step->options->loss;
  weft_type_t type = weft_value_type(graph, output);
  weft_dtype_t dtype = type.dtype == WEFT_F64 ? WEFT_F64 : WEFT_F32;
  WEFT_EXPECT(type.dtype == WEFT_DTYPE_UNKNOWN || weft_dtype_is_float(type.dtype),
              "output \"%s\" is %s, but a loss needs floats", step->options->output, WEFT_SHOW(graph, &type));
  WEFT_EXPECT(loss == WEFT_LOSS_OUTPUT || !weft_table_get_string(&graph->input_names, WEFT_TARGET),
              "the model has an input \"" WEFT_TARGET "\" already, which only a model that gives its own loss may");
  if (loss == WEFT_LOSS_OUTPUT) {
    *out_objective = mean_of(step, weft_cast(graph, output, dtype), dtype);
  } else if (loss == WEFT_LOSS_MSE) {
    *out_objective = mean_squared_error(step, output, weft_graph_input(graph, WEFT_TARGET, type), dtype);
  } else {
    WEFT_EXPECT(type.rank != 0, "output \"%s\" is %s, but cross-entropy needs an axis of classes",
                step->options->output, WEFT_SHOW(graph, &type));
    type.dtype = WEFT_I64;
    if (type.rank > 0) type.rank--;
    *out_objective = cross_entropy(step, output, weft_graph_input(graph, WEFT_TARGET, type), dtype);
  }
  return weft_graph_report(graph);
}
