// The weft command as a user meets it.
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/cli/fixtures.h"
#include "tests/support/onnx_model.h"

static json_t *expect_json(const char *line) {
  result_t result = expect_success(line);
  json_t *root = json_loads(result.out, 0, NULL);
  EXPECT_THAT(root != NULL, "weft %s: not JSON: %s", line, result.out);
  return root;
}

// y = relu(x + n), for x f32[batch,2] and n i32[batch,1]; with x.npy and n.npy to match.
static void write_model(const char *node_name) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "batch 2");
  onnx_input(model, "n", ONNX_I32, "batch 1");
  onnx_node(model, "CastLike", "n x", "shift");
  onnx_node(model, "Add", "x shift", "sum");
  onnx_node(model, "Relu", "sum", "y")->name = (char *)node_name;
  onnx_outputs(model, "y");
  onnx_save(model, "m.onnx");
  save_tensor("x.npy", WEFT_TYPE(WEFT_F32, 2, 2), (float[]){-3, 1, 2, 4});
  save_tensor("n.npy", WEFT_TYPE(WEFT_I32, 2, 1), (int32_t[]){1, 2});
}

TEST(cli, run_writes_and_summarises_the_outputs) {
  write_model("act");
  result_t result = expect_success("run m.onnx --input x=x.npy --input n=n.npy --output-dir new/out");
  EXPECT_STREQ(result.out, "output_0  y  f32[2,2]  min 0  max 6  mean 3\n  0 2 4 6\n");
  if (WEFT_HAS_CUDA) EXPECT_CONTAINS(result.error, "CPU");
  weft_tensor_t y;
  ASSERT_OK(weft_tensor_load(test_path("new/out/output_0.npy").text, &y));
  EXPECT(weft_type_count(&y.type) == 4 && weft_tensor_get(&y, 3) == 6);
  weft_tensor_free(&y);

  result = expect_success("run --device cpu --no-optimize --keep sum --input n=n.npy --input x=x.npy m.onnx");
  EXPECT_CONTAINS(result.out, "  -2 2 4 6\n");
  EXPECT_STREQ(result.error, "");
}

TEST(cli, a_converted_model_runs_and_can_be_cut) {
  write_model("act");
  result_t result = expect_success("convert m.onnx m.weft");
  EXPECT(!*result.out && !*result.error);
  expect_success("convert m.weft m.weft");
  EXPECT_CONTAINS(expect_success("run m.weft --input x=x.npy --input n=n.npy").out, "  0 2 4 6\n");
  EXPECT_CONTAINS(expect_success("run m.weft --keep sum --input x=x.npy --input n=n.npy").out, "  -2 2 4 6\n");
  expect_one_line("convert m.onnx", 2, "needs a file to write");
  expect_one_line("convert m.weft m.onnx", 2, "must end in .weft");
  expect_one_line("convert m.onnx absent/m.weft", 1, "cannot write absent/m.weft");
  expect_one_line("convert m.onnx m.weft --tune --device cpu", 1, "on a GPU");
  expect_one_line("convert m.onnx m.weft --quantize int3", 2, "int8|int4");
  expect_one_line("convert m.onnx m.weft --quantize int8", 1, "--quantize has no effect");
}

TEST(cli, inputs_that_are_not_given_are_generated_with_a_notice) {
  write_model("act");
  result_t result = expect_success("run m.onnx");
  EXPECT_CONTAINS(result.out, "f32[1,2]");
  EXPECT_CONTAINS(result.error, "floats are seeded random, and integers are 1");
  EXPECT_CONTAINS(result.error, "unbound dimensions are 1 (see --dim and --shape): batch");
  EXPECT_STREQ(expect_success("run m.onnx").out, result.out);
  EXPECT_CONTAINS(expect_success("run m.onnx --dim batch=3 --keep shift").out, "f32[3,1]  min 1  max 1");
  EXPECT_CONTAINS(expect_success("run m.onnx --shape n=5x1").out, "f32[5,2]");
}

TEST(cli, numpy_defaults_are_narrowed_unless_an_integer_would_change) {
  write_model("act");
  save_tensor("x64.npy", WEFT_TYPE(WEFT_F64, 1, 2), (double[]){0.5, 1.5});
  save_tensor("n64.npy", WEFT_TYPE(WEFT_I64, 1, 1), (int64_t[]){-1});
  result_t result = expect_success("run m.onnx --input x=x64.npy --input n=n64.npy");
  EXPECT_CONTAINS(result.out, "  0 0.5\n");
  EXPECT_CONTAINS(result.error, "\"x\" was converted from f64 to f32");
  EXPECT_CONTAINS(result.error, "\"n\" was converted from i64 to i32");
  save_tensor("n64.npy", WEFT_TYPE(WEFT_I64, 1, 1), (int64_t[]){2147483648});
  expect_one_line("run m.onnx --input x=x64.npy --input n=n64.npy", 1, "cannot hold the 2147483648");
}

