// Importing ONNX: If, Loop and the model's own functions.
#include <stdio.h>

#include "runtime/ir/build/region.h"
#include "tests/support/onnx_model.h"
#include "tests/support/running.h"

// A model with the input x, which is run with [1, 2], and the weight w = [10, 20].
static onnx_model_t *start(void) {
  static const float w[] = {10, 20};
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "2");
  onnx_set_raw(onnx_initializer(model, "w", ONNX_F32, "2"), w, sizeof w);
  return model;
}

static weft_status_t load(onnx_model_t *model, weft_graph_t **out_graph) {
  onnx_outputs(model, "y");
  return weft_graph_load(onnx_save(model, "model").text, NULL, out_graph);
}

// Runs the model, and spells its value y as "f32[2] 1 2", or else gives the end of the error.
static weft_label_t result_of(onnx_model_t *model) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CPU;
  weft_graph_t *graph = NULL;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_tensor_t x = {WEFT_TYPE(WEFT_F32, 2), (float[]){1, 2}};
  weft_tensor_t y = {0};
  weft_status_t status = load(model, &graph);
  if (status == WEFT_OK) status = weft_engine_create(graph, &options, &engine);
  if (status == WEFT_OK) status = weft_session_create(engine, &session);
  if (status == WEFT_OK) status = weft_session_set_input(session, "x", &x);
  if (status == WEFT_OK) status = weft_session_run(session);
  if (status == WEFT_OK) status = weft_session_output(session, 0, &y);
  weft_label_t label = weft_type_label(NULL, &y.type);
  for (int64_t i = 0; status == WEFT_OK && i < weft_type_count(&y.type); i++) {
    size_t length = strlen(label.text);
    snprintf(label.text + length, sizeof label.text - length, " %g", weft_tensor_get(&y, i));
  }
  const char *error = weft_last_error();
  size_t skipped = strlen(error) - WEFT_MIN(strlen(error), sizeof label.text - 1);
  if (status != WEFT_OK) snprintf(label.text, sizeof label.text, "%s", error + skipped);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  return label;
}

static void expect_result(onnx_model_t *model, const char *result) {
  weft_label_t found = result_of(model);
  EXPECT_STREQ(found.text, result);
}

static void expect_error(onnx_model_t *model, const char *part) {
  weft_label_t found = result_of(model);
  if (!strstr(found.text, part)) EXPECT_STREQ(found.text, part);
}

static void add_integer(onnx_model_t *model, const char *name, int64_t value) {
  onnx_node(model, "Constant", "", name);
  ONNX_SET(model, "value_int", INT, i, value);
}

// name = sum(of) < limit, which only a launch can tell.
static void add_test(onnx_model_t *model, const char *name, const char *of, float limit) {
  onnx_node(model, "ReduceSum", of, "sum");
  onnx_node(model, "Constant", "", "limit");
  ONNX_SET(model, "value_float", FLOAT, f, limit);
  onnx_node(model, "Less", "sum limit", name);
}

static onnx_model_t *branch(const char *op_type, const char *inputs) {
  onnx_model_t *graph = onnx_model(17);
  onnx_node(graph, op_type, inputs, "r");
  onnx_outputs(graph, "r");
  return graph;
}

static void add_if(onnx_model_t *model, onnx_model_t *then, onnx_model_t *otherwise) {
  onnx_node(model, "If", "c", "y");
  onnx_subgraph(model, "else_branch", otherwise);
  onnx_subgraph(model, "then_branch", then);
}

static onnx_model_t *choice(float limit) {
  onnx_model_t *model = start();
  add_if(model, branch("Add", "late w"), branch("Sub", "x w"));
  onnx_node(model, "Neg", "x", "late");
  add_test(model, "c", "x", limit);
  return model;
}

TEST(onnx_if, branches_read_outer_values_and_share_weights) {
  expect_result(choice(4), "f32[2] 9 18");
  expect_result(choice(2), "f32[2] -9 -18");
  weft_graph_t *graph;
  ASSERT_OK(load(choice(2), &graph));
  weft_node_t node = weft_value_producer(graph, weft_graph_output_at(graph, 0));
  EXPECT_EQ(weft_node_input_count(graph, node), 3);
  const weft_graph_t *then = weft_node_region(graph, node, 0);
  const weft_graph_t *otherwise = weft_node_region(graph, node, 1);
  EXPECT_EQ(weft_value_kind(then, weft_node_input(then, 1, 1)), WEFT_VALUE_WEIGHT);
  EXPECT(weft_value_data(then, weft_node_input(then, 1, 1)) ==
         weft_value_data(otherwise, weft_node_input(otherwise, 1, 1)));
  weft_graph_destroy(graph);
}

