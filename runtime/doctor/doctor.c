// The doctor's lifetime, and a check: listing the routes of its samples, compiling their kernels, and running each.
#include "runtime/doctor/doctor.h"

#include "runtime/plan/plan.h"

static const char *infer_copy(const weft_custom_call_t *call) {
  call->outputs->type = call->inputs->type;
  return NULL;
}

static const char *copy_on_host(const weft_custom_call_t *call) {
  memcpy(call->outputs->data, call->inputs->data, weft_type_bytes(&call->inputs->type));
  return NULL;
}

static weft_status_t open_device(weft_doctor_t *doctor) {
  const weft_backend_t *backend = doctor->kind->backend;
  WEFT_TRY(backend->open(doctor->context, &doctor->options, &doctor->info, &doctor->device));
  weft_doctor_lend(doctor);
  weft_probe_t *probe = &doctor->witness.probe;
  probe->window_bytes = WEFT_SAMPLE_LENGTH * sizeof(float);
  return backend->pin ? backend->pin(doctor->device, probe->window_bytes, &probe->window) : WEFT_OK;
}

static weft_status_t set_up(weft_doctor_t *doctor) {
  WEFT_TRY(weft_device_kind_find(doctor->options.device, &doctor->kind));
  WEFT_REQUIRE(doctor->kind->diagnostics && doctor->kind->device == doctor->options.device, WEFT_ERROR_ARGUMENT,
               "the device to check must be CUDA or the CPU");
  weft_context_options_t options = {.struct_size = sizeof options, .user = doctor};
  WEFT_TRY(weft_context_create(&options, &doctor->context));
  weft_custom_op_t copy = {.struct_size = sizeof copy,
                           .name = WEFT_SAMPLE_OP,
                           .infer = infer_copy,
                           .reference = copy_on_host,
                           .enqueue = doctor->kind->diagnostics->enqueue_copy};
  WEFT_TRY(weft_context_register_op(doctor->context, &copy));
  return open_device(doctor);
}

weft_status_t weft_doctor_create(weft_device_t device, uint32_t device_index, weft_doctor_t **out_doctor) {
  WEFT_REQUIRE(out_doctor, WEFT_ERROR_ARGUMENT, "out_doctor is NULL");
  weft_doctor_t *doctor = *out_doctor = weft_allocate(NULL, 1, sizeof *doctor);
  WEFT_CHECK_MEMORY(doctor);
  doctor->options = (weft_engine_options_t){
      .struct_size = sizeof doctor->options, .device = device, .device_index = device_index, .cache_directory = "off"};
  weft_status_t status = set_up(doctor);
  if (status != WEFT_OK) {
    weft_doctor_destroy(doctor);
    *out_doctor = NULL;
  }
  return status;
}

void weft_doctor_destroy(weft_doctor_t *doctor) {
  if (!doctor) return;
  if (doctor->witness.probe.window) doctor->kind->backend->unpin(doctor->device, doctor->witness.probe.window);
  if (doctor->device) doctor->kind->backend->close(doctor->device);
  weft_context_destroy(doctor->context);
  weft_release(NULL, doctor);
}

const char *weft_doctor_check_name(size_t check) {
  return weft_check_at(check) ? weft_check_at(check)->name : NULL;
}

typedef struct listing {
  weft_doctor_t *doctor;
  weft_pool_t pool;
  WEFT_LIST(weft_doctor_route_t) routes;
} listing_t;

static weft_status_t add_route(listing_t *listing, weft_doctor_route_t route) {
  for (size_t i = 0; i < listing->routes.count; i++) {
    const weft_doctor_route_t *old = &listing->routes.items[i];
    if (old->sample == route.sample && old->dtype == route.dtype && old->lowering == route.lowering) return WEFT_OK;
  }
  const char *label = route.sample->label;
  const char *way = route.lowering ? weft_lowering_name(route.lowering) : "the engine's choice";
  route.report.route = weft_pool_format(&listing->pool, "%s by %s, %s%s%s", route.lowering ? route.sample->op : "graph",
                                        way, weft_dtype_name(route.dtype), label ? ", " : "", label ? label : "");
  route.report.reason = "";
  WEFT_CHECK_MEMORY(route.report.route && WEFT_PUSH(&listing->pool, listing->routes, route));
  return WEFT_OK;
}

