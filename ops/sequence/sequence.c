// The ops that make and read sequences and optionals.
#include "ops/sequence/sequence.h"

#include <inttypes.h>

#include "runtime/ir/build/build.h"
#include "runtime/ir/tensor/optional.h"

enum { MOST_ELEMENTS = 1 << 16 };

static const char unstackable[] =
    "a sequence of tensors that differ in shape cannot pass through a branch or a size that depends on the data";

static bool extends(const weft_ir_node_t *node) {
  return weft_attribute_int(node->attributes, "extends", 0);
}

static weft_ir_value_t *with_new_axis(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis) {
  return WEFT_BUILD(graph, unsqueeze, x, weft_build_integers(graph, &axis, 1));
}

// sequence

static weft_status_t sequence_infer(const weft_ir_node_t *node) {
  const weft_type_t *last =
      node->input_count ? &node->inputs[node->input_count - 1]->type : &(weft_type_t){.dtype = WEFT_F32};
  weft_type_t *type = weft_output_type(node);
  *type = (weft_type_t){.dtype = last->dtype};
  if (last->rank == WEFT_MAX_RANK) return WEFT_OK;
  weft_type_t stack = {.dtype = last->dtype, .rank = last->rank + 1};
  memcpy(stack.dims + 1, last->dims, last->rank * sizeof *last->dims);
  stack.dims[0] = weft_attribute_int(node->attributes, "count", 0) - 1;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!weft_types_equal(&node->inputs[i]->type, !i && extends(node) ? &stack : last)) return WEFT_OK;
  }
  stack.dims[0]++;
  *type = stack;
  return WEFT_OK;
}

static weft_status_t sequence_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  WEFT_REQUIRE(weft_output_type(node)->rank, WEFT_ERROR_UNSUPPORTED, "%s", unstackable);
  weft_ir_value_t **rows = WEFT_NEW(&graph->pool, weft_ir_value_t *, node->input_count);
  WEFT_CHECK_MEMORY(rows);
  for (uint32_t i = 0; i < node->input_count; i++)
    rows[i] = !i && extends(node) ? node->inputs[0] : with_new_axis(graph, node->inputs[i], 0);
  *out_values = node->input_count ? weft_build_concat(graph, rows, node->input_count, 0)
                                  : weft_build_literal(graph, weft_output_type(node), NULL);
  return WEFT_OK;
}

bool weft_sequence_decomposes(const weft_ir_node_t *node) {
  (void)node;
  return true;
}

const weft_op_def_t weft_op_sequence = {
    .name = "sequence",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH | WEFT_OP_KEPT_BY_SOME,
    .optional_inputs = WEFT_MANY,
    .attributes = "count:int extends:int",
    .infer = sequence_infer,
    .expand = sequence_expand,
};

static weft_ir_value_t *sequence_of(weft_graph_t *graph, weft_ir_value_t **elements, int64_t count) {
  return weft_build(graph, &weft_op_sequence, WEFT_ATTRIBUTES(WEFT_INT("count", count)), elements, count);
}

// Reading a sequence

// NULL for a sequence that is only a stack.
static const weft_ir_node_t *maker_of(const weft_ir_value_t *sequence) {
  const weft_ir_node_t *node = sequence->producer;
  while (node && node->op == &weft_op_identity) node = node->inputs[0]->producer;
  return node && node->op == &weft_op_sequence ? node : NULL;
}

static weft_status_t count_elements(const weft_ir_value_t *sequence, int64_t *out_count) {
  const weft_ir_node_t *maker = maker_of(sequence);
  WEFT_REQUIRE(maker || sequence->type.rank, WEFT_ERROR_UNSUPPORTED, "%s", unstackable);
  *out_count = maker ? weft_attribute_int(maker->attributes, "count", 0) : sequence->type.dims[0];
  return WEFT_OK;
}

static weft_ir_value_t *slice_at(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis, int64_t index) {
  return WEFT_BUILD(graph, squeeze, weft_build_slice(graph, x, axis, index, index + 1),
                    weft_build_integers(graph, &axis, 1));
}

// Gives the elements from `first` up to `end`.
static void take_elements(weft_graph_t *graph, weft_ir_value_t *sequence, int64_t first, int64_t end,
                          weft_ir_value_t **out_elements) {
  const weft_ir_node_t *maker = maker_of(sequence);
  for (; end > first && maker && extends(maker); maker = maker_of(sequence)) {
    if (weft_attribute_int(maker->attributes, "count", 0) == end) out_elements[--end - first] = maker->inputs[1];
    sequence = maker->inputs[0];
  }
  for (int64_t i = first; i < end; i++)
    out_elements[i - first] = maker ? maker->inputs[i] : slice_at(graph, sequence, 0, i);
}

