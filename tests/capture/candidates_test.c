// Every candidate of every step gives what the reference does, on graphs that no list of cases foresaw.
#include "tests/capture/candidates.h"

#include <stdlib.h>

#include "tests/capture/native.h"
#include "tests/support/random_graph.h"

// $WEFT_FIRST_SEED lets a long hunt be shared out, and a failure be repeated alone.
TEST(gpu_candidates, agree_on_random_graphs_with_thin_axes) {
  if (!test_gpu_present()) return;
  const weft_engine_options_t *options[] = {TEST_FP16, TEST_OPTIONS(.precision = WEFT_PRECISION_BF16), TEST_FP16,
                                            TEST_DEFAULTS};
  const char *start = getenv("WEFT_FIRST_SEED");
  uint64_t first = start ? strtoull(start, NULL, 10) : 0;
  for (uint64_t seed = first; seed < first + test_seed_count(8); seed++) {
    weft_graph_t *graph = test_thin_graph(seed);
    bool agrees = EXPECT_THAT(candidates_agree_with_reference(graph, options[seed % WEFT_COUNT(options)]),
                              "with seed %llu", (unsigned long long)seed);
    weft_graph_destroy(graph);
    if (!agrees) return;  // A kernel's fault would fail all the rest.
  }
}

// A squeeze-and-excite block, and a head of one score.
TEST(gpu_candidates, agree_where_an_image_shrinks_to_one_pixel) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_conv(graph, test_input(graph, F32(6, 8, 3, 3)), 16, 3);
  weft_value_t squeezed = weft_relu(graph, test_conv(graph, weft_unary(graph, "global_average_pool", x), 8, 1));
  x = weft_mul(graph, x, weft_unary(graph, "sigmoid", test_conv(graph, squeezed, 16, 1)));
  test_output(graph, test_linear(graph, weft_reshape(graph, x, INTEGERS(6, -1)), 1));
  candidates_agree_with_reference(graph, TEST_FP16);
  weft_graph_destroy(graph);
}

// An encoder's layer with a padding mask, whose first token gets one score, as in a reranker.
TEST(gpu_candidates, agree_on_an_encoder_with_one_score) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(6, 3, 16));
  weft_value_t heads[3];
  for (size_t i = 0; i < WEFT_COUNT(heads); i++) {
    heads[i] = weft_reshape(graph, test_linear(graph, x, 16), INTEGERS(6, 3, 2, 8));
    heads[i] = weft_transpose(graph, heads[i], INTEGERS(0, 2, 1, 3));
  }
  weft_value_t mixed = weft_attention(graph, heads[0], heads[1], heads[2], test_input(graph, F32(6, 1, 1, 3)));
  mixed = weft_reshape(graph, weft_transpose(graph, mixed, INTEGERS(0, 2, 1, 3)), INTEGERS(6, 3, 16));
  x = weft_add(graph, x, test_linear(graph, mixed, 16));
  x = weft_layer_norm(graph, x, test_weight(graph, F32(16)), WEFT_NONE, 1e-5);
  test_output(graph, test_linear(graph, weft_gather(graph, x, weft_scalar(graph, WEFT_I64, 0), 1), 1));
  candidates_agree_with_reference(graph, TEST_FP16);
  weft_graph_destroy(graph);
}
