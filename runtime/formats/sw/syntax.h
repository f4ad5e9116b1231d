// The tokens and the syntax tree of a .sw file, and messages that point into it.
#pragma once

#include "runtime/base/error.h"
#include "runtime/base/table.h"
#include "runtime/formats/source.h"

typedef enum weft_sw_token_kind {
  WEFT_SW_END,
  WEFT_SW_WORD,
  WEFT_SW_DIRECTIVE,  // With its "@".
  WEFT_SW_NUMBER,
  WEFT_SW_QUOTED,  // Without its quotes and escapes.
  WEFT_SW_MARK,    // An operator, or any other character.
} weft_sw_token_kind_t;

typedef struct weft_sw_token {
  weft_sw_token_kind_t kind;
  uint32_t line, column;  // From 1. A column counts characters.
  const char *text, *place;
} weft_sw_token_t;

// What follows each kind is its token, then its children.
typedef enum weft_sw_form {
  WEFT_SW_ATOM,      // A name, a number, a string or "?".
  WEFT_SW_BRACKETS,  // "[": the elements.
  WEFT_SW_OPERATOR,  // The operator: one or two operands.
  WEFT_SW_INDEX,     // "[": a list and a position.
  WEFT_SW_CALL,      // The op: the arguments.
  WEFT_SW_INLINE,    // The graph: the arguments.
  WEFT_SW_REPEAT,    // The count and the body.
  WEFT_SW_IF,        // The condition and both branches.
  WEFT_SW_RECORD,    // "{": labelled values, and hints.
  WEFT_SW_HINT,      // The word.
  WEFT_SW_SHAPED,    // "Tensor": the brackets and the dtype.
} weft_sw_form_t;

typedef struct weft_sw_syntax {
  weft_sw_form_t form;
  uint32_t height;
  const weft_sw_token_t *token;
  const weft_sw_token_t *label;  // The key of a field or of a named argument.
  struct weft_sw_syntax *first, *last, *next;
} weft_sw_syntax_t;

typedef enum weft_sw_role { WEFT_SW_INPUT, WEFT_SW_PARAM, WEFT_SW_NODE, WEFT_SW_OUTPUT, WEFT_SW_ASSERT } weft_sw_role_t;

// Parts that it lacks are NULL.
typedef struct weft_sw_statement {
  weft_sw_role_t role;
  bool is_argument;  // An input in the graph's parentheses.
  const weft_sw_token_t *start, *name;
  weft_sw_syntax_t *type, *body;
  const char *message;
} weft_sw_statement_t;

typedef struct weft_sw_definition {
  const weft_sw_token_t *name;
  weft_sw_syntax_t *result_type;
  WEFT_LIST(weft_sw_statement_t) statements;
} weft_sw_definition_t;

typedef struct weft_sw_file {
  const weft_source_t *source;
  weft_pool_t *pool;
  const char *begin, *end;  // The text, less a byte-order mark.
  WEFT_LIST(weft_sw_token_t) tokens;
  weft_sw_syntax_t model, config, types, training, inference;  // Records that join all the blocks of their kind.
  WEFT_LIST(weft_sw_definition_t *) graphs;
  weft_table_t graph_names, called_names;
} weft_sw_file_t;

enum {
  WEFT_SW_MOST_FILE_BYTES = 16 << 20,
  WEFT_SW_MOST_NESTING = 64,
  WEFT_SW_MOST_HEIGHT = 256,
};

// Needs `source` and `pool`. The last token is WEFT_SW_END.
weft_status_t weft_sw_lex(weft_sw_file_t *file);
weft_status_t weft_sw_parse(weft_sw_file_t *file);

// Puts the token's position before the thread's message, and its line after.
void weft_sw_locate(const weft_sw_file_t *file, const weft_sw_token_t *token);
void weft_sw_warn_skipped(const weft_sw_file_t *file, const weft_sw_token_t *token);

// Sets the error for a token that is not what the grammar wants there.
void weft_sw_explain_unexpected(const weft_sw_file_t *file, const weft_sw_token_t *token, const char *wanted);

#define WEFT_SW_FAIL_WITH(status, file, token, ...) (weft_set_error(__VA_ARGS__), weft_sw_locate(file, token), status)
#define WEFT_SW_FAIL(file, token, ...) WEFT_SW_FAIL_WITH(WEFT_ERROR_FORMAT, file, token, __VA_ARGS__)

#define WEFT_SW_REQUIRE(condition, file, token, ...)                 \
  do {                                                               \
    if (!(condition)) return WEFT_SW_FAIL(file, token, __VA_ARGS__); \
  } while (0)

// The same for one of the reader's limits.
#define WEFT_SW_LIMIT(condition, file, token, ...)                                                \
  do {                                                                                            \
    if (!(condition)) return WEFT_SW_FAIL_WITH(WEFT_ERROR_UNSUPPORTED, file, token, __VA_ARGS__); \
  } while (0)

// The token is this word, directive or mark. Accepts NULL.
bool weft_sw_is(const weft_sw_token_t *token, const char *text);

// The last child with this label, or NULL. Accepts NULL.
const weft_sw_syntax_t *weft_sw_field(const weft_sw_syntax_t *record, const char *key);
