// Times validate + plan + save + load on graphs of 10,000 and 100,000 nodes, and checks that the cost grows in step.
// Usage: weft_scale FILE, where FILE may be overwritten. Each figure is the least CPU time of three runs.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "isolate.h"
#include "weft/weft.h"

enum { SMALL = 10000, LARGE = 100000, RUNS = 3, STAGES = 4 };
static const double MOST_SECONDS = 2, MOST_MEGABYTES = 500, MOST_GROWTH = 15;

typedef enum shape { CHAIN, FAN, RANDOM, SHAPES } shape_t;

typedef struct result {
  double seconds[STAGES], total, megabytes;
  size_t steps;
} result_t;

// Every node is needed and none repeats another, so pruning and merging have nothing to remove.
static weft_graph_t *build(shape_t shape, size_t count, weft_value_t *values) {
  weft_graph_t *graph = NULL;
  weft_graph_create(NULL, &graph);
  values[0] = weft_graph_input(graph, "x", WEFT_TYPE(WEFT_F32, 64));
  unsigned seed = 1;
  for (size_t i = 1; i < count; i++) {
    size_t earlier = (size_t)rand_r(&seed) % i;  // NOLINT(cert-msc30-c,cert-msc50-cpp): any spread will do.
    if (shape == CHAIN) values[i] = i % 2 ? weft_tanh(graph, values[i - 1]) : weft_softmax(graph, values[i - 1], 0);
    if (shape == FAN) values[i] = weft_add(graph, values[0], weft_scalar(graph, WEFT_F32, (double)i));
    if (shape == RANDOM) values[i] = weft_add(graph, values[earlier], values[(size_t)rand_r(&seed) % i]);
  }
  weft_graph_output(graph, "y",
                    shape == CHAIN ? weft_relu(graph, values[count - 1]) : weft_concat(graph, values, count, 0));
  return graph;
}

static double lap(double *since) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  double before = *since;
  *since = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
  return *since - before;
}

static void check(weft_status_t status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_last_error());
  _exit(1);
}

// Nothing is freed, so the peak holds the graph, its plan and the loaded copy together.
static result_t measure(shape_t shape, size_t count, const char *path) {
  static weft_value_t values[LARGE];
  weft_graph_t *graph = build(shape, count, values);
  weft_graph_t *loaded;
  weft_plan_t *plan;
  result_t result = {0};
  double clock = 0;
  lap(&clock);
  check(weft_graph_validate(graph, NULL, NULL));
  result.seconds[0] = lap(&clock);
  check(weft_plan_create(graph, NULL, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 64), NULL}, &plan));
  result.seconds[1] = lap(&clock);
  check(weft_graph_save(graph, path));
  result.seconds[2] = lap(&clock);
  check(weft_graph_load(path, NULL, &loaded));
  result.seconds[3] = lap(&clock);
  for (int i = 0; i < STAGES; i++) result.total += result.seconds[i];
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  result.megabytes = (double)usage.ru_maxrss * 1024 / 1e6;
  result.steps = weft_plan_info(plan)->step_count;
  return result;
}

typedef struct task {
  shape_t shape;
  size_t count;
  const char *path;
} task_t;

static void run_task(const void *opaque, void *out_result) {
  const task_t *task = opaque;
  *(result_t *)out_result = measure(task->shape, task->count, task->path);
}

static result_t best_of_runs(shape_t shape, size_t count, const char *path) {
  result_t best = {.total = INFINITY};
  for (int run = 0; run < RUNS; run++) {
    result_t result;
    measure_in_child(run_task, &(task_t){shape, count, path}, sizeof result, &result);
    if (result.total < best.total) best = result;
  }
  return best;
}

int main(int argc, char **argv) {
  static const char *const names[] = {"chain", "fan", "random"};
  if (argc != 2) {
    fprintf(stderr, "usage: %s SCRATCH_FILE\n", argv[0]);
    return 2;
  }
  bool passes = true;
  printf("%d nodes    steps  validate      plan      save      load     total      peak  over %d\n", LARGE, SMALL);
  for (shape_t shape = CHAIN; shape < SHAPES; shape++) {
    result_t small = best_of_runs(shape, SMALL, argv[1]);
    result_t large = best_of_runs(shape, LARGE, argv[1]);
    printf("%-12s %8zu", names[shape], large.steps);
    for (int i = 0; i < STAGES; i++) printf("  %6.2f s", large.seconds[i]);
    printf("  %6.2f s  %5.0f MB  %4.1f times\n", large.total, large.megabytes, large.total / small.total);
    passes &=
        large.total < MOST_SECONDS && large.megabytes < MOST_MEGABYTES && large.total <= MOST_GROWTH * small.total;
  }
  remove(argv[1]);
  printf("%s: under %g s and %g MB, and at most %g times\n", passes ? "met" : "MISSED", MOST_SECONDS, MOST_MEGABYTES,
         MOST_GROWTH);
  return !passes;
}
