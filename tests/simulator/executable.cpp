// Instantiating graphs, patching them, and running their nodes in a random legal order.
#include <algorithm>
#include <unordered_map>

#include "tests/simulator/cupti.h"
#include "tests/simulator/overlap.h"

namespace simulator {
namespace {

struct Executable : Object {
  static constexpr const char *noun = "executable graph";
  std::unique_ptr<Graph> graph;
  std::vector<Condition *> conditions;
  std::unordered_map<const void *, Node *> by_original;
  Frontier frontier;  // Of its last launch.
};

std::vector<const Node *> random_order(const Graph &graph) {
  std::vector<std::vector<const Node *>> followers(graph.nodes.size());
  std::vector<size_t> awaited;
  std::vector<const Node *> ready;
  std::vector<const Node *> order;
  for (const auto &node : graph.nodes) {
    awaited.push_back(node->inputs.size());
    if (node->inputs.empty()) ready.push_back(node.get());
    for (const Edge &edge : node->inputs) followers[edge.from->index].push_back(node.get());
  }
  // Half of the orders mostly follow one branch to its end, which a uniform choice would almost never do.
  const bool deep = random_below(2) != 0;
  while (!ready.empty()) {
    const bool keeps_on = deep && !order.empty() && random_below(16) != 0;
    if (!keeps_on) std::swap(ready.back(), ready[random_below(ready.size())]);
    order.push_back(ready.back());
    ready.pop_back();
    for (const Node *follower : followers[order.back()->index]) {
      if (--awaited[follower->index] == 0) ready.push_back(follower);
    }
  }
  require(order.size() == graph.nodes.size(), "the graph has a cycle");
  return order;
}

bool holds(const Condition &condition) {
  require(condition.value != Condition::undefined, "a condition with no default was read before it was set",
          cudaErrorLaunchFailure);
  return condition.value != 0;
}

void run(const Graph &graph) {
  std::unordered_map<const Node *, Spans> writes;  // Of the nodes that let another start early.
  for (const auto &node : graph.nodes) {
    for (const Edge &edge : node->inputs) {
      if (is_programmatic(edge)) writes[edge.from];
    }
  }
  for (const Node *node : random_order(graph)) {
    Spans unwritten;
    for (const Edge &edge : node->inputs) {
      if (is_programmatic(edge)) unwritten.insert(unwritten.end(), writes[edge.from].begin(), writes[edge.from].end());
    }
    Overlap overlap(unwritten, writes.count(node) != 0 ? &writes[node] : nullptr);
    run_recorded(*node, std::any_of(node->inputs.begin(), node->inputs.end(), is_programmatic));
    overlap.end();
    if (node->loops) {
      while (holds(*node->condition)) run(*node->bodies[0]);
    } else {
      const size_t body = node->condition && !holds(*node->condition) ? 1 : 0;
      if (body < node->bodies.size()) run(*node->bodies[body]);
    }
  }
}

void adopt(Executable &executable, const Graph &graph) {
  random_order(graph);
  const bool refuses_fan_out = setting("WEFT_SIMULATED_FAN_OUT") == "instantiate";
  for (const auto &condition : graph.conditions) {
    require(condition->has_node, "a conditional handle has no node");
    executable.conditions.push_back(condition.get());
  }
  for (const auto &node : graph.nodes) {
    executable.by_original[node->original] = node.get();
    if (refuses_fan_out && early_followers(*node) > 1) refuse(cudaErrorInvalidValue);
    for (const auto &body : node->bodies) adopt(executable, *body);
  }
}

void patch(cudaGraphExec_t handle, cudaGraphNode_t original, const Work &work) {
  auto &nodes = find<Executable>(handle).by_original;
  require(nodes.count(find<Node>(original).handle()) != 0, "the node is not part of the executable graph");
  require(nodes[original]->work.type == work.type, "the node is of another type");
  nodes[original]->work = work;
}

}  // namespace
}  // namespace simulator

using namespace simulator;

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *out_executable, cudaGraph_t handle, unsigned long long /*flags*/) {
  return runtime_call([&] {
    auto &graph = find<Graph>(handle);
    require(!graph.parent, "the graph is part of another graph");
    require(!has_conditionals(graph) || !lookup(graph.executable),
            "a graph with conditionals can have only one executable", cudaErrorNotSupported);
    const auto executable = std::make_shared<Executable>();
    executable->graph = clone(graph);
    adopt(*executable, *executable->graph);
    graph.executable = required(out_executable) = executable->handle<cudaGraphExec_t>();
    publish(executable);
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *out_executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(out_executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return release_call([&] {
    check_unsafe_call();
    release(find<Executable>(executable));
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return runtime_call([&] {
    check_not_capturing(stream);
    find_stream(stream).frontier.follow(find<Executable>(executable).frontier);
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream) {
  return runtime_call([&] {
    auto &executable = find<Executable>(handle);
    check_not_capturing(stream);
    note_work(find_stream(stream));
    executable.frontier.follow(find_stream(stream).frontier);
    for (Condition *condition : executable.conditions) condition->value = condition->initial;
    run_on_device([&] { run(*executable.graph); });
  });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams *launch) {
  return runtime_call([&] { patch(executable, node, kernel_work(required(launch))); });
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void *to,
                                               const void *from, size_t bytes, cudaMemcpyKind kind) {
  return runtime_call([&] { patch(executable, node, copy_work(to, from, bytes, kind)); });
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams *fill) {
  return runtime_call([&] { patch(executable, node, fill_work(required(fill))); });
}
