// Nodes that move no data: those that mark a value's lifetime, and those that only order others.
#include "ops/native/native.h"

weft_status_t weft_expect_only_versions(const weft_ir_node_t *node) {
  WEFT_EXPECT(!node->output_count || weft_written_input(node, node->output_count - 1) >= 0,
              "has an output that no write gives");
  return WEFT_OK;
}

static weft_status_t do_nothing(const weft_ir_node_t *node, const weft_array_t *inputs, const weft_array_t *outputs) {
  (void)node, (void)inputs, (void)outputs;
  return WEFT_OK;
}

static weft_status_t init_check(const weft_ir_node_t *node) {
  WEFT_EXPECT(!node->inputs[0]->producer, "%s is computed by %s", weft_value_label(node->inputs[0]).text,
              weft_node_label(node->inputs[0]->producer).text);
  return WEFT_OK;
}

// Binding replaces these two.
const weft_op_def_t weft_op_init = {.name = "init",
                                    .traits = WEFT_OP_STRUCTURED,
                                    .required_inputs = 1,
                                    .memories = WEFT_ANY_MEMORY,
                                    .check = init_check};
const weft_op_def_t weft_op_drop = {
    .name = "drop", .traits = WEFT_OP_STRUCTURED, .required_inputs = 1, .memories = WEFT_ANY_MEMORY};

// Stands in for a node that has control edges but computes nothing. It is no step: it passes the edges on.
const weft_op_def_t weft_op_anchor = {.name = "anchor",
                                      .traits = WEFT_OP_INTERNAL | WEFT_OP_EFFECT,
                                      .optional_inputs = WEFT_MANY,
                                      .memories = WEFT_ANY_MEMORY};

const weft_op_def_t weft_op_barrier = {.name = "barrier", .traits = WEFT_NATIVE_TRAITS, .reference = do_nothing};

static weft_status_t named_check(const weft_ir_node_t *node) {
  WEFT_EXPECT(weft_attributes_find(node->attributes, "binding"), "has no name to be bound by");
  return weft_expect_only_versions(node);
}

// On the CPU, edges alone order a record and its wait.
#define EVENT(op)                                     \
  const weft_op_def_t weft_op_##op = {                \
      .name = #op,                                    \
      .traits = WEFT_NATIVE_TRAITS | WEFT_OP_ON_HOST, \
      .attributes = "binding:string",                 \
      .check = named_check,                           \
      .reference = do_nothing,                        \
  };

EVENT(event_record)
EVENT(event_wait)

static weft_status_t host_call_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                         const weft_array_t *outputs) {
  (void)inputs, (void)outputs;
  node->payload.binding.callback(node->payload.binding.address);
  return WEFT_OK;
}

const weft_op_def_t weft_op_host_call = {
    .name = "host_call",
    .traits = WEFT_NATIVE_TRAITS | WEFT_OP_ON_HOST,
    .optional_inputs = WEFT_MANY,
    .extra_outputs = WEFT_MANY,
    .memories = WEFT_ANY_MEMORY,
    .attributes = "binding:string",
    .check = named_check,
    .reference = host_call_reference,
};
