// weft doctor as a user meets it. tests/linking/check-loading runs it with libraries that are missing or broken.
#include <jansson.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

static const char *text_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

TEST(doctor_command, checks_the_cpu_and_writes_a_report) {
  result_t result = expect_success("doctor");
  EXPECT_STREQ(result.error, "");
  EXPECT_CONTAINS(result.out, weft_version());
  EXPECT_CONTAINS(result.out, "gpu      none found\n");
  EXPECT_CONTAINS(result.out, "ok       cpu     attention");
  EXPECT_CONTAINS(result.out, "The report is in weft-doctor.json.\n");
  json_t *report = json_load_file(test_path("weft-doctor.json").text, 0, NULL);
  ASSERT(report);
  EXPECT(json_is_true(json_object_get(report, "ok")));
  EXPECT_STREQ(text_of(json_array_get(json_object_get(report, "findings"), 0), "kind"), "build");
  const json_t *results = json_object_get(report, "results");
  EXPECT(json_array_size(results) > 50);
  for (size_t i = 0; i < json_array_size(results); i++)
    EXPECT_STREQ(text_of(json_array_get(results, i), "outcome"), "passed");
  json_decref(report);
  expect_success("doctor --check native");  // A report may replace a report.
}

TEST(doctor_command, prints_json_for_one_check) {
  json_t *report = json_loads(expect_success("doctor --json --check regions --output mine.json").out, 0, NULL);
  ASSERT(report);
  const json_t *results = json_object_get(report, "results");
  EXPECT_EQ(json_array_size(results), 3);
  EXPECT_STREQ(text_of(json_array_get(results, 0), "check"), "regions");
  json_decref(report);
  EXPECT(access(test_path("mine.json").text, F_OK) == 0 && access(test_path("weft-doctor.json").text, F_OK) != 0);
}

TEST(doctor_command, fails_without_the_gpu_that_was_asked_for) {
  result_t result = weft("doctor --device cuda");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, "weft: cuda:0: ");
  EXPECT(strchr(result.error, '\n') == strrchr(result.error, '\n'));
  json_t *report = json_load_file(test_path("weft-doctor.json").text, 0, NULL);
  EXPECT(json_is_false(json_object_get(report, "ok")));
  EXPECT_CONTAINS(text_of(report, "problem"), "CUDA");
  json_decref(report);
}

TEST(doctor_command, refuses_what_it_cannot_do) {
  expect_one_line("doctor --device reference", 2, "auto|cuda[:N]|cpu");
  expect_one_line("doctor --check nothing", 2, "--check");
  expect_one_line("doctor --time-limit 0", 2, "--time-limit");
  test_write_file("model.json", "{}", 2);
  expect_one_line("doctor --output model.json", 1, "would replace model.json");
  result_t result = weft("doctor --check native --output nowhere/report.json");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.out, "ok       cpu     native");
  EXPECT_CONTAINS(result.error, "the report was not saved: ");
}
