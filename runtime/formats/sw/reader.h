// Turning the syntax of a .sw file into a graph. Expressions evaluate to items: constants stay in the reader, and
// tensors become nodes.
#pragma once

#include "runtime/formats/sw/syntax.h"
#include "runtime/ir/graph/op.h"
#include "weft/ops.h"
#include "weft/parameters.h"

enum {
  WEFT_SW_MOST_CALL_DEPTH = 16,
  WEFT_SW_MOST_EVALUATION_DEPTH = 512,
  WEFT_SW_MOST_REPEATS = 4096,
  WEFT_SW_MOST_NODES = 1 << 18,
  WEFT_SW_NODES_PER_BRANCHING = 64,
  WEFT_SW_MOST_STEPS = 1 << 21,
  WEFT_SW_STEPS_PER_CALL = 16,
  WEFT_SW_MOST_NAME_BYTES = 1024,
};

typedef enum weft_sw_kind {
  WEFT_SW_INTEGER,
  WEFT_SW_BOOLEAN,
  WEFT_SW_REAL,
  WEFT_SW_STRING,
  WEFT_SW_LIST,
  WEFT_SW_DIMENSION,  // The size of axis `integer` of `value`, which is not known yet.
  WEFT_SW_SIZE,       // A value that follows from dimensions. As a constant does, it takes the dtype of what it meets.
  WEFT_SW_TENSOR,
} weft_sw_kind_t;

typedef struct weft_sw_item {
  weft_sw_kind_t kind;
  weft_value_t value;
  const weft_graph_t *graph;  // That holds `value`.
  int64_t integer;            // Also a boolean, and the length of a list.
  double real;                // Set for integers and booleans too. For a list, 1 if it holds a float at any depth.
  union {
    const char *string;
    const struct weft_sw_item *elements;
    const weft_type_t *declared;  // What the source says of a tensor whose type is not known until it is bound.
  };
} weft_sw_item_t;

typedef WEFT_LIST(weft_sw_item_t) weft_sw_items_t;

// The names of one use of one graph.
typedef struct weft_sw_scope {
  const weft_sw_definition_t *definition;
  const struct weft_sw_scope *caller;
  weft_table_t items;
  const weft_sw_syntax_t *replaced;  // Within `repeat`, this argument stands for the last result.
  weft_sw_item_t replacement;
} weft_sw_scope_t;

typedef struct weft_sw_reader {
  weft_sw_file_t *file;
  weft_pool_t *pool;
  weft_graph_t *root;
  weft_graph_t *graph;                // Where nodes go: the root, or a branch of an `if`.
  struct weft_sw_branches *branches;  // Those that `graph` is one of.
  weft_sw_scope_t *scope;             // NULL outside graphs.
  const char *owner;                  // What new nodes and parameters are named after.
  weft_table_t constants, types, parameters, owners;
  size_t depth, steps, node_count, parameter_bytes_left;
} weft_sw_reader_t;

// A call with its arguments evaluated.
typedef struct weft_sw_call {
  const weft_sw_token_t *token;
  weft_sw_items_t positional;
  WEFT_LIST(struct weft_sw_named {
    const weft_sw_token_t *label;
    weft_sw_item_t item;
    bool is_taken;
  })
  named;
} weft_sw_call_t;

static inline bool weft_sw_is_number(const weft_sw_item_t *item) {
  return item->kind <= WEFT_SW_REAL;
}

static inline weft_sw_item_t weft_sw_integer(int64_t integer) {
  return (weft_sw_item_t){.kind = WEFT_SW_INTEGER, .integer = integer, .real = (double)integer};
}

static inline weft_sw_item_t weft_sw_real(double real) {
  return (weft_sw_item_t){.kind = WEFT_SW_REAL, .real = real};
}

static inline weft_sw_item_t weft_sw_tensor(const weft_graph_t *graph, weft_value_t value) {
  return (weft_sw_item_t){.kind = WEFT_SW_TENSOR, .graph = graph, .value = value};
}

/* constants.c */

weft_status_t weft_sw_number(const weft_sw_file_t *file, const weft_sw_token_t *token, weft_sw_item_t *out_item);

// Applies an operator to constants. `right` is NULL for a unary one.
weft_status_t weft_sw_fold(const weft_sw_file_t *file, const weft_sw_token_t *mark, const weft_sw_item_t *left,
                           const weft_sw_item_t *right, weft_sw_item_t *out_item);

// `kind` is 0 to go by the item.
weft_status_t weft_sw_attribute(weft_sw_reader_t *reader, const weft_sw_token_t *key, const weft_sw_item_t *item,
                                weft_attribute_kind_t kind, weft_attribute_t *out_attribute);

