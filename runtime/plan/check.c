// Audits a plan. It trusts only the edges, the lanes and the places, and shares no logic with the planner.
#include <stdlib.h>

#include "runtime/ir/graph/builtin.h"
#include "runtime/plan/plan.h"

#define AUDIT(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_INTERNAL, "unsound plan: " __VA_ARGS__)

typedef struct access {
  uint32_t step;
  bool writes;
  const weft_view_t *view;  // NULL for a workspace.
} access_t;

// A storage or a lane's workspace, and the steps that touch it, in the graph's order.
typedef struct extent {
  size_t begin, end;
  size_t first_step;
  bool has_parts;  // Some step writes less than all of it.
  WEFT_LIST(access_t) accesses;
} extent_t;

typedef struct audit {
  const weft_plan_t *plan;
  weft_pool_t pool;
  uint8_t *lanes;       // Of each step.
  uint32_t *positions;  // Of each step in its lane, from 1.
  uint32_t *seen;       // For each step and lane: the last position with a path to the step.
  extent_t *extents;    // By value id, then by lane.
  size_t extent_count;
} audit_t;

static const char *label(const audit_t *audit, uint32_t step) {
  return audit->plan->steps[step].info.label;
}

static bool precedes(const audit_t *audit, uint32_t a, uint32_t b) {
  return audit->seen[b * audit->plan->info.lane_count + audit->lanes[a]] >= audit->positions[a];
}

static weft_status_t trace_paths(audit_t *audit) {
  const weft_plan_t *plan = audit->plan;
  size_t lanes = plan->info.lane_count;
  uint32_t lengths[WEFT_MAX_LANES] = {0};
  for (uint32_t i = 0; i < plan->info.step_count; i++) {
    const weft_step_t *step = &plan->steps[i];
    uint32_t *seen = &audit->seen[i * lanes];
    AUDIT(step->info.lane < lanes, "%s is in no lane", label(audit, i));
    for (size_t e = 0; e < step->info.dependency_count; e++) {
      uint32_t from = step->info.dependencies[e];
      AUDIT(from < i, "%s has an edge from a later step", label(audit, i));
      for (size_t lane = 0; lane < lanes; lane++) {
        uint32_t reached = lane == audit->lanes[from] ? audit->positions[from] : audit->seen[from * lanes + lane];
        seen[lane] = WEFT_MAX(seen[lane], reached);
      }
    }
    AUDIT(seen[step->info.lane] == lengths[step->info.lane], "%s does not follow the rest of its lane",
          label(audit, i));
    audit->lanes[i] = (uint8_t)step->info.lane;
    audit->positions[i] = ++lengths[step->info.lane];
    AUDIT(!step->info.programmatic || weft_lowering_is_kernel(step->lowering),
          "%s may start early, but does not wait for its producer", label(audit, i));
  }
  return WEFT_OK;
}

static bool lies_within_storage(const weft_view_t *view) {
  int64_t lowest = view->layout.offset;
  int64_t highest = lowest;
  for (int32_t i = 0; i < view->layout.type.rank; i++) {
    if (!view->layout.type.dims[i]) return true;
    int64_t reach = (view->layout.type.dims[i] - 1) * view->layout.strides[i];
    *(reach < 0 ? &lowest : &highest) += reach;
  }
  return lowest >= 0 &&
         (size_t)(highest + 1) * weft_dtype_bits(view->layout.type.dtype) <= 8 * weft_type_bytes(&view->base->type);
}

static weft_status_t record_accesses(audit_t *audit, uint32_t index) {
  const weft_plan_t *plan = audit->plan;
  const weft_step_t *step = &plan->steps[index];
  for (uint32_t operand = 0; operand < weft_operand_count(step->node); operand++) {
    const weft_ir_value_t *storage = weft_step_storage(step, operand);
    if (!storage) continue;
    access_t access = {index, operand >= step->node->input_count, weft_operand(step->node, operand)->view};
    AUDIT(lies_within_storage(access.view), "%s reaches outside a storage", label(audit, index));
    AUDIT(!access.writes || !storage->constant, "%s writes a constant", label(audit, index));
    extent_t *extent = &audit->extents[storage->id];
    AUDIT(extent->accesses.count || access.writes || !storage->producer || storage->constant ||
              !weft_type_count(&storage->type),
          "%s reads what no step has written", label(audit, index));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&audit->pool, extent->accesses, access));
    extent->has_parts |= access.writes && weft_type_count(&access.view->layout.type) < weft_type_count(&storage->type);
    if (plan->places[storage->id].slot != WEFT_SLOT_ARENA) continue;
    extent->begin = plan->places[storage->id].offset;
    extent->end = extent->begin + weft_type_bytes(&storage->type);
  }
  uint32_t lane = step->info.lane;
  AUDIT(step->workspace_bytes <= plan->workspace_bytes[lane], "%s lacks workspace", label(audit, index));
  if (!step->workspace_bytes) return WEFT_OK;
  extent_t *workspace = &audit->extents[plan->graph->values.count + 1 + lane];
  workspace->begin = plan->workspace_offsets[lane];
  workspace->end = workspace->begin + plan->workspace_bytes[lane];
  WEFT_CHECK_MEMORY(WEFT_PUSH(&audit->pool, workspace->accesses, ((access_t){.step = index})));
  return WEFT_OK;
}

