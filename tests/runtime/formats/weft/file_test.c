// Saving and loading .weft files. tests/runtime/formats/weft/test_file.py edits them as another program would.
#include "runtime/formats/weft/file.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "runtime/base/random.h"
#include "runtime/ir/build/region.h"
#include "tests/support/every_feature.h"
#include "tests/support/files.h"
#include "tests/support/running.h"

#define LOADING(...) (&(weft_load_options_t){.struct_size = sizeof(weft_load_options_t), __VA_ARGS__})
#define EXPECT_SAME(a, b) EXPECT_THAT(weft_graph_equal(a, b), "%s", weft_last_error())

typedef struct file {
  size_t size;
  char bytes[1 << 14];
} file_t;

static file_t save(const weft_graph_t *graph) {
  file_t file;
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  file.size = test_read_file("m.weft", file.bytes, sizeof file.bytes);
  return file;
}

static weft_graph_t *load(const weft_load_options_t *options) {
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_load(test_path("m.weft").text, options, &graph));
  return graph;
}

static file_t save_every_feature(const weft_context_t *context) {
  weft_graph_t *graph = every_feature_graph(context);
  file_t file = save(graph);
  weft_graph_destroy(graph);
  return file;
}

// From an exact copy, so that a sanitizer sees a read past the end.
static weft_status_t try_loading(const weft_context_t *context, const char *bytes, size_t size) {
  char *copy = memcpy(malloc(WEFT_MAX(size, 1)), bytes, size);
  weft_graph_t *graph;
  weft_status_t status = weft_graph_load_memory(copy, size, LOADING(.context = context), &graph);
  free(copy);
  EXPECT(!graph == (status != WEFT_OK));
  if (graph) weft_graph_validate(graph, NULL, NULL);
  weft_graph_destroy(graph);
  return status;
}

TEST(weft_file, every_feature_comes_back_and_saves_to_the_same_bytes) {
  weft_context_t *context = every_feature_context(NULL);
  weft_graph_t *graph = every_feature_graph(context);
  file_t first = save(graph);
  weft_graph_t *loaded[2] = {load(LOADING(.context = context))};
  EXPECT_OK(weft_graph_load_memory(first.bytes, first.size, LOADING(.context = context), &loaded[1]));
  for (int i = 0; i < 2; i++) {
    EXPECT_SAME(graph, loaded[i]);
    file_t again = save(loaded[i]);
    EXPECT(again.size == first.size && memcmp(again.bytes, first.bytes, first.size) == 0);
    weft_graph_destroy(loaded[i]);
  }
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}

TEST(weft_file, version_1_stays_readable) {
  weft_context_t *context = every_feature_context(NULL);
  weft_graph_t *graph = every_feature_graph(context);
  weft_graph_t *loaded;
  if (EXPECT_OK(weft_graph_load("tests/data/version1.weft", LOADING(.context = context), &loaded))) {
    EXPECT_SAME(graph, loaded);
    const weft_tuning_t *result = weft_tuning_find(&loaded->tuning, "some GPU", "key\0\1", 5);
    EXPECT(result && !result->name && result->variant == 2 && result->nanoseconds == 1500.5);
  }
  weft_graph_destroy(loaded);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}

TEST(weft_file, names_are_bound_at_load_and_no_pointer_is_saved) {
  static _Alignas(256) char memory[256];
  weft_context_t *unbound = every_feature_context(NULL);
  weft_context_t *bound = every_feature_context(memory);
  file_t without = save_every_feature(unbound);
  file_t with = save_every_feature(bound);
  EXPECT(with.size == without.size && memcmp(with.bytes, without.bytes, with.size) == 0);
  weft_graph_t *graph = load(LOADING(.context = bound));
  size_t count = 0;
  for (weft_node_t id = 1; id <= weft_graph_node_count(graph); id++)
    count += weft_graph_node(graph, id)->payload.binding.address == memory;
  for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++)
    count += weft_graph_value(graph, id)->address == memory;
  EXPECT_EQ(count, 7);
  weft_graph_destroy(graph);
  EXPECT_FAILS(try_loading(NULL, with.bytes, with.size), WEFT_ERROR_UNSUPPORTED, "no op \"mine\"");
  weft_context_destroy(bound);
  weft_context_destroy(unbound);
}

