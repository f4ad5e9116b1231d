// A back end plugs in with no change to an op, a pass or the engine. This program has its own table of back ends in
// place of ops/backends.c, and is linked without any file of the CUDA back end.
#include "runtime/backend/backend.h"
#include "runtime/ir/graph/builtin.h"
#include "runtime/reference/backend.h"
#include "tests/support/running.h"

static const weft_lowering_t stub_softmax = {.library = "stub", .kind = WEFT_LOWERING_LIBRARY};

static const weft_support_t supports[] = {{&weft_op_softmax, .lowerings = {&stub_softmax}}, {0}};

static const weft_target_t target = {
    .supports = supports,
    .costs = {.library_call_ns = 1,
              .kernel_ns = 1,
              .crossing_ns = 1,
              .bytes_per_ns = 1,
              .half_work_per_ns = 1,
              .float_work_per_ns = 1},
    .default_lanes = 1,
};

// The stub leaves memory and arithmetic to the reference back end, and counts its launches.
static weft_backend_t backend;
static int launches;

static weft_status_t stub_open(const weft_context_t *context, const weft_engine_options_t *options,
                               weft_device_info_t *out_info, void **out_device) {
  weft_status_t status = weft_reference_backend.open(context, options, out_info, out_device);
  out_info->name = "stub";
  return status;
}

static weft_status_t stub_supports(const weft_ir_node_t *node) {
  WEFT_REQUIRE(strcmp(node->op->name, "tanh") != 0, WEFT_ERROR_UNSUPPORTED, "is beyond the stub");
  return WEFT_OK;
}

static weft_status_t stub_launch(void *queue, weft_executable_t *executable, weft_stream_t stream) {
  launches++;
  return weft_reference_backend.launch(queue, executable, stream);
}

__attribute__((constructor)) static void define_backend(void) {
  backend = weft_reference_backend;
  backend.open = stub_open;
  backend.supports = stub_supports;
  backend.launch = stub_launch;
}

const weft_device_kind_t *weft_device_kind_at(size_t index) {
  static const weft_device_kind_t kind = {WEFT_DEVICE_CPU, "stub", &backend, &target, NULL};
  return index == 0 ? &kind : NULL;
}

TEST(stub_backend, plans_with_its_own_lowerings_and_runs) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_softmax(graph, test_input(graph, F32(2)), -1));
  weft_engine_t *engine;
  weft_session_t *session;
  ASSERT_OK(weft_engine_create(graph, NULL, &engine));
  EXPECT_STREQ(weft_engine_device(engine)->name, "stub");
  ASSERT_OK(weft_session_create(engine, &session));
  weft_tensor_t tensor = {F32(2), (float[]){3, 3}};
  EXPECT_OK(weft_session_set_input(session, "x0", &tensor));
  launches = 0;
  ASSERT_OK(weft_session_run(session));
  EXPECT_EQ(launches, 1);
  EXPECT_STREQ(weft_plan_step(weft_session_plan(session), 0)->library, "stub");
  ASSERT_OK(weft_session_output(session, 0, &tensor));
  EXPECT_NEAR(weft_tensor_get(&tensor, 1), 0.5, 0);
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

TEST(stub_backend, refuses_what_it_cannot_run) {
  weft_graph_t *graph = test_graph();
  test_output(graph, weft_unary(graph, "tanh", test_input(graph, F32(2))));
  weft_engine_t *engine;
  EXPECT_FAILS(weft_engine_create(graph, NULL, &engine), WEFT_ERROR_UNSUPPORTED, "is beyond the stub");
  weft_graph_destroy(graph);
}
