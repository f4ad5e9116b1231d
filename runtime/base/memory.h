// Host memory: single allocations, pools that are freed at once, and growing lists inside pools.
// Every function here returns zeroed memory, or NULL with the error message set.
#pragma once

#include "runtime/base/error.h"
#include "weft/context.h"

enum { WEFT_CACHE_LINE = 64 };

void *weft_allocate(const weft_context_t *context, size_t count, size_t size);
void weft_release(const weft_context_t *context, void *memory);

// Trades an allocation for a larger one with any contents, which may keep its pages. On failure the old one stays.
void *weft_enlarge(const weft_context_t *context, void *memory, size_t bytes);

// Starts as {.context = ...}. What it hands out never moves.
typedef struct weft_pool {
  const weft_context_t *context;
  struct weft_pool_block *blocks;
  struct weft_pool_duty *duties;
  char *next;
  size_t left;
  size_t bytes;  // Taken from the allocator so far.
  bool failed;   // Some request failed, so a run of them can be checked once.
} weft_pool_t;

void *weft_pool_allocate(weft_pool_t *pool, size_t count, size_t size);
void *weft_pool_copy(weft_pool_t *pool, const void *items, size_t count, size_t size);

// Gives NULL for NULL.
char *weft_pool_string(weft_pool_t *pool, const char *text);
WEFT_PRINTF(2) char *weft_pool_format(weft_pool_t *pool, const char *format, ...);

// Calls `release` when the pool is cleared. When out of memory it does so at once, and gives false.
bool weft_pool_defer(weft_pool_t *pool, void (*release)(void *), void *argument);
void weft_pool_clear(weft_pool_t *pool);

#define WEFT_NEW(pool, type, count) ((type *)weft_pool_allocate(pool, count, sizeof(type)))

// A list starts zeroed. Its items move when it grows.
#define WEFT_LIST(type)      \
  struct {                   \
    __typeof__(type) *items; \
    size_t count, capacity;  \
  }

// Moves a list to room for at least `wanted` items, and twice what it had. `items` is the address of its pointer.
bool weft_list_grow(weft_pool_t *pool, void *items, size_t count, size_t *capacity, size_t size, size_t wanted);

// Makes room for `wanted` items in all and yields true, or yields false when out of memory.
#define WEFT_RESERVE(pool, list, wanted) \
  ((wanted) <= (list).capacity ||        \
   weft_list_grow(pool, &(list).items, (list).count, &(list).capacity, sizeof(__typeof__(*(list).items)), wanted))

// Appends an item and yields true, or yields false when out of memory.
#define WEFT_PUSH(pool, list, item) \
  (WEFT_RESERVE(pool, list, (list).count + 1) ? ((list).items[(list).count++] = (item), true) : false)

static inline size_t weft_align(size_t bytes, size_t alignment) {
  return (bytes + alignment - 1) / alignment * alignment;
}
