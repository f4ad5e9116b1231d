// The application's own kernel. It has no reference, so the CPU executor refuses it.
#include <inttypes.h>

#include "ops/native/native.h"
#include "weft/nodes.h"

static const weft_attribute_t *list_of(const weft_ir_node_t *node, const char *name) {
  static const weft_attribute_t empty = {0};
  const weft_attribute_t *list = weft_attributes_find(node->attributes, name);
  return list ? list : &empty;
}

// Past 2^62 the product saturates, which every limit on an extent refuses.
int64_t weft_kernel_extent(const weft_ir_node_t *node, size_t index) {
  const int64_t *words = list_of(node, "dims")->as.integers + index * WEFT_EXTENT_WORDS;
  int64_t product = 1;
  for (int i = 0; i < WEFT_EXTENT_FACTORS; i++) {
    if (__builtin_mul_overflow(product, words[i], &product)) product = INT64_MAX;
  }
  int64_t divisor = words[WEFT_EXTENT_FACTORS];
  return product == INT64_MAX ? product : product / divisor + (product % divisor != 0);
}

static weft_status_t check_code(const weft_ir_node_t *node) {
  int64_t form = weft_attribute_int(node->attributes, "form", WEFT_CODE_SOURCE);
  WEFT_EXPECT(form >= WEFT_CODE_SOURCE && form <= WEFT_CODE_FUNCTION, "its code is of no known form");
  bool is_function = form == WEFT_CODE_FUNCTION;
  WEFT_EXPECT(
      weft_attributes_find(node->attributes, is_function ? "binding" : "entry") && is_function == !node->payload.code,
      "has no code, or no entry in it");
  const weft_attribute_t *block = list_of(node, "block");
  int64_t threads = block->count == 3;
  for (size_t i = 0; i < block->count; i++) threads *= WEFT_MIN(WEFT_MAX(block->as.integers[i], 0), 2048);
  WEFT_EXPECT(threads >= 1 && threads <= 1024 && block->as.integers[2] <= 64,
              "a block must have 1 to 1024 threads, and at most 64 along z");
  int64_t shared = weft_attribute_int(node->attributes, "shared_bytes", 0);
  WEFT_EXPECT(shared >= 0 && shared <= INT32_MAX, "%" PRId64 " bytes of shared memory are out of range", shared);
  return WEFT_OK;
}

static weft_status_t check_scalar(const weft_ir_value_t *value, size_t argument) {
  bool is_on_host = value->kind == WEFT_VALUE_INPUT || value->kind == WEFT_VALUE_LITERAL;
  WEFT_EXPECT(is_on_host && value->type.rank <= 0,
              "argument %zu is passed by value, so it must be an input or a literal of rank 0", argument);
  return WEFT_OK;
}

// `limit` bounds the extent once its factors are known.
static weft_status_t check_extent(const weft_ir_node_t *node, size_t index, int64_t limit) {
  const weft_attribute_t *dims = list_of(node, "dims");
  WEFT_EXPECT((index + 1) * WEFT_EXTENT_WORDS <= dims->count, "lacks an extent");
  const int64_t *words = dims->as.integers + index * WEFT_EXTENT_WORDS;
  WEFT_EXPECT(words[WEFT_EXTENT_FACTORS] >= 1, "an extent's divisor must be a positive size");
  bool is_known = true;
  for (int i = 0; i < WEFT_EXTENT_FACTORS; i++) {
    WEFT_EXPECT(words[i] >= 0 || weft_graph_symbol_name(node->graph, words[i]),
                "an extent has a factor that is neither a size nor a symbol of some input");
    is_known &= words[i] >= 0;
  }
  WEFT_EXPECT(!is_known || weft_kernel_extent(node, index) <= limit, "%s is over %" PRId64,
              index < WEFT_GRID_EXTENTS ? "a dimension of the grid" : "an argument", limit);
  return WEFT_OK;
}

static weft_status_t kernel_check(const weft_ir_node_t *node) {
  WEFT_TRY(weft_expect_only_versions(node));
  WEFT_TRY(check_code(node));
  size_t extents = 0;
  for (; extents < WEFT_GRID_EXTENTS; extents++)
    WEFT_TRY(check_extent(node, extents, extents ? UINT16_MAX : INT32_MAX));
  const weft_attribute_t *kinds = list_of(node, "arguments");
  uint32_t inputs = 0;
  for (size_t i = 0; i < kinds->count; i++) {
    int64_t kind = kinds->as.integers[i];
    if (kind == WEFT_ARGUMENT_INT || kind == WEFT_ARGUMENT_LONG) {
      WEFT_TRY(check_extent(node, extents++, kind == WEFT_ARGUMENT_INT ? INT32_MAX : INT64_MAX - 1));
      continue;
    }
    bool writes = kind == WEFT_ARGUMENT_WRITE || kind == WEFT_ARGUMENT_UPDATE;
    WEFT_EXPECT(kind >= WEFT_ARGUMENT_READ && kind <= WEFT_ARGUMENT_SCALAR && inputs < node->input_count &&
                    writes == weft_use_writes(weft_use_of(node, inputs)),
                "argument %zu matches no input", i);
    if (kind == WEFT_ARGUMENT_SCALAR) WEFT_TRY(check_scalar(node->inputs[inputs], i));
    inputs++;
  }
  WEFT_EXPECT(inputs == node->input_count && extents * WEFT_EXTENT_WORDS == list_of(node, "dims")->count,
              "has inputs or extents that are not arguments");
  return WEFT_OK;
}

const weft_op_def_t weft_op_kernel = {
    .name = "kernel",
    .traits = WEFT_NATIVE_TRAITS | WEFT_OP_SYMBOLIC,
    .optional_inputs = WEFT_MANY,
    .extra_outputs = WEFT_MANY,
    .attributes = "entry:string binding:string form:int block:ints shared_bytes:int arguments:ints dims:ints",
    .check = kernel_check,
};
