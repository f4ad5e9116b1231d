// Filling in a kernel's description.
#include "capture/kernels/kernel.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

weft_status_t weft_kernel_describe(const weft_lowering_t *lowering, const weft_ir_node_t *node, uint32_t variant,
                                   weft_pool_t *pool, weft_kernel_t *out_kernel) {
  *out_kernel = (weft_kernel_t){.node = node, .variant = variant, .source.pool = pool, .blocks = {1, 1}};
  if (!weft_cuda_of(lowering)->kernel || !weft_cuda_of(lowering)->kernel(node, out_kernel)) return WEFT_OK;
  for (weft_kernel_t *kernel = out_kernel; kernel; kernel = kernel->next) {
    // The tail makes the source say all that the entry point depends on, so it can serve as a key.
    weft_text_append(&kernel->source, "static_assert(sizeof(kernel) == %zu, \"arguments\");  // %s, %u threads\n",
                     kernel->arguments.count * sizeof(int64_t), node->op->name, kernel->threads);
    WEFT_CHECK_MEMORY(!pool->failed);
    WEFT_REQUIRE(kernel->blocks[0] <= INT32_MAX && kernel->blocks[1] <= UINT16_MAX, WEFT_ERROR_UNSUPPORTED,
                 "too many elements for one kernel");
  }
  return WEFT_OK;
}

size_t weft_kernel_workspace_bytes(const weft_kernel_t *kernel) {
  size_t bytes = 0;
  for (; kernel; kernel = kernel->next) bytes = WEFT_MAX(bytes, kernel->workspace_bytes);
  return bytes;
}

// A small grid finds enough multiprocessors that are empty. The driver adds 1 KiB to what a block asks for.
void weft_kernel_keep_blocks_apart(weft_kernel_t *kernel, uint32_t multiprocessors, uint32_t shared_bytes) {
  int64_t blocks = kernel->blocks[0] * kernel->blocks[1];
  if (kernel->fills_multiprocessor && blocks > multiprocessors / 2 && blocks <= multiprocessors)
    kernel->shared_bytes = WEFT_MAX(kernel->shared_bytes, shared_bytes / 2);
}

// When out of memory the description fails as a whole, so the same kernel may as well take what follows.
weft_kernel_t *weft_kernel_then(weft_kernel_t *kernel) {
  weft_kernel_t next = {
      .node = kernel->node, .variant = kernel->variant, .source.pool = kernel->source.pool, .blocks = {1, 1}};
  kernel->next = weft_pool_copy(kernel->source.pool, &next, 1, sizeof next);
  return kernel->next ? kernel->next : kernel;
}

