// The product through cuBLASLt. Its epilogues need a column-major result, so it computes the transpose: b' a'.
#include "capture/driver/library.h"
#include "ops/cuda.h"
#include "ops/product/product.h"

// Batch axes beyond the innermost become separate calls.
enum { MOST_CALLS = 256 };

enum { WORKSPACE_ALIGNMENT = 256, BIAS_ALIGNMENT = 16 };

enum { MOST_ALGORITHMS = 8 };
_Static_assert((int)MOST_ALGORITHMS <= WEFT_MAX_VARIANTS, "each algorithm is a variant");

// A node, and whether the library applies its epilogue. Otherwise the call only sums, and a kernel finishes.
typedef struct call {
  const weft_ir_node_t *node;
  bool is_fused;
} call_t;

typedef struct state {
  bool is_fused;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t matrices[WEFT_PRODUCT_MATRICES];
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulAlgo_t algorithms[MOST_ALGORITHMS];
} state_t;

// A matrix as cuBLASLt sees it: column-major, so one whose rows are whole is already its own transpose.
typedef struct matrix {
  int64_t height, width, leading;
  cublasOperation_t operation;
} matrix_t;

static bool as_column_major(const weft_product_t *product, int index, matrix_t *out_matrix) {
  int64_t rows = index == WEFT_PRODUCT_B ? product->k : product->m;
  int64_t columns = index == WEFT_PRODUCT_A ? product->k : product->n;
  int64_t row_stride = product->row_strides[index];
  int64_t column_stride = product->column_strides[index];
  *out_matrix = (matrix_t){columns, rows, rows == 1 ? columns : row_stride, CUBLAS_OP_N};
  if ((columns == 1 || column_stride == 1) && out_matrix->leading >= columns) return true;
  *out_matrix = (matrix_t){rows, columns, columns == 1 ? rows : column_stride, CUBLAS_OP_T};
  return index <= WEFT_PRODUCT_B && (rows == 1 || row_stride == 1) && out_matrix->leading >= rows;
}

static int64_t inner_batch(const weft_product_t *product) {
  return product->batch.rank ? product->batch.dims[product->batch.rank - 1] : 1;
}

static bool has_epilogue(const weft_ir_node_t *node) {
  return weft_input(node, WEFT_INPUT_BIAS) || weft_input(node, WEFT_INPUT_RESIDUAL) || !weft_activation_is(node, NULL);
}

// The library's bias and residual have the output's type. An overflow in its inputs must reach a kernel that watches
// for it: none watches a wide result, and the library's ReLU may turn NaN into 0.
static bool can_fuse(const weft_ir_node_t *node) {
  if (weft_output_type(node)->dtype != node->inputs[1]->type.dtype)
    return !has_epilogue(node) && !node->reads_unchecked;
  if (weft_input(node, WEFT_INPUT_BIAS) &&
      weft_layout_alignment(weft_operand_layout(node, WEFT_INPUT_BIAS)) < BIAS_ALIGNMENT)
    return false;
  if (weft_activation_is(node, &weft_op_relu)) return !node->reads_unchecked;
  return weft_activation_is(node, NULL) || weft_activation_is(node, &weft_op_gelu_tanh);
}

static bool adds(call_t call, uint32_t term) {
  return call.is_fused && weft_input(call.node, term);
}

// Where the call writes: the output, or for a gate the start of the workspace.
static weft_layout_t sums_layout(const weft_ir_node_t *node) {
  if (!weft_epilogue_is_gated(node)) return *weft_output_layout(node);
  weft_type_t type = *weft_output_type(node);
  type.dims[type.rank - 1] *= 2;
  return weft_layout_dense(&type, WEFT_ROW_MAJOR);
}

// The part of the workspace that comes before the library's own.
static size_t sums_bytes(const weft_ir_node_t *node) {
  if (!weft_epilogue_is_gated(node)) return 0;
  const weft_type_t *type = weft_output_type(node);
  size_t bytes = 2 * (size_t)weft_type_count(type) * weft_dtype_size(type->dtype);
  return (bytes + WORKSPACE_ALIGNMENT - 1) / WORKSPACE_ALIGNMENT * WORKSPACE_ALIGNMENT;
}

