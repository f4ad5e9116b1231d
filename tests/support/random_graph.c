// Grows a graph by moves. Each move builds on an earlier value, and many spell a pattern that a pass looks for. Every
// draw is a statement of its own, so that a seed gives one graph whatever the compiler.
#include "tests/support/random_graph.h"

#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/support/graphs.h"

enum { MOST_MOVES = 20, MOST_VALUES = 256, MOST_ELEMENTS = 1024 };

typedef struct grower {
  weft_graph_t *graph;
  uint64_t random;
  weft_value_t values[MOST_VALUES];  // Float32, not empty, and of rank 1 to 4.
  int64_t count;
  bool is_native;  // Some moves are then spelt with buffers and regions, to the same effect.
  bool is_thin;    // See test_thin_graph().
} grower_t;

// Yields WEFT_NONE if it cannot build on `x`.
typedef weft_value_t move_t(grower_t *self, weft_value_t x, weft_type_t type);

static int64_t below(grower_t *self, int64_t limit) {
  return (int64_t)(weft_random(&self->random) % (uint64_t)limit);
}

#define ONE_OF(self, array) ((array)[below(self, WEFT_COUNT(array))])

static int64_t any_size(grower_t *self) {
  static const int64_t sizes[] = {1, 2, 3, 4, 5, 8, 8, 16};
  static const int64_t thin_sizes[] = {1, 1, 1, 8, 8, 8, 16, 3};
  return self->is_thin ? ONE_OF(self, thin_sizes) : ONE_OF(self, sizes);
}

// Offers a value to later moves and as an output. Inside a pattern, that must block its fusion or survive it.
static weft_value_t keep(grower_t *self, weft_value_t value) {
  weft_type_t type = weft_value_type(self->graph, value);
  int64_t count = weft_type_count(&type);
  if (self->count < MOST_VALUES && type.rank >= 1 && type.rank <= 4 && count > 0 && count <= MOST_ELEMENTS)
    self->values[self->count++] = value;
  return value;
}

static weft_value_t sometimes_keep(grower_t *self, weft_value_t value) {
  return below(self, 5) ? value : keep(self, value);
}

static weft_value_t new_leaf(grower_t *self, weft_type_t type) {
  return below(self, 2) ? test_weight(self->graph, type) : test_input(self->graph, type);
}

// An earlier value of this shape if one turns up, else a new leaf.
static weft_value_t shaped_like(grower_t *self, weft_type_t type) {
  for (int tries = 0; tries < 6; tries++) {
    weft_value_t value = self->values[below(self, self->count)];
    if (strcmp(test_type_of(self->graph, value).text, weft_type_label(NULL, &type).text) == 0) return value;
  }
  return new_leaf(self, type);
}

static weft_value_t broadcasting_to(grower_t *self, weft_type_t type) {
  static const double numbers[] = {1, 0, 0.5, -1.5};
  if (!below(self, 6)) return test_number(self->graph, ONE_OF(self, numbers));
  if (below(self, 2)) return shaped_like(self, type);
  weft_type_t part = {WEFT_F32, 1 + (int32_t)below(self, type.rank), {0}};
  for (int32_t i = 0; i < part.rank; i++) part.dims[i] = below(self, 2) ? type.dims[type.rank - part.rank + i] : 1;
  return shaped_like(self, part);
}

static weft_value_t unary(grower_t *self, weft_value_t x, weft_type_t type) {
  static const char *const ops[] = {"relu", "relu", "tanh", "sigmoid", "gelu",    "gelu_tanh",
                                    "silu", "neg",  "abs",  "erf",     "identity"};
  (void)type;
  return weft_unary(self->graph, ONE_OF(self, ops), x);
}

static weft_value_t binary(grower_t *self, weft_value_t x, weft_type_t type) {
  static const char *const ops[] = {"add", "add", "sub", "max", "min", "mul"};
  const char *op = ONE_OF(self, ops);
  weft_value_t other = broadcasting_to(self, type);
  if (strcmp(op, "mul") == 0) other = weft_tanh(self->graph, other);
  return below(self, 2) ? weft_binary(self->graph, op, x, other) : weft_binary(self->graph, op, other, x);
}

