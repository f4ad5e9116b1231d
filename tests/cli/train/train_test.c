// weft train, on the CPU.
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/cli/fixtures.h"
#include "tests/support/graphs.h"

#define TRAIN "train model.weft --device cpu --input x=x.npy "
#define CLASSIFY TRAIN "--target classes.npy --learning-rate 0.05 --batch-size 8 "

enum { ROWS = 50, FILE_BYTES = 1 << 16 };

// Two scores for each point. A `batch` of 0 leaves that open.
static weft_graph_t *make_model(int64_t batch, weft_value_t *out_scores) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, "x", F32(batch ? batch : weft_graph_symbol(graph, "batch"), 2));
  weft_initializer_t xavier = {.kind = WEFT_INITIALIZER_XAVIER_UNIFORM};
  *out_scores = weft_matmul(graph, x, weft_graph_parameter(graph, "w", F32(2, 2), xavier, 1));
  return graph;
}

static void save_model(weft_graph_t *graph, weft_value_t output) {
  weft_graph_output(graph, "y", output);
  EXPECT_OK(weft_graph_save(graph, test_path("model.weft").text));
  weft_graph_destroy(graph);
}

// A point's class is its larger coordinate, and its values are its coordinates swapped.
static void write_problem(int64_t batch) {
  weft_value_t scores;
  weft_graph_t *graph = make_model(batch, &scores);
  save_model(graph, scores);
  weft_tensor_t points = test_random_tensor(F32(ROWS, 2), 1, 3);
  const float *x = points.data;
  int32_t classes[ROWS];
  double values[ROWS][2];
  for (size_t i = 0; i < ROWS; i++) {
    classes[i] = x[2 * i + 1] > x[2 * i];
    values[i][0] = x[2 * i + 1];
    values[i][1] = x[2 * i];
  }
  save_tensor("x.npy", points.type, points.data);
  save_tensor("classes.npy", WEFT_TYPE(WEFT_I32, ROWS), classes);
  save_tensor("values.npy", WEFT_TYPE(WEFT_F64, ROWS, 2), values);
  free(points.data);
}

static bool files_equal(const char *a, const char *b) {
  static char bytes[2][FILE_BYTES];
  size_t count = test_read_file(a, bytes[0], FILE_BYTES);
  EXPECT(count > 0 && count < FILE_BYTES - 1);
  return count == test_read_file(b, bytes[1], FILE_BYTES) && memcmp(bytes[0], bytes[1], count) == 0;
}

static weft_tensor_t load(const char *name) {
  weft_tensor_t tensor;
  EXPECT_OK(weft_tensor_load(test_path(name).text, &tensor));
  return tensor;
}

// Of out.weft, under weft run.
static double accuracy(void) {
  expect_success("run out.weft --device cpu --input x.npy --output-dir .");
  weft_tensor_t scores = load("output_0.npy");
  weft_tensor_t classes = load("classes.npy");
  int64_t rows = scores.type.dims[0];
  int64_t width = scores.type.dims[1];
  double right = 0;
  for (int64_t row = 0; row < rows; row++) {
    int64_t best = 0;
    for (int64_t i = 1; i < width; i++) {
      if (weft_tensor_get(&scores, row * width + i) > weft_tensor_get(&scores, row * width + best)) best = i;
    }
    right += (double)best == weft_tensor_get(&classes, row);
  }
  weft_tensor_free(&scores);
  weft_tensor_free(&classes);
  return right / (double)rows;
}

static double loss_of(const result_t *result, const char *epoch) {
  const char *line = strstr(result->out, epoch);
  return line ? strtod(strstr(line, "loss") + strlen("loss"), NULL) : NAN;
}

TEST(train_command, learns_classes_and_the_result_runs) {
  write_problem(0);
  result_t result = expect_success(CLASSIFY "--output out.weft --epochs 20");
  EXPECT(loss_of(&result, "epoch 20/20") < loss_of(&result, "epoch 1/20") / 2);
  EXPECT_STREQ(result.error, "");
  EXPECT(accuracy() > 0.95);
  result_t other = expect_success(CLASSIFY "--output other.weft --epochs 20 --seed 1");
  EXPECT(loss_of(&result, "epoch 1/20") != loss_of(&other, "epoch 1/20"));
}

