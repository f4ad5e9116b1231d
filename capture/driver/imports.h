// The functions of NVIDIA's libraries that weft calls. Nothing links against those libraries: each name below becomes a
// macro for a pointer, weft_import_NAME, which capture/driver/loader.c fills in. A call that is not listed fails to
// link.
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nvrtc.h>

#define WEFT_CUDART_IMPORTS(X)           \
  X(cudaDeviceGetAttribute)              \
  X(cudaDeviceSynchronize)               \
  X(cudaDriverGetVersion)                \
  X(cudaEventCreate)                     \
  X(cudaEventCreateWithFlags)            \
  X(cudaEventDestroy)                    \
  X(cudaEventElapsedTime)                \
  X(cudaEventRecord)                     \
  X(cudaEventSynchronize)                \
  X(cudaFree)                            \
  X(cudaFreeHost)                        \
  X(cudaFuncGetAttributes)               \
  X(cudaFuncGetParamInfo)                \
  X(cudaFuncSetAttribute)                \
  X(cudaGetDevice)                       \
  X(cudaGetDeviceCount)                  \
  X(cudaGetDeviceProperties)             \
  X(cudaGetDriverEntryPointByVersion)    \
  X(cudaGetErrorName)                    \
  X(cudaGetErrorString)                  \
  X(cudaGetLastError)                    \
  X(cudaGraphAddChildGraphNode)          \
  X(cudaGraphAddDependencies)            \
  X(cudaGraphAddEmptyNode)               \
  X(cudaGraphAddEventRecordNode)         \
  X(cudaGraphAddEventWaitNode)           \
  X(cudaGraphAddHostNode)                \
  X(cudaGraphAddKernelNode)              \
  X(cudaGraphAddMemcpyNode1D)            \
  X(cudaGraphAddMemsetNode)              \
  X(cudaGraphAddNode)                    \
  X(cudaGraphConditionalHandleCreate)    \
  X(cudaGraphCreate)                     \
  X(cudaGraphDestroy)                    \
  X(cudaGraphExecDestroy)                \
  X(cudaGraphExecKernelNodeSetParams)    \
  X(cudaGraphGetNodes)                   \
  X(cudaGraphInstantiate)                \
  X(cudaGraphKernelNodeSetParams)        \
  X(cudaGraphLaunch)                     \
  X(cudaGraphNodeGetType)                \
  X(cudaGraphRetainUserObject)           \
  X(cudaGraphUpload)                     \
  X(cudaHostAlloc)                       \
  X(cudaKernelSetAttributeForDevice)     \
  X(cudaLaunchKernel)                    \
  X(cudaLibraryGetKernel)                \
  X(cudaLibraryLoadData)                 \
  X(cudaLibraryUnload)                   \
  X(cudaMalloc)                          \
  X(cudaMemGetInfo)                      \
  X(cudaMemcpyAsync)                     \
  X(cudaMemsetAsync)                     \
  X(cudaPeekAtLastError)                 \
  X(cudaPointerGetAttributes)            \
  X(cudaRuntimeGetVersion)               \
  X(cudaStreamBeginCaptureToGraph)       \
  X(cudaStreamCreateWithFlags)           \
  X(cudaStreamDestroy)                   \
  X(cudaStreamEndCapture)                \
  X(cudaStreamGetCaptureInfo)            \
  X(cudaStreamIsCapturing)               \
  X(cudaStreamSynchronize)               \
  X(cudaStreamUpdateCaptureDependencies) \
  X(cudaStreamWaitEvent)                 \
  X(cudaThreadExchangeStreamCaptureMode) \
  X(cudaUserObjectCreate)                \
  X(cudaUserObjectRelease)

#define WEFT_CUBLASLT_IMPORTS(X)          \
  X(cublasLtCreate)                       \
  X(cublasLtGetStatusString)              \
  X(cublasLtGetVersion)                   \
  X(cublasLtMatmul)                       \
  X(cublasLtMatmulAlgoGetHeuristic)       \
  X(cublasLtMatmulDescCreate)             \
  X(cublasLtMatmulDescDestroy)            \
  X(cublasLtMatmulDescSetAttribute)       \
  X(cublasLtMatmulPreferenceCreate)       \
  X(cublasLtMatmulPreferenceDestroy)      \
  X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutCreate)           \
  X(cublasLtMatrixLayoutDestroy)          \
  X(cublasLtMatrixLayoutSetAttribute)

#define WEFT_CUDNN_IMPORTS(X)      \
  X(cudnnBackendCreateDescriptor)  \
  X(cudnnBackendDestroyDescriptor) \
  X(cudnnBackendExecute)           \
  X(cudnnBackendFinalize)          \
  X(cudnnBackendGetAttribute)      \
  X(cudnnBackendSetAttribute)      \
  X(cudnnCreate)                   \
  X(cudnnCreateTensorDescriptor)   \
  X(cudnnDestroyTensorDescriptor)  \
  X(cudnnGetErrorString)           \
  X(cudnnGetLastErrorString)       \
  X(cudnnGetVersion)               \
  X(cudnnSetStream)                \
  X(cudnnSetTensor4dDescriptor)    \
  X(cudnnSoftmaxForward)

#define WEFT_NVRTC_IMPORTS(X) \
  X(nvrtcCompileProgram)      \
  X(nvrtcCreateProgram)       \
  X(nvrtcDestroyProgram)      \
  X(nvrtcGetCUBIN)            \
  X(nvrtcGetCUBINSize)        \
  X(nvrtcGetErrorString)      \
  X(nvrtcGetProgramLog)       \
  X(nvrtcGetProgramLogSize)   \
  X(nvrtcVersion)

#define WEFT_IMPORTS(X) WEFT_CUDART_IMPORTS(X) WEFT_CUBLASLT_IMPORTS(X) WEFT_CUDNN_IMPORTS(X) WEFT_NVRTC_IMPORTS(X)

#define WEFT_DECLARE_IMPORT(name) extern __attribute__((visibility("hidden"))) __typeof__(name) *weft_import_##name;
WEFT_IMPORTS(WEFT_DECLARE_IMPORT)

// One macro cannot define another, so cmake/Cuda.cmake writes `#define NAME weft_import_NAME` for each.
#include "import_macros.h"
