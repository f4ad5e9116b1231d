// A recording in progress, which its parts share: the launch, the probes, and the writing of the records.
#pragma once

#include "runtime/ir/graph/builtin.h"
#include "runtime/provenance/store/blocks.h"
#include "runtime/session/session.h"
#include "weft/recorder.h"

typedef struct weft_recorder weft_recorder_t;

// What is known of one value.
typedef struct weft_recorded {
  weft_probe_t probe;
  weft_recorder_t *recorder;  // Set if it is probed.
  weft_cid_t cid;
  weft_cid_t next_cid;  // Of a state, after the launch.
} weft_recorded_t;

struct weft_recorder {
  weft_pool_t pool;
  weft_session_t *session;
  weft_record_level_t level;
  weft_graph_t *graph;      // The engine's, with its weights as they were at the start.
  weft_recorded_t *values;  // By id.
  weft_sink_t *sink;

  weft_session_t *probed;  // Runs in the session's place, at WEFT_RECORD_NODES.
  void *window;            // WEFT_BLOCK_BYTES of host memory, through which a device's tensors pass.

  // Probes run one at a time, perhaps on the driver's thread. The first to fail silences the rest.
  bool is_listening;
  weft_stream_writer_t *stream;  // Of the probe that is under way.
  size_t streamed_bytes;
  weft_status_t probe_status;
  char probe_error[WEFT_MESSAGE_BYTES];
};

// A copy of the recorder's graph in which a `probe` node follows each value that a node makes. A probe's payload has
// the address of the value's weft_recorded_t.
weft_status_t weft_probed_graph_create(weft_recorder_t *recorder, weft_graph_t **out_graph);

// Writes the graph, the options, the records, the leaves and the root. After success the file is there.
weft_status_t weft_recorder_finish(weft_recorder_t *recorder, weft_cid_t *out_root);

// The metadata of a node's record.
weft_dag_t *weft_record_describe(weft_pool_t *pool, const weft_ir_node_t *node, const char *device, const char *shape,
                                 const char *dtype);
