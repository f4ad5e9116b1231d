// Leaving a program's source where a profiler can find it by its line info.
#include <stdlib.h>

#include "capture/kernels/dump_source.h"
#include "runtime/base/atomic_file.h"
#include "runtime/base/table.h"

weft_status_t weft_source_keep(const char *source, weft_pool_t *pool, const char **name) {
  const char *folder = getenv("WEFT_SOURCE_DIR");
  if (!folder || !*folder) return WEFT_OK;
  size_t length = strlen(source);
  WEFT_CHECK_MEMORY(*name = weft_pool_format(pool, "%016llx_%s", (unsigned long long)weft_hash(source, length), *name));
  const char *path = weft_pool_format(pool, "%s/%s", folder, *name);
  WEFT_CHECK_MEMORY(path);
  weft_writer_t writer;
  WEFT_TRY(weft_writer_open(path, &writer));
  weft_writer_write(&writer, source, length);
  return weft_writer_close(&writer, WEFT_OK);
}
