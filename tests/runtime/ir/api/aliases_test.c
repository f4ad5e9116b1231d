// External buffers that share memory are ordered as one buffer would be.
#include "tests/support/running.h"

// Each node has a lane of its own and the order is shuffled, so only an edge can keep them in turn.
static void expect_ordered(size_t offset, uint32_t seed) {
  float memory[4] = {1, 2, 3, 4};
  weft_graph_t *graph = test_graph();
  weft_buffer_t whole = weft_graph_external_buffer(graph, "whole", F32(4), WEFT_MEMORY_HOST, memory);
  weft_buffer_t part = weft_graph_external_buffer(graph, "part", F32(2), WEFT_MEMORY_HOST, memory + offset);
  weft_buffer_t before = weft_graph_buffer(graph, "before", F32(4));
  weft_buffer_t after = weft_graph_buffer(graph, "after", F32(4));
  weft_node_set_stream(graph, weft_memcpy(graph, before, weft_buffer_read(graph, whole)), 0);
  weft_node_set_stream(graph, weft_memcpy(graph, part, test_input(graph, F32(2))), 1);
  weft_node_set_stream(graph, weft_memcpy(graph, after, weft_buffer_read(graph, whole)), 2);
  test_output(graph, weft_sub(graph, weft_buffer_read(graph, after), weft_buffer_read(graph, before)));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.shuffle_seed = seed));
  weft_tensor_t change;
  if (EXPECT_OK(weft_session_infer(session, &(weft_input_t){"x0", {F32(2), (float[]){10, 10}}}, 1)) &&
      EXPECT_OK(weft_session_output(session, 0, &change))) {
    for (size_t i = 0; i < 4; i++)
      EXPECT_NEAR(weft_tensor_get(&change, (int64_t)i), i - offset < 2 ? 9 - (double)i : 0, 0);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(aliases, a_write_through_one_handle_comes_between_the_reads_through_another) {
  for (uint32_t seed = 1; seed <= 24; seed++) expect_ordered(seed % 3, seed);
}
