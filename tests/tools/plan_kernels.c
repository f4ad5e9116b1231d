// Compiles the kernels that the tuner would time for models of static shapes: weft_plan_kernels SM CUBIN MODEL...
//
// It plans under fp16 for that architecture, with no GPU, and prints a line of JSON for each variant of each step.
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/driver/loader.h"
#include "capture/kernels/program.h"
#include "ops/cuda.h"
#include "runtime/base/atomic_file.h"
#include "runtime/ir/api/seal.h"
#include "runtime/plan/plan.h"
#include "weft/weft.h"

static void require(weft_status_t status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_last_error());
  exit(1);
}

static json_t *request_variant(weft_programs_t *programs, weft_plan_t *plan, const weft_step_t *step,
                               const weft_lowering_t *lowering, uint32_t variant) {
  weft_kernel_t first;
  require(weft_kernel_describe(lowering, step->node, variant, &plan->pool, &first));
  json_t *kernels = json_array();
  if (first.header) require(weft_programs_request(programs, &first));
  for (const weft_kernel_t *kernel = &first; kernel && kernel->header; kernel = kernel->next) {
    json_array_append_new(
        kernels, json_pack("{s:s, s:s, s:s, s:I, s:i}", "name", weft_kernel_name(kernel).text, "header", kernel->header,
                           "source", kernel->source.data, "blocks", (json_int_t)kernel->blocks[0] * kernel->blocks[1],
                           "threads", (int)kernel->threads));
  }
  return json_pack("{s:s, s:f, s:b, s:b, s:o}", "step", step->info.label, "bytes", weft_step_bytes(step),
                   "is_untuned_choice", lowering == step->lowering && !variant, "calls_library",
                   weft_lowering_is_library(lowering), "kernels", kernels);
}

static void request_step(weft_programs_t *programs, weft_plan_t *plan, const weft_step_t *step) {
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) {
    const weft_lowering_t *lowering = weft_target_lowering(&plan->target, step->node, i);
    if (lowering != step->lowering && weft_lowering_fit(lowering, step->node, &plan->target) != WEFT_FIT_CANDIDATE)
      continue;
    for (uint32_t variant = 0; variant < weft_lowering_variants(lowering, step->node); variant++) {
      json_t *line = request_variant(programs, plan, step, lowering, variant);
      json_dumpf(line, stdout, 0);
      putchar('\n');
      json_decref(line);
    }
  }
}

static void request_model(weft_programs_t *programs, const char *path) {
  weft_graph_t *loaded;
  weft_graph_t *graph;
  require(weft_graph_load(path, NULL, &loaded));
  require(weft_graph_seal(loaded, &graph));
  weft_tensor_t *inputs = WEFT_NEW(&loaded->pool, weft_tensor_t, graph->inputs.count);
  for (size_t i = 0; i < graph->inputs.count; i++) inputs[i].type = graph->inputs.items[i].value->type;
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.precision = WEFT_PRECISION_FP16;
  weft_target_t target = weft_cuda_target;
  target.compute_capability = programs->compute_capability;
  for (int splits_sums = 0; splits_sums <= 1; splits_sums++) {
    target.variant.splits_sums = splits_sums;
    weft_plan_t *plan;
    require(weft_plan_compile(graph, &options, inputs, &target, &plan));
    for (size_t i = 0; i < plan->info.step_count; i++) request_step(programs, plan, &plan->steps[i]);
    weft_plan_destroy(plan);
  }
  weft_graph_destroy(graph);
  weft_graph_destroy(loaded);
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fputs("usage: weft_plan_kernels SM CUBIN MODEL...\n", stderr);
    return 2;
  }
  require(weft_load_cuda_runtime());
  require(weft_load_cuda_libraries());
  weft_programs_t programs = {.lock = PTHREAD_MUTEX_INITIALIZER,
                              .compute_capability = (uint32_t)strtoul(argv[1], NULL, 10)};
  for (int i = 3; i < argc; i++) request_model(&programs, argv[i]);
  weft_code_image_t image;
  require(weft_programs_compile(&programs, &programs.pool, &image));
  weft_writer_t writer;
  require(weft_writer_open(argv[2], &writer));
  weft_writer_write(&writer, image.code, image.code_bytes);
  require(weft_writer_close(&writer, WEFT_OK));
  weft_programs_clear(&programs);
  return 0;
}
