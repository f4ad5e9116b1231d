// What a .sw file is refused for, and where the message points.
#include <stdio.h>

#include "runtime/base/text.h"
#include "tests/runtime/formats/sw/text.h"
#include "tests/support/allocator.h"
#include "tests/support/files.h"

static void expect_refusal(const char *text, const char *part) {
  weft_graph_t *graph;
  EXPECT_THAT(load_text(text, NULL, &graph) != WEFT_OK, "%.200s loads", text);
  EXPECT_CONTAINS(weft_last_error(), part);
  weft_graph_destroy(graph);
}

TEST(sw_errors, statements) {
  static const char *const cases[][2] = {
      {"output y;", "2:8: unknown name \"y\" | output y;"},
      {"output frob(x);", "2:8: unknown op \"frob\""},
      {"output x +;", "2:11: expected an expression, but found \";\""},
      {"output x output x;", "2:10: expected \";\""},
      {"output 12px;", "2:8: \"12px\" is not a number"},
      {"output 99999999999999999999;", "2:8: the number is too large"},
      {"output 2 ** 63;", "2:10: the result overflows"},
      {"output 1 % 0;", "2:10: division by zero"},
      {"output \"open;", "2:8: the string is not closed"},
      {"/* open", "2:1: the comment is never closed"},
      {"output x + \"a\";", "2:10: a string is not a tensor"},
      {"output [[1, 2], [3]];", "2:8: the list's rows"},
      {"output [1][1];", "2:12: the index must be"},
      {"node y { op: matmul(x, x); }", "2:14: matmul \"y/matmul\": inner sizes differ"},
      {"output softmax(x, dmi: 0);", "2:19: softmax takes no argument \"dmi\""},
      {"output linear(x);", "2:8: linear needs 2 arguments"},
      {"output dropout(x, p: 1);", "2:8: p must be"},
      {"output transformer_block(unsqueeze(x, [0]), n_heads: 2);",
       "2:8: n_heads must be an integer that divides the 3"},
      {"node x { op: 1; }", "2:6: \"x\" is declared twice"},
      {"node y { stream: 1; }", "2:6: node \"y\" has no op"},
      {"node y { op: x; stream: -1; }", "2:25: stream must be"},
      {"node y: Tensor<[2, 4], f32> { op: x; }", "2:6: \"y\" is declared as f32[2,4], but is f32[2,3]"},
      {"input x: f32;", "2:7: \"x\" is declared as f32[], but is f32[2,3]"},
      {"input z: Tensor<[2], complex64>;", "2:22: complex64 is not supported"},
      {"input z: Vector;", "2:10: unknown type \"Vector\""},
      {"input z: Tensor<[1.5], f32>;", "2:18: a dimension must be"},
      {"input z: Tensor<[1,1,1,1,1,1,1,1,1], f32>;", "2:34: a tensor has at most 8"},
      {"param w: Tensor<[N], f32>;", "2:7: parameter \"w\" needs a fixed size"},
      {"param w: f32 { init: \"normal(0)\"; }", "2:22: init must be"},
      {"param w: Tensor<[65536, 65536], f32>;", "2:7: parameter \"w\" takes the parameters past their limit"},
      {"output x; output x;", "2:11: output \"x\" is declared twice"},
      {"", "1:8: graph \"G\" has no output"},
      {"@assert 1 > 2, \"no room\";", "2:1: assertion failed: no room"},
      {"@assert 1 > 2;", "2:1: assertion failed: 1 > 2"},
      {"@assert x > 2;", "2:1: an assertion can use only constants and dimensions"},
      {"output call H(x);", "2:13: unknown graph \"H\""},
      {"output call G(x);", "2:13: graph \"G\" calls itself"},
      {"output repeat(4097) { relu(x) };", "2:15: the count of repeat is more than 4096"},
      {"output repeat(x) { relu(x) };", "2:15: the count of repeat must be"},
      {"output repeat(4096) { repeat(4096) { add(x, x) } };", "more than 262144 nodes"},
      {"output repeat(4096) { repeat(4096) { 1 * 1 } };", "more than 2097152 steps"},
      {"output if true { x };", "2:21: expected \"else\""},
      {"} @grpah H {", "2:3: expected a block such as @graph"},
      {"output x; } @inference { model: H;", "2:33: there is no graph \"H\": the file has G"},
      {"output x; } @training { epochs: \"many\";", "2:33: epochs must be a number"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    char text[256];
    snprintf(text, sizeof text, "@graph G(x: Tensor<[2, 3], f32>) {\n%s\n}", cases[i][0]);
    expect_refusal(text, cases[i][1]);
  }
}

TEST(sw_errors, give_the_file_and_count_characters) {
  static const char text[] = "\xef\xbb\xbf// caf\xc3\xa9\r\n@graph G {\r\n\t/* \xc3\xa9 */ output y;\r\n}\r\n";
  test_path_t path = test_write_file("bad.sw", text, sizeof text - 1);
  char want[sizeof path.text + 64];
  snprintf(want, sizeof want, "%s:3:17: unknown name \"y\" | /* \xc3\xa9 */ output y;", path.text);
  weft_graph_t *graph;
  EXPECT_EQ(weft_graph_load(path.text, NULL, &graph), WEFT_ERROR_FORMAT);
  EXPECT_STREQ(weft_last_error(), want);
  EXPECT_FAILS(weft_graph_load(test_write_file("words.sw", "graph G", 7).text, NULL, &graph), WEFT_ERROR_FORMAT,
               "words.sw:1:1: expected a block");
  EXPECT_FAILS(weft_graph_load(test_write_file("blank.sw", "\n", 1).text, NULL, &graph), WEFT_ERROR_FORMAT,
               "blank.sw:1:1: the file has no @graph");
  EXPECT_FAILS(weft_graph_load(test_write_file("colour.sw", "\33[1m@graph G", 12).text, NULL, &graph),
               WEFT_ERROR_FORMAT, "but found the control character U+001B");
}

TEST(sw_errors, a_declared_result_type_is_checked) {
  expect_refusal("@graph G(x: Tensor<[2, 3], f32>) -> Tensor<[2, 4], f32> { output x; }",
                 "\"G\" is declared as f32[2,4], but is f32[2,3]");
  expect_refusal("@graph G(x: Tensor<[2, 3], f32>) -> Tensor<[2, 3], i64> { output x; }",
                 "\"G\" is declared as i64[2,3], but is f32[2,3]");
  expect_refusal("@graph G(x: Tensor<[2, 3], f32>) -> Tensor<[3], f32> { output x; }",
                 "\"G\" is declared as f32[3], but is f32[2,3]");
  expect_refusal(
      "@graph G(x: Tensor<[2], f32>) { output call H(x); } @graph H(x: Tensor<[2], f32>) -> f32 { output x; }",
      "\"H\" is declared as f32[], but is f32[2]");
  weft_graph_destroy(graph_of("@graph G(x: Tensor<[B, 3], f32>) -> Tensor<[B, 3], f32> { output x; }"));
  weft_graph_destroy(graph_of("@graph G(x: Tensor<[B, S, 3], f32>) -> Tensor<[B, 3], f32> { output x; }"));
}

TEST(sw_errors, a_character_outside_ascii_is_named_unless_it_is_a_space) {
  expect_refusal("@graph G(entrée: f32) { output entrée; }", "1:14: expected \":\", but found \"é\" (U+00E9)");
  expect_refusal("@graph G(x: f32) { output \u2212x; }", "(U+2212): outside strings and comments, only ASCII");
  expect_refusal("@graph G(x: f32) { output \351; }", "a byte that is not UTF-8");
  weft_graph_t *graph = graph_of("@graph\u00a0G(x:\u202ff32)\u3000{ output\u00a0x\u200b; }");
  EXPECT_STREQ(weft_graph_output_name(graph, 0), "x");
  weft_graph_destroy(graph);
  expect_refusal("@graph G {\u00a0output\u00a0y; }", "1:19: unknown name \"y\"");
}

TEST(sw_errors, nesting_is_limited) {
  static const char *const openings[] = {"(", "[", "-", "relu(", "2 ** ", "{ a: ", "if ", "repeat(1) {", "1 + "};
  weft_pool_t pool = {0};
  for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
    weft_text_t text = {.pool = &pool};
    weft_text_append(&text, "@graph G { output ");
    for (int depth = 0; depth < 5000; depth++) weft_text_append(&text, "%s", openings[i]);
    expect_refusal(text.data, *openings[i] == '1' ? "chains more than 256" : "nesting is more than 64 deep");
  }
  weft_text_t text = {.pool = &pool};
  for (int i = 0; i < 20; i++) weft_text_append(&text, "@graph G%d(x: f32) { output call G%d(x); }\n", i, i + 1);
  weft_text_append(&text, "@graph G20(x: f32) { output x; }");
  expect_refusal(text.data, "17:34: calls nest more than 16 deep");
  weft_pool_clear(&pool);
}

