// What the blocks and statements of a .sw file leave in the graph.
#include <stdio.h>

#include "runtime/base/text.h"
#include "tests/runtime/formats/sw/text.h"
#include "tests/support/command.h"
#include "tests/support/files.h"

#define LOAD_OPTIONS(...) (&(weft_load_options_t){.struct_size = sizeof(weft_load_options_t), __VA_ARGS__})

static const char model[] =
    "@model { name: \"A \\\"net\\\"\"; version: 2; tags: [\"a\", 0.1] };\n"
    "@types { type Rows = Tensor<[Batch, width], f32>; type Input = Rows; }\n"
    "@graph Forward(x: Input,) -> Tensor<[Batch, 4], f32> {\n"
    "  input x: Rows\n"
    "  param w: Tensor<[width, width * 2], f32> { init: \"uniform(2, 3)\"; frozen: true }\n"
    "  param b: Tensor<[width * 2], f32>;\n"
    "  node h { op: relu(mm(x, w) + b); stream: 1; cost: 4e3; @hint must_preserve; @hint recompute_in_backward;\n"
    "           @hint hot; group: encoder; sizes: [1, width]; shown: true; };\n"
    "  node alias { op: h; @hint no_grad; @hint in_place; }\n"
    "  @assert Batch <= 3 && Batch > 0, \"at most three rows\";\n"
    "  output alias; output again: alias; output -h;\n"
    "}\n"
    "@config { width: 2; }\n";

TEST(sw, nodes_keep_names_hints_and_attributes) {
  weft_graph_t *graph = graph_of(model);
  ASSERT(graph);
  weft_node_t h = node_named(graph, "h");
  weft_node_t product = node_named(graph, "h/matmul");
  EXPECT_STREQ(weft_node_op(graph, h), "relu");
  EXPECT(weft_node_stream(graph, h) == 1 && weft_node_stream(graph, product) == 1);
  EXPECT(weft_node_cost(graph, h) == 4000 && weft_node_cost(graph, product) == WEFT_NO_HINT);
  EXPECT(weft_node_has_hint(graph, h, WEFT_HINT_MUST_PRESERVE) && !weft_node_has_hint(graph, h, WEFT_HINT_NO_GRAD));
  EXPECT(weft_node_has_hint(graph, product, WEFT_HINT_RECOMPUTE));
  EXPECT(weft_node_has_hint(graph, node_named(graph, "alias"), WEFT_HINT_NO_GRAD));
  EXPECT(weft_node_has_hint(graph, node_named(graph, "alias"), WEFT_HINT_IN_PLACE));
  EXPECT_STREQ(weft_node_custom_hint(graph, h, 0), "hot");
  ASSERT(weft_node_attribute_count(graph, h) == 3);
  EXPECT_STREQ(weft_node_find_attribute(graph, h, "group")->as.string, "encoder");
  EXPECT_EQ(weft_node_find_attribute(graph, h, "sizes")->as.integers[1], 2);
  EXPECT(weft_node_find_attribute(graph, h, "shown")->as.boolean);
  EXPECT_EQ(weft_graph_input_count(graph), 1);
  EXPECT_STREQ(weft_graph_output_name(graph, 0), "alias");
  EXPECT_STREQ(weft_graph_output_name(graph, 1), "again");
  EXPECT_STREQ(weft_graph_output_name(graph, 2), "output_2");
  EXPECT_STREQ(weft_graph_metadata(graph, "model.name"), "A \"net\"");
  EXPECT_STREQ(weft_graph_metadata(graph, "model.tags"), "a, 0.1");
  weft_graph_destroy(graph);
}

TEST(sw, parameters_follow_their_initializer_and_the_seed) {
  weft_graph_t *graph = graph_of(model);
  weft_graph_t *other;
  ASSERT_OK(load_text(model, LOAD_OPTIONS(.seed = 1), &other));
  const float *w = weft_value_data(graph, value_named(graph, "w"));
  const float *b = weft_value_data(graph, value_named(graph, "b"));
  for (int i = 0; i < 8; i++) EXPECT(w[i] >= 2 && w[i] <= 3 && b[i / 2] == 0);
  EXPECT(weft_value_is_frozen(graph, value_named(graph, "w")) && !weft_value_is_frozen(graph, value_named(graph, "b")));
  EXPECT(*w != *(const float *)weft_value_data(other, value_named(other, "w")));
  weft_graph_destroy(graph);
  weft_graph_destroy(other);
}

