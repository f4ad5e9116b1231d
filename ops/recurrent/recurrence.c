// The attributes, shape rule and reference of `recurrence`.
#include "ops/recurrent/recurrence.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#define FUNCTION_ROW(name, count, alpha, beta, ...) {#name, count, {alpha, beta}},
static const struct {
  const char *name;
  int parameter_count;
  double defaults[2];
} functions[] = {WEFT_CELL_FUNCTIONS(FUNCTION_ROW, , , )};

// Only a function that has an alpha or a beta takes one from the list of those.
static weft_status_t read_function(const weft_ir_node_t *node, const char **names, size_t *taken,
                                   weft_cell_function_t *out_function) {
  size_t length = strcspn(*names, " ");
  size_t code = 0;
  while (strncasecmp(functions[code].name, *names, length) != 0 || functions[code].name[length]) {
    WEFT_REQUIRE(++code < WEFT_COUNT(functions), WEFT_ERROR_UNSUPPORTED, "there is no activation \"%.*s\"", (int)length,
                 *names);
  }
  *names += length + ((*names)[length] == ' ');
  double parameters[2] = {functions[code].defaults[0], functions[code].defaults[1]};
  for (int i = 0; i < 2 && i < functions[code].parameter_count; i++) {
    const weft_attribute_t *list = weft_attributes_find(node->attributes, i ? "activation_beta" : "activation_alpha");
    if (list && taken[i] < list->count) parameters[i] = list->as.reals[taken[i]++];
  }
  *out_function = (weft_cell_function_t){(int64_t)code, parameters[0], parameters[1]};
  return WEFT_OK;
}

weft_status_t weft_cell_read(const weft_ir_node_t *node, int64_t kind, weft_cell_t *out_cell) {
  static const struct {
    int gates, functions;
    const char *defaults;
  } kinds[] = {[WEFT_CELL_RNN] = {1, 1, "Tanh Tanh"},
               [WEFT_CELL_GRU] = {3, 2, "Sigmoid Tanh Sigmoid Tanh"},
               [WEFT_CELL_LINEAR_GRU] = {3, 2, "Sigmoid Tanh Sigmoid Tanh"},
               [WEFT_CELL_LSTM] = {4, 3, "Sigmoid Tanh Tanh Sigmoid Tanh Tanh"}};
  int direction = 0;
  WEFT_TRY(weft_node_choice(node, "direction", (const char *[]){"forward", "reverse", "bidirectional", 0}, &direction));
  *out_cell = (weft_cell_t){.kind = kind,
                            .gates = kinds[kind].gates,
                            .directions = direction == 2 ? 2 : 1,
                            .reverses = direction > 0,
                            .couples = weft_attribute_int(node->attributes, "input_forget", 0) != 0,
                            .clip = weft_attribute_float(node->attributes, "clip", INFINITY)};
  WEFT_EXPECT(out_cell->clip > 0, "clip is %g, and must be above 0", out_cell->clip);
  const char *names = weft_attribute_string(node->attributes, "activations", kinds[kind].defaults);
  size_t taken[2] = {0};
  for (int64_t d = 0; d < out_cell->directions; d++) {
    for (int i = 0; i < kinds[kind].functions; i++) {
      WEFT_EXPECT(*names, "needs %d activations for each direction", kinds[kind].functions);
      WEFT_TRY(read_function(node, &names, taken, &out_cell->functions[d][i]));
    }
  }
  return WEFT_OK;
}

weft_recurrence_t weft_recurrence_of(const weft_ir_node_t *node) {
  const int64_t *dims = node->inputs[WEFT_RECURRENCE_PROJECTED]->type.dims;
  const weft_type_t *weights = &node->inputs[WEFT_RECURRENCE_WEIGHTS]->type;
  weft_recurrence_t self = {.steps = dims[0],
                            .batch = dims[1],
                            .hidden = dims[4],
                            .strips = weights->dims[2],
                            .is_quantized = weights->dtype == WEFT_I8};
  weft_cell_read(node, weft_attribute_int(node->attributes, "cell", 0), &self.cell);
  return self;
}

static weft_status_t recurrence_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[WEFT_RECURRENCE_PROJECTED]->type;
  node->outputs[0]->type = WEFT_TYPE(x->dtype, x->dims[0], x->dims[1], x->dims[2], x->dims[4]);
  for (uint32_t i = 1; i < node->output_count; i++)
    node->outputs[i]->type = WEFT_TYPE(x->dtype, x->dims[2], x->dims[1], x->dims[4]);
  return WEFT_OK;
}

