// A PyTorch extension that runs a weft model on torch tensors, with no copy, on torch's current stream. It gives
// torch.classes.weft.Model(path, device). weft_torch.py builds and uses it.
#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/library.h>

#include <mutex>
#include <weft/weft.hpp>

namespace {

constexpr std::pair<weft_dtype_t, at::ScalarType> dtypes[] = {
    {WEFT_F16, at::kHalf}, {WEFT_BF16, at::kBFloat16}, {WEFT_F32, at::kFloat},  {WEFT_F64, at::kDouble},
    {WEFT_I8, at::kChar},  {WEFT_I16, at::kShort},     {WEFT_I32, at::kInt},    {WEFT_I64, at::kLong},
    {WEFT_U8, at::kByte},  {WEFT_U16, at::kUInt16},    {WEFT_U32, at::kUInt32}, {WEFT_U64, at::kUInt64},
    {WEFT_BOOL, at::kBool}};

weft_tensor_t view(const at::Tensor &dense) {
  for (const auto &[ours, theirs] : dtypes) {
    if (theirs == dense.scalar_type()) return weft::tensor(ours, dense.const_data_ptr(), dense.sizes());
  }
  TORCH_CHECK(false, "weft has no element type ", dense.scalar_type());
}

at::Tensor allocate(const weft_type_t &type, at::Device device) {
  for (const auto &[ours, theirs] : dtypes) {
    if (ours == type.dtype) return at::empty(at::IntArrayRef(type.dims, type.rank), at::device(device).dtype(theirs));
  }
  TORCH_CHECK(false, "torch has no element type ", weft_dtype_name(type.dtype));
}

// "cuda" with no index is the current GPU.
at::Device resolve(at::Device device) {
  TORCH_CHECK(device.is_cpu() || device.is_cuda(), "weft does not run on ", device);
  if (device.is_cpu()) return at::kCPU;
  return device.has_index() ? device : c10::impl::VirtualGuardImpl(at::kCUDA).getDevice();
}

weft::Engine load(const std::string &path, at::Device device) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = device.is_cuda() ? WEFT_DEVICE_CUDA : WEFT_DEVICE_CPU;
  options.device_index = device.is_cuda() ? device.index() : 0;
  return {weft::Graph::load(path), options};
}

// torch's default stream is NULL, which weft would take for the session's own.
weft_stream_t current_stream(at::Device device) {
  if (device.is_cpu()) return nullptr;
  return weft::cuda_stream(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(device).native_handle());
}

class Model : public torch::CustomClassHolder {
 public:
  Model(const std::string &path, at::Device device) : device_(resolve(device)), session_(load(path, device_)) {}

  // No tensor is kept past the launch. torch reuses a tensor's memory only for later work on the same stream, and
  // within torch.cuda.graph it takes the memory from a pool that lasts as long as the graph.
  std::vector<at::Tensor> forward(std::vector<at::Tensor> inputs) {
    const std::lock_guard lock(mutex_);
    const weft_graph_t *graph = session_.graph();
    const size_t count = weft_graph_input_count(graph);
    TORCH_CHECK(inputs.size() == count, "the model's inputs number ", count, ", not ", inputs.size());
    for (size_t i = 0; i < count; i++) {
      inputs[i] = inputs[i].resolve_neg().contiguous();
      bind_input(weft_graph_input_name(graph, i), inputs[i]);
    }
    // The last call's outputs are the caller's now, and may be gone.
    for (size_t i = 0; i < weft_graph_output_count(graph); i++) session_.bind_output(i, nullptr, 0);
    prepare();

    std::vector<at::Tensor> outputs;
    for (size_t i = 0; i < weft_graph_output_count(graph); i++) {
      outputs.push_back(allocate(session_.output_type(i), device_));
      session_.bind_output(i, outputs[i].data_ptr(), outputs[i].nbytes());
    }
    session_.launch(current_stream(device_));
    if (device_.is_cpu()) session_.wait();
    return outputs;
  }

  // Raises a fault that a launch on the GPU met, such as an index out of range.
  void wait() {
    const std::lock_guard lock(mutex_);
    session_.wait();
  }

 private:
  // A model in stages reads its inputs as it is prepared, so the work that writes them must be done by then.
  void prepare() {
    try {
      if (!has_stages_) session_.prepare();
      has_stages_ = has_stages_ || (device_.is_cuda() && weft_session_stage_count(session_.get()) > 1);
      if (!has_stages_) return;
    } catch (const weft::Error &error) {
      if (!device_.is_cuda() || error.status() != WEFT_ERROR_FAULT) throw;  // Else it may have read them too soon.
    }
    c10::impl::VirtualGuardImpl(at::kCUDA).getStream(device_).synchronize();
    session_.prepare();
  }

  // No stream orders the reuse of host memory, so a GPU model copies a host tensor, such as one that decides a shape.
  void bind_input(const char *name, const at::Tensor &dense) {
    if (dense.device() == device_) return session_.bind_input(name, view(dense));
    TORCH_CHECK(dense.is_cpu(), "input \"", name, "\" is on ", dense.device(), ", but the model is on ", device_);
    session_.set_input(name, view(dense));
  }

  at::Device device_;
  weft::Session session_;
  bool has_stages_ = false;
  std::mutex mutex_;
};

}  // namespace

TORCH_LIBRARY(weft, library) {
  library.class_<Model>("Model")
      .def(torch::init<std::string, at::Device>())
      .def("forward", &Model::forward)
      .def("wait", &Model::wait);
}
