// Operands in the forms that the CPU's kernels read. An op of the form's own makes the elements, and a view gives them
// back the shape that the node expects. So the node stays what it was, and its lowering knows the form by the storage.
#pragma once

#include "runtime/ir/build/build.h"

// Its strides mean nothing but those of the first `batch_rank` axes, each step along which passes one packed item.
weft_ir_value_t *weft_build_packed(weft_graph_t *graph, const weft_op_def_t *form, weft_ir_value_t *source,
                                   int64_t item_count, const weft_type_t *shape, int32_t batch_rank);

// The same, for elements that the caller has made.
weft_ir_value_t *weft_build_packed_view(weft_graph_t *graph, weft_ir_value_t *elements, const weft_type_t *shape,
                                        int32_t batch_rank);

// The op that made input 1 of a laid-out node; NULL if it is not packed.
const weft_op_def_t *weft_packed_form(const weft_ir_node_t *node);

// The forms of ops/product/panels_simd.h, ops/conv/winograd_simd.c and ops/conv/onednn.h. They have no reference: only
// the CPU back end plans them.
extern const weft_op_def_t weft_op_pack_panels, weft_op_pack_winograd, weft_op_pack_onednn;
