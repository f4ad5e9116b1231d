/** Reading, verifying and comparing recorded runs. docs/reference/records.md has the layouts and tolerances. */
#ifndef WEFT_AUDIT_H
#define WEFT_AUDIT_H

#include "weft/recorder.h"

WEFT_BEGIN_DECLS

/** An opened run. One thread at a time. What its calls give belongs to it. */
typedef struct weft_audit weft_audit_t;

typedef struct weft_audit_options {
  uint32_t struct_size; /**< Set by WEFT_AUDIT_OPTIONS_INIT. */
  const weft_context_t *context;
  const char *block_folder;   /**< Where the blocks lie that the file lacks. */
  uint64_t allow_device_code; /**< Not 0: verifying may run the kernels in the recorded graph. */
} weft_audit_options_t;

#define WEFT_AUDIT_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_audit_options_t)

/**
 * Reads the graph and the records, and checks their hashes and their form. What they claim is for weft_audit_verify().
 *
 * @param options    NULL selects the defaults.
 * @param out_audit  Free with weft_audit_close(). NULL on failure.
 */
WEFT_API weft_status_t weft_audit_open(const char *path, const weft_audit_options_t *options, weft_audit_t **out_audit);

/** Accepts NULL. */
WEFT_API void weft_audit_close(weft_audit_t *audit);

WEFT_API const weft_cid_t *weft_audit_root(const weft_audit_t *audit);
WEFT_API weft_record_level_t weft_audit_level(const weft_audit_t *audit);

/** It has the ids of the graph that ran. Each weight is an input named "#<id>", and the states are zeros. */
WEFT_API const weft_graph_t *weft_audit_graph(const weft_audit_t *audit);

/** Grows only at the end. */
typedef struct weft_node_record {
  weft_node_t node;
  weft_cid_t cid; /**< Of the record itself. */
  const char *uuid, *op;
  size_t input_count, output_count, metadata_count;
  const weft_cid_t *input_cids;    /**< Null for one that is left out. */
  const weft_cid_t *output_cids;   /**< Null for one that was not recorded. */
  const weft_cid_t *gradient_cids; /**< One for each output; null where it has none. */
  const char *const *metadata_keys, *const *metadata_values;
} weft_node_record_t;

/** By id; or by UUID, else the first with that name. NULL if there is none, as at the level WEFT_RECORD_BOUNDARY. */
WEFT_API const weft_node_record_t *weft_audit_record(const weft_audit_t *audit, weft_node_t node);
WEFT_API const weft_node_record_t *weft_audit_find_record(const weft_audit_t *audit, const char *uuid_or_name);

/** What a value held, and its gradient. NULL if that was not recorded. */
WEFT_API const weft_cid_t *weft_audit_value_cid(const weft_audit_t *audit, weft_value_t value);
WEFT_API const weft_cid_t *weft_audit_gradient_cid(const weft_audit_t *audit, weft_value_t value);

/** @param out_tensor  Its data lasts until the next call of this function. */
WEFT_API weft_status_t weft_audit_tensor(weft_audit_t *audit, const weft_cid_t *cid, weft_tensor_t *out_tensor);

/** Counts the nodes that took a tensor, and stores the first `capacity` of them, in order. */
WEFT_API size_t weft_audit_consumers(const weft_audit_t *audit, const weft_cid_t *cid, weft_node_t *out_nodes,
                                     size_t capacity);

/**
 * The nodes that a value, or its gradient, came from, each after those that it depends on. They are found along the
 * graph's edges, so equal tensors join nothing.
 *
 * @param out_nodes  Lasts until the next call of either function.
 */
WEFT_API weft_status_t weft_audit_chain(weft_audit_t *audit, weft_value_t value, const weft_node_t **out_nodes,
                                        size_t *out_count);
WEFT_API weft_status_t weft_audit_gradient_chain(weft_audit_t *audit, weft_value_t value, const weft_node_t **out_nodes,
                                                 size_t *out_count);

/** How far a tensor is from its reference. Each error is infinite if the types, or a NaN or an infinity, differ. */
typedef struct weft_difference {
  double relative; /**< The norm of the difference over the reference's. */
  double largest;  /**< The largest difference in one element. */
  double error;    /**< The least tolerance that passes every element. Infinite for unequal integers. */
} weft_difference_t;

