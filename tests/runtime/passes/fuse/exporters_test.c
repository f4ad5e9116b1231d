// PyTorch's two exporters spell a model differently, and both must fuse alike. The models are those of
// tests/cases/exported.py.
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/model_case.h"
#include "tests/support/running.h"

// Gives false if the case is absent.
static bool plan_case(const char *model, const char *exporter, test_steps_t *out_steps) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s_%s/model.onnx", model_case_folder(), model, exporter);
  if (access(path, F_OK) != 0) return false;
  weft_graph_t *graph = NULL;
  EXPECT_OK(weft_graph_load(path, NULL, &graph));
  weft_plan_t *plan = test_plan(graph, TEST_OPTIONS(.precision = WEFT_PRECISION_FP16, .max_lanes = 1));
  *out_steps = test_steps(plan);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
  return true;
}

static void check_model(const char *model, const char *dynamo_steps, const char *script_steps) {
  test_steps_t dynamo;
  test_steps_t script;
  if (!plan_case(model, "dynamo", &dynamo) || !plan_case(model, "script", &script)) {
    model_case_skip(NULL);
    return;
  }
  EXPECT_STREQ(dynamo.text, dynamo_steps);
  EXPECT_STREQ(script.text, script_steps);
}

TEST(exporters, agree_on_bert) {
  const char *steps =
      "gather norm product chain attention product norm product product norm "
      "product attention product norm product product norm";
  check_model("bert", steps, steps);
}

CUDA_PLAN_TEST(exporters, agree_on_resnet) {
  const char *steps = "chain conv max_pool conv conv conv conv conv conv conv conv conv conv conv cast";
  check_model("resnet", steps, steps);
}

CUDA_PLAN_TEST(exporters, agree_on_branches) {
  const char *steps = "chain conv conv conv conv conv max_pool conv concat reduce_mean product softmax";
  check_model("branches", steps, steps);
}
