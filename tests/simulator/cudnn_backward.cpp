// cuDNN's two operations that go back through a convolution.
#include "tests/simulator/cudnn_backend.h"

namespace simulator {
namespace {

// Calls visit(x, w, y) with the row-major places of the elements that each term of the convolution connects.
template <class Visit>
void for_each_term(const Descriptor &how, const Sizes &x, const Sizes &w, const Sizes &y, Visit visit) {
  require(how.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION, "only correlation is simulated");
  const Sizes input(x.begin() + 2, x.end());
  const Sizes window(w.begin() + 2, w.end());
  const Sizes output(y.begin() + 2, y.end());
  const Sizes &strides = how[CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES].integers;
  const Sizes &before = how[CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS].integers;
  const Sizes &dilations = how[CUDNN_ATTR_CONVOLUTION_DILATIONS].integers;
  for (size_t i = 0; i < input.size(); i++) {
    const int64_t padded = before.at(i) + input[i] + how[CUDNN_ATTR_CONVOLUTION_POST_PADDINGS].integers.at(i);
    const int64_t room = padded - (window[i] - 1) * dilations.at(i) - 1;
    require(room >= 0 && room / strides.at(i) + 1 == output[i], "dy is not what the convolution makes of x");
  }
  const Sizes positions = window_positions(input, output, window, strides, before, dilations);
  const int64_t pixels = product(input);
  const int64_t taps = product(window);
  const int64_t places = product(output);
  const int64_t group_filters = w[0] / (x[1] / w[1]);
  for (int64_t plane = 0; plane < y[0] * y[1]; plane++) {
    const int64_t filter = plane % y[1];
    for (int64_t channel = 0; channel < w[1]; channel++) {
      const int64_t source = (plane / y[1] * x[1] + filter / group_filters * w[1] + channel) * pixels;
      for (int64_t i = 0; i < places * taps; i++) {
        if (positions[i] >= 0)
          visit(source + positions[i], (filter * w[1] + channel) * taps + i % taps, plane * places + i / taps);
      }
    }
  }
}

}  // namespace

void convolve_back_to_data(const Step &step) {
  const Tensor &dx = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX];
  const Tensor &w = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W];
  const Tensor &dy = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY];
  const Values weights = gather(w, step.tf32);
  const Values given = gather(dy, step.tf32);
  Values sums(product(dx.dims));
  for_each_term(step.operation.link(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC), dx.dims, w.dims, dy.dims,
                [&](int64_t in_x, int64_t in_w, int64_t in_y) { sums[in_x] += weights[in_w] * given[in_y]; });
  blend(sums, step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 1),
        step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 0), dx);
}

void convolve_back_to_filter(const Step &step) {
  const Tensor &x = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X];
  const Tensor &dw = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW];
  const Tensor &dy = step[CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY];
  const Values input = gather(x, step.tf32);
  const Values given = gather(dy, step.tf32);
  Values sums(product(dw.dims));
  for_each_term(step.operation.link(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC), x.dims, dw.dims, dy.dims,
                [&](int64_t in_x, int64_t in_w, int64_t in_y) { sums[in_w] += input[in_x] * given[in_y]; });
  blend(sums, step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 1),
        step.operation.number(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 0), dw);
}

}  // namespace simulator
