// Giving nodes their UUIDs, of version 4.
#include <openssl/rand.h>

#include "runtime/ir/graph/graph.h"
#include "weft/recorder.h"

static const char PATTERN[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";

// The characters that may stand at a place of the pattern. Their count divides 256, so a random byte picks one fairly.
static const char *choices(char place) {
  if (place == 'x') return "0123456789abcdef";
  if (place == 'y') return "89ab";
  return place == '4' ? "4" : "-";
}

static bool is_uuid(const char *text) {
  if (!text || strlen(text) != strlen(PATTERN)) return false;
  for (size_t i = 0; PATTERN[i]; i++) {
    if (!strchr(choices(PATTERN[i]), text[i])) return false;
  }
  return true;
}

static weft_status_t assign(weft_graph_t *graph, weft_node_t node) {
  unsigned char random[sizeof PATTERN];
  WEFT_REQUIRE(RAND_bytes(random, sizeof random) == 1, WEFT_ERROR_INTERNAL, "there are no random bytes for a UUID");
  char uuid[sizeof PATTERN] = {0};
  for (size_t i = 0; PATTERN[i]; i++) uuid[i] = choices(PATTERN[i])[random[i] % strlen(choices(PATTERN[i]))];
  weft_node_set_metadata(graph, node, WEFT_UUID_KEY, uuid);
  return weft_graph_report(graph);
}

// Inlining a graph twice repeats its metadata. The first node to have a UUID keeps it.
static weft_status_t assign_all(weft_graph_t *graph, weft_table_t *taken) {
  for (weft_node_t node = 1; node <= graph->nodes.count; node++) {
    const char *uuid = weft_node_metadata(graph, node, WEFT_UUID_KEY);
    if (is_uuid(uuid) && !weft_table_get_string(taken, uuid)) {
      WEFT_CHECK_MEMORY(weft_table_put_string(taken, uuid, graph));
    } else {
      WEFT_TRY(assign(graph, node));
    }
  }
  return WEFT_OK;
}

weft_status_t weft_graph_assign_uuids(weft_graph_t *graph) {
  WEFT_TRY(weft_graph_report(graph));
  weft_pool_t pool = {.context = graph->pool.context};
  weft_status_t status = assign_all(graph, &(weft_table_t){.pool = &pool});
  weft_pool_clear(&pool);
  return status;
}
