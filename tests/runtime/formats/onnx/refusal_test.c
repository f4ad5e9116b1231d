// Importing ONNX: what a refusal says, and the custom ops that take its place.
#include "tests/support/command.h"
#include "tests/support/onnx_model.h"
#include "tests/support/running.h"
#include "weft/custom.h"
#include "weft/formats.h"

// x is an input, and y = -x.
static onnx_model_t *start(void) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "2");
  onnx_node(model, "Neg", "x", "y");
  return model;
}

static test_path_t finish(onnx_model_t *model, const char *outputs) {
  onnx_outputs(model, outputs);
  return onnx_save(model, "model.onnx");
}

// Gives what follows the file's name.
static const char *refusal_of(test_path_t path, const weft_load_options_t *options) {
  weft_graph_t *graph;
  EXPECT_EQ(weft_graph_load(path.text, options, &graph), WEFT_ERROR_UNSUPPORTED);
  weft_graph_destroy(graph);
  const char *story = strstr(weft_last_error(), "unsupported: ");
  return story ? story : weft_last_error();
}

static onnx_model_t *branch(const char *op_type, const char *output) {
  onnx_model_t *inner = onnx_model(17);
  onnx_node(inner, op_type, "y", output);
  onnx_outputs(inner, output);
  return inner;
}

static test_path_t model_of_many_faults(void) {
  onnx_model_t *model = start();
  onnx_node(model, "Frob", "y", "a")->domain = "com.example";
  onnx_node(model, "Relu", "a", "b");
  ONNX_SET(model, "sideways", INT, i, 1);
  onnx_node(model, "If", "b", "c");
  onnx_subgraph(model, "then_branch", branch("StringSplit", "t"));
  onnx_subgraph(model, "else_branch", branch("Twist", "e"));
  onnx_node(model, "Search", "c", "d");
  onnx_subgraph(model, "decoder", branch("Twist", "s"));
  onnx_node(model, "Cast", "d", "f");
  ONNX_SET(model, "to", INT, i, ONNX_STRING);
  onnx_node(model, "Frob", "f", "z")->domain = "com.example";
  onnx_node(model, "Unneeded", "y", "unused");
  return finish(model, "z");
}

TEST(onnx_refusal, counts_every_operator_at_any_depth) {
  test_path_t path = model_of_many_faults();
  EXPECT_STREQ(refusal_of(path, NULL),
               "unsupported: 2 x com.example.Frob \"a\"; "
               "1 x Relu \"b\": its attribute \"sideways\" is not supported in this form; "
               "1 x StringSplit \"t\": it works on strings, which weft does not have; 2 x Twist \"e\"; "
               "1 x Search \"d\"; 1 x Cast \"f\": element type string is not supported; "
               "to run the model up to there, use --keep \"y\"");
  EXPECT_CONTAINS(expect_success("run model.onnx --device cpu --keep y").out, "f32[2]");
}

TEST(onnx_refusal, a_refused_model_is_shown_and_never_compiled) {
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.allow_unsupported = 1;
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(model_of_many_faults().text, &options, &graph));
  EXPECT_CONTAINS(weft_graph_metadata(graph, WEFT_REFUSAL), "2 x Twist");
  weft_engine_t *engine;
  EXPECT_EQ(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &engine), WEFT_ERROR_UNSUPPORTED);
  EXPECT_CONTAINS(weft_last_error(), "2 x Twist");
  weft_graph_destroy(graph);
  EXPECT_CONTAINS(expect_success("inspect model.onnx").out, "com.example.Frob");
  EXPECT_CONTAINS(expect_success("inspect model.onnx").error, "this model cannot run: unsupported: 2 x");
  EXPECT_CONTAINS(expect_success("inspect model.onnx --json").out, "\"unsupported\"");
  EXPECT_CONTAINS(expect_success("inspect model.onnx --dot").out, "unsupported");
}

