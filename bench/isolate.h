// Measuring in a child process, which starts with a cold heap and has a peak memory of its own.
#pragma once

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// Has a child call `measure`, and copies the `bytes` of its result back. Exits if the child fails.
static inline void measure_in_child(void (*measure)(const void *task, void *out_result), const void *task, size_t bytes,
                                    void *out_result) {
  int ends[2];
  if (pipe(ends) != 0) exit(1);
  if (fork() == 0) {
    measure(task, out_result);
    _exit(write(ends[1], out_result, bytes) != (ssize_t)bytes);
  }
  close(ends[1]);
  if (read(ends[0], out_result, bytes) != (ssize_t)bytes) exit(1);
  close(ends[0]);
  wait(NULL);
}
