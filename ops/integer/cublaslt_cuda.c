// The integer product through cuBLASLt, which sums a times b into the workspace for a kernel to finish. Its integer
// kernels want both factors signed and lying along the summed axis, with that and b's columns a multiple of 4.
#include "capture/driver/library.h"
#include "ops/integer/lowerings_cuda.h"

enum { MOST_ALGORITHMS = 8, MULTIPLE = 4 };

// In the library's order: it is column-major, so it computes the transpose, b' a'.
enum { B, A, SUMS, MATRICES };

typedef struct state {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t matrices[MATRICES];
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulAlgo_t algorithms[MOST_ALGORITHMS];
} state_t;

static uint32_t factor_alignment(const weft_ir_node_t *node, uint32_t factor) {
  return weft_layout_alignment(weft_operand_layout(node, factor));
}

static weft_fit_t cublaslt_fit(const weft_ir_node_t *node, const weft_target_t *target) {
  (void)target;
  weft_integer_product_t product = weft_integer_product_of(node);
  bool fits = product.n % MULTIPLE == 0 && product.k % MULTIPLE == 0 && factor_alignment(node, 0) >= MULTIPLE &&
              factor_alignment(node, 1) >= MULTIPLE && WEFT_MAX(product.m * product.n, product.k) <= INT32_MAX;
  return fits ? WEFT_FIT_CANDIDATE : WEFT_FIT_NONE;
}

static weft_status_t describe(const weft_ir_node_t *node, state_t *state) {
  weft_integer_product_t product = weft_integer_product_of(node);
  cublasOperation_t transposed = CUBLAS_OP_T;
  WEFT_TRY_CUBLAS(cublasLtMatmulDescCreate(&state->operation, CUBLAS_COMPUTE_32I, CUDA_R_32I));
  WEFT_TRY_CUBLAS(
      cublasLtMatmulDescSetAttribute(state->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
  WEFT_TRY_CUBLAS(cublasLtMatrixLayoutCreate(&state->matrices[B], CUDA_R_8I, product.k, product.n, product.k));
  WEFT_TRY_CUBLAS(cublasLtMatrixLayoutCreate(&state->matrices[A], CUDA_R_8I, product.k, product.m, product.k));
  WEFT_TRY_CUBLAS(cublasLtMatrixLayoutCreate(&state->matrices[SUMS], CUDA_R_32I, product.n, product.m, product.n));
  uint64_t bytes = WEFT_MAX_WORKSPACE;
  WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceCreate(&state->preference));
  WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(state->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                       &bytes, sizeof bytes));
  for (uint32_t factor = 0; factor < 2; factor++) {
    uint32_t alignment = factor_alignment(node, factor);
    WEFT_TRY_CUBLAS(cublasLtMatmulPreferenceSetAttribute(
        state->preference,
        factor ? CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES : CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &alignment,
        sizeof alignment));
  }
  return WEFT_OK;
}

static weft_status_t cublaslt_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                                   weft_variants_t *out_variants) {
  state_t *state = out_variants->state = weft_allocate(libraries->context, 1, sizeof *state);
  WEFT_CHECK_MEMORY(state);
  WEFT_TRY(describe(node, state));
  if (!libraries->cublaslt) return WEFT_OK;
  cublasLtMatmulHeuristicResult_t results[MOST_ALGORITHMS];
  const cublasLtMatrixLayout_t *matrices = state->matrices;
  int count = 0;
  WEFT_TRY_CUBLAS(cublasLtMatmulAlgoGetHeuristic(libraries->cublaslt, state->operation, matrices[B], matrices[A],
                                                 matrices[SUMS], matrices[SUMS], state->preference, MOST_ALGORITHMS,
                                                 results, &count));
  for (int i = 0; i < count; i++) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
    state->algorithms[out_variants->count] = results[i].algo;
    out_variants->ranks[out_variants->count] = (uint32_t)i;
    out_variants->workspace_bytes[out_variants->count++] = weft_integer_sums_bytes(node) + results[i].workspaceSize;
  }
  return WEFT_OK;
}

static weft_status_t cublaslt_enqueue(const weft_invocation_t *invocation) {
  static const int32_t alpha = 1;
  static const int32_t beta = 0;
  const state_t *state = invocation->variants->state;
  size_t sums_bytes = weft_integer_sums_bytes(invocation->node);
  size_t workspace_bytes = invocation->variants->workspace_bytes[invocation->variant] - sums_bytes;
  char *sums = invocation->workspace;
  WEFT_TRY_CUBLAS(cublasLtMatmul(
      invocation->libraries->cublaslt, state->operation, &alpha, weft_invocation_address(invocation, 1, 0),
      state->matrices[B], weft_invocation_address(invocation, 0, 0), state->matrices[A], &beta, sums,
      state->matrices[SUMS], sums, state->matrices[SUMS], &state->algorithms[invocation->variant],
      workspace_bytes ? sums + sums_bytes : NULL, workspace_bytes, invocation->libraries->stream));
  return WEFT_OK;
}

static void cublaslt_release(const weft_context_t *context, void *opaque) {
  state_t *state = opaque;
  if (state->operation) cublasLtMatmulDescDestroy(state->operation);
  if (state->preference) cublasLtMatmulPreferenceDestroy(state->preference);
  for (int i = 0; i < MATRICES; i++) {
    if (state->matrices[i]) cublasLtMatrixLayoutDestroy(state->matrices[i]);
  }
  weft_release(context, state);
}

static const weft_library_call_t call = {cublaslt_plan, cublaslt_enqueue, cublaslt_release};
const weft_lowering_t weft_integer_product_with_cublaslt = {
    WEFT_CUDA_LIBRARY("cublaslt", .call = &call, .kernel = weft_integer_finishing_kernel), .fit = cublaslt_fit};
