// Finding and loading a model's file, and making its engines.
#include "model.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "configuration.h"

typedef struct device_engine {
  struct device_engine *next;
  int32_t gpu;
  weft_engine_t *engine;
} device_engine_t;

// As for ONNX Runtime, a model with external data may be a folder that holds model.onnx.
static weft_status_t find_file(const model_t *model, char out_path[PATH_MAX]) {
  const char *folder;
  uint64_t version;
  TRY_TRITON(TRITONBACKEND_ModelRepository(model->handle, &(uint32_t){0}, &folder));
  TRY_TRITON(TRITONBACKEND_ModelVersion(model->handle, &version));
  const char *given = json_string_value(json_object_get(model->config, "default_model_filename"));
  bool is_given = given && *given;
  const char *const *names =
      is_given ? (const char *[]){given, NULL} : (const char *[]){"model.weft", "model.onnx", NULL};
  for (; *names; names++) {
    struct stat facts;
    int length = snprintf(out_path, PATH_MAX, "%s/%" PRIu64 "/%s", folder, version, *names);
    if (length >= PATH_MAX || stat(out_path, &facts) != 0) continue;
    if (S_ISDIR(facts.st_mode)) snprintf(out_path + length, (size_t)(PATH_MAX - length), "/model.onnx");
    return WEFT_OK;
  }
  return weft_report_failure(WEFT_ERROR_IO, "%s/%" PRIu64 " has no %s", folder, version,
                             is_given ? given : "model.weft or model.onnx");
}

static weft_status_t load_graph(model_t *model) {
  char path[PATH_MAX];
  TRY(find_file(model, path));
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = model->context;
  options.allow_device_code = model->parameters.allows_device_code;
  TRY(weft_graph_load(path, &options, &model->graph));
  if (!model->parameters.kv_cache) return WEFT_OK;
  weft_precision_t precision = model->parameters.engine.precision;
  weft_kv_cache_options_t cache = WEFT_KV_CACHE_OPTIONS_INIT;
  cache.capacity = model->parameters.kv_cache;
  if (precision == WEFT_PRECISION_FP16) cache.dtype = WEFT_F16;
  if (precision == WEFT_PRECISION_BF16) cache.dtype = WEFT_BF16;
  weft_graph_t *loaded = model->graph;
  weft_status_t status = weft_graph_tie_kv_cache(loaded, &cache, &model->graph);
  weft_graph_destroy(loaded);
  return status;
}

weft_status_t model_create(triton_model_t *handle, model_t **out_model) {
  model_t *model = *out_model = calloc(1, sizeof *model);
  CHECK_MEMORY(model);
  model->handle = handle;
  pthread_mutex_init(&model->lock, NULL);
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  options.log = log_to_triton;
  TRY(weft_context_create(&options, &model->context));
  TRY(configuration_read(handle, &model->config));
  TRY(parameters_read(model->config, &model->parameters));
  TRY(load_graph(model));
  model->has_state = weft_graph_state_count(model->graph);
  TRY(ports_read(model->graph, &model->parameters, &model->ports));
  return configuration_settle(model);
}

void model_destroy(model_t *model) {
  if (!model) return;
  while (model->engines) {
    device_engine_t *first = model->engines;
    model->engines = first->next;
    weft_engine_destroy(first->engine);
    free(first);
  }
  weft_graph_destroy(model->graph);
  weft_context_destroy(model->context);
  ports_free(&model->ports);
  json_decref(model->config);
  pthread_mutex_destroy(&model->lock);
  free(model);
}

static weft_status_t find_engine(model_t *model, int32_t gpu, weft_engine_t **out_engine) {
  device_engine_t **link = &model->engines;
  while (*link && (*link)->gpu != gpu) link = &(*link)->next;
  if (!*link) CHECK_MEMORY(*link = calloc(1, sizeof **link));
  device_engine_t *found = *link;
  found->gpu = gpu;
  if (!found->engine) {
    if (!model->graph) TRY(load_graph(model));
    weft_engine_options_t options = model->parameters.engine;
    options.device = gpu < 0 ? WEFT_DEVICE_CPU : WEFT_DEVICE_CUDA;
    options.device_index = gpu < 0 ? 0 : (uint32_t)gpu;
    TRY(weft_engine_create(model->graph, &options, &found->engine));
    weft_graph_destroy(model->graph);
    model->graph = NULL;
  }
  *out_engine = found->engine;
  return WEFT_OK;
}

weft_status_t model_engine(model_t *model, int32_t gpu, weft_engine_t **out_engine) {
  pthread_mutex_lock(&model->lock);
  weft_status_t status = find_engine(model, gpu, out_engine);
  pthread_mutex_unlock(&model->lock);
  return status;
}
