// Region-of-interest pooling: a thread for each output element. A bad image number gives zero and raises the fault.
#pragma once

#include "capture/device/kernel.cuh"

template <class T, class Box, class Index, int RANK, bool TAKES_LARGEST, int MOST_SAMPLES>
struct roi_align {
  typedef wide<T> real;

  T *output;
  const T *images;
  const Box *boxes;
  const Index *numbers;
  loop<RANK, 6> space;  // Over those four, and then the bin's row and column.
  i64 image_count, image_stride, corner_stride, samples, is_half_pixel;
  struct extent {
    i64 size, stride, bins;
  } down, across;
  f64 scale;
  fault bad_index;

  // One bin along one axis.
  struct span {
    real start, step;
    int samples;
  };

  // The two pixels around a sample.
  struct pair {
    bool is_inside;
    i64 low, high;
    real past;
  };

  __device__ __forceinline__ span span_of(const Box *ends, const extent &axis, i64 bin) const {
    const real shift = is_half_pixel ? (real)0.5 : 0;
    const real start = convert<real>(ends[0]) * (real)scale - shift;
    const real length = convert<real>(ends[2 * corner_stride]) * (real)scale - shift - start;
    const real size = (is_half_pixel ? length : fmax(length, (real)1)) / (real)axis.bins;
    const real wanted = fmax(ceil(size), (real)0);
    const int count = samples ? (int)samples : wanted < MOST_SAMPLES ? (int)wanted : MOST_SAMPLES;
    return {start + (real)bin * size, size / (real)count, count};
  }

  static __device__ __forceinline__ pair pair_at(const span &bin, const extent &axis, int sample) {
    const real at = bin.start + ((real)sample + (real)0.5) * bin.step;
    if (!(at >= -1 && at <= (real)axis.size)) return {};
    const real inside = fmax(at, (real)0);
    const i64 low = (i64)inside, last = axis.size - 1;
    if (low >= last) return {true, last * axis.stride, last * axis.stride, 0};
    return {true, low * axis.stride, (low + 1) * axis.stride, inside - (real)low};
  }

  static __device__ __forceinline__ real join(real a, real b) { return TAKES_LARGEST ? fmax(a, b) : a + b; }

  static __device__ __forceinline__ real sample(const T *plane, const pair &y, const pair &x) {
    if (!y.is_inside || !x.is_inside) return 0;
    const real upper = join((1 - x.past) * widen(plane[y.low + x.low]), x.past * widen(plane[y.low + x.high]));
    const real lower = join((1 - x.past) * widen(plane[y.high + x.low]), x.past * widen(plane[y.high + x.high]));
    return join((1 - y.past) * upper, y.past * lower);
  }

  __device__ __forceinline__ typename loop<RANK, 6>::offsets fetch() const {
    const auto at = space.locate(team<1>::item());
    settle(output + at.of[0], at.of[1], at.of[2], at.of[3], at.of[4], at.of[5]);
    return at;
  }

  __device__ __forceinline__ void run(const typename loop<RANK, 6>::offsets &at) const {
    if (team<1>::item() >= space.size) return;
    const i64 image = numbers[at.of[3]];
    real result = 0;
    if (image >= 0 && image < image_count) {
      const T *plane = images + image * image_stride + at.of[1];
      const span rows = span_of(boxes + at.of[2] + corner_stride, down, at.of[4]);
      const span columns = span_of(boxes + at.of[2], across, at.of[5]);
      for (int i = 0; i < rows.samples; i++) {
        const pair y = pair_at(rows, down, i);
        for (int j = 0; j < columns.samples; j++) {
          const real value = sample(plane, y, pair_at(columns, across, j));
          result = i || j ? join(result, value) : value;
        }
      }
      if (!TAKES_LARGEST && rows.samples && columns.samples) result /= (real)(rows.samples * columns.samples);
    } else {
      bad_index.raise();
    }
    output[at.of[0]] = convert<T>(result);
  }
};