TEST(train_command, an_epoch_counts_each_row_once_with_a_short_last_batch) {
  write_problem(0);
  expect_success("run model.weft --device cpu --input x.npy --output-dir .");
  weft_tensor_t got = load("output_0.npy");
  weft_tensor_t want = load("values.npy");
  double mean = 0;
  for (int i = 0; i < 2 * ROWS; i++) mean += pow(weft_tensor_get(&got, i) - weft_tensor_get(&want, i), 2) / (2 * ROWS);
  result_t result = expect_success(TRAIN "--target values.npy --output out.weft --learning-rate 0 --batch-size 7");
  EXPECT_NEAR(loss_of(&result, "epoch 1/10"), mean, 1e-5);
  EXPECT_NEAR(loss_of(&result, "epoch 10/10"), mean, 1e-5);
  weft_tensor_free(&got);
  weft_tensor_free(&want);
}

TEST(train_command, a_model_may_compute_its_loss_and_give_defaults) {
  write_problem(0);
  weft_value_t scores;
  weft_graph_t *graph = make_model(0, &scores);
  weft_value_t error = weft_sub(graph, scores, weft_graph_input(graph, "wanted", weft_value_type(graph, scores)));
  weft_graph_set_metadata(graph, "training.epochs", "30");
  weft_graph_set_metadata(graph, "training.batch_size", "5");
  weft_graph_set_metadata(graph, "training.learning_rate", "100");
  save_model(graph, weft_mean(graph, weft_mean(graph, weft_mul(graph, error, error), 1, false), 0, false));
  result_t result = expect_success(TRAIN "--target values.npy --output out.weft --optimizer sgd --learning-rate 0.3");
  EXPECT(loss_of(&result, "epoch 30/30") < 1e-6);
}

TEST(train_command, a_model_that_fixes_its_batch_size_learns_what_an_open_one_does) {
  const char *targets[] = {"classes.npy", "values.npy"};
  for (size_t i = 0; i < WEFT_COUNT(targets); i++) {
    char line[256];
    snprintf(line, sizeof line,
             TRAIN
             "--target %s --output out.weft --overwrite --batch-size 8 --optimizer sgd "
             "--learning-rate 0.05 --epochs 3",
             targets[i]);
    write_problem(0);
    result_t open = expect_success(line);
    write_problem(8);
    result_t fixed = expect_success(line);
    EXPECT_STREQ(fixed.error, "");
    EXPECT_NEAR(loss_of(&fixed, "epoch 3/3"), loss_of(&open, "epoch 3/3"), 1e-5);
  }
  expect_one_line(TRAIN "--target classes.npy --output new.weft --batch-size 5", 1, "fix the batch size at 8");
}

TEST(train_command, a_repeated_command_loses_no_work) {
  write_problem(0);
  expect_success(CLASSIFY "--output out.weft --epochs 5");
  expect_success(CLASSIFY "--output same.weft --epochs 5");
  expect_one_line(CLASSIFY "--output out.weft --epochs 1", 1, "--resume goes on from it, and --overwrite replaces it");
  EXPECT(files_equal("out.weft", "same.weft"));
  expect_success(CLASSIFY "--output out.weft --epochs 1 --overwrite");
  EXPECT(!files_equal("out.weft", "same.weft"));
}

TEST(train_command, a_parameter_with_no_initialiser_is_drawn_and_must_be_among_given_weights) {
  static const char source[] =
      "@graph Forward(x: Tensor<[B, 2], f32>) -> Tensor<[B, 2], f32> {\n"
      "  param a: Tensor<[2, 8], f32>;\n  param b: Tensor<[8, 2], f32>;\n"
      "  node h { op: tanh(matmul(x, a)); };\n  node y { op: matmul(h, b); };\n  output y;\n}\n";
  write_problem(0);
  test_write_file("bare.sw", source, strlen(source));
  const char *line =
      "train bare.sw --input x.npy --target classes.npy --learning-rate 0.05 --output out.weft --overwrite";
  expect_success(line);
  EXPECT(accuracy() > 0.9);
  expect_success("convert out.weft first.weft");
  expect_success(line);
  expect_success("convert out.weft second.weft");
  EXPECT(files_equal("first.weft", "second.weft"));

  expect_success("convert bare.sw bare.weft");
  expect_success(
      "train bare.weft --input x.npy --target classes.npy --learning-rate 0.05 --output out.weft --overwrite");
  EXPECT(accuracy() > 0.9);

  static const char header[] = "{\"a\":{\"dtype\":\"F32\",\"shape\":[2,8],\"data_offsets\":[0,64]}}";
  char file[sizeof(uint64_t) + sizeof header - 1 + 64] = {sizeof header - 1};
  memcpy(file + sizeof(uint64_t), header, sizeof header - 1);
  test_write_file("part.safetensors", file, sizeof file);
  expect_one_line("run bare.sw --weights part.safetensors", 1, "no initialiser: b\n");
}

