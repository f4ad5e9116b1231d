// .npy and TensorProto files, and the writer behind them.
#include <dirent.h>
#include <stdio.h>

#include "runtime/base/atomic_file.h"
#include "tests/support/onnx_model.h"

static test_path_t write_npy(int version, const char *header, const void *data, size_t bytes) {
  char file[512] = "\x93NUMPY";
  size_t start = version == 1 ? 10 : 12;
  file[6] = (char)version;
  file[8] = (char)strlen(header);
  start += snprintf(file + start, sizeof file - start, "%s", header);
  memcpy(file + start, data, bytes);
  return test_write_file("a.npy", file, start + bytes);
}

static void expect_file(test_path_t path, const char *label, const double *elements) {
  weft_tensor_t tensor = {0};
  ASSERT_OK(weft_tensor_load(path.text, &tensor));
  if (EXPECT_STREQ(weft_type_label(NULL, &tensor.type).text, label)) {
    for (int64_t i = 0; i < weft_type_count(&tensor.type); i++)
      // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the label has fixed the count.
      EXPECT_NEAR(weft_tensor_get(&tensor, i), elements[i], 0);
  }
  weft_tensor_free(&tensor);
}

static void expect_refusal(test_path_t path, weft_status_t status, const char *part) {
  weft_tensor_t tensor = {0};
  EXPECT_FAILS(weft_tensor_load(path.text, &tensor), status, part);
  EXPECT(!tensor.data);
}

static int count_files(void) {
  int count = 0;
  DIR *folder = opendir(test_directory());
  for (const struct dirent *entry; folder && (entry = readdir(folder));) count += entry->d_name[0] != '.';
  if (folder) closedir(folder);
  return count;
}

TEST(npy, every_type_and_rank_survives_a_round_trip) {
  const weft_type_t shapes[] = {{0}, WEFT_TYPE(0, 6), WEFT_TYPE(0, 2, 0), WEFT_TYPE(0, 1, 2, 1, 1, 3, 1, 1, 1)};
  const double elements[] = {1, 0, 1, 1, 0, 1};
  for (weft_dtype_t dtype = WEFT_F16; dtype <= WEFT_BOOL; dtype++) {
    for (size_t i = 0; i < WEFT_COUNT(shapes); i++) {
      weft_tensor_t tensor = {shapes[i], (int64_t[6]){0}};
      tensor.type.dtype = dtype;
      for (int64_t j = 0; j < weft_type_count(&tensor.type); j++) weft_tensor_set(&tensor, j, elements[j]);
      ASSERT_OK(weft_tensor_save(test_path("é x.npy").text, &tensor));
      if (dtype == WEFT_BF16) tensor.type.dtype = WEFT_F32;
      expect_file(test_path("é x.npy"), weft_type_label(NULL, &tensor.type).text, elements);
    }
  }
  EXPECT_EQ(count_files(), 1);
}

TEST(npy, the_header_is_the_one_that_numpy_writes) {
  ASSERT_OK(weft_tensor_save(test_path("a.npy").text, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 2), (float[]){1, 2}}));
  char file[256];
  EXPECT_EQ(test_read_file("a.npy", file, sizeof file), 128 + 8);
  EXPECT(memcmp(file, "\x93NUMPY\1\0v\0", 10) == 0);
  EXPECT_CONTAINS(file + 10, "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }   ");
  EXPECT_EQ(file[127], '\n');
}

TEST(npy, versions_orders_and_spellings_agree) {
  const double want[] = {1, 2, 3, 4, 5, 6};
  const int16_t rows[] = {1, 2, 3, 4, 5, 6};
  const int16_t columns[] = {1, 4, 2, 5, 3, 6};
  const uint8_t big_columns[] = {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6};
  for (int version = 1; version <= 3; version++) {
    expect_file(write_npy(version, "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), } \n", rows, 12),
                "i16[2,3]", want);
  }
  expect_file(write_npy(1, "{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\"=i2\"}", columns, 12), "i16[2,3]",
              want);
  expect_file(write_npy(1, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 3)}", big_columns, 12),
              "i16[2,1,3]", want);
}