TEST(weft_file, every_form_of_kernel_needs_allowing) {
  weft_context_t *context = every_feature_context(NULL);
  save_every_feature(context);
  for (uint32_t allows = 0; allows < 2; allows++) {
    weft_graph_t *graph = load(LOADING(.context = context, .allow_device_code = allows));
    size_t untrusted = 0;
    for (weft_node_t id = 1; id <= weft_graph_node_count(graph); id++) {
      size_t bytes;
      const char *code = weft_node_code(graph, id, &bytes);
      EXPECT(!code || !code[bytes]);
      untrusted += weft_graph_node(graph, id)->payload.is_untrusted;
    }
    EXPECT_EQ(untrusted, allows ? 0 : 4);
    weft_graph_destroy(graph);
  }
  weft_context_destroy(context);
}

TEST(weft_file, any_changed_byte_and_any_cut_is_refused) {
  weft_context_t *context = every_feature_context(NULL);
  file_t file = save_every_feature(context);
  for (size_t at = 0; at < file.size; at++) {
    if (at) EXPECT_FAILS(try_loading(context, file.bytes, at), WEFT_ERROR_FORMAT, "cut short");
    char flip = (char)(1 << at % 8);
    file.bytes[at] = (char)(file.bytes[at] ^ flip);
    EXPECT_THAT(try_loading(context, file.bytes, file.size) != WEFT_OK && strstr(weft_last_error(), "damaged"),
                "byte %zu: %s", at, weft_last_error());
    file.bytes[at] = (char)(file.bytes[at] ^ flip);
  }
  EXPECT_FAILS(try_loading(context, file.bytes, file.size + 1), WEFT_ERROR_FORMAT, "damaged");
  weft_context_destroy(context);
}

TEST(weft_file, changes_behind_a_right_checksum_do_no_harm) {
  enum { TRIALS = 3000 };
  weft_context_t *context = every_feature_context(NULL);
  const file_t original = save_every_feature(context);
  size_t covered = original.size - SHA256_DIGEST_LENGTH;
  uint64_t seed = 1;
  int refused = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    file_t file = original;
    char *byte = &file.bytes[weft_random(&seed) % covered];
    *byte = (char)(trial % 2 ? weft_random(&seed) : (uint64_t)(*byte ^ 1));
    SHA256((unsigned char *)file.bytes, covered, (unsigned char *)file.bytes + covered);
    weft_status_t status = try_loading(context, file.bytes, file.size);
    EXPECT_THAT(status != WEFT_ERROR_MEMORY && status != WEFT_ERROR_INTERNAL, "trial %d: %s", trial, weft_last_error());
    refused += status != WEFT_OK;
  }
  EXPECT(refused > 0 && refused < TRIALS);
  weft_context_destroy(context);
}

static weft_graph_t *two_layers(int64_t width) {
  weft_graph_t *graph = test_graph();
  weft_value_t hidden = weft_relu(graph, test_linear(graph, test_input(graph, F32(2, width)), width));
  weft_value_set_name(graph, hidden, "hidden");
  test_output(graph, test_linear(graph, hidden, 3));
  return graph;
}

static void expect_same_results(const weft_graph_t *a, const weft_graph_t *b) {
  weft_session_t *sessions[] = {test_run(a, TEST_DEFAULTS, 2), test_run(b, TEST_DEFAULTS, 2)};
  EXPECT(sessions[0] && sessions[1] && test_outputs_agree(sessions[0], sessions[1], 0));
  for (int i = 0; i < 2; i++) weft_session_destroy(sessions[i]);
}

static void expect_round_trip(const weft_graph_t *graph, size_t chunk_bytes) {
  EXPECT_OK(weft_file_write(test_path("m.weft").text, graph, &graph->tuning, chunk_bytes));
  weft_graph_t *loaded = load(NULL);
  EXPECT_SAME(graph, loaded);
  weft_graph_destroy(loaded);
}

TEST(weft_file, chunks_of_any_size_join_again) {
  weft_graph_t *graph = two_layers(10);
  const size_t sizes[] = {1, 7, 399, 400, 401};
  for (size_t i = 0; i < WEFT_COUNT(sizes); i++) expect_round_trip(graph, sizes[i]);
  weft_graph_destroy(graph);
}

