// Making the operands of the CPU's integer products: panels of weights, and rows of patches.
#include "ops/integer/lowerings_simd.h"
#include "ops/integer/quads_simd.h"
#include "ops/product/pack.h"
#include "ops/window/taps_cpu.h"

typedef struct packing {
  int64_t depth, columns;
  weft_block_strides_t strides;
  uint8_t flip;  // Makes a byte signed.
} packing_t;

static packing_t packing_of(const weft_layout_t *b) {
  return (packing_t){
      b->type.dims[0], b->type.dims[1], {b->strides[0], b->strides[1]}, b->type.dtype == WEFT_U8 ? 0x80 : 0};
}

// Of an element within its panel.
WEFT_INLINE int64_t byte_offset(int64_t row, int64_t column) {
  return (row / 4 * WEFT_PANEL + column) * 4 + row % 4;
}

static void pack_task(const void *parameters, weft_task_t *task) {
  packing_t self = *(const packing_t *)parameters;
  int64_t words = weft_quad_panel_words(self.depth);
  int32_t *panel = (int32_t *)task->operands[1] + task->index * words;
  const uint8_t *b = (const uint8_t *)task->operands[0] + task->index * WEFT_PANEL * self.strides.column;
  int64_t columns = WEFT_MIN(self.columns - task->index * WEFT_PANEL, WEFT_PANEL);
  int32_t sums[WEFT_PANEL] = {0};
  memset(panel, 0, words * sizeof *panel);
  for (int64_t row = 0; row < self.depth; row++) {
    for (int64_t column = 0; column < columns; column++) {
      int8_t element = (int8_t)(b[row * self.strides.row + column * self.strides.column] ^ self.flip);
      ((int8_t *)panel)[byte_offset(row, column)] = element;
      sums[column] += element;
    }
  }
  memcpy(panel + words - WEFT_PANEL, sums, sizeof sums);
}

static void pack_plan(weft_jobs_t *jobs) {
  packing_t self = packing_of(weft_operand_layout(jobs->node, 0));
  weft_jobs_add(jobs, pack_task, &self, sizeof self, weft_divide_up(self.columns, WEFT_PANEL), 0);
}

const weft_lowering_t weft_pack_by_quads = WEFT_CPU_LOWERING("quads", NULL, pack_plan);

void weft_quads_restore(const weft_ir_node_t *node, uint32_t index, const weft_array_t *output,
                        const weft_array_t *input) {
  (void)node, (void)index;
  packing_t self = packing_of(&input->layout);
  const uint32_t *panels = weft_layout_start(&output->layout, output->data);
  uint8_t *b = weft_layout_start(&input->layout, input->data);
  for (int64_t column = 0; column < self.columns; column++) {
    const uint8_t *panel = (const uint8_t *)(panels + column / WEFT_PANEL * weft_quad_panel_words(self.depth));
    for (int64_t row = 0; row < self.depth; row++)
      b[row * self.strides.row + column * self.strides.column] =
          panel[byte_offset(row, column % WEFT_PANEL)] ^ self.flip;
  }
}

weft_ir_value_t *weft_integer_product_cpu_pack(weft_graph_t *graph, const weft_ir_node_t *node,
                                               const weft_engine_options_t *options) {
  (void)options;
  weft_ir_value_t *b = node->inputs[1];
  int64_t words = weft_divide_up(b->type.dims[1], WEFT_PANEL) * weft_quad_panel_words(b->type.dims[0]);
  return weft_build_packed(graph, &weft_op_pack_quads, b, words, &b->type, 0);
}

bool weft_integer_product_cpu_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  (void)node;
  return operand == 1 || weft_layout_is_dense(layout, WEFT_ROW_MAJOR);
}

typedef struct patching {
  weft_sliding_t sliding;
  weft_parts_t lines;
  int64_t channels, depth;
} patching_t;

// Taps that are neighbours both in the input and in the patch are copied as one.
static void copy_stretch(const patching_t *self, const weft_stretch_t *stretch, const uint8_t *x, uint8_t fill,
                         uint8_t *rows) {
  int64_t step = self->sliding.window.axes[2].stride * self->sliding.strides[2];
  const weft_tap_t *taps = stretch->taps;
  if (stretch->tap_count * self->channels < self->depth) memset(rows, fill, stretch->length * self->depth);
  for (int64_t first = 0, end = 1; first < stretch->tap_count; first = end++) {
    while (end < stretch->tap_count && taps[end].index == taps[end - 1].index + 1 &&
           taps[end].offset == taps[end - 1].offset + self->channels)
      end++;
    uint8_t *to = rows + taps[first].index * self->channels;
    const uint8_t *from = x + taps[first].offset;
    size_t bytes = (size_t)((end - first) * self->channels);
    for (int64_t i = 0; i < stretch->length; i++) memcpy(to + i * self->depth, from + i * step, bytes);
  }
}

static void patches_task(const void *parameters, weft_task_t *task) {
  const patching_t *self = parameters;
  weft_range_t lines = weft_part(&self->lines, task->index);
  for (int64_t index = lines.first; index < lines.first + lines.count; index++) {
    weft_line_t line = weft_sliding_line(&self->sliding, index);
    for (weft_stretch_t stretch = {.taps = task->scratch}; weft_stretch_next(&self->sliding, &line, &stretch);) {
      copy_stretch(self, &stretch, task->operands[0], *(const uint8_t *)task->operands[1],
                   (uint8_t *)task->operands[2] + (index * self->sliding.line_length + stretch.first) * self->depth);
    }
  }
}

static void patches_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  patching_t self = {.sliding = weft_sliding_of(node, weft_patches_window(node)),
                     .channels = node->inputs[0]->type.dims[1],
                     .depth = weft_dim_from_end(weft_output_type(node), 1)};
  self.lines = weft_jobs_parts(jobs, self.sliding.line_count);
  weft_jobs_add(jobs, patches_task, &self, sizeof self, self.lines.parts, weft_sliding_tap_bytes(&self.sliding));
}

const weft_lowering_t weft_patches_by_lines = WEFT_CPU_LOWERING("lines", NULL, patches_plan);
