// Walking a graph's named weights, exchanging their blobs, and copying a graph with its weights as they are now.
#include "runtime/ir/api/weights.h"

#include "runtime/ir/build/region.h"
#include "weft/queries.h"

// Visiting

static weft_status_t visit_within(const weft_graph_t *graph, weft_graph_visitor_t *visit, void *user,
                                  weft_table_t *seen) {
  WEFT_TRY(visit(user, graph));
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_graph_t *const *regions = graph->nodes.items[n]->regions;
    for (int i = 0; i < WEFT_MAX_REGIONS && regions[i]; i++) {
      if (weft_table_get_pointer(seen, regions[i])) continue;
      WEFT_CHECK_MEMORY(weft_table_put_pointer(seen, regions[i], regions[i]));
      WEFT_TRY(visit_within(regions[i], visit, user, seen));
    }
  }
  return WEFT_OK;
}

weft_status_t weft_graph_visit(const weft_graph_t *graph, weft_graph_visitor_t *visit, void *user) {
  weft_pool_t pool = {.context = graph->pool.context};
  weft_status_t status = visit_within(graph, visit, user, &(weft_table_t){.pool = &pool});
  weft_pool_clear(&pool);
  return status;
}

typedef struct listing {
  weft_table_t names;
  weft_weight_t *weights;
  size_t capacity;
} listing_t;

static weft_status_t list_weights(void *user, const weft_graph_t *graph) {
  listing_t *listing = user;
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    if (!weft_value_is_named_weight(value) || weft_table_get_string(&listing->names, value->name)) continue;
    if (listing->names.count < listing->capacity) {
      WEFT_CHECK_MEMORY(weft_blob_data(value->blob));
      listing->weights[listing->names.count] = (weft_weight_t){value->name, {value->type, value->blob->data}};
    }
    WEFT_CHECK_MEMORY(weft_table_put_string(&listing->names, value->name, value));
  }
  return WEFT_OK;
}

weft_status_t weft_graph_list_weights(const weft_graph_t *graph, size_t capacity, weft_weight_t *out_weights,
                                      size_t *out_count) {
  WEFT_REQUIRE(out_count && (out_weights || !capacity), WEFT_ERROR_ARGUMENT, "out_weights or out_count is NULL");
  *out_count = 0;
  WEFT_TRY(weft_graph_report(graph));
  weft_pool_t pool = {.context = graph->pool.context};
  listing_t listing = {.names.pool = &pool, .weights = out_weights, .capacity = capacity};
  weft_status_t status = weft_graph_visit(graph, list_weights, &listing);
  if (status == WEFT_OK) *out_count = listing.names.count;
  weft_pool_clear(&pool);
  return status;
}

// Exchanging

typedef struct exchange {
  weft_blob_chooser_t *choose;
  void *user;
  weft_pool_t pool;
  weft_table_t successors;  // From a region to its changed copy, or to itself.
  WEFT_LIST(weft_graph_t *) copies;
} exchange_t;

static weft_blob_t *chosen(const exchange_t *self, const weft_ir_value_t *value) {
  return weft_value_is_named_weight(value) ? self->choose(self->user, value) : value->blob;
}

static void apply(const exchange_t *self, weft_graph_t *graph) {
  graph->has_handles = false;
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_ir_value_t *value = graph->values.items[i];
    weft_blob_t *old = value->blob;
    if (!old) continue;
    value->blob = weft_blob_retain(chosen(self, value));
    weft_blob_release(old);
    graph->has_handles |= value->blob->keeper != NULL;
  }
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_graph_t **regions = graph->nodes.items[n]->regions;
    for (int i = 0; i < WEFT_MAX_REGIONS && regions[i]; i++) {
      weft_graph_t *old = regions[i];
      weft_graph_t *successor = weft_table_get_pointer(&self->successors, old);
      regions[i] = weft_graph_retain(successor ? successor : old);
      weft_graph_destroy(old);
      graph->has_handles |= regions[i]->has_handles;
    }
  }
}

static weft_status_t find_successor(exchange_t *self, weft_graph_t *region);

// Does all that can fail.
static weft_status_t find_successors(exchange_t *self, const weft_graph_t *graph, bool *out_changes) {
  *out_changes = false;
  for (size_t n = 0; n < graph->nodes.count; n++) {
    weft_graph_t *const *regions = graph->nodes.items[n]->regions;
    for (int i = 0; i < WEFT_MAX_REGIONS && regions[i]; i++) {
      WEFT_TRY(find_successor(self, regions[i]));
      *out_changes |= weft_table_get_pointer(&self->successors, regions[i]) != regions[i];
    }
  }
  for (size_t i = 0; !*out_changes && i < graph->values.count; i++)
    *out_changes = chosen(self, graph->values.items[i]) != graph->values.items[i]->blob;
  return WEFT_OK;
}

