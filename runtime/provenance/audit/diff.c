// Comparing two recorded runs of one graph. Only the tensors whose CIDs differ are read.
#include <math.h>

#include "runtime/ir/tensor/type.h"
#include "runtime/provenance/audit/audit.h"
#include "runtime/provenance/audit/difference.h"

typedef struct comparison {
  weft_audit_t *a, *b;
  double tolerance;
  weft_diff_report_t report;
} comparison_t;

static weft_status_t match_graphs(const weft_graph_t *a, const weft_graph_t *b);

static bool same_wiring(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  if (a->input_count != b->input_count || a->output_count != b->output_count) return false;
  for (uint32_t i = 0; i < weft_operand_count(a); i++) {
    const weft_ir_value_t *x = weft_operand(a, i), *y = weft_operand(b, i);
    if (x && y ? x->id != y->id : x != y) return false;
  }
  return true;
}

static bool same_attributes(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  weft_pool_t pool = {.context = a->graph->pool.context};
  weft_text_t x = {.pool = &pool}, y = {.pool = &pool};
  weft_attributes_append_key(a->attributes, &x);
  weft_attributes_append_key(b->attributes, &y);
  bool same = !pool.failed && x.length == y.length && !memcmp(weft_text_string(&x), weft_text_string(&y), x.length);
  weft_pool_clear(&pool);
  return same;
}

static weft_status_t match_nodes(const weft_ir_node_t *a, const weft_ir_node_t *b) {
  WEFT_EXPECT(strcmp(a->op->name, b->op->name) == 0, "node %u is %s in one and %s in the other", a->id, a->op->name,
              b->op->name);
  WEFT_EXPECT(same_wiring(a, b), "%s has other operands", weft_audit_node_label(a, -1).text);
  WEFT_EXPECT(same_attributes(a, b), "%s has other attributes", weft_audit_node_label(a, -1).text);
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) {
    bool matches = a->regions[i] && b->regions[i] ? match_graphs(a->regions[i], b->regions[i]) == WEFT_OK
                                                  : a->regions[i] == b->regions[i];
    WEFT_EXPECT(matches, "%s holds another graph", weft_audit_node_label(a, -1).text);
  }
  return WEFT_OK;
}

// Names, hints and metadata do not count, so neither do the UUIDs that each run may have drawn for itself.
static weft_status_t match_graphs(const weft_graph_t *a, const weft_graph_t *b) {
  WEFT_EXPECT(a->nodes.count == b->nodes.count, "one has %zu nodes and the other %zu", a->nodes.count, b->nodes.count);
  for (size_t i = 0; i < a->nodes.count; i++) WEFT_TRY(match_nodes(a->nodes.items[i], b->nodes.items[i]));
  WEFT_EXPECT(a->values.count == b->values.count && a->inputs.count == b->inputs.count &&
                  a->outputs.count == b->outputs.count && a->states.count == b->states.count,
              "they differ in their inputs, weights, states or outputs");
  for (size_t i = 0; i < a->values.count; i++) {
    const weft_ir_value_t *x = a->values.items[i], *y = b->values.items[i];
    bool matches = x->kind == y->kind && !x->blob == !y->blob;
    if (matches && x->blob)
      matches =
          weft_types_equal(&x->type, &y->type) && !memcmp(x->blob->data, y->blob->data, weft_type_bytes(&x->type));
    WEFT_EXPECT(matches, "value %s is not the same in both", weft_value_label(x).text);
  }
  for (size_t i = 0; i < a->outputs.count; i++)
    WEFT_EXPECT(a->outputs.items[i].value->id == b->outputs.items[i].value->id, "output %zu is another value", i);
  return WEFT_OK;
}