TEST(sw_errors, every_prefix_of_a_model_is_refused) {
  static const char text[] =
      "@graph G(x: Tensor<[N, 2], f32>) -> f32 { param w: f32 { init: \"ones\"; } /* c */ node y { op: if N > 1 "
      "{ repeat(2) { mul(x, w) } } else { x * [1e-1, 2][0] }; @hint no_grad; } @assert N > 0, \"a\\\"b\"; output y; }";
  for (size_t length = 1; length < sizeof text; length++) {
    weft_graph_t *graph;
    EXPECT_EQ(weft_graph_load_memory(text, length, NULL, &graph), text[length] ? WEFT_ERROR_FORMAT : WEFT_OK);
    weft_graph_destroy(graph);
  }
}

TEST(sw_errors, any_allocation_may_fail) {
  static const char *const paths[] = {"tests/fuzz/corpus/sw/good_classifier.sw",
                                      "tests/fuzz/corpus/sw/good_language_model.sw"};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    bool has_failed = true;
    for (size_t request = 1; has_failed; request++) {
      test_allocator_t allocator = {0};
      weft_context_t *context;
      ASSERT_OK(test_allocator_context(&allocator, &context));
      size_t before = allocator.requests;
      allocator.failing_request = before + request;
      weft_load_options_t options = WEFT_LOAD_OPTIONS_INIT;
      options.context = context;
      weft_graph_t *graph;
      weft_status_t status = weft_graph_load(paths[i], &options, &graph);
      has_failed = allocator.requests >= allocator.failing_request;
      EXPECT_THAT(status == (has_failed ? WEFT_ERROR_MEMORY : WEFT_OK), "request %zu: %s", request, weft_last_error());
      weft_graph_destroy(graph);
      weft_context_destroy(context);
      EXPECT_EQ(allocator.live, 0);
    }
  }
}
