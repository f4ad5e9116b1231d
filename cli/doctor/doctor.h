// What weft doctor has learnt, and the parts of the verb that learn and report it.
#pragma once

#include <jansson.h>

#include "common/job.h"

enum { TEXT_BYTES = 1024 };

typedef struct finding {
  char kind[16], name[256], details[256], file[TEXT_BYTES], problem[TEXT_BYTES];
} finding_t;

typedef enum outcome { PASSED, FAILED, DECLINED, SKIPPED, OUTCOMES } outcome_t;

// Of a route, or with none of the rest of its check, or with neither of the whole device.
typedef struct result {
  weft_device_t device;
  const char *check;
  char route[256], reason[TEXT_BYTES];
  outcome_t outcome;
  uint32_t variants;
  double error, seconds;
} result_t;

typedef struct examination {
  const command_t *command;
  double start, deadline;  // By seconds_now().
  finding_t *findings;
  result_t *results;
  size_t finding_count, result_count;
  char survey_failure[TEXT_BYTES];  // Empty if the survey came to its end.
} examination_t;

// These do their work in other processes, and outlive whatever becomes of those.
void survey_machine(examination_t *examination);
void check_device(examination_t *examination, weft_device_t device);

extern const char *const outcome_names[OUTCOMES];

// As --device spells it.
weft_label_t device_label(const examination_t *examination, weft_device_t device);

// `problem` is the line that the command fails with, or empty.
json_t *report_as_json(const examination_t *examination, const char *problem);

// How the report starts, which tells it from a file that must not be replaced.
#define REPORT_START "{\n  \"weft_doctor\""