/* types.c */

// WEFT_DTYPE_UNKNOWN for any other word.
weft_dtype_t weft_sw_dtype(const char *word);

// A name that is new among the dimensions is unknown, or with `declares` a symbol of the root.
weft_status_t weft_sw_type(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, bool declares,
                           weft_type_t *out_type);

// Refuses a tensor that cannot have the type, and makes the type's new symbols stand for the tensor's dimensions.
weft_status_t weft_sw_match_type(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, const weft_sw_token_t *name,
                                 weft_sw_item_t *tensor);

// As much as is known of a tensor's type.
weft_type_t weft_sw_type_of(const weft_sw_item_t *item);

/* values.c. These fail as building calls do, and weft_sw_check() reports it. */

#define WEFT_SW_ADD(reader, op, attributes, ...)                     \
  weft_sw_add(reader, op, attributes, (weft_value_t[]){__VA_ARGS__}, \
              sizeof((weft_value_t[]){__VA_ARGS__}) / sizeof(weft_value_t))

weft_value_t weft_sw_add(weft_sw_reader_t *reader, const char *op, const weft_attribute_t *attributes,
                         const weft_value_t *inputs, size_t input_count);
void weft_sw_add_node(weft_sw_reader_t *reader, weft_node_spec_t spec, weft_value_t *out_values);

// The item in the current graph. All but tensors take `dtype`, or else bool, i64 or f32.
weft_value_t weft_sw_value(weft_sw_reader_t *reader, const weft_sw_item_t *item, weft_dtype_t dtype);
weft_value_t weft_sw_value_as(weft_sw_reader_t *reader, const weft_sw_item_t *item, weft_dtype_t dtype);

// The dtype that holds a constant or a size exactly: bool, i64 or f64.
weft_dtype_t weft_sw_exact_dtype(const weft_sw_item_t *item);

// Reports a failed building call, or a limit passed, at the token.
weft_status_t weft_sw_check(const weft_sw_reader_t *reader, const weft_sw_token_t *token);

/* expressions.c */

// NULL for a name that is not declared.
const weft_sw_item_t *weft_sw_find(const weft_sw_reader_t *reader, const char *name);
weft_status_t weft_sw_define(weft_sw_reader_t *reader, const weft_sw_token_t *name, const weft_sw_item_t *item);
weft_status_t weft_sw_evaluate(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, weft_sw_item_t *out_item);

// The same, but a bare word that names nothing is a string.
weft_status_t weft_sw_setting(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, weft_sw_item_t *out_item);

/* control.c */

weft_status_t weft_sw_repeat(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, weft_sw_item_t *out_item);
weft_status_t weft_sw_if(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, weft_sw_item_t *out_item);

// The item's value in the current graph, passed in through each `if` that lies between.
weft_value_t weft_sw_capture(const weft_sw_reader_t *reader, const weft_sw_item_t *item);

/* calls.c, operators.c and modules.c */

typedef weft_status_t weft_sw_function_t(weft_sw_reader_t *reader, weft_sw_call_t *call, weft_sw_item_t *out_item);

weft_sw_function_t weft_sw_call, weft_sw_batch_norm, weft_sw_attention, weft_sw_transformer_block;

// Takes a named argument of either spelling. Leaves `item` alone if there is none.
void weft_sw_take(weft_sw_call_t *call, const char *name, const char *other_name, weft_sw_item_t *item);

// Adds a registered op, with the named arguments that are not yet taken as its attributes.
weft_status_t weft_sw_apply(weft_sw_reader_t *reader, const char *name, weft_sw_call_t *call, weft_sw_item_t *out_item);

/* parameters.c */

// A parameter of the root. One name is one parameter.
weft_status_t weft_sw_parameter(weft_sw_reader_t *reader, const weft_sw_token_t *token, const char *name,
                                const weft_type_t *type, weft_initializer_t initializer, weft_sw_item_t *out_item);
weft_status_t weft_sw_declare_parameter(weft_sw_reader_t *reader, const weft_sw_statement_t *statement);

/* graphs.c */

// With no call, the inputs and outputs become the root's. Otherwise gives the first output.
weft_status_t weft_sw_inline(weft_sw_reader_t *reader, const weft_sw_definition_t *definition, weft_sw_call_t *call,
                             weft_sw_item_t *out_item);

/* nodes.c */

weft_status_t weft_sw_declare_node(weft_sw_reader_t *reader, const weft_sw_statement_t *statement);

/* settings.c */

// Keeps @model and @training as the root's metadata.
weft_status_t weft_sw_read_settings(weft_sw_reader_t *reader);
