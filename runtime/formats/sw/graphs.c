// The statements of a .sw graph, whether it is the model or is inlined by `call`.
#include "runtime/base/context.h"
#include "runtime/formats/keep.h"
#include "runtime/formats/sw/reader.h"

typedef struct use {
  weft_sw_call_t *call;  // NULL for the model itself.
  size_t arguments_used;
  weft_table_t arguments;  // The inputs in the graph's parentheses that are not yet declared again.
  weft_sw_items_t results;
  WEFT_LIST(const char *) output_names;
  WEFT_LIST(weft_value_t) outputs;
  weft_table_t taken_names;
} use_t;

static weft_status_t take_argument(weft_sw_reader_t *reader, use_t *use, const weft_sw_token_t *name,
                                   weft_dtype_t dtype, weft_sw_item_t *out_item) {
  weft_sw_call_t *call = use->call;
  *out_item = weft_sw_tensor(NULL, WEFT_NONE);
  if (use->arguments_used < call->positional.count) {
    *out_item = call->positional.items[use->arguments_used++];
  } else {
    weft_sw_take(call, name->text, NULL, out_item);
  }
  WEFT_SW_REQUIRE(out_item->kind != WEFT_SW_TENSOR || out_item->graph, reader->file, call->token,
                  "%s is not given its input \"%s\"", call->token->text, name->text);
  if (out_item->kind == WEFT_SW_INTEGER && weft_dtype_is_float(dtype)) *out_item = weft_sw_real(out_item->real);
  return WEFT_OK;
}

// A number stays a constant in the graph that it is passed to, so it can be a count or decide an `if`.
static weft_status_t declare_input(weft_sw_reader_t *reader, use_t *use, const weft_sw_statement_t *statement) {
  const weft_sw_token_t *name = statement->name;
  weft_type_t type;
  weft_sw_item_t item;
  WEFT_TRY(weft_sw_type(reader, statement->type, !use->call, &type));
  bool is_again = !statement->is_argument && weft_table_get_string(&use->arguments, name->text);
  WEFT_CHECK_MEMORY(weft_table_put_string(&use->arguments, name->text, statement->is_argument ? use : NULL));
  if (is_again) {
    item = *weft_sw_find(reader, name->text);
  } else if (use->call) {
    WEFT_TRY(take_argument(reader, use, name, type.dtype, &item));
  } else {
    item = weft_sw_tensor(reader->root, weft_graph_input(reader->root, name->text, type));
  }
  if (item.kind != WEFT_SW_TENSOR && type.rank)
    item = weft_sw_tensor(reader->graph, weft_sw_value(reader, &item, type.dtype));
  WEFT_TRY(weft_sw_check(reader, name));
  if (item.kind == WEFT_SW_TENSOR) WEFT_TRY(weft_sw_match_type(reader, statement->type, name, &item));
  return is_again ? WEFT_OK : weft_sw_define(reader, name, &item);
}

static weft_status_t declare_output(weft_sw_reader_t *reader, use_t *use, const weft_sw_statement_t *statement,
                                    const char *name) {
  weft_sw_item_t item;
  WEFT_TRY(weft_sw_evaluate(reader, statement->body, &item));
  WEFT_CHECK_MEMORY(WEFT_PUSH(reader->pool, use->results, item));
  if (use->call) return WEFT_OK;
  WEFT_SW_REQUIRE(!weft_table_get_string(&use->taken_names, name), reader->file, statement->start,
                  "output \"%s\" is declared twice", name);
  weft_value_t value = weft_sw_value(reader, &item, WEFT_DTYPE_UNKNOWN);
  WEFT_TRY(weft_sw_check(reader, statement->body->token));
  if (!weft_value_name(reader->root, value) && weft_value_kind(reader->root, value) == WEFT_VALUE_COMPUTED) {
    weft_value_set_name(reader->root, value, name);
    weft_node_set_name(reader->root, weft_value_producer(reader->root, value), name);
  }
  WEFT_CHECK_MEMORY(weft_table_put_string(&use->taken_names, name, use) &&
                    WEFT_PUSH(reader->pool, use->output_names, name) && WEFT_PUSH(reader->pool, use->outputs, value));
  return WEFT_OK;
}

