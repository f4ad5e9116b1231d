// deform_conv(x, weight, offsets, bias?, mask?), as in ONNX: every tap is sampled at its own offset, and one product
// applies the weight.
#include <inttypes.h>

#include "ops/sample/sample.h"
#include "ops/window/places.h"

enum { X, WEIGHT, OFFSETS, BIAS, MASK };

typedef struct deformation {
  weft_window_t window;
  weft_type_t output;
  int64_t groups, offset_groups;
} deformation_t;

// An input with the output's shape, but for its channels.
static weft_status_t expect_maps(const weft_ir_node_t *node, uint32_t index, weft_type_t type, int64_t channels) {
  if (!weft_input(node, index)) return WEFT_OK;
  type.dims[1] = channels;
  WEFT_EXPECT(weft_shapes_equal(&node->inputs[index]->type, &type), "input %u is %s, and must be %s", index,
              WEFT_SHOW_INPUT(node, index), WEFT_SHOW(node->graph, &type));
  return WEFT_OK;
}

static weft_status_t read_deformation(const weft_ir_node_t *node, deformation_t *out_self) {
  const weft_type_t *x = &node->inputs[X]->type;
  const weft_type_t *weight = &node->inputs[WEIGHT]->type;
  int64_t groups = out_self->groups = weft_attribute_int(node->attributes, "group", 1);
  int64_t offset_groups = out_self->offset_groups = weft_attribute_int(node->attributes, "offset_group", 1);
  WEFT_TRY(weft_expect_float(node, X));
  WEFT_TRY(weft_expect_same_dtype(node, X));
  WEFT_EXPECT(x->rank > 2 && x->rank <= 2 + WEFT_WINDOW_AXES && weft_shape_product(x, 1, x->rank),
              "needs channels, and pixels on 1 to 3 spatial axes, not %s", WEFT_SHOW_INPUT(node, X));
  WEFT_EXPECT(weight->rank == x->rank && groups > 0 && x->dims[1] % groups == 0 && weight->dims[0] % groups == 0 &&
                  weight->dims[1] == x->dims[1] / groups,
              "the weight %s does not fit %s in %" PRId64 " groups", WEFT_SHOW_INPUT(node, WEIGHT),
              WEFT_SHOW_INPUT(node, X), groups);
  WEFT_EXPECT(offset_groups > 0 && x->dims[1] % offset_groups == 0, "%s does not divide into %" PRId64 " offset groups",
              WEFT_SHOW_INPUT(node, X), offset_groups);
  WEFT_EXPECT(
      !weft_input(node, BIAS) || weft_shapes_equal(&node->inputs[BIAS]->type, &WEFT_TYPE(x->dtype, weight->dims[0])),
      "the bias %s does not fit the weight %s", WEFT_SHOW_INPUT(node, BIAS), WEFT_SHOW_INPUT(node, WEIGHT));
  WEFT_TRY(weft_window_read(node, weight->dims + 2, &out_self->window));
  out_self->output = weft_window_type(&out_self->window, x, weight->dims[0]);
  int64_t maps = 0;
  WEFT_EXPECT(
      !__builtin_mul_overflow(offset_groups, weft_window_taps(&out_self->window), &maps) && maps <= WEFT_MAX_COUNT,
      "the weight %s has too many taps", WEFT_SHOW_INPUT(node, WEIGHT));
  WEFT_TRY(expect_maps(node, OFFSETS, out_self->output, maps * (x->rank - 2)));
  return expect_maps(node, MASK, out_self->output, maps);
}

static weft_status_t deform_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  deformation_t self;
  WEFT_TRY(read_deformation(node, &self));
  const weft_type_t *input = &node->inputs[X]->type;
  weft_dtype_t wide = weft_dtype_widened(input->dtype);
  int32_t axes = input->rank - 2;
  int64_t taps = weft_window_taps(&self.window);
  int64_t positions = weft_window_positions(&self.window);
  weft_type_t images = *input;
  int64_t batch = images.dims[0] *= self.offset_groups;
  images.dims[1] /= self.offset_groups;
  weft_ir_value_t *offsets = weft_build_cast(graph, node->inputs[OFFSETS], wide);
  offsets = WEFT_RESHAPE(graph, offsets, batch, taps, axes, positions);
  weft_sampling_t sampling = {.blend = WEFT_BLEND_LINEAR};
  for (int32_t i = 0; i < axes; i++) {
    weft_ir_value_t *moves = WEFT_RESHAPE(graph, weft_build_pick(graph, offsets, 2, i), batch, taps, positions);
    weft_ir_value_t *rest =
        weft_build_cast(graph, weft_build_tap_places(graph, &self.window, WEFT_WINDOW_AXES - axes + i), wide);
    sampling.coordinates[i] = WEFT_RESHAPE(graph, WEFT_BUILD(graph, add, rest, moves), batch, taps * positions);
  }
  weft_ir_value_t *columns = weft_build_samples(graph, weft_build_reshape(graph, node->inputs[X], &images), &sampling);
  weft_ir_value_t *mask = weft_build_cast(graph, weft_input(node, MASK), wide);
  if (mask) columns = WEFT_BUILD(graph, mul, columns, WEFT_RESHAPE(graph, mask, batch, 1, taps * positions));
  int64_t depth = input->dims[1] / self.groups * taps;
  int64_t rows = self.output.dims[1] / self.groups;
  columns =
      WEFT_RESHAPE(graph, weft_build_cast(graph, columns, input->dtype), input->dims[0], self.groups, depth, positions);
  weft_ir_value_t *y =
      WEFT_BUILD(graph, matmul, WEFT_RESHAPE(graph, node->inputs[WEIGHT], self.groups, rows, depth), columns);
  if (weft_input(node, BIAS))
    y = WEFT_BUILD(graph, add, y, WEFT_RESHAPE(graph, node->inputs[BIAS], self.groups, rows, 1));
  *out_values = weft_build_reshape(graph, y, &self.output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_deform_conv = {
    .name = "deform_conv",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .optional_inputs = 2,
    .attributes = "group:int offset_group:int " WEFT_WINDOW_ATTRIBUTES,
    .expand = deform_expand,
};
