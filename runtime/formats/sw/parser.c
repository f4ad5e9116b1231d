// The grammar of .sw, by recursive descent. No word is reserved: a keyword is one only where it can be.
#include "runtime/base/text.h"
#include "runtime/formats/sw/syntax.h"

typedef struct parser {
  weft_sw_file_t *file;
  const weft_sw_token_t *token;
  int depth;
} parser_t;

typedef weft_status_t rule_t(parser_t *self, weft_sw_syntax_t **out_syntax);

static rule_t parse_expression, parse_unary, parse_record, parse_primary;

const weft_sw_syntax_t *weft_sw_field(const weft_sw_syntax_t *record, const char *key) {
  const weft_sw_syntax_t *found = NULL;
  for (const weft_sw_syntax_t *child = record ? record->first : NULL; child; child = child->next) {
    if (weft_sw_is(child->label, key)) found = child;
  }
  return found;
}

/* Tokens and trees */

static bool accept(parser_t *self, const char *text) {
  bool is_there = weft_sw_is(self->token, text);
  self->token += is_there;
  return is_there;
}

static weft_status_t refuse(const parser_t *self, const char *wanted) {
  weft_sw_explain_unexpected(self->file, self->token, wanted);
  return WEFT_ERROR_FORMAT;
}

static weft_status_t expect(parser_t *self, const char *mark) {
  return accept(self, mark) ? WEFT_OK : refuse(self, (char[]){'"', mark[0], '"', '\0'});
}

static weft_status_t expect_name(parser_t *self, const weft_sw_token_t **out_name) {
  *out_name = self->token;
  if (self->token->kind != WEFT_SW_WORD) return refuse(self, "a name");
  self->token++;
  return WEFT_OK;
}

// A ";" may be left out next to a closing brace and at the end of a line.
static weft_status_t end_statement(parser_t *self) {
  const weft_sw_token_t *previous = self->token - 1;
  if (accept(self, ";") || accept(self, ",")) return WEFT_OK;
  bool may_end = weft_sw_is(previous, "}") || weft_sw_is(self->token, "}") || previous->line < self->token->line;
  return may_end ? WEFT_OK : refuse(self, "\";\"");
}

static bool is_at_label(const parser_t *self) {
  return self->token->kind == WEFT_SW_WORD && weft_sw_is(self->token + 1, ":");
}

// Starts a tree at the current token, and moves past that.
static weft_status_t begin(parser_t *self, weft_sw_form_t form, weft_sw_syntax_t **out_syntax) {
  weft_sw_syntax_t syntax = {.form = form, .token = self->token++};
  WEFT_CHECK_MEMORY(*out_syntax = weft_pool_copy(self->file->pool, &syntax, 1, sizeof syntax));
  return WEFT_OK;
}

static weft_status_t adopt(const parser_t *self, weft_sw_syntax_t *parent, weft_sw_syntax_t *child) {
  *(parent->last ? &parent->last->next : &parent->first) = child;
  parent->last = child;
  parent->height = WEFT_MAX(parent->height, child->height + 1);
  WEFT_SW_LIMIT(parent->height <= WEFT_SW_MOST_HEIGHT, self->file, child->token,
                "the expression chains more than %d operations", WEFT_SW_MOST_HEIGHT);
  return WEFT_OK;
}

// Every cycle of the grammar passes through here.
static weft_status_t descend(parser_t *self, rule_t *rule, weft_sw_syntax_t **out_syntax) {
  WEFT_SW_LIMIT(self->depth <= WEFT_SW_MOST_NESTING, self->file, self->token, "nesting is more than %d deep",
                WEFT_SW_MOST_NESTING);
  self->depth++;
  WEFT_TRY(rule(self, out_syntax));
  self->depth--;
  return WEFT_OK;
}

static weft_status_t parse_child(parser_t *self, rule_t *rule, weft_sw_syntax_t *parent) {
  weft_sw_syntax_t *child = NULL;
  WEFT_TRY(descend(self, rule, &child));
  return adopt(self, parent, child);
}