static weft_status_t make_room(weft_graph_t *graph, int64_t count, weft_ir_value_t ***out_elements) {
  WEFT_REQUIRE(count <= MOST_ELEMENTS, WEFT_ERROR_UNSUPPORTED, "a sequence holds at most %d tensors, not %" PRId64,
               MOST_ELEMENTS, count);
  WEFT_CHECK_MEMORY(*out_elements = WEFT_NEW(&graph->pool, weft_ir_value_t *, count));
  return WEFT_OK;
}

// The sequence's length, and a position in it. One that is left out is the last, or the end if `takes_end`.
static weft_status_t read_position(const weft_ir_node_t *node, uint32_t input, bool takes_end, int64_t *out_count,
                                   int64_t *out_position) {
  WEFT_TRY(count_elements(node->inputs[0], out_count));
  weft_integers_t given;
  WEFT_TRY(weft_static_integers(node, input, 1, &given));
  int64_t position = given.count ? given.items[0] : *out_count - !takes_end;
  WEFT_EXPECT(position >= -*out_count && position < *out_count + takes_end,
              "position %" PRId64 " is outside a sequence of %" PRId64 " tensors", position, *out_count);
  *out_position = position < 0 ? position + *out_count : position;
  return WEFT_OK;
}

// The composites

static weft_status_t sequence_construct_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                               weft_ir_value_t **out_values) {
  WEFT_TRY(weft_expect_same_dtype(node, 0));
  *out_values = sequence_of(graph, node->inputs, node->input_count);
  return WEFT_OK;
}

static weft_status_t sequence_length_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                            weft_ir_value_t **out_values) {
  int64_t count = 0;
  WEFT_TRY(count_elements(node->inputs[0], &count));
  *out_values = weft_build_literal(graph, &(weft_type_t){.dtype = WEFT_I64}, &count);
  return WEFT_OK;
}

static weft_status_t sequence_at_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int64_t count = 0;
  int64_t position = 0;
  WEFT_TRY(read_position(node, 1, false, &count, &position));
  take_elements(graph, node->inputs[0], position, position + 1, out_values);
  return WEFT_OK;
}

// Appending lists no elements, so that a long loop of it takes linear time.
static weft_status_t sequence_insert_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                            weft_ir_value_t **out_values) {
  int64_t count = 0;
  int64_t position = 0;
  WEFT_TRY(read_position(node, 2, true, &count, &position));
  WEFT_EXPECT(!count || node->inputs[0]->type.dtype == node->inputs[1]->type.dtype,
              "%s does not go in a sequence of %s", WEFT_SHOW_INPUT(node, 1),
              weft_dtype_name(node->inputs[0]->type.dtype));
  if (count && position == count && count < MOST_ELEMENTS) {
    *out_values =
        WEFT_BUILD_WITH(graph, sequence, WEFT_ATTRIBUTES(WEFT_INT("count", count + 1), WEFT_INT("extends", 1)),
                        node->inputs[0], node->inputs[1]);
    return WEFT_OK;
  }
  weft_ir_value_t **elements;
  WEFT_TRY(make_room(graph, count + 1, &elements));
  take_elements(graph, node->inputs[0], 0, position, elements);
  elements[position] = node->inputs[1];
  take_elements(graph, node->inputs[0], position, count, elements + position + 1);
  *out_values = sequence_of(graph, elements, count + 1);
  return WEFT_OK;
}

static weft_status_t sequence_erase_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                           weft_ir_value_t **out_values) {
  int64_t count = 0;
  int64_t position = 0;
  weft_ir_value_t **elements;
  WEFT_TRY(read_position(node, 1, false, &count, &position));
  WEFT_TRY(make_room(graph, count - 1, &elements));
  take_elements(graph, node->inputs[0], 0, position, elements);
  take_elements(graph, node->inputs[0], position + 1, count, elements + position);
  *out_values = sequence_of(graph, elements, count - 1);
  return WEFT_OK;
}

static int64_t integer_at(const weft_ir_value_t *literal, int64_t index) {
  return weft_number_at(literal->type.dtype, literal->blob->data, index, WEFT_I64).integer;
}

