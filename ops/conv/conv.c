// Convolution's shape rule and reference.
#include "ops/conv/conv.h"

#include <inttypes.h>

#include "ops/product/product.h"

weft_status_t weft_conv_expect_fit(const weft_ir_node_t *node, bool fits) {
  WEFT_EXPECT(fits, "the weight %s does not fit the input %s in %" PRId64 " groups", WEFT_SHOW_INPUT(node, 1),
              WEFT_SHOW_INPUT(node, 0), weft_attribute_int(node->attributes, "group", 1));
  return WEFT_OK;
}

static weft_status_t conv_infer(const weft_ir_node_t *node) {
  const weft_type_t *x = &node->inputs[0]->type;
  const weft_type_t *w = &node->inputs[1]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  bool fits = x->rank == w->rank && x->rank >= 3 && groups >= 1 && (w->dims[0] < 0 || w->dims[0] % groups == 0) &&
              (x->dims[1] < 0 || (x->dims[1] % groups == 0 && weft_dims_agree(x->dims[1] / groups, w->dims[1])));
  WEFT_TRY(weft_conv_expect_fit(node, fits));
  weft_window_t window;
  WEFT_TRY(weft_window_read(node, &w->dims[2], &window));
  *weft_output_type(node) = weft_window_type(&window, x, w->dims[0]);
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  return weft_epilogue_check(node, 1);
}

weft_window_t weft_conv_window(const weft_ir_node_t *node) {
  weft_window_t window = {0};
  weft_window_read(node, &node->inputs[1]->type.dims[2], &window);
  return window;
}

// Each group is a product of its filters with panels of patches, a few output positions wide.
typedef struct convolution {
  weft_window_t window;
  weft_activation_t activation;
  weft_array_t x, residual, output;  // Of rank 5.
  const weft_array_t *bias;
  int64_t channels, filters;  // In one group.
  weft_number_t *weights;     // As [filter][tap][channel].
  weft_number_t *pixel;
  weft_panel_row_t *panel;
} convolution_t;

static void load_patch(const convolution_t *self, int64_t image, int64_t group, int64_t position, int64_t column) {
  const int64_t *strides = self->x.layout.strides;
  for (int64_t tap = 0, taps = weft_window_taps(&self->window); tap < taps; tap++) {
    int64_t offset;
    if (weft_window_reach(&self->window, position, tap, strides + 2, &offset) == WEFT_REACH_INPUT) {
      offset += image * strides[0] + group * self->channels * strides[1];
      weft_array_load(&self->x, offset, strides[1], self->channels, self->pixel);
    } else {
      memset(self->pixel, 0, self->channels * sizeof *self->pixel);
    }
    for (int64_t c = 0; c < self->channels; c++) self->panel[tap * self->channels + c][column] = self->pixel[c];
  }
}

static void convolve_panel(const convolution_t *self, int64_t image, int64_t group, int64_t first, int64_t count) {
  const int64_t *strides[] = {self->output.layout.strides, self->residual.layout.strides};
  int64_t offsets[2][WEFT_PANEL_WIDTH];
  for (int64_t j = 0; j < count; j++) {
    load_patch(self, image, group, first + j, j);
    for (int i = 0; i < 2; i++)
      offsets[i][j] = image * strides[i][0] + weft_window_offset(&self->window, first + j, strides[i] + 2);
  }
  int64_t depth = self->channels * weft_window_taps(&self->window);
  for (int64_t filter = group * self->filters; filter < (group + 1) * self->filters; filter++) {
    weft_panel_row_t sums;
    weft_panel_multiply(WEFT_F64, depth, self->weights + filter * depth, self->panel, sums);
    double bias = self->bias ? weft_array_at(self->bias, filter * self->bias->layout.strides[0]).real : 0;
    for (int64_t j = 0; j < count; j++) {
      double residual =
          self->residual.data ? weft_array_at(&self->residual, offsets[1][j] + filter * strides[1][1]).real : 0;
      sums[j].real = weft_activation_apply(&self->activation, sums[j].real + bias, residual);
      weft_array_store(&self->output, offsets[0][j] + filter * strides[0][1], 0, 1, &sums[j]);
    }
  }
}

static weft_array_t of_rank_five(const weft_array_t *array) {
  return (weft_array_t){weft_window_layout(&array->layout), array->data};
}

static weft_status_t conv_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                    const weft_array_t *outputs) {
  weft_type_t w = inputs[1].layout.type;
  int64_t groups = weft_attribute_int(node->attributes, "group", 1);
  convolution_t self = {.window = weft_conv_window(node),
                        .activation = weft_activation_of(node),
                        .x = of_rank_five(inputs),
                        .output = of_rank_five(outputs),
                        .bias = weft_input(node, WEFT_INPUT_BIAS) ? &inputs[WEFT_INPUT_BIAS] : NULL,
                        .channels = w.dims[1],
                        .filters = w.dims[0] / groups};
  if (weft_input(node, WEFT_INPUT_RESIDUAL)) self.residual = of_rank_five(&inputs[WEFT_INPUT_RESIDUAL]);
  int64_t depth = weft_shape_product(&w, 1, w.rank);
  self.weights =
      weft_allocate(node->graph->pool.context, (w.dims[0] + 1 + WEFT_PANEL_WIDTH) * depth, sizeof *self.weights);
  WEFT_CHECK_MEMORY(self.weights);
  self.pixel = self.weights + w.dims[0] * depth;
  self.panel = (weft_panel_row_t *)(self.pixel + depth);
  w.dtype = WEFT_F64;
  weft_array_copy(&inputs[1], &(weft_array_t){weft_layout_dense(&w, weft_order_channels_last(w.rank)), self.weights});

  int64_t positions = weft_window_positions(&self.window);
  for (int64_t slice = 0; slice < inputs->layout.type.dims[0] * groups; slice++) {
    for (int64_t first = 0; first < positions; first += WEFT_PANEL_WIDTH) {
      convolve_panel(&self, slice / groups, slice % groups, first, WEFT_MIN(positions - first, WEFT_PANEL_WIDTH));
    }
  }
  weft_release(node->graph->pool.context, self.weights);
  return WEFT_OK;
}

static double conv_work(const weft_ir_node_t *node) {
  const weft_type_t *w = &node->inputs[1]->type;
  return 2 * (double)weft_type_count(weft_output_type(node)) * (double)weft_shape_product(w, 1, w->rank);
}

const weft_op_def_t weft_op_conv = {
    .name = "conv",
    .traits = WEFT_OP_TENSOR_CORE,
    .required_inputs = 2,
    .optional_inputs = 2,
    .attributes = "group:int " WEFT_WINDOW_ATTRIBUTES " " WEFT_EPILOGUE_ATTRIBUTES,
    .infer = conv_infer,
    .reference = conv_reference,
    .gradient = weft_conv_gradient,
    .work = conv_work,
};
