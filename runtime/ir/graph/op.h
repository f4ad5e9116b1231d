// What an op is: one record of traits and rules. Generic code reads the record and never switches on identity.
#pragma once

#include "runtime/ir/graph/graph.h"
#include "runtime/ir/tensor/array.h"

typedef enum weft_op_trait {
  WEFT_OP_COMPOSITE = 1 << 0,    // Replaced by its expansion when the dimensions are bound.
  WEFT_OP_ELEMENTWISE = 1 << 1,  // Each output element follows from the broadcast inputs' at its position.
  WEFT_OP_TYPES_ONLY = 1 << 2,   // Reads the type of its last input, not the elements.
  WEFT_OP_MOVES = 1 << 3,        // Only selects and moves elements, so it commutes with rounding.
  WEFT_OP_TENSOR_CORE = 1 << 4,  // Runs in the reduced type under a reduced precision.
  WEFT_OP_FOLLOWS = 1 << 5,      // Safe in a reduced type if that is what its input has.
  WEFT_OP_CONVERTS = 1 << 6,     // Reads any float types, and writes the one in its attribute "to".
  WEFT_OP_INTERNAL = 1 << 7,     // Made by passes; not in a user's graph.
  WEFT_OP_AT_LAUNCH = 1 << 8,    // Never folded or prepared, whatever its inputs.
  WEFT_OP_EFFECT = 1 << 9,       // Does more than give outputs, and may have none. Never pruned, folded or fused.
  WEFT_OP_STRUCTURED = 1 << 10,  // Has a call of its own in weft/nodes.h, and cannot be added by name.
  WEFT_OP_SYMBOLIC = 1 << 11,    // Its attribute "dims" holds dimensions, which binding resolves.
  WEFT_OP_ON_HOST = 1 << 12,     // The host takes part, so it cannot be in a conditional's body.
  WEFT_OP_CONDITIONAL = 1 << 13,
  // Its output is input 0 with some elements changed. In a step the two share storage, so a kernel writes only the
  // changes. A constant has storage of its own, which the reference fills.
  WEFT_OP_AMENDS = 1 << 14,
  WEFT_OP_CUSTOM = 1 << 15,       // The application's own. Its row is its weft_custom_op_t.
  WEFT_OP_READS_CODES = 1 << 16,  // Takes operands of the coded types as they are: see ir/build/coded.h.
  WEFT_OP_QUANTIZED = 1 << 17,    // Replaced by its expansion once the passes have taken the patterns that it is in.
  // A target that `decomposes` it does so just after binding, so that every later pass sees the expansion.
  WEFT_OP_KEPT_BY_SOME = 1 << 19,
  WEFT_OP_NO_GRADIENT = 1 << 20,  // Its expansion is not to be differentiated.
} weft_op_trait_t;

#define WEFT_MANY (1U << 20)
#define WEFT_BIT(index) (1U << (index))

typedef struct weft_backward weft_backward_t;

// Rules fail through weft_fail(); the caller adds the node's label.
struct weft_op_def {
  const char *name;
  uint32_t traits;
  uint32_t required_inputs, optional_inputs;
  uint32_t extra_outputs;  // How many it can have after the first.
  uint32_t static_inputs;  // A bit for each input whose elements decide a shape. It is a literal once bound.
  uint32_t mask_inputs;    // A bit for each additive mask, whose finite values must stay finite.
  uint32_t memories;       // A bit for each weft_memory_t that it takes besides the engine's device's.
  const char *attributes;  // Those that it reads, as "axis:int pads:ints".

  // In place of `static_inputs`, for an op whose attributes decide them.
  uint32_t (*static_inputs_of)(const weft_ir_node_t *node);

  // Optional. Checks what does not depend on types, whatever is known of them.
  weft_status_t (*check)(const weft_ir_node_t *node);

  // Checks the node and sets its outputs' types, or leaves them unknown. Called once every input is ranked and every
  // static one a literal; dimensions may be symbolic. NULL: the types are those of the expansion.
  weft_status_t (*infer)(const weft_ir_node_t *node);

  // Spells the node in other ops. Its inputs belong to `graph` and have static types.
  weft_status_t (*expand)(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values);

  // A spelling that is quicker and rounds more, for a device with no kernel for the whole node. NULL: `expand`.
  weft_ir_value_t *(*decompose)(weft_graph_t *graph, const weft_ir_node_t *node);

