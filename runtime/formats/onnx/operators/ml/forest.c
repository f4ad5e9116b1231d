// Spelling the walk through a forest's tables.
#include "runtime/formats/onnx/operators/ml/forest.h"

#include <inttypes.h>
#include <math.h>

enum { DEEPEST_TREE = 512, MOST_VOTES = 1 << 28 };

// What a leaf gives a target that it has no vote for.
static double abstention(const weft_forest_t *forest) {
  if (forest->aggregate == WEFT_FOREST_MIN) return INFINITY;
  return forest->aggregate == WEFT_FOREST_MAX ? -INFINITY : 0;
}

weft_status_t weft_forest_start_votes(weft_onnx_call_t *call, weft_forest_t *forest, int64_t targets) {
  WEFT_REQUIRE(targets > 0 && forest->leaves && forest->roots.count, WEFT_ERROR_FORMAT,
               "it needs targets, trees and leaves");
  WEFT_REQUIRE(targets <= MOST_VOTES / forest->leaves, WEFT_ERROR_UNSUPPORTED,
               "its %d leaves times its %" PRId64 " targets are over %d", forest->leaves, targets, MOST_VOTES);
  forest->votes.type = WEFT_TYPE(forest->dtype, forest->leaves, targets);
  WEFT_CHECK_MEMORY(forest->votes.data =
                        weft_pool_allocate(&call->reader->pool, weft_type_bytes(&forest->votes.type), 1));
  for (int64_t i = 0; i < forest->leaves * targets; i++) weft_tensor_set(&forest->votes, i, abstention(forest));
  return WEFT_OK;
}

weft_status_t weft_forest_vote(weft_forest_t *forest, int32_t leaf, double target, double weight) {
  int64_t targets = forest->votes.type.dims[1];
  WEFT_REQUIRE(target >= 0 && target < (double)targets, WEFT_ERROR_FORMAT, "a leaf votes for target %g of %" PRId64,
               target, targets);
  int64_t at = leaf * targets + (int64_t)target;
  double before = weft_tensor_get(&forest->votes, at);
  double after = before + weight;
  if (forest->aggregate == WEFT_FOREST_MIN) after = fmin(before, weight);
  if (forest->aggregate == WEFT_FOREST_MAX) after = fmax(before, weight);
  weft_tensor_set(&forest->votes, at, after);
  return WEFT_OK;
}

// The most branches on any path. Trees may share nodes, so each level lists a node once.
static weft_status_t measure_depth(weft_pool_t *pool, const weft_forest_t *forest, int *out_depth) {
  int *listed_at = WEFT_NEW(pool, int, forest->nodes.count);
  int32_t *levels = WEFT_NEW(pool, int32_t, 2 * forest->nodes.count);
  WEFT_CHECK_MEMORY(listed_at && levels);
  const int32_t *level = forest->roots.items;
  size_t count = forest->roots.count;
  for (int depth = 0; depth <= DEEPEST_TREE; depth++) {
    int32_t *next = levels + (depth % 2 ? forest->nodes.count : 0);
    size_t next_count = 0;
    for (size_t i = 0; i < count; i++) {
      const weft_forest_node_t *node = &forest->nodes.items[level[i]];
      for (int outcome = 0; node->leaf < 0 && outcome < WEFT_FOREST_OUTCOMES; outcome++) {
        int32_t child = node->children[outcome];
        if (listed_at[child] <= depth) next[next_count++] = child;
        listed_at[child] = depth + 1;
      }
    }
    *out_depth = depth;
    if (!next_count) return WEFT_OK;
    level = next;
    count = next_count;
  }
  return weft_fail(WEFT_ERROR_UNSUPPORTED, "a tree has a cycle, or is more than %d deep", DEEPEST_TREE);
}

typedef struct tables {
  weft_value_t features, thresholds, leaves, children;
} tables_t;