TEST(train_command, a_setting_that_cannot_act_is_refused) {
  write_problem(0);
  expect_one_line(CLASSIFY "--output out.weft --momentum 0.9", 1, "--momentum has no effect without --optimizer sgd");
  expect_one_line(CLASSIFY "--output out.weft --optimizer sgd --beta2 0.9", 1, "--beta2 has no effect without");
  expect_one_line(CLASSIFY "--output out.weft --min-learning-rate 0", 1, "no effect without --schedule cosine");
  expect_one_line(CLASSIFY "--output out.weft --resume --overwrite", 2, "not both");
}

// Earlier versions wrote such checkpoints, with the decay of AdamW spelt out.
TEST(train_command, a_checkpoint_that_did_not_count_rows_resumes) {
  write_problem(8);
  expect_success(CLASSIFY "--optimizer adamw --output whole.weft --epochs 4");
  expect_success(CLASSIFY "--optimizer adamw --weight-decay 0.01 --output out.weft --epochs 2");
  weft_graph_t *checkpoint;
  ASSERT_OK(weft_graph_load(test_path("out.weft").text, NULL, &checkpoint));
  weft_graph_set_metadata(checkpoint, "training.counts_rows", "0");
  EXPECT_OK(weft_graph_save(checkpoint, test_path("out.weft").text));
  weft_graph_destroy(checkpoint);
  EXPECT_CONTAINS(expect_success(CLASSIFY "--optimizer adamw --output out.weft --epochs 4 --resume").error,
                  "resuming out.weft after step 14");
  EXPECT(files_equal("out.weft", "whole.weft"));
}

TEST(train_command, notes_a_softmax_before_cross_entropy) {
  write_problem(0);
  weft_value_t scores;
  weft_graph_t *graph = make_model(0, &scores);
  weft_value_set_name(graph, scores, "scores");
  save_model(graph, weft_softmax(graph, scores, -1));
  EXPECT_CONTAINS(expect_success(CLASSIFY "--output out.weft --epochs 1").error, "see --keep scores");
  EXPECT_STREQ(expect_success(CLASSIFY "--output kept.weft --epochs 1 --keep scores").error, "");
}

static int64_t file_size(const char *name) {
  struct stat found;
  return stat(test_path(name).text, &found) == 0 ? found.st_size : 0;
}

// SIGKILL leaves an epoch's checkpoint, and SIGTERM one from the step that it met.
TEST(train_command, a_killed_run_resumes_to_the_same_bytes) {
  write_problem(0);
  const int signals[] = {SIGKILL, SIGTERM, SIGTERM};
  for (size_t i = 0; i < WEFT_COUNT(signals); i++) {
    unlink(test_path("out.weft").text);
    pid_t child = start_command(CLASSIFY "--accumulation-steps 3 --output out.weft --epochs 100000000 --resume");
    ASSERT(child > 0);
    for (int waited = 0; waited < 30000 && !file_size("out.weft"); waited++) usleep(1000);
    usleep(2000);
    kill(child, signals[i]);
    result_t killed = finish_command(child);
    ASSERT(killed.code == -1);
    EXPECT_CONTAINS(killed.error, signals[i] == SIGTERM ? "--resume goes on from out.weft" : "starts afresh");

    int epochs = (int)file_size("stdout") / 20 + 3;  // An epoch's line is longer than that.
    char line[256];
    snprintf(line, sizeof line, CLASSIFY "--accumulation-steps 3 --output out.weft --epochs %d --resume", epochs);
    EXPECT_CONTAINS(expect_success(line).error, "resuming out.weft after step");
    snprintf(line, sizeof line, CLASSIFY "--accumulation-steps 3 --output whole.weft --overwrite --epochs %d", epochs);
    expect_success(line);
    EXPECT(files_equal("out.weft", "whole.weft"));
  }
}

TEST(train_command, resumes_only_the_same_run) {
  write_problem(0);
  expect_success(CLASSIFY "--output out.weft --epochs 2");
  EXPECT_CONTAINS(expect_success(CLASSIFY "--output out.weft --epochs 2 --resume").out, "already had 2 epochs");
  expect_one_line(CLASSIFY "--output out.weft --resume --learning-rate 1", 1, "another --learning-rate");
  expect_one_line(CLASSIFY "--output out.weft --resume --batch-size 9", 1, "another --batch-size");
  expect_one_line(CLASSIFY "--output out.weft --resume --seed 9", 1, "another --seed");
  expect_one_line(CLASSIFY "--output out.weft --resume --target values.npy", 1, "other data");
  expect_success("convert model.weft plain.weft");
  expect_one_line(CLASSIFY "--output plain.weft --resume", 1, "did not write plain.weft");
  weft_value_t scores;
  weft_graph_t *graph = make_model(0, &scores);
  save_model(graph, weft_tanh(graph, scores));
  expect_one_line(CLASSIFY "--output out.weft --resume", 1, "another model");
}

