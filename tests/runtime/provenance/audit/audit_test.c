// Recorded runs are opened, queried, damaged, forged, verified and compared.
#include "weft/audit.h"

#include "runtime/provenance/store/blocks.h"
#include "tests/support/command.h"
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/random_graph.h"
#include "tests/support/running.h"
#include "weft/weft.h"

enum { ROWS = 16, WIDTH = 8, COUNT = ROWS * WIDTH };
enum { SAME = 1, PRODUCT, ACTIVATION, ASIDE };  // The model's nodes.
enum { X = 1, W };

// y = tanh(identity(x) @ w), and aside = -x.
static weft_graph_t *model(void) {
  float weights[WIDTH * WIDTH];
  for (int i = 0; i < WIDTH * WIDTH; i++) weights[i] = 1.5F * sinf((float)(i * i + 1));
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_create(NULL, &graph));
  weft_value_t x = weft_graph_input(graph, "x", WEFT_TYPE(WEFT_F32, weft_graph_symbol(graph, "batch"), WIDTH));
  weft_value_t w = weft_graph_weight(graph, "w", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, WIDTH, WIDTH), weights});
  weft_value_t same = weft_unary(graph, "identity", x);
  weft_graph_name_next(graph, "layer");
  weft_graph_output(graph, "y", weft_tanh(graph, weft_matmul(graph, same, w)));
  weft_graph_output(graph, "aside", weft_unary(graph, "neg", x));
  return graph;
}

typedef struct recipe {
  weft_device_t device;  // The CPU unless it is CUDA.
  weft_precision_t precision;
  weft_record_level_t level;
  float scale;  // Of the input; 0 for 1.
  bool trains;
  const char *folder;
} recipe_t;

static void record_graph(weft_graph_t *graph, const char *name, recipe_t recipe) {
  float data[COUNT];
  for (int i = 0; i < COUNT; i++) data[i] = cosf((float)(i * i)) * (recipe.scale > 0 ? recipe.scale : 1);
  weft_tensor_t x = {WEFT_TYPE(WEFT_F32, ROWS, WIDTH), data};
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  options.device = recipe.device ? recipe.device : WEFT_DEVICE_CPU;
  options.precision = recipe.precision;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_trainer_t *trainer = NULL;
  if (recipe.trains) {
    weft_training_options_t training = WEFT_TRAINING_OPTIONS_INIT;
    training.loss = WEFT_LOSS_MSE;
    ASSERT_OK(weft_trainer_create(graph, &training, &options, &trainer));
    session = weft_trainer_session(trainer);
    EXPECT_OK(weft_session_set_input(session, WEFT_TARGET, &x));
  } else {
    ASSERT_OK(weft_engine_create(graph, &options, &engine));
    ASSERT_OK(weft_session_create(engine, &session));
  }
  EXPECT_OK(weft_session_set_input(session, "x", &x));
  weft_record_options_t recording = {sizeof recording, recipe.level, recipe.folder};
  EXPECT_OK(weft_session_record(session, test_path(name).text, &recording, NULL));
  if (!trainer) weft_session_destroy(session);
  weft_trainer_destroy(trainer);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
}

static void record(const char *name, recipe_t recipe) {
  record_graph(model(), name, recipe);
}

static weft_audit_t *open_run(const char *name) {
  weft_audit_t *audit;
  EXPECT_OK(weft_audit_open(test_path(name).text, NULL, &audit));
  return audit;
}

static weft_verify_report_t verify(const char *name, weft_device_t device, weft_status_t status, const char *part) {
  weft_verify_options_t options = WEFT_VERIFY_OPTIONS_INIT;
  options.device = device;
  weft_verify_report_t report = WEFT_VERIFY_REPORT_INIT;
  weft_audit_t *audit = open_run(name);
  EXPECT_FAILS(weft_audit_verify(audit, &options, &report), status, part);
  weft_audit_close(audit);
  return report;
}

static weft_cid_t output_of(const char *name, weft_node_t node) {
  weft_audit_t *audit = open_run(name);
  weft_cid_t cid = audit ? weft_audit_record(audit, node)->output_cids[0] : (weft_cid_t){0};
  weft_audit_close(audit);
  return cid;
}

