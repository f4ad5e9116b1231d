// Reading images between their pixels. tests/models/test_rare_operators.py holds every mode to ONNX Runtime's.
#include "tests/ops/cases.h"

#define IMAGE "T[1,1,2,3]{1 2 3 4 5 6}"
#define BOXES "T[3,4]{0.25 0.5 5.75 4.5 -3 -2 2 9 4 4 3.5 3.5}"

// clang-format off
static const op_case_t cases[] = {
  {"grid_sample(" IMAGE ", T[1,1,3,2]{0 0 -1 -1 inf 0})", "T[1,1,1,3]{3.5 0.25 0}", "f16 f32 f64"},
  {"grid_sample(" IMAGE ", T[1,1,2,2]{0.5 1 9 -9}, align_corners=1, padding_mode=border)", "T[1,1,1,2]{5.5 3}", "f32"},
  {"grid_sample(" IMAGE ", f32[1,1,2,2]{2 -1 -3 1}, mode=nearest, align_corners=1, padding_mode=reflection)", "T[1,1,1,2]{2 6}", "f32 i32"},
  {"grid_sample(f32[1,1,4]{0 1 2 7}, f32[1,1,1]{0}, mode=cubic)", "f32[1,1,1]{1.125}"},
  {"grid_sample(f32[2,3,4,3,2], f32[2,2,3,1,3])", "f32[2,3,2,3,1]"},
  {"grid_sample(f32[1,2,4,3], f32[1,2,3,2], mode=cubic, padding_mode=reflection)", "f32[1,2,2,3]"},
  {"grid_sample(f32[2,3,4,3], f32[2,0,3,2])", "f32[2,3,0,3]"},
  {"affine_grid(f32[1,2,3]{2 0 1 0 1 0}, [1,5,1,2])", "f32[1,1,2,2]{0 0 2 0}"},
  {"deform_conv(f32[1,1,3]{1 2 4}, f32[1,1,2]{1 10}, f32[1,2,2]{0.5 0 0 0.5}, f32[1]{100})", "f32[1,1,2]{121.5 122}"},
  {"deform_conv(f32[2,4,3,3], f32[2,2,2,1], f32[2,8,2,3], f32[2], f32[2,4,2,3], group=2, offset_group=2)", "f32[2,2,2,3]"},

  {"roi_align(" IMAGE ", T[1,4]{0 0 3 2}, i64[1]{0}, output_width=3)", "T[1,1,1,3]{2.5 3.5 4.5}", FLOATS},
  {"roi_align(" IMAGE ", T[2,4]{0 0 3 2 nan 0 1 1}, i32[2]{0 0}, mode=max)", "T[2,1,1,1]{6 0}", "f32"},
  {"roi_align(T[2,3,5,6], " BOXES ", i64[3]{1 0 1}, output_height=2, output_width=3)", "T[3,3,2,3]", "f16 f32"},
  {"roi_align(transpose(T[2,5,6,260], perm=[0,3,1,2]), " BOXES ", i64[3]{1 0 1}, output_height=2, sampling_ratio=3, "
   "spatial_scale=0.5, mode=max, coordinate_transformation_mode=output_half_pixel)", "T[3,260,2,1]", "f32"},
  {"roi_align(f32[1,2,3,3], f32[0,4], i64[0])", "f32[0,2,1,1]"},

  {"grid_sample(f32[1,1,2,2], f32[1,1,1,3])", .error = "the grid f32[1,1,1,3] does not fit"},
  {"grid_sample(f32[1,1,0,2], f32[1,1,1,2])", .error = "have no pixels"},
  {"grid_sample(f32[1,1,2,2], f32[1,1,1,2], mode=area)", .error = "there is no mode \"area\""},
  {"affine_grid(f32[1,2,2], [1,1,2,2])", .error = "do not fit images"},
  {"deform_conv(f32[1,2,3], f32[1,1,2], f32[1,2,2])", .error = "does not fit f32[1,2,3] in 1 groups"},
  {"deform_conv(f32[1,1,3], f32[1,1,2], f32[1,2,3])", .error = "and must be f32[1,2,2]"},
  {"roi_align(f32[1,1,2,2], f32[2,4], i64[3])", .error = "needs boxes [R,4]"},
  {"roi_align(f32[1,1,2,2], f32[2,4], i64[2], output_width=0)", .error = "has no bins"},
};
// clang-format on

OP_FAMILY(sample, cases)