  // Sees the output as a view of input 0. False if that input's layout allows none; a row-major one always does.
  bool (*view)(const weft_ir_node_t *node, const weft_layout_t *input, weft_layout_t *out_layout);

  // Computes on the CPU, on any strides. NULL: the view is copied or the expansion is interpreted.
  weft_status_t (*reference)(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs);

  // Builds its inputs' gradients: see backward.h. NULL: its expansion is differentiated.
  weft_status_t (*gradient)(const weft_backward_t *backward);

  // Arithmetic operations, for the roofline. NULL: its time goes to moving bytes.
  double (*work)(const weft_ir_node_t *node);

  const void *row;  // What sets it apart within its family.
};

// A built-in op that a user's graph can hold; NULL if there is none.
const weft_op_def_t *weft_op_find(const char *name);

// The same, or one that the context has registered.
const weft_op_def_t *weft_op_find_in(const weft_context_t *context, const char *name);

// The built-in ops in turn; NULL past the last.
const weft_op_def_t *weft_op_at(size_t index);

static inline bool weft_input_is_static(const weft_ir_node_t *node, uint32_t index) {
  uint32_t inputs = node->op->static_inputs_of ? node->op->static_inputs_of(node) : node->op->static_inputs;
  return index < 32 && (inputs & WEFT_BIT(index));
}

// The rule of an op whose outputs are flat wherever they have a slope, or are no floats.
weft_status_t weft_gradient_is_zero(const weft_backward_t *backward);

static inline bool weft_op_is_differentiable(const weft_op_def_t *op) {
  return op->gradient || (op->expand && !(op->traits & (WEFT_OP_STRUCTURED | WEFT_OP_NO_GRADIENT)));
}

// The node reads the elements of this input when it runs.
static inline bool weft_input_is_read(const weft_ir_node_t *node, uint32_t index) {
  bool type_only = (node->op->traits & WEFT_OP_TYPES_ONLY) && index + 1 == node->input_count;
  return node->inputs[index] && !type_only && !weft_input_is_static(node, index);
}

// For shape rules.
#define WEFT_EXPECT(condition, ...) WEFT_REQUIRE(condition, WEFT_ERROR_GRAPH, __VA_ARGS__)
#define WEFT_SHOW_INPUT(node, index) WEFT_SHOW((node)->graph, &(node)->inputs[index]->type)

// Fails unless every given input from `begin` on has the element type of input `begin`.
weft_status_t weft_expect_same_dtype(const weft_ir_node_t *node, uint32_t begin);
weft_status_t weft_expect_float(const weft_ir_node_t *node, uint32_t index);

// The float type that an attribute names, else the type of input 0: see WEFT_OP_CONVERTS.
weft_status_t weft_converted_dtype(const weft_ir_node_t *node, const char *attribute, weft_dtype_t *out_dtype);

// The node's attribute "axis" as an index into input 0's dimensions.
weft_status_t weft_node_axis(const weft_ir_node_t *node, int64_t otherwise, int32_t *out_axis);

// Reads an attribute as its place in `words`, which ends with NULL. The first is the default.
weft_status_t weft_node_choice(const weft_ir_node_t *node, const char *name, const char *const *words, int *out_choice);

// A short list of integers, such as a shape or some axes.
typedef struct weft_integers {
  int32_t count;
  int64_t items[2 * WEFT_MAX_RANK];
} weft_integers_t;

// Reads a static input as at most `most` integers. One that is left out has none.
weft_status_t weft_static_integers(const weft_ir_node_t *node, uint32_t index, int32_t most,
                                   weft_integers_t *out_integers);

// Reads a static input as the sizes of a shape.
weft_status_t weft_static_shape(const weft_ir_node_t *node, uint32_t index, weft_dtype_t dtype, weft_type_t *out_type);

// Reads a static input as distinct axes of `rank`, a bit for each.
weft_status_t weft_static_axes(const weft_ir_node_t *node, uint32_t index, int32_t rank, uint32_t *out_axes);

// True if `value` is a literal of one element.
bool weft_literal_scalar(const weft_ir_value_t *value, double *out_number);

// A float literal of one element, which a generated kernel holds in its source. Integers often follow from shapes, so
// they stay operands, and a new shape needs no new kernel.
static inline bool weft_literal_is_coefficient(const weft_ir_value_t *value) {
  return value->kind == WEFT_VALUE_LITERAL && weft_dtype_is_float(value->type.dtype) &&
         weft_type_count(&value->type) == 1;
}
