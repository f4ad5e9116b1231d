// Graph building for tests.
#include "tests/support/graphs.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/random.h"

weft_graph_t *test_graph(void) {
  weft_graph_t *graph = NULL;
  EXPECT_OK(weft_graph_create(NULL, &graph));
  return graph;
}

weft_label_t test_type_of(const weft_graph_t *graph, weft_value_t value) {
  weft_type_t type = weft_value_type(graph, value);
  return weft_type_label(graph, &type);
}

weft_tensor_t test_random_tensor(weft_type_t type, double scale, uint64_t seed) {
  weft_tensor_t tensor = {type, malloc(weft_type_bytes(&type) + 1)};
  uint64_t state = weft_mix(seed);
  for (int64_t i = 0; i < weft_type_count(&type); i++) {
    double number = weft_random_signed(&state);
    weft_tensor_set(&tensor, i, weft_dtype_is_float(type.dtype) ? scale * number : number > 0);
  }
  return tensor;
}

weft_value_t test_input(weft_graph_t *graph, weft_type_t type) {
  char name[32];
  snprintf(name, sizeof name, "x%zu", weft_graph_input_count(graph));
  return weft_graph_input(graph, name, type);
}

void test_output(weft_graph_t *graph, weft_value_t value) {
  char name[32];
  snprintf(name, sizeof name, "y%zu", weft_graph_output_count(graph));
  for (size_t i = 0; i < weft_graph_output_count(graph); i++) {
    if (weft_graph_output_at(graph, i) == value) value = weft_unary(graph, "identity", value);
  }
  weft_graph_output(graph, name, value);
}

weft_value_t test_scaled_weight(weft_graph_t *graph, weft_type_t type, double scale) {
  uint64_t earlier = 0;
  for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++)
    earlier += weft_value_kind(graph, id) == WEFT_VALUE_WEIGHT;
  weft_tensor_t tensor = test_random_tensor(type, scale, ~earlier);
  weft_value_t weight = weft_graph_weight(graph, NULL, &tensor);
  free(tensor.data);
  return weight;
}

weft_value_t test_linear(weft_graph_t *graph, weft_value_t x, int64_t width) {
  weft_type_t type = weft_value_type(graph, x);
  int64_t depth = type.dims[WEFT_MAX(type.rank, 1) - 1];
  weft_value_t weight = test_scaled_weight(graph, F32(width, depth), 1.5 / sqrt((double)depth));
  return weft_linear(graph, x, weight, test_weight(graph, F32(width)));
}

weft_value_t test_conv(weft_graph_t *graph, weft_value_t x, int64_t filters, int64_t window) {
  int64_t channels = weft_value_type(graph, x).dims[1];
  weft_value_t weight = test_scaled_weight(graph, F32(filters, channels, window, window),
                                           1.5 / sqrt((double)(channels * window * window)));
  return weft_conv2d(graph, x, weight, WEFT_NONE, 1, window / 2, 1);
}

weft_value_t test_batch_norm(weft_graph_t *graph, weft_value_t x) {
  weft_type_t channels = F32(weft_value_type(graph, x).dims[1]);
  weft_value_t inputs[5] = {x};
  for (size_t i = 1; i < WEFT_COUNT(inputs); i++) inputs[i] = test_weight(graph, channels);
  inputs[4] = weft_unary(graph, "exp", inputs[4]);
  return weft_edit_apply(graph, "batch_norm", NULL, inputs, WEFT_COUNT(inputs));
}
