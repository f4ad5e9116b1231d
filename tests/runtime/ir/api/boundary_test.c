// Classifying a graph's boundary, and validating a declared one.
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/graphs.h"

enum { LABELS = 10 };

// Adds "9,3!>5", "i6" for an init, or "d5" for a drop. `values` is by label.
static void add_op(weft_graph_t *graph, const char *op, weft_value_t *values) {
  if (*op == 'i' || *op == 'd') {
    (*op == 'i' ? weft_init : weft_drop)(graph, values[op[1] - '0']);
    return;
  }
  weft_value_t inputs[LABELS];
  weft_use_t uses[LABELS] = {0};
  weft_node_spec_t spec = {sizeof spec,         "concat",          .inputs = inputs,
                           .uses = uses,        .output_count = 1, .attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", 0)),
                           .attribute_count = 1};
  for (; *op != '>'; op++) {
    if (*op == '!') uses[spec.input_count - 1] = WEFT_USE_CONSUME;
    if (*op >= '0') inputs[spec.input_count++] = values[*op - '0'];
  }
  weft_graph_add_node(graph, &spec, &values[op[1] - '0']);
}

// Each label starts as a buffer named after it.
static weft_graph_t *graph_of(const char *ops, weft_value_t values[LABELS]) {
  weft_graph_t *graph = test_graph();
  for (int i = 0; i < LABELS; i++) values[i] = weft_graph_buffer(graph, (char[]){(char)('0' + i), 0}, F32(2)).value;
  for (; *ops; ops += strcspn(ops, " "), ops += *ops == ' ') add_op(graph, ops, values);
  return graph;
}

static void expect_labels(const weft_value_t *got, size_t count, const weft_value_t *values, const char *want) {
  if (!EXPECT_EQ(count, strlen(want))) return;
  for (size_t i = 0; i < count; i++) EXPECT_EQ(got[i], values[want[i] - '0']);
}

TEST(boundary, follows_from_the_uses) {
  static const char *const rows[][3] = {
      {"9,3>5 5>7 d5", "93", "7"},
      {"4,2,4>8", "42", "8"},
      {"4,2>8 8>9", "42", "89"},
      {"1!>2 2!>3", "1", "3"},
      {"i6 i1 2,1>3", "612", "3"},
      {"d5", "5", ""},
      {"", "", ""},
  };
  for (size_t i = 0; i < WEFT_COUNT(rows); i++) {
    weft_value_t values[LABELS];
    weft_graph_t *graph = graph_of(rows[i][0], values);
    weft_boundary_t *boundary;
    EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
    ASSERT_OK(weft_graph_classify(graph, &boundary));
    expect_labels(boundary->inputs, boundary->input_count, values, rows[i][1]);
    expect_labels(boundary->outputs, boundary->output_count, values, rows[i][2]);
    weft_boundary_destroy(boundary);
    weft_graph_destroy(graph);
  }
}

static void count_fault(void *user, const char *fault) {
  *(int *)user += *fault != 0;
}

static void expect_faults(const weft_graph_t *graph, int want, const char *part) {
  int count = 0;
  EXPECT_FAILS(weft_graph_validate(graph, count_fault, &count), want ? WEFT_ERROR_GRAPH : WEFT_OK, part);
  EXPECT_EQ(count, want);
}

// "?" is an id that the graph lacks.
static void declare(weft_graph_t *graph, void (*call)(weft_graph_t *, const char *, weft_value_t), const char *labels,
                    const weft_value_t *values) {
  for (int i = 0; labels[i]; i++) {
    call(graph, (char[]){(char)('a' + i), 0}, labels[i] == '?' ? 99 : values[labels[i] - '0']);
  }
}

TEST(boundary, is_checked_against_what_is_declared) {
  static const struct {
    const char *ops, *inputs, *outputs;
    int count;
    const char *part;
  } rows[] = {
      {"4,2>8 8>9", "24", "9", 0, ""},
      {"i1 2,1>3", "2", "3", 0, ""},
      {"1>2", "11", "2", 1, "input \"b\": \"1\" is an input already"},
      {"1>2", "1", "22", 1, "is output \"a\" already"},
      {"1>2", "1?", "2", 1, "input \"b\": the graph has no value 99"},
      {"1>2", "1", "?", 1, "output \"a\": the graph has no value 99"},
      {"1>2", "12", "2", 1, "is computed by concat #1"},
      {"1,4>2", "1", "2", 1, "concat #1: uses \"4\", which is neither a declared input nor initialised"},
      {"1,4>2 i4", "1", "2", 1, "neither a declared input nor initialised"},
      {"1>2 2!>3", "1", "2", 1, "is consumed by concat #2"},
      {"1>2 d2", "1", "2", 1, "is consumed by drop #2"},
      {"1>2", "1", "7", 1, "is neither written nor initialised"},
      {"1,4>2 2!>3", "113?", "233", 6, "is output \"b\" already"},
  };
  for (size_t i = 0; i < WEFT_COUNT(rows); i++) {
    weft_value_t values[LABELS];
    weft_graph_t *graph = graph_of(rows[i].ops, values);
    declare(graph, weft_graph_declare_input, rows[i].inputs, values);
    declare(graph, weft_graph_output, rows[i].outputs, values);
    expect_faults(graph, rows[i].count, rows[i].part);
    weft_graph_destroy(graph);
  }
}

TEST(boundary, refuses_a_use_after_the_last) {
  weft_value_t values[LABELS];
  weft_graph_t *graph = graph_of("1!>2 d2", values);
  EXPECT_REFUSED(graph, weft_relu(graph, values[1]), "\"1\", which concat #1 has consumed");
  EXPECT_REFUSED(graph, weft_drop(graph, values[2]), "which drop #2 has consumed");
  EXPECT_REFUSED(graph, weft_memset(graph, (weft_buffer_t){values[1]}, 0), "has consumed");
  EXPECT_REFUSED(graph, weft_init(graph, weft_relu(graph, values[3])), "is computed by relu");
  weft_graph_destroy(graph);
}

TEST(validation, lists_each_cycle_beside_the_other_faults) {
  weft_value_t values[LABELS];
  weft_graph_t *graph = graph_of("1>2 2>3 3>4 4>5 1>6", values);
  weft_node_set_name(graph, 2, "middle");
  weft_graph_add_edge(graph, 3, 1);
  expect_faults(graph, 1, "a cycle: concat #1 -> concat \"middle\" -> concat #3 -> concat #1");
  weft_analysis_t *analysis;
  EXPECT_FAILS(weft_analysis_create(graph, &analysis), WEFT_ERROR_GRAPH, "concat \"middle\" -> concat #3");
  EXPECT(!analysis);
  weft_graph_add_edge(graph, 5, 5);
  weft_graph_add_edge(graph, 1, 77);
  weft_graph_output(graph, "unwritten", values[9]);
  expect_faults(graph, 4, "a cycle: concat #5 -> concat #5");
  EXPECT_CONTAINS(weft_last_error(), "no node 77");
  EXPECT_CONTAINS(weft_last_error(), "unwritten");
  weft_graph_destroy(graph);
}
