// What the integer products give to the CPU back end's table.
#pragma once

#include "ops/cpu.h"
#include "ops/integer/integer.h"

WEFT_DECLARE_LOWERING(weft_integer_product_by_quads);
WEFT_DECLARE_LOWERING(weft_pack_by_quads);
WEFT_DECLARE_LOWERING(weft_patches_by_lines);
WEFT_DECLARE_ACCEPTS(weft_integer_product_cpu_accepts);
WEFT_DECLARE_PACK(weft_integer_product_cpu_pack);

void weft_quads_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                        const weft_array_t *input) WEFT_SIMD(weft_quads_restore);
