// What each cuDNN operation computes, from the dimensions and strides of its tensors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/simulator/cudnn_backend.h"

namespace simulator {
namespace {

Sizes spatial(const Tensor &tensor) {
  return {tensor.dims.begin() + 2, tensor.dims.end()};
}

// [N, C, ...] as [N, groups, ..., C / groups].
Tensor by_groups(Tensor tensor, int64_t groups) {
  tensor.dims.push_back(tensor.dims[1] / groups);
  tensor.strides.push_back(tensor.strides[1]);
  tensor.dims[1] = groups;
  tensor.strides[1] *= tensor.dims.back();
  return tensor;
}

void convolve(const Step &step) {
  const Descriptor &how = step.operation.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  const Tensor &x = step[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X];
  const Tensor &w = step[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W];
  const Tensor &y = step[CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y];
  const int64_t channels = w.dims[1];
  const int64_t groups = x.dims[1] / channels;
  const int64_t taps = product(spatial(w));
  const bool flipped = how.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
  const Sizes positions = window_positions(
      spatial(x), spatial(y), spatial(w), how[CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES].integers,
      how[CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS].integers, how[CUDNN_ATTR_CONVOLUTION_DILATIONS].integers);
  const auto count = static_cast<int64_t>(positions.size());
  const int64_t pixels = product(spatial(x));
  const Values input = gather(by_groups(x, groups), step.tf32);
  const Values filters = gather(with_axis_last(w, 1), step.tf32);
  Values out;
  Values patches(groups * count * channels);
  for (int64_t image = 0; image < x.dims[0]; image++) {
    for (int64_t i = 0; i < groups * count; i++) {
      const int64_t position = positions[(flipped ? i + taps - 1 - 2 * (i % taps) : i) % count];
      if (position < 0) continue;
      std::copy_n(&input[((image * groups + i / count) * pixels + position) * channels], channels,
                  &patches[i * channels]);
    }
    const Values result = multiply_rows(patches, filters, groups, taps * channels);
    out.insert(out.end(), result.begin(), result.end());
  }
  blend(out, step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1),
        step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0), by_groups(y, groups));
}

double larger(double a, double b) {
  return a > b || std::isnan(a) ? a : b;
}

void resample(const Step &step) {
  const Descriptor &how = step.operation.link(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC);
  const Tensor &x = step[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC];
  const Tensor &y = step[CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC];
  const Sizes &window = how[CUDNN_ATTR_RESAMPLE_WINDOW_DIMS].integers;
  const int64_t mode = how.integer(CUDNN_ATTR_RESAMPLE_MODE);
  const int64_t padding = how.integer(CUDNN_ATTR_RESAMPLE_PADDING_MODE, CUDNN_ZERO_PAD);
  require((mode == CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING || mode == CUDNN_RESAMPLE_AVGPOOL_INCLUDE_PADDING) &&
              padding == CUDNN_ZERO_PAD,
          "only averages over zero padding are simulated");
  require(x.type != Type::bf16, "cuDNN's pooling of bf16 gives wrong results");
  const Sizes positions = window_positions(spatial(x), spatial(y), window, how[CUDNN_ATTR_RESAMPLE_STRIDES].integers,
                                           how[CUDNN_ATTR_RESAMPLE_PRE_PADDINGS].integers, Sizes(window.size(), 1));
  const int64_t taps = product(window);
  const int64_t pixels = product(spatial(x));
  const Values input = gather(x);
  Values out;
  for (int64_t plane = 0; plane < x.dims[0] * x.dims[1]; plane++) {
    for (auto first = positions.begin(); first != positions.end(); first += taps) {
      double sum = 0;
      double count = 0;
      for (auto tap = first; tap != first + taps; ++tap) {
        if (*tap < 0 && mode == CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING) continue;
        sum += *tap < 0 ? 0 : input[plane * pixels + *tap];
        count++;
      }
      out.push_back(sum / count);
    }
  }
  blend(out, step.operation.number(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_ALPHA, 1),
        step.operation.number(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_BETA, 0), y);
}

