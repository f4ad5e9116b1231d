// The ops with a padded result and a count.
#include "tests/ops/cases.h"

#define BOXES "f32[1,4,4]{0 0 2 2  0 1 2 3  2 2 0 0.5  5 5 6 6}, f32[1,2,4]{0.9 0.8 0.7 0.1  0.2 0.3 0.4 0.5}"

// clang-format off
static const op_case_t cases[] = {
  {"true_positions(bool[2,3]{0 1 0 1 1 0}, outputs=2)", "i64[6]{1 3 4 0 2 5} i64[1]{3}"},
  {"true_positions(transpose(bool[2,2]{0 1 0 0}), outputs=2)", "i64[4]{2 0 1 3} i64[1]{1}"},
  {"true_positions(less(f32[3,700], f32[700]), outputs=2)", "i64[2100] i64[1]"},
  {"true_positions(expand(bool[5,1]{0 1 1 0 1}, [5,50]), outputs=2)", "i64[250] i64[1]{150}"},
  {"true_positions(expand(bool[2,1]{1 0}, [2,64]))", "i64[128]"},
  {"true_positions(bool[0,3], outputs=2)", "i64[0] i64[1]{0}"},
  {"non_zero(T[2,2]{0 3 1 0}, outputs=2)", "i64[2,4]{0 1 0 1  1 0 0 1} i64[1]{2}", "f32 i32"},
  {"non_zero(f32[3]{nan -0 0.25}, outputs=2)", "i64[1,3]{0 2 1} i64[1]{2}"},
  {"non_zero(f32[]{2}, outputs=2)", "i64[1,1]{0} i64[1]{1}"},
  {"masked_scatter(f32[2,2]{1 2 3 4}, bool[2]{0 1}, f32[3]{7 8 9})", "f32[2,2]{1 7 3 8}"},
  {"masked_scatter(f32[3]{1 2 3}, bool[3]{0 1 1}, f32[3]{7 8 9}, whole_source=1)", "f32[3]{1 8 9}"},
  {"masked_scatter(f32[2,2]{1 2 3 4}, bool[2]{0 1}, f32[2,2]{6 7 8 9}, whole_source=1)", "f32[2,2]{1 8 3 9}"},
  {"masked_scatter(i32[2]{1 2}, bool[2]{0 0}, i32[0])", "i32[2]{1 2}"},
  {"unique(f32[3]{2 1 2}, outputs=5)", "f32[3]{1 2 2} i64[3]{1 0 2} i64[3]{1 0 1} i64[3]{1 2 0} i64[1]{2}"},
  {"unique(i64[3]{2 1 2}, sorted=0, outputs=5)", "i64[3]{2 1 2} i64[3]{0 1 2} i64[3]{0 1 0} i64[3]{2 1 0} i64[1]{2}"},
  {"unique(i32[2,3]{1 1 0  5 4 9}, axis=1, outputs=5)", "i32[2,3]{0 1 1 9 4 5} i64[3]{2 1 0} i64[3]{2 1 0} i64[3]{1 1 1} i64[1]{3}"},
  {"unique(f32[0], outputs=5)", "f32[0] i64[0] i64[0] i64[0] i64[1]{0}"},
  {"non_max_suppression(" BOXES ", [2], f32[]{0.5}, outputs=2)",
   "i64[8,3]{0 0 0  0 0 1  0 1 3  0 1 2  0 0 2  0 0 3  0 1 1  0 1 0} i64[1]{4}"},
  {"non_max_suppression(" BOXES ", [9], f32[]{0.3}, f32[]{0.4}, outputs=2)",
   "i64[8,3]{0 0 0  0 1 3  0 0 1  0 0 2  0 0 3  0 1 2  0 1 1  0 1 0} i64[1]{2}"},
  {"non_max_suppression(f32[2,300,4], f32[2,2,300], [40], f32[]{0.25}, outputs=2)", "i64[1200,3] i64[1]"},
  {"suppress(f32[1,4,3]{0 0 5  0 0.5 5  2 2 6  2 2.5 6}, bool[1,3]{1 1 1}, f32[]{0.5}, i64[]{3})", "bool[1,3]{1 0 1}"},
  {"non_max_suppression(f32[1,0,4], f32[1,2,0], [3], outputs=2)", "i64[0,3] i64[1]{0}"},

  {"true_positions(f32[2])", .error = "not bool"},
  {"masked_scatter(f32[2], bool[1], f32[3], broadcasts=0)", .error = "is smaller than the data"},
  {"masked_scatter(f32[2], bool[3], f32[3])", .error = "does not broadcast"},
  {"non_max_suppression(f32[1,3,4], f32[1,1,2])", .error = "are not [batch, boxes, 4] and [batch, classes, boxes]"},
};
// clang-format on

OP_FAMILY(select, cases)
