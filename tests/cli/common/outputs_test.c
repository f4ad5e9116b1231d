// No output replaces a file that the command reads, and none that fails spoils an earlier one.
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/cli/fixtures.h"
#include "tests/support/onnx_model.h"

#define TRAIN "train m.sw --device cpu --epochs 1 --overwrite "

enum { FILE_BYTES = 1 << 14 };

static void write_files(void) {
  save_text("m.sw",
            "@graph G(x: Tensor<[B, 2], f32>) { param w: Tensor<[2], f32> { init: \"ones\"; };\n"
            "node scaled { op: x * w; }; output tanh(scaled); }");
  save_tensor("x.npy", WEFT_TYPE(WEFT_F32, 1, 2), (float[]){1, 2});
  save_tensor("y.npy", WEFT_TYPE(WEFT_F32, 1, 2), (float[]){0, 1});
  static const char header[] = "{\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}";
  char weights[sizeof(uint64_t) + sizeof header - 1 + 8] = {sizeof header - 1};
  memcpy(weights + sizeof(uint64_t), header, sizeof header - 1);
  test_write_file("w.safetensors", weights, sizeof weights);
  expect_success("convert m.sw m.weft");
}

static void expect_spared(const char *name, const char *line, const char *part) {
  static char before[FILE_BYTES], after[FILE_BYTES];
  size_t bytes = test_read_file(name, before, sizeof before);
  expect_one_line(line, 1, part);
  EXPECT_THAT(test_read_file(name, after, sizeof after) == bytes && memcmp(before, after, bytes) == 0,
              "weft %s changed %s", line, name);
}

TEST(cli_outputs, a_trace_replaces_only_a_trace) {
  write_files();
  expect_spared("m.sw", "profile m.sw --trace m.sw", "--trace would replace the model, m.sw");
  expect_spared("x.npy", "profile m.sw --input x=x.npy --trace ./x.npy", "would replace an input, x.npy");
  expect_spared("w.safetensors", "profile m.sw --weights w.safetensors --trace w.safetensors", "the weights");
  expect_one_line("profile m.sw --trace new.weft --save-costs new.weft", 1, "both name new.weft");
  expect_success("profile m.sw --iterations 1 --trace t.json");
  expect_success("profile m.sw --iterations 1 --trace t.json");

  test_write_file("settings.json", "{\"a\": 1}", 8);
  expect_spared("settings.json", "profile m.sw --trace settings.json", "settings.json, which is no trace");

  onnx_model_t *model = onnx_model(17);
  onnx_set_external(model, onnx_initializer(model, "w", ONNX_F32, "2"), "location", "m.data");
  onnx_outputs(model, "w");
  onnx_save(model, "m.onnx");
  test_write_file("m.data", (float[]){1, 2}, 2 * sizeof(float));
  expect_spared("m.data", "profile m.onnx --trace m.data", "m.data, which is no trace");
}

TEST(cli_outputs, a_file_that_is_read_is_known_through_any_link) {
  write_files();
  test_make_folder("out");
  static const char *const cases[][4] = {
      {"m.sw", "link.json", "profile m.sw --trace link.json", "the model, m.sw"},
      {"x.npy", "link.weft", "profile m.sw --input x.npy --save-costs link.weft", "an input, x.npy"},
      {"w.safetensors", "link.weft", "convert m.sw link.weft --weights w.safetensors", "the weights"},
      {"m.weft", "link.weft", "convert m.weft link.weft --keep scaled", "the model, m.weft"},
      {"x.npy", "out/output_0.npy", "run m.sw --input x=x.npy --output-dir out", "--output-dir would replace an input"},
      {"m.weft", "link.car", "run m.weft --record link.car", "--record would replace the model"},
      {"m.sw", "link.weft", TRAIN "--input x.npy --target y.npy --output link.weft", "the model, m.sw"},
      {"y.npy", "link.weft", TRAIN "--input x.npy --target y.npy --output link.weft", "the targets, y.npy"},
  };
  for (size_t i = 0; i < 2 * WEFT_COUNT(cases); i++) {
    const char *const *words = cases[i / 2];
    ASSERT((i % 2 ? link : symlink)(test_path(words[0]).text, test_path(words[1]).text) == 0);
    expect_spared(words[0], words[2], words[3]);
    EXPECT_EQ(unlink(test_path(words[1]).text), 0);
  }
}

TEST(cli_outputs, a_result_is_not_replaced_by_the_run_that_reads_it) {
  write_files();
  expect_success("run m.sw --input x.npy --output-dir out");
  expect_spared("out/output_0.npy", "run m.sw --input out/output_0.npy --output-dir out/", "an input");
}

TEST(cli_outputs, a_model_may_be_given_its_costs_in_place) {
  write_files();
  expect_success("profile m.weft --iterations 1 --save-costs m.weft");
  EXPECT_CONTAINS(expect_success("run m.weft --input x.npy").out, "\n  0.761594 0.964028\n");
  expect_spared("m.weft", "profile m.weft --keep scaled --save-costs m.weft", "the model");
}

TEST(cli_outputs, an_untrained_model_replaces_no_checkpoint) {
  write_files();
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &graph));
  weft_graph_set_metadata(graph, "run.loss_sum", "0");
  EXPECT_OK(weft_graph_save(graph, test_path("trained.weft").text));
  weft_graph_destroy(graph);
  expect_spared("trained.weft", "convert m.sw trained.weft", "trained.weft holds trained weights");
  expect_spared("trained.weft", "profile m.sw --save-costs trained.weft", "trained.weft holds trained weights");
  for (int turn = 0; turn < 2; turn++) expect_success("convert trained.weft copy.weft");
}

TEST(cli_outputs, a_failed_write_leaves_the_earlier_trace_whole) {
  write_files();
  static const char line[] = "profile m.sw --device cpu --cache off --iterations 1 --input x.npy --trace t.json";
  expect_success(line);
  static char before[FILE_BYTES], after[FILE_BYTES];
  test_read_file("t.json", before, sizeof before);

  // The command inherits a limit that has room for its message, and none for its trace.
  struct rlimit usual;
  ASSERT(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  fflush(NULL);
  void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
  pid_t child = start_command(line);
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);

  result_t result = finish_command(child);
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, "cannot write t.json: File too large");
  test_read_file("t.json", after, sizeof after);
  EXPECT_STREQ(after, before);
}