static weft_status_t parse_enclosed(parser_t *self, const char *marks, weft_sw_syntax_t *parent) {
  WEFT_TRY(expect(self, (char[]){marks[0], '\0'}));
  WEFT_TRY(parse_child(self, parse_expression, parent));
  accept(self, ";");
  return expect(self, (char[]){marks[1], '\0'});
}

/* Expressions */

static weft_status_t parse_argument(parser_t *self, weft_sw_syntax_t **out_syntax) {
  const weft_sw_token_t *label = is_at_label(self) ? self->token : NULL;
  if (label) self->token += 2;
  WEFT_TRY(parse_expression(self, out_syntax));
  (*out_syntax)->label = label;
  return WEFT_OK;
}

static weft_status_t parse_sequence(parser_t *self, rule_t *rule, const char *closing, weft_sw_syntax_t *parent) {
  while (!accept(self, closing)) {
    WEFT_TRY(parse_child(self, rule, parent));
    if (!accept(self, ",")) return expect(self, closing);
  }
  return WEFT_OK;
}

static weft_status_t parse_call(parser_t *self, weft_sw_form_t form, weft_sw_syntax_t **out_syntax) {
  const char *name = self->token->text;
  WEFT_TRY(begin(self, form, out_syntax));
  if (form == WEFT_SW_INLINE) WEFT_CHECK_MEMORY(weft_table_put_string(&self->file->called_names, name, *out_syntax));
  WEFT_TRY(expect(self, "("));
  return parse_sequence(self, parse_argument, ")", *out_syntax);
}

static weft_status_t parse_if(parser_t *self, weft_sw_syntax_t **out_syntax) {
  WEFT_TRY(begin(self, WEFT_SW_IF, out_syntax));
  WEFT_TRY(parse_child(self, parse_expression, *out_syntax));
  WEFT_TRY(parse_enclosed(self, "{}", *out_syntax));
  if (!accept(self, "else")) return refuse(self, "\"else\"");
  return weft_sw_is(self->token, "if") ? parse_child(self, parse_if, *out_syntax)
                                       : parse_enclosed(self, "{}", *out_syntax);
}

static weft_status_t parse_word(parser_t *self, weft_sw_syntax_t **out_syntax) {
  const weft_sw_token_t *next = self->token + 1;
  if (weft_sw_is(self->token, "if")) return parse_if(self, out_syntax);
  if (next->kind == WEFT_SW_WORD && accept(self, "call")) return parse_call(self, WEFT_SW_INLINE, out_syntax);
  if (!weft_sw_is(next, "(")) return begin(self, WEFT_SW_ATOM, out_syntax);
  if (!weft_sw_is(self->token, "repeat")) return parse_call(self, WEFT_SW_CALL, out_syntax);
  WEFT_TRY(begin(self, WEFT_SW_REPEAT, out_syntax));
  WEFT_TRY(parse_enclosed(self, "()", *out_syntax));
  return parse_enclosed(self, "{}", *out_syntax);
}

static weft_status_t parse_primary(parser_t *self, weft_sw_syntax_t **out_syntax) {
  weft_sw_token_kind_t kind = self->token->kind;
  if (kind == WEFT_SW_WORD) return parse_word(self, out_syntax);
  if (kind == WEFT_SW_NUMBER || kind == WEFT_SW_QUOTED || weft_sw_is(self->token, "?"))
    return begin(self, WEFT_SW_ATOM, out_syntax);
  if (weft_sw_is(self->token, "{")) return parse_record(self, out_syntax);
  if (weft_sw_is(self->token, "[")) {
    WEFT_TRY(begin(self, WEFT_SW_BRACKETS, out_syntax));
    return parse_sequence(self, parse_expression, "]", *out_syntax);
  }
  if (!accept(self, "(")) return refuse(self, "an expression");
  WEFT_TRY(descend(self, parse_expression, out_syntax));
  return expect(self, ")");
}

