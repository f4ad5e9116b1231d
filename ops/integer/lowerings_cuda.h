// What the integer products give to the CUDA back end's table.
#pragma once

#include "ops/integer/integer.h"

extern const weft_lowering_t weft_integer_product_with_cublaslt, weft_integer_product_generated, weft_patches_generated;

// The bytes of cuBLASLt's sums, which start the workspace.
size_t weft_integer_sums_bytes(const weft_ir_node_t *node);

// Describes the kernel that finishes those sums.
bool weft_integer_finishing_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel);