static weft_status_t declare_assertion(weft_sw_reader_t *reader, const weft_sw_statement_t *statement) {
  weft_sw_item_t condition;
  WEFT_TRY(weft_sw_evaluate(reader, statement->body, &condition));
  if (weft_sw_is_number(&condition)) {
    if (condition.real != 0) return WEFT_OK;
    return WEFT_SW_FAIL_WITH(WEFT_ERROR_GRAPH, reader->file, statement->start, "assertion failed: %s",
                             statement->message);
  }
  WEFT_SW_REQUIRE(condition.kind == WEFT_SW_SIZE || condition.kind == WEFT_SW_DIMENSION, reader->file, statement->start,
                  "an assertion can use only constants and dimensions");
  reader->steps += strlen(statement->message) / sizeof condition;
  weft_value_t checked = WEFT_SW_ADD(reader, "assert", WEFT_ATTRIBUTES(WEFT_STRING("message", statement->message)),
                                     weft_sw_value_as(reader, &condition, WEFT_BOOL));
  weft_node_set_name(reader->graph, weft_value_producer(reader->graph, checked), reader->owner);
  return WEFT_OK;
}

// An output with no name takes that of the value that it names, or else "output", "output_1" and so on.
static const char *name_of(weft_pool_t *pool, const use_t *use, const weft_sw_statement_t *statement) {
  if (statement->name) return statement->name->text;
  if (statement->role == WEFT_SW_ASSERT) return weft_pool_format(pool, "line %u", statement->start->line);
  const weft_sw_syntax_t *body = statement->body;
  if (body->form == WEFT_SW_ATOM && body->token->kind == WEFT_SW_WORD) return body->token->text;
  return use->results.count ? weft_pool_format(pool, "output_%zu", use->results.count) : "output";
}

static weft_status_t run_statement(weft_sw_reader_t *reader, use_t *use, const weft_sw_statement_t *statement,
                                   const char *caller) {
  const char *name = name_of(reader->pool, use, statement);
  reader->owner = use->call && name ? weft_pool_format(reader->pool, "%s.%s", caller, name) : name;
  WEFT_CHECK_MEMORY(name && reader->owner);
  WEFT_SW_LIMIT(strlen(reader->owner) <= WEFT_SW_MOST_NAME_BYTES, reader->file, statement->start,
                "the name is longer than %d bytes", WEFT_SW_MOST_NAME_BYTES);
  reader->steps++;
  switch (statement->role) {
    case WEFT_SW_INPUT: return declare_input(reader, use, statement);
    case WEFT_SW_PARAM: return weft_sw_declare_parameter(reader, statement);
    case WEFT_SW_NODE: return weft_sw_declare_node(reader, statement);
    case WEFT_SW_OUTPUT: return declare_output(reader, use, statement, name);
    default: return declare_assertion(reader, statement);
  }
}

// The declared axes are among those found, in order, and all that they leave out have open sizes.
static bool only_leaves_out_open_axes(const weft_type_t *declared, const weft_type_t *found) {
  int32_t axis = declared->rank;
  for (int32_t i = found->rank - 1; i >= 0; i--) {
    bool agrees = axis > 0 && (found->dims[i] < 0 ? declared->dims[axis - 1] < 0
                                                  : weft_dims_agree(declared->dims[axis - 1], found->dims[i]));
    if (!agrees && found->dims[i] >= 0) return false;
    axis -= agrees;
  }
  return axis == 0 && declared->rank < found->rank && declared->dtype == found->dtype;
}

