// A graph lists each mistake once, and says where it is.
#include "tests/support/running.h"

TEST(graph_errors, are_all_listed_and_none_cascades) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(1, 128, 768));
  weft_graph_name_next(graph, "encoder.3.query");
  weft_value_t query = weft_matmul(graph, x, test_input(graph, F32(512, 768)));
  weft_value_t parts[2];
  weft_split(graph, weft_relu(graph, query), 0, 2, parts);
  test_output(graph, weft_add(graph, parts[0], parts[1]));
  test_output(graph, weft_sum(graph, weft_softmax(graph, x, 3), 0, true));

  EXPECT_EQ(parts[1], WEFT_INVALID);
  EXPECT_EQ(weft_graph_status(graph), WEFT_ERROR_GRAPH);
  EXPECT_EQ(weft_graph_error_count(graph), 2);
  EXPECT_CONTAINS(weft_graph_error(graph, 0), "matmul \"encoder.3.query\": inner sizes differ");
  EXPECT_CONTAINS(weft_graph_error(graph, 0), "[512,768]");
  EXPECT_STREQ(weft_graph_error(graph, 1), "softmax #1: axis 3 is outside rank 3");
  EXPECT(!weft_graph_error(graph, 2));
  weft_engine_t *engine;
  EXPECT_FAILS(weft_engine_create(graph, NULL, &engine), WEFT_ERROR_GRAPH, "encoder.3.query");
  EXPECT_CONTAINS(weft_last_error(), "softmax #1");
  EXPECT(!engine);
  weft_graph_destroy(graph);
}

TEST(graph_errors, name_the_users_node_once_dimensions_are_bound) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, WEFT_DIM_UNKNOWN));
  weft_graph_name_next(graph, "head");
  test_output(graph, weft_linear(graph, x, test_weight(graph, F32(3, 8)), WEFT_NONE));
  EXPECT_OK(weft_graph_status(graph));
  weft_plan_t *plan;
  EXPECT_FAILS(weft_plan_create(graph, NULL, &(weft_tensor_t){F32(4, 7), NULL}, &plan), WEFT_ERROR_GRAPH,
               "linear \"head\": ");
  EXPECT_CONTAINS(weft_last_error(), "[4,7]");
  weft_graph_destroy(graph);
}

TEST(graph_errors, cover_ids_that_the_graph_lacks) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  EXPECT_REFUSED(graph, weft_relu(graph, WEFT_INVALID), "no value of this graph");
  EXPECT_REFUSED(graph, weft_add(graph, x, 99), "add #1: input 1 is 99, which is no value of this graph");
  EXPECT_REFUSED(graph, weft_add(graph, WEFT_NONE, x), "input 0 cannot be left out");
  weft_graph_output(graph, "y", 99);
  EXPECT_STREQ(weft_graph_error(graph, 3), "output \"y\": the graph has no value 99");
  weft_graph_destroy(graph);
}

TEST(graph_errors, cover_inputs_and_constants) {
  weft_graph_t *graph = test_graph();
  weft_graph_input(graph, "x", F32(2));
  EXPECT_REFUSED(graph, weft_graph_input(graph, "x", F32(2)), "input \"x\" is declared twice");
  EXPECT_REFUSED(graph, weft_graph_input(graph, NULL, F32(2)), "an input needs a name");
  EXPECT_REFUSED(graph, weft_graph_input(graph, "a", F32(-2)), "neither a size nor a symbol");
  EXPECT_REFUSED(graph, weft_graph_input(graph, "b", (weft_type_t){WEFT_F32, 9, {0}}), "rank 9");
  EXPECT_REFUSED(graph, weft_graph_input(graph, "c", F32(1 << 30, 1 << 30)), "over 2^48 elements");
  EXPECT_REFUSED(graph, weft_graph_weight(graph, "w", NULL), "weight \"w\": the tensor is NULL");
  EXPECT_REFUSED(graph, weft_graph_literal(graph, &(weft_tensor_t){F32(2), NULL}), "data is NULL");
  EXPECT_REFUSED(graph, weft_graph_literal(graph, &(weft_tensor_t){F32(-1), graph}), "open type f32[?]");
  EXPECT_REFUSED(graph, weft_scalar(graph, (weft_dtype_t)99, 1), "99 is not an element type");
  weft_graph_destroy(graph);
}

TEST(graph_errors, cover_malformed_nodes) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  EXPECT_REFUSED(graph, weft_unary(graph, NULL, x), "there is no op");
  EXPECT_REFUSED(graph, weft_unary(graph, "chain", x), "there is no op \"chain\"");
  EXPECT_REFUSED(graph, weft_unary(graph, "add", x), "needs 2 inputs, but has 1");
  EXPECT_REFUSED(graph, weft_binary(graph, "relu", x, x), "takes at most 1 inputs, but has 2");
  EXPECT_REFUSED(graph, weft_concat(graph, NULL, 2, 0), "the inputs are NULL");
  EXPECT_REFUSED(graph, weft_transpose(graph, x, NULL, 1), "attribute \"perm\" has no kind or no contents");
  EXPECT_REFUSED(graph, TEST_NODE(graph, "softmax", WEFT_ATTRIBUTES(WEFT_STRING("axis", "last")), x),
                 "attribute \"axis\" is string, not int");
  EXPECT_REFUSED(graph, TEST_NODE(graph, "softmax", WEFT_ATTRIBUTES(WEFT_INT("axis", 0), WEFT_INT("axis", 0)), x),
                 "attribute \"axis\" is given twice");
  EXPECT_REFUSED(graph, weft_graph_add_node(graph, NULL, NULL), "there is no op");
  weft_node_spec_t spec = {.op = "relu", .inputs = &x, .input_count = 1, .output_count = 1};
  EXPECT_REFUSED(graph, weft_graph_add_node(graph, &spec, NULL), "struct_size is not set");
  spec.struct_size = sizeof spec;
  EXPECT_REFUSED(graph, weft_graph_add_node(graph, &spec, NULL), "out_values is NULL");
  weft_graph_destroy(graph);
}

TEST(graph_errors, give_a_pending_name_to_the_node_that_failed) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_graph_name_next(graph, "first");
  EXPECT_REFUSED(graph, weft_unary(graph, "mystery", x), "node \"first\": there is no op \"mystery\"");
  weft_graph_name_next(graph, "second");
  EXPECT_REFUSED(graph, weft_transpose(graph, x, NULL, 1), "transpose \"second\": ");
  EXPECT_REFUSED(graph, weft_softmax(graph, x, 1), "softmax #1: ");
  weft_graph_destroy(graph);
}

TEST(graph_errors, cover_a_null_graph) {
  weft_value_t parts[2];
  weft_split(NULL, 1, 0, 2, parts);
  weft_graph_name_next(NULL, "name");
  weft_value_set_name(NULL, 1, "name");
  weft_graph_output(NULL, "y", 1);
  weft_graph_destroy(NULL);
  EXPECT_EQ(parts[1], WEFT_INVALID);
  EXPECT_EQ(weft_sum(NULL, weft_graph_input(NULL, "x", F32(2)), 0, true), WEFT_INVALID);
  EXPECT_EQ(weft_graph_symbol(NULL, "batch"), WEFT_DIM_UNKNOWN);
  EXPECT_STREQ(weft_graph_error(NULL, 0), "the graph is NULL");
  EXPECT_FAILS(weft_graph_create(NULL, NULL), WEFT_ERROR_ARGUMENT, "out_graph is NULL");
}
