// Models with expected outputs: one folder a case, as tests/cases/generate.py writes them.
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/model_case.h"

static const double relative_tolerance = 1e-3;
static const double absolute_tolerance = 1e-4;
static const double fp16_relative_error = 2e-2;

typedef struct test_case {
  const char *folder;
  weft_device_t device;
  weft_precision_t precision;
} test_case_t;

static void expect_close(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  model_case_expect_close(got, want, path, relative_tolerance, absolute_tolerance);
}

static void expect_small_error(const weft_tensor_t *got, const weft_tensor_t *want, const char *path) {
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < weft_type_count(&want->type); i++) {
    error = hypot(error, weft_tensor_get(got, i) - weft_tensor_get(want, i));
    norm = hypot(norm, weft_tensor_get(want, i));
  }
  EXPECT_THAT(error <= fp16_relative_error * norm, "%s: the relative error is %g", path, error / norm);
}

static void run_case(const void *argument) {
  const test_case_t *test = argument;
  if (test->device == WEFT_DEVICE_CUDA && !test_gpu_present()) return;
  bool fp16 = test->precision == WEFT_PRECISION_FP16;
  model_case_t model = {test->folder, test->device, test->precision,
                        .compare = fp16 ? expect_small_error : expect_close};
  if (!EXPECT_OK(model_case_run(&model)) || test->device != WEFT_DEVICE_CUDA) return;
  model.tries_every_candidate = true;
  EXPECT_OK(model_case_run(&model));
}

static weft_pool_t registrations;  // Lasts as long as the process.

static void register_devices(const char *name, test_case_t test) {
  test.device = WEFT_DEVICE_CPU;
  test_register("cases", name, __FILE__, __LINE__, run_case, weft_pool_copy(&registrations, &test, 1, sizeof test));
  test.device = WEFT_DEVICE_CUDA;
  test_register("gpu_cases", name, __FILE__, __LINE__, run_case, weft_pool_copy(&registrations, &test, 1, sizeof test));
}

static void register_case(const char *folder, const char *name) {
  test_case_t test = {.folder = folder};
  register_devices(name, test);
  // A case that PyTorch exported carries the exporter's name.
  if (strstr(name, "_dynamo") || strstr(name, "_script")) {
    test.precision = WEFT_PRECISION_FP16;
    register_devices(weft_pool_format(&registrations, "%s_fp16", name), test);
  }
}

__attribute__((constructor)) static void register_cases(void) {
  if (model_case_find(&registrations, model_case_folder(), register_case)) return;
  test_register("cases", "all", __FILE__, __LINE__, model_case_skip, NULL);
  test_register("gpu_cases", "all", __FILE__, __LINE__, model_case_skip, NULL);
}
