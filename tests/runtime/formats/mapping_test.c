// What has been loaded does not depend on its file afterwards.
#include <stdio.h>

#include "tests/support/onnx_model.h"
#include "tests/support/running.h"
#include "weft/weights.h"

enum { COUNT = 1 << 14, BYTES = COUNT * sizeof(float), HEADER_BYTES = 120 };

// Element i is i.
static float *ramp(void) {
  static float elements[COUNT];
  for (int i = 0; i < COUNT; i++) elements[i] = (float)i;
  return elements;
}

// y = x + w, with w in the model itself, or in the file "data".
static weft_graph_t *load_onnx(const float *elements) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "1");
  weft_onnx_tensor_t *w = onnx_initializer(model, "w", ONNX_F32, weft_pool_format(&model->pool, "%d", COUNT));
  if (elements) onnx_set_raw(w, elements, BYTES);
  if (!elements) onnx_set_external(model, w, "location", "data");
  onnx_node(model, "Add", "x w", "y");
  onnx_outputs(model, "y");
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_load(onnx_save(model, "m.onnx").text, NULL, &graph));
  return graph;
}

static test_path_t write_safetensors(void) {
  static char file[sizeof(uint64_t) + HEADER_BYTES + BYTES] = {HEADER_BYTES};
  char header[HEADER_BYTES];
  snprintf(header, sizeof header, "{\"w\":{\"dtype\":\"F32\",\"shape\":[%d],\"data_offsets\":[0,%d]}}", COUNT, BYTES);
  snprintf(file + sizeof(uint64_t), HEADER_BYTES + 1, "%-*s", HEADER_BYTES, header);
  memcpy(file + sizeof(uint64_t) + HEADER_BYTES, ramp(), BYTES);
  return test_write_file("w.safetensors", file, sizeof file);
}

static void expect_ramp(weft_session_t *session) {
  ASSERT_OK(weft_session_infer(session, &(weft_input_t){"x", {F32(1), (float[]){0.5F}}}, 1));
  weft_tensor_t y;
  ASSERT_OK(weft_session_output(session, 0, &y));
  for (int i = 0; i < COUNT; i++) ASSERT(weft_tensor_get(&y, i) == i + 0.5);
}

// The file is written over in place, as cp does, and then emptied. After each, the session is run, and so is a new one
// of the graph, if there is a graph. Destroys both.
static void expect_independence(weft_graph_t *graph, weft_session_t *session, const char *name) {
  static char other[2 * BYTES];
  memset(other, 0x40, sizeof other);
  const size_t sizes[] = {sizeof other, 0};
  expect_ramp(session);
  for (size_t i = 0; i < WEFT_COUNT(sizes); i++) {
    test_write_file(name, other, sizes[i]);
    expect_ramp(session);
    weft_session_t *later = graph ? test_session(graph, TEST_DEFAULTS) : NULL;
    if (later) expect_ramp(later);
    weft_session_destroy(later);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(loaded_files, an_onnx_model_may_be_written_over) {
  weft_graph_t *graph = load_onnx(ramp());
  expect_independence(graph, test_session(graph, TEST_DEFAULTS), "m.onnx");
}

TEST(loaded_files, external_data_may_be_written_over) {
  test_write_file("data", ramp(), BYTES);
  weft_graph_t *graph = load_onnx(NULL);
  expect_independence(graph, test_session(graph, TEST_DEFAULTS), "data");
}

TEST(loaded_files, a_weft_file_may_be_written_over) {
  weft_graph_t *graph = load_onnx(ramp());
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_destroy(graph);
  ASSERT_OK(weft_graph_load(test_path("m.weft").text, NULL, &graph));
  expect_independence(graph, test_session(graph, TEST_DEFAULTS), "m.weft");
}

static const float zeros[COUNT];

TEST(loaded_files, the_weights_of_a_graph_may_be_written_over) {
  weft_graph_t *graph = load_onnx(zeros);
  EXPECT_OK(weft_graph_load_weights(graph, write_safetensors().text, NULL));
  expect_independence(graph, test_session(graph, TEST_DEFAULTS), "w.safetensors");
}

TEST(loaded_files, the_weights_of_an_engine_may_be_written_over) {
  weft_graph_t *graph = load_onnx(zeros);
  weft_engine_t *engine;
  weft_session_t *session;
  ASSERT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &engine));
  weft_graph_destroy(graph);
  EXPECT_OK(weft_engine_load_weights(engine, write_safetensors().text, NULL));
  ASSERT_OK(weft_session_create(engine, &session));
  expect_independence(NULL, session, "w.safetensors");
  weft_engine_destroy(engine);
}

TEST(loaded_files, an_open_safetensors_file_may_be_written_over) {
  weft_safetensors_t *file;
  ASSERT_OK(weft_safetensors_open(NULL, write_safetensors().text, &file));
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(1));
  test_output(graph, weft_add(graph, x, weft_graph_map_weight(graph, file, "w")));
  expect_independence(graph, test_session(graph, TEST_DEFAULTS), "w.safetensors");
  weft_safetensors_close(file);
}
