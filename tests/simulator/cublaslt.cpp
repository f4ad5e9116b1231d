// cuBLASLt's matrix product. Its version and status strings come from the real library.
#include <cublasLt.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/simulator/library_call.h"
#include "tests/simulator/stream.h"

using namespace simulator;

namespace {

// Kernels with an epilogue load the bias in whole vectors, whatever the heuristic was told.
constexpr size_t bias_alignment = 16;

struct Handle : Object {
  static constexpr const char *noun = "cuBLASLt handle";
};

struct Layout : Object {
  static constexpr const char *noun = "matrix layout";
  cudaDataType type = CUDA_R_32F;
  int32_t order = CUBLASLT_ORDER_COL;
  int32_t batches = 1;
  int64_t rows = 0, columns = 0, leading = 0, batch_stride = 0;
};

struct Description : Object {
  static constexpr const char *noun = "matmul descriptor";
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType scale = CUDA_R_32F;
  int32_t operations[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void *bias = nullptr;
  int32_t bias_type = -1;
  int64_t bias_stride = 0;
};

struct Preference : Object {
  static constexpr const char *noun = "matmul preference";
  uint64_t most_workspace = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

// What a cublasLtMatmulAlgo_t holds: all that the heuristic was allowed to assume.
struct Algorithm {
  uint32_t kind;  // 1 needs a workspace and 2 does not.
  Type type;
  uint32_t pointer_alignments[4];
  uint32_t stride_alignments[4];
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

// D' = B' A', which is how column-major matrices lie in memory: A is [batch, m, k], B [batch, n, k], and the others
// [batch, n, m].
struct Problem {
  Tensor matrices[4];
  Tensor bias;
  uint32_t epilogue;
  bool tf32;
};

cublasStatus_t status_of(cudaError_t code) {
  if (code == cudaSuccess) return CUBLAS_STATUS_SUCCESS;
  if (code == cudaErrorNotSupported) return CUBLAS_STATUS_NOT_SUPPORTED;
  const bool invalid = code == cudaErrorInvalidValue || code == cudaErrorInvalidResourceHandle;
  return invalid ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t lt_call(const Body &body, const char *name = __builtin_FUNCTION()) {
  return status_of(host_call(body, name));
}

template <class T>
void assign(T &field, const void *value, size_t bytes) {
  require(value && bytes == sizeof field, "the attribute has another size");
  memcpy(static_cast<void *>(&field), value, bytes);
}

Type type_of(int type) {
  switch (type) {
    case CUDA_R_16F: return Type::f16;
    case CUDA_R_16BF: return Type::bf16;
    case CUDA_R_32F: return Type::f32;
    case CUDA_R_64F: return Type::f64;
    case CUDA_R_8I: return Type::i8;
    case CUDA_R_32I: return Type::i32;
    default: refuse(cudaErrorNotSupported);
  }
}

// As [batch, columns, rows], or [batch, rows, columns] if `by_rows`.
Tensor matrix_of(cublasLtMatrixLayout_t handle, bool by_rows) {
  const auto &layout = find<Layout>(handle);
  const bool row_major = layout.order == CUBLASLT_ORDER_ROW;
  require(row_major || layout.order == CUBLASLT_ORDER_COL, "the order is not simulated");
  require(layout.rows > 0 && layout.columns > 0 && layout.batches > 0, "a matrix is empty");
  require(layout.leading >= (row_major ? layout.columns : layout.rows), "a leading dimension is too small");
  require(layout.batch_stride >= 0, "a batch stride is negative");
  const Tensor matrix = {type_of(layout.type),
                         {layout.batches, layout.columns, layout.rows},
                         {layout.batch_stride, row_major ? 1 : layout.leading, row_major ? layout.leading : 1},
                         nullptr};
  return by_rows ? with_axis_last(matrix, 1) : matrix;
}

void check_types(const Description &how, Type input, Type output) {
  const bool wide = input == Type::f64;
  const bool narrow = size_of(input) == 2;
  const bool computes = how.compute == (wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
                        (how.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && input == Type::f32);
  require(
      computes && how.scale == (wide ? CUDA_R_64F : CUDA_R_32F) && (output == input || (narrow && output == Type::f32)),
      "the matrix, compute and scale types do not go together", cudaErrorNotSupported);
  require(how.bias_type == -1 || type_of(how.bias_type) == output, "the bias must have D's type",
          cudaErrorNotSupported);
}

// The integer kernels take only the "TN" form, in whole words, and have no epilogue.
void check_integers(const Description &how, const Tensor &a, const Tensor &b, const Tensor &d) {
  require(how.compute == CUBLAS_COMPUTE_32I && how.scale == CUDA_R_32I && d.type == Type::i32,
          "the matrix, compute and scale types do not go together", cudaErrorNotSupported);
  require(how.operations[0] == CUBLAS_OP_T && how.operations[1] == CUBLAS_OP_N && a.strides[2] == 1 &&
              b.strides[2] == 1 && d.strides[2] == 1,
          "an integer product takes column-major matrices, with A transposed and B not", cudaErrorNotSupported);
  require((a.dims[1] | a.dims[2] | a.strides[0] | a.strides[1] | b.strides[0] | b.strides[1]) % 4 == 0,
          "m, k and the strides of an integer product must be multiples of 4", cudaErrorNotSupported);
  require(how.epilogue == CUBLASLT_EPILOGUE_DEFAULT, "an integer product takes no epilogue", cudaErrorNotSupported);
}

Problem problem_of(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                   const std::vector<cublasLtMatrixLayout_t> &layouts) {
  find<Handle>(handle);
  const auto &how = find<Description>(description);
  const Tensor a = matrix_of(layouts[0], how.operations[0] == CUBLAS_OP_N);
  const Tensor b = matrix_of(layouts[1], how.operations[1] != CUBLAS_OP_N);
  const Tensor c = matrix_of(layouts[2], false);
  const Tensor d = matrix_of(layouts[3], false);
  require(a.dims[0] == b.dims[0] && a.dims[2] == b.dims[2] && c.dims == d.dims &&
              d.dims == Sizes{a.dims[0], b.dims[1], a.dims[1]},
          "the sizes or batch counts of the matrices do not agree");
  require(d.dims[0] == 1 || d.strides[0] > 0, "the batches of D coincide");
  require(a.type == b.type && c.type == d.type, "A and B, and C and D, need one type", cudaErrorNotSupported);
  a.type == Type::i8 ? check_integers(how, a, b, d) : check_types(how, a.type, d.type);
  const uint32_t activation = how.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS};
  require(how.epilogue == CUBLASLT_EPILOGUE_DEFAULT || how.epilogue == CUBLASLT_EPILOGUE_BIAS ||
              activation == CUBLASLT_EPILOGUE_RELU || activation == CUBLASLT_EPILOGUE_GELU,
          "the epilogue is unknown or not simulated");
  require(how.epilogue == CUBLASLT_EPILOGUE_DEFAULT || find<Layout>(layouts[3]).order == CUBLASLT_ORDER_COL,
          "a row-major D takes no epilogue", cudaErrorNotSupported);
  return {{a, b, c, d},
          {d.type, d.dims, {how.bias_stride, 0, 1}, how.bias},
          how.epilogue,
          how.compute == CUBLAS_COMPUTE_32F_FAST_TF32};
}

// The alignment of an address or a size, as far as a kernel's widest access cares.
uint32_t alignment_of(uint64_t bytes) {
  return 1U << __builtin_ctzll(bytes | 16);
}

uint32_t stride_alignment(const Tensor &matrix) {
  return alignment_of((matrix.strides[0] | std::max(matrix.strides[1], matrix.strides[2])) * size_of(matrix.type));
}

// Refuses an algorithm that was chosen for a problem of other types or with better aligned strides.
Algorithm algorithm_for(const Problem &problem, const cublasLtMatmulAlgo_t *stored) {
  Algorithm algorithm;
  memcpy(&algorithm, &required(stored), sizeof algorithm);
  if ((algorithm.kind != 1 && algorithm.kind != 2) || algorithm.type != problem.matrices[0].type) {
    refuse(cudaErrorNotSupported);
  }
  for (int i = 0; i < 4; i++) {
    if (stride_alignment(problem.matrices[i]) < algorithm.stride_alignments[i]) refuse(cudaErrorNotSupported);
  }
  return algorithm;
}

cublasLtMatmulHeuristicResult_t offer(const Problem &problem, const Preference &preference, uint32_t kind) {
  Algorithm algorithm = {kind, problem.matrices[0].type, {}, {}};
  for (int i = 0; i < 4; i++) {
    algorithm.pointer_alignments[i] =
        std::max(preference.alignments[i], problem.matrices[i].type == Type::i8 ? 4U : 1U);
    algorithm.stride_alignments[i] = stride_alignment(problem.matrices[i]);
  }
  cublasLtMatmulHeuristicResult_t result = {{}, kind == 1 ? workspace_bytes : 0, CUBLAS_STATUS_SUCCESS, 1, {}};
  memcpy(&result.algo, &algorithm, sizeof algorithm);
  return result;
}

void compute(const Problem &problem, double alpha, double beta) {
  const auto &[a, b, c, d] = problem.matrices;
  Values out = multiply_rows(gather(b, problem.tf32), gather(a, problem.tf32), a.dims[0], a.dims[2]);
  const Values residual = beta != 0 ? gather(c) : Values(out.size());
  const Values bias = problem.epilogue & CUBLASLT_EPILOGUE_BIAS ? gather(problem.bias) : Values(out.size());
  const bool saturates = setting("WEFT_SIMULATED_WRONG") == "product";
  for (size_t i = 0; i < out.size(); i++) {
    double x = alpha * out[i] + beta * residual[i] + bias[i];
    if (saturates) x = std::fmin(x, 1000.0);
    if (problem.epilogue & CUBLASLT_EPILOGUE_RELU) x = std::fmax(x, 0.0);  // Nothing promises that a NaN survives.
    if (problem.epilogue & CUBLASLT_EPILOGUE_GELU)
      x *= (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    out[i] = x;
  }
  scatter(out, d);
}

double scalar(const Problem &problem, const void *value) {
  require(value != nullptr, "alpha or beta is NULL");
  if (problem.bias.type == Type::i32) {
    const int32_t integer = *static_cast<const int32_t *>(value);
    require(integer == 0 || integer == 1, "alpha and beta of an integer product are 0 or 1", cudaErrorNotSupported);
    return integer;
  }
  return problem.bias.type == Type::f64 ? *static_cast<const double *>(value) : *static_cast<const float *>(value);
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *out_handle) {
  return lt_call([&] {
    check_unsafe_call();
    create<Handle>(out_handle);
    library_handles++;
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return lt_call([&] {
    release(find<Handle>(handle));
    library_handles--;
    synchronize_device();
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out_layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return lt_call([&] {
    auto &layout = create<Layout>(out_layout);
    layout.type = type;
    layout.rows = static_cast<int64_t>(rows);
    layout.columns = static_cast<int64_t>(columns);
    layout.leading = leading;
  });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t bytes) {
  return lt_call([&] {
    auto &layout = find<Layout>(handle);
    switch (attribute) {
      case CUBLASLT_MATRIX_LAYOUT_ORDER: return assign(layout.order, value, bytes);
      case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(layout.batches, value, bytes);
      case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return assign(layout.batch_stride, value, bytes);
      default: fail(cudaErrorInvalidValue, "attribute %d is not simulated", attribute);
    }
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return lt_call([&] { layout ? release(find<Layout>(layout)) : void(); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out_description, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return lt_call([&] {
    auto &how = create<Description>(out_description);
    how.compute = compute;
    how.scale = scale;
  });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  return lt_call([&] {
    auto &how = find<Description>(handle);
    switch (attribute) {
      case CUBLASLT_MATMUL_DESC_TRANSA: return assign(how.operations[0], value, bytes);
      case CUBLASLT_MATMUL_DESC_TRANSB: return assign(how.operations[1], value, bytes);
      case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(how.epilogue, value, bytes);
      case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(how.bias, value, bytes);
      case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return assign(how.bias_type, value, bytes);
      case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: return assign(how.bias_stride, value, bytes);
      default: fail(cudaErrorInvalidValue, "attribute %d is not simulated", attribute);
    }
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t description) {
  return lt_call([&] { description ? release(find<Description>(description)) : void(); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *out_preference) {
  return lt_call([&] { create<Preference>(out_preference); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t bytes) {
  return lt_call([&] {
    auto &preference = find<Preference>(handle);
    switch (attribute) {
      case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return assign(preference.most_workspace, value, bytes);
      case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return assign(preference.reduction_schemes, value, bytes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return assign(preference.alignments[0], value, bytes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return assign(preference.alignments[1], value, bytes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return assign(preference.alignments[2], value, bytes);
      case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return assign(preference.alignments[3], value, bytes);
      default: fail(cudaErrorInvalidValue, "attribute %d is not simulated", attribute);
    }
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return lt_call([&] { preference ? release(find<Preference>(preference)) : void(); });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference_handle, int room,
                                              cublasLtMatmulHeuristicResult_t out_results[], int *out_count) {
  return lt_call([&] {
    required(out_count) = 0;
    const Problem problem = problem_of(handle, description, {a, b, c, d});
    const auto &preference = find<Preference>(preference_handle);
    require(room > 0 && out_results, "there is no room for results");
    const std::string refused = setting("WEFT_SIMULATED_REFUSE");
    if (refused == "all" || (refused == "fused" && problem.epilogue != CUBLASLT_EPILOGUE_DEFAULT) ||
        !has_arithmetic(problem.matrices[0].type)) {
      refuse(cudaErrorNotSupported);
    }
    for (uint32_t kind = preference.most_workspace >= workspace_bytes ? 1 : 2; kind <= 2 && *out_count < room; kind++) {
      out_results[(*out_count)++] = offer(problem, preference, kind);
    }
  });
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                       cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *stored,
                                       cublasLtMatmulHeuristicResult_t *out_result) {
  return lt_call([&] {
    const Algorithm algorithm = algorithm_for(problem_of(handle, description, {a, b, c, d}), stored);
    required(out_result).workspaceSize = algorithm.kind == 1 ? workspace_bytes : 0;
    out_result->state = CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void *alpha_pointer,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta_pointer, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *stored, void *workspace, size_t workspace_size,
                              cudaStream_t stream) {
  return status_of(device_call([&] {
    Problem problem = problem_of(handle, description, {a_layout, b_layout, c_layout, d_layout});
    const Algorithm algorithm = stored ? algorithm_for(problem, stored) : Algorithm{2, {}, {}, {}};
    const double alpha = scalar(problem, alpha_pointer);
    const double beta = scalar(problem, beta_pointer);
    require(d != a && d != b, "D may not be A or B");
    require(d != c || problem.matrices[2].strides == problem.matrices[3].strides, "C is D, but with another layout");
    require(algorithm.kind != 1 || workspace_size >= workspace_bytes, "the workspace is too small for the algorithm");
    if (workspace_size > 0) check_device_range(workspace, workspace_size, 256, "the workspace");
    std::vector<Operand> operands;
    const void *pointers[] = {a, b, c, d};
    for (int i = 0; i < 4; i++) {
      problem.matrices[i].data = const_cast<void *>(pointers[i]);
      if (i == 2 && beta == 0) continue;
      operands.push_back({std::string("matrix ") + "ABCD"[i], problem.matrices[i], algorithm.pointer_alignments[i]});
    }
    if (problem.epilogue & CUBLASLT_EPILOGUE_BIAS) operands.push_back({"the bias", problem.bias, bias_alignment});
    submit(stream,
           LibraryCall{"cublaslt", operands, algorithm.kind == 1, workspace, [=] { compute(problem, alpha, beta); }});
  }));
}
