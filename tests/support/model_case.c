// Running a model on its data sets.
#include "tests/support/model_case.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/ir/tensor/number.h"
#include "tests/support/files.h"

#if WEFT_HAS_CUDA
#include "tests/capture/candidates.h"
#endif

void model_case_expect_close(const weft_tensor_t *got, const weft_tensor_t *want, const char *path, double relative,
                             double absolute) {
  for (int64_t i = 0; i < weft_type_count(&want->type); i++) {
    double a = weft_tensor_get(got, i);
    double b = weft_tensor_get(want, i);
    bool close = weft_dtype_class(want->type.dtype) == WEFT_CLASS_REAL
                     ? a == b || (isnan(a) && isnan(b)) || (isfinite(b) && fabs(a - b) <= absolute + relative * fabs(b))
                     : weft_elements_equal(got, want, i);
    if (!EXPECT_THAT(close, "%s: element %lld is %.9g, not %.9g", path, (long long)i, a, b)) return;
  }
}

static test_path_t tensor_path(const char *set, const char *role, size_t index) {
  test_path_t path;
  snprintf(path.text, sizeof path.text, "%.4000s/%s_%zu.pb", set, role, index);
  return path;
}

static weft_status_t feed(const weft_graph_t *graph, weft_session_t *session, const char *set) {
  for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
    weft_tensor_t input;
    WEFT_TRY(weft_tensor_load(tensor_path(set, "input", i).text, &input));
    weft_status_t status = weft_session_set_input(session, weft_graph_input_name(graph, i), &input);
    weft_tensor_free(&input);
    WEFT_TRY(status);
  }
  return WEFT_OK;
}

static void check_outputs(const model_case_t *test, size_t count, weft_session_t *session, const char *set) {
  EXPECT_THAT(access(tensor_path(set, "output", count).text, F_OK) != 0, "%s: an output is missing", set);
  for (size_t i = 0; i < count; i++) {
    weft_tensor_t got;
    weft_tensor_t want;
    test_path_t path = tensor_path(set, "output", i);
    ASSERT_OK(weft_session_output(session, i, &got));
    ASSERT_OK(weft_tensor_load(path.text, &want));
    if (EXPECT_STREQ(weft_type_label(NULL, &got.type).text, weft_type_label(NULL, &want.type).text))
      test->compare(&got, &want, path.text);
    weft_tensor_free(&want);
  }
}

static weft_status_t run_data_sets(const model_case_t *test, const weft_graph_t *graph, weft_session_t *session) {
  char set[PATH_MAX];
  for (int i = 0;; i++) {
    snprintf(set, sizeof set, "%s/test_data_set_%d", test->folder, i);
    if (i > 0 && access(set, F_OK) != 0) return WEFT_OK;
    WEFT_TRY(feed(graph, session, set));
    WEFT_TRY(weft_session_run(session));
    check_outputs(test, weft_graph_output_count(graph), session, set);
  }
}

static weft_status_t run_session(const model_case_t *test, const weft_graph_t *graph, weft_engine_t *engine) {
  weft_session_t *session;
  WEFT_TRY(weft_session_create(engine, &session));
  weft_status_t status = run_data_sets(test, graph, session);
  weft_session_destroy(session);
  return status;
}

#if WEFT_HAS_CUDA
typedef struct loaded_case {
  const model_case_t *test;
  const weft_graph_t *graph;
} loaded_case_t;

static bool run_round(weft_engine_t *engine, const void *user) {
  const loaded_case_t *loaded = user;
  return EXPECT_OK(run_session(loaded->test, loaded->graph, engine));
}
#endif

static weft_status_t run_engine(const model_case_t *test, const weft_graph_t *graph, weft_engine_t *engine) {
#if WEFT_HAS_CUDA
  if (test->tries_every_candidate) {
    candidates_run_rounds(engine, run_round, &(loaded_case_t){test, graph});
    return WEFT_OK;
  }
#endif
  return run_session(test, graph, engine);
}

weft_status_t model_case_run(const model_case_t *test) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/model.onnx", test->folder);
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = test->device;
  options.precision = test->precision;
  weft_graph_t *graph = NULL;
  weft_engine_t *engine = NULL;
  weft_status_t status = weft_graph_load(path, NULL, &graph);
  if (status == WEFT_OK) status = weft_engine_create(graph, &options, &engine);
  if (status == WEFT_OK) status = run_engine(test, graph, engine);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  return status;
}

const char *model_case_folder(void) {
  const char *folder = getenv("WEFT_CASES");
  return folder ? folder : WEFT_BUILT_CASES;
}

void model_case_skip(const void *unused) {
  (void)unused;
  test_skip("there are no cases: make test-models generates them");
}

size_t model_case_find(weft_pool_t *pool, const char *parent, void (*found)(const char *folder, const char *name)) {
  glob_t models = {0};
  glob(weft_pool_format(pool, "%s/*/model.onnx", parent), 0, NULL, &models);
  size_t count = models.gl_pathc;
  for (size_t i = 0; i < count; i++) {
    const char *folder = dirname(weft_pool_string(pool, models.gl_pathv[i]));
    found(folder, strrchr(folder, '/') + 1);
  }
  globfree(&models);
  return count;
}
