// The end of a product or a convolution. Matches weft_epilogue_add_arguments(), which writes the type `activation`.
//
// T is the type of the weights, the bias and the residual. A kernel stores `typename Activation::result`, which for a
// product may be f32 where T has 16 bits.
//
// Where `Activation::is_gated`, the sums of columns 2j and 2j + 1 make column j of the output, and there is no
// residual:
//
//   output[j] = finish.gate(sums[2 * j], finish.load(2 * j, 0), sums[2 * j + 1], finish.load(2 * j + 1, 0));
#pragma once

#include "capture/device/kernel.cuh"

template <class T, class Activation>
struct epilogue {
  typedef typename Activation::result result;

  const T *bias, *residual;  // Either may be null.
  i64 bias_stride;
  overflow_alarm alarm;

  struct terms {
    T bias, residual;
  };

  __device__ __forceinline__ T load_bias(i64 channel) const { return bias ? bias[channel * bias_stride] : T{}; }
  __device__ __forceinline__ T load_residual(i64 offset) const { return residual ? residual[offset] : T{}; }

  // A kernel may load these ahead of its sum, to hide their latency.
  __device__ __forceinline__ terms load(i64 channel, i64 residual_offset) const {
    return {load_bias(channel), load_residual(residual_offset)};
  }

  __device__ __forceinline__ result operator()(wide<T> sum, terms loaded) const {
    static_assert(!Activation::is_gated, "a gate takes two sums");
    sum = alarm.from<T>(sum + widen(loaded.bias));
    if constexpr (Activation::precedes_residual) {
      return alarm(convert<result>(Activation()(sum) + widen(loaded.residual)));
    } else {
      return alarm(convert<result>(Activation()(sum + widen(loaded.residual))));
    }
  }

  __device__ __forceinline__ result operator()(wide<T> sum, i64 channel, i64 residual_offset) const {
    return (*this)(sum, load(channel, residual_offset));
  }

  __device__ __forceinline__ result gate(wide<T> gate_sum, terms gate_terms, wide<T> sum, terms loaded) const {
    gate_sum = alarm.from<T>(gate_sum + widen(gate_terms.bias));
    return alarm(convert<result>(Activation()(gate_sum) * alarm.from<T>(sum + widen(loaded.bias))));
  }
};

// Finishes what a library call has summed, WIDTH channels a thread. Matches weft_epilogue_kernel().
template <class T, class Activation, int RANK, int WIDTH>
struct finishing {
  typedef typename Activation::result result;

  const pack<result, 2> *pairs;  // A gate's sums. Others are in the output.
  result *output;
  epilogue<T, Activation> finish;
  loop<RANK, 3> space;  // Over the output, the residual or the pairs, and the channel.

  __device__ __forceinline__ auto fetch() const {
    auto at = space.locate(team<1>::item());
    settle(output, at.of[0], at.of[1], at.of[2]);
    return at;
  }

  __device__ __forceinline__ void run(const typename loop<RANK, 3>::offsets &at) const {
    if (team<1>::item() >= space.size) return;
    auto *place = (pack<result, WIDTH> *)(output + at.of[0]);
    pack<result, WIDTH> values;
    if constexpr (!Activation::is_gated) values = *place;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      i64 channel = at.of[2] + i;
      if constexpr (Activation::is_gated) {
        pack<result, 2> pair = pairs[at.of[1] + i];
        values.items[i] = finish.gate(widen(pair.items[0]), finish.load(2 * channel, 0), widen(pair.items[1]),
                                      finish.load(2 * channel + 1, 0));
      } else {
        values.items[i] = finish(widen(values.items[i]), channel, at.of[1] + i);
      }
    }
    *place = values;
  }
};
