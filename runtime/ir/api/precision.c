// A node's precision, which its metadata keeps.
#include "weft/precision.h"

#include "runtime/ir/graph/builtin.h"
#include "weft/hints.h"

static const char *const words[] = {[WEFT_PRECISION_MODEL] = "model",
                                    [WEFT_PRECISION_FP16] = "fp16",
                                    [WEFT_PRECISION_BF16] = "bf16",
                                    [WEFT_PRECISION_FP32] = "fp32"};

void weft_node_set_precision(weft_graph_t *graph, weft_node_t node, weft_precision_t precision) {
  if ((size_t)precision < WEFT_COUNT(words) && words[precision]) {
    weft_node_set_metadata(graph, node, WEFT_PRECISION_KEY, words[precision]);
  } else if (graph) {
    weft_graph_record(graph, weft_fail(WEFT_ERROR_ARGUMENT, "a node's precision is fp32, fp16, bf16 or the model's"),
                      weft_graph_node(graph, node));
  }
}

weft_precision_t weft_node_precision(const weft_graph_t *graph, weft_node_t node) {
  const char *word = weft_node_metadata(graph, node, WEFT_PRECISION_KEY);
  for (size_t i = 0; word && i < WEFT_COUNT(words); i++) {
    if (words[i] && strcmp(words[i], word) == 0) return (weft_precision_t)i;
  }
  return WEFT_PRECISION_MODEL;
}

void weft_graph_set_precision(weft_graph_t *graph, weft_precision_t precision) {
  for (weft_node_t id = 1; graph && id <= graph->nodes.count; id++) {
    if (weft_op_may_multiply(weft_graph_node(graph, id)->op) && !weft_node_precision(graph, id))
      weft_node_set_precision(graph, id, precision);
  }
}
