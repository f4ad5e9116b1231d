// Where an extreme lies. Small integers tie often, within a thread's share and between blocks.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"arg_max(T[2,3]{1 5 5 7 2 0}, axis=1)", "i64[2,1]{1 0}", "f16 u8"},
  {"arg_max(f32[2,3]{1 5 5 -inf -inf -inf}, axis=-1, keepdims=0, select_last_index=1)", "i64[2]{2 2}"},
  {"arg_max(f32[4]{inf nan 1 nan})", "i64[1]{1}"},
  {"arg_min(f32[3,2]{4 1 3 nan 3 0}, keepdims=0)", "i64[2]{1 1}"},
  {"arg_min(f32[2,3]{0 -0 1 nan -inf nan}, axis=1, select_last_index=1)", "i64[2,1]{1 2}"},
  {"arg_max(f32[2,2]{-0 0 -inf -inf}, axis=1)", "i64[2,1]{0 0}"},
  {"arg_max(u64[2]{1 9223372036854775807})", "i64[1]{1}"},
  {"arg_min(i8[3]{127 127 127})", "i64[1]{0}"},
  {"arg_max(bool[3]{0 1 1})", "i64[1]{1}"},
  {"arg_max(f32[2,1], axis=1)", "i64[2,1]{0 0}"},
  {"arg_max(f32[0,2], axis=1)", "i64[0,1]"},
  {"arg_max(f32[16388]{0 ..})", "i64[1]{16387}"},
  {"arg_max(f32[16388]{1 2 nan *})", "i64[1]{2}"},
  {"arg_min(f32[16388]{1 2 nan *}, select_last_index=1)", "i64[1]{16385}"},
  {"arg_max(T[2,16392], axis=1)", .types = "f16 f64 i32"},
  {"arg_min(cast(i32[3,9001], to=f32), axis=1, select_last_index=1)"},
  {"arg_max(cast(i32[2,300,37], to=f32), axis=1, select_last_index=1)"},
  {"arg_min(cast(i32[2000,132], to=f32))"},

  {"arg_max(f32[0,2])", .error = "axis 0 of f32[0,2] is empty"},
};
// clang-format on

OP_FAMILY(extreme, cases)
