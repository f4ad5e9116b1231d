// Reading arguments such as x.npy, x=x.npy, data.npz and x=data.npz:train_x.
#include "common/tensors/given.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/conversion.h"
#include "common/tensors/matching.h"

tensors_t no_tensors(size_t count) {
  return (tensors_t){allocate(count, sizeof(weft_tensor_t)), count, allocate(count, sizeof(bool))};
}

void put_tensor(tensors_t *tensors, size_t place, held_tensor_t held) {
  free_held_tensor(&(held_tensor_t){tensors->tensors[place], tensors->from_library[place]});
  tensors->tensors[place] = held.tensor;
  tensors->from_library[place] = held.from_library;
}

void free_tensors(tensors_t *tensors) {
  for (size_t i = 0; i < tensors->count; i++) put_tensor(tensors, i, (held_tensor_t){0});
  free(tensors->tensors);
  free(tensors->from_library);
}

bool convert_tensor(tensors_t *tensors, size_t place, weft_dtype_t dtype, const char *subject) {
  weft_tensor_t converted = tensors->tensors[place];
  converted.type.dtype = dtype;
  converted.data = allocate(weft_type_bytes(&converted.type), 1);
  bool survives = convert_elements(subject, &tensors->tensors[place], &converted);
  put_tensor(tensors, place, (held_tensor_t){converted, false});
  return survives;
}

// One tensor

// A path may hold ":", so the whole text comes first.
char *existing_path(const char *text) {
  char *path = copy_text(text, strlen(text));
  if (access(path, F_OK) == 0) return path;
  for (char *colon = strchr(path, ':'); colon; colon = strchr(colon + 1, ':')) {
    *colon = '\0';
    if (is_container(path)) return path;
    *colon = ':';
  }
  free(path);
  return NULL;
}

static bool names_a_file(const char *text) {
  char *path = existing_path(text);
  bool exists = path;
  free(path);
  return exists;
}

static entry_t *entry_with_key(const container_t *container, const char *key) {
  for (size_t i = 0; i < container->count; i++) {
    if (strcmp(container->entries[i].key, key) == 0) return &container->entries[i];
  }
  return NULL;
}

static entry_t *only_entry_besides(const container_t *container, const boundary_t *inputs) {
  entry_t *only = NULL;
  for (size_t i = 0; i < container->count; i++) {
    if (container->count > 1 && inputs && place_named(inputs, container->entries[i].key) != NOWHERE) continue;
    if (only) return NULL;
    only = &container->entries[i];
  }
  return only;
}

static bool check_holds_any(const container_t *container, side_t side) {
  return container->count || fail("%s holds no %s_0.pb or %s_0.npy: give a folder such as test_data_set_0",
                                  container->path, side_noun(side), side_noun(side));
}

static bool pick_entry(const container_t *container, const char *key, const char *name, const boundary_t *inputs,
                       entry_t **out_entry) {
  *out_entry = key || name ? entry_with_key(container, key ? key : name) : NULL;
  if (!*out_entry && !key) *out_entry = only_entry_besides(container, inputs);
  if (*out_entry) return true;
  if (key) return fail("%s has no key \"%s\"; its keys are: %s", container->path, key, list_keys(container).text);
  return fail("%s holds several tensors: pick one as %s:KEY; its keys are: %s", container->path, container->path,
              list_keys(container).text);
}

bool read_one_tensor(const char *text, side_t side, const char *name, const boundary_t *inputs,
                     held_tensor_t *out_held) {
  *out_held = (held_tensor_t){.from_library = true};
  char *path = existing_path(text);
  bool is_read;
  if (path && is_container(path)) {
    const char *key = text[strlen(path)] ? text + strlen(path) + 1 : NULL;
    container_t container;
    entry_t *entry;
    is_read = open_container(path, side, &container) && check_holds_any(&container, side) &&
              pick_entry(&container, key, name, inputs, &entry) && read_entry(&container, entry, out_held);
    close_container(&container);
  } else {
    is_read = succeeded(weft_tensor_load(text, &out_held->tensor));
  }
  free(path);
  return is_read;
}

// Arguments

// Either side may hold "=". A reading that names both a place and a file comes first, then a file alone, and then one
// that names a place. Gives NULL for a file alone.
static const char *find_sign(const boundary_t *boundary, const char *text) {
  const char *sign = strchr(text, '=');
  for (const char *equals = sign; equals; equals = strchr(equals + 1, '=')) {
    char *name = copy_text(text, equals - text);
    bool is_name = place_named(boundary, name) != NOWHERE;
    free(name);
    if (!is_name) continue;
    sign = equals;
    if (names_a_file(sign + 1)) return sign;
  }
  return names_a_file(text) ? NULL : sign;
}

