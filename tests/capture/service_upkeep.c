// The service's second model, which has state, native nodes and weights to replace, and the stages that use those.
#include "tests/capture/service.h"

#define ROWS F32(WEFT_DIM_UNKNOWN, SERVICE_WIDTH)

typedef struct weights {
  float before[SERVICE_WIDTH], matrix[SERVICE_WIDTH][SERVICE_WIDTH];
} weights_t;

// Every scale gives the same answers, unless the two weights have different ones.
static weights_t weights_at(float scale) {
  weights_t weights;
  for (int i = 0; i < SERVICE_WIDTH; i++) {
    weights.before[i] = scale;
    for (int j = 0; j < SERVICE_WIDTH; j++) weights.matrix[i][j] = cosf((float)(i * SERVICE_WIDTH + j)) / scale;
  }
  return weights;
}

static void do_nothing(void *user) {
  (void)user;
}

// The product is a library's call, so it is captured inside a conditional.
static weft_value_t add_regions(weft_graph_t *graph, weft_value_t x, weft_value_t condition, weights_t *weights) {
  weft_graph_t *branch = test_graph();
  weft_graph_t *child = test_graph();
  weft_graph_t *body = test_graph();
  weft_tensor_t matrix = {F32(SERVICE_WIDTH, SERVICE_WIDTH), weights->matrix};
  test_output(branch, weft_matmul(branch, test_input(branch, ROWS), weft_graph_weight(branch, "matrix", &matrix)));
  test_output(child, weft_tanh(child, test_input(child, ROWS)));
  test_output(body, weft_scalar(body, WEFT_BOOL, 0));
  test_output(body, weft_tanh(body, test_input(body, ROWS)));
  weft_if(graph, condition, branch, branch, (weft_value_t[]){x}, 1, &x, 1);
  weft_child(graph, child, (weft_value_t[]){x}, 1, &x, 1);
  weft_while(graph, condition, body, (weft_value_t[]){x}, 1, &x, 1);
  weft_graph_destroy(branch);
  weft_graph_destroy(child);
  weft_graph_destroy(body);
  return x;
}

static void add_nodes(weft_graph_t *graph, bool has_kernel) {
  weights_t weights = weights_at(1);
  weft_type_t type = F32(weft_graph_symbol(graph, "rows"), SERVICE_WIDTH);
  weft_value_t count = weft_graph_state(graph, "count", &(weft_tensor_t){{.dtype = WEFT_F32}, NULL});
  weft_update_state(graph, count, weft_add(graph, count, test_number(graph, 1)));
  weft_value_t before = weft_graph_weight(graph, "before", &(weft_tensor_t){F32(SERVICE_WIDTH), weights.before});
  weft_value_t x = weft_mul(graph, test_input(graph, type), before);
  if (has_kernel) x = native_scale(graph, x, test_number(graph, 1));

  weft_buffer_t staged = weft_graph_buffer(graph, "staged", type);
  weft_node_t copy = weft_memcpy(graph, staged, x);
  weft_memset_range(graph, staged, 0, sizeof(float), 0);
  weft_graph_add_edge(graph, weft_barrier(graph, &copy, 1), weft_event_record(graph, "copied", NULL));
  weft_node_t wait = weft_event_wait(graph, "copied", NULL);
  weft_graph_add_edge(graph, wait, weft_host_call(graph, "nothing", do_nothing, NULL, NULL, 0));
  weft_value_t condition = weft_binary(graph, "greater_equal", count, test_number(graph, 0));
  test_output(graph, add_regions(graph, weft_buffer_read(graph, staged), condition, &weights));
}

void service_set_up_upkeep(void) {
  weft_graph_t *graph = test_graph();
  add_nodes(graph, false);
  service_note_answer(graph);
  weft_graph_destroy(graph);
}

weft_status_t service_build(service_t *service) {
  weft_graph_destroy(service->graph);
  WEFT_TRY(weft_graph_create(service->context, &service->graph));
  add_nodes(service->graph, service->options.device == WEFT_DEVICE_CUDA);
  return weft_graph_report(service->graph);
}

static weft_status_t expect_count(weft_session_t *session, float want) {
  weft_tensor_t count;
  WEFT_TRY(weft_session_state(session, "count", &count));
  EXPECT_NEAR(*(const float *)count.data, want, 0);
  return WEFT_OK;
}

weft_status_t service_use_state(service_t *service) {
  WEFT_TRY(weft_session_set_state(service->session, "count", &(weft_tensor_t){{.dtype = WEFT_F32}, &(float){7}}));
  WEFT_TRY(service_ask(service->session, 1));
  WEFT_TRY(expect_count(service->session, 8));
  WEFT_TRY(weft_session_reset_state(service->session, NULL));
  return expect_count(service->session, 0);
}

// A failure leaves the old weights whole.
weft_status_t service_replace_weights(service_t *service) {
  weights_t next = weights_at(4);
  weft_weight_t weights[] = {{"before", {F32(SERVICE_WIDTH), next.before}},
                             {"matrix", {F32(SERVICE_WIDTH, SERVICE_WIDTH), next.matrix}}};
  weft_status_t status = weft_engine_replace_weights(service->engine, weights, WEFT_COUNT(weights), NULL);
  if (status != WEFT_OK && !service->calls.is_sticky) EXPECT_OK(service_ask(service->session, 1));
  return status;
}
