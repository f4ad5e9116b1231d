// Running a plan's steps and regions, in its own order or in a random one that its edges allow.
#include "runtime/reference/interpreter.h"

#include <time.h>

#include "runtime/base/random.h"
#include "runtime/ir/build/evaluate.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

// A step as an executor takes it.
typedef struct call {
  const void *choice;  // NULL if the step is not the executor's.
  void **operands;
  void *workspace;
} call_t;

struct weft_runner {
  const weft_plan_t *plan;
  const weft_executor_t *executor;
  void **slots;
  call_t *calls;                                // By step.
  bool is_located;                              // The calls have their addresses from the slots as they are.
  weft_runner_t *(*regions)[WEFT_MAX_REGIONS];  // By step.
  weft_array_t *operands;                       // Room for any one step's.
  uint32_t *order;
  bool *is_done;
  uint64_t random;
  bool *alarm;
};

weft_runner_t *weft_runner_create(const weft_plan_t *plan, void *const *slots, const weft_executor_t *executor,
                                  bool *alarm, weft_pool_t *pool) {
  size_t count = plan->info.step_count;
  uint32_t most = 0;
  for (size_t i = 0; i < count; i++) most = WEFT_MAX(most, weft_operand_count(plan->steps[i].node));
  weft_runner_t runner = {.plan = plan,
                          .executor = executor,
                          .alarm = alarm,
                          .calls = WEFT_NEW(pool, call_t, count),
                          .slots = weft_pool_copy(pool, slots, weft_plan_slot_count(plan), sizeof *slots),
                          .regions = weft_pool_allocate(pool, count, sizeof *runner.regions),
                          .operands = WEFT_NEW(pool, weft_array_t, most),
                          .order = WEFT_NEW(pool, uint32_t, count),
                          .is_done = WEFT_NEW(pool, bool, count),
                          .random = plan->options.shuffle_seed};
  for (uint32_t i = 0; !pool->failed && i < count; i++) {
    const weft_step_t *step = &plan->steps[i];
    runner.order[i] = i;
    if (executor && step->choice)
      runner.calls[i] = (call_t){step->choice, .operands = WEFT_NEW(pool, void *, weft_operand_count(step->node))};
    for (int r = 0; r < WEFT_MAX_REGIONS && step->regions[r]; r++) {
      void **inner = weft_region_slots(plan, slots, step, r, pool);
      if (inner) runner.regions[i][r] = weft_runner_create(step->regions[r], inner, executor, alarm, pool);
    }
  }
  return pool->failed ? NULL : weft_pool_copy(pool, &runner, 1, sizeof runner);
}

void weft_runner_point(weft_runner_t *runner, void *const *addresses) {
  memcpy(runner->slots, addresses, weft_plan_constant_slot(runner->plan, 0) * sizeof *addresses);
  runner->is_located = false;
}

void weft_runner_follow(weft_runner_t *runner, void *const *constants) {
  const weft_plan_t *plan = runner->plan;
  runner->is_located = false;
  for (size_t i = 0; i < plan->own_constant_count; i++) runner->slots[weft_plan_constant_slot(plan, i)] = constants[i];
  for (size_t s = 0; s < plan->info.step_count; s++) {
    const weft_step_t *step = &plan->steps[s];
    for (int r = 0; r < WEFT_MAX_REGIONS && step->regions[r]; r++) {
      weft_runner_t *inner = runner->regions[s][r];
      weft_ir_value_t *const *inputs = step->node->inputs + weft_region_first_input(step->node);
      for (size_t i = 0; i < inner->plan->graph->inputs.count; i++)
        inner->slots[WEFT_SLOT_INPUTS + i] = weft_plan_storage(plan, runner->slots, inputs[i]);
      weft_runner_follow(inner, constants + step->first_constants[r]);
    }
  }
}

static void locate_calls(weft_runner_t *self) {
  for (size_t s = 0; s < self->plan->info.step_count; s++) {
    const weft_step_t *step = &self->plan->steps[s];
    call_t *call = &self->calls[s];
    if (!call->choice) continue;
    call->workspace = weft_step_workspace(self->plan, self->slots, step);
    for (uint32_t i = 0; i < weft_operand_count(step->node); i++) {
      if (!weft_step_storage(step, i)) continue;
      const weft_ir_value_t *value = weft_operand(step->node, i);
      call->operands[i] = weft_layout_start(&value->view->layout, weft_plan_storage(self->plan, self->slots, value));
    }
  }
  self->is_located = true;
}

static weft_status_t replay(weft_runner_t *runner, weft_timeline_t *timeline, uint32_t number);

static bool is_ready(const weft_runner_t *self, size_t index) {
  const weft_step_info_t *info = &self->plan->steps[index].info;
  for (size_t i = 0; i < info->dependency_count; i++) {
    if (!self->is_done[info->dependencies[i]]) return false;
  }
  return true;
}

// Draws a lane at random, again and again, and takes its next step whenever the edges allow.
static void shuffle(weft_runner_t *self) {
  const weft_plan_t *plan = self->plan;
  size_t count = plan->info.step_count;
  uint32_t heads[WEFT_MAX_LANES] = {0};
  memset(self->is_done, 0, count * sizeof *self->is_done);
  for (size_t taken = 0; taken < count;) {
    uint32_t lane = (uint32_t)(weft_random(&self->random) % plan->info.lane_count);
    uint32_t *head = &heads[lane];
    while (*head < count && (plan->steps[*head].info.lane != lane || self->is_done[*head])) ++*head;
    if (*head == count || !is_ready(self, *head)) continue;
    self->is_done[*head] = true;
    self->order[taken++] = *head;
  }
}

