// Writes the source of one kernel for an element-wise node or a chain of them.
#include <inttypes.h>
#include <stdio.h>

#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"

enum { PACK = 4 };

static const char *wide_name(weft_dtype_t dtype) {
  return weft_dtype_name(weft_dtype_widened(dtype));
}

void weft_row_define(weft_kernel_t *kernel, const char *name, const weft_op_def_t *op, weft_dtype_t dtype) {
  weft_text_append(&kernel->source,
                   "struct %s {\n"
                   "  typedef %s T;\n"
                   "  __device__ __forceinline__ T operator()(T a, T b = 0, T c = 0) const { return (T)(%s); }\n"
                   "};\n",
                   name, wide_name(dtype), ((const weft_row_t *)op->row)->expressions[!weft_dtype_is_float(dtype)]);
}

// A thread takes PACK neighbours if every operand either stands still along them or holds them, aligned, in a row.
static bool can_pack(const weft_loop_t *loop, const weft_layout_t *layouts) {
  int32_t inner = loop->rank - 1;
  if (inner < 0 || loop->dims[inner] % PACK) return false;
  for (int32_t i = 0; i < loop->count; i++) {
    if (!loop->strides[inner][i]) continue;
    if (loop->strides[inner][i] != 1 || layouts[i].offset % PACK) return false;
    for (int32_t axis = 0; axis < inner; axis++) {
      if (loop->strides[axis][i] % PACK) return false;
    }
  }
  return true;
}

// A lone node is written as if it were the one member of a region, with its inputs as values 1 to 3.
typedef struct body {
  const weft_ir_node_t *node;
  const weft_graph_t *region;
  size_t member_count;
} body_t;

static const weft_ir_node_t *member_at(const body_t *body, size_t index) {
  return body->region ? body->region->nodes.items[index] : body->node;
}

static void write_operand(weft_text_t *source, const body_t *body, const weft_ir_node_t *member, uint32_t index) {
  const weft_ir_value_t *value = member->inputs[index];
  weft_number_t number;
  if (body->region && weft_literal_scalar(value, &number.real)) {
    weft_text_append(source, "%s__longlong_as_double(0x%" PRIx64 "ULL)", index ? ", " : "", number.natural);
  } else {
    weft_text_append(source, "%sv%u", index ? ", " : "", body->region ? value->id : index + 1);
  }
}

// Only a cast rounds to a 16-bit float; other members keep float32 until the result is stored.
static void write_member(weft_text_t *source, const body_t *body, size_t index) {
  const weft_ir_node_t *member = member_at(body, index);
  weft_dtype_t dtype = weft_output_type(member)->dtype;
  const char *type = member->op == &weft_op_cast ? weft_dtype_name(dtype) : wide_name(dtype);
  uint32_t id = body->region && index + 1 < body->member_count ? member->outputs[0]->id : 0;
  weft_text_append(source, "      auto v%u = widen(convert<%s>(%s_%zu()(", id, type, member->op->name, index);
  for (uint32_t i = 0; i < member->input_count; i++) write_operand(source, body, member, i);
  weft_text_append(source, ")));\n");
}

static const char *watcher(const weft_ir_node_t *node, uint32_t operand) {
  return node->watched & WEFT_BIT(operand) ? "alarm" : "";
}

static void write_run(weft_text_t *source, const body_t *body, const int64_t *inner_strides, int width) {
  const weft_ir_node_t *node = body->node;
  const char *result = weft_operand_dtype(node, node->input_count);
  weft_text_append(source,
                   "  __device__ void run() const {\n"
                   "    if (team<1>::item() >= space.size) return;\n"
                   "    auto at = space.locate(team<1>::item());\n");
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_text_append(source, "    auto x%u = *(const pack<%s, %d> *)(input%u + at.of[%u]);\n", i,
                     weft_operand_dtype(node, i), inner_strides[i + 1] ? width : 1, i, i + 1);
  }
  weft_text_append(source, "    pack<%s, %d> y;\n#pragma unroll\n    for (int i = 0; i < %d; i++) {\n", result, width,
                   width);
  for (uint32_t i = 0; i < node->input_count; i++) {
    uint32_t id = body->region ? body->region->inputs.items[i].value->id : i + 1;
    weft_text_append(source, "      auto v%u = widen(%s(x%u.items[%s]));\n", id, watcher(node, i), i,
                     width > 1 && inner_strides[i + 1] ? "i" : "0");
  }
  for (size_t i = 0; i < body->member_count; i++) write_member(source, body, i);
  weft_text_append(source,
                   "      y.items[i] = %s(convert<%s>(v0));\n"
                   "    }\n"
                   "    *(pack<%s, %d> *)(output + at.of[0]) = y;\n"
                   "  }\n",
                   watcher(node, node->input_count), result, result, width);
}

static bool elementwise_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  body_t body = {node, node->regions[0], node->regions[0] ? node->regions[0]->nodes.count : 1};
  weft_layout_t layouts[WEFT_MAX_OPERANDS] = {*weft_output_layout(node)};
  for (uint32_t i = 0; i < node->input_count; i++)
    layouts[i + 1] = weft_layout_broadcast(weft_operand_layout(node, i), &layouts[0].type);
  weft_loop_t loop = weft_loop_over(layouts, (int32_t)node->input_count + 1);
  int32_t inner = WEFT_MAX(loop.rank - 1, 0);
  int width = can_pack(&loop, layouts) ? PACK : 1;
  loop.dims[inner] /= width;
  for (int32_t i = 0; i < loop.count; i++) loop.strides[inner][i] *= width;

  for (size_t i = 0; i < body.member_count; i++) {
    const weft_ir_node_t *member = member_at(&body, i);
    char name[64];
    snprintf(name, sizeof name, "%s_%zu", member->op->name, i);
    weft_row_define(kernel, name, member->op, weft_row_dtype(member));
  }
  weft_text_append(&kernel->source, "struct map {\n  %s *output;\n", weft_operand_dtype(node, node->input_count));
  weft_kernel_output(kernel, 0);
  for (uint32_t i = 0; i < node->input_count; i++) {
    weft_text_append(&kernel->source, "  const %s *input%u;\n", weft_operand_dtype(node, i), i);
    weft_kernel_input(kernel, i);
  }
  weft_text_append(&kernel->source, "  loop<%d, %d> space;\n", weft_kernel_loop(kernel, &loop, 1), loop.count);
  if (node->watched) {
    weft_text_append(&kernel->source, "  overflow_alarm alarm;\n");
    weft_kernel_alarm(kernel);
  }
  write_run(&kernel->source, &body, loop.strides[inner], width);
  weft_text_append(&kernel->source, "};\n");
  weft_kernel_spread(kernel, weft_loop_size(&loop), 1);
  return weft_kernel_instantiate(kernel, "ops/elementwise/elementwise.cuh", "map");
}

const weft_lowering_t weft_elementwise_generated = {WEFT_CUDA_KERNEL(elementwise_kernel)};
