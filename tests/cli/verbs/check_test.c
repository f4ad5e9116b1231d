// weft run --check, on runs that really go wrong.
#include <stdlib.h>

#include "runtime/ir/api/edit.h"
#include "tests/cli/fixtures.h"
#include "tests/support/device.h"
#include "tests/support/graphs.h"

#define RUN "run m.weft --device cpu --input x.npy "

static void save_model(weft_graph_t *graph, weft_type_t input_type) {
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_destroy(graph);
  weft_tensor_t x = test_random_tensor(input_type, 1, 5);
  save_tensor("x.npy", x.type, x.data);
  free(x.data);
}

// "lowered" undoes "raised", after which fp16 has lost the digits of x. "masked" differs sooner, but harmlessly.
static void write_cancellation(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(4, 16));
  weft_value_t mask = weft_graph_literal(graph, &(weft_tensor_t){F32(16), (float[16]){-3e38F}});
  weft_graph_name_next(graph, "masked");
  weft_graph_output(graph, "shares", weft_softmax(graph, weft_add(graph, x, mask), -1));
  weft_value_t offset = test_number(graph, 1000);
  weft_graph_name_next(graph, "raised");
  weft_value_t raised = weft_add(graph, x, offset);
  float identity[16][16] = {0};
  weft_tensor_t weight = {F32(16, 16), identity};
  for (int64_t i = 0; i < 16; i++) weft_tensor_set(&weight, 17 * i, 1);
  weft_value_t moved = weft_matmul(graph, raised, weft_graph_weight(graph, "w", &weight));
  weft_graph_name_next(graph, "lowered");
  weft_graph_output(graph, "y", weft_tanh(graph, weft_sub(graph, moved, offset)));
  save_model(graph, F32(4, 16));
}

static result_t expect_mismatch(const char *line, const char *cause) {
  result_t result = weft(line);
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, cause);
  return result;
}

TEST(check_command, names_the_node_where_fp16_loses_digits) {
  write_cancellation();
  result_t result = expect_success(RUN "--check");
  EXPECT_CONTAINS(result.out, "compared with the reference back end:\n  agrees   shares: error");
  EXPECT_CONTAINS(result.out, "the tolerance is 0.0005\n");
  result = expect_mismatch(RUN "--check --precision fp16",
                           "1 of 2 outputs differs from the reference back end; the run parts from the reference back "
                           "end at sub \"lowered\"\n");
  EXPECT_CONTAINS(result.out, "agrees   shares");
  EXPECT_CONTAINS(result.out, "DIFFERS  y: element");
  EXPECT_CONTAINS(result.out, "the tolerance is 0.05\n");
  expect_success(RUN "--check --precision fp16 --tolerance 10");
}

TEST(check_command, says_when_only_the_expected_outputs_disagree) {
  write_cancellation();
  expect_success(RUN "--output-dir out --output out.npz");
  expect_success(RUN "--expect out");
  expect_success(RUN "--expect out.npz");
  EXPECT_CONTAINS(expect_success(RUN "--expect y=out/output_1.npy").out, "skipped  shares");
  result_t result = expect_mismatch(RUN "--expect out.npz --expect y=out.npz:shares", "agrees with its own reference");
  EXPECT_CONTAINS(result.out, "agrees   shares: error 0,");
  EXPECT_CONTAINS(result.out, "no node can be named");
  result = expect_mismatch(RUN "--expect out.npz --precision fp16", "at sub \"lowered\"");
  EXPECT_CONTAINS(result.out, "also differs from weft's reference back end, in y");
  save_tensor("flat.npy", F32(64), (float[64]){0});
  EXPECT_CONTAINS(expect_mismatch(RUN "--expect y=flat.npy", "differs").out, "y is f32[4,16], not f32[64]");
}

