// The arithmetic behind both libraries: gather strided tensors into doubles, compute, and scatter the result.
#pragma once

#include "tests/simulator/core.h"

namespace simulator {

enum class Type { f16, bf16, f32, f64, i8, i32, i64, boolean };
using Sizes = std::vector<int64_t>;
using Values = std::vector<double>;

struct Tensor {
  Type type;
  Sizes dims;
  Sizes strides;  // In elements.
  void *data;
};

size_t size_of(Type type);
int64_t product(const Sizes &sizes);
Sizes dense_strides(const Sizes &dims);

// From the first byte of a tensor to its last.
size_t span_bytes(const Tensor &tensor);

Tensor with_axis_last(Tensor tensor, size_t axis);
Tensor broadcast(Tensor tensor, const Sizes &dims);

// Values are in row-major order. With `tf32`, float32 elements keep only the bits that a tensor core reads.
Values gather(const Tensor &tensor, bool tf32 = false);
void scatter(const Values &values, const Tensor &tensor);

// For each batch, the dot product of every row of `left` with every row of `right`.
Values multiply_rows(const Values &left, const Values &right, int64_t batches, int64_t depth);

// As in cuDNN, a row of -inf alone gives zeros.
void softmax_rows(Values &values, int64_t width, bool logarithm);

// Scatters alpha * values + beta * tensor, reading the tensor only if beta is not zero.
void blend(Values values, double alpha, double beta, const Tensor &tensor);

}  // namespace simulator
