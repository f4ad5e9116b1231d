// A fused group of element-wise nodes. Its region holds the members, and has one output.
#include "ops/elementwise/elementwise.h"
#include "runtime/ir/build/evaluate.h"

static weft_status_t chain_infer(const weft_ir_node_t *node) {
  *weft_output_type(node) = node->regions[0]->outputs.items[0].value->type;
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
