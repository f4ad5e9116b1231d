// How the command finds, converts and lists a model's inputs.
#include <stdio.h>
#include <stdlib.h>

#include "tests/cli/fixtures.h"
#include "tests/support/onnx_model.h"

// Writes m.weft, which gives back its one input, and x.npy with `values` in another type.
static void write_conversion(weft_dtype_t given, weft_dtype_t declared, const double values[2]) {
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(NULL, &graph));
  weft_graph_output(graph, "y", weft_unary(graph, "identity", weft_graph_input(graph, "x", WEFT_TYPE(declared, 2))));
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_destroy(graph);
  weft_tensor_t tensor = {WEFT_TYPE(given, 2), (int64_t[2]){0}};
  for (int i = 0; i < 2; i++) weft_tensor_set(&tensor, i, values[i]);
  save_tensor("x.npy", tensor.type, tensor.data);
}

typedef struct conversion {
  weft_dtype_t given, declared;
  double values[2];
  const char *text;
} conversion_t;

TEST(cli_inputs, a_conversion_that_every_value_survives_is_made) {
  static const conversion_t cases[] = {
      {WEFT_I32, WEFT_I64, {-7, INT32_MAX}, "\n  -7 2147483647\n"},
      {WEFT_BOOL, WEFT_I64, {1, 0}, "\n  1 0\n"},
      {WEFT_I64, WEFT_BOOL, {0, 1}, "\n  0 1\n"},
      {WEFT_I64, WEFT_I8, {-128, 127}, "\n  -128 127\n"},
      {WEFT_U8, WEFT_F32, {0, 255}, "\n  0 255\n"},
      {WEFT_F16, WEFT_F32, {-0.375, 65504}, "\n  -0.375 65504\n"},
      {WEFT_F32, WEFT_F16, {0.1, -INFINITY}, "\n  0.0999756 -inf\n"},
      {WEFT_F64, WEFT_F32, {1e-300, NAN}, "\n  0 nan\n"},
      {WEFT_F64, WEFT_I64, {-3, 0x1p53}, "\n  -3 9007199254740992\n"},
  };
  for (const conversion_t *c = cases; c < cases + WEFT_COUNT(cases); c++) {
    write_conversion(c->given, c->declared, c->values);
    result_t result = expect_success("run m.weft --device cpu --input x.npy");
    EXPECT_CONTAINS(result.out, c->text);
    EXPECT_CONTAINS(result.error, "input \"x\" was converted from");
  }
}

TEST(cli_inputs, a_value_that_would_not_survive_is_named) {
  static const conversion_t cases[] = {
      {WEFT_F64, WEFT_F32, {0, 1e300}, "input \"x\" must be f32, which cannot hold the 1e+300 at index 1 of the f64"},
      {WEFT_F32, WEFT_F16, {70000, 0}, "the 70000 at index 0"},
      {WEFT_I32, WEFT_F16, {0, -70000}, "the -70000 at index 1"},
      {WEFT_F32, WEFT_I64, {2, 2.5}, "the 2.5 at index 1"},
      {WEFT_F32, WEFT_I64, {NAN, 0}, "the nan at index 0"},
      {WEFT_F64, WEFT_I64, {0x1p63, 0}, "the 9.22337204e+18 at index 0"},
      {WEFT_U64, WEFT_I64, {0x1p63, 0}, "the 9223372036854775808 at index 0"},
      {WEFT_I64, WEFT_U64, {0, -1}, "the -1 at index 1"},
      {WEFT_I32, WEFT_I8, {127, 128}, "the 128 at index 1"},
      {WEFT_I32, WEFT_U8, {255, 256}, "the 256 at index 1"},
      {WEFT_I64, WEFT_BOOL, {1, 2}, "the 2 at index 1"},
  };
  for (const conversion_t *c = cases; c < cases + WEFT_COUNT(cases); c++) {
    write_conversion(c->given, c->declared, c->values);
    expect_one_line("run m.weft --device cpu --input x.npy", 1, c->text);
  }
}

