// Recalling and recording tuning results and compiled kernels.
#include "runtime/tuning/tuner.h"

#include "runtime/ir/graph/op.h"
#include "runtime/tuning/disk_cache.h"

// Models that differ only in their weights' elements or their names share an entry. Each result and kernel in it has a
// whole key of its own, so this need not tell all other models apart.
static weft_status_t name_entry(const weft_tuner_t *tuner, const weft_graph_t *graph, weft_digest_t *out_digest) {
  weft_pool_t scratch = {.context = tuner->pool.context};
  weft_text_t text = {.pool = &scratch};
  weft_text_append(&text, "%s;", tuner->target);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const weft_ir_node_t *node = graph->nodes.items[i];
    weft_text_append(&text, "%s", node->op->name);
    for (uint32_t n = 0; n < node->input_count; n++)
      weft_text_append(&text, " %u", node->inputs[n] ? node->inputs[n]->id : 0);
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    if (graph->values.items[i]->blob) weft_type_append_key(&graph->values.items[i]->type, &text);
  }
  weft_status_t status = weft_digest(&text, out_digest);
  weft_pool_clear(&scratch);
  return status;
}

weft_status_t weft_tuner_open(weft_tuner_t *tuner, const weft_graph_t *graph, const weft_engine_options_t *options,
                              const char *device) {
  static const char *const precisions[] = {"model", "tf32", "fp16", "bf16"};
  *tuner = (weft_tuner_t){.pool.context = graph->pool.context,
                          .given = &graph->tuning,
                          .learnt.targets.pool = &tuner->pool,
                          .used.targets.pool = &tuner->pool,
                          .tunes_every_shape = options->tune_every_shape};
  WEFT_TRY(weft_tuning_merge(&tuner->used, tuner->given));
  if (!device) return WEFT_OK;
  WEFT_CHECK_MEMORY(tuner->target =
                        weft_pool_format(&tuner->pool, "%s, precision %s%s%s", device, precisions[options->precision],
                                         options->kernels == WEFT_KERNELS_LIBRARY ? ", library kernels" : "",
                                         options->unoptimized ? ", unoptimized" : ""));
  tuner->is_settled = !tuner->tunes_every_shape && weft_table_get_string(&tuner->given->targets, tuner->target);
  const char *folder = weft_disk_folder(options->cache_directory, &tuner->pool);
  WEFT_CHECK_MEMORY(!tuner->pool.failed);
  if (!folder) return WEFT_OK;
  weft_digest_t entry;
  WEFT_TRY(name_entry(tuner, graph, &entry));
  WEFT_CHECK_MEMORY(tuner->path = weft_disk_path(folder, &entry, &tuner->pool));
  return weft_disk_read(tuner->path, &tuner->learnt);
}

void weft_tuner_close(weft_tuner_t *tuner) {
  weft_pool_clear(&tuner->pool);
}

static weft_status_t use(weft_tuner_t *tuner, const weft_tuning_t *result) {
  if (!result || weft_tuning_find(&tuner->used, tuner->target, result->key, result->key_bytes)) return WEFT_OK;
  return weft_tuning_put(&tuner->used, result);
}

weft_status_t weft_tuner_recall(weft_tuner_t *tuner, weft_tuning_t wanted, double reach,
                                weft_tuning_match_t *out_match) {
  wanted.target = tuner->target;
  const weft_tuning_t *result = weft_tuning_find(tuner->given, tuner->target, wanted.key, wanted.key_bytes);
  if (!result && !tuner->is_settled)
    result = weft_tuning_find(&tuner->learnt, tuner->target, wanted.key, wanted.key_bytes);
  *out_match = (weft_tuning_match_t){result, result != NULL};
  if (!result && (!tuner->tunes_every_shape || tuner->is_anticipating))
    out_match->result = weft_tuning_find_nearest(tuner->is_settled ? tuner->given : &tuner->learnt, &wanted, reach);
  return use(tuner, out_match->result);
}

weft_status_t weft_tuner_record(weft_tuner_t *tuner, weft_tuning_t result) {
  if (tuner->learnt.entries.count >= (size_t)2 * WEFT_DISK_MOST_RESULTS) return WEFT_OK;
  result.target = tuner->target;
  tuner->has_news = true;
  WEFT_TRY(weft_tuning_put(&tuner->learnt, &result));
  return weft_tuning_put(&tuner->used, &result);
}

bool weft_tuner_remember(weft_tuner_t *tuner, const char *fact) {
  weft_tuning_t entry = {.target = tuner->target, .key = fact, .key_bytes = strlen(fact), .name = "fact"};
  if (!tuner->path || weft_tuning_put(&tuner->learnt, &entry) != WEFT_OK) return false;
  tuner->has_news = false;
  return weft_disk_write(tuner->path, &tuner->learnt, WEFT_DISK_MOST_BYTES);
}

bool weft_tuner_remembers(const weft_tuner_t *tuner, const char *fact) {
  return weft_tuning_find(&tuner->learnt, tuner->target, fact, strlen(fact));
}

static const weft_code_image_t *find_image(const weft_tuning_list_t *list, const weft_digest_t *kernel) {
  for (size_t i = 0; i < list->images.count; i++) {
    const weft_code_image_t *image = list->images.items[i];
    if (!image->is_untrusted && weft_code_image_holds(image, kernel)) return image;
  }
  return NULL;
}

weft_status_t weft_tuner_recall_image(weft_tuner_t *tuner, const weft_digest_t *kernel,
                                      const weft_code_image_t **out_image) {
  *out_image = find_image(tuner->given, kernel);
  if (!*out_image) *out_image = find_image(&tuner->learnt, kernel);
  return *out_image ? weft_tuning_put_image(&tuner->used, *out_image) : WEFT_OK;
}

weft_status_t weft_tuner_record_image(weft_tuner_t *tuner, const weft_code_image_t *image) {
  tuner->has_news = true;
  if (tuner->path) WEFT_TRY(weft_tuning_put_image(&tuner->learnt, image));
  return weft_tuning_put_image(&tuner->used, image);
}

void weft_tuner_flush(weft_tuner_t *tuner) {
  if (tuner->path && tuner->has_news) weft_disk_write(tuner->path, &tuner->learnt, WEFT_DISK_MOST_BYTES);
  tuner->has_news = false;
}
