// Recurrent layers. tests/runtime/formats/onnx/test_recurrent.py compares them with ONNX Runtime.
#include "tests/ops/cases.h"

#define SMALL "<-0.2 0.2>"

// clang-format off
static const op_case_t cases[] = {
  {"rnn(T[3,1,1]{1 2 3}, T[1,1,1]{2}, T[1,1,1]{3}, T[1,2]{1 -2}, activations=Relu, outputs=2)",
   "T[3,1,1,1]{1 6 23} T[1,1,1]{23}", "f16 f32 f64"},
  {"rnn(f32[3,2,1]{1 1 2 2 3 3}, f32[2,1,1]{1 1}, f32[2,1,1]{1 1}, -, i32[2]{2 0}, f32[2,2,1]{10 20 30 40}, "
   "direction=bidirectional, activations='Affine Affine', outputs=2)",
   "f32[3,2,2,1]{11 0 33 0 13 0 32 0 0 0 0 0} f32[2,2,1]{13 0 33 0}"},
  {"rnn(f32[1,3,1]{1 2 9}, f32[1,1,1]{1}, f32[1,1,1]{-1}, layout=1, direction=reverse, clip=4.0, activations=affine)",
   "f32[1,3,1,1]{3 -2 4}"},
  {"gru(f32[1,1,1]{1}, f32[1,3,1]{0.25 0.5 2}, f32[1,3,1]{0 0 3}, f32[1,6]{0 0 0 0 0 8}, -, f32[1,1,1]{4}, "
   "activations='Relu Relu')", "f32[1,1,1,1]{13}"},
  {"gru(f32[1,1,1]{1}, f32[1,3,1]{0.25 0.5 2}, f32[1,3,1]{0 0 3}, f32[1,6]{0 0 0 0 0 8}, -, f32[1,1,1]{4}, "
   "activations='Relu Relu', linear_before_reset=1)", "f32[1,1,1,1]{10}"},
  {"lstm(f32[1,1,1]{1}, f32[1,4,1]{1 2 3 4}, f32[1,4,1]{0 0 0 1}, -, -, f32[1,1,1]{1}, f32[1,1,1]{2}, f32[1,3]{1 1 2}, "
   "activations='Relu Relu Relu', outputs=3)", "f32[1,1,1,1]{899} f32[1,1,1]{899} f32[1,1,1]{29}"},
  {"lstm(f32[4,7,5], weight f32[2,280,5], weight f32[2,280,70]" SMALL ", weight f32[2,560], i32[7]<0 4>, f32[2,7,70], "
   "f32[2,7,70], weight f32[2,210], direction=bidirectional, outputs=3)"},
  {"lstm(f32[2,3,4], f32[1,64,4], f32[1,64,16], layout=1, input_forget=1, clip=0.5, "
   "activations='HardSigmoid Elu Softsign', outputs=3)"},
  {"gru(f32[3,37,2], weight f32[1,57,2], weight f32[1,57,19]" SMALL ", weight f32[1,114], i64[37]<1 3>, "
   "direction=reverse, outputs=2)"},
  {"gru(f32[3,5,2], f32[2,99,2], f32[2,99,33]" SMALL ", f32[2,198], direction=bidirectional, linear_before_reset=1, "
   "activations='Sigmoid Softplus Sigmoid LeakyRelu', outputs=2)"},
  {"lstm(f32[1,1,1]{1}, weight u8[1,4,1]{5 7 9 11}, weight u8[1,4,1]{200 200 200 204}, -, -, f32[1,1,1]{1}, -, -, "
   "f32[1]{0.5}, u8[1]{3}, f32[1]{0.25}, u8[1]{200}, activations='Relu Relu Relu')", "f32[1,1,1,1]{10}"},
  {"lstm(f32[3,5,4], weight i8[2,76,4], weight i8[2,76,19], weight f32[2,152], -, f32[2,5,19], -, -, "
   "weight f32[2,76]<0.01 0.1>, literal i8[2,76], weight f32[2,76]<0.01 0.05>, literal i8[2], direction=bidirectional)"},
  {"rnn(f32[0,2,3], f32[1,4,3], f32[1,4,4], outputs=2)", "f32[0,1,2,4] f32[1,2,4]{0 *}"},
  {"rnn(f32[2,0,3], f32[1,4,3], f32[1,4,4], outputs=2)", "f32[2,1,0,4] f32[1,0,4]"},

  {"lstm(f32[2,1,3], f32[1,8,3], f32[1,6,2])", .error = "needs f32[1,8,2] as its recurrent weights, not f32[1,6,2]"},
  {"gru(f32[2,1,3], f32[1,6,3], f32[1,6,2], -, -, f32[1,2,2])", .error = "needs f32[1,1,2] as its hidden state"},
  {"lstm(f32[2,1,3], i8[1,8,3], i8[1,8,2], -, -, -, -, -, f32[1], i8[1])", .error = "need scales, zero points"},
  {"rnn(f32[2,3], f32[1,2,3], f32[1,2,2])", .error = "each need 3 axes"},
  {"rnn(f32[2,1,3], f32[1,2,3], f32[1,2,2], hidden_size=3)", .error = "do not have hidden_size units"},
  {"rnn(f32[2,1,3], f32[1,2,3], f32[1,2,2], activations=Swish)", .error = "there is no activation \"Swish\""},
  {"gru(f32[2,1,3], f32[1,6,3], f32[1,6,2], activations=Tanh)", .error = "needs 2 activations for each direction"},
  {"rnn(f32[2,1,3], f32[1,2,3], f32[1,2,2], direction=up)", .error = "there is no direction \"up\""},
};
// clang-format on

OP_FAMILY(recurrent, cases)
