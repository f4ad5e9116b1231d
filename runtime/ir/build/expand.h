// The intercepts of a graph whose dimensions are bound.
#pragma once

#include "runtime/ir/graph/graph.h"

// Expands composites, and turns a node that reads only literals into literals if its results are small.
weft_intercept_t weft_expand_and_fold;

// The same for large results too, for nodes on which a shape depends.
weft_intercept_t weft_expand_and_fold_all;
