// non_max_suppression, and the greedy pass over sorted boxes that it is spelt with.
#include "ops/select/select.h"

static weft_box_t box_at(const weft_array_t *corners, int64_t line, int64_t box) {
  const int64_t *strides = corners->layout.strides;
  weft_number_t numbers[4];
  weft_array_load(corners, line * strides[0] + box * strides[2], strides[1], 4, numbers);
  return (weft_box_t){{(float)numbers[0].real, (float)numbers[1].real},
                      {(float)numbers[2].real, (float)numbers[3].real}};
}

static int64_t flag_offset(const weft_array_t *flags, int64_t line, int64_t box) {
  return line * flags->layout.strides[0] + box * flags->layout.strides[1];
}

static weft_status_t suppress_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                        const weft_array_t *outputs) {
  const weft_array_t *corners = &inputs[WEFT_SUPPRESS_CORNERS];
  const weft_array_t *eligible = &inputs[WEFT_SUPPRESS_ELIGIBLE];
  const int64_t *dims = weft_output_type(node)->dims;
  float limit = (float)weft_array_at(&inputs[WEFT_SUPPRESS_OVERLAP], 0).real;
  for (int64_t line = 0; line < dims[0]; line++) {
    int64_t left = weft_array_at(&inputs[WEFT_SUPPRESS_MOST], 0).integer;
    for (int64_t box = 0; box < dims[1]; box++) {
      bool is_kept = left > 0 && weft_array_at(eligible, flag_offset(eligible, line, box)).integer;
      for (int64_t better = 0; is_kept && better < box; better++) {
        is_kept = !weft_array_at(outputs, flag_offset(outputs, line, better)).integer ||
                  !weft_boxes_overlap(box_at(corners, line, better), box_at(corners, line, box), limit);
      }
      left -= is_kept;
      weft_array_store(outputs, flag_offset(outputs, line, box), 0, 1, &(weft_number_t){.integer = is_kept});
    }
  }
  return WEFT_OK;
}

static weft_status_t suppress_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->inputs[WEFT_SUPPRESS_ELIGIBLE]->type;
  return WEFT_OK;
}

const weft_op_def_t weft_op_suppress = {
    .name = "suppress",
    .traits = WEFT_OP_INTERNAL,
    .required_inputs = WEFT_SUPPRESS_INPUTS,
    .infer = suppress_infer,
    .reference = suppress_reference,
};

enum { BOXES, SCORES, MOST, OVERLAP, LEAST_SCORE, INPUTS };

static weft_status_t selection_infer(const weft_ir_node_t *node) {
  const weft_type_t *boxes = &node->inputs[BOXES]->type;
  const weft_type_t *scores = &node->inputs[SCORES]->type;
  WEFT_TRY(weft_expect_float(node, BOXES));
  WEFT_TRY(weft_expect_float(node, SCORES));
  WEFT_EXPECT(boxes->rank == 3 && scores->rank == 3 && weft_dims_agree(boxes->dims[2], 4) &&
                  weft_dims_agree(boxes->dims[0], scores->dims[0]) && weft_dims_agree(boxes->dims[1], scores->dims[2]),
              "the boxes %s and scores %s are not [batch, boxes, 4] and [batch, classes, boxes]",
              WEFT_SHOW_INPUT(node, BOXES), WEFT_SHOW_INPUT(node, SCORES));
  for (uint32_t i = MOST; i < INPUTS; i++) {
    WEFT_EXPECT(!weft_input(node, i) || weft_dims_agree(weft_type_count(&node->inputs[i]->type), 1),
                "input %u is %s, not one number", i, WEFT_SHOW_INPUT(node, i));
  }
  *weft_output_type(node) = WEFT_TYPE(WEFT_I64, weft_count_as_dim(scores), 3);
  weft_set_count_type(node, 1);
  return WEFT_OK;
}

static weft_ir_value_t *setting(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t index, weft_dtype_t dtype) {
  if (!weft_input(node, index)) return weft_build_scalar(graph, dtype, 0);
  return weft_build_reshape(graph, weft_build_cast(graph, node->inputs[index], dtype), &(weft_type_t){0});
}

