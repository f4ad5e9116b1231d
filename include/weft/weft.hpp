/**
 * weft for C++17: owners that free their handles, and an exception in place of a status. Each method is the C call of
 * the same name, with the same contract. For any other call, building a graph included, pass get() and use check().
 */
#ifndef WEFT_WEFT_HPP
#define WEFT_WEFT_HPP

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/weft.h"

namespace weft {

class Error : public std::runtime_error {
 public:
  Error(weft_status_t status, const std::string &message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] weft_status_t status() const noexcept { return status_; }

 private:
  weft_status_t status_;
};

/** Throws a C call's failure. */
inline void check(weft_status_t status) {
  if (status != WEFT_OK) throw Error(status, weft_last_error());
}

/* Tensors */

/** The type of a C++ number. C++17 has none for f16 or bf16: give tensor() those by name. */
template <typename T>
constexpr weft_dtype_t dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "weft has no such element type");
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return WEFT_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? WEFT_F32 : WEFT_F64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? WEFT_I8 : WEFT_U8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? WEFT_I16 : WEFT_U16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? WEFT_I32 : WEFT_U32;
  return std::is_signed_v<T> ? WEFT_I64 : WEFT_U64;
}

/** A type from a braced list or any container of sizes: weft::type(WEFT_F32, {batch, 784}). */
template <typename Dims = std::initializer_list<int64_t>>
weft_type_t type(weft_dtype_t dtype, const Dims &dims) {
  weft_type_t result{dtype, 0, {}};
  for (const int64_t dim : dims) {
    if (result.rank == WEFT_MAX_RANK) throw Error(WEFT_ERROR_UNSUPPORTED, "a tensor has at most 8 dimensions");
    result.dims[result.rank++] = dim;
  }
  return result;
}

/** A view of the caller's memory, to use as an input. */
template <typename Dims = std::initializer_list<int64_t>>
weft_tensor_t tensor(weft_dtype_t dtype, const void *data, const Dims &dims) {
  return {type(dtype, dims), const_cast<void *>(data)};
}

template <typename T, typename Dims = std::initializer_list<int64_t>>
weft_tensor_t tensor(const T *data, const Dims &dims) {
  return tensor(dtype_of<T>(), data, dims);
}

/** Copies the elements of a host tensor, which must be of type T. */
template <typename T>
std::vector<T> to_vector(const weft_tensor_t &tensor) {
  if (tensor.type.dtype != dtype_of<T>()) {
    throw Error(WEFT_ERROR_ARGUMENT, std::string("the tensor holds ") + weft_dtype_name(tensor.type.dtype) + ", not " +
                                         weft_dtype_name(dtype_of<T>()));
  }
  const T *first = static_cast<const T *>(tensor.data);
  return std::vector<T>(first, first + weft_type_bytes(&tensor.type) / sizeof(T));
}

/** A tensor read from a file. */
class LoadedTensor {
 public:
  LoadedTensor() = default;
  explicit LoadedTensor(const std::string &path) { check(weft_tensor_load(path.c_str(), &tensor_)); }
  LoadedTensor(LoadedTensor &&other) noexcept : tensor_(std::exchange(other.tensor_, {})) {}
  LoadedTensor &operator=(LoadedTensor &&other) noexcept {
    std::swap(tensor_, other.tensor_);
    return *this;
  }
  ~LoadedTensor() { weft_tensor_free(&tensor_); }

  [[nodiscard]] const weft_tensor_t &get() const noexcept { return tensor_; }

 private:
  weft_tensor_t tensor_{};
};

/* Owners */

/** The move-only owner of a C handle. One that was moved from holds NULL, which the C calls refuse. */
template <typename T, void (*destroy)(T *)>
class Handle {
 public:
  /** Adopts a handle. */
  explicit Handle(T *handle = nullptr) noexcept : handle_(handle) {}

  [[nodiscard]] T *get() const noexcept { return handle_.get(); }
  [[nodiscard]] T *release() noexcept { return handle_.release(); }
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /** Owns what a C call gives through its last argument: weft::String::make(weft_plan_to_dot, plan). */
  template <typename Call, typename... Arguments>
  static Handle make(Call call, Arguments... arguments) {
    T *handle = nullptr;
    check(call(arguments..., &handle));
    return Handle(handle);
  }