TEST(sw, modules_own_parameters_and_called_graphs_share_theirs) {
  weft_graph_t *graph = graph_of(
      "@graph Gain(x: Tensor<[?, ?, 4], f32>) { param g: f32; node n { op: batch_norm(transpose(x * g)); } output n; }"
      "@graph Main(ids: Tensor<[B, S], i64>) { param table: Tensor<[8, 4], f32>;"
      "  node h { op: embedding(ids, table) + embedding(range(0, S), table); }"
      "  node blocks { op: repeat(2) { transformer_block(h) }; }"
      "  node pair { op: multi_head_attention(h) + multi_head_attention(blocks); }"
      "  node a { op: call Gain(pair); } node b { op: call Gain(h); } output a + b; }");
  ASSERT(graph);
  size_t count;
  EXPECT_OK(weft_graph_list_weights(graph, 0, NULL, &count));
  EXPECT_EQ(count, 1 + 2 * 16 + 2 * 8 + 1 + 2 * 4);
  EXPECT_EQ(weft_value_type(graph, value_named(graph, "blocks.1.up.weight")).dims[0], 16);
  EXPECT(value_named(graph, "pair.key.bias") && value_named(graph, "pair.use2.key.bias"));
  EXPECT(value_named(graph, "Gain.g") && !weft_value_is_frozen(graph, value_named(graph, "a.n.weight")));
  EXPECT(weft_value_is_frozen(graph, value_named(graph, "b.n.running_var")));
  EXPECT(test_agrees_with_unoptimized(graph, TEST_DEFAULTS));
  weft_graph_destroy(graph);
}

TEST(sw, the_form_of_the_text_makes_no_difference) {
  weft_pool_t pool = {0};
  weft_text_t text = {.pool = &pool};
  weft_text_append(&text, "\xef\xbb\xbf/* \xe2\x94\x80 */");
  for (const char *c = model; *c; c++) {
    weft_text_append(&text, *c == '\n' ? "\t// \xc3\xa9\r\n" : "%c", *c);
  }
  weft_graph_t *plain = graph_of(model);
  weft_graph_t *varied = graph_of(text.data);
  EXPECT(plain && varied && weft_graph_equal(plain, varied));
  weft_graph_destroy(plain);
  weft_graph_destroy(varied);
  weft_pool_clear(&pool);
}

TEST(sw, assertions_are_checked_at_binding_and_survive_conversion) {
  test_write_file("model.sw", model, sizeof model - 1);
  expect_success("convert model.sw model.weft");
  expect_success("run model.weft --device cpu --dim Batch=3");
  EXPECT_CONTAINS(weft("run model.sw --device cpu --dim Batch=0").error, "assert \"line 10\": at most three rows");
  result_t result = weft("run model.weft --device cpu --dim Batch=4");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, "at most three rows");
}

TEST(sw, only_nodes_need_an_order) {
  weft_graph_t *early = graph_of("@graph G { input x: f32; param w: f32; node y { op: x * w; } output y; }");
  weft_graph_t *late = graph_of("@graph G { output y; node y { op: x * w; } param w: f32; input x: f32; }");
  EXPECT(early && late && weft_graph_equal(early, late));
  weft_graph_destroy(early);
  weft_graph_destroy(late);
}

TEST(sw, an_assertion_adds_no_step) {
  EXPECT_STEPS(graph_of("@graph G(x: Tensor<[N], f32>) { @assert N > 1; output -x; }"), TEST_DEFAULTS, "neg");
}

TEST(sw, the_command_fills_weights_and_keeps_nodes) {
  static const char text[] = "@graph G { param w: Tensor<[2], u8>; node y { op: w * 2; } output y + 1; }";
  static const char weights[] =
      "\x38\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}   \3\4";
  test_write_file("model.sw", text, sizeof text - 1);
  test_write_file("w.safetensors", weights, sizeof weights - 1);
  EXPECT_CONTAINS(expect_success("run model.sw --device cpu --weights w.safetensors").out, " 7 9");
  EXPECT_CONTAINS(expect_success("run model.sw --device cpu --weights w.safetensors --keep y").out, " 6 8");
}