static weft_status_t measure(comparison_t *self, const weft_cid_t *a, const weft_cid_t *b, const char *subject,
                             weft_finding_t *finding) {
  if (weft_cid_is_null(a) || weft_cid_is_null(b)) {
    finding->difference = (weft_difference_t){INFINITY, INFINITY, INFINITY};
    weft_finding_append(finding, "%s is recorded in only one run", subject);
    return WEFT_OK;
  }
  const weft_ir_node_t *node = weft_graph_node(self->a->graph, finding->node);
  weft_yardstick_t yardstick = weft_yardstick_of(node ? node->op : NULL);
  weft_pool_t pool = {.context = self->a->pool.context};
  weft_tensor_t reference, got;
  weft_status_t status = weft_store_get_tensor(self->a->store, a, &pool, &reference);
  if (status == WEFT_OK) status = weft_store_get_tensor(self->b->store, b, &pool, &got);
  if (status == WEFT_OK) weft_measure(&got, &reference, &yardstick, subject, finding);
  weft_pool_clear(&pool);
  WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", subject, weft_last_error());
  return WEFT_OK;
}

// Counts the pair if it differs, and keeps the first that does. The finding comes with its place filled in.
static weft_status_t compare(comparison_t *self, const weft_cid_t *a, const weft_cid_t *b, const char *subject,
                             weft_finding_t finding, uint64_t *count, weft_finding_t *first) {
  if (weft_cid_equal(a, b)) return WEFT_OK;
  WEFT_TRY(measure(self, a, b, subject, &finding));
  if (self->tolerance > 0 && finding.difference.error <= self->tolerance) {
    self->report.tolerated++;
  } else if (++*count == 1) {
    *first = finding;
  }
  return WEFT_OK;
}

static weft_status_t compare_leaves(comparison_t *self, const weft_audit_leaf_t *a, const weft_audit_leaf_t *b) {
  WEFT_EXPECT(a->value->id == b->value->id, "the runs are of different graphs: their leaves are in another order");
  weft_diff_report_t *report = &self->report;
  weft_finding_t place = {.value = a->value->id};
  bool is_output = a->role == WEFT_LEAF_OUTPUT;
  WEFT_TRY(compare(self, &a->cid, &b->cid, weft_leaf_label("", a).text, place,
                   is_output ? &report->differing_results : &report->differing_sources,
                   is_output ? &report->result : &report->source));
  if (!weft_cid_is_null(&a->gradient_cid) && !weft_cid_is_null(&b->gradient_cid)) {
    WEFT_TRY(compare(self, &a->gradient_cid, &b->gradient_cid, weft_leaf_label("the gradient of ", a).text, place,
                     &report->differing_results, &report->result));
  }
  return compare(self, &a->next_cid, &b->next_cid, weft_leaf_label("the next value of ", a).text, place,
                 &report->differing_results, &report->result);
}

static weft_status_t compare_outputs(comparison_t *self, const weft_ir_node_t *node) {
  weft_diff_report_t *report = &self->report;
  uint64_t before = report->differing_nodes;
  for (uint32_t i = 0; i < node->output_count && report->differing_nodes == before; i++) {
    weft_value_t value = node->outputs[i]->id;
    WEFT_TRY(compare(self, &self->a->cids[value], &self->b->cids[value], weft_audit_node_label(node, i).text,
                     (weft_finding_t){.node = node->id, .value = value}, &report->differing_nodes, &report->node));
  }
  return WEFT_OK;
}

weft_status_t weft_audit_diff(weft_audit_t *a, weft_audit_t *b, double tolerance, weft_diff_report_t *out_report) {
  WEFT_REQUIRE(a && b, WEFT_ERROR_ARGUMENT, "a run is NULL");
  WEFT_REQUIRE(out_report && out_report->struct_size, WEFT_ERROR_ARGUMENT, "the report or its struct_size is missing");
  WEFT_REQUIRE(tolerance >= 0 && isfinite(tolerance), WEFT_ERROR_ARGUMENT,
               "the tolerance must be finite and at least 0");
  WEFT_EXPECT(match_graphs(a->graph, b->graph) == WEFT_OK, "the runs are of different graphs: %s", weft_last_error());
  comparison_t self = {.a = a, .b = b, .tolerance = tolerance};
  for (size_t i = 0; i < a->leaves.count; i++)
    WEFT_TRY(compare_leaves(&self, &a->leaves.items[i], &b->leaves.items[i]));
  for (size_t i = 0; i < WEFT_MIN(a->records.count, b->records.count); i++)
    WEFT_TRY(compare_outputs(&self, a->graph->nodes.items[i]));
  weft_write_report(&self.report, sizeof self.report, out_report);
  return WEFT_OK;
}
