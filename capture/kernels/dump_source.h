// Keeping the source of compiled kernels for profilers.
#pragma once

#include "runtime/base/memory.h"

// If $WEFT_SOURCE_DIR is set, writes the source there and gives `*name` that file's name, to compile it under.
weft_status_t weft_source_keep(const char *source, weft_pool_t *pool, const char **name);
