/** Quantising a model's weights, so that it takes less memory and a launch reads less. */
#ifndef WEFT_QUANTIZE_H
#define WEFT_QUANTIZE_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

typedef struct weft_quantize_options {
  uint32_t struct_size; /**< Set by WEFT_QUANTIZE_OPTIONS_INIT. */
  uint32_t bits;        /**< For each weight: 4 or 8. 0: 8. */
  uint32_t block_size;  /**< How many weights share a scale: a multiple of 16. 0: 32 for 4 bits, and 128 for 8. */
} weft_quantize_options_t;

#define WEFT_QUANTIZE_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_quantize_options_t)

/**
 * Copies a graph, with the weights of its matrix products and its embedding tables quantised in blocks. Inputs, outputs
 * and everything that is computed keep their types. A weight NAME becomes NAME.codes, NAME.scales and NAME.zero_points,
 * which are frozen. Weights that are small, are not finite, have another use or belong to an inner graph stay as they
 * are.
 *
 * @param options    NULL selects the defaults.
 * @param out_graph  Free with weft_graph_destroy(). NULL on failure.
 * @param out_count  How many weights it quantised. May be NULL.
 */
WEFT_API weft_status_t weft_graph_quantize(const weft_graph_t *graph, const weft_quantize_options_t *options,
                                           weft_graph_t **out_graph, size_t *out_count);

WEFT_END_DECLS
#endif
