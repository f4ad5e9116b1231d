// An option that could not act is refused, before any file is read.
#include <stdio.h>

#include "runtime/base/error.h"
#include "tests/cli/fixtures.h"

// Each of `options` has a comma after it.
static void expect_no_effect(const char *start, const char *options, const char *needs) {
  for (const char *option = options; *option; option = strchr(option, ',') + 1) {
    char line[256], message[256];
    snprintf(line, sizeof line, "%s %.*s", start, (int)strcspn(option, ","), option);
    snprintf(message, sizeof message, "%.*s has no effect without %s", (int)strcspn(option, " ,"), option, needs);
    expect_one_line(line, 2, message);
  }
}

TEST(cli_options, convert_takes_options_for_compiling_only_when_it_tunes) {
  expect_no_effect("convert m.onnx m.weft",
                   "--dim n=1,--shape x=1,--device cpu,--kernels library,--lanes 2,--threads 2,--cache off,"
                   "--no-optimize,",
                   "--tune");
  expect_no_effect("convert m.onnx m.weft", "--input x.npy,", "--tune, --quantize or --precision fp16");
  expect_no_effect("convert m.onnx m.weft --precision bf16", "--input x.npy,",
                   "--tune, --quantize or --precision fp16");
  expect_no_effect("convert m.onnx m.weft --tune", "--threads 2,", "a verb that runs on the CPU");
  expect_one_line("convert m.onnx m.weft --precision tf32", 2, "tf32 cannot be stored");
}

TEST(cli_options, inspect_takes_options_for_compiling_only_when_it_plans) {
  expect_no_effect("inspect m.onnx",
                   "--input x.npy,--dim n=1,--shape x=1,--device cpu,--precision fp16,--kernels library,--lanes 2,"
                   "--no-optimize,",
                   "--plan");
  expect_no_effect("inspect m.onnx --plan", "--threads 2,--cache off,", "a verb that runs the model");
}

TEST(cli_options, threads_need_the_cpu_and_the_options_of_a_record_need_one) {
  static const char *const starts[] = {"run m --device cuda", "bench m --device cuda:1", "demo --device cuda",
                                       "profile m --device reference", "train m --device cuda"};
  for (size_t i = 0; i < WEFT_COUNT(starts); i++) expect_no_effect(starts[i], "--threads 2,", "--device cpu or auto");
  expect_no_effect("run m", "--record-level boundary,--blocks folder,", "--record");
  expect_no_effect("train m", "--record-level boundary,--blocks folder,", "--record");
}

TEST(cli_options, a_verb_knows_no_option_of_another) {
  static const char *const lines[] = {"run m --json",      "bench m --output-dir", "profile m --warmup",
                                      "inspect m --trace", "convert m --json",     "train m --output-dir",
                                      "verify a --lanes",  "diff a b --device",    "demo --input"};
  for (size_t i = 0; i < WEFT_COUNT(lines); i++) {
    char message[64];
    snprintf(message, sizeof message, "unknown option %s;", strstr(lines[i], "--"));
    expect_one_line(lines[i], 2, message);
  }
}
