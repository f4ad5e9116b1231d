// weft_serving [--quick] [MODEL]: what a service pays for a launch, for new pointers and for a request, as JSON. Exits
// with 3 if a target is missed. docs/reference/benchmarks.md gives the method.
#include <string.h>

#include "bench/serving/serving.h"

enum { MISSED_A_TARGET = 3 };

// Stands in for a text model where none is given.
static weft_graph_t *build_embedding(void) {
  static float table[2][8];
  weft_graph_t *graph;
  check_weft(weft_graph_create(NULL, &graph));
  weft_value_t ids = weft_graph_input(graph, "ids", WEFT_TYPE(WEFT_I64, 1, weft_graph_symbol(graph, "tokens")));
  weft_value_t rows = weft_graph_weight(graph, "table", &(weft_tensor_t){WEFT_TYPE(WEFT_F32, 2, 8), table});
  weft_graph_output(graph, "rows", weft_embedding(graph, rows, ids));
  return graph;
}

// Prints the member "missed", and gives its length.
static size_t judge(const launch_costs_t *costs) {
  const struct {
    bool is_met;
    const char *text;
  } targets[] = {{costs->weft_us - costs->bare_us <= 1, "a launch within 1 us of cudaGraphLaunch"},
                 {costs->patch_us <= 5, "a patch within 5 us a node"},
                 {costs->host_growth_bytes <= 1 << 20, "host memory flat within 1 MiB"},
                 {costs->device_growth_bytes <= 0, "device memory flat"}};
  size_t missed = 0;
  printf("  \"missed\": [");
  for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
    if (!targets[i].is_met) printf("%s\"%s\"", missed++ ? ", " : "", targets[i].text);
  }
  puts("]");
  return missed;
}

int main(int argc, char **argv) {
  bool is_quick = argc > 1 && strcmp(argv[1], "--quick") == 0;
  const char *path = argv[1 + is_quick];
  check(argc <= 2 + is_quick && (!path || path[0] != '-'), "usage: weft_serving [--quick] [MODEL]");
  effort_t effort = is_quick ? (effort_t){3, 200, 4, 32} : (effort_t){1000, 1000000, 2000, 512};
  weft_graph_t *graph = path ? NULL : build_embedding();
  if (path) check_weft(weft_graph_load(path, NULL, &graph));

  launch_costs_t costs = measure_launches(&effort);
  puts("{");
  report_requests(graph, &effort);
  weft_graph_destroy(graph);
  printf("  \"bare_launch_us\": %.3f,\n  \"launch_us\": %.3f,\n  \"patch_us_per_node\": %.3f,\n", costs.bare_us,
         costs.weft_us, costs.patch_us);
  printf("  \"launches\": %zu,\n  \"host_growth_bytes\": %lld,\n  \"device_growth_bytes\": %lld,\n", effort.launches,
         (long long)costs.host_growth_bytes, (long long)costs.device_growth_bytes);
  size_t missed = judge(&costs);
  puts("}");
  return missed && !is_quick ? MISSED_A_TARGET : EXIT_SUCCESS;
}
