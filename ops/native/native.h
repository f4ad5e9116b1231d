// The nodes that a CUDA graph has by nature, and what their attributes say.
#pragma once

#include "runtime/ir/graph/builtin.h"

// An op whose outputs, if any, are the next versions of the inputs that it writes.
#define WEFT_NATIVE_TRAITS (WEFT_OP_STRUCTURED | WEFT_OP_EFFECT)
#define WEFT_ANY_MEMORY (WEFT_BIT(WEFT_MEMORY_HOST) | WEFT_BIT(WEFT_MEMORY_PEER))

// Fails unless the node has exactly one output for each input that it writes.
weft_status_t weft_expect_only_versions(const weft_ir_node_t *node);
