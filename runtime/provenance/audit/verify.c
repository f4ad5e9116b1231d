// Recomputing a recorded run. Each node gets its recorded inputs, so the nodes are independent, an error cannot grow
// from one to the next, and many can share an engine.
#include <math.h>

#include "runtime/base/context.h"
#include "runtime/engine/engine.h"
#include "runtime/ir/api/edit.h"
#include "runtime/ir/graph/signature.h"
#include "runtime/ir/tensor/type.h"
#include "runtime/provenance/audit/audit.h"
#include "runtime/provenance/audit/difference.h"
#include "runtime/provenance/audit/tolerance.h"
#include "weft/precision.h"
#include "weft/state.h"

enum { DEFAULT_BATCH_BYTES = 256 << 20, MOST_BATCH_NODES = 1024 };

typedef struct verifier {
  weft_audit_t *audit;
  weft_verify_options_t options;
  weft_engine_options_t engine;
  weft_precision_t coarsest;  // Of the run's and its nodes'.
  weft_verify_report_t report;
  weft_pool_t pool;
  const int64_t *sizes;  // Of the graph's symbols.
  double *noises;        // By node.
} verifier_t;

// A graph on its way to a launch. Starts with only its pool's context set.
typedef struct trial {
  weft_pool_t pool;
  weft_graph_t *graph;
  WEFT_LIST(weft_tensor_t) inputs;
  weft_session_t *session;
} trial_t;

static void end_trial(trial_t *trial) {
  weft_session_destroy(trial->session);
  weft_graph_destroy(trial->graph);
  weft_pool_clear(&trial->pool);
}

static weft_status_t open_session(verifier_t *self, trial_t *trial) {
  weft_engine_t *engine;
  WEFT_TRY(weft_engine_create(trial->graph, &self->engine, &engine));
  self->report.device = self->engine.device = weft_engine_device(engine)->device;
  self->report.batches++;
  engine->allows_overflow = true;  // What was recorded is judged, whatever it is.
  weft_status_t status = weft_session_create(engine, &trial->session);
  weft_engine_destroy(engine);
  for (size_t i = 0; status == WEFT_OK && i < trial->inputs.count; i++)
    status = weft_session_set_input(trial->session, weft_graph_input_name(trial->graph, i), &trial->inputs.items[i]);
  return status;
}

static double tolerance_of(const verifier_t *self, weft_dtype_t dtype) {
  if (!weft_dtype_is_float(dtype)) return 0;
  if (self->options.tolerance > 0) return self->options.tolerance;
  return weft_rounding_tolerance(dtype, self->coarsest, self->audit->level == WEFT_RECORD_BOUNDARY);
}

// Compares what is recorded under `cid` with what was recomputed. The finding comes with its place filled in.
static weft_status_t judge(verifier_t *self, const weft_cid_t *cid, const weft_tensor_t *recomputed,
                           const char *subject, weft_finding_t finding) {
  const weft_ir_node_t *node = weft_graph_node(self->audit->graph, finding.node);
  weft_dtype_t dtype = recomputed->type.dtype;
  bool is_fp16 = dtype == WEFT_F32 && self->coarsest == WEFT_PRECISION_FP16;
  weft_yardstick_t yardstick = weft_yardstick_of(node ? node->op : NULL);
  if (is_fp16) yardstick.overflow = 65504;
  yardstick.noise = is_fp16 || dtype == WEFT_F16 ? 0x1p-24 : 0x1p-126;
  yardstick.noise =
      dtype == WEFT_F64 ? self->noises[finding.node] * 0x1p-29 : yardstick.noise + self->noises[finding.node];
  weft_pool_t pool = {.context = self->pool.context};
  weft_tensor_t recorded;
  weft_status_t status = weft_store_get_tensor(self->audit->store, cid, &pool, &recorded);
  if (status == WEFT_OK) weft_measure(&recorded, recomputed, &yardstick, subject, &finding);
  weft_pool_clear(&pool);
  WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", subject, weft_last_error());
  if (finding.difference.error <= tolerance_of(self, dtype)) {
    self->report.largest_error = fmax(self->report.largest_error, finding.difference.error);
    return WEFT_OK;
  }
  weft_finding_append(&finding, " when recomputed; the tolerance is %g", tolerance_of(self, dtype));
  self->report.finding = finding;
  return weft_fail(WEFT_ERROR_FORMAT, "%s", finding.text);
}

