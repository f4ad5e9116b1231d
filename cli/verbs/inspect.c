// weft inspect: a model's boundary and nodes, or with --plan what would run, as text or DOT.
#include "verbs/inspect.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHOWN_ORIGINS = 12 };

static void print_boundary(const job_t *job, const weft_plan_t *plan) {
  const weft_graph_t *graph = job->graph;
  for (size_t i = 0; i < weft_graph_input_count(graph); i++) {
    weft_type_t type = inspected_input_type(job, plan, i);
    print_line("input    %s  %s", weft_graph_input_name(graph, i), weft_type_label(graph, &type).text);
  }
  for (size_t i = 0; i < weft_graph_output_count(graph); i++) {
    weft_type_t type = inspected_output_type(job, plan, i);
    print_line("output   %s  %s", weft_graph_output_name(graph, i), weft_type_label(graph, &type).text);
  }
  for (size_t i = 0; i < weft_graph_state_count(graph); i++) {
    weft_value_t state = weft_graph_state_at(graph, i);
    weft_type_t type = weft_value_type(graph, state);
    print_line("state    %s  %s", weft_value_name(graph, state), weft_type_label(graph, &type).text);
  }
}

static void print_totals(const weft_graph_t *graph) {
  print_line("weights  %s", size_label(weight_bytes(graph)).text);
  print_line("nodes    %zu", weft_graph_node_count(graph));
}

static void print_step(const weft_graph_t *graph, size_t index, const weft_step_info_t *step) {
  print("%5zu%c %4" PRIu32 " %8.1f  %-8s  %-14s %s", index, step->critical ? '*' : ' ', step->lane, step->cost_ns / 1e3,
        step->library, step->op, weft_type_label(graph, &step->type).text);
  for (size_t i = 0; i < step->dependency_count; i++) print("%s%" PRIu32, i ? "," : "  after ", step->dependencies[i]);
  end_line();
  if (!step->origin_count) return;
  for (size_t i = 0; i < step->origin_count && i < SHOWN_ORIGINS; i++) {
    weft_node_t node = step->origins[i];
    print("%*s%s ", i ? 0 : 24, i ? ", " : "", weft_node_op(graph, node));
    if (weft_node_name(graph, node)) {
      print("%s", weft_node_name(graph, node));
    } else {
      print("#%" PRIu32, node);
    }
  }
  if (step->origin_count > SHOWN_ORIGINS) print(" and %zu more", step->origin_count - SHOWN_ORIGINS);
  end_line();
}

static void print_plan(const weft_graph_t *graph, const weft_plan_t *plan) {
  const weft_plan_info_t *info = weft_plan_info(plan);
  print_line(" step  lane  est. us  library   op and result, then the nodes it computes");
  for (size_t i = 0; i < info->step_count; i++) print_step(graph, i, weft_plan_step(plan, i));
  end_line();
  print_line("steps          %zu", info->step_count);
  print_line("lanes          %zu", info->lane_count);
  print_line("critical path  %.1f us (marked *) of %.1f us in all, by estimate", info->critical_ns / 1e3,
             info->serial_ns / 1e3);
  print_line("memory         %s of arena, %s of constants", size_label(info->arena_bytes).text,
             size_label(info->constant_bytes).text);
}

static void print_stages(const weft_graph_t *graph, const weft_plan_t *last) {
  size_t count = 0;
  for (const weft_stage_info_t *stage; (stage = weft_plan_earlier_stage(last, count));) {
    print_line("stage %zu", ++count);
    print_plan(stage->graph, stage->plan);
    print_line("cut            %s", stage->cause);
    end_line();
  }
  if (count) print_line("stage %zu", count + 1);
  print_plan(graph, last);
}

// The library has made the names in `*text` printable.
static bool print_and_free(weft_status_t status, char *const *text) {
  if (!succeeded(status)) return false;
  release_notices();
  fputs(*text, stdout);
  weft_string_free(*text);
  return true;
}

static bool inspect_as_text(const job_t *job, const weft_plan_t *plan) {
  char *text;
  if (plan) {
    print_boundary(job, plan);
    print_totals(job->graph);
    end_line();
    print_stages(job->graph, plan);
    return true;
  }
  if (!print_and_free(weft_graph_dump(job->graph, &text), &text)) return false;
  end_line();
  print_totals(job->graph);
  return true;
}

static bool inspect_as_dot(const job_t *job, const weft_plan_t *plan) {
  char *text;
  return print_and_free(plan ? weft_plan_to_dot(plan, &text) : weft_graph_to_dot(job->graph, &text), &text);
}

static bool make_plan(job_t *job, const command_t *command, weft_plan_t **out_plan) {
  if (!gather_inputs(command, job->graph, INPUTS_FOR_PLANNING, &job->inputs)) return false;
  progress("planning");
  return succeeded(weft_plan_create(job->graph, &command->engine, job->inputs.tensors, out_plan));
}

static bool inspect(job_t *job, const command_t *command) {
  weft_plan_t *plan = NULL;
  if (!load_model(job, command) || (command->plan && !make_plan(job, command, &plan))) return false;
  bool (*show)(const job_t *, const weft_plan_t *) = command->dot ? inspect_as_dot : inspect_as_text;
  bool shown = command->json ? inspect_as_json(job, plan) : show(job, plan);
  weft_plan_destroy(plan);
  return shown;
}

const verb_t inspect_verb = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs and nodes, or its plan.",
    .example = "weft inspect model.onnx --plan --dim batch=8",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_INSPECT,
    .act = inspect,
};
