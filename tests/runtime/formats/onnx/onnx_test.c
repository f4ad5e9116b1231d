// Importing ONNX: the structure of the graph, external data, and what is refused.
#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/support/onnx_model.h"
#include "weft/boundary.h"
#include "weft/queries.h"

static const float weights[] = {1, 2, 3};

// NULL, and a failed test, if the model is refused.
static weft_graph_t *load(test_path_t path, const weft_load_options_t *options) {
  weft_graph_t *graph;
  EXPECT_OK(weft_graph_load(path.text, options, &graph));
  return graph;
}

static void expect_refusal(test_path_t path, weft_status_t status, const char *part) {
  weft_graph_t *graph;
  EXPECT_FAILS(weft_graph_load(path.text, NULL, &graph), status, part);
  weft_graph_destroy(graph);
}

// y = x + w, where w has no data yet.
static onnx_model_t *addition(void) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "batch 3");
  onnx_initializer(model, "w", ONNX_F32, "3");
  onnx_node(model, "Add", "x w", "y");
  onnx_outputs(model, "y");
  return model;
}

static onnx_model_t *inline_addition(void) {
  onnx_model_t *model = addition();
  onnx_set_raw(model->graph.initializer[0], weights, sizeof weights);
  return model;
}

static test_path_t external_addition(const char *name, const char *location, const char *offset) {
  onnx_model_t *model = addition();
  onnx_set_external(model, model->graph.initializer[0], "location", location);
  onnx_set_external(model, model->graph.initializer[0], "offset", offset);
  return onnx_save(model, name);
}

// Destroys the graph.
static void expect_addition(weft_graph_t *graph) {
  ASSERT(graph);
  const float *data = weft_value_data(graph, weft_node_input(graph, 1, 1));
  EXPECT(data && data[0] == 1 && data[1] == 2 && data[2] == 3);
  weft_graph_destroy(graph);
}

TEST(onnx, a_value_under_two_names_gives_two_outputs) {
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "x", ONNX_F32, "2");
  onnx_node(model, "Relu", "x", "a");
  onnx_node(model, "Max", "a", "b");
  onnx_node(model, "Sum", "a", "c");
  onnx_outputs(model, "a b c");
  weft_graph_t *graph;
  ASSERT_OK(weft_graph_load(onnx_save(model, "m.onnx").text, NULL, &graph));
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
  EXPECT_EQ(weft_graph_output_count(graph), 3);
  weft_graph_destroy(graph);
}

TEST(onnx, names_and_symbols_are_kept) {
  onnx_model_t *model = inline_addition();
  onnx_input(model, "w", ONNX_F32, "3");
  onnx_input(model, "unread", ONNX_I64, "batch ? -1");
  onnx_node(model, "Relu", "y", "z")->name = "/act";
  onnx_outputs(model, "z");
  weft_graph_t *graph = load(onnx_save(model, "a model é.ONNX"), NULL);
  ASSERT(graph);
  EXPECT_EQ(weft_graph_input_count(graph), 2);
  weft_type_t x = weft_value_type(graph, weft_graph_input_at(graph, 0));
  weft_type_t unread = weft_value_type(graph, weft_graph_input_at(graph, 1));
  EXPECT_STREQ(weft_type_label(graph, &x).text, "f32[batch,3]");
  EXPECT(unread.dims[0] == x.dims[0] && unread.dims[1] == WEFT_DIM_UNKNOWN && unread.dims[2] == WEFT_DIM_UNKNOWN);
  EXPECT_STREQ(weft_node_name(graph, 1), "y");
  EXPECT_STREQ(weft_node_name(graph, 2), "/act");
  EXPECT_STREQ(weft_value_name(graph, weft_node_input(graph, 2, 0)), "y");
  EXPECT_STREQ(weft_graph_output_name(graph, 1), "z");
  expect_addition(graph);
}

TEST(onnx, only_float_tensors_are_weights) {
  onnx_model_t *model = inline_addition();
  onnx_set_raw(onnx_initializer(model, "scale", ONNX_F32, ""), weights, 4);
  onnx_set_raw(onnx_initializer(model, "axes", ONNX_I32, "3"), weights, 12);
  onnx_node(model, "Constant", "", "table");
  weft_onnx_tensor_t *table = onnx_tensor(model, ONNX_F32, "3");
  onnx_set_raw(table, weights, sizeof weights);
  onnx_attribute(model, "value", WEFT_ONNX_KIND(TENSOR))->t = table;
  onnx_outputs(model, "w scale axes table");
  weft_graph_t *graph = load(onnx_save(model, "model"), NULL);
  ASSERT(graph);
  for (size_t i = 1; i <= 4; i++) {
    EXPECT_EQ(weft_value_kind(graph, weft_graph_output_at(graph, i)), i == 1 ? WEFT_VALUE_WEIGHT : WEFT_VALUE_LITERAL);
  }
  weft_graph_destroy(graph);
}

