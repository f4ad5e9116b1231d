// A block folder: one file for each block, named by its CID. Any number of processes may share it.
#pragma once

#include <limits.h>

#include "runtime/provenance/store/cid.h"

weft_status_t weft_folder_block_path(const char *folder, const weft_cid_t *cid, char out_path[PATH_MAX]);

// Leaves a file that has these very bytes, and replaces any other.
weft_status_t weft_folder_put(const char *folder, const weft_cid_t *cid, const void *data, size_t bytes);
