// The analysis against its definitions, worked out by brute force, and on graphs of 100,000 nodes.
#include <stdlib.h>

#include "runtime/base/random.h"
#include "tests/support/graphs.h"

enum { NODES = 24, BUFFERS = 10 };

// Arrays are by node id. The edges are derived from the accesses alone, with no use of versions.
typedef struct subject {
  weft_graph_t *graph;
  weft_analysis_t *analysis;
  weft_buffer_t buffers[BUFFERS];
  bool reads[NODES + 1][BUFFERS], writes[NODES + 1][BUFFERS], edges[NODES + 1][NODES + 1];
  double costs[NODES + 1];
} subject_t;

static bool leads_to(const subject_t *self, weft_node_t from, weft_node_t to, weft_node_t avoided) {
  bool is_reached[NODES + 1] = {0};
  weft_node_t queue[NODES] = {from};
  is_reached[from] = true;
  for (size_t next = 0, count = from != avoided; next < count; next++) {
    if (queue[next] == to) return true;
    for (weft_node_t id = 1; id <= NODES; id++) {
      if (!self->edges[queue[next]][id] || id == avoided || is_reached[id]) continue;
      is_reached[queue[count++] = id] = true;
    }
  }
  return false;
}

static void add_access(subject_t *self, weft_node_t node, size_t buffer, weft_argument_kind_t kind) {
  self->reads[node][buffer] = kind != WEFT_ARGUMENT_WRITE;
  self->writes[node][buffer] = kind != WEFT_ARGUMENT_READ;
  for (weft_node_t earlier = node - 1; earlier; earlier--) {
    self->edges[earlier][node] |=
        self->writes[earlier][buffer] || (self->reads[earlier][buffer] && self->writes[node][buffer]);
    if (self->writes[earlier][buffer]) break;
  }
}

// Buffer B has 2^B bytes. Buffer 0 is the output, and control edges may run against the ids.
static void grow(subject_t *self, uint64_t seed) {
  weft_graph_t *graph = self->graph = test_graph();
  for (size_t i = 0; i < BUFFERS; i++) self->buffers[i] = weft_graph_raw_buffer(graph, NULL, (size_t)1 << i);
  uint64_t sparseness = 2 + seed % 16;
  for (weft_node_t node = 1; node <= NODES; node++) {
    weft_argument_t arguments[BUFFERS];
    size_t count = 0;
    for (size_t i = 0; i < BUFFERS; i++) {
      if (weft_random(&seed) % sparseness && (i || node > 1)) continue;
      weft_argument_kind_t kind = WEFT_ARGUMENT_READ + weft_random(&seed) % 3;
      arguments[count++] =
          (weft_argument_t){kind, weft_buffer_read(graph, self->buffers[i]), .buffer = self->buffers[i]};
      add_access(self, node, i, kind);
    }
    weft_host_call(graph, "work", NULL, NULL, arguments, count);
    double cost = (double)(weft_random(&seed) % 6) - 1;
    weft_node_set_cost(graph, node, cost);
    self->costs[node] = cost == WEFT_NO_HINT ? 1 : cost;
  }
  test_output(graph, weft_buffer_read(graph, self->buffers[0]));
  for (int i = 0; i < 8; i++) {
    weft_node_t from = (weft_node_t)(1 + weft_random(&seed) % NODES);
    weft_node_t to = (weft_node_t)(1 + weft_random(&seed) % NODES);
    if (leads_to(self, to, from, WEFT_NONE)) continue;
    weft_graph_add_edge(graph, from, to);
    self->edges[from][to] = true;
  }
}

static bool is_ready(const subject_t *self, weft_node_t node, const bool *is_done) {
  for (weft_node_t id = 1; id <= NODES; id++) {
    if (self->edges[id][node] && !is_done[id]) return false;
  }
  return !is_done[node];
}

static void check_edges_and_order(const subject_t *self) {
  weft_node_list_t order = weft_analysis_order(self->analysis);
  bool is_done[NODES + 1] = {0};
  ASSERT(order.count == NODES);
  for (size_t place = 0; place < NODES; place++) {
    weft_node_t node = 1;
    while (!is_ready(self, node, is_done)) node++;
    is_done[node] = EXPECT_EQ(order.ids[place], node);
    weft_node_list_t before = weft_analysis_predecessors(self->analysis, node);
    weft_node_list_t after = weft_analysis_successors(self->analysis, node);
    for (weft_node_t id = NODES; id; id--) {
      if (self->edges[id][node]) ASSERT(before.count && before.ids[--before.count] == id);
      if (self->edges[node][id]) ASSERT(after.count && after.ids[--after.count] == id);
    }
    EXPECT(!before.count && !after.count);
  }
}

