// Sequences and optionals. A sequence that is an output is the stack of its elements.
#include "tests/ops/cases.h"

#define RAGGED "sequence_construct(i32[1]{1}, i32[3]{2 3 4}, i32[2]{5 6})"

// clang-format off
static const op_case_t cases[] = {
  {"sequence_construct(f32[2]{1 2}, f32[2]{3 4})", "f32[2,2]{1 ..}"},
  {"sequence_length(" RAGGED ")", "i64[]{3}"},
  {"sequence_length(sequence_construct())", "i64[]{0}"},
  {"sequence_at(identity(" RAGGED "), [-2])", "i32[3]{2 3 4}"},
  {"sequence_at(f32[3,2]{1 ..}, [1])", "f32[2]{3 4}"},
  {"sequence_at(sequence_insert(sequence_insert(" RAGGED ", i32[1]{7}), i32[1]{8}), [3])", "i32[1]{7}"},
  {"sequence_insert(sequence_insert(sequence_construct(), i64[]{1}), i64[]{2})", "i64[2]{1 2}"},
  {"sequence_insert(sequence_insert(f32[2]{1 3}, f32[]{4}), f32[]{2}, [-2])", "f32[4]{1 ..}"},
  {"sequence_erase(sequence_erase(" RAGGED "), [0])", "i32[1,3]{2 3 4}"},
  {"split_to_sequence(f32[2,3]{1 ..}, axis=-1, keepdims=0)", "f32[3,2]{1 4 2 5 3 6}"},
  {"sequence_at(split_to_sequence(f32[5]{1 ..}, literal i64[]{2}), [2])", "f32[1]{5}"},
  {"sequence_at(split_to_sequence(f32[5]{1 ..}, [2,0,3]), [2])", "f32[3]{3 4 5}"},
  {"concat_from_sequence(sequence_insert(" RAGGED ", i32[1]{7}))", "i32[7]{1 ..}"},
  {"concat_from_sequence(f32[2,3]{1 ..}, axis=-1, new_axis=1)", "f32[3,2]{1 4 2 5 3 6}"},
  {"optional_has_element(f32[0])", "bool[]{1}"},
  {"optional_has_element(literal bool[0,0,0,0,0,0,0,0])", "bool[]{0}"},
  {"optional_get_element(f32[2]{1 2})", "f32[2]{1 2}"},
};
// clang-format on

OP_FAMILY(sequence, cases)
