// The list of handles that no engine has.
#include "capture/gpu/handles.h"

#include <pthread.h>

#include "runtime/base/memory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static weft_handles_t *spare;

// A context that has been reset has a new id, so its old handles are never taken again.
weft_status_t weft_handles_take(const weft_primary_t *primary, weft_handles_t **out_handles) {
  unsigned long long id;
  WEFT_TRY(weft_driver_status((cudaError_t)primary->identify(primary->context, &id), "cuCtxGetId"));
  pthread_mutex_lock(&lock);
  weft_handles_t **link = &spare;
  while (*link && (*link)->context_id != id) link = &(*link)->next;
  weft_handles_t *handles = *link;
  if (handles) *link = handles->next;
  pthread_mutex_unlock(&lock);
  WEFT_CHECK_MEMORY(*out_handles = handles = handles ? handles : weft_allocate(NULL, 1, sizeof *handles));
  handles->context_id = id;
  if (!handles->cublaslt) WEFT_TRY_CUBLAS(cublasLtCreate(&handles->cublaslt));
  for (size_t i = 0; i < WEFT_COUNT(handles->cudnn); i++) {
    if (!handles->cudnn[i]) WEFT_TRY_CUDNN(cudnnCreate(&handles->cudnn[i]));
    if (!handles->streams[i]) WEFT_TRY_CUDA(cudaStreamCreateWithFlags(&handles->streams[i], cudaStreamNonBlocking));
    WEFT_TRY_CUDNN(cudnnSetStream(handles->cudnn[i], handles->streams[i]));
  }
  return WEFT_OK;
}

void weft_handles_give_back(weft_handles_t *handles) {
  if (!handles) return;
  pthread_mutex_lock(&lock);
  handles->next = spare;
  spare = handles;
  pthread_mutex_unlock(&lock);
}
