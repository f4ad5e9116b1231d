// The gradient of an epilogue's activation, through the rule of each of its stages.
#include "ops/epilogue/epilogue.h"
#include "runtime/ir/build/backward.h"

weft_status_t weft_activation_gradient(weft_graph_t *graph, const weft_activation_t *activation,
                                       weft_ir_value_t *argument, weft_ir_value_t *given,
                                       weft_ir_value_t **out_gradient) {
  weft_ir_value_t *operands[WEFT_MAX_STAGES + 1][3] = {{argument}};
  weft_ir_node_t nodes[WEFT_MAX_STAGES];
  for (int32_t i = 0; i < activation->count; i++) {
    const struct weft_stage *stage = &activation->stages[i];
    uint32_t arity = stage->op->required_inputs;
    for (uint32_t j = 1; j < arity; j++)
      operands[i][j] = weft_build_scalar(graph, given->type.dtype, stage->operands[j - 1]);
    operands[i + 1][0] = weft_build(graph, stage->op, NULL, operands[i], arity);
    nodes[i] = (weft_ir_node_t){.graph = graph,
                                .op = stage->op,
                                .inputs = operands[i],
                                .input_count = arity,
                                .outputs = operands[i + 1],
                                .output_count = 1};
  }
  weft_ir_value_t *gradient = activation->is_self_gated ? WEFT_BUILD(graph, mul, given, argument) : given;
  WEFT_TRY(weft_graph_report(graph));
  for (int32_t i = activation->count; i--;) {
    weft_ir_value_t *found[3] = {0};
    WEFT_TRY(weft_backward_run(&(weft_backward_t){graph, &nodes[i], &gradient, (bool[3]){true}, found}));
    gradient = found[0] ? found[0] : weft_build_zeros(graph, &given->type);
  }
  if (activation->is_self_gated)
    gradient = WEFT_BUILD(graph, add, gradient, WEFT_BUILD(graph, mul, given, operands[activation->count][0]));
  *out_gradient = gradient;
  return weft_graph_report(graph);
}
