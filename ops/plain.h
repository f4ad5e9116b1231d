// What the reference plans for in a build with no CUDA back end.
#pragma once

#include "runtime/backend/target.h"

extern const weft_target_t weft_plain_target;
