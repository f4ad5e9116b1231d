// What a back end records of a plan's replays.
#pragma once

#include "runtime/base/memory.h"

// Something that ran on behalf of a step. Times are nanoseconds on the device's own clock.
typedef struct weft_interval {
  uint32_t replay, step;
  uint64_t start, end;
  const char *name;  // NULL on the CPU.
} weft_interval_t;

// The most that a device can do in a nanosecond. All 0 where that is not known.
typedef struct weft_peaks {
  double bytes, half_operations, float_operations;
} weft_peaks_t;

// Starts with the context of its pool, and the number of replays.
typedef struct weft_timeline {
  weft_pool_t pool;
  uint32_t replay_count;
  WEFT_LIST(weft_interval_t) intervals;  // In the order of their replays.
  weft_peaks_t peaks;
  bool is_serial;  // The steps ran back to back, whatever their lanes.
} weft_timeline_t;
