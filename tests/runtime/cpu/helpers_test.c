// The threads that help with launches on the CPU. `make test-threads` runs these under ThreadSanitizer.
#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/cpu/threads.h"
#include "tests/support/running.h"

#define ON_THREADS(count) TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = (count))

enum { SESSIONS = 4 };

// Each step is large enough to be shared out.
static weft_graph_t *model(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_relu(graph, test_conv(graph, test_input(graph, F32(1, 16, 24, 24)), 32, 3));
  x = test_linear(graph, weft_reshape(graph, x, INTEGERS(96, -1)), 200);
  test_output(graph, weft_softmax(graph, x, -1));
  return graph;
}

static size_t thread_count(void) {
  size_t count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (const struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static double processor_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

TEST(cpu_threads, change_no_bit_of_a_result) {
  weft_graph_t *graph = model();
  weft_session_t *alone = test_run(graph, ON_THREADS(1), 0);
  for (uint64_t threads = 2; threads <= 7; threads++) {
    weft_session_t *shared = test_run(graph, ON_THREADS(threads), 0);
    EXPECT_EQ(weft_engine_device(weft_session_engine(shared))->threads, threads);
    EXPECT(test_outputs_agree(shared, alone, 0));
    weft_session_destroy(shared);
  }
  weft_session_destroy(alone);
  weft_graph_destroy(graph);
}

TEST(cpu_threads, of_many_engines_are_no_more_than_the_cores) {
  weft_graph_t *graph = model();
  weft_session_destroy(test_run(graph, ON_THREADS(2), 0));  // A sanitizer starts a thread of its own with the first.
  size_t before = thread_count();
  weft_session_t *sessions[SESSIONS];
  for (size_t i = 0; i < SESSIONS; i++) sessions[i] = test_run(graph, ON_THREADS(0), 0);
  EXPECT_EQ(weft_engine_device(weft_session_engine(sessions[0]))->threads, weft_core_count());
  EXPECT(thread_count() <= before + weft_core_count() - 1);
  for (size_t i = 0; i < SESSIONS; i++) weft_session_destroy(sessions[i]);
  weft_graph_destroy(graph);
}

// Three helpers that kept spinning would take at least the whole pause.
TEST(cpu_threads, sleep_while_the_engine_is_idle) {
  weft_graph_t *graph = model();
  weft_session_t *session = test_run(graph, ON_THREADS(4), 0);
  nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
  double before = processor_seconds();
  nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
  EXPECT(processor_seconds() - before < 0.03);
  EXPECT_OK(weft_session_run(session));
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

static void *run_often(void *session) {
  for (int i = 0; i < 30; i++) EXPECT_OK(weft_session_run(session));
  return NULL;
}

TEST(cpu_threads, serve_several_sessions_at_once) {
  weft_graph_t *graph = model();
  weft_session_t *alone = test_run(graph, ON_THREADS(1), 0);
  weft_session_t *sessions[SESSIONS];
  pthread_t threads[SESSIONS];
  for (size_t i = 0; i < SESSIONS; i++) sessions[i] = test_run(graph, ON_THREADS(2UL * SESSIONS), 0);
  for (size_t i = 0; i < SESSIONS; i++) pthread_create(&threads[i], NULL, run_often, sessions[i]);
  for (size_t i = 0; i < SESSIONS; i++) {
    pthread_join(threads[i], NULL);
    EXPECT(test_outputs_agree(sessions[i], alone, 0));
    weft_session_destroy(sessions[i]);
  }
  weft_session_destroy(alone);
  weft_graph_destroy(graph);
}

TEST(cpu_threads, are_not_waited_for_in_a_forked_process) {
  weft_graph_t *graph = model();
  weft_session_t *alone = test_run(graph, ON_THREADS(1), 0);
  weft_session_t *session = test_run(graph, ON_THREADS(3), 0);
  pid_t child = fork();
  if (!child) _exit(weft_session_run(session) != WEFT_OK || !test_outputs_agree(session, alone, 0));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  weft_session_destroy(session);
  weft_session_destroy(alone);
  weft_graph_destroy(graph);
}

TEST(cpu_threads, bad_settings_are_refused_by_name) {
  weft_graph_t *graph = model();
  weft_engine_t *engine;
  EXPECT_FAILS(weft_engine_create(graph, ON_THREADS(WEFT_MAX_THREADS + 1), &engine), WEFT_ERROR_ARGUMENT,
               "257 threads");
  setenv("WEFT_CPU_INSTRUCTIONS", "sse9", true);
  EXPECT_FAILS(weft_engine_create(graph, ON_THREADS(1), &engine), WEFT_ERROR_ARGUMENT,
               "WEFT_CPU_INSTRUCTIONS is \"sse9\"");
  unsetenv("WEFT_CPU_INSTRUCTIONS");
  weft_graph_destroy(graph);
}
