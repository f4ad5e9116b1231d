/** A plan is a graph compiled for one set of input shapes: steps, the lanes they run in, and one arena. */
#ifndef WEFT_PLAN_H
#define WEFT_PLAN_H

#include "weft/engine.h"

WEFT_BEGIN_DECLS

/** Says, for each of the graph's inputs in order, whether its elements decide a shape. A plan needs only their data. */
WEFT_API weft_status_t weft_graph_find_shape_inputs(const weft_graph_t *graph, bool *out_decides);

/** Immutable, so shared freely between threads. */
typedef struct weft_plan weft_plan_t;

/** Belongs to the plan. Grows only at the end. Times are nanoseconds: hinted, measured or estimated. */
typedef struct {  // A tag would clash in C++ with the function weft_plan_info().
  size_t step_count;
  size_t lane_count;
  uint64_t arena_bytes;    /**< Intermediate values and library workspaces. */
  uint64_t constant_bytes; /**< Weights and literals, as the steps read them. */
  double serial_ns;        /**< The sum of the steps' costs. */
  double critical_ns;      /**< The longest chain of steps. */
  size_t output_count;
  const weft_type_t *output_types;
} weft_plan_info_t;

/** Belongs to the plan. Grows only at the end. */
typedef struct weft_step_info {
  const char *op;      /**< What runs, such as "product" or "chain". */
  const char *library; /**< "cublaslt", "cudnn", "nvrtc" or "cuda"; on the CPU "weft", "onednn" or "reference". */
  const char *label;   /**< The op and its origins' names: the name of its NVTX range. */
  size_t origin_count;
  const weft_node_t *origins; /**< The nodes of the user's graph that it computes. */
  size_t dependency_count;
  const uint32_t *dependencies; /**< Earlier steps that it has an edge from. */
  uint32_t lane;
  bool programmatic; /**< It may start before its first dependency ends. */
  bool critical;     /**< It lies on the longest chain. */
  double cost_ns;
  weft_type_t type; /**< Of its first output; unknown if it has none. */
} weft_step_info_t;

/**
 * Plans a graph from estimates. It opens no GPU, and reads no weight unless a size depends on the data. Then it runs
 * the earlier stages on the CPU, with zeros for an input that has no data, and gives the plan of the last.
 *
 * @param graph     Borrowed; may be destroyed once this returns.
 * @param options   NULL selects the defaults. CUDA, and AUTO in a build that has it, plan for an sm_90 GPU.
 * @param inputs    One for each input, in order. Only an input that decides a shape needs its data.
 * @param out_plan  Free with weft_plan_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_plan_create(const weft_graph_t *graph, const weft_engine_options_t *options,
                                        const weft_tensor_t *inputs, weft_plan_t **out_plan);

/** Accepts NULL. */
WEFT_API void weft_plan_destroy(weft_plan_t *plan);

WEFT_API const weft_plan_info_t *weft_plan_info(const weft_plan_t *plan);

/** Steps are numbered from 0 in an order that respects their edges. NULL past the last. */
WEFT_API const weft_step_info_t *weft_plan_step(const weft_plan_t *plan, size_t index);

/** The plan of an inner graph of a child, if or loop step, which belongs to `plan`. NULL past the last. */
WEFT_API const weft_plan_t *weft_plan_region(const weft_plan_t *plan, size_t step, size_t index);

/** Belongs to the last stage's plan. Grows only at the end. */
typedef struct weft_stage_info {
  const weft_plan_t *plan;   /**< For a stage in a loop, that of the last turn. */
  const weft_graph_t *graph; /**< Whose nodes the steps' origins are: the planned graph, or an inner one. */
  const char *cause;         /**< Why the graph is cut after this stage. */
} weft_stage_info_t;

/** The stages that run before a plan from weft_plan_create(), in order. NULL past the last. */
WEFT_API const weft_stage_info_t *weft_plan_earlier_stage(const weft_plan_t *plan, size_t index);

WEFT_END_DECLS
#endif