static weft_status_t parse_unary(parser_t *self, weft_sw_syntax_t **out_syntax) {
  if (weft_sw_is(self->token, "-") || weft_sw_is(self->token, "!")) {
    WEFT_TRY(begin(self, WEFT_SW_OPERATOR, out_syntax));
    return parse_child(self, parse_unary, *out_syntax);
  }
  WEFT_TRY(parse_primary(self, out_syntax));
  while (weft_sw_is(self->token, "[")) {
    weft_sw_syntax_t *list = *out_syntax;
    WEFT_TRY(begin(self, WEFT_SW_INDEX, out_syntax));
    WEFT_TRY(adopt(self, *out_syntax, list));
    WEFT_TRY(parse_child(self, parse_expression, *out_syntax));
    WEFT_TRY(expect(self, "]"));
  }
  return WEFT_OK;
}

// "**" groups to the right.
static weft_status_t parse_power(parser_t *self, weft_sw_syntax_t **out_syntax) {
  WEFT_TRY(parse_unary(self, out_syntax));
  if (!weft_sw_is(self->token, "**")) return WEFT_OK;
  weft_sw_syntax_t *base = *out_syntax;
  WEFT_TRY(begin(self, WEFT_SW_OPERATOR, out_syntax));
  WEFT_TRY(adopt(self, *out_syntax, base));
  return parse_child(self, parse_power, *out_syntax);
}

// Larger binds tighter. 0 for a token that is no operator which groups to the left.
static int tightness(const weft_sw_token_t *token) {
  static const struct {
    const char *mark;
    int tightness;
  } operators[] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<", 3}, {"<=", 3}, {">", 3},
                   {">=", 3}, {"+", 4},  {"-", 4},  {"*", 5},  {"/", 5}, {"%", 5}};
  for (size_t i = 0; i < WEFT_COUNT(operators); i++) {
    if (weft_sw_is(token, operators[i].mark)) return operators[i].tightness;
  }
  return 0;
}

static weft_status_t parse_tighter_than(parser_t *self, int floor, weft_sw_syntax_t **out_syntax) {
  WEFT_TRY(parse_power(self, out_syntax));
  for (int level = tightness(self->token); level > floor; level = tightness(self->token)) {
    weft_sw_syntax_t *left = *out_syntax;
    weft_sw_syntax_t *right = NULL;
    WEFT_TRY(begin(self, WEFT_SW_OPERATOR, out_syntax));
    WEFT_TRY(parse_tighter_than(self, level, &right));
    WEFT_TRY(adopt(self, *out_syntax, left));
    WEFT_TRY(adopt(self, *out_syntax, right));
  }
  return WEFT_OK;
}

static weft_status_t parse_expression(parser_t *self, weft_sw_syntax_t **out_syntax) {
  return parse_tighter_than(self, 0, out_syntax);
}

/* Types and records */

static weft_status_t parse_name(parser_t *self, weft_sw_syntax_t **out_syntax) {
  return self->token->kind == WEFT_SW_WORD ? begin(self, WEFT_SW_ATOM, out_syntax) : refuse(self, "a name");
}

static weft_status_t parse_type(parser_t *self, weft_sw_syntax_t **out_syntax) {
  if (self->token->kind != WEFT_SW_WORD) return refuse(self, "a type");
  if (!weft_sw_is(self->token, "Tensor")) return parse_name(self, out_syntax);
  WEFT_TRY(begin(self, WEFT_SW_SHAPED, out_syntax));
  WEFT_TRY(expect(self, "<"));
  if (!weft_sw_is(self->token, "[")) return refuse(self, "\"[\"");
  WEFT_TRY(parse_child(self, parse_primary, *out_syntax));
  WEFT_TRY(expect(self, ","));
  WEFT_TRY(parse_child(self, parse_name, *out_syntax));
  return expect(self, ">");
}

