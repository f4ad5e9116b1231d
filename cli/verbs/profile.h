// The forms of a profile that other programs read.
#pragma once

#include "common/job.h"

bool print_profile_as_json(const job_t *job, const weft_profile_t *profile);

// The median replay in the Trace Event format, which Perfetto opens.
bool write_trace(const job_t *job, const weft_profile_t *profile, const char *path);

// What ran a step: its library, or "cpu".
const char *profiled_library(const job_t *job, const weft_step_info_t *step);
