// Reading the tree ensembles of ai.onnx.ml into a forest.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/formats/onnx/operators/ml/forest.h"

// In the order of TreeEnsemble's codes.
enum { AT_MOST, BELOW, AT_LEAST, ABOVE, EQUAL, UNEQUAL, MEMBER, LEAF };

// The lists that have an entry for each node. Each form of the operator has some of them.
enum {
  FEATURES,
  THRESHOLDS,
  IF_TRUE,
  IF_FALSE,
  TREES,
  IDS,
  MODES,
  TRUE_IS_LEAF,
  FALSE_IS_LEAF,
  MISSING_IS_TRUE,
  COLUMNS
};

typedef struct ensemble {
  weft_onnx_call_t *call;
  weft_pool_t *pool;
  weft_tensor_t columns[COLUMNS];
  int32_t count;  // Of the nodes in the file.
  weft_forest_t forest;
} ensemble_t;

// Reads lists of one length. A NULL name is skipped.
static weft_status_t read_lists(weft_onnx_call_t *call, const char *const *names, size_t count,
                                weft_tensor_t *out_lists) {
  for (size_t i = 0; i < count; i++) {
    if (!names[i]) continue;
    WEFT_TRY(weft_onnx_table(call, names[i], &out_lists[i]));
    int64_t length = out_lists[i].type.dims[0];
    WEFT_REQUIRE(length == out_lists->type.dims[0] && length < 1 << 26, WEFT_ERROR_FORMAT,
                 "it has %" PRId64 " %s and %" PRId64 " %s", out_lists->type.dims[0], names[0], length, names[i]);
  }
  return WEFT_OK;
}

static double entry(const ensemble_t *self, int column, int32_t node) {
  return node < self->columns[column].type.dims[0] ? weft_tensor_get(&self->columns[column], node) : 0;
}

// Float64 holds a feature of any type, and any threshold.
static weft_status_t start_ensemble(weft_onnx_call_t *call, const char *const *names, ensemble_t *out_self) {
  *out_self = (ensemble_t){.call = call, .pool = &call->reader->pool};
  WEFT_TRY(weft_onnx_expect_inputs(call, 1));
  WEFT_TRY(read_lists(call, names, MISSING_IS_TRUE, out_self->columns));
  WEFT_TRY(weft_onnx_table(call, "nodes_missing_value_tracks_true", &out_self->columns[MISSING_IS_TRUE]));
  out_self->count = (int32_t)out_self->columns[FEATURES].type.dims[0];
  weft_dtype_t dtype = weft_value_type(call->graph, weft_onnx_input(call, 0)).dtype;
  bool is_narrow = dtype && dtype != WEFT_F64 && out_self->columns[THRESHOLDS].type.dtype != WEFT_F64;
  out_self->forest.dtype = is_narrow ? WEFT_F32 : WEFT_F64;
  for (int32_t i = 0; i < out_self->count; i++)
    WEFT_CHECK_MEMORY(WEFT_PUSH(out_self->pool, out_self->forest.nodes, (weft_forest_node_t){0}));
  return WEFT_OK;
}

static weft_forest_node_t leaf_at(weft_forest_t *forest, int32_t node) {
  return (weft_forest_node_t){.leaf = forest->leaves++, .children = {node, node, node, node}};
}

static weft_status_t set_branch(ensemble_t *self, int32_t node, int mode, const int32_t *sides) {
  static const bool holds[][WEFT_FOREST_OUTCOMES] = {
      [AT_MOST] = {1, 1, 0, 0}, [BELOW] = {1, 0, 0, 0},   [AT_LEAST] = {0, 1, 1, 0}, [ABOVE] = {0, 0, 1, 0},
      [EQUAL] = {0, 1, 0, 0},   [UNEQUAL] = {1, 0, 1, 1}, [MEMBER] = {0, 0, 0, 0},
  };
  double feature = entry(self, FEATURES, node);
  WEFT_REQUIRE(feature >= 0 && feature <= INT32_MAX, WEFT_ERROR_FORMAT, "a node tests feature %g", feature);
  weft_forest_node_t *branch = &self->forest.nodes.items[node];
  *branch = (weft_forest_node_t){.threshold = entry(self, THRESHOLDS, node), .feature = (int32_t)feature, .leaf = -1};
  for (int i = 0; i < WEFT_FOREST_OUTCOMES; i++) branch->children[i] = sides[!holds[mode][i]];
  if (entry(self, MISSING_IS_TRUE, node) != 0) branch->children[WEFT_FOREST_MISSING] = sides[0];
  return WEFT_OK;
}

// TreeEnsembleRegressor and TreeEnsembleClassifier, whose nodes are known by their trees and ids.

