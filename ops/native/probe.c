// The probe: a node that hands a value to the host just after it is made.
#include "ops/native/native.h"

static weft_status_t probe_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                     const weft_array_t *outputs) {
  (void)outputs;
  weft_probe_t *probe = node->payload.binding.address;
  probe->type = node->inputs[0]->type;
  probe->take(probe, inputs[0].data, SIZE_MAX);
  return WEFT_OK;
}

const weft_op_def_t weft_op_probe = {
    .name = "probe",
    .traits = WEFT_OP_INTERNAL | WEFT_OP_EFFECT | WEFT_OP_ON_HOST,
    .required_inputs = 1,
    .reference = probe_reference,
};