// The failure is the machine's, and says nothing of the record.
static bool stops_everything(weft_status_t status) {
  return status == WEFT_ERROR_NO_DEVICE || status == WEFT_ERROR_DEVICE_LOST || status == WEFT_ERROR_MEMORY;
}

// Notes the thread's message as the reason why a node, or for NULL the whole graph, cannot be recomputed.
static void give_up(verifier_t *self, const weft_ir_node_t *node) {
  weft_finding_t *finding = &self->report.finding;
  self->report.unverified_nodes += node ? 1 : self->audit->graph->nodes.count;
  if (*finding->text) return;
  finding->node = node ? node->id : WEFT_NONE;
  weft_finding_append(finding, "%s cannot be recomputed: %s", node ? weft_audit_node_label(node, -1).text : "the graph",
                      weft_last_error());
}

// An owned buffer starts as zeros, whatever a record says.
static weft_status_t load_value(verifier_t *self, trial_t *trial, const weft_ir_value_t *value, weft_tensor_t *out) {
  if (value->kind == WEFT_VALUE_BUFFER) {
    out->type = value->type;
    weft_dims_resolve(self->sizes, out->type.dims, WEFT_MAX(out->type.rank, 0));
    WEFT_EXPECT(weft_type_is_static(&out->type), "the inputs do not give a buffer its size");
    WEFT_CHECK_MEMORY(out->data = weft_pool_allocate(&trial->pool, weft_type_bytes(&out->type) + 1, 1));
    return WEFT_OK;
  }
  const weft_cid_t *cid = weft_audit_value_cid(self->audit, value->id);
  WEFT_REQUIRE(cid, WEFT_ERROR_UNSUPPORTED, "its input %s is not recorded", weft_value_label(value).text);
  return weft_store_get_tensor(self->audit->store, cid, &trial->pool, out);
}

// A sum whose terms cancel is all rounding, which is in proportion to its inputs and grows with its length.
static double summing_noise(const weft_tensor_t *inputs, size_t count) {
  double least = 1, longest = 0;
  for (size_t i = 0; i < count; i++) {
    double typical = weft_dtype_is_float(inputs[i].type.dtype) ? weft_typical_size(&inputs[i]) : 0;
    if (typical == 0) continue;
    least = fmin(least, typical);
    longest = fmax(longest, (double)weft_type_count(&inputs[i].type));
  }
  return 0x1p-22 * least * sqrt(longest);
}

