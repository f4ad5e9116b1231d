// Errors and warnings that say where in a .sw file they arose.
#include "runtime/base/context.h"
#include "runtime/base/text.h"
#include "runtime/base/utf8.h"
#include "runtime/formats/sw/syntax.h"

// Of a long line, only so many bytes on each side of the token are quoted.
enum { QUOTED_REACH = 120 };

static const char *name_of(const weft_sw_file_t *file) {
  return file->source->path ? file->source->path : "<memory>";
}

static bool ends_line(char c) {
  return c == '\n' || c == '\r';
}

void weft_sw_locate(const weft_sw_file_t *file, const weft_sw_token_t *token) {
  const char *from = token->place;
  const char *to = token->place;
  while (from > file->begin && !ends_line(from[-1]) && token->place - from < QUOTED_REACH) from--;
  while (to < file->end && !ends_line(*to) && to - token->place < QUOTED_REACH) to++;
  while (from < to && (*from == ' ' || *from == '\t')) from++;
  const char *whole =
      weft_pool_format(file->pool, "%s%s%.*s", weft_last_error(), from < to ? " | " : "", (int)(to - from), from);
  weft_text_t text = {.pool = file->pool};
  if (whole) weft_text_append_printable(&text, whole);
  if (text.length) weft_set_error("%s:%u:%u: %s", name_of(file), token->line, token->column, text.data);
}

void weft_sw_explain_unexpected(const weft_sw_file_t *file, const weft_sw_token_t *token, const char *wanted) {
  uint32_t code = ' ';
  bool is_utf8 = token->kind != WEFT_SW_MARK || weft_utf8_read((const unsigned char *)token->text, &code);
  if (token->kind == WEFT_SW_END) {
    weft_set_error("expected %s, but the file ends", wanted);
  } else if (!is_utf8) {
    weft_set_error("expected %s, but found a byte that is not UTF-8", wanted);
  } else if (code < ' ') {
    weft_set_error("expected %s, but found the control character U+%04X", wanted, code);
  } else if (code >= 0x80) {
    weft_set_error("expected %s, but found \"%s\" (U+%04X): outside strings and comments, only ASCII can be used",
                   wanted, token->text, code);
  } else {
    weft_set_error("expected %s, but found \"%.80s\"", wanted, token->text);
  }
  weft_sw_locate(file, token);
}

void weft_sw_warn_skipped(const weft_sw_file_t *file, const weft_sw_token_t *token) {
  weft_log(file->source->options.context, WEFT_LOG_NOTICE, "%s:%u:%u: warning: %s has no effect, and is skipped",
           name_of(file), token->line, token->column, token->text);
}
