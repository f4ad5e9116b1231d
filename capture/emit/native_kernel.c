// The application's kernel as a kernel node, and the patching of the scalars that it takes by value.
#include "capture/emit/emit.h"
#include "capture/emit/patch.h"
#include "capture/kernels/module.h"
#include "runtime/ir/graph/builtin.h"

typedef struct parameter {
  uint64_t word;  // The value is its first `bytes`.
  size_t bytes;
  const void *scalar;  // Where the host keeps the value, if it is a scalar.
} parameter_t;

typedef struct weft_launch {
  cudaGraphNode_t node;  // NULL in a region.
  struct cudaKernelNodeParams native;
  parameter_t *parameters;
  size_t count;
} launch_t;

void *weft_frame_scalar(const weft_frame_t *frame, const weft_ir_value_t *value) {
  const weft_ir_value_t *base = value->view->base;
  if (base->kind == WEFT_VALUE_LITERAL)
    return (char *)base->blob->data + value->view->layout.offset * weft_dtype_size(base->type.dtype);
  if (base->kind != WEFT_VALUE_INPUT || base->type.rank) return NULL;
  return frame->scalars[frame->plan->places[base->id].slot - WEFT_SLOT_INPUTS];
}

// True if some scalar had changed.
static bool read_scalars(const launch_t *launch) {
  bool has_changed = false;
  for (parameter_t *parameter = launch->parameters; parameter < launch->parameters + launch->count; parameter++) {
    if (!parameter->scalar) continue;
    has_changed |= memcmp(&parameter->word, parameter->scalar, parameter->bytes) != 0;
    memcpy(&parameter->word, parameter->scalar, parameter->bytes);
  }
  return has_changed;
}

static weft_status_t fill_parameters(const weft_emission_t *emission, const int64_t *kinds, const launch_t *launch) {
  const weft_ir_node_t *node = emission->node;
  uint32_t input = 0;
  uint32_t output = node->input_count;
  size_t extent = WEFT_GRID_EXTENTS;
  for (size_t i = 0; i < launch->count; i++) {
    parameter_t *parameter = &launch->parameters[i];
    launch->native.kernelParams[i] = &parameter->word;
    if (kinds[i] == WEFT_ARGUMENT_INT || kinds[i] == WEFT_ARGUMENT_LONG) {
      parameter->word = (uint64_t)weft_kernel_extent(node, extent++);
      parameter->bytes = kinds[i] == WEFT_ARGUMENT_INT ? sizeof(int) : sizeof(long long);
    } else if (kinds[i] == WEFT_ARGUMENT_SCALAR) {
      parameter->scalar = weft_frame_scalar(emission->frame, node->inputs[input]);
      parameter->bytes = weft_dtype_size(node->inputs[input++]->type.dtype);
      WEFT_REQUIRE(parameter->scalar, WEFT_ERROR_GRAPH,
                   "argument %zu is passed by value, but is computed on the device: pass a pointer to it", i);
    } else {
      parameter->word = (uintptr_t)emission->storages[kinds[i] == WEFT_ARGUMENT_READ ? input : output++];
      parameter->bytes = sizeof(void *);
      input++;
    }
  }
  read_scalars(launch);
  return WEFT_OK;
}

typedef struct probe {
  const weft_gpu_t *gpu;
  const launch_t *launch;
  size_t count;
  size_t odd_bytes;  // Not 0: the size of parameter `count`, which is not that of its argument.
  cudaError_t ending;
} probe_t;

// Only the error for an index past the last tells the number of a kernel's parameters.
static void *count_parameters(void *opaque) {
  probe_t *probe = opaque;
  const launch_t *launch = probe->launch;
  weft_device_scope_t previous = weft_gpu_enter(probe->gpu);
  size_t bytes = 0;
  while (!probe->odd_bytes &&
         !(probe->ending = cudaFuncGetParamInfo(launch->native.func, probe->count, &(size_t){0}, &bytes))) {
    if (probe->count < launch->count && bytes != launch->parameters[probe->count].bytes) {
      probe->odd_bytes = bytes;
    } else {
      probe->count++;
    }
  }
  weft_gpu_leave(probe->gpu, previous);
  return NULL;
}

// CUDA reads as many arguments as the kernel has, however few it is given.
static weft_status_t check_parameters(const weft_gpu_t *gpu, const launch_t *launch) {
  probe_t probe = {.gpu = gpu, .launch = launch};
  // On this thread, even a query that succeeds would displace an error that the application has yet to read.
  pthread_t thread;
  if (cudaPeekAtLastError() != cudaSuccess && pthread_create(&thread, NULL, count_parameters, &probe) == 0) {
    pthread_join(thread, NULL);
  } else {
    count_parameters(&probe);
  }
  WEFT_REQUIRE(!probe.odd_bytes, WEFT_ERROR_GRAPH, "argument %zu has %zu bytes, but the kernel's parameter has %zu",
               probe.count, launch->parameters[probe.count].bytes, probe.odd_bytes);
  if (probe.ending != cudaErrorInvalidValue) return weft_driver_status(probe.ending, "cudaFuncGetParamInfo");
  WEFT_REQUIRE(probe.count == launch->count, WEFT_ERROR_GRAPH, "the kernel takes %zu arguments, but is given %zu",
               probe.count, launch->count);
  return WEFT_OK;
}

