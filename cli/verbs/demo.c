// weft demo: a small classifier with seeded weights, built through the C API and run once.
#include <math.h>
#include <stdlib.h>

#include "common/job.h"

enum { PIXELS = 784, HIDDEN = 256, CLASSES = 10 };

static weft_value_t add_weight(weft_graph_t *graph, weft_type_t type, double scale) {
  weft_tensor_t tensor = generate_tensor(type, scale, (unsigned)weft_graph_value_count(graph));
  weft_value_t weight = weft_graph_weight(graph, NULL, &tensor);
  free(tensor.data);
  return weight;
}

static weft_value_t add_layer(weft_graph_t *graph, const char *name, weft_value_t x, int64_t in, int64_t out) {
  weft_value_t weight = add_weight(graph, WEFT_TYPE(WEFT_F32, out, in), sqrt(6.0 / (double)in));
  weft_value_t bias = add_weight(graph, WEFT_TYPE(WEFT_F32, out), 0.1);
  weft_graph_name_next(graph, name);
  return weft_linear(graph, x, weight, bias);
}

static bool build_classifier(weft_graph_t *graph) {
  weft_value_t x = weft_graph_input(graph, "pixels", WEFT_TYPE(WEFT_F32, 1, PIXELS));
  x = weft_relu(graph, add_layer(graph, "first", x, PIXELS, HIDDEN));
  x = weft_relu(graph, add_layer(graph, "second", x, HIDDEN, HIDDEN));
  weft_graph_output(graph, "scores", weft_softmax(graph, add_layer(graph, "last", x, HIDDEN, CLASSES), -1));
  return weft_graph_status(graph) == WEFT_OK || fail("%s", weft_graph_error(graph, 0));
}

static void print_result(const job_t *job, const weft_tensor_t *scores, double microseconds) {
  const weft_device_info_t *device = weft_engine_device(job->engine);
  size_t kernels = weft_session_kernel_count(job->session);
  print_line("model   a %d-%d-%d-%d MLP with seeded weights, %zu nodes", PIXELS, HIDDEN, HIDDEN, CLASSES,
             weft_graph_node_count(job->graph));
  if (device->device == WEFT_DEVICE_CUDA) {
    print_line("ran on  %s, as one CUDA graph of %zu kernels, in %.1f us", device->name, kernels, microseconds);
  } else {
    print_line("ran on  %s, as %zu steps, in %.1f us", device->name, kernels, microseconds);
  }
  int best = 0;
  print("scores ");
  for (int i = 0; i < CLASSES; i++) {
    print(" %.4f", weft_tensor_get(scores, i));
    if (weft_tensor_get(scores, i) > weft_tensor_get(scores, best)) best = i;
  }
  end_line();
  print_line("class   %d", best);
}

static bool demo(job_t *job, const command_t *command) {
  double microseconds;
  weft_tensor_t scores;
  bool built = succeeded(weft_graph_create(command->context, &job->loaded)) && build_classifier(job->loaded);
  job->graph = job->loaded;
  bool ran = built && gather_inputs(command, job->graph, INPUTS_UNANNOUNCED, &job->inputs) &&
             compile_job(job, command) && succeeded(weft_session_run(job->session)) &&
             succeeded(weft_session_time(job->session, &microseconds)) &&
             succeeded(weft_session_output(job->session, 0, &scores));
  if (ran) print_result(job, &scores, microseconds);
  return ran;
}

const verb_t demo_verb = {
    .name = "demo",
    .summary = "Build a small model through the C API and run it, to check the installation.",
    .example = "weft demo --device cuda",
    .options = OPTIONS_ENGINE,
    .act = demo,
};
