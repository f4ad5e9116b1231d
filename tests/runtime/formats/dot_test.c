// Pictures, as Graphviz itself reads them.
#include <jansson.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/support/files.h"
#include "tests/support/graphs.h"

extern char **environ;

// Lays out and frees the text. NULL if Graphviz refuses it.
static json_t *lay_out(char *text) {
  test_path_t source = test_write_file("picture.dot", text, text ? strlen(text) : 0);
  test_path_t result = test_path("picture.json");
  weft_string_free(text);
  char *arguments[] = {"dot", "-Tjson", "-o", result.text, source.text, NULL};
  pid_t child;
  int status = -1;
  if (posix_spawnp(&child, "dot", NULL, NULL, arguments, environ) == 0) waitpid(child, &status, 0);
  EXPECT_THAT(status == 0, "Graphviz's dot failed, or is not installed");
  return json_load_file(result.text, 0, NULL);
}

// How many items of the list have `value` under `key`.
static size_t count_with(const json_t *list, const char *key, const char *value) {
  size_t count = 0;
  for (size_t i = 0; i < json_array_size(list); i++) {
    const char *found = json_string_value(json_object_get(json_array_get(list, i), key));
    count += found && strcmp(found, value) == 0;
  }
  return count;
}

// Frees the picture.
static void expect_drawn(json_t *picture, size_t object_count, const char *line, size_t line_count) {
  const json_t *objects = json_object_get(picture, "objects");
  size_t count = 0;
  for (size_t i = 0; i < json_array_size(objects); i++) {
    count += count_with(json_object_get(json_array_get(objects, i), "_ldraw_"), "text", line);
  }
  EXPECT_EQ(json_array_size(objects), object_count);
  EXPECT_THAT(count == line_count, "\"%s\" is drawn %zu times, not %zu", line, count, line_count);
  json_decref(picture);
}

static json_t *draw_graph(const weft_graph_t *graph) {
  char *text;
  EXPECT_OK(weft_graph_to_dot(graph, &text));
  return lay_out(text);
}

static void expect_name_drawn_as(const char *name, const char *want) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = weft_graph_input(graph, name, F32(weft_graph_symbol(graph, name)));
  weft_graph_name_next(graph, name);
  weft_graph_output(graph, name, weft_relu(graph, x));
  expect_drawn(draw_graph(graph), 3, want, 3);
  weft_plan_t *plan;
  char *text;
  EXPECT_OK(weft_plan_create(graph, NULL, &(weft_tensor_t){.type = F32(4)}, &plan));
  EXPECT_OK(weft_plan_to_dot(plan, &text));
  expect_drawn(lay_out(text), 1, want, 1);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}

TEST(dot, keeps_names_as_text) {
  static const char *const literal[] = {"a\"]; x -> y; z [label=\"", "\\N \\G \\l \\n \\\" ends\\",
                                        "<b>html</b> {a|b} &amp; &#65; %s", "\303\251 \346\227\245 // /* #"};
  for (size_t i = 0; i < WEFT_COUNT(literal); i++) expect_name_drawn_as(literal[i], literal[i]);
  expect_name_drawn_as("a\nb\rc\33d\177e\302\233f", "a b c d e f");
  expect_name_drawn_as("\377 \300\257 \355\240\200 \357\277\277 \364\220\200\200 \342\202", "? ?? ??? ??? ???? ??");
  static char endless[100001];
  char cut[] = "0123456789012345678901234567890123456789...";
  memset(endless, '\\', sizeof endless - 1);
  memset(cut, '\\', 40);
  expect_name_drawn_as(endless, cut);
}

TEST(dot, draws_each_kind_of_edge_and_inner_graphs) {
  weft_graph_t *graph = test_graph();
  weft_graph_t *inner = test_graph();
  weft_value_t x = test_input(graph, F32(2));
  weft_value_t y;
  test_output(inner, weft_tanh(inner, test_input(inner, F32(2))));
  weft_child(graph, inner, &x, 1, &y, 1);
  weft_node_t fill = weft_memset(graph, (weft_buffer_t){x}, 0);
  weft_barrier(graph, &fill, 1);
  json_t *picture = draw_graph(graph);
  const json_t *edges = json_object_get(picture, "edges");
  EXPECT(count_with(edges, "style", "dotted") == 1 && count_with(edges, "style", "dashed") == 1);
  EXPECT_EQ(count_with(edges, "label", " write"), 1);
  expect_drawn(picture, 9, "tanh", 1);
  weft_graph_destroy(inner);
  weft_graph_destroy(graph);
}

CUDA_PLAN_TEST(dot, shows_a_plans_lanes_and_critical_path) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(64, 64));
  for (int32_t stream = 0; stream < 2; stream++) {
    weft_value_t y = weft_softmax(graph, x, 1);
    weft_node_set_stream(graph, weft_value_producer(graph, y), stream);
    y = weft_unary(graph, stream ? "sin" : "cos", y);
    weft_node_set_stream(graph, weft_value_producer(graph, y), stream);
    test_output(graph, y);
    x = test_input(graph, F32(64, 64));
  }
  weft_tensor_t input = {.type = F32(64, 64)};
  weft_plan_t *plan;
  char *text;
  ASSERT_OK(weft_plan_create(graph, NULL, (weft_tensor_t[]){input, input, input}, &plan));
  ASSERT_OK(weft_plan_to_dot(plan, &text));
  json_t *picture = lay_out(text);
  const json_t *steps = json_object_get(picture, "objects");
  const json_t *edges = json_object_get(picture, "edges");
  ASSERT(json_array_size(steps) == 4);
  const char *fill = json_string_value(json_object_get(json_array_get(steps, 0), "fillcolor"));
  EXPECT_EQ(count_with(steps, "fillcolor", fill), 2);
  EXPECT(count_with(steps, "penwidth", "2.5") == 2 && count_with(edges, "penwidth", "2.5") == 1);
  EXPECT_EQ(count_with(edges, "style", "dashed"), 2);
  json_decref(picture);
  weft_plan_destroy(plan);
  weft_graph_destroy(graph);
}
