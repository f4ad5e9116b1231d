// One table of the training options serves to check them, and to read and write them as metadata.
#include "runtime/training/options.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/training/step.h"
#include "weft/parameters.h"

typedef enum kind { CHOICE, REAL, FRACTION, COUNT, TEXT } kind_t;

enum { MOST_CHOICES = 3 };

typedef struct field {
  const char *key;
  size_t offset;
  kind_t kind;
  const char *choices[MOST_CHOICES];
} field_t;

#define FIELD(name, ...) \
  { WEFT_TRAINING_PREFIX #name, offsetof(weft_training_options_t, name), .kind = __VA_ARGS__ }

static const field_t FIELDS[] = {
    FIELD(loss, CHOICE, {"cross_entropy", "mse", "output"}),
    FIELD(output, TEXT),
    FIELD(optimizer, CHOICE, {"sgd", "adam", "adamw"}),
    FIELD(learning_rate, REAL),
    FIELD(momentum, REAL),
    FIELD(beta1, FRACTION),
    FIELD(beta2, FRACTION),
    FIELD(epsilon, REAL),
    FIELD(weight_decay, REAL),
    FIELD(max_gradient_norm, REAL),
    FIELD(accumulation_steps, COUNT),
    FIELD(schedule, CHOICE, {"constant", "cosine"}),
    FIELD(warmup_steps, COUNT),
    FIELD(total_steps, COUNT),
    FIELD(min_learning_rate, REAL),
    FIELD(seed, COUNT),
    FIELD(counts_rows, COUNT),
};

static void *member(const weft_training_options_t *options, const field_t *field) {
  return (char *)options + field->offset;
}

static weft_status_t check_field(const weft_training_options_t *options, const field_t *field) {
  const char *name = field->key + strlen(WEFT_TRAINING_PREFIX);
  if (field->kind == CHOICE) {
    unsigned choice = *(const unsigned *)member(options, field);
    WEFT_REQUIRE(choice < MOST_CHOICES && field->choices[choice], WEFT_ERROR_ARGUMENT, "there is no %s %u", name,
                 choice);
  } else if (field->kind == REAL || field->kind == FRACTION) {
    double real = *(const double *)member(options, field);
    WEFT_REQUIRE(real >= 0 && real < (field->kind == REAL ? HUGE_VAL : 1), WEFT_ERROR_ARGUMENT,
                 "%s is %g, but must be at least 0 and %s", name, real, field->kind == REAL ? "finite" : "below 1");
  }
  return WEFT_OK;
}

weft_status_t weft_training_options_resolve(const weft_training_options_t *given,
                                            weft_training_options_t *out_options) {
  static const weft_training_options_t defaults = WEFT_TRAINING_OPTIONS_INIT;
  WEFT_TRY(weft_read_options(given ? given : &defaults, sizeof *out_options, out_options));
  if (out_options->weight_decay == WEFT_USUAL_DECAY)
    out_options->weight_decay = out_options->optimizer == WEFT_OPTIMIZER_ADAMW ? WEFT_ADAMW_DECAY : 0;
  for (size_t i = 0; i < WEFT_COUNT(FIELDS); i++) WEFT_TRY(check_field(out_options, &FIELDS[i]));
  WEFT_REQUIRE(out_options->accumulation_steps >= 1 && out_options->accumulation_steps <= UINT32_MAX,
               WEFT_ERROR_ARGUMENT, "accumulation_steps is %" PRIu64 ", but must be from 1 to %u",
               out_options->accumulation_steps, UINT32_MAX);
  WEFT_REQUIRE(out_options->schedule != WEFT_SCHEDULE_COSINE || out_options->total_steps, WEFT_ERROR_ARGUMENT,
               "total_steps is 0, but a cosine schedule needs it");
  return WEFT_OK;
}

static weft_status_t read_choice(const field_t *field, const char *text, unsigned *out_choice) {
  char known[64] = "";
  for (unsigned i = 0; i < MOST_CHOICES && field->choices[i]; i++) {
    *out_choice = i;
    if (strcmp(text, field->choices[i]) == 0) return WEFT_OK;
    snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", field->choices[i]);
  }
  return weft_fail(WEFT_ERROR_ARGUMENT, "%s is \"%s\", which is none of %s", field->key, text, known);
}

static weft_status_t read_field(weft_graph_t *graph, const field_t *field, void *value) {
  const char *text = weft_graph_metadata(graph, field->key);
  if (!text) return WEFT_OK;
  if (field->kind == CHOICE) return read_choice(field, text, value);
  char *end = NULL;
  if (field->kind == TEXT) {
    *(const char **)value = text;
  } else if (field->kind == COUNT) {
    errno = 0;
    *(uint64_t *)value = strtoull(text, &end, 10);
    WEFT_REQUIRE(*text >= '0' && *text <= '9' && !*end && !errno, WEFT_ERROR_ARGUMENT,
                 "%s is \"%s\", which is no whole number of 64 bits", field->key, text);
  } else {
    *(double *)value = strtod(text, &end);
    WEFT_REQUIRE(*text && !*end, WEFT_ERROR_ARGUMENT, "%s is \"%s\", which is no number", field->key, text);
  }
  return WEFT_OK;
}

static weft_status_t write_field(weft_graph_t *graph, const field_t *field, void *value) {
  char number[32];
  const char *text = number;
  if (field->kind == CHOICE) {
    text = field->choices[*(unsigned *)value];
  } else if (field->kind == TEXT) {
    text = *(const char **)value;
  } else if (field->kind == COUNT) {
    snprintf(number, sizeof number, "%" PRIu64, *(uint64_t *)value);
  } else {
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
      snprintf(number, sizeof number, "%.*g", digits, *(double *)value);
      if (strtod(number, NULL) == *(double *)value) break;
    }
  }
  weft_graph_set_metadata(graph, field->key, text);
  return weft_graph_report(graph);
}

// Numbers are spelt as in C, whatever the application's locale.
static weft_status_t visit_fields(weft_graph_t *graph, const weft_training_options_t *options,
                                  weft_status_t (*visit)(weft_graph_t *, const field_t *, void *)) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  WEFT_REQUIRE(plain, WEFT_ERROR_MEMORY, "out of host memory for a locale");
  locale_t previous = uselocale(plain);
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < WEFT_COUNT(FIELDS); i++)
    status = visit(graph, &FIELDS[i], member(options, &FIELDS[i]));
  uselocale(previous);
  freelocale(plain);
  return status;
}

weft_status_t weft_training_options_read(const weft_graph_t *graph, weft_training_options_t *options) {
  WEFT_REQUIRE(graph && options, WEFT_ERROR_ARGUMENT, "graph or options is NULL");
  weft_training_options_t read;
  WEFT_TRY(weft_read_options(options, sizeof read, &read));
  WEFT_TRY(visit_fields((weft_graph_t *)graph, &read, read_field));
  read.struct_size = options->struct_size;
  memcpy(options, &read, WEFT_MIN(sizeof read, read.struct_size));
  return WEFT_OK;
}

weft_status_t weft_training_options_write(const weft_training_options_t *options, weft_graph_t *graph) {
  return visit_fields(graph, options, write_field);
}
