// columns_to_image(columns, image shape, block shape), as ONNX's Col2Im: overlapping blocks are summed by one scatter.
#include <inttypes.h>

#include "ops/arrange/spelling.h"
#include "ops/window/places.h"

enum { COLUMNS, IMAGE, BLOCK };

// The blocks are the windows of a convolution of the output.
static weft_status_t read_blocks(const weft_ir_node_t *node, weft_window_t *out_window, weft_type_t *out_type) {
  const weft_type_t *columns = &node->inputs[COLUMNS]->type;
  weft_type_t image;
  weft_type_t block;
  WEFT_TRY(weft_static_shape(node, IMAGE, columns->dtype, &image));
  WEFT_TRY(weft_static_shape(node, BLOCK, columns->dtype, &block));
  WEFT_TRY(weft_type_check(&image));
  WEFT_TRY(weft_type_check(&block));
  int64_t taps = weft_type_count(&block);
  WEFT_EXPECT(image.rank && image.rank <= WEFT_WINDOW_AXES && block.rank == image.rank && taps,
              "the image and the blocks need the same 1 to 3 axes, not %s and %s", WEFT_SHOW(node->graph, &image),
              WEFT_SHOW(node->graph, &block));
  WEFT_EXPECT(columns->rank == 3 && columns->dims[1] % taps == 0, "%s is not [batch, channels * %" PRId64 ", blocks]",
              WEFT_SHOW_INPUT(node, COLUMNS), taps);
  weft_ir_value_t output = {.type = {columns->dtype, image.rank + 2, {columns->dims[0], columns->dims[1] / taps}}};
  for (int32_t i = 0; i < image.rank; i++) output.type.dims[i + 2] = image.dims[i];
  weft_ir_node_t convolution = *node;
  convolution.inputs = (weft_ir_value_t *[]){&output};
  convolution.input_count = 1;
  WEFT_TRY(weft_window_read(&convolution, block.dims, out_window));
  weft_type_t blocks = weft_window_type(out_window, &output.type, 1);
  WEFT_TRY(weft_type_check(&blocks));
  WEFT_EXPECT(weft_window_positions(out_window) == columns->dims[2], "the image has %" PRId64 " blocks, unlike %s",
              weft_window_positions(out_window), WEFT_SHOW_INPUT(node, COLUMNS));
  *out_type = output.type;
  return weft_type_check(out_type);
}

// Each tap's pixel, as [taps * blocks, 1]. Those in the padding get the one past the last.
static weft_ir_value_t *pixels_of(weft_graph_t *graph, const weft_window_t *window, int64_t count) {
  weft_ir_value_t *pixels = weft_build_scalar(graph, WEFT_I64, 0);
  weft_ir_value_t *is_inside = weft_build_scalar(graph, WEFT_BOOL, 1);
  for (int32_t i = 0; i < WEFT_WINDOW_AXES; i++) {
    weft_ir_value_t *places = weft_build_tap_places(graph, window, i);
    int64_t size = window->axes[i].input;
    is_inside =
        WEFT_BUILD(graph, and, is_inside, WEFT_BUILD(graph, equal, places, WEFT_WITH_NUMBER(graph, mod, places, size)));
    pixels = WEFT_BUILD(graph, add, WEFT_WITH_NUMBER(graph, mul, pixels, size), places);
  }
  pixels = WEFT_BUILD(graph, where, is_inside, pixels, weft_build_scalar(graph, WEFT_I64, (double)count));
  return WEFT_RESHAPE(graph, pixels, weft_type_count(&pixels->type), 1);
}

static weft_status_t columns_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_window_t window;
  weft_type_t output = {0};
  WEFT_TRY(read_blocks(node, &window, &output));
  int64_t planes = weft_shape_product(&output, 0, 2);
  int64_t count = weft_shape_product(&output, 2, output.rank);
  weft_ir_value_t *pixels = pixels_of(graph, &window, count);
  weft_ir_value_t *rows =
      WEFT_PERMUTE(graph, WEFT_RESHAPE(graph, node->inputs[COLUMNS], planes, pixels->type.dims[0]), 1, 0);
  weft_ir_value_t *sums = WEFT_BROADCAST(graph, weft_build_scalar(graph, output.dtype, 0), count + 1, planes);
  sums = WEFT_BUILD_WITH(graph, scatter_nd, WEFT_ATTRIBUTES(WEFT_STRING("reduction", "add")), sums, pixels, rows);
  *out_values =
      weft_build_reshape(graph, WEFT_PERMUTE(graph, weft_build_slice(graph, sums, 0, 0, count), 1, 0), &output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_columns_to_image = {
    .name = "columns_to_image",
    .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT,
    .required_inputs = 3,
    .static_inputs = WEFT_BIT(IMAGE) | WEFT_BIT(BLOCK),
    .attributes = "strides:ints pads:ints dilations:ints",
    .expand = columns_expand,
};
