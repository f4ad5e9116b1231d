// A node that a pass leaves alone is not copied: it moves to the new graph, with its outputs and its weights.
//
// Rules read the source until the last of them has run. So until weft_keep_finish() a kept node still has the source's
// id and inputs, and its outputs are their own replacements.
#pragma once

#include "runtime/passes/rewrite/rewrite.h"

// Makes a value of the source its own replacement, and gives it.
weft_ir_value_t *weft_keep_value(weft_rewrite_t *rewrite, const weft_ir_value_t *value);

// Appends the node in hand to the new graph. False if it has to be built again, as when an input's type has changed.
bool weft_keep_node(weft_rewrite_t *rewrite);

// Hands what was kept over to the new graph. After that the source may only be destroyed. A failure changes nothing.
weft_status_t weft_keep_finish(weft_rewrite_t *rewrite, weft_graph_t *source);
