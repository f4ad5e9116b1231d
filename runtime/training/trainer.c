// A trainer's lifetime.
#include "runtime/training/trainer.h"

#include "runtime/ir/api/seal.h"
#include "runtime/ir/api/weights.h"
#include "runtime/training/options.h"
#include "runtime/training/step.h"

// With zeros in its matrices, a network has no gradient.
static weft_status_t draw_unset(weft_graph_t *model, uint64_t seed) {
  for (size_t i = 0; i < model->values.count; i++) {
    weft_ir_value_t *value = model->values.items[i];
    if (value->is_unset && !value->is_frozen && value->type.rank >= 2 && weft_dtype_is_float(value->type.dtype))
      WEFT_TRY(weft_weight_draw(model->pool.context, value, seed));
    value->is_unset = false;
  }
  return WEFT_OK;
}

static weft_status_t set_up(weft_trainer_t *trainer, const weft_graph_t *model, const weft_training_options_t *given,
                            const weft_engine_options_t *engine_options, bool resumes) {
  weft_training_options_t options;
  WEFT_TRY(weft_training_options_resolve(given, &options));
  WEFT_TRY(weft_graph_seal(model, &trainer->model));
  WEFT_TRY(weft_checkpoint_strip(trainer->model));
  WEFT_TRY(draw_unset(trainer->model, options.seed));
  if (!options.output) options.output = weft_graph_output_name(trainer->model, 0);
  WEFT_REQUIRE(options.output, WEFT_ERROR_GRAPH, "the model has no output to take a loss of");
  WEFT_TRY(weft_training_options_write(&options, trainer->model));

  weft_graph_t *step;
  weft_engine_t *engine = NULL;
  WEFT_TRY(weft_training_step_create(trainer->model, &options, &step));
  weft_status_t status = resumes ? weft_checkpoint_restore_tuning(model, step) : WEFT_OK;
  if (status == WEFT_OK && resumes) status = weft_checkpoint_restore_uuids(model, step);
  if (status == WEFT_OK) status = weft_engine_create(step, engine_options, &engine);
  if (status == WEFT_OK) status = weft_session_create(engine, &trainer->session);
  if (status == WEFT_OK && resumes) status = weft_checkpoint_restore_states(model, trainer);
  weft_engine_destroy(engine);
  weft_graph_destroy(step);
  return status;
}

// If it `resumes`, the model is a checkpoint whose states and tuning results are taken up.
static weft_status_t open_trainer(const weft_graph_t *model, const weft_training_options_t *options,
                                  const weft_engine_options_t *engine_options, bool resumes,
                                  weft_trainer_t **out_trainer) {
  WEFT_REQUIRE(out_trainer, WEFT_ERROR_ARGUMENT, "out_trainer is NULL");
  *out_trainer = NULL;
  WEFT_REQUIRE(model, WEFT_ERROR_ARGUMENT, "the model is NULL");
  weft_trainer_t *trainer = weft_allocate(model->pool.context, 1, sizeof *trainer);
  WEFT_CHECK_MEMORY(trainer);
  trainer->context = model->pool.context;
  weft_status_t status = set_up(trainer, model, options, engine_options, resumes);
  if (status != WEFT_OK) {
    weft_trainer_destroy(trainer);
    return status;
  }
  *out_trainer = trainer;
  return WEFT_OK;
}

weft_status_t weft_trainer_create(const weft_graph_t *model, const weft_training_options_t *options,
                                  const weft_engine_options_t *engine_options, weft_trainer_t **out_trainer) {
  return open_trainer(model, options, engine_options, false, out_trainer);
}

weft_status_t weft_trainer_resume(const weft_graph_t *checkpoint, const weft_engine_options_t *engine_options,
                                  weft_trainer_t **out_trainer) {
  if (out_trainer) *out_trainer = NULL;
  WEFT_REQUIRE(checkpoint, WEFT_ERROR_ARGUMENT, "the checkpoint is NULL");
  WEFT_REQUIRE(weft_checkpoint_has_states(checkpoint), WEFT_ERROR_ARGUMENT,
               "the model is no checkpoint: it holds no optimiser state");
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  WEFT_TRY(weft_training_options_read(checkpoint, &options));
  return open_trainer(checkpoint, &options, engine_options, true, out_trainer);
}

void weft_trainer_destroy(weft_trainer_t *trainer) {
  if (!trainer) return;
  weft_session_destroy(trainer->session);
  weft_graph_destroy(trainer->model);
  weft_release(trainer->context, trainer);
}

weft_session_t *weft_trainer_session(weft_trainer_t *trainer) {
  return trainer ? trainer->session : NULL;
}

const weft_graph_t *weft_trainer_graph(const weft_trainer_t *trainer) {
  return trainer ? weft_engine_graph(weft_session_engine(trainer->session)) : NULL;
}

weft_status_t weft_trainer_steps(weft_trainer_t *trainer, uint64_t *out_steps) {
  WEFT_REQUIRE(trainer && out_steps, WEFT_ERROR_ARGUMENT, "trainer or out_steps is NULL");
  weft_tensor_t count;
  WEFT_TRY(weft_session_state(trainer->session, WEFT_STEP_COUNT, &count));
  memcpy(out_steps, count.data, sizeof *out_steps);
  return WEFT_OK;
}
