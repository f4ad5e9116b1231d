// The doctor's fields, and running one sample by one route.
#pragma once

#include "runtime/backend/backend.h"
#include "runtime/backend/diagnostics.h"
#include "runtime/doctor/samples.h"

// What a callback is given is the first member of this.
typedef struct weft_doctor_route {
  weft_route_report_t report;
  const weft_sample_t *sample;
  weft_dtype_t dtype;
  const weft_lowering_t *lowering;  // NULL: whatever an engine would choose.
} weft_doctor_route_t;

// Each run has an engine of its own. They all borrow one device, and so share the kernels that it has compiled.
struct weft_doctor {
  weft_context_t *context;  // Its `user` is the doctor.
  weft_engine_options_t options;
  const weft_device_kind_t *kind;
  void *device;
  weft_device_info_t info;
  weft_witness_t witness;
  uint64_t seed;

  weft_device_kind_t lender;  // As `kind`, with the back end and the target below.
  weft_backend_t lending_backend;
  weft_target_t lending_target;
  const weft_sample_t *sample;  // What is being run,
  weft_forcing_t forcing;       // and how.
  size_t forced_steps;
};

// The step is one that the sample is about, and the lowering is a way to run it.
bool weft_route_serves(const weft_plan_t *plan, size_t step, const weft_sample_t *sample,
                       const weft_lowering_t *lowering);

// Sets `lender` up, once the device is open.
void weft_doctor_lend(weft_doctor_t *doctor);

// Plans a sample for the device, and selects nothing. Free the plan whatever the status.
weft_status_t weft_doctor_plan(weft_doctor_t *doctor, const weft_sample_t *sample, weft_dtype_t dtype,
                               weft_plan_t **out_plan);

// Runs each variant of a route, and counts them and their error in its report. A wrong result is WEFT_ERROR_DEVICE.
weft_status_t weft_doctor_run(weft_doctor_t *doctor, weft_doctor_route_t *route);
