// What the importer adapts or composes gives the values that each opset specifies.
#include "tests/support/onnx_model.h"
#include "weft/plan.h"
#include "weft/session.h"

// A model whose initialiser x is [[1, 2, 3], [4, 5, 6]].
static onnx_model_t *start(int64_t opset) {
  static const float x[] = {1, 2, 3, 4, 5, 6};
  onnx_model_t *model = onnx_model(opset);
  onnx_set_raw(onnx_initializer(model, "x", ONNX_F32, "2 3"), x, sizeof x);
  return model;
}

static void add_float(onnx_model_t *model, const char *name, float value) {
  onnx_node(model, "Constant", "", name);
  ONNX_SET(model, "value_float", FLOAT, f, value);
}

static void expect_elements(onnx_model_t *model, const char *label, const double *elements) {
  onnx_outputs(model, "y");
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = WEFT_DEVICE_CPU;
  weft_graph_t *graph = NULL;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_tensor_t y = {0};
  if (EXPECT_OK(weft_graph_load(onnx_save(model, "model").text, NULL, &graph)) &&
      EXPECT_OK(weft_engine_create(graph, &options, &engine)) && EXPECT_OK(weft_session_create(engine, &session)) &&
      EXPECT_OK(weft_session_run(session)) && EXPECT_OK(weft_session_output(session, 0, &y)) &&
      EXPECT_STREQ(weft_type_label(NULL, &y.type).text, label)) {
    for (int64_t i = 0; i < weft_type_count(&y.type); i++)
      // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the label has fixed the count.
      EXPECT_NEAR(weft_tensor_get(&y, i), elements[i], 1e-5);
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

// Checks the model's value y, and frees the model.
#define EXPECT_Y(model, label, ...) expect_elements(model, label, (double[]){__VA_ARGS__})

TEST(onnx_operators, attributes_of_old_opsets_become_inputs) {
  onnx_model_t *model = start(9);
  onnx_node(model, "Slice", "x", "part");
  onnx_integers(model, "axes", "1");
  onnx_integers(model, "ends", "9223372036854775807");
  onnx_integers(model, "starts", "1");
  onnx_node(model, "Unsqueeze", "part", "wide");
  onnx_integers(model, "axes", "0 3");
  onnx_node(model, "Squeeze", "wide", "narrow");
  onnx_integers(model, "axes", "3");
  onnx_node(model, "ReduceSum", "narrow", "y");
  onnx_integers(model, "axes", "2");
  ONNX_SET(model, "keepdims", INT, i, 0);
  EXPECT_Y(model, "f32[1,2]", 5, 11);
}

TEST(onnx_operators, split_takes_sizes_or_a_count) {
  onnx_model_t *model = start(11);
  onnx_node(model, "Split", "x", "unused y");
  ONNX_SET(model, "axis", INT, i, 1);
  onnx_integers(model, "split", "1 2");
  EXPECT_Y(model, "f32[2,2]", 2, 3, 5, 6);
  model = start(18);
  onnx_node(model, "Split", "x", "unused y");
  ONNX_SET(model, "axis", INT, i, 1);
  ONNX_SET(model, "num_outputs", INT, i, 2);
  EXPECT_Y(model, "f32[2,1]", 3, 6);
}

TEST(onnx_operators, softmax_flattens_before_opset_13) {
  for (int opset = 12; opset <= 13; opset++) {
    onnx_model_t *model = start(opset);
    onnx_node(model, "Sub", "x x", "zeros");
    onnx_node(model, "Softmax", "zeros", "y");
    ONNX_SET(model, "axis", INT, i, 0);
    double share = opset < 13 ? 1.0 / 6 : 0.5;
    EXPECT_Y(model, "f32[2,3]", share, share, share, share, share, share);
  }
}

TEST(onnx_operators, clip_takes_either_bound_in_either_form) {
  onnx_model_t *model = start(6);
  onnx_node(model, "Clip", "x", "y");
  ONNX_SET(model, "min", FLOAT, f, 2);
  ONNX_SET(model, "max", FLOAT, f, 4.5F);
  EXPECT_Y(model, "f32[2,3]", 2, 2, 3, 4, 4.5, 4.5);
  model = start(13);
  add_float(model, "two", 2);
  add_float(model, "five", 5);
  onnx_node(model, "Clip", "x - five", "a");
  onnx_node(model, "Clip", "a two", "b");
  onnx_node(model, "Clip", "b - -", "y");
  EXPECT_Y(model, "f32[2,3]", 2, 2, 3, 4, 5, 5);
}

TEST(onnx_operators, opset_6_broadcasts_from_an_axis) {
  onnx_model_t *model = start(6);
  onnx_set_raw(onnx_initializer(model, "b", ONNX_F32, "2"), (float[]){10, 20}, 8);
  onnx_node(model, "Add", "x b", "y");
  ONNX_SET(model, "broadcast", INT, i, 1);
  ONNX_SET(model, "axis", INT, i, 0);
  EXPECT_Y(model, "f32[2,3]", 11, 12, 13, 24, 25, 26);
}

TEST(onnx_operators, variadic_operators_take_any_count) {
  onnx_model_t *model = start(13);
  add_float(model, "three", 3);
  onnx_node(model, "Sum", "x", "same");
  onnx_node(model, "Max", "three same three", "floored");
  onnx_node(model, "Mean", "floored floored floored x", "y");
  EXPECT_Y(model, "f32[2,3]", 2.5, 2.75, 3, 4, 5, 6);
}

TEST(onnx_operators, pow_takes_an_exponent_of_another_type) {
  onnx_model_t *model = start(15);
  onnx_node(model, "Constant", "", "two");
  ONNX_SET(model, "value_int", INT, i, 2);
  onnx_node(model, "Pow", "x two", "y");
  EXPECT_Y(model, "f32[2,3]", 1, 4, 9, 16, 25, 36);
}

TEST(onnx_operators, a_fractional_exponent_of_an_integer_is_kept) {
  onnx_model_t *model = start(15);
  add_float(model, "exponent", 1.5F);
  onnx_node(model, "Cast", "x", "base");
  ONNX_SET(model, "to", INT, i, ONNX_I32);
  onnx_node(model, "Pow", "base exponent", "y");
  EXPECT_Y(model, "i32[2,3]", 1, 2, 5, 8, 11, 14);
}

TEST(onnx_operators, prelu_has_a_slope_for_each_channel_before_opset_7) {
  static const float slopes[] = {1, 10};
  onnx_model_t *model = start(6);
  onnx_set_raw(onnx_initializer(model, "slopes", ONNX_F32, "2"), slopes, sizeof slopes);
  onnx_node(model, "Unsqueeze", "x", "batch");
  onnx_integers(model, "axes", "0");
  onnx_node(model, "Neg", "batch", "negative");
  onnx_node(model, "PRelu", "negative slopes", "y");
  EXPECT_Y(model, "f32[1,2,3]", -1, -2, -3, -40, -50, -60);
}

TEST(onnx_operators, batch_norm_trains_before_opset_14_if_it_has_more_outputs) {
  static const float ones[] = {1, 1, 1};
  onnx_model_t *model = start(9);
  onnx_set_raw(onnx_initializer(model, "one", ONNX_F32, "3"), ones, sizeof ones);
  onnx_node(model, "BatchNormalization", "x one one one one", "y mean variance");
  EXPECT_Y(model, "f32[2,3]", 0, 0, 0, 2, 2, 2);
}

TEST(onnx_operators, dropout_keeps_everything) {
  onnx_model_t *model = start(13);
  add_float(model, "ratio", 0.5F);
  onnx_set_raw(onnx_initializer(model, "training", ONNX_BOOL, ""), "", 1);
  onnx_node(model, "Dropout", "x ratio training", "kept mask");
  onnx_node(model, "Where", "mask kept ratio", "y");
  EXPECT_Y(model, "f32[2,3]", 1, 2, 3, 4, 5, 6);
}

TEST(onnx_operators, old_pad_and_top_k_take_attributes) {
  onnx_model_t *model = start(9);
  onnx_node(model, "Pad", "x", "padded");
  onnx_integers(model, "pads", "0 1 0 -1");
  ONNX_SET(model, "value", FLOAT, f, 4.5F);
  onnx_node(model, "TopK", "padded", "y places");
  ONNX_SET(model, "k", INT, i, 2);
  EXPECT_Y(model, "f32[2,2]", 4.5, 2, 5, 4.5);
}

TEST(onnx_operators, a_reshape_frozen_at_export_names_the_node_and_both_shapes) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "batch 6");
  onnx_set_raw(onnx_initializer(model, "shape", ONNX_I64, "3"), (int64_t[]){1, 2, 3}, 3 * sizeof(int64_t));
  onnx_node(model, "Reshape", "x shape", "y")->name = "heads";
  onnx_outputs(model, "y");
  weft_graph_t *graph = NULL;
  weft_plan_t *plan = NULL;
  ASSERT_OK(weft_graph_load(onnx_save(model, "model").text, NULL, &graph));
  EXPECT_FAILS(weft_plan_create(graph, NULL, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 4, 6), NULL}, &plan),
               WEFT_ERROR_GRAPH, "reshape \"heads\": cannot reshape f32[4,6] to f32[1,2,3]");
  weft_graph_destroy(graph);
}

