// Pointing a native graph's generated kernels at other inputs and outputs.
#pragma once

#include "capture/emit/emit.h"

// Changes a kernel node, in its graph and in the graph's instance. Launches in flight keep the old parameters.
weft_status_t weft_patch_kernel(cudaGraphExec_t instance, cudaGraphNode_t node,
                                const struct cudaKernelNodeParams *parameters);

// Remembers a node that was just added for a step, if it points into an input or an output.
weft_status_t weft_patch_remember(weft_emitter_t *emitter, const weft_emission_t *emission, const weft_kernel_t *kernel,
                                  const struct cudaKernelNodeParams *parameters, cudaGraphNode_t node);

// Patches just the nodes that point into a slot whose address has changed.
weft_status_t weft_patch_pointers(const weft_graph_resources_t *resources, cudaGraphExec_t instance,
                                  void *const *slots);
