// The doctor's report as JSON, with nothing in it that says whose machine it is.
#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/json.h"
#include "doctor/doctor.h"

const char *const outcome_names[OUTCOMES] = {"passed", "failed", "declined", "skipped"};

weft_label_t device_label(const examination_t *examination, weft_device_t device) {
  weft_label_t label = {"cpu"};
  if (device == WEFT_DEVICE_CUDA)
    snprintf(label.text, sizeof label.text, "cuda:%u", examination->command->engine.device_index);
  return label;
}

// Text that may be a part of a path, and what stands for it in the report.
typedef struct secret {
  char text[TEXT_BYTES];
  const char *mask;
} secret_t;

enum { MOST_SECRETS = 10 };

typedef struct secrets {
  secret_t items[MOST_SECRETS];
  size_t count;
} secrets_t;

static void add_secret(secrets_t *secrets, const char *text, const char *mask) {
  size_t length = text ? strlen(text) : 0;
  while (length && text[length - 1] == '/') length--;
  if (!length) return;
  secret_t *secret = &secrets->items[secrets->count++];
  snprintf(secret->text, sizeof secret->text, "%.*s", (int)length, text);
  secret->mask = mask;
}

// Files are shown by their real paths, so a home that is a symbolic link has two spellings.
static void add_home(secrets_t *secrets, const char *home) {
  char *real = home ? realpath(home, NULL) : NULL;
  add_secret(secrets, home, "~");
  add_secret(secrets, real, "~");
  free(real);
}

static void list_secrets(secrets_t *secrets) {
  const struct passwd *user = getpwuid(getuid());
  add_home(secrets, getenv("HOME"));
  add_home(secrets, user ? user->pw_dir : NULL);
  add_secret(secrets, user ? user->pw_name : NULL, "USER");
  add_secret(secrets, getenv("USER"), "USER");
  add_secret(secrets, getenv("SUDO_USER"), "USER");
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  add_secret(secrets, host, "HOST");
  host[strcspn(host, ".")] = 0;
  add_secret(secrets, host, "HOST");
}

// How many bytes at `at` to hide, and behind what. Anyone's folder in /home is a home.
static size_t match_secret(const secrets_t *secrets, const char *at, bool is_in_path, const char **out_mask) {
  for (const secret_t *secret = secrets->items; secret < secrets->items + secrets->count; secret++) {
    size_t length = strlen(secret->text);
    bool is_folder = *secret->text == '/';
    if (strncmp(at, secret->text, length) != 0 || isalnum((unsigned char)at[length])) continue;
    if (!is_folder && (!is_in_path || isalnum((unsigned char)at[-1]))) continue;
    *out_mask = secret->mask;
    return length;
  }
  static const char homes[] = "/home/";
  *out_mask = "~";
  return strncmp(at, homes, strlen(homes)) == 0 ? strlen(homes) + strcspn(at + strlen(homes), "/ :)") : 0;
}

// Names are hidden only within paths, as a user or a host may well be called "gpu".
static json_t *anonymous(const secrets_t *secrets, const char *text) {
  if (!text || !*text) return json_null();
  char *copy = allocate(strlen(text) + 1, sizeof "USER");
  char *end = copy;
  for (bool is_in_path = false; *text;) {
    const char *mask;
    size_t hidden = match_secret(secrets, text, is_in_path, &mask);
    is_in_path |= *text == '/';
    if (hidden) end = stpcpy(end, mask);
    if (!hidden) *end++ = *text;
    text += hidden ? hidden : 1;
  }
  json_t *string = json_from_text(copy);
  free(copy);
  return string;
}

json_t *report_as_json(const examination_t *examination, const char *problem) {
  secrets_t secrets = {0};
  list_secrets(&secrets);
  json_t *findings = json_array();
  for (size_t i = 0; i < examination->finding_count; i++) {
    const finding_t *finding = &examination->findings[i];
    json_array_append_new(
        findings, json_pack("{ss so so so so}", "kind", finding->kind, "name", json_from_text(finding->name), "details",
                            anonymous(&secrets, finding->details), "file", anonymous(&secrets, finding->file),
                            "problem", anonymous(&secrets, finding->problem)));
  }
  json_t *results = json_array();
  for (size_t i = 0; i < examination->result_count; i++) {
    const result_t *result = &examination->results[i];
    json_array_append_new(
        results, json_pack("{ss so so ss so si sf sf}", "device", device_label(examination, result->device).text,
                           "check", json_from_text(result->check), "route", anonymous(&secrets, result->route),
                           "outcome", outcome_names[result->outcome], "reason", anonymous(&secrets, result->reason),
                           "variants", (int)result->variants, "error", result->error, "seconds", result->seconds));
  }
  return json_pack("{si ss sb so sf so so}", "weft_doctor", 1, "version", weft_version(), "ok", !*problem, "problem",
                   anonymous(&secrets, problem), "seconds", seconds_now() - examination->start, "findings", findings,
                   "results", results);
}