TEST(train_command, divergence_leaves_the_last_checkpoint) {
  write_problem(0);
  result_t result = weft(TRAIN "--target values.npy --optimizer sgd --learning-rate 1e4 --output out.weft");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, "is not finite at step");
  EXPECT_CONTAINS(result.error, "out.weft is kept from step");
  EXPECT(!strstr(expect_success("run out.weft --device cpu").out, "not finite"));

  // The only loss is taken before the update that overflows.
  expect_success("convert out.weft before.weft");
  expect_one_line(
      "train before.weft --device cpu --input x.npy --target values.npy --optimizer sgd --learning-rate 1e36 "
      "--batch-size 50 --epochs 1 --output out.weft --overwrite",
      1, "weight \"w\" is not finite");
  EXPECT(files_equal("out.weft", "before.weft"));
}

TEST(train_command, names_each_mistake) {
  write_problem(0);
  int64_t classes[ROWS] = {0, 2};
  save_tensor("short.npy", WEFT_TYPE(WEFT_I64, ROWS - 1), classes);
  save_tensor("large.npy", WEFT_TYPE(WEFT_I64, ROWS), classes);
  test_make_link("link.weft", "x.npy");
  expect_one_line(TRAIN "--target classes.npy", 2, "needs a file to write");
  expect_one_line("train model.weft --output out.weft", 2, "needs --input");
  expect_one_line(CLASSIFY "--output x.npy", 2, "not valid for --output");
  expect_one_line(CLASSIFY "--output out.weft --epochs 0", 2, "not valid for --epochs");
  expect_one_line(CLASSIFY "--output out.weft --learning-rate nan", 2, "not valid for --learning-rate");
  expect_one_line(CLASSIFY "--output ./model.weft", 1, "would replace the model");
  expect_one_line(CLASSIFY "--output link.weft", 1, "would replace an input");
  expect_one_line(CLASSIFY "--output nowhere/out.weft", 1, "cannot write nowhere/out.weft");
  expect_one_line(TRAIN "--output out.weft", 1, "needs --target");
  expect_one_line(TRAIN "--output out.weft --target short.npy", 1, "50 rows, but the targets are i64[49]");
  expect_one_line(TRAIN "--output out.weft --target large.npy", 1, "target 1 is 2, but the model's classes are 0 to 1");
  expect_one_line(CLASSIFY "--output out.weft --loss mse", 1, "mean squared error needs f32[batch,2]");
  EXPECT_EQ(file_size("out.weft"), 0);
}

// Three arms that wind round each other, so that no straight line parts them.
static void write_spirals(void) {
  enum { ARMS = 3, POINTS = 300 };
  float points[POINTS][2];
  int64_t classes[POINTS];
  for (int i = 0; i < POINTS; i++) {
    classes[i] = i % ARMS;
    double radius = 0.1 + 0.9 * i / POINTS;
    double angle = 5 * radius + 2 * M_PI * (double)classes[i] / ARMS + 0.2 * sin(i * i);
    points[i][0] = (float)(radius * cos(angle));
    points[i][1] = (float)(radius * sin(angle));
  }
  save_tensor("x.npy", F32(POINTS, 2), points);
  save_tensor("classes.npy", WEFT_TYPE(WEFT_I64, POINTS), classes);
}

TEST(train_command, a_model_with_two_lanes_learns_spirals) {
  write_spirals();
  save_text("spiral.sw",
            "@graph Arms {\n"
            "  input points: Tensor<[N, 2], f32>;\n"
            "  param folds: Tensor<[2, 24], f32> { init: \"xavier_uniform\"; };\n"
            "  param bends: Tensor<[2, 24], f32> { init: \"normal(0, 2)\"; };\n"
            "  param bias: Tensor<[24], f32> { init: \"uniform(-1, 1)\"; };\n"
            "  param head: Tensor<[48, 3], f32> { init: \"xavier_normal\"; };\n"
            "  node folded { op: relu(matmul(points, folds) + bias); stream: 0; };\n"
            "  node bent { op: tanh(matmul(points, bends) + bias); stream: 1; };\n"
            "  node scores { op: matmul(concat(folded, bent, dim: 1), head); };\n"
            "  output scores;\n"
            "}\n"
            "@training { model: Arms; optimizer: { type: \"Adam\"; lr: 0.02; } epochs: 200; batch_size: 50; }\n");
  result_t result = expect_success("train spiral.sw --input points=x.npy --target classes.npy --output out.weft");
  EXPECT_CONTAINS(result.out, "epoch 200/200");
  EXPECT(accuracy() > 0.95);
}
