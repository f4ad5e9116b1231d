// Cutting .sw text into tokens. Any character makes one, so that a block which is skipped may hold anything.
#include "runtime/formats/sw/sw.h"
#include "runtime/formats/sw/syntax.h"

typedef struct lexer {
  weft_sw_file_t *file;
  const char *at;
  uint32_t line, column;
} lexer_t;

static size_t byte_order_mark(weft_bytes_t bytes) {
  return bytes.size >= 3 && memcmp(bytes.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static bool is_space(int c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(int c) {
  return c >= '0' && c <= '9';
}

static bool is_letter(int c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool continues_character(int c) {
  return (c & 0xc0) == 0x80;
}

// No ONNX model starts with "@" or "/", nor with a space: as protobuf tags, they name no field of it.
bool weft_sw_matches(const weft_source_t *source) {
  const uint8_t *text = source->bytes.data;
  size_t i = byte_order_mark(source->bytes);
  while (i < source->bytes.size && is_space(text[i])) i++;
  int first = i < source->bytes.size ? text[i] : ' ';
  const char *extension = source->path ? strrchr(source->path, '.') : NULL;
  bool is_text = first >= ' ' || first == '\33';  // Text from a terminal may start with a colour code.
  return first == '@' || first == '/' || (extension && strcmp(extension, ".sw") == 0 && is_text);
}

// -1 past the end.
static int peek(const lexer_t *self, ptrdiff_t ahead) {
  return ahead < self->file->end - self->at ? (unsigned char)self->at[ahead] : -1;
}

static void advance(lexer_t *self) {
  bool ends_line = peek(self, 0) == '\n' || (peek(self, 0) == '\r' && peek(self, 1) != '\n');
  self->at++;
  self->line += ends_line;
  self->column = ends_line ? 1 : self->column + !continues_character(peek(self, 0));
}

static bool is_at(const lexer_t *self, const char *pair) {
  return peek(self, 0) == (unsigned char)pair[0] && peek(self, 1) == (unsigned char)pair[1];
}

static bool is_at_line_end(const lexer_t *self) {
  return peek(self, 0) < 0 || peek(self, 0) == '\n' || peek(self, 0) == '\r';
}

static weft_sw_token_t token_here(const lexer_t *self) {
  return (weft_sw_token_t){.line = self->line, .column = self->column, .text = "", .place = self->at};
}

static weft_status_t skip_block_comment(lexer_t *self) {
  weft_sw_token_t opening = token_here(self);
  advance(self), advance(self);
  for (; !is_at(self, "*/"); advance(self))
    WEFT_SW_REQUIRE(peek(self, 0) >= 0, self->file, &opening, "the comment is never closed");
  advance(self), advance(self);
  return WEFT_OK;
}

// The bytes of a space that is not ASCII, as text from a web page has: no-break, typographic, zero-width or
// ideographic.
static int wide_space_length(const lexer_t *self) {
  if (is_at(self, "\xc2\xa0")) return 2;
  int last = peek(self, 2);
  bool is_typographic = is_at(self, "\xe2\x80") && ((last >= 0x80 && last <= 0x8b) || last == 0xaf);
  return is_typographic || (is_at(self, "\xe3\x80") && last == 0x80) ? 3 : 0;
}

static weft_status_t skip_blanks(lexer_t *self) {
  for (;;) {
    if (is_space(peek(self, 0))) {
      advance(self);
    } else if (wide_space_length(self)) {
      for (int left = wide_space_length(self); left; left--) advance(self);
    } else if (is_at(self, "//")) {
      while (!is_at_line_end(self)) advance(self);
    } else if (is_at(self, "/*")) {
      WEFT_TRY(skip_block_comment(self));
    } else {
      return WEFT_OK;
    }
  }
}

static void scan_word(lexer_t *self) {
  while (is_letter(peek(self, 0)) || is_digit(peek(self, 0))) advance(self);
}

// Letters that follow belong to it, so that "12px" is one bad number.
static void scan_number(lexer_t *self) {
  do {
    scan_word(self);
    bool is_sign = (peek(self, 0) == '-' || peek(self, 0) == '+') && (self->at[-1] == 'e' || self->at[-1] == 'E');
    if (!is_sign && peek(self, 0) != '.') return;
    advance(self);
  } while (true);
}

static void scan_mark(lexer_t *self) {
  static const char *const pairs[] = {"**", "==", "!=", "<=", ">=", "&&", "||", "->"};
  bool is_pair = false;
  for (size_t i = 0; i < WEFT_COUNT(pairs); i++) is_pair |= is_at(self, pairs[i]);
  if (is_pair) advance(self);
  do advance(self);
  while (continues_character(peek(self, 0)));
}

static weft_status_t scan_string(lexer_t *self, const weft_sw_token_t *token) {
  for (advance(self); peek(self, 0) != '"'; advance(self)) {
    if (peek(self, 0) == '\\') advance(self);
    WEFT_SW_REQUIRE(!is_at_line_end(self) && peek(self, 0), self->file, token, "the string is not closed on its line");
  }
  advance(self);
  return WEFT_OK;
}

static void unquote(char *text) {
  char *to = text;
  for (const char *from = text + 1; *from != '"'; from++) {
    bool is_escaped = *from == '\\';
    *to = *(from += is_escaped);
    if (is_escaped && *to == 'n') *to = '\n';
    if (is_escaped && *to == 't') *to = '\t';
    to++;
  }
  *to = '\0';
}

static weft_status_t scan(lexer_t *self, weft_sw_token_t *token) {
  int first = peek(self, 0);
  WEFT_SW_REQUIRE(first, self->file, token, "there is a zero byte: the file must be UTF-8 text");
  if (first == '"') {
    token->kind = WEFT_SW_QUOTED;
    WEFT_TRY(scan_string(self, token));
  } else if (is_digit(first) || (first == '.' && is_digit(peek(self, 1)))) {
    token->kind = WEFT_SW_NUMBER;
    scan_number(self);
  } else if (is_letter(first) || (first == '@' && is_letter(peek(self, 1)))) {
    token->kind = first == '@' ? WEFT_SW_DIRECTIVE : WEFT_SW_WORD;
    advance(self);
    scan_word(self);
  } else {
    token->kind = WEFT_SW_MARK;
    scan_mark(self);
  }
  char *text = weft_pool_format(self->file->pool, "%.*s", (int)(self->at - token->place), token->place);
  WEFT_CHECK_MEMORY(text);
  if (token->kind == WEFT_SW_QUOTED) unquote(text);
  token->text = text;
  return WEFT_OK;
}

weft_status_t weft_sw_lex(weft_sw_file_t *file) {
  weft_bytes_t bytes = file->source->bytes;
  const char *text = bytes.size ? (const char *)bytes.data : "";
  file->begin = text + byte_order_mark(bytes);
  file->end = text + bytes.size;
  lexer_t self = {file, file->begin, 1, 1};
  weft_sw_token_t token = token_here(&self);
  WEFT_SW_LIMIT(bytes.size <= WEFT_SW_MOST_FILE_BYTES, file, &token, "the file is longer than %d bytes",
                WEFT_SW_MOST_FILE_BYTES);
  do {
    // The end lies just after the last token, so that an error there has a line to quote.
    token = token_here(&self);
    WEFT_TRY(skip_blanks(&self));
    if (peek(&self, 0) >= 0) {
      token = token_here(&self);
      WEFT_TRY(scan(&self, &token));
    }
    WEFT_CHECK_MEMORY(WEFT_PUSH(file->pool, file->tokens, token));
  } while (token.kind != WEFT_SW_END);
  return WEFT_OK;
}

bool weft_sw_is(const weft_sw_token_t *token, const char *text) {
  return token && token->kind != WEFT_SW_QUOTED && strcmp(token->text, text) == 0;
}