static weft_status_t parse_field(parser_t *self, weft_sw_syntax_t **out_syntax) {
  const weft_sw_token_t *key;
  if (accept(self, "@hint")) {
    WEFT_TRY(parse_name(self, out_syntax));
    (*out_syntax)->form = WEFT_SW_HINT;
    return WEFT_OK;
  }
  WEFT_TRY(expect_name(self, &key));
  if (!weft_sw_is(self->token, "{")) WEFT_TRY(expect(self, ":"));
  WEFT_TRY(parse_expression(self, out_syntax));
  (*out_syntax)->label = key;
  return WEFT_OK;
}

static weft_status_t parse_type_name(parser_t *self, weft_sw_syntax_t **out_syntax) {
  const weft_sw_token_t *name;
  if (!accept(self, "type")) return refuse(self, "\"type\"");
  WEFT_TRY(expect_name(self, &name));
  WEFT_TRY(expect(self, "="));
  WEFT_TRY(parse_type(self, out_syntax));
  (*out_syntax)->label = name;
  return WEFT_OK;
}

static weft_status_t parse_fields(parser_t *self, rule_t *rule, weft_sw_syntax_t *record) {
  while (!accept(self, "}")) {
    WEFT_TRY(parse_child(self, rule, record));
    WEFT_TRY(end_statement(self));
  }
  return WEFT_OK;
}

static weft_status_t parse_record(parser_t *self, weft_sw_syntax_t **out_syntax) {
  if (!weft_sw_is(self->token, "{")) return refuse(self, "\"{\"");
  WEFT_TRY(begin(self, WEFT_SW_RECORD, out_syntax));
  return parse_fields(self, parse_field, *out_syntax);
}

/* Graphs and blocks */

static weft_status_t parse_declaration(parser_t *self, weft_sw_statement_t *statement) {
  bool is_node = statement->role == WEFT_SW_NODE;
  WEFT_TRY(expect_name(self, &statement->name));
  if (!is_node || weft_sw_is(self->token, ":")) {
    WEFT_TRY(expect(self, ":"));
    WEFT_TRY(parse_type(self, &statement->type));
  }
  bool has_body = is_node || (statement->role == WEFT_SW_PARAM && weft_sw_is(self->token, "{"));
  return has_body ? parse_record(self, &statement->body) : WEFT_OK;
}

// With no message, the condition is its own.
static weft_status_t parse_assertion(parser_t *self, weft_sw_statement_t *statement) {
  WEFT_TRY(parse_expression(self, &statement->body));
  if (accept(self, ",")) {
    if (self->token->kind != WEFT_SW_QUOTED) return refuse(self, "a message in quotes");
    statement->message = (self->token++)->text;
    return WEFT_OK;
  }
  weft_text_t text = {.pool = self->file->pool};
  for (const weft_sw_token_t *token = statement->start + 1; token < self->token; token++)
    weft_text_append(&text, "%s%s", text.length ? " " : "", token->text);
  statement->message = weft_text_string(&text);
  return WEFT_OK;
}

static weft_status_t parse_statement(parser_t *self, weft_sw_statement_t *statement) {
  static const char *const words[] = {"input", "param", "node", "output", "@assert"};
  statement->start = self->token;
  size_t role = 0;
  while (role < WEFT_COUNT(words) && !accept(self, words[role])) role++;
  if (role == WEFT_COUNT(words)) return refuse(self, "input, param, node, output, @assert or \"}\"");
  statement->role = (weft_sw_role_t)role;
  if (role == WEFT_SW_ASSERT) return parse_assertion(self, statement);
  if (role != WEFT_SW_OUTPUT) return parse_declaration(self, statement);
  WEFT_TRY(parse_argument(self, &statement->body));
  statement->name = statement->body->label;
  return WEFT_OK;
}