TEST(npy, bad_headers_are_refused) {
  static const struct {
    const char *header;
    weft_status_t status;
    const char *part;
  } cases[] = {
      {"{'descr': '<f4', 'shape': (3,)}", WEFT_ERROR_FORMAT, "f32[3] needs 12 bytes of data, and the file has 8"},
      {"{'descr': '<f4', 'shape': (4294967296, 4294967296)}", WEFT_ERROR_FORMAT, "too many elements"},
      {"{'descr': '<f4', 'shape': (99999999999999999999,)}", WEFT_ERROR_FORMAT, "damaged"},
      {"{'descr': '<f4', 'shape': (-2,)}", WEFT_ERROR_FORMAT, "damaged"},
      {"{'descr': '<f4'}", WEFT_ERROR_FORMAT, "damaged"},
      {"{'descr': '<f4', 'shape': (1,1,1,1,1,1,1,1,2)}", WEFT_ERROR_UNSUPPORTED, "more than 8 dimensions"},
      {"{'descr': '<c8', 'shape': (1,)}", WEFT_ERROR_UNSUPPORTED, "'<c8'"},
      {"{'descr': '|O', 'shape': (1,)}", WEFT_ERROR_UNSUPPORTED, "'|O'"},
      {"{'descr': [('a', '<f8')], 'shape': (1,)}", WEFT_ERROR_UNSUPPORTED, "records"},
  };
  for (size_t i = 0; i < WEFT_COUNT(cases); i++) {
    expect_refusal(write_npy(1, cases[i].header, "12345678", 8), cases[i].status, cases[i].part);
  }
  expect_refusal(write_npy(4, "{}  ", "", 0), WEFT_ERROR_UNSUPPORTED, "version 4");
  expect_refusal(test_write_file("a.csv", "1,2,3\n", 6), WEFT_ERROR_FORMAT, "a.csv: this is neither");
  expect_refusal(test_path("absent.npy"), WEFT_ERROR_IO, "absent.npy: No such file");
  expect_refusal(test_path(""), WEFT_ERROR_IO, "a folder");
}

TEST(npy, every_truncation_is_refused) {
  char file[256];
  ASSERT_OK(weft_tensor_save(test_path("a.npy").text, &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 2), (float[]){1, 2}}));
  for (size_t length = test_read_file("a.npy", file, sizeof file); length-- > 0;) {
    expect_refusal(test_write_file("cut.npy", file, length), WEFT_ERROR_FORMAT, "cut.npy");
  }
}

TEST(writer, a_failure_leaves_the_old_file_and_no_other) {
  test_path_t path = test_write_file("a", "old", 3);
  weft_writer_t writer;
  ASSERT_OK(weft_writer_open(path.text, &writer));
  weft_writer_write(&writer, "new", 3);
  EXPECT_FAILS(weft_writer_close(&writer, weft_fail(WEFT_ERROR_GRAPH, "gave up")), WEFT_ERROR_GRAPH, "gave up");
  char text[8];
  test_read_file("a", text, sizeof text);
  EXPECT_STREQ(text, "old");
  EXPECT_EQ(count_files(), 1);
  EXPECT_FAILS(weft_writer_open(test_path("absent/a").text, &writer), WEFT_ERROR_IO, "absent/a: No such file");
}

