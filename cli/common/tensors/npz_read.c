// Reading an .npz file through libzip.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

#include "common/tensors/npz.h"

// What is read from an archive may take this many times its size, or else this many bytes. An array of zeros packs
// a thousandfold, so the ratio alone would refuse honest masks.
enum { MOST_RATIO = 100, FREE_BYTES = 256 << 20 };

static bool fail_to_open(const char *path, int code) {
  if (code == ZIP_ER_NOZIP)
    return fail("%s: this zip archive, such as an .npz file or a PyTorch checkpoint, is cut short or damaged", path);
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  print_failure("%s: the archive cannot be read: %s", path, zip_error_strerror(&error));
  zip_error_fini(&error);
  return false;
}

bool open_npz(container_t *container) {
  int code = 0;
  container->archive = zip_open(container->path, ZIP_RDONLY, &code);
  if (!container->archive) return fail_to_open(container->path, code);
  struct stat facts;
  uint64_t budget = stat(container->path, &facts) == 0 ? (uint64_t)facts.st_size * MOST_RATIO : 0;
  container->unpacking_budget = budget > FREE_BYTES ? budget : FREE_BYTES;
  uint64_t count = (uint64_t)zip_get_num_entries(container->archive, 0);
  container->entries = allocate(count, sizeof(entry_t));
  for (uint64_t i = 0; i < count; i++) {
    const char *name = zip_get_name(container->archive, i, 0);
    const char *extension = name ? strrchr(name, '.') : NULL;
    if (!extension || strcmp(extension, ".npy") != 0) continue;
    container->entries[container->count++] = (entry_t){.key = copy_text(name, extension - name), .index = i};
  }
  return container->count || fail(
                                 "%s: the archive holds no .npy arrays; if it is a PyTorch checkpoint, save the "
                                 "tensors with numpy.savez or as safetensors",
                                 container->path);
}

void close_npz(container_t *container) {
  if (container->archive) zip_discard(container->archive);
}

static bool fail_entry(const container_t *container, const entry_t *entry, const char *cause) {
  return fail("%s: \"%s\": %s", container->path, entry->key, cause);
}

// Reading on to the end makes libzip check the CRC, and shows an entry that is longer than it claims.
static bool unpack(const container_t *container, const entry_t *entry, uint64_t size, char *out_bytes) {
  zip_file_t *file = zip_fopen_index(container->archive, entry->index, 0);
  if (!file)
    return fail("%s: \"%s\" cannot be unpacked: %s", container->path, entry->key, zip_strerror(container->archive));
  uint64_t done = 0;
  zip_int64_t count = 0;
  while (done <= size && (count = zip_fread(file, out_bytes + done, size + 1 - done)) > 0) done += (uint64_t)count;
  bool is_whole = (count == 0 && done == size) ||
                  fail("%s: \"%s\" is damaged: %s", container->path, entry->key,
                       count < 0 ? zip_file_strerror(file) : "it has not the size that the archive gives");
  zip_fclose(file);
  return is_whole;
}

bool read_npz_entry(container_t *container, const entry_t *entry, held_tensor_t *out_held) {
  zip_stat_t facts;
  if (zip_stat_index(container->archive, entry->index, 0, &facts) != 0)
    return fail_entry(container, entry, zip_strerror(container->archive));
  if (facts.size > container->unpacking_budget) {
    return fail(
        "%s: with the %s of \"%s\", it would unpack to over %d times its size; if that is meant, save it with "
        "numpy.savez, which does not compress",
        container->path, size_label(facts.size).text, entry->key, MOST_RATIO);
  }
  container->unpacking_budget -= facts.size;
  char *bytes = allocate(facts.size + 1, 1);
  out_held->from_library = true;
  bool is_read = unpack(container, entry, facts.size, bytes) &&
                 (weft_tensor_load_memory(bytes, facts.size, &out_held->tensor) == WEFT_OK ||
                  fail_entry(container, entry, weft_last_error()));
  free(bytes);
  return is_read;
}