// As [batch, 4, boxes].
static weft_ir_value_t *build_corners(weft_graph_t *graph, const weft_ir_node_t *node) {
  weft_ir_value_t *boxes = weft_build_swap_axes(graph, weft_build_cast(graph, node->inputs[BOXES], WEFT_F32), 1, 2);
  weft_ir_value_t *first = weft_build_slice(graph, boxes, 1, 0, 2);
  weft_ir_value_t *second = weft_build_slice(graph, boxes, 1, 2, 4);
  bool is_centred = weft_attribute_int(node->attributes, "center_point_box", 0);
  if (is_centred) second = weft_build_with_number(graph, &weft_op_mul, second, 0.5);
  weft_ir_value_t *bounds[] = {WEFT_BUILD_OP(graph, is_centred ? &weft_op_sub : &weft_op_min, NULL, first, second),
                               WEFT_BUILD_OP(graph, is_centred ? &weft_op_add : &weft_op_max, NULL, first, second)};
  return weft_build_concat(graph, bounds, 2, 1);
}

static weft_ir_value_t *build_kept(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *scores,
                                   weft_ir_value_t *order) {
  const int64_t *dims = node->inputs[SCORES]->type.dims;
  weft_type_t each = WEFT_TYPE(WEFT_F32, dims[0], dims[1], 4, dims[2]);
  weft_type_t lines = WEFT_TYPE(WEFT_BOOL, dims[0] * dims[1], dims[2]);
  weft_ir_value_t *corners =
      weft_build_reshape(graph, build_corners(graph, node), &WEFT_TYPE(WEFT_F32, dims[0], 1, 4, dims[2]));
  weft_ir_value_t *places = weft_build_reshape(graph, order, &WEFT_TYPE(WEFT_I64, dims[0], dims[1], 1, dims[2]));
  corners = WEFT_BUILD_WITH(graph, gather_elements, WEFT_ATTRIBUTES(WEFT_INT("axis", 3)),
                            weft_build_broadcast(graph, corners, &each), weft_build_broadcast(graph, places, &each));
  weft_ir_value_t *eligible = weft_build_broadcast(graph, weft_build_scalar(graph, WEFT_BOOL, 1), &lines);
  if (weft_input(node, LEAST_SCORE)) {
    scores = WEFT_BUILD_WITH(graph, gather_elements, WEFT_ATTRIBUTES(WEFT_INT("axis", 2)), scores, order);
    eligible = WEFT_BUILD(graph, greater, weft_build_reshape(graph, scores, &lines),
                          setting(graph, node, LEAST_SCORE, WEFT_F32));
  }
  return WEFT_BUILD(graph, suppress,
                    weft_build_reshape(graph, corners, &WEFT_TYPE(WEFT_F32, lines.dims[0], 4, dims[2])), eligible,
                    setting(graph, node, OVERLAP, WEFT_F32), setting(graph, node, MOST, WEFT_I64));
}

static weft_status_t selection_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  const int64_t *dims = node->inputs[SCORES]->type.dims;
  weft_ir_value_t *count = weft_build_integers(graph, (int64_t[]){0}, 1);
  weft_type_t column = WEFT_TYPE(WEFT_I64, weft_output_type(node)->dims[0], 1);
  if (column.dims[0]) {
    weft_ir_value_t *scores = weft_build_cast(graph, node->inputs[SCORES], WEFT_F32);
    weft_ir_value_t *order = weft_build_sorting_order(graph, scores, 2, true);
    weft_ir_value_t *picks = weft_build_true_positions(graph, build_kept(graph, node, scores, order), &count);
    picks = weft_build_reshape(graph, picks, &column);
    weft_ir_value_t *line = weft_build_with_number(graph, &weft_op_div, picks, (double)dims[2]);
    weft_ir_value_t *columns[] = {weft_build_with_number(graph, &weft_op_div, line, (double)dims[1]),
                                  weft_build_with_number(graph, &weft_op_mod, line, (double)dims[1]),
                                  WEFT_BUILD(graph, gather, weft_build_flat(graph, order), picks)};
    out_values[0] = weft_build_concat(graph, columns, WEFT_COUNT(columns), 1);
  } else {
    out_values[0] = weft_build_literal(graph, weft_output_type(node), NULL);
  }
  if (node->output_count > 1) out_values[1] = count;
  return WEFT_OK;
}

// Its inputs are those of ONNX's operator. It gives the batch, the class and the box of each that is kept.
const weft_op_def_t weft_op_non_max_suppression = {
    .name = "non_max_suppression",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = INPUTS - 2,
    .extra_outputs = 1,
    .attributes = "center_point_box:int",
    .infer = selection_infer,
    .expand = selection_expand,
    .gradient = weft_gradient_is_zero,
};
