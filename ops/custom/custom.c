// Registering a custom op, and calling its callbacks.
#include "ops/custom/custom.h"

#include "runtime/base/context.h"

static weft_status_t call_with(const weft_ir_node_t *node, void *const *addresses, weft_custom_invoke_t *invoke,
                               weft_stream_t stream, weft_tensor_t *tensors) {
  const weft_custom_op_t *op = node->op->row;
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    tensors[i] = (weft_tensor_t){weft_operand(node, i)->type, addresses ? addresses[i] : NULL};
  }
  weft_custom_call_t call = {op->user,          node->attributes,  weft_attributes_count(node->attributes),
                             tensors,           node->input_count, tensors + node->input_count,
                             node->output_count};
  const char *problem = invoke(op, &call, stream);
  WEFT_REQUIRE(!problem, addresses ? WEFT_ERROR_FAULT : WEFT_ERROR_GRAPH, "%s", problem);
  for (uint32_t i = 0; !addresses && i < node->output_count; i++) {
    WEFT_TRY(weft_type_check(&call.outputs[i].type));
    WEFT_EXPECT(weft_type_is_static(&call.outputs[i].type), "its shape rule left output %u open", i);
    weft_type_t *type = &node->outputs[i]->type;
    *type = (weft_type_t){.dtype = call.outputs[i].type.dtype, .rank = call.outputs[i].type.rank};
    memcpy(type->dims, call.outputs[i].type.dims, type->rank * sizeof *type->dims);
  }
  return WEFT_OK;
}

weft_status_t weft_custom_call(const weft_ir_node_t *node, void *const *addresses, weft_custom_invoke_t *invoke,
                               weft_stream_t stream) {
  const weft_context_t *context = node->graph->pool.context;
  weft_tensor_t *tensors = weft_allocate(context, weft_operand_count(node), sizeof *tensors);
  weft_status_t status = tensors ? call_with(node, addresses, invoke, stream, tensors) : WEFT_ERROR_MEMORY;
  weft_release(context, tensors);
  return status;
}

static const char *invoke_infer(const weft_custom_op_t *op, const weft_custom_call_t *call, weft_stream_t stream) {
  (void)stream;
  return op->infer(call);
}

static weft_status_t custom_infer(const weft_ir_node_t *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (!weft_type_is_static(&node->inputs[i]->type)) return WEFT_OK;
  }
  return weft_custom_call(node, NULL, invoke_infer, NULL);
}

static const char *invoke_reference(const weft_custom_op_t *op, const weft_custom_call_t *call, weft_stream_t stream) {
  (void)stream;
  return op->reference(call);
}

static weft_status_t custom_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                      const weft_array_t *outputs) {
  const weft_context_t *context = node->graph->pool.context;
  void **addresses = weft_allocate(context, weft_operand_count(node), sizeof *addresses);
  WEFT_CHECK_MEMORY(addresses);
  for (uint32_t i = 0; i < node->input_count; i++) addresses[i] = inputs[i].data;
  for (uint32_t i = 0; i < node->output_count; i++) addresses[node->input_count + i] = outputs[i].data;
  weft_status_t status = weft_custom_call(node, addresses, invoke_reference, NULL);
  weft_release(context, addresses);
  return status;
}

weft_status_t weft_context_register_op(weft_context_t *context, const weft_custom_op_t *op) {
  weft_custom_op_t read;
  WEFT_TRY(weft_read_options(op, sizeof read, &read));
  WEFT_REQUIRE(context && read.name && read.infer, WEFT_ERROR_ARGUMENT,
               "a custom op needs a context, a name and a shape rule");
  WEFT_REQUIRE(!weft_op_find_in(context, read.name), WEFT_ERROR_ARGUMENT, "there is an op \"%s\" already", read.name);
  weft_op_def_t definition = {
      .name = read.name = weft_pool_string(&context->pool, read.name),
      .traits = WEFT_OP_CUSTOM | WEFT_OP_AT_LAUNCH,
      .optional_inputs = WEFT_MANY,
      .extra_outputs = WEFT_MANY,
      .infer = custom_infer,
      .reference = read.reference ? custom_reference : NULL,
  };
  definition.row = weft_pool_copy(&context->pool, &read, 1, sizeof read);
  weft_op_def_t *copy = weft_pool_copy(&context->pool, &definition, 1, sizeof definition);
  WEFT_CHECK_MEMORY(definition.name && definition.row && copy &&
                    weft_table_put_string(&context->ops, definition.name, copy));
  return WEFT_OK;
}
