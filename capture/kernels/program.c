// The source of a program, and its way through NVRTC to the device.
#include "capture/kernels/program.h"

#include <elf.h>
#include <stdio.h>

#include "capture/driver/loader.h"
#include "capture/driver/lowering.h"
#include "capture/kernels/dump_source.h"
#include "runtime/base/context.h"

// Made by the build: the path and then the text of each .cuh file, and a NULL.
extern const char *const weft_device_sources[];

static const char *const OPTIONS[] = {"-std=c++17", "-lineinfo", "-w"};

typedef struct weft_function {
  const char *name, *header, *source;
  uint32_t threads, resident_blocks, shared_limit;
  bool is_pending, leaves_shared_memory;
  weft_digest_t digest;  // Set once the tuner has been asked for it.
  cudaKernel_t handle;
  const char *failure;  // Why it could not be compiled or loaded.
} function_t;

static function_t *function_of(const weft_programs_t *programs, const weft_kernel_t *kernel) {
  return weft_table_get(&programs->by_source, kernel->source.data, kernel->source.length);
}

weft_label_t weft_kernel_name(const weft_kernel_t *kernel) {
  weft_label_t name;
  unsigned long long hash = weft_hash(kernel->source.data, kernel->source.length);
  snprintf(name.text, sizeof name.text, "weft_%s_%012llx", kernel->node->op->name, hash >> 16);
  return name;
}

static uint32_t resident_blocks(const weft_kernel_t *kernel, uint32_t capability) {
  uint32_t kibibytes = capability == 80 ? 164 : 100;  // Of a multiprocessor's shared memory.
  if (capability >= 90 && capability < 120) kibibytes = 228;
  return WEFT_MIN(kernel->resident_blocks, WEFT_MAX((kibibytes << 10) / WEFT_MAX(kernel->least_shared_bytes, 1), 1));
}

static weft_status_t request(weft_programs_t *programs, const weft_kernel_t *kernel) {
  weft_pool_t *pool = programs->by_source.pool = &programs->pool;
  function_t *function = function_of(programs, kernel);
  if (!function) {
    WEFT_CHECK_MEMORY(function = WEFT_NEW(pool, function_t, 1));
    *function = (function_t){.name = weft_pool_string(pool, weft_kernel_name(kernel).text),
                             .header = kernel->header,
                             .source = weft_pool_string(pool, kernel->source.data),
                             .threads = kernel->threads,
                             .resident_blocks = resident_blocks(kernel, programs->compute_capability)};
    WEFT_CHECK_MEMORY(function->name && function->source &&
                      weft_table_put(&programs->by_source, kernel->source.data, kernel->source.length, function));
  }
  if (function->handle || function->is_pending || function->failure) return WEFT_OK;
  WEFT_CHECK_MEMORY(function->is_pending = WEFT_PUSH(pool, programs->pending, function));
  return WEFT_OK;
}

weft_status_t weft_programs_request(weft_programs_t *programs, const weft_kernel_t *kernel) {
  pthread_mutex_lock(&programs->lock);
  weft_status_t status = WEFT_OK;
  for (; status == WEFT_OK && kernel; kernel = kernel->next) status = request(programs, kernel);
  pthread_mutex_unlock(&programs->lock);
  return status;
}

static void append_function(weft_text_t *text, const function_t *function) {
  weft_text_append(text,
                   "#include \"%s\"\n"
                   "namespace %s_parts {\n%s}\n"
                   "extern \"C\" __global__ void __launch_bounds__(%u, %u) %s(const __grid_constant__ "
                   "%s_parts::kernel kernel) {\n"
                   "  enter(kernel, 0);\n"
                   "}\n\n",
                   function->header, function->name, function->source, function->threads, function->resident_blocks,
                   function->name, function->name);
}

static weft_status_t nvrtc_status(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return WEFT_OK;
  return weft_fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? WEFT_ERROR_MEMORY : WEFT_ERROR_DEVICE, "NVRTC failed: %s",
                   nvrtcGetErrorString(result));
}

