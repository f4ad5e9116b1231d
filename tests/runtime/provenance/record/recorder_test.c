// Recording launches, read back block by block.
#include "weft/recorder.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/base/memory.h"
#include "runtime/provenance/store/blocks.h"
#include "tests/support/allocator.h"
#include "tests/support/command.h"
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/random_graph.h"
#include "tests/support/running.h"

#define CPU TEST_OPTIONS(.device = WEFT_DEVICE_CPU)
#define RECORDING(...) (&(weft_record_options_t){.struct_size = sizeof(weft_record_options_t), __VA_ARGS__})

typedef struct run {
  weft_pool_t pool;
  weft_store_t *store;
  const weft_dag_t *root;
} run_t;

static const weft_dag_t *follow(run_t *run, const weft_dag_t *link) {
  const weft_dag_t *dag = NULL;
  if (EXPECT(link && link->kind == WEFT_DAG_LINK))
    EXPECT_OK(weft_store_get_dag(run->store, &link->link, &run->pool, &dag));
  return dag;
}

static run_t record(weft_session_t *session, const char *name, const weft_record_options_t *options) {
  run_t run = {0};
  weft_cid_t root;
  if (EXPECT_OK(weft_session_record(session, test_path(name).text, options, &root)) &&
      EXPECT_OK(weft_store_open(NULL, test_path(name).text, options ? options->block_folder : NULL, &run.store))) {
    EXPECT_OK(weft_store_check_links(run.store, &root));
    EXPECT_OK(weft_store_get_dag(run.store, &root, &run.pool, &run.root));
  }
  return run;
}

static void close_run(run_t *run) {
  weft_store_close(run->store);
  weft_pool_clear(&run->pool);
}

// NULL past the last.
static const weft_dag_t *paged_item(run_t *run, const weft_dag_t *pages, const char *key, size_t index) {
  for (size_t i = 0; pages && i < pages->items.count; i++) {
    const weft_dag_t *items = weft_dag_get(follow(run, pages->items.items[i]), key);
    if (index < items->items.count) return items->items.items[index];
    index -= items->items.count;
  }
  return NULL;
}

static const weft_dag_t *record_of(run_t *run, weft_node_t node) {
  return follow(run, paged_item(run, weft_dag_get(run->root, "records"), "records", node - 1));
}

static const weft_dag_t *leaf(run_t *run, const char *kind, size_t index, const char *key) {
  const weft_dag_t *pages = weft_dag_get(follow(run, weft_dag_get(run->root, "leaves")), kind);
  return weft_dag_get(paged_item(run, pages, "entries", index), key);
}

static const char *text_of(const weft_dag_t *map, const char *key) {
  return weft_dag_get(map, key) ? weft_dag_get(map, key)->text : NULL;
}

static bool links_to(const weft_dag_t *link, const weft_tensor_t *tensor) {
  weft_cid_t cid;
  return link && EXPECT_OK(weft_tensor_cid(tensor, &cid)) && memcmp(&cid, &link->link, sizeof cid) == 0;
}

static weft_graph_t *stored_graph(run_t *run) {
  const void *data;
  size_t bytes;
  weft_graph_t *graph = NULL;
  if (EXPECT_OK(weft_store_get_bytes(run->store, &weft_dag_get(run->root, "graph")->link, &run->pool, &data, &bytes)))
    EXPECT_OK(weft_graph_load_memory(data, bytes, NULL, &graph));
  return graph;
}

static long long file_bytes(const char *name) {
  struct stat status;
  return stat(test_path(name).text, &status) == 0 ? status.st_size : -1;
}

// Destroys the graph.
static weft_session_t *fed_session(weft_graph_t *graph, const weft_engine_options_t *options) {
  weft_session_t *session = test_session(graph, options);
  EXPECT_OK(test_feed(session, graph, 3));
  weft_graph_destroy(graph);
  return session;
}

