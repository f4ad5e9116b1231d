// The public calls that add native nodes. Each spells its arguments as inputs, uses and attributes.
#include "weft/nodes.h"

#include "runtime/ir/api/edit.h"
#include "runtime/ir/api/seal.h"
#include "runtime/ir/build/region.h"
#include "weft/boundary.h"

static weft_node_t add(weft_graph_t *graph, weft_ir_node_t model, const weft_value_t *inputs,
                       weft_value_t *out_values) {
  for (uint32_t i = 0; model.uses && i < model.input_count; i++) model.output_count += weft_use_writes(model.uses[i]);
  const weft_ir_node_t *node = weft_edit_add(graph, model, inputs, out_values);
  return node ? node->id : WEFT_INVALID;
}

weft_node_t weft_init(weft_graph_t *graph, weft_value_t value) {
  return add(graph, (weft_ir_node_t){.op = &weft_op_init, .input_count = 1}, &value, NULL);
}

weft_node_t weft_drop(weft_graph_t *graph, weft_value_t value) {
  return add(graph, (weft_ir_node_t){.op = &weft_op_drop, .input_count = 1, .uses = &(weft_use_t){WEFT_USE_CONSUME}},
             &value, NULL);
}

static int64_t as_integer(size_t bytes) {
  return (int64_t)WEFT_MIN(bytes, INT64_MAX);
}

// A node with a range keeps the rest of its buffer, which is its first input.
static weft_node_t add_write(weft_graph_t *graph, const weft_op_def_t *op, const weft_attribute_t *attributes,
                             weft_buffer_t buffer, weft_value_t source) {
  const weft_use_t uses[] = {weft_attributes_find(attributes, "bytes") ? WEFT_USE_UPDATE : WEFT_USE_WRITE,
                             WEFT_USE_READ};
  weft_ir_node_t model = {.op = op, .attributes = attributes, .input_count = op->required_inputs, .uses = uses};
  return add(graph, model, (weft_value_t[]){weft_buffer_read(graph, buffer), source}, NULL);
}

weft_node_t weft_memcpy(weft_graph_t *graph, weft_buffer_t to, weft_value_t from) {
  return add_write(graph, &weft_op_memcpy, NULL, to, from);
}

weft_node_t weft_memcpy_range(weft_graph_t *graph, weft_buffer_t to, size_t to_offset, weft_value_t from,
                              size_t from_offset, size_t bytes) {
  return add_write(
      graph, &weft_op_memcpy,
      WEFT_ATTRIBUTES(WEFT_INT("offset", as_integer(to_offset)), WEFT_INT("source_offset", as_integer(from_offset)),
                      WEFT_INT("bytes", as_integer(bytes))),
      to, from);
}

weft_node_t weft_memset(weft_graph_t *graph, weft_buffer_t buffer, uint8_t byte) {
  return add_write(graph, &weft_op_memset, WEFT_ATTRIBUTES(WEFT_INT("byte", byte)), buffer, WEFT_NONE);
}

weft_node_t weft_memset_range(weft_graph_t *graph, weft_buffer_t buffer, size_t offset, size_t bytes, uint8_t byte) {
  return add_write(graph, &weft_op_memset,
                   WEFT_ATTRIBUTES(WEFT_INT("byte", byte), WEFT_INT("offset", as_integer(offset)),
                                   WEFT_INT("bytes", as_integer(bytes))),
                   buffer, WEFT_NONE);
}

static weft_node_t add_event(weft_graph_t *graph, const weft_op_def_t *op, const char *name, weft_event_t event) {
  if (!name) return weft_edit_refuse(graph, weft_fail(WEFT_ERROR_ARGUMENT, "the event needs a name"), op);
  weft_ir_node_t model = {
      .op = op, .attributes = WEFT_ATTRIBUTES(WEFT_STRING("binding", name)), .payload.binding.address = event};
  return add(graph, model, NULL, NULL);
}

weft_node_t weft_event_record(weft_graph_t *graph, const char *name, weft_event_t event) {
  return add_event(graph, &weft_op_event_record, name, event);
}

weft_node_t weft_event_wait(weft_graph_t *graph, const char *name, weft_event_t event) {
  const weft_ir_node_t *record = graph && name ? weft_table_get_string(&graph->event_records, name) : NULL;
  weft_node_t wait =
      add_event(graph, &weft_op_event_wait, name, record && !event ? record->payload.binding.address : event);
  if (record) weft_graph_add_edge(graph, record->id, wait);
  return wait;
}

weft_node_t weft_barrier(weft_graph_t *graph, const weft_node_t *nodes, size_t count) {
  if (count && !nodes)
    return weft_edit_refuse(graph, weft_fail(WEFT_ERROR_ARGUMENT, "the nodes are NULL"), &weft_op_barrier);
  weft_node_t barrier = add(graph, (weft_ir_node_t){.op = &weft_op_barrier}, NULL, NULL);
  for (size_t i = 0; i < count; i++) weft_graph_add_edge(graph, nodes[i], barrier);
  return barrier;
}

