// Building graphs through the public API, and reading them back.
#include "tests/support/running.h"

TEST(builder, reads_like_the_formula) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(weft_graph_symbol(graph, "batch"), 2));
  weft_value_t w = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(2, 2), (float[]){1, 2, -3, -4}});
  weft_value_t b = weft_graph_weight(graph, "b", &(weft_tensor_t){F32(2), (float[]){-2, 1}});
  weft_graph_output(graph, "scores", weft_softmax(graph, weft_relu(graph, weft_linear(graph, x, w, b)), -1));
  EXPECT_OK(weft_graph_status(graph));
  EXPECT_TYPE(graph, weft_graph_output_at(graph, 0), "f32[batch,2]");

  weft_session_t *session = test_session(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  weft_tensor_t scores;
  EXPECT_OK(weft_session_set_input(session, "x", &(weft_tensor_t){F32(1, 2), (float[]){1, 1}}));
  EXPECT_OK(weft_session_run(session));
  if (EXPECT_OK(weft_session_output(session, 0, &scores))) {
    EXPECT_NEAR(weft_tensor_get(&scores, 0), M_E / (M_E + 1), 1e-6);
    EXPECT_NEAR(weft_tensor_get(&scores, 1), 1 / (M_E + 1), 1e-6);
  }
  weft_session_destroy(session);
}

TEST(builder, carries_symbols_through_shape_rules) {
  weft_graph_t *graph = test_graph();
  int64_t batch = weft_graph_symbol(graph, "batch");
  int64_t length = weft_graph_symbol(graph, "length");
  EXPECT_EQ(weft_graph_symbol(graph, "batch"), batch);
  EXPECT_STREQ(weft_graph_symbol_name(graph, length), "length");
  EXPECT(!weft_graph_symbol_name(graph, length - 1) && !weft_graph_symbol_name(graph, 3));
  weft_value_t x = test_input(graph, F32(batch, length, 8));
  weft_value_t turned = weft_transpose(graph, x, INTEGERS(0, 2, 1));
  EXPECT_TYPE(graph, turned, "f32[batch,8,length]");
  EXPECT_TYPE(graph, weft_matmul(graph, x, turned), "f32[batch,length,length]");
  EXPECT_TYPE(graph, weft_mean(graph, x, 1, false), "f32[batch,8]");
  EXPECT_TYPE(graph, weft_add(graph, x, test_input(graph, F32(batch, 1, 1))), "f32[batch,length,8]");
  EXPECT_TYPE(graph, weft_concat(graph, (weft_value_t[]){x, x}, 2, 1), "f32[batch,?,8]");
  EXPECT_OK(weft_graph_status(graph));
  weft_graph_destroy(graph);
}

TEST(builder, gives_a_node_several_outputs) {
  weft_graph_t *graph = test_graph();
  weft_value_t parts[3];
  weft_split(graph, test_input(graph, F32(2, 8)), -1, 3, parts);
  EXPECT_EQ(weft_graph_node_count(graph), 1);
  EXPECT_EQ(weft_node_output_count(graph, 1), 3);
  for (size_t i = 0; i < 3; i++) {
    EXPECT_EQ(weft_value_producer(graph, parts[i]), 1);
    EXPECT_EQ(weft_node_output(graph, 1, i), parts[i]);
    EXPECT_TYPE(graph, parts[i], i < 2 ? "f32[2,3]" : "f32[2,2]");
  }
  weft_graph_destroy(graph);
}

TEST(builder, copies_names_and_attributes) {
  weft_graph_t *graph = test_graph();
  char name[] = "turn";
  int64_t order[] = {1, 0};
  weft_value_t x = test_input(graph, F32(2, 3));
  weft_graph_name_next(graph, name);
  weft_value_t y = weft_transpose(graph, x, order, 2);
  weft_value_set_name(graph, y, name);
  weft_relu(graph, y);
  name[0] = '?';
  order[0] = 7;
  EXPECT_STREQ(weft_node_op(graph, 1), "transpose");
  EXPECT_STREQ(weft_node_name(graph, 1), "turn");
  EXPECT_STREQ(weft_value_name(graph, y), "turn");
  EXPECT(!weft_node_name(graph, 2));
  EXPECT_EQ(weft_node_input(graph, 1, 0), x);
  EXPECT_EQ(weft_node_attribute(graph, 1, 0)->as.integers[0], 1);
  EXPECT(!weft_node_attribute(graph, 1, 1));
  weft_graph_destroy(graph);
}

static void count_release(void *count) {
  ++*(int *)count;
}

TEST(builder, releases_an_adopted_weight_once) {
  weft_graph_t *graph = test_graph();
  float data[] = {1, 2, 3};
  int releases = 0;
  weft_value_t weight = weft_graph_adopt_weight(graph, "w", &(weft_tensor_t){F32(2), data}, count_release, &releases);
  EXPECT(weft_value_data(graph, weight) == data);
  test_output(graph, weft_add(graph, test_input(graph, F32(2)), weight));
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 1);

  weft_tensor_t misaligned = {F32(2), (char *)data + 1};
  EXPECT_EQ(weft_graph_adopt_weight(graph, "v", &misaligned, count_release, &releases), WEFT_INVALID);
  EXPECT_CONTAINS(weft_graph_error(graph, 0), "weight \"v\": the data is not aligned");
  EXPECT_EQ(weft_graph_adopt_weight(NULL, "v", &(weft_tensor_t){F32(2), data}, count_release, &releases), WEFT_INVALID);
  weft_graph_destroy(graph);
  EXPECT_EQ(releases, 2);
  weft_session_destroy(session);
  EXPECT_EQ(releases, 3);
}

TEST(builder, reads_unknown_ids_as_nothing) {
  weft_graph_t *graph = test_graph();
  weft_relu(graph, test_input(graph, F32(2)));
  const weft_graph_t *graphs[] = {graph, graph, graph, NULL};
  const uint32_t ids[] = {WEFT_NONE, 3, WEFT_INVALID, 1};
  for (size_t i = 0; i < WEFT_COUNT(ids); i++) {
    const weft_graph_t *read = graphs[i];
    uint32_t id = ids[i];
    EXPECT_TYPE(read, id, "?[...]");
    EXPECT(!weft_value_kind(read, id) && !weft_value_name(read, id) && !weft_value_data(read, id));
    EXPECT(weft_value_producer(read, id) == (id == WEFT_INVALID ? id : WEFT_NONE) && !weft_node_op(read, id) &&
           !weft_node_name(read, id));
    EXPECT(!weft_node_input(read, id, 0) && !weft_node_output(read, id, 0) && !weft_node_attribute(read, id, 0));
    EXPECT(!weft_graph_input_at(read, 1) && !weft_graph_input_name(read, 1));
    EXPECT(!weft_graph_output_at(read, 0) && !weft_graph_output_name(read, 0));
  }
  weft_graph_destroy(graph);
}