TEST(onnx_if, a_known_condition_drops_a_branch_that_is_invalid) {
  onnx_model_t *model = start();
  add_integer(model, "zero", 0);
  onnx_node(model, "Size", "x", "size");
  onnx_node(model, "Equal", "size zero", "c");
  add_if(model, branch("Squeeze", "x zero"), branch("Unsqueeze", "x zero"));
  expect_result(model, "f32[1,2] 1 2");
}

TEST(onnx_if, a_flag_among_the_inputs_may_pick_between_shapes) {
  onnx_model_t *model = start();
  onnx_input(model, "c", ONNX_BOOL, "1");
  add_integer(model, "zero", 0);
  add_if(model, branch("Unsqueeze", "x zero"), branch("Neg", "x"));
  weft_graph_t *graph;
  ASSERT_OK(load(model, &graph));
  weft_session_t *session = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), 1);
  for (uint8_t flag = 0; flag < 2; flag++) {
    weft_tensor_t y;
    EXPECT_OK(weft_session_set_input(session, "c", &(weft_tensor_t){WEFT_TYPE(WEFT_BOOL, 1), &flag}));
    if (EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &y)))
      EXPECT_EQ(y.type.rank, 1 + flag);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

static onnx_model_t *nested_choices(int depth) {
  onnx_model_t *inner = branch("Add", "x w");
  for (int i = 1; i < depth; i++) {
    onnx_model_t *outer = onnx_model(17);
    add_if(outer, inner, branch("Neg", "x"));
    onnx_outputs(outer, "y");
    inner = outer;
  }
  onnx_model_t *model = start();
  add_test(model, "c", "x", 4);
  add_if(model, inner, branch("Neg", "x"));
  return model;
}

TEST(onnx_if, nesting_is_quick_up_to_its_limit) {
  expect_result(nested_choices(WEFT_MAX_NESTING), "f32[2] 11 22");
  expect_error(nested_choices(WEFT_MAX_NESTING + 1), "graphs nest more than 32 deep");
}

TEST(regions, sharing_cannot_make_billions_of_graphs) {
  weft_graph_t *inner = NULL;
  for (int depth = 0; depth < WEFT_MAX_NESTING && (!inner || weft_graph_status(inner) == WEFT_OK); depth++) {
    weft_graph_t *outer;
    ASSERT_OK(weft_graph_create(NULL, &outer));
    weft_value_t value = weft_graph_input(outer, "c", (weft_type_t){.dtype = WEFT_BOOL});
    if (inner) weft_if(outer, value, inner, inner, &value, 1, &value, 1);
    weft_graph_output(outer, "y", value);
    weft_graph_destroy(inner);
    inner = outer;
  }
  EXPECT_FAILS(weft_graph_report(inner), WEFT_ERROR_UNSUPPORTED, "more than 16384 inner graphs");
  weft_graph_destroy(inner);
}

// A body that carries h, and gives r = op(inputs).
static onnx_model_t *body(const char *op_type, const char *inputs, const char *outputs) {
  onnx_model_t *graph = onnx_model(17);
  onnx_input(graph, "i", ONNX_I64, "");
  onnx_input(graph, "go", ONNX_BOOL, "");
  onnx_input(graph, "h", ONNX_F32, "2");
  add_test(graph, "is_small", "r", 50);
  onnx_node(graph, "CastLike", "i h", "turn");
  onnx_node(graph, op_type, inputs, "r");
  onnx_outputs(graph, outputs);
  return graph;
}

static onnx_model_t *loop(int64_t turns, const char *inputs, const char *outputs, onnx_model_t *inner) {
  onnx_model_t *model = start();
  add_integer(model, "n", turns);
  onnx_node(model, "Equal", "n n", "yes");
  onnx_node(model, "Loop", inputs, outputs);
  onnx_subgraph(model, "body", inner);
  return model;
}

TEST(onnx_loop, ends_by_count_or_condition) {
  expect_result(loop(4, "n - x", "y", body("Add", "h turn", "go r")), "f32[2] 7 8");
  expect_result(loop(4, "n - x", "y", body("Add", "h w", "is_small r")), "f32[2] 41 82");
  expect_result(loop(0, "- yes x", "y", body("Add", "h w", "is_small r")), "f32[2] 21 42");
  expect_result(loop(9, "n yes x", "y", body("Add", "h w", "is_small r")), "f32[2] 21 42");
  expect_result(loop(1, "n yes x", "y", body("Add", "h w", "is_small r")), "f32[2] 11 22");
  expect_error(loop(1, "- - x", "y", body("Add", "h w", "go r")), "Loop \"y\": it has neither");
}