static weft_layout_t matrix_layout(call_t call, int matrix) {
  if (matrix <= WEFT_PRODUCT_B) return *weft_operand_layout(call.node, (uint32_t)matrix);
  return matrix == WEFT_PRODUCT_RESIDUAL && adds(call, WEFT_INPUT_RESIDUAL) ? *weft_residual_layout(call.node)
                                                                            : sums_layout(call.node);
}

static weft_product_t called_product(call_t call) {
  weft_layout_t residual = matrix_layout(call, WEFT_PRODUCT_RESIDUAL);
  weft_layout_t sums = sums_layout(call.node);
  return weft_product_describe(weft_operand_layout(call.node, 0), weft_operand_layout(call.node, 1), &residual, &sums);
}

static weft_fit_t cublaslt_fit(call_t call) {
  weft_product_t product = called_product(call);
  weft_dtype_t dtype = call.node->inputs[1]->type.dtype;
  bool fits = weft_dtype_is_float(dtype) && call.node->inputs[0]->type.dtype == dtype && product.k > 0 &&
              inner_batch(&product) <= INT32_MAX &&
              weft_loop_size(&product.batch) / inner_batch(&product) <= MOST_CALLS;
  for (int i = 0; fits && i < WEFT_PRODUCT_MATRICES; i++) {
    matrix_t matrix;
    fits = as_column_major(&product, i, &matrix) && matrix.leading <= INT32_MAX && matrix.width <= INT32_MAX;
  }
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static cudaDataType_t data_type(weft_dtype_t dtype) {
  static const cudaDataType_t types[] = {
      [WEFT_F16] = CUDA_R_16F, [WEFT_BF16] = CUDA_R_16BF, [WEFT_F32] = CUDA_R_32F, [WEFT_F64] = CUDA_R_64F};
  return types[dtype];
}

static cublasLtEpilogue_t epilogue_of(call_t call) {
  if (!call.is_fused) return CUBLASLT_EPILOGUE_DEFAULT;
  const weft_op_def_t *activation = weft_activation_of(call.node).stages[0].op;
  bool has_bias = weft_input(call.node, WEFT_INPUT_BIAS);
  if (activation == &weft_op_relu) return has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  if (activation == &weft_op_gelu_tanh) return has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

static weft_status_t set_bias(const state_t *state, uintptr_t address) {
  WEFT_TRY_CUBLAS(
      cublasLtMatmulDescSetAttribute(state->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &address, sizeof address));
  return WEFT_OK;
}

static weft_status_t describe_operation(const weft_libraries_t *libraries, call_t call, state_t *state) {
  weft_dtype_t dtype = call.node->inputs[1]->type.dtype;
  cublasComputeType_t compute = dtype == WEFT_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  // A product that sums nothing may be arithmetic on positions, which must stay exact.
  if (dtype == WEFT_F32 && libraries->allows_tf32 && weft_product_of(call.node).k > 1)
    compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  WEFT_TRY_CUBLAS(cublasLtMatmulDescCreate(&state->operation, compute, data_type(weft_dtype_widened(dtype))));
  cublasLtEpilogue_t epilogue = epilogue_of(call);
  WEFT_TRY_CUBLAS(
      cublasLtMatmulDescSetAttribute(state->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  if (!adds(call, WEFT_INPUT_BIAS)) return WEFT_OK;
  // The heuristic looks only at the address's alignment.
  return set_bias(state, weft_layout_alignment(weft_operand_layout(call.node, WEFT_INPUT_BIAS)));
}

// That of every address at which a call may find the matrix.
static uint32_t start_alignment(const weft_product_t *product, int index, const weft_layout_t *elements) {
  int64_t distances = 0;
  for (int32_t axis = 0; axis < product->batch.rank; axis++) distances |= product->batch.strides[axis][index];
  return WEFT_MIN(weft_layout_alignment(elements), weft_distance_alignment(distances, elements->type.dtype));
}

static weft_status_t describe_matrix(call_t call, const weft_product_t *product, int index, state_t *state) {
  static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  matrix_t matrix;
  as_column_major(product, index, &matrix);
  weft_layout_t elements = matrix_layout(call, index);
  cublasLtMatrixLayout_t *layout = &state->matrices[index];
  WEFT_TRY_CUBLAS(
      cublasLtMatrixLayoutCreate(layout, data_type(elements.type.dtype), matrix.height, matrix.width, matrix.leading));
  if (product->batch.rank) {
    int32_t count = (int32_t)inner_batch(product);
    int64_t stride = product->batch.strides[product->batch.rank - 1][index];
    WEFT_TRY_CUBLAS(
        cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count));
    WEFT_TRY_CUBLAS(
        cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
  }
  if (index <= WEFT_PRODUCT_B) {
    cublasLtMatmulDescAttributes_t side =
        index == WEFT_PRODUCT_B ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB;
    WEFT_TRY_CUBLAS(cublasLtMatmulDescSetAttribute(state->operation, side, &matrix.operation, sizeof matrix.operation));
  }
  uint32_t alignment = start_alignment(product, index, &elements);
  WEFT_TRY_CUBLAS(
      cublasLtMatmulPreferenceSetAttribute(state->preference, alignments[index], &alignment, sizeof alignment));
  return WEFT_OK;
}

static weft_status_t describe_preference(state_t *state) {
  uint64_t bytes = WEFT_MAX_WORKSPACE;
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;  // The others round partial sums to the output's type.
  WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceCreate(&state->preference));
  WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(state->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                       &bytes, sizeof bytes));
  WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(state->preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                       &schemes, sizeof schemes));
  return WEFT_OK;
}

static weft_status_t cublaslt_plan(const weft_libraries_t *libraries, call_t call, weft_variants_t *out_variants) {
  state_t *state = out_variants->state = weft_allocate(libraries->context, 1, sizeof *state);
  WEFT_CHECK_MEMORY(state);
  state->is_fused = call.is_fused;
  weft_product_t product = called_product(call);
  WEFT_TRY(describe_operation(libraries, call, state));
  WEFT_TRY(describe_preference(state));
  for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++) WEFT_TRY(describe_matrix(call, &product, i, state));
  if (!libraries->cublaslt) return WEFT_OK;

  cublasLtMatmulHeuristicResult_t results[MOST_ALGORITHMS];
  const cublasLtMatrixLayout_t *matrices = state->matrices;
  int count = 0;
  WEFT_TRY_CUBLAS(cublasLtMatmulAlgoGetHeuristic(libraries->cublaslt, state->operation, matrices[WEFT_PRODUCT_B],
                                                 matrices[WEFT_PRODUCT_A], matrices[WEFT_PRODUCT_RESIDUAL],
                                                 matrices[WEFT_PRODUCT_OUTPUT], state->preference, MOST_ALGORITHMS,
                                                 results, &count));
  for (int i = 0; i < count; i++) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
    state->algorithms[out_variants->count] = results[i].algo;
    out_variants->ranks[out_variants->count] = (uint32_t)i;
    out_variants->workspace_bytes[out_variants->count++] = sums_bytes(call.node) + results[i].workspaceSize;
  }
  return WEFT_OK;
}

