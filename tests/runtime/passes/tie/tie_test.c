// A decoder with a tied cache gives, token by token, what the untied one gives in one pass.
#include "tests/support/every_device.h"
#include "tests/support/onnx_model.h"
#include "weft/weft.h"

enum { WORDS = 11, WIDTH = 16, CAPACITY = 6 };

typedef enum spelling { CONCAT, OLD_CONCAT, ATTENTION, MULTI_HEAD, GROUP_QUERY, SPELLINGS } spelling_t;

static const int64_t TEXT[CAPACITY] = {3, 1, 4, 10, 5, 9};

static void table(onnx_model_t *model, const char *name, const char *dims, size_t count) {
  float *numbers = WEFT_NEW(&model->pool, float, count);
  for (size_t i = 0; i < count; i++) numbers[i] = sinf((float)(i * i % 97 + (size_t)name[0]));
  onnx_set_raw(onnx_initializer(model, name, ONNX_F32, dims), numbers, count * sizeof *numbers);
}

static void integers(onnx_model_t *model, const char *name, const char *values) {
  onnx_node(model, "Constant", "", name);
  onnx_integers(model, "value_ints", values);
}

static void with_integer(onnx_model_t *model, const char *op, const char *inputs, const char *outputs, const char *name,
                         int64_t value) {
  onnx_node(model, op, inputs, outputs);
  ONNX_SET(model, name, INT, i, value);
}

static void microsoft(onnx_model_t *model, const char *op, const char *inputs) {
  onnx_node(model, op, inputs, "y present.0.key present.0.value")->domain = "com.microsoft";
  ONNX_SET(model, "num_heads", INT, i, 1);
}

// The scalars "past" and "total" from shapes, and "places", the positions between them.
static void add_lengths(onnx_model_t *model) {
  for (int64_t i = 0; i < 3; i++)
    with_integer(model, "Constant", "", (const char *[]){"0", "1", "2"}[i], "value_int", i);
  onnx_node(model, "Shape", "past_key_values.0.key", "past_shape");
  onnx_node(model, "Gather", "past_shape 2", "past");
  onnx_node(model, "Shape", "attention_mask", "mask_shape");
  onnx_node(model, "Gather", "mask_shape 1", "total");
  onnx_node(model, "Range", "past total 1", "places");
  integers(model, "[1]", "1");
}

// As exporters spell it now, by comparing positions; or as they did, with zeros for the past before a triangle.
static void add_causal_mask(onnx_model_t *model, bool is_old) {
  onnx_node(model, "Unsqueeze", "places [1]", "rows");
  onnx_node(model, "Range", "0 total 1", "columns");
  onnx_node(model, "Greater", is_old ? "places rows" : "columns rows", "is_later");
  with_integer(model, "Cast", "is_later", "later", "to", ONNX_F32);
  if (is_old) {
    onnx_node(model, "Shape", "places", "[tokens]");
    integers(model, "[0]", "0");
    onnx_node(model, "Unsqueeze", "past [0]", "[past]");
    with_integer(model, "Concat", "[tokens] [past]", "zeros_shape", "axis", 0);
    onnx_node(model, "ConstantOfShape", "zeros_shape", "zeros");
    with_integer(model, "Concat", "zeros later", "joined", "axis", -1);
  }
  with_integer(model, "Constant", "", "low", "value_int", -10000);
  onnx_node(model, "CastLike", "low later", "lowest");
  onnx_node(model, "Mul", is_old ? "joined lowest" : "later lowest", "mask");
}

static void add_plain_attention(onnx_model_t *model, bool is_old) {
  add_causal_mask(model, is_old);
  onnx_node(model, "Unsqueeze", "x [1]", "heads");
  with_integer(model, "Concat", "past_key_values.0.key heads", "present.0.key", "axis", 2);
  with_integer(model, "Concat", "past_key_values.0.value heads", "present.0.value", "axis", -2);
  onnx_node(model, "Transpose", "present.0.key", "keys");
  onnx_integers(model, "perm", "0 1 3 2");
  onnx_node(model, "MatMul", "heads keys", "scores");
  onnx_node(model, "Add", "scores mask", "masked");
  onnx_node(model, "Softmax", "masked", "weights");
  onnx_node(model, "MatMul", "weights present.0.value", "y");
}

// The old spelling slices the table of positions.
static void add_embedding(onnx_model_t *model, bool is_old) {
  table(model, "words", "11 16", (size_t)WORDS * WIDTH);
  table(model, "offsets", "8 16", (size_t)8 * WIDTH);
  onnx_node(model, "Gather", "words input_ids", "embedded");
  if (is_old) {
    onnx_node(model, "Reshape", "past [1]", "start");
    onnx_node(model, "Reshape", "total [1]", "end");
  }
  onnx_node(model, is_old ? "Slice" : "Gather", is_old ? "offsets start end" : "offsets places", "moved");
  onnx_node(model, "Add", "embedded moved", "x");
}