static weft_status_t parse_signature(parser_t *self, weft_sw_definition_t *graph) {
  while (!weft_sw_is(self->token, ")")) {
    weft_sw_statement_t input = {.role = WEFT_SW_INPUT, .is_argument = true, .start = self->token};
    WEFT_TRY(parse_declaration(self, &input));
    WEFT_CHECK_MEMORY(WEFT_PUSH(self->file->pool, graph->statements, input));
    if (!accept(self, ",")) break;
  }
  return expect(self, ")");
}

static weft_status_t parse_graph(parser_t *self) {
  weft_sw_file_t *file = self->file;
  weft_sw_definition_t *graph = WEFT_NEW(file->pool, weft_sw_definition_t, 1);
  WEFT_CHECK_MEMORY(graph && WEFT_PUSH(file->pool, file->graphs, graph));
  WEFT_TRY(expect_name(self, &graph->name));
  WEFT_SW_REQUIRE(!weft_table_get_string(&file->graph_names, graph->name->text), file, graph->name,
                  "graph \"%s\" is declared twice", graph->name->text);
  WEFT_CHECK_MEMORY(weft_table_put_string(&file->graph_names, graph->name->text, graph));
  if (accept(self, "(")) WEFT_TRY(parse_signature(self, graph));
  if (accept(self, "->")) WEFT_TRY(parse_type(self, &graph->result_type));
  WEFT_TRY(expect(self, "{"));
  while (!accept(self, "}")) {
    weft_sw_statement_t statement = {0};
    WEFT_TRY(parse_statement(self, &statement));
    WEFT_TRY(end_statement(self));
    WEFT_CHECK_MEMORY(WEFT_PUSH(file->pool, graph->statements, statement));
  }
  return WEFT_OK;
}

static weft_status_t skip_import(parser_t *self) {
  const weft_sw_token_t *name;
  weft_sw_warn_skipped(self->file, self->token - 1);
  if (self->token->kind != WEFT_SW_QUOTED) return refuse(self, "a file's name in quotes");
  self->token++;
  return accept(self, "as") ? expect_name(self, &name) : WEFT_OK;
}

static weft_status_t skip_block(parser_t *self) {
  const weft_sw_token_t *directive = self->token - 1;
  weft_sw_warn_skipped(self->file, directive);
  if (self->token->kind == WEFT_SW_WORD) self->token++;
  WEFT_TRY(expect(self, "{"));
  for (int open = 1; open; self->token++) {
    WEFT_SW_REQUIRE(self->token->kind != WEFT_SW_END, self->file, directive, "the block is never closed");
    open += weft_sw_is(self->token, "{") - weft_sw_is(self->token, "}");
  }
  return WEFT_OK;
}

static weft_status_t parse_settings(parser_t *self, rule_t *rule, weft_sw_syntax_t *record) {
  record->token = self->token - 1;
  WEFT_TRY(expect(self, "{"));
  return parse_fields(self, rule, record);
}

static weft_status_t parse_block(parser_t *self) {
  weft_sw_file_t *file = self->file;
  if (accept(self, "@graph")) return parse_graph(self);
  if (accept(self, "@model")) return parse_settings(self, parse_field, &file->model);
  if (accept(self, "@config")) return parse_settings(self, parse_field, &file->config);
  if (accept(self, "@types")) return parse_settings(self, parse_type_name, &file->types);
  if (accept(self, "@training")) return parse_settings(self, parse_field, &file->training);
  if (accept(self, "@inference")) return parse_settings(self, parse_field, &file->inference);
  if (accept(self, "@import")) return skip_import(self);
  if (accept(self, "@custom_op") || accept(self, "@metrics") || accept(self, "@logging") ||
      accept(self, "@visualizations"))
    return skip_block(self);
  return refuse(self, "a block such as @graph");
}

weft_status_t weft_sw_parse(weft_sw_file_t *file) {
  parser_t self = {.file = file, .token = file->tokens.items};
  file->graph_names.pool = file->called_names.pool = file->pool;
  while (self.token->kind != WEFT_SW_END) {
    if (!accept(&self, ";")) WEFT_TRY(parse_block(&self));
  }
  return WEFT_OK;
}
