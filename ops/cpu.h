// What plans for the CPU are made for.
#pragma once

#include "runtime/backend/target.h"

extern const weft_target_t weft_cpu_target;
