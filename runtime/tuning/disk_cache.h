// The disk cache: a folder with an entry for each model and target, holding tuning results and compiled kernels.
// Whatever goes wrong with it is only a miss.
#pragma once

#include "runtime/base/digest.h"
#include "runtime/ir/graph/graph.h"

enum {
  WEFT_DISK_MOST_RESULTS = 4096,         // In one entry.
  WEFT_DISK_MOST_CODE_BYTES = 64 << 20,  // Likewise.
  WEFT_DISK_MOST_BYTES = 512 << 20,      // In the folder.
};

// The folder that the option `cache_directory` and the environment choose. NULL if none, or when out of memory.
const char *weft_disk_folder(const char *option, weft_pool_t *pool);

// NULL when out of memory.
const char *weft_disk_path(const char *folder, const weft_digest_t *entry, weft_pool_t *pool);

// Adds an entry's contents to `list`. Fails only for want of memory.
weft_status_t weft_disk_read(const char *path, weft_tuning_list_t *list);

// Adds `list` to an entry, which keeps the latest that fit. Then removes the least recently used of the other entries,
// until the folder's come to `most_bytes`. False if the entry could not be written.
bool weft_disk_write(const char *path, const weft_tuning_list_t *list, size_t most_bytes);
