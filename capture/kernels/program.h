// Compiling generated kernels with NVRTC, many to a program, and keeping them loaded.
#pragma once

#include <pthread.h>

#include "capture/driver/status.h"
#include "capture/kernels/kernel.h"
#include "runtime/tuning/tuner.h"
#include "weft/nodes.h"

// Starts with a context, a lock and a capability. One thread at a time requests and loads kernels. Meanwhile any thread
// may find those that are loaded, and load images and modules.
typedef struct weft_programs {
  pthread_mutex_t lock;  // Guards the pool, what the pool holds, and each kernel's attributes.
  weft_pool_t pool;
  uint32_t compute_capability;
  weft_digest_t toolchain;  // Of all but its own source that a kernel's code depends on.
  weft_tuner_t *tuner;      // Keeps compiled kernels. Optional.
  weft_table_t by_source;
  weft_table_t images;                        // From the address of one of the tuner's to its library.
  weft_table_t modules[WEFT_CODE_CUBIN + 1];  // For each form, from code to its slot: see module.h.
  WEFT_LIST(struct weft_function *) pending;
  WEFT_LIST(cudaLibrary_t) libraries;
} weft_programs_t;

// Sets `toolchain`.
weft_status_t weft_programs_identify(weft_programs_t *programs);

// Compiles source, which may include weft's device headers and the toolkit's. Needs no GPU. The cubin lies in `pool`.
weft_status_t weft_source_compile(const char *name, const char *source, uint32_t compute_capability, weft_pool_t *pool,
                                  const void **out_cubin);

// CUDA is told no size, and so would read past the end of a cubin that was cut short.
bool weft_cubin_is_whole(const void *cubin, size_t bytes);

// Loads a cubin or PTX, until the programs are cleared.
weft_status_t weft_programs_load_image(weft_programs_t *programs, const void *image, cudaLibrary_t *out_library);

// Its entry point, as profilers show it.
weft_label_t weft_kernel_name(const weft_kernel_t *kernel);

// Notes that a kernel and those after it will be needed.
weft_status_t weft_programs_request(weft_programs_t *programs, const weft_kernel_t *kernel);

// Compiles the kernels that are requested and not yet loaded. Needs no GPU. The cubin lies in `pool`.
weft_status_t weft_programs_compile(const weft_programs_t *programs, weft_pool_t *pool, weft_code_image_t *out_image);

// Loads those kernels, and compiles any that the tuner does not keep. One that cannot be compiled or loaded fails
// only weft_programs_find().
weft_status_t weft_programs_load(weft_programs_t *programs);

// Loads the kernel first, if that is still to do. Selection loads those of a plan, so a session never needs the tuner.
weft_status_t weft_programs_find(weft_programs_t *programs, const weft_kernel_t *kernel, cudaKernel_t *out_handle);

void weft_programs_clear(weft_programs_t *programs);