static void *matrix_address(const weft_invocation_t *invocation, call_t call, int matrix, int64_t offset) {
  const weft_ir_node_t *node = invocation->node;
  if (matrix <= WEFT_PRODUCT_B) return weft_invocation_address(invocation, (uint32_t)matrix, offset);
  if (weft_epilogue_is_gated(node))
    return (char *)invocation->workspace + offset * (int64_t)weft_dtype_size(weft_output_type(node)->dtype);
  bool is_residual = matrix == WEFT_PRODUCT_RESIDUAL && adds(call, WEFT_INPUT_RESIDUAL);
  return weft_invocation_address(invocation, is_residual ? WEFT_INPUT_RESIDUAL : node->input_count, offset);
}

static weft_status_t cublaslt_enqueue(const weft_invocation_t *invocation) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  const weft_ir_node_t *node = invocation->node;
  const state_t *state = invocation->variants->state;
  call_t call = {node, state->is_fused};
  bool is_double = weft_output_type(node)->dtype == WEFT_F64;
  bool has_residual = adds(call, WEFT_INPUT_RESIDUAL);
  const void *alpha = is_double ? (const void *)&doubles[1] : &floats[1];
  const void *beta = is_double ? (const void *)&doubles[has_residual] : &floats[has_residual];
  if (adds(call, WEFT_INPUT_BIAS))
    WEFT_TRY(set_bias(state, (uintptr_t)weft_invocation_address(invocation, WEFT_INPUT_BIAS, 0)));

  weft_product_t product = called_product(call);
  const cublasLtMatrixLayout_t *matrices = state->matrices;
  size_t workspace_bytes = invocation->variants->workspace_bytes[invocation->variant] - sums_bytes(node);
  void *workspace = workspace_bytes ? (char *)invocation->workspace + sums_bytes(node) : NULL;
  for (int64_t first = 0; first < weft_loop_size(&product.batch); first += inner_batch(&product)) {
    int64_t offsets[WEFT_PRODUCT_MATRICES];
    void *at[WEFT_PRODUCT_MATRICES];
    weft_loop_locate(&product.batch, first, offsets);
    for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++) at[i] = matrix_address(invocation, call, i, offsets[i]);
    WEFT_TRY_CUBLAS(cublasLtMatmul(invocation->libraries->cublaslt, state->operation, alpha, at[WEFT_PRODUCT_B],
                                   matrices[WEFT_PRODUCT_B], at[WEFT_PRODUCT_A], matrices[WEFT_PRODUCT_A], beta,
                                   at[WEFT_PRODUCT_RESIDUAL], matrices[WEFT_PRODUCT_RESIDUAL], at[WEFT_PRODUCT_OUTPUT],
                                   matrices[WEFT_PRODUCT_OUTPUT], &state->algorithms[invocation->variant], workspace,
                                   workspace_bytes, invocation->libraries->stream));
  }
  return WEFT_OK;
}

