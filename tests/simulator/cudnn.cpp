// cuDNN's handles, and softmax with its legacy tensor descriptors.
#include <algorithm>

#include "tests/simulator/cudnn_backend.h"
#include "tests/simulator/stream.h"

namespace simulator {
namespace {

struct Handle : Object {
  static constexpr const char *noun = "cuDNN handle";
  cudaStream_t stream = nullptr;
};

struct LegacyTensor : Object {
  static constexpr const char *noun = "cuDNN tensor descriptor";
  Tensor tensor{};
};

Tensor legacy_tensor(cudnnTensorDescriptor_t handle, const void *data) {
  Tensor tensor = find<LegacyTensor>(handle).tensor;
  require(!tensor.dims.empty(), "the tensor descriptor was never set");
  tensor.data = const_cast<void *>(data);
  return tensor;
}

}  // namespace

cudnnStatus_t cudnn_call(const Body &body, const char *name) {
  const cudaError_t code = host_call(body, name);
  if (code == cudaSuccess) return CUDNN_STATUS_SUCCESS;
  if (code == cudaErrorNotSupported) return CUDNN_STATUS_NOT_SUPPORTED;
  const bool invalid = code == cudaErrorInvalidValue || code == cudaErrorInvalidResourceHandle;
  return invalid ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_EXECUTION_FAILED;
}

cudaStream_t stream_of(const void *handle) {
  return find<Handle>(handle).stream;
}

Type type_of(int64_t cudnn_type) {
  switch (cudnn_type) {
    case CUDNN_DATA_HALF: return Type::f16;
    case CUDNN_DATA_BFLOAT16: return Type::bf16;
    case CUDNN_DATA_FLOAT: return Type::f32;
    case CUDNN_DATA_DOUBLE: return Type::f64;
    case CUDNN_DATA_INT32: return Type::i32;
    case CUDNN_DATA_INT64: return Type::i64;
    case CUDNN_DATA_BOOLEAN: return Type::boolean;
    default: fail(cudaErrorNotSupported, "data type %ld is not simulated", cudnn_type);
  }
}

}  // namespace simulator

using namespace simulator;

cudnnStatus_t cudnnCreate(cudnnHandle_t *out_handle) {
  return cudnn_call([&] {
    check_unsafe_call();
    create<Handle>(out_handle);
    library_handles++;
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return cudnn_call([&] {
    release(find<Handle>(handle));
    library_handles--;
    synchronize_device();
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return cudnn_call([&] {
    find_stream(stream);
    library_handles += stream && !find<Handle>(handle).stream;  // The stream lasts as long as the handle.
    find<Handle>(handle).stream = stream;
  });
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *out_descriptor) {
  return cudnn_call([&] { create<LegacyTensor>(out_descriptor); });
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor) {
  return cudnn_call([&] { descriptor ? release(find<LegacyTensor>(descriptor)) : void(); });
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type, int rank,
                                         const int dims[], const int strides[]) {
  return cudnn_call([&] {
    require(rank >= 3 && rank <= CUDNN_DIM_MAX, "a tensor has 3 to 8 dimensions");
    const Tensor tensor = {type_of(type), Sizes(dims, dims + rank), Sizes(strides, strides + rank), nullptr};
    for (int i = 0; i < rank; i++) require(dims[i] > 0 && strides[i] > 0, "sizes and strides must be positive");
    if (span_bytes(tensor) / size_of(tensor.type) > INT32_MAX) refuse(cudaErrorNotSupported);
    find<LegacyTensor>(descriptor).tensor = tensor;
  });
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type, int n, int c,
                                           int h, int w, int n_stride, int c_stride, int h_stride, int w_stride) {
  const int dims[] = {n, c, h, w};
  const int strides[] = {n_stride, c_stride, h_stride, w_stride};
  return cudnnSetTensorNdDescriptor(descriptor, type, 4, dims, strides);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  const bool last = format == CUDNN_TENSOR_NHWC;
  const int pixel = last ? c : 1;
  return cudnnSetTensor4dDescriptorEx(descriptor, type, n, c, h, w, c * h * w, last ? 1 : h * w, w * pixel, pixel);
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                                  const void *alpha_pointer, cudnnTensorDescriptor_t x_descriptor, const void *x_data,
                                  const void *beta_pointer, cudnnTensorDescriptor_t y_descriptor, void *y_data) {
  return cudnn_call([&] {
    const Tensor x = with_axis_last(legacy_tensor(x_descriptor, x_data), 1);
    const Tensor y = with_axis_last(legacy_tensor(y_descriptor, y_data), 1);
    require(x.dims == y.dims && x.type == y.type, "x and y differ in size or type");
    require(algorithm != CUDNN_SOFTMAX_FAST, "the fast softmax overflows, and is not simulated");
    require(alpha_pointer && beta_pointer, "alpha or beta is NULL");
    const Type scalar_type = x.type == Type::f64 ? Type::f64 : Type::f32;
    const double alpha = gather({scalar_type, {1}, {1}, const_cast<void *>(alpha_pointer)})[0];
    const double beta = gather({scalar_type, {1}, {1}, const_cast<void *>(beta_pointer)})[0];
    const int64_t width = mode == CUDNN_SOFTMAX_MODE_CHANNEL ? x.dims.back() : product(x.dims) / x.dims[0];
    const auto compute = [=] {
      Values values = gather(x);
      softmax_rows(values, width, algorithm == CUDNN_SOFTMAX_LOG);
      blend(values, alpha, beta, y);
    };
    submit(stream_of(handle), LibraryCall{"cudnn", {{"x", x, 1}, {"y", y, 1}}, false, nullptr, compute});
  });
}
