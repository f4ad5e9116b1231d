// Whole requests, and what one costs when its data decides a shape.
#include "tests/support/every_device.h"

#define NUMBER(name, number) ((weft_input_t){name, {F32(1), &(float){number}}})
#define INFER(session, ...) \
  weft_session_infer(session, (weft_input_t[]){__VA_ARGS__}, WEFT_COUNT(((weft_input_t[]){__VA_ARGS__})))

EVERY_DEVICE_TEST(request, is_never_answered_from_an_earlier_ones_data) {
  weft_graph_t *graph = test_graph();
  weft_value_t x0 = test_input(graph, F32(1));
  weft_value_t x1 = test_input(graph, F32(1));
  test_output(graph, weft_sub(graph, weft_sub(graph, x0, x1), test_input(graph, F32(1))));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  EXPECT_OK(INFER(session, NUMBER("x2", 1), NUMBER("x0", 7), NUMBER("x1", 2)));
  EXPECT_NEAR(test_output_element(session, 0, 0), 4, 0);

  EXPECT_FAILS(INFER(session, NUMBER("x1", 3)), WEFT_ERROR_ARGUMENT, "\"x0\"");
  EXPECT_CONTAINS(weft_last_error(), "\"x2\"");
  EXPECT(weft_session_output(session, 0, &(weft_tensor_t){0}) != WEFT_OK);
  EXPECT_FAILS(INFER(session, NUMBER("x0", 1), NUMBER("x1", 1), NUMBER("x1", 1)), WEFT_ERROR_ARGUMENT, "\"x1\"");
  EXPECT(INFER(session, NUMBER("x0", 1), NUMBER("x1", 1), NUMBER("x2", 1), NUMBER("x3", 1)) != WEFT_OK);
  EXPECT_CONTAINS(weft_last_error(), "\"x3\"");
  EXPECT(INFER(session, NUMBER("x0", 1), NUMBER("x1", 1), {"x2", {F32(2), (float[2]){0}}}) != WEFT_OK);
  EXPECT_CONTAINS(weft_last_error(), "f32[2]");
  EXPECT_FAILS(weft_session_infer(session, NULL, 0), WEFT_ERROR_ARGUMENT, "\"x0\"");

  EXPECT_OK(INFER(session, NUMBER("x0", 9), NUMBER("x1", 3), NUMBER("x2", 1)));
  EXPECT_NEAR(test_output_element(session, 0, 0), 5, 0);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

// The tanh of as many elements of x0 as are above zero, taken from its start.
static weft_graph_t *trimming(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t is_kept = weft_binary(graph, "greater", x, test_number(graph, 0));
  weft_value_t length = weft_sum(graph, weft_cast(graph, is_kept, WEFT_I64), 0, true);
  test_output(graph, weft_tanh(graph, TEST_NODE(graph, "slice", NULL, x, weft_integers(graph, INTEGERS(0)), length)));
  return graph;
}

static void expect_trimmed(weft_session_t *session, float *x, int64_t length) {
  weft_tensor_t y;
  ASSERT_OK(INFER(session, {"x0", {F32(4), x}}));
  ASSERT_OK(weft_session_output(session, 0, &y));
  ASSERT(y.type.dims[0] == length);
  for (int64_t i = 0; i < length; i++) EXPECT_NEAR(weft_tensor_get(&y, i), tanhf(x[i]), TEST_F32_ERROR);
}

EVERY_DEVICE_TEST(request, whose_data_decides_a_length_shares_the_plan_of_that_length) {
  weft_graph_t *graph = trimming();
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  expect_trimmed(session, (float[]){1, 2, 0, 0}, 2);
  EXPECT(weft_plan_info(weft_session_plan(session))->step_count == 1);
  expect_trimmed(session, (float[]){0.5F, 0.25F, -1, -2}, 2);
  expect_trimmed(session, (float[]){3, 2, 1, 0}, 3);
  expect_trimmed(session, (float[]){0.1F, 0.2F, 0, -7}, 2);
  EXPECT_EQ(weft_session_counters(session)->builds, 3);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

typedef struct room {
  float elements[4];
  int64_t count;  // That the request asked room for.
} room_t;

static weft_status_t place(void *opaque, size_t index, const weft_type_t *type, void **out_data) {
  room_t *room = opaque;
  room->count = weft_type_count(type);
  *out_data = room->elements;
  return index == 0 && room->count < 4 ? WEFT_OK : weft_report_failure(WEFT_ERROR_MEMORY, "there is no room");
}

static weft_status_t submit(weft_session_t *session, void *x, room_t *room, bool only_prepares) {
  weft_input_t input = {"x0", {F32(4), x}};
  weft_request_t request = {sizeof request, &input, x != NULL, NULL, room ? place : NULL, room, only_prepares};
  WEFT_TRY(weft_session_submit(session, &request));
  return weft_session_wait(session);
}

EVERY_DEVICE_TEST(request, that_is_submitted_places_each_output_once_its_size_is_known) {
  weft_graph_t *graph = trimming();
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  room_t room = {0};
  EXPECT_OK(submit(session, (float[]){1, 2, 0, 0}, &room, true));
  EXPECT(room.count == 2 && room.elements[0] == 0);
  EXPECT_OK(submit(session, (float[]){3, 2, 1, 0}, &room, false));
  EXPECT(room.count == 3 && room.elements[3] == 0);
  EXPECT_NEAR(room.elements[2], tanhf(1), TEST_F32_ERROR);
  EXPECT_FAILS(submit(session, (float[]){1, 1, 1, 1}, &room, false), WEFT_ERROR_MEMORY, "no room");
  EXPECT_FAILS(submit(session, NULL, &room, false), WEFT_ERROR_ARGUMENT, "lacks \"x0\"");
  EXPECT(weft_session_output(session, 0, &(weft_tensor_t){0}) != WEFT_OK);
  EXPECT_OK(submit(session, (float[]){0.5F, 0, 0, 0}, NULL, false));
  EXPECT_NEAR(test_output_element(session, 0, 0), tanhf(0.5F), TEST_F32_ERROR);
  EXPECT_NEAR(room.elements[0], tanhf(3), TEST_F32_ERROR);
  EXPECT_FAILS(weft_session_submit(session, NULL), WEFT_ERROR_ARGUMENT, "the request is NULL");
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

EVERY_DEVICE_TEST(request, may_lie_in_memory_that_the_engine_gives) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_relu(graph, test_input(graph, F32(2))));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  weft_engine_t *engine = weft_session_engine(session);
  void *memory;
  float x[] = {-1, 2};
  EXPECT_FAILS(weft_engine_allocate(engine, SIZE_MAX, &memory), WEFT_ERROR_MEMORY, "out of memory");
  ASSERT_OK(weft_engine_allocate(engine, sizeof x, &memory));
  EXPECT_OK(weft_session_copy(session, memory, x, sizeof x));
  EXPECT_OK(weft_session_bind_input(session, "x0", &(weft_tensor_t){F32(2), memory}));
  EXPECT_OK(weft_session_bind_output(session, 0, memory, sizeof x));
  EXPECT_OK(weft_session_prepare(session));
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_OK(weft_session_copy(session, x, memory, sizeof x));
  EXPECT(x[0] == 0 && x[1] == 2);
  EXPECT_FAILS(weft_session_copy(session, NULL, x, 1), WEFT_ERROR_ARGUMENT, "NULL");
  weft_engine_release(engine, memory);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

EVERY_DEVICE_TEST(request, reads_back_an_input_on_the_device_that_decides_a_shape) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4));
  weft_value_t end = test_input(graph, WEFT_TYPE(WEFT_I64, 1));
  test_output(graph, weft_relu(graph, TEST_NODE(graph, "slice", NULL, x, weft_integers(graph, INTEGERS(0)), end)));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  void *memory;
  ASSERT_OK(weft_engine_allocate(weft_session_engine(session), sizeof(int64_t), &memory));
  weft_input_t inputs[] = {{"x0", {F32(4), (float[]){1, 2, 3, 4}}}, {"x1", {WEFT_TYPE(WEFT_I64, 1), memory}}};
  for (int64_t length = 1; length < 4; length++) {
    room_t room = {0};
    weft_request_t request = {sizeof request, inputs, WEFT_COUNT(inputs), .place_output = place, .user = &room};
    EXPECT_OK(weft_session_copy(session, memory, &length, sizeof length));
    EXPECT_OK(weft_session_submit(session, &request));
    EXPECT_OK(weft_session_wait(session));
    EXPECT(room.count == length && room.elements[length - 1] == (float)length);
  }
  weft_engine_release(weft_session_engine(session), memory);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
