// Cloning, comparing, dumping and searching a graph that has one of everything.
#include "tests/support/allocator.h"
#include "tests/support/graphs.h"

typedef struct variant {
  int changed, count;  // Which of the choices is made the other way, from 1, and how many there have been.
} variant_t;

#define PICK(usual, other) (++variant->count == variant->changed ? (other) : (usual))

static void add_notes(weft_graph_t *graph, weft_node_t node, variant_t *variant) {
  weft_node_set_name(graph, node, PICK("publish", NULL));
  weft_node_set_stream(graph, node, PICK(2, 0));
  weft_node_set_cost(graph, node, PICK(1.5, 2));
  weft_node_set_hint(graph, node, WEFT_HINT_NO_GRAD, PICK(true, false));
  weft_node_add_custom_hint(graph, node, PICK("hot", "cold"));
  weft_node_set_metadata(graph, node, PICK("team", "group"), "vision");
  weft_node_set_metadata(graph, node, "by", PICK("a\nb", ""));
  weft_graph_add_edge(graph, PICK(1, 2), node);
  weft_node_set_attribute(graph, 2, &WEFT_FLOAT("gain", PICK(0.0, -0.0)));
  weft_node_set_attribute(graph, 2, WEFT_ATTRIBUTES(WEFT_INTS("taps", ((int64_t[]){1, PICK(2, 3)}), 2)));
  weft_node_set_attribute(graph, 2, &WEFT_STRING("mode", PICK("on", "off")));
}

static void add_inner_graphs(const weft_context_t *context, weft_graph_t *graph, weft_value_t x, variant_t *variant) {
  weft_graph_t *inner = NULL;
  weft_value_t y;
  if (weft_graph_create(context, &inner) != WEFT_OK) weft_graph_create(NULL, &inner);
  weft_graph_output(inner, "y", weft_unary(inner, PICK("relu", "tanh"), weft_graph_input(inner, "v", F32(2))));
  weft_child(graph, inner, &x, 1, &y, 1);
  weft_graph_inline(graph, inner, "inlined.", &y, 1, &x, 1);
  weft_graph_output(graph, PICK("result", "answer"), x);
  weft_graph_destroy(inner);
}

static void build(const weft_context_t *context, weft_graph_t *graph, variant_t *variant) {
  weft_graph_symbol(graph, PICK("batch", "rows"));
  weft_graph_buffer(graph, "spare", F32(PICK(1, 2)));
  weft_value_t x = weft_graph_input(graph, "x", F32(2));
  weft_value_t w = weft_graph_weight(graph, "w", &(weft_tensor_t){F32(2), (float[]){NAN, PICK(1.F, 2.F)}});
  weft_buffer_t out = weft_graph_external_buffer(graph, "out", F32(2), PICK(WEFT_MEMORY_HOST, WEFT_MEMORY_PEER), NULL);
  weft_kernel(graph, &(weft_kernel_spec_t){sizeof(weft_kernel_spec_t), .entry = "k", .code = PICK("code", "edoc")});
  const weft_value_t inputs[] = {x, PICK(w, x)};
  const weft_use_t uses[] = {PICK(WEFT_USE_READ, WEFT_USE_CONSUME), WEFT_USE_READ};
  weft_node_spec_t spec = {sizeof spec, .inputs = inputs, .input_count = 2, .output_count = 1, .uses = uses};
  spec.op = PICK("add", "mul");
  weft_graph_add_node(graph, &spec, &x);
  weft_value_set_name(graph, x, PICK("sum", NULL));
  add_notes(graph, weft_memcpy(graph, out, x), variant);
  add_inner_graphs(context, graph, x, variant);
}

static weft_graph_t *sample(variant_t *variant) {
  weft_graph_t *graph = test_graph();
  build(NULL, graph, variant);
  EXPECT_OK(weft_graph_validate(graph, NULL, NULL));
  return graph;
}

TEST(queries, tell_every_difference_and_clone_it) {
  variant_t usual = {0};
  weft_graph_t *graph = sample(&usual);
  for (int changed = 0; changed <= usual.count; changed++) {
    weft_graph_t *other = sample(&(variant_t){.changed = changed});
    weft_graph_t *clone;
    ASSERT_OK(weft_graph_clone(other, &clone));
    EXPECT_THAT(weft_graph_equal(clone, other), "%s", weft_last_error());
    weft_graph_destroy(other);
    EXPECT_THAT(weft_graph_equal(graph, clone) == !changed && weft_graph_equal(clone, graph) == !changed, "choice %d",
                changed);
    weft_graph_destroy(clone);
  }
  weft_graph_destroy(graph);
}

TEST(queries, name_the_difference_from_an_edited_clone) {
  weft_graph_t *graph = sample(&(variant_t){0});
  weft_graph_t *clone;
  ASSERT_OK(weft_graph_clone(graph, &clone));
  weft_node_set_metadata(clone, 3, "team", "audio");
  EXPECT(!weft_graph_equal(graph, clone));
  EXPECT_STREQ(weft_last_error(), "memcpy \"publish\": the metadata differ");
  weft_barrier(clone, NULL, 0);
  EXPECT(!weft_graph_equal(graph, clone));
  EXPECT_STREQ(weft_last_error(), "the graphs have 5 and 6 nodes");
  EXPECT(!weft_graph_equal(graph, NULL) && !weft_graph_equal(NULL, graph));
  weft_graph_destroy(clone);
  EXPECT_FAILS(weft_graph_clone(NULL, &clone), WEFT_ERROR_ARGUMENT, "NULL");
  weft_graph_destroy(graph);
}