 private:
  struct Destroy {
    void operator()(T *handle) const noexcept { destroy(handle); }
  };
  std::unique_ptr<T, Destroy> handle_;
};

using Analysis = Handle<weft_analysis_t, weft_analysis_destroy>;
using Boundary = Handle<weft_boundary_t, weft_boundary_destroy>;
using Plan = Handle<weft_plan_t, weft_plan_destroy>;
using Profile = Handle<weft_profile_t, weft_profile_destroy>;
using String = Handle<char, weft_string_free>;

namespace detail {

// Throws with the whole list of the weights that do not fit, which weft_last_error() may cut short.
template <typename Call, typename... Arguments>
void change_weights(Call call, Arguments... arguments) {
  char *misfits = nullptr;
  const weft_status_t status = call(arguments..., &misfits);
  if (const String text{misfits}) throw Error(status, text.get());
  check(status);
}

}  // namespace detail

/** It must outlive everything made with it, so declare it first. */
class Context : public Handle<weft_context_t, weft_context_destroy> {
 public:
  explicit Context(Handle owner) noexcept : Handle(std::move(owner)) {}
  explicit Context(const weft_context_options_t &options) : Handle(make(weft_context_create, &options)) {}
  Context() : Handle(make(weft_context_create, nullptr)) {}

  void bind(const std::string &name, const weft_binding_t &binding) {
    check(weft_context_bind(get(), name.c_str(), binding));
  }
};

class Safetensors : public Handle<weft_safetensors_t, weft_safetensors_close> {
 public:
  explicit Safetensors(const std::string &path, const weft_context_t *context = nullptr)
      : Handle(make(weft_safetensors_open, context, path.c_str())) {}

  [[nodiscard]] weft_tensor_t find(const char *name) const {
    weft_tensor_t tensor{};
    check(weft_safetensors_find(get(), name, &tensor));
    return tensor;
  }
};

class Graph : public Handle<weft_graph_t, weft_graph_destroy> {
 public:
  explicit Graph(Handle owner) noexcept : Handle(std::move(owner)) {}
  explicit Graph(const Context &context) : Handle(make(weft_graph_create, context.get())) {}
  explicit Graph(Context &&) = delete;
  Graph() : Handle(make(weft_graph_create, nullptr)) {}

  static Graph load(const std::string &path, const weft_load_options_t *options = nullptr) {
    return Graph(make(weft_graph_load, path.c_str(), options));
  }
  static Graph load_memory(const void *data, size_t bytes, const weft_load_options_t *options = nullptr) {
    return Graph(make(weft_graph_load_memory, data, bytes, options));
  }

  void replace_weights(const std::vector<weft_weight_t> &weights) {
    detail::change_weights(weft_graph_replace_weights, get(), weights.data(), weights.size());
  }
  void load_weights(const std::string &path) { detail::change_weights(weft_graph_load_weights, get(), path.c_str()); }

  void validate() const { check(weft_graph_validate(get(), nullptr, nullptr)); }
  void save(const std::string &path) const { check(weft_graph_save(get(), path.c_str())); }
};

class Engine : public Handle<weft_engine_t, weft_engine_destroy> {
 public:
  explicit Engine(Handle owner) noexcept : Handle(std::move(owner)) {}
  explicit Engine(const Graph &graph) : Handle(make(weft_engine_create, graph.get(), nullptr)) {}
  Engine(const Graph &graph, const weft_engine_options_t &options)
      : Handle(make(weft_engine_create, graph.get(), &options)) {}

  [[nodiscard]] const weft_graph_t *graph() const noexcept { return weft_engine_graph(get()); }
  [[nodiscard]] const weft_device_info_t *device() const noexcept { return weft_engine_device(get()); }
  [[nodiscard]] weft_engine_counters_t counters() const {
    weft_engine_counters_t counters = WEFT_ENGINE_COUNTERS_INIT;
    check(weft_engine_counters(get(), &counters));
    return counters;
  }

  void replace_weights(const std::vector<weft_weight_t> &weights) {
    detail::change_weights(weft_engine_replace_weights, get(), weights.data(), weights.size());
  }
  void load_weights(const std::string &path) { detail::change_weights(weft_engine_load_weights, get(), path.c_str()); }

  void save(const std::string &path) const { check(weft_engine_save(get(), path.c_str())); }
};

