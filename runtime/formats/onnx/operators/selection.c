// ONNX's operators whose sizes depend on the data. Each is an op with a padded result and a count, and a slice.
#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/graph/builtin.h"

// How far to look: into the source of a masked assignment, into two masks, and back for a NonZero of the same mask.
enum { DEEPEST_CHAIN = 256, DEEPEST_MASK = 4, FARTHEST_TWIN = 64 };

// A node that comes with a count has at most these outputs.
enum { MOST_OUTPUTS = 5 };

static weft_value_t integer_list(const weft_onnx_call_t *call, int64_t integer) {
  return weft_integers(call->graph, &integer, 1);
}

static weft_value_t trim(weft_onnx_call_t *call, weft_value_t padded, weft_value_t count, int64_t axis) {
  return WEFT_ONNX_APPLY(call, "slice", padded, integer_list(call, 0), count, integer_list(call, axis));
}

// As weft_onnx_forward(), into `out_values`.
static weft_status_t add_padded(weft_onnx_call_t *call, size_t count, weft_value_t *out_values) {
  weft_onnx_call_t padded = *call;
  padded.forwarded_outputs = count;
  padded.outputs = out_values;
  return weft_onnx_forward(&padded);
}

static weft_status_t trim_along(weft_onnx_call_t *call, int64_t axis) {
  weft_value_t results[2];
  WEFT_TRY(add_padded(call, 2, results));
  call->outputs[0] = trim(call, results[0], results[1], axis);
  return WEFT_OK;
}

// The two are one value, or the same few element-wise nodes on alike ones: `x[x < 0] = f(x[x < 0])` has its mask twice.
static bool are_alike(const weft_ir_value_t *a, const weft_ir_value_t *b, int depth) {
  if (a == b || !a || !b) return a == b;
  if (a->kind == WEFT_VALUE_LITERAL && b->kind == WEFT_VALUE_LITERAL) {
    return weft_types_equal(&a->type, &b->type) && weft_type_count(&a->type) == 1 &&
           memcmp(a->blob->data, b->blob->data, weft_type_bytes(&a->type)) == 0;
  }
  const weft_ir_node_t *left = a->producer;
  const weft_ir_node_t *right = b->producer;
  bool alike = left && right && left->op == right->op && (left->op->traits & WEFT_OP_ELEMENTWISE) &&
               left->input_count == right->input_count && depth < DEEPEST_MASK &&
               !weft_attributes_count(left->attributes) && !weft_attributes_count(right->attributes);
  for (uint32_t i = 0; alike && i < left->input_count; i++)
    alike = are_alike(left->inputs[i], right->inputs[i], depth + 1);
  return alike;
}

// PyTorch repeats the node for each tensor that one mask picks from. Sharing it leaves one count to read back.
static weft_status_t non_zero(weft_onnx_call_t *call) {
  const weft_graph_t *graph = call->graph;
  for (size_t back = 1; call->inputs.count == 1 && back <= WEFT_MIN(graph->nodes.count, FARTHEST_TWIN); back++) {
    const weft_ir_node_t *twin = graph->nodes.items[graph->nodes.count - back];
    if (twin->op != &weft_op_non_zero || twin->output_count != 2) continue;
    if (!are_alike(twin->inputs[0], weft_graph_value(graph, weft_onnx_input(call, 0)), 0)) continue;
    call->outputs[0] = trim(call, twin->outputs[0]->id, twin->outputs[1]->id, 1);
    return WEFT_OK;
  }
  return trim_along(call, 1);
}

static weft_status_t non_max_suppression(weft_onnx_call_t *call) {
  return trim_along(call, 0);
}

static weft_status_t compress(weft_onnx_call_t *call) {
  WEFT_REQUIRE(call->inputs.count == 2, WEFT_ERROR_FORMAT, "it needs two inputs, the data and the condition");
  const weft_onnx_attribute_t *axis = weft_onnx_attribute(call, "axis", WEFT_ONNX_KIND(INT));
  weft_value_t data = weft_onnx_input(call, 0);
  if (!axis) data = WEFT_ONNX_APPLY(call, "reshape", data, integer_list(call, -1));
  call->inputs.items[0] = weft_onnx_input(call, 1);
  call->inputs.count = 1;
  WEFT_TRY(trim_along(call, 0));
  weft_attribute_t along = weft_onnx_integer_attribute("axis", axis ? axis->i : 0);
  call->outputs[0] = weft_onnx_apply(call, "gather", &along, (weft_value_t[]){data, call->outputs[0]}, 2);
  return WEFT_OK;
}

static weft_status_t unique(weft_onnx_call_t *call) {
  enum { VALUES, INVERSE = 2, COUNT = MOST_OUTPUTS - 1 };
  int64_t axis = weft_onnx_integer(call, "axis", 0);
  weft_value_t results[MOST_OUTPUTS];
  WEFT_TRY(add_padded(call, MOST_OUTPUTS, results));
  for (size_t i = 0; i < COUNT; i++) {
    if (!weft_onnx_needs_output(call, i)) continue;
    call->outputs[i] = i == INVERSE ? results[i] : trim(call, results[i], results[COUNT], i == VALUES ? axis : 0);
  }
  return WEFT_OK;
}