// Copies a run with links to one tensor changed, and every hash above them made anew.
typedef struct forger {
  weft_pool_t pool;
  weft_store_t *store;
  weft_sink_t *sink;
  weft_cid_t from, to;
  const char *key;                      // Only the links under it change. NULL: all do.
  const char *map_name, *entry, *text;  // If set, each map of that name gets this entry.
} forger_t;

static void copy_links(forger_t *self, weft_dag_t *dag, const char *key) {
  for (size_t i = 0; i < dag->items.count; i++)
    copy_links(self, dag->items.items[i], dag->kind == WEFT_DAG_MAP ? dag->keys.items[i] : key);
  const weft_dag_t *name = weft_dag_get(dag, "name");
  if (self->map_name && name && strcmp(name->text, self->map_name) == 0)
    weft_dag_put(&self->pool, dag, self->entry, weft_dag_text(&self->pool, self->text));
  if (dag->kind != WEFT_DAG_LINK) return;
  if (weft_cid_equal(&dag->link, &self->from) && (!self->key || strcmp(key, self->key) == 0)) {
    dag->link = self->to;
  } else if (dag->link.bytes[1] == WEFT_CODEC_RAW) {
    const void *data;
    size_t bytes;
    ASSERT_OK(weft_store_get(self->store, &dag->link, &data, &bytes));
    ASSERT_OK(weft_sink_put(self->sink, WEFT_CODEC_RAW, data, bytes, &dag->link));
  } else {
    const weft_dag_t *block;
    ASSERT_OK(weft_store_get_dag(self->store, &dag->link, &self->pool, &block));
    copy_links(self, (weft_dag_t *)block, "");
    ASSERT_OK(weft_sink_put_dag(self->sink, block, &self->pool, &dag->link));
  }
}

static void begin_forgery(forger_t *self, const char *name) {
  ASSERT_OK(weft_store_open(NULL, test_path(name).text, NULL, &self->store));
  ASSERT_OK(weft_sink_open(NULL, test_path("forged.car").text, NULL, &self->sink));
}

static void finish_forgery(forger_t *self) {
  const weft_dag_t *root;
  ASSERT_OK(weft_store_get_dag(self->store, weft_store_root(self->store), &self->pool, &root));
  copy_links(self, (weft_dag_t *)root, "");
  const void *data;
  size_t bytes;
  ASSERT_OK(weft_dag_encode(root, &self->pool, &data, &bytes));
  EXPECT_OK(weft_sink_finish(self->sink, data, bytes, &(weft_cid_t){0}));
  weft_sink_close(self->sink);
  weft_store_close(self->store);
  weft_pool_clear(&self->pool);
}

// Writes forged.car, with `change` added to the tensor's last element. With no change, its blocks are left out.
static void forge(const char *name, weft_cid_t cid, const char *key, double change) {
  forger_t self = {.from = cid, .to = cid, .key = key};
  begin_forgery(&self, name);
  ASSERT(self.sink);
  weft_tensor_t tensor;
  ASSERT_OK(weft_store_get_tensor(self.store, &cid, &self.pool, &tensor));
  int64_t last = weft_type_count(&tensor.type) - 1;
  weft_tensor_set(&tensor, last, weft_tensor_get(&tensor, last) + change);
  if (change != 0) EXPECT_OK(weft_sink_put_tensor(self.sink, &tensor, &self.to));
  finish_forgery(&self);
}

TEST(audit, an_identity_makes_no_cycle_and_equal_tensors_join_nothing) {
  record("run.car", (recipe_t){0});
  weft_audit_t *audit = open_run("run.car");
  ASSERT(audit);
  const weft_node_record_t *same = weft_audit_record(audit, SAME), *layer = weft_audit_find_record(audit, "layer");
  EXPECT(weft_cid_equal(same->input_cids, same->output_cids));
  EXPECT(layer->node == PRODUCT && weft_audit_find_record(audit, layer->uuid) == layer);
  EXPECT(!weft_audit_find_record(audit, "absent") && !weft_audit_record(audit, ASIDE + 1));
  weft_node_t consumers[2];
  EXPECT_EQ(weft_audit_consumers(audit, same->output_cids, consumers, 2), 3);
  EXPECT(consumers[0] == SAME && consumers[1] == PRODUCT);
  const weft_node_t *chain;
  size_t count;
  ASSERT_OK(weft_audit_chain(audit, weft_graph_output_at(weft_audit_graph(audit), 0), &chain, &count));
  EXPECT(count == 3 && chain[0] == SAME && chain[1] == PRODUCT && chain[2] == ACTIVATION);
  ASSERT_OK(weft_audit_chain(audit, weft_graph_output_at(weft_audit_graph(audit), 1), &chain, &count));
  EXPECT(count == 1 && chain[0] == ASIDE);
  EXPECT_FAILS(weft_audit_gradient_chain(audit, W, &chain, &count), WEFT_ERROR_ARGUMENT, "no gradient");
  weft_tensor_t x;
  ASSERT_OK(weft_audit_tensor(audit, weft_audit_value_cid(audit, X), &x));
  EXPECT(weft_type_count(&x.type) == COUNT && weft_tensor_get(&x, 0) == 1);
  weft_audit_close(audit);
}