static weft_status_t add_tables(weft_onnx_call_t *call, const weft_forest_t *forest, tables_t *out_tables) {
  weft_pool_t *pool = &call->reader->pool;
  int64_t count = (int64_t)forest->nodes.count;
  int32_t *features = WEFT_NEW(pool, int32_t, count);
  int32_t *leaves = WEFT_NEW(pool, int32_t, count);
  int32_t *children = WEFT_NEW(pool, int32_t, count * WEFT_FOREST_OUTCOMES);
  weft_tensor_t thresholds = {WEFT_TYPE(forest->dtype, count), WEFT_NEW(pool, double, count)};
  WEFT_CHECK_MEMORY(features && leaves && children && thresholds.data);
  for (int64_t i = 0; i < count; i++) {
    const weft_forest_node_t *node = &forest->nodes.items[i];
    features[i] = node->feature;
    leaves[i] = node->leaf;
    memcpy(children + i * WEFT_FOREST_OUTCOMES, node->children, sizeof node->children);
    weft_tensor_set(&thresholds, i, node->threshold);
  }
  out_tables->features = weft_graph_literal(call->graph, &(weft_tensor_t){WEFT_TYPE(WEFT_I32, count), features});
  out_tables->thresholds = weft_graph_literal(call->graph, &thresholds);
  out_tables->leaves = weft_graph_literal(call->graph, &(weft_tensor_t){WEFT_TYPE(WEFT_I32, count), leaves});
  out_tables->children =
      weft_graph_literal(call->graph, &(weft_tensor_t){WEFT_TYPE(WEFT_I32, count * WEFT_FOREST_OUTCOMES), children});
  return WEFT_OK;
}

// Moves the places, [rows, trees], down one level.
static weft_value_t descend(weft_onnx_call_t *call, const tables_t *tables, weft_value_t x, weft_value_t places) {
  static const char *const tests[] = {
      [WEFT_FOREST_LESS] = "less", [WEFT_FOREST_EQUAL] = "equal", [WEFT_FOREST_GREATER] = "greater"};
  weft_value_t values = WEFT_ONNX_APPLY_WITH(call, "gather_elements", "axis", 1, x,
                                             WEFT_ONNX_APPLY(call, "gather", tables->features, places));
  weft_value_t thresholds = WEFT_ONNX_APPLY(call, "gather", tables->thresholds, places);
  weft_value_t outcomes = weft_scalar(call->graph, WEFT_I32, WEFT_FOREST_MISSING);
  for (int i = 0; i < WEFT_FOREST_MISSING; i++) {
    weft_value_t holds = WEFT_ONNX_APPLY(call, tests[i], values, thresholds);
    outcomes = WEFT_ONNX_APPLY(call, "where", holds, weft_scalar(call->graph, WEFT_I32, i), outcomes);
  }
  weft_value_t entries =
      WEFT_ONNX_APPLY(call, "add", weft_onnx_with_number(call, "mul", places, WEFT_FOREST_OUTCOMES), outcomes);
  return WEFT_ONNX_APPLY(call, "gather", tables->children, entries);
}

weft_status_t weft_forest_build(weft_onnx_call_t *call, const weft_forest_t *forest, weft_value_t *out_scores) {
  static const char *const reductions[] = {"reduce_mean", "reduce_sum", "reduce_min", "reduce_max"};
  int depth = 0;
  tables_t tables = {0};
  weft_value_t x = WEFT_NONE;
  WEFT_TRY(measure_depth(&call->reader->pool, forest, &depth));
  WEFT_TRY(weft_onnx_features(call, forest->dtype, &x));
  WEFT_TRY(add_tables(call, forest, &tables));
  weft_tensor_t roots = {WEFT_TYPE(WEFT_I32, (int64_t)forest->roots.count), forest->roots.items};
  weft_value_t shape =
      WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 0, weft_onnx_dimension(call, x, 0), WEFT_ONNX_LIST(call, 1));
  weft_value_t places = WEFT_ONNX_APPLY(call, "expand", weft_graph_literal(call->graph, &roots), shape);
  while (depth--) places = descend(call, &tables, x, places);
  weft_value_t leaves = WEFT_ONNX_APPLY(call, "gather", tables.leaves, places);
  weft_value_t votes = WEFT_ONNX_APPLY(call, "gather", weft_graph_literal(call->graph, &forest->votes), leaves);
  weft_value_t scores =
      WEFT_ONNX_APPLY_WITH(call, reductions[forest->aggregate], "keepdims", 0, votes, WEFT_ONNX_LIST(call, 1));
  if (abstention(forest) != 0) {
    weft_value_t has_no_vote = weft_onnx_with_number(call, "equal", scores, abstention(forest));
    scores = WEFT_ONNX_APPLY(call, "where", has_no_vote, weft_onnx_number(call, 0, scores), scores);
  }
  *out_scores = scores;
  return WEFT_OK;
}
