// The host's part between stages: passing values on, reading sizes back, picking branches and counting turns.
#include "runtime/session/drive.h"

#include "runtime/engine/cuts.h"
#include "runtime/ir/build/region.h"
#include "runtime/ir/graph/builtin.h"

// A value between stages. Its memory stays with the part that made it, until that runs again.
typedef struct flow {
  weft_type_t type;
  void *data;        // Memory of any kind that can be bound.
  const void *host;  // NULL unless the host has its elements.
} flow_t;

typedef struct variable {
  flow_t flow;
  void *mirror;  // On the host.
  size_t mirror_bytes;
  weft_store_t *store;  // For an output of a loop.
} variable_t;

typedef struct driver {
  weft_session_t *session;
  const weft_program_t *program;
  variable_t **variables;  // By value id.
} driver_t;

static weft_status_t run_program(weft_session_t *session, const weft_program_t *program, const flow_t *inputs,
                                 weft_session_t **out_last);

static flow_t device_flow(const weft_type_t *type, const void *memory) {
  return (flow_t){*type, (void *)memory, NULL};
}

static weft_status_t find_variable(const driver_t *self, weft_value_t id, variable_t **out_variable) {
  if (!self->variables[id]) self->variables[id] = WEFT_NEW(&self->session->pool, variable_t, 1);
  WEFT_CHECK_MEMORY(*out_variable = self->variables[id]);
  return WEFT_OK;
}

static weft_status_t assign(const driver_t *self, weft_value_t id, flow_t flow) {
  variable_t *variable;
  WEFT_TRY(find_variable(self, id, &variable));
  variable->flow = flow;
  return WEFT_OK;
}

// Doubling keeps all that a mirror has outgrown smaller than itself.
static weft_status_t reserve_mirror(const driver_t *self, variable_t *variable, size_t bytes) {
  if (variable->mirror && bytes <= variable->mirror_bytes) return WEFT_OK;
  bytes = WEFT_MAX(bytes, 2 * variable->mirror_bytes);
  WEFT_CHECK_MEMORY(variable->mirror = weft_pool_allocate(&self->session->pool, bytes + 1, 1));
  variable->mirror_bytes = bytes;
  return WEFT_OK;
}

static weft_status_t copy(const weft_session_t *session, void *to, const flow_t *from) {
  size_t bytes = weft_type_bytes(&from->type);
  return bytes ? session->engine->backend->copy(session->queue, to, from->data, bytes) : WEFT_OK;
}

static weft_status_t fetch(const driver_t *self, variable_t *variable) {
  if (variable->flow.host) return WEFT_OK;
  WEFT_TRY(reserve_mirror(self, variable, weft_type_bytes(&variable->flow.type)));
  WEFT_TRY(copy(self->session, variable->mirror, &variable->flow));
  variable->flow.host = variable->mirror;
  return WEFT_OK;
}

// Stages

static weft_status_t prepare_stage(const driver_t *self, weft_stage_t *stage, weft_session_t **out_part) {
  weft_session_t *root = weft_session_root(self->session);
  WEFT_TRY(weft_session_find_part(self->session, stage, out_part));
  weft_session_t *part = *out_part;
  for (size_t i = 0; i < stage->graph->inputs.count; i++) {
    variable_t *variable = self->variables[stage->inputs[i]];
    const flow_t *flow = &variable->flow;
    if (weft_stage_input_decides_shape(stage, i) || (!flow->type.rank && root->engine->passes_scalars))
      WEFT_TRY(fetch(self, variable));
    WEFT_TRY(weft_session_lend_input(part, i, &flow->type, flow->data, flow->host));
  }
  if (part->program || root->adds_bucket) part->is_prepared = false;
  WEFT_TRY(weft_session_switch_shape(part));
  if (part->program || part->round == root->round) return WEFT_OK;
  part->round = root->round;
  return WEFT_PUSH(&root->pool, root->parts_run, part) ? WEFT_OK : WEFT_ERROR_MEMORY;
}

