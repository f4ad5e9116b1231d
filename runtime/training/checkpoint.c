// Checkpoints. A state that was a weight goes back into that weight, and any other into a new one that no node reads.
#include "runtime/engine/engine.h"
#include "runtime/training/step.h"
#include "runtime/training/trainer.h"
#include "weft/parameters.h"
#include "weft/recorder.h"

// Marks the targets of a step's tuning results. Without it an inference engine would take the model for tuned, and time
// nothing.
static const char STEP_TARGET[] = "training on ";

// The metadata that keeps the UUIDs of the nodes that a step adds to its model: in order, each followed by a space.
static const char STEP_UUIDS[] = "weft.step-uuids";
enum { UUID_LENGTH = 36 };

// NULL unless the result is a step's.
static const char *step_target(const weft_tuning_t *result) {
  return strncmp(result->target, STEP_TARGET, strlen(STEP_TARGET)) == 0 ? result->target + strlen(STEP_TARGET) : NULL;
}

// The model's weight that a state of the step stands for, or NULL.
static weft_ir_value_t *weight_of(const weft_graph_t *model, const weft_ir_value_t *state) {
  weft_ir_value_t *value = weft_graph_value(model, state->id);
  return value && value->kind == WEFT_VALUE_WEIGHT ? value : NULL;
}

// The name of the weight that keeps any other state. NULL when out of memory.
static const char *saved_name(weft_pool_t *pool, const weft_ir_value_t *state) {
  return weft_is_training_name(state->name) ? state->name
                                            : weft_pool_format(pool, WEFT_TRAINING_PREFIX "state.%s", state->name);
}

static bool is_saved_state(const weft_ir_value_t *value) {
  return value->kind == WEFT_VALUE_WEIGHT && weft_is_training_name(value->name);
}

static weft_status_t check_used_name(const weft_ir_value_t *value) {
  WEFT_EXPECT(!value || !weft_is_training_name(value->name) ||
                  (value->kind != WEFT_VALUE_WEIGHT && value->kind != WEFT_VALUE_STATE),
              "the model uses %s, but names that begin with \"" WEFT_TRAINING_PREFIX "\" are the trainer's",
              weft_value_label(value).text);
  return WEFT_OK;
}

weft_status_t weft_checkpoint_strip(weft_graph_t *graph) {
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    for (uint32_t i = 0; i < node->input_count; i++) WEFT_TRY(check_used_name(node->inputs[i]));
  }
  for (size_t i = 0; i < graph->outputs.count; i++) WEFT_TRY(check_used_name(graph->outputs.items[i].value));
  for (size_t i = 0; i < graph->states.count; i++) WEFT_TRY(check_used_name(graph->states.items[i]));
  // Ids are for good, so only the last values can go. Those of a newer checkpoint override any that stay.
  while (graph->values.count && is_saved_state(graph->values.items[graph->values.count - 1]))
    weft_blob_release(graph->values.items[--graph->values.count]->blob);

  weft_tuning_list_t all = graph->tuning;
  graph->tuning = (weft_tuning_list_t){.targets.pool = &graph->pool};
  for (size_t i = 0; i < all.entries.count; i++) {
    if (!step_target(all.entries.items[i])) WEFT_TRY(weft_tuning_put(&graph->tuning, all.entries.items[i]));
  }
  for (size_t i = 0; i < all.images.count; i++) WEFT_TRY(weft_tuning_put_image(&graph->tuning, all.images.items[i]));
  return WEFT_OK;
}

static weft_status_t save_state(const weft_trainer_t *trainer, const weft_ir_value_t *state, weft_graph_t *checkpoint) {
  weft_tensor_t tensor;
  WEFT_TRY(weft_session_state(trainer->session, state->name, &tensor));
  if (!weight_of(trainer->model, state)) {
    weft_graph_weight(checkpoint, saved_name(&checkpoint->pool, state), &tensor);
    return weft_graph_report(checkpoint);
  }
  weft_blob_t *blob = weft_blob_create(trainer->context, weft_type_bytes(&tensor.type));
  WEFT_CHECK_MEMORY(blob);
  memcpy(blob->data, tensor.data, weft_type_bytes(&tensor.type));
  weft_ir_value_t *weight = weight_of(checkpoint, state);
  weft_blob_release(weight->blob);
  weight->blob = blob;
  return WEFT_OK;
}

static weft_status_t save_tuning(weft_engine_t *engine, weft_graph_t *checkpoint) {
  weft_status_t status = WEFT_OK;
  pthread_mutex_lock(&engine->compile_lock);
  for (size_t i = 0; status == WEFT_OK && i < engine->tuner.used.entries.count; i++) {
    weft_tuning_t result = *engine->tuner.used.entries.items[i];
    result.target = weft_pool_format(&checkpoint->pool, "%s%s", STEP_TARGET, result.target);
    status = result.target ? weft_tuning_put(&checkpoint->tuning, &result) : WEFT_ERROR_MEMORY;
  }
  pthread_mutex_unlock(&engine->compile_lock);
  return status;
}

