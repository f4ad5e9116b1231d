// An optional is held as its element. This is the type of one that has none.
#pragma once

#include "runtime/ir/tensor/type.h"

#define WEFT_NO_ELEMENT ((weft_type_t){.dtype = WEFT_BOOL, .rank = WEFT_MAX_RANK})
