// The sliding window of a convolution or a pool over [N, C, ...] tensors of 1 to 3 spatial axes.
#pragma once

#include "runtime/backend/lowering.h"
#include "runtime/ir/graph/builtin.h"

typedef struct weft_kernel weft_kernel_t;

#define WEFT_WINDOW_ATTRIBUTES "kernel_shape:ints strides:ints pads:ints dilations:ints auto_pad:string"

enum { WEFT_WINDOW_AXES = 3 };

typedef struct weft_window_axis {
  int64_t input, output, taps, stride, dilation, before, after;
} weft_window_axis_t;

// Always three axes: those that the tensors lack come first, and have size 1.
typedef struct weft_window {
  weft_window_axis_t axes[WEFT_WINDOW_AXES];
} weft_window_t;

typedef enum weft_padding {
  WEFT_PADDING_EXPLICIT,
  WEFT_PADDING_VALID,
  WEFT_PADDING_SAME_UPPER,
  WEFT_PADDING_SAME_LOWER
} weft_padding_t;

weft_status_t weft_window_padding(const weft_ir_node_t *node, weft_padding_t *out_padding);

// Reads an attribute of `count` figures. If it is absent, each is `least`.
weft_status_t weft_window_read_list(const weft_ir_node_t *node, const char *name, size_t count, int64_t least,
                                    int64_t *out_list);

// Reads and checks the window of input 0. `taps` has one size for each of its spatial axes.
weft_status_t weft_window_read(const weft_ir_node_t *node, const int64_t *taps, weft_window_t *out_window);

// The same, but leaves the outputs unsized and the padding mode unapplied.
weft_status_t weft_window_read_figures(const weft_ir_node_t *node, const int64_t *taps, weft_window_t *out_window);

// The output's type, with `channels` channels.
weft_type_t weft_window_type(const weft_window_t *window, const weft_type_t *input, int64_t channels);

// A layout of rank 3 to 5 as one of rank 5, whose spatial axes are the window's.
weft_layout_t weft_window_layout(const weft_layout_t *layout);

int64_t weft_window_taps(const weft_window_t *window);
int64_t weft_window_positions(const weft_window_t *window);

// Each padded axis is short enough for a kernel to count along it in 32 bits.
bool weft_window_has_short_reach(const weft_window_t *window);

// Where a tap of an output position falls. Both count row-major.
typedef enum weft_reach { WEFT_REACH_INPUT, WEFT_REACH_PADDING, WEFT_REACH_BEYOND } weft_reach_t;
weft_reach_t weft_window_reach(const weft_window_t *window, int64_t position, int64_t tap, const int64_t *strides,
                               int64_t *out_offset);

// The offset of an output position, given the strides of the three spatial axes.
int64_t weft_window_offset(const weft_window_t *window, int64_t position, const int64_t *strides);

// The elements from one pixel of a channels-last layout to the next.
int64_t weft_window_pitch(const weft_layout_t *layout);

// The layout rule's order: channels last.
weft_order_t weft_window_order(const weft_ir_node_t *node, uint32_t operand);

// The layout rule's test. The input and the output may also be some of the channels of a wider tensor.
bool weft_window_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout);

// The most channels, a power of two up to `most`, that lie in aligned runs in every pixel.
int64_t weft_window_run_width(const weft_layout_t *layout, int64_t most);

// Adds the arguments of the device's `window`, for the node's first input and its output, and launches a thread for
// each `width` channels. Gives its Index.
const char *weft_window_add_arguments(weft_kernel_t *kernel, const weft_window_t *window, int64_t width);

// cuDNN takes two or three spatial axes. These are its view of a window, and of a channels-last operand.
typedef struct weft_window_lists {
  int64_t count;
  int64_t taps[WEFT_WINDOW_AXES], strides[WEFT_WINDOW_AXES], dilations[WEFT_WINDOW_AXES];
  int64_t before[WEFT_WINDOW_AXES], after[WEFT_WINDOW_AXES];
} weft_window_lists_t;

weft_window_lists_t weft_window_lists(const weft_window_t *window, int32_t rank);
weft_layout_t weft_window_cudnn_layout(const weft_type_t *type);
weft_layout_t weft_window_cudnn_operand(const weft_ir_node_t *node, uint32_t operand);
