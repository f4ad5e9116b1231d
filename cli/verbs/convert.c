// weft convert: a model as a .weft file, with tuning results if asked.
#include "common/job.h"

static bool tune(job_t *job, const command_t *command) {
  if (command->engine.device == WEFT_DEVICE_CPU || command->engine.device == WEFT_DEVICE_REFERENCE)
    return fail("--tune times kernels on a GPU, so it cannot take --device cpu or reference");
  command_t on_gpu = *command;
  on_gpu.engine.device = WEFT_DEVICE_CUDA;
  on_gpu.engine.tune_every_shape = true;
  return gather_inputs(command, job->graph, INPUTS_FOR_TIMING, &job->inputs) && compile_job(job, &on_gpu);
}

static bool convert_job(job_t *job, const command_t *command) {
  if (!load_model(job, command) || (command->tune && !tune(job, command))) return false;
  progress("writing %s", command->destination);
  return succeeded(command->tune ? weft_engine_save(job->engine, command->destination)
                                 : weft_graph_save(job->graph, command->destination));
}

const verb_t convert_verb = {
    .name = "convert",
    .summary = "Save a model as a .weft file.",
    .example = "weft convert model.onnx model.weft --tune --shape input_ids=1x128 --precision fp16",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_CONVERT,
    .act = convert_job,
};