// A kernel that cannot be requested fails its route later.
static weft_status_t list_plan(listing_t *listing, const weft_plan_t *plan, weft_doctor_route_t route) {
  const weft_diagnostics_t *diagnostics = listing->doctor->kind->diagnostics;
  for (size_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    for (int n = 0; n < WEFT_MAX_LOWERINGS && (route.lowering = weft_target_lowering(&plan->target, step->node, n));
         n++) {
      bool serves = weft_route_serves(plan, i, route.sample, route.lowering);
      if (serves) WEFT_TRY(add_route(listing, route));
      if (diagnostics->request && (serves || route.lowering == step->lowering))
        diagnostics->request(listing->doctor->device, route.lowering, step->node);
    }
    for (int n = 0; n < WEFT_MAX_REGIONS && step->regions[n]; n++)
      WEFT_TRY(list_plan(listing, step->regions[n], route));
  }
  return WEFT_OK;
}

static weft_status_t list_sample(listing_t *listing, const weft_sample_t *sample, weft_dtype_t dtype) {
  weft_doctor_route_t route = {.sample = sample, .dtype = dtype};
  if (!sample->op) return add_route(listing, route);
  weft_plan_t *plan;
  weft_status_t status = weft_doctor_plan(listing->doctor, sample, dtype, &plan);
  if (status == WEFT_OK) status = list_plan(listing, plan, route);
  weft_plan_destroy(plan);
  WEFT_REQUIRE(status == WEFT_OK, status, "planning %s: %s", sample->op, weft_last_error());
  return WEFT_OK;
}

// NVRTC's start costs far more than a kernel does, so a check's kernels are one program. If that fails, each route
// compiles its own, and only those with the bad kernel fail.
static weft_status_t prepare(listing_t *listing, const weft_check_t *check) {
  weft_doctor_t *doctor = listing->doctor;
  for (const weft_sample_t *sample = check->samples; sample->text || sample->build; sample++) {
    if (sample->device && sample->device != doctor->options.device) continue;
    WEFT_TRY(list_sample(listing, sample, WEFT_F32));
    if (sample->text || sample->builds_halves) WEFT_TRY(list_sample(listing, sample, WEFT_F16));
  }
  const weft_diagnostics_t *diagnostics = doctor->kind->diagnostics;
  if (diagnostics->compile) diagnostics->compile(doctor->device);
  return WEFT_OK;
}

static weft_status_t try_route(weft_doctor_t *doctor, weft_doctor_route_t *route, weft_route_callback_t *callback,
                               void *user) {
  callback(user, &route->report);
  weft_status_t status = weft_doctor_run(doctor, route);
  route->report.verdict = doctor->forcing.variant_count ? WEFT_VERDICT_FAILED : WEFT_VERDICT_DECLINED;
  if (status == WEFT_OK) route->report.verdict = WEFT_VERDICT_PASSED;
  if (status != WEFT_OK) route->report.reason = weft_last_error();
  callback(user, &route->report);
  return status == WEFT_ERROR_DEVICE_LOST ? status : WEFT_OK;
}

weft_status_t weft_doctor_check(weft_doctor_t *doctor, size_t check, size_t first_route,
                                weft_route_callback_t *callback, void *user) {
  WEFT_REQUIRE(doctor && callback, WEFT_ERROR_ARGUMENT, "the doctor or the callback is NULL");
  WEFT_REQUIRE(weft_check_at(check), WEFT_ERROR_ARGUMENT, "there is no check %zu", check);
  listing_t listing = {.doctor = doctor};
  weft_status_t status = prepare(&listing, weft_check_at(check));
  for (size_t i = first_route; status == WEFT_OK && i < listing.routes.count; i++)
    status = try_route(doctor, &listing.routes.items[i], callback, user);
  weft_pool_clear(&listing.pool);
  return status;
}
