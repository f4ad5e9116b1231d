// Fused groups of element-wise nodes, whose regions hold the members: a chain, which has one output, and a bundle.
#include "ops/elementwise/elementwise.h"
#include "runtime/ir/build/evaluate.h"

static weft_status_t chain_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->output_count; i++)
    node->outputs[i]->type = node->regions[0]->outputs.items[i].value->type;
  return WEFT_OK;
}

static weft_status_t chain_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                     const weft_array_t *outputs) {
  return weft_evaluate_graph(node->regions[0], inputs, outputs);
}

const weft_op_def_t weft_op_chain = {
    .name = "chain",
    .traits = WEFT_OP_INTERNAL,
    .optional_inputs = WEFT_MAX_OPERANDS - 1,
    .infer = chain_infer,
    .reference = chain_reference,
};

const weft_op_def_t weft_op_bundle = {
    .name = "bundle",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_AT_LAUNCH,
    .optional_inputs = WEFT_MANY,
    .extra_outputs = WEFT_MANY,
    .attributes = "count:int reads:ints",
    .infer = chain_infer,
    .reference = chain_reference,
};