static weft_graph_t *perceptron(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t hidden = weft_relu(graph, test_linear(graph, test_input(graph, F32(3, 4)), 8));
  test_output(graph, test_linear(graph, weft_binary(graph, "dropout", hidden, test_number(graph, 0.25)), 2));
  return graph;
}

// Its values span several blocks, and one is a view, one empty and one unused. Every result is exact.
static void check_values(const weft_engine_options_t *options) {
  enum { ROWS = 3, COLUMNS = 100000, COUNT = ROWS * COLUMNS };
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(ROWS, COLUMNS));
  weft_value_t negated = weft_unary(graph, "neg", x);
  weft_value_t turned = weft_unary(graph, "transpose", negated);
  weft_unary(graph, "neg", test_input(graph, F32(0)));
  weft_value_t sum = weft_graph_state(graph, "sum", &(weft_tensor_t){F32(ROWS, COLUMNS), NULL});
  weft_update_state(graph, sum, weft_add(graph, sum, x));
  test_output(graph, weft_unary(graph, "abs", turned));
  weft_node_set_metadata(graph, 1, "owner", "tests");
  weft_node_set_metadata(graph, 1, "dtype", "none");
  weft_session_t *session = fed_session(graph, options);

  weft_tensor_t given = test_random_tensor(F32(ROWS, COLUMNS), 1, 7);
  float *want = calloc(COUNT, sizeof *want);
  float *bound = calloc(COUNT, sizeof *bound);
  EXPECT_OK(weft_session_bind_input(session, "x0", &given));
  EXPECT_OK(weft_session_bind_output(session, 0, bound, COUNT * sizeof *bound));
  EXPECT_OK(weft_session_run(session));
  memset(bound, 0, COUNT * sizeof *bound);
  run_t run = record(session, "run.car", NULL);
  const float *elements = given.data;
  for (int i = 0; i < COUNT; i++) want[i % COLUMNS * ROWS + i / COLUMNS] = -elements[i];
  EXPECT(links_to(weft_dag_get(record_of(&run, 2), "output_cid"), &(weft_tensor_t){F32(COLUMNS, ROWS), want}));
  EXPECT(links_to(weft_dag_get(record_of(&run, 3), "output_cid"), &(weft_tensor_t){F32(0), want}));
  for (int i = 0; i < COUNT; i++) want[i] = fabsf(want[i]);
  weft_tensor_t got;
  EXPECT_OK(weft_session_output(session, 0, &got));
  EXPECT(links_to(leaf(&run, "outputs", 0, "cid"), &(weft_tensor_t){got.type, want}));
  EXPECT(links_to(leaf(&run, "outputs", 0, "cid"), &got));
  EXPECT(links_to(leaf(&run, "outputs", 0, "cid"), &(weft_tensor_t){got.type, bound}));
  EXPECT(links_to(leaf(&run, "inputs", 0, "cid"), &given));
  EXPECT(links_to(leaf(&run, "states", 0, "cid"), &given));
  for (int i = 0; i < COUNT; i++) want[i] = 2 * elements[i];
  EXPECT_OK(weft_session_state(session, "sum", &got));
  EXPECT(links_to(leaf(&run, "states", 0, "next_cid"), &got));
  EXPECT(links_to(leaf(&run, "states", 0, "next_cid"), &(weft_tensor_t){got.type, want}));

  const weft_dag_t *metadata = weft_dag_get(record_of(&run, 1), "metadata");
  EXPECT_STREQ(text_of(metadata, "owner"), "tests");
  EXPECT_STREQ(text_of(metadata, "dtype"), "f32");
  EXPECT_STREQ(text_of(metadata, "shape"), "[3,100000]");
  EXPECT_STREQ(text_of(metadata, "device"), options->device == WEFT_DEVICE_CPU ? "cpu" : "cuda");
  EXPECT_EQ(weft_dag_get(record_of(&run, 1), "gradient_cid")->kind, WEFT_DAG_NULL);
  close_run(&run);

  run = record(session, "boundary.car", RECORDING(.level = WEFT_RECORD_BOUNDARY));
  EXPECT_EQ(weft_dag_get(run.root, "records")->items.count, 0);
  EXPECT_EQ(weft_dag_get(run.root, "fused")->integer, true);
  EXPECT(links_to(leaf(&run, "states", 0, "cid"), &(weft_tensor_t){got.type, want}));
  EXPECT(links_to(leaf(&run, "outputs", 0, "cid"), &(weft_tensor_t){F32(COLUMNS, ROWS), bound}));
  close_run(&run);
  weft_session_destroy(session);
  free(given.data);
  free(want);
  free(bound);
}

