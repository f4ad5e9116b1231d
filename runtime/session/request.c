// Whole requests: no input of one is ever left over from another.
#include "runtime/session/session.h"

static weft_status_t check_request(weft_session_t *session, const weft_input_t *inputs, size_t count) {
  WEFT_REQUIRE_SESSION(session);
  session->has_results = false;
  WEFT_REQUIRE(inputs || !count, WEFT_ERROR_ARGUMENT, "the inputs are NULL");
  const weft_graph_t *graph = session->stage->graph;
  weft_slot_t *slots = session->slots + WEFT_SLOT_INPUTS;
  for (size_t i = 0; i < graph->inputs.count; i++) slots[i].is_offered = false;
  for (size_t i = 0, index = 0; i < count; i++) {
    WEFT_TRY(weft_session_find_input(session, inputs[i].name, &inputs[i].tensor, &index));
    WEFT_REQUIRE(!slots[index].is_offered, WEFT_ERROR_ARGUMENT, "the request gives input \"%s\" twice", inputs[i].name);
    slots[index].is_offered = true;
  }
  if (count == graph->inputs.count) return WEFT_OK;
  weft_set_error("the request lacks");
  for (size_t i = 0, listed = 0; i < graph->inputs.count && listed < 256; i++) {
    const weft_port_t *port = &graph->inputs.items[i];
    if (!slots[i].is_offered)
      weft_set_error("%s%s \"%s\" %s", weft_last_error(), listed++ ? "," : "", port->name,
                     WEFT_SHOW(graph, &port->value->type));
  }
  return WEFT_ERROR_ARGUMENT;
}

weft_status_t weft_session_infer(weft_session_t *session, const weft_input_t *inputs, size_t count) {
  WEFT_TRY(check_request(session, inputs, count));
  for (size_t i = 0; i < count; i++) WEFT_TRY(weft_session_set_input(session, inputs[i].name, &inputs[i].tensor));
  return weft_session_run(session);
}

static weft_status_t place_outputs(weft_session_t *session, const weft_request_t *request) {
  const weft_plan_info_t *info = weft_plan_info(weft_session_plan(session));
  for (size_t i = 0; i < info->output_count; i++) {
    void *data = NULL;
    size_t bytes = weft_type_bytes(&info->output_types[i]);
    if (request->place_output) WEFT_TRY(request->place_output(request->user, i, &info->output_types[i], &data));
    WEFT_TRY(weft_session_bind_output(session, i, bytes ? data : NULL, bytes));
  }
  return WEFT_OK;
}

// The earlier stages of a graph run as it is prepared, and must follow the caller's stream. The launch then routes
// the inputs and the outputs together.
weft_status_t weft_session_submit(weft_session_t *session, const weft_request_t *given) {
  weft_request_t request;
  WEFT_REQUIRE(given, WEFT_ERROR_ARGUMENT, "the request is NULL");
  WEFT_TRY(weft_read_options(given, sizeof request, &request));
  WEFT_TRY(check_request(session, request.inputs, request.input_count));
  bool is_capturing = false;
  WEFT_TRY(weft_session_is_capturing(session, request.stream, &is_capturing));
  session->stream = is_capturing ? NULL : request.stream;
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < request.input_count; i++)
    status = weft_session_take_input(session, request.inputs[i].name, &request.inputs[i].tensor, !is_capturing);
  if (status == WEFT_OK) status = weft_session_find_plan(session);
  session->stream = NULL;
  WEFT_TRY(status);
  WEFT_TRY(place_outputs(session, &request));
  if (request.only_prepares) return WEFT_OK;
  return is_capturing ? weft_session_join(session, request.stream) : weft_session_start(session, request.stream);
}