TEST(onnx, unknown_operators_are_listed_together_and_keep_cuts_them) {
  onnx_model_t *model = inline_addition();
  onnx_node(model, "Unneeded", "y", "a");
  onnx_node(model, "Knit", "y", "b");
  onnx_node(model, "Knit", "b", "c");
  onnx_node(model, "Relu", "c", "d")->domain = "com.example";
  onnx_outputs(model, "d");
  test_path_t path = onnx_save(model, "model");
  expect_refusal(path, WEFT_ERROR_UNSUPPORTED, "2 x Knit \"b\"; 1 x com.example.Relu \"d\"");

  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.keep = (const char *[]){"y", "absent"};
  options.keep_count = 2;
  weft_graph_t *graph;
  EXPECT_FAILS(weft_graph_load(path.text, &options, &graph), WEFT_ERROR_GRAPH, "no value \"absent\"");
  options.keep_count = 1;
  ASSERT(graph = load(path, &options));
  EXPECT(weft_graph_node_count(graph) == 1 && weft_graph_output_count(graph) == 1);
  expect_addition(graph);
}

TEST(onnx, a_long_chain_in_reverse_order_loads) {
  enum { LENGTH = 20000 };
  onnx_model_t *model = onnx_model(17);
  onnx_input(model, "0", ONNX_F32, "1");
  for (int i = LENGTH; i > 0; i--) {
    onnx_node(model, "Neg", weft_pool_format(&model->pool, "%d", i - 1), weft_pool_format(&model->pool, "%d", i));
  }
  onnx_outputs(model, "20000");
  weft_graph_t *graph = load(onnx_save(model, "model"), NULL);
  ASSERT(graph);
  EXPECT_EQ(weft_graph_node_count(graph), LENGTH);
  EXPECT_STREQ(weft_node_name(graph, 1), "1");
  weft_graph_destroy(graph);
}

