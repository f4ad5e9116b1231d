// Compiles a shape as the variant that was fastest at a size nearby. With none known, it times the distinct variants as
// whole graphs on scratch data.
#include <math.h>

#include "runtime/base/context.h"
#include "runtime/engine/engine.h"
#include "runtime/ir/build/region.h"

enum { SWITCHES = sizeof(weft_plan_variant_t) / sizeof(bool), FEWEST_LAUNCHES = 2, MOST_LAUNCHES = 20 };

// A smaller open dimension is more likely a batch, which stays as it is, than a length.
enum { FEWEST_ANTICIPATED = 16 };

static const double ENOUGH_US = 10e3, REACH = 4;
static const char RESULT_NAME[] = "plan";

typedef struct autotune {
  weft_engine_t *engine;
  const weft_stage_t *stage;
  void *queue;
  void *timing_queue;  // A queue of its own for timing, so that its faults do not mix with a session's.
  const weft_tensor_t *inputs;
  weft_pool_t pool;
  weft_compiled_t *best;
  uint32_t switches;    // A bit for each that is on in `best`.
  double microseconds;  // Of `best`. 0 until another candidate is timed.
} autotune_t;

static weft_plan_variant_t variant_of(uint32_t switches) {
  bool positions[SWITCHES];
  for (uint32_t i = 0; i < SWITCHES; i++) positions[i] = switches & WEFT_BIT(i);
  weft_plan_variant_t variant;
  memcpy(&variant, positions, sizeof variant);
  return variant;
}

// A launch must change nothing that lasts, run none of the application's code, and end whatever its data.
static bool can_time_safely(const weft_plan_t *plan) {
  for (size_t i = 0; i < plan->graph->values.count; i++) {
    if (plan->graph->values.items[i]->kind == WEFT_VALUE_EXTERNAL) return false;
  }
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    if (step->lowering->kind == WEFT_LOWERING_NATIVE || weft_node_is_pinned(step->node)) return false;
  }
  return true;
}

static bool has_lanes_to_doubt(const weft_plan_t *plan) {
  for (size_t i = 0; i < plan->info.step_count; i++) {
    if (plan->steps[i].node->lineage.stream) return false;
  }
  return plan->info.lane_count > 1 && !plan->options.max_lanes;
}

static bool are_alike(const weft_plan_t *a, const weft_plan_t *b) {
  bool alike = a->info.step_count == b->info.step_count;
  for (size_t i = 0; alike && i < a->info.step_count; i++) {
    const weft_step_t *left = &a->steps[i];
    const weft_step_t *right = &b->steps[i];
    alike = left->node->op == right->node->op && left->choice == right->choice && left->info.lane == right->info.lane &&
            weft_types_equal(&left->info.type, &right->info.type);
  }
  return alike;
}

// NULL data means zeros.
static weft_status_t make_scratch(autotune_t *autotune, const weft_type_t *type, const void *data, void **out_memory) {
  const weft_engine_t *engine = autotune->engine;
  size_t bytes = weft_type_bytes(type);
  WEFT_TRY(engine->backend->allocate(engine->device, bytes, out_memory));
  if (!bytes) return WEFT_OK;
  void *zeros = data ? NULL : weft_allocate(engine->context, bytes, 1);
  WEFT_CHECK_MEMORY(data || zeros);
  weft_status_t status = engine->backend->copy(autotune->queue, *out_memory, data ? data : zeros, bytes);
  weft_release(engine->context, zeros);
  return status;
}

// An input holds zeros, unless it decides a shape. So does the stand-in for a state.
static weft_status_t fill_slots(autotune_t *autotune, const weft_compiled_t *compiled, void **slots) {
  const weft_engine_t *engine = autotune->engine;
  const weft_backend_t *backend = engine->backend;
  const weft_plan_t *plan = compiled->plan;
  WEFT_TRY(backend->allocate(engine->device, plan->info.arena_bytes, &slots[WEFT_SLOT_ARENA]));
  for (size_t i = 0; i < plan->graph->inputs.count; i++) {
    const weft_tensor_t *input = &autotune->inputs[i];
    WEFT_TRY(make_scratch(autotune, &input->type, input->data, &slots[WEFT_SLOT_INPUTS + i]));
  }
  for (size_t i = 0; i < plan->graph->states.count; i++)
    WEFT_TRY(make_scratch(autotune, &plan->graph->states.items[i]->type, NULL, &slots[weft_plan_state_slot(plan, i)]));
  for (size_t i = 0; i < plan->info.output_count; i++) {
    WEFT_TRY(backend->allocate(engine->device, weft_type_bytes(&plan->info.output_types[i]),
                               &slots[weft_plan_output_slot(plan, i)]));
  }
  for (size_t i = 0; i < plan->constants.count; i++)
    slots[weft_plan_constant_slot(plan, i)] = compiled->constants[i]->memory;
  return WEFT_OK;
}

