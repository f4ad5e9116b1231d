// The .weft file, which docs/reference/format.md specifies.
#pragma once

#include "runtime/formats/source.h"
#include "runtime/ir/graph/graph.h"

enum {
  WEFT_FILE_MAJOR = 1,
  WEFT_FILE_MINOR = 4,
  WEFT_FILE_CHECKSUM_BYTES = 32,
  WEFT_FILE_ALIGNMENT = 16,  // The writer starts each tensor's data at a multiple of this.
  WEFT_FILE_CHUNK_BYTES = 1 << 30,
};

// The bytes start as a .weft file does, even if one of them is damaged.
bool weft_file_matches(weft_bytes_t bytes);

weft_status_t weft_file_read(const weft_source_t *source, weft_graph_t **out_graph);

// Writes `tuning` in place of the graph's own, and cuts tensors into chunks of at most `chunk_bytes`.
weft_status_t weft_file_write(const char *path, const weft_graph_t *graph, const weft_tuning_list_t *tuning,
                              size_t chunk_bytes);

// Hands the bytes of a file with no tuning results to `take`, piece by piece.
typedef weft_status_t weft_byte_taker_t(void *user, const void *bytes, size_t count);
weft_status_t weft_file_stream(const weft_graph_t *graph, weft_byte_taker_t *take, void *user);
