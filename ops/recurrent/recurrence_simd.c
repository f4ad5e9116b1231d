// A recurrence on the CPU. A task takes some sequences through every step of one direction, so threads never meet, and
// each keeps its direction's weights in its own cache.
#include "ops/cpu.h"
#include "ops/recurrent/recurrence.h"
#include "runtime/cpu/functions.h"

enum {
  STRIP = WEFT_CELL_STRIP,
  VECTORS = STRIP / WEFT_LANES,  // In a strip.
  // A tile is one row by some strips, or TILE_ROWS rows by fewer, whichever fills the registers.
  TILE_ROWS = 4,
  ROW_STRIPS = WEFT_LANES >= 8 ? 4 : 2,
  TILE_STRIPS = WEFT_LANES == 16 ? 4 : 1,
  MOST_ROWS = 32,
};

// A row of the scratch has these parts, each of whole strips, and one part of sums for each gate.
enum { HIDDEN, CELL, SOURCE, SUMS };

typedef struct recurring {
  weft_recurrence_t shape;
  weft_parts_t rows;
  int64_t part, row_floats;
  bool is_given[WEFT_RECURRENCE_INPUTS];
} recurring_t;

// What one task works on.
typedef struct group {
  const recurring_t *plan;
  int64_t direction, rows;
  const char *weights;
  const float *terms, *scales, *zeros;
  float *scratch;
  int64_t lengths[MOST_ROWS];
} group_t;

static float *part_of(const group_t *group, int64_t row, int64_t part) {
  return group->scratch + row * group->plan->row_floats + part * group->plan->part;
}

WEFT_INLINE weft_vector_t load_bytes(const int8_t *from) {
#if defined(__AVX512F__)
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from)));
#elif defined(__AVX2__)
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
#else
  return (weft_vector_t){from[0], from[1], from[2], from[3]};
#endif
}

// A tile that reaches past strip `end` repeats the one before that.
WEFT_INLINE void multiply_tile(const group_t *group, int64_t source, int64_t row, int64_t strip, int64_t end, int rows,
                               int strips, bool has_bytes) {
  int64_t depth = group->plan->shape.hidden;
  int64_t pitch = group->plan->row_floats;
  const float *state = part_of(group, row, source);
  int64_t starts[ROW_STRIPS];
  WEFT_UNROLL for (int s = 0; s < strips; s++) starts[s] = WEFT_MIN(strip + s, end - 1) * STRIP;
  weft_vector_t sums[TILE_ROWS][ROW_STRIPS * VECTORS];
  WEFT_UNROLL for (int i = 0; i < rows; i++) {
    WEFT_UNROLL for (int v = 0; v < strips * VECTORS; v++) sums[i][v] = (weft_vector_t){0};
  }
  for (int64_t k = 0; k < depth; k++) {
    WEFT_UNROLL for (int v = 0; v < strips * VECTORS; v++) {
      int64_t at = starts[v / VECTORS] * depth + k * STRIP + (int64_t)(v % VECTORS) * WEFT_LANES;
      weft_vector_t weights =
          has_bytes ? load_bytes((const int8_t *)group->weights + at) : weft_load((const float *)group->weights + at);
      WEFT_UNROLL for (int i = 0; i < rows; i++) sums[i][v] += weft_splat(state[i * pitch + k]) * weights;
    }
  }
  WEFT_UNROLL for (int i = 0; i < rows; i++) {
    float *line = part_of(group, row + i, SUMS);
    WEFT_UNROLL for (int v = 0; v < strips * VECTORS; v++)
        weft_store(line + starts[v / VECTORS] + (int64_t)(v % VECTORS) * WEFT_LANES, sums[i][v]);
  }
}

