// Tree ensembles run on every device, and damaged ones are refused by cause.
#include "tests/support/every_device.h"
#include "tests/support/onnx_model.h"

typedef struct change {
  const char *attribute, *values, *error;
} change_t;

static void add_floats(onnx_model_t *model, const char *name, const float *values, size_t count) {
  weft_onnx_attribute_t *list = onnx_attribute(model, name, WEFT_ONNX_KIND(FLOATS));
  list->floats = (float *)values;
  list->n_floats = count;
}

// One tree: x <= 1 ? 10 : (x < 3 or missing ? 20 : 30).
static weft_status_t load_tree(change_t change, weft_graph_t **out_graph) {
  static const char *const modes[] = {"BRANCH_LEQ", "LEAF", "BRANCH_LT", "LEAF", "LEAF"};
  static const char *const lists[][2] = {
      {"nodes_treeids", "0 0 0 0 0"},
      {"nodes_nodeids", "0 1 2 3 4"},
      {"nodes_featureids", "0 0 0 0 0"},
      {"nodes_truenodeids", "1 0 3 0 0"},
      {"nodes_falsenodeids", "2 0 4 0 0"},
      {"nodes_missing_value_tracks_true", "0 0 1 0 0"},
      {"target_treeids", "0 0 0"},
      {"target_nodeids", "1 3 4"},
      {"target_ids", "0 0 0"},
  };
  static const float thresholds[] = {1, 0, 3, 0, 0};
  static const float weights[] = {10, 20, 30};
  onnx_model_t *model = onnx_model(3);
  model->message.opset_import[0]->domain = "ai.onnx.ml";
  onnx_input(model, "x", ONNX_F32, "rows 1");
  onnx_node(model, "TreeEnsembleRegressor", "x", "y")->domain = "ai.onnx.ml";
  for (size_t i = 0; i < WEFT_COUNT(lists); i++)
    onnx_integers(model, lists[i][0], strcmp(lists[i][0], change.attribute) == 0 ? change.values : lists[i][1]);
  add_floats(model, "nodes_values", thresholds, WEFT_COUNT(thresholds));
  add_floats(model, "target_weights", weights, WEFT_COUNT(weights));
  weft_onnx_attribute_t *words = onnx_attribute(model, "nodes_modes", WEFT_ONNX_KIND(STRINGS));
  words->strings = (char **)modes;
  words->n_strings = WEFT_COUNT(modes);
  onnx_outputs(model, "y");
  return weft_graph_load(onnx_save(model, "model").text, NULL, out_graph);
}

EVERY_DEVICE_TEST(onnx_trees, rows_reach_leaves_at_any_depth) {
  static const double expected[] = {10, 20, 30, 20};
  weft_graph_t *graph = NULL;
  ASSERT_OK(load_tree((change_t){.attribute = ""}, &graph));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  weft_tensor_t x = {WEFT_TYPE(WEFT_F32, 4, 1), (float[]){1, 2, 3, NAN}};
  if (session && EXPECT_OK(weft_session_set_input(session, "x", &x)) && EXPECT_OK(weft_session_run(session))) {
    for (int i = 0; i < 4; i++) EXPECT_NEAR(test_output_element(session, 0, i), expected[i], 0);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(onnx_trees, damaged_ones_are_refused) {
  static const change_t changes[] = {
      {"nodes_falsenodeids", "2 0 0 0 0", "a tree has a cycle"},
      {"nodes_truenodeids", "1 0 9 0 0", "its tree 0 has no node 9"},
      {"nodes_nodeids", "0 1 2", "it has 5 nodes_featureids and 3 nodes_nodeids"},
      {"nodes_featureids", "-1 0 0 0 0", "a node tests feature -1"},
      {"target_ids", "0 1 0", "a leaf votes for target 1 of 1"},
  };
  for (size_t i = 0; i < WEFT_COUNT(changes); i++) {
    weft_graph_t *graph = NULL;
    EXPECT(load_tree(changes[i], &graph) != WEFT_OK);
    EXPECT_CONTAINS(weft_last_error(), changes[i].error);
    weft_graph_destroy(graph);
  }
}
