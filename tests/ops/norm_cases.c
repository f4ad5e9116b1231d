// The norms.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"layer_norm(f32[2,3]{1 2 6 0 0 3}, f32[3]{1 2 3}, f32[3]{0 1 0})",
   "f32[2,3]{-0.9258191 0.07418089 4.166186 -0.707105 -0.41421 4.24263}"},
  {"layer_norm(f32[2,3]{1 2 6 0 0 3}, axis=0)", "f32[2,3]{-0.4803839 0 1.921536 -0.9607678 -0.9607678 0.4803839}"},
  {"layer_norm(f32[2]{10000 10002}, epsilon=3.0)", "f32[2]{-0.5 0.5}"},
  {"layer_norm(f32[0,3])", "f32[0,3]"},
  {"layer_norm(T[5,77], weight T[77], weight T[77])", .types = FLOATS},
  {"layer_norm(transpose(f32[770,3,2]), -, f32[3,1])"},
  {"layer_norm(f32[2,3,5], f32[5], f32[3,1], axis=1)"},
  {"layer_norm(f16[1,4100], f32[4100])"},
  {"layer_norm(f32[1,16385])"},
  {"layer_norm(add(f16[3,130], f16[3,130]), f16[130], f16[130])"},
  {"rms_norm(f32[2,3]{1 2 6 0 0 3}, f32[3]{1 2 3})", "f32[2,3]{0.2705008 1.082003 4.869014 0 0 5.196144}"},
  {"rms_norm(f16[2]{1000 -1000})", "f16[2]{1 -1}"},
  {"norm(f16[2]{1 2}, -, -, f32[2]{0 3}, center=1, sum_to=f32, outputs=2)", "f16[2]{-1 1} f32[2]{1 5}"},
  {"norm(f32[3,2,200], bf16[200], -, f32[2,200], epsilon=0.1, to=bf16, outputs=2)", "bf16[3,2,200] f32[3,2,200]"},
  {"norm(f16[5,520], weight f32[520], weight f32[520], f16[5,520], center=1, outputs=2)"},
  {"norm(slice(f16[5,24], [4], [20], [1]), weight f16[16])"},
  {"norm(f32[2,2]{1 2 3 4}, -, -, f32[2]{0 3}, f32[2]{1 0}, center=1, split=1, outputs=2)", "f32[2]{-1 1} f32[2]{5 9}"},
  {"norm(f32[4,1,3,132], weight f32[132], -, f16[1,3,132], weight f16[132], split=1, to=f16)", "f16[1,3,132]"},
  {"batch_norm(T[1,2,2]{1 ..}, T[2]{2 3}, T[2]{1 0}, T[2]{1 2}, T[2]{3 8}, epsilon=1.0)", "T[1,2,2]{1 2 1 2}", "f32"},
  {"batch_norm(f16[2,3,4,5], weight f32[3], weight f32[3], weight f32[3], weight f32[3]<0.5 2>)"},
  {"layer_norm(f32[20000]{10000 10002 *}, epsilon=3.0)", "f32[20000]{-0.5 0.5 *}"},
  {"layer_norm(f32[2,16388]<9 11>, weight f32[16388], f32[2,1])"},
  {"layer_norm(add(f16[2,16392], f16[2,16392]), f16[16392], f16[16392])"},
  {"rms_norm(T[16392], T[16392])", .types = "bf16 f64"},
  {"norm(f32[4,12,4096], f32[4096], -, f16[12,4096], f32[4096], center=1, split=1, outputs=2)"},
  {"norm(f32[2,2]{0 0 2 2}, f32[2,1]{1 3}, center=1, planes=1)", "f32[2,2]{-1 -1 3 3}"},
  {"slice(norm(f32[2,3,5], center=1, planes=1), [1], [2], [1])"},
  {"group_norm(T[1,6,54,52], weight T[6], weight T[6], num_groups=2)", .types = "f16 f32"},
  {"group_norm(transpose(f32[2,37,37,12], perm=[0,3,1,2]), f32[12], f32[2], num_groups=2)"},
  {"instance_norm(transpose(f32[1,8198,3], perm=[0,2,1]), f32[3], f32[3])"},

  {"layer_norm(f32[2,3], f32[2])", .error = "f32[2] does not broadcast to f32[2,3]"},
  {"norm(f32[9,2], split=1)", .error = "f32[9,2] is not 2 to 8 partial sums"},
  {"norm(f32[2], -, -, -, f32[2])", .error = "only partial sums take a shift"},
  {"norm(f32[2], planes=1)", .error = "f32[2] holds no planes"},
  {"rms_norm(i32[3])", .error = "needs a float type, not i32[3]"},
  {"batch_norm(f32[1,2], f32[2], f32[3], f32[2], f32[2])", .error = "f32[3] is not one value for each channel"},
};
// clang-format on

OP_FAMILY(norm, cases)
