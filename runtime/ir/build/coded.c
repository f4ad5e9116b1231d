// Keeping the coded types away from the ops that cannot read them.
#include "runtime/ir/build/coded.h"

static const weft_ir_value_t *coded_input(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (weft_input_is_read(node, i) && weft_dtype_is_coded(node->inputs[i]->type.dtype)) return node->inputs[i];
  }
  return NULL;
}

// It reads codes, or passes whole tensors on without looking.
static bool takes_codes(const weft_op_def_t *op) {
  return (op->traits & (WEFT_OP_READS_CODES | WEFT_OP_STRUCTURED | WEFT_OP_CUSTOM | WEFT_OP_EFFECT)) ||
         op == &weft_op_identity || op == &weft_op_reshape;
}

static bool only_moves(const weft_op_def_t *op) {
  return (op->traits & WEFT_OP_MOVES) || op == &weft_op_copy || op == &weft_op_where;
}

// A composite is judged by its expansion.
weft_status_t weft_coded_check(const weft_ir_node_t *node) {
  const weft_ir_value_t *coded = coded_input(node);
  const weft_op_def_t *op = node->op;
  WEFT_EXPECT(!coded || takes_codes(op) || only_moves(op) || op == &weft_op_cast || (op->traits & WEFT_OP_COMPOSITE),
              "does not take %s: cast or dequantise it first", weft_dtype_name(coded->type.dtype));
  return WEFT_OK;
}

static weft_ir_value_t *convert(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *x, weft_dtype_t dtype,
                                const weft_attribute_t *encoding) {
  if (!weft_dtype_is_coded(dtype)) return WEFT_BUILD_OP(graph, op, WEFT_ATTRIBUTES(WEFT_INT("to", dtype)), x);
  return WEFT_BUILD_OP(
      graph, op,
      WEFT_ATTRIBUTES(WEFT_INT("to", dtype), WEFT_INT("saturate", weft_attribute_int(encoding, "saturate", 1)),
                      WEFT_STRING("round_mode", weft_attribute_string(encoding, "round_mode", "up"))),
      x);
}

weft_ir_value_t *weft_build_cast_with(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype,
                                      const weft_attribute_t *encoding) {
  return x->type.dtype == dtype ? x : convert(graph, &weft_op_cast, x, dtype, encoding);
}

weft_ir_value_t *weft_build_copy(weft_graph_t *graph, weft_ir_value_t *x) {
  if (!weft_dtype_is_coded(x->type.dtype)) return WEFT_BUILD(graph, copy, x);
  return convert(graph, &weft_op_encode, x, x->type.dtype, WEFT_ATTRIBUTES(WEFT_INT("saturate", 0)));
}

// Float32 holds every coded number. An integer keeps its low bits by way of a byte.
static weft_ir_value_t *spell_cast(weft_graph_t *graph, const weft_ir_node_t *node) {
  weft_ir_value_t *x = node->inputs[0];
  weft_dtype_t to = weft_output_type(node)->dtype;
  if (!weft_dtype_is_coded(to))
    return weft_build_cast(graph, convert(graph, &weft_op_decode, x, weft_dtype_is_float(to) ? to : WEFT_F32, NULL),
                           to);
  if (!weft_dtype_is_coded(x->type.dtype)) {
    bool wraps = weft_dtype_class(to) != WEFT_CLASS_REAL && x->type.dtype != WEFT_F32;
    x = weft_build_cast(graph, wraps ? weft_build_cast(graph, x, WEFT_U8) : x, WEFT_F32);
  }
  return convert(graph, &weft_op_encode, x, to, node->attributes);
}

static weft_ir_value_t *spell_move(weft_graph_t *graph, const weft_ir_node_t *node) {
  weft_ir_value_t **inputs = WEFT_NEW(&graph->pool, weft_ir_value_t *, node->input_count);
  if (!inputs) return weft_graph_record(graph, WEFT_ERROR_MEMORY, NULL);
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_ir_value_t *input = node->inputs[i];
    inputs[i] = input && weft_dtype_is_coded(input->type.dtype) ? weft_build_cast(graph, input, WEFT_F32) : input;
  }
  return convert(graph, &weft_op_encode, weft_build(graph, node->op, node->attributes, inputs, node->input_count),
                 weft_output_type(node)->dtype, WEFT_ATTRIBUTES(WEFT_INT("saturate", 0)));
}

bool weft_coded_spell(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  bool is_cast = node->op == &weft_op_cast;
  if (!is_cast && (takes_codes(node->op) || !only_moves(node->op))) return false;
  if (!coded_input(node) && !weft_dtype_is_coded(weft_output_type(node)->dtype)) return false;
  *out_values = is_cast ? spell_cast(graph, node) : spell_move(graph, node);
  return true;
}
