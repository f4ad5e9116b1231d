// CUPTI's one subscriber, its callbacks for graph nodes, and activity records on a clock that only nodes advance.
#include "tests/simulator/cupti.h"

#include <cupti.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace simulator {
namespace {

constexpr uint64_t work_ns = 2000, gap_ns = 500;

// Every kind takes the same room, so a buffer is an array.
union Record {
  CUpti_ActivityKernel10 kernel;
  CUpti_ActivityMemcpy6 copy;
  CUpti_ActivityMemset4 fill;
};

struct Tool {
  CUpti_CallbackFunc callback = nullptr;
  void *data = nullptr;
  std::set<CUpti_CallbackId> events;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::vector<Record> records;
  uint64_t clock = 1000000;
};

Tool &tool() {
  static Tool &only = *new Tool;
  return only;
}

CUptiResult cupti_call(const Body &body, const char *name = __builtin_FUNCTION()) {
  return host_call(body, name) == cudaSuccess ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

void check_subscriber(CUpti_SubscriberHandle subscriber) {
  require(tool().callback && static_cast<void *>(subscriber) == &tool(), "not the subscriber");
}

void announce(CUpti_CallbackId event, const Node &node, void *original) {
  if (tool().events.count(event) == 0) return;
  CUpti_GraphData graph{};
  graph.node = node.handle<CUgraphNode>();
  graph.originalNode = static_cast<CUgraphNode>(original);
  CUpti_ResourceData resource{};
  resource.resourceDescriptor = &graph;
  tool().callback(tool().data, CUPTI_CB_DOMAIN_RESOURCE, event, &resource);
}

template <class Activity>
void keep(Activity activity, CUpti_ActivityKind kind, const Node &node, uint64_t start) {
  if (tool().kinds.count(kind) == 0) return;
  activity.kind = kind;
  activity.start = start;
  activity.end = tool().clock;
  activity.graphId = 1;
  // The driver dissolves inner graphs, and numbers their nodes anew without a word.
  activity.graphNodeId = node.handle<uintptr_t>() + (node.graph->parent ? 1 : 0);
  memcpy(&tool().records.emplace_back(), &activity, sizeof activity);
}

}  // namespace

void announce_created(const Node &node) {
  announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, nullptr);
}

void announce_cloned(const Node &clone) {
  announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, clone, clone.original);
}

void run_recorded(const Node &node, bool behind_programmatic_edge) {
  node.work.run(behind_programmatic_edge);
  const cudaGraphNodeType type = node.work.type;
  if (type != cudaGraphNodeTypeKernel && type != cudaGraphNodeTypeMemcpy && type != cudaGraphNodeTypeMemset) return;
  if (!behind_programmatic_edge) tool().clock += gap_ns;
  node.started = tool().clock;
  tool().clock += work_ns;
  CUpti_ActivityKernel10 kernel{};
  kernel.name = node.work.library;
  uint64_t start = behind_programmatic_edge ? 0 : node.started;
  for (const Edge &edge : node.inputs) start = std::max(start, edge.from->started);
  if (type == cudaGraphNodeTypeKernel) keep(kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, node, start);
  if (type == cudaGraphNodeTypeMemcpy) keep(CUpti_ActivityMemcpy6{}, CUPTI_ACTIVITY_KIND_MEMCPY, node, start);
  if (type == cudaGraphNodeTypeMemset) keep(CUpti_ActivityMemset4{}, CUPTI_ACTIVITY_KIND_MEMSET, node, start);
}

}  // namespace simulator

using namespace simulator;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *out_subscriber, CUpti_CallbackFunc callback, void *data) {
  bool is_taken = false;
  const CUptiResult result = cupti_call([&] {
    is_taken = tool().callback != nullptr;
    if (is_taken) return;
    required(out_subscriber) = reinterpret_cast<CUpti_SubscriberHandle>(&tool());
    tool().callback = callback;
    tool().data = data;
  });
  return is_taken ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : result;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  return cupti_call([&] {
    check_subscriber(subscriber);
    tool().callback = nullptr;
    tool().events.clear();
  });
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId event) {
  return cupti_call([&] {
    check_subscriber(subscriber);
    require(enable != 0 && domain == CUPTI_CB_DOMAIN_RESOURCE, "only enabling a resource callback is simulated");
    tool().events.insert(event);
  });
}

// Called from callbacks, and so under the lock already.
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *out_id) {
  if (!dynamic_cast<Node *>(lookup(node)) || !out_id) return CUPTI_ERROR_INVALID_PARAMETER;
  *out_id = reinterpret_cast<uintptr_t>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return cupti_call([&] {
    require(request && complete, "a callback is NULL");
    tool().request = request;
    tool().complete = complete;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return cupti_call([&] {
    require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "that kind would serialise the kernels");
    tool().kinds.insert(kind);
  });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return cupti_call([&] { tool().kinds.erase(kind); });
}

// Records come in no particular order: here, the last first.
CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  return cupti_call([&] {
    require(tool().complete != nullptr, "no buffer callbacks are registered");
    for (auto &records = tool().records; !records.empty();) {
      uint8_t *buffer = nullptr;
      size_t bytes = 0;
      size_t most = 0;
      tool().request(&buffer, &bytes, &most);
      require(buffer && reinterpret_cast<uintptr_t>(buffer) % 8 == 0 && bytes >= sizeof(Record), "a useless buffer");
      size_t used = 0;
      for (; !records.empty() && used + sizeof(Record) <= bytes; used += sizeof(Record), records.pop_back())
        memcpy(buffer + used, &records.back(), sizeof(Record));
      tool().complete(nullptr, 0, buffer, bytes, used);
    }
  });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
  uint8_t *next = *record ? reinterpret_cast<uint8_t *>(*record) + sizeof(Record) : buffer;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity *>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t *out_count) {
  return cupti_call([&] { required(out_count) = 0; });
}