TEST(recorder, records_the_values_of_the_run_and_leaves_its_results) {
  check_values(CPU);
}

TEST(gpu_recorder, records_the_values_of_the_run_and_leaves_its_results) {
  if (test_gpu_present()) check_values(TEST_OPTIONS(.device = WEFT_DEVICE_CUDA));
}

TEST(recorder, graphs_with_buffers_regions_and_edges_give_what_a_run_does) {
  for (uint64_t seed = 1; seed <= test_seed_count(12); seed++) {
    weft_graph_t *graph = test_hinted_graph(seed);
    weft_session_t *plain = test_run(graph, CPU, 3);
    weft_session_t *session = fed_session(graph, CPU);
    run_t run = record(session, "run.car", NULL);
    EXPECT_THAT(test_outputs_agree(session, plain, TEST_F32_ERROR), "seed %d", (int)seed);
    weft_graph_destroy(stored_graph(&run));
    close_run(&run);
    weft_session_destroy(session);
    weft_session_destroy(plain);
  }
}

TEST(recorder, keeps_declared_types_under_a_reduced_precision) {
  weft_session_t *session =
      fed_session(perceptron(), TEST_OPTIONS(.device = WEFT_DEVICE_CPU, .precision = WEFT_PRECISION_FP16));
  run_t run = record(session, "run.car", NULL);
  for (weft_node_t node = 1; node <= 4; node++)
    EXPECT_STREQ(text_of(weft_dag_get(record_of(&run, node), "metadata"), "dtype"), "f32");
  EXPECT_STREQ(text_of(follow(&run, weft_dag_get(run.root, "options")), "precision"), "fp16");
  close_run(&run);
  weft_session_destroy(session);
}

TEST(recorder, stores_equal_blocks_once) {
  enum { COUNT = 1 << 16, BYTES = COUNT * sizeof(float) };
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(COUNT));
  for (int i = 0; i < 20; i++) x = weft_unary(graph, i % 2 ? "neg" : "identity", x);
  test_output(graph, x);
  weft_session_t *session = fed_session(graph, CPU);
  EXPECT_OK(weft_session_record(session, test_path("run.car").text, NULL, NULL));
  EXPECT_EQ(file_bytes("run.car") / BYTES, 2);
  weft_session_destroy(session);
}

TEST(recorder, stores_a_weight_once_in_a_shared_folder) {
  weft_session_t *session = fed_session(perceptron(), CPU);
  test_path_t folder = test_path("blocks");
  run_t first = record(session, "a.car", RECORDING(.block_folder = folder.text));
  weft_tensor_t x = test_random_tensor(F32(3, 4), 1, 99);
  EXPECT_OK(weft_session_set_input(session, "x0", &x));
  run_t second = record(session, "b.car", RECORDING(.block_folder = folder.text));
  weft_tensor_t weight;
  EXPECT_OK(weft_store_get_tensor(first.store, &leaf(&second, "weights", 0, "cid")->link, &first.pool, &weight));
  EXPECT(links_to(leaf(&first, "weights", 0, "cid"), &weight));
  EXPECT(!links_to(leaf(&first, "inputs", 0, "cid"), &x) && links_to(leaf(&second, "inputs", 0, "cid"), &x));
  EXPECT(file_bytes("b.car") < 512);
  weft_graph_t *stored = stored_graph(&first);
  EXPECT_EQ(weft_graph_input_count(stored), 5);
  weft_graph_destroy(stored);
  close_run(&first);
  close_run(&second);
  free(x.data);
  weft_session_destroy(session);
}

