// Attention on the CPU. A thread packs a head's keys and values once, and then takes a few queries at a time through
// both products and the softmax, so that their scores never leave the cache. A decoder's few queries would not repay
// the packing, and read the keys and values where they lie.
#include "ops/attention/attention.h"
#include "ops/cpu.h"
#include "ops/product/panels_simd.h"
#include "ops/softmax/row_simd.h"

enum { QUERY, KEY, VALUE, MASK, ENDS, OUTPUT, OPERANDS, BLOCK_QUERIES = 4 * WEFT_TILE_ROWS };

// Up to FEW_QUERIES are taken singly, against AT_ONCE keys or vectors of a value at a time.
enum { FEW_QUERIES = 2, AT_ONCE = 4 };

typedef struct attending {
  int64_t strides[OPERANDS][4];
  int64_t heads, group;  // How many heads of queries there are, and how many share one of keys.
  int64_t keys, depth, width;
  int32_t output;
  bool has_mask, has_ends, is_causal, is_guarded;
  float scale;
  weft_parts_t queries, blocks;  // A unit of work is a part of `blocks`, which counts parts of `queries`.
} attending_t;

typedef struct head {
  float *starts[OPERANDS];
  int64_t key_count;  // That any query sees.
  float *keys, *values;
  weft_rows_t scores;
  float *mask_room;
} head_t;

static int64_t keys_seen(const attending_t *self, const head_t *head, int64_t query) {
  int64_t count = self->is_causal ? WEFT_MIN(query + 1, self->keys) : self->keys;
  if (!self->has_ends) return count;
  int32_t end = ((const int32_t *)head->starts[ENDS])[query * self->strides[ENDS][2]];
  return WEFT_MAX(WEFT_MIN(end, count), 0);
}

// At least 1, so that a query that sees nothing still has a score.
static int64_t most_keys_seen(const attending_t *self, const head_t *head, weft_range_t queries) {
  int64_t most = 1;
  for (int64_t i = 0; i < queries.count; i++) most = WEFT_MAX(most, keys_seen(self, head, queries.first + i));
  return WEFT_MIN(most, self->keys);
}

// Turns the scores of one query into weights, as far as `count` keys.
static void weigh(const attending_t *self, const head_t *head, int64_t query, float *scores, int64_t count) {
  int64_t seen = keys_seen(self, head, query);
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
  int64_t count = WEFT_MIN(weft_round_up(most_keys_seen(self, head, queries), WEFT_LANES), head->key_count);
  weft_panel_product_t product = {
      .a = weft_rows_from((weft_rows_t){head->starts[QUERY], self->strides[QUERY][2]}, queries.first, 0),
      .rows = queries.count,
      .depth = self->depth};
  for (int64_t key = 0; key < count; key += WEFT_PANEL) {
    product.panel = head->keys + key * self->depth;
    product.columns = weft_panel_pitch(head->key_count - key);
    product.output = weft_rows_from(head->scores, 0, key);
    weft_multiply_panel(&product);
  }
  for (int64_t i = 0; i < queries.count; i++)
    weigh(self, head, queries.first + i, weft_rows_from(head->scores, i, 0).data, count);
  product = (weft_panel_product_t){.a = head->scores, .rows = queries.count, .depth = count};
  for (int64_t column = 0; column < self->width; column += WEFT_PANEL) {
    product.panel = head->values + column * head->key_count;
    product.columns = WEFT_MIN(self->width - column, WEFT_PANEL);
    product.output =
        weft_rows_from((weft_rows_t){head->starts[OUTPUT], self->strides[OUTPUT][2]}, queries.first, column);
    weft_multiply_panel(&product);
  }
}

static int64_t score_pitch(const attending_t *self) {
  return weft_round_up(self->keys, WEFT_LANES) + WEFT_LANES;
}

// `number` counts the heads of queries through the batch.
static head_t find_head(const attending_t *self, const weft_task_t *task, int64_t number) {
  head_t head = {0};
  for (int i = 0; i < OPERANDS; i++) {
    if ((i == MASK && !self->has_mask) || (i == ENDS && !self->has_ends)) continue;
    int64_t index = number % self->heads / (i == KEY || i == VALUE ? self->group : 1);
    head.starts[i] = (float *)task->operands[i == OUTPUT ? self->output : i] +
                     number / self->heads * self->strides[i][0] + index * self->strides[i][1];
  }
  head.key_count = most_keys_seen(self, &head, (weft_range_t){0, self->queries.items});
  return head;
}

