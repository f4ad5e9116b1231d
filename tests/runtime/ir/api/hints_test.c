// What is set on a node is read back: its name, attributes, hints, metadata and control edges.
#include "tests/support/graphs.h"

static weft_graph_t *two_barriers(void) {
  weft_graph_t *graph = test_graph();
  weft_barrier(graph, NULL, 0);
  weft_barrier(graph, (weft_node_t[]){1}, 1);
  return graph;
}

TEST(notes, keep_every_hint) {
  weft_graph_t *graph = two_barriers();
  EXPECT(weft_node_stream(graph, 1) == WEFT_NO_HINT && weft_node_cost(graph, 1) == WEFT_NO_HINT);
  weft_node_set_stream(graph, 1, 0);
  weft_node_set_cost(graph, 1, 2.5);
  EXPECT(weft_node_stream(graph, 1) == 0 && weft_node_cost(graph, 1) == 2.5);
  weft_node_set_stream(graph, 1, WEFT_NO_HINT);
  EXPECT_EQ(weft_node_stream(graph, 1), WEFT_NO_HINT);
  for (weft_hint_t hint = 1; hint <= WEFT_HINT_RECOMPUTE; hint *= 2) {
    weft_node_set_hint(graph, 1, hint, true);
    for (weft_hint_t other = 1; other <= WEFT_HINT_RECOMPUTE; other *= 2) {
      EXPECT_EQ(weft_node_has_hint(graph, 1, other), other == hint);
    }
    weft_node_set_hint(graph, 1, hint, false);
  }
  weft_node_add_custom_hint(graph, 1, "hot");
  weft_node_add_custom_hint(graph, 1, "hot");
  weft_node_add_custom_hint(graph, 1, "cold");
  EXPECT_STREQ(weft_node_custom_hint(graph, 1, 1), "cold");
  EXPECT(!weft_node_custom_hint(graph, 1, 2) && !weft_node_custom_hint(graph, 2, 0));
  EXPECT(weft_node_control_edge(graph, 2, 0) == 1 && !weft_node_control_edge(graph, 2, 1));
  EXPECT_OK(weft_graph_status(graph));
  weft_graph_destroy(graph);
}

TEST(notes, keep_metadata_in_order) {
  weft_graph_t *graph = two_barriers();
  char value[] = "first";
  weft_node_set_metadata(graph, 1, "z", "old");
  weft_node_set_metadata(graph, 1, "a", value);
  weft_node_set_metadata(graph, 1, "z", "");
  value[0] = 0;
  EXPECT_STREQ(weft_node_metadata_key(graph, 1, 0), "z");
  EXPECT_STREQ(weft_node_metadata(graph, 1, "z"), "");
  EXPECT_STREQ(weft_node_metadata(graph, 1, "a"), "first");
  EXPECT(!weft_node_metadata_key(graph, 1, 2) && !weft_node_metadata(graph, 1, "b"));
  weft_graph_destroy(graph);
}

TEST(notes, keep_every_kind_of_attribute) {
  weft_graph_t *graph = two_barriers();
  const weft_attribute_t given[] = {
      WEFT_INT("int", 1),
      WEFT_INT("int", INT64_MIN),
      WEFT_FLOAT("float", 0.1),
      WEFT_STRING("string", "text"),
      {"bool", WEFT_ATTRIBUTE_BOOL, .as.boolean = true},
      WEFT_INTS("ints", ((int64_t[]){4, 5}), 2),
      {"floats", WEFT_ATTRIBUTE_FLOATS, 2, {.reals = (double[]){1, 2.5}}},
      {"strings", WEFT_ATTRIBUTE_STRINGS, 2, {.strings = (const char *[]){"a", "b"}}},
  };
  for (size_t i = 0; i < WEFT_COUNT(given); i++) weft_node_set_attribute(graph, 1, &given[i]);
  ASSERT(weft_node_attribute_count(graph, 1) == 7);
  for (size_t i = 1; i < WEFT_COUNT(given); i++) {
    const weft_attribute_t *found = weft_node_find_attribute(graph, 1, given[i].name);
    ASSERT(found == weft_node_attribute(graph, 1, i - 1));
    EXPECT(found->kind == given[i].kind && found->count == given[i].count);
  }
  const weft_attribute_t *kept = weft_node_attribute(graph, 1, 0);
  EXPECT(kept[0].as.integer == INT64_MIN && kept[1].as.real == 0.1 && kept[3].as.boolean);
  EXPECT(kept[4].as.integers[1] == 5 && kept[5].as.reals[1] == 2.5);
  EXPECT_STREQ(kept[2].as.string, "text");
  EXPECT_STREQ(kept[6].as.strings[1], "b");
  weft_graph_destroy(graph);
}

