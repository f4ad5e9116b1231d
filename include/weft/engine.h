/** An engine is a compiled graph: its weights on the device, tuning results, and a cache of plans by shape.
 */
#ifndef WEFT_ENGINE_H
#define WEFT_ENGINE_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

/** Shared freely between threads. */
typedef struct weft_engine weft_engine_t;

typedef enum weft_device {
  WEFT_DEVICE_AUTO = 0, /**< The GPU if there is one, else the CPU with a notice to the log. */
  WEFT_DEVICE_CUDA = 1,
  WEFT_DEVICE_CPU = 2,
  WEFT_DEVICE_REFERENCE = 3, /**< The oracle: plain scalar code on the CPU, which computes in double. */
} weft_device_t;

/** How float32 work is done. Inputs and outputs keep their declared types. */
typedef enum weft_precision {
  WEFT_PRECISION_MODEL = 0, /**< As the graph's types say; float32 excludes TF32. */
  WEFT_PRECISION_TF32 = 1,
  WEFT_PRECISION_FP16 = 2,
  WEFT_PRECISION_BF16 = 3,
  WEFT_PRECISION_FP32 = 4, /**< Only for a node: it stays in float32, whatever the engine's precision. */
} weft_precision_t;

typedef enum weft_kernels {
  WEFT_KERNELS_AUTO = 0,    /**< A generated kernel replaces a library call where it measures faster. */
  WEFT_KERNELS_LIBRARY = 1, /**< Generated kernels do only what the libraries cannot. */
} weft_kernels_t;

enum { WEFT_MAX_LANES = 32 };
enum { WEFT_MAX_THREADS = 256 };

typedef struct weft_engine_options {
  uint32_t struct_size; /**< Set by WEFT_ENGINE_OPTIONS_INIT. */
  weft_device_t device;
  uint32_t device_index; /**< Which GPU. */
  weft_precision_t precision;
  weft_kernels_t kernels;
  uint32_t max_lanes;        /**< 0: the planner decides. At most WEFT_MAX_LANES. */
  uint32_t unoptimized;      /**< Not 0: no fusion or simplification, so each primitive node is one step. */
  uint32_t shuffle_seed;     /**< Not 0: the CPU runs steps in a seeded random legal order, to test plans. */
  uint64_t plan_cache_bytes; /**< The budget for cached plans; 0: 256 MiB. */
  /** The folder that keeps compiled kernels and tuning results between runs, or "off". Borrowed for the call. NULL:
   *  $WEFT_CACHE_DIR, else $XDG_CACHE_HOME/weft, else ~/.cache/weft. */
  const char *cache_directory;
  /** Not 0: a shape with no result of its own is timed, even if one of a size nearby has, or the graph came tuned. */
  uint64_t tune_every_shape;
  /** Not 0: weft_session_prepare() fails instead of compiling or building for shapes that are no bucket's. */
  uint64_t buckets_only;
  /** The most threads that a launch on the CPU uses, the caller's included. 0: as many as the process has cores. At
   * most WEFT_MAX_THREADS. */
  uint64_t threads;
} weft_engine_options_t;

#define WEFT_ENGINE_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_engine_options_t)

/**
 * Checks a graph and opens its device. Each set of input shapes is compiled when a session first prepares it.
 *
 * @param graph       Borrowed; may be destroyed once this returns. On the CPU, doing so before the first run lets the
 *                    engine hold only its packed form of each weight.
 * @param options     NULL selects the defaults.
 * @param out_engine  Free with weft_engine_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_engine_create(const weft_graph_t *graph, const weft_engine_options_t *options,
                                          weft_engine_t **out_engine);

/**
 * Accepts NULL. Sessions keep their engine alive, so the order of destruction is free.
 */
WEFT_API void weft_engine_destroy(weft_engine_t *engine);

/** The engine's own copy of its graph, with the same ids. */
WEFT_API const weft_graph_t *weft_engine_graph(const weft_engine_t *engine);

/** Belongs to the engine. Grows only at the end. */
typedef struct weft_device_info {
  weft_device_t device;        /**< Never AUTO. */
  const char *name;            /**< Such as "NVIDIA H200", or "CPU". */
  uint32_t compute_capability; /**< 90 for sm_90. This and the versions are 0 on the CPU. */
  uint32_t driver_version;     /**< Each as its library reports it. */
  uint32_t runtime_version;
  uint32_t cublaslt_version;
  uint32_t cudnn_version;
  uint64_t threads;            /**< The most that a launch uses on the CPU; 0 on other devices. */
  const char *instruction_set; /**< "baseline", "avx2" or "avx512" on the CPU; NULL on other devices. */
} weft_device_info_t;

WEFT_API const weft_device_info_t *weft_engine_device(const weft_engine_t *engine);

/** What has become of an engine's cache of plans. A session asks it only for a shape that it does not hold itself. */
typedef struct {        // A tag would clash in C++ with the function weft_engine_counters().
  uint32_t struct_size; /**< Set by WEFT_ENGINE_COUNTERS_INIT. */
  uint64_t hits;
  uint64_t misses; /**< Each compiled a plan. */
  uint64_t evictions;
  uint64_t cached_bytes; /**< Within `plan_cache_bytes`, unless one plan alone is larger. */
} weft_engine_counters_t;

#define WEFT_ENGINE_COUNTERS_INIT WEFT_OPTIONS_INIT(weft_engine_counters_t)

WEFT_API weft_status_t weft_engine_counters(weft_engine_t *engine, weft_engine_counters_t *out_counters);

WEFT_END_DECLS
#endif
