// The tuner's work is counted from its log.
#include "tests/capture/starts.h"

static void count_work(void *user, weft_log_level_t level, const char *message) {
  work_t *work = user;
  work->compilations += level == WEFT_LOG_PROGRESS && strstr(message, "compiling ");
  work->steps_timed += strstr(message, " takes ") != NULL;
  work->plans_timed += strstr(message, " lasts ") != NULL;
  work->rejections += strstr(message, " is rejected: element ") != NULL;
}

weft_context_t *counting_context(work_t *work) {
  weft_context_options_t logging = {.struct_size = sizeof logging, .user = work, .log = count_work};
  weft_context_t *context = NULL;
  EXPECT_OK(weft_context_create(&logging, &context));
  return context;
}

void start_save(weft_graph_t *graph) {
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_destroy(graph);
}

void start_save_classifier(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "batch"), 32));
  weft_value_t logits = test_linear(graph, weft_relu(graph, test_linear(graph, x, 16)), 8);
  test_output(graph, weft_tanh(graph, weft_softmax(graph, logits, -1)));
  start_save(graph);
}

void start_open(start_t *start, weft_engine_options_t options, bool allows_device_code) {
  *start = (start_t){.is_exact = !options.precision, .context = counting_context(&start->work)};
  weft_load_options_t loading = {
      .struct_size = sizeof loading, .context = start->context, .allow_device_code = allows_device_code};
  ASSERT_OK(weft_graph_load(test_path("m.weft").text, &loading, &start->graph));
  ASSERT_OK(weft_engine_create(start->graph, &options, &start->engine));
  EXPECT_OK(weft_session_create(start->engine, &start->session));
}

work_t start_run(start_t *start, int64_t size) {
  if (start->session && EXPECT_OK(test_feed(start->session, start->graph, size)) &&
      EXPECT_OK(weft_session_run(start->session))) {
    weft_session_t *oracle = test_run(start->graph, TEST_DEFAULTS, size);
    EXPECT(test_outputs_agree(start->session, oracle, start->is_exact ? TEST_F32_ERROR : TEST_F16_ERROR));
    weft_session_destroy(oracle);
  }
  work_t work = start->work;
  start->work = (work_t){0};
  if (!start->tolerates_rejections) EXPECT_EQ(work.rejections, 0);
  return work;
}

void start_close(start_t *start) {
  weft_session_destroy(start->session);
  weft_engine_destroy(start->engine);
  weft_graph_destroy(start->graph);
  weft_context_destroy(start->context);
}

work_t start_once(weft_engine_options_t options, int64_t size, bool saves) {
  start_t start;
  start_open(&start, options, false);
  work_t work = start_run(&start, size);
  if (saves) EXPECT_OK(weft_engine_save(start.engine, test_path("m.weft").text));
  start_close(&start);
  return work;
}
