// Tuning results and compiled kernels, which travel with a graph and mean something only to the back end that made
// them.
#pragma once

#include "runtime/base/table.h"

typedef struct weft_tuning {
  const char *target;  // The GPU, the libraries and the options that it holds for.
  const void *key;     // The kind of step, or the inputs of a plan.
  size_t key_bytes;
  uint32_t variant;
  double nanoseconds;
  const char *name;  // Of the lowering. NULL in a file of version 1.0.
  // It may serve other sizes of the same family. NULL: it serves its key alone.
  const char *family;
  double size;
} weft_tuning_t;

// Kernels that were compiled together.
typedef struct weft_code_image {
  const void *digests;  // One for each kernel, of all that its code depends on.
  size_t digest_bytes;
  const void *code;
  size_t code_bytes;
  bool is_untrusted;  // It came from a file, and the caller did not allow device code.
} weft_code_image_t;

// Starts as {.targets.pool = ...}.
typedef struct weft_tuning_list {
  WEFT_LIST(weft_tuning_t *) entries;  // In the order they were first put.
  weft_table_t targets;                // To a table from keys to entries.
  WEFT_LIST(weft_code_image_t *) images;
  weft_table_t images_by_digests;
} weft_tuning_list_t;

// NULL if there is none.
const weft_tuning_t *weft_tuning_find(const weft_tuning_list_t *list, const char *target, const void *key,
                                      size_t key_bytes);

// The result of `wanted`'s target and family whose size is nearest to its own, and within a ratio of `reach`. NULL if
// there is none. The order of the list has no say.
const weft_tuning_t *weft_tuning_find_nearest(const weft_tuning_list_t *list, const weft_tuning_t *wanted,
                                              double reach);

// These copy entries in, each in place of any with its target and key; and images, unless they are there.
weft_status_t weft_tuning_put(weft_tuning_list_t *list, const weft_tuning_t *entry);
weft_status_t weft_tuning_put_image(weft_tuning_list_t *list, const weft_code_image_t *image);
weft_status_t weft_tuning_merge(weft_tuning_list_t *list, const weft_tuning_list_t *other);
