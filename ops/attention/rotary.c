// Rotary position embedding: turns pairs of each head's elements by the angles of the token's position. A single
// position is that of the first token, as ONNX Runtime has it.
#include <inttypes.h>

#include "ops/attention/heads.h"

enum { X, COSINES, SINES, POSITIONS };

// With no count given, whole heads turn, so the table says how wide they are.
static int64_t head_count(const weft_ir_node_t *node, int64_t width) {
  int64_t given = weft_attribute_int(node->attributes, "num_heads", 0);
  const weft_type_t *x = &node->inputs[X]->type;
  const weft_type_t *table = &node->inputs[COSINES]->type;
  if (given || width || x->rank != 3 || !table->rank || !weft_dim_from_end(table, 1)) return given;
  return x->dims[2] < 0 || weft_dim_from_end(table, 1) < 0 ? 1 : x->dims[2] / 2 / weft_dim_from_end(table, 1);
}

static bool is_offset(const weft_ir_value_t *positions) {
  return positions->type.rank == 0 || (positions->type.rank == 1 && weft_dims_agree(positions->type.dims[0], 1));
}

// The shape of x as [B, H, S, D], and how many of the D elements turn.
static weft_status_t find_turned(const weft_ir_node_t *node, weft_type_t *out_heads, int64_t *out_width) {
  int64_t width = weft_attribute_int(node->attributes, "rotary_embedding_dim", 0);
  WEFT_TRY(weft_heads_type(node, X, head_count(node, width), out_heads));
  int64_t head = out_heads->dims[3];
  *out_width = width ? width : head;
  WEFT_EXPECT(width >= 0 && (head < 0 || (*out_width <= head && *out_width % 2 == 0)),
              "cannot turn %" PRId64 " elements of the heads %s in pairs", *out_width,
              WEFT_SHOW(node->graph, out_heads));
  return WEFT_OK;
}

static weft_status_t rotary_infer(const weft_ir_node_t *node) {
  weft_type_t heads = {0};
  int64_t width = 0;
  WEFT_TRY(find_turned(node, &heads, &width));
  const weft_ir_value_t *positions = weft_input(node, POSITIONS);
  weft_type_t tokens = WEFT_TYPE(heads.dtype, heads.dims[0], heads.dims[2]);
  WEFT_EXPECT(
      !positions || is_offset(positions) || (positions->type.rank == 2 && weft_shape_fits(&positions->type, &tokens)),
      "%s is not a position for each token of %s", WEFT_SHOW_INPUT(node, POSITIONS), WEFT_SHOW_INPUT(node, X));
  for (uint32_t i = COSINES; i <= SINES; i++) {
    WEFT_TRY(weft_expect_float(node, i));
    const weft_type_t *table = &node->inputs[i]->type;
    bool fits = table->rank == (positions ? 2 : 3) &&
                (width < 0 || weft_dims_agree(weft_dim_from_end(table, 1), width / 2)) &&
                (positions || weft_shape_fits(&WEFT_TYPE(table->dtype, table->dims[0], table->dims[1]), &tokens));
    WEFT_EXPECT(fits, "%s does not have an angle for each %s and each pair that turns in %s", WEFT_SHOW_INPUT(node, i),
                positions ? "position" : "token", WEFT_SHOW(node->graph, &heads));
  }
  *weft_output_type(node) = node->inputs[X]->type;
  return WEFT_OK;
}

// A table's rows for the tokens, shaped to broadcast to `pairs`, whose axis `partners` runs within a pair.
static weft_ir_value_t *angles(weft_graph_t *graph, const weft_ir_node_t *node, uint32_t input,
                               const weft_type_t *pairs, int32_t partners) {
  weft_ir_value_t *rows = node->inputs[input];
  weft_ir_value_t *positions = weft_input(node, POSITIONS);
  if (positions && is_offset(positions)) {
    positions =
        WEFT_BUILD(graph, add, weft_build_cast(graph, positions, WEFT_I64), weft_positions(graph, 0, pairs->dims[2]));
    positions = weft_build_reshape(graph, positions, &WEFT_TYPE(WEFT_I64, 1, pairs->dims[2]));
  }
  if (positions) rows = WEFT_BUILD(graph, gather, rows, positions);
  weft_type_t shape =
      WEFT_TYPE(pairs->dtype, rows->type.dims[0], 1, rows->type.dims[1], pairs->dims[3], pairs->dims[4]);
  shape.dims[partners] = 1;
  return weft_build_reshape(graph, rows, &shape);
}

static weft_ir_value_t *turn(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t *x) {
  const int64_t *dims = x->type.dims;
  int32_t partners = weft_attribute_int(node->attributes, "interleaved", 0) ? 4 : 3;
  weft_type_t pairs = WEFT_TYPE(x->type.dtype, dims[0], dims[1], dims[2], dims[3] / 2, dims[3] / 2);
  pairs.dims[partners] = 2;
  weft_ir_value_t *cosines = angles(graph, node, COSINES, &pairs, partners);
  weft_ir_value_t *sines = angles(graph, node, SINES, &pairs, partners);
  weft_ir_value_t *turned = WEFT_BUILD_WITH(graph, rotate, WEFT_ATTRIBUTES(WEFT_INT("axis", partners - pairs.rank)),
                                            weft_build_reshape(graph, x, &pairs), cosines, sines);
  return weft_build_reshape(graph, turned, &x->type);
}

static weft_status_t rotary_expand(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  weft_type_t heads = {0};
  int64_t width = 0;
  WEFT_TRY(find_turned(node, &heads, &width));
  weft_ir_value_t *x = weft_heads_split(graph, node->inputs[X], &heads);
  weft_ir_value_t *parts[] = {turn(graph, node, weft_build_slice(graph, x, 3, 0, width)),
                              weft_build_slice(graph, x, 3, width, heads.dims[3])};
  x = width < heads.dims[3] ? weft_build_concat(graph, parts, 2, 3) : parts[0];
  *out_values = weft_heads_merge(graph, x, weft_output_type(node));
  return WEFT_OK;
}

const weft_op_def_t weft_op_rotary_embedding = {
    .name = "rotary_embedding",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 3,
    .optional_inputs = 1,
    .attributes = "num_heads:int rotary_embedding_dim:int interleaved:int",
    .infer = rotary_infer,
    .expand = rotary_expand,
};