static weft_status_t launch_stage(weft_session_t *part) {
  weft_session_t *root = weft_session_root(part);
  if (root->times_stages) {
    double microseconds = 0;
    WEFT_TRY(weft_session_time(part, &microseconds));
    root->stage_microseconds += microseconds;
    return WEFT_OK;
  }
  WEFT_TRY(weft_session_launch(part, root->stream));
  return weft_session_wait(part);
}

static flow_t result_of(const weft_session_t *part, size_t index) {
  const weft_session_t *front = weft_session_front(part);
  return device_flow(&weft_session_plan(part)->info.output_types[index],
                     front->slots[weft_session_first_output(front) + index].result);
}

// What is read back is bound to host memory, so that it comes with the wait and needs no copy of its own.
static weft_status_t run_stage(const driver_t *self, weft_session_t *part) {
  const weft_stage_t *stage = part->stage;
  for (size_t i = 0; i < stage->graph->outputs.count; i++) {
    variable_t *variable;
    WEFT_TRY(find_variable(self, stage->outputs[i], &variable));
    if (!stage->is_read_back[i]) continue;
    WEFT_TRY(reserve_mirror(self, variable, weft_type_bytes(&weft_session_plan(part)->info.output_types[i])));
    WEFT_TRY(weft_session_bind_output(part, i, variable->mirror, variable->mirror_bytes));
  }
  WEFT_TRY(launch_stage(part));
  for (size_t i = 0; i < stage->graph->outputs.count; i++) {
    variable_t *variable = self->variables[stage->outputs[i]];
    variable->flow = result_of(part, i);
    if (stage->is_read_back[i]) variable->flow.host = variable->flow.data = variable->mirror;
  }
  return WEFT_OK;
}

// Branches and loops

static weft_status_t read_condition(const weft_session_t *session, const flow_t *flow, bool *out_holds) {
  WEFT_EXPECT(flow->type.dtype == WEFT_BOOL && weft_type_count(&flow->type) == 1, "a condition is %s, not one bool",
              WEFT_SHOW(NULL, &flow->type));
  uint8_t byte = flow->host ? *(const uint8_t *)flow->host : 0;
  if (!flow->host) WEFT_TRY(copy(session, &byte, flow));
  *out_holds = byte;
  return WEFT_OK;
}

static weft_status_t run_once(const driver_t *self, const weft_part_t *part, int region, const flow_t *inputs) {
  weft_session_t *last;
  WEFT_TRY(run_program(self->session, part->regions[region], inputs, &last));
  WEFT_TRY(launch_stage(last));
  for (uint32_t i = 0; i < part->node->output_count; i++)
    WEFT_TRY(assign(self, part->node->outputs[i]->id, result_of(last, i)));
  return WEFT_OK;
}

// Copies a turn's result to the loop's own memory, after `kept` bytes that are there, as the next turn overwrites it.
static weft_status_t keep(const driver_t *self, variable_t *variable, size_t kept, const flow_t *result,
                          const weft_type_t *type) {
  weft_session_t *session = self->session;
  if (!variable->store) {
    WEFT_CHECK_MEMORY(variable->store = WEFT_NEW(&session->pool, weft_store_t, 1));
    variable->store->next = session->stores;
    session->stores = variable->store;
  }
  weft_store_t *store = variable->store;
  if (!store->block || store->block->bytes < weft_type_bytes(type)) {
    weft_block_t *outgrown = store->block;
    WEFT_TRY(weft_block_acquire(session->engine, &store->blocks, weft_type_bytes(type), false, &store->block));
    weft_block_release(outgrown);
    if (outgrown && kept)
      WEFT_TRY(session->engine->backend->copy(session->queue, store->block->memory, outgrown->memory, kept));
    weft_blocks_trim(session->engine, &store->blocks, true);
  }
  variable->flow = device_flow(type, store->block->memory);
  return copy(session, (char *)store->block->memory + kept, result);
}

