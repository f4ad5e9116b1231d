// The parameters of a .sw file, and the words that initialise them.
#include <math.h>
#include <stdlib.h>

#include "runtime/formats/sw/reader.h"
#include "weft/gradient.h"

weft_status_t weft_sw_parameter(weft_sw_reader_t *reader, const weft_sw_token_t *token, const char *name,
                                const weft_type_t *type, weft_initializer_t initializer, weft_sw_item_t *out_item) {
  WEFT_CHECK_MEMORY(name);
  WEFT_SW_REQUIRE(weft_type_is_static(type), reader->file, token,
                  "parameter \"%s\" needs a fixed size in range, but is %s", name, WEFT_SHOW(reader->root, type));
  weft_sw_item_t *item = weft_table_get_string(&reader->parameters, name);
  if (!item) {
    WEFT_SW_LIMIT(weft_type_bytes(type) <= reader->parameter_bytes_left, reader->file, token,
                  "parameter \"%s\" takes the parameters past their limit, of which %zu bytes are left", name,
                  reader->parameter_bytes_left);
    reader->parameter_bytes_left -= weft_type_bytes(type);
    reader->node_count++;
    WEFT_CHECK_MEMORY((item = WEFT_NEW(reader->pool, weft_sw_item_t, 1)) &&
                      weft_table_put_string(&reader->parameters, name, item));
    uint64_t seed = reader->file->source->options.seed;
    *item = weft_sw_tensor(reader->root, weft_graph_parameter(reader->root, name, *type, initializer, seed));
    WEFT_TRY(weft_sw_check(reader, token));
  }
  weft_type_t first = weft_sw_type_of(item);
  WEFT_SW_REQUIRE(weft_types_equal(&first, type), reader->file, token, "parameter \"%s\" is both %s and %s", name,
                  WEFT_SHOW(NULL, &first), WEFT_SHOW(NULL, type));
  *out_item = *item;
  return WEFT_OK;
}

static const char *after_blanks(const char *text) {
  return text + strspn(text, " \t");
}

// Reads `mark` and then a number, or gives NULL. Accepts NULL.
static const char *read_number(const char *text, char mark, double *out_number) {
  if (!text || *text != mark) return NULL;
  char *end;
  *out_number = strtod(text + 1, &end);
  return end > text + 1 && isfinite(*out_number) ? after_blanks(end) : NULL;
}

static bool parse_initializer(const char *text, weft_initializer_t *out_initializer) {
  static const struct {
    const char *word;
    weft_initializer_kind_t kind;
  } kinds[] = {{"zeros", WEFT_INITIALIZER_ZEROS},
               {"ones", WEFT_INITIALIZER_ONES},
               {"normal", WEFT_INITIALIZER_NORMAL},
               {"uniform", WEFT_INITIALIZER_UNIFORM},
               {"xavier_uniform", WEFT_INITIALIZER_XAVIER_UNIFORM},
               {"xavier_normal", WEFT_INITIALIZER_XAVIER_NORMAL},
               {"kaiming_uniform", WEFT_INITIALIZER_KAIMING_UNIFORM},
               {"kaiming_normal", WEFT_INITIALIZER_KAIMING_NORMAL}};
  text = after_blanks(text);
  size_t length = strcspn(text, " \t(");
  for (size_t i = 0; i < WEFT_COUNT(kinds); i++) {
    if (strlen(kinds[i].word) != length || strncmp(text, kinds[i].word, length) != 0) continue;
    bool takes_numbers = kinds[i].kind == WEFT_INITIALIZER_NORMAL || kinds[i].kind == WEFT_INITIALIZER_UNIFORM;
    *out_initializer = (weft_initializer_t){.kind = kinds[i].kind, .second = takes_numbers};
    const char *rest = after_blanks(text + length);
    if (!*rest || !takes_numbers) return !*rest;
    rest = read_number(read_number(rest, '(', &out_initializer->first), ',', &out_initializer->second);
    return rest && *rest == ')' && !*after_blanks(rest + 1);
  }
  return false;
}

static weft_status_t read_initializer(weft_sw_reader_t *reader, const weft_sw_syntax_t *field,
                                      weft_initializer_t *out_initializer) {
  weft_sw_item_t word;
  WEFT_TRY(weft_sw_setting(reader, field, &word));
  WEFT_SW_REQUIRE(word.kind == WEFT_SW_STRING && parse_initializer(word.string, out_initializer), reader->file,
                  field->token,
                  "init must be zeros, ones, normal(mean, std), uniform(low, high), xavier_uniform, xavier_normal, "
                  "kaiming_uniform or kaiming_normal, in quotes");
  return WEFT_OK;
}

// Every call of a graph shares its parameters, which are named "Graph.parameter".
weft_status_t weft_sw_declare_parameter(weft_sw_reader_t *reader, const weft_sw_statement_t *statement) {
  const weft_sw_scope_t *scope = reader->scope;
  const char *name = statement->name->text;
  if (scope->caller) name = weft_pool_format(reader->pool, "%s.%s", scope->definition->name->text, name);
  bool is_new = name && !weft_table_get_string(&reader->parameters, name);
  weft_initializer_t initializer = {.kind = WEFT_INITIALIZER_ZEROS};
  weft_sw_item_t frozen = weft_sw_integer(0);
  bool is_unset = is_new;
  for (const weft_sw_syntax_t *field = statement->body ? statement->body->first : NULL; is_new && field;
       field = field->next) {
    if (weft_sw_is(field->label, "init")) {
      WEFT_TRY(read_initializer(reader, field, &initializer));
      is_unset = false;
    } else if (weft_sw_is(field->label, "frozen")) {
      WEFT_TRY(weft_sw_evaluate(reader, field, &frozen));
      WEFT_SW_REQUIRE(weft_sw_is_number(&frozen), reader->file, field->token, "frozen must be true or false");
    } else {
      weft_sw_warn_skipped(reader->file, field->label ? field->label : field->token);
    }
  }
  weft_type_t type;
  weft_sw_item_t item;
  WEFT_TRY(weft_sw_type(reader, statement->type, true, &type));
  WEFT_TRY(weft_sw_parameter(reader, statement->name, name, &type, initializer, &item));
  if (is_unset) weft_graph_value(reader->root, item.value)->is_unset = true;
  if (frozen.real != 0) weft_value_set_frozen(reader->root, item.value, true);
  return weft_sw_define(reader, statement->name, &item);
}
