// weft profile, on the CPU.
#include <jansson.h>

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "tests/support/graphs.h"

#define ODD_NAME "say \"hi\"\\\n%s"

static void write_model(void) {
  weft_graph_t *graph = test_graph();
  weft_value_t x = test_input(graph, F32(4, 8));
  weft_graph_name_next(graph, ODD_NAME);
  test_output(graph, weft_softmax(graph, x, 0));
  test_output(graph, weft_softmax(graph, x, 1));
  weft_node_set_stream(graph, 1, 0);
  weft_node_set_stream(graph, 2, 1);
  EXPECT_OK(weft_graph_save(graph, test_path("model.weft").text));
  weft_graph_destroy(graph);
}

TEST(profile_command, the_report_the_trace_and_the_costs_agree) {
  write_model();
  result_t result = expect_success("profile model.weft --device cpu --json --trace t.json --save-costs costs.weft");
  json_t *report = json_loads(result.out, 0, NULL);
  json_t *step = json_array_get(json_object_get(report, "steps"), 0);
  EXPECT_STREQ(json_string_value(json_array_get(json_object_get(step, "nodes"), 0)), ODD_NAME);
  EXPECT(json_is_null(json_object_get(step, "roofline_us")));

  weft_graph_t *saved;
  ASSERT_OK(weft_graph_load(test_path("costs.weft").text, NULL, &saved));
  EXPECT_NEAR(weft_node_cost(saved, 1), 1e3 * json_real_value(json_object_get(step, "time_us")), 1);

  // The process's name and two lanes' come first.
  json_t *trace = json_load_file(test_path("t.json").text, 0, NULL);
  json_t *events = json_object_get(trace, "traceEvents");
  EXPECT_EQ(json_array_size(events), 5);
  EXPECT_STREQ(json_string_value(json_object_get(json_array_get(events, 3), "name")), "softmax: " ODD_NAME);
  EXPECT(!json_equal(json_object_get(json_array_get(events, 3), "tid"),
                     json_object_get(json_array_get(events, 4), "tid")));
  json_decref(trace);
  json_decref(report);
  weft_graph_destroy(saved);
}

TEST(profile_command, prints_a_table_and_refuses_what_it_cannot_do) {
  write_model();
  result_t result = expect_success("profile model.weft --device cpu --iterations 2");
  EXPECT_CONTAINS(result.out, "weft      softmax: say \"hi\"\\ %s\n");
  EXPECT_CONTAINS(result.out, "the median of 2");
  expect_one_line("profile model.weft --iterations 0", 2, "1 to 10000");
  expect_one_line("profile model.weft --save-costs model.onnx", 2, "OUT.weft");
  result = weft("profile model.weft --device cpu --trace no/t.json");
  EXPECT_EQ(result.code, 1);
  EXPECT_CONTAINS(result.error, "cannot write no/t.json");
}
