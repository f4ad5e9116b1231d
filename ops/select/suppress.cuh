// Greedy suppression: a block for each line. Its threads find the best box that is left together, and then share the
// worse ones between them. A box belongs to one thread throughout, so no thread reads what another has written.
#pragma once

#include "capture/device/kernel.cuh"

template <int THREADS>
struct suppress {
  const f32 *corners;
  const u8 *eligible;
  const f32 *overlap;
  const i64 *most;
  u8 *kept;
  i64 count;

  struct box {
    f32 low[2], high[2];
  };

  __device__ __forceinline__ box box_at(const f32 *line, i64 at) const {
    return {{line[at], line[count + at]}, {line[2 * count + at], line[3 * count + at]}};
  }

  // Rounded by itself, as on the host. A plain product could be fused into the sum that follows.
  static __device__ __forceinline__ f32 product(f32 a, f32 b) { return fmaf(a, b, 0.0F); }

  static __device__ __forceinline__ f32 area(const box &a) {
    return product(a.high[0] - a.low[0], a.high[1] - a.low[1]);
  }

  static __device__ __forceinline__ bool overlaps(const box &a, const box &b, f32 limit) {
    f32 height = fmin(a.high[0], b.high[0]) - fmax(a.low[0], b.low[0]);
    f32 width = fmin(a.high[1], b.high[1]) - fmax(a.low[1], b.low[1]);
    if (height <= 0 || width <= 0) return false;
    f32 shared = product(height, width);
    return shared / (area(a) + area(b) - shared) > limit;
  }

  __device__ void run() const {
    i64 start = team<THREADS>::item() * count;
    const f32 *line = corners + 4 * start;
    u8 *flags = kept + start;
    f32 limit = *overlap;
    // The thread's boxes before `next` are settled.
    i64 next = team<THREADS>::member();
    for (i64 at = next; at < count; at += THREADS) flags[at] = eligible[start + at];
    for (i64 left = *most; left > 0; left--) {
      while (next < count && !flags[next]) next += THREADS;
      i64 best = team<THREADS>::fold(next, [](i64 a, i64 b) { return a < b ? a : b; });
      if (best >= count) break;
      if (next == best) next += THREADS;
      box winner = box_at(line, best);
      for (i64 at = next; at < count; at += THREADS) {
        if (flags[at] && overlaps(winner, box_at(line, at), limit)) flags[at] = 0;
      }
    }
    for (; next < count; next += THREADS) flags[next] = 0;
  }
};
