// top_k and sort, and the round of merging that they are spelt with.
#include "ops/sort/sort.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/ir/build/backward.h"

// Values of input 0's type and their indices, `length` along the axis.
static void set_types(const weft_ir_node_t *node, int32_t axis, int64_t length) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->type = node->inputs[0]->type;
    node->outputs[i]->type.dims[axis] = length;
    if (i) node->outputs[i]->type.dtype = WEFT_I64;
  }
}

static weft_status_t merge_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, 0, &axis));
  int64_t length = node->inputs[0]->type.dims[axis];
  int64_t group = WEFT_MERGE_WAYS * weft_attribute_int(node->attributes, "run", 1);
  int64_t kept = weft_attribute_int(node->attributes, "kept", 1);
  set_types(node, axis, length / group * kept + WEFT_MIN(length % group, kept));
  return WEFT_OK;
}

weft_merge_t weft_merge_describe(const weft_ir_node_t *node, const weft_layout_t *layouts) {
  int32_t axis = 0;
  weft_node_axis(node, 0, &axis);
  weft_merge_t merge = {.length = layouts->type.dims[axis],
                        .run = weft_attribute_int(node->attributes, "run", 1),
                        .kept = weft_attribute_int(node->attributes, "kept", 1),
                        .descends = weft_attribute_int(node->attributes, "descending", 0) != 0};
  merge.lines = weft_loop_across(layouts, WEFT_MERGE_OPERANDS, axis, merge.strides);
  return merge;
}

weft_merge_t weft_merge_of_step(const weft_ir_node_t *node) {
  weft_layout_t layouts[WEFT_MERGE_OPERANDS] = {0};
  for (uint32_t i = 0; i < WEFT_MERGE_OPERANDS; i++) {
    if (weft_operand(node, i)) layouts[i] = *weft_operand_layout(node, i);
  }
  return weft_merge_describe(node, layouts);
}

static bool is_less(weft_class_t kind, weft_number_t a, weft_number_t b) {
  if (kind == WEFT_CLASS_REAL) return a.real < b.real || (isnan(b.real) && !isnan(a.real));
  return kind == WEFT_CLASS_SIGNED ? a.integer < b.integer : a.natural < b.natural;
}

// One line of the operands.
typedef struct line {
  const weft_merge_t *merge;
  const weft_array_t *arrays;
  int64_t offsets[WEFT_MERGE_OPERANDS];
} line_t;

static weft_number_t load(const line_t *line, int operand, int64_t position) {
  return weft_array_at(&line->arrays[operand], line->offsets[operand] + position * line->merge->strides[operand]);
}

static void store(const line_t *line, int operand, int64_t position, weft_number_t number) {
  weft_array_store(&line->arrays[operand], line->offsets[operand] + position * line->merge->strides[operand], 0, 1,
                   &number);
}

// What is left of a run.
typedef struct rest {
  int64_t next, end;
  weft_number_t head;
} rest_t;

// NULL once all the runs are spent.
static rest_t *find_leader(const line_t *line, rest_t *rests) {
  weft_class_t kind = weft_dtype_class(line->arrays->layout.type.dtype);
  rest_t *leader = NULL;
  for (rest_t *rest = rests; rest < rests + WEFT_MERGE_WAYS; rest++) {
    if (rest->next >= rest->end) continue;
    if (!leader ||
        (line->merge->descends ? is_less(kind, leader->head, rest->head) : is_less(kind, rest->head, leader->head))) {
      leader = rest;
    }
  }
  return leader;
}

static void merge_group(const line_t *line, int64_t group) {
  const weft_merge_t *merge = line->merge;
  rest_t rests[WEFT_MERGE_WAYS];
  for (int way = 0; way < WEFT_MERGE_WAYS; way++) {
    int64_t begin = (group * WEFT_MERGE_WAYS + way) * merge->run;
    rests[way] = (rest_t){.next = begin, .end = WEFT_MIN(begin + merge->run, merge->length)};
    if (begin < merge->length) rests[way].head = load(line, WEFT_MERGE_VALUES, begin);
  }
  for (int64_t place = group * merge->kept; place < (group + 1) * merge->kept; place++) {
    rest_t *leader = find_leader(line, rests);
    if (!leader) return;
    weft_number_t index = {.integer = leader->next};
    if (line->arrays[WEFT_MERGE_INDICES].data) index = load(line, WEFT_MERGE_INDICES, leader->next);
    store(line, WEFT_MERGE_VALUES_OUT, place, leader->head);
    store(line, WEFT_MERGE_INDICES_OUT, place, index);
    if (++leader->next < leader->end) leader->head = load(line, WEFT_MERGE_VALUES, leader->next);
  }
}