static double recurrence_work(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[WEFT_RECURRENCE_PROJECTED]->type;
  return 2 * (double)weft_type_count(x) * (double)x->dims[4];
}

// The reference

// One sequence in one direction.
typedef struct chain {
  weft_recurrence_t shape;
  const weft_array_t *inputs;
  int64_t direction, row, time;
  double *hidden, *cell, *source, *sums;
} chain_t;

static int64_t offset_of(const weft_array_t *array, const int64_t *place) {
  int64_t offset = 0;
  for (int32_t axis = 0; axis < array->layout.type.rank; axis++) offset += place[axis] * array->layout.strides[axis];
  return offset;
}

static double element(const weft_array_t *array, const int64_t *place) {
  if (!array->data) return 0;
  return weft_number_at(array->layout.type.dtype, array->data, array->layout.offset + offset_of(array, place), WEFT_F64)
      .real;
}

// An input that is left out is all zeros.
#define AT(self, input, ...) element(&(self)->inputs[WEFT_RECURRENCE_##input], (int64_t[WEFT_MAX_RANK]){__VA_ARGS__})
#define PUT(array, value, ...)                                                           \
  weft_array_store(array, offset_of(array, (int64_t[WEFT_MAX_RANK]){__VA_ARGS__}), 0, 1, \
                   &(weft_number_t){.real = value})

static double apply(const chain_t *self, int index, double x) {
  const weft_cell_function_t *function = &self->shape.cell.functions[self->direction][index];
  double alpha = function->alpha;
  double beta = function->beta;
#define FUNCTION_CASE(name, count, default_alpha, default_beta, value) \
  case WEFT_CELL_##name: return value;
  switch (function->code) {
    WEFT_CELL_FUNCTIONS(FUNCTION_CASE, exp, tanh, log1p)
    default: return x;
  }
}

// Function `index` of gate `gate` at unit `j`, given the part that comes from the state.
static double open_gate(const chain_t *self, int index, int64_t gate, int64_t j, double from_state) {
  double x = from_state + AT(self, PROJECTED, self->time, self->row, self->direction, gate, j);
  double clip = self->shape.cell.clip;
  return apply(self, index, fabs(x) > clip ? copysign(clip, x) : x);
}

// As DynamicQuantizeLinear and then DequantizeLinear would.
static void round_to_bytes(double *x, int64_t count) {
  double low = 0;
  double high = 0;
  for (int64_t i = 0; i < count; i++) low = fmin(low, x[i]), high = fmax(high, x[i]);
  double scale = high > low ? (high - low) / 255 : 1;
  double zero = nearbyint(-low / scale);
  for (int64_t i = 0; i < count; i++) x[i] = fmin(fmax(nearbyint(x[i] / scale), -zero), 255 - zero) * scale;
}

// The product of `source` with the weights of some gates.
static void multiply(const chain_t *self, int64_t first_gate, int64_t end_gate) {
  int64_t size = self->shape.hidden;
  int64_t d = self->direction;
  if (self->shape.is_quantized) round_to_bytes(self->source, size);
  for (int64_t column = first_gate * size; column < end_gate * size; column++) {
    int64_t j = column % size;
    double zero = AT(self, ZEROS, d, column);
    double sum = 0;
    for (int64_t k = 0; k < size; k++)
      sum +=
          self->source[k] * (AT(self, WEIGHTS, d, column / size, j / WEFT_CELL_STRIP, k, j % WEFT_CELL_STRIP) - zero);
    self->sums[column] = self->shape.is_quantized ? sum * AT(self, SCALES, d, column) : sum;
  }
}

