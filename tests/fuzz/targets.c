// Taking a file as far as the command would.
#include "tests/fuzz/targets.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "runtime/formats/npy.h"
#include "runtime/formats/onnx/onnx.h"
#include "runtime/formats/safetensors.h"
#include "runtime/formats/sw/sw.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"
#include "weft/weft.h"

enum { OPEN_DIMENSION = 2, SMALL_ELEMENTS = 1 << 12, SMALL_PARAMETER_BYTES = 1 << 20 };

static bool is_small(const weft_type_t *type) {
  return weft_type_count(type) >= 0 && weft_type_count(type) <= SMALL_ELEMENTS;
}

// A valid model may ask for any amount of work, and a loop may never end.
static bool runs_quickly(const weft_plan_t *plan) {
  for (size_t i = 0; i < plan->graph->values.count; i++) {
    if (!is_small(&plan->graph->values.items[i]->type)) return false;
  }
  for (size_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    if (step->node->op == &weft_op_while || step->node->op == &weft_op_loop) return false;
    for (int region = 0; region < WEFT_MAX_REGIONS; region++) {
      if (step->regions[region] && !runs_quickly(step->regions[region])) return false;
    }
  }
  return true;
}

// Elements count 1, 2, 0 and round again. NULL if an input is large.
static weft_tensor_t *make_inputs(weft_pool_t *pool, const weft_graph_t *graph) {
  weft_tensor_t *inputs = WEFT_NEW(pool, weft_tensor_t, weft_graph_input_count(graph));
  for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
    weft_type_t type = weft_value_type(graph, weft_graph_input_at(graph, i));
    if (type.rank == WEFT_RANK_UNKNOWN) type.rank = 0;
    for (int axis = 0; axis < type.rank; axis++) {
      if (type.dims[axis] < 0) type.dims[axis] = OPEN_DIMENSION;
    }
    if (!is_small(&type)) return NULL;
    inputs[i] = (weft_tensor_t){type, weft_pool_allocate(pool, weft_type_bytes(&type), 1)};
    for (int64_t j = 0; j < weft_type_count(&type); j++) weft_tensor_set(&inputs[i], j, (double)((j + 1) % 3));
  }
  return inputs;
}

static weft_status_t run(const weft_graph_t *graph, const weft_tensor_t *inputs) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CPU;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_status_t status = weft_engine_create(graph, &options, &engine);
  if (status == WEFT_OK) status = weft_session_create(engine, &session);
  for (size_t i = 0; status == WEFT_OK && i < weft_graph_input_count(graph); i++)
    status = weft_session_set_input(session, weft_graph_input_name(graph, i), &inputs[i]);
  if (status == WEFT_OK) status = weft_session_run(session);
  for (size_t i = 0; status == WEFT_OK && i < weft_graph_output_count(graph); i++)
    status = weft_session_output(session, i, &(weft_tensor_t){0});
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  return status;
}

static weft_status_t try_and_destroy(weft_graph_t *graph) {
  weft_pool_t pool = {0};
  weft_plan_t *plan = NULL;
  const weft_tensor_t *inputs = make_inputs(&pool, graph);
  weft_status_t status = inputs ? weft_plan_create(graph, NULL, inputs, &plan) : WEFT_OK;
  if (plan && runs_quickly(plan)) status = run(graph, inputs);
  weft_plan_destroy(plan);
  weft_pool_clear(&pool);
  weft_graph_destroy(graph);
  return status;
}

// With no context, no name is bound, and no code in the file is allowed to run.
static weft_status_t try_model(const uint8_t *data, size_t size) {
  weft_graph_t *graph;
  WEFT_TRY(weft_graph_load_memory(data, size, NULL, &graph));
  return try_and_destroy(graph);
}

// A few bytes of text can ask for gigabytes of parameters, so these have a lower limit here.
weft_status_t fuzz_sw(const uint8_t *data, size_t size) {
  weft_graph_t *graph;
  WEFT_TRY(weft_graph_create(NULL, &graph));
  weft_status_t status = weft_sw_read(&(weft_source_t){.bytes = {data, size}}, SMALL_PARAMETER_BYTES, graph);
  if (status == WEFT_OK) return try_and_destroy(graph);
  weft_graph_destroy(graph);
  return status;
}

weft_status_t fuzz_onnx(const uint8_t *data, size_t size) {
  return try_model(data, size);
}

weft_status_t fuzz_weft(const uint8_t *data, size_t size) {
  if (size < SHA256_DIGEST_LENGTH) return try_model(data, size);
  size_t body = size - SHA256_DIGEST_LENGTH;
  uint8_t *corrected = memcpy(malloc(size), data, body);
  SHA256(data, body, corrected + body);
  weft_status_t status = try_model(corrected, size);
  free(corrected);
  return status;
}

// Reads the last element, so that a sanitizer sees data that is shorter than its type.
static void touch(const weft_tensor_t *tensor) {
  int64_t count = weft_type_count(&tensor->type);
  if (count) (void)weft_tensor_get(tensor, count - 1);
}

static weft_status_t touch_and_free(weft_tensor_t *tensor) {
  touch(tensor);
  weft_tensor_free(tensor);
  return WEFT_OK;
}

weft_status_t fuzz_npy(const uint8_t *data, size_t size) {
  weft_tensor_t tensor;
  WEFT_TRY(weft_npy_read((weft_bytes_t){data, size}, &tensor));
  return touch_and_free(&tensor);
}

weft_status_t fuzz_tensor(const uint8_t *data, size_t size) {
  weft_tensor_t tensor;
  WEFT_TRY(weft_onnx_read_tensor(&(weft_source_t){.bytes = {data, size}}, NULL, &tensor));
  return touch_and_free(&tensor);
}

weft_status_t fuzz_safetensors(const uint8_t *data, size_t size) {
  weft_safetensors_t *file;
  WEFT_TRY(weft_safetensors_read(NULL, (weft_bytes_t){data, size}, &file));
  for (size_t i = 0; i < weft_safetensors_count(file); i++) {
    weft_tensor_t tensor;
    if (weft_safetensors_find(file, weft_safetensors_name(file, i), &tensor) == WEFT_OK) touch(&tensor);
  }
  weft_safetensors_close(file);
  return WEFT_OK;
}