// The function of x, b and t that a pointwise descriptor stands for.
std::function<double(double, double, double)> pointwise_function(const Descriptor &how) {
  const double low = how.number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0);
  const double high = how.number(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, HUGE_VAL);
  const double slope = how.number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
  const bool keeps_nan = how.integer(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, 0) == CUDNN_PROPAGATE_NAN;
  switch (how.integer(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_ADD: return [](double x, double b, double) { return x + b; };
    case CUDNN_POINTWISE_SUB: return [](double x, double b, double) { return x - b; };
    case CUDNN_POINTWISE_MUL: return [](double x, double b, double) { return x * b; };
    case CUDNN_POINTWISE_DIV: return [](double x, double b, double) { return x / b; };
    case CUDNN_POINTWISE_EXP: return [](double x, double, double) { return std::exp(x); };
    case CUDNN_POINTWISE_LOG: return [](double x, double, double) { return std::log(x); };
    case CUDNN_POINTWISE_CMP_GE: return [](double x, double b, double) { return x >= b; };
    case CUDNN_POINTWISE_BINARY_SELECT: return [](double x, double b, double t) { return t != 0 ? x : b; };
    case CUDNN_POINTWISE_GEN_INDEX:
    case CUDNN_POINTWISE_IDENTITY: return [](double x, double, double) { return x; };
    case CUDNN_POINTWISE_RELU_FWD:
      return [=](double x, double, double) {
        if (std::isnan(x)) return keeps_nan ? x : low;
        return x <= low ? low + (slope != 0 ? slope * (x - low) : 0) : std::min(x, high);
      };
    default: fail(cudaErrorNotSupported, "pointwise mode %ld is not simulated", how.integer(CUDNN_ATTR_POINTWISE_MODE));
  }
}

// The attention engines match the formula but do not follow it. They scale a score and its row's largest before they
// subtract, which goes wrong for vast ones, and they give 0 for a row whose every key is hidden.
std::function<double(double, double, double)> attention_function(const Descriptor &how) {
  switch (how.integer(CUDNN_ATTR_POINTWISE_MODE)) {
    case CUDNN_POINTWISE_SUB:
      return [](double x, double largest, double) {
        if (x == -HUGE_VAL) return x;
        return x < -0x1p41 ? std::nan("") : x - largest;
      };
    case CUDNN_POINTWISE_DIV: return [](double x, double sum, double) { return sum == 0 ? 0 : x / sum; };
    default: return pointwise_function(how);
  }
}