// No step copies the parts, so each must be just where a copy would have put it.
static weft_status_t check_joined(const weft_ir_node_t *node) {
  const weft_view_t *whole = node->outputs[0]->view;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  int64_t offset = whole->layout.offset;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_view_t *part = node->inputs[i]->view;
    AUDIT(part->base == whole->base && part->layout.offset == offset &&
              memcmp(part->layout.strides, whole->layout.strides, sizeof whole->layout.strides) == 0,
          "part %u of %s is not in its place", i, weft_node_label(node).text);
    offset += part->layout.type.dims[axis] * whole->layout.strides[axis];
  }
  return WEFT_OK;
}

static weft_status_t record_all_accesses(audit_t *audit) {
  const weft_plan_t *plan = audit->plan;
  uint32_t *by_node = WEFT_NEW(&audit->pool, uint32_t, plan->graph->nodes.count + 1);
  WEFT_CHECK_MEMORY(by_node);
  for (uint32_t i = 0; i < plan->info.step_count; i++) by_node[plan->steps[i].node->id] = i + 1;
  for (size_t id = 1; id <= plan->graph->nodes.count; id++) {
    if (plan->graph->nodes.items[id - 1]->op == &weft_op_joined)
      WEFT_TRY(check_joined(plan->graph->nodes.items[id - 1]));
    if (!by_node[id]) continue;
    uint32_t step = by_node[id] - 1;
    WEFT_TRY(record_accesses(audit, step));
    const weft_lineage_t *lineage = &plan->steps[step].node->lineage;
    for (uint32_t i = 0; i < lineage->after_count; i++) {
      uint32_t before = by_node[lineage->after[i]];
      AUDIT(!before || precedes(audit, before - 1, step), "the control edge from %s to %s is lost",
            label(audit, before - 1), label(audit, step));
    }
  }
  return WEFT_OK;
}

typedef struct range {
  int64_t lowest, highest;
} range_t;

// Holds the remainder, by `period`, of each offset that a layout reaches.
static range_t remainders(const weft_layout_t *layout, int64_t period) {
  range_t range = {layout->offset % period, layout->offset % period};
  for (int32_t i = 0; i < layout->type.rank; i++) {
    int64_t reach = (layout->type.dims[i] - 1) * (layout->strides[i] % period);
    *(reach < 0 ? &range.lowest : &range.highest) += reach;
  }
  return range.lowest >= 0 && range.highest < period ? range : (range_t){0, period - 1};
}

// They share no element if, along some axis of their storage, one ends before the other begins.
static bool are_apart(const weft_view_t *a, const weft_view_t *b) {
  const weft_layout_t *storage = &a->base->view->layout;
  for (int32_t i = 0; i < storage->type.rank; i++) {
    int64_t period = storage->strides[i] * storage->type.dims[i];
    range_t first = remainders(&a->layout, period);
    range_t second = remainders(&b->layout, period);
    if (first.highest < second.lowest || second.highest < first.lowest) return true;
  }
  return false;
}

// Each write is in the graph's order with every access that may share an element with it.
static weft_status_t check_parts(const audit_t *audit, const extent_t *extent) {
  const access_t *accesses = extent->accesses.items;
  for (size_t i = 0; i < extent->accesses.count; i++) {
    for (size_t j = 0; accesses[i].writes && j < extent->accesses.count; j++) {
      uint32_t from = accesses[WEFT_MIN(i, j)].step;
      uint32_t to = accesses[WEFT_MAX(i, j)].step;
      AUDIT(from == to || precedes(audit, from, to) || are_apart(accesses[i].view, accesses[j].view),
            "no path leads from %s to %s, which uses the same part", label(audit, from), label(audit, to));
    }
  }
  return WEFT_OK;
}

// Each access follows the last write, and each write follows the reads since the one before.
static weft_status_t check_hazards(const audit_t *audit, const extent_t *extent) {
  if (extent->has_parts) return check_parts(audit, extent);
  const access_t *accesses = extent->accesses.items;
  for (size_t i = 0, since = 0; i < extent->accesses.count; i++) {
    size_t until = accesses[i].writes ? i : WEFT_MIN(since + accesses[since].writes, i);
    for (size_t j = since; j < until; j++) {
      AUDIT(accesses[j].step == accesses[i].step || precedes(audit, accesses[j].step, accesses[i].step),
            "no path leads from %s to %s, which uses the same value", label(audit, accesses[j].step),
            label(audit, accesses[i].step));
    }
    if (accesses[i].writes) since = i;
  }
  return WEFT_OK;
}

