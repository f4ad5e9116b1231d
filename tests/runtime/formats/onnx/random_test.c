// The random operators draw from the right distributions, afresh at each launch, and alike in every new session.
#include "tests/support/every_device.h"
#include "tests/support/onnx_model.h"
#include "weft/state.h"

enum { DRAWS = 4096 };

// Its initialiser x is [0, log 3, -inf], and its value `wide` is DRAWS times 0.25.
static onnx_model_t *start(void) {
  static const float x[] = {0, 1.0986123F, -INFINITY};
  static const float quarter = 0.25F;
  static const int64_t count = DRAWS;
  onnx_model_t *model = onnx_model(22);
  onnx_set_raw(onnx_initializer(model, "x", ONNX_F32, "1 3"), x, sizeof x);
  onnx_set_raw(onnx_initializer(model, "quarter", ONNX_F32, ""), &quarter, sizeof quarter);
  onnx_set_raw(onnx_initializer(model, "count", ONNX_I64, "1"), &count, sizeof count);
  onnx_node(model, "Expand", "quarter count", "wide");
  return model;
}

static weft_session_t *open_session(onnx_model_t *model, const char *outputs, weft_device_t device) {
  onnx_outputs(model, outputs);
  weft_graph_t *graph = NULL;
  weft_session_t *session = NULL;
  if (EXPECT_OK(weft_graph_load(onnx_save(model, "model").text, NULL, &graph)))
    session = test_session(graph, TEST_OPTIONS(.device = device));
  weft_graph_destroy(graph);
  return session;
}

static void expect_moments(weft_session_t *session, size_t index, double mean, double deviation) {
  weft_tensor_t draws;
  ASSERT_OK(weft_session_output(session, index, &draws));
  ASSERT(weft_type_count(&draws.type) == DRAWS);
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < DRAWS; i++) {
    sum += weft_tensor_get(&draws, i);
    squares += pow(weft_tensor_get(&draws, i) - mean, 2);
  }
  // Each bound is about four standard errors.
  EXPECT_NEAR(sum / DRAWS, mean, deviation / 16);
  EXPECT_NEAR(sqrt(squares / DRAWS), deviation, deviation / 20);
}

EVERY_DEVICE_TEST(onnx_random, each_operator_has_its_distribution) {
  onnx_model_t *model = start();
  onnx_node(model, "RandomNormalLike", "wide", "normal");
  ONNX_SET(model, "mean", FLOAT, f, 3);
  ONNX_SET(model, "scale", FLOAT, f, 2);
  onnx_node(model, "RandomUniform", "", "uniform");
  onnx_integers(model, "shape", "64 64");
  ONNX_SET(model, "low", FLOAT, f, -1);
  ONNX_SET(model, "high", FLOAT, f, 5);
  onnx_node(model, "Bernoulli", "wide", "coin");
  onnx_node(model, "Multinomial", "x", "class");
  ONNX_SET(model, "sample_size", INT, i, DRAWS);
  onnx_set_raw(onnx_initializer(model, "training", ONNX_BOOL, ""), "\1", 1);
  onnx_node(model, "Dropout", "wide quarter training", "dropped mask");
  weft_session_t *session = open_session(model, "normal uniform coin class dropped mask", device);
  if (session && EXPECT_OK(weft_session_run(session))) {
    double spread = sqrt(0.25 * 0.75);
    expect_moments(session, 0, 3, 2);
    expect_moments(session, 1, 2, sqrt(3));
    expect_moments(session, 2, 0.25, spread);
    expect_moments(session, 3, 0.75, spread);
    expect_moments(session, 4, 0.25, spread / 3);
    for (int64_t i = 0; i < 64; i++)
      EXPECT_NEAR(test_output_element(session, 4, i), test_output_element(session, 5, i) / 3, 1e-6);
  }
  weft_session_destroy(session);
}

static weft_session_t *four_nodes(weft_device_t device) {
  static const char *const names[] = {"a", "b", "seeded", "twin"};
  onnx_model_t *model = start();
  for (size_t i = 0; i < WEFT_COUNT(names); i++) {
    onnx_node(model, "RandomUniformLike", "x", names[i]);
    if (i >= 2) ONNX_SET(model, "seed", FLOAT, f, 7);
  }
  return open_session(model, "a b seeded twin", device);
}

static double next_draw(weft_session_t *session) {
  return EXPECT_OK(weft_session_run(session)) ? test_output_element(session, 2, 0) : NAN;
}

EVERY_DEVICE_TEST(onnx_random, launches_differ_and_sessions_repeat) {
  weft_session_t *session = four_nodes(device);
  weft_session_t *other = four_nodes(WEFT_DEVICE_REFERENCE);
  if (session && other) {
    double first = next_draw(session);
    EXPECT(test_output_element(session, 0, 0) != test_output_element(session, 1, 0));
    EXPECT(test_output_element(session, 3, 0) == first);
    double second = next_draw(session);
    EXPECT(first != second);
    EXPECT(next_draw(other) == first);
    EXPECT(next_draw(other) == second);
    EXPECT_OK(weft_session_reset_state(session, NULL));
    EXPECT(next_draw(session) == first);
    EXPECT_OK(weft_session_set_state(session, "onnx.random", &(weft_tensor_t){{.dtype = WEFT_U64}, &(uint64_t){1}}));
    double reseeded = next_draw(session);
    EXPECT(reseeded != first && reseeded != second);
  }
  weft_session_destroy(session);
  weft_session_destroy(other);
}

TEST(onnx_random, a_subgraph_cannot_draw) {
  static const char *const attributes[] = {"then_branch", "else_branch"};
  onnx_model_t *model = start();
  onnx_input(model, "flag", ONNX_BOOL, "");
  onnx_node(model, "If", "flag", "y");
  for (size_t i = 0; i < WEFT_COUNT(attributes); i++) {
    onnx_model_t *branch = onnx_model(22);
    onnx_node(branch, "RandomNormalLike", "x", "noise");
    onnx_outputs(branch, "noise");
    onnx_subgraph(model, attributes[i], branch);
  }
  onnx_outputs(model, "y");
  weft_graph_t *graph = NULL;
  EXPECT_FAILS(weft_graph_load(onnx_save(model, "model").text, NULL, &graph), WEFT_ERROR_UNSUPPORTED,
               "draw them outside");
}
