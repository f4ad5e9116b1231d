// Finding what fp16 cannot hold, by running a graph in float32 on the CPU: to explain a launch that raised the alarm,
// and to choose the nodes that must stay wide.
#include <math.h>

#include "runtime/ir/api/weights.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/passes/lower/range_survey.h"
#include "runtime/session/session.h"
#include "weft/precision.h"
#include "weft/state.h"

static weft_status_t refuse_effects(void *user, const weft_graph_t *graph) {
  (void)user;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    const weft_ir_node_t *node = graph->nodes.items[n];
    WEFT_REQUIRE(!weft_attribute_is_declared(node->op->attributes, "binding"), WEFT_ERROR_UNSUPPORTED,
                 "%s cannot be run for a survey", weft_node_label(node).text);
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    WEFT_REQUIRE(graph->values.items[i]->kind != WEFT_VALUE_EXTERNAL, WEFT_ERROR_UNSUPPORTED,
                 "buffer %s cannot be used for a survey", weft_value_label(graph->values.items[i]).text);
  }
  return WEFT_OK;
}

static weft_status_t open_survey(weft_range_survey_t *survey, weft_engine_options_t options, weft_pool_t *pool,
                                 weft_session_t **out_session) {
  WEFT_TRY(weft_graph_visit(survey->graph, refuse_effects, NULL));
  WEFT_CHECK_MEMORY(survey->is_over = WEFT_NEW(pool, bool, survey->graph->nodes.count + 1));
  options.struct_size = sizeof options;
  options.device = WEFT_DEVICE_CPU;
  options.cache_directory = "off";
  weft_engine_t *engine;
  WEFT_TRY(weft_engine_create(survey->graph, &options, &engine));
  engine->survey = survey;
  for (size_t n = 0; n < engine->graph->nodes.count; n++) {
    weft_ir_node_t *node = engine->graph->nodes.items[n];
    if (node->op == &weft_op_probe) node->op = &weft_op_anchor;  // A recorder has had its values.
  }
  weft_status_t status = weft_session_create(engine, out_session);
  weft_engine_destroy(engine);
  return status;
}

static weft_status_t fetch(weft_session_t *session, const void *from, weft_pool_t *pool, weft_tensor_t *tensor) {
  size_t bytes = weft_type_bytes(&tensor->type);
  WEFT_CHECK_MEMORY(tensor->data = weft_pool_allocate(pool, bytes, 1));
  return bytes ? session->engine->backend->copy(session->queue, tensor->data, from, bytes) : WEFT_OK;
}

static weft_status_t repeat_launch(weft_session_t *session, weft_range_survey_t *survey, weft_pool_t *pool,
                                   weft_session_t **out_twin) {
  const weft_graph_t *graph = session->engine->graph;
  weft_engine_options_t options = session->engine->options;
  options.buckets_only = false;
  WEFT_TRY(open_survey(survey, options, pool, out_twin));
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + i];
    weft_tensor_t tensor = {session->inputs[i].type, NULL};
    WEFT_TRY(fetch(session, slot->held ? slot->held->memory : slot->bound.data, pool, &tensor));
    WEFT_TRY(weft_session_set_input(*out_twin, graph->inputs.items[i].name, &tensor));
  }
  for (const weft_state_t *state = session->states; state < session->states + graph->states.count; state++) {
    weft_tensor_t tensor = {state->value->type, NULL};
    WEFT_TRY(fetch(session, state->memory, pool, &tensor));
    WEFT_TRY(weft_session_set_state(*out_twin, state->value->name, &tensor));
  }
  WEFT_TRY(weft_session_run(*out_twin));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    weft_tensor_t output;
    WEFT_TRY(weft_session_output(*out_twin, i, &output));
    for (int64_t at = weft_type_count(&output.type); at--;)
      survey->has_non_finite |= !isfinite(weft_tensor_get(&output, at));
  }
  return WEFT_OK;
}

// A launch passes only if it is shown to be as bad in float32. States, or a later launch, spoil the evidence.
weft_status_t weft_session_explain_alarm(weft_session_t *session) {
  const weft_engine_t *engine = session->engine;
  if (engine->allows_overflow) return WEFT_OK;
  weft_pool_t pool = {.context = engine->context};
  weft_range_survey_t survey = {engine->graph, .limit = WEFT_LARGEST_HALF};
  weft_session_t *twin = NULL;
  bool is_repeated = repeat_launch(session, &survey, &pool, &twin) == WEFT_OK;
  weft_session_destroy(twin);
  weft_pool_clear(&pool);
  WEFT_REQUIRE(!survey.step_count, WEFT_ERROR_OVERFLOW,
               "%s overflows fp16, with a value of %.6g: keep it wide (weft convert --precision fp16 --input ... finds "
               "such nodes), or use bf16",
               survey.first.text, survey.first_magnitude);
  WEFT_REQUIRE(is_repeated && survey.has_non_finite && !engine->graph->states.count && session->unchecked_launches <= 1,
               WEFT_ERROR_OVERFLOW,
               "a value in fp16 is not finite, and repeating the launch did not show where that began: check the "
               "inputs, or use bf16");
  return WEFT_OK;
}

static weft_status_t run_sample(weft_range_survey_t *survey, const weft_tensor_t *inputs, weft_pool_t *pool,
                                weft_session_t **out_session) {
  WEFT_TRY(weft_signature_check(survey->graph, inputs));
  WEFT_TRY(open_survey(survey, (weft_engine_options_t){.precision = WEFT_PRECISION_FP16}, pool, out_session));
  for (size_t i = 0; i < survey->graph->inputs.count; i++)
    WEFT_TRY(weft_session_set_input(*out_session, survey->graph->inputs.items[i].name, &inputs[i]));
  return weft_session_run(*out_session);
}

weft_status_t weft_graph_keep_wide(weft_graph_t *graph, const weft_tensor_t *inputs, size_t *out_count) {
  WEFT_REQUIRE(out_count, WEFT_ERROR_ARGUMENT, "out_count is NULL");
  *out_count = 0;
  WEFT_TRY(weft_graph_report(graph));
  weft_pool_t pool = {.context = graph->pool.context};
  weft_range_survey_t survey = {graph, .limit = WEFT_LARGEST_HALF / 2.0};
  weft_session_t *session = NULL;
  weft_status_t status = run_sample(&survey, inputs, &pool, &session);
  weft_session_destroy(session);
  for (weft_node_t id = 1; status == WEFT_OK && id <= graph->nodes.count; id++) {
    if (!survey.is_over[id] || !weft_op_may_multiply(weft_graph_node(graph, id)->op)) continue;
    weft_node_set_precision(graph, id, WEFT_PRECISION_FP32);
    ++*out_count;
  }
  weft_pool_clear(&pool);
  return status == WEFT_OK ? weft_graph_report(graph) : status;
}