/** A place where something is wrong. All zeros if nothing is. */
typedef struct weft_finding {
  weft_node_t node;   /**< WEFT_NONE for a leaf, or for the file as a whole. */
  weft_value_t value; /**< WEFT_NONE if it is about no one value. */
  weft_difference_t difference;
  char text[1024]; /**< One line that says all this. */
} weft_finding_t;

/**
 * Measures a tensor against its reference, as the output of a recorded run is measured.
 *
 * @param subject      What the finding's text calls the tensor.
 * @param out_finding  Gets the difference, and a text with the element that is furthest off.
 */
WEFT_API weft_status_t weft_tensor_compare(const weft_tensor_t *tensor, const weft_tensor_t *reference,
                                           const char *subject, weft_finding_t *out_finding);

/**
 * The error that rounding explains in a float result of a whole graph that runs at `precision`. The float type with the
 * fewest digits decides: among `dtype`, its nodes' results, and what the precision and the nodes' own make of float32.
 *
 * @param graph  May be NULL, to judge by `dtype` alone.
 * @param dtype  One that is no float adds nothing.
 */
WEFT_API double weft_graph_tolerance(const weft_graph_t *graph, weft_precision_t precision, weft_dtype_t dtype);

typedef struct weft_verify_options {
  uint32_t struct_size; /**< Set by WEFT_VERIFY_OPTIONS_INIT. */
  weft_device_t device;
  uint32_t device_index;
  const char *cache_directory; /**< As for an engine. */
  double tolerance;            /**< 0: by each tensor's type and the recorded precision. */
  uint64_t batch_bytes;        /**< Of the tensors of the nodes that share an engine. 0: 256 MiB. */
} weft_verify_options_t;

#define WEFT_VERIFY_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_verify_options_t)

typedef struct weft_verify_report {
  uint32_t struct_size;      /**< Set by WEFT_VERIFY_REPORT_INIT. */
  weft_device_t device;      /**< Where it recomputed; WEFT_DEVICE_AUTO if it did not. */
  uint64_t verified_nodes;   /**< At the level WEFT_RECORD_BOUNDARY, all or none. */
  uint64_t unverified_nodes; /**< They could not be recomputed. */
  uint64_t batches;          /**< Each took an engine. */
  double largest_error;      /**< Among the tensors that passed. */
  weft_finding_t finding;    /**< The first failure, else the first node that could not be recomputed. */
} weft_verify_report_t;

#define WEFT_VERIFY_REPORT_INIT WEFT_OPTIONS_INIT(weft_verify_report_t)

/**
 * Checks every hash and link, and that the records agree with the graph, and recomputes each node from its recorded
 * inputs. WEFT_ERROR_FORMAT means a damaged or false record. WEFT_ERROR_UNSUPPORTED means that nothing was found wrong,
 * but that some node could not be recomputed.
 *
 * @param options     NULL selects the defaults.
 * @param out_report  Optional. Filled on failure too.
 */
WEFT_API weft_status_t weft_audit_verify(weft_audit_t *audit, const weft_verify_options_t *options,
                                         weft_verify_report_t *out_report);

typedef struct weft_diff_report {
  uint32_t struct_size;                /**< Set by WEFT_DIFF_REPORT_INIT. */
  uint64_t differing_sources;          /**< Inputs, weights and states. */
  uint64_t differing_nodes;            /**< 0 unless both runs have records of their nodes. */
  uint64_t differing_results;          /**< Outputs, the states' next values, and the sources' gradients. */
  uint64_t tolerated;                  /**< Tensors that differ, but within the tolerance. */
  weft_finding_t source, node, result; /**< The first of each. */
} weft_diff_report_t;

#define WEFT_DIFF_REPORT_INIT WEFT_OPTIONS_INIT(weft_diff_report_t)

/**
 * Compares two runs of one graph, with `a` as the reference. They agree if nothing in the report differs. It takes the
 * records on trust, and fails with WEFT_ERROR_GRAPH if the graphs differ.
 *
 * @param tolerance  0: every bit counts.
 */
WEFT_API weft_status_t weft_audit_diff(weft_audit_t *a, weft_audit_t *b, double tolerance,
                                       weft_diff_report_t *out_report);

WEFT_END_DECLS
#endif
