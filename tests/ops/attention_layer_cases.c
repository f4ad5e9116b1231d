// The layers around attention. With queries of zeros, each row is the mean of the values that it sees.
#include "tests/ops/cases.h"

#define MEANS(rest) "multi_head_attention(f32[1,3,1]{0 *}, f32[1,3,1], f32[1,3,1]{2 4 9}, " rest ", q_num_heads=1)"
#define PACKED(rest) "packed_attention(f32[1,3,3]{0 1 2 0 1 4 0 1 9}, " rest ", num_heads=1)"

// clang-format off
static const op_case_t cases[] = {
  {MEANS("is_causal=1"), "f32[1,3,1]{2 3 5}"},
  {MEANS("bool[3,3]{1 0 1 0 0 0 0 1 1}"), "f32[1,3,1]{5.5 0 6.5}"},
  {MEANS("bool[3]{0 1 1}, is_causal=1"), "f32[1,3,1]{0 4 6.5}"},
  {MEANS("f32[2]{0 0}, pad_mask=1"), "f32[1,3,1]{3 *}"},
  {MEANS("-, -, -, i64[1]{2}"), "f32[1,3,1]{3 *}"},
  {MEANS("-, -, -, i64[1]{2}, is_causal=1"), "f32[1,3,1]{0 2 3}"},
  {MEANS("-, f32[1,1,1,1]{1}, f32[1,1,1,1]{6}, is_causal=1, outputs=3"),
   "f32[1,3,1]{4 4 5.25} f32[1,1,4,1] f32[1,1,4,1]{6 2 4 9}"},
  {MEANS("-, f32[1,1,0,1], f32[1,1,0,1], is_causal=1"), "f32[1,3,1]{2 3 5}"},
  {"multi_head_attention(f32[1,1,4], f32[1,1,2], f32[1,1,2]{1 2}, q_num_heads=4, kv_num_heads=2)", "f32[1,1,4]{1 1 2 2}"},
  {"multi_head_attention(f32[1,1,1,1]{1}, f32[1,1,2,1]{0 100}, f32[1,1,2,1]{0 1}, softcap=2.0, qk_matmul_output_mode=1, outputs=4)",
   "f32[1,1,1,1]{0.880797} f32[1,1,2,1] f32[1,1,2,1] f32[1,1,1,2]{0 2}"},
  {"multi_head_attention(T[2,5,64], T[2,7,32], T[2,7,48], bool[2,1,1,7], q_num_heads=4, kv_num_heads=2, is_causal=1)",
   "T[2,5,96]", FLOATS},
  {"multi_head_attention(f32[0,5,8], f32[0,5,8], f32[0,5,8], q_num_heads=2, is_causal=1)", "f32[0,5,8]"},
  {"multi_head_attention(f32[1,2,8], f32[1,2,8], f32[1,2,8], q_num_heads=3)", .error = "does not divide into 3 heads"},
  {"multi_head_attention(f32[1,3,2,4], f32[1,2,2,4], f32[1,2,2,4])", .error = "needs query[B,G*H,S,D]"},
  {MEANS("f32[2]"), .error = "the mask f32[2] does not broadcast"},
  {MEANS("-, f32[1,1,1,1]"), .error = "both past keys and past values"},
  {MEANS("-, f32[1,1,1,1], f32[1,1,2,1]"), .error = "the past f32[1,1,2,1] does not go before"},
  {MEANS("qk_matmul_output_mode=4"), .error = "must be 0, 1, 2 or 3"},

  {PACKED("i32[1]{2}"), "f32[1,3,1]{3 *}"},
  {PACKED("i32[2]{3 1}"), "f32[1,3,1]{6.5 *}"},
  {PACKED("i32[1,3]{1 0 1}, unidirectional=1"), "f32[1,3,1]{2 2 5.5}"},
  {PACKED("i32[1,1,4,4]{1 0 0 0 0 1 0 0 1 1 0 0 1 1 1 1}"), "f32[1,3,1]{2 4 3}"},
  {PACKED("-, f32[2,1,1,1,1]{7 6}, unidirectional=1, outputs=2"), "f32[1,3,1]{4 4 5.25} f32[2,1,1,4,1]{7 1 1 1 6 2 4 9}"},
  {"packed_attention(T[2,5,80], i32[2]{5 3}, -, T[1,2,5,5], num_heads=2, qkv_hidden_sizes=[32,32,16])", "T[2,5,16]", "f16 f32"},
  {PACKED("i32[4]"), .error = "is not a mask for 1 sequences of 3 keys"},
  {PACKED("qkv_hidden_sizes=[1,1,2]"), .error = "does not divide into queries, keys and values"},

  {"rotary_embedding(T[1,1,1,4]{1 ..}, T[1,1,2]{0 1}, T[1,1,2]{1 0})", "T[1,1,1,4]{-3 2 1 4}", FLOATS},
  {"rotary_embedding(f32[1,1,1,4]{1 ..}, f32[1,1,2]{0 1}, f32[1,1,2]{1 0}, interleaved=1)", "f32[1,1,1,4]{-2 1 3 4}"},
  {"rotary_embedding(f32[1,2,3]{1 ..}, f32[2,1]{1 0}, f32[2,1]{0 1}, i64[1,2]{1 0}, num_heads=1, rotary_embedding_dim=2)",
   "f32[1,2,3]{-2 1 3 4 5 6}"},
  {"rotary_embedding(f16[2,5,24], f16[9,4], f16[9,4], i64[2,5]<0 8>, num_heads=3)", "f16[2,5,24]"},
  {"rotary_embedding(f32[1,2,2]{1 ..}, f32[3,1]{9 1 0}, f32[3,1]{9 0 1}, i64[1]{1})", "f32[1,2,2]{1 2 -4 3}"},

  // The query, key and value of each head lie side by side. With keys of zero, each query takes the mean of the values.
  {"padded_attention(f32[1,2,2,3,1]{5 0 1 6 0 10 7 0 3 8 0 30}, num_heads=2)", "f32[1,2,2]{2 20 2 20}"},
  {"padded_attention(f32[1,1,2]{5 6}, f32[1,2,2,2,1]{0 1 0 10 0 3 0 30}, num_heads=2)", "f32[1,1,2]{2 20}"},
  {"padded_attention(f32[1,2,4], num_heads=2)", .error = "with no key, input 0 must be [B,S,H,3,D]"},
  {"padded_attention(f32[1,2,4], f32[1,3,4], f32[1,3,4], num_heads=2, unidirectional=1)", .error = "more new keys than queries"},
  // Two query heads share the values, and the first token sees only its own.
  {"group_query_attention(f32[1,2,2]{5 ..}, f32[1,2,1]{0 0}, f32[1,2,1]{2 4}, -, -, literal i32[1]{1}, [2], num_heads=2, kv_num_heads=1)",
   "f32[1,2,2]{2 2 3 3}"},
  {"rotary_embedding(f32[1,1,1,3], f32[1,1,1], f32[1,1,1])", .error = "cannot turn 3 elements"},
  {"rotary_embedding(f32[1,1,1,4], f32[1,1,4], f32[1,1,4])", .error = "does not have an angle for each token"},
};
// clang-format on

OP_FAMILY(attention_layers, cases)