// Shrew does not check the type after "->", and its own examples leave out the axis of a sequence. That gets a warning.
static weft_status_t check_result(weft_sw_reader_t *reader, const weft_sw_definition_t *definition,
                                  weft_sw_item_t result) {
  if (!definition->result_type || result.kind != WEFT_SW_TENSOR) return WEFT_OK;
  weft_type_t declared;
  WEFT_TRY(weft_sw_type(reader, definition->result_type, false, &declared));
  weft_type_t found = weft_sw_type_of(&result);
  if (!only_leaves_out_open_axes(&declared, &found))
    return weft_sw_match_type(reader, definition->result_type, definition->name, &result);
  weft_log(reader->root->pool.context, WEFT_LOG_NOTICE, "warning: \"%s\" is declared as %s, but is %s",
           definition->name->text, WEFT_SHOW(reader->root, &declared), WEFT_SHOW(result.graph, &found));
  return WEFT_OK;
}

static weft_status_t finish_model(weft_sw_reader_t *reader, const use_t *use, const weft_sw_definition_t *definition) {
  weft_graph_t *root = reader->root;
  weft_type_t claimed;
  if (definition->result_type) WEFT_TRY(weft_sw_type(reader, definition->result_type, false, &claimed));
  WEFT_TRY(weft_graph_declare_outputs(root, use->output_names.items, use->outputs.items, use->outputs.count));
  if (definition->result_type)
    root->outputs.items[0].declaration = weft_pool_string(&root->pool, WEFT_SHOW(root, &claimed));
  return weft_sw_check(reader, definition->name);
}

static weft_status_t check_callers(const weft_sw_reader_t *reader, const weft_sw_definition_t *definition,
                                   const weft_sw_token_t *token) {
  int depth = 0;
  for (const weft_sw_scope_t *scope = reader->scope; scope; scope = scope->caller, depth++)
    WEFT_SW_REQUIRE(scope->definition != definition, reader->file, token, "graph \"%s\" calls itself", token->text);
  WEFT_SW_LIMIT(depth <= WEFT_SW_MOST_CALL_DEPTH, reader->file, token, "calls nest more than %d deep",
                WEFT_SW_MOST_CALL_DEPTH);
  return WEFT_OK;
}

// Inputs come first, then parameters, then nodes and assertions as they are written, and then outputs.
static weft_status_t run_statements(weft_sw_reader_t *reader, use_t *use, const weft_sw_definition_t *definition) {
  const char *caller = reader->owner;
  for (weft_sw_role_t role = WEFT_SW_INPUT; role <= WEFT_SW_OUTPUT; role++) {
    for (size_t i = 0; i < definition->statements.count; i++) {
      const weft_sw_statement_t *statement = &definition->statements.items[i];
      if (role != (statement->role == WEFT_SW_ASSERT ? WEFT_SW_NODE : statement->role)) continue;
      WEFT_TRY(run_statement(reader, use, statement, caller));
      WEFT_TRY(weft_sw_check(reader, statement->start));
    }
  }
  reader->owner = caller;
  WEFT_SW_REQUIRE(use->results.count, reader->file, definition->name, "graph \"%s\" has no output",
                  definition->name->text);
  WEFT_TRY(check_result(reader, definition, use->results.items[0]));
  if (!use->call) return finish_model(reader, use, definition);
  WEFT_SW_REQUIRE(use->arguments_used == use->call->positional.count, reader->file, use->call->token,
                  "%s has %zu inputs, but is given %zu", definition->name->text, use->arguments_used,
                  use->call->positional.count);
  return WEFT_OK;
}

weft_status_t weft_sw_inline(weft_sw_reader_t *reader, const weft_sw_definition_t *definition, weft_sw_call_t *call,
                             weft_sw_item_t *out_item) {
  if (call) WEFT_TRY(check_callers(reader, definition, call->token));
  weft_sw_scope_t *caller = reader->scope;
  weft_sw_scope_t scope = {.definition = definition, .caller = caller, .items.pool = reader->pool};
  use_t use = {.call = call, .arguments.pool = reader->pool, .taken_names.pool = reader->pool};
  reader->steps += WEFT_SW_STEPS_PER_CALL;
  reader->scope = &scope;
  weft_status_t status = run_statements(reader, &use, definition);
  reader->scope = caller;
  if (status == WEFT_OK) *out_item = use.results.items[0];
  return status;
}
