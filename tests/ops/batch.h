// A family's cases side by side in one graph, so that all their kernels compile as one program.
#pragma once

#include "runtime/plan/plan.h"
#include "tests/ops/cases.h"
#include "tests/ops/formula.h"
#include "weft/session.h"

// One output of a case at one of its types.
typedef struct batch_output {
  const char *name;     // That of the case's nodes too.
  weft_tensor_t given;  // As much as the case says of it.
} batch_output_t;

typedef struct batch {
  formula_graph_t formulas;
  WEFT_LIST(batch_output_t) outputs;
} batch_t;

// Leaves out the cases that are errors. Free the batch by destroying its graph.
batch_t batch_create(const op_family_t *family);

// Runs the batch in a new session, which the caller destroys whatever the status.
weft_status_t batch_run(const batch_t *batch, weft_engine_t *engine, weft_session_t **out_session);

// Integers must be equal, and floats within rounding. A `want` with no data is compared by type alone.
void batch_expect_output(const batch_t *batch, weft_session_t *session, size_t index, const weft_tensor_t *want);

// The first of the registered families.
const op_family_t *op_families(void);

// The bodies of a family's tests, whose argument is the family.
void batch_test_cpu(const void *family);
void batch_test_lowerings(const void *family);
void batch_test_kernels_compile(const void *family);
void batch_test_library_calls(const void *family);
