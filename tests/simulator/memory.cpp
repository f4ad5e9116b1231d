// Device and pinned allocations, and the copies and fills between them.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tests/simulator/overlap.h"
#include "tests/simulator/stream.h"

namespace simulator {
namespace {

struct Allocation {
  size_t bytes;
  cudaMemoryType type;
  int device = cudaInvalidDeviceId;
};

auto &allocations = *new std::map<uintptr_t, Allocation>;
size_t allocated_bytes = 0;

uintptr_t address(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// The kind of memory at `pointer` and how much follows it in its allocation.
Allocation rest_of_allocation(const void *pointer) {
  auto found = allocations.upper_bound(address(pointer));
  if (found != allocations.begin()) {
    const auto &[start, whole] = *--found;
    if (address(pointer) - start < whole.bytes)
      return {start + whole.bytes - address(pointer), whole.type, whole.device};
  }
  return {0, cudaMemoryTypeUnregistered};
}

// Exactly as many bytes as asked for, so that AddressSanitizer sees the first one too many.
void allocate(void **out_pointer, size_t bytes, cudaMemoryType type) {
  check_unsafe_call();
  required(out_pointer) = nullptr;
  if (bytes == 0) return;
  if (bytes > memory_bytes - allocated_bytes || posix_memalign(out_pointer, 256, bytes) != 0) {
    refuse(cudaErrorMemoryAllocation);
  }
  memset(*out_pointer, 0xff, bytes);
  allocations[address(*out_pointer)] = {bytes, type, current_device()};
  allocated_bytes += bytes;
}

void deallocate(void *pointer, cudaMemoryType type) {
  check_unsafe_call();
  if (!pointer) return;
  const auto found = allocations.find(address(pointer));
  require(found != allocations.end() && found->second.type == type, "not a live allocation of this kind");
  allocated_bytes -= found->second.bytes;
  allocations.erase(found);
  free(pointer);
}

void check_copy_end(const void *pointer, size_t bytes, bool said_device, bool said_host, const char *what) {
  const cudaMemoryType type = rest_of_allocation(pointer).type;
  require(pointer != nullptr, "a copy from or to NULL");
  if (said_host && type == cudaMemoryTypeDevice) fail(cudaErrorInvalidValue, "%s is not host memory", what);
  if (said_device || type != cudaMemoryTypeUnregistered) check_device_range(pointer, bytes, 1, what);
}

void check_copy(const void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  const bool stated = kind != cudaMemcpyDefault;
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  require(bytes > 0, "a copy node may not be empty");
  check_copy_end(to, bytes, to_device, stated && !to_device, "the destination");
  check_copy_end(from, bytes, from_device, stated && !from_device, "the source");
  require(address(to) + bytes <= address(from) || address(from) + bytes <= address(to),
          "the source and the destination overlap");
}

void check_fill(const cudaMemsetParams &fill) {
  const size_t size = fill.elementSize;
  require(size == 1 || size == 2 || size == 4, "a memset's elements have 1, 2 or 4 bytes");
  require(fill.width > 0 && fill.height > 0, "a memset node may not be empty");
  require(fill.height == 1 || fill.pitch >= fill.width * size, "the pitch is less than a row");
  check_device_range(fill.dst, (fill.height - 1) * fill.pitch + fill.width * size, size, "the destination");
}

}  // namespace

size_t allocation_count() {
  return allocations.size();
}

void check_device_range(const void *pointer, size_t bytes, size_t alignment, const char *what) {
  const Allocation rest = rest_of_allocation(pointer);
  if (rest.type == cudaMemoryTypeUnregistered) {
    fail(cudaErrorInvalidValue, "%s (%p) is not in live device or pinned memory", what, pointer);
  }
  if (bytes > rest.bytes) {
    fail(cudaErrorInvalidValue, "%s needs %zu bytes, but its allocation ends after %zu", what, bytes, rest.bytes);
  }
  if (address(pointer) % alignment != 0) {
    fail(cudaErrorInvalidValue, "%s (%p) is not aligned to %zu bytes", what, pointer, alignment);
  }
  Overlap::note_use(pointer, bytes);
}

size_t bytes_after(const void *pointer) {
  return rest_of_allocation(pointer).bytes;
}

Work copy_work(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  check_copy(to, from, bytes, kind);
  return {cudaGraphNodeTypeMemcpy, [=](bool) {
            check_copy(to, from, bytes, kind);
            memcpy(to, from, bytes);
          }};
}

Work fill_work(const cudaMemsetParams &fill) {
  check_fill(fill);
  return {cudaGraphNodeTypeMemset, [=](bool) {
            check_fill(fill);
            for (size_t row = 0; row < fill.height; row++) {
              char *start = static_cast<char *>(fill.dst) + row * fill.pitch;
              if (fill.elementSize == 1) {
                memset(start, static_cast<int>(fill.value), fill.width);
                continue;
              }
              for (size_t i = 0; i < fill.width; i++)
                memcpy(start + i * fill.elementSize, &fill.value, fill.elementSize);
            }
          }};
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaMalloc(void **out_pointer, size_t bytes) {
  return runtime_call([&] { allocate(out_pointer, bytes, cudaMemoryTypeDevice); });
}

cudaError_t cudaHostAlloc(void **out_pointer, size_t bytes, unsigned /*flags*/) {
  return runtime_call([&] { allocate(out_pointer, bytes, cudaMemoryTypeHost); });
}

cudaError_t cudaMallocHost(void **out_pointer, size_t bytes) {
  return cudaHostAlloc(out_pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFree(void *pointer) {
  return release_call([&] { deallocate(pointer, cudaMemoryTypeDevice); });
}

cudaError_t cudaFreeHost(void *pointer) {
  return release_call([&] { deallocate(pointer, cudaMemoryTypeHost); });
}

cudaError_t cudaHostGetDevicePointer(void **out_pointer, void *host, unsigned flags) {
  return runtime_call([&] {
    require(flags == 0 && rest_of_allocation(host).type == cudaMemoryTypeHost, "needs pinned memory and no flags");
    required(out_pointer) = host;
  });
}

cudaError_t cudaMemGetInfo(size_t *out_free, size_t *out_total) {
  return runtime_call([&] {
    required(out_free) = memory_bytes - allocated_bytes;
    required(out_total) = memory_bytes;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *out_attributes, const void *pointer) {
  return runtime_call([&] {
    const cudaMemoryType type = rest_of_allocation(pointer).type;
    const bool known = type != cudaMemoryTypeUnregistered;
    void *same = const_cast<void *>(pointer);
    required(out_attributes) = {type,
                                rest_of_allocation(pointer).device,
                                known ? same : nullptr,
                                type == cudaMemoryTypeDevice ? nullptr : same,
                                {}};
  });
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return runtime_call([&] {
    if (bytes > 0) submit(stream, copy_work(to, from, bytes, kind));
  });
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, cudaStreamLegacy);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes,
                                cudaStream_t stream) {
  if (std::min(to_device, from_device) < 0 || std::max(to_device, from_device) >= device_count)
    return runtime_call([] { refuse(cudaErrorInvalidDevice); });
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
  return runtime_call([&] {
    if (bytes > 0) submit(stream, fill_work({to, 0, static_cast<unsigned>(value), 1, bytes, 1}));
  });
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, cudaStreamLegacy);
}