TEST(onnx_operators, constant_of_shape_defaults_to_float_zeros) {
  onnx_model_t *model = start(13);
  onnx_node(model, "Constant", "", "shape");
  onnx_integers(model, "value_ints", "1 2");
  onnx_node(model, "ConstantOfShape", "shape", "y");
  EXPECT_Y(model, "f32[1,2]", 0, 0);
}

TEST(onnx_operators, gelu_has_two_forms) {
  for (int approximate = 0; approximate < 2; approximate++) {
    onnx_model_t *model = start(20);
    add_float(model, "one", 1);
    onnx_node(model, "Gelu", "one", "y");
    if (approximate) onnx_attribute(model, "approximate", WEFT_ONNX_KIND(STRING))->s = "tanh";
    EXPECT_Y(model, "f32[]", approximate ? 0.841192 : 0.841345);
  }
}

TEST(onnx_operators, resize_aligns_corners_as_its_opset_and_producer_mean) {
  static const float scales[] = {1, 0.75F};
  for (int variant = 0; variant < 3; variant++) {
    onnx_model_t *model = start(variant ? 19 : 18);
    if (variant == 1) model->message.producer_name = "pytorch";
    onnx_set_raw(onnx_initializer(model, "scales", ONNX_F32, "2"), scales, sizeof scales);
    onnx_node(model, "Resize", "x - scales", "y");
    onnx_attribute(model, "mode", WEFT_ONNX_KIND(STRING))->s = "linear";
    onnx_attribute(model, "coordinate_transformation_mode", WEFT_ONNX_KIND(STRING))->s = "align_corners";
    double last = variant == 2 ? 2.6 : 3;
    EXPECT_Y(model, "f32[2,2]", 1, last, 4, last + 3);
  }
}

TEST(onnx_operators, resize_of_opset_10_rounds_up_where_it_shrinks) {
  static const float scales[] = {1.5F, 0.75F};
  onnx_model_t *model = start(10);
  onnx_set_raw(onnx_initializer(model, "scales", ONNX_F32, "2"), scales, sizeof scales);
  onnx_node(model, "Resize", "x scales", "y");
  EXPECT_Y(model, "f32[3,2]", 1, 3, 1, 3, 4, 6);
}
