// Building graphs.
#include "tests/simulator/graph.h"

#include <algorithm>
#include <cstring>

#include "tests/simulator/cupti.h"

namespace simulator {
namespace {

void add_edge(Node &from, Node &to, const cudaGraphEdgeData &data) {
  require(&from != &to, "a node cannot depend on itself");
  for (const Edge &edge : to.inputs) require(edge.from != &from, "the dependency exists already");
  require(data.to_port == 0 && data.from_port <= cudaGraphKernelNodePortLaunchCompletion &&
              data.type <= cudaGraphDependencyTypeProgrammatic &&
              std::all_of(std::begin(data.reserved), std::end(data.reserved), std::logical_not<>()),
          "malformed edge data");
  if (data.type == cudaGraphDependencyTypeProgrammatic) {
    require(compute_capability() >= 90, "programmatic edges need sm_90", cudaErrorNotSupported);
    require(from.work.type == cudaGraphNodeTypeKernel && to.work.type == cudaGraphNodeTypeKernel,
            "a programmatic edge joins two kernels");
    require(strcmp(to.work.library, "nvrtc") == 0, "a library's kernel may not wait behind a programmatic edge");
    if (setting("WEFT_SIMULATED_FAN_OUT") == "add" && early_followers(from) > 0) refuse(cudaErrorNotSupported);
  }
  require((data.type == cudaGraphDependencyTypeProgrammatic) == (data.from_port != 0),
          "the programmatic ports and the programmatic type go together");
  to.inputs.push_back({&from, data});
}

void check_allowed_in(const Graph &graph, cudaGraphNodeType type) {
  const bool on_host =
      type == cudaGraphNodeTypeHost || type == cudaGraphNodeTypeEventRecord || type == cudaGraphNodeTypeWaitEvent;
  for (const Node *parent = graph.parent; parent; parent = parent->graph->parent) {
    require(!on_host || !parent->condition, "a conditional's body cannot hold host or event nodes");
    require(type != cudaGraphNodeTypeConditional || parent->condition, "a child graph cannot hold conditional nodes",
            cudaErrorNotSupported);
  }
}

void add_body(Node &node, std::unique_ptr<Graph> body) {
  body->parent = &node;
  node.body_handles.push_back(body->handle<cudaGraph_t>());
  node.bodies.push_back(std::move(body));
}

std::unique_ptr<Graph> clone_for_program(cudaGraph_t handle) {
  const auto &graph = find<Graph>(handle);
  require(!has_conditionals(graph), "a graph with conditionals cannot be cloned or nested", cudaErrorNotSupported);
  return clone(graph);
}

Condition &check_conditional(const Graph &graph, const cudaConditionalNodeParams &how) {
  require(lookup_condition(how.handle) != nullptr, "not a live conditional handle");
  Condition &condition = *lookup_condition(how.handle);
  require(how.type == cudaGraphCondTypeIf || how.type == cudaGraphCondTypeWhile, "only IF and WHILE are simulated");
  require(how.size == 1 || (how.size == 2 && how.type == cudaGraphCondTypeIf), "wrong number of bodies");
  require(!condition.has_node, "the handle has a conditional node already");
  const Graph *owner = &graph;
  while (owner != condition.graph && owner->parent) owner = owner->parent->graph;
  require(owner == condition.graph, "the handle belongs to another graph");
  return condition;
}

Work linear_copy_work(const cudaMemcpy3DParms &copy) {
  require(!copy.srcArray && !copy.dstArray && copy.extent.height == 1 && copy.extent.depth == 1 &&
              (copy.srcPos.y | copy.srcPos.z | copy.dstPos.y | copy.dstPos.z) == 0,
          "only copies of one row are simulated");
  return copy_work(static_cast<char *>(copy.dstPtr.ptr) + copy.dstPos.x,
                   static_cast<char *>(copy.srcPtr.ptr) + copy.srcPos.x, copy.extent.width, copy.kind);
}

Work work_of(const cudaGraphNodeParams &how) {
  require((how.reserved0[0] | how.reserved0[1] | how.reserved0[2] | how.reserved2) == 0, "reserved fields must be 0");
  const cudaKernelNodeParamsV2 &kernel = how.kernel;
  const cudaMemsetParamsV2 &fill = how.memset;
  switch (how.type) {
    case cudaGraphNodeTypeKernel:
      return kernel_work(
          {kernel.func, kernel.gridDim, kernel.blockDim, kernel.sharedMemBytes, kernel.kernelParams, kernel.extra});
    case cudaGraphNodeTypeMemcpy: return linear_copy_work(how.memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return fill_work({fill.dst, fill.pitch, fill.value, fill.elementSize, fill.width, fill.height});
    case cudaGraphNodeTypeHost: return host_work(how.host.fn, how.host.userData);
    case cudaGraphNodeTypeEventRecord: return record_work(how.eventRecord.event);
    case cudaGraphNodeTypeWaitEvent: return wait_work(how.eventWait.event);
    case cudaGraphNodeTypeEmpty:
    case cudaGraphNodeTypeGraph:
    case cudaGraphNodeTypeConditional: return {how.type};
    default: fail(cudaErrorInvalidValue, "nodes of type %d are not simulated", how.type);
  }
}

// The body of the calls that add one kind of node.
cudaError_t add_call(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                     const std::function<Work()> &make_work, const char *name = __builtin_FUNCTION()) {
  return runtime_call(
      [&] { required(out_node) = add_node(graph, after, nullptr, count, make_work()).handle<cudaGraphNode_t>(); },
      name);
}

}  // namespace

Node &node_in(const Graph &graph, cudaGraphNode_t handle) {
  auto &node = find<Node>(handle);
  require(node.graph == &graph, "the node belongs to another graph");
  return node;
}

Node &add_node(cudaGraph_t graph, const cudaGraphNode_t *after, const cudaGraphEdgeData *edges, size_t count,
               const Work &work) {
  auto node = std::make_unique<Node>();
  node->graph = &find<Graph>(graph);
  node->index = node->graph->nodes.size();
  node->work = work;
  check_allowed_in(*node->graph, work.type);
  require(count == 0 || after, "the dependencies are NULL");
  for (size_t i = 0; i < count; i++)
    add_edge(node_in(*node->graph, after[i]), *node, edges ? edges[i] : cudaGraphEdgeData{});
  announce_created(*node);
  return *find<Graph>(graph).nodes.emplace_back(std::move(node));
}

std::unique_ptr<Graph> clone(const Graph &graph) {
  require(!graph.spoiled, "a capture into this graph failed");
  require(!is_captured_into(graph.handle<cudaGraph_t>()), "the graph is still being captured into");
  auto copy = std::make_unique<Graph>();
  copy->conditions = graph.conditions;
  copy->user_objects = graph.user_objects;
  for (const auto &node : graph.nodes) {
    Node &twin = add_node(copy->handle<cudaGraph_t>(), nullptr, nullptr, 0, node->work);
    twin.original = node->handle();
    announce_cloned(twin);
    twin.condition = node->condition;
    twin.loops = node->loops;
    for (const auto &body : node->bodies) add_body(twin, clone(*body));
  }
  for (const auto &node : graph.nodes) {
    for (const Edge &edge : node->inputs) {
      copy->nodes[node->index]->inputs.push_back({copy->nodes[edge.from->index].get(), edge.data});
    }
  }
  return copy;
}

void for_each_node(const Graph &graph, const std::function<void(Node &)> &visit) {
  for (const auto &node : graph.nodes) {
    visit(*node);
    for (const auto &body : node->bodies) for_each_node(*body, visit);
  }
}

size_t early_followers(const Node &node) {
  size_t count = 0;
  for (const auto &other : node.graph->nodes) {
    for (const Edge &edge : other->inputs) count += edge.from == &node && is_programmatic(edge) ? 1 : 0;
  }
  return count;
}

bool has_conditionals(const Graph &graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const auto &node) { return node->condition; });
}

