// The CARv1 layout: a header that names the root, then sections of a CID and its block, each after its LEB128 length.
#pragma once

#include "runtime/base/atomic_file.h"
#include "runtime/base/file.h"
#include "runtime/provenance/store/dag.h"

typedef struct weft_car_section {
  weft_cid_t cid;
  uint64_t offset;  // Of the block's bytes. The next section follows them.
  size_t bytes;
} weft_car_section_t;

// Writes at the start of the file. Every header has the same size, so a later one may replace it.
weft_status_t weft_car_write_header(weft_writer_t *writer, const weft_cid_t *root, weft_pool_t *pool);

void weft_car_write_section(weft_writer_t *writer, const weft_cid_t *cid, const void *data, size_t bytes);

// `out_end` is where the first section starts.
weft_status_t weft_car_read_header(const weft_file_t *file, weft_pool_t *pool, weft_cid_t *out_root, uint64_t *out_end);

// Checks that the block lies within the file, but does not read it.
weft_status_t weft_car_read_section(const weft_file_t *file, uint64_t start, weft_car_section_t *out_section);
