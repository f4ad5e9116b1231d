// The table of built-in ops.
#include "runtime/ir/graph/builtin.h"

#define ADDRESS(name) &weft_op_##name,
static const weft_op_def_t *const ops[] = {WEFT_BUILTIN_OPS(ADDRESS) NULL};

const weft_op_def_t *weft_op_at(size_t index) {
  return index < WEFT_COUNT(ops) ? ops[index] : NULL;
}

const weft_op_def_t *weft_op_find(const char *name) {
  for (const weft_op_def_t *const *op = ops; *op; op++) {
    if (!((*op)->traits & WEFT_OP_INTERNAL) && strcmp((*op)->name, name) == 0) return *op;
  }
  return NULL;
}
