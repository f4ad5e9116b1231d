// The wrappers. The build gives the linker a --wrap for each line that starts with WRAP, which catches the tests' own
// calls. Weft's go through pointers, which are turned to the same wrappers before main().
#include "tests/support/calls.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <tuple>

#include "capture/driver/loader.h"
#include "tests/simulator/simulator.h"

namespace {

thread_local test_calls_t *watched = nullptr;
std::map<const void *, size_t> calls_by_place;

bool is_due(const char *name, const void *place) {
  if (!watched || watched->is_paused) return false;
  if (watched->most_repeats != 0 && ++calls_by_place[place] > watched->most_repeats) return false;
  if (++watched->count != watched->failing_call) return false;
  watched->failed = name;
  return true;
}

void lose_device() {
  reinterpret_cast<decltype(&weft_simulator_set_fault)>(dlsym(RTLD_DEFAULT, "weft_simulator_set_fault"))(
      cudaErrorIllegalAddress);
}

// A refused call leaves the thread's last error set, as the failure would.
cudaError_t failure(cudaError_t /*kind*/) {
  cudaSetDevice(-1);
  return watched->is_sticky ? cudaErrorIllegalAddress : cudaErrorOperatingSystem;
}

cublasStatus_t failure(cublasStatus_t /*kind*/) {
  return CUBLAS_STATUS_EXECUTION_FAILED;
}

cudnnStatus_t failure(cudnnStatus_t /*kind*/) {
  return CUDNN_STATUS_EXECUTION_FAILED;
}

nvrtcResult failure(nvrtcResult /*kind*/) {
  return NVRTC_ERROR_INTERNAL_ERROR;
}

// Nothing can be done about a destructor that fails, so these do their work and then say that they did not.
bool frees(const std::string &name) {
  const auto has = [&](const char *verb) { return name.find(verb) != std::string::npos; };
  return has("Destroy") || has("Free") || has("Unload") || has("Release");
}

// What a call does even though it fails.
template <class Function, class... Arguments>
void side_effect(const char *name, Function *real, Arguments... arguments) {
  if (frees(name)) real(arguments...);
}

void side_effect(const char * /*name*/, decltype(cudaStreamEndCapture) *real, cudaStream_t stream, cudaGraph_t *graph) {
  if (real(stream, graph) == cudaSuccess) cudaGraphDestroy(*graph);
  *graph = nullptr;
}

std::map<std::string, std::string> cubins;  // By source.
std::string *cubin = nullptr;               // Of the program in hand.

template <class Function, class... Arguments>
auto pass_on(const char * /*name*/, Function *real, Arguments... arguments) {
  return real(arguments...);
}

nvrtcResult pass_on(const char * /*name*/, decltype(nvrtcCreateProgram) *real, nvrtcProgram *program,
                    const char *source, const char *file, int count, const char *const *headers,
                    const char *const *paths) {
  if (watched) cubin = &cubins[source];
  return real(program, source, file, count, headers, paths);
}

nvrtcResult pass_on(const char * /*name*/, decltype(nvrtcCompileProgram) *real, nvrtcProgram program, int count,
                    const char *const *options) {
  return watched && !cubin->empty() ? NVRTC_SUCCESS : real(program, count, options);
}

size_t cubin_bytes = 0;

nvrtcResult pass_on(const char *name, decltype(nvrtcGetCUBINSize) *real, nvrtcProgram program, size_t *bytes) {
  if (!watched || strcmp(name, "nvrtcGetCUBINSize") != 0) return real(program, bytes);
  const nvrtcResult result = cubin->empty() ? real(program, bytes) : (*bytes = cubin->size(), NVRTC_SUCCESS);
  cubin_bytes = *bytes;
  return result;
}

nvrtcResult pass_on(const char *name, decltype(nvrtcGetCUBIN) *real, nvrtcProgram program, char *bytes) {
  if (!watched || strcmp(name, "nvrtcGetCUBIN") != 0) return real(program, bytes);
  if (cubin->empty() && real(program, bytes) == NVRTC_SUCCESS) cubin->assign(bytes, cubin_bytes);
  return cubin->copy(bytes, std::string::npos) != 0 ? NVRTC_SUCCESS : NVRTC_ERROR_INTERNAL_ERROR;
}

template <class Result, class... Arguments>
Result intercept(const char *name, const void *place, Result (*real)(Arguments...), Arguments... arguments) {
  if (!is_due(name, place)) return pass_on(name, real, arguments...);
  side_effect(name, real, arguments...);
  const Result result = failure(Result{});
  if (watched->is_sticky) lose_device();
  return result;
}

// Loading comes first, or it would overwrite the pointer. It also serves the tests that call into capture/ with no
// engine.
template <class Function>
bool redirect(Function *&import, Function *wrapper) noexcept {
  if (weft_load_cuda_runtime() != WEFT_OK || weft_load_cuda_libraries() != WEFT_OK) {
    fprintf(stderr, "%s\n", weft_last_error());
    abort();
  }
  import = wrapper;
  return true;
}

template <class Function>
struct Signature;

template <class Returned, class... Arguments>
struct Signature<Returned(Arguments...)> {
  using Result = Returned;
  template <size_t index>
  using Argument = std::tuple_element_t<index, std::tuple<Arguments...>>;
};

}  // namespace

