// What profilers need: replays recorded through CUPTI, the peaks of the device, and the source of kernels.
#pragma once

#include "capture/launch/executable.h"

// Replays the executable's plan on its stream, and fills the recording. The GPU must be current.
weft_status_t weft_executable_record(const weft_gpu_executable_t *executable, weft_recording_t *recording);

weft_status_t weft_gpu_peaks(const weft_gpu_t *gpu, weft_peaks_t *out_peaks);

// If $WEFT_SOURCE_DIR is set, writes the source there and gives `*name` that file's name, to compile it under.
weft_status_t weft_source_keep(const char *source, weft_pool_t *pool, const char **name);
