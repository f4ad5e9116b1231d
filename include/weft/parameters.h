/** Weights with seeded initial values, and what a model says about itself. Calls fail as weft/graph.h describes. */
#ifndef WEFT_PARAMETERS_H
#define WEFT_PARAMETERS_H

#include "weft/graph.h"

WEFT_BEGIN_DECLS

/**
 * The last four are those of torch.nn.init with its default gains, for a weight of [out, in, ...]. Both fans of a
 * vector are its length.
 */
typedef enum weft_initializer_kind {
  WEFT_INITIALIZER_ZEROS = 0,
  WEFT_INITIALIZER_ONES = 1,
  WEFT_INITIALIZER_NORMAL = 2,  /**< `first` is the mean and `second` the standard deviation. */
  WEFT_INITIALIZER_UNIFORM = 3, /**< From `first` to `second`. */
  WEFT_INITIALIZER_XAVIER_UNIFORM = 4,
  WEFT_INITIALIZER_XAVIER_NORMAL = 5,
  WEFT_INITIALIZER_KAIMING_UNIFORM = 6,
  WEFT_INITIALIZER_KAIMING_NORMAL = 7,
} weft_initializer_kind_t;

typedef struct weft_initializer {
  weft_initializer_kind_t kind;
  double first, second; /**< Read only by the kinds that say so. */
} weft_initializer_t;

/**
 * Adds a weight whose contents are drawn on the host from `seed` and `name`, so that adding or moving one parameter
 * changes no other. Only a float type can be drawn at random.
 */
WEFT_API weft_value_t weft_graph_parameter(weft_graph_t *graph, const char *name, weft_type_t type,
                                           weft_initializer_t initializer, uint64_t seed);

/**
 * True for a parameter that a .sw file gives no initialiser, until it is replaced or trained. It holds zeros. A trainer
 * draws it with WEFT_INITIALIZER_XAVIER_UNIFORM if it has two or more axes.
 */
WEFT_API bool weft_value_is_unset(const weft_graph_t *graph, weft_value_t value);

/** Adds or replaces an entry. Metadata is copied, compared and saved with the graph, and changes no result. */
WEFT_API void weft_graph_set_metadata(weft_graph_t *graph, const char *key, const char *value);

/** NULL if there is no such entry. */
WEFT_API const char *weft_graph_metadata(const weft_graph_t *graph, const char *key);

/** The keys in the order that they were first set; NULL past the last. */
WEFT_API const char *weft_graph_metadata_key(const weft_graph_t *graph, size_t index);

WEFT_END_DECLS
#endif
