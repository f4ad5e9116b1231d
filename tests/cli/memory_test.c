// The command's peak resident memory, which counts its libraries and the mapped pages of its files.
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/command.h"
#include "tests/support/onnx_model.h"

#ifdef __SANITIZE_ADDRESS__
static const bool is_sanitized = true;
#else
static const bool is_sanitized = false;
#endif

enum { MODEL_BYTES = 500 * 1000 * 1000, WIDTH = 1000 };

// Each layer multiplies a weight of its own by the input.
static void write_model(int layers) {
  size_t bytes = MODEL_BYTES / layers;
  void *zeros = calloc(bytes, 1);
  onnx_model_t *model = onnx_model(17);
  weft_pool_t *pool = &model->pool;
  onnx_input(model, "x", ONNX_F32, weft_pool_format(pool, "%d", WIDTH));
  const char *dims = weft_pool_format(pool, "%zu %d", bytes / sizeof(float) / WIDTH, WIDTH);
  const char *outputs = NULL;
  for (int i = 0; i < layers; i++) {
    onnx_set_raw(onnx_initializer(model, weft_pool_format(pool, "w%d", i), ONNX_F32, dims), zeros, bytes);
    onnx_node(model, "MatMul", weft_pool_format(pool, "w%d x", i), weft_pool_format(pool, "y%d", i));
    outputs = i ? weft_pool_format(pool, "%s y%d", outputs, i) : "y0";
  }
  onnx_outputs(model, outputs);
  onnx_save(model, "m.onnx");
  free(zeros);
}

static double peak_of(const char *line) {
  double peak = expect_success(line).peak_bytes;
  printf("weft %s: %.0f MB\n", line, peak / 1e6);
  return peak / MODEL_BYTES;
}

static void check_peaks(int layers) {
  if (is_sanitized) SKIP("a sanitizer's own memory would count");
  write_model(layers);
  peak_of("--version");
  EXPECT(peak_of("inspect m.onnx") < 1.2);
  expect_success("convert m.onnx m.weft");
  EXPECT(peak_of("inspect m.weft") < 1.2);
  EXPECT(peak_of("run m.onnx --device cpu") < 1.2 && peak_of("run m.weft --device cpu") < 1.2);
}

TEST(cli_memory, a_model_of_ten_weights_loads_within_its_bounds) {
  check_peaks(10);
}

TEST(cli_memory, a_model_of_one_weight_loads_within_its_bounds) {
  check_peaks(1);
}

TEST(cli_memory, an_absurd_shape_is_refused_before_anything_is_allocated) {
  double idle = expect_success("--version").peak_bytes;
  static const char *const shapes[] = {"500000000", "4294967296 4294967296", "0 -1", "1 1 1 1 1 1 1 1 1"};
  for (size_t i = 0; i < WEFT_COUNT(shapes); i++) {
    onnx_model_t *model = onnx_model(17);
    onnx_set_raw(onnx_initializer(model, "w", ONNX_F32, shapes[i]), (float[]){1}, sizeof(float));
    onnx_outputs(model, "w");
    onnx_save(model, "m.onnx");
    expect_one_line("run m.onnx", 1, "initialiser \"w\"");
    EXPECT(weft("run m.onnx").peak_bytes < idle + 20e6);
  }
}

TEST(cli_memory, planning_for_a_vast_batch_fills_no_input) {
  double idle = expect_success("--version").peak_bytes;
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "image", ONNX_F32, "batch 3 224 224");
  onnx_node(model, "Relu", "image", "y");
  onnx_outputs(model, "y");
  onnx_save(model, "m.onnx");
  result_t result = expect_success("inspect m.onnx --plan --dim batch=16384");
  EXPECT_CONTAINS(result.out, "output   y  f32[16384,3,224,224]");
  EXPECT(result.peak_bytes < idle + 100e6);
}