// Alone, a batch norm subtracts its huge mean exactly. Folded into the convolution, it scales x first, which rounds.
TEST(check_command, says_when_only_the_fused_plan_differs) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(1, 1, 2, 2));
  weft_value_t one = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(1, 1, 1, 1), &(float){1}});
  weft_value_t operands[5] = {weft_conv2d(graph, x, one, WEFT_NONE, 1, 0, 1)};
  const char *names[] = {"scale", "bias", "mean", "variance"};
  float numbers[] = {0.7F, 0, 1e6F, 1};
  for (int i = 0; i < 4; i++)
    operands[i + 1] = weft_graph_weight(graph, names[i], &(weft_tensor_t){F32(1), &numbers[i]});
  weft_graph_output(graph, "y", weft_edit_apply(graph, "batch_norm", NULL, operands, WEFT_COUNT(operands)));
  save_model(graph, F32(1, 1, 2, 2));
  save_tensor("x.npy", F32(1, 1, 2, 2), (float[]){1000000.25F, 1000000.5F, 999999.5F, 1000001});
  EXPECT_CONTAINS(expect_mismatch(RUN "--check", "the mismatch appears only in the fused plan").out,
                  "When every node runs alone, y agrees");
  expect_success(RUN "--check --no-optimize");
}

TEST(check_command, refuses_mistakes_before_it_runs) {
  write_cancellation();
  expect_success(RUN "--output-dir out --output out.npz");
  expect_one_line(RUN "--tolerance 0.1", 2, "--tolerance has no effect without --check or --expect");
  expect_one_line(RUN "--output out.npy", 2, "not valid for --output FILE.npz");
  expect_one_line(RUN "--expect x.npy", 1, "--expect needs NAME=FILE; the model's outputs are: shares, y");
  expect_one_line(RUN "--expect z=x.npy", 1, "the model has no output \"z\"");
  expect_one_line(RUN "--expect absent.npz", 1, "absent.npz: No such file");
  expect_one_line(RUN "--expect out --output-dir ./out", 1, "would replace an expected output, out/output_0.npy");
  expect_one_line(RUN "--expect y=out.npz:y --output out.npz", 1, "would replace an expected output, out.npz");
}

TEST(check_command, the_tolerance_follows_the_narrowest_type_on_the_way) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", WEFT_TYPE(WEFT_F64, 4));
  weft_value_t wide = weft_tanh(graph, x);
  EXPECT_NEAR(weft_graph_tolerance(graph, WEFT_PRECISION_FP16, WEFT_F64), 5e-9, 1e-15);
  EXPECT_NEAR(weft_graph_tolerance(NULL, WEFT_PRECISION_TF32, WEFT_F32), 0.05, 1e-15);
  weft_graph_output(graph, "y", weft_cast(graph, weft_cast(graph, wide, WEFT_BF16), WEFT_F32));
  save_model(graph, WEFT_TYPE(WEFT_F64, 4));
  EXPECT_CONTAINS(expect_success(RUN "--check").out, "the tolerance is 0.2\n");
}

TEST(simulator_check_command, finds_a_wrong_kernel) {
  if (!test_gpu_is_simulated()) SKIP("the simulator is not loaded");
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(8, 16));
  weft_value_t turned = weft_transpose(graph, x, (int64_t[]){1, 0}, 2);
  weft_graph_name_next(graph, "layer");
  weft_graph_output(graph, "y", weft_relu(graph, weft_matmul(graph, x, turned)));
  save_model(graph, F32(8, 16));
  save_tensor("x.npy", F32(8, 16), (float[8 * 16]){100});
  const char *line = "run m.weft --device cuda --kernels library --cache off --input x.npy --check";
  expect_success(line);
  setenv("WEFT_SIMULATED_WRONG", "product", true);
  EXPECT_CONTAINS(expect_mismatch(line, "at matmul \"layer\"").out, "matmul \"layer\": element 0 is 1000, not 10000");
  unsetenv("WEFT_SIMULATED_WRONG");
}
