// The checks on memory that every library call gets, both when it is made and when it runs.
#include "tests/simulator/library_call.h"

#include <algorithm>

#include "tests/simulator/stream.h"

namespace simulator {
namespace {

void check_memory(const LibraryCall &call) {
  const char *workspace = static_cast<char *>(call.workspace);
  if (call.needs_workspace) check_device_range(workspace, workspace_bytes, 256, "the workspace");
  for (const auto &[name, tensor, alignment] : call.operands) {
    const char *start = static_cast<char *>(tensor.data);
    check_device_range(start, span_bytes(tensor), std::max(alignment, size_of(tensor.type)), name.c_str());
    if (call.needs_workspace && start < workspace + workspace_bytes && workspace < start + span_bytes(tensor)) {
      fail(cudaErrorInvalidValue, "%s overlaps the workspace", name.c_str());
    }
  }
}

}  // namespace

bool has_arithmetic(Type type) {
  return type != Type::bf16 || compute_capability() >= 80;
}

void submit(cudaStream_t stream, const LibraryCall &call) {
  static uint64_t calls = 0;
  const uint64_t mark = ~(++calls << 32);  // Reads as NaNs, and differs from call to call.
  auto *words = static_cast<uint64_t *>(call.workspace);
  const size_t count = call.needs_workspace ? workspace_bytes / sizeof mark : 0;
  const auto claim = [=](bool) {
    check_memory(call);
    std::fill_n(words, count, mark);
  };
  const auto compute = [=](bool) {
    check_memory(call);
    require(std::all_of(words, words + count, [&](uint64_t word) { return word == mark; }),
            "other work wrote to a library call's workspace while it was in use", cudaErrorLaunchFailure);
    call.compute();
  };
  check_memory(call);
  if (call.needs_workspace) submit(stream, Work{cudaGraphNodeTypeKernel, claim, call.library});
  submit(stream, Work{cudaGraphNodeTypeKernel, compute, call.library});
}

}  // namespace simulator
