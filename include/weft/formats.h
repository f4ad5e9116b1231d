/** Reading and writing models and tensors. */
#ifndef WEFT_FORMATS_H
#define WEFT_FORMATS_H

#include "weft/engine.h"

WEFT_BEGIN_DECLS

typedef struct weft_load_options {
  uint32_t struct_size; /**< Set by WEFT_LOAD_OPTIONS_INIT. */
  const weft_context_t *context;
  const char *base_directory; /**< Where external weights lie. NULL: beside the file, or nowhere for memory. */
  const char *const *keep;    /**< Names of values that replace the outputs; what follows them is cut. */
  size_t keep_count;
  uint32_t allow_device_code; /**< Not 0: kernels in the file may run. Otherwise no engine takes a graph with
                                 a kernel node, and a tuned file's kernels are compiled again. */
  const char *graph;          /**< Which graph of a .sw file. NULL: its default. */
  uint64_t for_training;      /**< Not 0: the default is the graph that the file's @training block names. */
  uint64_t seed;              /**< For the initialisers of a .sw file's parameters. */
  uint64_t allow_unsupported; /**< Not 0: an ONNX model that weft cannot run still loads, to be looked at. The op
                                 "unsupported" stands in for what is refused, and no engine takes the graph. */
} weft_load_options_t;

/** The key of the metadata in which a graph loaded with `allow_unsupported` has its refusal, if there is one. */
#define WEFT_REFUSAL "weft.refusal"

#define WEFT_LOAD_OPTIONS_INIT WEFT_OPTIONS_INIT(weft_load_options_t)

/**
 * Reads an ONNX, .weft or .sw file, as its contents say. The file is not needed afterwards.
 *
 * @param options    NULL selects the defaults.
 * @param out_graph  Free with weft_graph_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_graph_load(const char *path, const weft_load_options_t *options, weft_graph_t **out_graph);

/** As weft_graph_load(), from bytes that may be freed once this returns. */
WEFT_API weft_status_t weft_graph_load_memory(const void *data, size_t bytes, const weft_load_options_t *options,
                                              weft_graph_t **out_graph);

/**
 * Writes a .weft file, whole or not at all. The same graph always gives the same bytes. Callbacks, functions, events
 * and external buffers are saved by name. Fails if a building call has.
 */
WEFT_API weft_status_t weft_graph_save(const weft_graph_t *graph, const char *path);

/**
 * Saves the engine's graph with the tuning results that it came with and those of the shapes prepared so far. An engine
 * made from that file on the same kind of GPU times nothing, unless it has `tune_every_shape`. The file holds
 * their compiled kernels too. Any thread may call it.
 */
WEFT_API weft_status_t weft_engine_save(weft_engine_t *engine, const char *path);

/**
 * Reads a NumPy .npy file or an ONNX TensorProto.
 *
 * @param out_tensor  Free with weft_tensor_free(). Zeroed on failure.
 */
WEFT_API weft_status_t weft_tensor_load(const char *path, weft_tensor_t *out_tensor);

/**
 * As weft_tensor_load(), with the name that a TensorProto holds.
 *
 * @param out_name  Empty if the tensor has none. Free with weft_string_free(). NULL on failure.
 */
WEFT_API weft_status_t weft_tensor_load_named(const char *path, weft_tensor_t *out_tensor, char **out_name);

/** As weft_tensor_load(), from bytes that may be freed once this returns. */
WEFT_API weft_status_t weft_tensor_load_memory(const void *data, size_t bytes, weft_tensor_t *out_tensor);

/** Frees a tensor that one of the three above gave. Accepts a zeroed tensor. */
WEFT_API void weft_tensor_free(weft_tensor_t *tensor);

/** Writes a .npy file, whole or not at all. NumPy has no bf16, so that is written as float32. */
WEFT_API weft_status_t weft_tensor_save(const char *path, const weft_tensor_t *tensor);

/**
 * Gives the bytes that weft_tensor_save() would write.
 *
 * @param out_data   Gets them all. With NULL, they are only counted.
 * @param out_bytes  How many there are. If `out_data` has not that `capacity`, the call fails.
 */
WEFT_API weft_status_t weft_tensor_save_memory(const weft_tensor_t *tensor, size_t capacity, void *out_data,
                                               size_t *out_bytes);

/**
 * Writes any file as weft writes its own: whole or not at all, with the mode of the file that it replaces, and through
 * symbolic links.
 */
WEFT_API weft_status_t weft_bytes_save(const char *path, const void *data, size_t bytes);

WEFT_END_DECLS
#endif