static bool dominates(const subject_t *self, weft_node_t dominator, weft_node_t node) {
  for (weft_node_t root = 1; root <= NODES; root++) {
    if (is_ready(self, root, (bool[NODES + 1]){0}) && leads_to(self, root, node, dominator)) return false;
  }
  return true;
}

static void check_paths(const subject_t *self) {
  for (weft_node_t node = 1; node <= NODES; node++) {
    bool is_reached[NODES + 1];
    weft_analysis_reach(self->analysis, node, is_reached);
    weft_node_t nearest = WEFT_NONE;
    for (weft_node_t id = 1; id <= NODES; id++) {
      bool is_dominator = dominates(self, id, node);
      EXPECT_EQ(is_reached[id], leads_to(self, node, id, WEFT_NONE));
      EXPECT_EQ(weft_analysis_dominates(self->analysis, id, node), is_dominator);
      if (is_dominator && id != node && (!nearest || leads_to(self, nearest, id, WEFT_NONE))) nearest = id;
    }
    EXPECT_EQ(weft_analysis_dominator(self->analysis, node), nearest);
  }
}

static void check_timings(const subject_t *self) {
  double heads[NODES + 1] = {0};
  double tails[NODES + 1] = {0};
  double longest = 0;
  for (int round = 0; round < NODES; round++) {
    for (weft_node_t a = 1; a <= NODES; a++) {
      for (weft_node_t b = 1; b <= NODES; b++) {
        if (self->edges[a][b]) heads[b] = fmax(heads[b], heads[a] + self->costs[a]);
        if (self->edges[a][b]) tails[a] = fmax(tails[a], tails[b] + self->costs[b]);
      }
      longest = fmax(longest, heads[a] + self->costs[a]);
    }
  }
  for (weft_node_t node = 1; node <= NODES; node++) {
    weft_timing_t timing = weft_analysis_timing(self->analysis, node);
    double latest = longest - tails[node] - self->costs[node];
    EXPECT(timing.earliest_start == heads[node] && timing.latest_start == latest &&
           timing.slack == latest - heads[node]);
  }
  weft_node_list_t path = weft_analysis_critical_path(self->analysis);
  double cost = 0;
  for (size_t i = 0; i < path.count; i++) {
    EXPECT(!i || self->edges[path.ids[i - 1]][path.ids[i]]);
    cost += self->costs[path.ids[i]];
  }
  EXPECT(cost == longest && weft_analysis_critical_cost(self->analysis) == longest);
}

static bool is_live(const subject_t *self, size_t buffer, size_t place) {
  const weft_node_t *order = weft_analysis_order(self->analysis).ids;
  bool has_begun = false;
  bool is_needed = buffer == 0;
  bool is_written = false;
  for (size_t i = 0; i < NODES; i++) {
    bool reads = self->reads[order[i]][buffer];
    bool touches = reads || self->writes[order[i]][buffer];
    has_begun |= (touches && i <= place) || (reads && !is_written);
    is_needed |= touches && i >= place;
    is_written |= self->writes[order[i]][buffer];
  }
  return has_begun && is_needed;
}

static void check_liveness(const subject_t *self) {
  uint64_t most = 0;
  size_t fullest = 0;
  for (size_t place = 0; place < NODES; place++) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < BUFFERS; i++) {
      weft_lifetime_t lifetime =
          weft_analysis_lifetime(self->analysis, weft_buffer_read(self->graph, self->buffers[i]));
      EXPECT_EQ(lifetime.begin <= place && place < lifetime.end, is_live(self, i, place));
      bytes += (uint64_t)is_live(self, i, place) << i;
    }
    if (bytes > most) fullest = place;
    most = WEFT_MAX(most, bytes);
  }
  EXPECT_EQ(weft_analysis_peak(self->analysis).bytes, most);
  EXPECT_EQ(weft_analysis_peak(self->analysis).node, weft_analysis_order(self->analysis).ids[fullest]);
}

TEST(analysis, agrees_with_brute_force) {
  for (uint64_t seed = 0; seed < 200; seed++) {
    subject_t self = {0};
    grow(&self, seed);
    ASSERT_OK(weft_analysis_create(self.graph, &self.analysis));
    check_edges_and_order(&self);
    check_paths(&self);
    check_timings(&self);
    check_liveness(&self);
    weft_analysis_destroy(self.analysis);
    weft_graph_destroy(self.graph);
  }
}

// Frees the graph, which an analysis outlives.
static weft_analysis_t *analyze(weft_graph_t *graph) {
  weft_analysis_t *analysis;
  EXPECT_OK(weft_analysis_create(graph, &analysis));
  weft_graph_destroy(graph);
  return analysis;
}

