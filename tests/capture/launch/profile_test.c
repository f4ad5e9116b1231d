// Profiles through CUPTI.
#include <cupti.h>
#include <stdlib.h>

#include "capture/kernels/dump_source.h"
#include "capture/launch/profile.h"
#include "tests/capture/native.h"
#include "tests/support/device.h"
#include "tests/support/files.h"

// Doubles x0. As a loop's body, it goes on while the sum is under 100.
static weft_graph_t *doubling(bool loops) {
  weft_graph_t *graph = test_graph();
  weft_value_t y = native_scale(graph, test_input(graph, F32(2)), test_number(graph, 2));
  if (loops) test_output(graph, weft_binary(graph, "less", weft_sum(graph, y, 0, false), test_number(graph, 100)));
  test_output(graph, y);
  return graph;
}

// Also checks what holds for any profile. NULL on failure.
static weft_profile_t *profile_of(weft_session_t *session) {
  weft_profile_t *profile = NULL;
  if (!EXPECT_OK(weft_session_prepare(session)) || !EXPECT_OK(weft_session_profile(session, 3, &profile))) return NULL;
  double shares = 0;
  for (size_t i = 0; i < weft_profile_info(profile)->step_count; i++) {
    const weft_step_profile_t *step = weft_profile_step(profile, i);
    EXPECT(step->activity_count > 0 && step->time_ns > step->roofline_ns);
    shares += step->critical_share;
  }
  EXPECT_NEAR(shares, 1, 1e-9);
  return profile;
}

GPU_TEST(gpu_profile, every_kernel_has_its_step_and_no_time_is_counted_twice) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_linear(graph, test_input(graph, F32(8, 16)), 16);
  test_output(graph, weft_sum(graph, x, 1, false));
  weft_session_t *session = test_run(graph, ON_THE_GPU, 1);
  weft_profile_t *profile = profile_of(session);
  ASSERT(profile);
  size_t kernels = 0;
  double total_ns = 0;
  for (size_t i = 0; i < weft_profile_info(profile)->step_count; i++) {
    const weft_step_profile_t *step = weft_profile_step(profile, i);
    for (size_t a = 0; a < step->activity_count; a++) kernels += strncmp(step->activities[a].name, "mem", 3) != 0;
    total_ns += step->end_ns - step->start_ns;
    EXPECT(step->roofline_ns > 0);
  }
  EXPECT_EQ(kernels, weft_session_kernel_count(session));
  EXPECT(total_ns <= weft_profile_info(profile)->replay_ns);
  if (test_gpu_is_simulated()) EXPECT_NEAR(weft_profile_info(profile)->bytes_per_ns, 3352.32, 1e-6);
  weft_profile_destroy(profile);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

GPU_TEST(gpu_profile, a_region_s_kernels_belong_to_its_step) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *child = doubling(false);
  weft_graph_t *body = doubling(true);
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t doubled = WEFT_NONE;
  weft_value_t y = WEFT_NONE;
  weft_child(graph, child, &x, 1, &doubled, 1);
  weft_value_t holds = weft_binary(graph, "less", weft_sum(graph, doubled, 0, false), test_number(graph, 100));
  weft_while(graph, holds, body, &doubled, 1, &y, 1);
  test_output(graph, y);
  weft_graph_destroy(child);
  weft_graph_destroy(body);
  weft_session_t *session = native_open(graph);
  SET_FLOATS(session, "x0", 1, 2);
  weft_profile_t *profile = profile_of(session);
  ASSERT(profile);
  for (size_t i = 0; i < weft_profile_info(profile)->step_count; i++) {
    const char *op = weft_plan_step(weft_session_plan(session), i)->op;
    size_t count = weft_profile_step(profile, i)->activity_count;
    if (strcmp(op, "child") == 0) EXPECT_EQ(count, 1);
    if (strcmp(op, "loop") == 0) EXPECT(count > 10);  // Five turns, each with a kernel and its condition.
  }
  EXPECT_RUN(session, 64, 128);
  weft_profile_destroy(profile);
  weft_session_destroy(session);
}

TEST(profile, a_program_s_source_is_kept_under_the_name_in_its_line_info) {
  weft_pool_t pool = {0};
  const char *name = "weft.cu";
  setenv("WEFT_SOURCE_DIR", test_directory(), 1);
  EXPECT_OK(weft_source_keep(native_source, &pool, &name));
  unsetenv("WEFT_SOURCE_DIR");
  char kept[4096];
  test_read_file(name, kept, sizeof kept);
  EXPECT_STREQ(kept, native_source);
  weft_pool_clear(&pool);
}

static void CUPTIAPI ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId event, const void *data) {
  (void)user, (void)domain, (void)event, (void)data;
}

TEST(simulator_profile, another_profiler_is_named_as_the_cause) {
  if (!test_gpu_is_simulated()) SKIP("needs the simulated GPU");
  __typeof__(cuptiSubscribe) *subscribe = (__typeof__(subscribe))test_simulator_function("cuptiSubscribe");
  __typeof__(cuptiUnsubscribe) *unsubscribe = (__typeof__(unsubscribe))test_simulator_function("cuptiUnsubscribe");
  weft_session_t *session = native_open(doubling(false));
  SET_FLOATS(session, "x0", 1, 2);
  EXPECT_RUN(session, 2, 4);
  CUpti_SubscriberHandle other;
  EXPECT_EQ(subscribe(&other, ignore, NULL), CUPTI_SUCCESS);
  weft_profile_t *profile;
  EXPECT_FAILS(weft_session_profile(session, 1, &profile), WEFT_ERROR_UNSUPPORTED, "another profiler");
  EXPECT_EQ(unsubscribe(other), CUPTI_SUCCESS);
  weft_profile_destroy(profile_of(session));
  weft_session_destroy(session);
}
