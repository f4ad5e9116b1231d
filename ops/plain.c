// Each op runs by its reference, which takes any layout unless it hands memory to the application.
#include "ops/plain.h"

#include "ops/integer/integer.h"
#include "runtime/ir/build/coded.h"

static const weft_support_t supports[] = {
    {&weft_op_dynamic_quantize, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_integer_product, .layout = {.order = weft_integer_product_order}},
    {&weft_op_patches, .layout = {.order = weft_patches_order}},
    {&weft_op_decode, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_encode, .layout = WEFT_WHOLE_OPERANDS},
    {&weft_op_probe, .layout = WEFT_WHOLE_OPERANDS},
    {.traits = WEFT_OP_STRUCTURED | WEFT_OP_CUSTOM, .layout = WEFT_WHOLE_OPERANDS},
    {0},
};

const weft_target_t weft_plain_target = {
    .supports = supports,
    .costs = {.library_call_ns = 1000,
              .kernel_ns = 100,
              .crossing_ns = 1000,
              .bytes_per_ns = 10,
              .half_work_per_ns = 10,
              .float_work_per_ns = 10},
    .default_lanes = 1,
};
