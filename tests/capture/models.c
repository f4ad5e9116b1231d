// The models, and running them on both devices.
#include "tests/capture/models.h"

#include "runtime/base/random.h"

enum { MOST_ELEMENTS = 1024 };

#define INPUT_TYPE WEFT_TYPE(WEFT_F32, 2, 64)

static weft_tensor_t random_tensor(weft_type_t type, uint64_t seed, float *out_data) {
  for (int64_t i = 0; i < weft_type_count(&type); i++) out_data[i] = (float)weft_random_signed(&seed) / 2;
  return (weft_tensor_t){type, out_data};
}

static weft_value_t weight(weft_graph_t *graph, weft_type_t type) {
  float data[MOST_ELEMENTS];
  weft_tensor_t tensor = random_tensor(type, weft_graph_value_count(graph), data);
  return weft_graph_weight(graph, NULL, &tensor);
}

static weft_value_t layer(weft_graph_t *graph, const char *name, weft_value_t x, int64_t width) {
  weft_value_t matrix = weight(graph, WEFT_TYPE(WEFT_F32, width, weft_value_type(graph, x).dims[1]));
  weft_value_t bias = weight(graph, WEFT_TYPE(WEFT_F32, width));
  weft_graph_name_next(graph, name);
  return weft_linear(graph, x, matrix, bias);
}

weft_value_t model_mlp(weft_graph_t *graph, weft_value_t x) {
  weft_value_t hidden = layer(graph, "hidden", x, 16);
  weft_graph_name_next(graph, "rectify");
  weft_value_t logits = layer(graph, "logits", weft_relu(graph, hidden), 10);
  weft_graph_name_next(graph, "scores");
  return weft_softmax(graph, logits, -1);
}

weft_value_t model_generated(weft_graph_t *graph, weft_value_t x) {
  weft_value_t normal = weft_layer_norm(graph, weft_tanh(graph, x), WEFT_NONE, WEFT_NONE, 1e-5);
  return weft_sum(graph, weft_sigmoid(graph, normal), 0, false);
}

weft_value_t model_mixed(weft_graph_t *graph, weft_value_t x) {
  weft_value_t image = weft_reshape(graph, x, (int64_t[]){2, 4, 4, 4}, 4);
  weft_value_t filters = weight(graph, WEFT_TYPE(WEFT_F32, 4, 4, 3, 3));
  weft_value_t bias = weight(graph, WEFT_TYPE(WEFT_F32, 4));
  image = weft_relu(graph, weft_conv2d(graph, image, filters, bias, 1, 1, 1));
  image = weft_max_pool2d(graph, image, 2, 2, 0);
  weft_value_t heads = weft_cast(graph, weft_reshape(graph, x, (int64_t[]){2, 2, 4, 8}, 4), WEFT_F16);
  weft_value_t mask = weft_cast(graph, weight(graph, WEFT_TYPE(WEFT_F32, 4)), WEFT_F16);
  heads = weft_cast(graph, weft_attention(graph, heads, heads, heads, mask), WEFT_F32);
  weft_value_t parts[] = {weft_reshape(graph, image, (int64_t[]){2, -1}, 2),
                          weft_reshape(graph, heads, (int64_t[]){2, -1}, 2), weft_relu(graph, model_mlp(graph, x))};
  return weft_concat(graph, parts, WEFT_COUNT(parts), 1);
}

weft_session_t *model_open(model_t *model, weft_engine_options_t options) {
  weft_graph_t *graph;
  if (!EXPECT_OK(weft_graph_create(NULL, &graph))) return NULL;
  weft_graph_output(graph, "y", model(graph, weft_graph_input(graph, "x", INPUT_TYPE)));
  float data[MOST_ELEMENTS];
  weft_tensor_t x = random_tensor(INPUT_TYPE, 0, data);
  weft_engine_t *engine;
  weft_session_t *session = NULL;
  bool is_ready = EXPECT_OK(weft_engine_create(graph, &options, &engine)) &&
                  EXPECT_OK(weft_session_create(engine, &session)) &&
                  EXPECT_OK(weft_session_set_input(session, "x", &x)) && EXPECT_OK(weft_session_prepare(session));
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  if (is_ready) return session;
  weft_session_destroy(session);
  return NULL;
}

void model_expect_output(model_t *model, weft_session_t *session, double within) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_REFERENCE;
  weft_session_t *oracle = model_open(model, options);
  weft_tensor_t got;
  weft_tensor_t want;
  if (EXPECT_OK(weft_session_run(oracle)) && EXPECT_OK(weft_session_output(oracle, 0, &want)) &&
      EXPECT_OK(weft_session_output(session, 0, &got))) {
    double error = 0;
    double size = 0;
    for (int64_t i = 0; i < weft_type_count(&want.type); i++) {
      error = hypot(error, weft_tensor_get(&got, i) - weft_tensor_get(&want, i));
      size = hypot(size, weft_tensor_get(&want, i));
    }
    EXPECT_NEAR(error / size, 0, within);
  }
  weft_session_destroy(oracle);
}

void model_check_session(model_t *model, weft_session_t *session, void (*inspect)(weft_session_t *session)) {
  ASSERT(session);
  bool has_halves = model == model_mixed;
  if (EXPECT_OK(weft_session_run(session))) model_expect_output(model, session, has_halves ? 1e-3 : 1e-5);
  if (inspect) inspect(session);
  weft_session_destroy(session);
}

native_graph_t native_graph_read(const weft_session_t *session) {
  cudaGraph_t graph = weft_session_native_graph(session);
  native_graph_t native = {.node_count = NATIVE_MOST, .edge_count = NATIVE_MOST};
  if (!EXPECT_EQ(cudaGraphGetNodes(graph, native.nodes, &native.node_count), cudaSuccess) ||
      !EXPECT_EQ(cudaGraphGetEdges(graph, native.from, native.to, native.edges, &native.edge_count), cudaSuccess)) {
    return (native_graph_t){0};
  }
  EXPECT(native.node_count < NATIVE_MOST && native.edge_count < NATIVE_MOST);
  return native;
}

size_t native_graph_programmatic_edges(const native_graph_t *native) {
  size_t count = 0;
  for (size_t i = 0; i < native->edge_count; i++) count += native->edges[i].type == cudaGraphDependencyTypeProgrammatic;
  return count;
}
