// One CUDA graph with the application's own kernel, two models that run side by side, and a conditional. Pixels are
// normalised and scored twice, and the device picks the model that is more sure.
#include <stdio.h>
#include <weft/weft.h>

enum { PIXELS = 4, CLASSES = 2 };

#define SCORES WEFT_TYPE(WEFT_F32, 1, CLASSES)
#define FEATURES WEFT_TYPE(WEFT_F32, 1, PIXELS)

static const char normalise_source[] =
    "extern \"C\" __global__ void normalise(const unsigned char *pixels, float gain, float *features) {\n"
    "  features[threadIdx.x] = gain * pixels[threadIdx.x] / 255;\n"
    "}\n";

static weft_value_t normalise(weft_graph_t *graph, weft_value_t pixels, weft_value_t gain) {
  weft_buffer_t features = weft_graph_buffer(graph, "features", FEATURES);
  weft_argument_t arguments[] = {{WEFT_ARGUMENT_READ, .value = pixels},
                                 {WEFT_ARGUMENT_SCALAR, .value = gain},
                                 {WEFT_ARGUMENT_WRITE, .buffer = features}};
  weft_kernel_spec_t kernel = WEFT_KERNEL_SPEC_INIT;
  kernel.entry = "normalise";
  kernel.code = normalise_source;
  kernel.block[0] = PIXELS;
  kernel.arguments = arguments;
  kernel.argument_count = 3;
  weft_kernel(graph, &kernel);
  return weft_buffer_read(graph, features);
}

// Inlines a model, which could as well come from a file, and hints all its nodes onto one lane.
static weft_value_t classify(weft_graph_t *graph, const char *name, void *weights, int32_t lane,
                             weft_value_t features) {
  weft_graph_t *model;
  weft_graph_create(NULL, &model);
  weft_value_t matrix =
      weft_graph_weight(model, "matrix", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, CLASSES, PIXELS), weights});
  weft_value_t logits = weft_linear(model, weft_graph_input(model, "features", FEATURES), matrix, WEFT_NONE);
  weft_graph_output(model, "scores", weft_softmax(model, logits, -1));
  for (weft_node_t node = 1; node <= weft_graph_node_count(model); node++) weft_node_set_stream(model, node, lane);
  weft_value_t scores;
  weft_graph_inline(graph, model, name, &features, 1, &scores, 1);
  weft_graph_destroy(model);
  return scores;
}

static weft_value_t sureness(weft_graph_t *graph, weft_value_t scores) {
  return weft_sum(graph, weft_mul(graph, scores, scores), -1, false);
}

// A branch that gives one of its two inputs.
static weft_graph_t *branch(int chosen) {
  weft_graph_t *graph;
  weft_graph_create(NULL, &graph);
  weft_value_t first = weft_graph_input(graph, "first", SCORES);
  weft_value_t second = weft_graph_input(graph, "second", SCORES);
  weft_graph_output(graph, "scores", chosen ? second : first);
  return graph;
}

static weft_graph_t *pipeline(void) {
  static float left[CLASSES][PIXELS] = {{1, 0, 0, 0}, {0, 1, 0, 0}};
  static float right[CLASSES][PIXELS] = {{0, 0, 1, 0}, {0, 0, 0, 1}};
  weft_graph_t *graph;
  weft_graph_create(NULL, &graph);
  weft_value_t pixels = weft_graph_input(graph, "pixels", WEFT_TYPE(WEFT_U8, PIXELS));
  weft_value_t features = normalise(graph, pixels, weft_graph_input(graph, "gain", (weft_type_t){.dtype = WEFT_F32}));
  weft_value_t scores[] = {classify(graph, "left.", left, 0, features), classify(graph, "right.", right, 1, features)};

  weft_value_t left_wins = weft_binary(graph, "greater", sureness(graph, scores[0]), sureness(graph, scores[1]));
  weft_graph_t *branches[] = {branch(0), branch(1)};
  weft_value_t best;
  weft_if(graph, left_wins, branches[0], branches[1], scores, 2, &best, 1);
  weft_graph_output(graph, "scores", best);
  for (int i = 0; i < 2; i++) weft_graph_destroy(branches[i]);
  return graph;
}

static bool score(weft_session_t *session, void *pixels, float gain) {
  weft_input_t request[] = {{"pixels", {WEFT_TYPE(WEFT_U8, PIXELS), pixels}}, {"gain", {{.dtype = WEFT_F32}, &gain}}};
  weft_tensor_t scores;
  if (weft_session_infer(session, request, 2) != WEFT_OK || weft_session_output(session, 0, &scores) != WEFT_OK)
    return false;
  printf("scores %.3f %.3f from %zu lanes\n", weft_tensor_get(&scores, 0), weft_tensor_get(&scores, 1),
         weft_plan_info(weft_session_plan(session))->lane_count);
  return true;
}

int main(void) {
  weft_graph_t *graph = pipeline();
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CUDA;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  bool succeeded = weft_engine_create(graph, &options, &engine) == WEFT_OK &&
                   weft_session_create(engine, &session) == WEFT_OK && score(session, (uint8_t[]){255, 0, 9, 9}, 1) &&
                   score(session, (uint8_t[]){9, 9, 0, 255}, 2);
  if (!succeeded) fprintf(stderr, "pipeline: %s\n", weft_last_error());
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  return !succeeded;
}
