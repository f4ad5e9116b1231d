// The product's shape rule and reference.
#include "ops/product/product.h"

static bool reads_wide_input(const weft_ir_node_t *node) {
  return node->op == &weft_op_product && node->inputs[0]->type.dtype == weft_dtype_widened(node->inputs[1]->type.dtype);
}

weft_status_t weft_product_type(const weft_ir_node_t *node, const weft_type_t *a, const weft_type_t *b,
                                weft_type_t *out_type) {
  WEFT_TRY(weft_expect_same_dtype(node, reads_wide_input(node) ? 1 : 0));
  WEFT_EXPECT(a->dtype != WEFT_BOOL, "does not take bool");
  WEFT_EXPECT(weft_dims_agree(weft_dim_from_end(a, 1), weft_dim_from_end(b, 2)), "inner sizes differ: %s x %s",
              WEFT_SHOW_INPUT(node, 0), WEFT_SHOW_INPUT(node, 1));
  weft_type_t batch = *b;
  *out_type = *a;
  out_type->rank -= 2;
  batch.rank -= 2;
  WEFT_EXPECT(weft_shape_broadcast(out_type, &batch), "batch sizes differ: %s x %s", WEFT_SHOW_INPUT(node, 0),
              WEFT_SHOW_INPUT(node, 1));
  out_type->dims[out_type->rank++] = weft_dim_from_end(a, 2);
  out_type->dims[out_type->rank++] = weft_dim_from_end(b, 1);
  return WEFT_OK;
}

static weft_status_t product_infer(const weft_ir_node_t *node) {
  WEFT_TRY(weft_product_type(node, &node->inputs[0]->type, &node->inputs[1]->type, weft_output_type(node)));
  weft_type_t *type = weft_output_type(node);
  weft_dtype_t own = type->dtype = node->inputs[1]->type.dtype;
  WEFT_TRY(weft_epilogue_check(node, type->rank - 1));
  int64_t to = weft_attribute_int(node->attributes, "to", own);
  WEFT_EXPECT(to == own || to == weft_dtype_widened(own), "attribute \"to\" can only widen a 16-bit float to f32");
  type->dtype = (weft_dtype_t)to;
  if (!weft_epilogue_is_gated(node)) return WEFT_OK;
  int64_t *columns = &type->dims[type->rank - 1];
  WEFT_EXPECT(weft_dtype_is_float(own) && *columns >= 0 && *columns % 2 == 0 && !weft_input(node, WEFT_INPUT_RESIDUAL),
              "a gate takes pairs of float columns and no residual, but the weight is %s", WEFT_SHOW_INPUT(node, 1));
  *columns /= 2;
  return WEFT_OK;
}

weft_product_t weft_product_describe(const weft_layout_t *a, const weft_layout_t *b, const weft_layout_t *residual,
                                     const weft_layout_t *output) {
  const weft_layout_t *matrices[] = {a, b, residual, output};
  weft_product_t product = {.m = 1,
                            .n = weft_dim_from_end(&b->type, 1),
                            .k = weft_dim_from_end(&a->type, 1),
                            .batch = {.count = WEFT_PRODUCT_MATRICES}};
  for (int32_t position = output->type.rank; position >= 2; position--) {
    int64_t strides[WEFT_PRODUCT_MATRICES] = {0};
    for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++) {
      int32_t axis = matrices[i]->type.rank - position;
      bool moves = axis >= 0 && matrices[i]->type.dims[axis] != 1 && (position > 2 || i != WEFT_PRODUCT_B);
      if (moves) strides[i] = matrices[i]->strides[axis];
    }
    weft_loop_add_axis(&product.batch, weft_dim_from_end(&output->type, position), strides);
  }
  weft_loop_t *batch = &product.batch;
  if (batch->rank && !batch->strides[batch->rank - 1][WEFT_PRODUCT_B]) {
    product.m = batch->dims[--batch->rank];
    memcpy(product.row_strides, batch->strides[batch->rank], sizeof product.row_strides);
  }
  product.row_strides[WEFT_PRODUCT_B] = b->strides[b->type.rank - 2];
  for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++)
    product.column_strides[i] = matrices[i]->strides[matrices[i]->type.rank - 1];
  return product;
}

void weft_panel_multiply(weft_dtype_t dtype, int64_t depth, const weft_number_t *row, weft_panel_row_t *panel,
                         weft_number_t *out_sums) {
  if (!weft_dtype_is_float(dtype)) {
    for (int j = 0; j < WEFT_PANEL_WIDTH; j++) {
      out_sums[j].natural = 0;
      for (int64_t k = 0; k < depth; k++) out_sums[j].natural += row[k].natural * panel[k][j].natural;
    }
    return;
  }
  double sums[WEFT_PANEL_WIDTH] = {0};
  for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 16
    for (int j = 0; j < WEFT_PANEL_WIDTH; j++) sums[j] += row[k].real * panel[k][j].real;
  }
  memcpy(out_sums, sums, sizeof sums);
}

