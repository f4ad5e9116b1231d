// ONNX's node tests, from $WEFT_ONNX_DATA/node. Each must match or be refused, and nearly all of those whose
// inputs and outputs are numeric tensors must match.
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/formats/onnx/reader.h"
#include "tests/support/device.h"
#include "tests/support/model_case.h"
#include "tests/support/onnx_model.h"

static const double required_share = 0.97;

typedef struct node_test {
  const char *name, *folder;
  bool has_run;
  const char *refusal;  // The CPU's, or NULL.
} node_test_t;

static weft_pool_t registrations;  // Lasts as long as the process.
static WEFT_LIST(node_test_t *) node_tests;

// The tolerances of ONNX's own runner. No node test has a data.json with others.
static void expect_close(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  model_case_expect_close(got, want, path, 1e-3, 1e-7);
}

static void expect_zeros_and_ones(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  for (int64_t i = 0; i < weft_type_count(&want->type); i++) {
    double draw = weft_tensor_get(got, i);
    EXPECT_THAT(draw == 0 || draw == 1, "%s: element %lld is %g", path, (long long)i, draw);
  }
}

static void expect_same_where_both_keep(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  int64_t kept = 0;
  for (int64_t i = 0; i < weft_type_count(&want->type); i++) {
    double a = weft_tensor_get(got, i);
    double b = weft_tensor_get(want, i);
    kept += a != 0;
    EXPECT_THAT(a == 0 || b == 0 || fabs(a - b) <= 1e-6 * fabs(b), "%s: element %lld is %g, not %g", path, (long long)i,
                a, b);
  }
  EXPECT_THAT(kept && kept < weft_type_count(&want->type), "%s: %lld elements are kept", path, (long long)kept);
}

static void expect_close_but_for_noise(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  model_case_expect_close(got, want, path, 1e-3, 2e-7);
}

// Tests that a right answer need not match. They are checked as far as they can be, and count as not passing.
static const struct unmatchable {
  const char *pattern, *reason;
  void (*compare)(const weft_tensor_t *got, const weft_tensor_t *want, const char *path);
} unmatchables[] = {
    {"test_bernoulli*", "it expects NumPy's draws", expect_zeros_and_ones},
    {"test_training_dropout", "it expects NumPy's draws", expect_same_where_both_keep},
    {"test_training_dropout_[dm]*", "it expects NumPy's draws", expect_same_where_both_keep},
    {"test_dft_inverse*", "it expects 1.9e-7, its own rounding error, for an exact 0", expect_close_but_for_noise},
};

static const struct unmatchable *find_unmatchable(const node_test_t *test) {
  for (size_t i = 0; i < WEFT_COUNT(unmatchables); i++) {
    if (fnmatch(unmatchables[i].pattern, test->name, 0) == 0) return &unmatchables[i];
  }
  return NULL;
}

static weft_status_t run_on(const node_test_t *test, weft_device_t device) {
  const struct unmatchable *unmatchable = find_unmatchable(test);
  return model_case_run(&(model_case_t){test->folder, device, WEFT_PRECISION_MODEL,
                                        .compare = unmatchable ? unmatchable->compare : expect_close});
}

// Runs the test on the CPU, once. Every model here is valid, so to call one damaged is no refusal.
static const char *refusal_of(node_test_t *test) {
  if (test->has_run) return test->refusal;
  test->has_run = true;
  weft_status_t status = run_on(test, WEFT_DEVICE_CPU);
  if (status == WEFT_OK) return NULL;
  const char *message =
      strstr(weft_last_error(), test->folder) ? strstr(weft_last_error(), ": ") + 2 : weft_last_error();
  test->refusal = weft_pool_string(&registrations, message);
  EXPECT_THAT(status == WEFT_ERROR_UNSUPPORTED || status == WEFT_ERROR_GRAPH, "%s fails with status %d: %s", test->name,
              (int)status, message);
  return test->refusal;
}

static void check_cpu(const void *argument) {
  const char *refusal = refusal_of((node_test_t *)argument);
  if (refusal) printf("Refused: %s\n", refusal);
  if (!refusal) EXPECT_OK(run_on(argument, WEFT_DEVICE_REFERENCE));
}

// The GPU may refuse only what the CPU does.
static void check_gpu(const void *argument) {
  if (test_gpu_present() && !refusal_of((node_test_t *)argument)) EXPECT_OK(run_on(argument, WEFT_DEVICE_CUDA));
}

// Of any element type, whether weft has it or not.
static bool are_numeric_tensors(weft_onnx_value_info_t *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const WeftOnnx__TensorType *tensor = values[i]->type ? values[i]->type->tensor_type : NULL;
    if (!tensor || tensor->elem_type == ONNX_STRING) return false;
  }
  return true;
}

static bool is_in_scope(const node_test_t *test) {
  weft_mapping_t *file;
  if (!EXPECT_OK(weft_mapping_open(NULL, weft_pool_format(&registrations, "%s/model.onnx", test->folder), &file)))
    return false;
  weft_onnx_model_t *model = weft_onnx__model__unpack(NULL, file->bytes.size, file->bytes.data);
  const weft_onnx_graph_t *graph = model->graph;
  bool in_scope =
      are_numeric_tensors(graph->input, graph->n_input) && are_numeric_tensors(graph->output, graph->n_output);
  weft_onnx__model__free_unpacked(model, NULL);
  weft_blob_release(file->blob);
  return in_scope;
}

static void check_share(__attribute__((unused)) const void *argument) {
  size_t in_scope = 0;
  size_t passed = 0;
  for (size_t i = 0; i < node_tests.count; i++) {
    node_test_t *test = node_tests.items[i];
    if (!is_in_scope(test)) continue;
    in_scope++;
    if (refusal_of(test)) {
      printf("%s is refused: %s\n", test->name, test->refusal);
    } else if (find_unmatchable(test)) {
      printf("%s cannot match: %s\n", test->name, find_unmatchable(test)->reason);
    } else {
      passed++;
    }
  }
  printf("Of %zu node tests, %zu have only numeric tensors, and %zu of those pass.\n", node_tests.count, in_scope,
         passed);
  EXPECT(in_scope > 0 && (double)passed >= required_share * (double)in_scope);
}

static void skip_suite(__attribute__((unused)) const void *argument) {
  test_skip("WEFT_ONNX_DATA does not name the folder backend/test/data of the onnx package");
}

static void register_node_test(const char *folder, const char *name) {
  node_test_t *test = WEFT_NEW(&registrations, node_test_t, 1);
  *test = (node_test_t){.name = name, .folder = folder};
  (void)WEFT_PUSH(&registrations, node_tests, test);
  test_register("onnx_suite", name, __FILE__, __LINE__, check_cpu, test);
  test_register("gpu_onnx_suite", name, __FILE__, __LINE__, check_gpu, test);
}

__attribute__((constructor)) static void register_suites(void) {
  const char *data = getenv("WEFT_ONNX_DATA");
  if (data && model_case_find(&registrations, weft_pool_format(&registrations, "%s/node", data), register_node_test)) {
    test_register("onnx_suite", "most_in_scope_pass", __FILE__, __LINE__, check_share, NULL);
  } else {
    test_register("onnx_suite", "all", __FILE__, __LINE__, skip_suite, NULL);
    test_register("gpu_onnx_suite", "all", __FILE__, __LINE__, skip_suite, NULL);
  }
}
