// Which engines the simulated cuDNN offers for an operation graph.
#include <algorithm>

#include "tests/simulator/cudnn_backend.h"

namespace simulator {
namespace {

bool suits_attention(const Descriptor &descriptor) {
  const Tensor tensor = tensor_of(descriptor);
  return compute_capability() >= 80 && size_of(tensor.type) == 2 && tensor.dims.back() % 8 == 0 &&
         tensor.dims.back() <= 256 && tensor.strides.back() == 1;
}

bool is_causal(const Descriptor &graph) {
  const auto steps = operations_of(graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  return std::any_of(steps.begin(), steps.end(), [](const Descriptor *step) {
    return step->link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).integer(CUDNN_ATTR_POINTWISE_MODE) ==
           CUDNN_POINTWISE_GEN_INDEX;
  });
}

// Only the attention engines take two products.
bool takes_attention(const Descriptor &graph) {
  for (const Descriptor *whole : operations_of(graph, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)) {
    if (!suits_attention(whole->link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC)) ||
        !suits_attention(whole->link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC))) {
      return false;
    }
  }
  const auto products = operations_of(graph, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  if (products.size() != 2) return products.size() < 2;
  const Descriptor &query = products[0]->link(CUDNN_ATTR_OPERATION_MATMUL_ADESC);
  const Descriptor &value = products[1]->link(CUDNN_ATTR_OPERATION_MATMUL_BDESC);
  const Sizes dims = tensor_of(query).dims;
  require(!is_causal(graph) || dims.at(2) > 1 || dims[1] == tensor_of(value).dims[1],
          "cuDNN is known to go wrong on causal attention with grouped heads and one query");
  return suits_attention(query) && suits_attention(value);
}

}  // namespace

std::vector<Engine> engines_for(const Descriptor &graph) {
  const std::string refused = setting("WEFT_SIMULATED_REFUSE");
  const bool is_fused = graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].links.size() > 1;
  if (refused == "all" || (refused == "fused" && is_fused) || !takes_attention(graph)) return {};
  for (const auto &[id, tensor] : tensors_of(graph)) {
    if (!has_arithmetic(tensor_of(*tensor).type)) return {};
  }
  std::vector<Engine> engines = {{{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, true, false}};
  const auto convolutions = operations_of(graph, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  if (!convolutions.empty() &&
      tensor_of(convolutions[0]->link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)).type == Type::f32) {
    // As in the real list, an exact engine comes after dozens that are not.
    engines.push_back({{CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4}, false, false});
    engines.push_back({{CUDNN_NUMERICAL_NOTE_FFT}, false, false});
    engines.insert(engines.end(), 32,
                   {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}, false, false});
  }
  engines.push_back({{}, false, true});
  return engines;
}

}  // namespace simulator