void pointwise(const Step &step) {
  const Descriptor &how = step.operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  const Tensor &y = step[CUDNN_ATTR_OPERATION_POINTWISE_YDESC];
  const auto operand = [&](Descriptor::Name name) {
    return step.operation.has(name) ? gather(broadcast(step[name], y.dims)) : Values(product(y.dims));
  };
  Values x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
  const Values b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
  const Values t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
  if (how.integer(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_GEN_INDEX) {
    const int64_t axis = how.integer(CUDNN_ATTR_POINTWISE_AXIS);
    const int64_t stride = dense_strides(y.dims).at(axis);
    for (size_t i = 0; i < x.size(); i++) x[i] = static_cast<double>(i / stride % y.dims[axis]);
  }
  const double x_scale = step.operation.number(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1);
  const double b_scale = step.operation.number(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
  const auto function = step.in_attention ? attention_function(how) : pointwise_function(how);
  for (size_t i = 0; i < x.size(); i++) x[i] = function(x_scale * x[i], b_scale * b[i], t[i]);
  scatter(x, y);
}

// Gathers a stack of matrices once for each matrix of `result`. Along a shorter axis each serves a group.
Values gather_matrices(const Tensor &stack, const Tensor &result, bool tf32) {
  Tensor spread = {stack.type, {}, {}, stack.data};
  require(stack.dims.size() == result.dims.size(), "the tensors of an operation differ in rank");
  for (size_t axis = 0; axis < stack.dims.size(); axis++) {
    const bool batch = axis + 2 < stack.dims.size();
    require(!batch || result.dims[axis] % stack.dims[axis] == 0, "the batch dimensions do not divide");
    spread.dims.push_back(stack.dims[axis]);
    spread.strides.push_back(stack.strides[axis]);
    if (!batch) continue;
    spread.dims.push_back(result.dims[axis] / stack.dims[axis]);
    spread.strides.push_back(0);
  }
  return gather(spread, tf32);
}

void multiply(const Step &step) {
  const Tensor &a = step[CUDNN_ATTR_OPERATION_MATMUL_ADESC];
  const Tensor &b = step[CUDNN_ATTR_OPERATION_MATMUL_BDESC];
  const Tensor &c = step[CUDNN_ATTR_OPERATION_MATMUL_CDESC];
  const Values columns = gather_matrices(with_axis_last(b, b.dims.size() - 2), c, step.tf32);
  const int64_t batches = product({c.dims.begin(), c.dims.end() - 2});
  scatter(multiply_rows(gather_matrices(a, c, step.tf32), columns, batches, a.dims.back()), c);
}

void reduce(const Step &step) {
  Tensor x = step[CUDNN_ATTR_OPERATION_REDUCTION_XDESC];
  const Tensor &y = step[CUDNN_ATTR_OPERATION_REDUCTION_YDESC];
  const int64_t mode = step.operation.link(CUDNN_ATTR_OPERATION_REDUCTION_DESC).integer(CUDNN_ATTR_REDUCTION_OPERATOR);
  require(mode == CUDNN_REDUCE_TENSOR_ADD || mode == CUDNN_REDUCE_TENSOR_MAX, "the reduction is not simulated");
  for (size_t axis = y.dims.size(); axis-- > 0;) {
    if (y.dims[axis] == 1) x = with_axis_last(x, axis);
  }
  const Values values = gather(x);
  const int64_t width = product(x.dims) / product(y.dims);
  Values out;
  for (auto row = values.begin(); row != values.end(); row += width) {
    out.push_back(mode == CUDNN_REDUCE_TENSOR_ADD ? std::accumulate(row, row + width, 0.0)
                                                  : std::accumulate(row, row + width, -HUGE_VAL, larger));
  }
  scatter(out, y);
}

void attend(const Step &step) {
  const Tensor &q = step[CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC];
  const Tensor &k = step[CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC];
  const Tensor &v = step[CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC];
  const Tensor &o = step[CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC];
  const bool scaled = step.operation.has(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC);
  require(step.operation.attributes.size() == (scaled ? 5 : 4), "only Q, K, V, O and the scale are simulated");
  const double scale = scaled ? gather(step[CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC])[0] : 1;
  const int64_t heads = o.dims[0] * o.dims[1];
  Values scores = multiply_rows(gather_matrices(q, o, false), gather_matrices(k, o, false), heads, q.dims[3]);
  for (double &score : scores) score *= scale;
  softmax_rows(scores, k.dims[2], false);
  scatter(multiply_rows(scores, gather_matrices(with_axis_last(v, 2), o, false), heads, k.dims[2]), o);
}

struct Kind {
  void (*run)(const Step &);
  Descriptor::Name output;
};

Kind kind_of(const Descriptor &operation) {
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return {convolve, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return {convolve_back_to_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return {convolve_back_to_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW};
    case CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR: return {resample, CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC};
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return {pointwise, CUDNN_ATTR_OPERATION_POINTWISE_YDESC};
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return {multiply, CUDNN_ATTR_OPERATION_MATMUL_CDESC};
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return {reduce, CUDNN_ATTR_OPERATION_REDUCTION_YDESC};
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR: return {attend, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC};
    default: fail(cudaErrorNotSupported, "operations of type %d are not simulated", operation.type);
  }
}

std::vector<const Descriptor *> operands_of(const Descriptor &operation) {
  std::vector<const Descriptor *> tensors;
  for (const auto &[name, attribute] : operation.attributes) {
    for (const auto &linked : attribute.links) {
      if (linked->type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) tensors.push_back(linked.get());
    }
  }
  return tensors;
}

int64_t id_of(const Descriptor *tensor) {
  return tensor->integer(CUDNN_ATTR_TENSOR_UNIQUE_ID);
}

int64_t output_of(const Descriptor &operation) {
  return id_of(&operation.link(kind_of(operation).output));
}

}  // namespace

Sizes window_positions(const Sizes &input, const Sizes &output, const Sizes &window, const Sizes &strides,
                       const Sizes &padding, const Sizes &dilations) {
  const int64_t taps = product(window);
  Sizes positions(product(output) * taps);
  for (int64_t i = 0; i < static_cast<int64_t>(positions.size()); i++) {
    int64_t place = i / taps;
    int64_t tap = i % taps;
    int64_t scale = 1;
    for (size_t axis = input.size(); axis-- > 0 && positions[i] >= 0;) {
      const int64_t at =
          place % output[axis] * strides.at(axis) + tap % window[axis] * dilations.at(axis) - padding.at(axis);
      positions[i] = at < 0 || at >= input[axis] ? -1 : positions[i] + at * scale;
      place /= output[axis];
      tap /= window[axis];
      scale *= input[axis];
    }
  }
  return positions;
}

Tensor tensor_of(const Descriptor &descriptor) {
  return {type_of(descriptor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE)), descriptor[CUDNN_ATTR_TENSOR_DIMENSIONS].integers,
          descriptor[CUDNN_ATTR_TENSOR_STRIDES].integers, nullptr};
}

std::map<int64_t, const Descriptor *> tensors_of(const Descriptor &graph) {
  std::map<int64_t, const Descriptor *> tensors;
  for (const auto &operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].links) {
    for (const Descriptor *tensor : operands_of(*operation)) {
      const Tensor first = tensor_of(*tensors.emplace(id_of(tensor), tensor).first->second);
      const Tensor again = tensor_of(*tensor);
      require(first.type == again.type && first.dims == again.dims && first.strides == again.strides,
              "two different tensors have one id");
    }
  }
  return tensors;
}