bool weft_kernel_instantiate(weft_kernel_t *kernel, const char *header, const char *format, ...) {
  char type[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(type, sizeof type, format, arguments);
  va_end(arguments);
  kernel->header = header;
  weft_text_append(&kernel->source, "typedef %s kernel;\n", type);
  return true;
}

void weft_kernel_spread(weft_kernel_t *kernel, int64_t items, uint32_t team_size) {
  kernel->threads = team_size == 1 ? 256 : team_size;
  if (team_size == 32) kernel->threads = 128;
  int64_t teams = kernel->threads / team_size;
  kernel->blocks[0] = WEFT_MAX((items + teams - 1) / teams, 1);
}

static void add(weft_kernel_t *kernel, weft_word_t argument) {
  WEFT_PUSH(kernel->source.pool, kernel->arguments, argument);
}

void weft_kernel_integer(weft_kernel_t *kernel, int64_t value) {
  add(kernel, (weft_word_t){.word = value});
}

void weft_kernel_integers(weft_kernel_t *kernel, const int64_t *values, size_t count) {
  for (size_t i = 0; i < count; i++) weft_kernel_integer(kernel, values[i]);
}

void weft_kernel_real(weft_kernel_t *kernel, double value) {
  weft_kernel_integer(kernel, (weft_number_t){.real = value}.integer);
}

void weft_kernel_fault(weft_kernel_t *kernel) {
  add(kernel, (weft_word_t){.kind = WEFT_WORD_FAULT});
  add(kernel, (weft_word_t){.kind = WEFT_WORD_FAULT_CODE});
}

void weft_kernel_alarm(weft_kernel_t *kernel) {
  add(kernel, (weft_word_t){.kind = kernel->node->watched ? WEFT_WORD_ALARM : WEFT_WORD_PLAIN});
}

void weft_kernel_workspace(weft_kernel_t *kernel, size_t offset, size_t bytes) {
  kernel->workspace_bytes = WEFT_MAX(kernel->workspace_bytes, offset + bytes);
  add(kernel, (weft_word_t){.kind = WEFT_WORD_WORKSPACE, .word = (int64_t)offset});
}

void weft_kernel_element(weft_kernel_t *kernel, uint32_t operand, int64_t offset) {
  int64_t size = (int64_t)weft_dtype_size(weft_operand(kernel->node, operand)->type.dtype);
  add(kernel, (weft_word_t){WEFT_WORD_POINTER, operand, offset * size});
}

static void add_operand(weft_kernel_t *kernel, uint32_t operand, bool is_given) {
  if (is_given) {
    weft_kernel_element(kernel, operand, weft_operand_layout(kernel->node, operand)->offset);
  } else {
    weft_kernel_integer(kernel, 0);
  }
}

void weft_kernel_input(weft_kernel_t *kernel, uint32_t index) {
  add_operand(kernel, index, weft_input(kernel->node, index) != NULL);
}

void weft_kernel_output(weft_kernel_t *kernel, uint32_t index) {
  add_operand(kernel, kernel->node->input_count + index, index < kernel->node->output_count);
}

// With 31 more bits than the divisor has, rounding the multiplier up cannot carry into a quotient.
void weft_kernel_divisor(weft_kernel_t *kernel, int64_t value) {
  int64_t short_value = value >= 1 && value <= INT32_MAX ? value : 1;
  int64_t shift = 31;
  while ((int64_t)1 << (shift - 31) < short_value) shift++;
  int64_t multiplier = (((int64_t)1 << shift) + short_value - 1) / short_value;
  weft_kernel_integer(kernel, WEFT_MAX(value, 1));
  weft_kernel_integer(kernel, multiplier | shift << 32);
}

// Every position and offset fits an int.
static bool is_short(const weft_loop_t *loop) {
  for (int32_t i = 0; i < loop->count; i++) {
    int64_t reach = 0;
    for (int32_t axis = 0; axis < loop->rank; axis++) reach += (loop->dims[axis] - 1) * llabs(loop->strides[axis][i]);
    if (reach > INT32_MAX) return false;
  }
  return weft_loop_size(loop) <= INT32_MAX;
}

int32_t weft_kernel_loop(weft_kernel_t *kernel, const weft_loop_t *loop, int32_t least_rank) {
  static const int64_t still[WEFT_MAX_OPERANDS] = {0};
  int32_t rank = WEFT_MAX(loop->rank, WEFT_MAX(least_rank, 1));
  weft_kernel_integer(kernel, weft_loop_size(loop));
  for (int32_t axis = loop->rank - rank; axis < loop->rank; axis++) {
    weft_kernel_divisor(kernel, axis < 0 ? 1 : loop->dims[axis]);
    weft_kernel_integers(kernel, axis < 0 ? still : loop->strides[axis], loop->count);
  }
  return is_short(loop) ? rank : -rank;
}

int64_t weft_loop_run_width(const weft_loop_t *loop, const int64_t *offsets, uint32_t may_stand, int64_t most) {
  int32_t inner = loop->rank - 1;
  if (inner < 0) return 1;
  int64_t multiples = most | loop->dims[inner];
  for (int32_t i = 0; i < loop->count; i++) {
    if (!loop->strides[inner][i] && (may_stand & WEFT_BIT(i))) continue;
    if (loop->strides[inner][i] != 1) return 1;
    multiples |= offsets[i];
    for (int32_t axis = 0; axis < inner; axis++) multiples |= loop->strides[axis][i];
  }
  return multiples & -multiples;
}

void weft_loop_take_runs(weft_loop_t *loop, int64_t width) {
  if (!loop->rank) return;
  loop->dims[loop->rank - 1] /= width;
  for (int32_t i = 0; i < loop->count; i++) loop->strides[loop->rank - 1][i] *= width;
}

bool weft_has_short_offsets(const weft_ir_node_t *node) {
  enum { MOST_STORAGE = 1 << 30 };
  for (uint32_t i = 0; i < weft_operand_count(node); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    if (value && weft_type_count(&value->view->base->type) > MOST_STORAGE) return false;
  }
  return true;
}
