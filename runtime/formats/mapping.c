// Mapping a file while it is read, and copying weights out of it.
#include "runtime/formats/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/memory.h"

static weft_status_t map_file(int file, weft_bytes_t *out_bytes) {
  struct stat about;
  WEFT_REQUIRE(fstat(file, &about) == 0, WEFT_ERROR_IO, "%s", strerror(errno));
  WEFT_REQUIRE(!S_ISDIR(about.st_mode), WEFT_ERROR_IO, "this is a folder, and a file is needed");
  WEFT_REQUIRE(S_ISREG(about.st_mode), WEFT_ERROR_IO, "this is not a regular file");
  size_t size = (size_t)about.st_size;
  const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
  WEFT_REQUIRE(data != MAP_FAILED, WEFT_ERROR_IO, "%s", strerror(errno));
  *out_bytes = (weft_bytes_t){data, size};
  return WEFT_OK;
}

static void destroy_mapping(void *user) {
  weft_mapping_t *mapping = user;
  if (mapping->bytes.size) munmap((void *)mapping->bytes.data, mapping->bytes.size);
  weft_release(mapping->context, mapping);
}

static weft_status_t open_file(const char *path, weft_bytes_t *out_bytes) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  WEFT_REQUIRE(file >= 0, WEFT_ERROR_IO, "%s", strerror(errno));
  weft_status_t status = map_file(file, out_bytes);
  close(file);
  return status;
}

weft_status_t weft_mapping_open(const weft_context_t *context, const char *path, weft_mapping_t **out_mapping) {
  *out_mapping = NULL;
  weft_mapping_t *mapping = weft_allocate(context, 1, sizeof *mapping);
  WEFT_CHECK_MEMORY(mapping);
  mapping->context = context;
  weft_blob_t *blob = weft_blob_adopt(context, NULL, destroy_mapping, mapping);
  WEFT_CHECK_MEMORY(blob);
  weft_status_t status = open_file(path, &mapping->bytes);
  if (status != WEFT_OK) {
    weft_blob_release(blob);
    return status;
  }
  mapping->blob = blob;
  *out_mapping = mapping;
  return WEFT_OK;
}

void weft_mapping_evict(const weft_mapping_t *mapping) {
  if (mapping && mapping->bytes.size) madvise((void *)mapping->bytes.data, mapping->bytes.size, MADV_DONTNEED);
}

static void *sweep(void *argument) {
  weft_sweeper_t *sweeper = argument;
  while (sweeper->is_running) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    weft_mapping_evict(sweeper->mapping);
  }
  return NULL;
}

void weft_sweeper_start(const weft_mapping_t *mapping, weft_sweeper_t *out_sweeper) {
  *out_sweeper = (weft_sweeper_t){.mapping = mapping, .is_running = mapping != NULL};
  if (mapping && pthread_create(&out_sweeper->thread, NULL, sweep, out_sweeper) != 0) out_sweeper->is_running = false;
}

void weft_sweeper_stop(weft_sweeper_t *sweeper) {
  if (atomic_exchange(&sweeper->is_running, false)) pthread_join(sweeper->thread, NULL);
}

void weft_mapping_copy(const weft_mapping_t *mapping, void *to, weft_bytes_t from) {
  for (size_t done = 0; done < from.size; done += WEFT_MAPPING_STRIDE) {
    const uint8_t *start = from.data + done;
    size_t bytes = WEFT_MIN(from.size - done, WEFT_MAPPING_STRIDE);
    memcpy((char *)to + done, start, bytes);
    size_t lead = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    if (mapping) madvise((void *)(start - lead), lead + bytes, MADV_DONTNEED);
  }
}

static void release_blob(void *blob) {
  weft_blob_release(blob);
}

weft_value_t weft_graph_share_weight(weft_graph_t *graph, const char *name, const weft_tensor_t *tensor,
                                     weft_blob_t *blob) {
  return blob ? weft_graph_adopt_weight(graph, name, tensor, release_blob, weft_blob_retain(blob))
              : weft_graph_weight(graph, name, tensor);
}