// Every other step takes the strips backwards, and so starts with those that are still in the cache.
WEFT_INLINE void multiply_strips(const group_t *group, int64_t source, int64_t first, int64_t end, bool is_backwards,
                                 bool has_bytes) {
  int64_t tiles = weft_divide_up(end - first, ROW_STRIPS);
  for (int64_t tile = 0; tile < tiles; tile++) {
    int64_t strip = first + (is_backwards ? tiles - 1 - tile : tile) * ROW_STRIPS;
    int64_t row = 0;
    for (; row + TILE_ROWS <= group->rows; row += TILE_ROWS) {
      for (int64_t s = strip; s < WEFT_MIN(strip + ROW_STRIPS, end); s += TILE_STRIPS)
        multiply_tile(group, source, row, s, end, TILE_ROWS, TILE_STRIPS, has_bytes);
    }
    for (; row < group->rows; row++) multiply_tile(group, source, row, strip, end, 1, ROW_STRIPS, has_bytes);
  }
}

// Leaves whole numbers of steps from the zero point in `to`. Gives the size of a step.
static float quantize(const float *from, int64_t count, float *to, float *out_total) {
  float low = 0;
  float high = 0;
  _Pragma("omp simd reduction(min : low) reduction(max : high)") for (int64_t k = 0; k < count; k++) {
    low = from[k] < low ? from[k] : low;
    high = from[k] > high ? from[k] : high;
  }
  float scale = high > low ? (high - low) / 255 : 1;
  float zero = nearbyintf(-low / scale);
  float total = 0;
  _Pragma("omp simd reduction(+ : total)") for (int64_t k = 0; k < count; k++) {
    to[k] = weft_within(nearbyintf(from[k] / scale), -zero, 255 - zero);
    total += to[k];
  }
  *out_total = total;
  return scale;
}

static void multiply_bytes(const group_t *group, int64_t step) {
  const weft_recurrence_t *shape = &group->plan->shape;
  float scales[MOST_ROWS];
  float totals[MOST_ROWS];
  int64_t rows = group->rows;
  for (int64_t row = 0; row < rows; row++)
    scales[row] = quantize(part_of(group, row, HIDDEN), shape->hidden, part_of(group, row, SOURCE), &totals[row]);
  multiply_strips(group, SOURCE, 0, shape->cell.gates * shape->strips, step & 1, true);
  for (int64_t row = 0; row < rows && group->zeros && group->scales; row++) {
    for (int64_t gate = 0; gate < shape->cell.gates; gate++) {
      float *sums = part_of(group, row, SUMS + gate);
      const float *zeros = group->zeros + gate * shape->hidden;
      const float *own = group->scales + gate * shape->hidden;
      WEFT_VECTORIZE for (int64_t j = 0; j < shape->hidden; j++) {
        sums[j] = (sums[j] - totals[row] * zeros[j]) * (scales[row] * own[j]);
      }
    }
  }
}

static void multiply(const group_t *group, int64_t source, int64_t first_gate, int64_t end_gate, int64_t step) {
  int64_t strips = group->plan->shape.strips;
  multiply_strips(group, source, first_gate * strips, end_gate * strips, step & 1, false);
}

// to = function(from), over a part.
static void apply(const group_t *group, int index, const float *from, float *to) {
  const weft_cell_function_t *function = &group->plan->shape.cell.functions[group->direction][index];
  int64_t count = group->plan->part;
  float alpha = (float)function->alpha;
  float beta = (float)function->beta;
#define FUNCTION_CASE(name, parameters, default_alpha, default_beta, value) \
  case WEFT_CELL_##name:                                                    \
    WEFT_VECTORIZE for (int64_t j = 0; j < count; j++) {                    \
      float x = from[j];                                                    \
      to[j] = value;                                                        \
    }                                                                       \
    break;
  switch (function->code) {
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not look into vectorised loops.
    WEFT_CELL_FUNCTIONS(FUNCTION_CASE, weft_expf, weft_tanhf, weft_log1pf)
    default: break;
  }
}

// Turns a gate's sums into its values, and gives those. `peepholes` may be NULL.
static float *open_gate(const group_t *group, int64_t row, const float *projected, int64_t gate, int function,
                        const float *peepholes) {
  int64_t size = group->plan->shape.hidden;
  float clip = (float)group->plan->shape.cell.clip;
  float *sums = part_of(group, row, SUMS + gate);
  const float *cell = part_of(group, row, CELL);
  if (peepholes) {
    WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) sums[j] += peepholes[gate * size + j] * cell[j];
  }
  WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) {
    sums[j] = weft_within(sums[j] + projected[gate * size + j], -clip, clip);
  }
  apply(group, function, sums, sums);
  return sums;
}

