// Fourier transforms. tests/models/test_rare_operators.py holds long ones to NumPy's.
#include "tests/ops/cases.h"

// clang-format off
static const op_case_t cases[] = {
  {"dft(T[1,4,1]{1 2 3 4})", "T[1,4,2]{10 0 -2 2 -2 0 -2 -2}", "f16 f32 f64"},
  {"dft(f32[4,2]{10 0 -2 2 -2 0 -2 -2}, inverse=1)", "f32[4,2]{1 0 2 0 3 0 4 0}"},
  {"dft(f32[3,1]{1 2 3}, [4], onesided=1)", "f32[3,2]{6 0 -2 -2 2 0}"},
  {"dft(f32[3,2]{10 0 -2 2 -2 0}, inverse=1, onesided=1)", "f32[4,1]{1 2 3 4}"},
  {"dft(f32[3,2,1]{1 2 3 4 5 6}, [2], [0])", "f32[2,2,2]{4 0 6 0 -2 0 -2 0}"},
  {"dft(f32[0,4,2])", "f32[0,4,2]"},
  {"stft(f32[1,7,1]{1 ..}, [2], f32[4]{1 1 1 0})", "f32[1,2,3,2]{6 0 -2 -2 2 0 12 0 -2 -4 4 0}"},
  {"stft(f32[1,3]{1 2 4}, [1], -, [2], onesided=0)", "f32[1,2,2,2]{3 0 -1 0 6 0 -2 0}"},

  {"dft(f32[4,3])", .error = "is not a signal with a last axis of 1"},
  {"dft(f32[4,2], onesided=1)", .error = "needs real numbers"},
  {"dft(f32[4,2], [0])", .error = "the length 0 is not from 1"},
  {"dft(f32[4,2], -, [-1])", .error = "the last axis holds the parts"},
  {"stft(f32[1,3,1], [1], f32[4])", .error = "is shorter than a frame of 4"},
  {"stft(f32[1,8,1], [0], f32[4])", .error = "the step 0 is not positive"},
  {"stft(f32[1,8,1], [1], f32[4], [5])", .error = "is not as long as a frame of 5"},
};
// clang-format on

OP_FAMILY(signal, cases)
