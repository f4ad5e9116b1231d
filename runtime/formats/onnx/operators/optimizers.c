// The optimisers of ai.onnx.preview.training. After the rate and the step, their inputs are the tensors, the gradients
// and each kind of moment in turn. Their outputs are the same, less the gradients.
#include "runtime/formats/onnx/compose.h"

enum { RATE, STEP, FIRST_TENSOR, MOST_MOMENTS = 2 };

// One tensor. The gradient includes that of the L2 penalty, and the step is a double.
typedef struct update {
  weft_value_t rate, step, x, gradient, moments[MOST_MOMENTS];
} update_t;

static weft_value_t scaled(weft_onnx_call_t *call, weft_value_t x, double factor) {
  return weft_onnx_with_number(call, "mul", x, factor);
}

static weft_status_t update_each(weft_onnx_call_t *call, size_t moments,
                                 weft_status_t (*apply)(weft_onnx_call_t *call, update_t *update)) {
  size_t count = call->node->n_output / (1 + moments);
  WEFT_REQUIRE(
      call->node->n_output == count * (1 + moments) && call->node->n_input == FIRST_TENSOR + count * (2 + moments),
      WEFT_ERROR_FORMAT, "it needs a rate, a step, and %zu inputs and %zu outputs for each tensor", 2 + moments,
      1 + moments);
  WEFT_TRY(weft_onnx_expect_inputs(call, call->node->n_input));
  double penalty = weft_onnx_real(call, "norm_coefficient", 0);
  for (size_t i = 0; i < count; i++) {
    const weft_value_t *own = call->inputs.items + FIRST_TENSOR + i;
    update_t update = {.rate = weft_onnx_cast(call, weft_onnx_input(call, RATE), WEFT_F64), .x = own[0]};
    update.step = weft_onnx_cast(call, weft_onnx_input(call, STEP), WEFT_F64);
    update.gradient = WEFT_ONNX_APPLY(call, "add", scaled(call, update.x, penalty), own[count]);
    for (size_t m = 0; m < moments; m++) update.moments[m] = own[(2 + m) * count];
    WEFT_TRY(apply(call, &update));
    call->outputs[i] = update.x;
    for (size_t m = 0; m < moments; m++) call->outputs[(1 + m) * count + i] = update.moments[m];
  }
  return WEFT_OK;
}

static void descend(weft_onnx_call_t *call, update_t *update, weft_value_t direction) {
  weft_value_t rate = WEFT_ONNX_APPLY(call, "cast_like", update->rate, update->x);
  update->x = WEFT_ONNX_APPLY(call, "sub", update->x, WEFT_ONNX_APPLY(call, "mul", rate, direction));
}

static weft_value_t over_root(weft_onnx_call_t *call, weft_value_t x, weft_value_t squares) {
  double epsilon = weft_onnx_real(call, "epsilon", 1e-6);
  return WEFT_ONNX_APPLY(call, "div", x,
                         weft_onnx_with_number(call, "add", WEFT_ONNX_APPLY(call, "sqrt", squares), epsilon));
}

// `later`, or 1 at step 0.
static weft_value_t after_first_step(weft_onnx_call_t *call, const update_t *update, weft_value_t later) {
  weft_value_t is_later = weft_onnx_with_number(call, "greater", update->step, 0);
  return WEFT_ONNX_APPLY(call, "where", is_later, later, weft_scalar(call->graph, WEFT_F64, 1));
}

static weft_status_t apply_adagrad(weft_onnx_call_t *call, update_t *update) {
  weft_value_t decay = scaled(call, update->step, weft_onnx_real(call, "decay_factor", 0));
  update->rate = WEFT_ONNX_APPLY(call, "div", update->rate, weft_onnx_with_number(call, "add", decay, 1));
  update->moments[0] = WEFT_ONNX_APPLY(call, "add", update->moments[0],
                                       WEFT_ONNX_APPLY(call, "mul", update->gradient, update->gradient));
  descend(call, update, over_root(call, update->gradient, update->moments[0]));
  return WEFT_OK;
}

static weft_status_t apply_adam(weft_onnx_call_t *call, update_t *update) {
  double decays[] = {weft_onnx_real(call, "alpha", 0.9F), weft_onnx_real(call, "beta", 0.999F)};
  weft_value_t news[] = {update->gradient, WEFT_ONNX_APPLY(call, "mul", update->gradient, update->gradient)};
  weft_value_t biases[MOST_MOMENTS];
  for (int m = 0; m < MOST_MOMENTS; m++) {
    update->moments[m] =
        WEFT_ONNX_APPLY(call, "add", scaled(call, update->moments[m], decays[m]), scaled(call, news[m], 1 - decays[m]));
    weft_value_t left = WEFT_ONNX_APPLY(call, "pow", weft_scalar(call->graph, WEFT_F64, decays[m]), update->step);
    biases[m] = WEFT_ONNX_APPLY(call, "sub", weft_scalar(call->graph, WEFT_F64, 1), left);
  }
  weft_value_t correction = WEFT_ONNX_APPLY(call, "div", WEFT_ONNX_APPLY(call, "sqrt", biases[1]), biases[0]);
  update->rate = WEFT_ONNX_APPLY(call, "mul", update->rate, after_first_step(call, update, correction));
  descend(call, update, over_root(call, update->moments[0], update->moments[1]));
  update->x = scaled(call, update->x, 1 - weft_onnx_real(call, "norm_coefficient_post", 0));
  return WEFT_OK;
}

static weft_status_t apply_momentum(weft_onnx_call_t *call, update_t *update) {
  int looks_ahead = 0;
  WEFT_TRY(weft_onnx_choice(call, "mode", (const char *const[]){"standard", "nesterov", NULL}, &looks_ahead));
  double decay = weft_onnx_real(call, "alpha", 0);
  weft_value_t share =
      after_first_step(call, update, weft_scalar(call->graph, WEFT_F64, weft_onnx_real(call, "beta", 1)));
  weft_value_t push =
      WEFT_ONNX_APPLY(call, "mul", update->gradient, WEFT_ONNX_APPLY(call, "cast_like", share, update->x));
  weft_value_t velocity = update->moments[0] =
      WEFT_ONNX_APPLY(call, "add", scaled(call, update->moments[0], decay), push);
  descend(call, update,
          looks_ahead ? WEFT_ONNX_APPLY(call, "add", update->gradient, scaled(call, velocity, decay)) : velocity);
  return WEFT_OK;
}

static weft_status_t adagrad(weft_onnx_call_t *call) {
  return update_each(call, 1, apply_adagrad);
}

static weft_status_t adam(weft_onnx_call_t *call) {
  return update_each(call, 2, apply_adam);
}

static weft_status_t momentum(weft_onnx_call_t *call) {
  return update_each(call, 1, apply_momentum);
}

const weft_onnx_operator_t weft_onnx_optimizer_operators[] = {
    {"Adagrad", .translate = adagrad},
    {"Adam", .translate = adam},
    {"Momentum", .translate = momentum},
    {0},
};
