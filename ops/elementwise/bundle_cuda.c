// Writes the source of a bundle's kernel: its formula once, and a table in the arguments with a row for each instance.
#include <inttypes.h>
#include <stdio.h>

#include "capture/kernels/kernel.h"
#include "ops/cuda.h"
#include "ops/elementwise/elementwise.h"

// As in bundle.cuh.
enum { THREADS = 256, SHARE = 4 };

// How the instances take one of the formula's inputs. A later kind can stand in for an earlier one.
typedef enum access { ONE_ELEMENT, IN_ORDER, STRIDED } access_t;

typedef struct bundle {
  const weft_ir_node_t *node;
  const weft_graph_t *region;
  const int64_t *reads;
  uint32_t count;
  uint32_t inputs, members, outputs;  // Of one instance.
  access_t accesses[WEFT_MAX_OPERANDS];
  bool is_common[WEFT_MAX_OPERANDS];  // Every instance has the same operand there, so the table leaves it out.
  uint32_t common_count, strided_count;
  int32_t rank;  // Of the deepest loop over strided inputs.
} bundle_t;

static uint32_t operand_of(const bundle_t *self, uint32_t instance, uint32_t input) {
  return (uint32_t)self->reads[instance * self->inputs + input];
}

static const weft_layout_t *output_of(const bundle_t *self, uint32_t instance) {
  return weft_operand_layout(self->node, self->node->input_count + instance * self->outputs);
}

static weft_layout_t layout_of(const bundle_t *self, uint32_t instance, uint32_t input) {
  return weft_layout_broadcast(weft_operand_layout(self->node, operand_of(self, instance, input)),
                               &output_of(self, instance)->type);
}

// Over the output and the strided inputs.
static weft_loop_t loop_of(const bundle_t *self, uint32_t instance) {
  weft_layout_t layouts[WEFT_MAX_OPERANDS] = {*output_of(self, instance)};
  int32_t count = 1;
  for (uint32_t i = 0; i < self->inputs; i++) {
    if (self->accesses[i] == STRIDED) layouts[count++] = layout_of(self, instance, i);
  }
  return weft_loop_over(layouts, count);
}

static void survey_input(bundle_t *self, uint32_t input) {
  bool is_one = true;
  bool is_in_order = true;
  self->is_common[input] = true;
  for (uint32_t instance = 0; instance < self->count; instance++) {
    uint32_t operand = operand_of(self, instance, input);
    weft_layout_t layout = layout_of(self, instance, input);
    is_one &= weft_type_count(&self->node->inputs[operand]->type) == 1;
    is_in_order &= weft_layout_is_dense(&layout, WEFT_ROW_MAJOR);
    self->is_common[input] &= operand == input;
  }
  self->accesses[input] = is_in_order ? IN_ORDER : STRIDED;
  if (is_one) self->accesses[input] = ONE_ELEMENT;
  self->common_count += self->is_common[input];
  self->strided_count += self->accesses[input] == STRIDED;
}

static bundle_t bundle_of(const weft_ir_node_t *node) {
  const weft_attribute_t *reads = weft_attributes_find(node->attributes, "reads");
  uint32_t count = (uint32_t)weft_attribute_int(node->attributes, "count", 1);
  bundle_t self = {.node = node,
                   .region = node->regions[0],
                   .reads = reads->as.integers,
                   .count = count,
                   .inputs = (uint32_t)reads->count / count,
                   .members = (uint32_t)node->regions[0]->nodes.count / count,
                   .outputs = node->output_count / count};
  for (uint32_t i = 0; i < self.inputs; i++) survey_input(&self, i);
  for (uint32_t i = 0; self.strided_count && i < count; i++)
    self.rank = WEFT_MAX(self.rank, WEFT_MAX(loop_of(&self, i).rank, 1));
  return self;
}

static void declare_inputs(const bundle_t *self, bool are_common, weft_text_t *source) {
  for (uint32_t i = 0; i < self->inputs; i++) {
    if (self->is_common[i] == are_common)
      weft_text_append(source, "  const %s *input%u;\n", weft_operand_dtype(self->node, i), i);
  }
}

// A thread loads all of its share before it stores any, since a store could be taken to change what it loads next.
static void write_loads(const bundle_t *self, weft_text_t *source) {
  for (uint32_t i = 0; i < self->inputs; i++)
    weft_text_append(source, "    %s x%u[SHARE];\n", weft_operand_dtype(self->node, i), i);
  weft_text_append(source, "    for_share(own, [&](int i, u32 at) {\n");
  if (self->rank) weft_text_append(source, "      auto apart = own.space.locate(at);\n");
  for (uint32_t i = 0, strided = 0; i < self->inputs; i++) {
    weft_text_append(source, "      x%u[i] = %sinput%u[", i, self->is_common[i] ? "" : "own.", i);
    if (self->accesses[i] == STRIDED) {
      weft_text_append(source, "apart.of[%u]];\n", strided++);
    } else {
      weft_text_append(source, "%s];\n", self->accesses[i] == IN_ORDER ? "at" : "0");
    }
  }
  weft_text_append(source, "    });\n");
}

