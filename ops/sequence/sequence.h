// Sequences, which binding dissolves.
//
// A sequence of tensors of one type is the tensor that stacks them along a new first axis. In a bound graph that is the
// output of a `sequence` node, whose inputs the sequence's readers take directly, so the stack is made only where it
// has to pass as a value. Any other sequence has the type of a scalar, and cannot pass so.
#pragma once

#include "runtime/ir/graph/builtin.h"

// Its inputs are the elements. With the attribute "extends", there is one element, and before it the sequence so far.
extern const weft_op_def_t weft_op_sequence;

// Always true: no device has a step for it.
bool weft_sequence_decomposes(const weft_ir_node_t *node);
