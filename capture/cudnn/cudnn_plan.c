// Choosing engines for a cuDNN graph, and running one.
#include "capture/cudnn/cudnn_state.h"
#include "runtime/base/context.h"

enum { MOST_NOTES = 32 };

// A heuristic lists far fewer engines than this. The ranks of the fallback's start here.
enum { MOST_ENGINES = 1024 };

static const uint32_t NEVER_EXACT = 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                                    1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                                    1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;

// Tensor cores round float32 to TF32, and a transform of the image loses digits to cancellation.
static const uint32_t NOT_STRICT = 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE | 1U << CUDNN_NUMERICAL_NOTE_FFT |
                                   1U << CUDNN_NUMERICAL_NOTE_WINOGRAD | 1U << CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4 |
                                   1U << CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6 |
                                   1U << CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13;

typedef struct search {
  const weft_libraries_t *libraries;
  const weft_ir_node_t *node;
  weft_cudnn_graph_t *graph;
  weft_variants_t *variants;
  uint32_t refused_notes;  // A bit for each numerical note that rules an engine out.
  int compilations_left;
} search_t;

// Logs cuDNN's reason if `result` is a failure.
static bool is_rejected(const search_t *search, cudnnStatus_t result, const char *what) {
  weft_status_t status = weft_cudnn_status(result, what);
  if (status == WEFT_OK) return false;
  if (weft_status_ends_search(status)) search->graph->status = status;
  weft_log(search->libraries->context, WEFT_LOG_DEBUG, "%s: %s", weft_node_label(search->node).text, weft_last_error());
  return true;
}

static bool ask(const search_t *search, weft_cudnn_t descriptor, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t most, int64_t *out_count, void *out_values) {
  return !is_rejected(search, cudnnBackendGetAttribute(descriptor, name, type, most, out_count, out_values),
                      "asking about a cuDNN engine");
}

static bool is_exact_enough(const search_t *search, weft_cudnn_t engine) {
  cudnnBackendNumericalNote_t notes[MOST_NOTES];
  int64_t count = 0;
  if (!ask(search, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT,
           &count, notes)) {
    return false;
  }
  for (int64_t i = 0; i < WEFT_MIN(count, CUDNN_NUMERICAL_NOTE_TYPE_COUNT); i++) {
    if ((uint32_t)notes[i] < MOST_NOTES && (search->refused_notes >> notes[i] & 1)) return false;
  }
  return true;
}

