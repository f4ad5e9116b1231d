// Looking up, checking and copying attributes.
#include "runtime/ir/graph/attribute.h"

#include <string.h>

static const char *const kind_names[] = {
    [WEFT_ATTRIBUTE_INT] = "int",         [WEFT_ATTRIBUTE_FLOAT] = "float", [WEFT_ATTRIBUTE_BOOL] = "bool",
    [WEFT_ATTRIBUTE_STRING] = "string",   [WEFT_ATTRIBUTE_INTS] = "ints",   [WEFT_ATTRIBUTE_FLOATS] = "floats",
    [WEFT_ATTRIBUTE_STRINGS] = "strings",
};

size_t weft_attributes_count(const weft_attribute_t *list) {
  size_t count = 0;
  while (list && list[count].name) count++;
  return count;
}

const weft_attribute_t *weft_attributes_find(const weft_attribute_t *list, const char *name) {
  for (; list && list->name; list++) {
    if (strcmp(list->name, name) == 0) return list;
  }
  return NULL;
}

int64_t weft_attribute_int(const weft_attribute_t *list, const char *name, int64_t otherwise) {
  const weft_attribute_t *found = weft_attributes_find(list, name);
  if (found && found->kind == WEFT_ATTRIBUTE_BOOL) return found->as.boolean;
  return found && found->kind == WEFT_ATTRIBUTE_INT ? found->as.integer : otherwise;
}

double weft_attribute_float(const weft_attribute_t *list, const char *name, double otherwise) {
  const weft_attribute_t *found = weft_attributes_find(list, name);
  if (found && found->kind == WEFT_ATTRIBUTE_INT) return (double)found->as.integer;
  return found && found->kind == WEFT_ATTRIBUTE_FLOAT ? found->as.real : otherwise;
}

const char *weft_attribute_string(const weft_attribute_t *list, const char *name, const char *otherwise) {
  const weft_attribute_t *found = weft_attributes_find(list, name);
  return found && found->kind == WEFT_ATTRIBUTE_STRING ? found->as.string : otherwise;
}

static bool has_contents(const weft_attribute_t *attribute) {
  if (attribute->kind == WEFT_ATTRIBUTE_STRING) return attribute->as.string != NULL;
  if (attribute->kind < WEFT_ATTRIBUTE_INTS || !attribute->count) return true;
  if (!attribute->as.integers) return false;
  for (size_t i = 0; attribute->kind == WEFT_ATTRIBUTE_STRINGS && i < attribute->count; i++) {
    if (!attribute->as.strings[i]) return false;
  }
  return true;
}

weft_status_t weft_attributes_check(const weft_attribute_t *attributes, size_t count) {
  enum { MOST = 256 };
  WEFT_REQUIRE(attributes || !count, WEFT_ERROR_ARGUMENT, "the attributes are NULL");
  WEFT_REQUIRE(count <= MOST, WEFT_ERROR_UNSUPPORTED, "%zu attributes are more than %d", count, MOST);
  for (size_t i = 0; i < count; i++) {
    const weft_attribute_t *attribute = &attributes[i];
    WEFT_REQUIRE(attribute->name, WEFT_ERROR_ARGUMENT, "attribute %zu has no name", i);
    WEFT_REQUIRE(
        attribute->kind >= WEFT_ATTRIBUTE_INT && attribute->kind <= WEFT_ATTRIBUTE_STRINGS && has_contents(attribute),
        WEFT_ERROR_ARGUMENT, "attribute \"%s\" has no kind or no contents", attribute->name);
    for (size_t j = 0; j < i; j++) {
      WEFT_REQUIRE(strcmp(attributes[j].name, attribute->name) != 0, WEFT_ERROR_ARGUMENT,
                   "attribute \"%s\" is given twice", attribute->name);
    }
  }
  return WEFT_OK;
}

static bool is_word(const char *word, size_t length, const char *text) {
  return strlen(text) == length && memcmp(word, text, length) == 0;
}

static bool reads_as(weft_attribute_kind_t kind, const char *word, size_t length) {
  return is_word(word, length, kind_names[kind]) || (kind == WEFT_ATTRIBUTE_BOOL && is_word(word, length, "int")) ||
         (kind == WEFT_ATTRIBUTE_INT && is_word(word, length, "float"));
}

