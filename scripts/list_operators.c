// Prints docs/reference/operators.md from the importer's tables and the op table.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/formats/onnx/operators.h"
#include "runtime/ir/graph/op.h"

enum { LINE_WIDTH = 120 };

// Rows sort by domain, then name.
typedef struct row {
  const char *domain, *name;
} row_t;

typedef WEFT_LIST(row_t) rows_t;

static int compare_rows(const void *left, const void *right) {
  const row_t *a = left;
  const row_t *b = right;
  int order = strcmp(a->domain, b->domain);
  return order ? order : strcmp(a->name, b->name);
}

static void sort_rows(rows_t rows) {
  if (rows.count) qsort(rows.items, rows.count, sizeof(row_t), compare_rows);
}

static void print_onnx_operators(weft_pool_t *pool) {
  rows_t rows = {0};
  const char *domain;
  for (size_t i = 0; weft_onnx_family_at(i, &domain); i++) {
    for (const weft_onnx_operator_t *entry = weft_onnx_family_at(i, &domain); entry->name; entry++)
      (void)WEFT_PUSH(pool, rows, ((row_t){domain, entry->name}));
  }
  sort_rows(rows);
  puts("## ONNX operators\n\nEach has the meaning that it has in the model's opset.");
  int column = 0;
  for (size_t i = 0; i < rows.count; i++) {
    row_t row = rows.items[i];
    if (!column) printf("\n### %s\n\n", *row.domain ? row.domain : "ai.onnx");
    if (column + strlen(row.name) + 2 > LINE_WIDTH) column = printf("\n") - 1;
    bool is_last = i + 1 == rows.count || strcmp(row.domain, rows.items[i + 1].domain) != 0;
    column += printf("%s%s%s", column ? " " : "", row.name, is_last ? "\n" : ",");
    if (is_last) column = 0;
  }
}

static void print_count(uint32_t required, uint32_t optional) {
  printf(" %u", required);
  if (optional) printf(optional >= WEFT_MANY - 1 ? " or more" : " to %u", required + optional);
  printf(" |");
}

static void print_op(const weft_op_def_t *op) {
  printf("| `%s` |", op->name);
  print_count(op->required_inputs, op->optional_inputs);
  for (uint32_t i = 0; i < 32; i++) {
    if (op->static_inputs & WEFT_BIT(i)) printf(" %u%s", i, op->static_inputs >> i > 1 ? "," : "");
  }
  printf(" |");
  print_count(1, op->extra_outputs);
  if (op->attributes && *op->attributes) printf(" `%s`", op->attributes);
  puts(" |");
}

static void print_ops(weft_pool_t *pool) {
  rows_t rows = {0};
  for (size_t i = 0; weft_op_at(i); i++) {
    const weft_op_def_t *op = weft_op_at(i);
    if (!(op->traits & (WEFT_OP_INTERNAL | WEFT_OP_STRUCTURED))) (void)WEFT_PUSH(pool, rows, ((row_t){"", op->name}));
  }
  sort_rows(rows);
  puts(
      "\n## Builder ops\n\n"
      "These can be added to a graph by name, and [weft/ops.h](../../include/weft/ops.h) has short calls for the "
      "common ones.\n"
      "A static input, counted from 0, is read on the host and is part of the plan's key.\n\n"
      "| Op | Inputs | Static inputs | Outputs | Attributes |\n|---|---|---|---|---|");
  for (size_t i = 0; i < rows.count; i++) print_op(weft_op_find(rows.items[i].name));
}

int main(void) {
  weft_pool_t pool = {0};
  puts(
      "# Operators\n\n"
      "`make docs` writes this page from the tables in the source. [limits.md](limits.md) says what is refused.\n");
  print_onnx_operators(&pool);
  print_ops(&pool);
  bool failed = pool.failed;
  weft_pool_clear(&pool);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
