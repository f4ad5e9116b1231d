/** Listing and replacing a model's weights by name, and reading safetensors files. */
#ifndef WEFT_WEIGHTS_H
#define WEFT_WEIGHTS_H

#include "weft/engine.h"

WEFT_BEGIN_DECLS

typedef struct weft_weight {
  const char *name;
  weft_tensor_t tensor;
} weft_weight_t;

/**
 * Lists a graph's named weights, and then those of its inner graphs. Each name comes once.
 *
 * @param out_weights  Gets the first `capacity`. Names and data are read-only, and last until a weight is replaced.
 * @param out_count    How many there are in all.
 */
WEFT_API weft_status_t weft_graph_list_weights(const weft_graph_t *graph, size_t capacity, weft_weight_t *out_weights,
                                               size_t *out_count);

/**
 * Copies each tensor into every weight of its name, in inner graphs too. Shapes must be equal, and so must element
 * types, except that floats convert. A tensor with a literal's name must equal that literal. Other weights, other
 * graphs and existing engines stay as they are. On failure nothing changes, and the graph stays usable. After success,
 * pointers from weft_value_data() and weft_node_region() must be asked for again.
 *
 * @param out_misfits  May be NULL. If any tensors do not fit, the status is WEFT_ERROR_ARGUMENT and this gets one line
 *                     that names them all, for weft_string_free(); otherwise NULL. weft_last_error() names as many as
 *                     it has room for, and counts the rest.
 */
WEFT_API weft_status_t weft_graph_replace_weights(weft_graph_t *graph, const weft_weight_t *weights, size_t count,
                                                  char **out_misfits);

/**
 * As weft_graph_replace_weights(), for an engine's own graph and all that has been or will be compiled from it. What is
 * made from the weights is prepared again, so nothing is tuned, compiled or built. A weight that
 * decides a shape cannot change. Blocks until done.
 *
 * Any thread may call it, while others launch, prepare, save or destroy. It waits for the sessions' launches, so each
 * sees all the old weights or all the new, and so it must not be called from a launch's callback. Only you can wait for
 * a graph of your own that a session has joined. It must not overlap a read of the weights of weft_engine_graph(), as
 * in copying that graph. On failure nothing changes.
 */
WEFT_API weft_status_t weft_engine_replace_weights(weft_engine_t *engine, const weft_weight_t *weights, size_t count,
                                                   char **out_misfits);

/** As the two above, with every tensor of a safetensors file. The file is not needed afterwards. */
WEFT_API weft_status_t weft_graph_load_weights(weft_graph_t *graph, const char *path, char **out_misfits);
WEFT_API weft_status_t weft_engine_load_weights(weft_engine_t *engine, const char *path, char **out_misfits);

/** An open file of named tensors. It never changes, so threads share it freely. */
typedef struct weft_safetensors weft_safetensors_t;

/**
 * Checks a file and reads its tensors into memory. The file is not needed afterwards.
 *
 * @param context   May be NULL.
 * @param out_file  Free with weft_safetensors_close(). NULL on failure.
 */
WEFT_API weft_status_t weft_safetensors_open(const weft_context_t *context, const char *path,
                                             weft_safetensors_t **out_file);

/** Accepts NULL. */
WEFT_API void weft_safetensors_close(weft_safetensors_t *file);

WEFT_API size_t weft_safetensors_count(const weft_safetensors_t *file);

/** In the header's order; NULL past the end. Belongs to the file. */
WEFT_API const char *weft_safetensors_name(const weft_safetensors_t *file, size_t index);

/**
 * Fails with WEFT_ERROR_UNSUPPORTED for a tensor of an element type or rank that weft lacks.
 *
 * @param out_tensor  Its data is aligned and read-only, and lasts until the file is closed. Zeroed on failure.
 */
WEFT_API weft_status_t weft_safetensors_find(const weft_safetensors_t *file, const char *name,
                                             weft_tensor_t *out_tensor);

/**
 * As weft_graph_weight(), for the file's tensor of that name and with no copy. The file may then be closed.
 */
WEFT_API weft_value_t weft_graph_map_weight(weft_graph_t *graph, const weft_safetensors_t *file, const char *name);

WEFT_END_DECLS
#endif
