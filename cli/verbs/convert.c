// weft convert: a model as a .weft file, with a precision and tuning results if asked.
#include "common/job.h"

static bool tune(job_t *job, const command_t *command) {
  if (command->engine.device == WEFT_DEVICE_CPU || command->engine.device == WEFT_DEVICE_REFERENCE)
    return fail("--tune times kernels on a GPU, so it cannot take --device cpu or reference");
  command_t on_gpu = *command;
  on_gpu.engine.device = WEFT_DEVICE_CUDA;
  on_gpu.engine.tune_every_shape = true;
  return compile_job(job, &on_gpu);
}

// Only real samples say what range the values have.
static bool store_precision(const job_t *job, const command_t *command) {
  weft_precision_t precision = command->engine.precision;
  if (precision != WEFT_PRECISION_FP16 && precision != WEFT_PRECISION_BF16) return true;
  weft_graph_set_precision(job->loaded, precision);
  if (precision != WEFT_PRECISION_FP16 || !command->inputs.count) return true;
  progress("measuring the range of each value");
  size_t count;
  if (!succeeded(weft_graph_keep_wide(job->loaded, job->inputs.tensors, &count))) return false;
  print_line("nodes that the samples keep in float32: %zu", count);
  return true;
}

static bool convert_job(job_t *job, const command_t *command) {
  if (!load_model(job, command)) return false;
  input_use_t use = command->tune ? INPUTS_FOR_TIMING : INPUTS_FOR_RESULTS;
  if ((command->tune || command->inputs.count) && !gather_inputs(command, job->graph, use, &job->inputs)) return false;
  if (!store_precision(job, command) || (command->tune && !tune(job, command))) return false;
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