weft_status_t weft_programs_identify(weft_programs_t *programs) {
  int major = 0;
  int minor = 0;
  WEFT_TRY(nvrtc_status(nvrtcVersion(&major, &minor)));
  weft_pool_t scratch = {.context = programs->pool.context};
  weft_text_t text = {.pool = &scratch};
  weft_text_append(&text, "NVRTC %d.%d, sm_%u", major, minor, programs->compute_capability);
  for (size_t i = 0; i < WEFT_COUNT(OPTIONS); i++) weft_text_append(&text, " %s", OPTIONS[i]);
  for (const char *const *entry = weft_device_sources; *entry; entry++)
    weft_text_append_bytes(&text, *entry, strlen(*entry) + 1);
  weft_status_t status = weft_digest(&text, &programs->toolchain);
  weft_pool_clear(&scratch);
  return status;
}

static weft_status_t compile_program(nvrtcProgram program, uint32_t compute_capability, weft_pool_t *pool,
                                     weft_code_image_t *out_image) {
  // A user's kernel may include the toolkit's headers, such as cuda_fp16.h. They lie so in NVIDIA's wheels too.
  const char *toolkit = weft_pool_format(pool, "%s/../include", weft_nvrtc_folder());
  WEFT_CHECK_MEMORY(toolkit);
  enum { PLACES = 3 };
  const char *options[PLACES + WEFT_COUNT(OPTIONS)] = {weft_pool_format(pool, "-arch=sm_%u", compute_capability),
                                                       weft_pool_format(pool, "-I%s", toolkit),
                                                       weft_pool_format(pool, "-I%s/cccl", toolkit)};
  memcpy(options + PLACES, OPTIONS, sizeof OPTIONS);
  WEFT_CHECK_MEMORY(options[0] && options[1] && options[2]);
  size_t bytes = 0;
  weft_status_t status = nvrtc_status(nvrtcCompileProgram(program, WEFT_COUNT(options), options));
  if (status != WEFT_OK) {
    char *log = nvrtcGetProgramLogSize(program, &bytes) ? NULL : weft_pool_allocate(pool, bytes + 1, 1);
    return log && !nvrtcGetProgramLog(program, log) ? weft_fail(status, "%s: %s", weft_last_error(), log) : status;
  }
  WEFT_TRY(nvrtc_status(nvrtcGetCUBINSize(program, &bytes)));
  char *cubin = weft_pool_allocate(pool, bytes, 1);
  WEFT_CHECK_MEMORY(out_image->code = cubin);
  out_image->code_bytes = bytes;
  return nvrtc_status(nvrtcGetCUBIN(program, cubin));
}

static weft_status_t compile_source(const char *name, const char *source, uint32_t compute_capability,
                                    weft_pool_t *pool, weft_code_image_t *out_image) {
  WEFT_LIST(const char *) paths = {0}, headers = {0};
  for (const char *const *entry = weft_device_sources; *entry; entry += 2) {
    WEFT_PUSH(pool, paths, entry[0]);
    WEFT_PUSH(pool, headers, entry[1]);
  }
  WEFT_CHECK_MEMORY(!pool->failed);
  WEFT_TRY(weft_source_keep(source, pool, &name));
  nvrtcProgram program;
  WEFT_TRY(nvrtc_status(nvrtcCreateProgram(&program, source, name, (int)paths.count, headers.items, paths.items)));
  weft_status_t status = compile_program(program, compute_capability, pool, out_image);
  nvrtcDestroyProgram(&program);
  return status;
}

weft_status_t weft_source_compile(const char *name, const char *source, uint32_t compute_capability, weft_pool_t *pool,
                                  const void **out_cubin) {
  weft_code_image_t image = {0};
  weft_status_t status = compile_source(name, source, compute_capability, pool, &image);
  *out_cubin = image.code;
  return status;
}

static weft_status_t compile_functions(function_t *const *functions, size_t count, uint32_t compute_capability,
                                       weft_pool_t *pool, weft_code_image_t *out_image) {
  weft_text_t text = {.pool = pool};
  weft_text_t digests = {.pool = pool};
  for (size_t i = 0; i < count; i++) {
    append_function(&text, functions[i]);
    weft_text_append_bytes(&digests, &functions[i]->digest, sizeof(weft_digest_t));
  }
  *out_image = (weft_code_image_t){.digests = digests.data, .digest_bytes = digests.length};
  return compile_source("weft.cu", weft_text_string(&text), compute_capability, pool, out_image);
}

