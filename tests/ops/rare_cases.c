// Rare ops that belong to no larger family.
#include "tests/ops/cases.h"

#define HEADS "q_num_heads=1, kv_num_heads=1, scale=1.0"
#define TOKENS "f32[1,2,1]{1 2}, f32[1,2,1]{1 1}, f32[1,2,1]{3 5}"

// clang-format off
static const op_case_t cases[] = {
  {"bit_cast(f32[3]{1 -2 inf}, to=u32)", "u32[3]{1065353216 3221225472 2139095040}"},
  {"bit_cast(transpose(i16[2,2]{15360 0 16384 -17408}), to=f16)", "f16[2,2]{1 2 0 -1}"},
  {"bit_cast(bit_cast(u32[1]{2139095041}, to=f32), to=u32)", "u32[1]{2139095041}"},
  {"bit_cast(f64[1]{2}, to=i64)", "i64[1]{4611686018427387904}"},
  {"bit_cast(i8[2]{-1 3}, to=u8)", "u8[2]{255 3}"},
  {"columns_to_image(T[1,2,3]{1 2 3 4 5 6}, [3], [2], pads=[1,0])", "T[1,1,3]{6 8 6}", "f32 i32"},
  {"determinant(T[2,3,3]{0 1 2 1 0 3 4 -3 8 0 1 2 0 3 4 0 5 6})", "T[2]{-2 0}", "f16 f32 f64"},
  {"determinant(f32[0,0])", "f32[]{1}"},
  {"linear_attention(" TOKENS ", " HEADS ")", "f32[1,2,1]{3 16}"},
  {"linear_attention(f32[2,3,8], f32[2,3,4], f32[2,3,6], f32[2,2,2,3], f32[2,3,4], f32[2,3,1], q_num_heads=4, kv_num_heads=2, outputs=2)"},
  {"linear_attention(" TOKENS ", f32[1,1,1,1]{1}, f32[1,2,1]{0 -inf}, f32[1,2,1]{0.5 1}, " HEADS ")", "f32[1,2,1]{2 10}"},

  {"bit_cast(f32[3], to=i64)", .error = "cannot read the bits of f32 as i64"},
  {"columns_to_image(f32[1,2,3], [3], [2])", .error = "the image has 2 blocks"},
  {"determinant(f32[2,3])", .error = "does not hold square matrices"},
  {"linear_attention(" TOKENS ", q_num_heads=3, kv_num_heads=2)", .error = "3 heads of queries cannot share 2"},
  {"linear_attention(" TOKENS ", f32[1,1,2,1], " HEADS ")", .error = "is not shaped as f32[1,1,1,1]"},
};
// clang-format on

OP_FAMILY(rare, cases)
