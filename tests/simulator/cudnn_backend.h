// cuDNN's backend descriptors, and the operations that they describe.
#pragma once

#include <cudnn.h>

#include <map>

#include "tests/simulator/library_call.h"

namespace simulator {

struct Descriptor;

struct Attribute {
  Values numbers;
  Sizes integers;  // Exact, unlike `numbers`.
  std::vector<void *> pointers;
  std::vector<std::shared_ptr<Descriptor>> links;
};

struct Engine {
  std::vector<cudnnBackendNumericalNote_t> notes;  // With any, it rounds float32 to TF32.
  bool needs_workspace, compiles;
};

struct Descriptor : Object {
  static constexpr const char *noun = "cuDNN backend descriptor";
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type{};
  cudnnBackendDescriptor_t real = nullptr;  // Its counterpart in the real cuDNN, if that can check it.
  bool finalized = false;
  std::map<Name, Attribute> attributes;
  Engine traits{};  // Of an engine.

  bool has(Name name) const { return attributes.count(name) != 0; }
  const Attribute &operator[](Name name) const;
  const Descriptor &link(Name name) const { return *(*this)[name].links.at(0); }
  int64_t integer(Name name) const { return (*this)[name].integers.at(0); }
  int64_t integer(Name name, int64_t otherwise) const { return has(name) ? integer(name) : otherwise; }
  double number(Name name, double otherwise) const { return has(name) ? (*this)[name].numbers.at(0) : otherwise; }
};

// One operation, with the memory of its graph's tensors.
struct Step {
  const Descriptor &operation;
  const std::map<int64_t, Tensor> &tensors;
  bool tf32;
  bool in_attention;

  const Tensor &operator[](Descriptor::Name name) const {
    return tensors.at(operation.link(name).integer(CUDNN_ATTR_TENSOR_UNIQUE_ID));
  }
};

// cudnn_backward.cpp
void convolve_back_to_data(const Step &step);
void convolve_back_to_filter(const Step &step);

// cudnn.cpp
cudnnStatus_t cudnn_call(const Body &body, const char *name = __builtin_FUNCTION());
cudaStream_t stream_of(const void *handle);
Type type_of(int64_t cudnn_type);

// cudnn_operations.cpp
Tensor tensor_of(const Descriptor &descriptor);

// For each output position and each tap of its window, the input position, or -1 for padding.
Sizes window_positions(const Sizes &input, const Sizes &output, const Sizes &window, const Sizes &strides,
                       const Sizes &padding, const Sizes &dilations);

// The tensor descriptors of an operation graph, by id.
std::map<int64_t, const Descriptor *> tensors_of(const Descriptor &graph);

// The operations of one type, in the order listed.
std::vector<const Descriptor *> operations_of(const Descriptor &graph, cudnnBackendDescriptorType_t type);

// Computes an operation graph, given the data of the tensors that are not virtual.
void run_operations(const Descriptor &graph, const std::map<int64_t, void *> &data, bool tf32);

// cudnn_engines.cpp
// Those that take an operation graph, best first, going by the limits that cuDNN documents.
std::vector<Engine> engines_for(const Descriptor &graph);

}  // namespace simulator
