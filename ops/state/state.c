// update_state(state, next). It is no step: runtime/passes/lower/place_state.c has other steps write the state.
#include "runtime/ir/graph/builtin.h"

static weft_status_t update_check(const weft_ir_node_t *node) {
  WEFT_EXPECT(node->inputs[WEFT_UPDATE_STATE]->kind == WEFT_VALUE_STATE, "%s is no state",
              weft_value_label(node->inputs[WEFT_UPDATE_STATE]).text);
  return WEFT_OK;
}

static weft_status_t update_infer(const weft_ir_node_t *node) {
  const weft_ir_value_t *state = node->inputs[WEFT_UPDATE_STATE];
  const weft_type_t *next = &node->inputs[WEFT_UPDATE_NEXT]->type;
  bool fits = next->dtype == state->type.dtype && next->rank == state->type.rank;
  for (int32_t i = 0; fits && i < next->rank; i++) fits = weft_dims_agree(next->dims[i], state->type.dims[i]);
  WEFT_EXPECT(fits, "state %s is %s, but its next value is %s", weft_value_label(state).text,
              WEFT_SHOW_INPUT(node, WEFT_UPDATE_STATE), WEFT_SHOW_INPUT(node, WEFT_UPDATE_NEXT));
  return WEFT_OK;
}

const weft_op_def_t weft_op_update_state = {
    .name = "update_state",
    .traits = WEFT_OP_STRUCTURED | WEFT_OP_EFFECT,
    .required_inputs = 2,
    .attributes = "guarded:int",  // A launch that fails leaves the state as it was.
    .check = update_check,
    .infer = update_infer,
};
