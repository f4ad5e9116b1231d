// What attention on a GPU promises beyond the results of its cases: a cache that grows, and plans with no slow step.
#include <cuda_runtime_api.h>

#include "capture/gpu/gpu.h"
#include "capture/kernels/kernel.h"
#include "runtime/engine/engine.h"
#include "tests/support/device.h"
#include "tests/support/running.h"

enum { INPUTS = 4, HEADS = 4, KEY_HEADS = 2, DEPTH = 64 };

// One token's query, the keys and values of a cache, and a mask over those.
static weft_type_t decoding_input(int index, weft_dtype_t dtype, int64_t keys) {
  if (index == 0) return WEFT_TYPE(dtype, 1, HEADS, 1, DEPTH);
  return index == INPUTS - 1 ? WEFT_TYPE(dtype, keys) : WEFT_TYPE(dtype, 1, KEY_HEADS, keys, DEPTH);
}

// Two layers, so that the second's partial results take the place of the first's.
static weft_graph_t *decoding_graph(weft_dtype_t dtype) {
  weft_graph_t *graph = test_graph();
  weft_value_t x[INPUTS];
  for (int i = 0; i < INPUTS; i++) x[i] = test_input(graph, decoding_input(i, dtype, weft_graph_symbol(graph, "keys")));
  weft_value_t hidden = weft_attention(graph, x[0], x[1], x[2], x[3]);
  test_output(graph, weft_attention(graph, hidden, x[2], x[1], x[3]));
  return graph;
}

typedef struct request {
  void *memory[INPUTS + 1];  // On the device: the inputs, then the output.
} request_t;

// Binds new memory with new contents, and compares what lands in it with the reference's result.
static void expect_request(weft_session_t *session, weft_session_t *oracle, const weft_graph_t *graph,
                           weft_dtype_t dtype, int64_t keys, uint64_t seed, request_t *request) {
  for (int i = 0; i < INPUTS; i++) {
    weft_tensor_t tensor = test_random_tensor(decoding_input(i, dtype, keys), 2, seed * INPUTS + (uint64_t)i);
    size_t bytes = weft_type_bytes(&tensor.type);
    EXPECT_EQ(cudaMalloc(&request->memory[i], bytes), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(request->memory[i], tensor.data, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    const char *name = weft_graph_input_name(graph, (size_t)i);
    EXPECT_OK(weft_session_bind_input(session, name, &(weft_tensor_t){tensor.type, request->memory[i]}));
    EXPECT_OK(weft_session_set_input(oracle, name, &tensor));
    free(tensor.data);
  }
  float elements[HEADS * DEPTH];
  weft_tensor_t got = {decoding_input(0, dtype, keys), elements};
  weft_tensor_t want;
  size_t bytes = weft_type_bytes(&got.type);
  ASSERT(cudaMalloc(&request->memory[INPUTS], bytes) == cudaSuccess);
  ASSERT_OK(weft_session_bind_output(session, 0, request->memory[INPUTS], bytes));
  ASSERT(cudaDeviceSynchronize() == cudaSuccess);
  ASSERT_OK(weft_session_run(session));
  ASSERT(cudaMemcpy(elements, request->memory[INPUTS], bytes, cudaMemcpyDeviceToHost) == cudaSuccess);
  ASSERT_OK(weft_session_run(oracle));
  ASSERT_OK(weft_session_output(oracle, 0, &want));
  EXPECT_THAT(test_tensors_agree(&got, &want, dtype == WEFT_F16 ? 0x1p-10 : TEST_F32_ERROR), "%lld keys",
              (long long)keys);
}

static size_t native_node_count(const weft_session_t *session) {
  size_t count = 0;
  EXPECT_EQ(cudaGraphGetNodes(weft_session_native_graph(session), NULL, &count), cudaSuccess);
  return count;
}

// A length comes twice where only the addresses are to change.
static void expect_growth(weft_dtype_t dtype) {
  static const struct {
    int64_t keys;
    size_t kernels;
  } lengths[] = {{3, 2}, {130, 2}, {700, 4}, {700, 4}, {4200, 4}, {3, 2}};
  weft_graph_t *graph = decoding_graph(dtype);
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_session_t *oracle = test_session(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE));
  request_t requests[WEFT_COUNT(lengths)] = {0};
  if (EXPECT_OK(weft_engine_create(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA), &engine)) &&
      EXPECT_OK(weft_session_create(engine, &session)) && oracle) {
    engine->tuner.is_settled = true;  // It takes the untuned choices.
    const weft_programs_t *programs = &((weft_gpu_t *)engine->device)->programs;
    size_t compiled = 0;
    for (size_t i = 0; i < WEFT_COUNT(lengths); i++) {
      expect_request(session, oracle, graph, dtype, lengths[i].keys, i, &requests[i]);
      if (!i) compiled = programs->by_source.count;
      EXPECT_EQ(programs->by_source.count, compiled);
      if (programs->compute_capability >= 80 || dtype == WEFT_F32)
        EXPECT_EQ(native_node_count(session), lengths[i].kernels);
    }
  }
  weft_session_destroy(session);
  weft_session_destroy(oracle);
  weft_engine_destroy(engine);
  for (size_t i = 0; i < WEFT_COUNT(lengths); i++) {
    for (int n = 0; n <= INPUTS; n++) cudaFree(requests[i].memory[n]);
  }
  weft_graph_destroy(graph);
}

