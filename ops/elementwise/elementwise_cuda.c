// Writes the source of one kernel for an element-wise node or a chain of them.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"

enum { PACK = 4, TILE_SIDE = 32, TILE_THREADS = 256 };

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

// Adds the member `space` as the device's `in_runs`. Only whole packs are taken, so that sizes make few kernels.
static void divide_into_runs(weft_kernel_t *kernel, weft_loop_t *loop, const int64_t *offsets) {
  int width = weft_loop_run_width(loop, offsets, ~WEFT_BIT(0), PACK) == PACK ? PACK : 1;
  uint32_t standing = 0;
  for (int32_t i = 0; width > 1 && i < loop->count; i++) standing |= loop->strides[loop->rank - 1][i] ? 0 : WEFT_BIT(i);
  weft_loop_take_runs(loop, width);
  weft_text_append(&kernel->source, "  in_runs<%d, %d, %d, %u> space;\n", weft_kernel_loop(kernel, loop, 1),
                   loop->count, width, standing);
  weft_kernel_spread(kernel, weft_loop_size(loop), 1);
}

// The inputs that lie along `axis`, and not along the innermost one as the output does. None if either axis is so short
// that a warp covers whole lines of it anyway.
static uint32_t turned_inputs(const weft_loop_t *loop, int32_t axis) {
  enum { SHORTEST_SIDE = 8 };
  int32_t inner = loop->rank - 1;
  if (WEFT_MIN(loop->dims[axis], loop->dims[inner]) < SHORTEST_SIDE) return 0;
  uint32_t turned = 0;
  for (int32_t i = 1; i < loop->count; i++) {
    if (llabs(loop->strides[axis][i]) == 1 && llabs(loop->strides[inner][i]) >= SHORTEST_SIDE) turned |= WEFT_BIT(i);
  }
  return turned;
}

// Adds the member `space` as the device's `in_tiles`, if an input needs turning.
static bool divide_into_tiles(weft_kernel_t *kernel, const weft_loop_t *loop) {
  int32_t sides[] = {loop->rank - 2, loop->rank - 1};  // The axes of the rows and of the columns.
  while (sides[0] >= 0 && !turned_inputs(loop, sides[0])) sides[0]--;
  if (sides[0] < 0 || loop->count + 2 > WEFT_MAX_OPERANDS) return false;
  weft_loop_t corners = *loop;
  corners.count += 2;
  for (int side = 0; side < 2; side++) {
    int32_t axis = sides[side];
    corners.dims[axis] = (loop->dims[axis] + TILE_SIDE - 1) / TILE_SIDE;
    corners.strides[axis][loop->count + side] = 1;
    for (int32_t i = 0; i < corners.count; i++) corners.strides[axis][i] *= TILE_SIDE;
  }
  weft_text_append(&kernel->source, "  in_tiles<%d, %d, %u> space;\n", weft_kernel_loop(kernel, &corners, 1),
                   loop->count, turned_inputs(loop, sides[0]));
  for (int side = 0; side < 2; side++) weft_kernel_integer(kernel, loop->dims[sides[side]]);
  for (int side = 0; side < 2; side++) weft_kernel_integers(kernel, loop->strides[sides[side]], loop->count);
  weft_kernel_spread(kernel, weft_loop_size(&corners), TILE_THREADS);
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

static void write_fetch(weft_text_t *source, const weft_ir_node_t *node) {
  weft_text_append(source, "  struct place {\n    decltype(space)::share share;\n    decltype(map::output) output;\n");
  for (uint32_t i = 0; i < node->input_count; i++)
    weft_text_append(source, "    decltype(map::input%u) input%u;\n", i, i);
  weft_text_append(source,
                   "  };\n"
                   "  __device__ __forceinline__ place fetch() const {\n"
                   "    place own;\n"
                   "    auto at = space.locate(own.share);\n"
                   "    settle(own.output = output + at.of[0]");
  for (uint32_t i = 0; i < node->input_count; i++)
    weft_text_append(source, ", own.input%u = input%u + at.of[%u]", i, i, i + 1);
  weft_text_append(source, ");\n    return own;\n  }\n");
}

static void write_run(weft_text_t *source, const body_t *body) {
  const weft_ir_node_t *node = body->node;
  const char *result = weft_operand_dtype(node, node->input_count);
  weft_text_append(source,
                   "  __device__ __forceinline__ void run(const place &own) const {\n"
                   "    if (space.is_idle(own.share)) return;\n");
  for (uint32_t i = 0; i < node->input_count; i++)
    weft_text_append(source, "    auto x%u = space.load<%u>(own.input%u, own.share);\n", i, i + 1, i);
  for (uint32_t i = 0; i < node->input_count; i++) weft_text_append(source, "    space.arrange<%u>(x%u);\n", i + 1, i);
  weft_text_append(source,
                   "    constexpr int WIDTH = decltype(space)::WIDTH;\n"
                   "    pack<%s, WIDTH> y;\n"
                   "#pragma unroll\n"
                   "    for (int i = 0; i < WIDTH; i++) {\n"
                   "      if (!space.holds(own.share, i)) continue;\n",
                   result);
  for (uint32_t i = 0; i < node->input_count; i++) {
    uint32_t id = body->region ? body->region->inputs.items[i].value->id : i + 1;
    weft_text_append(source, "      auto v%u = widen(%s(x%u.items[i]));\n", id, watcher(node, i), i);
  }
  for (size_t i = 0; i < body->member_count; i++) write_member(source, body, i);
  weft_text_append(source,
                   "      y.items[i] = %s(convert<%s>(v0));\n"
                   "    }\n"
                   "    space.store(own.output, own.share, y);\n"
                   "  }\n",
                   watcher(node, node->input_count), result);
}

static bool elementwise_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  body_t body = {node, node->regions[0], node->regions[0] ? node->regions[0]->nodes.count : 1};
  weft_layout_t layouts[WEFT_MAX_OPERANDS] = {*weft_output_layout(node)};
  int64_t offsets[WEFT_MAX_OPERANDS] = {layouts[0].offset};
  for (uint32_t i = 0; i < node->input_count; i++) {
    layouts[i + 1] = weft_layout_broadcast(weft_operand_layout(node, i), &layouts[0].type);
    offsets[i + 1] = layouts[i + 1].offset;
  }
  weft_loop_t loop = weft_loop_over(layouts, (int32_t)node->input_count + 1);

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
  if (!divide_into_tiles(kernel, &loop)) divide_into_runs(kernel, &loop, offsets);
  if (node->watched) {
    weft_text_append(&kernel->source, "  overflow_alarm alarm;\n");
    weft_kernel_alarm(kernel);
  }
  write_fetch(&kernel->source, node);
  write_run(&kernel->source, &body);
  weft_text_append(&kernel->source, "};\n");
  return weft_kernel_instantiate(kernel, "ops/elementwise/elementwise.cuh", "map");
}

const weft_lowering_t weft_elementwise_generated = {WEFT_CUDA_KERNEL(elementwise_kernel)};
