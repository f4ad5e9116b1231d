// The threads that help with launches. The process has one set of them, so that its sessions share the cores.
#pragma once

#include "runtime/cpu/job.h"

// The cores that the process may use, by its affinity and its control group's quota.
uint32_t weft_core_count(void);

// Makes sure that a job can have `count` threads, its caller included. They end with the last user.
weft_status_t weft_threads_retain(uint32_t count);
void weft_threads_release(void);

// Around a launch. Each thread that is in one takes a core away from the helpers.
void weft_threads_enter(void);
void weft_threads_leave(void);

// Runs each task of a job and of those after it, with whichever helpers are free. False if a task failed.
bool weft_jobs_run(const weft_job_t *job, void *const *operands, void *workspace);