weft_status_t weft_programs_compile(const weft_programs_t *programs, weft_pool_t *pool, weft_code_image_t *out_image) {
  return compile_functions(programs->pending.items, programs->pending.count, programs->compute_capability, pool,
                           out_image);
}

// Its tables come last.
bool weft_cubin_is_whole(const void *cubin, size_t bytes) {
  Elf64_Ehdr header;
  if (bytes < sizeof header) return false;
  memcpy(&header, cubin, sizeof header);
  return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_shoff <= bytes && header.e_phoff <= bytes &&
         (uint64_t)header.e_shnum * header.e_shentsize <= bytes - header.e_shoff &&
         (uint64_t)header.e_phnum * header.e_phentsize <= bytes - header.e_phoff;
}

weft_status_t weft_programs_load_image(weft_programs_t *programs, const void *image, cudaLibrary_t *out_library) {
  WEFT_TRY_CUDA(cudaLibraryLoadData(out_library, image, NULL, NULL, 0, NULL, NULL, 0));
  pthread_mutex_lock(&programs->lock);
  bool is_kept = WEFT_PUSH(&programs->pool, programs->libraries, *out_library);
  pthread_mutex_unlock(&programs->lock);
  if (!is_kept) cudaLibraryUnload(*out_library);
  WEFT_CHECK_MEMORY(is_kept);
  return WEFT_OK;
}

// Leaves the function without a handle unless the tuner has an image of it that loads.
static weft_status_t recall(weft_programs_t *programs, function_t *function, weft_pool_t *scratch) {
  weft_text_t text = {.pool = scratch};
  weft_text_append_bytes(&text, &programs->toolchain, sizeof programs->toolchain);
  append_function(&text, function);
  WEFT_TRY(weft_digest(&text, &function->digest));
  const weft_code_image_t *image;
  WEFT_TRY(weft_tuner_recall_image(programs->tuner, &function->digest, &image));
  if (!image || !weft_cubin_is_whole(image->code, image->code_bytes)) return WEFT_OK;
  uintptr_t address = (uintptr_t)image;
  programs->images.pool = &programs->pool;
  cudaLibrary_t library = weft_table_get(&programs->images, &address, sizeof address);
  weft_status_t status = library ? WEFT_OK : weft_programs_load_image(programs, image->code, &library);
  if (status != WEFT_OK) return weft_status_ends_search(status) ? status : WEFT_OK;
  pthread_mutex_lock(&programs->lock);
  bool is_kept = weft_table_put(&programs->images, &address, sizeof address, library);
  pthread_mutex_unlock(&programs->lock);
  WEFT_CHECK_MEMORY(is_kept);
  if (WEFT_CUDA(cudaLibraryGetKernel(&function->handle, library, function->name)) != WEFT_OK) function->handle = NULL;
  return WEFT_OK;
}

static weft_status_t recall_pending(weft_programs_t *programs, weft_pool_t *scratch) {
  function_t **pending = programs->pending.items;
  for (size_t i = 0; i < programs->pending.count; i++) WEFT_TRY(recall(programs, pending[i], scratch));
  size_t left = 0;
  for (size_t i = 0; i < programs->pending.count; i++) {
    pending[i]->is_pending = !pending[i]->handle;
    if (pending[i]->is_pending) pending[left++] = pending[i];
  }
  programs->pending.count = left;
  return WEFT_OK;
}

static weft_status_t load_together(weft_programs_t *programs, function_t *const *functions, size_t count,
                                   weft_pool_t *scratch) {
  weft_code_image_t image;
  WEFT_TRY(compile_functions(functions, count, programs->compute_capability, scratch, &image));
  cudaLibrary_t library;
  WEFT_TRY(weft_programs_load_image(programs, image.code, &library));
  for (size_t i = 0; i < count; i++) {
    cudaKernel_t handle;
    WEFT_TRY_CUDA(cudaLibraryGetKernel(&handle, library, functions[i]->name));
    pthread_mutex_lock(&programs->lock);
    functions[i]->handle = handle;
    pthread_mutex_unlock(&programs->lock);
  }
  return programs->tuner ? weft_tuner_record_image(programs->tuner, &image) : WEFT_OK;
}

