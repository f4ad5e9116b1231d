// Softmax and its logarithm.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"softmax(f32[2,3]{1 2 3 1001 1002 1003})", "f32[2,3]{0.09003057 0.2447285 0.665241 *}"},
  {"softmax(f32[2,2]{1 ..}, axis=0)", "f32[2,2]{0.1192029 0.1192029 0.8807971 0.8807971}"},
  {"softmax(f32[2,2]{1 ..}, axis=0, flatten=1)", "f32[2,2]{0.0320586 0.08714432 0.2368828 0.6439143}"},
  {"softmax(T[1,3,2]{-inf -inf -inf -inf 0 -inf}, axis=1)", "T[1,3,2]{0 nan 0 nan 1 nan}", "f32 f16 bf16"},
  {"softmax(concat(f32[2,70]{-inf *}, f32[2,1]{-inf 3}, axis=1))"},
  {"softmax(f32[2,3]{0 -inf 0 -inf -inf -inf})", "f32[2,3]{0.5 0 0.5 nan nan nan}"},
  {"softmax(f32[2,1])", "f32[2,1]{1 1}"},
  {"softmax(f32[0,3])", "f32[0,3]"},
  {"softmax(T[5,37]<-4 4>)", .types = FLOATS},
  {"softmax(f16[1,3]{0 0 0}, to=f32)", "f32[1,3]{0.3333333 *}"},
  {"softmax(T[2,601]<-4 4>)", .types = "f16 f32"},
  {"softmax(transpose(f32[3,35,2]), axis=1)"},
  {"softmax(slice(f16[4,5], [1], [4]))"},
  {"softmax(T[2,16392]<-9 9>)", .types = "f16 f32 f64"},
  {"softmax(f32[1,9001]<-90 90>)"},
  {"softmax(slice(f32[2,1028], [1], [1025], [1]))"},
  {"softmax(f32[2,300,37], axis=1)"},
  {"softmax(transpose(f32[100,90]), axis=0, flatten=1)"},
  {"softmax(f32[4096,12])"},
  {"softmax(concat(f32[9000]{-inf *}, f32[8000]<-200 -199>, axis=0))"},
  {"softmax(concat(f32[2,9000]{-inf *}, f32[2,1]{nan inf}, axis=1))", "f32[2,9001]{nan *}"},
  {"softmax(f32[9001]{-inf *})", "f32[9001]{nan *}"},
  {"log_softmax(T[3,77]<-4 4>)", .types = FLOATS},
  {"log_softmax(f16[1,2]{3 3}, to=f32)", "f32[1,2]{-0.6931472 *}"},
  {"log_softmax(f32[2,16388]<900 999>)"},
  {"log_softmax(f32[2,3]{0 -inf 0 -inf -inf -inf})", "f32[2,3]{-0.6931472 -inf -0.6931472 nan nan nan}"},

  {"softmax(i32[3])", .error = "needs a float type, not i32[3]"},
  {"softmax(f32[3], axis=1)", .error = "axis 1"},
};
// clang-format on

OP_FAMILY(softmax, cases)
