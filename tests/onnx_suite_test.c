// ONNX's node tests, from $WEFT_ONNX_DATA/node. Each must match or be refused, and nearly all of those in scope must
// match.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/formats/onnx/reader.h"
#include "tests/support/device.h"
#include "tests/support/model_case.h"
#include "tests/support/test.h"

static const double required_share = 0.97;

// A test is in scope if it uses only these operators, and tensors of weft's types. The list is kept apart from the
// importer's, so that losing an operator cannot shrink the scope.
static const char operators_in_scope[] =
    " Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization"
    " BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip Concat Constant"
    " ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Dropout Einsum Elu Equal Erf Exp"
    " Expand EyeLike Flatten Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool"
    " GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish Identity If"
    " InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax"
    " Loop LpNormalization MatMul Max MaxPool Mean Min Mish Mod Mul Neg NegativeLogLikelihoodLoss Not"
    " OneHot Or PRelu Pad Pow RMSNormalization Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum"
    " ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape"
    " Resize RotaryEmbedding Round ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Sinh Size Slice"
    " Softmax SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan"
    " Tanh Tile TopK Transpose Trilu Unsqueeze Where Xor"
    " Compress NonMaxSuppression NonZero Unique ";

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

static weft_status_t run_on(const node_test_t *test, weft_device_t device) {
  return model_case_run(&(model_case_t){test->folder, device, WEFT_PRECISION_MODEL, .compare = expect_close});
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

static bool values_in_scope(weft_onnx_value_info_t *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const WeftOnnx__TensorType *tensor = values[i]->type ? values[i]->type->tensor_type : NULL;
    weft_dtype_t dtype;
    if (!tensor || weft_onnx_dtype(tensor->elem_type, &dtype) != WEFT_OK) return false;
  }
  return true;
}

static bool nodes_in_scope(const weft_onnx_graph_t *graph) {
  bool in_scope = true;
  for (size_t i = 0; in_scope && i < graph->n_node; i++) {
    const weft_onnx_node_t *node = graph->node[i];
    char word[64];
    snprintf(word, sizeof word, " %s ", node->op_type);
    in_scope = !*node->domain && strstr(operators_in_scope, word);
    for (size_t j = 0; in_scope && j < node->n_attribute; j++) {
      ProtobufCBinaryData bytes = node->attribute[j]->g;
      weft_onnx_graph_t *body = weft_onnx__graph__unpack(NULL, bytes.len, bytes.data);
      in_scope = nodes_in_scope(body);
      weft_onnx__graph__free_unpacked(body, NULL);
    }
  }
  return in_scope;
}

static bool is_in_scope(const node_test_t *test) {
  weft_mapping_t *file;
  if (!EXPECT_OK(weft_mapping_open(NULL, weft_pool_format(&registrations, "%s/model.onnx", test->folder), &file)))
    return false;
  weft_onnx_model_t *model = weft_onnx__model__unpack(NULL, file->bytes.size, file->bytes.data);
  const weft_onnx_graph_t *graph = model->graph;
  bool in_scope = values_in_scope(graph->input, graph->n_input) && values_in_scope(graph->output, graph->n_output) &&
                  nodes_in_scope(graph);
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
    } else {
      passed++;
    }
  }
  printf("Of %zu node tests, %zu are in scope, and %zu of those run.\n", node_tests.count, in_scope, passed);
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