static weft_status_t merge_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                     const weft_array_t *outputs) {
  weft_array_t arrays[] = {inputs[0], weft_input(node, 1) ? inputs[1] : (weft_array_t){.data = NULL}, outputs[0],
                           outputs[1]};
  weft_merge_t merge = weft_merge_describe(
      node, (weft_layout_t[]){arrays[0].layout, arrays[1].layout, arrays[2].layout, arrays[3].layout});
  line_t line = {.merge = &merge, .arrays = arrays};
  for (int64_t i = 0; i < weft_loop_size(&merge.lines); i++) {
    weft_loop_locate(&merge.lines, i, line.offsets);
    for (int64_t group = 0; group * WEFT_MERGE_WAYS * merge.run < merge.length; group++) merge_group(&line, group);
  }
  return WEFT_OK;
}

const weft_op_def_t weft_op_merge = {
    .name = "merge",
    .traits = WEFT_OP_INTERNAL,
    .required_inputs = 1,
    .optional_inputs = 1,
    .extra_outputs = 1,
    .attributes = "axis:int run:int kept:int descending:int",
    .infer = merge_infer,
    .reference = merge_reference,
};

static weft_status_t top_k_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  weft_integers_t k;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  WEFT_TRY(weft_static_integers(node, 1, 1, &k));
  int64_t length = node->inputs[0]->type.dims[axis];
  WEFT_EXPECT(k.count == 1, "k is %s, not one integer", WEFT_SHOW_INPUT(node, 1));
  WEFT_EXPECT(k.items[0] >= 0 && (length < 0 || k.items[0] <= length),
              "cannot take %" PRId64 " elements from axis %d of %s", k.items[0], axis, WEFT_SHOW_INPUT(node, 0));
  set_types(node, axis, k.items[0]);
  return WEFT_OK;
}

static weft_status_t sort_infer(const weft_ir_node_t *node) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  set_types(node, axis, node->inputs[0]->type.dims[axis]);
  return WEFT_OK;
}

static weft_status_t expand_to_merges(weft_graph_t *graph, const weft_ir_node_t *node, weft_ir_value_t **out_values) {
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(node, -1, &axis));
  bool descends = node->op == &weft_op_top_k ? weft_attribute_int(node->attributes, "largest", 1) != 0
                                             : weft_attribute_int(node->attributes, "descending", 0) != 0;
  int64_t wanted = weft_output_type(node)->dims[axis];
  weft_ir_value_t *pair[2] = {node->inputs[0], NULL};
  int64_t run = 1;
  do {
    int64_t kept = WEFT_MIN(run * WEFT_MERGE_WAYS, wanted);
    weft_ir_node_t round = {.op = &weft_op_merge,
                            .attributes = WEFT_ATTRIBUTES(WEFT_INT("axis", axis), WEFT_INT("run", run),
                                                          WEFT_INT("kept", kept), WEFT_INT("descending", descends)),
                            .inputs = (weft_ir_value_t *[]){pair[0], pair[1]},
                            .input_count = 2,
                            .output_count = 2};
    weft_build_node(graph, &round, pair);
    run = kept;
  } while (pair[0] != &graph->invalid && pair[0]->type.dims[axis] > run);
  for (uint32_t i = 0; i < WEFT_MIN(node->output_count, 2); i++) out_values[i] = pair[i];
  return WEFT_OK;
}

// Each element's gradient goes back to where the element came from.
static weft_status_t sort_gradient(const weft_backward_t *backward) {
  weft_graph_t *graph = backward->graph;
  weft_ir_node_t with_indices = *backward->node;
  with_indices.output_count = 2;
  int32_t axis = 0;
  WEFT_TRY(weft_node_axis(backward->node, -1, &axis));
  weft_ir_value_t *sorted[2];
  weft_build_node(graph, &with_indices, sorted);
  weft_ir_value_t *zeros = weft_build_zeros(graph, &backward->node->inputs[0]->type);
  backward->found[0] = WEFT_BUILD_WITH(graph, scatter_elements, WEFT_ATTRIBUTES(WEFT_INT("axis", axis)), zeros,
                                       sorted[1], backward->given[0]);
  return WEFT_OK;
}

const weft_op_def_t weft_op_top_k = {
    .name = "top_k",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 2,
    .extra_outputs = 1,
    .static_inputs = WEFT_BIT(1),
    .attributes = "axis:int largest:int",
    .infer = top_k_infer,
    .expand = expand_to_merges,
    .gradient = sort_gradient,
};

const weft_op_def_t weft_op_sort = {
    .name = "sort",
    .traits = WEFT_OP_COMPOSITE,
    .required_inputs = 1,
    .extra_outputs = 1,
    .attributes = "axis:int descending:int",
    .infer = sort_infer,
    .expand = expand_to_merges,
    .gradient = sort_gradient,
};
