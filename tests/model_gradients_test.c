// Each generated case has gradients that agree with a finite difference along a random direction through all of its
// weights and float inputs.
#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/support/device.h"
#include "tests/support/model_case.h"
#include "tests/support/projection.h"

// The models are float32. A long step crosses kinks and a short one drowns in rounding, so the best of these counts.
static const double steps[] = {1e-3, 1e-4, 1e-5};
static const double tolerance = 1e-2;

// An input or a weight, which moves by `direction` times the distance.
typedef struct variable {
  weft_value_t id;
  const char *name;
  weft_tensor_t start, direction;
} variable_t;

typedef struct model {
  weft_pool_t pool;
  weft_graph_t *graph;
  WEFT_LIST(weft_weight_t) inputs;
  WEFT_LIST(variable_t) variables;
  size_t projection;
} model_t;

static weft_tensor_t copy_of(model_t *model, weft_type_t type, const void *data) {
  return (weft_tensor_t){type, weft_pool_copy(&model->pool, data, weft_type_bytes(&type), 1)};
}

static void add_variable(model_t *model, weft_value_t id, const char *name, weft_tensor_t start) {
  if (!weft_dtype_is_float(start.type.dtype) || !weft_type_count(&start.type)) return;
  variable_t variable = {id, name, start, copy_of(model, start.type, start.data)};
  uint64_t seed = id;
  for (int64_t i = 0; i < weft_type_count(&start.type); i++)
    weft_tensor_set(&variable.direction, i, weft_random_signed(&seed));
  WEFT_PUSH(&model->pool, model->variables, variable);
}

static weft_status_t load(model_t *model, const char *folder) {
  WEFT_TRY(weft_graph_load(weft_pool_format(&model->pool, "%s/model.onnx", folder), NULL, &model->graph));
  const weft_graph_t *graph = model->graph;
  for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
    weft_tensor_t loaded;
    WEFT_TRY(weft_tensor_load(weft_pool_format(&model->pool, "%s/test_data_set_0/input_%zu.pb", folder, i), &loaded));
    weft_weight_t input = {weft_graph_input_name(graph, i), copy_of(model, loaded.type, loaded.data)};
    weft_tensor_free(&loaded);
    WEFT_PUSH(&model->pool, model->inputs, input);
    add_variable(model, weft_graph_input_at(graph, i), input.name, input.tensor);
  }
  for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++) {
    if (weft_value_kind(graph, id) != WEFT_VALUE_WEIGHT) continue;
    add_variable(model, id, weft_value_name(graph, id),
                 copy_of(model, weft_value_type(graph, id), weft_value_data(graph, id)));
  }
  return WEFT_OK;
}

// A session that has run, with the variables moved. NULL on failure.
static weft_session_t *run_moved(model_t *model, weft_device_t device, double distance) {
  WEFT_LIST(weft_weight_t) weights = {0}, inputs = {0};
  for (size_t i = 0; i < model->inputs.count; i++) WEFT_PUSH(&model->pool, inputs, model->inputs.items[i]);
  for (size_t v = 0; v < model->variables.count; v++) {
    const variable_t *x = &model->variables.items[v];
    weft_weight_t moved = {x->name, copy_of(model, x->start.type, x->start.data)};
    for (int64_t i = 0; i < weft_type_count(&x->start.type); i++)
      weft_tensor_set(&moved.tensor, i, weft_tensor_get(&x->start, i) + distance * weft_tensor_get(&x->direction, i));
    if (weft_value_kind(model->graph, x->id) == WEFT_VALUE_WEIGHT) {
      WEFT_PUSH(&model->pool, weights, moved);
    } else {
      WEFT_PUSH(&model->pool, inputs, moved);
    }
  }
  EXPECT_OK(weft_graph_replace_weights(model->graph, weights.items, weights.count, NULL));
  weft_session_t *session = test_session(model->graph, TEST_OPTIONS(.device = device));
  for (size_t i = 0; session && i < inputs.count; i++)
    EXPECT_OK(weft_session_set_input(session, inputs.items[i].name, &inputs.items[i].tensor));
  if (session && EXPECT_OK(weft_session_run(session))) return session;
  weft_session_destroy(session);
  return NULL;
}

static double projection_at(model_t *model, double distance) {
  weft_session_t *session = run_moved(model, WEFT_DEVICE_REFERENCE, distance);
  double projection = test_evaluate(session, model->projection);
  weft_session_destroy(session);
  return projection;
}

static void differentiate(model_t *model, weft_session_t *forward) {
  weft_value_t *xs = WEFT_NEW(&model->pool, weft_value_t, model->variables.count);
  for (size_t i = 0; i < model->variables.count; i++) xs[i] = model->variables.items[i].id;
  weft_value_t y = test_add_projection(model->graph, forward);
  model->projection = test_output_gradients(model->graph, y, xs, model->variables.count);
}

// The slope's terms may cancel, so the error is measured against their norm.
static void expect_slope(model_t *model, weft_session_t *backward) {
  double slope = 0;
  double norm = 0;
  for (size_t v = 0; v < model->variables.count; v++) {
    weft_tensor_t gradient;
    ASSERT_OK(weft_session_output(backward, model->projection + 1 + v, &gradient));
    for (int64_t i = 0; i < weft_type_count(&gradient.type); i++) {
      double term = weft_tensor_get(&gradient, i) * weft_tensor_get(&model->variables.items[v].direction, i);
      slope += term;
      norm = hypot(norm, term);
    }
  }
  double difference = NAN;
  for (size_t i = 0; i < WEFT_COUNT(steps) && !(fabs(slope - difference) <= tolerance * norm); i++)
    difference = (projection_at(model, steps[i]) - projection_at(model, -steps[i])) / (2 * steps[i]);
  EXPECT_NEAR(slope, difference, tolerance * norm);
}

static void check_model(const char *folder, weft_device_t device) {
  model_t model = {0};
  weft_session_t *session = EXPECT_OK(load(&model, folder)) ? run_moved(&model, WEFT_DEVICE_CPU, 0) : NULL;
  if (session) {
    differentiate(&model, session);
    weft_session_destroy(session);
    session = run_moved(&model, device, 0);
  }
  if (session) expect_slope(&model, session);
  weft_session_destroy(session);
  weft_graph_destroy(model.graph);
  weft_pool_clear(&model.pool);
}

static void check_on_cpu(const void *folder) {
  check_model(folder, WEFT_DEVICE_CPU);
}

static void check_on_gpu(const void *folder) {
  if (test_gpu_present()) check_model(folder, WEFT_DEVICE_CUDA);
}

static void register_model(const char *folder, const char *name) {
  test_register("model_gradients", name, __FILE__, __LINE__, check_on_cpu, folder);
  // One transformer has most kinds of backward step, and a simulated GPU is slow to compile them.
  if (strcmp(name, "bert_dynamo") == 0)
    test_register("gpu_model_gradients", name, __FILE__, __LINE__, check_on_gpu, folder);
}

__attribute__((constructor)) static void register_models(void) {
  static weft_pool_t registrations;  // Lasts as long as the process.
  if (model_case_find(&registrations, model_case_folder(), register_model)) return;
  test_register("model_gradients", "all", __FILE__, __LINE__, model_case_skip, NULL);
}
