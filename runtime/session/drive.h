// Running a graph in stages. Each stage has a session of its own, which shares the queue and the states of the
// application's. Preparing runs all the stages but the last, and a launch is that of the last.
#pragma once

#include "runtime/session/session.h"

// Runs the program up to its last stage, and prepares that.
weft_status_t weft_session_drive(weft_session_t *session, const weft_program_t *program);

// As weft_stage_cut(), for the session's own stage.
weft_status_t weft_session_find_program(weft_session_t *session, weft_node_t driven,
                                        const weft_program_t **out_program);

// Hands the session's bound outputs to its last stage.
weft_status_t weft_session_forward_outputs(weft_session_t *session);

// The application may have changed a bound input since the earlier stages read it, so they are no longer fresh.
void weft_session_doubt_bound_inputs(weft_session_t *session);
