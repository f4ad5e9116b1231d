// Plans within plans: compiling a step's regions, and binding their slots.
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"

// Where output `index` of a loop's body lies in the workspace, or for the number of outputs, where they end.
static size_t scratch_offset(const weft_plan_t *body, size_t index) {
  size_t offset = body->info.arena_bytes;
  for (size_t i = 0; i < index; i++)
    offset += weft_align(weft_type_bytes(&body->info.output_types[i]), WEFT_STORAGE_ALIGNMENT);
  return offset;
}

static weft_status_t compile_regions(weft_plan_t *plan, weft_step_t *step) {
  const weft_ir_node_t *node = step->node;
  const weft_tensor_t *inputs = weft_region_inputs(node, &plan->pool);
  WEFT_CHECK_MEMORY(inputs);
  double longest_ns = 0;
  weft_engine_options_t options = plan->options;
  weft_precision_t own = node->lineage.precision;
  if (own) options.precision = own == WEFT_PRECISION_FP32 ? WEFT_PRECISION_MODEL : own;
  weft_target_t target = plan->target;
  if (!target.surveyed_owner) target.surveyed_owner = node;
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++) {
    WEFT_TRY(weft_plan_compile(node->regions[i], &options, inputs, &target, &step->regions[i]));
    const weft_plan_t *region = step->regions[i];
    size_t bytes = scratch_offset(region, node->op == &weft_op_loop ? region->info.output_count : 0);
    step->workspace_bytes = WEFT_MAX(step->workspace_bytes, bytes);
    longest_ns = WEFT_MAX(longest_ns, region->info.critical_ns);
  }
  step->info.cost_ns += longest_ns;
  return WEFT_OK;
}

weft_status_t weft_plan_compile_regions(weft_plan_t *plan) {
  for (weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    weft_status_t status = weft_node_nests(step->node) ? compile_regions(plan, step) : WEFT_OK;
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(step->node).text, weft_last_error());
  }
  return WEFT_OK;
}

void **weft_region_slots(const weft_plan_t *plan, void *const *slots, const weft_step_t *step, int region,
                         weft_pool_t *pool) {
  const weft_plan_t *inner = step->regions[region];
  const weft_ir_node_t *node = step->node;
  void **addresses = WEFT_NEW(pool, void *, weft_plan_slot_count(inner));
  if (!addresses) return NULL;
  char *workspace = addresses[WEFT_SLOT_ARENA] = weft_step_workspace(plan, slots, step);
  for (uint32_t i = 0; i < inner->graph->inputs.count; i++) {
    addresses[WEFT_SLOT_INPUTS + i] = weft_plan_storage(plan, slots, node->inputs[weft_region_first_input(node) + i]);
  }
  for (size_t i = 0; i < inner->info.output_count; i++) {
    addresses[weft_plan_output_slot(inner, i)] = node->op == &weft_op_loop
                                                     ? workspace + scratch_offset(inner, i)
                                                     : weft_plan_storage(plan, slots, node->outputs[i]);
  }
  for (size_t i = 0; i < inner->constants.count; i++) {
    addresses[weft_plan_constant_slot(inner, i)] =
        slots[weft_plan_constant_slot(plan, step->first_constants[region] + i)];
  }
  return addresses;
}
