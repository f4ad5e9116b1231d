// Gives each step the fewest edges that imply its needs and its lane's order, its vector clock, and its edge kind.
#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"

// `latest` has, for each lane, the last step that must come first, counted from 1. Taking the latest of them first lets
// each edge make those that it implies needless.
static weft_status_t add_edges(weft_plan_t *plan, uint32_t index, uint32_t *latest) {
  size_t lanes = plan->info.lane_count;
  uint32_t *clock = weft_plan_clock(plan, index);
  uint32_t edges[WEFT_MAX_LANES];
  size_t count = 0;
  for (;;) {
    size_t lane = 0;
    for (size_t other = 1; other < lanes; other++) lane = latest[other] > latest[lane] ? other : lane;
    if (!latest[lane]) break;
    const uint32_t *earlier = weft_plan_clock(plan, latest[lane] - 1);
    if (earlier[lane] > clock[lane]) edges[count++] = latest[lane] - 1;
    for (size_t other = 0; other < lanes; other++) clock[other] = WEFT_MAX(clock[other], earlier[other]);
    latest[lane] = 0;
  }
  weft_step_info_t *info = &plan->steps[index].info;
  clock[info->lane]++;
  // The first edge is the one that may be programmatic, so the lane's own leads.
  for (size_t i = 1; i < count; i++) {
    if (plan->steps[edges[i]].info.lane != info->lane) continue;
    uint32_t own = edges[i];
    edges[i] = edges[0];
    edges[0] = own;
  }
  info->dependency_count = count;
  WEFT_CHECK_MEMORY(info->dependencies = weft_pool_copy(&plan->pool, edges, count, sizeof *edges));
  return WEFT_OK;
}

// Only a kernel can let another start early.
static bool can_start_early(const weft_plan_t *plan, const weft_step_t *step) {
  if (!plan->target.has_programmatic_edges || !weft_lowering_is_kernel(step->lowering)) return false;
  const weft_op_def_t *producer = step->info.dependency_count ? plan->steps[*step->info.dependencies].node->op : NULL;
  return producer && (producer == &weft_op_kernel || !(producer->traits & WEFT_OP_STRUCTURED));
}

// A step is alone if its clock counts all the steps before it, and those of all the steps after it count it.
static void find_company(weft_plan_t *plan) {
  uint32_t least_later[WEFT_MAX_LANES];
  memset(least_later, 0xff, sizeof least_later);
  for (uint32_t i = (uint32_t)plan->info.step_count; i--;) {
    weft_step_t *step = &plan->steps[i];
    const uint32_t *clock = weft_plan_clock(plan, i);
    bool precedes_the_rest = least_later[step->info.lane] >= clock[step->info.lane];
    uint32_t counted = 0;
    for (size_t lane = 0; lane < plan->info.lane_count; lane++) {
      counted += clock[lane];
      least_later[lane] = WEFT_MIN(least_later[lane], clock[lane]);
    }
    step->has_company = counted <= i || !precedes_the_rest;
  }
}

weft_status_t weft_plan_add_edges(weft_plan_t *plan) {
  WEFT_CHECK_MEMORY(plan->clocks = WEFT_NEW(&plan->pool, uint32_t, plan->info.step_count * plan->info.lane_count));
  uint32_t lane_ends[WEFT_MAX_LANES] = {0};
  for (uint32_t i = 0; i < plan->info.step_count; i++) {
    weft_step_t *step = &plan->steps[i];
    uint32_t latest[WEFT_MAX_LANES] = {0};
    latest[step->info.lane] = lane_ends[step->info.lane];
    for (size_t n = 0; n < step->needs.count; n++) {
      uint32_t *entry = &latest[plan->steps[step->needs.items[n]].info.lane];
      *entry = WEFT_MAX(*entry, step->needs.items[n] + 1);
    }
    WEFT_TRY(add_edges(plan, i, latest));
    lane_ends[step->info.lane] = i + 1;
    step->info.library = step->lowering ? step->lowering->library : "none";
    step->info.programmatic = can_start_early(plan, step);
  }
  find_company(plan);
  return WEFT_OK;
}
