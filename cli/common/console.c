// Lines on the terminal. Any thread may print.
#include "common/console.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

enum { LINE_BYTES = 8192, PROGRESS_COLUMNS = 76 };

// Guarded by the lock of standard error.
static struct {
  char held[4 * LINE_BYTES];
  bool released;
  bool progress_shown;
} console;

static void make_printable(char *text) {
  const char *end = text + strlen(text);
  while (text < end) {
    wchar_t character;
    size_t length = mbrtowc(&character, text, end - text, &(mbstate_t){0});
    if (length > MB_LEN_MAX || character > 0x10ffff) {
      *text++ = '?';
      continue;
    }
    if (iswcntrl(character)) memset(text, ' ', length);
    text += length;
  }
}

// Declares `line`, formatted from the enclosing function's arguments.
#define FORMAT_LINE(line, format)                   \
  char line[LINE_BYTES];                            \
  va_list arguments;                                \
  va_start(arguments, format);                      \
  vsnprintf(line, sizeof(line), format, arguments); \
  va_end(arguments);                                \
  make_printable(line)

static void begin_message(void) {
  flockfile(stderr);
  if (console.progress_shown) fputs("\r\33[K", stderr);
  console.progress_shown = false;
}

static void end_message(void) {
  funlockfile(stderr);
}

void print_long_failure(const char *subject, char *list) {
  char line[LINE_BYTES];
  snprintf(line, sizeof line, "%s", subject);
  make_printable(line);
  make_printable(list);
  begin_message();
  console.held[0] = 0;
  fprintf(stderr, "weft: %s: %s\n", line, list);
  end_message();
}

void print_failure(const char *format, ...) {
  FORMAT_LINE(line, format);
  begin_message();
  console.held[0] = 0;
  fprintf(stderr, "weft: %s\n", line);
  end_message();
}

void notice(const char *format, ...) {
  FORMAT_LINE(line, format);
  begin_message();
  size_t used = strlen(console.held);
  snprintf(console.held + used, sizeof console.held - used, "weft: note: %s\n", line);
  if (console.released) release_notices();
  end_message();
}

void release_notices(void) {
  begin_message();
  fputs(console.held, stderr);
  console.held[0] = 0;
  console.released = true;
  end_message();
}

void progress(const char *format, ...) {
  if (!isatty(STDERR_FILENO)) return;
  FORMAT_LINE(line, format);
  begin_message();
  fprintf(stderr, "%.*s", PROGRESS_COLUMNS, line);
  console.progress_shown = true;
  end_message();
}

void log_to_console(void *user, weft_log_level_t level, const char *message) {
  const bool *is_verbose = user;
  if (*is_verbose) release_notices();
  if (level == WEFT_LOG_NOTICE || (level == WEFT_LOG_DEBUG && *is_verbose)) notice("%s", message);
  if (level == WEFT_LOG_PROGRESS) progress("%s", message);
}

void print(const char *format, ...) {
  FORMAT_LINE(line, format);
  release_notices();
  fputs(line, stdout);
}

void end_line(void) {
  release_notices();
  putchar('\n');
}

weft_label_t size_label(uint64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  double amount = (double)bytes;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < COUNT(units); unit++) amount /= 1024;
  weft_label_t label;
  snprintf(label.text, sizeof label.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
  return label;
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size ? size : 1);
  if (!memory) {
    print_failure("out of host memory: %zu items of %zu bytes were needed", count, size);
    _Exit(EXIT_FAILURE);
  }
  return memory;
}

char *copy_text(const char *text, size_t length) {
  return memcpy(allocate(length + 1, 1), text, length);
}

void append_to_list(list_t *list, const char *item) {
  enum { ENDING_BYTES = 40 };
  char *end = list->text + list->shown_bytes;
  size_t room = sizeof list->text - list->shown_bytes;
  if (!list->left_out && strlen(item) + ENDING_BYTES <= room) {
    list->shown_bytes += snprintf(end, room, "%s%s", list->shown_bytes ? ", " : "", item);
  } else {
    snprintf(end, room, list->shown_bytes ? " and %zu more" : "%zu, too long to show", ++list->left_out);
  }
}