static weft_status_t find_node(const ensemble_t *self, const weft_table_t *nodes, double tree, double id,
                               int32_t *out_node) {
  const weft_forest_node_t *node = weft_table_get(nodes, (double[]){tree, id}, 2 * sizeof(double));
  WEFT_REQUIRE(node, WEFT_ERROR_FORMAT, "its tree %g has no node %g", tree, id);
  *out_node = (int32_t)(node - self->forest.nodes.items);
  return WEFT_OK;
}

static weft_status_t read_mode(const char *word, int *out_mode) {
  static const char *const words[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                      "BRANCH_EQ",  "BRANCH_NEQ", [LEAF] = "LEAF"};
  for (*out_mode = 0; *out_mode <= LEAF; ++*out_mode) {
    if (words[*out_mode] && strcmp(words[*out_mode], word) == 0) return WEFT_OK;
  }
  return weft_fail(WEFT_ERROR_FORMAT, "there is no mode \"%.64s\"", word);
}

// A tree's root is its first node.
static weft_status_t link_nodes(ensemble_t *self, weft_table_t *nodes) {
  const weft_onnx_attribute_t *modes = weft_onnx_attribute(self->call, "nodes_modes", WEFT_ONNX_KIND(STRINGS));
  WEFT_REQUIRE(modes && modes->n_strings == (size_t)self->count, WEFT_ERROR_FORMAT, "it needs a mode for each node");
  for (int32_t i = 0; i < self->count; i++) {
    double key[] = {entry(self, TREES, i), entry(self, IDS, i)};
    if (!weft_table_get(nodes, key, sizeof *key)) (void)WEFT_PUSH(self->pool, self->forest.roots, i);
    weft_table_put(nodes, key, sizeof *key, self);
    weft_table_put(nodes, key, sizeof key, &self->forest.nodes.items[i]);
  }
  WEFT_CHECK_MEMORY(!self->pool->failed);
  for (int32_t i = 0; i < self->count; i++) {
    int mode = LEAF;
    int32_t sides[2] = {0};
    WEFT_TRY(read_mode(modes->strings[i], &mode));
    if (mode == LEAF) {
      self->forest.nodes.items[i] = leaf_at(&self->forest, i);
      continue;
    }
    for (int side = 0; side < 2; side++)
      WEFT_TRY(find_node(self, nodes, entry(self, TREES, i), entry(self, IF_TRUE + side, i), &sides[side]));
    WEFT_TRY(set_branch(self, i, mode, sides));
  }
  return WEFT_OK;
}

enum { VOTE_TARGETS, VOTE_WEIGHTS, VOTE_TREES, VOTE_IDS, VOTE_LISTS };

static weft_status_t score_by_ids(weft_onnx_call_t *call, const weft_tensor_t *votes, int64_t targets,
                                  weft_forest_aggregate_t aggregate, weft_value_t *out_scores) {
  static const char *const names[COLUMNS] = {"nodes_featureids",   "nodes_values",  "nodes_truenodeids",
                                             "nodes_falsenodeids", "nodes_treeids", "nodes_nodeids"};
  ensemble_t self;
  WEFT_TRY(start_ensemble(call, names, &self));
  weft_table_t nodes = {.pool = self.pool};
  self.forest.aggregate = aggregate;
  WEFT_TRY(link_nodes(&self, &nodes));
  WEFT_TRY(weft_forest_start_votes(call, &self.forest, targets));
  for (int64_t i = 0; i < votes->type.dims[0]; i++) {
    int32_t node = 0;
    WEFT_TRY(
        find_node(&self, &nodes, weft_tensor_get(&votes[VOTE_TREES], i), weft_tensor_get(&votes[VOTE_IDS], i), &node));
    int32_t leaf = self.forest.nodes.items[node].leaf;
    if (leaf >= 0)
      WEFT_TRY(weft_forest_vote(&self.forest, leaf, weft_tensor_get(&votes[VOTE_TARGETS], i),
                                weft_tensor_get(&votes[VOTE_WEIGHTS], i)));
  }
  weft_value_t base = WEFT_NONE;
  WEFT_TRY(weft_forest_build(call, &self.forest, out_scores));
  WEFT_TRY(weft_onnx_table_literal(call, "base_values", &base));
  if (base) *out_scores = WEFT_ONNX_APPLY(call, "add", *out_scores, weft_onnx_cast(call, base, self.forest.dtype));
  return WEFT_OK;
}

