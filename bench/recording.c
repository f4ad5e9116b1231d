// Records runs of large distinct tensors at two sizes, and compares the rate with OpenSSL's own for SHA-256.
// Usage: weft_recording FILE, where FILE may be overwritten. Each time is the least CPU time of three processes.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "isolate.h"
#include "weft/weft.h"

enum { ELEMENTS = 1 << 22, FEW_NODES = 15, MANY_NODES = 63, RUNS = 3 };
static const double LEAST_SHARE = 0.5, MOST_GROWTH = 1.05;

typedef struct result {
  double seconds, file_megabytes, peak_megabytes;
} result_t;

static void check(weft_status_t status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_last_error());
  _exit(1);
}

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Each node drops the first element, which takes little work and changes every block.
static weft_session_t *open_session(int nodes) {
  static int32_t numbers[ELEMENTS];
  for (int32_t i = 0; i < ELEMENTS; i++) numbers[i] = i;
  const weft_tensor_t input = {WEFT_TYPE(WEFT_I32, ELEMENTS), numbers};
  weft_graph_t *graph;
  check(weft_graph_create(NULL, &graph));
  weft_value_t value = weft_graph_input(graph, "x", input.type);
  for (int i = 0; i < nodes; i++) value = weft_slice(graph, value, 0, 1, ELEMENTS);
  weft_graph_output(graph, "y", value);
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CPU;
  options.cache_directory = "off";
  weft_engine_t *engine;
  weft_session_t *session;
  check(weft_engine_create(graph, &options, &engine));
  check(weft_session_create(engine, &session));
  check(weft_session_set_input(session, "x", &input));
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  return session;
}

static result_t record(int nodes, const char *path) {
  weft_session_t *session = open_session(nodes);
  double start = cpu_seconds();
  check(weft_session_record(session, path, NULL, NULL));
  double seconds = cpu_seconds() - start;
  weft_session_destroy(session);
  struct stat file;
  struct rusage usage;
  if (stat(path, &file) != 0 || unlink(path) != 0 || getrusage(RUSAGE_SELF, &usage) != 0) _exit(1);
  return (result_t){seconds, (double)file.st_size / 1e6, (double)usage.ru_maxrss * 1024 / 1e6};
}

typedef struct task {
  int nodes;
  const char *path;
} task_t;

static void run_task(const void *opaque, void *out_result) {
  const task_t *task = opaque;
  *(result_t *)out_result = record(task->nodes, task->path);
}

static result_t best_of_runs(int nodes, const char *path) {
  result_t best = {.seconds = INFINITY};
  for (int run = 0; run < RUNS; run++) {
    result_t result;
    measure_in_child(run_task, &(task_t){nodes, path}, sizeof result, &result);
    if (result.seconds < best.seconds) best = result;
  }
  return best;
}

// In MB for each second of CPU time; 0 if the command fails. Its result is the line "+F:number:name:bytes a second".
static double openssl_rate(void) {
  // NOLINTNEXTLINE(cert-env33-c): a fixed command.
  FILE *output = popen("openssl speed -evp sha256 -bytes 1048576 -seconds 2 -mr 2>&1 | grep '^+F' | cut -d: -f4", "r");
  if (!output) return 0;
  char line[64];
  double rate = fgets(line, sizeof line, output) ? strtod(line, NULL) / 1e6 : 0;
  pclose(output);
  return rate;
}

static bool report(result_t result, double reference) {
  double rate = result.file_megabytes / result.seconds;
  printf("%5.0f MB file  %5.0f MB/s  %.2f of OpenSSL's  peak %.1f MB\n", result.file_megabytes, rate, rate / reference,
         result.peak_megabytes);
  return rate >= LEAST_SHARE * reference;
}

int main(int argc, char **argv) {
  double reference = argc == 2 ? openssl_rate() : 0;
  if (reference <= 0) {
    fprintf(stderr, "usage: weft_recording FILE, with openssl on the PATH\n");
    return 2;
  }
  printf("openssl speed  %5.0f MB/s\n", reference);
  result_t small = best_of_runs(FEW_NODES, argv[1]);
  result_t large = best_of_runs(MANY_NODES, argv[1]);
  bool passed = report(small, reference);
  passed &= report(large, reference);
  passed &= large.peak_megabytes <= MOST_GROWTH * small.peak_megabytes;
  printf("%s\n", passed ? "The targets are met." : "A target is missed.");
  return !passed;
}
