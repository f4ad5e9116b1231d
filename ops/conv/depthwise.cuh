// A depthwise convolution of channels-last images. A thread takes WIDTH channels of one pixel, and a row of the grid a
// band of up to BAND such runs. A thread finds its place and its filters ahead of the wait, so what is left is one
// round of loads.
#pragma once

#include "capture/device/word_run.cuh"
#include "ops/epilogue/epilogue.cuh"

template <class T, class Activation, int ROWS, int COLUMNS, int WIDTH, int THREADS, int BAND>
struct depthwise {
  static constexpr int TAPS = ROWS * COLUMNS;
  typedef word_run<T, WIDTH> channels;

  // Offsets wrap in the padding, where they are not used.
  struct strides {
    i64 image, row, column;

    __device__ __forceinline__ u32 operator()(u32 i, u32 r, u32 c) const {
      return i * (u32)image + r * (u32)row + c * (u32)column;
    }
  };

  const T *x, *weight;
  T *output;
  epilogue<T, Activation> finish;
  struct {
    divisor output;
    i64 input, stride, dilation, before;
  } down, across;
  strides in_input, in_residual, in_output;
  divisor band;
  i64 runs, images;

  struct fetched {
    channels weights[TAPS];  // As they lie: each filter's taps in a row.
    T bias[WIDTH];
    u32 top, left, origin, in_residual, in_output;
    bool exists;
  };

  // The filters lie one after another, as cuDNN needs them, so threads that read their own would each touch other cache
  // lines. The block reads its band in order instead, and deals it out through shared memory.
  __device__ __forceinline__ void load_filters(int first, int run, channels (&weights)[TAPS]) const {
    constexpr int LOADS = (BAND * TAPS + THREADS - 1) / THREADS;
    __shared__ channels filters[LOADS * THREADS];
    int count = min((int)band.value, (int)runs - first) * TAPS;
    const T *source = weight + (first * TAPS + threadIdx.x) * WIDTH;
    channels loaded[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      loaded[i].load(source + i * THREADS * WIDTH, i * THREADS + (int)threadIdx.x < count);
#pragma unroll
    for (int i = 0; i < LOADS; i++) filters[i * THREADS + threadIdx.x] = loaded[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < TAPS; i++) weights[i] = filters[run * TAPS + i];
  }

  __device__ __forceinline__ fetched fetch() const {
    fetched own;
    int position = blockIdx.x * THREADS + threadIdx.x;
    int first = blockIdx.y * (int)band.value, run = band.split(position);
    int column = across.output.split(position), row = down.output.split(position), image = position;
    own.exists = first + run < (int)runs && image < (int)images;
    int channel = min(first + run, (int)runs - 1) * WIDTH;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) own.bias[i] = finish.load_bias(channel + i);
    load_filters(first, run, own.weights);
    own.top = row * (u32)down.stride - (u32)down.before;
    own.left = column * (u32)across.stride - (u32)across.before;
    own.origin = in_input(image, own.top, own.left) + channel;
    own.in_residual = in_residual(image, row, column) + channel;
    own.in_output = in_output(image, row, column) + channel;
    settle(x, own.origin, own.in_residual, own.in_output, own.exists);
    return own;
  }

  __device__ __forceinline__ void run(const fetched &own) const {
    if (!own.exists) return;
    channels pixels[TAPS], residual = {};
    pack<T, WIDTH> result;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
      u32 below = tap / COLUMNS * (u32)down.dilation, beside = tap % COLUMNS * (u32)across.dilation;
      bool is_inside = (own.top + below < (u32)down.input) & (own.left + beside < (u32)across.input);
      pixels[tap].load(x + (int)(own.origin + in_input(0, below, beside)), is_inside);
    }
    if (finish.residual) residual.load(finish.residual + (int)own.in_residual, true);
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      f32 sum = 0;
#pragma unroll
      for (int tap = 0; tap < TAPS; tap++) {
        int at = i * TAPS + tap;
        sum += pixels[tap][i] * own.weights[at / WIDTH][at % WIDTH];
      }
      result.items[i] = finish(sum, {own.bias[i], residual.stored(i)});
    }
    *(pack<T, WIDTH> *)(output + (int)own.in_output) = result;
  }
};
