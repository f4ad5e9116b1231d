// The lock, the error state and the table of handles.
#include "tests/simulator/core.h"

#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <unordered_map>
#include <utility>

#include "tests/simulator/simulator.h"

// ThreadSanitizer's, and NULL without it.
extern "C" {
__attribute__((weak)) void AnnotateIgnoreSyncBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreSyncEnd(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreWritesBegin(const char *file, int line);
__attribute__((weak)) void AnnotateIgnoreWritesEnd(const char *file, int line);
}

namespace simulator {
namespace {

struct State {
  std::mutex lock;
  uintptr_t last_id = uintptr_t{1} << 56;  // No address, so that a handle is never taken for memory.
  std::unordered_map<const void *, Object *> known;
  std::unordered_map<const Object *, std::shared_ptr<Object>> published;
  std::mt19937_64 random{std::stoull(setting("WEFT_SIMULATED_SEED", "1"))};
  cudaError_t fault = cudaSuccess;
};

// Never destroyed, as the program's own destructors may still call.
State &state() {
  static State &instance = *new State;
  return instance;
}

// Hides a call from ThreadSanitizer. It would take the one lock to order the callers, and so miss their races.
struct Unseen {
  Unseen() {
    if (!AnnotateIgnoreSyncBegin) return;
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);  // It covers reads too.
  }
  Unseen(const Unseen &) = delete;
  Unseen &operator=(const Unseen &) = delete;
  ~Unseen() {
    if (!AnnotateIgnoreSyncBegin) return;
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
};

thread_local bool inside_call = false;
thread_local int excuses = 0;
thread_local cudaError_t last_error = cudaSuccess;

cudaError_t report(const char *name, const Failure &failure) {
  if (failure.message.empty()) return failure.code;
  if (excuses == 0) fprintf(stderr, "simulator-error: %s: %s\n", name, failure.message.c_str());
  if (excuses > 0) excuses--;
  return failure.code;
}

cudaError_t remember(cudaError_t code) {
  if (code != cudaSuccess) last_error = code;
  return code;
}

}  // namespace

void fail(cudaError_t code, const char *format, ...) {
  char message[8192];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw Failure{code, message};
}

cudaError_t host_call(const Body &body, const char *name) {
  if (inside_call) return report(name, {cudaErrorNotPermitted, "a host function may not call CUDA"});
  const Unseen unseen;
  const std::lock_guard<std::mutex> guard(state().lock);
  cudaError_t code = cudaSuccess;
  inside_call = true;
  try {
    body();
  } catch (const Failure &failure) {
    code = report(name, failure);
  }
  inside_call = false;
  return code;
}

cudaError_t device_call(const Body &body, const char *name) {
  return host_call([&] { state().fault == cudaSuccess ? body() : refuse(state().fault); }, name);
}

cudaError_t runtime_call(const Body &body, const char *name) {
  return remember(device_call([&] { use_current_device(), body(); }, name));
}

cudaError_t release_call(const Body &body, const char *name) {
  return remember(host_call([&] { use_current_device(), body(); }, name));
}

cudaError_t contextless_call(const Body &body, const char *name) {
  return remember(host_call(body, name));
}

void run_on_device(const Body &body) {
  try {
    if (state().fault == cudaSuccess) body();
  } catch (const Failure &failure) {
    state().fault = report("device fault", failure);
  }
}

Object::Object() : id_(state().last_id += 16) {
  state().known[handle()] = this;
}

Object::~Object() {
  state().known.erase(handle());
}

Object *lookup(const void *handle) {
  const auto found = state().known.find(handle);
  return found == state().known.end() ? nullptr : found->second;
}

void publish(const std::shared_ptr<Object> &object) {
  state().published[object.get()] = object;
}

std::shared_ptr<Object> share(const Object &published) {
  require(state().published.count(&published) != 0, "the object belongs to another object");
  return state().published[&published];
}

void release(const Object &published) {
  const std::shared_ptr<Object> last_use = share(published);
  state().known.erase(published.handle());
  state().published.erase(&published);
}

uint64_t random_below(uint64_t limit) {
  return state().random() % limit;
}

std::string setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}

void *real_function(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_LAZY);
  void *function = library ? dlsym(library, name) : nullptr;
  if (!function) fail(cudaErrorSharedObjectSymbolNotFound, "%s", dlerror());
  return function;
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaPeekAtLastError() {
  const cudaError_t fault = device_call([] {});
  return fault != cudaSuccess ? fault : last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t code = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return code;
}

void weft_simulator_set_fault(cudaError_t fault) {
  host_call([&] { state().fault = fault; });
}

void weft_simulator_clear_fault() {
  host_call([] { state().fault = last_error = cudaSuccess; });
}

size_t weft_simulator_live_objects() {
  size_t count = 0;
  host_call([&] { count = state().published.size() + allocation_count() - library_handles; });
  return count;
}

size_t weft_simulator_library_handles() {
  size_t count = 0;
  host_call([&] { count = library_handles; });
  return count;
}

void weft_simulator_excuse(int count) {
  excuses = count;
}

// AddressSanitizer insists on being loaded first, in case another library replaces malloc. This one does not.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" const char *__asan_default_options();
__attribute__((no_sanitize("address"))) const char *__asan_default_options() {
  return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier)