TEST(tensor_proto, elements_come_from_the_field_of_their_type) {
  onnx_model_t *model = onnx_model(17);
  weft_onnx_tensor_t *half = onnx_tensor(model, ONNX_F16, "2");
  half->n_int32_data = 2;
  half->int32_data = (int32_t[]){0x3c00, 0xc000};
  expect_file(onnx_write(&half->base, "a.pb"), "f16[2]", (double[]){1, -2});
  half->data_type = ONNX_I8;
  half->int32_data = (int32_t[]){-128, 5};
  expect_file(onnx_write(&half->base, "a.pb"), "i8[2]", (double[]){-128, 5});

  weft_onnx_tensor_t *wide = onnx_tensor(model, ONNX_U32, "");
  wide->n_uint64_data = 1;
  wide->uint64_data = (uint64_t[]){4000000000};
  expect_file(onnx_write(&wide->base, "a.pb"), "u32[]", (double[]){4000000000});

  weft_onnx_tensor_t *mask = onnx_tensor(model, ONNX_BOOL, "3");
  onnx_set_raw(mask, "\0\1\377", 3);
  expect_file(onnx_write(&mask->base, "a.pb"), "bool[3]", (double[]){0, 1, 1});
  expect_file(onnx_write(&onnx_tensor(model, ONNX_F32, "0 3")->base, "a.pb"), "f32[0,3]", (double[]){0});
  onnx_free(model);
}

TEST(tensor_proto, a_shape_that_the_data_does_not_fill_is_refused) {
  onnx_model_t *model = onnx_model(17);
  expect_refusal(onnx_write(&onnx_tensor(model, ONNX_F32, "1000000 1000000")->base, "a.pb"), WEFT_ERROR_FORMAT,
                 "the file has 0");
  expect_refusal(onnx_write(&onnx_tensor(model, ONNX_F32, "4294967296 4294967296")->base, "a.pb"), WEFT_ERROR_FORMAT,
                 "too many");
  expect_refusal(onnx_write(&onnx_tensor(model, ONNX_F32, "-2")->base, "a.pb"), WEFT_ERROR_FORMAT, "negative");
  expect_refusal(onnx_write(&onnx_tensor(model, ONNX_STRING, "1")->base, "a.pb"), WEFT_ERROR_UNSUPPORTED, "string");
  onnx_free(model);
}

TEST(tensor_files, go_to_memory_and_back) {
  weft_tensor_t tensor = {WEFT_TYPE(WEFT_I16, 3), (int16_t[]){1, -2, 3}};
  char bytes[256];
  char file[256];
  size_t size;
  ASSERT_OK(weft_tensor_save_memory(&tensor, 0, NULL, &size));
  EXPECT_FAILS(weft_tensor_save_memory(&tensor, size - 1, bytes, &size), WEFT_ERROR_ARGUMENT, "there is room for");
  ASSERT_OK(weft_tensor_save_memory(&tensor, sizeof bytes, bytes, &size));
  ASSERT_OK(weft_tensor_save(test_path("a.npy").text, &tensor));
  EXPECT(test_read_file("a.npy", file, sizeof file) == size && memcmp(file, bytes, size) == 0);
  EXPECT_FAILS(weft_tensor_load_memory(bytes, size - 1, &tensor), WEFT_ERROR_FORMAT, "needs 6 bytes");
  ASSERT_OK(weft_tensor_load_memory(bytes, size, &tensor));
  EXPECT_EQ(weft_tensor_get(&tensor, 1), -2);
  weft_tensor_free(&tensor);
}

TEST(tensor_files, an_onnx_tensor_gives_its_name) {
  // The scalar uint8 7, named "ids".
  static const char proto[] = "\x10\2\x42\3ids\x4a\1\7";
  weft_tensor_t tensor;
  char *name;
  ASSERT_OK(weft_tensor_load_named(test_write_file("a.pb", proto, sizeof proto - 1).text, &tensor, &name));
  EXPECT_STREQ(name, "ids");
  EXPECT_EQ(weft_tensor_get(&tensor, 0), 7);
  weft_string_free(name);
  weft_tensor_free(&tensor);
  EXPECT_FAILS(weft_tensor_load_named(test_path("absent").text, &tensor, &name), WEFT_ERROR_IO, "No such file");
  EXPECT(!name && !tensor.data);
}
