// dft(x, length?, axis?) and stft(signal, step, window?, length?), as in ONNX. The last axis holds a real number, or
// the two parts of a complex one. 16-bit floats are transformed in float32.
#include <inttypes.h>

#include "ops/signal/fourier.h"

enum { DFT_LENGTH = 1, DFT_AXIS };
enum { STFT_STEP = 1, STFT_WINDOW, STFT_LENGTH };

// Leaves `number` as it is if the input is left out.
static weft_status_t read_integer(const weft_ir_node_t *node, uint32_t index, int64_t *number) {
  weft_integers_t integers;
  WEFT_TRY(weft_static_integers(node, index, 1, &integers));
  if (integers.count) *number = integers.items[0];
  return WEFT_OK;
}

// `length` starts as the default, which may be symbolic.
static weft_status_t read_length(const weft_ir_node_t *node, uint32_t index, int64_t *length) {
  WEFT_TRY(read_integer(node, index, length));
  WEFT_EXPECT((*length > 0 || (*length < 0 && !weft_input(node, index))) && *length <= WEFT_LONGEST_TRANSFORM,
              "the length %" PRId64 " is not from 1 to %d", *length, WEFT_LONGEST_TRANSFORM);
  return WEFT_OK;
}

// `parts` is 0 where either kind will do.
static weft_status_t expect_numbers(const weft_ir_node_t *node, int64_t parts) {
  const weft_type_t *type = &node->inputs[0]->type;
  WEFT_TRY(weft_expect_float(node, 0));
  int64_t last = type->rank < 2 ? 0 : weft_dim_from_end(type, 1);
  WEFT_EXPECT(last && last <= 2, "%s is not a signal with a last axis of 1 (real) or 2 (complex)",
              WEFT_SHOW_INPUT(node, 0));
  WEFT_EXPECT(!parts || weft_dims_agree(last, parts), "this one-sided transform needs %s numbers, not %s",
              parts == 1 ? "real" : "complex", WEFT_SHOW_INPUT(node, 0));
  return WEFT_OK;
}

static int64_t bins_of(int64_t length, bool is_halved) {
  if (!is_halved) return length;
  return length < 0 ? WEFT_DIM_UNKNOWN : length / 2 + 1;
}

typedef struct dft {
  int32_t axis;
  int64_t length;
  bool is_inverse, gives_half, gives_reals;
} dft_t;

static weft_status_t read_dft(const weft_ir_node_t *node, dft_t *out_dft) {
  const weft_type_t *type = &node->inputs[0]->type;
  bool is_inverse = weft_attribute_int(node->attributes, "inverse", 0) != 0;
  bool is_onesided = weft_attribute_int(node->attributes, "onesided", 0) != 0;
  *out_dft = (dft_t){0, 0, is_inverse, is_onesided && !is_inverse, is_onesided && is_inverse};
  WEFT_TRY(expect_numbers(node, is_onesided ? 1 + is_inverse : 0));
  int64_t axis = -2;
  WEFT_TRY(read_integer(node, DFT_AXIS, &axis));
  WEFT_TRY(weft_axis_resolve(axis, type->rank, &out_dft->axis));
  WEFT_EXPECT(out_dft->axis < type->rank - 1, "the last axis holds the parts of a number, and cannot be transformed");
  out_dft->length = type->dims[out_dft->axis];
  if (out_dft->gives_reals && out_dft->length)
    out_dft->length = out_dft->length < 0 ? WEFT_DIM_UNKNOWN : 2 * (out_dft->length - 1);
  return read_length(node, DFT_LENGTH, &out_dft->length);
}

static weft_status_t dft_infer(const weft_ir_node_t *node) {
  dft_t dft;
  WEFT_TRY(read_dft(node, &dft));
  weft_type_t type = node->inputs[0]->type;
  type.dims[dft.axis] = bins_of(dft.length, dft.gives_half);
  type.dims[type.rank - 1] = dft.gives_reals ? 1 : 2;
  *weft_output_type(node) = type;
  return WEFT_OK;
}