static weft_status_t find_successor(exchange_t *self, weft_graph_t *region) {
  if (weft_table_get_pointer(&self->successors, region)) return WEFT_OK;
  bool changes;
  WEFT_TRY(find_successors(self, region, &changes));
  weft_graph_t *successor = region;
  if (changes) {
    WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->copies, NULL));
    WEFT_TRY(weft_graph_copy_exactly(region, &successor));
    self->copies.items[self->copies.count - 1] = successor;
    apply(self, successor);
    weft_region_survey(successor);
  }
  return weft_table_put_pointer(&self->successors, region, successor) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

weft_status_t weft_graph_exchange_weights(weft_graph_t *graph, weft_blob_chooser_t *choose, void *user) {
  exchange_t self = {.choose = choose, .user = user, .pool.context = graph->pool.context};
  self.successors.pool = &self.pool;
  bool changes;
  weft_status_t status = find_successors(&self, graph, &changes);
  if (status == WEFT_OK && changes) apply(&self, graph);
  for (size_t i = 0; i < self.copies.count; i++) weft_graph_destroy(self.copies.items[i]);
  weft_pool_clear(&self.pool);
  return status;
}

// Handles

typedef struct handles {
  weft_keeper_t *keeper;
  weft_pool_t pool;
  weft_table_t spellings;  // One address for each name.
  weft_table_t by_identity;
  WEFT_LIST(weft_blob_t *) all;
} handles_t;

typedef struct identity {
  const char *name;
  const weft_blob_t *blob;
} identity_t;

static identity_t identity_of(const handles_t *self, const weft_ir_value_t *weight) {
  return (identity_t){weft_table_get_string(&self->spellings, weight->name), weight->blob};
}

static weft_blob_t *choose_handle(void *user, const weft_ir_value_t *weight) {
  const handles_t *self = user;
  identity_t identity = identity_of(self, weight);
  return weft_table_get(&self->by_identity, &identity, sizeof identity);
}

static weft_status_t create_handles(void *user, const weft_graph_t *graph) {
  handles_t *self = user;
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (!weft_value_is_named_weight(value) || choose_handle(self, value)) continue;
    if (!identity_of(self, value).name)
      WEFT_CHECK_MEMORY(weft_table_put_string(&self->spellings, value->name, (void *)value->name));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&self->pool, self->all, NULL));
    weft_blob_t *handle = self->all.items[self->all.count - 1] =
        weft_handle_create(self->pool.context, self->keeper, value->blob);
    identity_t identity = identity_of(self, value);
    WEFT_CHECK_MEMORY(handle && weft_table_put(&self->by_identity, &identity, sizeof identity, handle));
  }
  return WEFT_OK;
}

weft_status_t weft_graph_add_handles(weft_graph_t *graph, weft_keeper_t *keeper) {
  handles_t self = {keeper, .pool.context = graph->pool.context};
  self.spellings.pool = self.by_identity.pool = &self.pool;
  weft_status_t status = weft_graph_visit(graph, create_handles, &self);
  if (status == WEFT_OK && self.all.count) status = weft_graph_exchange_weights(graph, choose_handle, &self);
  for (size_t i = 0; i < self.all.count; i++) weft_blob_release(self.all.items[i]);
  weft_pool_clear(&self.pool);
  return status;
}

static weft_blob_t *choose_contents(void *user, const weft_ir_value_t *weight) {
  (void)user;
  return weight->blob->keeper ? weft_handle_contents(weight->blob) : weight->blob;
}

static weft_status_t recall_contents(void *user, const weft_graph_t *graph) {
  (void)user;
  for (size_t i = 0; i < graph->values.count; i++) {
    weft_blob_t *blob = graph->values.items[i]->blob;
    WEFT_CHECK_MEMORY(!blob || weft_blob_data(blob));
  }
  return WEFT_OK;
}

weft_status_t weft_graph_copy(const weft_graph_t *graph, weft_graph_t **out_graph) {
  *out_graph = NULL;
  if (!graph) return weft_graph_report(graph);
  if (graph->has_handles) WEFT_TRY(weft_graph_visit(graph, recall_contents, NULL));
  WEFT_TRY(weft_graph_copy_exactly(graph, out_graph));
  weft_status_t status = graph->has_handles ? weft_graph_exchange_weights(*out_graph, choose_contents, NULL) : WEFT_OK;
  if (status != WEFT_OK) {
    weft_graph_destroy(*out_graph);
    *out_graph = NULL;
  }
  return status;
}

weft_status_t weft_graph_clone(const weft_graph_t *graph, weft_graph_t **out_graph) {
  WEFT_REQUIRE(out_graph, WEFT_ERROR_ARGUMENT, "out_graph is NULL");
  return weft_graph_copy(graph, out_graph);
}
