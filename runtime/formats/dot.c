// Graphs and plans in the DOT language. A user's text appears only in labels, and only through add_line().
#include "weft/dot.h"

#include <stdio.h>

#include "runtime/ir/graph/builtin.h"
#include "runtime/ir/graph/dependencies.h"
#include "runtime/plan/plan.h"

enum { LINE_CHARACTERS = 40, SHOWN_ORIGINS = 4 };

static const char header[] =
    "digraph weft {\n"
    "  graph [fontname=Helvetica, fontsize=12, ranksep=0.3, nodesep=0.25];\n"
    "  node [fontname=Helvetica, fontsize=12, shape=box, style=\"rounded,filled\", fillcolor=white];\n"
    "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.7, color=\"#555555\"];\n";
static const char critical_style[] = ", color=\"#c62828\", penwidth=2.5";

typedef struct drawing {
  weft_pool_t pool;
  weft_text_t text;
  weft_text_t printable;  // Scratch.
  size_t graph_count;
} drawing_t;

static void begin_drawing(drawing_t *self, const weft_context_t *context) {
  *self = (drawing_t){.pool.context = context, .text.pool = &self->pool, .printable.pool = &self->pool};
  weft_text_append(&self->text, "%s", header);
}

static weft_status_t end_drawing(drawing_t *self, char **out_text) {
  weft_text_append(&self->text, "}\n");
  return weft_text_hand_over(&self->text, out_text);
}

// Adds a line to an open label. Graphviz reads both backslash escapes and HTML entities there.
static void add_line(drawing_t *self, const char *line) {
  self->printable.length = 0;
  weft_text_append_printable(&self->printable, line);
  size_t characters = 0;
  for (const char *at = weft_text_string(&self->printable); *at; at++) {
    characters += (*at & 0xc0) != 0x80;
    if (characters > LINE_CHARACTERS) break;
    if (*at == '"' || *at == '\\') weft_text_append(&self->text, "\\");
    weft_text_append_bytes(&self->text, at, 1);
    if (*at == '&') weft_text_append(&self->text, "amp;");
  }
  weft_text_append(&self->text, "%s\\n", characters > LINE_CHARACTERS ? "..." : "");
}

// Pale, as hue, saturation and value. Steps of the golden ratio keep near numbers far apart.
static void add_fill(drawing_t *self, uint32_t lane) {
  weft_text_append(&self->text, ", fillcolor=\"0.%03u 0.25 1\"", (580 + lane % 1000 * 618) % 1000);
}

// Graphs. In graph number G, node N is called gGnN, value V gGvV, and output I gGoI.

static void draw_graph(drawing_t *self, const weft_graph_t *graph, size_t number);

static void draw_value(drawing_t *self, const weft_graph_t *graph, const char *name, const weft_ir_value_t *value) {
  weft_text_append(&self->text, " [shape=ellipse, label=\"");
  add_line(self, name ? name : weft_value_label(value).text);
  add_line(self, weft_type_label(graph, &value->type).text);
  weft_text_append(&self->text, "\"];\n");
}

static bool is_left_out(const weft_ir_value_t *value) {
  return value->kind == WEFT_VALUE_WEIGHT || value->kind == WEFT_VALUE_LITERAL;
}

static void begin_edge(drawing_t *self, size_t number, const weft_ir_value_t *from) {
  weft_text_append(&self->text, "  g%zu%c%u -> ", number, from->producer ? 'n' : 'v',
                   from->producer ? from->producer->id : from->id);
}

static void draw_boundary(drawing_t *self, const weft_graph_t *graph, size_t number) {
  for (size_t i = 0; i < graph->inputs.count; i++) {
    weft_text_append(&self->text, "  g%zuv%u", number, graph->inputs.items[i].value->id);
    draw_value(self, graph, graph->inputs.items[i].name, graph->inputs.items[i].value);
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    const weft_ir_value_t *value = graph->values.items[i];
    if (value->kind != WEFT_VALUE_BUFFER && value->kind != WEFT_VALUE_EXTERNAL && value->kind != WEFT_VALUE_STATE)
      continue;
    weft_text_append(&self->text, "  g%zuv%u", number, value->id);
    draw_value(self, graph, value->name, value);
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const weft_port_t *port = &graph->outputs.items[i];
    weft_text_append(&self->text, "  g%zuo%zu", number, i);
    draw_value(self, graph, port->name, port->value);
    if (is_left_out(port->value)) continue;
    begin_edge(self, number, port->value);
    weft_text_append(&self->text, "g%zuo%zu;\n", number, i);
  }
}

static void draw_node(drawing_t *self, const weft_ir_node_t *node, size_t number) {
  weft_text_append(&self->text, "  g%zun%u [label=\"", number, node->id);
  add_line(self, weft_node_display_name(node->graph, node->id).text);
  add_line(self, node->op->name);
  if (node->output_count) add_line(self, weft_type_label(node->graph, weft_output_type(node)).text);
  weft_text_append(&self->text, "\"");
  if (weft_notes_read(node)->stream != WEFT_NO_HINT) add_fill(self, weft_notes_read(node)->stream);
  weft_text_append(&self->text, "];\n");
  for (int i = 0; i < WEFT_MAX_REGIONS && node->regions[i]; i++) {
    size_t inner = ++self->graph_count;
    weft_text_append(&self->text, "  subgraph cluster%zu {\n  g%zu [shape=plaintext, label=\"region %d\"];\n", inner,
                     inner, i);
    draw_graph(self, node->regions[i], inner);
    weft_text_append(&self->text, "  }\n  g%zun%u -> g%zu [arrowhead=odot];\n", number, node->id, inner);
  }
}