TEST(weft_file, weights_outlive_the_file) {
  weft_graph_t *graph = two_layers(200);
  weft_graph_t *other = two_layers(2);
  EXPECT_OK(weft_graph_save(graph, test_path("m.weft").text));
  weft_graph_t *loaded = load(NULL);

  EXPECT_OK(weft_graph_save(loaded, test_path("m.weft").text));
  save(other);
  EXPECT_SAME(graph, loaded);
  expect_same_results(graph, loaded);
  weft_graph_destroy(loaded);
  weft_graph_destroy(other);
  weft_graph_destroy(graph);
}

TEST(weft_file, a_failed_save_leaves_the_old_file) {
  weft_graph_t *graph = test_graph();
  save(graph);
  weft_relu(graph, 99);
  EXPECT_FAILS(weft_graph_save(graph, test_path("m.weft").text), WEFT_ERROR_GRAPH, "no value of this graph");
  EXPECT_FAILS(weft_graph_save(NULL, test_path("m.weft").text), WEFT_ERROR_ARGUMENT, "NULL");
  weft_graph_destroy(graph);
  graph = load(NULL);
  EXPECT(graph && !weft_graph_value_count(graph));
  test_make_folder("folder");
  EXPECT_FAILS(weft_graph_save(graph, test_path("folder").text), WEFT_ERROR_IO, "cannot write");
  weft_graph_destroy(graph);
}

// Takes the child over.
static weft_graph_t *wrap(weft_graph_t *child) {
  weft_graph_t *graph = test_graph();
  weft_value_t value = test_input(graph, F32(2, 3));
  weft_child(graph, child, (weft_value_t[]){value}, 1, &value, 1);
  weft_graph_destroy(child);
  return graph;
}

TEST(weft_file, the_deepest_nesting_comes_back) {
  weft_graph_t *graph = two_layers(3);
  for (int depth = 0; depth < WEFT_MAX_NESTING; depth++) graph = wrap(graph);
  expect_round_trip(graph, WEFT_FILE_CHUNK_BYTES);
  weft_graph_destroy(graph);
}

TEST(weft_file, keep_cuts_what_follows) {
  weft_graph_t *graph = two_layers(4);
  save(graph);
  weft_graph_t *cut = load(LOADING(.keep = (const char *[]){"hidden"}, .keep_count = 1));
  EXPECT(weft_graph_node_count(cut) == 2 && weft_graph_value_count(cut) == 5);
  EXPECT_STREQ(weft_graph_output_name(cut, 0), "hidden");
  weft_graph_destroy(cut);
  cut = load(LOADING(.keep = (const char *[]){"y0"}, .keep_count = 1));
  expect_same_results(graph, cut);
  weft_graph_destroy(cut);
  const weft_load_options_t *absent = LOADING(.keep = (const char *[]){"absent"}, .keep_count = 1);
  EXPECT_FAILS(weft_graph_load(test_path("m.weft").text, absent, &cut), WEFT_ERROR_GRAPH, "no value \"absent\"");
  weft_graph_destroy(graph);
}

TEST(weft_file, keep_follows_writes_inits_and_control_edges) {
  weft_graph_t *graph = test_graph();
  weft_buffer_t buffer = weft_graph_raw_buffer(graph, "bytes", 4);
  weft_init(graph, buffer.value);
  weft_node_t write = weft_memset_range(graph, buffer, 1, 2, 7);
  weft_barrier(graph, &write, 1);
  weft_graph_add_edge(graph, weft_barrier(graph, NULL, 0), write);
  weft_graph_output(graph, "all", weft_buffer_read(graph, buffer));
  save(graph);
  weft_graph_destroy(graph);
  graph = load(LOADING(.keep = (const char *[]){"bytes", "all"}, .keep_count = 2));
  const char *ops[] = {"init", "memset", "barrier", "identity"};
  EXPECT_EQ(weft_graph_node_count(graph), WEFT_COUNT(ops));
  for (weft_node_t id = 1; id <= WEFT_COUNT(ops); id++) EXPECT_STREQ(weft_node_op(graph, id), ops[id - 1]);
  EXPECT_EQ(weft_node_control_edge(graph, 2, 0), 3);
  weft_session_t *session = test_run(graph, TEST_DEFAULTS, 1);
  for (size_t i = 0; i < 2; i++) {
    weft_tensor_t output;
    if (EXPECT_OK(weft_session_output(session, i, &output))) EXPECT(memcmp(output.data, "\0\7\7\0", 4) == 0);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