typedef struct operands {
  uint32_t count;
  weft_value_t values[WEFT_MAX_ARGUMENTS];
  weft_use_t uses[WEFT_MAX_ARGUMENTS];
  int64_t kinds[WEFT_MAX_ARGUMENTS];
} operands_t;

static weft_status_t read_arguments(const weft_graph_t *graph, const weft_argument_t *arguments, size_t count,
                                    weft_argument_kind_t last_kind, operands_t *out_operands) {
  WEFT_REQUIRE(arguments || !count, WEFT_ERROR_ARGUMENT, "the arguments are NULL");
  WEFT_REQUIRE(count <= WEFT_MAX_ARGUMENTS, WEFT_ERROR_UNSUPPORTED, "%zu arguments are more than %d", count,
               WEFT_MAX_ARGUMENTS);
  out_operands->count = 0;
  for (size_t i = 0; i < count; i++) {
    weft_argument_kind_t kind = arguments[i].kind;
    WEFT_REQUIRE(kind >= WEFT_ARGUMENT_READ && kind <= last_kind, WEFT_ERROR_ARGUMENT,
                 "argument %zu is of no kind that it takes", i);
    out_operands->kinds[i] = kind;
    if (kind >= WEFT_ARGUMENT_INT) continue;
    weft_use_t use = kind == WEFT_ARGUMENT_UPDATE ? WEFT_USE_UPDATE : WEFT_USE_READ;
    if (kind == WEFT_ARGUMENT_WRITE) use = WEFT_USE_WRITE;
    out_operands->values[out_operands->count] =
        weft_use_writes(use) ? weft_buffer_read(graph, arguments[i].buffer) : arguments[i].value;
    out_operands->uses[out_operands->count++] = use;
  }
  return WEFT_OK;
}

weft_node_t weft_host_call(weft_graph_t *graph, const char *name, weft_callback_t *callback, void *user,
                           const weft_argument_t *arguments, size_t argument_count) {
  operands_t operands;
  weft_status_t status = name ? read_arguments(graph, arguments, argument_count, WEFT_ARGUMENT_UPDATE, &operands)
                              : weft_fail(WEFT_ERROR_ARGUMENT, "the callback needs a name");
  if (status != WEFT_OK) return weft_edit_refuse(graph, status, &weft_op_host_call);
  weft_ir_node_t model = {.op = &weft_op_host_call,
                          .attributes = WEFT_ATTRIBUTES(WEFT_STRING("binding", name)),
                          .input_count = operands.count,
                          .uses = operands.uses,
                          .payload.binding = {.address = callback ? user : NULL, .callback = callback}};
  return add(graph, model, operands.values, NULL);
}

static int64_t *append_extent(int64_t *words, const weft_extent_t *extent) {
  for (int i = 0; i < WEFT_EXTENT_FACTORS; i++) *words++ = extent->factors[i] ? extent->factors[i] : 1;
  *words++ = extent->divisor ? extent->divisor : 1;
  return words;
}

// Code gets a terminator that `code_bytes` does not count, as source and PTX are read as strings.
static weft_status_t read_code(const weft_graph_t *graph, const weft_kernel_spec_t *spec, weft_payload_t *out_payload) {
  WEFT_REQUIRE(spec->entry, WEFT_ERROR_ARGUMENT, "the kernel's entry is NULL");
  if (spec->form == WEFT_CODE_FUNCTION) {
    out_payload->binding.address = (void *)spec->code;
    return WEFT_OK;
  }
  WEFT_REQUIRE(spec->code && (spec->code_bytes || spec->form != WEFT_CODE_CUBIN), WEFT_ERROR_ARGUMENT,
               "the kernel's code or its size is missing");
  out_payload->code_bytes = spec->code_bytes ? spec->code_bytes : strlen(spec->code);
  WEFT_CHECK_MEMORY(out_payload->code =
                        weft_blob_create(graph->pool.context, WEFT_MIN(out_payload->code_bytes, PTRDIFF_MAX) + 1));
  memcpy(out_payload->code->data, spec->code, out_payload->code_bytes);
  return WEFT_OK;
}

