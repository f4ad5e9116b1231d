// Going back through a convolution directly: quick where a filter reads one channel, and right everywhere. Every
// operand is dense with its channels last, and has fewer than 2^31 elements.
#pragma once

#include "ops/epilogue/epilogue.cuh"

// Of the convolution that takes x to y. Matches add_geometry().
struct geometry {
  struct {
    i64 input, output, taps, stride, dilation, before;
  } axes[3];
  i64 images, groups;
  i64 channels, filters;  // In one group.
};

// Removes the innermost coordinate of a position, and gives it.
__device__ __forceinline__ int peel(u32 &position, i64 size) {
  u32 coordinate = position % (u32)size;
  position /= (u32)size;
  return coordinate;
}

// A thread for each element of x gathers from the windows that cover it. Only the last RANK axes are longer than 1.
template <class T, class Activation, int RANK>
struct spread {
  const T *y, *weight;
  T *x;
  epilogue<T, Activation> finish;
  geometry frame;
  i64 size;

  // `pixel` and `tap` count row-major over the axes before AXIS, and `pixel` over the images too.
  template <int AXIS, class Visit>
  __device__ __forceinline__ void for_each_window(const int *at, int pixel, int tap, Visit visit) const {
    if constexpr (AXIS == 3) {
      visit(pixel, tap);
    } else {
      const auto &axis = frame.axes[AXIS];
      u32 stride = axis.stride;
      int start = at[AXIS] + (int)axis.before;
      for (int i = 0; i < (int)axis.taps && start >= 0; i++, start -= (int)axis.dilation) {
        u32 window = stride == 1 ? start : start / stride;
        if (window * stride == (u32)start && window < (u32)axis.output)
          for_each_window<AXIS + 1>(at, pixel * (int)axis.output + window, tap * (int)axis.taps + i, visit);
      }
    }
  }

  __device__ void run() const {
    if (team<1>::item() >= size) return;
    u32 rest = team<1>::item();
    int channels = frame.channels, filters = frame.filters;
    int channel = peel(rest, channels);
    int group = peel(rest, frame.groups);
    int at[3];
#pragma unroll
    for (int a = 2; a >= 3 - RANK; a--) at[a] = peel(rest, frame.axes[a].input);
    int filter_size = (int)(frame.axes[0].taps * frame.axes[1].taps * frame.axes[2].taps) * channels;
    const T *first_filter = weight + group * filters * filter_size + channel;
    wide<T> sum = 0;
    for_each_window<3 - RANK>(at, rest, 0, [&](int pixel, int tap) {
      const T *given = y + (pixel * (int)frame.groups + group) * filters;
#pragma unroll 1
      for (int i = 0; i < filters; i++) sum += widen(given[i]) * widen(first_filter[i * filter_size + tap * channels]);
    });
    x[team<1>::item()] = finish(sum, group * channels + channel, 0);
  }
};

// A thread for each part and each element of the weight. The parts take y's rows in turn. Filters are innermost, so
// that neighbouring threads read neighbouring channels.
template <class T>
struct weight_parts {
  const T *x, *y;
  f32 *sums;  // [part][tap][channel][filter]
  i64 size, parts;
  geometry frame;

  __device__ void run() const {
    if (team<1>::item() >= size * parts) return;
    u32 rest = team<1>::item();
    int x_pitch = frame.groups * frame.channels, y_pitch = frame.groups * frame.filters;
    int filter = peel(rest, y_pitch);
    int channel = filter / (int)frame.filters * (int)frame.channels + peel(rest, frame.channels);
    int shifts[3];
#pragma unroll
    for (int a = 2; a >= 0; a--)
      shifts[a] = peel(rest, frame.axes[a].taps) * (int)frame.axes[a].dilation - (int)frame.axes[a].before;
    const auto &deep = frame.axes[0], &high = frame.axes[1], &across = frame.axes[2];
    f32 sum = 0;
    for (u32 row = rest; row < (u32)(frame.images * deep.output * high.output); row += parts) {
      u32 image = row;
      u32 line = peel(image, high.output) * (int)high.stride + shifts[1];
      u32 plane = peel(image, deep.output) * (int)deep.stride + shifts[0];
      if (line >= (u32)high.input || plane >= (u32)deep.input) continue;
      const T *source = x + ((image * deep.input + plane) * high.input + line) * across.input * x_pitch + channel;
      const T *given = y + row * across.output * y_pitch + filter;
      f32 row_sum = 0;
#pragma unroll 4
      for (int i = 0; i < (int)across.output; i++) {
        u32 column = i * (int)across.stride + shifts[2];
        if (column < (u32)across.input) row_sum += widen(given[i * y_pitch]) * widen(source[column * x_pitch]);
      }
      sum += row_sum;
    }
    sums[team<1>::item()] = sum;
  }
};

// A team for each element of the weight adds up its parts.
template <class T, int TEAM>
struct weight_sums {
  const f32 *sums;
  T *weight;
  i64 size, parts, filters;
  overflow_alarm alarm;

  __device__ void run() const {
    if (team<TEAM>::item() >= size) return;
    u32 rest = team<TEAM>::item();
    f32 sum = 0;
    for (int part = team<TEAM>::member(); part < parts; part += TEAM) sum += sums[part * size + rest];
    sum = team<TEAM>::sum(sum);
    int filter = peel(rest, filters);
    if (!team<TEAM>::member()) weight[filter * ((u32)size / (u32)filters) + rest] = alarm(convert<T>(sum));
  }
};