static void finish_lstm(const group_t *group, int64_t row, const float *projected) {
  int64_t size = group->plan->shape.hidden;
  bool couples = group->plan->shape.cell.couples;
  float *hidden = part_of(group, row, HIDDEN);
  float *cell = part_of(group, row, CELL);
  const float *in = open_gate(group, row, projected, 0, 0, group->terms);
  float *forget = open_gate(group, row, projected, 2, 0, group->terms);
  const float *candidate = open_gate(group, row, projected, 3, 1, NULL);
  for (int64_t j = 0; couples && j < size; j++) forget[j] = 1 - in[j];
  WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) cell[j] = forget[j] * cell[j] + in[j] * candidate[j];
  const float *out = open_gate(group, row, projected, 1, 0, group->terms);
  apply(group, 2, cell, hidden);
  WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) hidden[j] *= out[j];
}

static void reset_gru(const group_t *group, int64_t row, const float *projected) {
  int64_t size = group->plan->shape.hidden;
  bool is_linear = group->plan->shape.cell.kind == WEFT_CELL_LINEAR_GRU;
  const float *reset = open_gate(group, row, projected, 1, 0, NULL);
  float *from = part_of(group, row, is_linear ? SUMS + 2 : HIDDEN);
  float *to = part_of(group, row, is_linear ? SUMS + 2 : SOURCE);
  if (group->terms) {
    WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) from[j] += group->terms[j];
  }
  WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) to[j] = reset[j] * from[j];
}

static void finish_gru(const group_t *group, int64_t row, const float *projected) {
  int64_t size = group->plan->shape.hidden;
  float *hidden = part_of(group, row, HIDDEN);
  const float *update = open_gate(group, row, projected, 0, 0, NULL);
  const float *candidate = open_gate(group, row, projected, 2, 1, NULL);
  WEFT_VECTORIZE for (int64_t j = 0; j < size; j++) hidden[j] = (1 - update[j]) * candidate[j] + update[j] * hidden[j];
}

static void finish_rnn(const group_t *group, int64_t row, const float *projected) {
  memcpy(part_of(group, row, HIDDEN), open_gate(group, row, projected, 0, 0, NULL), group->plan->part * sizeof(float));
}

// A row whose sequence has ended has no projected input.
static void advance(const group_t *group, int64_t step, const float *const *projected) {
  const weft_recurrence_t *shape = &group->plan->shape;
  int64_t kind = shape->cell.kind;
  int64_t rows = group->rows;
  if (shape->is_quantized) {
    multiply_bytes(group, step);
  } else {
    multiply(group, HIDDEN, 0, kind == WEFT_CELL_GRU ? 2 : shape->cell.gates, step);
  }
  bool is_gru = kind == WEFT_CELL_GRU || kind == WEFT_CELL_LINEAR_GRU;
  for (int64_t row = 0; is_gru && row < rows; row++) {
    if (projected[row]) reset_gru(group, row, projected[row]);
  }
  if (kind == WEFT_CELL_GRU) multiply(group, SOURCE, 2, 3, step);
  for (int64_t row = 0; row < rows; row++) {
    if (projected[row])
      (is_gru ? finish_gru : kind == WEFT_CELL_LSTM ? finish_lstm : finish_rnn)(group, row, projected[row]);
  }
}

static void run_steps(const group_t *group, const float *x, float *y, int64_t first_row) {
  const weft_recurrence_t *shape = &group->plan->shape;
  int64_t size = shape->hidden;
  bool reverses = shape->cell.reverses && group->direction + 1 == shape->cell.directions;
  const float *projected[MOST_ROWS] = {0};
  int64_t places[MOST_ROWS] = {0};
  for (int64_t step = 0; step < shape->steps; step++) {
    bool is_live = false;
    for (int64_t row = 0; row < group->rows; row++) {
      int64_t length = group->lengths[row];
      int64_t time = reverses && step < length ? length - 1 - step : step;
      places[row] = ((time * shape->batch + first_row + row) * shape->cell.directions + group->direction) * size;
      projected[row] = step < length ? x + places[row] * shape->cell.gates : NULL;
      is_live |= step < length;
    }
    if (is_live) advance(group, step, projected);
    for (int64_t row = 0; row < group->rows; row++) {
      if (projected[row]) memcpy(y + places[row], part_of(group, row, HIDDEN), size * sizeof *y);
      if (!projected[row]) memset(y + places[row], 0, size * sizeof *y);
    }
  }
}