static void cublaslt_release(const weft_context_t *context, void *opaque) {
  state_t *state = opaque;
  if (state->operation) cublasLtMatmulDescDestroy(state->operation);
  if (state->preference) cublasLtMatmulPreferenceDestroy(state->preference);
  for (int i = 0; i < WEFT_PRODUCT_MATRICES; i++) {
    if (state->matrices[i]) cublasLtMatrixLayoutDestroy(state->matrices[i]);
  }
  weft_release(context, state);
}

static weft_status_t fused_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                                weft_variants_t *out_variants) {
  return cublaslt_plan(libraries, (call_t){node, true}, out_variants);
}

static weft_fit_t fused_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  return can_fuse(node) ? cublaslt_fit((call_t){node, true}) : WEFT_FIT_NONE;
}

static const weft_library_call_t fused_call = {fused_plan, cublaslt_enqueue, cublaslt_release};
const weft_lowering_t weft_product_with_cublaslt = {WEFT_CUDA_LIBRARY("cublaslt", .call = &fused_call),
                                                    .fit = fused_fit};

static weft_status_t bare_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                               weft_variants_t *out_variants) {
  return cublaslt_plan(libraries, (call_t){node, false}, out_variants);
}

// It also stands by for a fused call that the library turns out to refuse.
static weft_fit_t bare_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  weft_fit_t fit = cublaslt_fit((call_t){node, false});
  if (fit == WEFT_FIT_NONE || fused_fit(node, target) == WEFT_FIT_NONE) return fit;
  return has_epilogue(node) ? WEFT_FIT_LAST_RESORT : WEFT_FIT_NONE;
}

static bool finishing_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  return weft_epilogue_kernel(kernel, weft_output_type(node)->rank - 1);
}

static const weft_library_call_t bare_call = {bare_plan, cublaslt_enqueue, cublaslt_release};
const weft_lowering_t weft_product_with_cublaslt_then_epilogue = {
    WEFT_CUDA_LIBRARY("cublaslt", .call = &bare_call, .kernel = finishing_kernel), .name = "cublaslt then epilogue",
    .fit = bare_fit};
