// For expansions that gather or scatter a window's taps.
#pragma once

#include "ops/window/window.h"

// Where the taps fall along one of the window's three axes, as [taps, positions]. Those in the padding are out of
// range.
weft_ir_value_t *weft_build_tap_places(weft_graph_t *graph, const weft_window_t *window, int32_t index);
