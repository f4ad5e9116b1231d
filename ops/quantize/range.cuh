// The arithmetic of dynamic quantisation, which is in float32 on every device. This file is both C and CUDA C.
#pragma once

#include "runtime/ir/tensor/codes.cuh"

typedef struct weft_steps {
  float scale, zero;
} weft_steps_t;

// 255 steps over a range that includes 0.
WEFT_CODE_FUNCTION weft_steps_t weft_steps_over(float lowest, float highest) {
  weft_steps_t steps;
  steps.scale = lowest == highest ? 1 : (highest - lowest) / 255;
  steps.zero = rintf(fminf(fmaxf(-lowest / steps.scale, 0), 255));
  return steps;
}

// From 0 to 255. NaN gives 0.
WEFT_CODE_FUNCTION int weft_step_of(weft_steps_t steps, float x) {
  float step = rintf(x / steps.scale) + steps.zero;
  step = step > 0 ? step : 0;
  return (int)(step < 255 ? step : 255);
}
