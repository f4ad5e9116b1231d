// Pooling. A thread takes WIDTH channels of an output pixel, and loads its window a patch of ROWS by COLUMNS taps at a
// time. With IS_WHOLE, one patch is the window. Taps are met in row-major order, so a patch that is narrower than the
// window has one row.
#pragma once

#include "capture/device/word_run.cuh"
#include "ops/window/window.cuh"

// In the order of weft_pooling_t.
enum pooling { POOL_MAX, POOL_INDEX, POOL_AVERAGE, POOL_AVERAGE_WITH_PADDING };

template <class T, class Output, class Real, int KIND, class Index, int WIDTH, int ROWS, int COLUMNS, bool IS_WHOLE>
struct pool {
  static constexpr int TAPS = ROWS * COLUMNS;
  static constexpr bool AVERAGES = KIND == POOL_AVERAGE || KIND == POOL_AVERAGE_WITH_PADDING;
  typedef typename window<Index, WIDTH>::place place;

  const T *x;
  Output *output;
  window<Index, WIDTH> frame;
  i64 numbering[5];

  struct patch {
    Index first[3];
    u32 inside, counted;  // A bit for each tap.
  };

  struct fetched {
    place corner;
    Index origin;
    patch taps;
    pack<Output, WIDTH> *target;
  };

  struct results {
    Real values[WIDTH];
    i64 indices[WIDTH];
    Index count;
  };

  template <class Test>
  __device__ __forceinline__ u32 taps_that(const Index (&first)[3], Test test) const {
    auto passes = [&](int a, int i) {
      return (IS_WHOLE || first[a] + i < (Index)frame.axes[a].taps) & test(a, first[a] + i);
    };
    u32 row = 0, bits = 0;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) row |= passes(2, i) << i;
#pragma unroll
    for (int i = 0; i < ROWS; i++) bits |= passes(1, i) ? row << i * COLUMNS : 0;
    return passes(0, 0) ? bits : 0;
  }

  __device__ __forceinline__ void survey(const place &corner, patch &taps) const {
    taps.counted = taps.inside =
        taps_that(taps.first, [&](int a, Index tap) { return frame.is_inside(corner, a, tap); });
    if constexpr (KIND == POOL_AVERAGE_WITH_PADDING)
      taps.counted = taps_that(taps.first, [&](int a, Index tap) { return frame.is_covered(corner, a, tap); });
  }

  // False after the last patch.
  __device__ __forceinline__ bool advance(Index (&first)[3]) const {
    if ((first[2] += COLUMNS) < (Index)frame.axes[2].taps) return true;
    first[2] = 0;
    if ((first[1] += ROWS) < (Index)frame.axes[1].taps) return true;
    first[1] = 0;
    return ++first[0] < (Index)frame.axes[0].taps;
  }

  __device__ __forceinline__ fetched fetch() const {
    place here = frame.locate();
    fetched own = {frame.corner_of(here)};
    own.origin = own.corner.offset(frame.input_strides);
    survey(own.corner, own.taps);
    own.target = (pack<Output, WIDTH> *)(output + here.offset(frame.output_strides));
    conceal(own.taps.inside);
    conceal(own.taps.counted);
    settle(own.target, own.origin, own.taps.inside, KIND == POOL_AVERAGE_WITH_PADDING ? own.taps.counted : 0);
    return own;
  }

  __device__ __forceinline__ auto offset_of(Index origin, const patch &taps, int tap, const i64 *strides) const {
    return frame.offset_of(origin, {taps.first[0], taps.first[1] + tap / COLUMNS, taps.first[2] + tap % COLUMNS},
                           strides);
  }

  // What changes no result, for a float.
  static __device__ __forceinline__ T padding() {
    if constexpr (!AVERAGES && is_same<T, f16>)
      return {0xfc00};
    else if constexpr (!AVERAGES && is_same<T, bf16>)
      return {0xff80};
    else if constexpr (!AVERAGES && is_real<T>)
      return negative_infinity<T>();
    else
      return T{};
  }

  __device__ __forceinline__ void take_patch(const fetched &own, results &so_far) const {
    word_run<T, WIDTH> pixels[TAPS];
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++)
      pixels[tap].load(x + offset_of(own.origin, own.taps, tap, frame.input_strides), own.taps.inside >> tap & 1,
                       padding());
    so_far.count += __popc(own.taps.counted);
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
      bool is_inside = own.taps.inside >> tap & 1;
#pragma unroll
      for (int i = 0; i < WIDTH; i++) {
        Real value = convert<Real>(pixels[tap][i]), &result = so_far.values[i];
        if constexpr (AVERAGES) {
          result += value;
        } else if constexpr (KIND == POOL_MAX && is_same<wide<T>, f32>) {
          result = larger_or_nan(result, value);
        } else if constexpr (KIND == POOL_MAX) {
          result = is_inside & (value > result | value != value) ? value : result;
        } else if (is_inside & (value > result | value != value | so_far.indices[i] < 0)) {
          result = value;
          so_far.indices[i] = offset_of(own.corner.offset(numbering), own.taps, tap, numbering) + i * numbering[1];
        }
      }
    }
  }

  __device__ __forceinline__ void run(fetched own) const {
    if (team<1>::item() >= frame.size) return;
    results so_far = {};
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      so_far.values[i] = AVERAGES ? 0 : negative_infinity<Real>();
      so_far.indices[i] = -1;
    }
#pragma unroll 1
    for (;;) {
      take_patch(own, so_far);
      if (IS_WHOLE || !advance(own.taps.first)) break;
      survey(own.corner, own.taps);
    }
    pack<Output, WIDTH> stored;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (AVERAGES) so_far.values[i] /= max(so_far.count, (Index)1);
      stored.items[i] = KIND == POOL_INDEX ? convert<Output>(so_far.indices[i]) : convert<Output>(so_far.values[i]);
    }
    *own.target = stored;
  }
};
