// What profilers need: replays recorded through CUPTI, and the peaks of the device.
#pragma once

#include "capture/launch/executable.h"

// Replays the executable's plan on its stream, and fills the timeline. The GPU must be current.
weft_status_t weft_executable_profile(const weft_gpu_executable_t *executable, weft_timeline_t *timeline);

weft_status_t weft_gpu_peaks(const weft_gpu_t *gpu, weft_peaks_t *out_peaks);
