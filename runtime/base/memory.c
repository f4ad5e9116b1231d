// Host allocation through the context, and pools on top of it.
#include "runtime/base/memory.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/base/context.h"

enum { SMALLEST_BLOCK = 1 << 10, LARGEST_BLOCK = 16 << 20, HUGE_PAGE = 2 << 20 };

struct weft_pool_block {
  struct weft_pool_block *previous;
  max_align_t data[];
};

struct weft_pool_duty {
  struct weft_pool_duty *previous;
  void (*release)(void *);
  void *argument;
};

static bool total_bytes(size_t count, size_t size, size_t *out_bytes) {
  if (!__builtin_mul_overflow(count, size, out_bytes) && *out_bytes < PTRDIFF_MAX / 2) return true;
  weft_set_error("out of host memory: %zu items of %zu bytes were needed", count, size);
  return false;
}

void *weft_allocate(const weft_context_t *context, size_t count, size_t size) {
  size_t bytes;
  if (!total_bytes(count, size, &bytes)) return NULL;
  bytes = WEFT_MAX(bytes, 1);
  void *memory;
  if (context && context->options.allocate) {
    memory = context->options.allocate(context->options.user, bytes);
    if (memory) memset(memory, 0, bytes);
  } else {
    memory = calloc(1, bytes);
  }
  if (!memory) weft_set_error("out of host memory: %zu bytes were needed", bytes);
  return memory;
}

void weft_release(const weft_context_t *context, void *memory) {
  if (!memory) return;
  if (context && context->options.release) {
    context->options.release(context->options.user, memory);
  } else {
    free(memory);
  }
}

void *weft_enlarge(const weft_context_t *context, void *memory, size_t bytes) {
  if (context && context->options.allocate) {
    void *larger = weft_allocate(context, 1, bytes);
    if (larger) weft_release(context, memory);
    return larger;
  }
  void *larger = realloc(memory, bytes);
  if (!larger) weft_set_error("out of host memory: %zu bytes were needed", bytes);
  return larger;
}

static void *add_block(weft_pool_t *pool, size_t bytes) {
  struct weft_pool_block *block = weft_allocate(pool->context, 1, sizeof *block + bytes);
  if (!block) {
    pool->failed = true;
    return NULL;
  }
  // Passes hop about a large graph, and with small pages much of their time goes to translating addresses.
  size_t lead = -(uintptr_t)block % HUGE_PAGE;
  if (bytes >= lead + HUGE_PAGE) madvise((char *)block + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  block->previous = pool->blocks;
  pool->blocks = block;
  pool->bytes += bytes;
  return block->data;
}

void *weft_pool_allocate(weft_pool_t *pool, size_t count, size_t size) {
  size_t bytes;
  if (!total_bytes(count, size, &bytes)) {
    pool->failed = true;
    return NULL;
  }
  bytes = weft_align(WEFT_MAX(bytes, 1), _Alignof(max_align_t));
  if (bytes > pool->left) {
    size_t block_bytes = WEFT_MIN(pool->bytes / 8 + SMALLEST_BLOCK, LARGEST_BLOCK);
    if (bytes > block_bytes / 2) return add_block(pool, bytes);
    char *block = add_block(pool, block_bytes);
    if (!block) return NULL;
    pool->next = block;
    pool->left = block_bytes;
  }
  void *memory = pool->next;
  pool->next += bytes;
  pool->left -= bytes;
  return memory;
}

void *weft_pool_copy(weft_pool_t *pool, const void *items, size_t count, size_t size) {
  void *copy = weft_pool_allocate(pool, count, size);
  if (copy && count) memcpy(copy, items, count * size);
  return copy;
}

char *weft_pool_string(weft_pool_t *pool, const char *text) {
  return text ? weft_pool_copy(pool, text, strlen(text) + 1, 1) : NULL;
}

char *weft_pool_format(weft_pool_t *pool, const char *format, ...) {
  va_list measured;
  va_list arguments;
  va_start(measured, format);
  va_copy(arguments, measured);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, measured) + 1;
  char *text = weft_pool_allocate(pool, bytes, 1);
  if (text) vsnprintf(text, bytes, format, arguments);
  va_end(arguments);
  va_end(measured);
  return text;
}

bool weft_pool_defer(weft_pool_t *pool, void (*release)(void *), void *argument) {
  struct weft_pool_duty *duty = WEFT_NEW(pool, struct weft_pool_duty, 1);
  if (!duty) {
    release(argument);
    return false;
  }
  *duty = (struct weft_pool_duty){pool->duties, release, argument};
  pool->duties = duty;
  return true;
}

void weft_pool_clear(weft_pool_t *pool) {
  for (const struct weft_pool_duty *duty = pool->duties; duty; duty = duty->previous) duty->release(duty->argument);
  while (pool->blocks) {
    struct weft_pool_block *block = pool->blocks;
    pool->blocks = block->previous;
    weft_release(pool->context, block);
  }
  *pool = (weft_pool_t){.context = pool->context};
}

bool weft_list_grow(weft_pool_t *pool, void *items, size_t count, size_t *capacity, size_t size, size_t wanted) {
  size_t larger = WEFT_MAX(WEFT_MAX(*capacity * 2, 4), wanted);
  void *moved = weft_pool_allocate(pool, larger, size);
  if (!moved) return false;
  void *old;
  memcpy(&old, items, sizeof old);
  if (count) memcpy(moved, old, count * size);
  memcpy(items, &moved, sizeof moved);
  *capacity = larger;
  return true;
}
