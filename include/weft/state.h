/**
 * State: tensors that live in a session, and last from one launch to the next.
 *
 * Within a launch a state is a value like any other, and never changes: it has the contents that the launch began with.
 * Its update says what the next launch will find. Only launches advance it, among them those that time or profile a
 * session, and those of a graph that the session has joined. A graph with states has only the outputs that it declares.
 * A launch that faults or overflows may still advance it: set or reset it then. A trainer guards its own.
 *
 *     weft_value_t h = weft_graph_state(graph, "h", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 1, 64), NULL});
 *     weft_update_state(graph, h, weft_tanh(graph, weft_add(graph, x, weft_matmul(graph, h, u))));
 */
#ifndef WEFT_STATE_H
#define WEFT_STATE_H

#include "weft/session.h"

WEFT_BEGIN_DECLS

/**
 * Declares a state. The inner graph of a child, `if` or `while` node can have none: pass it the value instead.
 *
 * @param name     Unique among the states, and fixed.
 * @param initial  Copied. Its type must be static, and holds under any precision. NULL data means zeros.
 */
WEFT_API weft_value_t weft_graph_state(weft_graph_t *graph, const char *name, const weft_tensor_t *initial);

/**
 * Adds the node that makes `next`, which must have the state's type, the state's contents after each launch. A state
 * has at most one. With none, only weft_session_set_state() changes it.
 */
WEFT_API weft_node_t weft_update_state(weft_graph_t *graph, weft_value_t state, weft_value_t next);

/** The states, in the order of their declarations. WEFT_NONE past the last, or for a name that none has. */
WEFT_API size_t weft_graph_state_count(const weft_graph_t *graph);
WEFT_API weft_value_t weft_graph_state_at(const weft_graph_t *graph, size_t index);
WEFT_API weft_value_t weft_graph_find_state(const weft_graph_t *graph, const char *name);

/** The same list, for a session. NULL past the last. */
WEFT_API size_t weft_session_state_count(const weft_session_t *session);
WEFT_API const char *weft_session_state_name(const weft_session_t *session, size_t index);

/**
 * Waits for the launches so far, and copies a state to the host.
 *
 * @param out_tensor  Its data belongs to the session, and is valid until this state is read again.
 */
WEFT_API weft_status_t weft_session_state(weft_session_t *session, const char *name, weft_tensor_t *out_tensor);

/** Waits for work in flight, and copies a host tensor in. Fails, changing nothing, unless it has the state's type. */
WEFT_API weft_status_t weft_session_set_state(weft_session_t *session, const char *name, const weft_tensor_t *tensor);

/** The same with the initial contents. A NULL name resets every state. */
WEFT_API weft_status_t weft_session_reset_state(weft_session_t *session, const char *name);

WEFT_END_DECLS
#endif
