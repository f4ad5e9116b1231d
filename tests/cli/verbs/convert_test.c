// weft convert: the precision and the metadata that it stores.
#include "tests/cli/fixtures.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_model.h"

#define RUN " --device cpu --input "

enum { WIDTH = 8, UP = 1, DOWN = 3, LAST = 5 };  // The products' nodes.

static weft_value_t add_layer(weft_graph_t *graph, const char *name, weft_value_t x, float gain) {
  float diagonal[WIDTH][WIDTH] = {0};
  for (int i = 0; i < WIDTH; i++) diagonal[i][i] = gain;
  weft_value_t weight = weft_graph_weight(graph, NULL, &(weft_tensor_t){F32(WIDTH, WIDTH), diagonal});
  weft_graph_name_next(graph, name);
  return weft_relu(graph, weft_matmul(graph, x, weight));
}

// The model gives back its input, by way of 1024 times that. This is past the range of fp16 for large.npy, and
// fine.npy has more digits than fp16.
static void write_files(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t hidden = add_layer(graph, "up", test_input(graph, F32(1, WIDTH)), 1024);
  test_output(graph, add_layer(graph, "last", add_layer(graph, "down", hidden, 0x1p-10F), 1));
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_destroy(graph);
  save_tensor("large.npy", F32(1, WIDTH), (float[WIDTH]){500, 2});
  save_tensor("fine.npy", F32(1, WIDTH), (float[WIDTH]){1.001F});
}

static void expect_stored(weft_precision_t up, weft_precision_t down, weft_precision_t last) {
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(test_path("out.weft").text, NULL, &graph));
  EXPECT_EQ(weft_node_precision(graph, UP), up);
  EXPECT_EQ(weft_node_precision(graph, DOWN), down);
  EXPECT_EQ(weft_node_precision(graph, LAST), last);
  weft_graph_destroy(graph);
}

TEST(convert_command, a_stored_precision_acts_with_no_option) {
  write_files();
  EXPECT_CONTAINS(expect_success("run m.weft" RUN "fine.npy").out, "\n  1.001 0 ");
  expect_success("convert m.weft out.weft --precision fp16");
  expect_stored(WEFT_PRECISION_FP16, WEFT_PRECISION_FP16, WEFT_PRECISION_FP16);
  EXPECT_CONTAINS(expect_success("run out.weft" RUN "fine.npy").out, "\n  1.00098 0 ");
  expect_success("convert m.weft out.weft --precision bf16");
  expect_stored(WEFT_PRECISION_BF16, WEFT_PRECISION_BF16, WEFT_PRECISION_BF16);
  EXPECT_CONTAINS(expect_success("run out.weft" RUN "fine.npy").out, "\n  1 0 ");
}

TEST(convert_command, a_precision_that_the_stored_one_would_override_is_refused) {
  write_files();
  expect_success("convert m.weft out.weft --precision fp16");
  expect_one_line("convert out.weft again.weft --precision bf16", 1,
                  "bf16 has no effect, as out.weft is stored in fp16");
  expect_one_line("run out.weft --precision model", 1, "model has no effect, as out.weft is stored in fp16");
  expect_success("run out.weft --precision fp16");
  expect_success("convert m.weft out.weft --node-precision last=fp16");
  expect_success("convert out.weft out.weft --precision bf16");
  expect_stored(WEFT_PRECISION_BF16, WEFT_PRECISION_BF16, WEFT_PRECISION_FP16);
}

TEST(convert_command, a_run_that_fp16_spoils_fails_and_names_the_node) {
  write_files();
  expect_one_line("run m.weft --precision fp16" RUN "large.npy", 1, "\"up\" overflows fp16, with a value of 512000");
  expect_success("convert m.weft out.weft --precision fp16");
  expect_one_line("run out.weft" RUN "large.npy", 1, "\"up\" overflows fp16");
  EXPECT_CONTAINS(expect_success("run m.weft --precision bf16" RUN "large.npy").out, "\n  500 2 0 ");
}

TEST(convert_command, samples_find_the_nodes_that_must_stay_wide) {
  write_files();
  EXPECT_CONTAINS(expect_success("convert m.weft out.weft --precision fp16 --input fine.npy").out, "float32: 0\n");
  expect_stored(WEFT_PRECISION_FP16, WEFT_PRECISION_FP16, WEFT_PRECISION_FP16);
  EXPECT_CONTAINS(expect_success("convert out.weft out.weft --precision fp16 --input large.npy").out, "float32: 2\n");
  expect_stored(WEFT_PRECISION_FP32, WEFT_PRECISION_FP32, WEFT_PRECISION_FP16);
  EXPECT_CONTAINS(expect_success("run out.weft" RUN "large.npy").out, "\n  500 2 0 ");
  EXPECT_CONTAINS(expect_success("run out.weft --precision fp16" RUN "large.npy").out, "\n  500 2 0 ");
}

TEST(convert_command, nodes_may_be_given_a_precision_by_name) {
  write_files();
#define WIDE " --precision fp16 --node-precision up=fp32 --node-precision down=fp32"
  EXPECT_CONTAINS(expect_success("run m.weft" WIDE RUN "large.npy").out, "\n  500 2 0 ");
  expect_success("convert m.weft out.weft" WIDE);
  expect_stored(WEFT_PRECISION_FP32, WEFT_PRECISION_FP32, WEFT_PRECISION_FP16);
  EXPECT_CONTAINS(expect_success("run m.weft --node-precision last=fp16" RUN "fine.npy").out, "\n  1.00098 0 ");
  expect_one_line("run m.weft --node-precision absent=fp32", 1, "no node \"absent\"");
  expect_one_line("run m.weft --node-precision up=tf32", 2, "not valid for --node-precision");
}

TEST(convert_command, the_metadata_of_an_onnx_model_survives) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "1");
  onnx_node(model, "Relu", "x", "y");
  onnx_outputs(model, "y");
  WeftOnnx__Entry labels = WEFT_ONNX__ENTRY__INIT, rate = WEFT_ONNX__ENTRY__INIT;
  labels.key = "labels";
  labels.value = "chat\nrenard roux\né";
  rate.key = "sample_rate";
  rate.value = "16000";
  model->message.metadata_props = (WeftOnnx__Entry *[]){&labels, &rate};
  model->message.n_metadata_props = 2;
  onnx_save(model, "m.onnx");
  expect_success("convert m.onnx m.weft");
  expect_success("convert m.weft out.weft --keep y");
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(test_path("out.weft").text, NULL, &graph));
  EXPECT_STREQ(weft_graph_metadata(graph, "labels"), labels.value);
  EXPECT_STREQ(weft_graph_metadata(graph, "sample_rate"), "16000");
  weft_graph_destroy(graph);
}