// One kernel that fails must not take the others with it, so a program that fails is halved. A kernel alone gets a
// second try, as the failure may not last.
static weft_status_t load_what_can(weft_programs_t *programs, function_t *const *functions, size_t count,
                                   weft_pool_t *scratch) {
  weft_status_t status = load_together(programs, functions, count, scratch);
  if (status == WEFT_ERROR_DEVICE && count == 1) status = load_together(programs, functions, count, scratch);
  if (status != WEFT_ERROR_DEVICE) return status;
  if (count > 1) {
    WEFT_TRY(load_what_can(programs, functions, count / 2, scratch));
    return load_what_can(programs, functions + count / 2, count - count / 2, scratch);
  }
  pthread_mutex_lock(&programs->lock);
  functions[0]->failure = weft_pool_string(&programs->pool, weft_last_error());
  pthread_mutex_unlock(&programs->lock);
  return functions[0]->failure ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_status_t load(weft_programs_t *programs, weft_pool_t *scratch) {
  if (programs->tuner) WEFT_TRY(recall_pending(programs, scratch));
  if (!programs->pending.count) return WEFT_OK;
  weft_log(scratch->context, WEFT_LOG_PROGRESS, "compiling %zu kernels", programs->pending.count);
  return load_what_can(programs, programs->pending.items, programs->pending.count, scratch);
}

weft_status_t weft_programs_load(weft_programs_t *programs) {
  if (!programs->pending.count) return WEFT_OK;
  weft_pool_t scratch = {.context = programs->pool.context};
  weft_status_t status = load(programs, &scratch);
  weft_pool_clear(&scratch);
  while (programs->pending.count) programs->pending.items[--programs->pending.count]->is_pending = false;
  return status;
}

static weft_status_t set_attribute(const function_t *function, enum cudaFuncAttribute attribute, int value) {
  int device;
  WEFT_TRY_CUDA(cudaGetDevice(&device));
  return WEFT_CUDA(cudaKernelSetAttributeForDevice(function->handle, attribute, value, device));
}

// WEFT_ERROR_DEVICE if the GPU has too little.
static weft_status_t allow_shared_memory(function_t *function, uint32_t bytes) {
  if (bytes <= function->shared_limit) return WEFT_OK;
  WEFT_TRY(set_attribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)bytes));
  function->shared_limit = bytes;
  return WEFT_OK;
}

static weft_status_t configure(const weft_programs_t *programs, function_t *function, const weft_kernel_t *kernel) {
  if (kernel->leaves_shared_memory && !function->leaves_shared_memory &&
      weft_capability_starts_early(programs->compute_capability)) {
    WEFT_TRY(set_attribute(function, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared));
    function->leaves_shared_memory = true;
  }
  return allow_shared_memory(function, kernel->shared_bytes);
}

// Gives NULL if the kernel is still to be loaded.
static weft_status_t find_loaded(weft_programs_t *programs, const weft_kernel_t *kernel, cudaKernel_t *out_handle) {
  pthread_mutex_lock(&programs->lock);
  function_t *function = function_of(programs, kernel);
  *out_handle = function ? function->handle : NULL;
  weft_status_t status = *out_handle ? configure(programs, function, kernel) : WEFT_OK;
  if (function && function->failure) status = weft_fail(WEFT_ERROR_DEVICE, "%s", function->failure);
  pthread_mutex_unlock(&programs->lock);
  return status;
}

weft_status_t weft_programs_find(weft_programs_t *programs, const weft_kernel_t *kernel, cudaKernel_t *out_handle) {
  WEFT_TRY(find_loaded(programs, kernel, out_handle));
  if (*out_handle) return WEFT_OK;
  WEFT_TRY(weft_programs_request(programs, kernel));
  WEFT_TRY(weft_programs_load(programs));
  return find_loaded(programs, kernel, out_handle);
}

void weft_programs_clear(weft_programs_t *programs) {
  for (size_t i = 0; i < programs->libraries.count; i++) cudaLibraryUnload(programs->libraries.items[i]);
  weft_pool_clear(&programs->pool);
}
