// An engine on the CPU holds a packed weight once, and still gives it back whole.
#include <malloc.h>
#include <stdlib.h>

#include "tests/support/files.h"
#include "tests/support/running.h"

enum { WIDTH = 200, MOST_WEIGHTS = 16 };

#define ON_CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .plan_cache_bytes = 1)

static size_t requests, held_bytes;

static void *allocate(void *user, size_t bytes) {
  (void)user;
  void *memory = malloc(bytes);
  requests++;
  held_bytes += malloc_usable_size(memory);
  return memory;
}

static void release(void *user, void *memory) {
  (void)user;
  held_bytes -= malloc_usable_size(memory);
  free(memory);
}

static weft_value_t weight(weft_graph_t *graph, const char *name, weft_type_t type, uint64_t seed) {
  weft_tensor_t tensor = test_random_tensor(type, 0.1, seed * 256 + (uint8_t)name[0]);
  weft_value_t value = weft_graph_weight(graph, name, &tensor);
  free(tensor.data);
  return value;
}

// Siblings that are joined, a transposed and a plain factor, and filters whose axes are reordered. `key` has its own
// seed.
static weft_graph_t *model(const weft_context_t *context, uint64_t key_seed) {
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_create(context, &graph));
  weft_value_t x = test_input(graph, F32(weft_graph_symbol(graph, "rows"), WIDTH));
  weft_value_t query = weft_linear(graph, x, weight(graph, "query", F32(WIDTH, WIDTH), 0), WEFT_NONE);
  weft_value_t key = weft_linear(graph, x, weight(graph, "key", F32(WIDTH, WIDTH), key_seed), WEFT_NONE);
  x = weft_matmul(graph, weft_mul(graph, query, key), weight(graph, "plain", F32(WIDTH, 1000), 0));
  x = weft_reshape(graph, x, INTEGERS(-1, 40, 5, 5));
  test_output(graph, TEST_NODE(graph, "conv", NULL, x, weight(graph, "filters", F32(250, 40, 5, 5), 0)));
  return graph;
}

static const size_t weight_bytes = sizeof(float) * (2 * WIDTH * WIDTH + WIDTH * 1000 + 250 * 1000);

static void run(weft_session_t *session, int64_t rows) {
  EXPECT_OK(test_feed(session, weft_engine_graph(weft_session_engine(session)), rows));
  EXPECT_OK(weft_session_run(session));
}

static weft_session_t *run_alone(const weft_context_t *context) {
  weft_graph_t *graph = model(context, 0);
  weft_session_t *session = test_session(graph, ON_CPU);
  weft_graph_destroy(graph);
  run(session, 2);
  return session;
}

static void replace_key(weft_session_t *session, uint64_t seed) {
  weft_weight_t key = {"key", test_random_tensor(F32(WIDTH, WIDTH), 0.1, seed * 256 + 'k')};
  EXPECT_OK(weft_engine_replace_weights(weft_session_engine(session), &key, 1, NULL));
  free(key.tensor.data);
}

TEST(spare_weights, are_held_once_for_all_plans_and_launches_allocate_nothing) {
  weft_context_t *context;
  ASSERT_OK(weft_context_create(
      &(weft_context_options_t){sizeof(weft_context_options_t), .allocate = allocate, .release = release}, &context));
  weft_session_t *session = run_alone(context);
  for (int64_t rows = 1; rows <= 4; rows++) {
    run(session, rows);
    EXPECT_THAT(held_bytes > weight_bytes && held_bytes < weight_bytes * 5 / 4, "%zu bytes are held", held_bytes);
    replace_key(session, rows);
    EXPECT_THAT(held_bytes < weight_bytes * 5 / 4, "%zu bytes are held after a replacement", held_bytes);
  }
  size_t before = requests;
  EXPECT_OK(weft_session_launch(session, NULL));
  EXPECT_OK(weft_session_wait(session));
  EXPECT_EQ(requests, before);
  weft_session_destroy(session);
  weft_context_destroy(context);
  EXPECT_EQ(held_bytes, 0);
}

static weft_value_t dequantized_weight(weft_graph_t *graph, int64_t width) {
  weft_tensor_t integers = {WEFT_TYPE(WEFT_I4, width, 2 * width), malloc(width * width)};
  for (int64_t i = 0; i < width * width; i++) ((uint8_t *)integers.data)[i] = (uint8_t)(i % 251);
  weft_value_t value = weft_graph_weight(graph, "integers", &integers);
  free(integers.data);
  return TEST_NODE(graph, "dequantize", NULL, value, test_number(graph, 0.5));
}