// The sizes are a list, or one size for every part but the last, or else 1.
static weft_status_t split_to_sequence_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                              weft_ir_value_t **out_values) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  weft_ir_value_t *x = node->inputs[0];
  const weft_ir_value_t *sizes = weft_input(node, 1);
  WEFT_EXPECT(!sizes || (!weft_dtype_is_float(sizes->type.dtype) && sizes->type.rank <= 1),
              "the sizes %s are neither an integer nor a list of them", WEFT_SHOW_INPUT(node, 1));
  bool is_listed = sizes && sizes->type.rank;
  bool keeps_axis = sizes || weft_attribute_int(node->attributes, "keepdims", 1);
  int64_t whole = x->type.dims[axis];
  int64_t each = sizes && !is_listed ? integer_at(sizes, 0) : 1;
  WEFT_EXPECT(each > 0, "the size of a part is %" PRId64 ", and must be above 0", each);
  int64_t count = is_listed ? sizes->type.dims[0] : whole / each + (whole % each > 0);
  weft_ir_value_t **elements;
  WEFT_TRY(make_room(graph, count, &elements));
  int64_t start = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t size = is_listed ? integer_at(sizes, i) : WEFT_MIN(each, whole - start);
    WEFT_EXPECT(size >= 0 && size <= whole - start, "part %" PRId64 " of size %" PRId64 " does not fit axis %d of %s",
                i, size, axis, WEFT_SHOW_INPUT(node, 0));
    elements[i] = keeps_axis ? weft_build_slice(graph, x, axis, start, start + size) : slice_at(graph, x, axis, start);
    start += size;
  }
  WEFT_EXPECT(start == whole, "the sizes do not add up to axis %d of %s", axis, WEFT_SHOW_INPUT(node, 0));
  *out_values = sequence_of(graph, elements, count);
  return WEFT_OK;
}

static weft_status_t concat_from_sequence_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                                 weft_ir_value_t **out_values) {
  int64_t axis = weft_attribute_int(node->attributes, "axis", 0);
  int64_t count = 0;
  weft_ir_value_t **elements;
  WEFT_TRY(count_elements(node->inputs[0], &count));
  WEFT_EXPECT(count, "the sequence is empty");
  WEFT_TRY(make_room(graph, count, &elements));
  take_elements(graph, node->inputs[0], 0, count, elements);
  for (int64_t i = 0; i < count && weft_attribute_int(node->attributes, "new_axis", 0); i++)
    elements[i] = with_new_axis(graph, elements[i], axis);
  *out_values = weft_build_concat(graph, elements, count, axis);
  return WEFT_OK;
}

static bool has_element(const weft_ir_node_t *node) {
  return !weft_types_equal(&node->inputs[0]->type, &WEFT_NO_ELEMENT);
}

static weft_status_t optional_has_element_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                                 weft_ir_value_t **out_values) {
  *out_values = weft_build_scalar(graph, WEFT_BOOL, has_element(node));
  return WEFT_OK;
}

static weft_status_t optional_get_element_expand(weft_graph_t *graph, const weft_ir_node_t *node,
                                                 weft_ir_value_t **out_values) {
  (void)graph;
  WEFT_EXPECT(has_element(node), "the optional is empty");
  *out_values = node->inputs[0];
  return WEFT_OK;
}

// An expansion by itself would not see what made its sequence.
static weft_status_t wait_for_binding(const weft_ir_node_t *node) {
  (void)node;
  return WEFT_OK;
}

#define COMPOSITE(op, more_traits, required, optional, ...)                                              \
  const weft_op_def_t weft_op_##op = {.name = #op,                                                       \
                                      .traits = WEFT_OP_COMPOSITE | WEFT_OP_NO_GRADIENT | (more_traits), \
                                      .required_inputs = (required),                                     \
                                      .optional_inputs = (optional),                                     \
                                      .infer = wait_for_binding,                                         \
                                      .expand = op##_expand,                                             \
                                      __VA_ARGS__}

COMPOSITE(sequence_construct, 0, 0, WEFT_MANY, .static_inputs = 0);
COMPOSITE(sequence_length, WEFT_OP_TYPES_ONLY, 1, 0, .gradient = weft_gradient_is_zero);
COMPOSITE(sequence_at, 0, 2, 0, .static_inputs = WEFT_BIT(1));
COMPOSITE(sequence_insert, 0, 2, 1, .static_inputs = WEFT_BIT(2));
COMPOSITE(sequence_erase, 0, 1, 1, .static_inputs = WEFT_BIT(1));
COMPOSITE(split_to_sequence, 0, 1, 1, .static_inputs = WEFT_BIT(1), .attributes = "axis:int keepdims:int");
COMPOSITE(concat_from_sequence, 0, 1, 0, .attributes = "axis:int new_axis:int");
COMPOSITE(optional_has_element, WEFT_OP_TYPES_ONLY, 1, 0, .gradient = weft_gradient_is_zero);
COMPOSITE(optional_get_element, 0, 1, 0, .static_inputs = 0);
