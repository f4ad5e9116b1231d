// Hashes that tell whether a run is resumed on what it began with. They catch mistakes, and are not cryptographic.
#pragma once

#include <weft/weft.h>

// Each gives `hash` with something stirred in.
uint64_t stir(uint64_t hash, uint64_t word);
uint64_t stir_tensor(uint64_t hash, const weft_tensor_t *tensor);
uint64_t stir_graph(uint64_t hash, const weft_graph_t *graph);
