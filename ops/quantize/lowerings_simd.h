// What the quantised ops give to the CPU back end's table.
#pragma once

#include "ops/cpu.h"
#include "ops/quantize/quantize.h"

WEFT_DECLARE_LOWERING(weft_decode_by_runs);
WEFT_DECLARE_LOWERING(weft_encode_by_parts);
WEFT_DECLARE_LOWERING(weft_dynamic_quantize_by_parts);