TEST(audit, honest_runs_and_training_steps_verify) {
  for (int i = 0; i < 12; i++) {
    weft_precision_t precisions[] = {WEFT_PRECISION_MODEL, WEFT_PRECISION_FP16, WEFT_PRECISION_BF16};
    record("run.car", (recipe_t){.trains = i & 1, .level = i >> 1 & 1, .precision = precisions[i / 4]});
    weft_verify_report_t report = verify("run.car", WEFT_DEVICE_CPU, WEFT_OK, "");
    EXPECT(report.verified_nodes >= ASIDE && !report.unverified_nodes && report.batches == 1);
  }
}

TEST(audit, random_graphs_with_buffers_and_regions_verify) {
  for (uint64_t seed = 0; seed < test_seed_count(8); seed++) {
    weft_graph_t *graph = test_hinted_graph(seed);
    weft_engine_t *engine;
    weft_session_t *session;
    ASSERT_OK(weft_engine_create(
        graph, &(weft_engine_options_t){sizeof(weft_engine_options_t), .device = WEFT_DEVICE_CPU}, &engine));
    ASSERT_OK(weft_session_create(engine, &session));
    EXPECT_OK(test_feed(session, graph, 1));
    EXPECT_OK(weft_session_record(session, test_path("run.car").text, NULL, NULL));
    EXPECT_EQ(verify("run.car", WEFT_DEVICE_CPU, WEFT_OK, "").verified_nodes, weft_graph_node_count(graph));
    weft_session_destroy(session);
    weft_engine_destroy(engine);
    weft_graph_destroy(graph);
  }
}

TEST(audit, integers_are_exact_and_a_mask_hides_nothing) {
  weft_graph_t *graph = model();
  weft_value_t large = weft_mul(graph, X, weft_scalar(graph, WEFT_F32, 1e9));
  weft_value_t integers = weft_cast(graph, large, WEFT_I64);
  float mask[WIDTH] = {-3e38F};
  weft_value_t masked =
      weft_add(graph, X, weft_graph_literal(graph, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, WIDTH), mask}));
  weft_node_t nodes[] = {weft_value_producer(graph, integers), weft_value_producer(graph, masked)};
  record_graph(graph, "run.car", (recipe_t){0});
  for (int i = 0; i < 2; i++) {
    forge("run.car", output_of("run.car", nodes[i]), NULL, 1);
    EXPECT_EQ(verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "element 127").finding.node, nodes[i]);
  }
}

TEST(audit, the_budget_divides_the_nodes_between_engines) {
  record("run.car", (recipe_t){0});
  weft_audit_t *audit = open_run("run.car");
  weft_verify_options_t options = {sizeof options, WEFT_DEVICE_CPU, .batch_bytes = sizeof(float) * 5 * COUNT};
  weft_verify_report_t report = WEFT_VERIFY_REPORT_INIT;
  EXPECT_OK(weft_audit_verify(audit, &options, &report));
  EXPECT(report.batches == 2 && report.verified_nodes == ASIDE);
  weft_audit_close(audit);
}

TEST(audit, a_flipped_byte_and_a_missing_block_are_located) {
  record("run.car", (recipe_t){0});
  weft_cid_t cid = output_of("run.car", PRODUCT);
  forge("run.car", cid, NULL, 0);
  EXPECT_EQ(verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, weft_cid_label(&cid).text).finding.node, PRODUCT);

  static char file[1 << 16];
  size_t bytes = test_read_file("run.car", file, sizeof file), at = 0;
  weft_audit_t *audit = open_run("run.car");
  weft_tensor_t w;
  ASSERT_OK(weft_audit_tensor(audit, weft_audit_value_cid(audit, W), &w));
  while (at + 16 < bytes && memcmp(file + at, w.data, 16) != 0) at++;
  weft_audit_close(audit);
  file[at] ^= 1;
  test_write_file("flipped.car", file, bytes);
  EXPECT_EQ(verify("flipped.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "weight \"w\"").finding.value, W);
  expect_one_line("verify flipped.car", 1, "bafk");
}

