// weft convert: a model as a .weft file, with quantised weights, a precision and tuning results if asked.
#include <math.h>
#include <string.h>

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

// Elements that are the same add nothing, even if they are not finite.
static void print_error(const char *name, const weft_tensor_t *got, const weft_tensor_t *want) {
  weft_label_t types[] = {weft_type_label(NULL, &got->type), weft_type_label(NULL, &want->type)};
  if (strcmp(types[0].text, types[1].text) != 0) {
    print_line("%s: %s, and was %s", name, types[0].text, types[1].text);
    return;
  }
  double errors = 0;
  double squares = 0;
  for (int64_t i = 0, count = weft_type_count(&want->type); i < count; i++) {
    double a = weft_tensor_get(got, i);
    double b = weft_tensor_get(want, i);
    if (a != b && !(isnan(a) && isnan(b))) errors += (a - b) * (a - b);
    if (isfinite(b)) squares += b * b;
  }
  print_line("%s: relative error %.3g", name, errors == 0 ? 0 : sqrt(errors / squares));
}

static bool print_errors(const job_t *job, const weft_graph_t *quantized) {
  progress("running the model before and after");
  weft_engine_options_t on_cpu = WEFT_ENGINE_OPTIONS_INIT;
  on_cpu.device = WEFT_DEVICE_CPU;
  job_t before = {0};
  job_t after = {0};
  bool is_done = run_sample(job, job->graph, &on_cpu, &before) && run_sample(job, quantized, &on_cpu, &after);
  for (size_t i = 0; is_done && i < weft_graph_output_count(quantized); i++) {
    weft_tensor_t got;
    weft_tensor_t want;
    is_done = succeeded(weft_session_output(after.session, i, &got)) &&
              succeeded(weft_session_output(before.session, i, &want));
    if (is_done) print_error(weft_graph_output_name(quantized, i), &got, &want);
  }
  end_job(&before);
  end_job(&after);
  return is_done;
}

static bool quantize(job_t *job, const command_t *command) {
  progress("quantising");
  weft_quantize_options_t options = WEFT_QUANTIZE_OPTIONS_INIT;
  options.bits = command->weight_bits;
  weft_graph_t *quantized;
  size_t count;
  if (!succeeded(weft_graph_quantize(job->graph, &options, &quantized, &count))) return false;
  bool is_done =
      count || fail("--quantize has no effect, as no product or lookup of %s has a large float weight of its own",
                    command->model);
  if (is_done && command->inputs.count) is_done = print_errors(job, quantized);
  if (is_done) print_line("weights quantised to int%u: %zu", options.bits, count);
  weft_graph_destroy(job->loaded);
  job->graph = job->loaded = quantized;
  return is_done;
}

static bool convert_job(job_t *job, const command_t *command) {
  if (!load_model(job, command)) return false;
  input_use_t use = command->tune ? INPUTS_FOR_TIMING : INPUTS_FOR_RESULTS;
  if ((command->tune || command->inputs.count) && !gather_inputs(command, job->graph, use, &job->inputs)) return false;
  if (command->weight_bits && !quantize(job, command)) return false;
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
