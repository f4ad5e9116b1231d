// A recorded launch. To see every node, a second engine runs a probed graph, and the session then takes its results.
#include "runtime/provenance/record/recorder.h"

#include <unistd.h>

#include "runtime/ir/api/weights.h"

// Moving tensors through the window

// Memory that a launch reads or writes.
typedef struct place {
  const weft_session_t *session;
  char *address;
  bool is_on_host;
} place_t;

static place_t device_place(const weft_session_t *session, const void *address) {
  return (place_t){session, (char *)address, session->engine->backend->shares_host_memory};
}

static place_t bound_place(const weft_session_t *session, const weft_bound_t *bound) {
  return (place_t){session, bound->data, bound->location.is_on_host};
}

// Lends a piece of at most the window's size.
static weft_status_t read_piece(const weft_recorder_t *self, place_t from, size_t at, size_t bytes,
                                const void **out_data) {
  *out_data = from.is_on_host ? from.address + at : self->window;
  if (from.is_on_host) return WEFT_OK;
  return from.session->engine->backend->copy(from.session->queue, self->window, from.address + at, bytes);
}

static weft_status_t transfer(const weft_recorder_t *self, place_t to, place_t from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += WEFT_BLOCK_BYTES) {
    size_t count = WEFT_MIN(bytes - at, WEFT_BLOCK_BYTES);
    const void *piece;
    WEFT_TRY(read_piece(self, from, at, count, &piece));
    if (to.is_on_host) {
      memcpy(to.address + at, piece, count);
    } else {
      WEFT_TRY(to.session->engine->backend->copy(to.session->queue, to.address + at, piece, count));
    }
  }
  return WEFT_OK;
}

static weft_status_t store(const weft_recorder_t *self, const weft_type_t *type, place_t from, weft_cid_t *out_cid) {
  weft_stream_writer_t *stream;
  WEFT_TRY(weft_stream_begin(self->sink, type, &stream));
  weft_status_t status = WEFT_OK;
  for (size_t at = 0, bytes = weft_type_bytes(type); status == WEFT_OK && at < bytes; at += WEFT_BLOCK_BYTES) {
    size_t count = WEFT_MIN(bytes - at, WEFT_BLOCK_BYTES);
    const void *piece;
    status = read_piece(self, from, at, count, &piece);
    if (status == WEFT_OK) status = weft_stream_append(stream, piece, count);
  }
  weft_status_t ended = weft_stream_end(stream, status == WEFT_OK ? out_cid : NULL);
  return status == WEFT_OK ? ended : status;
}

// The boundary

static place_t input_place(const weft_session_t *session, size_t index) {
  const weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + index];
  return slot->held ? device_place(session, slot->held->memory) : bound_place(session, &slot->bound);
}

static place_t output_place(const weft_session_t *session, size_t index) {
  const weft_session_t *front = weft_session_front(session);
  return device_place(session, front->slots[weft_session_first_output(front) + index].result);
}

static const weft_type_t *output_type(const weft_session_t *session, size_t index) {
  return &weft_session_plan(session)->info.output_types[index];
}

static weft_status_t store_inputs(const weft_recorder_t *self) {
  for (size_t i = 0; i < self->graph->inputs.count; i++) {
    WEFT_TRY(store(self, &self->session->inputs[i].type, input_place(self->session, i),
                   &self->values[self->graph->inputs.items[i].value->id].cid));
  }
  return WEFT_OK;
}

static weft_status_t store_outputs(const weft_recorder_t *self) {
  for (size_t i = 0; i < self->graph->outputs.count; i++) {
    WEFT_TRY(store(self, output_type(self->session, i), output_place(self->session, i),
                   &self->values[self->graph->outputs.items[i].value->id].cid));
  }
  return WEFT_OK;
}

static weft_status_t store_states(const weft_recorder_t *self, const weft_session_t *session, bool is_after) {
  for (size_t i = 0; i < self->graph->states.count; i++) {
    const weft_state_t *state = &session->states[i];
    weft_recorded_t *recorded = &self->values[state->value->id];
    WEFT_TRY(store(self, &state->value->type, device_place(session, state->memory),
                   is_after ? &recorded->next_cid : &recorded->cid));
  }
  return WEFT_OK;
}