static weft_status_t time_launches(const autotune_t *autotune, weft_executable_t *executable,
                                   double *out_microseconds) {
  const weft_backend_t *backend = autotune->engine->backend;
  double spent = 0;
  *out_microseconds = INFINITY;
  for (int i = 0; i < FEWEST_LAUNCHES || (i < MOST_LAUNCHES && spent < ENOUGH_US); i++) {
    double microseconds = 0;
    WEFT_TRY(backend->time(autotune->timing_queue, executable, &microseconds));
    backend->take_fault(autotune->timing_queue);  // Scratch data may well give an index that is out of range.
    *out_microseconds = fmin(*out_microseconds, microseconds);
    spent += microseconds;
  }
  return WEFT_OK;
}

static weft_status_t time_plan(autotune_t *autotune, weft_compiled_t *compiled, double *out_microseconds) {
  weft_engine_t *engine = autotune->engine;
  const weft_plan_t *plan = compiled->plan;
  void **slots = WEFT_NEW(&autotune->pool, void *, weft_plan_slot_count(plan));
  void **scalars = WEFT_NEW(&autotune->pool, void *, plan->graph->inputs.count);
  WEFT_CHECK_MEMORY(slots && scalars);
  if (!autotune->timing_queue) WEFT_TRY(engine->backend->open_queue(engine->device, &autotune->timing_queue));
  weft_executable_t *executable = NULL;
  weft_status_t status = fill_slots(autotune, compiled, slots);
  if (status != WEFT_OK) weft_set_error("scratch data for tuning: %s", weft_last_error());
  if (status == WEFT_OK)
    status = engine->backend->build(autotune->timing_queue, plan, slots, scalars, NULL, &executable);
  if (status == WEFT_OK) status = time_launches(autotune, executable, out_microseconds);
  if (executable) engine->backend->destroy(autotune->timing_queue, executable);
  for (uint32_t i = 0; i < weft_plan_slot_count(plan); i++) {
    bool is_scratch = i < weft_plan_constant_slot(plan, 0) || i >= weft_plan_state_slot(plan, 0);
    if (is_scratch && slots[i]) engine->backend->release(engine->device, slots[i]);
  }
  WEFT_TRY(status);
  weft_log(engine->context, WEFT_LOG_DEBUG, "a plan of %zu steps in %zu lanes lasts %.2f us", plan->info.step_count,
           (size_t)plan->info.lane_count, *out_microseconds);
  return WEFT_OK;
}

// Leaves the loser in `*candidate`.
static weft_status_t keep_faster(autotune_t *autotune, uint32_t switches, weft_compiled_t **candidate) {
  double microseconds = 0;
  if (autotune->microseconds == 0) WEFT_TRY(time_plan(autotune, autotune->best, &autotune->microseconds));
  WEFT_TRY(time_plan(autotune, *candidate, &microseconds));
  if (microseconds >= autotune->microseconds) return WEFT_OK;
  weft_compiled_t *loser = autotune->best;
  autotune->best = *candidate;
  autotune->switches = switches;
  autotune->microseconds = microseconds;
  *candidate = loser;
  return WEFT_OK;
}

static weft_status_t try_switch(autotune_t *autotune, uint32_t bit) {
  if (variant_of(bit).is_serial && !has_lanes_to_doubt(autotune->best->plan)) return WEFT_OK;
  uint32_t switches = autotune->switches | bit;
  weft_compiled_t *candidate;
  WEFT_TRY(weft_compiled_create(autotune->engine, autotune->stage, autotune->queue, autotune->inputs,
                                variant_of(switches), &candidate));
  weft_status_t status =
      are_alike(autotune->best->plan, candidate->plan) ? WEFT_OK : keep_faster(autotune, switches, &candidate);
  weft_compiled_release(autotune->engine, candidate);
  return status;
}

