// Seeded random graphs for property tests.
#pragma once

#include "weft/graph.h"

// Its inputs have static types. Its values stay near 1 and depend smoothly on test_feed()'s inputs, so that two correct
// runs differ by rounding alone. Free it with weft_graph_destroy().
weft_graph_t *test_random_graph(uint64_t seed);

// It computes what test_random_graph() does for the same seed, but through buffers and regions too, and it has random
// hints, metadata and control edges.
weft_graph_t *test_hinted_graph(uint64_t seed);

// Like test_random_graph(), but mostly views and the ops that have several lowerings. Most axes have a size of 1, whose
// stride is arbitrary, or of a multiple of 8, which brings in the kernels that need alignment.
weft_graph_t *test_thin_graph(uint64_t seed);

// test_random_graph() into an empty graph, and test_hinted_graph() without its hints. They stop early if the graph runs
// out of memory.
void test_grow_graph(weft_graph_t *graph, uint64_t seed);
void test_grow_native_graph(weft_graph_t *graph, uint64_t seed);

// How many seeds a property test should try: $WEFT_SEEDS for a longer hunt, else `usual`.
uint64_t test_seed_count(uint64_t usual);