TEST(analysis, orders_a_buffers_reads_and_writes) {
  weft_graph_t *graph = test_graph();
  weft_buffer_t buffer = weft_graph_buffer(graph, "b", F32(2));
  weft_init(graph, buffer.value);
  weft_relu(graph, buffer.value);
  weft_memset(graph, buffer, 1);
  weft_memset(graph, buffer, 2);
  weft_relu(graph, weft_buffer_read(graph, buffer));
  weft_analysis_t *analysis = analyze(graph);
  // Read after init, write after read, write after write, and read after write.
  for (weft_node_t node = 2; node <= 5; node++) {
    weft_node_list_t before = weft_analysis_predecessors(analysis, node);
    EXPECT(before.count && before.ids[before.count - 1] == node - 1);
  }
  weft_analysis_destroy(analysis);
}

TEST(analysis, counts_known_bytes_of_its_own_memory) {
  weft_graph_t *graph = test_graph();
  weft_value_t sum = weft_add(graph, test_input(graph, F32(4)), test_weight(graph, F32(4)));
  weft_value_t open = weft_mul(graph, sum, test_input(graph, F32(weft_graph_symbol(graph, "n"), 4)));
  weft_memcpy(graph, weft_graph_external_buffer(graph, "e", F32(4), WEFT_MEMORY_HOST, NULL), sum);
  weft_analysis_t *analysis = analyze(graph);
  weft_peak_t peak = weft_analysis_peak(analysis);
  EXPECT(peak.bytes == 32 && peak.node == 1 && peak.unsized_count == 2);
  EXPECT(weft_analysis_lifetime(analysis, open).begin == 1 && weft_analysis_lifetime(analysis, open).end == 3);
  weft_analysis_destroy(analysis);
}

TEST(analysis, answers_nothing_for_what_does_not_exist) {
  weft_analysis_t *analyses[] = {analyze(test_graph()), NULL};
  for (size_t i = 0; i < WEFT_COUNT(analyses); i++) {
    const weft_analysis_t *analysis = analyses[i];
    EXPECT(!weft_analysis_order(analysis).count && !weft_analysis_critical_path(analysis).count);
    EXPECT(!weft_analysis_predecessors(analysis, 1).count && !weft_analysis_successors(analysis, WEFT_INVALID).count);
    EXPECT(!weft_analysis_dominator(analysis, 1) && !weft_analysis_dominates(analysis, 0, 0));
    EXPECT(!weft_analysis_lifetime(analysis, 1).end && !weft_analysis_peak(analysis).bytes);
    EXPECT(weft_analysis_timing(analysis, 1).slack == 0 && weft_analysis_critical_cost(analysis) == 0);
    weft_analysis_destroy(analyses[i]);
  }
  EXPECT_FAILS(weft_analysis_create(NULL, analyses), WEFT_ERROR_ARGUMENT, "NULL");
}

enum { LARGE = 100000 };
typedef enum shape { CHAIN, FAN, RANDOM, COMB } shape_t;

// Node N gives value N + 1. A comb's second half joins the two ends of a chain, which is the worst for dominators.
static weft_graph_t *large_graph(shape_t shape) {
  weft_graph_t *graph = test_graph();
  uint64_t seed = 1;
  weft_relu(graph, test_input(graph, F32(1)));
  for (weft_value_t last = 2; last <= LARGE; last++) {
    weft_value_t a = shape == FAN ? 2 : last;
    weft_value_t b = shape == RANDOM ? (weft_value_t)(2 + weft_random(&seed) % (last - 1)) : a;
    if (shape == COMB && last > LARGE / 2) a = LARGE / 2, b = 2;
    weft_add(graph, a, b);
  }
  return graph;
}

TEST(analysis, takes_100000_nodes) {
  static const double lengths[] = {[CHAIN] = LARGE, [FAN] = 2, [RANDOM] = LARGE, [COMB] = LARGE / 2.0};
  static bool is_reached[LARGE + 1];
  for (shape_t shape = CHAIN; shape <= COMB; shape++) {
    weft_graph_t *graph = large_graph(shape);
    weft_graph_t *clone;
    char *text;
    ASSERT_OK(weft_graph_clone(graph, &clone));
    EXPECT(weft_graph_equal(graph, clone));
    weft_graph_destroy(clone);
    EXPECT_OK(weft_graph_dump(graph, &text));
    weft_string_free(text);
    weft_analysis_t *analysis = analyze(graph);
    weft_analysis_reach(analysis, 1, is_reached);
    size_t dominated = 0;
    for (weft_node_t id = 1; id <= LARGE; id++) dominated += is_reached[id] && weft_analysis_dominates(analysis, 1, id);
    EXPECT_EQ(dominated, LARGE);
    EXPECT_NEAR(weft_analysis_critical_cost(analysis), lengths[shape], 0);
    weft_analysis_destroy(analysis);
  }
}