static weft_status_t save_uuids(const weft_graph_t *step, weft_graph_t *checkpoint) {
  weft_text_t added = {.pool = &checkpoint->pool};
  for (weft_node_t id = 1; id <= step->nodes.count; id++) {
    const char *uuid = weft_node_metadata(step, id, WEFT_UUID_KEY);
    if (uuid && id <= checkpoint->nodes.count) weft_node_set_metadata(checkpoint, id, WEFT_UUID_KEY, uuid);
    if (uuid && id > checkpoint->nodes.count) weft_text_append(&added, "%s ", uuid);
  }
  if (added.length || weft_graph_metadata(checkpoint, STEP_UUIDS))
    weft_graph_set_metadata(checkpoint, STEP_UUIDS, weft_text_string(&added));
  return weft_graph_report(checkpoint);
}

weft_status_t weft_checkpoint_restore_uuids(const weft_graph_t *checkpoint, weft_graph_t *step) {
  const char *uuids = weft_graph_metadata(checkpoint, STEP_UUIDS);
  if (!uuids || strlen(uuids) != (step->nodes.count - checkpoint->nodes.count) * (UUID_LENGTH + 1)) return WEFT_OK;
  for (weft_node_t id = (weft_node_t)checkpoint->nodes.count + 1; *uuids; id++, uuids += UUID_LENGTH + 1) {
    char uuid[UUID_LENGTH + 1] = {0};
    weft_node_set_metadata(step, id, WEFT_UUID_KEY, memcpy(uuid, uuids, UUID_LENGTH));
  }
  return weft_graph_report(step);
}

weft_status_t weft_trainer_checkpoint(weft_trainer_t *trainer, weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  *out_graph = NULL;
  WEFT_REQUIRE(trainer, WEFT_ERROR_ARGUMENT, "the trainer is NULL");
  WEFT_TRY(weft_graph_copy(trainer->model, out_graph));
  const weft_graph_t *step = weft_session_engine(trainer->session)->graph;
  weft_status_t status = save_tuning(weft_session_engine(trainer->session), *out_graph);
  if (status == WEFT_OK) status = save_uuids(step, *out_graph);
  for (size_t i = 0; status == WEFT_OK && i < step->states.count; i++)
    status = save_state(trainer, step->states.items[i], *out_graph);
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}

weft_status_t weft_checkpoint_restore_tuning(const weft_graph_t *checkpoint, weft_graph_t *step) {
  for (size_t i = 0; i < checkpoint->tuning.entries.count; i++) {
    weft_tuning_t result = *checkpoint->tuning.entries.items[i];
    result.target = step_target(&result);
    if (result.target) WEFT_TRY(weft_tuning_put(&step->tuning, &result));
  }
  return WEFT_OK;
}

static weft_status_t restore_states(const weft_graph_t *checkpoint, const weft_trainer_t *trainer, weft_pool_t *pool) {
  weft_table_t saved = {.pool = pool};
  for (size_t i = 0; i < checkpoint->values.count; i++) {
    weft_ir_value_t *value = checkpoint->values.items[i];
    if (is_saved_state(value)) WEFT_CHECK_MEMORY(weft_table_put_string(&saved, value->name, value));
  }
  const weft_graph_t *step = weft_session_engine(trainer->session)->graph;
  for (size_t i = 0; i < step->states.count; i++) {
    const weft_ir_value_t *state = step->states.items[i];
    if (weight_of(trainer->model, state)) continue;
    const char *name = saved_name(pool, state);
    WEFT_CHECK_MEMORY(name);
    const weft_ir_value_t *weight = weft_table_get_string(&saved, name);
    WEFT_REQUIRE(weight, WEFT_ERROR_ARGUMENT, "the checkpoint lacks \"%s\"", name);
    weft_tensor_t tensor = {weight->type, (void *)weft_value_data(checkpoint, weight->id)};
    WEFT_TRY(weft_session_set_state(trainer->session, state->name, &tensor));
  }
  return WEFT_OK;
}

weft_status_t weft_checkpoint_restore_states(const weft_graph_t *checkpoint, weft_trainer_t *trainer) {
  weft_pool_t pool = {.context = trainer->context};
  weft_status_t status = restore_states(checkpoint, trainer, &pool);
  weft_pool_clear(&pool);
  return status;
}

bool weft_checkpoint_has_states(const weft_graph_t *checkpoint) {
  bool has_states = false;
  for (size_t i = 0; i < checkpoint->values.count; i++) has_states |= is_saved_state(checkpoint->values.items[i]);
  return has_states;
}