#undef weft_kernel
weft_node_t weft_kernel(weft_graph_t *graph, const weft_kernel_spec_t *spec) {
  if (!graph) return WEFT_INVALID;
  weft_kernel_spec_t read;
  operands_t operands;
  weft_ir_node_t model = {.op = &weft_op_kernel, .uses = operands.uses};
  weft_status_t status = weft_read_options(spec, sizeof read, &read);
  if (status == WEFT_OK)
    status = read_arguments(graph, read.arguments, read.argument_count, WEFT_ARGUMENT_LONG, &operands);
  if (status == WEFT_OK) status = read_code(graph, &read, &model.payload);
  if (status != WEFT_OK) return weft_edit_refuse(graph, status, model.op);

  int64_t dims[(WEFT_GRID_EXTENTS + WEFT_MAX_ARGUMENTS) * WEFT_EXTENT_WORDS];
  int64_t block[3];
  int64_t *end = dims;
  for (int i = 0; i < WEFT_GRID_EXTENTS; i++) {
    end = append_extent(end, &read.grid[i]);
    block[i] = WEFT_MAX(read.block[i], 1);
  }
  for (size_t i = 0; i < read.argument_count; i++) {
    if (read.arguments[i].kind >= WEFT_ARGUMENT_INT) end = append_extent(end, &read.arguments[i].extent);
  }
  model.input_count = operands.count;
  model.attributes = WEFT_ATTRIBUTES(
      WEFT_STRING(read.form == WEFT_CODE_FUNCTION ? "binding" : "entry", read.entry), WEFT_INT("form", read.form),
      WEFT_INTS("block", block, 3), WEFT_INT("shared_bytes", read.shared_bytes),
      WEFT_INTS("arguments", operands.kinds, read.argument_count), WEFT_INTS("dims", dims, end - dims));
  weft_node_t id = add(graph, model, operands.values, NULL);
  weft_blob_release(model.payload.code);
  return id;
}

static weft_status_t gather_region_inputs(weft_graph_t *graph, weft_value_t condition, const weft_value_t *inputs,
                                          size_t input_count, weft_ir_node_t *model, weft_value_t **out_ids) {
  uint32_t first = model->op->required_inputs;
  WEFT_REQUIRE((inputs || !input_count) && input_count < WEFT_MANY, WEFT_ERROR_ARGUMENT,
               "the inputs are NULL, or too many");
  model->input_count = first + (uint32_t)input_count;
  WEFT_CHECK_MEMORY(*out_ids = WEFT_NEW(&graph->pool, weft_value_t, model->input_count + 1));
  **out_ids = condition;
  if (input_count) memcpy(*out_ids + first, inputs, input_count * sizeof *inputs);
  return WEFT_OK;
}

static weft_node_t add_regions(weft_graph_t *graph, weft_ir_node_t model, weft_value_t condition,
                               const weft_graph_t *const *regions, const weft_value_t *inputs, size_t input_count,
                               weft_value_t *out_values, size_t output_count) {
  model.output_count = (uint32_t)WEFT_MIN(output_count, WEFT_MANY + 1);
  weft_value_t *ids = NULL;
  weft_status_t status =
      graph ? gather_region_inputs(graph, condition, inputs, input_count, &model, &ids) : WEFT_ERROR_ARGUMENT;
  weft_edit_invalidate(out_values, output_count);
  for (int i = 0; status == WEFT_OK && i < WEFT_MAX_REGIONS && (!i || regions[i]); i++)
    status = weft_region_seal(regions[i], &model.regions[i]);
  weft_node_t id = status == WEFT_OK ? add(graph, model, ids, out_values) : weft_edit_refuse(graph, status, model.op);
  for (int i = 0; i < WEFT_MAX_REGIONS; i++) weft_graph_destroy(model.regions[i]);
  return id;
}

weft_node_t weft_child(weft_graph_t *graph, const weft_graph_t *child, const weft_value_t *inputs, size_t input_count,
                       weft_value_t *out_values, size_t output_count) {
  return add_regions(graph, (weft_ir_node_t){.op = &weft_op_child}, WEFT_NONE, (const weft_graph_t *[]){child, NULL},
                     inputs, input_count, out_values, output_count);
}

weft_node_t weft_if(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *then,
                    const weft_graph_t *otherwise, const weft_value_t *inputs, size_t input_count,
                    weft_value_t *out_values, size_t output_count) {
  return add_regions(graph, (weft_ir_node_t){.op = &weft_op_if}, condition, (const weft_graph_t *[]){then, otherwise},
                     inputs, input_count, out_values, output_count);
}

weft_node_t weft_while(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *body,
                       const weft_value_t *inputs, size_t input_count, weft_value_t *out_values, size_t output_count) {
  return add_regions(graph, (weft_ir_node_t){.op = &weft_op_while}, condition, (const weft_graph_t *[]){body, NULL},
                     inputs, input_count, out_values, output_count);
}

weft_node_t weft_unroll(weft_graph_t *graph, weft_value_t condition, const weft_graph_t *body,
                        const weft_value_t *inputs, size_t input_count, size_t carried_count, weft_value_t *out_values,
                        size_t output_count) {
  weft_ir_node_t model = {.op = &weft_op_unroll,
                          .attributes = WEFT_ATTRIBUTES(WEFT_INT("carried", as_integer(carried_count)))};
  return add_regions(graph, model, condition, (const weft_graph_t *[]){body, NULL}, inputs, input_count, out_values,
                     output_count);
}
