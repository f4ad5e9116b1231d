// Hints, control edges, buffers and regions change how a random graph runs, and never what it gives.
#include "runtime/plan/plan.h"
#include "tests/support/device.h"
#include "tests/support/files.h"
#include "tests/support/random_graph.h"
#include "tests/support/running.h"

// Every plan has passed the checker, which compiling ends with.
static bool gives_serial_result(const weft_graph_t *hinted, uint64_t seed, const weft_engine_options_t *options) {
  weft_graph_t *plain = test_random_graph(seed);
  weft_session_t *want = test_run(plain, TEST_OPTIONS(.unoptimized = 1, .max_lanes = 1), 2);
  weft_session_t *got = test_run(hinted, options, 2);
  double tolerance = options->precision == WEFT_PRECISION_FP16 ? TEST_F16_ERROR : TEST_F32_ERROR;
  bool agrees = test_outputs_agree(got, want, tolerance) && EXPECT_OK(weft_session_run(got)) &&
                test_outputs_agree(got, want, tolerance);
  weft_session_destroy(got);
  weft_session_destroy(want);
  weft_graph_destroy(plain);
  return EXPECT_THAT(agrees, "with seed %llu", (unsigned long long)seed);
}

TEST(hinted_graphs, round_trip_and_give_their_serial_result_in_any_legal_order) {
  test_path_t path = test_path("graph.weft");
  for (uint32_t seed = 0; seed < test_seed_count(1000); seed++) {
    weft_graph_t *graph = test_hinted_graph(seed);
    weft_graph_t *loaded = NULL;
    if (EXPECT_OK(weft_graph_save(graph, path.text)) && EXPECT_OK(weft_graph_load(path.text, NULL, &loaded))) {
      EXPECT_THAT(weft_graph_equal(graph, loaded), "seed %u: %s", seed, weft_last_error());
      gives_serial_result(
          loaded, seed,
          TEST_OPTIONS(.device = WEFT_DEVICE_REFERENCE, .shuffle_seed = seed + 1, .unoptimized = seed % 4 == 1,
                       .precision = seed % 4 == 2 ? WEFT_PRECISION_FP16 : WEFT_PRECISION_MODEL));
    }
    weft_graph_destroy(loaded);
    weft_graph_destroy(graph);
  }
}

static bool has_origin(const weft_step_info_t *step, weft_node_t node) {
  for (size_t i = 0; i < step->origin_count; i++) {
    if (step->origins[i] == node) return true;
  }
  return false;
}

// Each step of `before` has a path to each step of `after`.
static bool is_ordered(const weft_plan_t *plan, weft_node_t before, weft_node_t after) {
  for (size_t a = 0; a < plan->info.step_count; a++) {
    uint32_t lane = plan->steps[a].info.lane;
    for (size_t b = 0; has_origin(&plan->steps[a].info, before) && b < plan->info.step_count; b++) {
      // What converts or copies an output comes after the node proper, and is named after it.
      bool is_own = plan->steps[a].node->lineage.is_pinned && plan->steps[b].node->lineage.is_pinned;
      if (is_own && has_origin(&plan->steps[b].info, after) &&
          weft_plan_clock(plan, b)[lane] < weft_plan_clock(plan, a)[lane])
        return false;
    }
  }
  return true;
}

TEST(hinted_graphs, keep_their_control_edges_and_streams) {
  for (uint64_t seed = 0; seed < test_seed_count(300); seed++) {
    weft_graph_t *graph = test_hinted_graph(seed);
    weft_plan_t *plan = test_plan(graph, TEST_DEFAULTS);
    for (weft_node_t node = 1; plan && node <= weft_graph_node_count(graph); node++) {
      weft_node_t before = weft_node_control_edge(graph, node, 0);
      EXPECT_THAT(!before || is_ordered(plan, before, node), "seed %llu loses the edge to node %u",
                  (unsigned long long)seed, node);
    }
    for (size_t a = 0; plan && a < plan->info.step_count; a++) {
      for (size_t b = 0; b < a; b++) {
        uint32_t streams[] = {plan->steps[a].node->lineage.stream, plan->steps[b].node->lineage.stream};
        if (streams[0] && streams[1])
          EXPECT_EQ(plan->steps[a].info.lane == plan->steps[b].info.lane, streams[0] == streams[1]);
      }
    }
    weft_plan_destroy(plan);
    weft_graph_destroy(graph);
  }
}

TEST(gpu_hinted_graphs, give_their_serial_result) {
  if (!test_gpu_present()) return;
  for (uint64_t seed = 0; seed < test_seed_count(10); seed++) {
    weft_graph_t *graph = test_hinted_graph(seed);
    gives_serial_result(graph, seed, TEST_OPTIONS(.device = WEFT_DEVICE_CUDA));
    weft_graph_destroy(graph);
  }
}
