// The forms of weft inspect's report. `plan` is NULL without --plan.
#pragma once

#include "common/job.h"

bool inspect_as_json(const job_t *job, const weft_plan_t *plan);

// With a plan, the types are those that it was made for.
weft_type_t inspected_input_type(const job_t *job, const weft_plan_t *plan, size_t index);
weft_type_t inspected_output_type(const job_t *job, const weft_plan_t *plan, size_t index);

uint64_t weight_bytes(const weft_graph_t *graph);
