// Running sums and products. A team goes along its stretch a batch at a time, from the total of the earlier stretches.
#pragma once

#include "ops/reduce/rows.cuh"

template <class Rows, class Element, class Combine>
struct scan {
  typedef typename Combine::T T;
  typedef typename Rows::place place;
  Rows rows;
  const Element *input;
  Element *output;
  i64 identity, is_exclusive;

  __device__ __forceinline__ place fetch() const { return rows.find(); }

  __device__ __forceinline__ void run(place here) const {
    const T none = (T)identity;
    auto x = rows.template load<0>(input, here, Rows::consecutive(0));
    T total = none;
    if constexpr (Rows::STAGE == MERGED_RESULTS)
      total = Rows::fold(rows.collect(here, blockIdx.y, none, Combine()), Combine());
#pragma unroll 1
    for (int done = 0; done < here.length; done += Rows::STEP) {
      auto mine = Rows::consecutive(done);
      if (done) x = rows.template load<0>(input, here, mine);
      T own = none;
#pragma unroll
      for (int i = 0; i < Rows::ITEMS; i++) own = Combine()(own, Rows::holds(here, mine, i) ? x[i] : none);
      if constexpr (Rows::STAGE == PARTIAL_RESULTS) {
        total = Combine()(total, own);
      } else {
        T running = Rows::prefix(total, own, none, Combine());
        rows.template store<1>(output, here, mine, [&](int i) {
          T before = running;
          running = Combine()(running, x[i]);
          return convert<Element>(is_exclusive ? before : running);
        });
      }
    }
    if constexpr (Rows::STAGE == PARTIAL_RESULTS) rows.leave(here, Rows::fold(total, Combine()));
  }
};
