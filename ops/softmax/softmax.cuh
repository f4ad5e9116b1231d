// Softmax: a team for each row.
#pragma once

#include "capture/device/kernel.cuh"

template <class T, class Result, int ROWS, int ROW, int TEAM>
struct softmax {
  const T *input;
  Result *output;
  loop<ROWS, 2> rows;
  loop<ROW, 2> row;
  overflow_alarm alarm;

  __device__ void run() const {
    if (team<TEAM>::item() >= rows.size) return;
    auto start = rows.locate(team<TEAM>::item());
    const T *x = input + start.of[0];
    const int first = team<TEAM>::member();
    wide<T> largest = negative_infinity<wide<T>>();
    for (i64 i = first; i < row.size; i += TEAM) largest = fmax(largest, widen(x[row.locate(i).of[0]]));
    largest = team<TEAM>::largest(largest);
    wide<T> sum = 0;
    for (i64 i = first; i < row.size; i += TEAM) sum += exp(widen(x[row.locate(i).of[0]]) - largest);
    sum = alarm.from<T>(team<TEAM>::sum(sum));
    for (i64 i = first; i < row.size; i += TEAM) {
      auto at = row.locate(i);
      output[start.of[1] + at.of[1]] = convert<Result>(exp(widen(x[at.of[0]]) - largest) / sum);
    }
  }
};