static bool compiles_at_run_time(const search_t *search, weft_cudnn_t engine) {
  cudnnBackendBehaviorNote_t notes[MOST_NOTES];
  int64_t count = 0;
  ask(search, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, &count,
      notes);
  for (int64_t i = 0; i < WEFT_MIN(count, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT); i++) {
    if (notes[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return true;
  }
  return false;
}

static bool is_wanted(const weft_variants_t *variants, uint32_t rank) {
  if (variants->wanted == WEFT_WANT_RANK) return rank == variants->wanted_rank;
  return variants->wanted == WEFT_WANT_ALL || !variants->count;
}

// An engine that cannot plan this problem is passed over: the heuristic offers such engines as a matter of course.
static void try_engine(search_t *search, weft_cudnn_t configuration, uint32_t rank) {
  if (!is_wanted(search->variants, rank)) return;
  weft_cudnn_graph_t *graph = search->graph;
  weft_cudnn_t engine = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  int64_t count = 0;
  if (!engine ||
      !ask(search, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) ||
      !is_exact_enough(search, engine)) {
    return;
  }
  bool compiles = compiles_at_run_time(search, engine);
  if (compiles && !search->compilations_left) return;
  weft_cudnn_t plan = weft_cudnn_create(graph, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, plan, EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  WEFT_CUDNN_SET(graph, plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &search->libraries->cudnn);
  int64_t bytes = 0;
  if (graph->status != WEFT_OK || is_rejected(search, cudnnBackendFinalize(plan), "planning a cuDNN engine")) return;
  search->compilations_left -= compiles;
  if (!ask(search, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &bytes) ||
      bytes > 8 * (int64_t)WEFT_MAX_WORKSPACE) {
    return;
  }
  graph->plans[search->variants->count] = plan;
  search->variants->plans_slowly[search->variants->count] = compiles;
  search->variants->ranks[search->variants->count] = rank;
  search->variants->workspace_bytes[search->variants->count++] = (size_t)bytes;
}

static void try_heuristic(search_t *search, weft_cudnn_t operations, cudnnBackendHeurMode_t mode) {
  weft_cudnn_graph_t *graph = search->graph;
  weft_cudnn_t heuristic = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  WEFT_CUDNN_LINK(graph, heuristic, ENGINEHEUR_OPERATION_GRAPH, operations);
  WEFT_CUDNN_SET(graph, heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
  int64_t room = 0;
  if (graph->status != WEFT_OK || is_rejected(search, cudnnBackendFinalize(heuristic), "cuDNN's heuristic") ||
      !ask(search, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &room, NULL) ||
      room <= 0) {
    return;
  }
  // All are read, as the first that is exact enough may come after dozens that are not.
  room = WEFT_MIN(room, MOST_ENGINES);
  weft_cudnn_t configurations[MOST_ENGINES];
  for (int64_t i = 0; i < room; i++) configurations[i] = weft_cudnn_create(graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  int64_t count = 0;
  if (graph->status != WEFT_OK || !ask(search, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                       room, &count, configurations)) {
    return;
  }
  for (int64_t i = 0; i < WEFT_MIN(count, room) && search->variants->count < WEFT_MAX_VARIANTS; i++)
    try_engine(search, configurations[i], (uint32_t)i + (mode == CUDNN_HEUR_MODE_A ? 0 : MOST_ENGINES));
}

weft_status_t weft_cudnn_plan(const weft_libraries_t *libraries, const weft_ir_node_t *node,
                              weft_cudnn_describe_t *describe, int most_compiled, weft_variants_t *out_variants) {
  weft_cudnn_graph_t *graph = out_variants->state = weft_allocate(libraries->context, 1, sizeof *graph);
  WEFT_CHECK_MEMORY(graph);
  *graph = (weft_cudnn_graph_t){.pool.context = libraries->context, .node = node};
  describe(graph, node);
  graph->node = NULL;
  weft_cudnn_t operations = weft_cudnn_create(graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  WEFT_CUDNN_SET(graph, operations, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, (int64_t)graph->operations.count,
                 graph->operations.items);
  if (libraries->cudnn) WEFT_CUDNN_SET(graph, operations, OPERATIONGRAPH_HANDLE, HANDLE, 1, &libraries->cudnn);
  weft_cudnn_finish(graph, operations);
  if (!libraries->cudnn) return graph->status;

  bool is_strict =
      weft_output_type(node)->dtype == WEFT_F32 && !libraries->allows_tf32 && (node->op->traits & WEFT_OP_TENSOR_CORE);
  if (out_variants->wanted == WEFT_WANT_FIRST) most_compiled = 0;
  search_t search = {libraries, node, graph, out_variants, NEVER_EXACT | (is_strict ? NOT_STRICT : 0), most_compiled};
  try_heuristic(&search, operations, CUDNN_HEUR_MODE_A);
  if (!out_variants->count) try_heuristic(&search, operations, CUDNN_HEUR_MODE_FALLBACK);
  if (!out_variants->count && !most_compiled) {
    search.compilations_left = 1;
    try_heuristic(&search, operations, CUDNN_HEUR_MODE_A);
  }
  return graph->status;
}

static weft_status_t execute(const weft_invocation_t *invocation, weft_cudnn_t pack) {
  weft_cudnn_graph_t *graph = invocation->variants->state;
  void *addresses[WEFT_CUDNN_MOST_BOUND];
  for (int32_t i = 0; i < graph->bound_count; i++) {
    int64_t id = graph->bound_ids[i];
    addresses[i] = id >= WEFT_CUDNN_FIRST_SCALAR_ID ? &graph->scalars[id - WEFT_CUDNN_FIRST_SCALAR_ID]
                                                    : weft_invocation_address(invocation, (uint32_t)id - 1, 0);
  }
  WEFT_TRY_CUDNN(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                          graph->bound_count, graph->bound_ids));
  WEFT_TRY_CUDNN(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                          graph->bound_count, addresses));
  WEFT_TRY_CUDNN(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                                          &invocation->workspace));
  WEFT_TRY_CUDNN(cudnnBackendFinalize(pack));
  WEFT_TRY_CUDNN(cudnnBackendExecute(invocation->libraries->cudnn, graph->plans[invocation->variant], pack));
  return WEFT_OK;
}

weft_status_t weft_cudnn_enqueue(const weft_invocation_t *invocation) {
  weft_cudnn_t pack;
  WEFT_TRY_CUDNN(cudnnBackendCreateDescriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack));
  weft_status_t status = execute(invocation, pack);
  cudnnBackendDestroyDescriptor(pack);
  return status;
}

void weft_cudnn_release(const weft_context_t *context, void *state) {
  weft_cudnn_graph_t *graph = state;
  for (size_t i = graph->descriptors.count; i--;) {
    if (graph->descriptors.items[i]) cudnnBackendDestroyDescriptor(graph->descriptors.items[i]);
  }
  weft_pool_clear(&graph->pool);
  weft_release(context, graph);
}