static weft_status_t add_node(verifier_t *self, trial_t *trial, const weft_ir_node_t *node) {
  WEFT_REQUIRE(!(node->op->traits & WEFT_OP_ON_HOST), WEFT_ERROR_UNSUPPORTED, "it calls the application");
  weft_graph_t *graph = trial->graph;
  weft_value_t *ids = WEFT_NEW(&trial->pool, weft_value_t, weft_operand_count(node));
  WEFT_CHECK_MEMORY(ids);
  size_t first = trial->inputs.count;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input) continue;
    weft_tensor_t tensor;
    WEFT_TRY(load_value(self, trial, input, &tensor));
    if (input->kind == WEFT_VALUE_LITERAL) {
      ids[i] = weft_graph_literal(graph, &tensor);
    } else {
      ids[i] = weft_graph_input(graph, weft_pool_format(&trial->pool, "%u.%u", node->id, i), tensor.type);
      WEFT_CHECK_MEMORY(WEFT_PUSH(&trial->pool, trial->inputs, tensor));
    }
  }
  if (isinf(weft_yardstick_of(node->op).most_typical) && trial->inputs.count > first)
    self->noises[node->id] = summing_noise(trial->inputs.items + first, trial->inputs.count - first);
  weft_ir_node_t model = *node;
  model.attributes = weft_attributes_resolve(node, self->sizes, &trial->pool);
  WEFT_CHECK_MEMORY(!trial->pool.failed);
  weft_value_t *values = ids + node->input_count;
  const weft_ir_node_t *added = weft_edit_add(graph, model, ids, values);
  weft_precision_t precision = weft_node_precision(self->audit->graph, node->id);
  if (added && precision) weft_node_set_precision(graph, added->id, precision);
  for (uint32_t i = 0; i < node->output_count; i++) {
    WEFT_REQUIRE(weft_audit_value_cid(self->audit, node->outputs[i]->id), WEFT_ERROR_UNSUPPORTED,
                 "its output %u is not recorded", i);
    weft_graph_output(graph, weft_pool_format(&trial->pool, "%u.%u", node->id, i), values[i]);
  }
  return weft_graph_report(graph);
}

static weft_status_t launch_nodes(verifier_t *self, trial_t *trial, weft_ir_node_t *const *nodes, size_t count) {
  WEFT_TRY(weft_graph_create(self->pool.context, &trial->graph));
  for (size_t n = 0; n < count; n++) {
    if (nodes[n]->output_count) WEFT_TRY(add_node(self, trial, nodes[n]));
  }
  if (!trial->graph->outputs.count) return WEFT_OK;
  WEFT_TRY(open_session(self, trial));
  return weft_session_run(trial->session);
}

static weft_status_t judge_nodes(verifier_t *self, trial_t *trial, weft_ir_node_t *const *nodes, size_t count) {
  for (size_t n = 0, output = 0; n < count; n++) {
    for (uint32_t i = 0; i < nodes[n]->output_count; i++) {
      weft_tensor_t recomputed;
      weft_value_t value = nodes[n]->outputs[i]->id;
      WEFT_TRY(weft_session_output(trial->session, output++, &recomputed));
      WEFT_TRY(judge(self, &self->audit->cids[value], &recomputed, weft_audit_node_label(nodes[n], i).text,
                     (weft_finding_t){.node = nodes[n]->id, .value = value}));
    }
    self->report.verified_nodes++;
  }
  return WEFT_OK;
}

// A batch that cannot run is halved, until the nodes that are to blame stand alone.
static weft_status_t verify_batch(verifier_t *self, weft_ir_node_t *const *nodes, size_t count) {
  trial_t trial = {.pool.context = self->pool.context};
  weft_status_t launched = launch_nodes(self, &trial, nodes, count);
  weft_status_t status = launched == WEFT_OK ? judge_nodes(self, &trial, nodes, count) : launched;
  if (launched != WEFT_OK && !stops_everything(launched) && count == 1) give_up(self, nodes[0]);
  end_trial(&trial);
  if (launched == WEFT_OK || stops_everything(launched)) return status;
  if (count == 1) return WEFT_OK;
  WEFT_TRY(verify_batch(self, nodes, count / 2));
  return verify_batch(self, nodes + count / 2, count - count / 2);
}

static weft_status_t count_bytes(verifier_t *self, const weft_ir_node_t *node, uint64_t *bytes) {
  for (uint32_t i = 0; node->output_count && i < weft_operand_count(node); i++) {
    const weft_ir_value_t *value = weft_operand(node, i);
    const weft_cid_t *cid = value ? weft_audit_value_cid(self->audit, value->id) : NULL;
    if (!cid) continue;
    weft_type_t type;
    weft_status_t status = weft_store_tensor_type(self->audit->store, cid, &type);
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_audit_node_label(node, -1).text, weft_last_error());
    *bytes += weft_type_bytes(&type);
  }
  return WEFT_OK;
}

