// The one rule for data of another element type: it is converted if every value survives, up to a float's rounding.
#pragma once

#include "common/console.h"

// `to` has as many elements. Fails with the first value that would be lost. `subject` says what the data is.
bool convert_elements(const char *subject, const weft_tensor_t *from, const weft_tensor_t *to);