// PyTorch exports `data[mask] = source` as
//
//     places = Transpose(NonZero(mask))
//     ScatterND(data, places, Slice(Reshape(source, [-1]), [0], Unsqueeze(Gather(Shape(places), 0)), [0]))
//
// or, from torch.export, with the updates Reshape(Expand(source, ReduceSum(Cast(Reshape(mask, [-1])))), [-1]).
// That is a masked_scatter, and needs no count. Nor does a source `f(x[mask])` of element-wise work, which is
// `f(x)[mask]`.

static const weft_ir_node_t *made_by(const weft_ir_value_t *value, const weft_op_def_t *op) {
  return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

static bool is_number(const weft_ir_value_t *value, double wanted) {
  double number;
  return value && weft_literal_scalar(value, &number) && number == wanted;
}

// The non_zero node behind Transpose(NonZero(mask)), or NULL.
static const weft_ir_node_t *match_places(const weft_ir_value_t *places) {
  const weft_ir_node_t *transpose = made_by(places, &weft_op_transpose);
  const weft_attribute_t *order = transpose ? weft_attributes_find(transpose->attributes, "perm") : NULL;
  if (!transpose || (order && (order->count != 2 || order->as.integers[0] != 1))) return NULL;
  const weft_ir_node_t *slice = made_by(transpose->inputs[0], &weft_op_slice);
  const weft_ir_node_t *found = slice ? made_by(slice->inputs[0], &weft_op_non_zero) : NULL;
  return found && found->output_count == 2 && slice->inputs[2] == found->outputs[1] ? found : NULL;
}

// What is reshaped to one axis, or NULL.
static const weft_ir_value_t *match_flattened(const weft_ir_value_t *value) {
  const weft_ir_node_t *reshape = made_by(value, &weft_op_reshape);
  return reshape && is_number(reshape->inputs[1], -1) ? reshape->inputs[0] : NULL;
}

// The source behind updates that are cut to the number of `places`, or NULL.
static const weft_ir_value_t *match_source(const weft_ir_value_t *updates, const weft_ir_value_t *places) {
  const weft_ir_node_t *slice = made_by(updates, &weft_op_slice);
  if (!slice || !is_number(slice->inputs[1], 0) || (weft_input(slice, 3) && !is_number(slice->inputs[3], 0)) ||
      (weft_input(slice, 4) && !is_number(slice->inputs[4], 1)))
    return NULL;
  const weft_ir_node_t *end = made_by(slice->inputs[2], &weft_op_unsqueeze);
  const weft_ir_node_t *size = end ? made_by(end->inputs[0], &weft_op_gather) : NULL;
  const weft_ir_node_t *shape = size && is_number(size->inputs[1], 0) ? made_by(size->inputs[0], &weft_op_shape) : NULL;
  bool fits = shape && shape->inputs[0] == places && !weft_attributes_count(shape->attributes);
  return fits ? match_flattened(slice->inputs[0]) : NULL;
}

// The source behind updates that are broadcast to the sum of `mask`, or NULL.
static const weft_ir_value_t *match_expanded_source(const weft_ir_value_t *updates, const weft_ir_value_t *mask) {
  const weft_ir_node_t *expand = made_by(match_flattened(updates), &weft_op_expand);
  const weft_ir_node_t *sum = expand ? made_by(expand->inputs[1], &weft_op_reduce_sum) : NULL;
  const weft_ir_node_t *cast = sum ? made_by(sum->inputs[0], &weft_op_cast) : NULL;
  return cast && are_alike(match_flattened(cast->inputs[0]), mask, 0) ? expand->inputs[0] : NULL;
}

typedef struct lifting {
  weft_onnx_call_t *call;
  const weft_ir_value_t *mask;  // What every row is picked by.
  bool builds;                  // Otherwise it only looks.
  weft_table_t seen;            // From a value to its twin over whole tensors.
} lifting_t;

static weft_value_t lift_value(lifting_t *self, const weft_ir_value_t *value, int depth);

static weft_value_t lift_node(lifting_t *self, const weft_ir_node_t *node, int depth) {
  weft_onnx_call_t *call = self->call;
  weft_value_t *inputs = WEFT_NEW(&call->reader->pool, weft_value_t, node->input_count);
  if (!inputs) return WEFT_NONE;
  if (node->op == &weft_op_gather_nd) {
    const weft_ir_node_t *picked = match_places(node->inputs[1]);
    if (!picked || weft_attribute_int(node->attributes, "batch_dims", 0)) return WEFT_NONE;
    if (self->mask && !are_alike(self->mask, picked->inputs[0], 0)) return WEFT_NONE;
    self->mask = picked->inputs[0];
    return node->inputs[0]->id;
  }
  if (!(node->op->traits & WEFT_OP_ELEMENTWISE)) return WEFT_NONE;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] && !(inputs[i] = lift_value(self, node->inputs[i], depth + 1))) return WEFT_NONE;
  }
  if (!self->builds) return node->outputs[0]->id;
  weft_node_spec_t spec = {.struct_size = sizeof spec,
                           .op = node->op->name,
                           .name = node->name,
                           .inputs = inputs,
                           .input_count = node->input_count,
                           .attributes = node->attributes,
                           .attribute_count = weft_attributes_count(node->attributes),
                           .output_count = 1};
  weft_value_t whole;
  weft_graph_add_node(call->graph, &spec, &whole);
  return whole;
}

