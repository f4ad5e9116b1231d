// Graphs, their nodes and their edges.
#pragma once

#include "tests/simulator/stream.h"

namespace simulator {

struct Graph;
struct Node;

struct Edge {
  Node *from;
  cudaGraphEdgeData data;
};

inline bool is_programmatic(const Edge &edge) {
  return edge.data.type == cudaGraphDependencyTypeProgrammatic;
}

// The variable behind a conditional handle.
struct Condition : Object {
  static constexpr int64_t undefined = -1;
  const Graph *graph = nullptr;
  int64_t initial = undefined;
  int64_t value = undefined;
  bool has_node = false;
};

struct Node : Object {
  static constexpr const char *noun = "graph node";
  Graph *graph = nullptr;
  size_t index = 0;          // In its graph.
  void *original = nullptr;  // The node that it is a clone of.
  Work work;
  std::vector<Edge> inputs;
  std::vector<std::unique_ptr<Graph>> bodies;  // A child graph, or a conditional's bodies.
  std::vector<cudaGraph_t> body_handles;
  Condition *condition = nullptr;
  bool loops = false;
  mutable uint64_t started = 0;  // Its last run, on CUPTI's clock.
};

struct Graph : Object {
  static constexpr const char *noun = "graph";
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<std::shared_ptr<Condition>> conditions;
  std::vector<std::shared_ptr<void>> user_objects;
  const Node *parent = nullptr;
  bool spoiled = false;        // A capture into it failed.
  void *executable = nullptr;  // The latest one.
};

Node &node_in(const Graph &graph, cudaGraphNode_t handle);
Node &add_node(cudaGraph_t graph, const cudaGraphNode_t *after, const cudaGraphEdgeData *edges, size_t count,
               const Work &work);
std::unique_ptr<Graph> clone(const Graph &graph);

// Visits the nodes of a graph and of every graph inside it.
void for_each_node(const Graph &graph, const std::function<void(Node &)> &visit);
bool has_conditionals(const Graph &graph);

// How many nodes are behind programmatic edges from this one.
size_t early_followers(const Node &node);

// Fails unless the edge can be reported without its data.
void check_lossless(const cudaGraphEdgeData &data);

// NULL unless the handle is live.
Condition *lookup_condition(cudaGraphConditionalHandle handle);

}  // namespace simulator
