// The C++ layer: ownership, exceptions, and the way from a file to a result.
#if WEFT_HAS_CUDA
#include <cuda_runtime_api.h>
#endif
#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/test.h"
#include "weft/dlpack.h"
#include "weft/weft.hpp"

extern "C" {
#include "tests/support/device.h"
}

namespace {

using Floats = std::vector<float>;

template <typename... T>
constexpr bool only_move = ((std::is_nothrow_move_assignable_v<T> && !std::is_copy_constructible_v<T>)&&...);

static_assert(only_move<weft::Context, weft::Graph, weft::Engine, weft::Session, weft::Plan, weft::LoadedTensor>);
static_assert(weft::dtype_of<const bool>() == WEFT_BOOL && weft::dtype_of<double>() == WEFT_F64 &&
              weft::dtype_of<long long>() == WEFT_I64 && weft::dtype_of<uint16_t>() == WEFT_U16);

weft::Graph doubling(weft::Graph graph = weft::Graph()) {
  const weft_type_t type = weft::type(WEFT_F32, {weft_graph_symbol(graph.get(), "length")});
  const weft_value_t x = weft_graph_input(graph.get(), "x", type);
  weft_graph_output(graph.get(), "y", weft_add(graph.get(), x, x));
  graph.validate();
  return graph;
}

weft::Engine engine_on(weft_device_t device, const weft::Graph &graph = doubling()) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = device;
  return {graph, options};
}

template <typename Call>
void expect_error(weft_status_t status, const char *part, Call call) {
  try {
    static_cast<void>(call());
    ADD_FAILURE() << "nothing threw " << part;
  } catch (const weft::Error &error) {
    EXPECT_EQ(error.status(), status);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error.what());
  }
}

}  // namespace

TEST(cpp, answers_a_whole_request_or_names_what_is_missing) {
  weft::Session session(engine_on(WEFT_DEVICE_CPU));
  const Floats x = {1, 2, 3};
  session.infer({{"x", weft::tensor(x.data(), {3})}});
  EXPECT_EQ(static_cast<const float *>(session.output(0).data)[2], 6);
  expect_error(WEFT_ERROR_ARGUMENT, "\"x\"", [&] { session.infer({}); });
}

TEST(cpp, runs_a_model_from_a_file) {
  const std::string folder = test_directory();
  const Floats x = {1, 2, 3};
  const weft_tensor_t view = weft::tensor(x.data(), {3});
  weft::check(weft_tensor_save((folder + "/x.npy").c_str(), &view));
  doubling().save(folder + "/model.weft");

  weft::Session session(engine_on(WEFT_DEVICE_CPU, weft::Graph::load(folder + "/model.weft")));
  session.set_input("x", weft::LoadedTensor(folder + "/x.npy").get());
  session.run();
  EXPECT_EQ(weft::to_vector<float>(session.output(0)), (Floats{2, 4, 6}));
  EXPECT_EQ(weft_profile_info(session.profile(2).get())->iterations, 2U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "digraph", weft::String::make(weft_plan_to_dot, session.plan()).get());
}

TEST(cpp, pads_to_a_bucket) {
  const weft::Engine engine = engine_on(WEFT_DEVICE_CPU);
  weft::Session session(engine);
  for (const int64_t length : {8, 4}) session.add_bucket({weft::tensor(WEFT_F32, nullptr, {length})});
  EXPECT_EQ(session.find_bucket({weft::tensor(WEFT_F32, nullptr, {9})}), nullptr);
  Floats x = {1, 2, 3};
  const weft_tensor_t *bucket = session.find_bucket({weft::tensor(x.data(), {3})});
  ASSERT_NE(bucket, nullptr);
  x.resize(bucket->type.dims[0]);
  Floats y(x.size());
  session.bind_input("x", {bucket->type, x.data()});
  session.bind_output(0, y.data(), y.size() * sizeof(float));
  session.run();
  EXPECT_EQ(y, (Floats{2, 4, 6, 0}));
  EXPECT_EQ(session.output_type(0).dims[0], 4);
  EXPECT_EQ(session.counters()->hits, 1U);
  EXPECT_EQ(engine.counters().misses, 2U);
}

TEST(cpp, reads_sets_and_resets_state) {
  const float one = 1;
  const float five = 5;
  const weft_tensor_t initial = weft::tensor(&one, {1});
  const weft::Graph graph;
  const weft_value_t h = weft_graph_state(graph.get(), "h", &initial);
  const weft_value_t next = weft_add(graph.get(), h, h);
  weft_update_state(graph.get(), h, next);
  weft_graph_output(graph.get(), "y", next);
  weft::Session session(engine_on(WEFT_DEVICE_CPU, graph));
  session.set_state("h", weft::tensor(&five, {1}));
  session.run();
  EXPECT_EQ(weft::to_vector<float>(session.state("h")), Floats{10});
  session.reset_state();
  EXPECT_EQ(weft::to_vector<float>(session.state("h")), Floats{1});
}

