// ONNX's operators that read images between their pixels.
#include "runtime/formats/onnx/compose.h"

static void set_word(weft_onnx_call_t *call, const char *name, const char *word) {
  weft_onnx_set_attribute(call, (weft_attribute_t){.name = name, .kind = WEFT_ATTRIBUTE_STRING, .as.string = word});
}

// Before opset 20 the modes are "bilinear" and "bicubic".
static weft_status_t grid_sample(weft_onnx_call_t *call) {
  const char *mode = weft_onnx_string(call, "mode", "linear");
  set_word(call, "mode", strcmp(mode, "bilinear") == 0 || strcmp(mode, "bicubic") == 0 ? mode + 2 : mode);
  return weft_onnx_forward(call);
}

// Before opset 16 the boxes are not shifted.
static weft_status_t roi_align(weft_onnx_call_t *call) {
  const char *name = "coordinate_transformation_mode";
  set_word(call, name, weft_onnx_string(call, name, call->opset < 16 ? "output_half_pixel" : "half_pixel"));
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_sampling_operators[] = {
    {"AffineGrid", .op = "affine_grid", .passed = "align_corners"},
    {"DeformConv", .op = "deform_conv", .passed = "kernel_shape strides pads dilations group offset_group"},
    {"GridSample", .op = "grid_sample", .passed = "padding_mode align_corners", .translate = grid_sample},
    {"RoiAlign", .op = "roi_align", .passed = "mode output_height output_width sampling_ratio spatial_scale",
     .translate = roi_align},
    {0},
};
