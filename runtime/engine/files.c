// Saving an engine to a file, and loading weights into it from one.
#include "runtime/engine/engine.h"
#include "runtime/formats/safetensors.h"
#include "runtime/formats/weft/file.h"
#include "weft/formats.h"

weft_status_t weft_engine_save(weft_engine_t *engine, const char *path) {
  WEFT_REQUIRE(engine && path, WEFT_ERROR_ARGUMENT, "engine or path is NULL");
  weft_pool_t pool = {.context = engine->context};
  weft_tuning_list_t tuning = {.targets.pool = &pool};
  weft_graph_t *graph = NULL;  // A copy, so that weights may be replaced while it is written.
  pthread_mutex_lock(&engine->compile_lock);
  weft_status_t status = weft_tuning_merge(&tuning, &engine->tuner.used);
  if (status == WEFT_OK) status = weft_graph_copy(engine->graph, &graph);
  pthread_mutex_unlock(&engine->compile_lock);
  if (status == WEFT_OK) status = weft_file_write(path, graph, &tuning, WEFT_FILE_CHUNK_BYTES);
  weft_graph_destroy(graph);
  weft_pool_clear(&pool);
  return status;
}

weft_status_t weft_engine_load_weights(weft_engine_t *engine, const char *path, char **out_misfits) {
  weft_safetensors_t *file;
  weft_new_weights_t replacement = {0};
  weft_status_t status = weft_safetensors_offer(engine ? engine->context : NULL, path, &file, &replacement);
  if (status == WEFT_OK) status = weft_engine_replace(engine, &replacement);
  weft_safetensors_close(file);
  return weft_new_weights_finish(&replacement, status, out_misfits);
}
