// Building graphs inside the library. As in the public API, a failure is recorded in the graph and yields the invalid
// value, which later calls pass on.
#pragma once

#include "runtime/ir/graph/builtin.h"

// Ports get no check of their names here: a derived graph's have none.
weft_ir_value_t *weft_build_input(weft_graph_t *graph, const char *name, const weft_type_t *type);
void weft_build_output(weft_graph_t *graph, const char *name, weft_ir_value_t *value);

// A weight or literal. Takes over the reference to `blob`, and records running out of memory if that is NULL.
weft_ir_value_t *weft_build_constant(weft_graph_t *graph, weft_value_kind_t kind, const weft_type_t *type,
                                     weft_blob_t *blob);

// The first value of a buffer.
weft_ir_value_t *weft_build_buffer(weft_graph_t *graph, const char *name, const weft_type_t *type, weft_memory_t memory,
                                   void *address);

// Takes over the reference to `initial`, which is NULL for zeros. Refuses a name that is missing or taken.
weft_ir_value_t *weft_build_state(weft_graph_t *graph, const char *name, const weft_type_t *type, weft_blob_t *initial);

// A weight, a literal, a state or a buffer's first value, from another graph.
weft_ir_value_t *weft_build_shared(weft_graph_t *graph, const weft_ir_value_t *value);

weft_ir_value_t *weft_build_literal(weft_graph_t *graph, const weft_type_t *type, const void *data);
weft_ir_value_t *weft_build_scalar(weft_graph_t *graph, weft_dtype_t dtype, double number);
weft_ir_value_t *weft_build_integers(weft_graph_t *graph, const int64_t *integers, size_t count);

// Adds a node with the op, name, inputs, uses, attributes, payload, regions and output count of `model`, unless the
// graph's intercept replaces it. Gives the node, or NULL if none was added.
weft_ir_node_t *weft_build_node(weft_graph_t *graph, const weft_ir_node_t *model, weft_ir_value_t **out_values);

// The same, for a model made from a node of another graph. If that is bound and nothing differs, it is not checked or
// folded again.
weft_ir_node_t *weft_build_again(weft_graph_t *graph, const weft_ir_node_t *original, const weft_ir_node_t *model,
                                 weft_ir_value_t **out_values);

// A node that read the one would be checked, typed and folded alike if it read the other. Either may be NULL.
bool weft_values_look_alike(const weft_ir_value_t *a, const weft_ir_value_t *b);

// A node of another graph is bound, and `graph` would fold no more of it than its own has.
bool weft_node_is_settled(const weft_graph_t *graph, const weft_ir_node_t *node);

// Adds a node of one output.
weft_ir_value_t *weft_build(weft_graph_t *graph, const weft_op_def_t *op, const weft_attribute_t *attributes,
                            weft_ir_value_t **inputs, size_t input_count);

// WEFT_BUILD(graph, add, a, b) adds a node of weft_op_add.
#define WEFT_BUILD(graph, op, ...) WEFT_BUILD_OP(graph, &weft_op_##op, NULL, __VA_ARGS__)
#define WEFT_BUILD_WITH(graph, op, attributes, ...) WEFT_BUILD_OP(graph, &weft_op_##op, attributes, __VA_ARGS__)
#define WEFT_BUILD_OP(graph, op, attributes, ...)                       \
  weft_build(graph, op, attributes, (weft_ir_value_t *[]){__VA_ARGS__}, \
             sizeof(__typeof__((weft_ir_value_t *[]){__VA_ARGS__})) / sizeof(weft_ir_value_t *))

// Adds the expansion of `node`, whose inputs belong to `graph`.
void weft_build_expansion(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values);

// A graph of its own that holds the expansion of `node`, with one input for each that the node is given.
weft_status_t weft_node_expansion(const weft_ir_node_t *node, weft_graph_t **out_graph);

// These add nothing where they would change nothing, and give NULL for NULL.
weft_ir_value_t *weft_build_cast(weft_graph_t *graph, weft_ir_value_t *x, weft_dtype_t dtype);
weft_ir_value_t *weft_build_reshape(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *shape);
weft_ir_value_t *weft_build_broadcast(weft_graph_t *graph, weft_ir_value_t *x, const weft_type_t *shape);

weft_ir_value_t *weft_build_swap_axes(weft_graph_t *graph, weft_ir_value_t *x, int32_t a, int32_t b);
weft_ir_value_t *weft_build_slice(weft_graph_t *graph, weft_ir_value_t *x, int64_t axis, int64_t start, int64_t end);
weft_ir_value_t *weft_build_concat(weft_graph_t *graph, weft_ir_value_t **values, size_t count, int64_t axis);

// Reduces the axes whose bits are set, and keeps them with size 1.
weft_ir_value_t *weft_build_reduce(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *x, uint32_t axes);

// op(x, number), with the number in the type of x.
weft_ir_value_t *weft_build_with_number(weft_graph_t *graph, const weft_op_def_t *op, weft_ir_value_t *x,
                                        double number);