static const float *input_at(const recurring_t *self, const weft_task_t *task, int input, int64_t offset) {
  return self->is_given[input] ? (const float *)task->operands[input] + offset : NULL;
}

static void recurrence_task(const void *parameters, weft_task_t *task) {
  const recurring_t *self = parameters;
  const weft_recurrence_t *shape = &self->shape;
  int64_t size = shape->hidden;
  int64_t d = task->index / self->rows.parts;
  int64_t columns = shape->cell.gates * size;
  int64_t weight_bytes = shape->cell.gates * self->part * size * (shape->is_quantized ? 1 : (int64_t)sizeof(float));
  int states = shape->cell.kind == WEFT_CELL_LSTM ? 2 : 1;
  weft_range_t rows = weft_part(&self->rows, task->index % self->rows.parts);
  group_t group = {.plan = self,
                   .direction = d,
                   .rows = rows.count,
                   .weights = (const char *)task->operands[WEFT_RECURRENCE_WEIGHTS] + d * weight_bytes,
                   .terms = input_at(self, task, WEFT_RECURRENCE_TERMS, d * size * (states == 2 ? 3 : 1)),
                   .scales = input_at(self, task, WEFT_RECURRENCE_SCALES, d * columns),
                   .zeros = input_at(self, task, WEFT_RECURRENCE_ZEROS, d * columns),
                   .scratch = task->scratch};
  memset(group.scratch, 0, rows.count * self->row_floats * sizeof(float));
  int64_t start = (d * shape->batch + rows.first) * size;
  const int64_t *lengths = task->operands[WEFT_RECURRENCE_LENGTHS];
  for (int64_t row = 0; row < rows.count; row++) {
    int64_t length = self->is_given[WEFT_RECURRENCE_LENGTHS] ? lengths[rows.first + row] : shape->steps;
    group.lengths[row] = length;
    if ((task->has_failed |= length < 0 || length > shape->steps)) return;
    for (int i = 0; length && i < states; i++) {
      const float *initial = input_at(self, task, WEFT_RECURRENCE_HIDDEN + i, start + row * size);
      if (initial) memcpy(part_of(&group, row, HIDDEN + i), initial, size * sizeof *initial);
    }
  }
  float *const *outputs = (float *const *)task->operands + WEFT_RECURRENCE_INPUTS;
  run_steps(&group, task->operands[WEFT_RECURRENCE_PROJECTED], outputs[0], rows.first);
  for (int64_t row = 0; row < rows.count; row++) {
    for (int i = 0; i < states; i++)
      memcpy(outputs[1 + i] + start + row * size, part_of(&group, row, HIDDEN + i), size * sizeof(float));
  }
}

static void recurrence_plan(weft_jobs_t *jobs) {
  recurring_t self = {.shape = weft_recurrence_of(jobs->node)};
  const weft_recurrence_t *shape = &self.shape;
  for (uint32_t i = 0; i < WEFT_RECURRENCE_INPUTS; i++) self.is_given[i] = weft_input(jobs->node, i);
  self.part = shape->strips * STRIP;
  self.row_floats = (SUMS + shape->cell.gates) * self.part;
  int64_t shares = weft_divide_up(jobs->threads, shape->cell.directions);
  self.rows = weft_parts(shape->batch, shape->batch >= shares * TILE_ROWS ? TILE_ROWS : 1,
                         weft_round_up(weft_divide_up(shape->batch, MOST_ROWS), shares));
  weft_jobs_add(jobs, recurrence_task, &self, sizeof self, shape->cell.directions * self.rows.parts,
                weft_largest_part(&self.rows) * self.row_floats * sizeof(float));
}

const weft_lowering_t weft_recurrence_by_chains = WEFT_CPU_LOWERING("chains", weft_fit_float, recurrence_plan);