// Siblings, a table that is also a product's weight, and a dequantised weight. Each takes about width * width bytes.
static weft_graph_t *quantized_model(const weft_context_t *context, int64_t width) {
  weft_graph_t *graph;
  weft_graph_t *quantized = NULL;
  EXPECT_OK(weft_graph_create(context, &graph));
  weft_value_t table = weight(graph, "table", F32(width, width), 0);
  weft_value_t ids = test_input(graph, WEFT_TYPE(WEFT_I64, weft_graph_symbol(graph, "rows")));
  weft_value_t x = TEST_NODE(graph, "gather", NULL, table, ids);
  weft_value_t query = weft_linear(graph, x, weight(graph, "query", F32(width, width), 0), WEFT_NONE);
  weft_value_t key = weft_matmul(graph, x, weight(graph, "key", F32(width, width), 0));
  x = weft_linear(graph, weft_sub(graph, query, key), table, WEFT_NONE);
  test_output(graph, weft_matmul(graph, x, dequantized_weight(graph, width)));
  EXPECT_OK(weft_graph_quantize(graph, NULL, &quantized, NULL));
  weft_graph_destroy(graph);
  return quantized;
}

TEST(spare_weights, in_blocks_are_held_once_and_come_back_whole) {
  enum { WIDE = 1208 };
  weft_context_t *context;
  ASSERT_OK(weft_context_create(
      &(weft_context_options_t){sizeof(weft_context_options_t), .allocate = allocate, .release = release}, &context));
  weft_graph_t *graph = quantized_model(context, WIDE);
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .threads = 1));
  weft_graph_destroy(graph);
  for (int64_t rows = 1; rows < 10; rows += 8) {
    run(session, rows);
    EXPECT_THAT(held_bytes < 4 * WIDE * WIDE * 6 / 5, "%zu bytes are held", held_bytes);
  }
  graph = quantized_model(NULL, WIDE);
  EXPECT(weft_graph_equal(weft_engine_graph(weft_session_engine(session)), graph));
  weft_graph_destroy(graph);
  weft_session_destroy(session);
  weft_context_destroy(context);
}

TEST(spare_weights, come_back_whole_by_every_way) {
  weft_graph_t *want = model(NULL, 0);
  for (int way = 0; way < 4; way++) {
    weft_session_t *session = run_alone(NULL);
    const weft_graph_t *own = weft_engine_graph(weft_session_engine(session));
    weft_graph_t *copy = NULL;
    if (way == 1) EXPECT_OK(weft_graph_clone(own, &copy));
    if (way == 2) EXPECT_OK(weft_graph_save(own, test_path("m.weft").text));
    if (way == 3) EXPECT_OK(weft_engine_save(weft_session_engine(session), test_path("m.weft").text));
    if (way >= 2) EXPECT_OK(weft_graph_load(test_path("m.weft").text, NULL, &copy));
    EXPECT_THAT(weft_graph_equal(copy ? copy : own, want), "way %d: %s", way, weft_last_error());
    weft_graph_destroy(copy);
    weft_session_destroy(session);
  }
  weft_graph_destroy(want);
}

TEST(spare_weights, stay_once_the_application_has_seen_them) {
  weft_graph_t *graph = model(NULL, 0);
  weft_session_t *session = run_alone(NULL);
  weft_weight_t got[MOST_WEIGHTS];
  weft_weight_t want[MOST_WEIGHTS];
  size_t count;
  EXPECT_OK(weft_graph_list_weights(weft_engine_graph(weft_session_engine(session)), MOST_WEIGHTS, got, &count));
  EXPECT_OK(weft_graph_list_weights(graph, MOST_WEIGHTS, want, &count));
  run(session, 3);
  for (size_t i = 0; i < count; i++) EXPECT(test_tensors_agree(&got[i].tensor, &want[i].tensor, 0));
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(spare_weights, keep_their_values_when_a_sibling_is_replaced) {
  weft_session_t *session = run_alone(NULL);
  replace_key(session, 7);
  run(session, 3);
  weft_graph_t *graph = model(NULL, 7);
  weft_session_t *fresh = test_run(graph, ON_CPU, 3);
  EXPECT(test_outputs_agree(session, fresh, 0));
  EXPECT(weft_graph_equal(weft_engine_graph(weft_session_engine(session)), graph));
  weft_session_destroy(fresh);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