TEST(notes, display_a_name_or_else_the_id) {
  weft_graph_t *graph = two_barriers();
  weft_node_set_name(graph, 1, "gate");
  EXPECT_STREQ(weft_node_display_name(graph, 1).text, "gate");
  EXPECT_STREQ(weft_node_display_name(graph, 2).text, "#2");
  char accents[401] = {0};
  for (size_t i = 0; i < 400; i++) accents[i] = "\303\251"[i % 2];
  weft_node_set_name(graph, 1, accents);
  EXPECT_EQ(strlen(weft_node_display_name(graph, 1).text), 254);
  weft_node_set_name(graph, 1, NULL);
  EXPECT_STREQ(weft_node_display_name(graph, 1).text, "#1");
  weft_graph_destroy(graph);
}

#define EXPECT_SETTER_REFUSED(graph, call, part) EXPECT_REFUSED(graph, ((call), WEFT_INVALID), part)

TEST(notes, refuse_what_is_out_of_range) {
  weft_graph_t *graph = two_barriers();
  weft_node_t fill = weft_memset(graph, weft_graph_raw_buffer(graph, "b", 4), 0);
  EXPECT_SETTER_REFUSED(graph, weft_node_set_stream(graph, 1, -2), "barrier #1: a stream hint");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_cost(graph, 1, NAN), "cost hint");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_cost(graph, 1, -2), "cost hint");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_cost(graph, 1, INFINITY), "cost hint");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_hint(graph, 1, 2 * WEFT_HINT_RECOMPUTE, true), "no such hint");
  EXPECT_SETTER_REFUSED(graph, weft_node_add_custom_hint(graph, 1, NULL), "NULL");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_metadata(graph, 1, "key", NULL), "a key and a value");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_attribute(graph, 1, NULL), "NULL");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_attribute(graph, fill, &WEFT_INT("byte", 1)), "fixed");
  EXPECT_SETTER_REFUSED(graph, weft_node_set_name(graph, 9, "x"), "no node 9");
  EXPECT_SETTER_REFUSED(graph, weft_graph_add_edge(graph, WEFT_NONE, 1), "no node 0");
  weft_graph_destroy(graph);
}

static void expect_nothing(const weft_graph_t *graph, uint32_t id) {
  EXPECT(weft_node_stream(graph, id) == WEFT_NO_HINT && weft_node_cost(graph, id) == WEFT_NO_HINT);
  EXPECT(!weft_node_has_hint(graph, id, WEFT_HINT_NO_GRAD) && !weft_node_custom_hint(graph, id, 0));
  EXPECT(!weft_node_metadata(graph, id, "k") && !weft_node_metadata_key(graph, id, 0));
  EXPECT(!weft_node_control_edge(graph, id, 0) && !weft_node_find_attribute(graph, id, "k"));
  EXPECT(!weft_node_region(graph, id, 0) && !weft_node_code(graph, id, NULL));
  EXPECT(!weft_node_is_source(graph, id) && !weft_node_is_sink(graph, id));
  EXPECT(!weft_value_consumers(graph, id, NULL, 0) && !weft_value_first_version(graph, id));
}

TEST(notes, are_empty_for_what_does_not_exist) {
  weft_graph_t *graph = two_barriers();
  expect_nothing(graph, WEFT_NONE);
  expect_nothing(graph, 3);
  expect_nothing(graph, WEFT_INVALID);
  weft_node_set_stream(NULL, 1, 0);
  weft_node_set_metadata(NULL, 1, "k", "v");
  weft_graph_add_edge(NULL, 1, 2);
  expect_nothing(NULL, 1);
  weft_graph_destroy(graph);
}
