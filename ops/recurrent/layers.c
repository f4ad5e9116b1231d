// rnn, gru and lstm, with ONNX's operands and attributes: one product for the inputs of all steps, then a `recurrence`.
#include "ops/quantize/quantize.h"
#include "ops/recurrent/recurrence.h"
#include "runtime/ir/build/build.h"

enum { X, W, R, BIAS, LENGTHS, HIDDEN, CELL, PEEPHOLES };

// An LSTM's weights may be i8 or u8. Their scales and zero points are then one for each direction, or for each of its
// rows. Its input is quantised as a whole to meet them, and each sequence's hidden state at every step.
enum { W_SCALE = PEEPHOLES + 1, W_ZERO, R_SCALE, R_ZERO, INPUT_COUNT };

typedef struct layer {
  weft_cell_t cell;
  bool is_batch_first;
  int64_t steps, batch, hidden, columns;  // The last is the gates times the hidden units.
} layer_t;

static int64_t kind_of(const weft_ir_node_t *node) {
  int64_t kind = *(const int *)node->op->row;
  bool is_linear = kind == WEFT_CELL_GRU && weft_attribute_int(node->attributes, "linear_before_reset", 0);
  return is_linear ? WEFT_CELL_LINEAR_GRU : kind;
}

static weft_status_t layer_check(const weft_ir_node_t *node) {
  return weft_cell_read(node, kind_of(node), &(weft_cell_t){0});
}

static weft_status_t read_layer(const weft_ir_node_t *node, layer_t *out_layer) {
  const weft_type_t *x = &node->inputs[X]->type;
  const weft_type_t *r = &node->inputs[R]->type;
  WEFT_EXPECT(x->rank == 3 && r->rank == 3, "the input %s and the recurrent weights %s each need 3 axes",
              WEFT_SHOW_INPUT(node, X), WEFT_SHOW_INPUT(node, R));
  bool is_batch_first = weft_attribute_int(node->attributes, "layout", 0) != 0;
  *out_layer = (layer_t){.is_batch_first = is_batch_first,
                         .steps = x->dims[is_batch_first],
                         .batch = x->dims[!is_batch_first],
                         .hidden = r->dims[2]};
  WEFT_EXPECT(r->dims[2] && weft_dims_agree(r->dims[2], weft_attribute_int(node->attributes, "hidden_size", -1)),
              "the recurrent weights %s do not have hidden_size units, or have none", WEFT_SHOW_INPUT(node, R));
  WEFT_TRY(weft_cell_read(node, kind_of(node), &out_layer->cell));
  out_layer->columns = out_layer->cell.gates * out_layer->hidden;
  return WEFT_OK;
}

static weft_status_t expect_type(const weft_ir_node_t *node, uint32_t index, const char *role, weft_type_t needed) {
  const weft_ir_value_t *input = weft_input(node, index);
  if (!input) return WEFT_OK;
  bool fits = input->type.dtype == needed.dtype && input->type.rank == needed.rank;
  for (int32_t i = 0; fits && i < needed.rank; i++) fits = weft_dims_agree(input->type.dims[i], needed.dims[i]);
  WEFT_EXPECT(fits, "needs %s as its %s, not %s", WEFT_SHOW(node->graph, &needed), role, WEFT_SHOW_INPUT(node, index));
  return WEFT_OK;
}

// `scale` is the input that has their scales, before their zero points.
static weft_status_t expect_weights(const weft_ir_node_t *node, uint32_t index, uint32_t scale, const char *role,
                                    weft_type_t needed) {
  if (node->input_count <= W_SCALE) return expect_type(node, index, role, needed);
  WEFT_EXPECT(node->inputs[X]->type.dtype == WEFT_F32 && weft_input(node, scale) && weft_input(node, scale + 1),
              "quantised weights need scales, zero points and an input of f32");
  needed.dtype = node->inputs[index]->type.dtype == WEFT_U8 ? WEFT_U8 : WEFT_I8;
  WEFT_TRY(expect_type(node, index, role, needed));
  for (uint32_t i = scale; i <= scale + 1; i++) {
    weft_type_t type = WEFT_TYPE(i == scale ? WEFT_F32 : needed.dtype, needed.dims[0], needed.dims[1]);
    if (node->inputs[i]->type.rank < 2) type.rank = 1;
    WEFT_TRY(expect_type(node, i, i == scale ? "scales" : "zero points", type));
  }
  return WEFT_OK;
}