void test_calls_watch(test_calls_t *calls) {
  watched = calls;
  calls_by_place.clear();
}

#define EACH_1(X, name) X(name, 0)
#define EACH_2(X, name) EACH_1(X, name), X(name, 1)
#define EACH_3(X, name) EACH_2(X, name), X(name, 2)
#define EACH_4(X, name) EACH_3(X, name), X(name, 3)
#define EACH_5(X, name) EACH_4(X, name), X(name, 4)
#define EACH_6(X, name) EACH_5(X, name), X(name, 5)
#define EACH_7(X, name) EACH_6(X, name), X(name, 6)
#define EACH_8(X, name) EACH_7(X, name), X(name, 7)
#define EACH_9(X, name) EACH_8(X, name), X(name, 8)
#define EACH_10(X, name) EACH_9(X, name), X(name, 9)
#define EACH_11(X, name) EACH_10(X, name), X(name, 10)
#define EACH_12(X, name) EACH_11(X, name), X(name, 11)
#define EACH_13(X, name) EACH_12(X, name), X(name, 12)
#define EACH_14(X, name) EACH_13(X, name), X(name, 13)
#define EACH_15(X, name) EACH_14(X, name), X(name, 14)
#define EACH_16(X, name) EACH_15(X, name), X(name, 15)
#define PARAMETER(name, index) Signature<decltype(name)>::Argument<index> argument##index
#define ARGUMENT(name, index) argument##index
#define WRAP(name, count)                                                                              \
  extern "C" decltype(name) __real_##name, __wrap_##name, *weft_import_##name;                         \
  const bool redirected_##name = redirect(weft_import_##name, __wrap_##name);                          \
  Signature<decltype(name)>::Result __wrap_##name(EACH_##count(PARAMETER, name)) {                     \
    return intercept(#name, __builtin_return_address(0), __real_##name, EACH_##count(ARGUMENT, name)); \
  }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker gives the names.
