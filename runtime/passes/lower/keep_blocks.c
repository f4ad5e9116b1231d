// Keeps matrices in blocks packed. Products and lookups read their parts, and any other user gets a matrix that is
// unpacked by each launch.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewrite/block_form.h"

static bool is_unpack(const weft_ir_node_t *node) {
  return node->op == &weft_op_unpack_blocks;
}

static weft_status_t blocks_analyze(weft_rewrite_t *rewrite) {
  weft_table_t *made = rewrite->state = WEFT_NEW(&rewrite->pool, weft_table_t, 1);
  WEFT_CHECK_MEMORY(made);
  made->pool = &rewrite->pool;
  return WEFT_OK;
}

// Made once for all that read the same elements in the same shape, as a table and the product that is tied to it do.
static weft_ir_value_t *interleaved(weft_rewrite_t *rewrite, weft_ir_value_t *part, int64_t bytes) {
  if (!part) return NULL;
  int64_t key[] = {(intptr_t)weft_before_reshapes(part), part->type.dims[0], bytes};
  weft_ir_value_t *made = weft_table_get(rewrite->state, key, sizeof key);
  if (made) return made;
  made = WEFT_BUILD_WITH(rewrite->graph, interleave, WEFT_ATTRIBUTES(WEFT_INT("bytes", bytes)),
                         weft_build_cast(rewrite->graph, part, weft_dtype_widened(part->type.dtype)));
  if (made->constant) weft_table_put(rewrite->state, key, sizeof key, made);
  return made;
}

// Makes the parts of a matrix as the target reads them, and gives `attributes` with those of its format added.
static const weft_attribute_t *take_parts(weft_rewrite_t *rewrite, const weft_ir_value_t *matrix,
                                          weft_block_form_t form, const weft_attribute_t *attributes,
                                          weft_ir_value_t **out_parts) {
  weft_blocks_t blocks = weft_blocks_of(form.unpack);
  bool interleaves = rewrite->target->wanted_passes & WEFT_WANTS_PACKING;
  for (uint32_t part = 0; part < WEFT_BLOCKS_PARTS; part++) {
    int64_t bytes = part ? WEFT_INTERLEAVED_BYTES : weft_packed_bytes(WEFT_INTERLEAVED_DEPTH, blocks.bits);
    out_parts[part] = weft_replacement_part(rewrite, matrix, part);
    if (interleaves) out_parts[part] = interleaved(rewrite, out_parts[part], bytes);
  }
  return weft_attributes_merge(
      &rewrite->pool, attributes,
      WEFT_ATTRIBUTES(WEFT_INT("bits", blocks.bits), WEFT_INT("block_size", blocks.block_size),
                      WEFT_INT("depth", blocks.depth), WEFT_INT("rounds_inputs", blocks.rounds_inputs),
                      WEFT_INT("interleaved_rows", interleaves ? matrix->type.dims[form.is_depth_first] : -1)));
}

static bool matches(const weft_ir_value_t *matrix, bool is_depth_first, weft_block_form_t *out_form) {
  return matrix->type.rank == 2 && weft_match_blocks(matrix, out_form) && out_form->is_depth_first == is_depth_first;
}

static bool replace_product(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  weft_block_form_t form;
  if (!matches(node->inputs[1], true, &form)) return false;
  weft_ir_value_t *parts[WEFT_BLOCKS_PARTS];
  const weft_attribute_t *attributes = take_parts(rewrite, node->inputs[1], form, node->attributes, parts);
  return weft_replace(
      rewrite, node->outputs[0],
      WEFT_BUILD_WITH(rewrite->graph, block_product, attributes, weft_replacement_of(rewrite, node->inputs[0]),
                      parts[WEFT_BLOCKS_CODES], weft_replacement_of(rewrite, weft_input(node, WEFT_INPUT_BIAS)),
                      weft_replacement_of(rewrite, weft_input(node, WEFT_INPUT_RESIDUAL)), parts[WEFT_BLOCKS_SCALES],
                      parts[WEFT_BLOCKS_ZEROS]));
}

static bool replace_by_rows(weft_rewrite_t *rewrite, const weft_ir_value_t *matrix, const weft_ir_value_t *indices) {
  weft_block_form_t form;
  if (!matches(matrix, false, &form)) return false;
  weft_ir_value_t *inputs[WEFT_BLOCKS_AFTER] = {[WEFT_BLOCKS_INDICES] = weft_replacement_of(rewrite, indices)};
  const weft_attribute_t *attributes =
      take_parts(rewrite, matrix, form, WEFT_ATTRIBUTES(WEFT_INT("to", matrix->type.dtype)), inputs);
  return weft_replace(rewrite, rewrite->node->outputs[0],
                      weft_build(rewrite->graph, &weft_op_gather_blocks, attributes, inputs, WEFT_COUNT(inputs)));
}

static bool blocks_rule(weft_rewrite_t *rewrite, const weft_ir_node_t *node) {
  if (is_unpack(node)) return replace_by_rows(rewrite, node->outputs[0], NULL);
  if (node->op == &weft_op_product) return replace_product(rewrite, node);
  int32_t axis = 0;
  return node->op == &weft_op_gather && weft_node_axis(node, 0, &axis) == WEFT_OK && axis == 0 &&
         replace_by_rows(rewrite, node->inputs[0], node->inputs[1]);
}

const weft_pass_t weft_pass_keep_blocks = {.concerns = is_unpack, .analyze = blocks_analyze, .rule = blocks_rule};