static weft_value_t choice(grower_t *self, weft_value_t x, weft_type_t type) {
  weft_value_t other = broadcasting_to(self, type);
  type.dtype = WEFT_BOOL;
  return weft_where(self->graph, new_leaf(self, type), x, other);
}

static weft_value_t transpose(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t order[WEFT_MAX_RANK] = {0};
  for (int32_t i = 0; i < type.rank; i++) {
    int64_t other = below(self, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return weft_transpose(self->graph, x, order, type.rank);
}

static weft_value_t reshape(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t dims[] = {1, 1, 1, 1};
  int64_t rank = 1 + below(self, 4);
  for (int64_t left = weft_type_count(&type), factor = 2; left > 1; factor++) {
    for (; left % factor == 0; left /= factor) dims[below(self, rank)] *= factor;
  }
  return weft_reshape(self->graph, x, dims, rank);
}

static weft_value_t slice(grower_t *self, weft_value_t x, weft_type_t type) {
  static const int64_t steps[] = {1, 1, 2, -1};
  weft_graph_t *graph = self->graph;
  int64_t axis = below(self, type.rank);
  int64_t start = below(self, type.dims[axis]);
  int64_t step = ONE_OF(self, steps);
  int64_t bounds[] = {start, step < 0 ? INT64_MIN : start + 1 + below(self, type.dims[axis]), axis, step};
  weft_value_t inputs[5] = {x};
  for (size_t i = 0; i < WEFT_COUNT(bounds); i++) inputs[i + 1] = weft_integers(graph, &bounds[i], 1);
  return weft_edit_apply(graph, "slice", NULL, inputs, WEFT_COUNT(inputs));
}

static weft_value_t expand(grower_t *self, weft_value_t x, weft_type_t type) {
  for (int32_t i = 0; i < type.rank; i++) type.dims[i] = type.dims[i] == 1 ? 1 + below(self, 4) : 1;
  return weft_binary(self->graph, "expand", x, weft_integers(self->graph, type.dims, type.rank));
}

static weft_value_t split(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t axis = below(self, type.rank);
  if (type.dims[axis] < 2) return WEFT_NONE;
  weft_value_t parts[2];
  weft_split(self->graph, x, axis, 2, parts);
  keep(self, parts[0]);
  return parts[1];
}

static weft_value_t concat(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t axis = below(self, type.rank);
  weft_value_t parts[3] = {x, shaped_like(self, type)};
  type.dims[axis] = below(self, 3);
  parts[2] = shaped_like(self, type);
  return weft_concat(self->graph, parts, 1 + below(self, 3), axis);
}

// Parts that steps compute, and so can write in place.
static weft_value_t branches(grower_t *self, weft_value_t x, weft_type_t type) {
  bool convolves = type.rank == 4 && type.dims[1] <= 16;
  int64_t kind = below(self, 3);
  int64_t count = 2 + below(self, 2);
  weft_value_t parts[3];
  for (int64_t i = 0; i < count; i++) {
    if (!kind) {
      parts[i] = unary(self, shaped_like(self, type), type);
    } else if (convolves) {
      parts[i] = test_conv(self->graph, below(self, 2) ? x : test_conv(self->graph, x, 8, 1), 8, 1);
    } else {
      parts[i] = test_linear(self->graph, shaped_like(self, type), 8);
    }
    sometimes_keep(self, parts[i]);
  }
  int64_t axis = convolves ? 1 : -1;
  if (below(self, 2)) axis = below(self, type.rank);
  x = weft_concat(self->graph, parts, count, axis);
  return below(self, 2) ? x : weft_relu(self->graph, sometimes_keep(self, x));
}

static weft_value_t gather(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t axis = below(self, type.rank);
  if (type.dims[axis] < 2) return WEFT_NONE;
  if (!below(self, 3)) return weft_gather(self->graph, x, weft_scalar(self->graph, WEFT_I64, -1), axis);
  weft_value_t indices = new_leaf(self, WEFT_TYPE(WEFT_I64, any_size(self)));
  return weft_gather(self->graph, x, below(self, 2) ? indices : weft_unary(self->graph, "neg", indices), axis);
}

static weft_value_t reduce(grower_t *self, weft_value_t x, weft_type_t type) {
  static const char *const ops[] = {"reduce_mean", "reduce_max", "reduce_min", "reduce_sum"};
  int64_t axis = below(self, type.rank);
  const char *op = type.dims[axis] > 8 ? ops[0] : ONE_OF(self, ops);
  int64_t keeps = below(self, 2);
  return TEST_NODE(self->graph, op, WEFT_ATTRIBUTES(WEFT_INT("keepdims", keeps)), x,
                   weft_integers(self->graph, &axis, 1));
}

static weft_value_t softmax(grower_t *self, weft_value_t x, weft_type_t type) {
  return weft_softmax(self->graph, x, below(self, type.rank));
}

// The epsilon is large, or a nearly constant row would magnify rounding.
static weft_value_t norm(grower_t *self, weft_value_t x, weft_type_t type) {
  weft_graph_t *graph = self->graph;
  weft_type_t row = F32(type.dims[type.rank - 1]);
  if (below(self, 2)) x = sometimes_keep(self, weft_add(graph, x, shaped_like(self, type)));
  weft_value_t scale = new_leaf(self, row);
  if (below(self, 2)) return weft_layer_norm(graph, x, scale, below(self, 2) ? new_leaf(self, row) : WEFT_NONE, 0.25);
  if (below(self, 2)) x = sometimes_keep(self, weft_sub(graph, x, weft_mean(graph, x, -1, true)));
  weft_value_t variance = sometimes_keep(self, weft_mean(graph, weft_mul(graph, x, x), -1, true));
  weft_value_t spread = weft_unary(graph, "sqrt", weft_add(graph, variance, test_number(graph, 0.25)));
  return weft_mul(graph, sometimes_keep(self, weft_div(graph, x, spread)), scale);
}

static weft_value_t with_epilogue(grower_t *self, weft_value_t x) {
  weft_type_t type = weft_value_type(self->graph, x);
  for (int64_t terms = type.rank > 0 ? below(self, 3) : 0; terms--;) {
    sometimes_keep(self, x);
    x = weft_add(self->graph, x, broadcasting_to(self, type));
  }
  return below(self, 2) ? unary(self, sometimes_keep(self, x), type) : x;
}

static weft_value_t linear(grower_t *self, weft_value_t x, weft_type_t type) {
  (void)type;
  for (int64_t siblings = below(self, 3); siblings--;) keep(self, test_linear(self->graph, x, 8));
  return with_epilogue(self, test_linear(self->graph, x, any_size(self)));
}

static weft_value_t matmul(grower_t *self, weft_value_t x, weft_type_t type) {
  int64_t depth = type.dims[type.rank - 1];
  if (depth > 16) return WEFT_NONE;
  if (type.rank < 2 || !below(self, 3)) type = F32(1, depth);
  type.dims[type.rank - 2] = depth;
  type.dims[type.rank - 1] = any_size(self);
  weft_value_t other = shaped_like(self, below(self, 8) ? type : F32(depth));
  return with_epilogue(self, weft_matmul(self->graph, weft_tanh(self->graph, x), other));
}

static weft_value_t conv(grower_t *self, weft_value_t x, weft_type_t type) {
  if (type.rank != 4 || type.dims[1] > 16) return WEFT_NONE;
  int64_t window = 1 + 2 * below(self, 2);
  if (!below(self, 5))
    x = weft_binary(self->graph, "pad", x, weft_integers(self->graph, INTEGERS(0, 0, 0, 1, 0, 0, 1, 0)));
  if (below(self, 4)) {
    x = test_conv(self->graph, x, any_size(self), window);
  } else {
    weft_value_t weight = test_weight(self->graph, F32(type.dims[1], 1, window, window));
    weft_value_t bias = new_leaf(self, F32(type.dims[1]));
    x = weft_conv2d(self->graph, x, weight, bias, 1 + below(self, 2), window / 2, type.dims[1]);
  }
  return with_epilogue(self, below(self, 2) ? test_batch_norm(self->graph, sometimes_keep(self, x)) : x);
}

static weft_value_t pool(grower_t *self, weft_value_t x, weft_type_t type) {
  if (type.rank != 4) return WEFT_NONE;
  return below(self, 3) ? weft_max_pool2d(self->graph, x, 3, 2, 1) : weft_unary(self->graph, "global_average_pool", x);
}

static weft_value_t attention(grower_t *self, weft_value_t x, weft_type_t type) {
  if (type.rank != 4 || type.dims[2] > 16 || type.dims[3] > 16) return WEFT_NONE;
  weft_graph_t *graph = self->graph;
  weft_value_t key = weft_tanh(graph, shaped_like(self, type));
  weft_value_t value = shaped_like(self, type);
  type.dims[3] = type.dims[2];
  weft_value_t mask = below(self, 2) ? broadcasting_to(self, type) : WEFT_NONE;
  if (below(self, 3) == 0) return weft_attention(graph, x, key, value, mask);
  weft_value_t scores = sometimes_keep(self, weft_matmul(graph, x, weft_transpose(graph, key, INTEGERS(0, 1, 3, 2))));
  scores = weft_mul(graph, scores, test_number(graph, 0.25));
  if (mask) scores = weft_add(graph, scores, mask);
  return weft_matmul(graph, sometimes_keep(self, weft_softmax(graph, scores, -1)), value);
}

// A reader of a buffer's old contents may be fused into a node that comes after the next write.
static weft_value_t through_buffer(grower_t *self, weft_value_t x, weft_type_t type) {
  weft_graph_t *graph = self->graph;
  weft_value_t other = shaped_like(self, type);
  bool reads_view = below(self, 2);
  if (!self->is_native) return weft_sub(graph, reads_view ? x : weft_tanh(graph, x), other);
  weft_buffer_t buffer = weft_graph_buffer(graph, NULL, type);
  weft_memcpy(graph, buffer, x);
  weft_value_t old = weft_unary(graph, reads_view ? "identity" : "tanh", weft_buffer_read(graph, buffer));
  weft_memcpy(graph, buffer, other);
  return weft_sub(graph, old, weft_buffer_read(graph, buffer));
}

// The overwritten value may turn out to be one that others need, once identities and repeats are removed.
static weft_value_t overwrite(grower_t *self, weft_value_t x, weft_type_t type) {
  (void)type;
  const char *op = below(self, 2) ? "identity" : "abs";
  weft_value_t kept = weft_unary(self->graph, op, x);
  if (!self->is_native) return kept;
  weft_buffer_t buffer = {weft_unary(self->graph, op, x)};
  weft_memset(self->graph, buffer, 0);
  return weft_add(self->graph, kept, weft_buffer_read(self->graph, buffer));
}

static weft_graph_t *applying(const char *op, weft_type_t type) {
  weft_graph_t *region = test_graph();
  test_output(region, weft_unary(region, op, test_input(region, type)));
  return region;
}

static weft_value_t branch(grower_t *self, weft_value_t x, weft_type_t type) {
  weft_graph_t *graph = self->graph;
  weft_value_t condition = below(self, 3) ? new_leaf(self, WEFT_TYPE(WEFT_BOOL, 1)) : weft_scalar(graph, WEFT_BOOL, 0);
  if (!self->is_native) return weft_tanh(graph, weft_where(graph, condition, weft_relu(graph, x), x));
  weft_graph_t *regions[] = {applying("relu", type), applying("identity", type), applying("tanh", type)};
  weft_value_t chosen;
  weft_if(graph, condition, regions[0], regions[1], &x, 1, &chosen, 1);
  weft_child(graph, regions[2], &chosen, 1, &x, 1);
  for (size_t i = 0; i < WEFT_COUNT(regions); i++) weft_graph_destroy(regions[i]);
  return x;
}

// Two turns of a, b = b, tanh(a).
static weft_value_t loop(grower_t *self, weft_value_t x, weft_type_t type) {
  weft_graph_t *graph = self->graph;
  weft_value_t other = shaped_like(self, type);
  if (!self->is_native) return weft_sub(graph, weft_tanh(graph, x), weft_tanh(graph, other));
  weft_graph_t *body = test_graph();
  weft_value_t is_first = test_input(body, (weft_type_t){.dtype = WEFT_BOOL});
  weft_value_t a = test_input(body, type);
  test_output(body, is_first);
  test_output(body, weft_scalar(body, WEFT_BOOL, 0));
  test_output(body, test_input(body, type));
  test_output(body, weft_tanh(body, a));
  weft_value_t carried[] = {weft_scalar(graph, WEFT_BOOL, 1), x, other};
  weft_value_t results[3];
  weft_while(graph, carried[0], body, carried, 3, results, 3);
  weft_graph_destroy(body);
  return weft_sub(graph, results[1], results[2]);
}

static void make_move(grower_t *self) {
  static move_t *const moves[] = {unary,     unary,          binary,    binary, choice, transpose, transpose,
                                  reshape,   slice,          expand,    split,  concat, gather,    reduce,
                                  softmax,   norm,           linear,    matmul, conv,   conv,      pool,
                                  attention, through_buffer, overwrite, branch, loop,   branches};
  static move_t *const thin_moves[] = {transpose, transpose, reshape, reshape, slice,  slice,     split,     expand,
                                       concat,    reduce,    norm,    softmax, linear, linear,    matmul,    matmul,
                                       conv,      conv,      conv,    pool,    gather, attention, attention, branches};
  int64_t reach = below(self, 3) ? WEFT_MIN(self->count, 2) : self->count;
  weft_value_t x = self->values[self->count - 1 - below(self, reach)];
  move_t *move = self->is_thin ? ONE_OF(self, thin_moves) : ONE_OF(self, moves);
  weft_type_t type = weft_value_type(self->graph, x);
  if (!below(self, 10)) {  // The same draws again, to give common subexpressions.
    grower_t twin = *self;
    keep(self, move(&twin, x, type));
  }
  keep(self, move(self, x, type));
}

static void add_outputs(grower_t *self) {
  weft_graph_t *graph = self->graph;
  test_output(graph, self->values[self->count - 1]);
  for (int64_t more = below(self, 5); more--;) test_output(graph, self->values[below(self, self->count)]);
  if (!below(self, 8)) test_output(graph, weft_graph_input_at(graph, 0));
  if (!below(self, 8)) test_output(graph, weft_graph_output_at(graph, 0));
  if (!below(self, 8)) test_output(graph, test_weight(graph, F32(3)));
  if (!below(self, 8)) test_output(graph, weft_unary(graph, "shape", self->values[self->count - 1]));
}

static void grow(grower_t self, uint64_t seed) {
  weft_graph_t *graph = self.graph;
  self.random = weft_mix(seed);
  weft_type_t type = {WEFT_F32, below(&self, 2) ? 4 : 1 + (int32_t)below(&self, 3), {0}};
  do {
    for (int32_t i = 0; i < type.rank; i++) type.dims[i] = any_size(&self);
  } while (weft_type_count(&type) > MOST_ELEMENTS / 2);
  self.values[self.count++] = test_input(self.graph, type);
  if (!below(&self, 4)) keep(&self, test_weight(self.graph, type));
  for (int64_t moves = 1 + below(&self, MOST_MOVES); moves-- && weft_graph_status(graph) == WEFT_OK;) make_move(&self);
  if (weft_graph_status(graph) == WEFT_OK) add_outputs(&self);
}

void test_grow_graph(weft_graph_t *graph, uint64_t seed) {
  grow((grower_t){.graph = graph}, seed);
}

void test_grow_native_graph(weft_graph_t *graph, uint64_t seed) {
  grow((grower_t){.graph = graph, .is_native = true}, seed);
}

weft_graph_t *test_random_graph(uint64_t seed) {
  weft_graph_t *graph = test_graph();
  test_grow_graph(graph, seed);
  return graph;
}

weft_graph_t *test_thin_graph(uint64_t seed) {
  weft_graph_t *graph = test_graph();
  grow((grower_t){.graph = graph, .is_thin = true}, seed);
  return graph;
}

uint64_t test_seed_count(uint64_t usual) {
  const char *count = getenv("WEFT_SEEDS");
  return count ? strtoull(count, NULL, 10) : usual;
}
