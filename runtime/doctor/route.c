// Running a sample by a given lowering, and judging its results against the reference back end's.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "runtime/base/context.h"
#include "runtime/base/random.h"
#include "runtime/doctor/doctor.h"
#include "runtime/engine/engine.h"

// That of float32 admits any order of summation but not TF32. That of fp16 admits a few roundings on either side, as
// the reference runs the graph unfused.
static const double FLOAT_TOLERANCE = 1e-4, HALF_TOLERANCE = 0x1p-7;

// A native lowering after others is the CPU's reference, which cannot read the operands that were packed for those.
bool weft_route_serves(const weft_plan_t *plan, size_t step, const weft_sample_t *sample,
                       const weft_lowering_t *lowering) {
  const weft_ir_node_t *node = plan->steps[step].node;
  bool is_listed = false;
  for (int i = 0; i < WEFT_MAX_LOWERINGS; i++) is_listed |= weft_target_lowering(&plan->target, node, i) == lowering;
  return is_listed && strcmp(node->op->name, sample->op) == 0 &&
         weft_lowering_fit(lowering, node, &plan->target) != WEFT_FIT_NONE &&
         (lowering->kind != WEFT_LOWERING_NATIVE || lowering == plan->steps[step].lowering);
}

static weft_status_t select_forced(void *device, weft_plan_t *plan) {
  weft_doctor_t *doctor = plan->pool.context->options.user;
  const weft_lowering_t *lowering = doctor->forcing.lowering;
  for (size_t i = 0; i < plan->info.step_count; i++) {
    if (!weft_route_serves(plan, i, doctor->sample, lowering)) continue;
    plan->steps[i].lowering = lowering;
    doctor->forced_steps++;
  }
  return doctor->kind->diagnostics->force(device, plan, &doctor->forcing);
}

static weft_status_t borrow_device(const weft_context_t *context, const weft_engine_options_t *options,
                                   weft_device_info_t *out_info, void **out_device) {
  (void)options;
  const weft_doctor_t *doctor = context->options.user;
  *out_info = doctor->info;
  *out_device = doctor->device;
  return WEFT_OK;
}

static void leave_open(void *device) {
  (void)device;
}

static void leave_target(void *device, weft_target_t *target) {
  (void)device, (void)target;
}

void weft_doctor_lend(weft_doctor_t *doctor) {
  doctor->lending_target = *doctor->kind->target;
  doctor->kind->backend->adapt(doctor->device, &doctor->lending_target);
  doctor->lending_target.select = select_forced;
  doctor->lending_backend = *doctor->kind->backend;
  doctor->lending_backend.open = borrow_device;
  doctor->lending_backend.close = leave_open;
  doctor->lending_backend.adapt = leave_target;
  doctor->lending_backend.use_tuner = NULL;
  doctor->lender = *doctor->kind;
  doctor->lender.backend = &doctor->lending_backend;
  doctor->lender.target = &doctor->lending_target;
}

// One side of a comparison.
typedef struct run {
  weft_sample_builder_t builder;
  weft_tensor_t *inputs;
  weft_engine_t *engine;
  weft_session_t *session;
  weft_tensor_t output;
  uint64_t tally;
} run_t;

static void end_run(run_t *run) {
  weft_session_destroy(run->session);
  weft_engine_destroy(run->engine);
  weft_graph_destroy(run->builder.graph);
}

static weft_status_t build(weft_doctor_t *doctor, const weft_sample_t *sample, weft_dtype_t dtype, run_t *run) {
  run->builder.witness = &doctor->witness;
  WEFT_TRY(weft_sample_build(doctor->context, sample, dtype, &run->builder));
  weft_graph_t *graph = run->builder.graph;
  WEFT_CHECK_MEMORY(run->inputs = WEFT_NEW(&graph->pool, weft_tensor_t, graph->inputs.count));
  uint64_t seed = doctor->seed;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_tensor_t *input = &run->inputs[i];
    input->type = graph->inputs.items[i].value->type;
    WEFT_CHECK_MEMORY(input->data = weft_pool_allocate(&graph->pool, weft_type_bytes(&input->type), 1));
    for (int64_t n = 0; n < weft_type_count(&input->type); n++) {
      double number = weft_random_signed(&seed);
      weft_tensor_set(input, n, weft_dtype_is_float(input->type.dtype) ? number : 2 * number + 2);
    }
  }
  return WEFT_OK;
}

weft_status_t weft_doctor_plan(weft_doctor_t *doctor, const weft_sample_t *sample, weft_dtype_t dtype,
                               weft_plan_t **out_plan) {
  *out_plan = NULL;
  weft_engine_options_t options = doctor->options;
  options.kernels = sample->kernels;
  run_t run = {0};
  weft_status_t status = build(doctor, sample, dtype, &run);
  if (status == WEFT_OK) status = weft_engine_create_on(&doctor->lender, run.builder.graph, &options, &run.engine);
  if (status == WEFT_OK) {
    weft_target_t target = weft_engine_target(run.engine, (weft_plan_variant_t){0});
    target.select = NULL;
    status = weft_plan_compile(run.engine->graph, &run.engine->options, run.inputs, &target, out_plan);
  }
  end_run(&run);
  return status;
}

