// Writing a profile's times back as cost hints: the inverse of weft_plan_apply_cost_hints().
#include "runtime/base/text.h"
#include "runtime/session/profile.h"

// What a node is charged by the steps that it has a part in.
typedef struct charge {
  double nanoseconds;
  size_t step_count;
  weft_text_t parts;
} charge_t;

static weft_status_t set_costs(const weft_profile_t *profile, weft_graph_t *graph, weft_pool_t *pool) {
  charge_t *charges = WEFT_NEW(pool, charge_t, profile->node_count + 1);
  WEFT_CHECK_MEMORY(charges);
  for (const weft_profiled_step_t *step = profile->steps; step < profile->steps + profile->info.step_count; step++) {
    for (size_t i = 0; i < step->origin_count; i++) {
      charge_t *charge = &charges[step->origins[i]];
      double part = step->measured.time_ns / (double)step->origin_count;
      charge->nanoseconds += part;
      charge->parts.pool = pool;
      weft_text_append(&charge->parts, "%s%.0f", charge->step_count++ ? " " : "", part * 1e3);
    }
  }
  WEFT_CHECK_MEMORY(!pool->failed);
  for (weft_node_t node = 1; node <= profile->node_count; node++) {
    const charge_t *charge = &charges[node];
    if (charge->step_count) weft_node_set_cost(graph, node, charge->nanoseconds);
    if (charge->step_count > 1) weft_node_set_metadata(graph, node, WEFT_COST_PARTS, weft_text_string(&charge->parts));
  }
  return weft_graph_report(graph);
}

weft_status_t weft_profile_set_costs(const weft_profile_t *profile, weft_graph_t *graph) {
  WEFT_REQUIRE(profile && graph, WEFT_ERROR_ARGUMENT, "profile or graph is NULL");
  WEFT_REQUIRE(graph->nodes.count == profile->node_count, WEFT_ERROR_ARGUMENT,
               "the graph has %zu nodes, and the profiled one had %zu", graph->nodes.count, profile->node_count);
  weft_pool_t pool = {.context = profile->pool.context};
  weft_status_t status = set_costs(profile, graph, &pool);
  weft_pool_clear(&pool);
  return status;
}
