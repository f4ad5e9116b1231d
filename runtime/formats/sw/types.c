// The types of .sw. A named type is evaluated at each use, as its symbols belong to the graph that uses it.
#include "runtime/formats/sw/reader.h"

weft_dtype_t weft_sw_dtype(const char *word) {
  for (int dtype = WEFT_F16; weft_dtype_size((weft_dtype_t)dtype); dtype++) {
    if (strcmp(word, weft_dtype_name((weft_dtype_t)dtype)) == 0) return (weft_dtype_t)dtype;
  }
  return WEFT_DTYPE_UNKNOWN;
}

weft_type_t weft_sw_type_of(const weft_sw_item_t *item) {
  return item->kind == WEFT_SW_TENSOR && item->declared ? *item->declared : weft_value_type(item->graph, item->value);
}

// The table holds no name for another name, so one look-up is enough.
static const weft_sw_syntax_t *resolve(const weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax) {
  const weft_sw_syntax_t *named =
      syntax->form == WEFT_SW_ATOM ? weft_table_get_string(&reader->types, syntax->token->text) : NULL;
  return named ? named : syntax;
}

static weft_status_t read_dtype(const weft_sw_reader_t *reader, const weft_sw_token_t *word, weft_dtype_t *out_dtype) {
  const weft_sw_item_t *constant = weft_table_get_string(&reader->constants, word->text);
  const char *name = constant && constant->kind == WEFT_SW_STRING ? constant->string : word->text;
  WEFT_SW_LIMIT(strcmp(name, "complex64") != 0 && strcmp(name, "complex128") != 0, reader->file, word,
                "%s is not supported: weft has no complex numbers", name);
  *out_dtype = weft_sw_dtype(name);
  WEFT_SW_REQUIRE(*out_dtype, reader->file, word, "unknown type \"%s\"", name);
  return WEFT_OK;
}

static bool is_unnamed(const weft_sw_syntax_t *dim) {
  return weft_sw_is(dim->token, "?") || weft_sw_is(dim->token, "_");
}

static bool is_new_symbol(const weft_sw_reader_t *reader, const weft_sw_syntax_t *dim) {
  return dim->form == WEFT_SW_ATOM && dim->token->kind == WEFT_SW_WORD && !is_unnamed(dim) &&
         !weft_sw_find(reader, dim->token->text);
}

static weft_status_t read_dim(weft_sw_reader_t *reader, const weft_sw_syntax_t *dim, bool declares, int64_t *out_dim) {
  *out_dim = WEFT_DIM_UNKNOWN;
  if (is_unnamed(dim)) return WEFT_OK;
  if (is_new_symbol(reader, dim)) {
    if (declares) *out_dim = weft_graph_symbol(reader->root, dim->token->text);
    return WEFT_OK;
  }
  weft_sw_item_t item;
  WEFT_TRY(weft_sw_evaluate(reader, dim, &item));
  if (item.kind == WEFT_SW_DIMENSION && item.graph == reader->root) {
    weft_type_t source = weft_sw_type_of(&item);
    if (item.integer < source.rank) *out_dim = source.dims[item.integer];
  }
  if (item.kind == WEFT_SW_DIMENSION || item.kind == WEFT_SW_SIZE) return WEFT_OK;
  WEFT_SW_REQUIRE(item.kind == WEFT_SW_INTEGER && item.integer >= 0, reader->file, dim->token,
                  "a dimension must be an integer from 0");
  *out_dim = item.integer;
  return WEFT_OK;
}

weft_status_t weft_sw_type(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, bool declares,
                           weft_type_t *out_type) {
  syntax = resolve(reader, syntax);
  *out_type = (weft_type_t){0};
  if (syntax->form == WEFT_SW_ATOM) return read_dtype(reader, syntax->token, &out_type->dtype);
  for (const weft_sw_syntax_t *dim = syntax->first->first; dim; dim = dim->next) {
    WEFT_SW_LIMIT(out_type->rank < WEFT_MAX_RANK, reader->file, dim->token, "a tensor has at most %d dimensions",
                  WEFT_MAX_RANK);
    WEFT_TRY(read_dim(reader, dim, declares, &out_type->dims[out_type->rank++]));
  }
  WEFT_TRY(read_dtype(reader, resolve(reader, syntax->last)->token, &out_type->dtype));
  weft_status_t status = weft_type_check(out_type);
  if (status != WEFT_OK) weft_sw_locate(reader->file, syntax->token);
  return status;
}

// `shape` is the tensor's own where that is known, else the declared one.
static weft_status_t bind_symbols(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, const weft_type_t *shape,
                                  const weft_sw_item_t *tensor) {
  int32_t axis = 0;
  for (const weft_sw_syntax_t *dim = syntax->first ? syntax->first->first : NULL; dim; dim = dim->next, axis++) {
    if (!is_new_symbol(reader, dim)) continue;
    weft_sw_item_t size = {.kind = WEFT_SW_DIMENSION, .graph = tensor->graph, .value = tensor->value, .integer = axis};
    if (shape->dims[axis] >= 0) size = weft_sw_integer(shape->dims[axis]);
    WEFT_TRY(weft_sw_define(reader, dim->token, &size));
  }
  return WEFT_OK;
}

weft_status_t weft_sw_match_type(weft_sw_reader_t *reader, const weft_sw_syntax_t *syntax, const weft_sw_token_t *name,
                                 weft_sw_item_t *tensor) {
  weft_type_t declared;
  WEFT_TRY(weft_sw_type(reader, syntax, false, &declared));
  weft_type_t found = weft_sw_type_of(tensor);
  if (!weft_type_is_ranked(&found)) {
    found = declared;
    WEFT_CHECK_MEMORY(tensor->declared = weft_pool_copy(reader->pool, &declared, 1, sizeof declared));
  }
  bool agrees = found.dtype == declared.dtype && found.rank == declared.rank;
  for (int32_t i = 0; agrees && i < found.rank; i++) agrees = weft_dims_agree(found.dims[i], declared.dims[i]);
  WEFT_SW_REQUIRE(agrees, reader->file, name, "\"%s\" is declared as %s, but is %s", name->text,
                  WEFT_SHOW(reader->root, &declared), WEFT_SHOW(tensor->graph, &found));
  return bind_symbols(reader, resolve(reader, syntax), &found, tensor);
}