TEST(cli, paths_may_have_spaces_accents_and_capitals) {
  write_model("act");
  test_make_folder("mes modèles");
  EXPECT_EQ(rename(test_path("m.onnx").text, test_path("mes modèles/été 1.ONNX").text), 0);
  EXPECT_EQ(rename(test_path("x.npy").text, test_path("mes modèles/a=é b.NPY").text), 0);
  expect_success("convert|mes modèles/été 1.ONNX|mes modèles/été 1.WEFT");
  expect_success("run|mes modèles/été 1.WEFT");
  result_t result =
      expect_success("run|mes modèles/été 1.ONNX|--input|x=mes modèles/a=é b.NPY|--input|n=n.npy|--output-dir|où ça");
  EXPECT_CONTAINS(result.out, "  0 2 4 6\n");
  EXPECT_EQ(access(test_path("où ça/output_0.npy").text, R_OK), 0);
  expect_one_line("run|mes modèles/déjà.onnx", 1, "mes modèles/déjà.onnx: No such file");
}

TEST(cli, a_big_endian_fortran_array_of_doubles_gives_the_same_result) {
  write_model("act");
  static const char header[] = "{'descr': '>f8', 'fortran_order': True, 'shape': (2, 2), }\n";
  static const uint8_t elements[4][8] = {{0xc0, 0x08}, {0x40}, {0x3f, 0xf0}, {0x40, 0x10}};  // -3, 2, 1, 4
  enum { PREFIX = 12, HEADER = sizeof header - 1 };
  uint8_t file[PREFIX + HEADER + sizeof elements] = {0x93, 'N', 'U', 'M', 'P', 'Y', 3, 0, HEADER};
  memcpy(file + PREFIX, header, HEADER);
  memcpy(file + PREFIX + HEADER, elements, sizeof elements);
  test_write_file("x.npy", file, sizeof file);
  EXPECT_CONTAINS(expect_success("run m.onnx --input x=x.npy --input n=n.npy").out, "  0 2 4 6\n");
}

TEST(cli, a_file_of_the_wrong_kind_is_named) {
  write_model("act");
  static const char *const cases[][2] = {
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\357\273\277<!DOCTYPE html>", "HTML page"},
      {"PK\3\4archive/data.pkl", "PyTorch checkpoint"},
      {"\x80\5\x95", "Python pickle"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    test_write_file("wrong", cases[i][0], strlen(cases[i][0]));
    expect_one_line("run wrong", 1, cases[i][1]);
    expect_one_line("run m.onnx --input x=wrong", 1, cases[i][1]);
    expect_one_line("run m.onnx --weights wrong", 1, cases[i][1]);
    expect_one_line("verify wrong", 1, cases[i][1]);
  }
}

TEST(cli, an_onnx_file_over_2_gib_is_named_as_such) {
  write_model("act");
  ASSERT(truncate(test_path("m.onnx").text, (off_t)INT32_MAX + 1) == 0);
  expect_one_line("inspect m.onnx", 1, "must be under 2 GiB: save the model with its weights as external data");
}

TEST(cli, an_index_out_of_range_is_reported) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "table", ONNX_F32, "2");
  onnx_input(model, "index", ONNX_I64, "1");
  onnx_node(model, "Gather", "table index", "row");
  onnx_outputs(model, "row");
  onnx_save(model, "m.onnx");
  save_tensor("table.npy", WEFT_TYPE(WEFT_F32, 2), (float[]){1, 2});
  static const int64_t indices[] = {2, -3, INT64_C(1) << 32, INT64_MIN};
  for (size_t i = 0; i < WEFT_COUNT(indices); i++) {
    save_tensor("index.npy", WEFT_TYPE(WEFT_I64, 1), (int64_t[]){indices[i]});
    expect_one_line("run m.onnx --device cpu --input table=table.npy --input index=index.npy", 1, "out of range");
  }
}

