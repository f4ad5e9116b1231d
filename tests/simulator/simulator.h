// What the simulator offers tests beyond CUDA. Find these with dlsym: on a real GPU they are absent.
#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// Whose kernel a node runs: "cublaslt", "cudnn", "nvrtc", or "" for any other node.
const char *weft_simulator_node_library(cudaGraphNode_t node);

// How many allocations, handles and descriptors the program has yet to free.
size_t weft_simulator_live_objects(void);

// Those of cuBLASLt and cuDNN, which the count above leaves out.
size_t weft_simulator_library_handles(void);

// The next `count` rules that this thread breaks are meant: they fail their calls, but print nothing.
void weft_simulator_excuse(int count);

// How many calls so far have needed a device's context, and so would have created it.
size_t weft_simulator_context_uses(int device);

// How many streams have work that nothing has waited for. On a GPU it might still be running.
size_t weft_simulator_busy_streams(void);

// As if a kernel had just met this sticky error.
void weft_simulator_set_fault(cudaError_t fault);

// Forgets a device fault, which on a GPU lasts until the process ends.
void weft_simulator_clear_fault(void);

#ifdef __cplusplus
}
#endif
