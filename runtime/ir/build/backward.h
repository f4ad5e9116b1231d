// What an op's gradient rule sees. Rules run when the dimensions are bound, so every type is static. An op with an
// expansion needs no rule: the gradient then flows through that.
#pragma once

#include "runtime/ir/build/build.h"

struct weft_backward {
  weft_graph_t *graph;
  const weft_ir_node_t *node;     // Its operands belong to `graph`.
  weft_ir_value_t *const *given;  // By output: its gradient, of its type. NULL for none, but one at least is there.
  const bool *is_wanted;          // By input. Only floats are.
  // By input; NULL stands for zeros. A rule may leave one in any float type, and in a shape that the input broadcasts
  // to.
  weft_ir_value_t **found;
};

// Fills in `found`, each in its input's type.
weft_status_t weft_backward_run(const weft_backward_t *backward);

// The rule of an op whose output is its first input, perhaps broadcast or converted.
weft_status_t weft_gradient_is_given(const weft_backward_t *backward);

weft_ir_value_t *weft_build_zeros(weft_graph_t *graph, const weft_type_t *type);

// A `gradient` node stands for the rule of the op in its attribute "gradient_of", and has that op's attributes too. Its
// inputs are that op's, and then the gradients of its "gradient_given" outputs. It gives the gradient of each input
// that "gradient_for" lists. It computes the op again, which CSE undoes.
#define WEFT_GRADIENT_ATTRIBUTES "gradient_of:string gradient_given:int gradient_for:ints"

// Notes that a computed value of a user's graph is another's gradient. WEFT_NONE notes nothing.
void weft_mark_gradient(weft_graph_t *graph, weft_value_t value, weft_value_t gradient);

// For each value of a user's graph, by id, the id of its gradient or WEFT_NONE. NULL when out of memory.
weft_value_t *weft_find_gradients(const weft_graph_t *graph, weft_pool_t *pool);
