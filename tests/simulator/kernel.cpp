// Libraries of kernels, and the limits on launching one.
#include <dlfcn.h>
#include <link.h>

#include <cstring>

#include "tests/simulator/compiler.h"
#include "tests/simulator/overlap.h"
#include "tests/simulator/stream.h"
#include "tests/simulator/threads.h"

namespace simulator {
namespace {

constexpr size_t most_parameter_bytes = 4096;

struct Kernel : Object {
  static constexpr const char *noun = "kernel";
  std::string name;
  void *module = nullptr;
  const weft_twin::Signature *signature = nullptr;
  unsigned most_threads = 0;
  unsigned most_dynamic_shared = default_shared_bytes;
};

struct Library : Object {
  static constexpr const char *noun = "library";
  std::shared_ptr<void> module;
  std::map<std::string, Kernel> kernels;
};

// A module's __shared__ variables are its thread-local storage.
void poison_shared(void *module) {
  void *storage = nullptr;
  reinterpret_cast<void *(*)()>(dlsym(module, "weft_twin_touch_shared"))();
  if (dlinfo(module, RTLD_DI_TLS_DATA, &storage) != 0 || !storage) return;
  const auto poison = [](dl_phdr_info *loaded, size_t, void *wanted) {
    if (loaded->dlpi_tls_data != wanted) return 0;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
      if (loaded->dlpi_phdr[i].p_type == PT_TLS) memset(wanted, 0xff, loaded->dlpi_phdr[i].p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(poison, storage);
}

void check_limits(const Kernel &kernel, const cudaKernelNodeParams &launch) {
  const auto within = [](const dim3 &size, unsigned x, unsigned y, unsigned z) {
    return size.x > 0 && size.y > 0 && size.z > 0 && size.x <= x && size.y <= y && size.z <= z;
  };
  const dim3 &grid = launch.gridDim;
  const dim3 &block = launch.blockDim;
  if (!within(grid, INT32_MAX, 65535, 65535) || !within(block, 1024, 1024, 64) ||
      block.x * block.y * block.z > kernel.most_threads || launch.sharedMemBytes > kernel.most_dynamic_shared) {
    fail(cudaErrorInvalidValue,
         "kernel %s cannot have (%u, %u, %u) blocks of (%u, %u, %u) threads and %u shared bytes; "
         "it allows %u threads and %u bytes",
         kernel.name.c_str(), grid.x, grid.y, grid.z, block.x, block.y, block.z, launch.sharedMemBytes,
         kernel.most_threads, kernel.most_dynamic_shared);
  }
}

// A kernel's arguments, laid out as the device receives them.
struct Arguments {
  alignas(64) char bytes[most_parameter_bytes];
  std::vector<void *> pointers;
};

size_t offset_of(const weft_twin::Signature &signature, size_t index) {
  const size_t end = index ? offset_of(signature, index - 1) + signature.sizes[index - 1] : 0;
  return end + -end % signature.alignments[index];
}

std::shared_ptr<Arguments> copy_arguments(const weft_twin::Signature &signature, void *const *given) {
  auto arguments = std::make_shared<Arguments>();
  for (unsigned i = 0; i < signature.count; i++) {
    const size_t offset = offset_of(signature, i);
    require(offset + signature.sizes[i] <= most_parameter_bytes, "the parameters exceed 4 KiB");
    require(given && given[i], "an argument is missing");
    arguments->pointers.push_back(memcpy(arguments->bytes + offset, given[i], signature.sizes[i]));
  }
  return arguments;
}

// Any word that points into an allocation is taken for a pointer.
void note_pointers(const weft_twin::Signature &signature, const Arguments &arguments) {
  for (unsigned i = 0; i < signature.count; i++) {
    for (size_t at = 0; at + sizeof(void *) <= signature.sizes[i]; at += sizeof(void *)) {
      void *word = nullptr;
      memcpy(&word, static_cast<const char *>(arguments.pointers[i]) + at, sizeof word);
      if (const size_t bytes = bytes_after(word)) Overlap::note_use(word, bytes);
    }
  }
}

}  // namespace

Work kernel_work(const cudaKernelNodeParams &launch) {
  const auto &kernel = find<Kernel>(launch.func);
  check_limits(kernel, launch);
  require(!launch.extra, "packed arguments are not simulated");
  const auto run = [launch, arguments = copy_arguments(*kernel.signature, launch.kernelParams)](bool must_wait) {
    const auto &loaded = find<Kernel>(launch.func);
    poison_shared(loaded.module);
    note_pointers(*loaded.signature, *arguments);
    run_grid({loaded.name.c_str(), loaded.signature, arguments->pointers.data(), launch.gridDim, launch.blockDim,
              launch.sharedMemBytes, must_wait});
  };
  return {cudaGraphNodeTypeKernel, run, "nvrtc"};
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaLibraryLoadData(cudaLibrary_t *out_library, const void *image, cudaJitOption * /*jit_options*/,
                                void ** /*jit_values*/, unsigned /*jit_count*/, cudaLibraryOption * /*options*/,
                                void ** /*values*/, unsigned /*count*/) {
  return runtime_call([&] {
    require(image != nullptr, "the image is NULL");
    const Twin twin = compile_for_host(image);
    const int device = compute_capability();
    require(twin.capability <= device && (!twin.is_cubin || twin.capability / 10 == device / 10),
            "the image is for another architecture", cudaErrorNoKernelImageForDevice);
    void *module = dlopen(twin.library.c_str(), RTLD_NOW);
    if (!module) fail(cudaErrorSharedObjectInitFailed, "%s", dlerror());
    auto &library = create<Library>(out_library);
    library.module.reset(module, dlclose);
    for (const auto &[name, most_threads] : twin.thread_limits) {
      Kernel &kernel = library.kernels[name];
      kernel.name = name;
      kernel.module = module;
      kernel.signature = static_cast<weft_twin::Signature *>(dlsym(module, ("weft_twin_kernel_" + name).c_str()));
      kernel.most_threads = most_threads;
    }
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return release_call([&] { release(find<Library>(library)); });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *out_kernel, cudaLibrary_t library, const char *name) {
  return runtime_call([&] {
    auto &kernels = find<Library>(library).kernels;
    if (!kernels.count(&required(name))) refuse(cudaErrorSymbolNotFound);
    required(out_kernel) = kernels[name].handle<cudaKernel_t>();
  });
}

// A function is always a cudaKernel_t here, as the simulator runs nothing that nvcc built.
cudaError_t cudaFuncSetAttribute(const void *function, cudaFuncAttribute attribute, int value) {
  return runtime_call([&] {
    auto &kernel = find<Kernel>(function);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
    require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize, "the attribute is not simulated");
    require(value >= 0 && value <= most_shared_bytes(), "more shared memory than the device has");
    kernel.most_dynamic_shared = value;
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  if (device != 0) return runtime_call([] { fail(cudaErrorInvalidDevice, "no such device"); });
  return cudaFuncSetAttribute(kernel, attribute, value);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *out_attributes, const void *function) {
  return runtime_call([&] {
    const auto &kernel = find<Kernel>(function);
    required(out_attributes) = {};
    out_attributes->maxThreadsPerBlock = static_cast<int>(kernel.most_threads);
    out_attributes->maxDynamicSharedSizeBytes = static_cast<int>(kernel.most_dynamic_shared);
  });
}

cudaError_t cudaFuncGetParamInfo(const void *function, size_t index, size_t *out_offset, size_t *out_size) {
  cudaGetLastError();  // The real one overwrites it even when it succeeds.
  return runtime_call([&] {
    const weft_twin::Signature &signature = *find<Kernel>(function).signature;
    if (index >= signature.count) refuse(cudaErrorInvalidValue);
    required(out_offset) = offset_of(signature, index);
    required(out_size) = signature.sizes[index];
  });
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return runtime_call([&] {
    submit(stream, kernel_work({const_cast<void *>(kernel), blocks, threads, static_cast<unsigned>(shared_bytes),
                                arguments, nullptr}));
  });
}
