// An engine's lifetime, and the choice of its device.
#define _GNU_SOURCE  // For a lock that prefers writers.
#include "runtime/engine/engine.h"

#include "runtime/base/context.h"
#include "runtime/engine/cuts.h"
#include "runtime/ir/api/seal.h"
#include "runtime/ir/api/weights.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/build/shape_inputs.h"
#include "runtime/ir/graph/builtin.h"

static weft_status_t open_kind(weft_engine_t *engine, const weft_device_kind_t *kind) {
  if (engine->device) engine->backend->close(engine->device);
  engine->kind = kind;
  engine->backend = kind->backend;
  engine->device = NULL;
  weft_status_t status = kind->backend->open(engine->context, &engine->options, &engine->info, &engine->device);
  engine->info.device = kind->device;
  return status;
}

static weft_status_t open_device(weft_engine_t *engine) {
  const weft_device_kind_t *kind = engine->kind;
  if (!kind) WEFT_TRY(weft_device_kind_find(engine->options.device, &kind));
  weft_status_t status = open_kind(engine, kind);
  if (engine->options.device != WEFT_DEVICE_AUTO) return status;
  for (size_t i = 1; status == WEFT_ERROR_NO_DEVICE && (kind = weft_device_kind_at(i)); i++) {
    weft_log(engine->context, WEFT_LOG_NOTICE, "running on the CPU: %s", weft_last_error());
    status = open_kind(engine, kind);
  }
  return status;
}

static weft_status_t open_tuner(weft_engine_t *engine) {
  const weft_backend_t *backend = engine->backend;
  const char *device = backend->use_tuner ? backend->use_tuner(engine->device, &engine->info, &engine->tuner) : NULL;
  weft_status_t status = weft_tuner_open(&engine->tuner, engine->graph, &engine->options, device);
  engine->options.cache_directory = NULL;  // It was only borrowed.
  return status;
}

static bool has_kernel(const weft_graph_t *graph) {
  for (size_t i = 0; graph && i < graph->nodes.count; i++) {
    const weft_ir_node_t *node = graph->nodes.items[i];
    if (node->op == &weft_op_kernel || has_kernel(node->regions[0]) || has_kernel(node->regions[1])) return true;
  }
  return false;
}

static weft_status_t survey_inputs(weft_engine_t *engine) {
  weft_graph_t *graph = engine->graph;
  engine->ports_by_name.pool = &graph->pool;
  for (weft_port_t *port = graph->inputs.items; port < graph->inputs.items + graph->inputs.count; port++)
    WEFT_CHECK_MEMORY(weft_table_put_string(&engine->ports_by_name, port->name, port));
  engine->whole = (weft_stage_t){.graph = graph, .source = graph, .name = ""};
  WEFT_CHECK_MEMORY(engine->whole.decides_shape = weft_find_shape_deciders(graph, &graph->pool));
  weft_pool_t scratch = {.context = engine->context};
  weft_cuts_t cuts;
  weft_status_t status = weft_cuts_find(graph, WEFT_NONE, &scratch, &cuts);
  engine->has_cuts = cuts.has_any;
  weft_pool_clear(&scratch);
  return status;
}

static weft_status_t set_up(weft_engine_t *engine, const weft_graph_t *graph, const weft_engine_options_t *options) {
  WEFT_TRY(weft_options_resolve(options, &engine->options));
  if (!engine->options.plan_cache_bytes) engine->options.plan_cache_bytes = 256 << 20;
  WEFT_TRY(weft_graph_seal(graph, &engine->graph));
  WEFT_TRY(weft_graph_add_handles(engine->graph, &engine->spares.keeper));
  bool has_purpose = engine->graph->outputs.count;
  for (size_t i = 0; !has_purpose && i < graph->nodes.count; i++)
    has_purpose = weft_node_is_pinned(graph->nodes.items[i]);
  WEFT_REQUIRE(has_purpose, WEFT_ERROR_GRAPH, "the graph has no output and no effect");
  WEFT_TRY(survey_inputs(engine));
  engine->passes_scalars = has_kernel(engine->graph);
  WEFT_TRY(open_device(engine));
  WEFT_TRY(open_tuner(engine));
  return weft_graph_check_support(engine->graph, engine->backend);
}

weft_status_t weft_engine_create(const weft_graph_t *graph, const weft_engine_options_t *options,
                                 weft_engine_t **out_engine) {
  return weft_engine_create_on(NULL, graph, options, out_engine);
}

weft_status_t weft_engine_create_on(const weft_device_kind_t *kind, const weft_graph_t *graph,
                                    const weft_engine_options_t *options, weft_engine_t **out_engine) {
  WEFT_REQUIRE(out_engine, WEFT_ERROR_ARGUMENT, "out_engine is NULL");
  *out_engine = NULL;
  if (!graph) return weft_graph_report(graph);
  weft_engine_t *engine = weft_allocate(graph->pool.context, 1, sizeof *engine);
  WEFT_CHECK_MEMORY(engine);
  atomic_init(&engine->references, 1);
  engine->context = graph->pool.context;
  engine->kind = kind;
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&engine->compile_lock, &recursive);
  pthread_mutex_init(&engine->lock, NULL);
  pthread_mutex_init(&engine->stage_lock, NULL);
  engine->stage_pool.context = engine->context;
  engine->launch_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  weft_constants_open(engine);
  weft_spares_open(engine);
  weft_status_t status = set_up(engine, graph, options);
  if (status != WEFT_OK) {
    weft_engine_destroy(engine);
    return status;
  }
  *out_engine = engine;
  return WEFT_OK;
}

void weft_engine_destroy(weft_engine_t *engine) {
  if (!engine || atomic_fetch_sub(&engine->references, 1) > 1) return;
  while (engine->cache) {
    weft_compiled_t *compiled = engine->cache;
    engine->cache = compiled->next;
    weft_compiled_release(engine, compiled);
  }
  weft_spares_close(engine);
  weft_shared_table_close(&engine->constants);
  if (engine->device) engine->backend->close(engine->device);
  weft_pool_clear(&engine->stage_pool);
  weft_graph_destroy(engine->graph);
  weft_tuner_close(&engine->tuner);
  pthread_mutex_destroy(&engine->compile_lock);
  pthread_mutex_destroy(&engine->lock);
  pthread_mutex_destroy(&engine->stage_lock);
  pthread_rwlock_destroy(&engine->launch_lock);
  weft_release(engine->context, engine);
}

void weft_engine_add_queue(weft_engine_t *engine, weft_queue_link_t *link) {
  pthread_mutex_lock(&engine->lock);
  link->next = engine->queues;
  engine->queues = link;
  pthread_mutex_unlock(&engine->lock);
}

void weft_engine_remove_queue(weft_engine_t *engine, const weft_queue_link_t *link) {
  pthread_mutex_lock(&engine->lock);
  weft_queue_link_t **place = &engine->queues;
  while (*place && *place != link) place = &(*place)->next;
  if (*place) *place = link->next;
  pthread_mutex_unlock(&engine->lock);
}

const weft_graph_t *weft_engine_graph(const weft_engine_t *engine) {
  return engine ? engine->graph : NULL;
}

const weft_device_info_t *weft_engine_device(const weft_engine_t *engine) {
  return engine ? &engine->info : NULL;
}