static weft_status_t tree_regressor(weft_onnx_call_t *call) {
  static const char *const names[] = {"target_ids", "target_weights", "target_treeids", "target_nodeids"};
  static const char *const words[] = {"SUM", "AVERAGE", "MIN", "MAX", NULL};
  static const weft_forest_aggregate_t aggregates[] = {WEFT_FOREST_SUM, WEFT_FOREST_AVERAGE, WEFT_FOREST_MIN,
                                                       WEFT_FOREST_MAX};
  weft_tensor_t votes[VOTE_LISTS];
  weft_onnx_transform_t transform;
  int choice = 0;
  weft_value_t scores = WEFT_NONE;
  WEFT_TRY(read_lists(call, names, VOTE_LISTS, votes));
  WEFT_TRY(weft_onnx_read_transform(call, &transform));
  WEFT_TRY(weft_onnx_choice(call, "aggregate_function", words, &choice));
  WEFT_TRY(score_by_ids(call, votes, weft_onnx_integer(call, "n_targets", 1), aggregates[choice], &scores));
  call->outputs[0] = weft_onnx_cast(call, weft_onnx_transform_scores(call, scores, transform), WEFT_F32);
  return WEFT_OK;
}

// Of two classes, the votes may all be for one, and then score the second. That score is a probability if no vote is
// negative and nothing transforms it, and else a margin.
static weft_status_t tree_classifier(weft_onnx_call_t *call) {
  static const char *const names[] = {"class_ids", "class_weights", "class_treeids", "class_nodeids"};
  weft_tensor_t votes[VOTE_LISTS];
  weft_onnx_transform_t transform;
  weft_value_t labels = WEFT_NONE;
  weft_value_t scores = WEFT_NONE;
  int64_t classes = 0;
  WEFT_TRY(read_lists(call, names, VOTE_LISTS, votes));
  WEFT_TRY(weft_onnx_read_transform(call, &transform));
  WEFT_TRY(weft_onnx_read_labels(call, "classlabels_int64s", &labels, &classes));
  WEFT_TRY(score_by_ids(call, votes, classes, WEFT_FOREST_SUM, &scores));
  bool has_one_score = classes == 2 && votes->type.dims[0];
  bool is_probability = transform == WEFT_ONNX_TRANSFORM_NONE || transform == WEFT_ONNX_TRANSFORM_PROBIT;
  for (int64_t i = 0; i < votes->type.dims[0]; i++) {
    has_one_score &= weft_tensor_get(votes, i) == weft_tensor_get(votes, 0);
    is_probability &= weft_tensor_get(&votes[VOTE_WEIGHTS], i) >= 0;
  }
  if (has_one_score) {
    int64_t column = (int64_t)weft_tensor_get(votes, 0);
    weft_value_t second = weft_onnx_slice(call, scores, 1, column, column + 1);
    weft_value_t first = WEFT_ONNX_APPLY(call, "sub", weft_onnx_number(call, is_probability, second), second);
    scores = WEFT_ONNX_APPLY_WITH(call, "concat", "axis", 1, first, second);
  }
  weft_onnx_give_classes(call, labels, scores, transform);
  return WEFT_OK;
}

// TreeEnsemble, whose branches and leaves are known by their places. In the forest the leaves follow the branches.

static int compare_reals(const void *left, const void *right) {
  double a = *(const double *)left;
  double b = *(const double *)right;
  return (a > b) - (a < b);
}

// Makes a branch, whose every comparison so far leads to its false side, the root of a binary search of sorted members.
static weft_status_t search_members(ensemble_t *self, int32_t node, const double *members, int64_t count,
                                    int32_t if_found) {
  if (!count) return WEFT_OK;
  weft_forest_node_t blank = self->forest.nodes.items[node];
  int64_t middle = count / 2;
  self->forest.nodes.items[node].threshold = members[middle];
  self->forest.nodes.items[node].children[WEFT_FOREST_EQUAL] = if_found;
  for (int side = 0; side < 2; side++) {
    int64_t rest = side ? count - middle - 1 : middle;
    if (!rest) continue;
    int32_t child = (int32_t)self->forest.nodes.count;
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, self->forest.nodes, blank));
    self->forest.nodes.items[node].children[side ? WEFT_FOREST_GREATER : WEFT_FOREST_LESS] = child;
    WEFT_TRY(search_members(self, child, side ? members + middle + 1 : members, rest, if_found));
  }
  return WEFT_OK;
}

// The sets follow each other in the order of their branches, and each ends with a NaN.
static weft_status_t take_set(ensemble_t *self, const weft_tensor_t *sets, int64_t *next, int32_t node,
                              int32_t if_found) {
  int64_t count = 0;
  WEFT_REQUIRE(*next < sets->type.dims[0], WEFT_ERROR_FORMAT, "its membership_values have no set for node %d", node);
  while (*next + count < sets->type.dims[0] && !isnan(weft_tensor_get(sets, *next + count))) count++;
  double *members = WEFT_NEW(self->pool, double, count + 1);
  WEFT_CHECK_MEMORY(members);
  for (int64_t i = 0; i < count; i++) members[i] = weft_tensor_get(sets, *next + i);
  *next += count + 1;
  qsort(members, (size_t)count, sizeof *members, compare_reals);
  return search_members(self, node, members, count, if_found);
}