static weft_status_t layer_infer(const weft_ir_node_t *node) {
  layer_t self;
  WEFT_TRY(weft_expect_float(node, X));
  WEFT_TRY(read_layer(node, &self));
  if (self.hidden < 0) return WEFT_OK;
  const weft_type_t *x = &node->inputs[X]->type;
  int64_t directions = self.cell.directions;
  weft_type_t state = self.is_batch_first ? WEFT_TYPE(x->dtype, self.batch, directions, self.hidden)
                                          : WEFT_TYPE(x->dtype, directions, self.batch, self.hidden);
  WEFT_TRY(
      expect_weights(node, W, W_SCALE, "input weights", WEFT_TYPE(x->dtype, directions, self.columns, x->dims[2])));
  WEFT_TRY(expect_weights(node, R, R_SCALE, "recurrent weights",
                          WEFT_TYPE(x->dtype, directions, self.columns, self.hidden)));
  WEFT_TRY(expect_type(node, BIAS, "biases", WEFT_TYPE(x->dtype, directions, 2 * self.columns)));
  bool has_long_lengths = weft_input(node, LENGTHS) && node->inputs[LENGTHS]->type.dtype == WEFT_I64;
  WEFT_TRY(expect_type(node, LENGTHS, "lengths", WEFT_TYPE(has_long_lengths ? WEFT_I64 : WEFT_I32, self.batch)));
  WEFT_TRY(expect_type(node, HIDDEN, "hidden state", state));
  WEFT_TRY(expect_type(node, CELL, "cell state", state));
  WEFT_TRY(expect_type(node, PEEPHOLES, "peepholes", WEFT_TYPE(x->dtype, directions, 3 * self.hidden)));
  node->outputs[0]->type = self.is_batch_first ? WEFT_TYPE(x->dtype, self.batch, self.steps, directions, self.hidden)
                                               : WEFT_TYPE(x->dtype, self.steps, directions, self.batch, self.hidden);
  for (uint32_t i = 1; i < node->output_count; i++) node->outputs[i]->type = state;
  return WEFT_OK;
}

// The sum of both biases as one row, but for the part that a linear GRU resets. NULL if there are none.
static weft_ir_value_t *join_biases(weft_graph_t *graph, const layer_t *self, weft_ir_value_t *biases) {
  if (!biases) return NULL;
  int64_t columns = self->columns;
  int64_t shared = self->cell.kind == WEFT_CELL_LINEAR_GRU ? 2 * self->hidden : columns;
  weft_ir_value_t *parts[2] = {WEFT_BUILD(graph, add, weft_build_slice(graph, biases, 1, 0, shared),
                                          weft_build_slice(graph, biases, 1, columns, columns + shared))};
  if (shared < columns) {
    parts[1] = weft_build_slice(graph, biases, 1, shared, columns);
    parts[0] = weft_build_concat(graph, parts, 2, 1);
  }
  return weft_build_reshape(graph, parts[0], &WEFT_TYPE(biases->type.dtype, self->cell.directions * columns));
}

