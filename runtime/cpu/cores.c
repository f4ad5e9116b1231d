// Counting the cores that the process may use.
#define _GNU_SOURCE  // For sched_getaffinity().
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/cpu/threads.h"

// A container's limit, as "QUOTA PERIOD" or "max PERIOD". Spinning on more cores than it pays for gets a process
// paused.
static long quota_cores(void) {
  char line[64] = "";
  FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
  if (!file) return WEFT_MAX_THREADS;
  char *rest = fgets(line, sizeof line, file);
  fclose(file);
  long quota = strtol(line, &rest, 10);
  long period = strtol(rest, NULL, 10);
  return quota > 0 && period > 0 ? (quota + period - 1) / period : WEFT_MAX_THREADS;
}

uint32_t weft_core_count(void) {
  cpu_set_t set;
  long allowed = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : WEFT_MAX_THREADS;
  long quota = quota_cores();
  return (uint32_t)WEFT_MIN(WEFT_MIN(allowed, quota), WEFT_MAX_THREADS);
}