// The type of a scan output after some turns.
static weft_status_t stacked_type(const weft_type_t *row, int64_t turns, weft_type_t *out_type) {
  WEFT_REQUIRE(row->rank < WEFT_MAX_RANK, WEFT_ERROR_UNSUPPORTED, "rank %d is over %d", row->rank + 1, WEFT_MAX_RANK);
  *out_type = (weft_type_t){.dtype = row->dtype, .rank = row->rank + 1, .dims = {turns}};
  memcpy(out_type->dims + 1, row->dims, (size_t)row->rank * sizeof *row->dims);
  return weft_type_check(out_type);
}

static weft_status_t end_turn(const driver_t *self, const weft_ir_node_t *node, const weft_session_t *last,
                              int64_t turn, flow_t *inputs) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    variable_t *variable;
    WEFT_TRY(find_variable(self, node->outputs[i]->id, &variable));
    flow_t result = result_of(last, i + 1);
    if (i < weft_carried_count(node)) {
      WEFT_TRY(keep(self, variable, 0, &result, &result.type));
      inputs[i] = variable->flow;
      continue;
    }
    weft_type_t type;
    WEFT_TRY(stacked_type(&result.type, turn, &type));
    WEFT_EXPECT(!turn || weft_types_equal(&type, &variable->flow.type),
                "a scan output is %s in turn %zu, unlike in the first", WEFT_SHOW(NULL, &result.type), (size_t)turn);
    size_t kept = weft_type_bytes(&type);
    WEFT_TRY(stacked_type(&result.type, turn + 1, &type));
    WEFT_TRY(keep(self, variable, kept, &result, &type));
  }
  return WEFT_OK;
}

// With no turns, the body is still prepared, to learn the types of the scan outputs.
static weft_status_t skip_loop(const driver_t *self, const weft_part_t *part, const flow_t *inputs) {
  const weft_ir_node_t *node = part->node;
  uint32_t carried = weft_carried_count(node);
  for (uint32_t i = 0; i < carried; i++) WEFT_TRY(assign(self, node->outputs[i]->id, inputs[i]));
  if (carried == node->output_count) return WEFT_OK;
  weft_session_t *last;
  WEFT_TRY(run_program(self->session, part->regions[0], inputs, &last));
  for (uint32_t i = carried; i < node->output_count; i++) {
    weft_type_t type;
    WEFT_TRY(stacked_type(&weft_session_plan(last)->info.output_types[i + 1], 0, &type));
    WEFT_TRY(assign(self, node->outputs[i]->id, device_flow(&type, NULL)));
  }
  return WEFT_OK;
}

static weft_status_t run_loop(const driver_t *self, const weft_part_t *part, flow_t *inputs) {
  bool goes_on = true;
  for (int64_t turn = 0; goes_on; turn++) {
    weft_session_t *last;
    WEFT_TRY(run_program(self->session, part->regions[0], inputs, &last));
    WEFT_TRY(launch_stage(last));
    flow_t condition = result_of(last, 0);
    WEFT_TRY(read_condition(self->session, &condition, &goes_on));
    WEFT_TRY(end_turn(self, part->node, last, turn, inputs));
  }
  return WEFT_OK;
}

static weft_status_t run_node(const driver_t *self, const weft_part_t *part, flow_t *inputs) {
  const weft_ir_node_t *node = part->node;
  for (uint32_t i = 0; i < node->input_count; i++) inputs[i] = self->variables[node->inputs[i]->id]->flow;
  if (!weft_region_first_input(node)) return run_once(self, part, 0, inputs);
  bool holds;
  WEFT_TRY(read_condition(self->session, inputs, &holds));
  if (node->op == &weft_op_if) return run_once(self, part, !holds, inputs + 1);
  return holds ? run_loop(self, part, inputs + 1) : skip_loop(self, part, inputs + 1);
}

// Programs

// What the session keeps under a pointer: zeroed, the first time. NULL when out of memory.
static void *memory_for(weft_session_t *session, const void *key, size_t count, size_t size) {
  void *memory = weft_table_get_pointer(&session->by_owner, key);
  if (memory) return memory;
  memory = weft_pool_allocate(&session->pool, count + 1, size);
  return memory && weft_table_put_pointer(&session->by_owner, key, memory) ? memory : NULL;
}