// As in a chain, only a cast rounds to a 16-bit float before a result is stored.
static void write_formula(const bundle_t *self, weft_text_t *source) {
  weft_text_append(source, "    for_share(own, [&](int i, u32 at) {\n");
  for (uint32_t i = 0; i < self->inputs; i++) {
    weft_text_append(source, "      auto v%u = widen(%s(x%u[i]));\n", self->region->inputs.items[i].value->id,
                     self->node->watched & WEFT_BIT(i) ? "alarm" : "", i);
  }
  for (uint32_t n = 0; n < self->members; n++) {
    const weft_ir_node_t *member = self->region->nodes.items[n];
    weft_dtype_t dtype = weft_output_type(member)->dtype;
    weft_text_append(source, "      auto v%u = widen(convert<%s>(member%u()(", member->outputs[0]->id,
                     weft_dtype_name(member->op == &weft_op_cast ? dtype : weft_dtype_widened(dtype)), n);
    for (uint32_t i = 0; i < member->input_count; i++) {
      weft_number_t number;
      if (i) weft_text_append(source, ", ");
      if (weft_literal_scalar(member->inputs[i], &number.real)) {
        weft_text_append(source, "__longlong_as_double(0x%" PRIx64 "ULL)", number.natural);
      } else {
        weft_text_append(source, "v%u", member->inputs[i]->id);
      }
    }
    weft_text_append(source, ")));\n");
  }
  for (uint32_t i = 0; i < self->outputs; i++) {
    const weft_ir_value_t *output = self->region->outputs.items[i].value;
    weft_text_append(source, "      own.output%u[at] = convert<%s>(v%u);\n", i, weft_dtype_name(output->type.dtype),
                     output->id);
  }
  weft_text_append(source, "    });\n");
}

static void write_source(const bundle_t *self, uint32_t rows, weft_kernel_t *kernel) {
  weft_text_t *source = &kernel->source;
  for (uint32_t n = 0; n < self->members; n++) {
    char name[32];
    snprintf(name, sizeof name, "member%u", n);
    weft_row_define(kernel, name, self->region->nodes.items[n]->op, weft_row_dtype(self->region->nodes.items[n]));
  }
  weft_text_append(source, "struct row {\n  u32 first_block, size;\n");
  declare_inputs(self, false, source);
  for (uint32_t i = 0; i < self->outputs; i++)
    weft_text_append(source, "  %s *output%u;\n", weft_operand_dtype(self->node, self->node->input_count + i), i);
  if (self->rank) weft_text_append(source, "  short_loop<%d, %u> space;\n", self->rank, self->strided_count);
  weft_text_append(source, "};\nstruct instances {\n  overflow_alarm alarm;\n");
  declare_inputs(self, true, source);
  weft_text_append(source, "  row rows[%u];\n  __device__ void run() const {\n    const row &own = own_row(rows);\n",
                   rows);
  write_loads(self, source);
  write_formula(self, source);
  weft_text_append(source, "  }\n};\n");
  weft_kernel_instantiate(kernel, "ops/elementwise/bundle.cuh", "instances");
}

// Adds 32-bit figures, two to a word. There must be room for one more.
static void add_halves(weft_kernel_t *kernel, int32_t *figures, size_t count) {
  figures[count] = 0;
  for (size_t i = 0; i < count; i += 2) {
    int64_t word;
    memcpy(&word, figures + i, sizeof word);
    weft_kernel_integer(kernel, word);
  }
}

static void add_loop(const bundle_t *self, uint32_t instance, weft_kernel_t *kernel) {
  weft_loop_t loop = loop_of(self, instance);
  int32_t figures[WEFT_MAX_RANK * WEFT_MAX_OPERANDS + 1];
  size_t count = 0;
  for (int32_t axis = loop.rank - self->rank; axis < loop.rank; axis++) {
    figures[count++] = axis < 0 ? 1 : (int32_t)loop.dims[axis];
    for (int32_t i = 1; i < loop.count; i++) figures[count++] = axis < 0 ? 0 : (int32_t)loop.strides[axis][i];
  }
  add_halves(kernel, figures, count);
}

static void describe_instances(const bundle_t *self, uint32_t begin, uint32_t end, weft_kernel_t *kernel) {
  write_source(self, end - begin, kernel);
  weft_kernel_alarm(kernel);
  for (uint32_t i = 0; i < self->inputs; i++) {
    if (self->is_common[i]) weft_kernel_input(kernel, i);
  }
  kernel->threads = THREADS;
  kernel->blocks[0] = 0;
  for (uint32_t instance = begin; instance < end; instance++) {
    int64_t size = weft_type_count(&output_of(self, instance)->type);
    add_halves(kernel, (int32_t[3]){(int32_t)kernel->blocks[0], (int32_t)size}, 2);
    kernel->blocks[0] += (size - 1) / ((int64_t)THREADS * SHARE) + 1;
    for (uint32_t i = 0; i < self->inputs; i++) {
      if (!self->is_common[i]) weft_kernel_input(kernel, operand_of(self, instance, i));
    }
    for (uint32_t i = 0; i < self->outputs; i++) weft_kernel_output(kernel, instance * self->outputs + i);
    if (self->rank) add_loop(self, instance, kernel);
  }
}

// A table that is too long for one kernel's arguments is divided evenly among several.
static bool bundle_kernel(const weft_ir_node_t *node, weft_kernel_t *kernel) {
  bundle_t self = bundle_of(node);
  uint32_t loop_words = ((uint32_t)self.rank * (1 + self.strided_count) + 1) / 2;
  uint32_t row_words = 1 + self.inputs - self.common_count + self.outputs + loop_words;
  uint32_t most_rows = (WEFT_MAX_ARGUMENTS - 1 - self.common_count) / row_words;
  uint32_t kernels = (self.count + most_rows - 1) / most_rows;
  uint32_t rows = (self.count + kernels - 1) / kernels;
  for (uint32_t begin = 0; begin < self.count; begin += rows) {
    if (begin) kernel = weft_kernel_then(kernel);
    describe_instances(&self, begin, WEFT_MIN(begin + rows, self.count), kernel);
  }
  return true;
}

const weft_lowering_t weft_bundle_generated = {WEFT_CUDA_KERNEL(bundle_kernel)};
