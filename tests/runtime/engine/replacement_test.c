// Replacing weights while other threads launch. `make test-threads` runs this under ThreadSanitizer.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/support/every_device.h"

enum { SERVERS = 2, TURNS = 24 };

typedef struct traffic {
  weft_engine_t *engine;
  atomic_int answers;
  atomic_bool has_ended;
} traffic_t;

// The two weights are always equal, and are read in steps of their own.
static void *serve(void *opaque) {
  traffic_t *traffic = opaque;
  weft_session_t *session = NULL;
  EXPECT_OK(weft_session_create(traffic->engine, &session));
  for (double last = 0; !traffic->has_ended; traffic->answers++) {
    EXPECT_OK(weft_session_infer(session, &(weft_input_t){"x0", {F32(1), &(float){1}}}, 1));
    double first = test_output_element(session, 0, 0);
    EXPECT_NEAR(test_output_element(session, 1, 0), first, 0);
    EXPECT(first >= last);
    last = first;
    sched_yield();
  }
  weft_session_destroy(session);
  return NULL;
}

EVERY_DEVICE_TEST(replacement, each_request_sees_all_old_weights_or_all_new) {
  float number = 0;
  weft_weight_t weights[] = {{"a", {F32(1), &number}}, {"b", {F32(1), &number}}};
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1));
  for (size_t i = 0; i < WEFT_COUNT(weights); i++)
    test_output(graph, weft_mul(graph, x, weft_graph_weight(graph, weights[i].name, &weights[i].tensor)));
  traffic_t traffic = {0};
  ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = device, .unoptimized = 1), &traffic.engine));
  pthread_t threads[SERVERS];
  for (int i = 0; i < SERVERS; i++) ASSERT(!pthread_create(&threads[i], NULL, serve, &traffic));
  for (int turn = 1; turn <= TURNS; turn++) {
    for (int seen = traffic.answers; traffic.answers == seen;) sched_yield();
    number = (float)turn;
    EXPECT_OK(weft_engine_replace_weights(traffic.engine, weights, WEFT_COUNT(weights), NULL));
  }
  traffic.has_ended = true;
  for (int i = 0; i < SERVERS; i++) pthread_join(threads[i], NULL);

  // A launch in flight is waited for, and keeps the weights that it began with.
  weft_session_t *session = NULL;
  EXPECT_OK(weft_session_create(traffic.engine, &session));
  EXPECT_OK(weft_session_infer(session, &(weft_input_t){"x0", {F32(1), &(float){1}}}, 1));
  EXPECT_OK(weft_session_launch(session, NULL));
  number = -1;
  EXPECT_OK(weft_engine_replace_weights(traffic.engine, weights, WEFT_COUNT(weights), NULL));
  EXPECT_OK(weft_session_wait(session));
  EXPECT_NEAR(test_output_element(session, 1, 0), TURNS, 0);
  EXPECT_OK(weft_session_run(session));
  EXPECT_NEAR(test_output_element(session, 1, 0), -1, 0);
  weft_session_destroy(session);
  weft_engine_destroy(traffic.engine);
  weft_graph_destroy(graph);
}