TEST(recorder, uuids_last_through_another_recording_and_a_save) {
  weft_session_t *session = fed_session(perceptron(), CPU);
  run_t first = record(session, "a.car", NULL);
  const char *uuid = text_of(record_of(&first, 2), "id");
  EXPECT(strlen(uuid) == 36 && uuid[14] == '4' && strcmp(uuid, text_of(record_of(&first, 1), "id")) != 0);
  weft_graph_t *loaded;
  ASSERT_OK(weft_engine_save(weft_session_engine(session), test_path("model.weft").text));
  ASSERT_OK(weft_graph_load(test_path("model.weft").text, NULL, &loaded));
  weft_session_t *sessions[] = {session, fed_session(loaded, CPU)};
  for (size_t i = 0; i < WEFT_COUNT(sessions); i++) {
    run_t again = record(sessions[i], "b.car", NULL);
    EXPECT_STREQ(text_of(record_of(&again, 2), "id"), uuid);
    close_run(&again);
    weft_session_destroy(sessions[i]);
  }
  close_run(&first);
}

TEST(recorder, replaces_a_uuid_that_is_repeated_or_invalid) {
  weft_graph_t *graph = perceptron();
  const char *uuid = "00000000-0000-4000-8000-000000000000";
  for (weft_node_t node = 1; node <= 3; node++)
    weft_node_set_metadata(graph, node, WEFT_UUID_KEY, node < 3 ? uuid : "x");
  EXPECT_OK(weft_graph_assign_uuids(graph));
  EXPECT_STREQ(weft_node_metadata(graph, 1, WEFT_UUID_KEY), uuid);
  EXPECT(strcmp(weft_node_metadata(graph, 2, WEFT_UUID_KEY), uuid) != 0);
  EXPECT_EQ(strlen(weft_node_metadata(graph, 3, WEFT_UUID_KEY)), strlen(uuid));
  weft_graph_destroy(graph);
}

TEST(recorder, a_step_has_gradients_and_its_checkpoint_keeps_the_uuids) {
  weft_training_options_t options = WEFT_TRAINING_OPTIONS_INIT;
  options.loss = WEFT_LOSS_MSE;
  options.optimizer = WEFT_OPTIMIZER_SGD;
  options.learning_rate = 1;
  weft_graph_t *model = perceptron();
  weft_trainer_t *trainers[3];
  for (int i = 0; i < 2; i++) {
    ASSERT_OK(weft_trainer_create(model, &options, CPU, &trainers[i]));
    EXPECT_OK(test_feed(weft_trainer_session(trainers[i]), weft_trainer_graph(trainers[i]), 3));
  }
  weft_session_t *session = weft_trainer_session(trainers[0]);
  run_t run = record(session, "step.car", NULL);
  EXPECT_OK(weft_session_run(weft_trainer_session(trainers[1])));
  EXPECT(test_outputs_agree(session, weft_trainer_session(trainers[1]), TEST_F32_ERROR));
  for (weft_node_t node = 1; node <= 4; node++)
    EXPECT_EQ(weft_dag_get(record_of(&run, node), "gradient_cid")->kind, WEFT_DAG_LINK);
  weft_tensor_t before;
  weft_tensor_t gradient;
  weft_tensor_t after;
  ASSERT_OK(weft_store_get_tensor(run.store, &leaf(&run, "states", 0, "cid")->link, &run.pool, &before));
  ASSERT_OK(weft_store_get_tensor(run.store, &leaf(&run, "states", 0, "gradient_cid")->link, &run.pool, &gradient));
  ASSERT_OK(weft_session_state(session, leaf(&run, "states", 0, "name")->text, &after));
  for (int64_t i = 0; i < weft_type_count(&after.type); i++)
    EXPECT_NEAR(weft_tensor_get(&after, i), weft_tensor_get(&before, i) - weft_tensor_get(&gradient, i), 1e-6);

  weft_graph_t *stored = stored_graph(&run);
  weft_graph_t *checkpoint;
  ASSERT_OK(weft_trainer_checkpoint(trainers[0], &checkpoint));
  ASSERT_OK(weft_trainer_resume(checkpoint, CPU, &trainers[2]));
  for (weft_node_t node = 1; node <= weft_graph_node_count(stored); node++) {
    EXPECT_STREQ(weft_node_metadata(weft_trainer_graph(trainers[2]), node, WEFT_UUID_KEY),
                 text_of(record_of(&run, node), "id"));
  }
  for (int i = 0; i < 3; i++) weft_trainer_destroy(trainers[i]);
  weft_graph_destroy(checkpoint);
  weft_graph_destroy(stored);
  weft_graph_destroy(model);
  close_run(&run);
}