static weft_status_t run_program(weft_session_t *session, const weft_program_t *program, const flow_t *inputs,
                                 weft_session_t **out_last) {
  const weft_graph_t *graph = program->graph;
  driver_t self = {session, program, memory_for(session, program, graph->values.count, sizeof(variable_t *))};
  WEFT_CHECK_MEMORY(self.variables);
  for (size_t i = 0; i < graph->inputs.count; i++) WEFT_TRY(assign(&self, graph->inputs.items[i].value->id, inputs[i]));
  const weft_part_t *last = &program->parts.items[program->parts.count - 1];
  for (const weft_part_t *part = program->parts.items; part < last; part++) {
    if (part->stage) {
      WEFT_TRY(prepare_stage(&self, part->stage, out_last));
      WEFT_TRY(run_stage(&self, *out_last));
      continue;
    }
    flow_t *flows = memory_for(session, part, part->node->input_count, sizeof *flows);
    weft_status_t status = flows ? run_node(&self, part, flows) : WEFT_ERROR_MEMORY;
    WEFT_REQUIRE(status == WEFT_OK, status, "%s: %s", weft_node_label(part->node).text, weft_last_error());
  }
  return prepare_stage(&self, last->stage, out_last);
}

weft_status_t weft_session_drive(weft_session_t *session, const weft_program_t *program) {
  WEFT_TRY(weft_session_settle(session));
  // The host may read a bound input before any stage has run on the caller's stream, which may still be writing it.
  const weft_backend_t *backend = session->engine->backend;
  if (!session->parent && session->stream && backend->await_stream)
    WEFT_TRY(backend->await_stream(session->queue, session->stream));
  size_t count = session->stage->graph->inputs.count;
  flow_t *inputs = memory_for(session, session, count, sizeof *inputs);
  WEFT_CHECK_MEMORY(inputs);
  for (size_t i = 0; i < count; i++) {
    const weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + i];
    inputs[i] =
        (flow_t){session->inputs[i].type, slot->held ? slot->held->memory : slot->bound.data, session->inputs[i].data};
    // A part is lent no memory for an input that decides a shape, though one of its stages may read that as data.
    if (!inputs[i].data) inputs[i].data = session->inputs[i].data;
  }
  session->is_prepared = session->has_results = session->is_fresh = false;
  session->last_part = NULL;
  session->program = program;
  session->weight_version = session->engine->weight_version;
  session->parts_run.count = 0;
  session->round += !session->parent;
  weft_session_t *last = NULL;
  WEFT_TRY(run_program(session, program, inputs, &last));
  session->last_part = last;
  session->is_prepared = session->is_fresh = true;
  return WEFT_OK;
}

void weft_session_doubt_bound_inputs(weft_session_t *session) {
  for (size_t i = WEFT_SLOT_INPUTS; session->is_fresh && !session->parent && i < weft_session_first_output(session);
       i++)
    session->is_fresh = !session->slots[i].bound.data;
}

weft_status_t weft_session_forward_outputs(weft_session_t *session) {
  weft_session_t *front = weft_session_front(session);
  for (size_t i = 0; i < session->stage->graph->outputs.count; i++) {
    WEFT_TRY(weft_slot_bind(front, &front->slots[weft_session_first_output(front) + i],
                            session->slots[weft_session_first_output(session) + i].bound));
  }
  return WEFT_OK;
}

weft_status_t weft_session_find_program(weft_session_t *session, weft_node_t driven,
                                        const weft_program_t **out_program) {
  weft_engine_t *engine = session->engine;
  pthread_mutex_lock(&engine->stage_lock);
  weft_status_t status = weft_stage_cut(session->stage, driven, &engine->stage_pool, out_program);
  pthread_mutex_unlock(&engine->stage_lock);
  return status;
}