static weft_status_t place_of(const ensemble_t *self, double index, bool is_leaf, int32_t *out_node) {
  WEFT_REQUIRE(index >= 0 && index < (is_leaf ? self->forest.leaves : self->count), WEFT_ERROR_FORMAT,
               "it has no %s %g", is_leaf ? "leaf" : "node", index);
  *out_node = (int32_t)index + (is_leaf ? self->count : 0);
  return WEFT_OK;
}

static weft_status_t link_places(ensemble_t *self) {
  weft_tensor_t sets;
  weft_tensor_t roots;
  WEFT_TRY(weft_onnx_table(self->call, "membership_values", &sets));
  WEFT_TRY(weft_onnx_table(self->call, "tree_roots", &roots));
  int64_t next_set = 0;
  for (int32_t i = 0; i < self->count; i++) {
    double mode = entry(self, MODES, i);
    WEFT_REQUIRE(mode >= 0 && mode <= MEMBER, WEFT_ERROR_FORMAT, "there is no mode %g", mode);
    int32_t sides[2] = {0};
    for (int side = 0; side < 2; side++)
      WEFT_TRY(place_of(self, entry(self, IF_TRUE + side, i), entry(self, TRUE_IS_LEAF + side, i) != 0, &sides[side]));
    WEFT_TRY(set_branch(self, i, (int)mode, sides));
    if (mode == MEMBER) WEFT_TRY(take_set(self, &sets, &next_set, i, sides[0]));
  }
  for (int64_t i = 0; i < roots.type.dims[0]; i++) {
    int32_t root = 0;
    WEFT_TRY(place_of(self, weft_tensor_get(&roots, i), false, &root));
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->pool, self->forest.roots, root));
  }
  return WEFT_OK;
}

static weft_status_t tree_ensemble(weft_onnx_call_t *call) {
  static const char *const names[COLUMNS] = {"nodes_featureids",   "nodes_splits",          "nodes_truenodeids",
                                             "nodes_falsenodeids", [MODES] = "nodes_modes", "nodes_trueleafs",
                                             "nodes_falseleafs"};
  int64_t aggregate = weft_onnx_integer(call, "aggregate_function", WEFT_FOREST_SUM);
  int64_t transform = weft_onnx_integer(call, "post_transform", WEFT_ONNX_TRANSFORM_NONE);
  WEFT_REQUIRE(
      aggregate >= 0 && aggregate <= WEFT_FOREST_MAX && transform >= 0 && transform <= WEFT_ONNX_TRANSFORM_PROBIT,
      WEFT_ERROR_FORMAT, "its aggregate_function or post_transform is out of range");
  ensemble_t self;
  weft_tensor_t votes[2];
  WEFT_TRY(start_ensemble(call, names, &self));
  WEFT_TRY(read_lists(call, (const char *const[]){"leaf_targetids", "leaf_weights"}, 2, votes));
  weft_forest_t *forest = &self.forest;
  forest->aggregate = (weft_forest_aggregate_t)aggregate;
  for (int32_t i = 0; i < votes->type.dims[0]; i++) {
    weft_forest_node_t leaf = leaf_at(forest, self.count + i);
    WEFT_CHECK_MEMORY(WEFT_PUSH(self.pool, forest->nodes, leaf));
  }
  WEFT_TRY(link_places(&self));
  WEFT_TRY(weft_forest_start_votes(call, forest, weft_onnx_integer(call, "n_targets", 1)));
  for (int32_t i = 0; i < forest->leaves; i++)
    WEFT_TRY(weft_forest_vote(forest, i, weft_tensor_get(&votes[VOTE_TARGETS], i),
                              weft_tensor_get(&votes[VOTE_WEIGHTS], i)));
  weft_value_t scores = WEFT_NONE;
  WEFT_TRY(weft_forest_build(call, forest, &scores));
  scores = weft_onnx_transform_scores(call, scores, (weft_onnx_transform_t)transform);
  call->outputs[0] = WEFT_ONNX_APPLY(call, "cast_like", scores, weft_onnx_input(call, 0));
  return WEFT_OK;
}

#define HIT_RATES "nodes_hitrates nodes_hitrates_as_tensor"

const weft_onnx_operator_t weft_onnx_tree_operators[] = {
    {"TreeEnsemble", .ignored = HIT_RATES, .translate = tree_ensemble},
    {"TreeEnsembleClassifier", .ignored = HIT_RATES, .translate = tree_classifier},
    {"TreeEnsembleRegressor", .ignored = HIT_RATES, .translate = tree_regressor},
    {0},
};