TEST(audit, a_forged_output_with_new_hashes_is_located) {
  record("run.car", (recipe_t){0});
  forge("run.car", output_of("run.car", PRODUCT), NULL, 0.002);
  weft_finding_t finding = verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "\"layer\": element 127").finding;
  EXPECT(finding.node == PRODUCT && finding.difference.relative < 1e-4);
  EXPECT_NEAR(finding.difference.largest, 0.002, 1e-6);
  expect_one_line("verify forged.car --device cpu", 1, "node 2, matmul");
  expect_success("verify forged.car --device cpu --tolerance 0.1");

  forge("run.car", output_of("run.car", ACTIVATION), NULL, NAN);
  EXPECT_EQ(verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "nan").finding.node, ACTIVATION);
  forge("run.car", output_of("run.car", PRODUCT), "input_cids", 1);
  EXPECT_EQ(verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "input 0").finding.node, ACTIVATION);
  forge("run.car", output_of("run.car", ACTIVATION), "cid", 1);
  verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "output \"y\"");

  record("ends.car", (recipe_t){.level = WEFT_RECORD_BOUNDARY});
  forge("ends.car", output_of("run.car", ASIDE), NULL, 0.1);
  verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "output \"aside\": element 127");
}

TEST(audit, names_and_metadata_must_be_those_of_the_graph) {
  weft_graph_t *graph = model();
  weft_node_set_metadata(graph, PRODUCT, "owner", "vision");
  record_graph(graph, "run.car", (recipe_t){0});
  static const char *const cases[][4] = {
      {"layer", "name", "other", "its name is recorded as \"other\", but is \"layer\""},
      {"layer", "owner", "speech", "its owner is recorded as \"speech\", but is \"vision\""},
      {"layer", "device", "cuda", "its device is recorded as \"cuda\", but is \"cpu\""},
      {"layer", "licence", "free", "the metadata \"licence\", which the graph lacks"},
      {"w", "name", "v", "the graph calls it \"w\""},
      {"x", "name", "z", "the graph calls it \"x\""},
      {"aside", "name", "z", "the graph calls it \"aside\""},
      {"layer", "owner", "vision", NULL},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    forger_t forger = {.map_name = cases[i][0], .entry = cases[i][1], .text = cases[i][2]};
    begin_forgery(&forger, "run.car");
    ASSERT(forger.sink);
    finish_forgery(&forger);
    if (cases[i][3]) expect_one_line("verify forged.car --device cpu", 1, cases[i][3]);
    if (!cases[i][3]) expect_success("verify forged.car --device cpu");
  }
}

TEST(audit, a_gradient_has_a_chain_and_cannot_be_forged) {
  record("step.car", (recipe_t){.trains = true});
  weft_audit_t *audit = open_run("step.car");
  const weft_node_t *chain;
  size_t count;
  ASSERT_OK(weft_audit_gradient_chain(audit, W, &chain, &count));
  weft_node_t producer = chain[count - 1];
  weft_cid_t gradient = *weft_audit_gradient_cid(audit, W);
  EXPECT(chain[0] == SAME && producer > ASIDE);
  weft_audit_close(audit);
  forge("step.car", gradient, "gradient_cid", 1);
  verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "its gradient is recorded as");
  forge("step.car", gradient, NULL, 1);
  EXPECT(verify("forged.car", WEFT_DEVICE_CPU, WEFT_ERROR_FORMAT, "recomputed").finding.node <= producer);
}

static void do_nothing(void *user) {
  (void)user;
}

