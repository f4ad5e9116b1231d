// Attention on the CPU. A thread packs a head's keys and values once, and then takes a few queries at a time through
// both products and the softmax, so that their scores never leave the cache.
#include "ops/attention/attention.h"
#include "ops/cpu.h"
#include "ops/product/panels_simd.h"
#include "ops/softmax/row_simd.h"

enum { QUERY, KEY, VALUE, MASK, OUTPUT, OPERANDS, BLOCK_QUERIES = 4 * WEFT_TILE_ROWS };

typedef struct attending {
  int64_t strides[OPERANDS][4];
  int64_t heads, group;  // How many heads of queries there are, and how many share one of keys.
  int64_t keys, depth, width;
  int32_t output;
  bool has_mask, is_causal, is_guarded;
  float scale;
  weft_parts_t queries, blocks;  // A unit of work is a part of `blocks`, which counts parts of `queries`.
} attending_t;

typedef struct head {
  float *starts[OPERANDS];
  float *keys, *values;
  weft_rows_t scores;
  float *mask_room;
} head_t;

// Turns the scores of one query into weights, as far as `count` keys.
static void weigh(const attending_t *self, const head_t *head, int64_t query, float *scores, int64_t count) {
  int64_t seen = self->is_causal ? WEFT_MIN(query + 1, count) : count;
  float scale = self->scale;
  if (self->has_mask) {
    const float *mask = weft_line_read(head->starts[MASK] + query * self->strides[MASK][2], self->strides[MASK][3],
                                       seen, head->mask_room);
    WEFT_VECTORIZE for (int64_t i = 0; i < seen; i++) scores[i] = scores[i] * scale + mask[i];
  } else {
    WEFT_VECTORIZE for (int64_t i = 0; i < seen; i++) scores[i] *= scale;
  }
  for (int64_t i = seen; i < count; i++) scores[i] = -INFINITY;
  float share = 1 / weft_row_exponentials(scores, count, scores);
  WEFT_VECTORIZE for (int64_t i = 0; i < count; i++) scores[i] *= share;
  if (self->is_guarded && isnan(share)) memset(scores, 0, count * sizeof *scores);
}

static void attend(const attending_t *self, const head_t *head, weft_range_t queries) {
  int64_t count =
      self->is_causal ? WEFT_MIN(weft_round_up(queries.first + queries.count, WEFT_LANES), self->keys) : self->keys;
  weft_panel_product_t product = {
      .a = weft_rows_from((weft_rows_t){head->starts[QUERY], self->strides[QUERY][2]}, queries.first, 0),
      .rows = queries.count,
      .depth = self->depth};
  for (int64_t key = 0; key < count; key += WEFT_PANEL) {
    product.panel = head->keys + key * self->depth;
    product.columns = weft_panel_pitch(self->keys - key);
    product.output = weft_rows_from(head->scores, 0, key);
    weft_multiply_panel(&product);
  }
  for (int64_t i = 0; i < queries.count; i++)
    weigh(self, head, queries.first + i, weft_rows_from(head->scores, i, 0).data, count);
  product = (weft_panel_product_t){.a = head->scores, .rows = queries.count, .depth = count};
  for (int64_t column = 0; column < self->width; column += WEFT_PANEL) {
    product.panel = head->values + column * self->keys;
    product.columns = WEFT_MIN(self->width - column, WEFT_PANEL);
    product.output =
        weft_rows_from((weft_rows_t){head->starts[OUTPUT], self->strides[OUTPUT][2]}, queries.first, column);
    weft_multiply_panel(&product);
  }
}

static int64_t score_pitch(const attending_t *self) {
  return weft_round_up(self->keys, WEFT_LANES) + WEFT_LANES;
}

static void attention_task(const void *parameters, weft_task_t *task) {
  const attending_t *self = parameters;
  int64_t number = task->index / self->blocks.parts;
  head_t head = {.keys = task->scratch};
  head.values = head.keys + weft_packed_count(self->depth, self->keys);
  head.mask_room = head.values + weft_packed_count(self->keys, self->width);
  head.scores = (weft_rows_t){head.mask_room + score_pitch(self), score_pitch(self)};
  for (int i = 0; i < OPERANDS; i++) {
    if (i == MASK && !self->has_mask) continue;
    int64_t index = number % self->heads / (i == KEY || i == VALUE ? self->group : 1);
    head.starts[i] = (float *)task->operands[i == OUTPUT ? self->output : i] +
                     number / self->heads * self->strides[i][0] + index * self->strides[i][1];
  }
  if (task->held != number / self->group) {
    weft_pack_panels(head.keys, head.starts[KEY], (weft_block_strides_t){self->strides[KEY][3], self->strides[KEY][2]},
                     self->depth, self->keys);
    weft_pack_panels(head.values, head.starts[VALUE],
                     (weft_block_strides_t){self->strides[VALUE][2], self->strides[VALUE][3]}, self->keys, self->width);
    task->held = number / self->group;
  }
  weft_range_t blocks = weft_part(&self->blocks, task->index % self->blocks.parts);
  for (int64_t block = blocks.first; block < blocks.first + blocks.count; block++)
    attend(self, &head, weft_part(&self->queries, block));
}

static void attention_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  weft_type_t scores = weft_attention_scores(node);
  attending_t self = {
      .heads = scores.dims[1],
      .group = scores.dims[1] / node->inputs[KEY]->type.dims[1],
      .keys = scores.dims[3],
      .depth = node->inputs[KEY]->type.dims[3],
      .width = node->inputs[VALUE]->type.dims[3],
      .output = (int32_t)node->input_count,
      .has_mask = weft_input(node, MASK) != NULL,
      .is_causal = weft_attention_is_causal(node),
      .is_guarded = weft_attention_is_guarded(node),
      .scale = (float)weft_attention_scale(node),
      .queries = weft_parts(scores.dims[2], WEFT_TILE_ROWS, weft_divide_up(scores.dims[2], BLOCK_QUERIES))};
  for (uint32_t i = 0; i < OPERANDS; i++) {
    if (i == MASK && !self.has_mask) continue;
    const weft_layout_t *layout = weft_operand_layout(node, i == OUTPUT ? node->input_count : i);
    weft_layout_t whole = i == MASK ? weft_layout_broadcast(layout, &scores) : *layout;
    memcpy(self.strides[i], whole.strides, sizeof self.strides[i]);
  }
  int64_t heads = scores.dims[0] * self.heads;
  self.blocks = weft_parts(self.queries.parts, 1, weft_divide_up(weft_jobs_wanted_tasks(jobs), heads));
  int64_t floats = weft_packed_count(self.depth, self.keys) + weft_packed_count(self.keys, self.width) +
                   (1 + weft_largest_part(&self.queries)) * score_pitch(&self);
  weft_jobs_add(jobs, attention_task, &self, sizeof self, heads * self.blocks.parts, floats * sizeof(float));
}

// Keys and values are packed from any layout.
bool weft_attention_cpu_accepts(const weft_ir_node_t *node, uint32_t operand, const weft_layout_t *layout) {
  return (operand != QUERY && operand != node->input_count) || layout->type.dims[3] == 1 || layout->strides[3] == 1;
}

bool weft_attention_cpu_decomposes(const weft_ir_node_t *node) {
  return node->inputs[QUERY]->type.dtype == WEFT_F64;
}

const weft_lowering_t weft_attention_by_heads = WEFT_CPU_LOWERING("heads", weft_fit_float, attention_plan);
