// What the quantised ops give to the CUDA back end's table.
#pragma once

#include "ops/quantize/quantize.h"

extern const weft_lowering_t weft_decode_generated, weft_encode_generated, weft_dynamic_quantize_generated;