std::vector<const Descriptor *> operations_of(const Descriptor &graph, cudnnBackendDescriptorType_t type) {
  std::vector<const Descriptor *> found;
  for (const auto &operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].links) {
    if (operation->type == type) found.push_back(operation.get());
  }
  return found;
}

void run_operations(const Descriptor &graph, const std::map<int64_t, void *> &data, bool tf32) {
  std::map<int64_t, Tensor> tensors;
  std::map<int64_t, std::vector<char>> storage;
  for (const auto &[id, descriptor] : tensors_of(graph)) {
    Tensor &tensor = tensors[id] = tensor_of(*descriptor);
    if (data.count(id)) {
      tensor.data = data.at(id);
    } else {
      tensor.strides = dense_strides(tensor.dims);
      storage[id].assign(span_bytes(tensor), '\xff');
      tensor.data = storage[id].data();
    }
  }
  const bool in_attention = operations_of(graph, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).size() == 2;
  // The operations may be listed in any order.
  auto pending = graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].links;
  const auto is_ready = [&](const auto &operation) {
    for (const Descriptor *tensor : operands_of(*operation)) {
      for (const auto &other : pending) {
        if (other != operation && output_of(*other) == id_of(tensor)) return false;
      }
    }
    return true;
  };
  while (!pending.empty()) {
    const auto next = std::find_if(pending.begin(), pending.end(), is_ready);
    require(next != pending.end(), "the operations form a cycle, or two write one tensor");
    kind_of(**next).run({**next, tensors, tf32, in_attention});
    pending.erase(next);
  }
}

}  // namespace simulator
