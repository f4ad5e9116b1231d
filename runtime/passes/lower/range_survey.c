// The node that measures values for a survey of their range.
#include "runtime/passes/lower/range_survey.h"

#include <math.h>

#include "runtime/ir/build/build.h"

// As an attribute, which later passes copy.
typedef struct check {
  weft_range_survey_t *survey;
  const weft_ir_node_t *owner;
} check_t;

static double largest_finite(weft_range_survey_t *survey, const weft_array_t *array) {
  double largest = 0;
  weft_loop_t loop = weft_loop_over(&array->layout, 1);
  for (weft_run_t run = {0}; weft_loop_next(&loop, &run);) {
    weft_number_t numbers[WEFT_MAX_RUN];
    weft_array_load(array, run.offsets[0], run.strides[0], run.length, numbers);
    for (int64_t i = 0; i < run.length; i++) {
      double magnitude = fabs(numbers[i].real);
      survey->has_non_finite |= !isfinite(magnitude);
      if (isfinite(magnitude) && magnitude > largest) largest = magnitude;
    }
  }
  return largest;
}

// Of the nodes that were fused, the first that multiplies.
static const weft_ir_node_t *culprit(const weft_graph_t *graph, const weft_lineage_t *lineage) {
  for (uint32_t i = 0; i < lineage->origin_count; i++) {
    const weft_ir_node_t *origin = weft_graph_node(graph, lineage->origins[i]);
    if (weft_op_may_multiply(origin->op)) return origin;
  }
  return lineage->blame;
}

static weft_status_t check_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                     const weft_array_t *outputs) {
  (void)outputs;
  const check_t *check = (const check_t *)weft_attributes_find(node->attributes, "check")->as.integers;
  weft_range_survey_t *survey = check->survey;
  double largest = 0;
  for (uint32_t i = 0; i < node->input_count; i++) largest = fmax(largest, largest_finite(survey, &inputs[i]));
  if (largest <= survey->limit) return WEFT_OK;
  const weft_lineage_t *lineage = check->owner ? &check->owner->lineage : &node->lineage;
  for (uint32_t i = 0; i < lineage->origin_count; i++) survey->is_over[lineage->origins[i]] = true;
  if (survey->step_count++) return WEFT_OK;
  survey->first = weft_node_label(culprit(survey->graph, lineage));
  survey->first_magnitude = largest;
  return WEFT_OK;
}

static const weft_op_def_t range_check = {.name = "range_check",
                                          .traits = WEFT_OP_INTERNAL | WEFT_OP_EFFECT,
                                          .optional_inputs = WEFT_MANY,
                                          .attributes = "check:ints",
                                          .reference = check_reference};

void weft_build_range_check(weft_graph_t *graph, weft_range_survey_t *survey, const weft_ir_node_t *owner,
                            weft_ir_value_t **values, uint32_t count) {
  int64_t words[sizeof(check_t) / sizeof(int64_t)];
  memcpy(words, &(check_t){survey, owner}, sizeof words);
  weft_build_node(graph,
                  &(weft_ir_node_t){.op = &range_check,
                                    .attributes = WEFT_ATTRIBUTES(WEFT_INTS("check", words, WEFT_COUNT(words))),
                                    .inputs = values,
                                    .input_count = count},
                  NULL);
}