// One layer of one head, whose queries, keys and values are the embedded tokens.
static onnx_model_t *decoder(spelling_t spelling) {
  onnx_model_t *model = onnx_model(23);
  static WeftOnnx__Opset domains[2];
  domains[0] = domains[1] = *model->message.opset_import[0];
  domains[1].domain = "com.microsoft";
  domains[1].version = 1;
  static WeftOnnx__Opset *listed[] = {&domains[0], &domains[1]};
  model->message.opset_import = listed;
  model->message.n_opset_import = 2;
  onnx_input(model, "input_ids", ONNX_I64, "batch tokens");
  onnx_input(model, "attention_mask", ONNX_I64, "batch keys");
  onnx_input(model, "past_key_values.0.key", ONNX_F32,
             spelling == GROUP_QUERY ? "batch 1 before head" : "batch 1 before 16");
  onnx_input(model, "past_key_values.0.value", ONNX_F32, "batch 1 before 16");
  onnx_outputs(model, "y present.0.key present.0.value");
  add_lengths(model);
  add_embedding(model, spelling == OLD_CONCAT);
  if (spelling <= OLD_CONCAT) add_plain_attention(model, spelling == OLD_CONCAT);
  if (spelling == ATTENTION) {
    with_integer(model, "Attention", "x x x - past_key_values.0.key past_key_values.0.value",
                 "y present.0.key present.0.value", "is_causal", 1);
    ONNX_SET(model, "q_num_heads", INT, i, 1);
  }
  if (spelling == MULTI_HEAD) {
    microsoft(model, "MultiHeadAttention", "x x x - attention_mask - past_key_values.0.key past_key_values.0.value");
    ONNX_SET(model, "unidirectional", INT, i, 1);
  }
  if (spelling == GROUP_QUERY) {
    table(model, "cos", "6 8", (size_t)CAPACITY * WIDTH / 2);
    table(model, "sin", "6 8", (size_t)CAPACITY * WIDTH / 2);
    onnx_node(model, "ReduceSum", "attention_mask [1]", "count");
    onnx_node(model, "Sub", "count 1", "last");
    microsoft(model, "GroupQueryAttention",
              "x x embedded past_key_values.0.key past_key_values.0.value last total cos sin");
    ONNX_SET(model, "kv_num_heads", INT, i, 1);
    ONNX_SET(model, "do_rotary", INT, i, 1);
    ONNX_SET(model, "local_window_size", INT, i, 4);
  }
  return model;
}

static weft_graph_t *load(onnx_model_t *model) {
  weft_graph_t *graph = NULL;
  EXPECT_OK(weft_graph_load(onnx_save(model, "decoder.onnx").text, NULL, &graph));
  return graph;
}

static weft_status_t tie(const weft_graph_t *graph, weft_dtype_t dtype, int64_t capacity, weft_graph_t **out_tied) {
  weft_kv_cache_options_t options = WEFT_KV_CACHE_OPTIONS_INIT;
  options.dtype = dtype;
  options.capacity = capacity;
  return weft_graph_tie_kv_cache(graph, &options, out_tied);
}

// The tied graph, by way of a file.
static weft_graph_t *tied_and_saved(const weft_graph_t *graph, weft_dtype_t dtype) {
  weft_graph_t *tied;
  weft_graph_t *loaded = NULL;
  test_path_t path = test_path("decoder.weft");
  if (EXPECT_OK(tie(graph, dtype, CAPACITY, &tied)) && EXPECT_OK(weft_graph_save(tied, path.text)))
    EXPECT_OK(weft_graph_load(path.text, NULL, &loaded));
  weft_graph_destroy(tied);
  return loaded;
}

static weft_session_t *run_whole_text(const weft_graph_t *graph) {
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
  const weft_input_t inputs[] = {{"input_ids", {WEFT_TYPE(WEFT_I64, 1, CAPACITY), (void *)TEXT}},
                                 {"attention_mask", {WEFT_TYPE(WEFT_I64, 1, CAPACITY), (int64_t[]){1, 1, 1, 1, 1, 1}}},
                                 {"past_key_values.0.key", {WEFT_TYPE(WEFT_F32, 1, 1, 0, WIDTH), NULL}},
                                 {"past_key_values.0.value", {WEFT_TYPE(WEFT_F32, 1, 1, 0, WIDTH), NULL}}};
  EXPECT_OK(weft_session_infer(session, inputs, WEFT_COUNT(inputs)));
  return session;
}

static weft_status_t feed(weft_session_t *session, int64_t start, int64_t count) {
  return weft_session_infer(session,
                            &(weft_input_t){"input_ids", {WEFT_TYPE(WEFT_I64, 1, count), (void *)(TEXT + start)}}, 1);
}

static void expect_step(weft_session_t *session, weft_session_t *whole, int64_t start, int64_t count,
                        double tolerance) {
  weft_tensor_t got, want;
  ASSERT_OK(feed(session, start, count));
  ASSERT_OK(weft_session_output(session, 0, &got));
  ASSERT_OK(weft_session_output(whole, 0, &want));
  want.type.dims[want.type.rank - 2] = count;
  want.data = (float *)want.data + start * WIDTH;
  EXPECT(test_tensors_agree(&got, &want, tolerance));
}