// `joined` has, for each node, the last one that an edge was drawn to from it.
static void draw_edges(drawing_t *self, const weft_ir_node_t *node, size_t number, const weft_adjacency_t *predecessors,
                       weft_node_t *joined) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    const weft_ir_value_t *input = node->inputs[i];
    if (!input || is_left_out(input)) continue;
    if (node->op == &weft_op_update_state && i == WEFT_UPDATE_STATE) {
      weft_text_append(&self->text, "  g%zun%u -> g%zuv%u [constraint=false, label=\" next\"];\n", number, node->id,
                       number, input->id);
      continue;
    }
    weft_use_t use = weft_use_of(node, i);
    begin_edge(self, number, input);
    weft_text_append(&self->text, "g%zun%u", number, node->id);
    if (use != WEFT_USE_READ) weft_text_append(&self->text, " [label=\" %s\"]", weft_use_name(use));
    weft_text_append(&self->text, ";\n");
    if (input->producer) joined[input->producer->id] = node->id;
  }
  const weft_notes_t *notes = weft_notes_read(node);
  for (size_t i = 0; i < notes->after.count; i++) {
    weft_node_t before = notes->after.items[i];
    weft_text_append(&self->text, "  g%zun%u -> g%zun%u [style=dashed];\n", number, before, number, node->id);
    joined[before] = node->id;
  }
  for (size_t i = 0; i < weft_adjacent_count(predecessors, node->id); i++) {
    weft_node_t before = weft_adjacent(predecessors, node->id)[i];
    if (joined[before] == node->id) continue;
    weft_text_append(&self->text, "  g%zun%u -> g%zun%u [style=dotted];\n", number, before, number, node->id);
  }
}

static void draw_graph(drawing_t *self, const weft_graph_t *graph, size_t number) {
  weft_dependencies_t dependencies;
  weft_node_t *joined = WEFT_NEW(&self->pool, weft_node_t, graph->nodes.count + 1);
  if (!joined || weft_dependencies_find(graph, &self->pool, &dependencies) != WEFT_OK) return;
  draw_boundary(self, graph, number);
  for (size_t n = 0; n < graph->nodes.count; n++) {
    draw_node(self, graph->nodes.items[n], number);
    draw_edges(self, graph->nodes.items[n], number, &dependencies.predecessors, joined);
  }
}

weft_status_t weft_graph_to_dot(const weft_graph_t *graph, char **out_text) {
  WEFT_REQUIRE(out_text, WEFT_ERROR_ARGUMENT, "out_text is NULL");
  *out_text = NULL;
  WEFT_TRY(weft_graph_report(graph));
  drawing_t self;
  begin_drawing(&self, graph->pool.context);
  draw_graph(&self, graph, 0);
  return end_drawing(&self, out_text);
}

// Plans. Step I is called sI.

static void draw_step(drawing_t *self, const weft_plan_t *plan, size_t index) {
  const weft_step_info_t *step = weft_plan_step(plan, index);
  weft_text_append(&self->text, "  s%zu [label=\"", index);
  for (size_t i = 0; i < WEFT_MIN(step->origin_count, SHOWN_ORIGINS); i++) {
    const weft_ir_node_t *origin = weft_graph_node(plan->source, step->origins[i]);
    add_line(self, origin->name ? origin->name : weft_node_label(origin).text);
  }
  if (step->origin_count > SHOWN_ORIGINS) {
    weft_text_append(&self->text, "and %zu more\\n", step->origin_count - SHOWN_ORIGINS);
  }
  char line[2 * sizeof(weft_label_t)];
  snprintf(line, sizeof line, "%s (%s)", step->op, step->library);
  add_line(self, line);
  weft_text_append(&self->text, "lane %u, %.1f us\"", step->lane, step->cost_ns / 1e3);
  add_fill(self, step->lane);
  weft_text_append(&self->text, "%s];\n", step->critical ? critical_style : "");
}

weft_status_t weft_plan_to_dot(const weft_plan_t *plan, char **out_text) {
  WEFT_REQUIRE(out_text, WEFT_ERROR_ARGUMENT, "out_text is NULL");
  *out_text = NULL;
  WEFT_REQUIRE(plan, WEFT_ERROR_ARGUMENT, "the plan is NULL");
  drawing_t self;
  begin_drawing(&self, plan->pool.context);
  weft_text_append(&self.text,
                   "  label=\"\\nColour: lane.  Red: critical path, %.1f of %.1f us.  Dashed: programmatic edge.\";\n",
                   plan->info.critical_ns / 1e3, plan->info.serial_ns / 1e3);
  size_t last_critical = SIZE_MAX;
  for (size_t index = 0; index < plan->info.step_count; index++) {
    const weft_step_info_t *step = weft_plan_step(plan, index);
    draw_step(&self, plan, index);
    for (size_t i = 0; i < step->dependency_count; i++) {
      bool is_critical = step->critical && step->dependencies[i] == last_critical;
      weft_text_append(&self.text, "  s%u -> s%zu [style=%s%s];\n", step->dependencies[i], index,
                       step->programmatic ? "dashed" : "solid", is_critical ? critical_style : "");
    }
    if (step->critical) last_critical = index;
  }
  return end_drawing(&self, out_text);
}