// WEFT_NONE unless the value is one number, or element-wise work on such numbers and on rows that one mask picks.
static weft_value_t lift_value(lifting_t *self, const weft_ir_value_t *value, int depth) {
  const weft_type_t *type = &value->type;
  if (type->rank == 0 || (type->rank == 1 && type->dims[0] == 1)) return value->id;
  weft_value_t *twin = weft_table_get_pointer(&self->seen, value);
  if (twin) return *twin;
  if (!value->producer || depth > DEEPEST_CHAIN) return WEFT_NONE;
  weft_value_t whole = lift_node(self, value->producer, depth);
  weft_table_put_pointer(&self->seen, value, weft_pool_copy(self->seen.pool, &whole, 1, sizeof whole));
  return whole;
}

// WEFT_NONE unless the source is element-wise work on what `mask` picks.
static weft_value_t lift_source(weft_onnx_call_t *call, const weft_ir_value_t *source, const weft_ir_value_t *mask) {
  weft_pool_t *pool = &call->reader->pool;
  lifting_t look = {call, .seen.pool = pool};
  if (!lift_value(&look, source, 0) || !are_alike(look.mask, mask, 0)) return WEFT_NONE;
  return lift_value(&(lifting_t){call, .builds = true, .seen.pool = pool}, source, 0);
}

// The mask that is broadcast to the shape of `data`, or NULL.
static const weft_ir_value_t *match_broadcast(const weft_ir_value_t *mask, weft_value_t data) {
  const weft_ir_node_t *expand = made_by(mask, &weft_op_expand);
  const weft_ir_node_t *shape = expand ? made_by(expand->inputs[1], &weft_op_shape) : NULL;
  return shape && shape->inputs[0]->id == data && !weft_attributes_count(shape->attributes) ? expand->inputs[0] : NULL;
}

static weft_status_t scatter_nd(weft_onnx_call_t *call) {
  weft_value_t data = weft_onnx_input(call, 0);
  const weft_ir_value_t *places = weft_graph_value(call->graph, weft_onnx_input(call, 1));
  const weft_ir_value_t *updates = weft_graph_value(call->graph, weft_onnx_input(call, 2));
  const weft_ir_node_t *picked = call->inputs.count == 3 ? match_places(places) : NULL;
  if (!picked || strcmp(weft_onnx_string(call, "reduction", "none"), "none") != 0) return weft_onnx_forward(call);
  const weft_ir_value_t *mask = match_broadcast(picked->inputs[0], data);
  const weft_ir_value_t *source = mask ? match_source(updates, places) : NULL;
  bool is_traced = source;
  if (!is_traced) source = match_expanded_source(updates, mask = picked->inputs[0]);
  weft_value_t whole = source ? lift_source(call, source, mask) : WEFT_NONE;
  // Any other source of the second form may be one number, to be repeated.
  if (!is_traced && !whole) return weft_onnx_forward(call);
  weft_attribute_t to_bool = weft_onnx_integer_attribute("to", WEFT_BOOL);
  weft_onnx_set_input(call, 1, weft_onnx_apply(call, "cast", &to_bool, &mask->id, 1));
  weft_onnx_set_input(call, 2, whole ? whole : source->id);
  call->op = "masked_scatter";
  call->attributes.count = 0;
  weft_onnx_set_attribute(call, weft_onnx_integer_attribute("whole_source", whole != WEFT_NONE));
  weft_onnx_set_attribute(call, weft_onnx_integer_attribute("broadcasts", is_traced));
  return weft_onnx_forward(call);
}

const weft_onnx_operator_t weft_onnx_selection_operators[] = {
    {"Compress", .op = "true_positions", .translate = compress},
    {"NonMaxSuppression", .op = "non_max_suppression", .passed = "center_point_box", .translate = non_max_suppression},
    {"NonZero", .op = "non_zero", .translate = non_zero},
    {"ScatterND", .op = "scatter_nd", .passed = "reduction", .translate = scatter_nd},
    {"Unique", .op = "unique", .passed = "axis sorted", .translate = unique},
    {0},
};