TEST(onnx_refusal, advises_only_tensors_that_can_be_computed_from_the_inputs) {
  onnx_model_t *model = start();
  onnx_node(model, "Constant", "", "k");
  ONNX_SET(model, "value_int", INT, i, 1);
  onnx_node(model, "Frob", "x k", "a");
  onnx_node(model, "Neg", "a", "b");
  onnx_node(model, "Frob", "b", "z");
  EXPECT_STREQ(refusal_of(finish(model, "z"), NULL), "unsupported: 2 x Frob \"a\"");

  model = start();
  onnx_node(model, "SplitToSequence", "y", "s");
  EXPECT_STREQ(refusal_of(finish(model, "s"), NULL),
               "unsupported: 1 x output \"s\": it is not a tensor, as a model's inputs and outputs must be; "
               "to run the model up to there, use --keep \"y\"");

  model = start();
  onnx_input(model, "text", ONNX_STRING, "1");
  onnx_initializer(model, "words", ONNX_STRING, "0");
  onnx_node(model, "Concat", "text words", "z");
  EXPECT_STREQ(refusal_of(finish(model, "z"), NULL),
               "unsupported: 1 x input \"text\": element type string is not supported; "
               "1 x initialiser \"words\": element type string is not supported");
}

TEST(onnx_refusal, a_long_list_keeps_its_names_and_its_advice) {
  onnx_model_t *model = start();
  const char *last = "y";
  for (int i = 0; i < 100; i++) {
    const char *output = weft_pool_format(&model->pool, "a_value_with_a_rather_long_name_%d", i);
    onnx_node(model, weft_pool_format(&model->pool, "String%d", i), last, output);
    last = output;
  }
  EXPECT_CONTAINS(refusal_of(finish(model, last), NULL),
                  "; 1 x String99; to run the model up to there, use --keep \"y\"");
}

static const char *infer_like_input(const weft_custom_call_t *call) {
  for (size_t i = 0; i < call->output_count; i++) call->outputs[i].type = call->inputs[0].type;
  return NULL;
}

// Output i is the input times entry i of the one attribute.
static const char *scale(const weft_custom_call_t *call) {
  for (size_t i = 0; i < call->output_count; i++) {
    for (int64_t j = 0; j < weft_type_count(&call->inputs->type); j++)
      weft_tensor_set(&call->outputs[i], j, weft_tensor_get(call->inputs, j) * call->attributes->as.reals[i]);
  }
  return NULL;
}

static void add_scaling(onnx_model_t *model, const char *domain, const char *op_type, const char *input,
                        const char *outputs) {
  static float factors[] = {2, 5};
  onnx_node(model, op_type, input, outputs)->domain = (char *)domain;
  weft_onnx_attribute_t *attribute = onnx_attribute(model, "factors", WEFT_ONNX_KIND(FLOATS));
  attribute->floats = factors;
  attribute->n_floats = WEFT_COUNT(factors);
}

TEST(onnx_refusal, a_custom_op_serves_the_nodes_of_its_domain_and_name) {
  weft_context_t *context;
  ASSERT_OK(weft_context_create(NULL, &context));
  weft_custom_op_t op = {sizeof op, "com.example.Scale", .infer = infer_like_input, .reference = scale};
  EXPECT_OK(weft_context_register_op(context, &op));
  op.name = "Relu";
  EXPECT_OK(weft_context_register_op(context, &op));
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = context;

  onnx_model_t *model = start();
  add_scaling(model, "org.other", "Scale", "y", "z");
  EXPECT_CONTAINS(refusal_of(finish(model, "z"), &options), "1 x org.other.Scale");

  model = start();
  add_scaling(model, "com.example", "Scale", "y -", "a b");
  add_scaling(model, "ai.onnx", "Relu", "b", "z");
  weft_graph_t *graph = NULL;
  weft_graph_t *saved = NULL;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_tensor_t z;
  if (EXPECT_OK(weft_graph_load(finish(model, "z").text, &options, &graph)) &&
      EXPECT_OK(weft_graph_save(graph, test_path("model.weft").text)) &&
      EXPECT_OK(weft_graph_load(test_path("model.weft").text, &options, &saved)) &&
      EXPECT_OK(weft_engine_create(saved, TEST_OPTIONS(.device = WEFT_DEVICE_CPU), &engine)) &&
      EXPECT_OK(weft_session_create(engine, &session)) &&
      EXPECT_OK(weft_session_set_input(session, "x", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 2), (float[]){1, 3}})) &&
      EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &z))) {
    EXPECT(weft_tensor_get(&z, 0) == -10 && weft_tensor_get(&z, 1) == -30);
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(saved);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}
