// Turns a call to cuBLASLt or cuDNN into kernels on a stream.
#pragma once

#include "tests/simulator/tensor.h"

namespace simulator {

// Both libraries offer two ways to compute anything. The first needs this much workspace.
constexpr size_t workspace_bytes = 16 << 10;

struct Operand {
  std::string name;
  Tensor tensor;
  size_t alignment;
};

struct LibraryCall {
  const char *library;
  std::vector<Operand> operands;  // All the device memory that `compute` touches.
  bool needs_workspace;
  void *workspace;
  Body compute;
};

// The libraries multiply bf16 only from sm_80 on.
bool has_arithmetic(Type type);

// With a workspace there are two kernels: one fills it, and the other faults unless it is still intact.
void submit(cudaStream_t stream, const LibraryCall &call);

}  // namespace simulator
