// The tolerance of each float type, and which type decides for a graph.
#include "runtime/provenance/audit/tolerance.h"

#include <math.h>

#include "runtime/ir/api/weights.h"
#include "weft/precision.h"

// Rounding errors add up over a whole graph.
enum { WHOLE_GRAPH_FACTOR = 5 };

weft_precision_t weft_coarsest_precision(const weft_graph_t *graph, weft_precision_t precision) {
  for (weft_node_t id = 1; id <= weft_graph_node_count(graph); id++) {
    weft_precision_t own = weft_node_precision(graph, id);
    if (own != WEFT_PRECISION_FP32) precision = WEFT_MAX(precision, own);
  }
  return precision;
}

// The narrowest type that a tensor of this one may have passed through. TF32 has the digits of f16.
static weft_dtype_t working_dtype(weft_dtype_t dtype, weft_precision_t coarsest) {
  if (dtype != WEFT_F32 || coarsest == WEFT_PRECISION_MODEL) return dtype;
  return coarsest == WEFT_PRECISION_BF16 ? WEFT_BF16 : WEFT_F16;
}

double weft_rounding_tolerance(weft_dtype_t dtype, weft_precision_t coarsest, bool is_whole_graph) {
  static const double tolerances[] = {[WEFT_F16] = 1e-2, [WEFT_BF16] = 4e-2, [WEFT_F32] = 1e-4, [WEFT_F64] = 1e-9};
  if (!weft_dtype_is_float(dtype)) return 0;
  return tolerances[working_dtype(dtype, coarsest)] * (is_whole_graph ? WHOLE_GRAPH_FACTOR : 1);
}

typedef struct survey {
  weft_precision_t precision;
  double tolerance;
} survey_t;

static weft_status_t survey_graph(void *user, const weft_graph_t *graph) {
  survey_t *survey = user;
  weft_precision_t coarsest = weft_coarsest_precision(graph, survey->precision);
  for (weft_value_t id = 1; id <= weft_graph_value_count(graph); id++) {
    // Only a result is rounded: an input or a weight is the same for every run.
    if (weft_value_producer(graph, id) == WEFT_NONE) continue;
    double own = weft_rounding_tolerance(weft_value_type(graph, id).dtype, coarsest, true);
    survey->tolerance = fmax(survey->tolerance, own);
  }
  return WEFT_OK;
}

double weft_graph_tolerance(const weft_graph_t *graph, weft_precision_t precision, weft_dtype_t dtype) {
  if (precision == WEFT_PRECISION_FP32) precision = WEFT_PRECISION_MODEL;
  survey_t survey = {precision, weft_rounding_tolerance(dtype, precision, true)};
  if (graph) weft_graph_visit(graph, survey_graph, &survey);
  return survey.tolerance;
}
