// Names decide. Positions count only where they cannot contradict a name.
#include "common/tensors/matching.h"

static bool match_names(const container_t *container, const boundary_t *boundary, entry_t **matches, bool *out_any) {
  *out_any = false;
  for (entry_t *entry = container->entries; entry < container->entries + container->count; entry++) {
    size_t place = place_named(boundary, entry->key);
    if (place == NOWHERE) continue;
    if (matches[place]) return fail("%s holds \"%s\" twice", container->path, entry->key);
    matches[place] = entry;
    *out_any = true;
  }
  return true;
}

// With more entries than places, the positions are those of another model. So are those of ONNX's outputs after a cut.
static size_t place_by_position(const container_t *container, const boundary_t *boundary, const entry_t *entry,
                                bool is_cut, bool names_match) {
  if (container->count > boundary->count || (is_cut && entry->is_onnx && boundary->side == SIDE_OUTPUTS) ||
      (names_match && !entry->is_nameless))
    return NOWHERE;
  if (entry->position == NOWHERE && boundary->count == 1) return 0;
  return entry->position < boundary->count ? entry->position : NOWHERE;
}

bool match_entries(const container_t *container, const boundary_t *boundary, bool is_cut, entry_t **out_matches) {
  bool names_match;
  if (!match_names(container, boundary, out_matches, &names_match)) return false;
  const char *noun = side_noun(boundary->side);
  list_t unused = {0};
  list_t renamed = {0};
  for (entry_t *entry = container->entries; entry < container->entries + container->count; entry++) {
    if (place_named(boundary, entry->key) != NOWHERE) continue;
    size_t place = place_by_position(container, boundary, entry, is_cut, names_match);
    if (place == NOWHERE || out_matches[place]) {
      append_to_list(&unused, entry->key);
      continue;
    }
    out_matches[place] = entry;
    if (!entry->is_nameless) append_to_list(&renamed, entry->key);
  }
  if (*renamed.text)
    notice("%s: no %s has these names, so they go by position: %s", container->path, noun, renamed.text);
  if (*unused.text) notice("%s: the model has no %s for: %s", container->path, noun, unused.text);
  return true;
}