TEST(queries, compare_no_bound_pointer) {
  weft_graph_t *graphs[] = {test_graph(), test_graph()};
  for (int i = 0; i < 2; i++) weft_graph_external_buffer(graphs[i], "e", F32(1), WEFT_MEMORY_HOST, &graphs[i]);
  EXPECT(weft_graph_equal(graphs[0], graphs[1]) && weft_graph_is_empty(graphs[0]));
  for (int i = 0; i < 2; i++) weft_graph_destroy(graphs[i]);
}

TEST(queries, find_parts_and_their_neighbours) {
  weft_graph_t *graph = sample(&(variant_t){0});
  EXPECT(!weft_graph_is_empty(graph));
  EXPECT_EQ(weft_graph_find_node(graph, "publish"), 3);
  EXPECT_EQ(weft_graph_find_value(graph, "result"), weft_graph_output_at(graph, 0));
  EXPECT(!weft_graph_find_node(graph, "sum") && !weft_graph_find_value(graph, "publish"));
  EXPECT(!weft_graph_find_node(graph, NULL) && !weft_graph_find_value(NULL, "x"));
  weft_value_t sum = weft_graph_find_value(graph, "sum");
  weft_add(graph, sum, sum);
  weft_node_t consumers[3] = {0};
  EXPECT_EQ(weft_value_consumers(graph, sum, consumers, 2), 3);
  EXPECT(consumers[0] == 3 && consumers[1] == 4 && !consumers[2]);

  weft_buffer_t buffer = weft_graph_raw_buffer(graph, NULL, 4);
  weft_node_t fill = weft_memset(graph, buffer, 0);
  weft_node_t patch = weft_memset_range(graph, buffer, 0, 1, 0);
  weft_node_t drop = weft_drop(graph, sum);
  weft_node_t gate = weft_barrier(graph, &drop, 1);
  weft_graph_add_edge(graph, gate, fill);
  EXPECT(weft_node_is_source(graph, fill) && !weft_node_is_sink(graph, fill) && !weft_node_is_source(graph, patch));
  EXPECT(!weft_node_is_source(graph, drop) && weft_node_is_sink(graph, drop));
  EXPECT(weft_node_is_source(graph, gate) && weft_node_is_sink(graph, gate));
  weft_graph_destroy(graph);
}

TEST(queries, dump_everything_as_text) {
  weft_graph_t *graph = sample(&(variant_t){0});
  char *text;
  ASSERT_OK(weft_graph_dump(graph, &text));
  EXPECT_CONTAINS(text,
                  "input    x  f32[2]\noutput   result = %8  f32[2]\nbuffer   spare  f32[1]\n"
                  "weight   w  f32[2]\nhost     out  f32[2]\n    1  kernel() entry=k");
  EXPECT_CONTAINS(text,
                  "    2  sum: f32[2] = add(x, w) gain=0 taps=[1,2] mode=on\n"
                  "    3  %6: f32[2] = memcpy(write out, sum)  after 1  @stream=2  @cost=1.5  @no-grad"
                  "  @custom=hot  {team: vision, by: a b}  # publish\n"
                  "    4  %7: f32[2] = child(sum)\n       region 0\n         input    v  f32[2]\n");
  weft_string_free(text);
  EXPECT_FAILS(weft_graph_dump(NULL, &text), WEFT_ERROR_ARGUMENT, "NULL");
  weft_graph_destroy(graph);
}

// Gives false once the failing request lies past the last one.
static bool query_while_failing(const weft_graph_t *want, test_allocator_t allocator, size_t padding) {
  weft_context_t *context = NULL;
  weft_graph_t *graph = NULL;
  weft_graph_t *clone = NULL;
  weft_boundary_t *boundary = NULL;
  weft_analysis_t *analysis = NULL;
  char *texts[2] = {0};
  weft_status_t status = test_allocator_context(&allocator, &context);
  if (status == WEFT_OK) status = weft_graph_create(context, &graph);
  // Names that are never used move the ends of the pool's blocks, and so the calls that allocate.
  for (size_t i = 0; i < padding; i++) weft_graph_name_next(graph, "padding");
  weft_graph_name_next(graph, NULL);
  if (status == WEFT_OK) build(context, graph, &(variant_t){0});
  if (status == WEFT_OK) status = weft_graph_validate(graph, NULL, NULL);
  if (status == WEFT_OK) status = weft_graph_clone(graph, &clone);
  if (status == WEFT_OK) status = weft_graph_classify(clone, &boundary);
  if (status == WEFT_OK) status = weft_analysis_create(clone, &analysis);
  if (status == WEFT_OK) status = weft_graph_dump(clone, &texts[0]);
  if (status == WEFT_OK) status = weft_graph_to_dot(clone, &texts[1]);
  bool has_failed = allocator.requests >= allocator.failing_request;
  bool is_right = status == WEFT_OK ? weft_graph_equal(clone, want)
                                    : has_failed && EXPECT_FAILS(status, WEFT_ERROR_MEMORY, "out of host memory");
  for (int i = 0; i < 2; i++) weft_string_free(texts[i]);
  weft_analysis_destroy(analysis);
  weft_boundary_destroy(boundary);
  weft_graph_destroy(clone);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
  return EXPECT_THAT(is_right && !allocator.live, "at request %zu", allocator.failing_request) && has_failed;
}

TEST(queries, survive_each_allocation_failing) {
  weft_graph_t *want = sample(&(variant_t){0});
  for (size_t trial = 0; trial < 512; trial++) {
    test_allocator_t allocator = {.failing_request = 1, .stays_exhausted = trial % 2};
    while (query_while_failing(want, allocator, trial / 2)) allocator.failing_request++;
    ASSERT(allocator.failing_request > 20);
  }
  weft_graph_destroy(want);
}
