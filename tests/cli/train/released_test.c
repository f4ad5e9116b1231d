// A checkpoint that a release wrote: tests/data/checkpoint1.weft is two epochs of this problem, so neither changes.
#include <stdio.h>

#include "tests/cli/fixtures.h"

static const char model[] =
    "@graph Forward {\n"
    "  input x: Tensor<[4, 2], f32>;\n"
    "  param w: Tensor<[2, 2], f32> { init: \"xavier_uniform\"; };\n"
    "  param unset: Tensor<[2, 2], f32>;\n"
    "  node y { op: linear(x, w) + linear(x, unset); };\n"
    "  output y;\n"
    "}\n";

TEST(train_command, resumes_a_released_checkpoint) {
  float x[12];
  for (int i = 0; i < 12; i++) x[i] = (float)i / 8;
  save_text("m.sw", model);
  save_tensor("x.npy", WEFT_TYPE(WEFT_F32, 6, 2), x);
  save_tensor("t.npy", WEFT_TYPE(WEFT_I64, 6), (int64_t[]){0, 1, 1, 0, 1, 0});
  char bytes[4096];
  FILE *file = fopen("tests/data/checkpoint1.weft", "rbe");
  ASSERT(file);
  test_write_file("c.weft", bytes, fread(bytes, 1, sizeof bytes, file));
  fclose(file);
  static const char line[] =
      "train m.sw --device cpu --input x.npy --target t.npy --optimizer adamw --output c.weft --epochs 3 --resume";
  result_t result = expect_success(line);
  EXPECT_CONTAINS(result.error, "resuming c.weft after step 4");
  EXPECT_CONTAINS(result.out, "epoch 3/3  loss 0.9223");
}