// Each bin that has a conjugate twin counts twice, and the real part of the transform is then the signal.
static weft_ir_value_t *fold_twins(weft_graph_t *graph, weft_ir_value_t *x, int64_t length) {
  x = weft_build_with_length(graph, x, 1, length / 2 + 1);
  weft_ir_value_t *doubled = WEFT_WITH_NUMBER(graph, mul, weft_build_positions(graph, 0, length / 2 + 1, 1), 2);
  weft_ir_value_t *is_single = WEFT_WITH_NUMBER(graph, equal, WEFT_WITH_NUMBER(graph, mod, doubled, length), 0);
  return WEFT_BUILD(graph, where, is_single, x, WEFT_WITH_NUMBER(graph, mul, x, 2));
}

static weft_status_t dft_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  dft_t dft;
  WEFT_TRY(read_dft(node, &dft));
  const weft_type_t *input = &node->inputs[0]->type;
  const weft_type_t *output = weft_output_type(node);
  int64_t outer = weft_shape_product(input, 0, dft.axis);
  int64_t inner = weft_shape_product(input, dft.axis + 1, input->rank - 1);
  int64_t given = input->dims[dft.axis];
  int64_t parts = weft_dim_from_end(input, 1);
  weft_fourier_t transform = {outer * inner, dft.length, output->dims[dft.axis], dft.is_inverse};
  weft_ir_value_t *x = weft_build_cast(graph, node->inputs[0], weft_dtype_widened(input->dtype));
  x = WEFT_PERMUTE(graph, WEFT_RESHAPE(graph, x, outer, given, inner, parts), 0, 2, 1, 3);
  x = WEFT_RESHAPE(graph, x, transform.rows, given, parts);
  if (dft.gives_reals) x = fold_twins(graph, x, dft.length);
  x = weft_build_fourier(graph, weft_build_with_length(graph, x, 1, dft.length), transform);
  x = WEFT_PERMUTE(graph, WEFT_RESHAPE(graph, x, outer, inner, transform.bins, 2), 0, 2, 1, 3);
  if (dft.gives_reals) x = weft_build_pick(graph, x, 3, 0);
  if (dft.is_inverse) x = WEFT_WITH_NUMBER(graph, div, x, dft.length);
  *out_values = weft_build_reshape(graph, weft_build_cast(graph, x, output->dtype), output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_dft = {
    .name = "dft",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .optional_inputs = 2,
    .static_inputs = WEFT_BIT(DFT_LENGTH) | WEFT_BIT(DFT_AXIS),
    .attributes = "inverse:int onesided:int",
    .infer = dft_infer,
    .expand = dft_expand,
};

typedef struct framing {
  int64_t samples, step, length;
} framing_t;

// As in ONNX Runtime, a real signal may leave out its last axis.
static weft_status_t read_framing(const weft_ir_node_t *node, framing_t *out_framing) {
  const weft_type_t *signal = &node->inputs[0]->type;
  const weft_ir_value_t *window = weft_input(node, STFT_WINDOW);
  *out_framing = (framing_t){0};
  WEFT_EXPECT(signal->rank == 2 || signal->rank == 3, "the signal %s is not [batch, samples, 1 or 2]",
              WEFT_SHOW_INPUT(node, 0));
  WEFT_TRY(signal->rank == 2 ? weft_expect_float(node, 0) : expect_numbers(node, 0));
  WEFT_EXPECT(!window || (window->type.rank == 1 && window->type.dtype == signal->dtype),
              "the window %s is not a list of %s", WEFT_SHOW_INPUT(node, STFT_WINDOW), weft_dtype_name(signal->dtype));
  out_framing->samples = signal->dims[1];
  out_framing->length = window ? window->type.dims[0] : signal->dims[1];
  WEFT_TRY(read_length(node, STFT_LENGTH, &out_framing->length));
  WEFT_EXPECT(!window || weft_dims_agree(window->type.dims[0], out_framing->length),
              "the window %s is not as long as a frame of %" PRId64, WEFT_SHOW_INPUT(node, STFT_WINDOW),
              out_framing->length);
  WEFT_EXPECT(out_framing->samples < 0 || out_framing->length <= out_framing->samples,
              "the signal %s is shorter than a frame of %" PRId64, WEFT_SHOW_INPUT(node, 0), out_framing->length);
  WEFT_TRY(read_integer(node, STFT_STEP, &out_framing->step));
  WEFT_EXPECT(out_framing->step > 0, "the step %" PRId64 " is not positive", out_framing->step);
  return WEFT_OK;
}

static weft_status_t stft_infer(const weft_ir_node_t *node) {
  framing_t framing;
  WEFT_TRY(read_framing(node, &framing));
  const weft_type_t *signal = &node->inputs[0]->type;
  bool is_known = framing.samples >= 0 && framing.length >= 0;
  int64_t frames = is_known ? (framing.samples - framing.length) / framing.step + 1 : WEFT_DIM_UNKNOWN;
  int64_t bins = bins_of(framing.length, weft_attribute_int(node->attributes, "onesided", 1) != 0);
  *weft_output_type(node) = WEFT_TYPE(signal->dtype, signal->dims[0], frames, bins, 2);
  return WEFT_OK;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

// Frames are gathered in the longest runs of samples that no frame starts or ends within.
static weft_ir_value_t *cut_frames(weft_graph_t *graph, const weft_ir_node_t *node, framing_t framing) {
  const weft_type_t *signal = &node->inputs[0]->type;
  int64_t parts = signal->rank == 3 ? signal->dims[2] : 1;
  int64_t frames = weft_output_type(node)->dims[1];
  int64_t step = frames > 1 ? framing.step : 0;
  int64_t run = greatest_common_divisor(framing.length, step);
  int64_t runs = framing.samples / run;
  int64_t runs_per_step = step / run;
  weft_ir_value_t *x = weft_build_slice(graph, node->inputs[0], 1, 0, runs * run);
  weft_ir_value_t *starts = WEFT_WITH_NUMBER(graph, mul, weft_build_positions(graph, 0, frames, 1), runs_per_step);
  weft_ir_value_t *places = WEFT_BUILD(graph, add, starts, weft_build_positions(graph, 0, framing.length / run, 0));
  x = WEFT_RESHAPE(graph, x, signal->dims[0], runs, run * parts);
  x = WEFT_BUILD_WITH(graph, gather, WEFT_ATTRIBUTES(WEFT_INT("axis", 1)), x, places);
  return WEFT_RESHAPE(graph, x, signal->dims[0] * frames, framing.length, parts);
}

static weft_status_t stft_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  framing_t framing;
  WEFT_TRY(read_framing(node, &framing));
  const weft_type_t *output = weft_output_type(node);
  weft_dtype_t wide = weft_dtype_widened(output->dtype);
  weft_ir_value_t *x = weft_build_cast(graph, cut_frames(graph, node, framing), wide);
  weft_ir_value_t *window = weft_build_cast(graph, weft_input(node, STFT_WINDOW), wide);
  if (window) x = WEFT_BUILD(graph, mul, x, WEFT_RESHAPE(graph, window, framing.length, 1));
  weft_fourier_t transform = {output->dims[0] * output->dims[1], framing.length, output->dims[2], false};
  x = weft_build_cast(graph, weft_build_fourier(graph, x, transform), output->dtype);
  *out_values = weft_build_reshape(graph, x, output);
  return WEFT_OK;
}

const weft_op_def_t weft_op_stft = {
    .name = "stft",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .optional_inputs = 2,
    .static_inputs = WEFT_BIT(STFT_STEP) | WEFT_BIT(STFT_LENGTH),
    .attributes = "onesided:int",
    .infer = stft_infer,
    .expand = stft_expand,
};