static bool is_whole_container(const boundary_t *boundary, const char *text) {
  return !find_sign(boundary, text) && is_container(text);
}

static bool fail_twice(const boundary_t *boundary, size_t place) {
  return fail("%s \"%s\" is given twice", side_noun(boundary->side), name_at(boundary, place));
}

static bool read_single(const boundary_t *boundary, const char *text, tensors_t *tensors) {
  const char *sign = find_sign(boundary, text);
  held_tensor_t held;
  // With no name, a file that is absent or damaged may have been meant as a container, so its own failure comes first.
  if (!sign && boundary->count != 1) {
    if (!read_one_tensor(text, boundary->side, NULL, NULL, &held)) return false;
    free_held_tensor(&held);
  }
  char *name = sign ? copy_text(text, sign - text) : NULL;
  size_t place;
  bool is_found = find_place(boundary, name, &place);
  free(name);
  if (!is_found || (tensors->tensors[place].data && !fail_twice(boundary, place))) return false;
  if (!read_one_tensor(sign ? sign + 1 : text, boundary->side, name_at(boundary, place), NULL, &held)) return false;
  put_tensor(tensors, place, held);
  return true;
}

// `is_single` marks the places that an argument of their own has filled, which overrides a container.
static bool read_matches(container_t *container, const boundary_t *boundary, entry_t *const *matches,
                         const bool *is_single, tensors_t *tensors) {
  for (size_t place = 0; place < boundary->count; place++) {
    if (!matches[place] || (is_single && is_single[place])) continue;
    if (tensors->tensors[place].data) return fail_twice(boundary, place);
    held_tensor_t held;
    if (!read_entry(container, matches[place], &held)) return false;
    put_tensor(tensors, place, held);
  }
  return true;
}

static bool check_matches_any(const container_t *container, const boundary_t *boundary, entry_t *const *matches) {
  for (size_t place = 0; place < boundary->count; place++) {
    if (matches[place]) return true;
  }
  return check_holds_any(container, boundary->side) &&
         fail("%s holds none of the model's %ss, which are: %s; it holds: %s", container->path,
              side_noun(boundary->side), list_names(boundary).text, list_keys(container).text);
}

// Without `is_single`, no argument asked for these tensors, and so there need be none.
static bool read_container(const command_t *command, const char *path, const boundary_t *boundary,
                           const bool *is_single, tensors_t *tensors) {
  container_t container;
  entry_t **matches = (entry_t **)allocate(boundary->count, sizeof *matches);
  bool is_read = open_container(path, boundary->side, &container) &&
                 match_entries(&container, boundary, command->keep.count, matches) &&
                 (!is_single || check_matches_any(&container, boundary, matches)) &&
                 read_matches(&container, boundary, matches, is_single, tensors);
  free((void *)matches);
  close_container(&container);
  return is_read;
}

// A data set's outputs hold only for its own inputs and the model's own weights.
const char *own_data_set(const command_t *command) {
  if (!command->checks_run || command->expected.count || command->inputs.count != 1 || command->weights.count)
    return NULL;
  return is_folder(command->inputs.items[0]) ? command->inputs.items[0] : NULL;
}

bool read_given(const command_t *command, const boundary_t *boundary, tensors_t *tensors) {
  const char *folder = boundary->side == SIDE_OUTPUTS ? own_data_set(command) : NULL;
  if (folder) return read_container(command, folder, boundary, NULL, tensors);
  const texts_t *texts = boundary->side == SIDE_INPUTS ? &command->inputs : &command->expected;
  bool is_read = true;
  for (size_t i = 0; is_read && i < texts->count; i++)
    is_read = is_whole_container(boundary, texts->items[i]) || read_single(boundary, texts->items[i], tensors);
  bool *is_single = allocate(boundary->count, sizeof(bool));
  for (size_t place = 0; place < boundary->count; place++) is_single[place] = tensors->tensors[place].data;
  for (size_t i = 0; is_read && i < texts->count; i++) {
    if (is_whole_container(boundary, texts->items[i]))
      is_read = read_container(command, texts->items[i], boundary, is_single, tensors);
  }
  free(is_single);
  return is_read;
}