static int compare_sizes(const void *a, const void *b) {
  size_t left = *(const size_t *)a;
  size_t right = *(const size_t *)b;
  return (left > right) - (left < right);
}

static int by_first_access(const void *a, const void *b) {
  return compare_sizes(&((const extent_t *)a)->first_step, &((const extent_t *)b)->first_step);
}

// Every access to an extent follows its first, or the write of some part. It is enough that the last tenant is done by
// then.
static weft_status_t check_handover(const audit_t *audit, const extent_t *from, const extent_t *to) {
  for (size_t j = 0; j < (to->has_parts ? to->accesses.count : 1); j++) {
    if (j && !to->accesses.items[j].writes) continue;
    uint32_t first = to->accesses.items[j].step;
    for (size_t i = 0; i < from->accesses.count; i++) {
      uint32_t step = from->accesses.items[i].step;
      AUDIT(precedes(audit, step, first), "%s and %s overlap in the arena, and no path orders them", label(audit, step),
            label(audit, first));
    }
  }
  return WEFT_OK;
}

// Cuts the arena at every extent's ends, and follows who holds each piece in turn.
static weft_status_t check_overlaps(audit_t *audit) {
  size_t count = 0;
  for (size_t i = 0; i < audit->extent_count; i++) {
    if (audit->extents[i].end == audit->extents[i].begin) continue;
    audit->extents[count] = audit->extents[i];
    audit->extents[count++].first_step = audit->extents[i].accesses.items->step;
  }
  size_t *cuts = WEFT_NEW(&audit->pool, size_t, 2 * count);
  const extent_t **holders = WEFT_NEW(&audit->pool, const extent_t *, 2 * count);
  WEFT_CHECK_MEMORY(cuts && holders);
  for (size_t i = 0; i < 2 * count; i++) cuts[i] = i % 2 ? audit->extents[i / 2].end : audit->extents[i / 2].begin;
  qsort(cuts, 2 * count, sizeof *cuts, compare_sizes);
  size_t cut_count = 0;
  for (size_t i = 0; i < 2 * count; i++) {
    if (!cut_count || cuts[i] != cuts[cut_count - 1]) cuts[cut_count++] = cuts[i];
  }
  qsort(audit->extents, count, sizeof *audit->extents, by_first_access);
  for (const extent_t *extent = audit->extents; extent < audit->extents + count; extent++) {
    AUDIT(extent->end <= audit->plan->info.arena_bytes && extent->begin % WEFT_STORAGE_ALIGNMENT == 0,
          "%s has a misplaced operand", label(audit, extent->accesses.items->step));
    const extent_t *checked = NULL;
    for (const size_t *cut = bsearch(&extent->begin, cuts, cut_count, sizeof *cuts, compare_sizes); *cut < extent->end;
         cut++) {
      const extent_t *holder = holders[cut - cuts];
      if (holder && holder != checked) WEFT_TRY(check_handover(audit, holder, extent));
      checked = holder;
      holders[cut - cuts] = extent;
    }
  }
  return WEFT_OK;
}

static weft_status_t run_audit(audit_t *audit) {
  const weft_plan_t *plan = audit->plan;
  audit->extent_count = plan->graph->values.count + 1 + plan->info.lane_count;
  audit->extents = WEFT_NEW(&audit->pool, extent_t, audit->extent_count);
  audit->positions = WEFT_NEW(&audit->pool, uint32_t, plan->info.step_count);
  audit->seen = WEFT_NEW(&audit->pool, uint32_t, plan->info.step_count * plan->info.lane_count);
  audit->lanes = WEFT_NEW(&audit->pool, uint8_t, plan->info.step_count);
  WEFT_CHECK_MEMORY(audit->extents && audit->lanes && audit->positions && audit->seen);
  WEFT_TRY(trace_paths(audit));
  WEFT_TRY(record_all_accesses(audit));
  for (size_t i = 0; i < audit->extent_count; i++) WEFT_TRY(check_hazards(audit, &audit->extents[i]));
  WEFT_TRY(weft_plan_check_states(plan));
  return check_overlaps(audit);
}

weft_status_t weft_plan_check(const weft_plan_t *plan) {
  audit_t audit = {.plan = plan, .pool = {.context = plan->pool.context}};
  weft_status_t status = run_audit(&audit);
  weft_pool_clear(&audit.pool);
  return status;
}