TEST(recorder, refuses_what_it_cannot_record_and_leaves_no_file) {
  float memory[2] = {0};
  weft_graph_t *graph = test_graph();
  weft_graph_external_buffer(graph, "shared", F32(2), WEFT_MEMORY_HOST, memory);
  test_output(graph, weft_relu(graph, test_input(graph, F32(2))));
  weft_session_t *session = fed_session(graph, CPU);
  test_path_t path = test_path("run.car");
  EXPECT_FAILS(weft_session_record(session, path.text, NULL, NULL), WEFT_ERROR_UNSUPPORTED, "\"shared\" is external");
  weft_session_destroy(session);

  graph = perceptron();
  session = test_session(graph, CPU);
  EXPECT_FAILS(weft_session_record(session, path.text, NULL, NULL), WEFT_ERROR_ARGUMENT, "\"x0\" is not set");
  EXPECT_FAILS(weft_session_record(session, path.text, RECORDING(.level = 2), NULL), WEFT_ERROR_ARGUMENT, "level");
  EXPECT_EQ(file_bytes("run.car"), -1);
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}

TEST(recorder, running_out_of_memory_leaves_no_file_and_no_leak) {
  weft_status_t status = WEFT_ERROR_MEMORY;
  for (size_t request = 1; status == WEFT_ERROR_MEMORY; request++) {
    test_allocator_t allocator = {0};
    weft_context_t *context;
    weft_graph_t *graph;
    ASSERT_OK(test_allocator_context(&allocator, &context));
    ASSERT_OK(weft_graph_create(context, &graph));
    test_output(graph, weft_relu(graph, test_input(graph, F32(2))));
    weft_session_t *session = fed_session(graph, CPU);
    allocator.failing_request = allocator.requests + request;
    status = weft_session_record(session, test_path("run.car").text, NULL, NULL);
    EXPECT_EQ(file_bytes("run.car") > 0, status == WEFT_OK);
    weft_session_destroy(session);
    weft_context_destroy(context);
    EXPECT_EQ(allocator.live, 0);
  }
  EXPECT_OK(status);
}

TEST(recorder, the_command_records_a_run_and_the_last_step) {
  weft_graph_t *graph = perceptron();
  weft_tensor_t x = test_random_tensor(F32(6, 4), 1, 1);
  EXPECT_OK(weft_graph_save(graph, test_path("model.weft").text));
  EXPECT_OK(weft_tensor_save(test_path("x.npy").text, &x));
  EXPECT_OK(weft_tensor_save(test_path("y.npy").text, &(weft_tensor_t){F32(6, 2), x.data}));
  EXPECT_CONTAINS(expect_success("run model.weft --device cpu --record run.car").out, "recorded run.car  bafyrei");
  EXPECT_CONTAINS(expect_success("train model.weft --device cpu --input x.npy --target y.npy --output out.weft "
                                 "--epochs 2 --record step.car")
                      .out,
                  "recorded step.car  bafyrei");
  expect_one_line("run model.weft --blocks blocks", 2, "no effect without --record");
  expect_one_line("run model.weft --record model.weft", 2, "not valid for --record");
  expect_one_line("train model.weft --input x.npy --target y.npy --output out.weft --record no/step.car", 1,
                  "cannot write no/step.car");
  free(x.data);
  weft_graph_destroy(graph);
}