// Each gate's weights are filled up to whole strips with copies of one row, whose sums nothing reads.
static weft_ir_value_t *cut_into_strips(weft_graph_t *graph, const layer_t *self, weft_ir_value_t *r) {
  int64_t size = self->hidden;
  int64_t strips = (size + WEFT_CELL_STRIP - 1) / WEFT_CELL_STRIP;
  weft_type_t type = WEFT_TYPE(r->type.dtype, self->cell.directions, self->cell.gates, size, size);
  r = weft_build_reshape(graph, r, &type);
  if ((type.dims[2] = strips * WEFT_CELL_STRIP - size)) {
    weft_ir_value_t *parts[] = {r, weft_build_broadcast(graph, weft_build_slice(graph, r, 2, 0, 1), &type)};
    r = weft_build_concat(graph, parts, 2, 2);
  }
  r = weft_build_reshape(graph, r, &WEFT_TYPE(type.dtype, type.dims[0], type.dims[1], strips, WEFT_CELL_STRIP, size));
  return weft_build_swap_axes(graph, r, 3, 4);
}

static weft_ir_value_t *in_own_order(weft_graph_t *graph, const layer_t *self, weft_ir_value_t *x) {
  return x && self->is_batch_first ? weft_build_swap_axes(graph, x, 0, 1) : x;
}

// Scales or zero points as [directions, columns].
static weft_ir_value_t *for_each_row(weft_graph_t *graph, const layer_t *self, weft_ir_value_t *x) {
  if (x && x->type.rank == 1) x = weft_build_reshape(graph, x, &WEFT_TYPE(x->type.dtype, x->type.dims[0], 1));
  return weft_build_broadcast(graph, x, &WEFT_TYPE(WEFT_F32, self->cell.directions, self->columns));
}

// A u8 becomes the i8 that is 128 less.
static weft_ir_value_t *as_signed(weft_graph_t *graph, weft_ir_value_t *x) {
  if (!x || x->type.dtype != WEFT_U8) return x;
  return weft_build_cast(graph, weft_build_with_number(graph, &weft_op_bitwise_xor, x, 128), WEFT_I8);
}

// The inputs' part of every gate, at every step.
static weft_ir_value_t *project(weft_graph_t *graph, const weft_ir_node_t *node, const layer_t *self,
                                weft_ir_value_t *x, weft_ir_value_t *bias) {
  weft_type_t row = WEFT_TYPE(WEFT_F32, self->cell.directions * self->columns);
  weft_ir_value_t *w =
      weft_build_reshape(graph, node->inputs[W], &WEFT_TYPE(WEFT_F32, row.dims[0], node->inputs[X]->type.dims[2]));
  if (!weft_input(node, W_SCALE)) return WEFT_BUILD(graph, linear, x, w, bias);
  weft_ir_value_t *bytes[WEFT_DYNAMIC_OUTPUTS];
  weft_ir_node_t quantize = {
      .op = &weft_op_dynamic_quantize, .inputs = &x, .input_count = 1, .output_count = WEFT_DYNAMIC_OUTPUTS};
  weft_build_node(graph, &quantize, bytes);
  weft_ir_value_t *zeros = weft_build_reshape(graph, for_each_row(graph, self, node->inputs[W_ZERO]), &row);
  weft_ir_value_t *scales = weft_build_reshape(graph, for_each_row(graph, self, node->inputs[W_SCALE]), &row);
  weft_ir_value_t *sums = WEFT_BUILD(graph, integer_matmul, bytes[WEFT_DYNAMIC_Y], weft_build_swap_axes(graph, w, 0, 1),
                                     bytes[WEFT_DYNAMIC_ZERO], zeros);
  scales = WEFT_BUILD(graph, mul, bytes[WEFT_DYNAMIC_SCALE], scales);
  weft_ir_value_t *y = WEFT_BUILD(graph, mul, weft_build_cast(graph, sums, WEFT_F32), scales);
  return bias ? WEFT_BUILD(graph, add, y, bias) : y;
}

