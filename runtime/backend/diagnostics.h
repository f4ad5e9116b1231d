// What the doctor needs of a back end: a list of what it depends on, and a way to run steps as they are told.
#pragma once

#include "runtime/backend/target.h"
#include "weft/custom.h"
#include "weft/doctor.h"

typedef struct weft_surveyor {
  weft_survey_callback_t *callback;
  void *user;
} weft_surveyor_t;

// Strings that are left NULL count as empty.
void weft_surveyor_report(const weft_surveyor_t *surveyor, weft_survey_item_t finding);

// Reports a library: the file that holds `function`, or with no function the last error as its problem.
void weft_surveyor_report_library(const weft_surveyor_t *surveyor, weft_survey_item_t finding, void (*function)(void));

// The steps that a check is about, and which variant of their lowering they are to take.
typedef struct weft_forcing {
  const weft_lowering_t *lowering;
  uint32_t variant;
  uint32_t variant_count;  // Starts as 1. The back end sets it, to 0 if a library declines.
} weft_forcing_t;

typedef struct weft_diagnostics {
  void (*survey)(const weft_surveyor_t *surveyor);

  // Optional, as a pair. Notes the kernels of every variant of a lowering, and compiles all those noted as one program.
  weft_status_t (*request)(void *device, const weft_lowering_t *lowering, const weft_ir_node_t *node);
  weft_status_t (*compile)(void *device);

  // In place of the target's select(): makes each step ready to run by the lowering that it has, and times nothing.
  weft_status_t (*force)(void *device, weft_plan_t *plan, weft_forcing_t *forcing);

  // Optional. The `enqueue` of a custom op that copies its input.
  const char *(*enqueue_copy)(const weft_custom_call_t *call, weft_stream_t stream);
} weft_diagnostics_t;
