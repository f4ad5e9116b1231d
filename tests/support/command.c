// Running the command in a child process.
#include "tests/support/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/files.h"

// Runs in the test's folder, and sees a GPU only for a GPU's suite.
static void become_command(char *words) {
  const char *given = getenv("WEFT_COMMAND");
  char *arguments[32] = {realpath(given ? given : WEFT_BUILT_COMMAND, NULL)};
  const char *separator = strchr(words, '|') ? "|" : " ";
  for (size_t count = 1; words && *words; count++) arguments[count] = strsep(&words, separator);
  if (strncmp(test_suite(), "gpu", 3) != 0) setenv("CUDA_VISIBLE_DEVICES", "", 1);
  if (arguments[0] && chdir(test_directory()) == 0 && freopen("stdout", "w", stdout) &&
      freopen("stderr", "w", stderr)) {
    execv(arguments[0], arguments);
  }
  _exit(127);
}

pid_t start_command(const char *line) {
  char words[512];
  snprintf(words, sizeof words, "%s", line);
  test_directory();
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) become_command(words);
  return child;
}

result_t finish_command(pid_t child) {
  int status = -1;
  struct rusage usage = {0};
  wait4(child, &status, 0, &usage);
  result_t result = {.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                     .peak_bytes = 1024.0 * (double)usage.ru_maxrss};
  test_read_file("stdout", result.out, sizeof result.out);
  test_read_file("stderr", result.error, sizeof result.error);
  return result;
}

result_t weft(const char *line) {
  return finish_command(start_command(line));
}

result_t expect_success(const char *line) {
  result_t result = weft(line);
  EXPECT_THAT(result.code == 0, "weft %s: exit %d: %s", line, result.code, result.error);
  return result;
}

void expect_one_line(const char *line, int code, const char *part) {
  result_t result = weft(line);
  const char *end = strchr(result.error, '\n');
  EXPECT_THAT(result.code == code && end && !end[1] && !*result.out && strstr(result.error, part),
              "weft %s: exit %d with \"%s\", not exit %d and one line with \"%s\"", line, result.code, result.error,
              code, part);
}