static weft_status_t verify_nodes(verifier_t *self) {
  weft_ir_node_t *const *nodes = self->audit->graph->nodes.items;
  size_t count = self->audit->graph->nodes.count;
  uint64_t budget = self->options.batch_bytes ? self->options.batch_bytes : DEFAULT_BATCH_BYTES;
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    for (uint64_t bytes = 0; end < count && end - begin < MOST_BATCH_NODES; end++) {
      WEFT_TRY(count_bytes(self, nodes[end], &bytes));
      if (bytes > budget && end > begin) break;
    }
    weft_log(self->pool.context, WEFT_LOG_PROGRESS, "recomputing nodes %zu to %zu of %zu", begin + 1, end, count);
    WEFT_TRY(verify_batch(self, nodes + begin, end - begin));
  }
  return WEFT_OK;
}

// The recorded gradients become outputs too. `places` receives, by value, the index of its output plus 1.
static weft_status_t launch_graph(verifier_t *self, trial_t *trial, size_t *places) {
  const weft_audit_t *audit = self->audit;
  WEFT_TRY(weft_graph_copy(audit->graph, &trial->graph));
  for (size_t i = 0; i < audit->graph->outputs.count; i++) places[audit->graph->outputs.items[i].value->id] = i + 1;
  for (size_t i = 0; i < audit->leaves.count; i++) {
    const weft_audit_leaf_t *leaf = &audit->leaves.items[i];
    weft_value_t gradient = audit->gradients[leaf->value->id];
    if (!weft_cid_is_null(&leaf->gradient_cid) && !places[gradient]) {
      weft_graph_output(trial->graph, weft_pool_format(&trial->pool, "gradient #%u", gradient), gradient);
      places[gradient] = trial->graph->outputs.count;
    }
    if (leaf->role > WEFT_LEAF_WEIGHT) continue;
    weft_tensor_t tensor;
    WEFT_TRY(weft_store_get_tensor(audit->store, &leaf->cid, &trial->pool, &tensor));
    WEFT_CHECK_MEMORY(WEFT_PUSH(&trial->pool, trial->inputs, tensor));
  }
  WEFT_TRY(open_session(self, trial));
  for (size_t i = 0; i < audit->graph->states.count; i++) {
    const weft_ir_value_t *state = audit->graph->states.items[i];
    weft_tensor_t tensor;
    WEFT_TRY(load_value(self, trial, state, &tensor));
    WEFT_TRY(weft_session_set_state(trial->session, state->name, &tensor));
  }
  return weft_session_run(trial->session);
}

static weft_status_t judge_leaf(verifier_t *self, weft_session_t *session, const size_t *places,
                                const weft_audit_leaf_t *leaf) {
  weft_finding_t place = {.value = leaf->value->id};
  weft_tensor_t recomputed;
  if (leaf->role == WEFT_LEAF_OUTPUT) {
    WEFT_TRY(weft_session_output(session, places[place.value] - 1, &recomputed));
    WEFT_TRY(judge(self, &leaf->cid, &recomputed, weft_leaf_label("", leaf).text, place));
  }
  if (!weft_cid_is_null(&leaf->gradient_cid)) {
    WEFT_TRY(weft_session_output(session, places[self->audit->gradients[place.value]] - 1, &recomputed));
    WEFT_TRY(judge(self, &leaf->gradient_cid, &recomputed, weft_leaf_label("the gradient of ", leaf).text, place));
  }
  if (weft_cid_is_null(&leaf->next_cid)) return WEFT_OK;
  WEFT_TRY(weft_session_state(session, leaf->value->name, &recomputed));
  return judge(self, &leaf->next_cid, &recomputed, weft_leaf_label("the next value of ", leaf).text, place);
}