static void advance(const chain_t *self) {
  int64_t size = self->shape.hidden;
  int64_t kind = self->shape.cell.kind;
  int64_t d = self->direction;
  const double *sums = self->sums;
  memcpy(self->source, self->hidden, size * sizeof *self->source);
  multiply(self, 0, kind == WEFT_CELL_GRU ? 2 : self->shape.cell.gates);
  if (kind == WEFT_CELL_GRU) {
    for (int64_t j = 0; j < size; j++) self->source[j] *= open_gate(self, 0, 1, j, sums[size + j]);
    multiply(self, 2, 3);
  }
  for (int64_t j = 0; j < size; j++) {
    if (kind == WEFT_CELL_RNN) {
      self->hidden[j] = open_gate(self, 0, 0, j, sums[j]);
    } else if (kind == WEFT_CELL_LSTM) {
      double c = self->cell[j];
      double in = open_gate(self, 0, 0, j, sums[j] + AT(self, TERMS, d, j) * c);
      double forget = open_gate(self, 0, 2, j, sums[2 * size + j] + AT(self, TERMS, d, 2 * size + j) * c);
      c = (self->shape.cell.couples ? 1 - in : forget) * c + in * open_gate(self, 1, 3, j, sums[3 * size + j]);
      self->hidden[j] = open_gate(self, 0, 1, j, sums[size + j] + AT(self, TERMS, d, size + j) * c) * apply(self, 2, c);
      self->cell[j] = c;
    } else {
      double update = open_gate(self, 0, 0, j, sums[j]);
      double reset = kind == WEFT_CELL_GRU ? 1 : open_gate(self, 0, 1, j, sums[size + j]);
      double candidate = open_gate(self, 1, 2, j, reset * (sums[2 * size + j] + AT(self, TERMS, d, j)));
      self->hidden[j] = (1 - update) * candidate + update * self->hidden[j];
    }
  }
}

// A sequence of length 0 ends with states of zeros, as in ONNX Runtime.
static weft_status_t run_chain(chain_t *self, const weft_array_t *outputs) {
  const weft_recurrence_t *shape = &self->shape;
  int64_t d = self->direction;
  const weft_array_t *lengths = &self->inputs[WEFT_RECURRENCE_LENGTHS];
  int64_t length =
      lengths->data ? weft_array_at(lengths, self->row * lengths->layout.strides[0]).integer : shape->steps;
  WEFT_REQUIRE(length >= 0 && length <= shape->steps, WEFT_ERROR_FAULT,
               "a sequence's length is %" PRId64 ", outside 0 to %" PRId64, length, shape->steps);
  for (int64_t j = 0; j < shape->hidden; j++) {
    self->hidden[j] = length ? AT(self, HIDDEN, d, self->row, j) : 0;
    self->cell[j] = length ? AT(self, CELL, d, self->row, j) : 0;
  }
  bool reverses = shape->cell.reverses && d + 1 == shape->cell.directions;
  for (int64_t step = 0; step < shape->steps; step++) {
    self->time = reverses && step < length ? length - 1 - step : step;
    if (step < length) advance(self);
    for (int64_t j = 0; j < shape->hidden; j++)
      PUT(&outputs[0], step < length ? self->hidden[j] : 0, self->time, self->row, d, j);
  }
  for (int64_t j = 0; j < shape->hidden; j++) {
    PUT(&outputs[1], self->hidden[j], d, self->row, j);
    if (shape->cell.kind == WEFT_CELL_LSTM) PUT(&outputs[2], self->cell[j], d, self->row, j);
  }
  return WEFT_OK;
}

static weft_status_t recurrence_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                          const weft_array_t *outputs) {
  chain_t chain = {.shape = weft_recurrence_of(node), .inputs = inputs};
  int64_t size = chain.shape.hidden;
  chain.hidden = weft_allocate(node->graph->pool.context, (3 + chain.shape.cell.gates) * size, sizeof(double));
  WEFT_CHECK_MEMORY(chain.hidden);
  chain.cell = chain.hidden + size;
  chain.source = chain.cell + size;
  chain.sums = chain.source + size;
  weft_status_t status = WEFT_OK;
  for (int64_t i = 0; status == WEFT_OK && i < chain.shape.cell.directions * chain.shape.batch; i++) {
    chain.direction = i / chain.shape.batch;
    chain.row = i % chain.shape.batch;
    status = run_chain(&chain, outputs);
  }
  weft_release(node->graph->pool.context, chain.hidden);
  return status;
}

const weft_op_def_t weft_op_recurrence = {
    .name = "recurrence",
    .traits = WEFT_OP_INTERNAL,
    .required_inputs = 2,
    .optional_inputs = WEFT_RECURRENCE_INPUTS - 2,
    .extra_outputs = 2,
    .attributes = "cell:int input_forget:int " WEFT_RECURRENCE_ATTRIBUTES,
    .infer = recurrence_infer,
    .reference = recurrence_reference,
    .work = recurrence_work,
};