typedef struct multiplication {
  weft_product_t product;
  weft_activation_t activation;
  bool is_gated;
  const weft_array_t *a, *b, *bias, *residual, *output;
  int64_t offsets[WEFT_PRODUCT_MATRICES];  // Of the batch in hand.
  weft_number_t *rows;
  weft_panel_row_t *panel;
} multiplication_t;

static int64_t offset_of(const multiplication_t *self, int matrix, int64_t row, int64_t column) {
  return self->offsets[matrix] + row * self->product.row_strides[matrix] +
         column * self->product.column_strides[matrix];
}

// Finishes and stores the sums of `count` columns of a row.
static void finish_row(const multiplication_t *self, int64_t row, int64_t first, int64_t count, weft_number_t *sums) {
  const int64_t *steps = self->product.column_strides;
  weft_panel_row_t bias = {0};
  weft_panel_row_t residual = {0};
  if (self->bias)
    weft_array_load(self->bias, first * self->bias->layout.strides[0], self->bias->layout.strides[0], count, bias);
  if (self->residual) {
    weft_array_load(self->residual, offset_of(self, WEFT_PRODUCT_RESIDUAL, row, first), steps[WEFT_PRODUCT_RESIDUAL],
                    count, residual);
  }
  int64_t group = self->is_gated ? 2 : 1;
  for (int64_t j = 0; j < count; j += group) {
    if (weft_dtype_is_float(self->a->layout.type.dtype)) {
      double value = weft_activation_apply(&self->activation, sums[j].real + bias[j].real, residual[j].real);
      sums[j / group].real = self->is_gated ? value * (sums[j + 1].real + bias[j + 1].real) : value;
    } else {
      sums[j].natural += bias[j].natural + residual[j].natural;
    }
  }
  weft_array_store(self->output, offset_of(self, WEFT_PRODUCT_OUTPUT, row, first / group), steps[WEFT_PRODUCT_OUTPUT],
                   count / group, sums);
}

static void multiply_columns(const multiplication_t *self, int64_t first, int64_t count) {
  const weft_product_t *product = &self->product;
  const int64_t *steps = product->column_strides;
  for (int64_t k = 0; k < product->k; k++) {
    weft_array_load(self->b, offset_of(self, WEFT_PRODUCT_B, k, first), steps[WEFT_PRODUCT_B], count, self->panel[k]);
  }
  for (int64_t i = 0; i < product->m; i++) {
    weft_panel_row_t sums;
    weft_panel_multiply(self->a->layout.type.dtype, product->k, self->rows + i * product->k, self->panel, sums);
    finish_row(self, i, first, count, sums);
  }
}

static weft_status_t product_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                       const weft_array_t *outputs) {
  multiplication_t self = {.activation = weft_activation_of(node),
                           .is_gated = weft_epilogue_is_gated(node),
                           .a = &inputs[0],
                           .b = &inputs[1],
                           .output = outputs};
  if (weft_input(node, WEFT_INPUT_BIAS)) self.bias = &inputs[WEFT_INPUT_BIAS];
  const weft_array_t *residual = outputs;
  if (weft_input(node, WEFT_INPUT_RESIDUAL)) residual = self.residual = &inputs[WEFT_INPUT_RESIDUAL];
  self.product = weft_product_describe(&self.a->layout, &self.b->layout, &residual->layout, &outputs->layout);
  const weft_product_t *product = &self.product;
  self.rows = weft_allocate(node->graph->pool.context, (product->m + WEFT_PANEL_WIDTH) * product->k, sizeof *self.rows);
  WEFT_CHECK_MEMORY(self.rows);
  self.panel = (weft_panel_row_t *)(self.rows + product->m * product->k);
  for (int64_t batch = 0; batch < weft_loop_size(&product->batch); batch++) {
    weft_loop_locate(&product->batch, batch, self.offsets);
    for (int64_t i = 0; i < product->m; i++) {
      weft_array_load(self.a, offset_of(&self, WEFT_PRODUCT_A, i, 0), product->column_strides[WEFT_PRODUCT_A],
                      product->k, self.rows + i * product->k);
    }
    for (int64_t first = 0; first < product->n; first += WEFT_PANEL_WIDTH) {
      multiply_columns(&self, first, WEFT_MIN(product->n - first, WEFT_PANEL_WIDTH));
    }
  }
  weft_release(node->graph->pool.context, self.rows);
  return WEFT_OK;
}

static double product_work(const weft_ir_node_t *node) {
  double sums = (double)weft_type_count(weft_output_type(node)) * (weft_epilogue_is_gated(node) ? 2 : 1);
  return 2 * sums * (double)weft_dim_from_end(&node->inputs[0]->type, 1);
}

const weft_op_def_t weft_op_product = {
    .name = "product",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_TENSOR_CORE,
    .required_inputs = 2,
    .optional_inputs = 2,
    .attributes = WEFT_EPILOGUE_ATTRIBUTES " to:int gated:int",
    .infer = product_infer,
    .reference = product_reference,
    .gradient = weft_product_gradient,
    .work = product_work,
};