TEST(cpp, replaces_weights) {
  const std::string path = std::string(test_directory()) + "/w.safetensors";
  const std::string header = R"({"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  const Floats values = {1, 2, 3, 4};
  std::ofstream file(path, std::ios::binary);
  file << static_cast<char>(header.size()) << std::string(7, '\0') << header;
  file.write(reinterpret_cast<const char *>(&values[3]), sizeof(float)).flush();
  EXPECT_EQ(weft::to_vector<float>(weft::Safetensors(path).find("w")), Floats{4});

  weft::Graph graph;
  const weft_tensor_t first = weft::tensor(values.data(), {1});
  const weft_value_t x = weft_graph_input(graph.get(), "x", first.type);
  weft_graph_output(graph.get(), "y", weft_mul(graph.get(), x, weft_graph_weight(graph.get(), "w", &first)));
  const auto weight_of = [&](const weft::Engine &engine) {
    weft::Session session(engine);
    session.set_input("x", first);
    session.run();
    return weft::to_vector<float>(session.output(0)).at(0);
  };
  graph.replace_weights({{"w", weft::tensor(&values[1], {1})}});
  weft::Engine engine = engine_on(WEFT_DEVICE_CPU, graph);
  EXPECT_EQ(weight_of(engine), 2);
  engine.replace_weights({{"w", weft::tensor(&values[2], {1})}});
  EXPECT_EQ(weight_of(engine), 3);
  engine.load_weights(path);
  EXPECT_EQ(weight_of(engine), 4);
  graph.load_weights(path);
  EXPECT_EQ(weight_of(engine_on(WEFT_DEVICE_CPU, graph)), 4);
  expect_error(WEFT_ERROR_ARGUMENT, "stranger", [&] { engine.replace_weights({{"stranger", first}}); });
  expect_error(WEFT_ERROR_IO, "absent", [&] { engine.load_weights("absent"); });
}

TEST(cpp, throws_the_status_and_the_message) {
  weft::Session session(engine_on(WEFT_DEVICE_CPU));
  const float x = 1;
  expect_error(WEFT_ERROR_IO, "absent.onnx", [] { return weft::Graph::load("absent.onnx"); });
  expect_error(WEFT_ERROR_UNSUPPORTED, "at most 8", [] { return weft::type(WEFT_F32, std::vector<int>(9, 1)); });
  expect_error(WEFT_ERROR_ARGUMENT, "\"z\"", [&] { session.bind_input("z", weft::tensor(&x, {1})); });
  expect_error(WEFT_ERROR_ARGUMENT, "number 1, not 0", [&] { session.add_bucket({}); });
  expect_error(WEFT_ERROR_ARGUMENT, "not prepared", [&] { return session.output_type(0); });
  session.set_input("x", weft::tensor(&x, {1}));
  session.run();
  expect_error(WEFT_ERROR_ARGUMENT, "no output 1", [&] { return session.output_type(1); });
  expect_error(WEFT_ERROR_ARGUMENT, "holds f32, not i32", [&] { return weft::to_vector<int>(session.output(0)); });
  expect_error(WEFT_ERROR_ARGUMENT, "session is NULL", [] { weft::Session(weft::Session::Handle()).run(); });
}

TEST(cpp, frees_each_handle_once) {
  int live = 0;
  weft_context_options_t options = WEFT_CONTEXT_OPTIONS_INIT;
  options.user = &live;
  options.allocate = [](void *user, size_t bytes) { return ++*static_cast<int *>(user), malloc(bytes); };
  options.release = [](void *user, void *memory) { --*static_cast<int *>(user), free(memory); };
  {
    const weft::Context context(options);
    const weft::Engine engine = engine_on(WEFT_DEVICE_CPU, doubling(weft::Graph(context)));
    weft::Session session(engine);
    const int with_one_session = live;
    session = weft::Session(engine);
    const weft::Session adopted{weft::Session::Handle(session.release())};
    EXPECT_TRUE(adopted && !session);
    EXPECT_EQ(live, with_one_session);
    EXPECT_GT(live, 0);
  }
  EXPECT_EQ(live, 0);
}

#if WEFT_HAS_CUDA
// The calls that the PyTorch extension makes: on the default stream, and then within a capture that outlives them.
TEST(gpu_cpp, launches_device_tensors_on_the_default_stream_and_in_a_capture) {
  if (!test_gpu_present()) return;
  ASSERT_EQ(weft::cuda_stream(nullptr), cudaStreamLegacy);
  Floats host(48, 3);
  const size_t bytes = host.size() * sizeof(float);
  void *memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, bytes), cudaSuccess);
  ASSERT_EQ(cudaMemcpy(memory, host.data(), bytes, cudaMemcpyHostToDevice), cudaSuccess);
  int64_t length = 16;
  const auto double_part = [&](weft::Session &session, uint64_t part, cudaStream_t stream) {
    DLTensor tensor = {memory, {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &length, nullptr, part * bytes / 3};
    weft::check(weft_dlpack_bind_input(session.get(), "x", &tensor));
    session.bind_output(0, nullptr, 0);
    session.prepare();
    tensor.byte_offset += bytes / 3;
    weft::check(weft_dlpack_bind_output(session.get(), 0, &tensor));
    session.launch(weft::cuda_stream(stream));
  };

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  {
    weft::Session session(engine_on(WEFT_DEVICE_CUDA));
    double_part(session, 0, nullptr);
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    double_part(session, 1, stream);
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  }
  ASSERT_EQ(cudaGraphInstantiate(&instance, graph, 0), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(cudaGraphLaunch(instance, cudaStreamLegacy), cudaSuccess);
  EXPECT_EQ(cudaMemcpy(host.data(), memory, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
  for (size_t i = 0; i < host.size(); i++) EXPECT_EQ(host[i], 3 << (i / 16)) << i;
  EXPECT_EQ(cudaGraphExecDestroy(instance), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
  weft_collect();
}
#endif
