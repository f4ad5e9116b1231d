// Compiling, checking and loading a module.
#include "capture/kernels/module.h"

#include "runtime/base/context.h"

// Only those who need a module wait while it compiles.
typedef struct slot {
  pthread_mutex_t lock;
  cudaLibrary_t library;  // NULL until it is loaded.
} slot_t;

static weft_status_t load(weft_programs_t *programs, const weft_module_t *module, weft_pool_t *scratch,
                          cudaLibrary_t *out_library) {
  const void *image = module->code;
  WEFT_REQUIRE(module->form != WEFT_CODE_CUBIN || weft_cubin_is_whole(module->code, module->bytes), WEFT_ERROR_GRAPH,
               "its code is not a whole cubin");
  if (module->form == WEFT_CODE_SOURCE) {
    weft_log(scratch->context, WEFT_LOG_PROGRESS, "compiling a kernel");
    WEFT_TRY(weft_source_compile("kernel.cu", module->code, programs->compute_capability, scratch, &image));
  }
  return weft_programs_load_image(programs, image, out_library);
}

// NULL when out of memory.
static slot_t *find_slot(weft_programs_t *programs, const weft_module_t *module) {
  pthread_mutex_lock(&programs->lock);
  weft_table_t *slots = &programs->modules[module->form];
  slots->pool = &programs->pool;
  slot_t *slot = weft_table_get(slots, module->code, module->bytes);
  if (!slot) {
    slot = WEFT_NEW(slots->pool, slot_t, 1);
    if (slot) *slot = (slot_t){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (slot && !weft_table_put(slots, module->code, module->bytes, slot)) slot = NULL;
  }
  pthread_mutex_unlock(&programs->lock);
  return slot;
}

static weft_status_t find_library(weft_programs_t *programs, const weft_module_t *module, cudaLibrary_t *out_library) {
  slot_t *slot = find_slot(programs, module);
  WEFT_CHECK_MEMORY(slot);
  weft_pool_t scratch = {.context = programs->pool.context};
  pthread_mutex_lock(&slot->lock);
  *out_library = slot->library;
  weft_status_t status = slot->library ? WEFT_OK : load(programs, module, &scratch, out_library);
  if (status == WEFT_OK) slot->library = *out_library;
  pthread_mutex_unlock(&slot->lock);
  weft_pool_clear(&scratch);
  return status;
}

weft_status_t weft_module_find(weft_programs_t *programs, const weft_module_t *module, const char *entry,
                               void **out_function) {
  cudaLibrary_t library;
  WEFT_TRY(find_library(programs, module, &library));
  cudaKernel_t kernel = NULL;
  cudaError_t result = cudaLibraryGetKernel(&kernel, library, entry);
  weft_status_t status = weft_cuda_status(result, "cudaLibraryGetKernel");
  WEFT_REQUIRE(result != cudaErrorSymbolNotFound, WEFT_ERROR_GRAPH, "its code has no extern \"C\" kernel \"%s\"",
               entry);
  *out_function = kernel;
  return status;
}
