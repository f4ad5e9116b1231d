// A short transform is one product with a table of roots of unity. A long one is split by Cooley and Tukey's method,
// and one whose length has no small factor is Bluestein's convolution. So tables grow only in step with the length.
#include "ops/signal/fourier.h"

#include <math.h>

enum { LONGEST_DIRECT = 512, LARGEST_RADIX = 64 };

typedef struct root {
  double real, imaginary;
} root_t;

// The root of unity at `step` of `steps` round the circle. It is exact on the axes.
static root_t root_at(int64_t step, int64_t steps, bool is_inverse) {
  const double quarter_turn = 1.5707963267948966;
  int64_t quarters = 4 * (step % steps);
  double angle = quarter_turn * (double)(quarters % steps) / (double)steps;
  root_t root = {cos(angle), sin(angle)};
  for (int64_t i = 0; i < quarters / steps; i++) root = (root_t){0 - root.imaginary, root.real};
  return is_inverse ? root : (root_t){root.real, 0 - root.imaginary};
}

// A literal that the caller fills through `out_table`, which has no data when memory has run out.
static weft_ir_value_t *add_table(weft_graph_t *graph, weft_type_t type, weft_tensor_t *out_table) {
  weft_blob_t *blob = weft_blob_create(graph->pool.context, weft_type_bytes(&type));
  weft_ir_value_t *value = weft_build_constant(graph, WEFT_VALUE_LITERAL, &type, blob);
  *out_table = (weft_tensor_t){type, value->blob ? value->blob->data : NULL};
  return value;
}

static void set_root(weft_tensor_t *table, int64_t index, root_t root) {
  weft_tensor_set(table, 2 * index, root.real);
  weft_tensor_set(table, 2 * index + 1, root.imaginary);
}

// Multiplies real or complex numbers by complex constants.
static weft_ir_value_t *multiply(weft_graph_t *graph, weft_ir_value_t *x, weft_ir_value_t *factors) {
  if (x == &graph->invalid) return x;
  weft_ir_value_t *product = WEFT_BUILD(graph, mul, weft_build_pick(graph, x, -1, 0), factors);
  if (weft_dim_from_end(&x->type, 1) == 1) return product;
  weft_ir_value_t *times_i[] = {WEFT_BUILD(graph, neg, weft_build_pick(graph, factors, -1, 1)),
                                weft_build_pick(graph, factors, -1, 0)};
  weft_ir_value_t *turned = weft_build_concat(graph, times_i, 2, -1);
  return WEFT_BUILD(graph, add, product, WEFT_BUILD(graph, mul, weft_build_pick(graph, x, -1, 1), turned));
}

static weft_ir_value_t *directly(weft_graph_t *graph, weft_ir_value_t *x, weft_fourier_t transform) {
  int64_t parts = x->type.dims[2];
  root_t roots[LONGEST_DIRECT];
  for (int64_t i = 0; i < transform.length; i++) roots[i] = root_at(i, transform.length, transform.is_inverse);
  weft_tensor_t table;
  weft_ir_value_t *matrix =
      add_table(graph, WEFT_TYPE(x->type.dtype, transform.length * parts, 2 * transform.bins), &table);
  for (int64_t row = 0; table.data && row < transform.length * parts; row++) {
    for (int64_t bin = 0; bin < transform.bins; bin++) {
      root_t root = roots[row / parts * bin % transform.length];
      set_root(&table, row * transform.bins + bin, row % parts ? (root_t){0 - root.imaginary, root.real} : root);
    }
  }
  x = WEFT_BUILD(graph, matmul, WEFT_RESHAPE(graph, x, transform.rows, transform.length * parts), matrix);
  return WEFT_RESHAPE(graph, x, transform.rows, transform.bins, 2);
}

// Transforms the columns of [rows, height, width, parts], and gives them as the rows of [rows, width, height, 2].
static weft_ir_value_t *by_columns(weft_graph_t *graph, weft_ir_value_t *x, bool is_inverse) {
  if (x == &graph->invalid) return x;
  const int64_t *dims = x->type.dims;
  weft_fourier_t columns = {dims[0] * dims[2], dims[1], dims[1], is_inverse};
  x = WEFT_RESHAPE(graph, WEFT_PERMUTE(graph, x, 0, 2, 1, 3), columns.rows, columns.length, dims[3]);
  return WEFT_RESHAPE(graph, weft_build_fourier(graph, x, columns), dims[0], dims[2], dims[1], 2);
}

static weft_ir_value_t *by_factors(weft_graph_t *graph, weft_ir_value_t *x, weft_fourier_t transform, int64_t radix) {
  int64_t rest = transform.length / radix;
  weft_tensor_t table;
  weft_ir_value_t *twiddles = add_table(graph, WEFT_TYPE(x->type.dtype, rest, radix, 2), &table);
  for (int64_t i = 0; table.data && i < transform.length; i++)
    set_root(&table, i, root_at(i / radix * (i % radix), transform.length, transform.is_inverse));
  x = by_columns(graph, WEFT_RESHAPE(graph, x, transform.rows, radix, rest, x->type.dims[2]), transform.is_inverse);
  x = by_columns(graph, multiply(graph, x, twiddles), transform.is_inverse);
  x = WEFT_RESHAPE(graph, WEFT_PERMUTE(graph, x, 0, 2, 1, 3), transform.rows, transform.length, 2);
  return weft_build_with_length(graph, x, 1, transform.bins);
}

static weft_ir_value_t *by_convolution(weft_graph_t *graph, weft_ir_value_t *x, weft_fourier_t transform) {
  int64_t length = transform.length;
  int64_t padded = 1;
  while (padded < 2 * length) padded *= 2;
  weft_tensor_t chirps;
  weft_tensor_t taps;
  weft_ir_value_t *chirp = add_table(graph, WEFT_TYPE(x->type.dtype, 1, length, 2), &chirps);
  weft_ir_value_t *filter = add_table(graph, WEFT_TYPE(x->type.dtype, 1, padded, 2), &taps);
  for (int64_t i = 0; chirps.data && taps.data && i < padded; i++) {
    int64_t distance = WEFT_MIN(i, padded - i);
    root_t root = root_at(distance * distance, 2 * length, transform.is_inverse);
    if (i < length) set_root(&chirps, i, root);
    set_root(&taps, i, (root_t){root.real / (double)padded, -root.imaginary / (double)padded});
  }
  filter = weft_build_fourier(graph, filter, (weft_fourier_t){1, padded, padded, false});
  x = weft_build_with_length(graph, multiply(graph, x, chirp), 1, padded);
  x = multiply(graph, weft_build_fourier(graph, x, (weft_fourier_t){transform.rows, padded, padded, false}), filter);
  x = weft_build_fourier(graph, x, (weft_fourier_t){transform.rows, padded, transform.bins, true});
  return multiply(graph, x, weft_build_with_length(graph, chirp, 1, transform.bins));
}

weft_ir_value_t *weft_build_fourier(weft_graph_t *graph, weft_ir_value_t *x, weft_fourier_t transform) {
  if (x == &graph->invalid) return x;
  if (transform.length <= LONGEST_DIRECT) return directly(graph, x, transform);
  // Factors near the square root make the fewest products.
  for (int64_t radix = WEFT_MIN((int64_t)sqrt((double)transform.length), LARGEST_RADIX); radix > 1; radix--) {
    if (transform.length % radix == 0) return by_factors(graph, x, transform, radix);
  }
  return by_convolution(graph, x, transform);
}