static weft_status_t layer_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  layer_t self;
  WEFT_TRY(read_layer(node, &self));
  const weft_cell_t *cell = &self.cell;
  weft_ir_value_t *x = in_own_order(graph, &self, node->inputs[X]);
  weft_dtype_t dtype = node->inputs[X]->type.dtype;
  weft_ir_value_t *biases = weft_input(node, BIAS);
  weft_ir_value_t *projected = project(graph, node, &self, x, join_biases(graph, &self, biases));
  weft_ir_value_t *inputs[WEFT_RECURRENCE_INPUTS] = {
      [WEFT_RECURRENCE_PROJECTED] = weft_build_reshape(
          graph, projected, &WEFT_TYPE(dtype, self.steps, self.batch, cell->directions, cell->gates, self.hidden)),
      [WEFT_RECURRENCE_WEIGHTS] = cut_into_strips(graph, &self, as_signed(graph, node->inputs[R])),
      [WEFT_RECURRENCE_LENGTHS] = weft_build_cast(graph, weft_input(node, LENGTHS), WEFT_I64),
      [WEFT_RECURRENCE_HIDDEN] = in_own_order(graph, &self, weft_input(node, HIDDEN)),
      [WEFT_RECURRENCE_CELL] = in_own_order(graph, &self, weft_input(node, CELL)),
      [WEFT_RECURRENCE_TERMS] = weft_input(node, PEEPHOLES),
      [WEFT_RECURRENCE_SCALES] = for_each_row(graph, &self, weft_input(node, R_SCALE)),
      [WEFT_RECURRENCE_ZEROS] =
          weft_build_cast(graph, for_each_row(graph, &self, as_signed(graph, weft_input(node, R_ZERO))), WEFT_F32),
  };
  if (biases && cell->kind == WEFT_CELL_LINEAR_GRU)
    inputs[WEFT_RECURRENCE_TERMS] = weft_build_slice(graph, biases, 1, 5 * self.hidden, 6 * self.hidden);
  for (int i = 0; i < WEFT_RECURRENCE_INPUTS; i++) {
    if (inputs[i] && inputs[i]->type.dtype == dtype)
      inputs[i] = weft_build_cast(graph, inputs[i], weft_dtype_widened(dtype));
  }
  weft_ir_node_t model = {
      .op = &weft_op_recurrence,
      .inputs = inputs,
      .input_count = WEFT_RECURRENCE_INPUTS,
      .output_count = cell->kind == WEFT_CELL_LSTM ? 3 : 2,
      .attributes =
          weft_attributes_merge(&graph->pool, node->attributes, WEFT_ATTRIBUTES(WEFT_INT("cell", cell->kind))),
  };
  WEFT_CHECK_MEMORY(model.attributes);
  weft_ir_value_t *results[3] = {0};
  weft_build_node(graph, &model, results);
  WEFT_TRY(weft_graph_status(graph));
  if (!self.is_batch_first) results[0] = weft_build_swap_axes(graph, results[0], 1, 2);
  for (uint32_t i = 0; i < node->output_count; i++)
    out_values[i] = weft_build_cast(graph, in_own_order(graph, &self, results[i]), dtype);
  return WEFT_OK;
}

#define LAYER(op, kind, inputs, outputs, more_attributes)                                     \
  const weft_op_def_t weft_op_##op = {                                                        \
      .name = #op,                                                                            \
      .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,                                      \
      .required_inputs = BIAS,                                                                \
      .optional_inputs = (inputs)-BIAS,                                                       \
      .extra_outputs = (outputs)-1,                                                           \
      .attributes = "hidden_size:int layout:int " WEFT_RECURRENCE_ATTRIBUTES more_attributes, \
      .check = layer_check,                                                                   \
      .infer = layer_infer,                                                                   \
      .expand = layer_expand,                                                                 \
      .row = &(const int){kind},                                                              \
  }

LAYER(rnn, WEFT_CELL_RNN, CELL, 2, "");
LAYER(gru, WEFT_CELL_GRU, CELL, 2, " linear_before_reset:int");
LAYER(lstm, WEFT_CELL_LSTM, INPUT_COUNT, 3, " input_forget:int");
