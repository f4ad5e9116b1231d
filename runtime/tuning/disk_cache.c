// An entry is a .weft file with an empty graph, so it has a checksum and appears by renaming. Processes take no lock:
// of two that write one entry at once, the later wins.
#include "runtime/tuning/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/context.h"
#include "weft/formats.h"

static const char SUFFIX[] = ".weftcache";

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

const char *weft_disk_folder(const char *option, weft_pool_t *pool) {
  const char *chosen = option && *option ? option : setting("WEFT_CACHE_DIR");
  if (chosen) return strcmp(chosen, "off") == 0 ? NULL : weft_pool_string(pool, chosen);
  const char *caches = setting("XDG_CACHE_HOME");
  if (caches && caches[0] == '/') return weft_pool_format(pool, "%s/weft", caches);
  const char *home = setting("HOME");
  return home ? weft_pool_format(pool, "%s/.cache/weft", home) : NULL;
}

const char *weft_disk_path(const char *folder, const weft_digest_t *entry, weft_pool_t *pool) {
  return weft_pool_format(pool, "%s/%s%s", folder, weft_digest_name(entry).text, SUFFIX);
}

weft_status_t weft_disk_read(const char *path, weft_tuning_list_t *list) {
  const weft_context_t *context = list->targets.pool->context;
  weft_load_options_t options = {.struct_size = sizeof options, .context = context, .allow_device_code = true};
  weft_graph_t *entry;
  if (weft_graph_load(path, &options, &entry) != WEFT_OK) {
    weft_log(context, WEFT_LOG_DEBUG, "nothing is cached: %s", weft_last_error());
    return WEFT_OK;
  }
  utimensat(AT_FDCWD, path, NULL, 0);
  weft_status_t status = weft_tuning_merge(list, &entry->tuning);
  weft_graph_destroy(entry);
  return status;
}

static void drop_oldest(weft_tuning_list_t *list) {
  if (list->entries.count > WEFT_DISK_MOST_RESULTS) {
    list->entries.items += list->entries.count - WEFT_DISK_MOST_RESULTS;
    list->entries.count = WEFT_DISK_MOST_RESULTS;
  }
  size_t bytes = 0;
  for (size_t i = 0; i < list->images.count; i++) bytes += list->images.items[i]->code_bytes;
  for (; bytes > WEFT_DISK_MOST_CODE_BYTES; list->images.count--) bytes -= (*list->images.items++)->code_bytes;
}

// What it makes is private, as the entries hold code. The write that follows reports any failure.
static void make_parents(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

typedef struct stored {
  const char *name;
  size_t bytes;
  double used;
} stored_t;

static int latest_first(const void *a, const void *b) {
  const stored_t *left = a;
  const stored_t *right = b;
  return (left->used < right->used) - (left->used > right->used);
}

// An entry, or the draft of one that a writer left. The folder may hold other people's files too.
static bool is_ours(const char *name) {
  size_t digits = strspn(name, "0123456789abcdef");
  return digits == (size_t)2 * WEFT_DIGEST_BYTES && strncmp(name + digits, SUFFIX, sizeof SUFFIX - 1) == 0;
}

static void evict(DIR *folder, const char *kept, size_t most_bytes, weft_pool_t *pool) {
  WEFT_LIST(stored_t) others = {0};
  size_t bytes = 0;
  for (const struct dirent *file = readdir(folder); file; file = readdir(folder)) {
    struct stat facts;
    if (!is_ours(file->d_name) || fstatat(dirfd(folder), file->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0) continue;
    stored_t stored = {weft_pool_string(pool, file->d_name), (size_t)facts.st_size,
                       (double)facts.st_mtim.tv_sec + 1e-9 * (double)facts.st_mtim.tv_nsec};
    if (strcmp(file->d_name, kept) == 0) {
      bytes = stored.bytes;
    } else if (stored.name) {
      WEFT_PUSH(pool, others, stored);
    }
  }
  if (others.count) qsort(others.items, others.count, sizeof *others.items, latest_first);
  for (size_t i = 0; i < others.count; i++) {
    bytes += others.items[i].bytes;
    if (bytes > most_bytes) unlinkat(dirfd(folder), others.items[i].name, 0);
  }
}

static weft_status_t write_entry(const char *path, const weft_tuning_list_t *list, size_t most_bytes,
                                 weft_graph_t *entry) {
  char *folder_path = weft_pool_string(&entry->pool, path);
  WEFT_CHECK_MEMORY(folder_path);
  make_parents(folder_path);
  WEFT_TRY(weft_disk_read(path, &entry->tuning));  // Another engine may have added to it.
  WEFT_TRY(weft_tuning_merge(&entry->tuning, list));
  drop_oldest(&entry->tuning);
  WEFT_TRY(weft_graph_save(entry, path));
  char *slash = strrchr(folder_path, '/');
  *slash = 0;
  DIR *folder = opendir(folder_path);
  if (!folder) return WEFT_OK;
  evict(folder, slash + 1, most_bytes, &entry->pool);
  closedir(folder);
  return WEFT_OK;
}

bool weft_disk_write(const char *path, const weft_tuning_list_t *list, size_t most_bytes) {
  const weft_context_t *context = list->targets.pool->context;
  weft_graph_t *entry;
  weft_status_t status = weft_graph_create(context, &entry);
  if (status == WEFT_OK) status = write_entry(path, list, most_bytes, entry);
  if (status != WEFT_OK) weft_log(context, WEFT_LOG_DEBUG, "the cache is not updated: %s", weft_last_error());
  weft_graph_destroy(entry);
  return status == WEFT_OK;
}
