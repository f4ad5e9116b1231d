// What every part of the simulator shares: failures, the lock around each call, handles and memory checks.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace simulator {

// Thrown inside a call, which returns its code. Each library translates the code into its own.
struct Failure {
  cudaError_t code;
  std::string message;  // Printed, unless empty: a correct program may meet such a refusal.
};

[[noreturn]] __attribute__((format(printf, 2, 3))) void fail(cudaError_t code, const char *format, ...);

[[noreturn]] inline void refuse(cudaError_t code) {
  throw Failure{code, ""};
}

inline void require(bool condition, const char *complaint, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) fail(code, "%s", complaint);
}

template <class T>
T &required(T *pointer) {
  require(pointer != nullptr, "a required pointer is NULL");
  return *pointer;
}

using Body = std::function<void()>;

// Runs the body of an entry point under the one lock.
cudaError_t host_call(const Body &body, const char *name = __builtin_FUNCTION());

// The same for an entry point that needs the device: after a fault it gives that fault instead.
cudaError_t device_call(const Body &body, const char *name = __builtin_FUNCTION());

// The same, and a failure becomes the thread's last error.
cudaError_t runtime_call(const Body &body, const char *name = __builtin_FUNCTION());

// The same for a call that frees something, which it does even after a fault.
cudaError_t release_call(const Body &body, const char *name = __builtin_FUNCTION());

// The same for a call of the runtime's that needs no context.
cudaError_t contextless_call(const Body &body, const char *name = __builtin_FUNCTION());

// Runs work as the device would: a failure is a fault, which every later call reports.
void run_on_device(const Body &body);

// Anything with a handle. Handles are never reused, so a stale one is always caught.
class Object {
 public:
  Object();
  Object(const Object &) = delete;
  Object &operator=(const Object &) = delete;
  virtual ~Object();

  template <class Handle = void *>
  Handle handle() const {
    return reinterpret_cast<Handle>(id_);  // NOLINT(performance-no-int-to-ptr): nobody dereferences it.
  }

 private:
  uintptr_t id_;
};

Object *lookup(const void *handle);

template <class T>
T &find(const void *handle) {
  T *object = dynamic_cast<T *>(lookup(handle));
  if (!object) fail(cudaErrorInvalidResourceHandle, "%p is not a live %s", handle, T::noun);
  return *object;
}

// Objects that the program must destroy are published; the others belong to another object.
void publish(const std::shared_ptr<Object> &object);
std::shared_ptr<Object> share(const Object &published);
void release(const Object &published);

template <class T, class Handle>
T &create(Handle *out_handle) {
  auto object = std::make_shared<T>();
  required(out_handle) = object->template handle<Handle>();
  publish(object);
  return *object;
}

// The next number of the sequence that WEFT_SIMULATED_SEED starts.
uint64_t random_below(uint64_t limit);

// The value of an environment variable, or `otherwise`.
std::string setting(const char *name, const char *otherwise = "");

// A function of the real library at `path`.
void *real_function(const char *path, const char *name);
#define REAL(path, function) reinterpret_cast<decltype(&(function))>(simulator::real_function(path, #function))

// device.cpp
constexpr size_t memory_bytes = size_t{16} << 30;
constexpr int default_shared_bytes = 48 << 10;
constexpr int device_count = 2;
int current_device();
void use_current_device();  // As a runtime call does, which makes a context current if none is.
int compute_capability();
int most_shared_bytes();

// memory.cpp
size_t allocation_count();

// How much of its allocation follows a pointer. 0 if it is in none.
size_t bytes_after(const void *pointer);

// Fails unless the bytes lie in one allocation that the device can reach, and start at such an alignment.
void check_device_range(const void *pointer, size_t bytes, size_t alignment, const char *what);

inline size_t library_handles = 0;

}  // namespace simulator