static void generate(spelling_t spelling, weft_device_t device, weft_precision_t precision) {
  weft_graph_t *graph = load(decoder(spelling));
  weft_graph_t *tied = tied_and_saved(graph, precision ? WEFT_F16 : 0);
  weft_session_t *whole = run_whole_text(graph);
  weft_session_t *session = test_session(tied, TEST_OPTIONS(.device = device, .precision = precision));
  double tolerance = test_tolerance(precision);
  expect_step(session, whole, 0, 3, tolerance);
  expect_step(session, whole, 3, 1, tolerance);
  EXPECT_FAILS(feed(session, 0, 3), WEFT_ERROR_FAULT, "the key-value cache is full");
  for (int64_t at = 4; at < CAPACITY; at++) expect_step(session, whole, at, 1, tolerance);
  test_steps_t steps = test_steps(weft_session_plan(session));
  EXPECT(strstr(steps.text, "attention"));
  EXPECT_FAILS(feed(session, 0, 1), WEFT_ERROR_FAULT, "the key-value cache is full");

  // The failures lost nothing, so the last token can be taken back and given again.
  EXPECT_OK(weft_session_set_state(session, WEFT_KV_LENGTH_STATE,
                                   &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 1), &(int64_t){CAPACITY - 1}}));
  expect_step(session, whole, CAPACITY - 1, 1, tolerance);
  EXPECT_OK(weft_session_reset_state(session, WEFT_KV_LENGTH_STATE));
  expect_step(session, whole, 0, 1, tolerance);
  expect_step(session, whole, 1, 3, tolerance);
  EXPECT(session && weft_session_counters(session)->builds == 2);
  weft_session_destroy(session);
  weft_session_destroy(whole);
  weft_graph_destroy(tied);
  weft_graph_destroy(graph);
}

EVERY_DEVICE_TEST(tie, steps_give_what_one_pass_gives) {
  for (spelling_t spelling = 0; spelling < SPELLINGS; spelling++) generate(spelling, device, WEFT_PRECISION_MODEL);
}

EVERY_DEVICE_TEST(tie, a_cache_of_halves) {
  generate(CONCAT, device, WEFT_PRECISION_FP16);
  generate(GROUP_QUERY, device, WEFT_PRECISION_FP16);
}

static void expect_refusal(onnx_model_t *model, int64_t capacity, const char *message) {
  weft_graph_t *graph = load(model);
  weft_graph_t *tied;
  EXPECT_FAILS(tie(graph, 0, capacity, &tied), WEFT_ERROR_UNSUPPORTED, message);
  EXPECT(!tied);
  weft_graph_destroy(graph);
}

// The plain decoder with one more output.
static void expect_refusal_of(const char *op, const char *inputs, const char *message) {
  onnx_model_t *model = decoder(CONCAT);
  integers(model, "[-1]", "-1");
  onnx_node(model, op, inputs, "extra")->name = "culprit";
  onnx_outputs(model, "extra");
  expect_refusal(model, CAPACITY, message);
}

TEST(tie, refuses_what_would_see_the_padding) {
  expect_refusal_of("ReduceMean", "present.0.key", "\"culprit\": it might read beyond the tokens so far");
  expect_refusal_of("ReduceSum", "scores", "\"culprit\": it might read beyond the tokens so far");
  expect_refusal_of("Gather", "columns [-1]", "\"culprit\": it might read beyond the tokens so far");
  expect_refusal_of("Neg", "past_key_values.0.key",
                    "\"culprit\": it reads \"past_key_values.0.key\" without appending");
  expect_refusal_of("Reshape", "present.0.key [-1]", "\"culprit\": its shape depends on the past's length");
  expect_refusal_of("Neg", "weights", "output \"extra\" grows with the past");
  expect_refusal(decoder(GROUP_QUERY), CAPACITY + 1, "does not reach a total length of 7");
}

TEST(tie, refuses_other_graphs_and_options) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "2");
  onnx_node(model, "Relu", "x", "y");
  onnx_outputs(model, "y");
  expect_refusal(model, CAPACITY, "the model has no input \"past_key_values.X\"");
  weft_graph_t *graph = load(decoder(CONCAT));
  weft_graph_t *tied, *again;
  EXPECT_FAILS(tie(graph, 0, 0, &tied), WEFT_ERROR_ARGUMENT, "needs a capacity");
  EXPECT_FAILS(tie(graph, WEFT_I8, 1, &tied), WEFT_ERROR_ARGUMENT, "holds f32, f16 or bf16");
  EXPECT_OK(tie(graph, 0, 2, &tied));
  EXPECT_FAILS(tie(tied, 0, 2, &again), WEFT_ERROR_UNSUPPORTED, "it is tied already");
  weft_session_t *session = test_session(tied, TEST_DEFAULTS);
  EXPECT_FAILS(feed(session, 0, 3), WEFT_ERROR_GRAPH, "holds only 2 tokens");
  weft_session_destroy(session);
  weft_graph_destroy(tied);
  weft_graph_destroy(graph);
}
