// Choices about a whole plan that only timing it can settle. An engine on a GPU tries them and keeps the fastest.
#pragma once

#include <stdbool.h>

// Each member is a switch, and all of them off is the plan that estimates alone give. Tuning results name a switch by
// its position, so a new one goes last.
typedef struct weft_plan_variant {
  bool is_serial;    // One lane, whatever more are predicted to save.
  bool splits_sums;  // A norm adds the partial sums of a deep product.
} weft_plan_variant_t;
