// Gives a random graph random hints, metadata and control edges.
#include "runtime/base/random.h"
#include "tests/support/graphs.h"
#include "tests/support/random_graph.h"

static int64_t below(uint64_t *random, int64_t limit) {
  return (int64_t)(weft_random(random) % (uint64_t)limit);
}

// An edge may lead to an earlier node, so each is first tried on a clone.
static void add_edge_unless_cyclic(weft_graph_t *graph, weft_node_t before, weft_node_t after) {
  weft_graph_t *clone = NULL;
  weft_graph_clone(graph, &clone);
  weft_graph_add_edge(clone, before, after);
  if (weft_graph_validate(clone, NULL, NULL) == WEFT_OK) weft_graph_add_edge(graph, before, after);
  weft_graph_destroy(clone);
}

weft_graph_t *test_hinted_graph(uint64_t seed) {
  weft_graph_t *graph = test_graph();
  test_grow_native_graph(graph, seed);
  uint64_t random = seed;
  int64_t count = (int64_t)weft_graph_node_count(graph);
  int64_t rarity = 2 + below(&random, 12);
  for (weft_node_t node = 1; node <= count; node++) {
    if (!below(&random, rarity)) weft_node_set_stream(graph, node, (int32_t)below(&random, 4));
    if (!below(&random, rarity)) weft_node_set_cost(graph, node, (double)below(&random, 3) * 1e4);
    if (!below(&random, rarity)) weft_node_set_hint(graph, node, 1 << below(&random, 4), true);
    if (!below(&random, 2)) weft_node_set_hint(graph, node, WEFT_HINT_IN_PLACE, true);
    if (!below(&random, rarity)) weft_node_set_name(graph, node, "a \"name\"");
    if (!below(&random, rarity)) weft_node_add_custom_hint(graph, node, "word");
    if (!below(&random, rarity)) weft_node_set_metadata(graph, node, "key", "value");
    if (!below(&random, 2 * rarity)) add_edge_unless_cyclic(graph, (weft_node_t)(1 + below(&random, count)), node);
  }
  return graph;
}