TEST(onnx_loop, may_change_its_shapes_while_its_body_takes_them) {
  expect_result(loop(1, "n yes x", "y", body("MatMul", "h w", "go r")), "f32[] 50");
  expect_error(loop(2, "n yes x", "y", body("MatMul", "h w", "go r")), "matmul \"r\": does not take scalars");
  expect_result(loop(0, "n yes x", "y", body("MatMul", "h w", "go r")), "f32[2] 1 2");
}

TEST(onnx_loop, scans_whether_or_not_the_turns_are_known) {
  expect_result(loop(2, "n yes x", "last y", body("Add", "h w", "go r r")), "f32[2,2] 11 22 21 42");
  expect_result(loop(3, "n - x", "last unused y", body("Add", "h w", "go r r i")), "i64[3] 0 1 2");
  expect_result(loop(0, "n yes x", "last y", body("Add", "h w", "go r r")), "f32[0,2]");
  expect_result(loop(9, "n yes x", "last y", body("Add", "h w", "is_small r r")), "f32[2,2] 11 22 21 42");
  expect_result(loop(0, "n yes x", "last y", body("Add", "h w", "is_small r r")), "f32[0,2]");
  expect_error(loop(INT64_MAX, "n - x", "last y", body("Add", "h w", "go r r")), "unroll to more than");
}

TEST(onnx_function, takes_attributes_defaults_overloads_and_its_own_opset) {
  onnx_model_t *model = start();
  onnx_node(model, "Unsqueeze", "a", "b");
  onnx_attribute(model, "axes", WEFT_ONNX_KIND(INTS))->ref_attr_name = "at";
  WeftOnnx__Function *widen = onnx_function(model, "Widen", "a", "b");
  onnx_node(model, "Sub", "a a", "zeros");
  onnx_node(model, "Softmax", "zeros", "b");
  ONNX_SET(model, "axis", INT, i, 0);
  WeftOnnx__Function *old = onnx_function(model, "Widen", "a", "b");
  WeftOnnx__Opset opset = *model->message.opset_import[0];
  opset.version = 11;
  WeftOnnx__Opset *opsets[] = {&opset};
  old->overload = "old";
  old->opset_import = widen->opset_import = opsets;
  old->n_opset_import = widen->n_opset_import = 1;

  weft_onnx_node_t *holder = onnx_node(model, "Unused", "", "unused");
  onnx_integers(model, "at", "0");
  widen->defaults = holder->attribute;
  widen->n_defaults = 1;
  onnx_node(model, "Widen", "a", "wide");
  onnx_attribute(model, "at", WEFT_ONNX_KIND(INTS))->ref_attr_name = "where";
  onnx_node(model, "Widen", "wide", "b")->overload = "old";
  onnx_function(model, "Outer", "a", "b unused");

  onnx_node(model, "Outer", "x", "first unneeded");
  onnx_node(model, "Outer", "first", "y");
  onnx_integers(model, "where", "2");
  expect_result(model, "f32[1,2,1] 0.5 0.5");
}

TEST(onnx_function, holds_subgraphs_and_leaves_inputs_out) {
  onnx_model_t *model = start();
  add_test(model, "c", "a", 4);
  add_if(model, branch("Clip", "b low limit"), branch("Neg", "a"));
  onnx_function(model, "Choose", "a b low", "y");
  onnx_node(model, "Choose", "x w", "y");
  expect_result(model, "f32[2] 4 4");
}

// Each function calls the next `calls` times, and the last applies `leaf`.
static onnx_model_t *call_tree(int depth, int calls, const char *leaf) {
  onnx_model_t *model = start();
  for (int i = 0; i < depth; i++) {
    const char *next = i + 1 < depth ? weft_pool_format(&model->pool, "F%d", i + 1) : leaf;
    onnx_node(model, next, "a", calls == 1 ? "b" : "half");
    if (calls > 1) onnx_node(model, next, "half", "b");
    onnx_function(model, weft_pool_format(&model->pool, "F%d", i), "a", "b");
  }
  onnx_node(model, "F0", "x", "y");
  return model;
}

TEST(onnx_function, recursion_and_blow_up_are_refused) {
  expect_result(call_tree(32, 1, "Neg"), "f32[2] -1 -2");
  expect_error(call_tree(33, 1, "Neg"), "calls nest more than 32 deep");
  expect_error(call_tree(3, 1, "F1"), "the function calls itself");
  expect_error(call_tree(30, 2, "Neg"), "more than 262144 nodes");
}