// The limit on shared memory belongs to the kernel, which other nodes may use, so it only ever rises.
static weft_status_t raise_limits(const weft_gpu_t *gpu, const struct cudaKernelNodeParams *native) {
  struct cudaFuncAttributes kernel;
  WEFT_TRY_CUDA(cudaFuncGetAttributes(&kernel, native->func));
  int threads = (int)(native->blockDim.x * native->blockDim.y * native->blockDim.z);
  WEFT_REQUIRE(threads <= kernel.maxThreadsPerBlock, WEFT_ERROR_UNSUPPORTED,
               "a block has %d threads, but the kernel allows %d", threads, kernel.maxThreadsPerBlock);
  int bytes = (int)native->sharedMemBytes;
  if (bytes <= kernel.maxDynamicSharedSizeBytes) return WEFT_OK;
  int most = 0;
  WEFT_TRY_CUDA(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu->index));
  WEFT_REQUIRE(bytes + kernel.sharedSizeBytes <= (size_t)most, WEFT_ERROR_UNSUPPORTED,
               "a block needs %zu bytes of shared memory, but %s has %d", bytes + kernel.sharedSizeBytes, gpu->name,
               most);
  return WEFT_CUDA(cudaFuncSetAttribute(native->func, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

// A function pointer may be in the graphs of several engines.
static weft_status_t claim_resources(const weft_gpu_t *gpu, const struct cudaKernelNodeParams *native) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  weft_status_t status = raise_limits(gpu, native);
  pthread_mutex_unlock(&lock);
  return status;
}

static weft_status_t find_function(weft_gpu_t *gpu, const weft_ir_node_t *node, void **out_function) {
  weft_code_t form = (weft_code_t)weft_attribute_int(node->attributes, "form", WEFT_CODE_SOURCE);
  *out_function = node->payload.binding.address;
  if (form == WEFT_CODE_FUNCTION) return WEFT_OK;
  weft_module_t module = {form, node->payload.code->data, node->payload.code_bytes};
  return weft_module_find(&gpu->programs, &module, weft_attributes_find(node->attributes, "entry")->as.string,
                          out_function);
}

static weft_status_t describe_launch(weft_emitter_t *emitter, const weft_emission_t *emission, launch_t *out_launch) {
  const weft_ir_node_t *node = emission->node;
  const weft_attribute_t *kinds = weft_attributes_find(node->attributes, "arguments");
  const int64_t *block = weft_attributes_find(node->attributes, "block")->as.integers;
  weft_pool_t *pool = &emitter->resources->pool;
  size_t count = kinds ? kinds->count : 0;
  *out_launch =
      (launch_t){.native = {.gridDim = {(unsigned)weft_kernel_extent(node, 0), (unsigned)weft_kernel_extent(node, 1),
                                        (unsigned)weft_kernel_extent(node, 2)},
                            .blockDim = {(unsigned)block[0], (unsigned)block[1], (unsigned)block[2]},
                            .sharedMemBytes = (unsigned)weft_attribute_int(node->attributes, "shared_bytes", 0),
                            .kernelParams = WEFT_NEW(pool, void *, count)},
                 .parameters = WEFT_NEW(pool, parameter_t, count),
                 .count = count};
  WEFT_CHECK_MEMORY(out_launch->native.kernelParams && out_launch->parameters);
  if (kinds) WEFT_TRY(fill_parameters(emission, kinds->as.integers, out_launch));
  WEFT_TRY(find_function(emitter->gpu, node, &out_launch->native.func));
  WEFT_TRY(claim_resources(emitter->gpu, &out_launch->native));
  return check_parameters(emitter->gpu, out_launch);
}

static weft_status_t add_kernel(weft_emitter_t *emitter, const weft_emission_t *emission, weft_frontier_t *frontier) {
  weft_graph_resources_t *resources = emitter->resources;
  launch_t *launch = WEFT_NEW(&resources->pool, launch_t, 1);
  WEFT_CHECK_MEMORY(launch);
  WEFT_TRY(describe_launch(emitter, emission, launch));
  const dim3 *grid = &launch->native.gridDim;
  if (!grid->x || !grid->y || !grid->z) return weft_emit_empty(emitter, frontier);
  WEFT_TRY(weft_emit_launch(emitter, &launch->native, false, frontier));
  if (!emission->frame->is_region) launch->node = frontier->nodes[0];
  bool has_scalar = false;
  for (size_t i = 0; i < launch->count; i++) has_scalar |= launch->parameters[i].scalar != NULL;
  WEFT_CHECK_MEMORY(!has_scalar || WEFT_PUSH(&resources->pool, resources->launches, launch));
  return WEFT_OK;
}

const weft_lowering_t weft_native_kernel = {WEFT_CUDA_NATIVE(.add = add_kernel)};

weft_status_t weft_graph_resources_refresh(const weft_graph_resources_t *resources, cudaGraphExec_t instance,
                                           bool *out_is_stale) {
  *out_is_stale = false;
  for (size_t i = 0; i < resources->launches.count; i++) {
    const launch_t *launch = resources->launches.items[i];
    if (!read_scalars(launch)) continue;
    *out_is_stale = !launch->node;
    if (*out_is_stale) return WEFT_OK;
    WEFT_TRY(weft_patch_kernel(instance, launch->node, &launch->native));
  }
  return WEFT_OK;
}