weft_status_t weft_attributes_match(const weft_attribute_t *list, const char *declaration) {
  if (!list || !list->name) return WEFT_OK;
  for (const char *name = declaration; name && *name;) {
    size_t name_length = strcspn(name, ":");
    const char *kind = name + name_length + 1;
    size_t kind_length = strcspn(kind, " ");
    for (const weft_attribute_t *given = list; given && given->name; given++) {
      WEFT_REQUIRE(!is_word(name, name_length, given->name) || reads_as(given->kind, kind, kind_length),
                   WEFT_ERROR_GRAPH, "attribute \"%s\" is %s, not %.*s", given->name, kind_names[given->kind],
                   (int)kind_length, kind);
    }
    name = kind + kind_length + (kind[kind_length] == ' ');
  }
  return WEFT_OK;
}

bool weft_attribute_is_declared(const char *declaration, const char *name) {
  for (const char *word = declaration; word && *word; word += strspn(word, " ")) {
    if (is_word(word, strcspn(word, ":"), name)) return true;
    word += strcspn(word, " ");
  }
  return false;
}

const weft_attribute_t *weft_attributes_copy(weft_pool_t *pool, const weft_attribute_t *attributes, size_t count) {
  static const weft_attribute_t empty = {0};
  if (!count) return &empty;
  weft_attribute_t *list = WEFT_NEW(pool, weft_attribute_t, count + 1);
  for (size_t i = 0; list && i < count; i++) {
    weft_attribute_t *copy = &list[i];
    *copy = attributes[i];
    copy->name = weft_pool_string(pool, copy->name);
    if (copy->kind < WEFT_ATTRIBUTE_INTS) copy->count = 0;
    if (copy->kind == WEFT_ATTRIBUTE_STRING) {
      copy->as.string = weft_pool_string(pool, copy->as.string);
    } else if (copy->kind == WEFT_ATTRIBUTE_STRINGS) {
      const char **strings = WEFT_NEW(pool, const char *, copy->count);
      for (size_t j = 0; strings && j < copy->count; j++) strings[j] = weft_pool_string(pool, copy->as.strings[j]);
      copy->as.strings = strings;
    } else if (copy->kind >= WEFT_ATTRIBUTE_INTS) {
      copy->as.integers = weft_pool_copy(pool, copy->as.integers, copy->count, sizeof(int64_t));
    }
  }
  return pool->failed ? NULL : list;
}

const weft_attribute_t *weft_attributes_merge(weft_pool_t *pool, const weft_attribute_t *list,
                                              const weft_attribute_t *changes) {
  size_t most = weft_attributes_count(list) + weft_attributes_count(changes);
  weft_attribute_t *merged = WEFT_NEW(pool, weft_attribute_t, most + 1);
  if (!merged) return NULL;
  weft_attribute_t *next = merged;
  for (; list && list->name; list++) {
    if (!weft_attributes_find(changes, list->name)) *next++ = *list;
  }
  for (; changes && changes->name; changes++) *next++ = *changes;
  return merged;
}

static void append_string(weft_text_t *key, const char *text) {
  weft_text_append_bytes(key, text, strlen(text) + 1);
}

void weft_attributes_append_key(const weft_attribute_t *list, weft_text_t *key) {
  size_t count = weft_attributes_count(list);
  weft_text_append_bytes(key, &count, sizeof count);
  for (const weft_attribute_t *entry = list; count--; entry++) {
    append_string(key, entry->name);
    weft_text_append_bytes(key, (size_t[]){entry->kind, entry->count}, 2 * sizeof(size_t));
    switch (entry->kind) {
      case WEFT_ATTRIBUTE_INT:
      case WEFT_ATTRIBUTE_FLOAT: weft_text_append_bytes(key, &entry->as, sizeof(int64_t)); break;
      case WEFT_ATTRIBUTE_BOOL: weft_text_append_bytes(key, &entry->as.boolean, sizeof(bool)); break;
      case WEFT_ATTRIBUTE_STRING: append_string(key, entry->as.string); break;
      case WEFT_ATTRIBUTE_INTS:
      case WEFT_ATTRIBUTE_FLOATS:
        weft_text_append_bytes(key, entry->as.integers, entry->count * sizeof(int64_t));
        break;
      case WEFT_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < entry->count; i++) append_string(key, entry->as.strings[i]);
    }
  }
}

const weft_attribute_t *weft_attributes_without(weft_pool_t *pool, const weft_attribute_t *list,
                                                const char *declaration) {
  weft_attribute_t *kept = WEFT_NEW(pool, weft_attribute_t, weft_attributes_count(list) + 1);
  for (size_t count = 0; kept && list && list->name; list++) {
    if (!weft_attribute_is_declared(declaration, list->name)) kept[count++] = *list;
  }
  return kept;
}