TEST(onnx, a_broken_graph_names_the_node) {
  static const struct {
    const char *op_type, *inputs, *outputs;
    weft_status_t status;
    const char *part;
  } cases[] = {
      {"Add", "y z", "z", WEFT_ERROR_GRAPH, "Add \"z\" depends on its own output"},
      {"Add", "y lost", "z", WEFT_ERROR_GRAPH, "Add \"z\": nothing defines its input \"lost\""},
      {"Split", "x", "z y", WEFT_ERROR_FORMAT, "\"y\" is defined twice"},
      {"Add", "y", "z", WEFT_ERROR_GRAPH, "\"z\""},
      {"Relu", "y", "n z", WEFT_ERROR_UNSUPPORTED, "\"n\": its output 1, \"z\", is not supported"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    onnx_model_t *model = inline_addition();
    onnx_node(model, cases[i].op_type, cases[i].inputs, cases[i].outputs);
    onnx_outputs(model, "z");
    expect_refusal(onnx_save(model, "model"), cases[i].status, cases[i].part);
  }
}

TEST(onnx, an_attribute_that_is_not_honoured_is_refused) {
  onnx_model_t *model = inline_addition();
  ONNX_SET(model, "saturate", INT, i, 1);
  expect_refusal(onnx_save(model, "model"), WEFT_ERROR_UNSUPPORTED, "Add \"y\": its attribute \"saturate\"");
  model = inline_addition();
  onnx_node(model, "Softmax", "y", "z");
  ONNX_SET(model, "axis", FLOAT, f, 0);
  onnx_outputs(model, "z");
  expect_refusal(onnx_save(model, "model"), WEFT_ERROR_UNSUPPORTED, "Softmax \"z\": its attribute \"axis\"");
}

TEST(onnx, other_kinds_of_file_are_named) {
  static const char *const cases[][2] = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"},
      {"\n<!DOCTYPE html>\n<html>", "an HTML page"},
      {"PK\3\4archive/data.pkl", "a PyTorch checkpoint"},
      {"\x80\2\x8a\x0a", "a PyTorch checkpoint"},
      {"\x93NUMPY\1", "a NumPy array"},
      {"", "empty"},
      {"some text", "not an ONNX model"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    expect_refusal(test_write_file("model.onnx", cases[i][0], strlen(cases[i][0])), WEFT_ERROR_FORMAT, cases[i][1]);
  }
}

TEST(onnx, truncated_files_are_refused_and_corrupt_ones_do_no_harm) {
  char file[512];
  onnx_save(inline_addition(), "model");
  size_t size = test_read_file("model", file, sizeof file);
  weft_graph_t *graph;
  for (size_t length = 0; length < size; length++) {
    EXPECT_FAILS(weft_graph_load_memory(file, length, NULL, &graph), WEFT_ERROR_FORMAT, "");
  }
  uint64_t seed = 1;
  for (int trial = 0; trial < 5000; trial++) {
    char corrupt[sizeof file];
    memcpy(corrupt, file, size);
    for (int i = 0; size && i <= trial % 3; i++) corrupt[weft_random(&seed) % size] = (char)weft_random(&seed);
    weft_status_t status = weft_graph_load_memory(corrupt, size, NULL, &graph);
    EXPECT((status == WEFT_OK) == (graph != NULL) && status != WEFT_ERROR_MEMORY && status != WEFT_ERROR_INTERNAL);
    weft_graph_destroy(graph);
  }
}

// protobuf merges a field that occurs again, copying the nodes so far each time.
TEST(onnx, a_file_that_swells_when_unpacked_is_refused) {
  static char file[80000];
  static const char graph_of_one_node[] = {0x3a, 2, 0x0a, 0};
  for (size_t i = 0; i < sizeof file; i++) file[i] = graph_of_one_node[i % 4];
  expect_refusal(test_write_file("model", file, sizeof file), WEFT_ERROR_FORMAT, "would unpack");
}

TEST(onnx_external, data_is_found_beside_the_model_at_any_alignment) {
  char data[3 + sizeof weights] = {0};
  test_make_folder("m");
  test_make_folder("m/data");
  test_write_file("m/data/aligned", weights, sizeof weights);
  test_write_file("m/odd..bin", (char *)memcpy(data + 3, weights, sizeof weights) - 3, sizeof data);
  expect_addition(load(external_addition("m/model", "./data/aligned", "0"), NULL));
  expect_addition(load(external_addition("m/model", "odd..bin", "3"), NULL));
}

TEST(onnx_external, a_model_in_memory_needs_a_base_directory) {
  char file[512];
  test_write_file("data", weights, sizeof weights);
  external_addition("model", "data", "0");
  size_t size = test_read_file("model", file, sizeof file);
  weft_graph_t *graph;
  EXPECT_FAILS(weft_graph_load_memory(file, size, NULL, &graph), WEFT_ERROR_ARGUMENT, "base_directory");
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.base_directory = test_directory();
  ASSERT_OK(weft_graph_load_memory(file, size, &options, &graph));
  memset(file, 0, size);
  expect_addition(graph);
}

TEST(onnx_external, links_into_a_folder_of_blobs_work) {
  test_make_folder("blobs");
  test_make_folder("snapshot");
  external_addition("blobs/1", "model.data", "0");
  test_write_file("blobs/2", weights, sizeof weights);
  test_make_link("snapshot/model.onnx", "../blobs/1");
  test_make_link("snapshot/model.data", "../blobs/2");
  expect_addition(load(test_path("snapshot/model.onnx"), NULL));
}

TEST(onnx_external, nothing_outside_the_folder_or_the_file_is_read) {
  test_path_t outside = test_write_file("m.outside", weights, sizeof weights);
  test_make_folder("m");
  test_make_link("m/link", "../m.outside");
  test_write_file("m/data", weights, sizeof weights);
  test_write_file("m/pointer", "version https://git-lfs", 23);
  const char *const cases[][3] = {
      {"../m.outside", "0", "leaves the model's folder"},
      {"a/../../m.outside", "0", "leaves the model's folder"},
      {outside.text, "0", "leaves the model's folder"},
      {"link", "0", "outside the model's folder"},
      {"data", "4", "cut short"},
      {"data", "18446744073709551612", "cut short"},
      {"data", "-4", "not a number"},
      {"pointer", "64", "external data \"pointer\": this is a Git LFS pointer"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    expect_refusal(external_addition("m/model", cases[i][0], cases[i][1]), WEFT_ERROR_FORMAT, cases[i][2]);
  }
  expect_refusal(external_addition("m/model", "absent", "0"), WEFT_ERROR_IO, "\"absent\": No such file");
}

static void *count_bytes(void *total, size_t bytes) {
  *(size_t *)total += bytes;
  return malloc(bytes);
}

static void release_bytes(void *total, void *memory) {
  (void)total;
  free(memory);
}

static size_t bytes_allocated_to_load(test_path_t path) {
  size_t total = 0;
  weft_context_options_t counting = {sizeof counting, .user = &total, .allocate = count_bytes,
                                     .release = release_bytes};
  weft_context_t *context;
  EXPECT_OK(weft_context_create(&counting, &context));
  weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
  options.context = context;
  expect_addition(load(path, &options));
  weft_context_destroy(context);
  return total;
}

TEST(onnx, weights_are_copied_once_from_the_model_or_from_beside_it) {
  static float large[1 << 20] = {1, 2, 3};
  test_write_file("data", large, sizeof large);
  for (int external = 0; external < 2; external++) {
    onnx_model_t *model = onnx_model(17);
    onnx_input(model, "x", ONNX_F32, "1");
    weft_onnx_tensor_t *tensor = onnx_initializer(model, "w", ONNX_F32, "1024 1024");
    if (external) onnx_set_external(model, tensor, "location", "data");
    if (!external) onnx_set_raw(tensor, large, sizeof large);
    onnx_node(model, "Add", "x w", "y");
    onnx_outputs(model, "y");
    EXPECT_NEAR((double)bytes_allocated_to_load(onnx_save(model, "model")) / sizeof large, 1, 0.1);
  }
}

TEST(onnx, opsets_out_of_range_and_sparse_or_complex_data_are_named) {
  onnx_model_t *model = inline_addition();
  model->message.opset_import[0]->version = 5;
  expect_refusal(onnx_write(&model->message.base, "old"), WEFT_ERROR_UNSUPPORTED, "opset 5, and weft reads 6 to");
  model->message.opset_import[0]->version = 99;
  expect_refusal(onnx_write(&model->message.base, "new"), WEFT_ERROR_UNSUPPORTED, "opset 99, and weft reads 6 to");
  model->message.opset_import[0]->version = 21;
  model->graph.initializer[0]->data_type = 14;
  expect_refusal(onnx_write(&model->message.base, "complex"), WEFT_ERROR_UNSUPPORTED, "complex64 is not supported");
  WeftOnnx__SparseTensor sparse = WEFT_ONNX__SPARSE_TENSOR__INIT;
  sparse.values = model->graph.initializer[--model->graph.n_initializer];
  model->graph.sparse_initializer = (WeftOnnx__SparseTensor *[]){&sparse};
  model->graph.n_sparse_initializer = 1;
  expect_refusal(onnx_save(model, "sparse"), WEFT_ERROR_UNSUPPORTED, "\"w\" is sparse");
}

TEST(onnx, a_declared_output_type_is_shown_and_never_believed) {
  onnx_model_t *model = inline_addition();
  onnx_node(model, "Shape", "y", "shape");
  onnx_node(model, "Reshape", "y shape", "z");
  onnx_input(model, "z", ONNX_I8, "wrong 7");
  model->graph.output[0] = model->graph.input[--model->graph.n_input];
  weft_graph_t *graph = load(onnx_save(model, "model"), NULL);
  ASSERT(graph);
  char *text;
  ASSERT_OK(weft_graph_dump(graph, &text));
  EXPECT(strstr(text, "declared as i8[wrong,7]"));
  EXPECT(weft_value_type(graph, weft_graph_output_at(graph, 0)).dtype != WEFT_I8);
  EXPECT(!weft_graph_symbol_name(graph, weft_graph_symbol(graph, "batch") - 1));
  weft_string_free(text);
  weft_graph_destroy(graph);
}

TEST(onnx_external, one_range_cannot_stand_for_many) {
  onnx_model_t *model = onnx_model(17);
  test_write_file("data", weft_pool_allocate(&model->pool, 1 << 20, 1), 1 << 20);
  const char *location = "data";
  for (int i = 0; i < 64; i++) {
    const char *name = weft_pool_format(&model->pool, "w%d", i);
    location = weft_pool_format(&model->pool, "./%s", location);
    onnx_set_external(model, onnx_initializer(model, name, ONNX_I8, "1048576"), "location", location);
    onnx_outputs(model, name);
  }
  expect_refusal(onnx_save(model, "model"), WEFT_ERROR_FORMAT, "the tensors overlap");
}
