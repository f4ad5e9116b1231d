// What profilers need: replays recorded through CUPTI, and the peaks of the device.
#pragma once

#include "capture/launch/executable.h"

// Replays the executable's plan on its stream, and fills the recording. The GPU must be current.
weft_status_t weft_executable_record(const weft_gpu_executable_t *executable, weft_recording_t *recording);

weft_status_t weft_gpu_peaks(const weft_gpu_t *gpu, weft_peaks_t *out_peaks);