// The probed session

static weft_status_t copy_states(const weft_recorder_t *self, const weft_session_t *to, const weft_session_t *from) {
  for (size_t i = 0; i < self->graph->states.count; i++) {
    const weft_state_t *state = &from->states[i];
    WEFT_TRY(transfer(self, device_place(to, to->states[i].memory), device_place(from, state->memory),
                      weft_type_bytes(&state->value->type)));
  }
  return WEFT_OK;
}

static weft_status_t lend_inputs(const weft_recorder_t *self) {
  weft_session_t *session = self->session;
  for (size_t i = 0; i < self->graph->inputs.count; i++) {
    weft_slot_t *slot = &session->slots[WEFT_SLOT_INPUTS + i];
    weft_tensor_t tensor = {session->inputs[i].type, input_place(session, i).address};
    if (slot->held && !tensor.type.rank) tensor.data = &slot->scalar;
    if (session->inputs[i].data) tensor.data = session->inputs[i].data;
    WEFT_TRY(weft_session_bind_input(self->probed, self->graph->inputs.items[i].name, &tensor));
  }
  return WEFT_OK;
}

// The folder of the engine's entry in the disk cache. NULL when out of memory.
static const char *cache_directory(const weft_engine_t *engine, weft_pool_t *pool) {
  const char *path = engine->tuner.path;
  return path ? weft_pool_format(pool, "%.*s", (int)(strrchr(path, '/') - path), path) : "off";
}

static weft_status_t open_probed_session(weft_recorder_t *self) {
  const weft_engine_t *original = self->session->engine;
  weft_engine_options_t options = original->options;
  options.struct_size = sizeof options;
  options.device = original->info.device;
  options.unoptimized = options.max_lanes = 1;
  options.buckets_only = options.shuffle_seed = 0;
  WEFT_CHECK_MEMORY(options.cache_directory = cache_directory(original, &self->pool));
  weft_graph_t *graph;
  weft_engine_t *engine;
  WEFT_TRY(weft_probed_graph_create(self, &graph));
  weft_status_t status = weft_engine_create(graph, &options, &engine);
  if (status == WEFT_OK) status = weft_session_create(engine, &self->probed);
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  return status;
}

static weft_status_t run_probed(weft_recorder_t *self) {
  WEFT_TRY(open_probed_session(self));
  WEFT_TRY(lend_inputs(self));
  WEFT_TRY(weft_session_prepare(self->probed));
  WEFT_TRY(copy_states(self, self->probed, self->session));
  self->is_listening = true;
  WEFT_TRY(weft_session_run(self->probed));
  WEFT_REQUIRE(self->probe_status == WEFT_OK, self->probe_status, "%s", self->probe_error);
  return store_states(self, self->probed, true);
}

// Leaves the session as a launch of its own would have.
static weft_status_t adopt_results(const weft_recorder_t *self) {
  weft_session_t *session = self->session;
  session->has_results = false;
  WEFT_TRY(weft_session_begin_launch(session));
  weft_session_end_launch(session, WEFT_OK);
  session->has_results = false;
  weft_session_t *front = weft_session_front(session);
  for (size_t i = 0; i < front->slot_count; i++) front->slots[i].pending_copy = NULL;
  for (size_t i = 0; i < self->graph->outputs.count; i++) {
    const weft_bound_t *bound = &session->slots[weft_session_first_output(session) + i].bound;
    size_t bytes = weft_type_bytes(output_type(session, i));
    WEFT_REQUIRE(weft_types_equal(output_type(session, i), output_type(self->probed, i)), WEFT_ERROR_UNSUPPORTED,
                 "rounding changes the size of output %zu when every node is recorded: record only the boundary", i);
    WEFT_TRY(transfer(self, output_place(session, i), output_place(self->probed, i), bytes));
    if (bound->data) WEFT_TRY(transfer(self, bound_place(session, bound), output_place(self->probed, i), bytes));
  }
  WEFT_TRY(copy_states(self, session, self->probed));
  session->has_results = true;
  return WEFT_OK;
}

