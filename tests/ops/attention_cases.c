// Attention, fused on 16-bit types and for one query in float32, and decomposed otherwise.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"attention(f32[1,1,2,2]{1 0 0 2}, f32[1,1,3,2]{1 0 0 1 1 1}, f32[1,1,3,2]{1 ..})",
   "f32[1,1,2,2]{3 4 3.67485 4.67485}"},
  {"attention(f32[1,1,2,2]{1 0 0 2}, f32[1,1,3,2]{1 0 0 1 1 1}, f32[1,1,3,2]{1 ..}, f32[3]{0 -inf 1}, scale=0.5)",
   "f32[1,1,2,2]{3.924234 4.924234 4.523188 5.523188}"},
  {"attention(T[2,3,5,16], T[2,3,37,16], T[2,3,37,16])", "T[2,3,5,16]", "f16 bf16 f32"},
  {"attention(f16[1,1,1,16], f16[1,1,9,16], f16[1,1,9,72], scale=2.0)", "f16[1,1,1,72]"},
  {"attention(f16[1,2,3,16], f16[1,2,1,16], f16[1,2,1,16])"},
  {"attention(f16[1,1,2,16], f16[1,1,520,16], f16[1,1,520,16])"},
  {"attention(f16[1,2,3,5], f16[1,2,4,5], f16[1,2,4,5])"},
  {"attention(f16[1,2,0,16], f16[1,2,4,16], f16[1,2,4,16])", "f16[1,2,0,16]"},
  {"attention(f16[1,1,2,16], f16[1,1,0,16], f16[1,1,0,16])", "f16[1,1,2,16]{0 *}"},

  // Heads as a projection leaves them, keys that lie transposed, and keys that the heads share.
  {"transpose(attention(transpose(f16[2,5,3,16], perm=[0,2,1,3]), transpose(f16[2,3,16,7], perm=[0,1,3,2]),"
   "slice(f16[2,3,7,48], [16], [32], [3])), perm=[0,2,1,3])", "f16[2,5,3,16]"},
  {"attention(f16[2,3,5,16], expand(f16[2,1,7,16], [2,3,7,16]), slice(f16[2,3,7,20], [4], [20], [3]))"},

  // Masks: of padding, finite, causal, full, and one that does not span the keys.
  {"attention(T[2,3,5,16], T[2,3,4,16], T[2,3,4,16], T[2,1,1,4]{0 0 0 -inf 0 0 -inf -inf})", .types = "f16 bf16 f32"},
  {"attention(f16[2,1,3,16], f16[2,1,40,16], f16[2,1,40,16], f16[2,1,1,40]{0 0 -65504 *})"},
  {"attention(f16[1,2,3,16], f16[1,2,3,16], f16[1,2,3,16], f16[3,3]{0 -inf -inf 0 0 -inf 0 0 0})"},
  {"attention(f16[2,3,5,16], f16[2,3,70,16], f16[2,3,70,16], f16[2,3,5,70]<-4 4>)"},
  {"attention(f16[2,3,5,16], f16[2,3,7,16], f16[2,3,7,16], f16[5,1])"},
  {"attention(f16[1,1,2,16], f16[1,1,34,16], f16[1,1,34,16], concat(f16[33]{-inf *}, f16[1]{0}))"},

  // The first query sees no key.
  {"attention(T[1,1,2,8], T[1,1,2,8], T[1,1,2,8]{3 *}, T[2,2]{-inf -inf 0 -inf})",
   "T[1,1,2,8]{nan nan nan nan nan nan nan nan 3 3 3 3 3 3 3 3}", "f16 f32"},
  {"attention(T[1,1,2,8], T[1,1,2,8], T[1,1,2,8]{3 *}, T[2,2]{-inf -inf 0 -inf}, guard=1)",
   "T[1,1,2,8]{0 0 0 0 0 0 0 0 3 3 3 3 3 3 3 3}", "f16 f32"},
  {"attention(bf16[2,3,5,16], bf16[2,3,2,16], bf16[2,3,2,40], bf16[2,1,1,2]{0 1 -inf -inf}, guard=1)"},

  {"attention(T[2,1,1,8], T[2,1,2,8], T[2,1,2,8]{3 *}, T[2,1,1,2]{-inf -inf 0 -inf}, guard=1)",
   "T[2,1,1,8]{0 0 0 0 0 0 0 0 3 3 3 3 3 3 3 3}", "f32"},
  {"attention(f16[1,1,2,8], f16[1,1,2,8], f16[1,1,2,8]{3 *}, f16[2]{-inf 0}, causal=1, guard=1)",
   "f16[1,1,2,8]{0 0 0 0 0 0 0 0 3 3 3 3 3 3 3 3}"},

  // A row that is lowered by a finite amount throughout still sees its keys.
  {"attention(bf16[1,1,1,16]{0 *}, bf16[1,1,2,16], bf16[1,1,2,8]{3 *}, bf16[2]{-3e38 *}, guard=1)", "bf16[1,1,1,8]{3 *}"},
  {"attention(bf16[2,2,3,16], bf16[2,2,4,16], bf16[2,2,4,16], bf16[2,1,1,4]{-3.38e38 -3.38e38 0 0 0 0 -inf -3.38e38})"},

  // Causal, over ragged tiles and several blocks, and with more keys or more queries.
  {"attention(f32[1,1,3,1]{0 *}, f32[1,1,3,1], f32[1,1,3,1]{1 3 8}, causal=1)", "f32[1,1,3,1]{1 2 4}"},
  {"attention(f16[1,1,131,16], f16[1,1,131,16], f16[1,1,131,16], causal=1, scale=2.0)"},
  {"attention(bf16[2,1,17,16], bf16[2,1,35,16], bf16[2,1,35,16], bf16[2,1,1,35], causal=1)"},
  {"attention(f16[1,1,19,16], f16[1,1,5,16], f16[1,1,5,16], causal=1)"},

  // Grouped heads, and wide ones.
  {"attention(f32[1,4,1,1], f32[1,2,1,1], f32[1,2,1,1]{1 2})", "f32[1,4,1,1]{1 1 2 2}"},
  {"attention(T[2,4,3,16], T[2,2,18,16], T[2,2,18,16], T[4,1,18])", "T[2,4,3,16]", "f16 f32"},
  {"attention(f16[1,4,1,16], f16[1,2,9,16], f16[1,2,9,16], causal=1)"},
  {"attention(f16[1,1,17,136], f16[1,1,20,136], f16[1,1,20,256])"},

  // One query against a cache.
  {"attention(T[1,2,1,16], T[1,1,1030,16], T[1,1,1030,16], T[1030]<-4 4>)", .types = "f16 f32"},
  {"attention(f32[1,1,1,136], f32[1,1,70,136], f32[1,1,70,24])"},

  // Keys divided between blocks: grouped heads over one tile and two, wide values, the most parts; and a causal group.
  {"attention(bf16[2,6,2,16], bf16[2,2,300,16], bf16[2,2,300,72], bf16[2,6,2,300]<-4 4>)"},
  {"attention(f16[1,7,3,16], f16[1,1,270,16], f16[1,1,270,16], f16[3,270]<-4 4>, scale=2.0)"},
  {"attention(f32[2,2,1,136], f32[2,1,200,136], f32[2,1,200,40], f32[2,1,1,200]<-4 4>)"},
  {"attention(f16[1,1,1,16], f16[1,1,8190,16], f16[1,1,8190,8], scale=4.0)"},
  {"attention(f16[1,3,7,16], f16[1,1,40,16], f16[1,1,40,16], causal=1)"},

  // Whole parts are empty or masked, or all are masked, or all are lowered by a finite amount.
  {"attention(T[1,2,1,136], T[1,1,1100,136], T[1,1,1100,128], causal=1)", .types = "f16 f32"},
  {"attention(T[1,1,1,136], T[1,1,400,136], T[1,1,400,8], concat(T[397]{-inf *}, T[3]))", .types = "f16 f32"},
  {"attention(T[1,2,1,136], T[1,1,300,136], T[1,1,300,8]{3 *}, T[2,1,1]{-inf 0})",
   "T[1,2,1,8]{nan nan nan nan nan nan nan nan 3 3 3 3 3 3 3 3}", "f16 f32"},
  {"attention(T[1,2,1,136], T[1,1,300,136], T[1,1,300,8]{3 *}, T[2,1,1]{-inf 0}, guard=1)",
   "T[1,2,1,8]{0 0 0 0 0 0 0 0 3 3 3 3 3 3 3 3}", "f16 f32"},
  {"attention(bf16[1,1,1,16]{0 *}, bf16[1,1,300,16], bf16[1,1,300,8], bf16[1]{-3e38}, guard=1)"},

  // Decomposed, scores exceed fp16, and neither they nor a finite mask turn infinite.
  {"attention(f16[1,1,2,2]{300 300 -300 -300}, f16[1,1,2,2]{300 300 300 299}, f16[1,1,2,1]{1 2}, f16[2]{-65504 *})",
   "f16[1,1,2,1]{1 2}"},
  {"attention(T[1,1,2,3], T[1,1,2,3], T[1,1,2,1]{3 *}, T[2,2]{-inf -inf 0 -inf})", "T[1,1,2,1]{nan 3}", "f16 bf16"},
  {"attention(f16[1,1,2,3], f16[1,1,2,3], f16[1,1,2,1]{3 *}, f16[2]{-inf 0}, causal=1, guard=1)", "f16[1,1,2,1]{0 3}"},
  {"attention(T[2,4,19,20], T[2,2,33,20], T[2,2,33,20], T[2,1,1,33]<-4 4>)", .types = "f16 bf16"},

  // Ends: for all, for each sequence and for each query; beyond the keys and before them; with the keys in parts.
  {"attention(T[1,1,2,8]{0 *}, T[1,1,3,8], T[1,1,3,8]{1 1 1 1 1 1 1 1 3 3 3 3 3 3 3 3 9 9 9 9 9 9 9 9}, T[1]{0}, i32[2,1]{2 1})",
   "T[1,1,2,8]{2 2 2 2 2 2 2 2 1 1 1 1 1 1 1 1}", "f16 f32"},
  {"attention(T[3,4,1,64], T[3,2,70,64], T[3,2,70,72], T[70], i32[3,1,1,1]{33 99 -1}, guard=1)", .types = "f16 f32"},
  {"attention(T[2,4,37,16], T[2,2,70,16], T[2,2,70,16], T[70], i32[2,1,37,1]<1 60>)", .types = "f16 f32"},
  {"attention(T[1,2,19,16], T[1,2,40,16], T[1,2,40,16], T[40], i32[1]{7}, causal=1)", .types = "f16 f32"},
  {"attention(T[1,2,1,136], T[1,1,1100,136], T[1,1,1100,128], T[1]{0}, i32[1]{301})", .types = "f16 f32"},
  {"attention(f32[1,1,2,4], f32[1,1,3,4], f32[1,1,3,4], f32[3], i32[3])", .error = "the ends are i32[3], not i32[B,1,S,1]"},

  {"attention(f32[1,3,2,4], f32[1,2,3,4], f32[1,2,3,4])", .error = "needs query[B,G*H,S,D], key[B,H,T,D]"},
  {"attention(f32[1,1,2,4], f32[1,1,3,5], f32[1,1,3,4])", .error = "needs query[B,G*H,S,D], key[B,H,T,D]"},
  {"attention(f32[1,1,2,4], f32[1,1,3,4], f32[1,1,3,4], f32[2])",
   .error = "the mask f32[2] does not broadcast to the scores f32[1,1,2,3]"},
};
// clang-format on

OP_FAMILY(attention, cases)
