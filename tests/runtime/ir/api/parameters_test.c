// Seeded parameters, a graph's metadata and the frozen flag.
#include <math.h>

#include "tests/support/files.h"
#include "tests/support/graphs.h"

static const weft_initializer_t normal = {WEFT_INITIALIZER_NORMAL, 0, 1};

TEST(parameters, have_the_mean_and_deviation_of_their_initialiser) {
  const double fan_in = 40 * 9;
  const double fan_out = 100 * 9;
  const struct {
    weft_initializer_t initializer;
    double mean, deviation;
    bool is_normal;
  } cases[] = {
      {{WEFT_INITIALIZER_ZEROS, 0, 0}, 0, 0, false},
      {{WEFT_INITIALIZER_ONES, 0, 0}, 1, 0, false},
      {{WEFT_INITIALIZER_NORMAL, 3, 2}, 3, 2, true},
      {{WEFT_INITIALIZER_UNIFORM, 1, 4}, 2.5, 3 / sqrt(12), false},
      {{WEFT_INITIALIZER_XAVIER_UNIFORM, 0, 0}, 0, sqrt(2 / (fan_in + fan_out)), false},
      {{WEFT_INITIALIZER_XAVIER_NORMAL, 0, 0}, 0, sqrt(2 / (fan_in + fan_out)), true},
      {{WEFT_INITIALIZER_KAIMING_UNIFORM, 0, 0}, 0, sqrt(2 / fan_in), false},
      {{WEFT_INITIALIZER_KAIMING_NORMAL, 0, 0}, 0, sqrt(2 / fan_in), true},
  };
  weft_graph_t *graph = test_graph();
  weft_type_t type = F32(100, 40, 3, 3);
  int64_t count = weft_type_count(&type);
  for (size_t c = 0; c < WEFT_COUNT(cases); c++) {
    const float *data = weft_value_data(graph, weft_graph_parameter(graph, "w", type, cases[c].initializer, c));
    double sum = 0;
    double squares = 0;
    double farthest = 0;
    for (int64_t i = 0; i < count; i++) {
      double offset = data[i] - cases[c].mean;
      sum += offset;
      squares += offset * offset;
      farthest = fmax(farthest, fabs(offset));
    }
    EXPECT_NEAR(sum / (double)count, 0, 0.02 * cases[c].deviation);
    EXPECT_NEAR(sqrt(squares / (double)count), cases[c].deviation, 0.02 * cases[c].deviation);
    EXPECT_EQ(farthest > 1.74 * cases[c].deviation, cases[c].is_normal);
  }
  weft_graph_destroy(graph);
}

static float draw(weft_graph_t *graph, const char *name, uint64_t seed) {
  return *(const float *)weft_value_data(graph, weft_graph_parameter(graph, name, F32(1), normal, seed));
}

TEST(parameters, depend_on_the_seed_and_the_name_alone) {
  weft_graph_t *graph = test_graph();
  float first = draw(graph, "a", 1);
  EXPECT(draw(graph, "b", 1) != first && draw(graph, "a", 2) != first && draw(graph, "a", 1) == first);
  EXPECT_REFUSED(graph, weft_graph_parameter(graph, "w", F32(-1), normal, 0), "every dimension must be known");
  EXPECT_REFUSED(graph, weft_graph_parameter(graph, "w", WEFT_TYPE(WEFT_I32, 2), normal, 0), "needs a float type");
  weft_initializer_t backwards = {WEFT_INITIALIZER_UNIFORM, 2, 1};
  EXPECT_REFUSED(graph, weft_graph_parameter(graph, "w", F32(2), backwards, 0), "parameter \"w\": uniform(2, 1)");
  weft_graph_destroy(graph);
}

// Also checks that the file gives the graph back.
static int saved_minor_version(const weft_graph_t *graph) {
  weft_graph_t *loaded;
  EXPECT_OK(weft_graph_save(graph, test_path("graph.weft").text));
  EXPECT_OK(weft_graph_load(test_path("graph.weft").text, NULL, &loaded));
  EXPECT_THAT(weft_graph_equal(graph, loaded), "%s", weft_last_error());
  weft_graph_destroy(loaded);
  char start[32];
  test_read_file("graph.weft", start, sizeof start);
  return strstr(start, "version")[strlen("version") + 2];
}

TEST(parameters, metadata_and_the_frozen_flag_are_copied_compared_and_saved) {
  weft_graph_t *graph = test_graph();
  weft_value_t weight = weft_graph_parameter(graph, "w", F32(2), normal, 0);
  weft_value_t result = weft_relu(graph, weight);
  test_output(graph, result);
  EXPECT_EQ(saved_minor_version(graph), 0);
  weft_value_set_frozen(graph, weight, true);
  weft_value_set_frozen(graph, result, true);
  EXPECT_EQ(saved_minor_version(graph), 3);
  weft_graph_set_metadata(graph, "b", "old");
  weft_graph_set_metadata(graph, "", "\xff");
  weft_graph_set_metadata(graph, "b", "new");
  EXPECT_EQ(saved_minor_version(graph), 3);

  weft_graph_t *copy;
  ASSERT_OK(weft_graph_clone(graph, &copy));
  EXPECT_STREQ(weft_graph_metadata_key(copy, 0), "b");
  EXPECT_STREQ(weft_graph_metadata(copy, "b"), "new");
  EXPECT(!weft_graph_metadata_key(copy, 2) && !weft_graph_metadata(copy, "c") && weft_graph_equal(graph, copy));
  weft_value_set_frozen(copy, weight, false);
  EXPECT(!weft_graph_equal(graph, copy));
  weft_value_set_frozen(copy, weight, true);
  weft_graph_set_metadata(copy, "b", "other");
  EXPECT(!weft_graph_equal(graph, copy));

  weft_value_t inlined;
  weft_graph_t *inner = graph;
  weft_graph_inline(copy, inner, "inner.", NULL, 0, &inlined, 1);
  EXPECT(weft_value_is_frozen(copy, inlined));
  EXPECT(weft_value_is_frozen(copy, weft_node_input(copy, weft_value_producer(copy, inlined), 0)));
  weft_graph_destroy(copy);
  weft_graph_destroy(graph);
}