static weft_status_t launch(weft_doctor_t *doctor, const weft_doctor_route_t *route, run_t *run) {
  WEFT_TRY(build(doctor, route->sample, route->dtype, run));
  weft_graph_t *graph = run->builder.graph;
  weft_engine_options_t options = doctor->options;
  options.kernels = route->sample->kernels;
  options.unoptimized = run->builder.is_for_reference;
  if (run->builder.is_for_reference) options.device = WEFT_DEVICE_REFERENCE;
  bool is_forced = route->lowering && !run->builder.is_for_reference;
  WEFT_TRY(weft_engine_create_on(is_forced ? &doctor->lender : NULL, graph, &options, &run->engine));
  if (is_forced) run->engine->tuner.is_settled = true;  // Else it would time other forms of the plan.
  WEFT_TRY(weft_session_create(run->engine, &run->session));
  for (size_t i = 0; i < graph->inputs.count; i++)
    WEFT_TRY(weft_session_set_input(run->session, weft_graph_input_name(graph, i), &run->inputs[i]));
  doctor->witness.tally = 0;
  doctor->forced_steps = 0;
  // A second launch shows what the first left in states, and that the graph can be replayed.
  for (int i = 0; i < 2; i++) WEFT_TRY(weft_session_run(run->session));
  WEFT_REQUIRE(!is_forced || doctor->forced_steps, WEFT_ERROR_INTERNAL, "no step took the route");
  run->tally = doctor->witness.tally;
  return weft_session_output(run->session, 0, &run->output);
}

// A sum's error follows the size of its terms, not its own, so the root mean square widens the bound near zero.
static weft_status_t judge(const run_t *got, const run_t *want, weft_doctor_route_t *route) {
  WEFT_REQUIRE(got->tally == want->tally, WEFT_ERROR_DEVICE, "the host was not called as it should have been");
  const weft_type_t *type = &want->output.type;
  WEFT_REQUIRE(weft_types_equal(&got->output.type, type), WEFT_ERROR_DEVICE, "its result is %s, not %s",
               WEFT_SHOW(NULL, &got->output.type), WEFT_SHOW(NULL, type));
  int64_t count = weft_type_count(type);
  double squares = 0;
  for (int64_t i = 0; i < count; i++) squares += pow(weft_tensor_get(&want->output, i), 2);
  double typical = sqrt(squares / (double)count);
  double tolerance = type->dtype == WEFT_F16 ? HALF_TOLERANCE : FLOAT_TOLERANCE;
  if (!weft_dtype_is_float(type->dtype)) tolerance = 0;
  for (int64_t i = 0; i < count; i++) {
    double a = weft_tensor_get(&got->output, i);
    double b = weft_tensor_get(&want->output, i);
    double error = a == b ? 0 : fabs(a - b) / (fabs(b) + typical);
    WEFT_REQUIRE(error <= tolerance, WEFT_ERROR_DEVICE, "wrong result: element %" PRId64 " is %.6g, not %.6g", i, a, b);
    route->report.error = fmax(route->report.error, error);
  }
  return WEFT_OK;
}

// Each run has inputs of its own. Otherwise what the last one left in memory would hide a kernel that writes nothing.
static weft_status_t run_variant(weft_doctor_t *doctor, weft_doctor_route_t *route) {
  doctor->seed++;
  run_t want = {.builder.is_for_reference = true};
  run_t got = {0};
  weft_status_t status = launch(doctor, route, &want);
  if (status == WEFT_OK) status = launch(doctor, route, &got);
  if (status == WEFT_OK) status = judge(&got, &want, route);
  char message[WEFT_MESSAGE_BYTES];
  snprintf(message, sizeof message, "%s", weft_last_error());
  end_run(&got);
  end_run(&want);
  return status == WEFT_OK ? WEFT_OK : weft_fail(status, "%s", message);
}

weft_status_t weft_doctor_run(weft_doctor_t *doctor, weft_doctor_route_t *route) {
  weft_forcing_t *forcing = &doctor->forcing;
  doctor->sample = route->sample;
  *forcing = (weft_forcing_t){.lowering = route->lowering, .variant_count = 1};
  for (; forcing->variant < forcing->variant_count; forcing->variant++) {
    weft_status_t status = run_variant(doctor, route);
    if (status != WEFT_OK && forcing->variant_count > 1)
      weft_set_error("variant %u of %u: %s", forcing->variant + 1, forcing->variant_count, weft_last_error());
    WEFT_TRY(status);
    route->report.variants++;
  }
  return WEFT_OK;
}
