// The reference back end, which is the oracle for the others.
#pragma once

#include "runtime/backend/backend.h"

extern const weft_backend_t weft_reference_backend;