static weft_status_t verify_graph(verifier_t *self) {
  const weft_audit_t *audit = self->audit;
  size_t *places = WEFT_NEW(&self->pool, size_t, audit->graph->values.count + 1);
  WEFT_CHECK_MEMORY(places);
  trial_t trial = {.pool.context = self->pool.context};
  weft_status_t status = launch_graph(self, &trial, places);
  bool gives_up = status != WEFT_OK && !stops_everything(status);
  if (gives_up) give_up(self, NULL);
  for (size_t i = 0; status == WEFT_OK && i < audit->leaves.count; i++)
    status = judge_leaf(self, trial.session, places, &audit->leaves.items[i]);
  if (status == WEFT_OK) self->report.verified_nodes = audit->graph->nodes.count;
  end_trial(&trial);
  return gives_up ? WEFT_OK : status;
}

static weft_status_t size_symbols(verifier_t *self) {
  const weft_audit_t *audit = self->audit;
  weft_tensor_t *inputs = WEFT_NEW(&self->pool, weft_tensor_t, audit->graph->inputs.count + 1);
  WEFT_CHECK_MEMORY(inputs);
  for (size_t i = 0; i < audit->graph->inputs.count; i++)
    WEFT_TRY(weft_store_tensor_type(audit->store, &audit->leaves.items[i].cid, &inputs[i].type));
  WEFT_REQUIRE(weft_signature_check(audit->graph, inputs) == WEFT_OK, WEFT_ERROR_FORMAT, "%s", weft_last_error());
  WEFT_CHECK_MEMORY(self->sizes = weft_signature_sizes(audit->graph, inputs, &self->pool));
  return WEFT_OK;
}

static weft_status_t verify(verifier_t *self) {
  weft_audit_t *audit = self->audit;
  bool has_nodes = audit->level == WEFT_RECORD_NODES;
  self->engine = (weft_engine_options_t){.struct_size = sizeof self->engine,
                                         .device = self->options.device,
                                         .device_index = self->options.device_index,
                                         .precision = audit->precision,
                                         .kernels = WEFT_KERNELS_LIBRARY,
                                         .unoptimized = has_nodes || audit->is_unoptimized,
                                         .cache_directory = self->options.cache_directory};
  self->coarsest = weft_coarsest_precision(audit->graph, audit->precision);
  weft_log(self->pool.context, WEFT_LOG_PROGRESS, "checking hashes and links");
  WEFT_TRY(weft_audit_check(audit, &self->report.finding));
  WEFT_TRY(size_symbols(self));
  WEFT_CHECK_MEMORY(self->noises = WEFT_NEW(&self->pool, double, audit->graph->nodes.count + 1));
  WEFT_TRY(has_nodes ? verify_nodes(self) : verify_graph(self));
  WEFT_REQUIRE(!*self->report.finding.text, WEFT_ERROR_UNSUPPORTED, "%llu of %zu nodes are not verified: %s",
               (unsigned long long)self->report.unverified_nodes, audit->graph->nodes.count, self->report.finding.text);
  return WEFT_OK;
}

weft_status_t weft_audit_verify(weft_audit_t *audit, const weft_verify_options_t *options,
                                weft_verify_report_t *out_report) {
  WEFT_REQUIRE(audit, WEFT_ERROR_ARGUMENT, "the run is NULL");
  WEFT_REQUIRE(!out_report || out_report->struct_size, WEFT_ERROR_ARGUMENT, "the report's struct_size is not set");
  verifier_t self = {.audit = audit, .pool.context = audit->pool.context};
  WEFT_TRY(weft_read_options(options, sizeof self.options, &self.options));
  WEFT_REQUIRE(self.options.tolerance >= 0 && isfinite(self.options.tolerance), WEFT_ERROR_ARGUMENT,
               "the tolerance must be finite and at least 0");
  weft_status_t status = verify(&self);
  if (status != WEFT_OK && !*self.report.finding.text)
    weft_finding_append(&self.report.finding, "%s", weft_last_error());
  if (out_report) weft_write_report(&self.report, sizeof self.report, out_report);
  weft_pool_clear(&self.pool);
  return status;
}
