// Each thread's current device: the runtime's setting, and the driver's stack of primary contexts.
#include <cuda.h>

#include <map>

#include "tests/simulator/core.h"
#include "tests/simulator/simulator.h"

namespace simulator {
namespace {

// A context's handle is the address of its count. Plain data, as calls may come while a thread ends.
size_t uses[device_count];
constexpr int most_pushed = 16;
thread_local size_t *stack[most_pushed];
thread_local int depth = 0;

void check_device(int device) {
  if (device < 0 || device >= device_count) refuse(cudaErrorInvalidDevice);
}

CUresult driver_call(const Body &body, const char *name = __builtin_FUNCTION()) {
  return static_cast<CUresult>(host_call(body, name));
}

CUresult get_device(CUdevice *out_device, int index) {
  return driver_call([&] { check_device(required(out_device) = index); });
}

CUresult retain_primary(CUcontext *out_context, CUdevice device) {
  return driver_call([&] {
    check_device(device);
    required(out_context) = reinterpret_cast<CUcontext>(&++uses[device]);
  });
}

CUresult push_context(CUcontext context) {
  return driver_call([&] {
    require(context && depth < most_pushed, "the context is NULL, or too many are pushed");
    stack[depth++] = reinterpret_cast<size_t *>(context);
  });
}

CUresult pop_context(CUcontext *out_context) {
  return driver_call([&] {
    require(depth > 0, "no context is current", cudaErrorDeviceUninitialized);
    required(out_context) = reinterpret_cast<CUcontext>(stack[--depth]);
  });
}

CUresult identify_context(CUcontext context, unsigned long long *out_id) {
  return driver_call([&] { required(out_id) = reinterpret_cast<size_t *>(context) - uses; });
}

}  // namespace

int current_device() {
  return depth > 0 ? static_cast<int>(stack[depth - 1] - uses) : 0;
}

void use_current_device() {
  if (depth == 0) stack[depth++] = &uses[0];
  ++*stack[depth - 1];
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaGetDevice(int *out_device) {
  return contextless_call([&] { required(out_device) = current_device(); });
}

cudaError_t cudaSetDevice(int device) {
  return contextless_call([&] {
    check_device(device);
    if (depth == 0) depth++;
    stack[depth - 1] = &++uses[device];
  });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **out_function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult *out_found) {
  return contextless_call([&] {
    std::map<std::string, void *> functions{{"cuDeviceGet", reinterpret_cast<void *>(get_device)},
                                            {"cuDevicePrimaryCtxRetain", reinterpret_cast<void *>(retain_primary)},
                                            {"cuCtxPushCurrent", reinterpret_cast<void *>(push_context)},
                                            {"cuCtxGetId", reinterpret_cast<void *>(identify_context)},
                                            {"cuCtxPopCurrent", reinterpret_cast<void *>(pop_context)}};
    required(out_function) = functions[&required(name)];
    if (out_found) *out_found = *out_function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  });
}

size_t weft_simulator_context_uses(int device) {
  size_t count = 0;
  host_call([&] { count = uses[device]; });
  return count;
}
