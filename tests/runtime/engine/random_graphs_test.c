// Random graphs give the same results however they are compiled and run.
#include "tests/support/device.h"
#include "tests/support/random_graph.h"
#include "tests/support/running.h"

// Seeds take the options in turn.
static void check_seeds(uint64_t usual_count, const weft_engine_options_t *const *options, size_t option_count) {
  for (uint64_t seed = 0; seed < test_seed_count(usual_count); seed++) {
    weft_graph_t *graph = test_random_graph(seed);
    EXPECT_THAT(test_agrees_with_unoptimized(graph, options[seed % option_count]), "with seed %llu",
                (unsigned long long)seed);
    weft_graph_destroy(graph);
  }
}

TEST(random_graphs, agree_with_their_unoptimized_form) {
  const weft_engine_options_t *options[] = {TEST_DEFAULTS};
  check_seeds(300, options, WEFT_COUNT(options));
}

TEST(random_graphs, agree_in_any_legal_order) {
  const weft_engine_options_t *options[] = {TEST_OPTIONS(.shuffle_seed = 1),
                                            TEST_OPTIONS(.shuffle_seed = 2, .max_lanes = 2),
                                            TEST_OPTIONS(.shuffle_seed = 3, .unoptimized = 1)};
  check_seeds(300, options, WEFT_COUNT(options));
}

TEST(random_graphs, agree_in_16_bits_within_rounding) {
  const weft_engine_options_t *options[] = {
      TEST_FP16, TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .shuffle_seed = 1),
      TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .unoptimized = 1), TEST_OPTIONS(.precision = WEFT_PRECISION_BF16)};
  check_seeds(300, options, WEFT_COUNT(options));
}

TEST(random_graphs, agree_on_the_cpu_back_end) {
  const weft_engine_options_t *options[] = {
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .shuffle_seed = 1, .max_lanes = 2),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .precision = WEFT_PRECISION_FP16),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .precision = WEFT_PRECISION_BF16, .threads = 1),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .kernels = WEFT_KERNELS_LIBRARY),
      TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .unoptimized = 1)};
  check_seeds(600, options, WEFT_COUNT(options));
}

TEST(gpu_random_graphs, agree_with_the_reference) {
  if (!test_gpu_present()) return;
  const weft_engine_options_t *options[] = {
      TEST_OPTIONS(.device = WEFT_DEVICE_CUDA),
      TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .precision = WEFT_PRECISION_FP16),
      TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .kernels = WEFT_KERNELS_LIBRARY),
      TEST_OPTIONS(.device = WEFT_DEVICE_CUDA, .precision = WEFT_PRECISION_FP16, .kernels = WEFT_KERNELS_LIBRARY)};
  check_seeds(12, options, WEFT_COUNT(options));
}
