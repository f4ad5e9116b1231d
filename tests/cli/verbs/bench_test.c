// weft bench times all that a request costs.
#include <jansson.h>

#include "tests/cli/fixtures.h"
#include "tests/support/onnx_model.h"

TEST(bench_command, a_model_whose_length_comes_from_data_runs_for_each_request) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "256 256");
  onnx_input(model, "mask", ONNX_I64, "4");
  onnx_set_raw(onnx_initializer(model, "start", ONNX_I64, "1"), (int64_t[]){0}, sizeof(int64_t));
  onnx_node(model, "ReduceSum", "mask", "length");
  onnx_node(model, "MatMul", "x x", "square");
  onnx_node(model, "MatMul", "x square", "cube");  // However short the slice, it needs all of the square.
  onnx_node(model, "Slice", "cube start length", "y");
  onnx_outputs(model, "y");
  onnx_save(model, "m.onnx");
  save_tensor("mask.npy", WEFT_TYPE(WEFT_I64, 4), (int64_t[]){1, 1, 1, 0});

  result_t result = expect_success("inspect m.onnx --plan --device cpu --input mask=mask.npy");
  EXPECT_CONTAINS(result.out, "output   y  f32[3,256]");
  EXPECT_CONTAINS(result.out, "product        f32[256,256]");

  result =
      expect_success("bench m.onnx --device cpu --threads 1 --input mask=mask.npy --iterations 3 --warmup 1 --json");
  EXPECT_CONTAINS(result.error, "each run also copies the inputs and finds the shapes");
  json_t *report = json_loads(result.out, 0, NULL);
  // No core does the square's 33 million operations so soon, and a busy machine is only slower.
  EXPECT(json_real_value(json_object_get(report, "p50_us")) > 20);
  json_decref(report);
  expect_success("bench m.onnx --device cpu --input mask=mask.npy --iterations 2 --warmup 0 --sessions 2 --transfers");
}