// An odd size may need kernels with narrower loads. Planning one now, and dropping the plan, compiles them, so that no
// later shape waits for NVRTC. The model need not take that size.
static weft_status_t anticipate(autotune_t *autotune) {
  weft_engine_t *engine = autotune->engine;
  weft_tensor_t *inputs = WEFT_NEW(&autotune->pool, weft_tensor_t, autotune->stage->graph->inputs.count);
  WEFT_CHECK_MEMORY(inputs);
  bool differs = false;
  for (size_t i = 0; i < autotune->stage->graph->inputs.count; i++) {
    const weft_type_t *declared = &autotune->stage->graph->inputs.items[i].value->type;
    inputs[i] = autotune->inputs[i];
    for (int32_t axis = 0; axis < declared->rank; axis++) {
      int64_t *size = &inputs[i].type.dims[axis];
      if (declared->dims[axis] >= 0 || *size < FEWEST_ANTICIPATED || *size % 2) continue;
      --*size;
      differs = true;
    }
  }
  if (!differs || engine->options.kernels == WEFT_KERNELS_LIBRARY || engine->options.unoptimized) return WEFT_OK;
  weft_target_t target = weft_engine_target(engine, variant_of(autotune->switches));
  weft_engine_options_t options = weft_stage_options(autotune->stage, &engine->options);
  weft_plan_t *plan;
  engine->tuner.is_anticipating = true;
  weft_status_t status = weft_plan_compile(autotune->stage->graph, &options, inputs, &target, &plan);
  engine->tuner.is_anticipating = false;
  weft_plan_destroy(plan);
  return status == WEFT_ERROR_MEMORY || status == WEFT_ERROR_DEVICE_LOST ? status : WEFT_OK;
}

// Each switch is tried once, on the best plan so far. Lanes come last, as they depend on what the others make.
static weft_status_t find_fastest(autotune_t *autotune, weft_tuning_t result) {
  for (uint32_t i = SWITCHES; i-- && can_time_safely(autotune->best->plan);)
    WEFT_TRY(try_switch(autotune, WEFT_BIT(i)));
  result.name = RESULT_NAME;
  result.variant = autotune->switches;
  result.nanoseconds = 1e3 * autotune->microseconds;
  WEFT_TRY(weft_tuner_record(&autotune->engine->tuner, result));
  return anticipate(autotune);
}

static weft_status_t compile(autotune_t *autotune, const weft_digest_t *key) {
  weft_engine_t *engine = autotune->engine;
  weft_tuning_t wanted = {.size = 1};
  wanted.family =
      weft_pool_format(&autotune->pool, "plan%s, lanes %u", autotune->stage->name, engine->options.max_lanes);
  WEFT_CHECK_MEMORY(wanted.family);
  WEFT_CHECK_MEMORY(wanted.key =
                        weft_pool_format(&autotune->pool, "%s, %s", wanted.family, weft_digest_name(key).text));
  wanted.key_bytes = strlen(wanted.key);
  for (size_t i = 0; i < autotune->stage->graph->inputs.count; i++) {
    const weft_type_t *type = &autotune->inputs[i].type;
    wanted.size = fmax(wanted.size, (double)weft_shape_product(type, 0, type->rank));
  }
  weft_tuning_match_t match;
  WEFT_TRY(weft_tuner_recall(&engine->tuner, wanted, REACH, &match));
  bool is_known = match.result && match.result->name && strcmp(match.result->name, RESULT_NAME) == 0;
  weft_plan_variant_t variant = variant_of(is_known ? match.result->variant : 0);
  WEFT_TRY(weft_compiled_create(engine, autotune->stage, autotune->queue, autotune->inputs, variant, &autotune->best));
  return is_known || engine->tuner.is_settled ? WEFT_OK : find_fastest(autotune, wanted);
}

weft_status_t weft_compile_fastest(weft_engine_t *engine, const weft_stage_t *stage, void *queue,
                                   const weft_digest_t *key, const weft_tensor_t *inputs,
                                   weft_compiled_t **out_compiled) {
  autotune_t autotune = {
      .engine = engine, .stage = stage, .queue = queue, .inputs = inputs, .pool.context = engine->context};
  weft_status_t status = compile(&autotune, key);
  if (autotune.timing_queue) engine->backend->close_queue(autotune.timing_queue);
  weft_pool_clear(&autotune.pool);
  if (status != WEFT_OK) weft_compiled_release(engine, autotune.best);
  *out_compiled = status == WEFT_OK ? autotune.best : NULL;
  return status;
}
