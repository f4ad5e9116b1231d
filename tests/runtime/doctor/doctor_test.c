// The doctor's checks pass, and between them take every lowering of each back end's table.
#include "runtime/doctor/doctor.h"

#include <stdio.h>

#include "runtime/plan/plan.h"
#include "tests/support/device.h"
#include "tests/support/test.h"

enum { MOST_ROUTES = 512 };

typedef struct record {
  size_t started, judged, failed;
  const weft_lowering_t *passed[MOST_ROUTES];
  char last_route[128], last_failure[256];
} record_t;

static void note(void *user, const weft_route_report_t *report) {
  record_t *record = user;
  if (report->verdict == WEFT_VERDICT_STARTED) {
    record->started++;
    return;
  }
  ASSERT(record->started == ++record->judged && record->judged <= MOST_ROUTES);
  snprintf(record->last_route, sizeof record->last_route, "%s", report->route);
  EXPECT((report->verdict == WEFT_VERDICT_PASSED) == !*report->reason);
  if (report->verdict == WEFT_VERDICT_PASSED && EXPECT(report->variants > 0))
    record->passed[record->judged - 1] = ((const weft_doctor_route_t *)report)->lowering;
  if (report->verdict != WEFT_VERDICT_FAILED) return;
  record->failed++;
  snprintf(record->last_failure, sizeof record->last_failure, "%s: %s", report->route, report->reason);
}

static bool has_passed(const record_t *record, const weft_lowering_t *lowering) {
  bool found = false;
  for (size_t i = 0; i < record->judged; i++) found |= record->passed[i] == lowering;
  return found;
}

static void expect_row(const weft_support_t *row, const record_t *record) {
  for (int i = 0; i < WEFT_MAX_LOWERINGS && row->lowerings[i]; i++) {
    const char *name = weft_lowering_name(row->lowerings[i]);
    EXPECT_THAT(has_passed(record, row->lowerings[i]) || (!WEFT_HAS_ONEDNN && strcmp(name, "onednn") == 0),
                "no check takes the lowering \"%s\" of %s: add a sample to runtime/doctor/samples.c", name,
                row->op ? row->op->name : "a class of ops");
  }
}

static void expect_health(weft_device_t device) {
  weft_doctor_t *doctor;
  ASSERT_OK(weft_doctor_create(device, 0, &doctor));
  record_t record = {0};
  for (size_t check = 0; weft_doctor_check_name(check); check++) {
    size_t before = record.judged;
    EXPECT_OK(weft_doctor_check(doctor, check, 0, note, &record));
    EXPECT_THAT(record.judged > before, "%s has no route", weft_doctor_check_name(check));
  }
  EXPECT_THAT(!record.failed, "%zu failed, such as %s", record.failed, record.last_failure);
  for (const weft_support_t *row = doctor->lending_target.supports;; row++) {
    expect_row(row, &record);
    if (!row->op && !row->traits) break;
  }
  weft_doctor_destroy(doctor);
}

TEST(doctor, takes_every_lowering_of_the_cpu) {
  expect_health(WEFT_DEVICE_CPU);
}

TEST(simulator_doctor, takes_every_lowering_of_cuda) {
  if (!test_gpu_is_simulated()) SKIP("no simulator");
  expect_health(WEFT_DEVICE_CUDA);
}

TEST(doctor, goes_on_from_a_given_route) {
  weft_doctor_t *doctor;
  ASSERT_OK(weft_doctor_create(WEFT_DEVICE_CPU, 0, &doctor));
  record_t whole = {0};
  record_t rest = {0};
  EXPECT_OK(weft_doctor_check(doctor, 0, 0, note, &whole));
  EXPECT_OK(weft_doctor_check(doctor, 0, 2, note, &rest));
  EXPECT_EQ(rest.judged, whole.judged - 2);
  EXPECT_STREQ(rest.last_route, whole.last_route);
  weft_doctor_destroy(doctor);
}

TEST(doctor, refuses_bad_arguments) {
  weft_doctor_t *doctor;
  EXPECT_FAILS(weft_doctor_create(WEFT_DEVICE_REFERENCE, 0, &doctor), WEFT_ERROR_ARGUMENT, "CUDA or the CPU");
  EXPECT_FAILS(weft_doctor_create(WEFT_DEVICE_AUTO, 0, &doctor), WEFT_ERROR_ARGUMENT, "CUDA or the CPU");
  EXPECT(!doctor);
  EXPECT_FAILS(weft_doctor_check(NULL, 0, 0, note, NULL), WEFT_ERROR_ARGUMENT, "NULL");
  ASSERT_OK(weft_doctor_create(WEFT_DEVICE_CPU, 0, &doctor));
  EXPECT_FAILS(weft_doctor_check(doctor, 1000, 0, note, NULL), WEFT_ERROR_ARGUMENT, "no check 1000");
  weft_doctor_destroy(doctor);
}
