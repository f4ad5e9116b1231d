// A sliding window with a thread for each WIDTH channels of an output pixel. Matches weft_window_add_arguments(), which
// gives Index: u32 or u64. Coordinates and offsets wrap in the padding, where they are not used.
#pragma once

#include "capture/device/kernel.cuh"

template <class Index, int WIDTH>
struct window {
  typedef typename either<is_same<Index, u32>, int, i64>::type signed_index;

  struct {
    divisor output;
    i64 input, taps, stride, dilation, before, padded;
  } axes[3];
  i64 input_strides[5], output_strides[5];
  divisor runs;  // Threads for a pixel.
  i64 size;      // Threads in all.

  struct place {
    Index image, channel, at[3];

    __device__ __forceinline__ signed_index offset(const i64 *strides) const {
      Index sum = image * (Index)strides[0] + channel * (Index)strides[1];
#pragma unroll
      for (int a = 0; a < 3; a++) sum += at[a] * (Index)strides[2 + a];
      return (signed_index)sum;
    }
  };

  // This thread's place in the output.
  __device__ __forceinline__ place locate() const {
    signed_index position = (signed_index)team<1>::item();
    place here;
    here.channel = (Index)runs.split(position) * WIDTH;
#pragma unroll
    for (int a = 2; a >= 0; a--) here.at[a] = axes[a].output.split(position);
    here.image = position;
    return here;
  }

  // The place in the input that the first tap reads.
  __device__ __forceinline__ place corner_of(place here) const {
#pragma unroll
    for (int a = 0; a < 3; a++) here.at[a] = here.at[a] * (Index)axes[a].stride - (Index)axes[a].before;
    return here;
  }

  // Along axis `a`, where a tap falls; and whether that is on the input, or else at least on its padding.
  __device__ __forceinline__ Index reach(const place &corner, int a, Index tap) const {
    return corner.at[a] + tap * (Index)axes[a].dilation;
  }

  __device__ __forceinline__ bool is_inside(const place &corner, int a, Index tap) const {
    return reach(corner, a, tap) < (Index)axes[a].input;
  }

  __device__ __forceinline__ bool is_covered(const place &corner, int a, Index tap) const {
    return reach(corner, a, tap) + (Index)axes[a].before < (Index)axes[a].padded;
  }

  // The offset of a tap, given that of the corner by the same strides.
  __device__ __forceinline__ signed_index offset_of(Index origin, const Index (&tap)[3], const i64 *strides) const {
#pragma unroll
    for (int a = 0; a < 3; a++) origin += tap[a] * ((Index)axes[a].dilation * (Index)strides[2 + a]);
    return (signed_index)origin;
  }
};
