// Seeded random tensors, and dropout. Saved graphs rely on a seed's numbers, so these must never change.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"scramble(u64[2]{0 1})", "u64[2]{16294208416658607535 7960286522194355700}"},
  {"random_uniform([2,3], i64[]{7})", "f32[2,3]{0.09035921 0.624992 0.9912788 0.838438 0.7000912 0.2486648}"},
  {"random_uniform([6], literal i32[1]{7}, to=bf16)", "bf16[6]{0.08984375 0.6210938 0.9882812 0.8359375 0.6992188 0.2460938}"},
  {"random_normal([3,1,2], i64[]{7})", "f32[3,1,2]{0.814313 -0.7160028 -0.05200574 0.1544515 -0.6634046 -1.173827}"},
  {"random_normal([5,0], i64[])", "f32[5,0]"},
  {"dropout(f32[2]{1 2}, literal f32[]{0}, literal bool[]{1})", "f32[2]{1 2}"},
  {"dropout(f32[2]{1 2}, literal f32[]{1}, literal bool[]{0}, u64[], obeys_mode=1)", "f32[2]{1 2}"},
  {"dropout(f32[2]{1 2}, literal f32[]{1}, literal bool[]{1}, u64[], obeys_mode=1)", "f32[2]{0 0}"},

  {"random_uniform([2], f32[])", .error = "the seed f32[] is not one integer"},
  {"random_uniform([2], i64[], to=i32)", .error = "is not a float type"},
  {"random_normal([-2], i64[])", .error = "the size at position 0 is negative"},
  {"dropout(f32[2], -, literal bool[]{1})", .error = "it is in training mode"},
};
// clang-format on

OP_FAMILY(random, cases)