static weft_status_t evaluate_step(weft_runner_t *self, const weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    self->operands[i] = (weft_array_t){0};
    if (weft_step_storage(step, i)) {
      self->operands[i] = (weft_array_t){value->view->layout, weft_plan_storage(self->plan, self->slots, value)};
    }
  }
  return weft_evaluate_node(node, self->operands, self->operands + node->input_count);
}

static weft_status_t run_loop(weft_runner_t *self, const weft_ir_node_t *node, weft_runner_t *body) {
  const uint8_t *condition = weft_plan_storage(self->plan, self->slots, node->inputs[0]);
  while (*condition) {
    WEFT_TRY(replay(body, NULL, 0));
    for (uint32_t i = 0; i < node->output_count; i++) {
      memcpy(weft_plan_storage(self->plan, self->slots, node->inputs[i]),
             body->slots[weft_plan_output_slot(body->plan, i)], weft_type_bytes(&node->inputs[i]->type));
    }
  }
  return WEFT_OK;
}

static weft_status_t run_step(weft_runner_t *self, uint32_t index) {
  const call_t *call = &self->calls[index];
  if (self->executor && call->choice && self->executor->run(call->choice, call->operands, call->workspace))
    return WEFT_OK;
  const weft_step_t *step = &self->plan->steps[index];
  const weft_ir_node_t *node = step->node;
  WEFT_REQUIRE(!call->choice || !weft_lowering_is_library(step->lowering), WEFT_ERROR_MEMORY, "%s ran out of memory",
               step->lowering->library);
  if (!step->regions[0]) return evaluate_step(self, step);
  if (node->op == &weft_op_loop) return run_loop(self, node, self->regions[index][0]);
  bool takes_second =
      node->op == &weft_op_if && !*(const uint8_t *)weft_plan_storage(self->plan, self->slots, node->inputs[0]);
  weft_runner_t *region = self->regions[index][takes_second];
  return region ? replay(region, NULL, 0) : WEFT_OK;
}

// An exponent of all ones carries into the sign's place.
static bool has_finite_halves(const weft_layout_t *layout, void *storage) {
  typedef uint16_t halves_t __attribute__((vector_size(16)));
  enum { COUNT = sizeof(halves_t) / sizeof(uint16_t), EXPONENT = 0x7c00, ONE = 0x400 };
  int64_t stride;
  weft_loop_t lines = weft_loop_over(layout, 1);
  int64_t length = weft_loop_take_innermost(&lines, &stride);
  halves_t found = {0};
  for (int64_t line = 0, offset; line < weft_loop_size(&lines); line++) {
    weft_loop_locate(&lines, line, &offset);
    const uint16_t *bits = (const uint16_t *)weft_layout_start(layout, storage) + offset;
    int64_t i = 0;
    for (halves_t some; stride == 1 && i + COUNT <= length; i += COUNT) {
      memcpy(&some, bits + i, sizeof some);
      found |= (some & EXPONENT) + ONE;
    }
    for (; i < length; i++) found[0] |= (uint16_t)((bits[i * stride] & EXPONENT) + ONE);
  }
  for (int i = 1; i < COUNT; i++) found[0] |= found[i];
  return found[0] < 0x8000;
}

// Each value is some step's result, and is still in the cache then.
static void watch_results(weft_runner_t *self, const weft_ir_node_t *node) {
  for (uint32_t i = node->input_count; i < WEFT_MIN(weft_operand_count(node), 32); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    if (node->watched & WEFT_BIT(i))
      *self->alarm |= !has_finite_halves(&value->view->layout, weft_plan_storage(self->plan, self->slots, value));
  }
}

static uint64_t nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// `timeline` may be NULL.
static weft_status_t replay(weft_runner_t *runner, weft_timeline_t *timeline, uint32_t number) {
  const weft_plan_t *plan = runner->plan;
  if (!runner->is_located) locate_calls(runner);
  if (plan->options.shuffle_seed) {
    shuffle(runner);
    memset(runner->slots[WEFT_SLOT_ARENA], 0xff,
           plan->info.arena_bytes);  // A read that comes too soon finds NaN.
  }
  weft_interval_t interval = {.end = timeline ? nanoseconds_now() : 0};
  for (size_t i = 0; i < plan->info.step_count; i++) {
    weft_status_t status = run_step(runner, runner->order[i]);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(plan->steps[runner->order[i]].node).text,
                 weft_last_error());
    if (plan->steps[runner->order[i]].node->watched) watch_results(runner, plan->steps[runner->order[i]].node);
    if (!timeline) continue;
    interval = (weft_interval_t){number, runner->order[i], .start = interval.end, .end = nanoseconds_now()};
    WEFT_CHECK_MEMORY(WEFT_PUSH(&timeline->pool, timeline->intervals, interval));
  }
  return WEFT_OK;
}

static weft_status_t launch(weft_runner_t *runner, weft_timeline_t *timeline, uint32_t number) {
  if (runner->executor) runner->executor->begin();
  weft_status_t status = replay(runner, timeline, number);
  if (runner->executor) runner->executor->end();
  return status;
}

weft_status_t weft_runner_run(weft_runner_t *runner) {
  return launch(runner, NULL, 0);
}

weft_status_t weft_runner_profile(weft_runner_t *runner, weft_timeline_t *timeline) {
  timeline->is_serial = true;
  for (uint32_t number = 0; number < timeline->replay_count; number++) WEFT_TRY(launch(runner, timeline, number));
  return WEFT_OK;
}
