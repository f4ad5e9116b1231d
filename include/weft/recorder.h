/**
 * Recording a launch: a content id for every tensor and gradient, and a record for every node.
 * See docs/reference/records.md.
 */
#ifndef WEFT_RECORDER_H
#define WEFT_RECORDER_H

#include "weft/cid.h"
#include "weft/session.h"

WEFT_BEGIN_DECLS

typedef enum weft_record_level {
  WEFT_RECORD_NODES = 0,    /**< Every node of the user's graph, run unfused. */
  WEFT_RECORD_BOUNDARY = 1, /**< Only the inputs, weights, states and outputs of the session's own plan. */
} weft_record_level_t;

typedef struct weft_record_options {
  uint32_t struct_size; /**< Set by WEFT_RECORD_OPTIONS_INIT. */
  weft_record_level_t level;
  const char *block_folder; /**< Optional. Blocks go there, shared with other runs, and the file gets only the root. */
} weft_record_options_t;

#define WEFT_RECORD_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_record_options_t)

/** The key of a node's UUID in its metadata. */
#define WEFT_UUID_KEY "weft.uuid"

/** Gives a UUID to each node that has no valid one of its own. It is metadata, and so is saved with the graph. */
WEFT_API weft_status_t weft_graph_assign_uuids(weft_graph_t *graph);

/**
 * In place of weft_session_run(): one launch, which advances the states and gives the outputs as any does, and is
 * recorded in a CARv1 file. A failure leaves no file. A graph with an external buffer is refused.
 *
 * Nodes with no UUID get one, which the engine keeps and saves. So during an engine's first recording no other thread
 * may read its nodes' metadata. During one at WEFT_RECORD_BOUNDARY none may replace its weights.
 *
 * @param options   NULL selects the defaults.
 * @param out_root  May be NULL.
 */
WEFT_API weft_status_t weft_session_record(weft_session_t *session, const char *path,
                                           const weft_record_options_t *options, weft_cid_t *out_root);

WEFT_END_DECLS
#endif
