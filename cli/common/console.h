// What the command tells its user. Results go to standard output; failures, notices and progress to standard error.
#pragma once

#include <weft/weft.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Prints the one line that a failure gets, and yields false.
#define fail(...) (print_failure(__VA_ARGS__), false)
PRINTF_LIKE(1) void print_failure(const char *format, ...);

// The same, for a list of any length. It is made printable in place.
void print_long_failure(const char *subject, char *list);

// True for WEFT_OK; otherwise fails with the library's message.
static inline bool succeeded(weft_status_t status) {
  return status == WEFT_OK || fail("%s", weft_last_error());
}

// Notices are held until release_notices(), so that a mistake in the command gets its one line and no other.
PRINTF_LIKE(1) void notice(const char *format, ...);
void release_notices(void);

// Shown only on a terminal, until the next message of any kind.
PRINTF_LIKE(1) void progress(const char *format, ...);

// The log sink of the command's context. `user` points to a bool, which asks for debugging messages too.
void log_to_console(void *user, weft_log_level_t level, const char *message);

// Prints a part of a line of results. Names come from files, so control characters become spaces, and bytes that are
// not UTF-8 "?".
PRINTF_LIKE(1) void print(const char *format, ...);
void end_line(void);
#define print_line(...) (print(__VA_ARGS__), end_line())

// Such as "3.4 MiB".
weft_label_t size_label(uint64_t bytes);

// Zeroed. Running out of memory ends the command.
void *allocate(size_t count, size_t size);

// The first `length` bytes as a string, for free().
char *copy_text(const char *text, size_t length);

// Items with commas between them, for a message. One that is too long ends in "and N more". It starts zeroed.
typedef struct list {
  char text[2048];
  size_t shown_bytes, left_out;
} list_t;

void append_to_list(list_t *list, const char *item);