static const char settings[] =
    "@import \"layers.sw\" as layers;\n"
    "@graph A { output a: 1; } @graph B { output b: 1; } @graph C { output c: 1; }\n"
    "@custom_op mine { signature: (x: f32) -> f32; impl cpu { kernel: \"}\"; # $ } }\n"
    "@metrics M { track loss { every: 1; } } @logging { } @visualizations { };\n"
    "@inference { model: B; generation: { top_p: 0.9; } }\n"
    "@training { model: A; loss: mse_loss; epochs: 5; batch_size: 2 * 32; accumulation_steps: 4; precision: \"bf16\";\n"
    "  optimizer: { type: \"AdamW\"; lr: 3e-4; beta1: 0.1 + 0.2; beta2: 0.95; eps: 1e-8; weight_decay: 0.1; }\n"
    "  lr_schedule: { type: \"cosine\"; warmup_steps: 500; min_lr: 1e-5; };\n"
    "  grad_clip: { type: \"norm\"; max_norm: 1.0; } dataset: { path: \"x.csv\"; } }\n";

TEST(sw, training_becomes_metadata) {
  static const char *const entries[][2] = {{"loss", "mse"},
                                           {"epochs", "5"},
                                           {"batch_size", "64"},
                                           {"accumulation_steps", "4"},
                                           {"precision", "bf16"},
                                           {"optimizer", "adamw"},
                                           {"learning_rate", "0.0003"},
                                           {"beta2", "0.95"},
                                           {"epsilon", "1e-08"},
                                           {"weight_decay", "0.1"},
                                           {"schedule", "cosine"},
                                           {"warmup_steps", "500"},
                                           {"min_learning_rate", "1e-05"},
                                           {"max_gradient_norm", "1"},
                                           {"beta1", "0.30000000000000004"}};
  weft_graph_t *graph = graph_of(settings);
  for (size_t i = 0; graph && i < sizeof entries / sizeof *entries; i++) {
    char key[64];
    snprintf(key, sizeof key, "training.%s", entries[i][0]);
    EXPECT_STREQ(weft_graph_metadata(graph, key), entries[i][1]);
  }
  weft_graph_destroy(graph);
}

TEST(sw, an_unknown_optimizer_stops_only_training) {
  static const char text[] = "@graph G { output 1; } @training { optimizer: { type: \"Lion\"; } }";
  weft_graph_destroy(graph_of(text));
  weft_graph_t *graph;
  EXPECT_FAILS(load_text(text, LOAD_OPTIONS(.for_training = 1), &graph), WEFT_ERROR_UNSUPPORTED,
               "1:55: weft has no optimizer \"Lion\"");
}

static void expect_output(const weft_load_options_t *options, const char *name) {
  weft_graph_t *graph;
  ASSERT_OK(load_text(settings, options, &graph));
  EXPECT_STREQ(weft_graph_output_name(graph, 0), name);
  weft_graph_destroy(graph);
}

TEST(sw, the_options_and_the_blocks_choose_the_graph) {
  expect_output(NULL, "b");
  expect_output(LOAD_OPTIONS(.for_training = 1), "a");
  expect_output(LOAD_OPTIONS(.for_training = 1, .graph = "C"), "c");
}

static void collect(void *user, weft_log_level_t level, const char *message) {
  if (level == WEFT_LOG_NOTICE) weft_text_append(user, "%.*s", (int)(strstr(message, "has no") - message), message);
}

TEST(sw, each_skipped_block_gives_one_warning) {
  weft_pool_t pool = {0};
  weft_text_t log = {.pool = &pool};
  weft_context_t *context;
  ASSERT_OK(weft_context_create(
      &(weft_context_options_t){.struct_size = sizeof(weft_context_options_t), .user = &log, .log = collect},
      &context));
  expect_output(LOAD_OPTIONS(.context = context), "b");
  EXPECT_STREQ(weft_text_string(&log),
               "<memory>:1:1: warning: @import <memory>:3:1: warning: @custom_op <memory>:4:1: warning: @metrics "
               "<memory>:4:41: warning: @logging <memory>:4:54: warning: @visualizations "
               "<memory>:5:24: warning: generation <memory>:9:47: warning: dataset ");
  weft_context_destroy(context);
  weft_pool_clear(&pool);
}