WEFT_INLINE float sum_of_lanes(weft_vector_t vector) {
  typedef float four_t __attribute__((vector_size(4 * sizeof(float))));
  four_t parts[WEFT_LANES / 4];
  memcpy(parts, &vector, sizeof vector);
  WEFT_UNROLL for (int i = 1; i < WEFT_LANES / 4; i++) parts[0] += parts[i];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

// Writes whole runs of AT_ONCE scores, in which a key past the last repeats it.
static void score_in_place(const attending_t *self, const head_t *head, const float *query, float *out_scores) {
  for (int64_t first = 0; first < head->key_count; first += AT_ONCE) {
    weft_vector_t sums[AT_ONCE] = {0};
    for (int64_t i = 0; i < self->depth; i += WEFT_LANES) {
      weft_vector_t part = weft_load_some(query + i, self->depth - i);
      WEFT_UNROLL for (int k = 0; k < AT_ONCE; k++) {
        const float *key = head->starts[KEY] + WEFT_MIN(first + k, head->key_count - 1) * self->strides[KEY][2];
        sums[k] += part * weft_load_some(key + i, self->depth - i);
      }
    }
    WEFT_UNROLL for (int k = 0; k < AT_ONCE; k++) out_scores[first + k] = sum_of_lanes(sums[k]);
  }
}

// Gives `columns` of a result: no more than AT_ONCE vectors hold.
WEFT_INLINE void mix_columns(const attending_t *self, const head_t *head, const float *weights, int64_t first,
                             int64_t columns, float *out_row) {
  weft_vector_t sums[AT_ONCE] = {0};
  for (int64_t key = 0; key < head->key_count; key++) {
    const float *value = head->starts[VALUE] + key * self->strides[VALUE][2] + first;
    WEFT_UNROLL for (int64_t k = 0; k < AT_ONCE; k++) {
      if (k * WEFT_LANES < columns)
        sums[k] += weft_splat(weights[key]) * weft_load_some(value + k * WEFT_LANES, columns - k * WEFT_LANES);
    }
  }
  WEFT_UNROLL for (int64_t k = 0; k < AT_ONCE; k++) {
    if (k * WEFT_LANES < columns) weft_store_some(out_row + first + k * WEFT_LANES, sums[k], columns - k * WEFT_LANES);
  }
}

static void few_queries_task(const void *parameters, weft_task_t *task) {
  enum { COLUMNS = AT_ONCE * WEFT_LANES };
  const attending_t *self = parameters;
  head_t head = find_head(self, task, task->index);
  float *scores = task->scratch;
  head.mask_room = scores + score_pitch(self);
  for (int64_t query = 0; query < self->queries.items; query++) {
    score_in_place(self, &head, head.starts[QUERY] + query * self->strides[QUERY][2], scores);
    weigh(self, &head, query, scores, head.key_count);
    float *row = head.starts[OUTPUT] + query * self->strides[OUTPUT][2];
    int64_t first = 0;
    for (; first + COLUMNS <= self->width; first += COLUMNS) mix_columns(self, &head, scores, first, COLUMNS, row);
    if (first < self->width) mix_columns(self, &head, scores, first, self->width - first, row);
  }
}

static void attention_task(const void *parameters, weft_task_t *task) {
  const attending_t *self = parameters;
  int64_t number = task->index / self->blocks.parts;
  head_t head = find_head(self, task, number);
  head.keys = task->scratch;
  head.values = head.keys + weft_packed_count(self->depth, self->keys);
  head.mask_room = head.values + weft_packed_count(self->keys, self->width);
  head.scores = (weft_rows_t){head.mask_room + score_pitch(self), score_pitch(self)};
  if (task->held != number / self->group) {
    weft_pack_panels(head.keys, head.starts[KEY], (weft_block_strides_t){self->strides[KEY][3], self->strides[KEY][2]},
                     self->depth, head.key_count);
    weft_pack_panels(head.values, head.starts[VALUE],
                     (weft_block_strides_t){self->strides[VALUE][2], self->strides[VALUE][3]}, head.key_count,
                     self->width);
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
      .has_ends = weft_input(node, ENDS) != NULL,
      .is_causal = weft_attention_is_causal(node),
      .is_guarded = weft_attention_is_guarded(node),
      .scale = (float)weft_attention_scale(node),
      .queries = weft_parts(scores.dims[2], WEFT_TILE_ROWS, weft_divide_up(scores.dims[2], BLOCK_QUERIES))};
  for (uint32_t i = 0; i < OPERANDS; i++) {
    weft_layout_t whole = i == MASK || i == ENDS ? weft_attention_mask_layout(node, i)
                                                 : *weft_operand_layout(node, i == OUTPUT ? node->input_count : i);
    memcpy(self.strides[i], whole.strides, sizeof self.strides[i]);
  }
  int64_t heads = scores.dims[0] * self.heads;
  if (scores.dims[2] <= FEW_QUERIES && self.strides[KEY][3] == 1 && self.strides[VALUE][3] == 1) {
    weft_jobs_add(jobs, few_queries_task, &self, sizeof self, heads, 2 * score_pitch(&self) * sizeof(float));
    return;
  }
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