// The whole

static weft_status_t refuse_external_buffers(void *user, const weft_graph_t *graph) {
  (void)user;
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    WEFT_REQUIRE(value->kind != WEFT_VALUE_EXTERNAL, WEFT_ERROR_UNSUPPORTED,
                 "buffer %s is external, so its contents cannot be recorded: make it an input, an output or a state",
                 weft_value_label(value).text);
  }
  return WEFT_OK;
}

static weft_status_t take_graph(weft_recorder_t *self) {
  weft_engine_t *engine = self->session->engine;
  pthread_mutex_lock(&engine->compile_lock);
  weft_status_t status = weft_graph_visit(engine->graph, refuse_external_buffers, NULL);
  if (status == WEFT_OK) status = weft_graph_assign_uuids(engine->graph);
  if (status == WEFT_OK) status = weft_graph_copy(engine->graph, &self->graph);
  pthread_mutex_unlock(&engine->compile_lock);
  return status;
}

static weft_status_t set_up(weft_recorder_t *self, const char *path, const char *folder) {
  const weft_engine_t *engine = self->session->engine;
  WEFT_TRY(take_graph(self));
  WEFT_TRY(weft_session_wait(self->session));
  WEFT_TRY(weft_session_prepare(self->session));
  WEFT_TRY(weft_session_check_outputs(weft_session_front(self->session)));
  WEFT_CHECK_MEMORY(self->values = WEFT_NEW(&self->pool, weft_recorded_t, self->graph->values.count + 1));
  if (!engine->backend->shares_host_memory)
    WEFT_TRY(engine->backend->pin(engine->device, WEFT_BLOCK_BYTES, &self->window));
  return weft_sink_open(engine->context, path, folder, &self->sink);
}

static weft_status_t record(weft_recorder_t *self, const char *path, weft_cid_t *out_root) {
  WEFT_TRY(store_inputs(self));
  WEFT_TRY(store_states(self, self->session, false));
  if (self->level == WEFT_RECORD_BOUNDARY) {
    WEFT_TRY(weft_session_run(self->session));
    WEFT_TRY(store_outputs(self));
    WEFT_TRY(store_states(self, self->session, true));
    return weft_recorder_finish(self, out_root);
  }
  WEFT_TRY(run_probed(self));
  WEFT_TRY(weft_recorder_finish(self, out_root));
  weft_status_t status = adopt_results(self);
  if (status != WEFT_OK) unlink(path);
  return status;
}

static void tear_down(weft_recorder_t *self) {
  const weft_engine_t *engine = self->session->engine;
  weft_session_destroy(self->probed);
  if (self->stream) weft_stream_end(self->stream, NULL);
  weft_sink_close(self->sink);
  if (self->window) engine->backend->unpin(engine->device, self->window);
  weft_graph_destroy(self->graph);
  weft_pool_clear(&self->pool);
}

weft_status_t weft_session_record(weft_session_t *session, const char *path, const weft_record_options_t *options,
                                  weft_cid_t *out_root) {
  weft_cid_t root = {0};
  if (out_root) *out_root = root;
  WEFT_REQUIRE_SESSION(session);
  WEFT_REQUIRE(path, WEFT_ERROR_ARGUMENT, "path is NULL");
  weft_record_options_t read;
  WEFT_TRY(weft_read_options(options, sizeof read, &read));
  WEFT_REQUIRE((uint32_t)read.level <= WEFT_RECORD_BOUNDARY, WEFT_ERROR_ARGUMENT, "%d is no level of recording",
               (int)read.level);
  weft_recorder_t recorder = {.pool.context = session->engine->context, .session = session, .level = read.level};
  weft_status_t status = set_up(&recorder, path, read.block_folder);
  if (status == WEFT_OK) status = record(&recorder, path, &root);
  tear_down(&recorder);
  if (status == WEFT_OK && out_root) *out_root = root;
  return status;
}