Condition *lookup_condition(cudaGraphConditionalHandle handle) {
  return dynamic_cast<Condition *>(lookup(reinterpret_cast<void *>(handle)));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace simulator

using namespace simulator;

cudaError_t cudaGraphCreate(cudaGraph_t *out_graph, unsigned flags) {
  return runtime_call([&] {
    require(flags == 0, "the flags must be 0");
    create<Graph>(out_graph);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return release_call([&] {
    bool capturing = is_captured_into(graph);
    for_each_node(find<Graph>(graph), [&](const Node &node) {
      capturing |= std::any_of(node.body_handles.begin(), node.body_handles.end(), is_captured_into);
    });
    require(!capturing, "the graph is still being captured into", cudaErrorIllegalState);
    release(find<Graph>(graph));
  });
}

cudaError_t cudaGraphClone(cudaGraph_t *out_clone, cudaGraph_t graph) {
  return runtime_call([&] {
    const std::shared_ptr<Graph> copy = clone_for_program(graph);
    required(out_clone) = copy->handle<cudaGraph_t>();
    publish(copy);
  });
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *out_handle, cudaGraph_t handle,
                                             unsigned initial, unsigned flags) {
  return runtime_call([&] {
    require(flags <= cudaGraphCondAssignDefault, "unknown flags");
    auto &graph = find<Graph>(handle);
    Condition &condition = *graph.conditions.emplace_back(std::make_shared<Condition>());
    condition.graph = &graph;
    if (flags == cudaGraphCondAssignDefault) condition.initial = initial;
    required(out_handle) = reinterpret_cast<uintptr_t>(condition.handle());
  });
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             const cudaGraphEdgeData *edges, size_t count, cudaGraphNodeParams *how) {
  return runtime_call([&] {
    const Work work = work_of(required(how));
    std::unique_ptr<Graph> child;
    Condition *condition = nullptr;
    if (work.type == cudaGraphNodeTypeGraph) {
      require(how->graph.ownership == cudaGraphChildGraphOwnershipClone, "moving a child is not simulated");
      child = clone_for_program(how->graph.graph);
      for_each_node(*child, [&](const Node &inner) { check_allowed_in(find<Graph>(graph), inner.work.type); });
    }
    if (work.type == cudaGraphNodeTypeConditional) condition = &check_conditional(find<Graph>(graph), how->conditional);
    Node &node = add_node(graph, after, edges, count, work);
    required(out_node) = node.handle<cudaGraphNode_t>();
    if (child) add_body(node, std::move(child));
    if (!condition) return;
    condition->has_node = true;
    node.condition = condition;
    node.loops = how->conditional.type == cudaGraphCondTypeWhile;
    for (unsigned i = 0; i < how->conditional.size; i++) add_body(node, std::make_unique<Graph>());
    how->conditional.phGraph_out = node.body_handles.data();
  });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                       size_t count, cudaGraph_t child) {
  cudaGraphNodeParams how{cudaGraphNodeTypeGraph, {}, {}, 0};
  how.graph = {child, cudaGraphChildGraphOwnershipClone};
  return cudaGraphAddNode(out_node, graph, after, nullptr, count, &how);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                   size_t count, const cudaKernelNodeParams *launch) {
  return add_call(out_node, graph, after, count, [&] { return kernel_work(required(launch)); });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                     size_t count, void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  return add_call(out_node, graph, after, count, [&] { return copy_work(to, from, bytes, kind); });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                   size_t count, const cudaMemsetParams *fill) {
  return add_call(out_node, graph, after, count, [&] { return fill_work(required(fill)); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                  size_t count) {
  return add_call(out_node, graph, after, count, [] { return Work{}; });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                 size_t count, const cudaHostNodeParams *call) {
  return add_call(out_node, graph, after, count, [&] { return host_work(required(call).fn, required(call).userData); });
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                        size_t count, cudaEvent_t event) {
  return add_call(out_node, graph, after, count, [&] { return record_work(event); });
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t *out_node, cudaGraph_t graph, const cudaGraphNode_t *after,
                                      size_t count, cudaEvent_t event) {
  return add_call(out_node, graph, after, count, [&] { return wait_work(event); });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
                                     const cudaGraphEdgeData *edges, size_t count) {
  return runtime_call([&] {
    const auto &graph = find<Graph>(handle);
    require(count == 0 || (from && to), "the nodes are NULL");
    for (size_t i = 0; i < count; i++) {
      add_edge(node_in(graph, from[i]), node_in(graph, to[i]), edges ? edges[i] : cudaGraphEdgeData{});
    }
  });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t handle, const cudaKernelNodeParams *launch) {
  return runtime_call([&] {
    auto &node = find<Node>(handle);
    require(node.work.type == cudaGraphNodeTypeKernel, "not a kernel node");
    node.work = kernel_work(required(launch));
  });
}