TEST(cli, each_fault_gives_one_line_and_exit_1) {
  write_model("act");
  onnx_model_t *model = onnx_model(17);
  onnx_node(model, "Knit", "", "a");
  onnx_node(model, "Purl", "a", "b");
  onnx_outputs(model, "b");
  onnx_save(model, "unknown.onnx");
  save_tensor("wide.npy", WEFT_TYPE(WEFT_F32, 2, 3), (float[6]){0});
  save_tensor("short.npy", WEFT_TYPE(WEFT_F32, 1, 2), (float[2]){0});
  save_tensor("huge.npy", WEFT_TYPE(WEFT_F64, 2, 2), (double[4]){0, 1e300});
  static const char *const cases[][2] = {
      {"run absent.onnx", "absent.onnx: No such file"},
      {"inspect absent.onnx", "absent.onnx: No such file"},
      {"run m.onnx --input x=absent.npy", "absent.npy: No such file"},
      {"run unknown.onnx", "1 x Knit \"a\"; 1 x Purl \"b\""},
      {"run m.onnx --input z=x.npy", "no input \"z\"; its inputs are: x, n"},
      {"run m.onnx --input x.npy", "NAME=FILE"},
      {"run m.onnx --input x=x.npy", "also needs --input for: n"},
      {"run m.onnx --input x=x.npy --input x=x.npy", "given twice"},
      {"run m.onnx --input n=n.npy --input x=wide.npy", "f32[2,3]"},
      {"run m.onnx --input n=n.npy --input x=short.npy --dim batch=2", "batch"},
      {"run m.onnx --input n=n.npy --input x=huge.npy", "cannot hold the 1e+300 at index 1"},
      {"inspect m.onnx --plan --shape x=2x3", "f32[2,3]"},
      {"bench m.onnx --input x=x.npy --dim batch=3", "--dim makes batch 3"},
      {"run m.onnx --dim rows=3", "no dimension \"rows\"; its symbolic dimensions are: batch"},
      {"run m.onnx --dim batch=999999999999999999", "too large"},
      {"run m.onnx --keep absent", "no value \"absent\""},
      {"run m.onnx --device cuda", "GPU"},
      {"bench m.onnx --device cuda:1", "GPU"},
      {"demo --device cuda", "GPU"},
      {"run m.onnx --output-dir x.npy/out", "cannot create x.npy/out"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) expect_one_line(cases[i][0], 1, cases[i][1]);
}

TEST(cli, wrong_usage_gives_exit_2) {
  static const char *const cases[][2] = {
      {"walk", "unknown verb \"walk\""},
      {"run", "needs a model"},
      {"run a b", "unexpected argument \"b\""},
      {"demo a", "unexpected argument \"a\""},
      {"run a --plan", "unknown option --plan"},
      {"run a -xy", "unknown option -x"},
      {"run a --device", "a value must follow --device"},
      {"run a --device tpu", "auto|cuda[:N]|cpu"},
      {"run a --precision fp8", "\"fp8\""},
      {"run a --lanes 33", "1 to 32"},
      {"run a --dim batch=-1", "NAME=N"},
      {"run a --shape x=2x", "\"x=2x\""},
      {"bench a --iterations 0", "--iterations"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) expect_one_line(cases[i][0], 2, cases[i][1]);
  EXPECT_EQ(weft("").code, 2);
}

TEST(cli, help_has_examples) {
  EXPECT_CONTAINS(expect_success("--version").out, weft_version());
  EXPECT_CONTAINS(expect_success("--help").out, "inspect");
  EXPECT_CONTAINS(expect_success("run --help").out, "example:\n  weft run ");
  EXPECT_CONTAINS(expect_success("bench --help").out, "example:\n  weft bench ");
  EXPECT_CONTAINS(expect_success("inspect --help").out, "example:\n  weft inspect ");
  EXPECT_CONTAINS(expect_success("demo -h").out, "example:\n  weft demo ");
}

TEST(cli, bench_reports_every_session) {
  write_model("act");
  json_t *root = expect_json("bench m.onnx --input x=x.npy --iterations 7 --warmup 0 --sessions 3 --transfers --json");
  double p50 = 0, p99 = 0, throughput = 0, compile_ms = 0;
  json_int_t iterations = 0, kernels = 0, device_bytes = 0, batch = 0;
  const char *device = "", *version = "";
  EXPECT_EQ(json_unpack(root, "{s:f, s:f, s:n, s:f, s:f, s:I, s:I, s:I, s:{s:[I]}, s:s, s:{s:s}}", "p50_us", &p50,
                        "p99_us", &p99, "gpu_us", "throughput", &throughput, "compile_ms", &compile_ms, "iterations",
                        &iterations, "kernels", &kernels, "device_bytes", &device_bytes, "shapes", "n", &batch,
                        "device", &device, "versions", "weft", &version),
            0);
  EXPECT(p50 > 0 && p99 >= p50 && throughput > 0 && compile_ms > 0 && kernels > 0 && device_bytes > 0);
  EXPECT_EQ(iterations, 21);
  EXPECT_EQ(batch, 2);
  EXPECT_STREQ(device, "CPU");
  EXPECT_STREQ(version, weft_version());
  json_decref(root);
  EXPECT_CONTAINS(expect_success("bench m.onnx").out, "latency     p50 ");
}

TEST(cli, inspect_shows_nodes_or_the_plan) {
  write_model("act");
  result_t result = expect_success("inspect m.onnx");
  EXPECT_CONTAINS(result.out, "input    x  f32[batch,2]\n");
  EXPECT_CONTAINS(result.out, " = relu(sum)  # act\n");
  result = expect_success("inspect m.onnx --plan --dim batch=4");
  EXPECT_CONTAINS(result.out, "output   y  f32[4,2]\n");
  EXPECT_CONTAINS(result.out, "relu act");
  EXPECT_CONTAINS(result.out, "critical path");
  EXPECT_STREQ(result.error, "");

  if (!WEFT_HAS_CUDA) return;
  json_t *root = expect_json("inspect m.onnx --plan --json --no-optimize --lanes 1 --device cuda");
  json_int_t steps = 0, lanes = 0, arena_bytes = 0;
  EXPECT_EQ(json_unpack(root, "{s:I, s:I, s:I}", "steps", &steps, "lanes", &lanes, "arena_bytes", &arena_bytes), 0);
  EXPECT(steps == 3 && lanes == 1 && arena_bytes > 0);
  EXPECT_EQ(json_array_size(json_object_get(root, "plan")), 3);
  json_decref(root);
}

TEST(cli, inspect_draws_the_graph_or_the_plan) {
  write_model("act");
  EXPECT_CONTAINS(expect_success("inspect m.onnx --dot").out, "[label=\"act\\nrelu\\n");
  EXPECT_CONTAINS(expect_success("inspect m.onnx --dot --plan").out, "lane 0");
  expect_one_line("inspect m.onnx --dot --json", 2, "not both");
}

TEST(cli, inspect_gives_each_node_its_notes_in_json) {
  write_model("act");
  json_t *root = expect_json("inspect m.onnx --json");
  const char *use = NULL;
  int is_preserved = 1;
  EXPECT_EQ(json_unpack(json_array_get(json_object_get(root, "nodes"), 2),
                        "{s:[s!], s:{s:n, s:n, s:b, s:[!]}, s:{!}, s:[!], s:[!]}", "uses", &use, "hints", "stream",
                        "cost", "must-preserve", &is_preserved, "custom", "metadata", "after", "regions"),
            0);
  EXPECT_STREQ(use, "read");
  EXPECT(!is_preserved);
  json_decref(root);
}

TEST(cli, names_stay_text) {
  write_model("\303\251\302\233!\233");
  EXPECT_CONTAINS(expect_success("inspect m.onnx").out, "# \303\251 !?\n");
  EXPECT_CONTAINS(expect_success("inspect m.onnx --plan").out, "relu \303\251  !?");
  write_model("\302\233");
  EXPECT_CONTAINS(expect_success("inspect m.onnx --json").out, "\"\\u009B\"");
  write_model("a\"b\n\33[2J\377");
  EXPECT_CONTAINS(expect_success("inspect m.onnx").out, "# a\"b  [2J?\n");
  json_t *root = expect_json("inspect m.onnx --json");
  json_t *last = json_array_get(json_object_get(root, "nodes"), 2);
  EXPECT_STREQ(json_string_value(json_object_get(last, "name")), "a\"b\n\33[2J?");
  json_decref(root);
}

TEST(cli, demo_says_where_it_ran) {
  result_t result = expect_success("demo");
  EXPECT_CONTAINS(result.out, "ran on  CPU");
  if (WEFT_HAS_CUDA) EXPECT_CONTAINS(result.error, "CPU");
  char *scores = strstr(result.out, "scores");
  ASSERT(scores);
  scores += strlen("scores");
  double sum = 0;
  for (int i = 0; i < 10; i++) sum += strtod(scores, &scores);
  EXPECT_NEAR(sum, 1, 1e-3);
}
