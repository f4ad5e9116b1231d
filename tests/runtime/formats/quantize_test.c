// Quantising a graph's weights, and what the passes and the engine then make of them.
#include <math.h>
#include <stdlib.h>

#include "tests/support/every_device.h"
#include "tests/support/files.h"
#include "tests/support/running.h"

enum { WIDTH = 256, WORDS = 1000 };

#define ON_CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU)
#define BITS(count) (&(weft_quantize_options_t){.struct_size = sizeof(weft_quantize_options_t), .bits = (count)})

// Destroys the graph.
static weft_graph_t *quantized(weft_graph_t *graph, uint32_t bits, size_t weight_count) {
  weft_graph_t *result = NULL;
  size_t count = 0;
  EXPECT_OK(weft_graph_quantize(graph, BITS(bits), &result, &count));
  EXPECT_EQ(count, weight_count);
  weft_graph_destroy(graph);
  return result;
}

static weft_value_t weight(weft_graph_t *graph, const char *name, weft_type_t type) {
  weft_tensor_t tensor = test_random_tensor(type, 0.1, (uint8_t)name[0]);
  weft_value_t value = weft_graph_weight(graph, name, &tensor);
  free(tensor.data);
  return value;
}

static weft_value_t layer(weft_graph_t *graph, const char *name, weft_value_t x) {
  return weft_linear(graph, x, weight(graph, name, F32(WIDTH, WIDTH)), WEFT_NONE);
}

// Siblings, a gate and a residual, between a table and the product that is tied to it.
static weft_graph_t *language_model(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t table = weight(graph, "table", F32(WORDS, WIDTH));
  weft_value_t ids = test_input(graph, WEFT_TYPE(WEFT_I64, weft_graph_symbol(graph, "tokens")));
  weft_value_t x = TEST_NODE(graph, "gather", NULL, table, ids);
  weft_value_t query = layer(graph, "query", x);
  weft_value_t mixed = weft_sub(graph, query, layer(graph, "key", x));
  weft_value_t gate = TEST_NODE(graph, "silu", NULL, layer(graph, "gate", mixed));
  weft_value_t hidden = weft_mul(graph, gate, layer(graph, "up", mixed));
  x = weft_add(graph, weft_matmul(graph, hidden, weight(graph, "down", F32(WIDTH, WIDTH))), x);
  test_output(graph, weft_matmul(graph, x, TEST_NODE(graph, "transpose", NULL, table)));
  return graph;
}

static double relative_error(weft_session_t *got, weft_session_t *want) {
  double errors = 0;
  double squares = 0;
  for (int64_t i = 0; i < WORDS; i++) {
    errors += pow(test_output_element(got, 0, i) - test_output_element(want, 0, i), 2);
    squares += pow(test_output_element(want, 0, i), 2);
  }
  return sqrt(errors / squares);
}

// Rounding uniform weights to 2^bits levels has a relative error of 1 / (2^bits - 1), and the output meets two in turn.
TEST(quantize, the_error_is_that_of_rounding_and_a_saved_file_gives_the_same) {
  for (uint32_t bits = 4; bits <= 8; bits += 4) {
    weft_graph_t *graph = language_model();
    weft_session_t *exact = test_run(graph, ON_CPU, 2);
    graph = quantized(graph, bits, 6);
    weft_session_t *rounded = test_run(graph, ON_CPU, 2);
    double error = relative_error(rounded, exact) * (WEFT_BIT(bits) - 1);
    EXPECT_THAT(error > 0.5 && error < 2, "%u bits: %g", bits, error);
    EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
    weft_graph_destroy(graph);
    ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &graph));
    weft_session_t *loaded = test_run(graph, ON_CPU, 2);
    EXPECT(test_outputs_agree(loaded, rounded, 0));
    weft_session_destroy(loaded);
    weft_session_destroy(rounded);
    weft_session_destroy(exact);
    weft_graph_destroy(graph);
  }
}

TEST(quantize, products_fuse_as_float_ones_do) {
  static const char steps[] = "gather_blocks block_product sub block_product block_product block_product";
  EXPECT_STEPS(quantized(language_model(), 4, 6), TEST_DEFAULTS, steps);
  EXPECT_STEPS(quantized(language_model(), 8, 6), ON_CPU, steps);
  weft_graph_t *graph = quantized(language_model(), 4, 6);
  EXPECT(test_agrees_with_unoptimized(graph, TEST_FP16));
  weft_graph_destroy(graph);
}

TEST(quantize, a_float_weight_is_not_joined_to_a_quantised_one) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, WIDTH));
  weft_value_t kept = weight(graph, "kept", F32(WIDTH, WIDTH));
  weft_value_t gate = weft_relu(graph, layer(graph, "gate", x));
  test_output(graph, weft_mul(graph, gate, weft_linear(graph, x, weft_tanh(graph, kept), WEFT_NONE)));
  EXPECT_STEPS(quantized(graph, 4, 1), ON_CPU, "block_product product mul");
}

TEST(quantize, leaves_weights_that_it_would_spoil_or_that_would_be_unpacked) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, WIDTH));
  weft_value_t both_ways = weight(graph, "both", F32(WIDTH, WIDTH));
  x = weft_matmul(graph, weft_linear(graph, x, both_ways, WEFT_NONE), both_ways);
  weft_tensor_t infinite = test_random_tensor(F32(WIDTH, WIDTH), 1, 0);
  weft_tensor_set(&infinite, 777, INFINITY);
  x = weft_matmul(graph, x, weft_graph_weight(graph, NULL, &infinite));
  free(infinite.data);
  weft_value_t shown = weight(graph, "shown", F32(WIDTH, WIDTH));
  test_output(graph, shown);
  test_output(graph, weft_matmul(graph, weft_matmul(graph, x, shown), weight(graph, "small", F32(WIDTH, 2))));
  weft_graph_destroy(quantized(graph, 8, 0));
}

TEST(quantize, refuses_bad_options) {
  weft_graph_t *graph = language_model();
  weft_graph_t *result;
  weft_quantize_options_t options = *BITS(3);
  EXPECT_EQ(weft_graph_quantize(graph, &options, &result, NULL), WEFT_ERROR_ARGUMENT);
  EXPECT_CONTAINS(weft_last_error(), "4 or 8 bits, not 3");
  options = (weft_quantize_options_t){sizeof options, 4, 24};
  EXPECT_EQ(weft_graph_quantize(graph, &options, &result, NULL), WEFT_ERROR_ARGUMENT);
  EXPECT_CONTAINS(weft_last_error(), "no multiple of 16");
  EXPECT(!result && weft_graph_quantize(NULL, NULL, &result, NULL) == WEFT_ERROR_ARGUMENT);
  weft_graph_destroy(graph);
}

static size_t constant_bytes(const weft_graph_t *graph, const weft_engine_options_t *options, int64_t tokens) {
  weft_session_t *session = test_run(graph, options, tokens);
  size_t bytes = session ? weft_plan_info(weft_session_plan(session))->constant_bytes : 0;
  weft_session_destroy(session);
  return bytes;
}

TEST(quantize, no_plan_holds_an_unpacked_weight) {
  weft_graph_t *graph = quantized(language_model(), 4, 6);
  size_t weights = (size_t)(5 * WIDTH + WORDS) * WIDTH;
  for (int64_t tokens = 1; tokens < 20; tokens += 11) {
    EXPECT(constant_bytes(graph, ON_CPU, tokens) < weights * 3 / 4);
    EXPECT(constant_bytes(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), tokens) < weights * 3 / 4);
  }
  weft_graph_destroy(graph);
}
