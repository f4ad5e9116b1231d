// Short spellings for the graphs that tests build.
#pragma once

#include "runtime/base/error.h"
#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/attribute.h"
#include "tests/support/test.h"
#include "weft/weft.h"

#define F32(...) WEFT_TYPE(WEFT_F32, __VA_ARGS__)

// An array and its length, as two arguments: weft_reshape(graph, x, INTEGERS(2, -1)).
#define INTEGERS(...) (int64_t[]){__VA_ARGS__}, WEFT_COUNT(((int64_t[]){__VA_ARGS__}))

#define EXPECT_TYPE(graph, value, want) EXPECT_STREQ(test_type_of(graph, value).text, want)

// The graph's latest error is its only new one, and holds `part`.
#define EXPECT_REFUSED(graph, call, part)                  \
  do {                                                     \
    size_t known = weft_graph_error_count(graph);          \
    EXPECT_EQ(call, WEFT_INVALID);                         \
    EXPECT_EQ(weft_graph_error_count(graph), known + 1);   \
    EXPECT_CONTAINS(weft_graph_error(graph, known), part); \
  } while (0)

weft_graph_t *test_graph(void);
weft_label_t test_type_of(const weft_graph_t *graph, weft_value_t value);

// Floats are uniform within `scale` of zero, and other elements are 0 or 1. Free its data with free().
weft_tensor_t test_random_tensor(weft_type_t type, double scale, uint64_t seed);

// Inputs are named x0, x1 and so on, and outputs y0, y1. A repeated output goes through an identity.
weft_value_t test_input(weft_graph_t *graph, weft_type_t type);
void test_output(weft_graph_t *graph, weft_value_t value);

// Each is drawn afresh.
weft_value_t test_scaled_weight(weft_graph_t *graph, weft_type_t type, double scale);

static inline weft_value_t test_weight(weft_graph_t *graph, weft_type_t type) {
  return test_scaled_weight(graph, type, 0.5);
}

static inline weft_value_t test_number(weft_graph_t *graph, double number) {
  return weft_scalar(graph, WEFT_F32, number);
}

#define TEST_NODE(graph, op, attributes, ...) \
  weft_edit_apply(graph, op, attributes, (weft_value_t[]){__VA_ARGS__}, WEFT_COUNT(((weft_value_t[]){__VA_ARGS__})))

// Layers with new weights, scaled so that values keep their size.
weft_value_t test_linear(weft_graph_t *graph, weft_value_t x, int64_t width);
weft_value_t test_conv(weft_graph_t *graph, weft_value_t x, int64_t filters, int64_t window);
weft_value_t test_batch_norm(weft_graph_t *graph, weft_value_t x);