TEST(cli_inputs, a_path_may_hold_an_equals_sign) {
  save_text("m.sw", "@graph G(lr: Tensor<[1], f32>) { output -lr; }");
  save_tensor("lr=0.1.npy", WEFT_TYPE(WEFT_F32, 1), (float[]){3});
  EXPECT_CONTAINS(expect_success("run m.sw --input ./lr=0.1.npy").out, "\n  -3\n");
  EXPECT_CONTAINS(expect_success("run m.sw --input lr=0.1.npy").out, "\n  -3\n");
  EXPECT_CONTAINS(expect_success("run m.sw --input lr=lr=0.1.npy").out, "\n  -3\n");
  save_tensor("0.1.npy", WEFT_TYPE(WEFT_F32, 1), (float[]){5});
  EXPECT_CONTAINS(expect_success("run m.sw --input lr=0.1.npy").out, "\n  -5\n");
  EXPECT_CONTAINS(expect_success("run m.sw --input ./lr=0.1.npy").out, "\n  -3\n");
}

// Writes m.onnx, which takes its second input from its first, and seven.npy and two.npy.
static void write_difference(const char *first, const char *second) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, first, ONNX_F32, "n");
  onnx_input(model, second, ONNX_F32, "n");
  onnx_node(model, "Sub", weft_pool_format(&model->pool, "%s %s", first, second), "y");
  onnx_outputs(model, "y");
  onnx_save(model, "m.onnx");
  save_tensor("seven.npy", WEFT_TYPE(WEFT_F32, 1), (float[]){7});
  save_tensor("two.npy", WEFT_TYPE(WEFT_F32, 1), (float[]){2});
}

TEST(cli_inputs, a_name_may_hold_an_equals_sign) {
  write_difference("a=b", "a");
  EXPECT_CONTAINS(expect_success("run m.onnx --input a=b=seven.npy --input a=two.npy").out, "\n  5\n");
  EXPECT_CONTAINS(expect_success("run m.onnx --shape a=b=3").out, "f32[3]");
  expect_one_line("run m.onnx --input a=b=absent.npy --input a=two.npy", 1, "weft: absent.npy: No such file");
}

TEST(cli_inputs, names_that_differ_after_a_zero_byte_stay_apart) {
  write_difference("x~a", "x~b");
  char file[512];
  size_t bytes = test_read_file("m.onnx", file, sizeof file);
  for (char *mark; (mark = memchr(file, '~', bytes));) *mark = '\0';
  test_write_file("m.onnx", file, bytes);
  EXPECT_CONTAINS(expect_success("run m.onnx --input x\u2400a=seven.npy --input x\u2400b=two.npy").out, "\n  5\n");
}

enum { MANY = 2000 };

// Output i is the sum of the inputs up to i.
static void write_running_sums(void) {
  onnx_model_t *model = onnx_model(17);
  weft_pool_t *pool = &model->pool;
  for (int i = 0; i < MANY; i++) {
    const char *input = weft_pool_format(pool, "term_%d", i);
    const char *output = weft_pool_format(pool, "sum_%d", i);
    onnx_input(model, input, ONNX_I32, "1");
    onnx_node(model, "Sum", i ? weft_pool_format(pool, "%s sum_%d", input, i - 1) : input, output);
    onnx_outputs(model, output);
  }
  onnx_save(model, "m.onnx");
}

TEST(cli_inputs, thousands_of_inputs_and_outputs_keep_their_places) {
  write_running_sums();
  expect_success("run m.onnx --device cpu");
  static char all[MANY * 80];
  test_read_file("stdout", all, sizeof all);
  const char *rest = all;
  for (int i = 0; i < MANY; i++) {
    char line[64];
    snprintf(line, sizeof line, "output_%d  sum_%d  i32[1]  min %d  ", i, i, i + 1);
    ASSERT((rest = strstr(rest, line)));
  }
}

TEST(cli_inputs, a_long_list_of_names_ends_with_a_count_of_the_rest) {
  write_running_sums();
  result_t result = weft("run m.onnx --input absent=x.npy");
  const char *last = strrchr(result.error, '_');
  ASSERT(last);
  char ending[64];
  long shown = strtol(last + 1, NULL, 10) + 1;
  snprintf(ending, sizeof ending, ", term_%ld and %ld more\n", shown - 1, MANY - shown);
  EXPECT_CONTAINS(result.error, ending);
  ending[strlen(ending) - 1] = ':';
  EXPECT_CONTAINS(expect_success("run m.onnx --device cpu").error, ending);
}
