// Keeping tuning results by target and key.
#include "runtime/ir/graph/tuning.h"

#include <math.h>

const weft_tuning_t *weft_tuning_find(const weft_tuning_list_t *list, const char *target, const void *key,
                                      size_t key_bytes) {
  const weft_table_t *keys = weft_table_get_string(&list->targets, target);
  return keys ? weft_table_get(keys, key, key_bytes) : NULL;
}

static int compare_keys(const weft_tuning_t *a, const weft_tuning_t *b) {
  if (a->key_bytes != b->key_bytes) return a->key_bytes < b->key_bytes ? -1 : 1;
  return memcmp(a->key, b->key, a->key_bytes);
}

const weft_tuning_t *weft_tuning_find_nearest(const weft_tuning_list_t *list, const weft_tuning_t *wanted,
                                              double reach) {
  const weft_tuning_t *nearest = NULL;
  for (size_t i = 0; i < list->entries.count; i++) {
    const weft_tuning_t *entry = list->entries.items[i];
    if (!entry->family || strcmp(entry->family, wanted->family) != 0 || strcmp(entry->target, wanted->target) != 0)
      continue;
    double ratio = entry->size > 0 ? WEFT_MAX(entry->size / wanted->size, wanted->size / entry->size) : INFINITY;
    if (ratio < reach || (ratio == reach && (!nearest || compare_keys(entry, nearest) < 0))) {
      nearest = entry;
      reach = ratio;
    }
  }
  return nearest;
}

weft_status_t weft_tuning_put(weft_tuning_list_t *list, const weft_tuning_t *entry) {
  weft_pool_t *pool = list->targets.pool;
  weft_table_t *keys = weft_table_get_string(&list->targets, entry->target);
  if (!keys) {
    keys = weft_pool_copy(pool, &(weft_table_t){.pool = pool}, 1, sizeof *keys);
    WEFT_CHECK_MEMORY(keys && weft_table_put_string(&list->targets, entry->target, keys));
  }
  weft_tuning_t copy = *entry;
  copy.target = weft_pool_string(pool, entry->target);
  copy.key = weft_pool_copy(pool, entry->key, entry->key_bytes, 1);
  copy.name = weft_pool_string(pool, entry->name);
  copy.family = weft_pool_string(pool, entry->family);
  WEFT_CHECK_MEMORY(copy.target && copy.key && !copy.name == !entry->name && !copy.family == !entry->family);
  weft_tuning_t *kept = weft_table_get(keys, entry->key, entry->key_bytes);
  if (kept) {
    *kept = copy;
    return WEFT_OK;
  }
  kept = weft_pool_copy(pool, &copy, 1, sizeof copy);
  WEFT_CHECK_MEMORY(kept && WEFT_PUSH(pool, list->entries, kept) &&
                    weft_table_put(keys, copy.key, copy.key_bytes, kept));
  return WEFT_OK;
}

weft_status_t weft_tuning_put_image(weft_tuning_list_t *list, const weft_code_image_t *image) {
  weft_pool_t *pool = list->images_by_digests.pool = list->targets.pool;
  if (weft_table_get(&list->images_by_digests, image->digests, image->digest_bytes)) return WEFT_OK;
  weft_code_image_t *copy = weft_pool_copy(pool, image, 1, sizeof *image);
  WEFT_CHECK_MEMORY(copy);
  copy->digests = weft_pool_copy(pool, image->digests, image->digest_bytes, 1);
  copy->code = weft_pool_copy(pool, image->code, image->code_bytes, 1);
  WEFT_CHECK_MEMORY(copy->digests && copy->code && WEFT_PUSH(pool, list->images, copy) &&
                    weft_table_put(&list->images_by_digests, copy->digests, copy->digest_bytes, copy));
  return WEFT_OK;
}

weft_status_t weft_tuning_merge(weft_tuning_list_t *list, const weft_tuning_list_t *other) {
  for (size_t i = 0; i < other->images.count; i++) WEFT_TRY(weft_tuning_put_image(list, other->images.items[i]));
  for (size_t i = 0; i < other->entries.count; i++) WEFT_TRY(weft_tuning_put(list, other->entries.items[i]));
  return WEFT_OK;
}
