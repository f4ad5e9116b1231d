// Grouped convolution of x[N, C, ...] with w[K, C / group, ...], with an epilogue.
#pragma once

#include "ops/epilogue/epilogue.h"
#include "ops/window/window.h"

// Unless `fits`, fails with the shapes of the weight and the input.
weft_status_t weft_conv_expect_fit(const weft_ir_node_t *node, bool fits);

// Of a node that has passed its shape rule.
weft_window_t weft_conv_window(const weft_ir_node_t *node);

// The gradient of a convolution's input: spreads `y`, which is shaped like the output, back over each window.
weft_ir_value_t *weft_conv_spread(weft_graph_t *graph, const weft_window_t *window, weft_ir_value_t *y,
                                  weft_ir_value_t *w, int64_t groups);

// A finished cuDNN convolution descriptor, for tensors of `rank`.
struct weft_cudnn_graph;
void *weft_conv_cudnn_window(struct weft_cudnn_graph *graph, const weft_window_t *window, int32_t rank);

weft_status_t weft_conv_gradient(const weft_backward_t *backward);
