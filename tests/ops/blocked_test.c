// Cases for the CPU back end alone: large enough to be cut into blocks, and ragged in every direction.
#include "tests/ops/batch.h"

#define SAME "pads=[1,1,1,1]"

// clang-format off
static const op_case_t products[] = {
  {"product(f32[1,803], weight f32[803,149], weight f32[149], activation=relu)"},
  {"product(f32[2,803], weight f32[803,70])"},
  {"product(f32[7,803], weight f32[803,149], weight f32[149], f32[7,149], activation=gelu)"},
  {"product(f32[205,790], transpose(weight f32[37,790]), -, f32[205,37], activation=relu, residual_last=1)"},
  {"product(f32[11,400], f32[400,300], f32[300], activation=silu, gated=1)"},
  {"product(f32[9,33], f32[33,1100], activation=sigmoid, self_gated=1, gated=1)"},
  {"product(f32[13,20], f32[20,45], -, f32[13,45], activation='mul tanh', low=0.5, self_gated=1, residual_last=1)"},
  {"product(transpose(f32[3,50,19], perm=[0,2,1]), f32[2,1,50,53])"},
  {"product(T[26,70], weight T[70,83], T[83], activation=clip, low=-1, high=2)", .types = "f16 bf16 f32"},
};

static const op_case_t convolutions[] = {
  {"conv(f32[1,16,9,11], weight f32[16,16,3,3], " SAME ")"},
  {"conv(f32[2,19,23,18], weight f32[85,19,3,3], weight f32[85], f32[2,85,23,18], activation=relu, " SAME ")"},
  {"conv(f32[3,40,9,7], f32[17,40,3,3], f32[17], f32[3,17,10,6], activation=silu, residual_last=1, pads=[0,1,3,0])"},
  {"conv(slice(f32[1,40,10,10], [3], [35], [1]), weight f32[24,32,3,3], activation=hard_swish)"},
  {"conv(f32[2,24,700], weight f32[20,24,5], weight f32[20], pads=[2,2])"},
  {"conv(f32[1,7,3,900], weight f32[9,7,1,4], strides=[1,2], pads=[1,3,1,0])"},
  {"conv(f32[1,3,37,41], weight f32[35,3,7,7], weight f32[35], strides=[2,2], pads=[3,3,3,3], activation=relu)"},
  {"conv(f32[2,50,13,9], weight f32[70,50,3,3], strides=[2,1], dilations=[1,2], pads=[2,2,1,0])"},
  {"conv(f32[2,420,11,11], weight f32[21,420,1,1], -, f32[2,21,11,11], activation=gelu)"},
  {"conv(f32[1,20,15,15], weight f32[40,20,1,1], strides=[2,2])"},
  {"conv(f32[2,24,14,9], weight f32[36,4,3,3], weight f32[36], group=6, " SAME ")"},
  {"conv(f32[1,5,6,7,8], weight f32[18,5,2,3,3], pads=[1,1,1,0,1,1])"},
  {"conv(f32[2,91,9,22], weight f32[91,1,3,3], weight f32[91], f32[2,91,9,22], group=91, activation=relu, " SAME ")"},
  {"conv(f32[1,70,17,31], weight f32[70,1,5,5], group=70, strides=[2,2], dilations=[1,2], pads=[2,5,2,5], activation=silu)"},
};

static const op_case_t others[] = {
  {"attention(f32[2,4,53,20], f32[2,2,77,20], f32[2,2,77,71], f32[2,1,1,77])"},
  {"attention(f32[1,3,99,16], f32[1,3,99,16], f32[1,3,99,16], causal=1)"},
  {"max_pool(f32[2,75,13,17], kernel_shape=[3,3], strides=[2,2], ceil_mode=1, " SAME ")"},
  {"max_pool_indices(f32[2,21,9,10], kernel_shape=[3,2], strides=[2,1], dilations=[1,2], " SAME ")"},
  {"average_pool(f32[1,75,12,16], kernel_shape=[3,3], strides=[2,2], ceil_mode=1, count_include_pad=1, " SAME ")"},
  {"softmax(f32[3,4500]<-30 30>)"},
  {"softmax(f32[3,45,7], axis=1)"},
  {"layer_norm(f32[5,4500]<99 101>, f32[4500], f32[4500])"},
  {"reduce_sum(f32[3,700,9], [1])"},
  {"reduce_max(f32[5,6,700], [0,2])"},
  {"reduce_mean(f32[40,600], [0])"},
  {"transpose(f32[3,70,45], perm=[0,2,1])"},
  {"transpose(T[50,37])", .types = "u8 f16 i64"},
  {"mul(add(transpose(f32[130,67]), f32[130]), f32[67,1])"},
  {"where(less(f32[9,700], f32[700]), cast(i64[9,1], to=f32), f32[1])"},
  {"gather(weight f32[50,37], i64[3,9]<-50 49>)"},
};
// clang-format on

#define BLOCKED(cases)                                                          \
  TEST(cpu_blocks, cases) {                                                     \
    batch_test_cpu(&(op_family_t){#cases, __FILE__, cases, WEFT_COUNT(cases)}); \
  }

BLOCKED(products)
BLOCKED(convolutions)
BLOCKED(others)
