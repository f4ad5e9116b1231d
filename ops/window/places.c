// The places of a window's taps, as a constant of the graph.
#include "ops/window/places.h"

#include "ops/arrange/spelling.h"

weft_ir_value_t *weft_build_tap_places(weft_graph_t *graph, const weft_window_t *window, int32_t index) {
  const weft_window_axis_t *axes = window->axes;
  const weft_window_axis_t *axis = &axes[index];
  weft_ir_value_t *taps = weft_build_positions(graph, 0, axis->taps, 2 * WEFT_WINDOW_AXES - 1 - index);
  weft_ir_value_t *starts = weft_build_positions(graph, 0, axis->output, WEFT_WINDOW_AXES - 1 - index);
  starts = WEFT_WITH_NUMBER(graph, sub, WEFT_WITH_NUMBER(graph, mul, starts, axis->stride), axis->before);
  weft_ir_value_t *places = WEFT_BUILD(graph, add, WEFT_WITH_NUMBER(graph, mul, taps, axis->dilation), starts);
  places = WEFT_BROADCAST(graph, places, axes[0].taps, axes[1].taps, axes[2].taps, axes[0].output, axes[1].output,
                          axes[2].output);
  return WEFT_RESHAPE(graph, places, weft_window_taps(window), weft_window_positions(window));
}