WRAP(cublasLtCreate, 1)
WRAP(cublasLtMatmul, 16)
WRAP(cublasLtMatmulAlgoGetHeuristic, 10)
WRAP(cublasLtMatmulDescCreate, 3)
WRAP(cublasLtMatmulDescDestroy, 1)
WRAP(cublasLtMatmulDescSetAttribute, 4)
WRAP(cublasLtMatmulPreferenceCreate, 1)
WRAP(cublasLtMatmulPreferenceDestroy, 1)
WRAP(cublasLtMatmulPreferenceSetAttribute, 4)
WRAP(cublasLtMatrixLayoutCreate, 5)
WRAP(cublasLtMatrixLayoutDestroy, 1)
WRAP(cublasLtMatrixLayoutSetAttribute, 4)
WRAP(cudaDeviceGetAttribute, 3)
WRAP(cudaDriverGetVersion, 1)
WRAP(cudaEventCreate, 1)
WRAP(cudaEventCreateWithFlags, 2)
WRAP(cudaEventDestroy, 1)
WRAP(cudaEventElapsedTime, 3)
WRAP(cudaEventRecord, 2)
WRAP(cudaFree, 1)
WRAP(cudaFreeHost, 1)
WRAP(cudaFuncGetAttributes, 2)
WRAP(cudaFuncGetParamInfo, 4)
WRAP(cudaFuncSetAttribute, 3)
WRAP(cudaGetDevice, 1)
WRAP(cudaGetDeviceCount, 1)
WRAP(cudaGetDeviceProperties, 2)
WRAP(cudaGetDriverEntryPointByVersion, 5)
WRAP(cudaGraphAddChildGraphNode, 5)
WRAP(cudaGraphAddDependencies, 5)
WRAP(cudaGraphAddEmptyNode, 4)
WRAP(cudaGraphAddEventRecordNode, 5)
WRAP(cudaGraphAddEventWaitNode, 5)
WRAP(cudaGraphAddHostNode, 5)
WRAP(cudaGraphAddKernelNode, 5)
WRAP(cudaGraphAddMemcpyNode1D, 8)
WRAP(cudaGraphAddMemsetNode, 5)
WRAP(cudaGraphAddNode, 6)
WRAP(cudaGraphConditionalHandleCreate, 4)
WRAP(cudaGraphCreate, 2)
WRAP(cudaGraphDestroy, 1)
WRAP(cudaGraphExecDestroy, 1)
WRAP(cudaGraphExecKernelNodeSetParams, 3)
WRAP(cudaGraphGetNodes, 3)
WRAP(cudaGraphInstantiate, 3)
WRAP(cudaGraphKernelNodeSetParams, 2)
WRAP(cudaGraphLaunch, 2)
WRAP(cudaGraphNodeGetType, 2)
WRAP(cudaGraphRetainUserObject, 4)
WRAP(cudaGraphUpload, 2)
WRAP(cudaHostAlloc, 3)
WRAP(cudaKernelSetAttributeForDevice, 4)
WRAP(cudaLaunchKernel, 6)
WRAP(cudaLibraryGetKernel, 3)
WRAP(cudaLibraryLoadData, 8)
WRAP(cudaLibraryUnload, 1)
WRAP(cudaMalloc, 2)
WRAP(cudaMemGetInfo, 2)
WRAP(cudaMemcpyAsync, 5)
WRAP(cudaMemsetAsync, 4)
WRAP(cudaPointerGetAttributes, 2)
WRAP(cudaRuntimeGetVersion, 1)
WRAP(cudaStreamBeginCaptureToGraph, 6)
WRAP(cudaStreamCreateWithFlags, 2)
WRAP(cudaStreamDestroy, 1)
WRAP(cudaStreamEndCapture, 2)
WRAP(cudaStreamGetCaptureInfo, 7)
WRAP(cudaStreamIsCapturing, 2)
WRAP(cudaStreamSynchronize, 1)
WRAP(cudaStreamUpdateCaptureDependencies, 5)
WRAP(cudaStreamWaitEvent, 3)
WRAP(cudaUserObjectCreate, 5)
WRAP(cudaUserObjectRelease, 2)
WRAP(cudnnBackendCreateDescriptor, 2)
WRAP(cudnnBackendDestroyDescriptor, 1)
WRAP(cudnnBackendExecute, 3)
WRAP(cudnnBackendFinalize, 1)
WRAP(cudnnBackendGetAttribute, 6)
WRAP(cudnnBackendSetAttribute, 5)
WRAP(cudnnCreate, 1)
WRAP(cudnnCreateTensorDescriptor, 1)
WRAP(cudnnDestroyTensorDescriptor, 1)
WRAP(cudnnSetStream, 2)
WRAP(cudnnSetTensor4dDescriptor, 7)
WRAP(cudnnSoftmaxForward, 9)
WRAP(nvrtcCompileProgram, 3)
WRAP(nvrtcCreateProgram, 6)
WRAP(nvrtcDestroyProgram, 1)
WRAP(nvrtcGetCUBIN, 2)
WRAP(nvrtcGetCUBINSize, 2)
WRAP(nvrtcGetProgramLog, 2)
WRAP(nvrtcGetProgramLogSize, 2)
WRAP(nvrtcVersion, 2)
// NOLINTEND(bugprone-reserved-identifier)
