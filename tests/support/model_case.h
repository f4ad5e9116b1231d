// A model with expected outputs, in the layout of ONNX's own tests: model.onnx beside test_data_set_N/.
#pragma once

#include "runtime/base/memory.h"
#include "weft/weft.h"

typedef struct model_case {
  const char *folder;
  weft_device_t device;
  weft_precision_t precision;
  // Records a failure unless two tensors of one type agree. `path` is the file of `want`.
  void (*compare)(const weft_tensor_t *got, const weft_tensor_t *want, const char *path);
  bool tries_every_candidate;  // On a GPU: each lowering of each step runs, not just the tuner's choice.
} model_case_t;

// Runs all the data sets on one session, so that changes of shape are tested too. A wrong output is recorded as a
// failure. A call that fails is for the caller to judge, with weft_last_error().
weft_status_t model_case_run(const model_case_t *test);

// Each float is within `absolute` + `relative` * |want|. Other elements are equal.
void model_case_expect_close(const weft_tensor_t *got, const weft_tensor_t *want, const char *path, double relative,
                             double absolute);

// Where the cases of tests/cases/generate.py lie: $WEFT_CASES, or else cases/ in the build folder.
const char *model_case_folder(void);

// Skips a test because those are absent, which ctest counts as a failure. It has the form of a test's body.
void model_case_skip(const void *unused);

// Calls `found` for each case in a folder, in order of name, and gives their count. The strings are in `pool`.
size_t model_case_find(weft_pool_t *pool, const char *parent, void (*found)(const char *folder, const char *name));
