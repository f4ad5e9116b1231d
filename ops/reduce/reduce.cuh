// Folding each row to one result: its sum, product or extreme, or where its extreme lies.
#pragma once

#include "ops/reduce/rows.cuh"

// The host passes a float as the bits of a double.
template <class T>
__device__ __forceinline__ T from_word(i64 word) {
  return is_real<T> ? (T)__longlong_as_double(word) : (T)word;
}

template <class Combine>
struct reduction {
  typedef typename Combine::T T, State;
  i64 start;
  i64 divisor;  // The count for a mean, and otherwise 1.

  __device__ __forceinline__ State identity() const { return from_word<T>(start); }
  __device__ __forceinline__ State of(T value, i64) const { return value; }
  __device__ __forceinline__ State operator()(State a, State b) const { return Combine()(a, b); }
  __device__ __forceinline__ T result(State state) const {
    return divisor != 1 && (is_real<T> || divisor) ? state / (T)divisor : state;
  }
};

// A NaN beats every number. Of equals the first wins, or the last with TAKES_LAST.
template <class Value, class Position, bool IS_LARGEST, bool TAKES_LAST>
struct extreme_position {
  typedef Value T;
  struct alignas(sizeof(T) > 4 || sizeof(Position) > 4 ? 16 : 8) State {
    T value;
    Position position;
  };
  i64 start;
  i64 nowhere;  // A position that loses every tie.

  static __device__ __forceinline__ bool beats(T a, T b) { return b == b && !(IS_LARGEST ? a <= b : a >= b); }

  __device__ __forceinline__ State identity() const { return {from_word<T>(start), (Position)nowhere}; }
  __device__ __forceinline__ State of(T value, i64 position) const { return {value, (Position)position}; }
  __device__ __forceinline__ State operator()(State a, State b) const {
    bool wins_tie = TAKES_LAST ? b.position > a.position : b.position < a.position;
    bool wins = beats(b.value, a.value) | (wins_tie & !beats(a.value, b.value));
    return {wins ? b.value : a.value, wins ? b.position : a.position};
  }
  __device__ __forceinline__ i64 result(State state) const { return state.position; }
};

template <class Rows, class Input, class Output, class Fold>
struct reduce {
  typedef typename Fold::State State;
  typedef typename Rows::place place;
  Rows rows;
  const Input *input;
  Output *output;
  overflow_alarm alarm;
  Fold fold;

  static constexpr int HELD_BYTES = sizeof(State) * Rows::HELD;
  struct alignas(HELD_BYTES < 16 ? HELD_BYTES : 16) states {
    State of[Rows::HELD];
  };

  __device__ __forceinline__ place fetch() const { return rows.find(); }

  __device__ __forceinline__ void fold_stretch(const place &here, states &held) const {
    int done = 0;
#pragma unroll 1
    do {
      auto mine = Rows::interleaved(done);
      auto x = rows.template load<0>(input, here, mine);
#pragma unroll
      for (int i = 0; i < Rows::ITEMS; i++) {
        i64 position = here.begin + mine[i / Rows::WIDTH];
        if (Rows::HELD == 1) position = position * Rows::WIDTH + i % Rows::WIDTH;
        State next = fold.of(convert<typename Fold::T>(alarm(x.stored(i))), position);
        if (Rows::holds(here, mine, i)) held.of[i % Rows::HELD] = fold(held.of[i % Rows::HELD], next);
      }
    } while ((done += Rows::STEP) < here.length);
  }

  __device__ __forceinline__ void run(place here) const {
    auto merge = [this](states a, states b) {
#pragma unroll
      for (int i = 0; i < Rows::HELD; i++) a.of[i] = fold(a.of[i], b.of[i]);
      return a;
    };
    states held;
#pragma unroll
    for (State &state : held.of) state = fold.identity();
    if constexpr (Rows::STAGE == MERGED_RESULTS) {
      held = rows.collect(here, rows.parts, held, merge);
    } else {
      fold_stretch(here, held);
    }
    held = Rows::fold(held, merge);
    if constexpr (Rows::STAGE == PARTIAL_RESULTS) {
      rows.leave(here, held);
    } else if (here.is_inside && Rows::member() == 0) {
#pragma unroll
      for (int i = 0; i < Rows::HELD; i++)
        output[here.start.of[1] + i * rows.pitch] = convert<Output>(fold.result(held.of[i]));
    }
  }
};