TEST(audit, a_node_that_cannot_be_recomputed_is_not_verified) {
  weft_graph_t *graph = model();
  weft_buffer_t buffer = weft_graph_buffer(graph, "scratch", WEFT_TYPE(WEFT_F32, 4));
  weft_memset(graph, buffer, 1);
  weft_argument_t update = {.kind = WEFT_ARGUMENT_UPDATE, .buffer = buffer};
  weft_node_t call = weft_host_call(graph, "call", do_nothing, NULL, &update, 1);
  weft_graph_output(graph, "z", weft_relu(graph, weft_buffer_read(graph, buffer)));
  record_graph(graph, "run.car", (recipe_t){0});
  weft_verify_report_t report = verify("run.car", WEFT_DEVICE_CPU, WEFT_ERROR_UNSUPPORTED, "cannot be recomputed");
  EXPECT(report.finding.node == call && report.unverified_nodes == 1 && report.verified_nodes == ASIDE + 2);
}

TEST(audit, diff_finds_where_fp16_lost_its_digits) {
  record("a.car", (recipe_t){.scale = 40});
  record("b.car", (recipe_t){.scale = 40, .precision = WEFT_PRECISION_FP16});
  verify("b.car", WEFT_DEVICE_CPU, WEFT_OK, "");
  result_t result = weft("diff a.car b.car --tolerance 5e-4");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.out, "the inputs, weights and states agree");
  EXPECT_CONTAINS(result.out, "node 2, matmul \"layer\": element");
}

TEST(audit, diff_passes_over_rounding_and_tells_of_other_inputs_and_graphs) {
  test_path_t folder = test_path("blocks");
  record("a.car", (recipe_t){0});
  record("again.car", (recipe_t){.folder = folder.text});
  record("half.car", (recipe_t){.precision = WEFT_PRECISION_FP16});
  record("other.car", (recipe_t){.scale = 2});
  record("step.car", (recipe_t){.trains = true});
  EXPECT_CONTAINS(expect_success("diff a.car again.car --blocks blocks").out, "the runs agree");
  EXPECT_CONTAINS(expect_success("verify again.car --blocks blocks --device cpu").out, "4 nodes recomputed");
  EXPECT_EQ(weft("diff a.car half.car").code, 1);
  EXPECT_CONTAINS(expect_success("diff a.car half.car --tolerance 0.02").out, "within the tolerance");
  EXPECT_CONTAINS(weft("diff a.car other.car").out, "states that differ: 1. The first:\n  input \"x\"");
  expect_one_line("diff a.car step.car", 1, "different graphs");
  expect_one_line("diff a.car", 2, "needs");
  expect_one_line("verify a.car --tolerance -1", 2, "not valid");
}

TEST(gpu_audit, a_run_verifies_on_the_other_device) {
  if (!test_gpu_present()) return;
  record("cpu.car", (recipe_t){0});
  EXPECT_EQ(verify("cpu.car", WEFT_DEVICE_CUDA, WEFT_OK, "").device, WEFT_DEVICE_CUDA);
  record("gpu.car", (recipe_t){.device = WEFT_DEVICE_CUDA});
  EXPECT_EQ(verify("gpu.car", WEFT_DEVICE_CPU, WEFT_OK, "").verified_nodes, ASIDE);
}

TEST(gpu_audit, device_code_runs_only_if_allowed) {
  if (!test_gpu_present()) return;
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_create(NULL, &graph));
  weft_argument_t arguments[] = {
      {.kind = WEFT_ARGUMENT_READ, .value = weft_graph_input(graph, "x", WEFT_TYPE(WEFT_F32, ROWS, WIDTH))},
      {.kind = WEFT_ARGUMENT_WRITE, .buffer = weft_graph_buffer(graph, "y", WEFT_TYPE(WEFT_F32, ROWS, WIDTH))}};
  weft_kernel_spec_t spec = WEFT_KERNEL_SPEC_INIT;
  spec.entry = "twice";
  spec.code = "extern \"C\" __global__ void twice(const float *x, float *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }";
  spec.block[0] = COUNT;
  spec.arguments = arguments;
  spec.argument_count = 2;
  weft_kernel(graph, &spec);
  record_graph(graph, "run.car", (recipe_t){.device = WEFT_DEVICE_CUDA});
  EXPECT_EQ(verify("run.car", WEFT_DEVICE_CUDA, WEFT_ERROR_UNSUPPORTED, "--allow-device-code").verified_nodes, 0);
  weft_audit_t *audit;
  weft_audit_options_t options = {sizeof options, .allow_device_code = 1};
  ASSERT_OK(weft_audit_open(test_path("run.car").text, &options, &audit));
  EXPECT_OK(weft_audit_verify(audit, NULL, NULL));
  weft_audit_close(audit);
}
