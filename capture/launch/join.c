// Adding a native graph, as a child, to a graph that the caller is capturing.
#include "capture/launch/executable.h"

// The graph's clones and instances each keep a reference to the object too.
static weft_status_t tie_to(cudaGraph_t graph, weft_callback_t *release_capture, void *user) {
  cudaUserObject_t reference;
  weft_status_t status =
      WEFT_CUDA(cudaUserObjectCreate(&reference, user, release_capture, 1, cudaUserObjectNoDestructorSync));
  if (status != WEFT_OK) {
    release_capture(user);
    return status;
  }
  status = WEFT_CUDA(cudaGraphRetainUserObject(graph, reference, 1, cudaGraphUserObjectMove));
  if (status != WEFT_OK) cudaUserObjectRelease(reference, 1);
  return status;
}

static weft_status_t read_capture(cudaStream_t stream, cudaGraph_t *out_graph, weft_frontier_t *out_frontier) {
  enum cudaStreamCaptureStatus state;
  const cudaGraphEdgeData *edges;
  WEFT_TRY_CUDA(
      cudaStreamGetCaptureInfo(stream, &state, NULL, out_graph, &out_frontier->nodes, &edges, &out_frontier->count));
  WEFT_REQUIRE(state == cudaStreamCaptureStatusActive, WEFT_ERROR_DEVICE, "the stream's capture has already failed");
  return WEFT_OK;
}

weft_status_t weft_executable_join(const weft_gpu_executable_t *executable, cudaStream_t stream,
                                   weft_callback_t *release_capture, void *user) {
  cudaGraph_t graph = NULL;
  weft_frontier_t frontier = {0};
  weft_status_t status = read_capture(stream, &graph, &frontier);
  if (status != WEFT_OK) {
    release_capture(user);
    return status;
  }
  WEFT_TRY(tie_to(graph, release_capture, user));
  WEFT_TRY(weft_executable_launch_other_copies(executable, WEFT_BEFORE, stream));
  WEFT_TRY(read_capture(stream, &graph, &frontier));
  cudaGraphNode_t child;
  WEFT_TRY_CUDA(cudaGraphAddChildGraphNode(&child, graph, frontier.count ? frontier.nodes : NULL, frontier.count,
                                           executable->base.native_graph));
  WEFT_TRY_CUDA(cudaStreamUpdateCaptureDependencies(stream, &child, NULL, 1, cudaStreamSetCaptureDependencies));
  return weft_executable_launch_other_copies(executable, WEFT_AFTER, stream);
}
