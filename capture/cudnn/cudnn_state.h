// The fields of a cuDNN graph, shared by the files that describe it and that plan it.
#pragma once

#include "capture/cudnn/cudnn_graph.h"

enum { WEFT_CUDNN_MOST_BOUND = 8, WEFT_CUDNN_MOST_SCALARS = 2 };

// A tensor's unique id is its operand's number plus 1, or counts up from one of these.
enum { WEFT_CUDNN_FIRST_SCALAR_ID = 90, WEFT_CUDNN_FIRST_VIRTUAL_ID = 100 };

struct weft_cudnn_graph {
  weft_pool_t pool;
  weft_status_t status;
  const weft_ir_node_t *node;  // Only while it is being described.
  WEFT_LIST(weft_cudnn_t) descriptors, operations;
  int64_t bound_ids[WEFT_CUDNN_MOST_BOUND];  // Of the tensors that a launch gives addresses to.
  int32_t bound_count, virtual_count, scalar_count;
  float scalars[WEFT_CUDNN_MOST_SCALARS];
  weft_cudnn_t plans[WEFT_MAX_VARIANTS];
};
