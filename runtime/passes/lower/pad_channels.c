// Pads the few input channels of a 16-bit convolution, such as an image's three, with zeros to the eight that tensor
// cores load at a time. The weights are padded once. The input is padded by element-wise nodes, which join the chain
// that casts it and puts its channels last, so a network's first layer gains no step.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/match.h"

enum { PADDED = 8, LEAST_CAPABILITY = 80, MOST_DEPTH = 8 };

// With one channel, the direct kernel does an eighth of the work. After a step that is no chain, padding would add one.
static bool is_narrow(const weft_ir_node_t *node) {
  if (node->op != &weft_op_conv) return false;
  const weft_ir_node_t *producer = node->inputs[0]->producer;
  if (producer && !(producer->op->traits & WEFT_OP_ELEMENTWISE) && !producer->op->view) return false;
  const weft_type_t *x = &node->inputs[0]->type;
  return weft_dtype_is_half(x->dtype) && x->dims[1] > 1 && x->dims[1] < PADDED && node->inputs[1]->constant &&
         weft_attribute_int(node->attributes, "group", 1) == 1;
}

// `first` in the channels below `count`, and `rest` in the others. The last `rank` axes start with the channels.
static weft_ir_value_t *choose(weft_graph_t *graph, int32_t rank, int64_t count, weft_ir_value_t *first,
                               weft_ir_value_t *rest) {
  bool is_first[PADDED];
  for (int i = 0; i < PADDED; i++) is_first[i] = i < count;
  weft_type_t type = {WEFT_BOOL, rank, {PADDED, 1, 1, 1}};
  return WEFT_BUILD(graph, where, weft_build_literal(graph, &type, is_first), first, rest);
}

// The value with its last channel repeated. Element-wise nodes that serve only the convolution are repeated on such
// values, so that they stay in one chain.
static weft_ir_value_t *extended(weft_rewrite_t *rewrite, const weft_ir_value_t *value, int32_t rank, int depth) {
  weft_graph_t *graph = rewrite->graph;
  int32_t axis = value->type.rank - rank;
  if (axis < 0 || value->type.dims[axis] == 1) return weft_replacement_of(rewrite, value);
  const weft_ir_node_t *producer = weft_match_sole(rewrite, value, NULL);
  if (producer && (producer->op->traits & WEFT_OP_ELEMENTWISE) && !value->constant && depth < MOST_DEPTH) {
    weft_ir_value_t *inputs[3];
    for (uint32_t i = 0; i < producer->input_count; i++)
      inputs[i] = extended(rewrite, producer->inputs[i], rank, depth + 1);
    return weft_build(graph, producer->op, producer->attributes, inputs, producer->input_count);
  }
  weft_ir_value_t *result = NULL;
  for (int64_t count = value->type.dims[axis]; count > 0; count--) {
    weft_ir_value_t *channel = weft_build_slice(graph, weft_replacement_of(rewrite, value), axis, count - 1, count);
    result = result ? choose(graph, rank, count, channel, result) : channel;
  }
  return result;
}

static bool pad_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (!is_narrow(node) || rewrite->options->kernels == WEFT_KERNELS_LIBRARY ||
      rewrite->target->compute_capability < LEAST_CAPABILITY)
    return false;
  weft_graph_t *graph = rewrite->graph;
  const weft_type_t *x = &node->inputs[0]->type;
  weft_ir_value_t *zero = weft_build_scalar(graph, x->dtype, 0);
  weft_ir_value_t *image =
      choose(graph, x->rank - 1, x->dims[1], extended(rewrite, node->inputs[0], x->rank - 1, 0), zero);
  weft_type_t missing = node->inputs[1]->type;
  missing.dims[1] = PADDED - x->dims[1];
  weft_ir_value_t *parts[] = {weft_replacement_of(rewrite, node->inputs[1]),
                              weft_build_broadcast(graph, zero, &missing)};
  weft_ir_value_t *filters = weft_build_concat(graph, parts, 2, 1);
  weft_ir_node_t model = weft_rewrite_model(rewrite, node);
  model.inputs[0] = image;
  model.inputs[1] = filters;
  weft_rewrite_add(rewrite, node, &model);
  return true;
}

const weft_pass_t weft_pass_pad_channels = {.concerns = is_narrow, .rule = pad_rule};