TEST(gpu_attention, a_growing_cache_in_new_memory_gives_the_reference_and_compiles_nothing) {
  if (!test_gpu_present()) return;
  expect_growth(WEFT_F16);
  expect_growth(WEFT_F32);
}

TEST(gpu_attention, keys_in_parts_can_be_tuned) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph = decoding_graph(WEFT_F16);
  weft_session_t *got = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA), 700);
  weft_session_t *want = test_run(graph, TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE), 700);
  EXPECT(got && want && test_outputs_agree(got, want, 0x1p-10));
  weft_session_destroy(got);
  weft_session_destroy(want);
  weft_graph_destroy(graph);
}

// The plan holds the graph.
static weft_plan_t *plan_attention(weft_type_t query, weft_type_t cache) {
  weft_graph_t *graph = test_graph();
  weft_value_t queries = test_input(graph, query);
  weft_value_t keys = test_input(graph, cache);
  test_output(graph, weft_attention(graph, queries, keys, test_input(graph, cache), WEFT_NONE));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  weft_graph_destroy(graph);
  return plan;
}

static void expect_spread(weft_type_t query, weft_type_t cache) {
  weft_plan_t *plan = plan_attention(query, cache);
  weft_kernel_t kernel;
  if (plan && EXPECT_STREQ(plan->steps[0].info.op, "attention") &&
      EXPECT_OK(weft_kernel_describe(plan->steps[0].lowering, plan->steps[0].node, 0, &plan->pool, &kernel))) {
    int64_t blocks = kernel.blocks[0] * kernel.blocks[1];
    size_t bytes = 2 * (weft_type_bytes(&query) + weft_type_bytes(&cache));
    EXPECT_THAT((bytes <= 1000000 || blocks >= 16) && weft_kernel_workspace_bytes(&kernel) <= 2 << 20,
                "%s on %s takes %lld blocks and %zu bytes of workspace", WEFT_SHOW(NULL, &query),
                WEFT_SHOW(NULL, &cache), (long long)blocks, weft_kernel_workspace_bytes(&kernel));
  }
  weft_plan_destroy(plan);
}

TEST(attention_plan, no_megabyte_of_cache_is_left_to_a_few_blocks) {
  static const int64_t shapes[][4] = {{1, 1, 1, 8}, {14, 2, 1, 64}, {15, 15, 1, 64}, {32, 8, 4, 128}, {8, 1, 1, 256}};
  for (size_t i = 0; i < WEFT_COUNT(shapes); i++) {
    const int64_t *dims = shapes[i];  // Heads of queries and of keys, queries, and the depth.
    for (int64_t keys = 1; keys < 1 << 20; keys += keys / 2 + 1) {
      expect_spread(WEFT_TYPE(WEFT_F16, 1, dims[0], dims[2], dims[3]), WEFT_TYPE(WEFT_F16, 1, dims[1], keys, dims[3]));
      expect_spread(F32(1, dims[0], 1, dims[3]), F32(1, dims[1], keys, dims[3]));
    }
  }
}

// The tokens of this cache are 2 * width bytes apart.
static void expect_tiles(int64_t width, bool fits) {
  weft_graph_t *graph = test_graph();
  weft_value_t query = test_input(graph, WEFT_TYPE(WEFT_F16, 1, width / 64, 1, 64));
  weft_value_t tokens = test_input(graph, WEFT_TYPE(WEFT_F16, 1, 2, width / 64, 64));
  weft_value_t cache = weft_transpose(graph, tokens, INTEGERS(0, 2, 1, 3));
  test_output(graph, weft_attention(graph, query, cache, cache, WEFT_NONE));
  weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
  if (plan && EXPECT_STREQ(test_steps(plan).text, "attention"))
    EXPECT_EQ(strcmp(weft_lowering_name(plan->steps[0].lowering), "tiles") == 0, fits);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(attention_plan, the_tiles_refuse_a_stride_beyond_32_bits) {
  expect_tiles(((int64_t)1 << 31) - 64, true);
  expect_tiles((int64_t)1 << 31, false);
}

TEST(attention_plan, decomposed_it_multiplies_halves_and_keeps_the_scores_wide) {
  weft_type_t heads = WEFT_TYPE(WEFT_F16, 1, 4, 32, 20);
  weft_plan_t *plan = plan_attention(heads, heads);
  ASSERT(plan);
  int products = 0;
  for (const weft_step_t *step = plan->steps; step < plan->steps + plan->info.step_count; step++) {
    const weft_ir_node_t *node = step->node;
    if (strcmp(step->info.op, "softmax") == 0) EXPECT_EQ(node->inputs[0]->type.dtype, WEFT_F32);
    if (strcmp(step->info.op, "product") != 0) continue;
    EXPECT(node->inputs[0]->type.dtype == WEFT_F16 && node->inputs[1]->type.dtype == WEFT_F16);
    EXPECT_STREQ(step->info.library, "cublaslt");
    EXPECT_EQ(weft_output_type(node)->dtype, products++ ? WEFT_F16 : WEFT_F32);
  }
  EXPECT_EQ(products, 2);
  weft_plan_destroy(plan);
}