/** A stream as CUDA means it, where NULL is the default stream. To a launch, NULL is the session's own. */
inline weft_stream_t cuda_stream(void *stream) noexcept {
  auto *legacy = reinterpret_cast<weft_stream_t>(1);  // cudaStreamLegacy
  return stream ? static_cast<weft_stream_t>(stream) : legacy;
}

/** Keeps its engine alive. */
class Session : public Handle<weft_session_t, weft_session_destroy> {
 public:
  explicit Session(Handle owner) noexcept : Handle(std::move(owner)) {}
  explicit Session(const Engine &engine) : Handle(make(weft_session_create, engine.get())) {}

  /** Answers a whole request, as in `session.infer({{"x", x}, {"mask", mask}})`. */
  void infer(const std::vector<weft_input_t> &inputs) {
    check(weft_session_infer(get(), inputs.data(), inputs.size()));
  }

  /** Starts a request in place. Follow it with wait(). */
  void submit(const weft_request_t &request) { check(weft_session_submit(get(), &request)); }

  void set_input(const char *name, const weft_tensor_t &tensor) { check(weft_session_set_input(get(), name, &tensor)); }
  void bind_input(const char *name, const weft_tensor_t &tensor) {
    check(weft_session_bind_input(get(), name, &tensor));
  }
  void bind_output(size_t index, void *data, size_t bytes) {
    check(weft_session_bind_output(get(), index, data, bytes));
  }

  void add_bucket(const std::vector<weft_tensor_t> &inputs) {
    check(weft_session_add_bucket(get(), one_for_each_input(inputs)));
  }
  /** The bucket's inputs, or NULL if none has room. */
  [[nodiscard]] const weft_tensor_t *find_bucket(const std::vector<weft_tensor_t> &inputs) const {
    const weft_tensor_t *bucket = nullptr;
    const weft_status_t status = weft_session_find_bucket(get(), one_for_each_input(inputs), &bucket);
    if (status != WEFT_ERROR_NO_BUCKET) check(status);
    return bucket;
  }

  void prepare() { check(weft_session_prepare(get())); }
  void launch(weft_stream_t stream = nullptr) { check(weft_session_launch(get(), stream)); }
  void wait() { check(weft_session_wait(get())); }
  void run() { check(weft_session_run(get())); }

  [[nodiscard]] weft_tensor_t output(size_t index) {
    weft_tensor_t tensor{};
    check(weft_session_output(get(), index, &tensor));
    return tensor;
  }
  /** The type that an output has in the prepared plan. */
  [[nodiscard]] weft_type_t output_type(size_t index) const {
    if (!plan()) throw Error(WEFT_ERROR_ARGUMENT, "the session is not prepared for its inputs");
    const weft_plan_info_t *info = weft_plan_info(plan());
    if (index >= info->output_count) throw Error(WEFT_ERROR_ARGUMENT, "there is no output " + std::to_string(index));
    return info->output_types[index];
  }

  [[nodiscard]] weft_tensor_t state(const char *name) {
    weft_tensor_t tensor{};
    check(weft_session_state(get(), name, &tensor));
    return tensor;
  }
  void set_state(const char *name, const weft_tensor_t &tensor) { check(weft_session_set_state(get(), name, &tensor)); }
  void reset_state(const char *name = nullptr) { check(weft_session_reset_state(get(), name)); }

  [[nodiscard]] const weft_graph_t *graph() const noexcept { return weft_engine_graph(weft_session_engine(get())); }
  [[nodiscard]] const weft_plan_t *plan() const noexcept { return weft_session_plan(get()); }
  [[nodiscard]] weft_native_graph_t native_graph() const noexcept { return weft_session_native_graph(get()); }
  [[nodiscard]] const weft_session_counters_t *counters() const noexcept { return weft_session_counters(get()); }
  [[nodiscard]] Profile profile(size_t iterations) { return Profile::make(weft_session_profile, get(), iterations); }

 private:
  [[nodiscard]] const weft_tensor_t *one_for_each_input(const std::vector<weft_tensor_t> &inputs) const {
    const size_t count = get() ? weft_graph_input_count(graph()) : inputs.size();
    if (inputs.size() == count) return inputs.data();
    throw Error(WEFT_ERROR_ARGUMENT,
                "the model's inputs number " + std::to_string(count) + ", not " + std::to_string(inputs.size()));
  }
};

}  // namespace weft

#endif
