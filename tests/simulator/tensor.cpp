// Strided access and the one matrix product. Callers check bounds, so this file is built without sanitizers.
#include "tests/simulator/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/simulator/narrow_floats.h"

namespace simulator {
namespace {

using weft_twin::bit_cast;

// Calls visit(element, position) for each element, in row-major order.
template <class Element, class Visit>
void for_each_element(const Tensor &tensor, Visit visit) {
  const int64_t count = product(tensor.dims);
  const int64_t width = tensor.dims.back();
  const int64_t step = tensor.strides.back();
  Sizes index(tensor.dims.size());
  auto *row = static_cast<Element *>(tensor.data);
  for (int64_t position = 0; position < count; position += width) {
    for (int64_t i = 0; i < width; i++) visit(row[i * step], position + i);
    for (size_t axis = index.size() - 1; axis-- > 0;) {
      row += tensor.strides[axis];
      if (++index[axis] < tensor.dims[axis]) break;
      row -= tensor.strides[axis] * tensor.dims[axis];
      index[axis] = 0;
    }
  }
}

// Calls use(decode, encode) with the conversions between a type's elements and double.
template <class Use>
void with_codec(Type type, bool tf32, Use use) {
  const auto widen = [](auto element) { return static_cast<double>(element); };
  const auto to_float = [](double value) { return static_cast<float>(value); };
  switch (type) {
    case Type::f16:
      return use([](uint16_t bits) { return weft_twin::from_f16(bits); },
                 [](double value) { return weft_twin::to_f16(static_cast<float>(value)); });
    case Type::bf16:
      return use([](uint16_t bits) { return bit_cast<float>(unsigned{bits} << 16); },
                 [](double value) { return weft_twin::to_bf16(static_cast<float>(value)); });
    case Type::f32:
      if (!tf32) return use(widen, to_float);
      return use(
          [](float x) {
            return std::isnan(x) ? x : bit_cast<float>(weft_twin::shift_to_nearest(bit_cast<unsigned>(x), 13) << 13);
          },
          to_float);
    case Type::f64: return use(widen, widen);
    case Type::i8: return use(widen, [](double value) { return static_cast<int8_t>(value); });
    case Type::i32: return use(widen, [](double value) { return static_cast<int32_t>(value); });
    case Type::i64: return use(widen, [](double value) { return static_cast<int64_t>(value); });
    case Type::boolean: return use(widen, [](double value) { return static_cast<uint8_t>(value != 0); });
  }
}

constexpr int64_t panel_width = 8;
constexpr int64_t tile_height = 4;

// Multiplies every row of `left` by a panel: `panel_width` interleaved rows, of which `width` are real.
__attribute__((target_clones("avx2", "default"))) void multiply_panel(const double *left, int64_t rows, int64_t depth,
                                                                      const double *panel, int64_t width, double *out,
                                                                      int64_t pitch) {
  using Four = double __attribute__((vector_size(32), aligned(8)));
  const auto *halves = reinterpret_cast<const Four *>(panel);
  for (int64_t top = 0; top < rows; top += tile_height) {
    Four sums[tile_height][2] = {};
    for (int64_t k = 0; k < depth; k++) {
      for (int64_t i = 0; i < tile_height; i++) {
        const double factor = left[std::min(top + i, rows - 1) * depth + k];
        sums[i][0] += factor * halves[2 * k];
        sums[i][1] += factor * halves[2 * k + 1];
      }
    }
    for (int64_t i = 0; i < std::min(tile_height, rows - top); i++) {
      memcpy(out + (top + i) * pitch, sums[i], width * sizeof(double));
    }
  }
}

}  // namespace

size_t size_of(Type type) {
  size_t size = 0;
  with_codec(type, false, [&](auto, auto encode) { size = sizeof encode(0.0); });
  return size;
}

int64_t product(const Sizes &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

Sizes dense_strides(const Sizes &dims) {
  Sizes strides(dims.size());
  std::exclusive_scan(dims.rbegin(), dims.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
  return strides;
}

size_t span_bytes(const Tensor &tensor) {
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.dims.size(); axis++) last += (tensor.dims[axis] - 1) * tensor.strides[axis];
  return (last + 1) * size_of(tensor.type);
}

Tensor with_axis_last(Tensor tensor, size_t axis) {
  for (Sizes *sizes : {&tensor.dims, &tensor.strides}) {
    const auto moved = sizes->begin() + static_cast<ptrdiff_t>(axis);
    std::rotate(moved, moved + 1, sizes->end());
  }
  return tensor;
}

Tensor broadcast(Tensor tensor, const Sizes &dims) {
  require(tensor.dims.size() == dims.size(), "the tensors of an operation differ in rank");
  for (size_t axis = 0; axis < dims.size(); axis++) {
    require(tensor.dims[axis] == dims[axis] || tensor.dims[axis] == 1, "the dimensions do not broadcast");
    if (tensor.dims[axis] == 1) tensor.strides[axis] = 0;
  }
  tensor.dims = dims;
  return tensor;
}

Values gather(const Tensor &tensor, bool tf32) {
  Values values(product(tensor.dims));
  with_codec(tensor.type, tf32, [&](auto decode, auto encode) {
    for_each_element<decltype(encode(0.0))>(tensor, [&](auto element, int64_t at) { values[at] = decode(element); });
  });
  return values;
}

void scatter(const Values &values, const Tensor &tensor) {
  require(static_cast<int64_t>(values.size()) == product(tensor.dims), "the output has the wrong dimensions");
  with_codec(tensor.type, false, [&](auto, auto encode) {
    for_each_element<decltype(encode(0.0))>(tensor, [&](auto &element, int64_t at) { element = encode(values[at]); });
  });
}

Values multiply_rows(const Values &left, const Values &right, int64_t batches, int64_t depth) {
  const int64_t rows = static_cast<int64_t>(left.size()) / batches / depth;
  const int64_t columns = static_cast<int64_t>(right.size()) / batches / depth;
  Values out(batches * rows * columns);
  Values panel(depth * panel_width);
  for (int64_t batch = 0; batch < batches; batch++) {
    for (int64_t first = 0; first < columns; first += panel_width) {
      const int64_t width = std::min(panel_width, columns - first);
      for (int64_t k = 0; k < depth; k++) {
        for (int64_t j = 0; j < width; j++)
          panel[k * panel_width + j] = right[(batch * columns + first + j) * depth + k];
      }
      multiply_panel(&left[batch * rows * depth], rows, depth, panel.data(), width,
                     &out[batch * rows * columns + first], columns);
    }
  }
  return out;
}

void softmax_rows(Values &values, int64_t width, bool logarithm) {
  for (auto row = values.begin(); row != values.end(); row += width) {
    const double most = *std::max_element(row, row + width);
    if (!logarithm && std::count(row, row + width, -HUGE_VAL) == width) {
      std::fill(row, row + width, 0);
      continue;
    }
    const double sum =
        std::accumulate(row, row + width, 0.0, [&](double all, double x) { return all + std::exp(x - most); });
    std::transform(row, row + width, row,
                   [&](double x) { return logarithm ? x - most - std::log(sum) : std::exp(x - most) / sum; });
  }
}

void blend(Values values, double alpha, double beta, const Tensor &tensor) {
  const Values old = beta != 0 ? gather(tensor) : Values();
  for (size_t i = 0; i < values.size(); i++) values[i] = alpha * values[i] + (i < old.size() ? beta * old[i] : 0);
  scatter(values, tensor);
}

}  // namespace simulator
