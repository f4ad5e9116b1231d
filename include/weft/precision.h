/** The precision of single nodes, and finding those that fp16 cannot hold. */
#ifndef WEFT_PRECISION_H
#define WEFT_PRECISION_H

#include "weft/engine.h"

WEFT_BEGIN_DECLS

/** The node's metadata that keeps its precision: "fp32", "fp16", "bf16" or "model". */
#define WEFT_PRECISION_KEY "weft.precision"

/**
 * Overrides the engine's precision for a node's float32 products, convolutions and attention, those of its inner graphs
 * included. Where nodes are fused, the widest wins. WEFT_PRECISION_MODEL follows the engine again; TF32 is refused.
 */
WEFT_API void weft_node_set_precision(weft_graph_t *graph, weft_node_t node, weft_precision_t precision);
WEFT_API weft_precision_t weft_node_precision(const weft_graph_t *graph, weft_node_t node);

/** Sets the precision of each node that may have such work and has none of its own. */
WEFT_API void weft_graph_set_precision(weft_graph_t *graph, weft_precision_t precision);

/**
 * Runs a sample in float32 on the CPU, and sets WEFT_PRECISION_FP32 on each node that would run in fp16 and meets a
 * value of over half the largest that fp16 holds. Call it for as many samples as you like.
 *
 * @param inputs     One for each input, in order.
 * @param out_count  How many nodes it kept wide.
 */
WEFT_API weft_status_t weft_graph_keep_wide(weft_graph_t *graph, const weft_tensor_t *inputs, size_t *out_count);

WEFT_END_DECLS
#endif
